// A block's sums without a dot product of bytes. v_dot_narrow adds pairs of products to 16-bit sums, which a whole
// block of nibbles cannot overflow, and v_add_pairs adds those up, times a factor. 8-bit weights count as two nibbles,
// which keeps every value exact.
SATU_INLINE void for_isa(nibble_sums)(vu32 narrow[][2], const uint8_t *w, const uint8_t *const *a, const int rows) {
  SATU_EACH(r, rows) narrow[r][0] = narrow[r][1] = (vu32){0};
  SATU_EACH(k, SATU_BLOCK / 4) {
    const vu32 stored = v_load(w + (size_t)k * SATU_VECTOR),
               nibbles[2] = {stored & 0x0f0f0f0f, stored >> 4 & 0x0f0f0f0f};
    SATU_EACH(r, rows) {
      const vu32 x = v_splat_int(satu_read_u32(a[r], (size_t)k));
      SATU_EACH(i, 2) narrow[r][i] = v_dot_narrow(narrow[r][i], nibbles[i], x);
    }
  }
}

#define SATU_WIDE_OFFSET 128 // The weights are the unsigned side.

SATU_INLINE void v_block_sums(vu32 sums[][2], const uint8_t *w, const uint8_t *const *a, const int rows,
                              const bool wide) {
  SATU_EACH(v, wide ? 2 : 1) {
    vu32 narrow[SATU_PRODUCT_ROWS][2];
    __asm__ volatile("" ::: "memory"); // Or GCC keeps the first half's inputs for the second, on the stack.
    for_isa(nibble_sums)(narrow, w + (size_t)v * 8 * SATU_VECTOR, a, rows);
    SATU_EACH(r, rows)
      SATU_EACH(i, 2) sums[r][wide ? v : i] += v_add_pairs(narrow[r][i], wide && i ? 16 : 1);
  }
}
