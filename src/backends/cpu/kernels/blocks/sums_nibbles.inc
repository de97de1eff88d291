// A block's sums without a dot product of bytes. Each word has two 16-bit sums, of the products of its first two bytes
// and of its last two, and v_add_pairs joins them. They begin at their own starts and may wrap on the way, so only
// their ends must fit: 16 products of 127 and weights within +-16 do, and so do 8 with +-32. 5-bit weights with a
// minimum have no start, and take two turns. 8-bit weights count as two nibbles, which keeps every value exact.
#define SATU_BYTE_OFFSET 128 // The weights are the unsigned side.
#define SATU_NARROW_SUMS
#include "backends/cpu/kernels/blocks/unpack.inc"

// narrow[r] is for the two halves or, with 8 bits, for the two nibbles of half `v`. `started` says which of the two
// hold a start.
SATU_INLINE void for_isa(narrow_sums)(vu32 narrow[][2], const bool started[2], v_block b, const uint8_t *const *a,
                                      const int rows, const int first, const int count, const int v) {
  const bool wide = satu_unpacked_bits(b.type) == 8;
  SATU_EACH(n, count) {
    vu32 w[2];
    SATU_EACH(i, 2) w[i] = v_hold(wide ? for_isa(block_plane)(b, first + n, v, i) : v_block_integers(b, first + n, i));
    SATU_EACH(r, rows) {
      const vu32 x = v_splat_int(satu_read_u32(a[r], (size_t)first + (size_t)n));
      vu32 products[2]; // Two products and then two sums keep more of Zen's pipes busy than taking turns does.
      SATU_EACH(i, 2) products[i] = v_mul_narrow(w[i], x);
      SATU_EACH(i, 2)
        narrow[r][i] = n > 0        ? v_add_narrow(narrow[r][i], products[i])
                       : started[i] ? v_add_narrow(products[i], narrow[r][i])
                                    : products[i];
    }
  }
}

SATU_INLINE void v_block_sums(vu32 sums[][2], v_block b, const uint8_t *const *a, const int rows, const int first,
                              const int count) {
  const satu_type form = satu_block_format_of(b.type).unpacks_as;
  const bool wide = satu_unpacked_bits(form) == 8;
  const bool starts = satu_is_ggml(form) && form != SATU_GGML_Q4_1 && form != SATU_GGML_Q5_1;
  const int span = form == SATU_GGML_Q5_1 ? count / 2 : count;
  SATU_EACH(pass, wide ? 2 : count / span) {
    vu32 narrow[SATU_PRODUCT_ROWS][2];
    SATU_EACH(r, rows) narrow[r][0] = narrow[r][1] = sums[r][wide ? pass : 0];
    if (pass > 0)
      __asm__ volatile("" ::: "memory"); // Or GCC keeps the first half's inputs for the second, on the stack.
    for_isa(narrow_sums)(narrow, (const bool[]){starts && !wide, starts}, b, a, rows, wide ? 0 : first + pass * span,
                         span, pass);
    SATU_EACH(r, rows)
      SATU_EACH(i, 2) {
        const vu32 sum = v_add_pairs(narrow[r][i], wide && i ? 16 : 1);
        vu32 *to = &sums[r][wide ? pass : i];
        *to = starts && !(wide && i) ? sum : *to + sum;
      }
  }
}
