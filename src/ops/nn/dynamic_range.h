// Dynamic-range layers have float activations and integer weights. They quantize each row of their input to int8 as
// they run, sum in integers, and scale the sums back.
//
// FULLY_CONNECTED and BATCH_MATMUL give each row a zero point even where the file does not ask for one, as XNNPACK
// does. A row after GELU or ReLU would otherwise leave half of its steps unused, which doubles its rounding error.
#ifndef SATU_OPS_NN_DYNAMIC_RANGE_H
#define SATU_OPS_NN_DYNAMIC_RANGE_H

#include "base/quant.h"

// A stored value q stands for scale * (q - zero).
typedef struct {
  float scale, inverse_scale;
  int32_t zero;
} satu_row_quant;

// For a row whose values, together with 0, span [low, high]. Symmetric rows use -127 to 127, with `zero` 0.
// The scale is NaN unless both ends are finite, so that the layer's results are NaN too.
satu_row_quant satu_row_quant_for(float low, float high, bool asymmetric);

static inline int8_t satu_quantize_in_row(float x, satu_row_quant quant) {
  return (int8_t)satu_clamp((int64_t)satu_round_to_int(x * quant.inverse_scale) + quant.zero, INT8_MIN, INT8_MAX);
}

// Finds the row's range and quantizes it.
satu_row_quant satu_quantize_row(const float *row, size_t count, bool asymmetric, int8_t *stored);

#endif
