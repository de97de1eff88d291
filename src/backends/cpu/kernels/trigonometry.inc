// Sine, cosine and the angle of a point. The rare lane that the short forms do not cover goes to the C library.

SATU_APART vf32 for_isa(sine_of_far_lanes)(vf32 x, vf32 result, vi32 far, bool cosine) {
  for (int i = 0; i < SATU_LANES; i++)
    if (far[i]) result[i] = cosine ? __builtin_cosf(x[i]) : __builtin_sinf(x[i]);
  return result;
}

// |x| is a number of quarter turns and a rest, which is within pi / 4 and gets its Taylor series. All but the last part
// of pi / 2 have 11 bits, so their products with that number are exact, with or without a fused multiply-add.
SATU_INLINE vf32 for_isa(sine)(vf32 x, const bool cosine) {
  static const float quarter_turn[] = {0x1.92p0F, 0x1.fb4p-12F, 0x1.444p-24F, 0x1.68c234p-39F};
  static const float odd[] = {-1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880};
  static const float even[] = {1, -1.0F / 2, 1.0F / 24, -1.0F / 720, 1.0F / 40320};
  const float rounder = 0x1.8p23F; // Leaves the number in the low bits.
  const vu32 farthest = v_splat_int(satu_float_bits(12000));
  const vf32 size = v_abs(x), shifted = v_fma(size, v_splat(0.636619772F), v_splat(rounder));
  vf32 rest = size;
  SATU_EACH(i, 4) rest = v_fma(shifted - rounder, v_splat(-quarter_turn[i]), rest);
  const vu32 quarters = (vu32)shifted + (uint32_t)cosine;
  const vf32 square = rest * rest;
  const vf32 y = v_select((vi32)(quarters << 31) >> 31, v_polynomial(square, even, 5),
                          v_fma(rest * square, v_polynomial(square, odd, 4), rest));
  const vf32 result = (vf32)((vu32)y ^ ((cosine ? quarters << 30 : (quarters << 30) ^ (vu32)x) & 0x80000000));
  const vi32 far = (vi32)size > (vi32)farthest;
  if (__builtin_expect(v_any_below(farthest, (vu32)size), 0)) return for_isa(sine_of_far_lanes)(x, result, far, cosine);
  return result;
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
