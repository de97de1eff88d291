// The primitives of AVX-512 with VNNI.
#define SATU_HAS_DOT_INT16
#define SATU_HAS_FAST_INT16
#define SATU_LANES 16
#define SATU_TILE_ROWS 6
#define SATU_TILE_VECS 4
#define SATU_PRODUCT_ROWS 6 // 12 integer sums and 12 totals.
#define SATU_ATTENTION_VECS 4
#define SATU_WORD_INTEGERS 4
#include "simd/types.inc"

SATU_INLINE __mmask64 avx512_first(size_t bytes) { return (UINT64_C(1) << bytes) - 1; }
SATU_INLINE vu32 v_load_part(const void *address, size_t bytes) {
  return (vu32)_mm512_maskz_loadu_epi8(avx512_first(bytes), address);
}
SATU_INLINE void v_store_part(void *address, vu32 x, size_t bytes) {
  _mm512_mask_storeu_epi8(address, avx512_first(bytes), (__m512i)x);
}
SATU_INLINE void v_store_span(void *address, vu32 x, size_t first, size_t bytes) {
  _mm512_mask_storeu_epi8((uint8_t *)address - first, avx512_first(bytes) << first, (__m512i)x);
}
SATU_INLINE vu32 v_less_one_above(vu32 x, vi32 a, vi32 b) {
  return (vu32)_mm512_mask_sub_epi32((__m512i)x, _mm512_cmpgt_epi32_mask((__m512i)a, (__m512i)b), (__m512i)x,
                                     _mm512_set1_epi32(1));
}
SATU_INLINE vf32 v_fma(vf32 a, vf32 b, vf32 c) { return _mm512_fmadd_ps(a, b, c); }
SATU_INLINE vf32 v_max(vf32 a, vf32 b) { return _mm512_max_ps(a, b); }
SATU_INLINE vf32 v_min(vf32 a, vf32 b) { return _mm512_min_ps(a, b); }
SATU_INLINE vf32 v_sqrt(vf32 x) { return _mm512_sqrt_ps(x); }
SATU_INLINE vf32 v_round(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
SATU_INLINE vf32 v_scale(vf32 x, vf32 n) { return _mm512_scalef_ps(x, n); }
SATU_INLINE vu64 v_mul_even(vu64 a, vu64 b) { return (vu64)_mm512_mul_epu32((__m512i)a, (__m512i)b); }
SATU_INLINE vu32 v_min_unsigned(vu32 a, vu32 b) { return (vu32)_mm512_min_epu32((__m512i)a, (__m512i)b); }
SATU_INLINE bool v_any_below(vu32 a, vu32 b) { return _mm512_cmplt_epu32_mask((__m512i)a, (__m512i)b) != 0; }
SATU_INLINE vu8 v_max_bytes(vu8 a, vu8 b) { return (vu8)_mm512_max_epu8((__m512i)a, (__m512i)b); }
SATU_INLINE vu8 v_min_bytes(vu8 a, vu8 b) { return (vu8)_mm512_min_epu8((__m512i)a, (__m512i)b); }

// With intrinsics for these two, GCC copies every sum to another register and back on each turn of a loop.
SATU_INLINE vu32 v_fma_words(vu32 sum, vu32 a, vu32 w) {
  __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(w));
  return sum;
}

SATU_INLINE vu32 v_dot(vu32 sum, vu32 a, vu32 w) {
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(w));
  return sum;
}

SATU_INLINE vu32 v_fma_in_order(vu32 sum, vu32 a, vu32 w) {
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(w));
  return sum;
}

SATU_INLINE vu32 v_dot_in_order(vu32 sum, vu32 a, vu32 w) {
  __asm__ volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(w));
  return sum;
}

SATU_INLINE vu32 v_dot_int16(vu32 sum, vu32 a, vu32 w) {
  __asm__ volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(w));
  return sum;
}

