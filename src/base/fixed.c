#include "base/fixed.h"

#include "base/status.h"

#include <math.h>

// The 32- and 16-bit forms share their code. `bits` is the number of value bits, 31 or 15, and a constant in each.

SATU_SPECIALISED int32_t fixed_saturate(int64_t x, int bits) {
  return (int32_t)satu_clamp(x, -(INT64_C(1) << bits), (INT64_C(1) << bits) - 1);
}

SATU_SPECIALISED int32_t fixed_one(int bits) { return INT32_MAX >> (31 - bits); }

// These four avoid 64-bit shifts, which are slow on a microcontroller.

// satu_shift_round, for a positive shift and an `x` that is not near the ends of int32.
SATU_SPECIALISED int32_t fixed_shift_right(int32_t x, int shift) { return (x + (1 << (shift - 1)) - (x < 0)) >> shift; }

SATU_SPECIALISED int32_t fixed_constant(int32_t wide, int bits) {
  return bits == 31 ? wide : fixed_shift_right(wide, 16);
}

// In 16 bits, no two factors here are both -1, so nothing saturates.
SATU_SPECIALISED int32_t fixed_mul(int32_t a, int32_t b, int bits) {
  return bits == 31 ? satu_mul_high(a, b) : (a * b + (1 << 14)) >> 15;
}

SATU_SPECIALISED int32_t fixed_shift_left(int32_t x, int shift, int bits) {
  const int32_t one = fixed_one(bits), most = one >> shift;
  return x > most ? one : x < ~most ? ~one : (int32_t)((uint32_t)x << shift);
}

// The mean of two non-negative numbers, ties upward.
static int32_t fixed_mean(int32_t a, int32_t b) { return (int32_t)(((int64_t)a + b + 1) / 2); }

// e^a for a Q0 in [-1/4, 0): four terms of the Taylor series around -1/8.
SATU_SPECIALISED int32_t fixed_exp_quarter(int32_t a, int bits) {
  const int32_t at_centre = fixed_constant(1895147668, bits), third = fixed_constant(715827883, bits);
  const int32_t x = a + (1 << (bits - 3));
  const int32_t x2 = fixed_mul(x, x, bits), x3 = fixed_mul(x2, x, bits), x4 = fixed_mul(x2, x2, bits);
  const int32_t higher_terms = fixed_shift_right(fixed_mul(fixed_shift_right(x4, 2) + x3, third, bits) + x2, 1);
  const int32_t rise = fixed_mul(at_centre, x + higher_terms, bits);
  return rise > fixed_one(bits) - at_centre ? fixed_one(bits) : at_centre + rise;
}

SATU_SPECIALISED int32_t fixed_exp_negative(int32_t x, int integer_bits, int bits) {
  // e^(-1/4), e^(-1/2), e^-1 ... e^-16
  static const int32_t factors[] = {1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242};
  static const int16_t short_factors[] = {25520, 19875, 12055, 4435, 600, 11, 0};
  if (x >= 0) return fixed_one(bits);
  const int quarter_bit = bits - integer_bits - 2;
  const int32_t quarter = 1 << quarter_bit;
  const int32_t fraction = (x & (quarter - 1)) - quarter;
  if (x >> quarter_bit < -128) return 0;
  int32_t quarters = (fraction - x) >> quarter_bit;
  int32_t result = fixed_exp_quarter(fraction * (1 << integer_bits), bits);
  for (int i = 0; quarters != 0; i++, quarters >>= 1)
    if (quarters & 1) result = fixed_mul(result, bits == 31 ? factors[i] : short_factors[i], bits);
  return result;
}

// 2 / (1 + a) for a Q0 a >= 0, as a Q2: three Newton steps from the line 48/17 - 32/17 d.
SATU_SPECIALISED int32_t fixed_two_over_one_plus(int32_t a, int bits) {
  const int32_t divisor = (int32_t)(((uint32_t)a + (1U << bits)) / 2); // The mean of a and 1, ties upward.
  int32_t x = fixed_constant(1515870810, bits) + fixed_mul(divisor, fixed_constant(-1010580540, bits), bits);
  for (int i = 0; i < 3; i++) {
    const int32_t error = (1 << (bits - 2)) - fixed_mul(divisor, x, bits);
    x += 4 * fixed_mul(x, error, bits);
  }
  return x;
}

// 2 / (1 + e^-|x|), as a Q2.
static int32_t fixed_sigmoid16(int32_t x, int integer_bits) {
  return fixed_two_over_one_plus(fixed_exp_negative(x < 0 ? x : -x, integer_bits, 15), 15);
}

int16_t satu_fixed_tanh16(int16_t x, int integer_bits) {
  if (x == 0) return 0;
  const int32_t magnitude =
      fixed_shift_left(fixed_sigmoid16(x, integer_bits + 1) - (1 << 13), 2, 15); // One more bit doubles x.
  return (int16_t)(x < 0 ? -magnitude : magnitude);
}

