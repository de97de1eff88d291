#include "ops/nn/dynamic_range.h"

#include <float.h>

satu_row_quant satu_row_quant_for(float low, float high, bool asymmetric) {
  if (!(low >= -FLT_MAX && high <= FLT_MAX))
    return (satu_row_quant){.scale = __builtin_nanf(""), .inverse_scale = 0, .zero = 0};
  const float reach = -low > high ? -low : high;
  if (reach < 255 * FLT_MIN)
    return (satu_row_quant){.scale = 1, .inverse_scale = 0, .zero = 0}; // The inverse scale would overflow.
  if (!asymmetric) return (satu_row_quant){.scale = reach / 127, .inverse_scale = 127 / reach, .zero = 0};

  // The width is rounded to a float, as in LiteRT, and halved so that it cannot overflow.
  const double scale = (double)(high / 2 - low / 2) / 127.5;
  // The zero point is measured from the end of the range that lies nearer to 0.
  const double below = -low / scale, above = high / scale;
  const double zero = 128 + below < 127 + above ? below - 128 : 127 - above;
  const int64_t rounded = (int64_t)(zero < 0 ? zero - 0.5 : zero + 0.5);
  return (satu_row_quant){.scale = (float)scale,
                          .inverse_scale = 1 / (float)scale,
                          .zero = (int32_t)satu_clamp(rounded, INT8_MIN, INT8_MAX)};
}

satu_row_quant satu_quantize_row(const float *row, size_t count, bool asymmetric, int8_t *stored) {
  float low = 0, high = 0;
  for (size_t i = 0; i < count; i++) {
    if (row[i] < low) low = row[i];
    if (row[i] > high || __builtin_isnan(row[i])) high = row[i];
  }
  const satu_row_quant quant = satu_row_quant_for(low, high, asymmetric);
  for (size_t i = 0; i < count; i++) stored[i] = satu_quantize_in_row(row[i], quant);
  return quant;
}
