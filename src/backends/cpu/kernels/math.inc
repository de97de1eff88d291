// Vector arithmetic built on the primitives.
#include "simd/rescaling.inc"

SATU_INLINE vi32 v_lanes(void) {
  static const int32_t lanes[SATU_MAX_LANES] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return (vi32)v_load(lanes);
}

SATU_INLINE vu32 v_load_some(const void *address, size_t bytes) {
  return bytes >= SATU_VECTOR ? v_load(address) : v_load_part(address, bytes);
}

SATU_INLINE void v_store_some(void *address, vu32 x, size_t bytes) {
  if (bytes >= SATU_VECTOR)
    v_store(address, x);
  else
    v_store_part(address, x, bytes);
}

// Interleaves the lanes of `count` vectors, a power of two. With SATU_LANES of them, that transposes the square.
SATU_INLINE void v_transpose(vu32 *x, const int count) {
  SATU_EACH(round, __builtin_ctz((unsigned)count)) {
    vu32 zipped[SATU_LANES];
    SATU_EACH(i, count) zipped[i] = v_zip(x[i / 2], x[i / 2 + count / 2], i % 2);
    SATU_EACH(i, count) x[i] = zipped[i];
  }
}

// NaN passes through both.
SATU_INLINE vf32 v_clamp(vf32 x, vf32 low, vf32 high) { return v_min(high, v_max(low, x)); }
#ifdef SATU_MAX_KEEPS_NAN
SATU_INLINE vf32 v_max_or_nan(vf32 a, vf32 b) { return v_max(a, b); }
#else
SATU_INLINE vf32 v_max_or_nan(vf32 a, vf32 b) { return v_select(v_is_nan(a), a, v_max(a, b)); }
#endif

SATU_INLINE vf32 v_polynomial(vf32 x, const float *coefficients, int count) {
  vf32 sum = v_splat(coefficients[count - 1]);
  SATU_EACH(i, count - 1) sum = v_fma(sum, x, v_splat(coefficients[count - 2 - i]));
  return sum;
}

// 2^rest = 1 + rest * slope, to 2e-7, for `rest` within +-1/2.
SATU_INLINE vf32 for_isa(exp2_slope)(vf32 rest) {
  static const float fit[] = {0.693147196F, 0.240223489F, 0.0555033319F, 0.00966637335F, 0.00134004317F};
  return v_polynomial(rest, fit, 5);
}

// 2^x = 2^whole * (1 + rest * slope). x is within +-250.
SATU_INLINE void v_exp2_parts(vf32 x, vf32 *whole, vf32 *rest, vf32 *slope) {
  *whole = v_round(x);
  *rest = x - *whole;
  *slope = for_isa(exp2_slope)(*rest);
}

#ifdef SATU_HAS_ROUNDING_MODES
// Such a set takes a number's fraction in one instruction, and scales by its floor in another, whatever its size.
SATU_INLINE vf32 v_exp2_bounded(vf32 x) {
  static const float fit[] = {1, 0.693151295F, 0.240164444F, 0.0557999127F, 0.00901702885F, 0.00186713052F};
  return v_scale(v_polynomial(v_fraction(x), fit, 6), x);
}

SATU_INLINE vf32 v_exp2(vf32 x) { return v_exp2_bounded(x); }
#else
// x is within +-250.
SATU_INLINE vf32 v_exp2_bounded(vf32 x) {
  vf32 whole, rest, slope;
  v_exp2_parts(x, &whole, &rest, &slope);
  return v_scale(v_fma(rest, slope, v_splat(1)), whole);
}

SATU_INLINE vf32 v_exp2(vf32 x) { return v_exp2_bounded(v_clamp(x, v_splat(-200), v_splat(200))); }
#endif

#define SATU_LOG2_E 1.44269504F

// numerator / (1 + e^-x)
SATU_INLINE vf32 v_logistic(vf32 numerator, vf32 x) {
#ifdef SATU_HAS_ROUNDING_MODES
  return numerator / (1 + v_exp2(x * -SATU_LOG2_E));
#else
  // Adding this leaves the biased exponent in the low bits. At the two bounds that is the exponent of 0 and of
  // infinity.
  const float rounder = 0x1.8p23F + 127;
  const vf32 power = v_clamp(x * -SATU_LOG2_E, v_splat(-127), v_splat(128));
  const vf32 shifted = power + rounder, rest = power - (shifted - rounder);
  return numerator / v_fma(v_fma(rest, for_isa(exp2_slope)(rest), v_splat(1)), (vf32)((vu32)shifted << 23), v_splat(1));
#endif
}

// Through e^2x - 1, which keeps its relative accuracy near 0.
SATU_INLINE vf32 v_tanh(vf32 x) {
  vf32 whole, rest, slope;
  v_exp2_parts(v_clamp(x, v_splat(-10), v_splat(10)) * (2 * SATU_LOG2_E), &whole, &rest, &slope);
  const vf32 power = v_scale(v_splat(1), whole), less_one = v_fma(rest * slope, power, power - 1);
  return less_one / (less_one + 2);
}

// With x = m * 2^e and m within sqrt(2) of 1, log(m) = 2 * atanh(s) for s = (m - 1) / (m + 1), whose series converges
// fast.
SATU_INLINE vf32 for_isa(log_of_normal)(vf32 x, vi32 doublings) {
  static const float series[] = {2, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9};
  const vi32 exponent = (vi32)((vu32)x - satu_float_bits(0.70710678F)) >> 23;
  const vf32 m = (vf32)((vu32)x - ((vu32)exponent << 23)), s = (m - 1) / (m + 1);
  return v_fma(v_to_float((vu32)(exponent - doublings)), v_splat(0.693147181F), s * v_polynomial(s * s, series, 5));
}

