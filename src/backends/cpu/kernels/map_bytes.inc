// Element-wise operations on quantized bytes, a whole vector of them at a time.

// Runs the statement for each vector's worth of each row, with `count` elements left in the row from `i` on.
#define SATU_EACH_BYTE_VECTOR(r, row, i, count, ...)                                       \
  for (size_t row = 0; row < (r).rows; row++) {                                            \
    size_t i = 0;                                                                          \
    for (const size_t count = SATU_VECTOR; i + count <= (r).cols; i += count) __VA_ARGS__; \
    const size_t count = ((r).cols - i) % SATU_VECTOR;                                     \
    if (count > 0) __VA_ARGS__;                                                            \
  }

SATU_INLINE void for_isa(map_load_pair)(const satu_rows *r, size_t row, size_t i, size_t count, bool is_signed,
                                        vu32 a[4], vu32 b[4]) {
  const uint8_t *b_row = r->b + row * r->b_stride;
  v_widen_four(r->a + row * r->a_stride + i, count, is_signed, a);
  if (r->b_scalar)
    SATU_EACH(v, 4) b[v] = v_splat_int((uint32_t)(is_signed ? (int8_t)*b_row : *b_row));
  else
    v_widen_four(b_row + i, count, is_signed, b);
}

SATU_INLINE vu32 for_isa(map_rescale)(vu32 x, const satu_rescaling *rescaling) {
  const v_rescaling vectors = v_splat_rescaling(rescaling);
  return v_rescale((x + rescaling->start) << vectors.left, &vectors, true);
}

SATU_APART void for_isa(add_bytes_exactly)(const satu_map *map, const satu_rows *r, size_t row, size_t i,
                                           size_t count) {
  vu32 a[4], b[4], steps[4];
  for_isa(map_load_pair)(r, row, i, count, map->is_signed, a, b);
  SATU_EACH(v, 4) {
    const vu32 left = for_isa(map_rescale)((a[v] - (uint32_t)map->a_zero) << map->left_shift, &map->rescale_a);
    const vu32 right = for_isa(map_rescale)((b[v] - (uint32_t)map->b_zero) << map->left_shift, &map->rescale_b);
    steps[v] = for_isa(map_rescale)(left * (uint32_t)map->a_sign + right * (uint32_t)map->b_sign, &map->rescale_out);
  }
  const v_byte_range range = v_splat_range(&map->bytes);
  v_store_some(r->out + row * r->out_stride + i, v_saturate_bytes(steps, &range, true), count);
}

SATU_INLINE void for_isa(add_byte_rows)(const satu_map *map, const satu_rows *rows, bool is_signed, bool b_scalar) {
  satu_rows r = *rows;
  r.b_scalar = b_scalar;
  const v_byte_range range = v_splat_range(&map->bytes);
  const vu32 a_factor = v_splat_int((uint32_t)map->estimate.a_factor),
             b_factor = v_splat_int((uint32_t)map->estimate.b_factor);
  const vu32 offset = v_splat_int((uint32_t)map->estimate.offset), doubt = v_splat_int(map->estimate.doubt);
  const vu32 bits = v_splat_int((uint32_t)map->estimate.fraction_bits), fraction = (v_splat_int(1) << bits) - 1;
  SATU_EACH_BYTE_VECTOR(r, row, i, count, {
    vu32 a[4], b[4], steps[4], nearest;
    for_isa(map_load_pair)(&r, row, i, count, is_signed, a, b);
    SATU_EACH(v, 4) {
      const vu32 sum = a[v] * a_factor + b[v] * b_factor + offset;
      nearest = v == 0 ? sum & fraction : v_min_unsigned(nearest, sum & fraction);
      steps[v] = (vu32)((vi32)sum >> (vi32)bits);
    }
    if (__builtin_expect(v_any_below(nearest, doubt), 0))
      for_isa(add_bytes_exactly)(map, rows, row, i, count);
    else
      v_store_some(r.out + row * r.out_stride + i, v_saturate_bytes(steps, &range, true), count);
  })
}

