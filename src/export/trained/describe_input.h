// Records in a model's TFLITE_METADATA how pictures become one of its inputs, so that whoever runs the model later
// prepares them the same way, with no flags.
#ifndef SATU_EXPORT_TRAINED_DESCRIBE_INPUT_H
#define SATU_EXPORT_TRAINED_DESCRIBE_INPUT_H

#include "base/status.h"
#include "os/replace.h"
#include "satu/image.h"

// Gives a copy of a .tflite or .circle file that states, for input `input` of its main graph, the `mean`, `std`, `fit`,
// `layout`, `bgr` and `bars` of `options`. The other metadata and the attached files stay, and an earlier statement
// about this input is replaced. The caller frees `described->data` with satu_free.
//
// `options` must be settled: its `metadata` is not consulted, and a `std` of 0 is refused.
satu_status satu_describe_picture_input(satu_piece model, size_t input, const satu_image_options *options,
                                        satu_piece *described, satu_error *err);

#endif
