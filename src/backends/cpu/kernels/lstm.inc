// The cell of an LSTM with a TANH activation, and neither peepholes nor normalization.

static void for_isa(cell_floats)(const satu_cell *job) {
  const satu_cell j = *job;
  const vf32 one = v_splat(1);
  for (size_t i = 0; i < j.count; i += SATU_LANES) {
    const size_t bytes = (j.count - i) * SATU_WORD;
    vf32 sums[4];
    SATU_EACH(gate, 4) sums[gate] = (vf32)v_load_some(j.sums + (size_t)gate * j.count + i, bytes);
    const vf32 forget_gate = v_logistic(one, sums[1]),
               input_gate = j.coupled ? one - forget_gate : v_logistic(one, sums[0]);
    const vf32 next = v_fma(forget_gate, (vf32)v_load_some((float *)j.cell + i, bytes), input_gate * v_tanh(sums[2]));
    const vf32 cell = v_clamp(next, v_splat(-j.clip), v_splat(j.clip));
    v_store_some((float *)j.cell + i, (vu32)cell, bytes);
    v_store_some((float *)j.hidden + i, (vu32)(v_logistic(one, sums[3]) * v_tanh(cell)), bytes);
  }
}

// What follows is the 16-bit arithmetic of base/fixed.c, with a number in each 32-bit lane.

SATU_INLINE vi32 for_isa(q15_select)(vi32 mask, vi32 yes, vi32 no) { return (mask & yes) | (~mask & no); }
SATU_INLINE vi32 for_isa(q15_splat)(int32_t x) { return x + (vi32){0}; }
SATU_INLINE vi32 for_isa(q15_mul)(vi32 a, vi32 b) { return (a * b + (1 << 14)) >> 15; }
SATU_INLINE vi32 for_isa(q15_shift_round)(vi32 x, int shift) { return (x + (x >> 31) + (1 << (shift - 1))) >> shift; }

// Numbers too large for a float to hold exactly lie outside the bounds either way.
SATU_INLINE vi32 for_isa(q15_clamp)(vi32 x, int32_t low, int32_t high) {
  return (vi32)v_to_int(v_clamp(v_to_float((vu32)x), v_splat((float)low), v_splat((float)high)));
}

SATU_INLINE vi32 for_isa(q15_saturate)(vi32 x) { return for_isa(q15_clamp)(x, INT16_MIN, INT16_MAX); }

SATU_INLINE vi32 for_isa(q15_exp_quarter)(vi32 a) {
  const vi32 at_centre = for_isa(q15_splat)(28918), third = for_isa(q15_splat)(10923), x = a + (1 << 12);
  const vi32 x2 = for_isa(q15_mul)(x, x), x3 = for_isa(q15_mul)(x2, x), x4 = for_isa(q15_mul)(x2, x2);
  const vi32 cubic = for_isa(q15_mul)(for_isa(q15_shift_round)(x4, 2) + x3, third);
  const vi32 sum = at_centre + for_isa(q15_mul)(at_centre, x + for_isa(q15_shift_round)(cubic + x2, 1));
  return (vi32)v_min_unsigned((vu32)sum, v_splat_int(INT16_MAX));
}

// Turns each x, a Q(integer_bits) other than 0, into 2 / (1 + e^-|x|) as a Q2. The chain of products is long, so
// `count` vectors go through it side by side.
SATU_INLINE void for_isa(q15_squash)(vi32 *x, const int *integer_bits, int count) {
  static const int32_t factors[] = {25520, 19875, 12055, 4435, 600, 11}; // e^(-1/4), e^(-1/2) ... e^-8; the next is 0.
  vi32 quarters[4], decay[4], divisor[4];
  SATU_EACH(v, count) {
    const int quarter_bit = 13 - integer_bits[v];
    // With `x < 0` as the mask, GCC 12 for ARMv7 gives wrong numbers.
    const vi32 negative = for_isa(q15_select)(x[v] >> 31, x[v], -x[v]), fraction = negative | -(1 << quarter_bit);
    quarters[v] = (fraction - negative) >> quarter_bit;
    decay[v] = for_isa(q15_exp_quarter)((vi32)((vu32)fraction << integer_bits[v])) & (quarters[v] < 64);
  }
  SATU_EACH(i, 6)
    SATU_EACH(v, count) {
      const vi32 factor = for_isa(q15_select)((quarters[v] & (1 << i)) != 0, for_isa(q15_splat)(factors[i]),
                                              for_isa(q15_splat)(1 << 15));
      decay[v] = for_isa(q15_mul)(decay[v], factor);
    }
  SATU_EACH(v, count) {
    divisor[v] = (decay[v] + (1 << 15)) >> 1;
    x[v] = 23130 + for_isa(q15_mul)(divisor[v], for_isa(q15_splat)(-15420));
  }
  SATU_EACH(newton, 3)
    SATU_EACH(v, count) {
      x[v] += 4 * for_isa(q15_mul)(x[v], (1 << 13) - for_isa(q15_mul)(divisor[v], x[v]));
    }
}