static void for_isa(map_add_bytes)(const satu_map *map, const satu_rows *rows) {
  if (rows->b_scalar)
    for_isa(add_byte_rows)(map, rows, map->is_signed, true);
  else if (map->is_signed)
    for_isa(add_byte_rows)(map, rows, true, false);
  else
    for_isa(add_byte_rows)(map, rows, false, false);
}

SATU_INLINE void for_isa(squared_difference_rows)(const satu_map *map, const satu_rows *rows, bool is_signed,
                                                  bool b_scalar) {
  const satu_map m = *map;
  satu_rows r = *rows;
  r.b_scalar = b_scalar;
  const v_byte_range range = v_splat_range(&m.bytes);
  SATU_EACH_BYTE_VECTOR(r, row, i, count, {
    vu32 a[4], b[4], steps[4];
    for_isa(map_load_pair)(&r, row, i, count, is_signed, a, b);
    SATU_EACH(v, 4) {
      const vu32 difference = for_isa(map_rescale)((a[v] - (uint32_t)m.a_zero) << m.left_shift, &m.rescale_a) -
                              for_isa(map_rescale)((b[v] - (uint32_t)m.b_zero) << m.left_shift, &m.rescale_b);
      steps[v] = for_isa(map_rescale)(difference * difference, &m.rescale_out);
    }
    v_store_some(r.out + row * r.out_stride + i, v_saturate_bytes(steps, &range, true), count);
  })
}

static void for_isa(map_squared_difference_bytes)(const satu_map *map, const satu_rows *rows) {
  if (map->is_signed && rows->b_scalar) // As in a norm.
    for_isa(squared_difference_rows)(map, rows, true, true);
  else
    for_isa(squared_difference_rows)(map, rows, map->is_signed, rows->b_scalar);
}

// `count` columns from `i` on, down all the rows, so that a `b` that they share is prepared once. The left shift and
// the zero points are folded into it.
SATU_INLINE void for_isa(mul_byte_columns)(const satu_map *map, const satu_rows *r, size_t i, size_t count,
                                           bool is_signed, int vecs) {
  const v_byte_range range = v_splat_range(&map->bytes);
  const v_rescaling rescaling = v_splat_rescaling(&map->rescale_out);
  const uint32_t a_zero = (uint32_t)map->a_zero, b_zero = (uint32_t)map->b_zero;
  vu32 a[4], b[4] = {0}, offset[4] = {0}, steps[4] = {0};
  for (size_t row = 0; row < r->rows; row++) {
    if (row == 0 || r->b_stride != 0) {
      for_isa(map_load_pair)(r, row, i, count, is_signed, a, b);
      SATU_EACH(v, vecs) {
        b[v] = (b[v] - b_zero) << rescaling.left;
        offset[v] = SATU_RESCALING_OFFSET - b[v] * a_zero;
      }
    }
    const uint8_t *in = r->a + row * r->a_stride + i;
    if (count == (size_t)vecs * SATU_LANES)
      SATU_EACH(v, vecs) a[v] = v_widen(in + (size_t)v * SATU_LANES, is_signed);
    else
      v_widen_four(in, count, is_signed, a);
    SATU_EACH(v, vecs) steps[v] = v_rescale(a[v] * b[v] + offset[v], &rescaling, true);
    v_store_some(r->out + row * r->out_stride + i, v_saturate_bytes(steps, &range, true), count);
  }
}

SATU_INLINE void for_isa(mul_byte_rows)(const satu_map *map, const satu_rows *rows, bool is_signed) {
  const satu_rows r = *rows;
  size_t i = 0;
  for (; i + SATU_VECTOR <= r.cols; i += SATU_VECTOR) for_isa(mul_byte_columns)(map, &r, i, SATU_VECTOR, is_signed, 4);
  const size_t left = r.cols % SATU_VECTOR;
  if (left > SATU_VECTOR / 2)
    for_isa(mul_byte_columns)(map, &r, i, left, is_signed, 4);
  else if (left > SATU_LANES)
    for_isa(mul_byte_columns)(map, &r, i, left, is_signed, 2);
  else if (left > 0)
    for_isa(mul_byte_columns)(map, &r, i, left, is_signed, 1);
}