int16_t satu_fixed_logistic16(int16_t x, int integer_bits) {
  if (x == 0) return 1 << 14;
  const int32_t upper = fixed_shift_left(fixed_sigmoid16(x, integer_bits), 1, 15);
  return (int16_t)(x < 0 ? INT16_MAX - upper : upper);
}

int32_t satu_fixed_exp_negative(int32_t x, int integer_bits) { return fixed_exp_negative(x, integer_bits, 31); }

// 1 / (1 + x) for a Q0 x >= 0, as a Q0.
static int32_t fixed_one_over_one_plus(int32_t x) { return satu_fixed_scale(fixed_two_over_one_plus(x, 31), 1); }

static int fixed_leading_zeros(int32_t x) { return x == 0 ? 32 : __builtin_clz((uint32_t)x); }

int32_t satu_fixed_reciprocal(int32_t x, int integer_bits, int *shift) {
  const int zeros = fixed_leading_zeros(x | (x == 0));
  *shift = integer_bits - zeros;
  return fixed_one_over_one_plus((int32_t)(((uint32_t)x << zeros) & INT32_MAX));
}

// x = r * 2^e, with r within a factor of 2^(1/4) of 2^(-1/4) and e a multiple of one half. ln r is a rational function.
int32_t satu_fixed_log(int32_t x, int in_bits, int out_bits) {
  const int32_t ln2 = 1488522236, root_half = 1518500250, centre = 1805811301;
  const int sum_bits = out_bits + 1;
  const int64_t unit = INT64_C(1) << (31 - sum_bits);
  const int zeros = fixed_leading_zeros(x), other_zeros = fixed_leading_zeros(satu_mul_high(x, root_half)) - 1;
  const int32_t r = (int32_t)satu_min(satu_fixed_scale(satu_mul_high(satu_fixed_scale(x, zeros - 1), root_half), 1),
                                      satu_fixed_scale(x, other_zeros));
  const int32_t exponent =
      fixed_saturate(satu_max((in_bits - zeros) * unit + unit / 4, (in_bits - other_zeros) * unit - unit / 4), 31);

  const int32_t p = fixed_mean(r, centre), q = 2 * (r - centre), q2 = satu_mul_high(q, q);
  const int32_t numerator = satu_mul_high(q, r) + satu_mul_high(satu_mul_high(q, q2), 117049297);
  const int32_t denominator_less_one =
      satu_mul_high(p, 1057819769 + q + satu_mul_high(127690142, q2)) + satu_mul_high(638450708, q);
  const int32_t log_r =
      satu_mul_high(satu_shift_round(numerator, sum_bits), fixed_one_over_one_plus(denominator_less_one));
  return satu_fixed_scale(satu_mul_high(exponent, ln2) + log_r, 1);
}

satu_multiplier satu_fixed_inverse_sqrt(int32_t x) {
  if (x <= 1) return (satu_multiplier){INT32_MAX, 0};
  int right_shift = 11;
  for (; x >= 1 << 29; x /= 4) right_shift++;
  for (; x < 1 << 27; x *= 4) right_shift--;
  // Five Newton steps in Q3, from 1.
  const int32_t half_x = satu_shift_round(x >> 1, 1), three_halves = 3 << 27;
  int32_t root = 1 << 28;
  for (int i = 0; i < 5; i++) {
    const int32_t cube = satu_fixed_scale(satu_mul_high(satu_mul_high(root, root), root), 6);
    root = satu_fixed_scale(satu_mul_high(three_halves, root) - satu_mul_high(half_x, cube), 3);
  }
  root = satu_mul_high(root, 1518500250); // sqrt(1/2)
  if (right_shift < 0) return (satu_multiplier){satu_fixed_scale(root, -right_shift), 0};
  return (satu_multiplier){root, -right_shift};
}

static int16_t lut16_knot(float value) { return (int16_t)satu_clamp(satu_round_to_int(value), INT16_MIN, INT16_MAX); }

// The function's value in output steps.
static float lut16_sample(float (*function)(float), float x, satu_encoding out) {
  const float low = out.scale * (float)(INT16_MIN - out.zero_point),
              high = out.scale * (float)(INT16_MAX - out.zero_point);
  const float y = function(x);
  return (!isinf(y) ? y : y < 0 ? low : high) * (65536 / (high - low));
}

// Each knot moves by half of the error that plain interpolation would make in the middle of its segment.
void satu_lut16_fill(satu_lut16 *lut, float (*function)(float), satu_encoding in, satu_encoding out) {
  const float first = in.scale * (float)(INT16_MIN - in.zero_point);
  const float last = in.scale * (float)(INT16_MAX - in.zero_point);
  const float step = (last - first) / 512;
  for (int i = 0; i < 512; i++) {
    const float x = first + (float)i * step;
    const float value = roundf(lut16_sample(function, x, out));
    const float interpolated = roundf((lut16_sample(function, first + (float)(i + 1) * step, out) + value) / 2);
    const float error = interpolated - roundf(lut16_sample(function, x + step / 2, out));
    lut->knots[i] = lut16_knot(isfinite(error) ? value - roundf(error / 2) : value);
  }
  lut->knots[512] = lut16_knot(lut16_sample(function, last, out));
}
