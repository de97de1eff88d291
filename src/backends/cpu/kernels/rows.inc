// Operations over one contiguous row of floats.

// The next vector of a row that has `left` floats to go, with `filler` in the lanes beyond.
SATU_INLINE vf32 for_isa(row_load)(const float *x, size_t left, float filler) {
  if (left >= SATU_LANES) return (vf32)v_load(x);
  return v_select(v_lanes() < (int32_t)left, (vf32)v_load_part(x, left * SATU_WORD), v_splat(filler));
}

// Zipping a vector with itself brings lanes half a vector apart together, so each round halves what is left.
SATU_INLINE float for_isa(row_fold)(vf32 x, bool largest) {
  SATU_EACH(round, __builtin_ctz(SATU_LANES)) {
    const vf32 low = (vf32)v_zip((vu32)x, (vu32)x, false), high = (vf32)v_zip((vu32)x, (vu32)x, true);
    x = largest ? v_max(low, high) : low + high;
  }
  return x[0];
}

SATU_INLINE float for_isa(row_short_sum)(const float *x, size_t count) {
  vf32 sums[4] = {0};
  size_t i = 0;
  for (; i + (size_t)4 * SATU_LANES <= count; i += (size_t)4 * SATU_LANES)
    SATU_EACH(v, 4) sums[v] += (vf32)v_load(x + i + (size_t)v * SATU_LANES);
  for (; i < count; i += SATU_LANES) sums[0] += for_isa(row_load)(x + i, count - i, 0);
  return for_isa(row_fold)((sums[0] + sums[1]) + (sums[2] + sums[3]), false);
}

static float for_isa(row_sum)(const float *x, size_t count) {
  const size_t run = (size_t)SATU_SHORT_SUM * 4 * SATU_LANES;
  double total = 0;
  for (size_t i = 0; i < count; i += run) total += for_isa(row_short_sum)(x + i, satu_min_size(count - i, run));
  return (float)total;
}

// Each of a vector's worth of rows gets a vector of partial sums. Every round then adds the halves of two such vectors
// and zips them, until each row is one lane. The last rows repeat in place of those that are missing.
SATU_INLINE void for_isa(sum_rows_together)(const satu_rows *rows, const bool squares, float scale) {
  const satu_rows r = *rows;
  const size_t whole = r.cols / SATU_LANES * SATU_VECTOR, left = r.cols % SATU_LANES;
  const vu32 unseen = (vu32)(v_lanes() >= (int32_t)(SATU_LANES - left));
  for (size_t first = 0; first < r.rows; first += SATU_LANES) {
    const uint8_t *x[SATU_LANES];
    vf32 sums[SATU_LANES] = {0};
    SATU_EACH(i, SATU_LANES) x[i] = r.a + satu_min_size(first + (size_t)i, r.rows - 1) * r.a_stride;
    for (size_t at = 0; at < whole; at += SATU_VECTOR)
      SATU_EACH(i, SATU_LANES) {
        const vf32 term = (vf32)v_load(x[i] + at);
        sums[i] = squares ? v_fma(term, term, sums[i]) : sums[i] + term;
      }
    if (left > 0)
      SATU_EACH(i, SATU_LANES) {
        const vf32 term = (vf32)(whole > 0 ? v_load(x[i] + r.cols * SATU_WORD - SATU_VECTOR) & unseen
                                           : v_load_part(x[i], left * SATU_WORD));
        sums[i] = squares ? v_fma(term, term, sums[i]) : sums[i] + term;
      }
    SATU_EACH(round, __builtin_ctz(SATU_LANES)) {
      const int pairs = SATU_LANES / 2 >> round;
      SATU_EACH(i, SATU_LANES / 2)
        if (i < pairs)
          sums[i] = (vf32)v_zip((vu32)sums[i], (vu32)sums[i + pairs], false) +
                    (vf32)v_zip((vu32)sums[i], (vu32)sums[i + pairs], true);
    }
    v_store_some(r.out + first * SATU_WORD, (vu32)(sums[0] * scale), (r.rows - first) * SATU_WORD);
  }
}

static void for_isa(sum_short_rows)(const satu_rows *rows, bool squares, float scale) {
  if (squares)
    for_isa(sum_rows_together)(rows, true, scale);
  else
    for_isa(sum_rows_together)(rows, false, scale);
}

