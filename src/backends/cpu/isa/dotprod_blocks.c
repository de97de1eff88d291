#include "backends/cpu/kernels/blocks/vector.h"

#ifdef __aarch64__
SATU_BEGIN_ARM_TARGET("dotprod")
#define for_isa(name) name##_blocks_dotprod
#define SATU_WORD_INTEGERS 4
#include "simd/neon.inc"
#undef SATU_TILE_ROWS
#define SATU_TILE_ROWS 5 // 10 integer sums, 10 totals, 5 inputs and the weights.

#include "backends/cpu/kernels/blocks/sums_arm.inc"

SATU_INLINE vu32 v_block_dot(vu32 sum, vu32 a, vu32 w, int word) {
  SATU_BY_WORD("sdot %0.4s, %1.16b, %2.4b", "w", 0, 1, 2, 3)
  return sum;
}

SATU_INLINE void v_block_sums(vu32 sums[][2], const uint8_t *w, const uint8_t *const *a, const int rows,
                              const bool wide) {
  SATU_EACH(part, 2) {
    vu32 x[SATU_TILE_ROWS], halves[2];
    SATU_EACH(r, rows) x[r] = v_load(a[r] + (size_t)part * SATU_VECTOR);
    SATU_EACH(word, 4) {
      for_isa(block_halves)(w, 4 * part + word, wide, halves);
      SATU_EACH(r, rows)
        SATU_EACH(v, 2) sums[r][v] = v_block_dot(sums[r][v], x[r], halves[v], word);
    }
  }
}

#include "backends/cpu/kernels/blocks/product.inc"

const satu_product_kernels satu_products_dotprod = {SATU_LANES, 4, SATU_TILE_ROWS, {8, 0}, for_isa(product)};
#include "simd/end.inc"
SATU_END_TARGET
#endif
