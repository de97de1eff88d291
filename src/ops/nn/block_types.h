// The meaning of the bytes of GGML's block types.
#ifndef SATU_OPS_NN_BLOCK_TYPES_H
#define SATU_OPS_NN_BLOCK_TYPES_H

#include "base/operand.h"

// 32 neighbouring weights. Weight i is scales[i / 16] * integers[i] + minimum.
typedef struct {
  int8_t integers[SATU_GGML_BLOCK];
  float scales[2], minimum;
} satu_weight_block;

// What the nibbles of IQ4_NL and IQ4_XS stand for, and those of MXFP4, which are twice its 4-bit floats.
static const int8_t satu_iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
static const int8_t satu_fp4_levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// `index` counts blocks of 32 through the whole tensor, also in the types that store eight together.
void satu_read_ggml_block(satu_type type, const void *data, size_t index, satu_weight_block *block);

// The real values of `count` weights from `first` on, of a GGML type (whole blocks of 32), float16 or bfloat16.
void satu_read_real_weights(satu_type type, const void *data, size_t first, size_t count, float *out);

#endif
