// A block's sums where v_dot multiplies four unsigned bytes by four signed ones. Nibbles go in as they are.
#define SATU_WIDE_OFFSET 128 // The weights are the unsigned side.

SATU_INLINE void v_block_sums(vu32 sums[][2], const uint8_t *w, const uint8_t *const *a, const int rows,
                              const bool wide) {
  SATU_EACH(k, SATU_BLOCK / 4) {
    const vu32 stored = v_load(w + (size_t)k * SATU_VECTOR);
    const vu32 halves[2] = {wide ? stored : stored & 0x0f0f0f0f,
                            wide ? v_load(w + (size_t)(8 + k) * SATU_VECTOR) : stored >> 4 & 0x0f0f0f0f};
    SATU_EACH(r, rows) {
      const vu32 x = v_splat_int(satu_read_u32(a[r], (size_t)k));
      SATU_EACH(v, 2) sums[r][v] = v_dot_in_order(sums[r][v], halves[v], x);
    }
  }
}
