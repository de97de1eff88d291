// A block's sums where v_dot multiplies four unsigned bytes by four signed ones.
#define SATU_BYTE_OFFSET 128 // The weights are the unsigned side.
#include "backends/cpu/kernels/blocks/unpack.inc"

SATU_INLINE void v_block_sums(vu32 sums[][2], v_block b, const uint8_t *const *a, const int rows, const int first,
                              const int count) {
  SATU_EACH(n, count) {
    const vu32 halves[2] = {v_block_integers(b, first + n, 0), v_block_integers(b, first + n, 1)};
    SATU_EACH(r, rows) {
      const vu32 x = v_splat_int(satu_read_u32(a[r], (size_t)first + (size_t)n));
      SATU_EACH(v, 2) sums[r][v] = v_dot_in_order(sums[r][v], halves[v], x);
    }
  }
}
