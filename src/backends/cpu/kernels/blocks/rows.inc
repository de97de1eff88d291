// What surrounds the products: quantizing, gating, adding the bias and rotating rows.

SATU_INLINE vf32 v_floats(const float *x) { return (vf32)v_load(x); }

// 2^x to 2e-7, up to 2^126. Below 2^-64 it is 0, which keeps later products out of the slow subnormal range.
SATU_INLINE vf32 v_power_of_two(vf32 x) {
  static const float fit[] = {1, 0.693147196F, 0.240223489F, 0.0555033319F, 0.00966637335F, 0.00134004317F};
  const vf32 held = v_min(v_splat(126), x), shifted = held + (0x1.8p23F + 127),
             rest = held - (shifted - (0x1.8p23F + 127));
  vf32 sum = v_splat(fit[5]);
  SATU_EACH(i, 5) sum = v_fma(sum, rest, v_splat(fit[4 - i]));
  return (vf32)((vu32)(sum * (vf32)((vu32)shifted << 23)) & ~(vu32)(x < -64));
}

// Ties go away from zero. What is not finite gives some byte, and a scale that is NaN. `sums` gets partial sums of each
// half of the block.
SATU_INLINE void for_isa(quantize_block)(const float *x, satu_row_quant quant, const bool clamp, satu_input_block *out,
                                         vu32 sums[2]) {
  vu32 steps[SATU_BLOCK_VECS];
  sums[0] = sums[1] = (vu32){0};
  SATU_EACH(v, SATU_BLOCK_VECS) {
    const vf32 real = v_floats(x + (size_t)v * SATU_LANES) * quant.inverse_scale;
    steps[v] = v_to_int(real + (vf32)(((vu32)real & 0x80000000) | satu_float_bits(0.49999997F)));
    if (clamp) {
      steps[v] = (vu32)v_larger((vi32)(steps[v] + (uint32_t)quant.zero), (vi32)v_splat_int((uint32_t)INT8_MIN));
      steps[v] = -(vu32)v_larger(-(vi32)steps[v], (vi32)v_splat_int((uint32_t)-INT8_MAX));
    }
    sums[2 * v / SATU_BLOCK_VECS] += steps[v];
  }
  v_store_block(out->integers, steps);
  out->scale = quant.scale;
}

// Adds up the lanes of two vectors at once. Both sums must fit 16 bits.
SATU_INLINE void for_isa(sum_both)(vu32 first, vu32 second, int32_t sums[2]) {
  const uint32_t both = v_sum_lanes(first + (second << 16));
  sums[0] = (int16_t)both;
  sums[1] = (int16_t)((both - (uint32_t)sums[0]) >> 16);
}

SATU_INLINE void for_isa(set_starts)(const vu32 sums[2], satu_input_block *out) {
#ifdef SATU_NARROW_SUMS
  vu32 upper; // The lanes whose integers are the last two of a word.
  SATU_EACH(i, SATU_LANES) upper[i] = i & 2 ? UINT32_MAX : 0;
  int32_t first[2], second[2];
  for_isa(sum_both)(sums[0] & ~upper, sums[0] & upper, first);
  for_isa(sum_both)(sums[1] & ~upper, sums[1] & upper, second);
  const int32_t all[2] = {first[0] + second[0], first[1] + second[1]};
#define SATU_START(offset, pair) ((uint16_t)(-(offset) * (pair)[0]) | (uint32_t)(-(offset) * (pair)[1]) << 16)
  out->start_4 = out->start_8 = SATU_START(8, all);
  out->start_5 = SATU_START(16, all);
  out->starts_6[0] = SATU_START(32, first);
  out->starts_6[1] = SATU_START(32, second);
#undef SATU_START
  const int32_t sum = all[0] + all[1];
#else
  int32_t halves[2];
  for_isa(sum_both)(sums[0], sums[1], halves);
  const int32_t sum = halves[0] + halves[1];
  out->start_4 = (uint32_t)(-8 * sum);
  out->start_5 = (uint32_t)(-16 * sum);
  out->start_8 = (uint32_t)(-128 * sum);
  SATU_EACH(i, 2) out->starts_6[i] = (uint32_t)(-32 * halves[i]);
#endif
  out->total = out->scale * (float)sum;
}

static void for_isa(quantize_blocks)(const float *x, size_t blocks, satu_input_block *out) {
  for (size_t b = 0; b < blocks; b++, x += SATU_BLOCK) {
    vi32 reach = (vi32)v_abs(v_floats(x)); // As bits, by which NaN is the largest.
    SATU_EACH(v, SATU_BLOCK_VECS - 1) reach = v_larger(reach, (vi32)v_abs(v_floats(x + (size_t)(v + 1) * SATU_LANES)));
    const satu_row_quant quant = satu_block_quant_for(satu_bits_float((uint32_t)v_largest_lane(reach)));
    vu32 sums[2];
    for_isa(quantize_block)(x, quant, false, &out[b], sums);
    for_isa(set_starts)(sums, &out[b]);
  }
}

static void for_isa(quantize_row)(const float *x, size_t blocks, bool whole, satu_input_row *out) {
  float low, high;
  for_isa(row_range)(x, blocks * SATU_BLOCK, &low, &high);
  const satu_row_quant quant = satu_row_quant_for(low, high, true);
  vu32 total = {0}, sums[2];
  for (size_t b = 0; b < blocks; b++) {
    for_isa(quantize_block)(x + b * SATU_BLOCK, quant, true, &out->blocks[b], sums);
    if (!whole) for_isa(set_starts)(sums, &out->blocks[b]);
    total += sums[0] + sums[1];
  }
  *out = (satu_input_row){.scale = quant.scale, .zero = quant.zero, .sum = (int32_t)v_sum_lanes(total)};
}

static void for_isa(add_bias)(const satu_float_rows *rows, const float *bias, float low, float high) {
  const size_t cols = rows->cols;
  for (size_t row = 0; row < rows->rows; row++) {
    const float *in = rows->in + row * rows->in_step;
    float *out = rows->out + row * rows->out_step;
    size_t c = 0;
    for (; c + SATU_LANES <= cols; c += SATU_LANES) {
      const vf32 x = bias ? v_floats(in + c) + v_floats(bias + c) : v_floats(in + c);
      v_store(out + c, (vu32)v_min(v_splat(high), v_max(v_splat(low), x)));
    }
    for (; c < cols; c++)
      out[c] = satu_bound_float(bias ? in[c] + bias[c] : in[c], &(satu_bounds){.low = low, .high = high});
  }
}

// Both are x times the logistic function: of x, or of 2 * sqrt(2 / pi) * (x + 0.044715 * x^3).
static void for_isa(gate)(const float *gates, float *values, size_t count, bool gelu) {
  for (size_t i = 0; i < count; i += SATU_LANES) {
    const vf32 x = v_floats(gates + i);
    const vf32 argument = gelu ? x * v_fma(x * x, v_splat(0.0713548163F), v_splat(1.59576912F)) : x;
    v_store(values + i, (vu32)(x / (1 + v_power_of_two(argument * -1.44269504F)) * v_floats(values + i)));
  }
}

static void for_isa(to_halves)(const float *x, size_t count, uint16_t *out) {
  for (size_t i = 0; i < count; i += SATU_LANES) v_store_halves(out + i, v_floats(x + i));
}
