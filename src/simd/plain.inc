// Primitives for instruction sets that have no masked memory access and no instruction to scale by a power of two.
SATU_INLINE vu32 v_load_part(const void *address, size_t bytes) {
  uint8_t padded[SATU_VECTOR] = {0};
  satu_copy_small(padded, address, bytes % SATU_VECTOR);
  return v_load(padded);
}

SATU_INLINE void v_store_span(void *address, vu32 x, size_t first, size_t bytes) {
  uint8_t whole[2 * SATU_VECTOR];
  v_store(whole, x);
  satu_copy_small(address, whole + first, bytes % SATU_VECTOR);
}

SATU_INLINE void v_store_part(void *address, vu32 x, size_t bytes) { v_store_span(address, x, 0, bytes); }
SATU_INLINE vu32 v_fma_in_order(vu32 sum, vu32 a, vu32 w) { return v_fma_words(sum, a, w); }
SATU_INLINE vu64 v_odd_lanes(vu32 x) { return (vu64)x >> 32; }
SATU_INLINE vu32 v_less_one_above(vu32 x, vi32 a, vi32 b) { return x + (vu32)(a > b); }

// In two halves, since 2^n alone may be outside the normal range. NaN stays NaN through x.
SATU_INLINE vf32 v_scale(vf32 x, vf32 n) {
  const vu32 whole = (vu32)(n + 0x1.8p23F) - satu_float_bits(0x1.8p23F), half = (vu32)((vi32)whole >> 1);
  return x * (vf32)((half + 127) << 23) * (vf32)((whole - half + 127) << 23);
}

#ifndef SATU_HAS_INTERLEAVE
SATU_INLINE void v_interleave(const uint8_t *const *rows, size_t offset, vu32 words[4]) {
  SATU_EACH(v, 4) {
    words[v] = (vu32){0};
    SATU_EACH(r, SATU_WORD_INTEGERS) {
      words[v] |= v_widen(rows[r] + offset + (size_t)v * SATU_LANES, false) << (r * 32 / SATU_WORD_INTEGERS);
    }
  }
}
#endif
