#include "backends/cpu/kernels/blocks/vector.h"

#ifdef __x86_64__
#include <immintrin.h>

SATU_BEGIN_TARGET("avx2,fma,f16c")
#define for_isa(name) name##_blocks_avxvnni
#define SATU_TILE_ROWS 5 // The totals wait in memory.
#define SATU_WORD_INTEGERS 4
#include "simd/avx2.inc"

SATU_INLINE vf32 v_from_halves(const void *address) { return _mm256_cvtph_ps(_mm_loadu_si128(address)); }

SATU_INLINE vu32 v_block_dot(vu32 sum, vu32 a, vu32 w) {
  __asm__ volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(w), "x"(a));
  return sum;
}

#include "backends/cpu/kernels/blocks/sums_words.inc"

#include "backends/cpu/kernels/blocks/product.inc"

const satu_product_kernels satu_products_avxvnni = {SATU_LANES, 4, SATU_TILE_ROWS, {8, 128}, for_isa(product)};
#include "simd/end.inc"
SATU_END_TARGET
#endif