SATU_INLINE vi32 for_isa(q15_tanh)(vi32 x, vi32 squashed) {
  const vi32 magnitude = for_isa(q15_saturate)(4 * (squashed - (1 << 13)));
  return for_isa(q15_select)(x < 0, -magnitude, magnitude) & (x != 0);
}

SATU_INLINE vi32 for_isa(q15_logistic)(vi32 x, vi32 squashed) {
  const vi32 upper = (vi32)v_min_unsigned((vu32)(2 * squashed), v_splat_int(INT16_MAX));
  return for_isa(q15_select)(x == 0, for_isa(q15_splat)(1 << 14), for_isa(q15_select)(x < 0, INT16_MAX - upper, upper));
}

SATU_INLINE vi32 for_isa(q15_rescale)(vu32 sum, const satu_rescaling *rescaling) {
  const v_rescaling r = v_splat_rescaling(rescaling);
  return (vi32)v_rescale((sum + rescaling->start) << r.left, &r, true);
}

SATU_INLINE vi32 for_isa(cell_gate)(const satu_cell *j, int gate, size_t i) {
  const size_t at = (size_t)gate * j->count + i, bytes = (j->count - i) * SATU_WORD;
  const vi32 input = for_isa(q15_rescale)(v_load_some(j->sums + at, bytes), &j->input[gate]),
             recurrent = for_isa(q15_rescale)(v_load_some(j->recurrent_sums + at, bytes), &j->recurrent[gate]);
  return for_isa(q15_saturate)(for_isa(q15_saturate)(input) + for_isa(q15_clamp)(recurrent, -0x10000, 0x10000));
}

static void for_isa(cell_integers)(const satu_cell *j) {
  typedef int16_t narrow __attribute__((vector_size(SATU_LANES * sizeof(int16_t))));
  static const int gate_bits[4] = {3, 3, 4, 3}; // One more bit doubles the argument of a tanh.
  const int cell_bits = j->cell_bits + 1;
  const v_byte_range range =
      v_splat_range(&(satu_byte_range){.zero = j->hidden_zero + 128, .low = 0, .high = 255, .flip = 0x80});
  for (size_t i = 0; i < j->count; i += SATU_LANES) {
    const size_t count = satu_min_size(j->count - i, SATU_LANES);
    vi32 gates[4], squashed[4];
    SATU_EACH(gate, 4) squashed[gate] = gates[gate] = for_isa(cell_gate)(j, gate, i);
    for_isa(q15_squash)(squashed, gate_bits, 4);
    const vi32 forget_gate = for_isa(q15_logistic)(gates[1], squashed[1]),
               update = for_isa(q15_tanh)(gates[2], squashed[2]);
    const vi32 input_gate = j->coupled ? INT16_MAX - forget_gate : for_isa(q15_logistic)(gates[0], squashed[0]);

    narrow stored;
    vu32 bytes = v_load_part((int16_t *)j->cell + i, count * sizeof(int16_t));
    memcpy(&stored, &bytes, sizeof stored);
    const vi32 next = for_isa(q15_shift_round)(forget_gate * __builtin_convertvector(stored, vi32), 15) +
                      for_isa(q15_shift_round)(input_gate * update, 15 + j->cell_bits);
    vi32 cell = for_isa(q15_clamp)(next, j->cell_low, j->cell_high), squashed_cell = cell;
    stored = __builtin_convertvector(cell, narrow);
    memcpy(&bytes, &stored, sizeof stored);
    v_store_part((int16_t *)j->cell + i, bytes, count * sizeof(int16_t));

    for_isa(q15_squash)(&squashed_cell, &cell_bits, 1);
    const vi32 shown = for_isa(q15_logistic)(gates[3], squashed[3]) * for_isa(q15_tanh)(cell, squashed_cell);
    const vu32 steps[4] = {(vu32)for_isa(q15_rescale)((vu32)shown, &j->hidden_rescaling)};
    v_store_part((int8_t *)j->hidden + i, v_saturate_bytes(steps, &range, true), count);
  }
}
