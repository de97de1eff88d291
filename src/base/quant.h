// Fixed-point arithmetic. Every integer result in satu, on every target, follows these functions.
#ifndef SATU_BASE_QUANT_H
#define SATU_BASE_QUANT_H

#include "base/record.h"

// The real number mantissa * 2^(shift - 31), with the mantissa 0 or of magnitude in [2^30, 2^31).
typedef struct {
  int32_t mantissa;
  int32_t shift; // -31 to 30.
} satu_multiplier;
SATU_RECORD(satu_multiplier, SATU_OF(int32_t, mantissa, shift));

// `real` is finite. Factors too small to matter become 0, and those past 2^30 saturate.
satu_multiplier satu_multiplier_from(double real);

// a * b / 2^31, ties upward, saturated.
static inline int32_t satu_mul_high(int32_t a, int32_t b) {
  return (int32_t)satu_min(((int64_t)a * b + (1 << 30)) >> 31, INT32_MAX);
}

// x / 2^shift for a shift of 0 to 62, ties away from zero.
static inline int32_t satu_shift_round(int32_t x, int shift) {
  return shift == 0 ? x : (int32_t)((x + (INT64_C(1) << (shift - 1)) - (x < 0)) >> shift);
}

// x * m with two roundings. A left shift wraps.
static inline int32_t satu_rescale(int32_t x, satu_multiplier m) {
  if (m.shift > 0) return satu_mul_high((int32_t)((uint32_t)x << m.shift), m.mantissa);
  return satu_shift_round(satu_mul_high(x, m.mantissa), -m.shift);
}

// The form for 48-bit sums, as in 16x8 layers: a 16-bit mantissa and one rounding.
static inline int32_t satu_wide_mantissa(satu_multiplier m) {
  return m.mantissa < 0x7fff0000 ? (m.mantissa + (1 << 15)) >> 16 : 0x7fff;
}
static inline int satu_wide_shift(satu_multiplier m) { return (int)satu_max(15 - m.shift, 1); }

static inline int32_t satu_rescale_wide(int64_t x, satu_multiplier m) {
  const int shift = satu_wide_shift(m);
  const int64_t product = satu_add_saturated(satu_mul_saturated(x, satu_wide_mantissa(m)), INT64_C(1) << (shift - 1));
  return (int32_t)satu_clamp(product >> shift, INT32_MIN, INT32_MAX);
}

// Rounds ties away from zero and saturates. NaN gives 0.
static inline int32_t satu_round_to_int(float x) {
  if (!(x > -0x1p31F && x < 0x1p31F)) return x > 0 ? INT32_MAX : x < 0 ? INT32_MIN : 0;
  const int32_t whole = (int32_t)x;
  const float rest = x - (float)whole;
  return whole + (rest >= 0.5F) - (rest <= -0.5F);
}

static inline int32_t satu_quantize(float real, float scale, int32_t zero_point, int64_t low, int64_t high) {
  return (int32_t)satu_clamp((int64_t)satu_round_to_int(real / scale) + zero_point, low, high);
}

#endif
