// The normalisations that picture models usually have.
#ifndef SATU_IMAGE_USUAL_H
#define SATU_IMAGE_USUAL_H

#include "base/status.h"
#include "satu/image.h"

// Sets `mean` and `std` if the input's type or quantized range shows them.
bool satu_image_infer_normalisation(const satu_tensor *input, size_t channels, satu_image_options *options);

// The failure for an input whose normalisation nothing states. It lists the usual choices, ready to paste. Python
// and the command rewrite the fields as their keywords and flags.
satu_status satu_image_ask_normalisation(const satu_tensor *input, size_t channels, satu_error *err);

#endif
