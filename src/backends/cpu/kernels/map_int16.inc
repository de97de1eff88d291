// Element-wise operations on quantized int16.

// The input of the larger scale is only halved.
SATU_INLINE vu32 for_isa(int16_align)(const satu_map *m, vu32 x, const satu_rescaling *rescaling, bool halved) {
  return halved ? x << (m->left_shift - 1) : for_isa(map_rescale)(x << m->left_shift, rescaling);
}

// The second operand, as far as it can be worked out alone.
SATU_INLINE vu32 for_isa(int16_operand)(const satu_map *m, satu_map_kind kind, vu32 b) {
  if (kind == SATU_MAP_MUL_INT16) return b;
  const vu32 aligned = for_isa(int16_align)(m, b, &m->rescale_b, m->halves_b);
  return m->b_sign < 0 ? -aligned : aligned;
}

// Before the output's bounds and zero point.
SATU_INLINE vi32 for_isa(int16_value)(const satu_map *m, satu_map_kind kind, const uint8_t *in, size_t count, vu32 b) {
  if (kind == SATU_MAP_QUANTIZE_INT16) return (vi32)v_round_away((vf32)v_load_some(in, count * SATU_WORD) / m->scalar);
  vu32 x = v_load_integers(in, count, SATU_INT16);
  if (kind == SATU_MAP_TABLE_INT16) return v_lut16(m->knots, (vi32)x);
  if (kind == SATU_MAP_ADD_INT16) {
    x = for_isa(int16_align)(m, x, &m->rescale_a, m->halves_a);
    x = m->a_sign < 0 ? b - x : b + x;
  }
  return (vi32)for_isa(map_rescale)(kind == SATU_MAP_MUL_INT16 ? x * b : x, &m->rescale_out);
}

SATU_INLINE void for_isa(int16_vector)(const satu_map *m, satu_map_kind kind, const uint8_t *in, size_t count, vu32 b,
                                       uint8_t *out) {
  const vi32 low = (vi32)v_splat_int((uint32_t)(m->bytes.low - m->bytes.zero));
  const vi32 high = (vi32)v_splat_int((uint32_t)(m->bytes.high - m->bytes.zero));
  const vi32 steps = v_smaller(v_larger(for_isa(int16_value)(m, kind, in, count, b), low), high);
  v_store_some_int16(out, (vu32)(steps + m->bytes.zero), count);
}

SATU_INLINE void for_isa(int16_rows)(const satu_map *map, const satu_rows *rows, satu_map_kind kind) {
  const satu_map m = *map;
  const satu_rows r = *rows;
  const bool binary = kind == SATU_MAP_ADD_INT16 || kind == SATU_MAP_MUL_INT16;
  const size_t in_element = kind == SATU_MAP_QUANTIZE_INT16 ? SATU_WORD : 2;
  for (size_t row = 0; row < r.rows; row++) {
    const uint8_t *a = r.a + row * r.a_stride, *b_row = binary ? r.b + row * r.b_stride : NULL;
    uint8_t *out = r.out + row * r.out_stride;
    vu32 b = {0};
    if (binary) b = for_isa(int16_operand)(&m, kind, v_splat_int((uint32_t)(int16_t)satu_read_u16(b_row, 0)));
    size_t i = 0;
    for (; i + SATU_LANES <= r.cols; i += SATU_LANES) {
      if (binary && !r.b_scalar) b = for_isa(int16_operand)(&m, kind, v_widen_int16(b_row + 2 * i));
      for_isa(int16_vector)(&m, kind, a + i * in_element, SATU_LANES, b, out + 2 * i);
    }
    const size_t left = r.cols % SATU_LANES;
    if (left == 0) continue;
    if (binary && !r.b_scalar) b = for_isa(int16_operand)(&m, kind, v_load_integers(b_row + 2 * i, left, SATU_INT16));
    for_isa(int16_vector)(&m, kind, a + i * in_element, left, b, out + 2 * i);
  }
}

#define SATU_INT16_MAP(kind)                                                    \
  static void for_isa(map_##kind)(const satu_map *map, const satu_rows *rows) { \
    for_isa(int16_rows)(map, rows, SATU_MAP_##kind);                            \
  }
#define SATU_INT16_MAPS(X) X(ADD_INT16) X(MUL_INT16) X(RESCALE_INT16) X(TABLE_INT16) X(QUANTIZE_INT16)
SATU_INT16_MAPS(SATU_INT16_MAP)
#undef SATU_INT16_MAP

static void for_isa(map_dequantize_int16)(const satu_map *map, const satu_rows *rows) {
  const satu_map m = *map;
  const satu_rows r = *rows;
  for (size_t row = 0; row < r.rows; row++)
    for (size_t i = 0; i < r.cols; i += SATU_LANES) {
      const vu32 x = v_load_integers(r.a + row * r.a_stride + 2 * i, r.cols - i, SATU_INT16) - (uint32_t)m.a_zero;
      v_store_some(r.out + row * r.out_stride + i * SATU_WORD, (vu32)(v_to_float(x) * m.scalar),
                   (r.cols - i) * SATU_WORD);
    }
}

// Adding 32768 first makes truncation a floor wherever the result is not clamped.
SATU_INLINE void for_isa(requantize_wide_vector)(const satu_wide_sums *job, size_t col, size_t count, size_t parts) {
  const satu_wide_sums w = *job;
  const vi32 low = (vi32)v_splat_int((uint32_t)w.range.low), high = (vi32)v_splat_int((uint32_t)w.range.high);
  const double half = 32768.5 + w.range.zero;
  vf64 starts[2], factors[2];
  SATU_EACH(h, 2) {
    starts[h] = (vf64)v_load(w.starts + col * w.column_step + (size_t)h * SATU_LANES / 2);
    factors[h] = (vf64)v_load(w.factors + col * w.column_step + (size_t)h * SATU_LANES / 2);
  }
  for (size_t row = 0; row < w.rows; row++) {
    const uint8_t *part = w.sums + row * w.stride + col * SATU_WORD;
    vf64 sums[2] = {starts[0], starts[1]};
    for (size_t i = 0; i < parts; i++, part += w.part_stride)
      SATU_EACH(h, 2) {
        const vf64 x = v_load_as_doubles(part + (size_t)h * SATU_VECTOR / 2);
        sums[h] += parts > 1 && w.split && i % 2 == 0 ? x * 256 : x;
      }
    const vi32 steps = v_from_doubles(sums[0] * factors[0] + half, sums[1] * factors[1] + half) - 32768;
    v_store_some_int16(w.out + row * w.out_stride + 2 * col, (vu32)v_smaller(v_larger(steps, low), high), count);
  }
}

static void for_isa(requantize_wide)(const satu_wide_sums *job) {
  for (size_t col = 0; col < job->cols; col += SATU_LANES) {
    if (job->cols - col < SATU_LANES || job->parts > 2)
      for_isa(requantize_wide_vector)(job, col, job->cols - col, job->parts);
    else if (job->parts == 2)
      for_isa(requantize_wide_vector)(job, col, SATU_LANES, 2);
    else
      for_isa(requantize_wide_vector)(job, col, SATU_LANES, 1);
  }
}
