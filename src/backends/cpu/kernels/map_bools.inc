// Element-wise operations that make bools, and the choice by them.

// Ones and zeros, for a vector's worth of bools.
SATU_INLINE vu32 for_isa(compare)(uint32_t relation, const uint8_t *a, const uint8_t *b, bool b_scalar, size_t count,
                                  bool floats) {
  const uint32_t if_unordered = (relation & SATU_COMPARE_UNORDERED) != 0;
  const vi32 less = (vi32)v_splat_int(((relation & SATU_COMPARE_LESS) != 0) ^ if_unordered);
  const vi32 equal = (vi32)v_splat_int(((relation & SATU_COMPARE_EQUAL) != 0) ^ if_unordered);
  const vi32 greater = (vi32)v_splat_int(((relation & SATU_COMPARE_GREATER) != 0) ^ if_unordered);
  vu32 results[4] = {0};
  SATU_EACH(v, 4) {
    const size_t at = (size_t)v * SATU_VECTOR;
    if (at >= count * SATU_WORD) break;
    const vi32 x = (vi32)v_load_some(a + at, count * SATU_WORD - at);
    const vi32 y = (vi32)(b_scalar ? v_splat_int(satu_read_u32(b, 0)) : v_load_some(b + at, count * SATU_WORD - at));
    const vf32 real_x = (vf32)x, real_y = (vf32)y;
    vi32 ordered = ((x < y) & less) | ((x == y) & equal) | ((x > y) & greater);
    if (floats) ordered = ((real_x < real_y) & less) | ((real_x == real_y) & equal) | ((real_x > real_y) & greater);
    results[v] = (vu32)ordered ^ if_unordered;
  }
  return (vu32)v_narrow(results, NULL);
}

SATU_INLINE vu32 for_isa(connect)(const uint8_t *a, const uint8_t *b, bool b_scalar, size_t count, bool both) {
  const vu8 x = (vu8)v_load_some(a, count), y = b_scalar ? v_splat_byte(*b) : (vu8)v_load_some(b, count);
  return (vu32)v_min_bytes(both ? v_min_bytes(x, y) : x | y, v_splat_byte(1));
}

SATU_INLINE void for_isa(bool_rows)(const satu_rows *rows, satu_map_kind kind, uint32_t relation) {
  const satu_rows r = *rows;
  const bool compares = kind == SATU_MAP_COMPARE_FLOATS || kind == SATU_MAP_COMPARE_INT32;
  const size_t element = compares ? SATU_WORD : 1;
  SATU_EACH_BYTE_VECTOR(r, row, i, count, {
    const uint8_t *a = r.a + row * r.a_stride + i * element,
                  *b = r.b + row * r.b_stride + (r.b_scalar ? 0 : i * element);
    v_store_some(r.out + row * r.out_stride + i,
                 compares ? for_isa(compare)(relation, a, b, r.b_scalar, count, kind == SATU_MAP_COMPARE_FLOATS)
                          : for_isa(connect)(a, b, r.b_scalar, count, kind == SATU_MAP_AND),
                 count);
  })
}

// The usual relations get loops of their own, with one comparison each.
SATU_INLINE void for_isa(bool_map)(const satu_map *map, const satu_rows *rows, satu_map_kind kind) {
  if (kind == SATU_MAP_AND || kind == SATU_MAP_OR)
    for_isa(bool_rows)(rows, kind, 0);
  else if (map->relation == SATU_COMPARE_LESS)
    for_isa(bool_rows)(rows, kind, SATU_COMPARE_LESS);
  else if (map->relation == SATU_COMPARE_EQUAL)
    for_isa(bool_rows)(rows, kind, SATU_COMPARE_EQUAL);
  else if (map->relation == SATU_COMPARE_GREATER)
    for_isa(bool_rows)(rows, kind, SATU_COMPARE_GREATER);
  else
    for_isa(bool_rows)(rows, kind, map->relation);
}

#define SATU_BOOL_MAP(kind)                                                     \
  static void for_isa(map_##kind)(const satu_map *map, const satu_rows *rows) { \
    for_isa(bool_map)(map, rows, SATU_MAP_##kind);                              \
  }
#define SATU_BOOL_MAPS(X) X(COMPARE_FLOATS) X(COMPARE_INT32) X(AND) X(OR)
SATU_BOOL_MAPS(SATU_BOOL_MAP)
#undef SATU_BOOL_MAP

// A mask in place of a branch lets the compiler use vectors, for any width.
#define SATU_SELECT(type)                       \
  for (size_t i = 0; i < count; i++) {          \
    type a, b;                                  \
    memcpy(&a, yes + i * sizeof a, sizeof a);   \
    memcpy(&b, no + i * sizeof b, sizeof b);    \
    b ^= (a ^ b) & -(type)(conditions[i] != 0); \
    memcpy(out + i * sizeof b, &b, sizeof b);   \
  }

static void for_isa(select)(const uint8_t *conditions, const uint8_t *yes, const uint8_t *no, size_t count, size_t size,
                            uint8_t *out) {
  switch (size) {
    case 1: SATU_SELECT(uint8_t) break;
    case 2: SATU_SELECT(uint16_t) break;
    case 4: SATU_SELECT(uint32_t) break;
    default: SATU_SELECT(uint64_t) break;
  }
}
#undef SATU_SELECT
