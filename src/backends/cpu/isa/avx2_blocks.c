// Every processor with AVX2 also has F16C.
#include "backends/cpu/kernels/blocks/vector.h"

#ifdef __x86_64__
#include <immintrin.h>

SATU_BEGIN_TARGET("avx2,fma,f16c")
#define for_isa(name) name##_blocks_avx2
#define SATU_TILE_ROWS 4 // The totals wait in memory.
#define SATU_TILE_VECS 3
#define SATU_WORD_INTEGERS 4
#define SATU_FLOAT_KERNELS satu_floats_avx2
#include "simd/avx2.inc"

SATU_INLINE vi32 v_larger(vi32 a, vi32 b) { return (vi32)_mm256_max_epi32((__m256i)a, (__m256i)b); }
SATU_INLINE vf32 v_from_halves(const void *address) { return _mm256_cvtph_ps(_mm_loadu_si128(address)); }

SATU_INLINE int32_t v_largest_lane(vi32 x) {
  __m128i most = _mm_max_epi32(_mm256_castsi256_si128((__m256i)x), _mm256_extracti128_si256((__m256i)x, 1));
  most = _mm_max_epi32(most, _mm_shuffle_epi32(most, 0x4e));
  return _mm_cvtsi128_si32(_mm_max_epi32(most, _mm_shuffle_epi32(most, 0xb1)));
}

SATU_INLINE uint32_t v_sum_lanes(vu32 x) {
  __m128i sum = _mm_add_epi32(_mm256_castsi256_si128((__m256i)x), _mm256_extracti128_si256((__m256i)x, 1));
  sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0x4e));
  return (uint32_t)_mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0xb1)));
}

SATU_INLINE void v_store_halves(void *address, vf32 x) {
  _mm_storeu_si128(address, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

SATU_INLINE void v_store_block(int8_t *address, const vu32 *steps) {
  const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32((__m256i)steps[0], (__m256i)steps[1]),
                                           _mm256_packs_epi32((__m256i)steps[2], (__m256i)steps[3]));
  v_store(address, (vu32)_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

SATU_INLINE vu32 v_block_dot(vu32 sum, vu32 a, vu32 w) {
  vu32 products;
  __asm__ volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+x"(sum), "=&x"(products) : "x"(w), "x"(a));
  return sum;
}

SATU_INLINE vu32 v_add_pairs(vu32 x, int16_t factor) {
  return (vu32)_mm256_madd_epi16((__m256i)x, _mm256_set1_epi16(factor));
}

#include "backends/cpu/kernels/blocks/sums_nibbles.inc"

#include "backends/cpu/kernels/blocks/product.inc"
#include "backends/cpu/kernels/blocks/rows.inc"

#include "backends/cpu/kernels/blocks/attention.inc"

const satu_product_kernels satu_products_avx2 = {SATU_LANES, 4, SATU_TILE_ROWS, {8, 128}, for_isa(product)};
#include "simd/end.inc"
SATU_END_TARGET
#endif
