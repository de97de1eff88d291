// Element-wise operations on int32, and those that make or take such words: casts and BUCKETIZE.

// Towards zero and saturated, with NaN as 0.
SATU_INLINE vu32 for_isa(truncate)(vf32 x) {
  const vi32 too_large = x >= 0x1p31F;
  const vf32 fitting = v_select(too_large | v_is_nan(x), (vf32){0}, v_max(v_splat(-0x1p31F), x));
  return v_to_int(fitting) | (vu32)too_large >> 1;
}

SATU_INLINE vu32 for_isa(map_word)(const satu_map *map, satu_map_kind kind, vu32 a, vu32 b) {
  switch (kind) {
    case SATU_MAP_ADD_INT32: return a + b;
    case SATU_MAP_SUB_INT32: return a - b;
    case SATU_MAP_SUB_FROM_INT32: return b - a;
    case SATU_MAP_MUL_INT32: return a * b;
    case SATU_MAP_MAX_INT32: return (vu32)v_larger((vi32)a, (vi32)b);
    case SATU_MAP_MIN_INT32: return (vu32)v_smaller((vi32)a, (vi32)b);
    case SATU_MAP_FLOAT_TO_INT32: return for_isa(truncate)((vf32)a);
    case SATU_MAP_BOOL_TO_FLOAT: return ~(vu32)(a == 0) & satu_float_bits(1);
    case SATU_MAP_BOOL_TO_INT32: return ~(vu32)(a == 0) & 1;
    case SATU_MAP_BUCKETIZE: {
      vu32 bucket = v_splat_int((uint32_t)map->boundary_count);
      for (size_t i = 0; i < map->boundary_count; i++) bucket += (vu32)((vf32)a < map->boundaries[i]);
      return bucket;
    }
    default: return (vu32)v_to_float(a);
  }
}

// Indices often come in rows of two or three, so the end of a row goes one element at a time, in the first lane.
SATU_INLINE void for_isa(map_word_rows)(const satu_map *given, const satu_rows *rows, satu_map_kind kind) {
  const satu_map map = {.boundaries = given->boundaries, .boundary_count = given->boundary_count};
  const satu_rows r = *rows;
  const bool binary = kind <= SATU_MAP_MIN_INT32, bytes = kind >= SATU_MAP_UINT8_TO_FLOAT && kind != SATU_MAP_BUCKETIZE;
  for (size_t row = 0; row < r.rows; row++) {
    const uint8_t *a = r.a + row * r.a_stride, *b = binary ? r.b + row * r.b_stride : NULL;
    uint8_t *out = r.out + row * r.out_stride;
    vu32 y = binary && r.b_scalar ? v_splat_int(satu_read_u32(b, 0)) : (vu32){0};
    size_t i = 0;
    for (; i + SATU_LANES <= r.cols; i += SATU_LANES) {
      if (binary && !r.b_scalar) y = v_load(b + i * SATU_WORD);
      const vu32 x = bytes ? v_widen(a + i, false) : v_load(a + i * SATU_WORD);
      v_store(out + i * SATU_WORD, for_isa(map_word)(&map, kind, x, y));
    }
    for (; i < r.cols; i++) {
      if (binary && !r.b_scalar) y = v_splat_int(satu_read_u32(b, i));
      const uint32_t word = for_isa(map_word)(&map, kind, v_splat_int(bytes ? a[i] : satu_read_u32(a, i)), y)[0];
      memcpy(out + i * SATU_WORD, &word, sizeof word);
    }
  }
}

// clang-format off
#define SATU_INT32_MAPS(X) \
  X(ADD_INT32) X(SUB_INT32) X(SUB_FROM_INT32) X(MUL_INT32) X(MAX_INT32) X(MIN_INT32) \
  X(FLOAT_TO_INT32) X(INT32_TO_FLOAT) X(UINT8_TO_FLOAT) X(BOOL_TO_FLOAT) X(BOOL_TO_INT32) X(BUCKETIZE)
// clang-format on

#define SATU_INT32_MAP(kind)                                                    \
  static void for_isa(map_##kind)(const satu_map *map, const satu_rows *rows) { \
    for_isa(map_word_rows)(map, rows, SATU_MAP_##kind);                         \
  }
SATU_INT32_MAPS(SATU_INT32_MAP)
#undef SATU_INT32_MAP
