// Sine, cosine and the angle of a point. The rare lane that the short forms do not cover goes to the C library.

#define SATU_FARTHEST_ANGLE 12000

SATU_APART vf32 for_isa(sine_of_far_lanes)(vf32 x, vf32 result, bool cosine) {
  for (int i = 0; i < SATU_LANES; i++)
    if (!(__builtin_fabsf(x[i]) <= SATU_FARTHEST_ANGLE))
      result[i] = cosine ? __builtin_cosf(x[i]) : __builtin_sinf(x[i]);
  return result;
}

// |x| is a number of quarter turns and a rest, which is within pi / 4 and gets its Taylor series. All but the last part
// of pi / 2 have 11 bits, so their products with that number are exact, with or without a fused multiply-add.
// Each step waits for the one before, so several vectors take their steps together.
SATU_INLINE void for_isa(sine)(vf32 *x, const int vecs, const bool cosine) {
  static const float quarter_turn[] = {0x1.92p0F, 0x1.fb4p-12F, 0x1.444p-24F, 0x1.68c234p-39F};
  static const float odd[] = {-1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880};
  static const float even[] = {1, -1.0F / 2, 1.0F / 24, -1.0F / 720, 1.0F / 40320};
  const float rounder = 0x1.8p23F; // Leaves the number in the low bits.
  vf32 shifted[4], rest[4], y[4];
  vi32 largest = {0}; // As bits, by which NaN is the largest.
  SATU_EACH(v, vecs) {
    rest[v] = v_abs(x[v]);
    largest = v_larger(largest, (vi32)rest[v]);
    shifted[v] = v_fma(rest[v], v_splat(0.636619772F), v_splat(rounder));
  }
  SATU_EACH(i, 4)
    SATU_EACH(v, vecs) rest[v] = v_fma(shifted[v] - rounder, v_splat(-quarter_turn[i]), rest[v]);
  SATU_EACH(v, vecs) {
    const vu32 quarters = (vu32)shifted[v] + (uint32_t)cosine;
    const vf32 square = rest[v] * rest[v];
    y[v] = v_select((vi32)(quarters << 31) < 0, v_polynomial(square, even, 5),
                    v_fma(rest[v] * square, v_polynomial(square, odd, 4), rest[v]));
    y[v] = (vf32)((vu32)y[v] ^ ((cosine ? quarters << 30 : (quarters << 30) ^ (vu32)x[v]) & 0x80000000));
  }
  if (__builtin_expect(v_any_below(v_splat_int(satu_float_bits(SATU_FARTHEST_ANGLE)), (vu32)largest), 0))
    SATU_EACH(v, vecs) y[v] = for_isa(sine_of_far_lanes)(x[v], y[v], cosine);
  SATU_EACH(v, vecs) x[v] = y[v];
}

SATU_APART vf32 for_isa(angle_of_odd_lanes)(vf32 y, vf32 x, vf32 result, vi32 odd) {
  for (int i = 0; i < SATU_LANES; i++)
    if (odd[i]) result[i] = __builtin_atan2f(y[i], x[i]);
  return result;
}

// The point is mirrored into the first eighth of a turn, and turned back by pi / 4 if it lies in the upper half of
// that.
SATU_INLINE vf32 for_isa(angle)(vf32 y, vf32 x) {
  static const float series[] = {-1.0F / 3, 1.0F / 5, -1.0F / 7, 1.0F / 9, -1.0F / 11, 1.0F / 13, -1.0F / 15};
  const float pi = 3.14159265F;
  const vi32 height = (vi32)v_abs(y), width = (vi32)v_abs(x); // As bits, by which NaN is the largest.
  const vf32 large = (vf32)v_larger(height, width), small = (vf32)v_smaller(height, width);
  const vi32 upper = small > large * 0.414213562F;
  const vf32 t = v_select(upper, small - large, small) / v_select(upper, small + large, large), square = t * t;
  vf32 angle = v_fma(t * square, v_polynomial(square, series, 7), t) + v_select(upper, v_splat(pi / 4), (vf32){0});
  angle = v_select(height > width, pi / 2 - angle, angle);
  angle = v_select((vi32)x >> 31, pi - angle, angle);
  angle = (vf32)((vu32)angle | ((vu32)y & 0x80000000));
  const vu32 above_least = (vu32)large - satu_float_bits(0x1p-120F);
  const vu32 most = v_splat_int(satu_float_bits(0x1p120F) - satu_float_bits(0x1p-120F));
  if (__builtin_expect(v_any_below(most, above_least), 0))
    return for_isa(angle_of_odd_lanes)(y, x, angle, above_least > most);
  return angle;
}