static void for_isa(map_mul_bytes)(const satu_map *map, const satu_rows *rows) {
  if (map->is_signed)
    for_isa(mul_byte_rows)(map, rows, true);
  else
    for_isa(mul_byte_rows)(map, rows, false);
}

// Half a vector from each of two rows.
SATU_INLINE vu8 for_isa(load_two_rows)(const uint8_t *first, size_t stride) {
  vu64 both = {0};
  SATU_EACH(i, SATU_LANES / 2)
    both[i] = (uint64_t)satu_read_i64(first + (size_t)(i / (SATU_LANES / 4)) * stride, i % (SATU_LANES / 4));
  return (vu8)both;
}

// A panel's rows may be half a vector long, and then go in pairs.
#define SATU_TABLE_MAP(name, look_up)                                                                                 \
  static void for_isa(name)(const satu_map *map, const satu_rows *rows) {                                             \
    satu_rows r = *rows;                                                                                              \
    const v_table table = v_load_table(map->table);                                                                   \
    const vu8 flip = v_splat_byte(map->bytes.flip);                                                                   \
    for (; r.cols == SATU_VECTOR / 2 && r.rows >= 2; r.rows -= 2, r.a += 2 * r.a_stride, r.out += 2 * r.out_stride) { \
      const vu8 found = look_up(&table, for_isa(load_two_rows)(r.a, r.a_stride)) ^ flip;                              \
      SATU_EACH(i, 2)                                                                                                 \
        memcpy(r.out + (size_t)i * r.out_stride, (const uint8_t *)&found + (size_t)i * SATU_VECTOR / 2,               \
               SATU_VECTOR / 2);                                                                                      \
    }                                                                                                                 \
    SATU_EACH_BYTE_VECTOR(r, row, i, count, {                                                                         \
      const vu8 x = (vu8)v_load_some(r.a + row * r.a_stride + i, count);                                              \
      v_store_some(r.out + row * r.out_stride + i, (vu32)(look_up(&table, x) ^ flip), count);                         \
    })                                                                                                                \
  }
SATU_TABLE_MAP(map_table, v_look_up)
#ifdef SATU_HAS_BYTE_PERMUTE
SATU_TABLE_MAP(map_table_permuted, v_permute_bytes)
#endif

// Dynamic-range rows multiply by the inverse scale, and QUANTIZE divides by the scale.
SATU_INLINE void for_isa(quantize_rows)(const satu_rows *rows, float scale, bool divide, const satu_byte_range *bytes) {
  const satu_rows r = *rows;
  const v_byte_range range = v_splat_range(bytes);
  SATU_EACH_BYTE_VECTOR(r, row, i, count, {
    vu32 steps[4] = {0};
    SATU_EACH(v, 4) {
      const size_t at = (size_t)v * SATU_LANES;
      if (at >= count) continue;
      const vf32 x = (vf32)v_load_some(r.a + row * r.a_stride + (i + at) * SATU_WORD, (count - at) * SATU_WORD);
      steps[v] = v_round_away(divide ? x / scale : x * scale);
    }
    v_store_some(r.out + row * r.out_stride + i, v_saturate_bytes(steps, &range, true), count);
  })
}

static void for_isa(map_quantize)(const satu_map *map, const satu_rows *rows) {
  for_isa(quantize_rows)(rows, map->scalar, true, &map->bytes);
}

static void for_isa(map_dequantize)(const satu_map *map, const satu_rows *rows) {
  const satu_rows r = *rows;
  const satu_map m = *map;
  SATU_EACH_BYTE_VECTOR(r, row, i, count, {
    vu32 a[4];
    v_widen_four(r.a + row * r.a_stride + i, count, m.is_signed, a);
    SATU_EACH(v, 4) {
      const size_t at = (size_t)v * SATU_LANES;
      const vf32 real = v_to_float(a[v] - (uint32_t)m.a_zero) * m.scalar;
      if (at < count)
        v_store_some(r.out + row * r.out_stride + (i + at) * SATU_WORD, (vu32)real, (count - at) * SATU_WORD);
    }
  })
}
