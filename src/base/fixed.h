// Elementary functions in fixed point, with the roundings of LiteRT's integer kernels (those of gemmlowp).
//
// Qn is a signed number with n integer bits: a 32-bit Qn holds x * 2^(31 - n) and a 16-bit one x * 2^(15 - n).
// In Q0 the largest value stands for 1. satu_mul_high of a Qm and a Qn is a Q(m + n).
#ifndef SATU_BASE_FIXED_H
#define SATU_BASE_FIXED_H

#include "base/quant.h"

// x * 2^shift for a shift of -62 to 31: saturated to the left, rounded as satu_shift_round to the right.
static inline int32_t satu_fixed_scale(int32_t x, int shift) {
  if (shift <= 0) return satu_shift_round(x, -shift);
  return (int32_t)satu_clamp(x * (INT64_C(1) << shift), INT32_MIN, INT32_MAX);
}

// a * b / 2^15, ties upward, saturated.
static inline int16_t satu_mul_high16(int16_t a, int16_t b) {
  return (int16_t)satu_min((a * b + (1 << 14)) >> 15, INT16_MAX);
}

// These take a Q(integer_bits) and give a Q0. `integer_bits` is at most 28 in 32 bits and at most 12 in 16 bits.
int32_t satu_fixed_exp_negative(int32_t x, int integer_bits); // x <= 0
int16_t satu_fixed_tanh16(int16_t x, int integer_bits);
int16_t satu_fixed_logistic16(int16_t x, int integer_bits);

// For a Q(integer_bits) x > 0, the Q0 r with 1 / x = r / 2^*shift.
int32_t satu_fixed_reciprocal(int32_t x, int integer_bits, int *shift);

// ln x for a Q(in_bits) x >= 1, as a Q(out_bits).
int32_t satu_fixed_log(int32_t x, int in_bits, int out_bits);

// 1 / sqrt(x) of an integer, for satu_rescale. The shift is at most 0, and the mantissa may be below 2^30.
// Values below 1 count as 1.
satu_multiplier satu_fixed_inverse_sqrt(int32_t x);

// A function from int16 to int16, as 512 straight segments.
typedef struct {
  int16_t knots[513];
} satu_lut16;
SATU_RECORD(satu_lut16, SATU_OF(int16_t, knots));

typedef struct {
  float scale;
  int32_t zero_point;
} satu_encoding;
SATU_RECORD(satu_encoding, SATU_OF(float, scale), SATU_OF(int32_t, zero_point));

// Of `out.zero_point` only its effect on the rounding of the output range counts: the output is symmetric.
// `function` must give the same value on every target: see base/real.h. An infinity stands for that end of the range.
void satu_lut16_fill(satu_lut16 *lut, float (*function)(float), satu_encoding in, satu_encoding out);

static inline int16_t satu_lut16_at(const satu_lut16 *lut, int16_t x) {
  const int16_t *knot = &lut->knots[256 + (x >> 7)];
  const int16_t slope = (int16_t)(knot[1] - knot[0]);
  return (int16_t)(knot[0] + ((slope * (x & 127) + 64) >> 7));
}

#endif