SATU_INLINE vf32 v_log(vf32 x) {
  const uint32_t least = satu_float_bits(FLT_MIN), most = satu_float_bits(FLT_MAX);
  if (__builtin_expect(!v_any_below(v_splat_int(most - least), (vu32)x - least), 1))
    return for_isa(log_of_normal)(x, (vi32){0});
  const vi32 subnormal = x < FLT_MIN;
  const vf32 y = for_isa(log_of_normal)(v_select(subnormal, x * 0x1p23F, x), subnormal & 23);
  const vf32 outside = v_select(x == 0, v_splat(-__builtin_inff()), v_splat(__builtin_nanf("")));
  return v_select(x > 0, v_select(x < __builtin_inff(), y, x), outside);
}

#ifndef SATU_HAS_ROUND_AWAY
SATU_INLINE vu32 v_round_away(vf32 x) {
  const vf32 number = v_clamp(v_select(v_is_nan(x), v_splat(0), x), v_splat(-0x1p20F), v_splat(0x1p20F));
  return v_to_int(number + (vf32)(((vu32)number & 0x80000000) | satu_float_bits(0.49999997F)));
}
#endif

typedef struct {
  vi16 zero;
  vu8 low, high, flip;
} v_byte_range;

SATU_INLINE v_byte_range v_splat_range(const satu_byte_range *range) {
  return (v_byte_range){.zero = (int16_t)range->zero + (vi16){0},
                        .low = v_splat_byte(range->low),
                        .high = v_splat_byte(range->high),
                        .flip = v_splat_byte(range->flip)};
}

SATU_INLINE vu32 v_saturate_bytes(const vu32 steps[4], const v_byte_range *range, bool in_full) {
  if (!in_full) return (vu32)(v_narrow(steps, NULL) ^ range->flip);
  return (vu32)(v_min_bytes(v_max_bytes(v_narrow(steps, &range->zero), range->low), range->high) ^ range->flip);
}

// Stores `count` rows of `cols` bytes. Each row is `slots` vectors of `steps` (1, 2 or 4), so that narrow rows share
// the work of narrowing. `steps` is a whole number of fours.
SATU_INLINE void v_store_byte_rows(const vu32 *steps, int rows, int slots, uint8_t *const *out, size_t count,
                                   size_t cols, const v_byte_range *range, bool in_full) {
  const size_t slot_bytes = (size_t)slots * SATU_LANES;
  SATU_EACH(four, (rows * slots + 3) / 4) {
    const vu32 bytes = v_saturate_bytes(steps + 4 * (size_t)four, range, in_full);
    SATU_EACH(i, 4 / slots) {
      const int row = four * (4 / slots) + i;
      if (row >= rows || (size_t)row >= count) continue;
      if (cols >= slot_bytes)
        memcpy(out[row], (const uint8_t *)&bytes + (size_t)i * slot_bytes, slot_bytes);
      else
        v_store_span(out[row], bytes, (size_t)i * slot_bytes, cols);
    }
  }
}

// The same operations, in the same order, as the operators' own dynamic-range code.
SATU_INLINE vf32 v_dynamic(vu32 sum, const uint32_t *columns, const satu_row_quant *row) {
  sum -= v_load(columns + (size_t)SATU_COLUMN_WEIGHT_SUM * SATU_LANES) * (uint32_t)(row->zero + SATU_INPUT_OFFSET);
  return v_to_float(sum) * (row->scale * (vf32)v_load(columns + (size_t)SATU_COLUMN_SCALE * SATU_LANES)) +
         (vf32)v_load(columns + (size_t)SATU_COLUMN_BIAS * SATU_LANES);
}

// A vector of bytes, of which only `count` exist, as four vectors of integers.
SATU_INLINE void v_widen_four(const uint8_t *bytes, size_t count, bool is_signed, vu32 wide[4]) {
  uint8_t padded[SATU_VECTOR];
  if (count < SATU_VECTOR) {
    v_store(padded, v_load_part(bytes, count));
    bytes = padded;
  }
  SATU_EACH(v, 4) wide[v] = v_widen(bytes + (size_t)v * SATU_LANES, is_signed);
}

// One int8, uint8 or int16 for each lane, of which only `count` exist. The rest are zero.
SATU_INLINE vu32 v_load_integers(const uint8_t *address, size_t count, satu_type type) {
  uint8_t padded[SATU_VECTOR];
  if (count < SATU_LANES) {
    v_store(padded, v_load_part(address, count * (type == SATU_INT16 ? 2 : 1)));
    address = padded;
  }
  return type == SATU_INT16 ? v_widen_int16(address) : v_widen(address, type == SATU_INT8);
}

SATU_INLINE void v_store_some_int16(void *address, vu32 x, size_t count) {
  uint8_t narrow[SATU_VECTOR / 2];
  v_store_int16(count < SATU_LANES ? narrow : address, x);
  if (count < SATU_LANES) satu_copy_small(address, narrow, count * sizeof(int16_t));
}

// satu_lut16_at. One word holds both knots, and shifts wrap to 16 bits as its casts do.
SATU_INLINE vi32 v_lut16(const satu_lut16 *table, vi32 x) {
  const vu32 knots = v_gather(table->knots, (vu32)((x >> 7) + 256) << 1);
  const vi32 slope = (vi32)(knots - (knots << 16)) >> 16;
  return (vi32)((knots + (vu32)((slope * (x & 127) + 64) >> 7)) << 16) >> 16;
}