SATU_INLINE vu32 v_add_bytes(vu32 sums, vu8 x) { return sums + (vu32)_mm512_sad_epu8((__m512i)x, (__m512i){0}); }
SATU_INLINE vu32 v_gather(const void *address, vu32 offsets) {
  return (vu32)_mm512_i32gather_epi32((__m512i)offsets, address, 1);
}
SATU_INLINE vu32 v_widen_int16(const void *address) { return (vu32)_mm512_cvtepi16_epi32(_mm256_loadu_si256(address)); }
SATU_INLINE void v_store_int16(void *address, vu32 x) {
  _mm256_storeu_si256(address, _mm512_cvtepi32_epi16((__m512i)x));
}
SATU_INLINE vf64 v_load_as_doubles(const void *address) { return _mm512_cvtepi32_pd(_mm256_loadu_si256(address)); }
SATU_INLINE vi32 v_from_doubles(vf64 first, vf64 second) {
  return (vi32)_mm512_inserti64x4(_mm512_castsi256_si512(_mm512_cvttpd_epi32(first)), _mm512_cvttpd_epi32(second), 1);
}
SATU_INLINE vi32 v_smaller(vi32 a, vi32 b) { return (vi32)_mm512_min_epi32((__m512i)a, (__m512i)b); }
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

SATU_INLINE vu64 v_odd_lanes(vu32 x) { return (vu64)_mm512_shuffle_epi32((__m512i)x, _MM_PERM_DDBB); }

SATU_INLINE vu32 v_high_halves(vu64 even, vu64 odd) {
  return (vu32)_mm512_mask_shuffle_epi32((__m512i)odd, 0x5555, (__m512i)even, _MM_PERM_DDBB);
}

SATU_INLINE vu32 v_widen(const uint8_t *bytes, bool is_signed) {
  const __m128i narrow = _mm_loadu_si128((const void *)bytes);
  return (vu32)(is_signed ? _mm512_cvtepi8_epi32(narrow) : _mm512_cvtepu8_epi32(narrow));
}

SATU_INLINE vu32 v_widen_pairs(const uint8_t *bytes) {
  return (vu32)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)bytes));
}

// Packing and unpacking work within 128-bit quarters. This 4x4 transposition of words makes up for that.
SATU_INLINE __m512i avx512_across_quarters(__m512i x) {
  return _mm512_permutexvar_epi32((__m512i)(vi32){0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}, x);
}

SATU_INLINE vu8 v_narrow(const vu32 steps[4], const vi16 *zero) {
  __m512i halves[2];
  SATU_EACH(i, 2) {
    halves[i] = _mm512_packs_epi32((__m512i)steps[2 * i], (__m512i)steps[2 * i + 1]);
    if (zero) halves[i] = _mm512_adds_epi16(halves[i], (__m512i)*zero);
  }
  return (vu8)avx512_across_quarters(_mm512_packus_epi16(halves[0], halves[1]));
}

SATU_INLINE void v_interleave(const uint8_t *const *rows, size_t offset, vu32 words[4]) {
  __m512i x[4];
  SATU_EACH(r, 4) x[r] = avx512_across_quarters((__m512i)v_load(rows[r] + offset));
  const __m512i first[2] = {_mm512_unpacklo_epi8(x[0], x[1]), _mm512_unpackhi_epi8(x[0], x[1])};
  const __m512i second[2] = {_mm512_unpacklo_epi8(x[2], x[3]), _mm512_unpackhi_epi8(x[2], x[3])};
  SATU_EACH(i, 2) {
    words[2 * i] = (vu32)_mm512_unpacklo_epi16(first[i], second[i]);
    words[2 * i + 1] = (vu32)_mm512_unpackhi_epi16(first[i], second[i]);
  }
}

SATU_INLINE vu32 v_zip(vu32 a, vu32 b, bool high) {
  const vi32 lanes = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
  return (vu32)_mm512_permutex2var_epi32((__m512i)a, (__m512i)(lanes + (high ? 8 : 0)), (__m512i)b);
}

typedef struct {
  __m512i quarters[4];
} v_table;

SATU_INLINE v_table v_load_table(const uint8_t *bytes) {
  v_table table;
  SATU_EACH(i, 4) table.quarters[i] = (__m512i)v_load(bytes + 64 * (size_t)i);
  return table;
}

