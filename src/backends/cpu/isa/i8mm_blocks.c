// SMMLA multiplies two rows by two columns. So sums[r][v] holds the rows of r's pair, and of half v the first two
// columns for an even r and the other two for an odd one.
#include "backends/cpu/kernels/blocks/vector.h"

#ifdef __aarch64__
SATU_BEGIN_ARM_TARGET("i8mm")
#define for_isa(name) name##_blocks_i8mm
#define SATU_WORD_INTEGERS 4
#define SATU_PAIRED_ROWS
#include "simd/neon.inc"

#include "backends/cpu/kernels/blocks/sums_arm.inc"

SATU_INLINE vu32 for_isa(join)(vu32 a, vu32 b, bool high) {
  return (vu32)(high ? vzip2q_u64((uint64x2_t)a, (uint64x2_t)b) : vzip1q_u64((uint64x2_t)a, (uint64x2_t)b));
}

SATU_INLINE vu32 v_of_rows(const uint32_t *words, int r) {
  const uint32x2_t pair = {words[r & ~1], words[r | 1]};
  vu32 both;
  __asm__("zip1 %0.4s, %1.4s, %1.4s" : "=w"(both) : "w"(pair));
  return both;
}
SATU_INLINE vu32 v_of_columns(vu32 words, int r) {
  const vu32 both = for_isa(join)(words, words, r % 2);
  if (r == 2) __asm__ volatile(""); // Or GCC multiplies the scales of all rows first, and spills a total.
  return both;
}
SATU_INLINE vu32 v_row_half(vu32 sums[][2], int r, int v) {
  return for_isa(join)(sums[r & ~1][v], sums[r | 1][v], r % 2);
}

SATU_INLINE vu32 v_block_dot(vu32 sum, vu32 a, vu32 w) {
  __asm__ volatile("smmla %0.4s, %2.16b, %1.16b" : "+w"(sum) : "w"(w), "w"(a));
  return sum;
}

SATU_INLINE void v_block_sums(vu32 sums[][2], const uint8_t *w, const uint8_t *const *a, const int rows,
                              const bool wide) {
  SATU_EACH(k, SATU_BLOCK / 8) {
    vu32 x[SATU_TILE_ROWS / 2], halves[2];
    SATU_EACH(i, rows / 2)
      x[i] = (vu32)vcombine_u8(vld1_u8(a[2 * i] + 8 * (size_t)k), vld1_u8(a[2 * i + 1] + 8 * (size_t)k));
    SATU_EACH(odd, 2) {
      for_isa(block_halves)(w, 2 * k + odd, wide, halves);
      SATU_EACH(i, rows / 2)
        SATU_EACH(v, 2) sums[2 * i + odd][v] = v_block_dot(sums[2 * i + odd][v], x[i], halves[v]);
    }
  }
}

#include "backends/cpu/kernels/blocks/product.inc"

const satu_product_kernels satu_products_i8mm = {SATU_LANES, 8, SATU_TILE_ROWS, {8, 0}, for_isa(product)};
#include "simd/end.inc"
SATU_END_TARGET
#endif
