// The primitives of 256-bit x86, all but the products of integers. Every processor with AVX2 also has F16C.
#define SATU_HAS_FAST_INT16
#define SATU_LANES 8
#define SATU_TILE_ROWS 6
#define SATU_TILE_VECS 2
#define SATU_ATTENTION_VECS 3
#include "simd/types.inc"

SATU_INLINE vf32 v_fma(vf32 a, vf32 b, vf32 c) { return _mm256_fmadd_ps(a, b, c); }
SATU_INLINE vf32 v_max(vf32 a, vf32 b) { return _mm256_max_ps(a, b); }
SATU_INLINE vf32 v_min(vf32 a, vf32 b) { return _mm256_min_ps(a, b); }
SATU_INLINE vf32 v_sqrt(vf32 x) { return _mm256_sqrt_ps(x); }
SATU_INLINE vf32 v_round(vf32 x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
SATU_INLINE vu64 v_mul_even(vu64 a, vu64 b) { return (vu64)_mm256_mul_epu32((__m256i)a, (__m256i)b); }
SATU_INLINE vu32 v_high_halves(vu64 even, vu64 odd) {
  return (vu32)_mm256_blend_epi32((__m256i)(even >> 32), (__m256i)odd, 0xaa);
}
SATU_INLINE vu32 v_min_unsigned(vu32 a, vu32 b) { return (vu32)_mm256_min_epu32((__m256i)a, (__m256i)b); }
SATU_INLINE bool v_any_below(vu32 a, vu32 b) { return _mm256_movemask_epi8((__m256i)(a < b)) != 0; }
SATU_INLINE vu8 v_max_bytes(vu8 a, vu8 b) { return (vu8)_mm256_max_epu8((__m256i)a, (__m256i)b); }
SATU_INLINE vu8 v_min_bytes(vu8 a, vu8 b) { return (vu8)_mm256_min_epu8((__m256i)a, (__m256i)b); }

// With the intrinsic, GCC keeps each sum in two registers, one for each type.
SATU_INLINE vu32 v_fma_words(vu32 sum, vu32 a, vu32 w) {
  __asm__("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(w));
  return sum;
}

SATU_INLINE vu32 v_widen(const uint8_t *bytes, bool is_signed) {
  const __m128i narrow = _mm_loadl_epi64((const void *)bytes);
  return (vu32)(is_signed ? _mm256_cvtepi8_epi32(narrow) : _mm256_cvtepu8_epi32(narrow));
}

SATU_INLINE vu32 v_widen_pairs(const uint8_t *bytes) {
  return (vu32)_mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)bytes));
}

SATU_INLINE vu8 v_narrow(const vu32 steps[4], const vi16 *zero) {
  __m256i halves[2];
  SATU_EACH(i, 2) {
    halves[i] = _mm256_packs_epi32((__m256i)steps[2 * i], (__m256i)steps[2 * i + 1]);
    if (zero) halves[i] = _mm256_adds_epi16(halves[i], (__m256i)*zero);
  }
  return (vu8)_mm256_permutevar8x32_epi32(_mm256_packus_epi16(halves[0], halves[1]),
                                          _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

SATU_INLINE vu32 v_zip(vu32 a, vu32 b, bool high) {
  const __m256i first = _mm256_unpacklo_epi32((__m256i)a, (__m256i)b),
                second = _mm256_unpackhi_epi32((__m256i)a, (__m256i)b);
  return (vu32)(high ? _mm256_permute2x128_si256(first, second, 0x31) : _mm256_permute2x128_si256(first, second, 0x20));
}

// Sixteen byte shuffles, each of which yields zero for a negative index. Within each half of the table, a row holds
// its difference from the row before, so the rows up to the wanted one cancel to it.
typedef struct {
  __m256i rows[16];
} v_table;

SATU_INLINE v_table v_load_table(const uint8_t *bytes) {
  v_table table;
  SATU_EACH(i, 16) table.rows[i] = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(bytes + 16 * (size_t)i)));
  SATU_EACH(i, 15)
    if (i != 7) table.rows[15 - i] ^= table.rows[14 - i];
  return table;
}

SATU_INLINE vu8 v_look_up(const v_table *table, vu8 x) {
  __m256i lower = {0}, upper = {0};
  vu8 index = x & 0x7f;
  SATU_EACH(i, 8) {
    lower ^= _mm256_shuffle_epi8(table->rows[i], (__m256i)index);
    upper ^= _mm256_shuffle_epi8(table->rows[8 + i], (__m256i)index);
    index -= 16;
  }
  return (vu8)_mm256_blendv_epi8(lower, upper, (__m256i)x);
}

// Sixteen entries at a time. A shuffle yields zero for an index of 128 or more, which adding 112 makes of any but 0
// to 15.
SATU_INLINE void v_look_up_short(const uint8_t *tables, int count, size_t length, vu8 x, vu8 *found) {
  SATU_EACH(t, count) found[t] = (vu8){0};
  for (const uint8_t *end = tables + length; tables < end; tables += 16, x -= 16) {
    const __m256i index = _mm256_adds_epu8((__m256i)x, _mm256_set1_epi8(112));
    SATU_EACH(t, count) {
      const __m128i entries = _mm_loadu_si128((const void *)(tables + 256 * (size_t)t));
      found[t] |= (vu8)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), index);
    }
  }
}

SATU_INLINE vu32 v_look_up_nibbles(const int8_t *table, int offset, vu32 x) {
  const vu8 entries = (vu8)_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)) + (uint8_t)offset;
  return (vu32)_mm256_shuffle_epi8((__m256i)entries, (__m256i)x);
}

SATU_INLINE vu32 v_add_bytes(vu32 sums, vu8 x) { return sums + (vu32)_mm256_sad_epu8((__m256i)x, (__m256i){0}); }
SATU_INLINE vu32 v_gather(const void *address, vu32 offsets) {
  return (vu32)_mm256_i32gather_epi32(address, (__m256i)offsets, 1);
}
SATU_INLINE vu32 v_widen_int16(const void *address) { return (vu32)_mm256_cvtepi16_epi32(_mm_loadu_si128(address)); }

SATU_INLINE void v_store_int16(void *address, vu32 x) {
  _mm_storeu_si128(address,
                   _mm_packs_epi32(_mm256_castsi256_si128((__m256i)x), _mm256_extracti128_si256((__m256i)x, 1)));
}

SATU_INLINE vf64 v_load_as_doubles(const void *address) { return _mm256_cvtepi32_pd(_mm_loadu_si128(address)); }
SATU_INLINE vi32 v_from_doubles(vf64 first, vf64 second) {
  return (vi32)_mm256_set_m128i(_mm256_cvttpd_epi32(second), _mm256_cvttpd_epi32(first));
}
SATU_INLINE vi32 v_smaller(vi32 a, vi32 b) { return (vi32)_mm256_min_epi32((__m256i)a, (__m256i)b); }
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

#include "simd/plain.inc"
