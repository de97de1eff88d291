#include "backends/cpu/kernels/blocks/vector.h"

#ifdef __x86_64__
#include <immintrin.h>

SATU_BEGIN_TARGET("avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")
#define for_isa(name) name##_blocks_avx512
#define SATU_LANES 16
#define SATU_TILE_ROWS 6 // 12 integer sums and 12 totals.
#define SATU_TILE_VECS 4
#define SATU_FLOAT_KERNELS satu_floats_avx512
#include "simd/types.inc"

SATU_INLINE vf32 v_fma(vf32 a, vf32 b, vf32 c) { return _mm512_fmadd_ps(a, b, c); }
SATU_INLINE vf32 v_max(vf32 a, vf32 b) { return _mm512_max_ps(a, b); }
SATU_INLINE vf32 v_min(vf32 a, vf32 b) { return _mm512_min_ps(a, b); }
SATU_INLINE vi32 v_larger(vi32 a, vi32 b) { return (vi32)_mm512_max_epi32((__m512i)a, (__m512i)b); }
SATU_INLINE int32_t v_largest_lane(vi32 x) { return _mm512_reduce_max_epi32((__m512i)x); }
SATU_INLINE vf32 v_from_halves(const void *address) { return _mm512_cvtph_ps(_mm256_loadu_si256(address)); }

SATU_INLINE uint32_t v_sum_lanes(vu32 x) {
  const __m256i half = _mm256_add_epi32(_mm512_castsi512_si256((__m512i)x), _mm512_extracti64x4_epi64((__m512i)x, 1));
  __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
  sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0x4e));
  return (uint32_t)_mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0xb1)));
}

SATU_INLINE void v_store_halves(void *address, vf32 x) {
  _mm256_storeu_si256(address, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

SATU_INLINE void v_store_block(int8_t *address, const vu32 *steps) {
  SATU_EACH(v, 2) _mm_storeu_si128((void *)(address + 16 * (size_t)v), _mm512_cvtsepi32_epi8((__m512i)steps[v]));
}

SATU_INLINE vu32 v_zip(vu32 a, vu32 b, bool high) {
  const vi32 lanes = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
  return (vu32)_mm512_permutex2var_epi32((__m512i)a, (__m512i)(lanes + (high ? 8 : 0)), (__m512i)b);
}

// Volatile keeps them in their order, in which the sums just fit the registers.
SATU_INLINE vu32 v_fma_words(vu32 sum, vu32 a, vu32 w) {
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(w));
  return sum;
}

SATU_INLINE vu32 v_block_dot(vu32 sum, vu32 a, vu32 w) {
  __asm__ volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(w), "v"(a));
  return sum;
}

#include "backends/cpu/kernels/blocks/sums_words.inc"

#include "backends/cpu/kernels/blocks/product.inc"
#include "backends/cpu/kernels/blocks/rows.inc"

#include "backends/cpu/kernels/blocks/attention.inc"

const satu_product_kernels satu_products_avx512 = {
    .lanes = SATU_LANES, .run = 4, .tile_rows = SATU_TILE_ROWS, .offsets = {8, 128}, .multiply = for_isa(product)};
#include "simd/end.inc"
SATU_END_TARGET
#endif
