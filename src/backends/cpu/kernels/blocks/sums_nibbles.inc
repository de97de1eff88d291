// A block's sums without a dot product of bytes. v_dot_narrow adds pairs of products to 16-bit sums, and v_add_pairs
// adds those up, times a factor, before they can overflow: after 8 words of nibbles, 4 of 5 bits or 2 of 6. 8-bit
// weights count as two nibbles, which keeps every value exact.
#define SATU_BYTE_OFFSET 128 // The weights are the unsigned side.
#define SATU_SPLITS_BYTES
#include "backends/cpu/kernels/blocks/unpack.inc"

// narrow[r] is for the two halves or, with 8 bits, for the two nibbles of half `v`.
SATU_INLINE void for_isa(narrow_sums)(vu32 narrow[][2], v_block b, const uint8_t *const *a, const int rows,
                                      const int first, const int count, const int v) {
  SATU_EACH(n, count) {
    vu32 w[2];
    SATU_EACH(i, 2)
      w[i] = satu_unpacked_bits(b.type) == 8 ? for_isa(block_plane)(b, first + n, v, i)
                                             : v_block_integers(b, first + n, i);
    SATU_EACH(r, rows) {
      const vu32 x = v_splat_int(satu_read_u32(a[r], (size_t)first + (size_t)n));
      SATU_EACH(i, 2) narrow[r][i] = n == 0 ? v_mul_narrow(w[i], x) : v_dot_narrow(narrow[r][i], w[i], x);
    }
  }
}

SATU_INLINE void v_block_sums(vu32 sums[][2], v_block b, const uint8_t *const *a, const int rows, const int first,
                              const int count) {
  const int bits = satu_unpacked_bits(b.type), wide = bits == 8, span = wide ? 8 : 128 >> bits;
  SATU_EACH(pass, wide ? 2 : count / span) {
    vu32 narrow[SATU_PRODUCT_ROWS][2];
    __asm__ volatile("" ::: "memory"); // Or GCC keeps the first half's inputs for the second, on the stack.
    for_isa(narrow_sums)(narrow, b, a, rows, wide ? 0 : first + pass * span, span, pass);
    SATU_EACH(r, rows)
      SATU_EACH(i, 2) sums[r][wide ? pass : i] += v_add_pairs(narrow[r][i], wide && i ? 16 : 1);
  }
}