// The last vector overlaps the one before. Across lanes, floats are compared as integers: flipping the other bits of a
// negative one puts them all in order, with a positive NaN on top.
SATU_INLINE float for_isa(row_extreme)(const float *x, size_t count, bool smallest) {
  vf32 best = count < SATU_LANES ? for_isa(row_load)(x, count, x[0]) : (vf32)v_load(x + count - SATU_LANES);
  vi32 not_numbers = v_is_nan(best);
  for (size_t i = 0; i + SATU_LANES < count; i += SATU_LANES) {
    const vf32 value = (vf32)v_load(x + i);
    best = smallest ? v_min(best, value) : v_max(best, value);
    not_numbers |= v_is_nan(value);
  }
  const vi32 bits = (vi32)(smallest ? -best : best);
  const int32_t key = v_largest_lane(v_larger(bits ^ (vi32)((vu32)(bits >> 31) >> 1), not_numbers ^ INT32_MIN));
  const float largest = satu_bits_float((uint32_t)(key < 0 ? key ^ INT32_MAX : key));
  return smallest ? -largest : largest;
}

static float for_isa(row_largest)(const float *x, size_t count) { return for_isa(row_extreme)(x, count, false); }
static float for_isa(row_smallest)(const float *x, size_t count) { return for_isa(row_extreme)(x, count, true); }

// The bits of floats of one sign are in the order of their magnitudes, with NaN above infinity.
static void for_isa(row_range)(const float *x, size_t count, float *low, float *high) {
  vi32 above = {0}, below = {0};
  size_t i = 0;
  for (; i + (size_t)2 * SATU_LANES <= count; i += (size_t)2 * SATU_LANES) {
    const vi32 first = (vi32)v_load(x + i), second = (vi32)v_load(x + i + SATU_LANES);
    above = v_larger(above, v_larger(first, second));
    below = v_larger(below, v_larger(first ^ INT32_MIN, second ^ INT32_MIN));
  }
  for (; i < count; i += SATU_LANES) {
    const vi32 bits = (vi32)for_isa(row_load)(x + i, count - i, 0);
    above = v_larger(above, bits);
    below = v_larger(below, bits ^ INT32_MIN);
  }
  *low = -satu_bits_float((uint32_t)v_largest_lane(below));
  *high = satu_bits_float((uint32_t)v_largest_lane(above));
}

SATU_INLINE void for_isa(row_quantize_flipped)(const float *x, size_t count, satu_row_quant quant, uint8_t flip,
                                               uint8_t *out) {
  const satu_rows row = {.rows = 1, .cols = count, .a = (const uint8_t *)x, .out = out};
  for_isa(quantize_rows)(&row, quant.inverse_scale, false,
                         &(satu_byte_range){.zero = quant.zero + 128, .low = 0, .high = 255, .flip = flip});
}

static void for_isa(row_quantize)(const float *x, size_t count, satu_row_quant quant, uint8_t *out) {
  for_isa(row_quantize_flipped)(x, count, quant, 0, out);
}

// 2^x for x <= 0, and 0 where that would be subnormal, as it is for masked scores: those are slow on many processors.
SATU_INLINE vf32 for_isa(row_power)(vf32 x) {
#ifdef SATU_HAS_ROUNDING_MODES
  return v_exp2(v_select(x < -125, v_splat(-__builtin_inff()), x));
#else
  const float rounder = 0x1.8p23F + 127; // Leaves the biased exponent in the low bits.
  const vf32 shifted = x + rounder, rest = x - (shifted - rounder);
  const vf32 power = v_fma(rest, for_isa(exp2_slope)(rest), v_splat(1)) * (vf32)((vu32)shifted << 23);
  return (vf32)((vu32)power & ~(vu32)(x < -125));
#endif
}

// `beta` is positive. A NaN anywhere reaches the sum, and so every output.
static void for_isa(row_softmax)(const float *x, size_t count, float beta, float *out) {
  const size_t left = count % SATU_LANES, whole = count - left;
  const float nothing = -__builtin_inff(), factor = beta * SATU_LOG2_E;
  vf32 last = left > 0 ? for_isa(row_load)(x + whole, left, nothing) : v_splat(nothing);
  vf32 most = last, sum = {0};
  for (size_t i = 0; i < whole; i += SATU_LANES) most = v_max(most, (vf32)v_load(x + i));
  const float largest = for_isa(row_fold)(most, true);
  if (left > 0) sum = last = for_isa(row_power)((last - largest) * factor);
  for (size_t i = 0; i < whole; i += SATU_LANES) {
    const vf32 power = for_isa(row_power)(((vf32)v_load(x + i) - largest) * factor);
    sum += power;
    v_store(out + i, (vu32)power);
  }
  float total = for_isa(row_fold)(sum, false);
  if (whole > (size_t)SATU_SHORT_SUM * SATU_LANES) // The lanes' sums may have drifted.
    total = for_isa(row_sum)(out, whole) + (left > 0 ? for_isa(row_fold)(last, false) : 0);
  const float scale = 1 / total;
  for (size_t i = 0; i < whole; i += SATU_LANES) v_store(out + i, (vu32)((vf32)v_load(out + i) * scale));
  if (left > 0) v_store_part(out + whole, (vu32)(last * scale), left * SATU_WORD);
}
