// Rounds weights to GGML's block types, to the same bytes as llama.cpp.
#ifndef SATU_EXPORT_LANGUAGE_ROUND_WEIGHTS_H
#define SATU_EXPORT_LANGUAGE_ROUND_WEIGHTS_H

#include "files/language/weights.h"

// Replaces a matrix of floats with a copy in the region, as float32, Q4_0 or Q8_0. The original leaves memory.
satu_status satu_round_matrix(satu_named_tensor *matrix, satu_type type, satu_region *region, satu_error *err);

#endif