// Looks up the pair of entries that holds each wanted one, for the even bytes and then the odd ones.
SATU_INLINE vu8 v_look_up(const v_table *table, vu8 x) {
  __m512i found[2];
  SATU_EACH(odd, 2) {
    const __m512i index = odd ? _mm512_srli_epi16((__m512i)x, 8) : (__m512i)x, pair = _mm512_srli_epi16(index, 1);
    const __m512i lower = _mm512_permutex2var_epi16(table->quarters[0], pair, table->quarters[1]);
    const __m512i upper = _mm512_permutex2var_epi16(table->quarters[2], pair, table->quarters[3]);
    const __m512i both = _mm512_mask_blend_epi16(_mm512_test_epi16_mask(index, _mm512_set1_epi16(128)), lower, upper);
    const __mmask32 second = _mm512_test_epi16_mask(index, _mm512_set1_epi16(1));
    found[odd] = odd ? _mm512_mask_slli_epi16(both, ~second, both, 8) : _mm512_mask_srli_epi16(both, second, both, 8);
  }
  return (vu8)_mm512_mask_blend_epi8(0xaaaaaaaaaaaaaaaa, found[0], found[1]);
}

// As in avx2.inc.
SATU_INLINE void v_look_up_short(const uint8_t *tables, int count, size_t length, vu8 x, vu8 *found) {
  SATU_EACH(t, count) found[t] = (vu8){0};
  for (const uint8_t *end = tables + length; tables < end; tables += 16, x -= 16) {
    const __m512i index = _mm512_adds_epu8((__m512i)x, _mm512_set1_epi8(112));
    SATU_EACH(t, count) {
      const __m128i entries = _mm_loadu_si128((const void *)(tables + 256 * (size_t)t));
      found[t] |= (vu8)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(entries), index);
    }
  }
}

SATU_INLINE vu32 v_look_up_nibbles(const int8_t *table, int offset, vu32 x) {
  const vu8 entries = (vu8)_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)table)) + (uint8_t)offset;
  return (vu32)_mm512_shuffle_epi8((__m512i)entries, (__m512i)x);
}

// See satu_set_float_rescaling. Only AVX-512 can round single instructions downwards.
#define SATU_HAS_ROUNDING_MODES
SATU_INLINE vu32 v_rescale_in_floats(vu32 sum, const uint32_t *columns, bool in_full) {
  enum { DOWN = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC };
  vf32 column[SATU_COLUMN_NEGATIVE + 1];
  SATU_EACH(i, SATU_COLUMN_NEGATIVE + 1) column[i] = (vf32)v_load(columns + (size_t)i * SATU_LANES);
  const vf32 x = v_to_float(sum);
  vf32 rest = column[SATU_COLUMN_POSITIVE];
  if (in_full) rest = _mm512_mask_blend_ps(_mm512_movepi32_mask((__m512i)sum), rest, column[SATU_COLUMN_NEGATIVE]);
  rest = _mm512_fmadd_round_ps(x, column[SATU_COLUMN_FINE], rest, DOWN);
  return (vu32)_mm512_cvt_roundps_epi32(_mm512_fmadd_round_ps(x, column[SATU_COLUMN_COARSE], rest, DOWN), DOWN);
}

SATU_INLINE vf32 v_fraction(vf32 x) { return _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }

// Only the bf16 entries of the table reach these two instructions.
#define SATU_HAS_BF16
SATU_INLINE vu32 v_dot_bf16(vu32 sum, vu32 a, vu32 w) {
  __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(w));
  return sum;
}

SATU_INLINE vu32 v_narrow_bf16(vu32 first, vu32 second) {
  __asm__("vcvtne2ps2bf16 %0, %1, %0" : "+v"(first) : "v"(second));
  return first;
}

// Likewise only the VBMI entry reaches this one.
#define SATU_HAS_BYTE_PERMUTE
SATU_INLINE vu8 v_permute_bytes(const v_table *table, vu8 x) {
  __m512i halves[2] = {(__m512i)x, (__m512i)x};
  SATU_EACH(i, 2)
    __asm__("vpermi2b %2, %1, %0" : "+v"(halves[i]) : "v"(table->quarters[2 * i]), "v"(table->quarters[2 * i + 1]));
  return (vu8)_mm512_mask_blend_epi8(_mm512_movepi8_mask((__m512i)x), halves[0], halves[1]);
}
