// The two passes of a resize, for each instruction set.
#include "image/resample.h"
#include "simd/sets.h"
#include "simd/simd.h"

enum {
  BLEND_ROW_SHIFT = SATU_RESAMPLE_WEIGHT_BITS - SATU_RESAMPLE_EXTRA_BITS,
  BLEND_COLUMN_SHIFT = SATU_RESAMPLE_WEIGHT_BITS + SATU_RESAMPLE_EXTRA_BITS,
};

// Inlined with a constant `count`, the compiler vectorises this.
SATU_INLINE void blend_some_rows(const uint8_t *top, ptrdiff_t stride, const int16_t *weights, size_t taps,
                                 size_t count, int16_t *blended) {
  uint32_t sums[64];
  for (size_t i = 0; i < count; i++) sums[i] = 1 << (BLEND_ROW_SHIFT - 1);
  for (size_t tap = 0; tap < taps; tap++) {
    const uint8_t *row = top + (ptrdiff_t)tap * stride;
    for (size_t i = 0; i < count; i++) sums[i] += (uint32_t)(row[i] * weights[tap]);
  }
  for (size_t i = 0; i < count; i++) blended[i] = (int16_t)(sums[i] >> BLEND_ROW_SHIFT);
}

static void blend_rows_portable(const uint8_t *top, ptrdiff_t stride, const int16_t *weights, size_t taps, size_t count,
                                int16_t *blended) {
  size_t done = 0;
  for (; done + 64 <= count; done += 64) blend_some_rows(top + done, stride, weights, taps, 64, blended + done);
  if (done < count) blend_some_rows(top + done, stride, weights, taps, count - done, blended + done);
}

static void blend_columns_portable(const int16_t *band, size_t pitch, size_t channels,
                                   const satu_resample_filter *filter, satu_resampled *pixels) {
  for (size_t x = 0; x < filter->count; x++) {
    const int16_t *weights = filter->weights + x * filter->taps;
    for (size_t row = 0; row < SATU_RESAMPLE_BAND; row++) {
      const int16_t *values = band + row * pitch + filter->first[x] * channels;
      int32_t sums[4] = {0};
      for (size_t tap = 0; tap < filter->used[x]; tap++)
        SATU_EACH(c, 4) sums[c] += values[tap * channels + c] * weights[tap];
      SATU_EACH(c, 4) pixels->channel[c] = (uint8_t)((sums[c] + (1 << (BLEND_COLUMN_SHIFT - 1))) >> BLEND_COLUMN_SHIFT);
      pixels++;
    }
  }
}

// The vector kernels step by this many bytes. Their last step overlaps the one before, so that they stay inside the
// row.
enum { BLEND_STEP = 32 };

#ifdef __x86_64__
#include <immintrin.h>

SATU_BEGIN_TARGET("avx2")
// Both passes take two taps at a time, since one instruction multiplies and adds pairs.
static void blend_rows_avx2(const uint8_t *top, ptrdiff_t stride, const int16_t *weights, size_t taps, size_t count,
                            int16_t *blended) {
  if (count < BLEND_STEP) {
    blend_rows_portable(top, stride, weights, taps, count, blended);
    return;
  }
  const __m256i zero = _mm256_setzero_si256();
  for (size_t next = 0; next < count; next += BLEND_STEP) {
    const size_t at = satu_min_size(next, count - BLEND_STEP);
    __m256i sums[4];
    SATU_EACH(i, 4) sums[i] = _mm256_set1_epi32(1 << (BLEND_ROW_SHIFT - 1));
    for (size_t tap = 0; tap < taps; tap += 2) {
      const uint8_t *row = top + (ptrdiff_t)tap * stride + at;
      const __m256i upper = _mm256_loadu_si256((const void *)row),
                    lower = _mm256_loadu_si256((const void *)(tap + 1 < taps ? row + stride : row));
      const __m256i pair = _mm256_set1_epi32(satu_read_i32(weights + tap, 0));
      const __m256i bytes[2] = {_mm256_unpacklo_epi8(upper, lower), _mm256_unpackhi_epi8(upper, lower)};
      SATU_EACH(i, 2) {
        sums[2 * i] = _mm256_add_epi32(sums[2 * i], _mm256_madd_epi16(_mm256_unpacklo_epi8(bytes[i], zero), pair));
        sums[2 * i + 1] =
            _mm256_add_epi32(sums[2 * i + 1], _mm256_madd_epi16(_mm256_unpackhi_epi8(bytes[i], zero), pair));
      }
    }
    SATU_EACH(i, 4) sums[i] = _mm256_srli_epi32(sums[i], BLEND_ROW_SHIFT);
    const __m256i low = _mm256_packs_epi32(sums[0], sums[1]), high = _mm256_packs_epi32(sums[2], sums[3]);
    _mm256_storeu_si256((void *)(blended + at), _mm256_permute2x128_si256(low, high, 0x20));
    _mm256_storeu_si256((void *)(blended + at + 16), _mm256_permute2x128_si256(low, high, 0x31));
  }
}

// A vector holds the rows r and r + 2.
static void blend_columns_avx2(const int16_t *band, size_t pitch, size_t channels, const satu_resample_filter *filter,
                               satu_resampled *pixels) {
  uint8_t order[16]; // Puts each channel of a pixel beside that of the next pixel.
  for (size_t i = 0; i < sizeof order; i++) order[i] = (uint8_t)(2 * (i / 4 + i / 2 % 2 * channels) + i % 2);
  const __m256i pairing = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)order));
  const size_t count = filter->count, taps = filter->taps;
  for (size_t x = 0; x < count; x++) {
    const int16_t *weights = filter->weights + x * taps, *values = band + filter->first[x] * channels;
    __m256i sums[2];
    SATU_EACH(r, 2) sums[r] = _mm256_set1_epi32(1 << (BLEND_COLUMN_SHIFT - 1));
    for (size_t tap = 0; tap < taps; tap += 2, values += 2 * channels) {
      const __m256i pair = _mm256_set1_epi32(satu_read_i32(weights + tap, 0));
      SATU_EACH(r, 2) {
        const __m256i two =
            _mm256_loadu2_m128i((const void *)(values + (r + 2) * pitch), (const void *)(values + r * pitch));
        sums[r] = _mm256_add_epi32(sums[r], _mm256_madd_epi16(_mm256_shuffle_epi8(two, pairing), pair));
      }
    }
    const __m256i words = _mm256_packs_epi32(_mm256_srli_epi32(sums[0], BLEND_COLUMN_SHIFT),
                                             _mm256_srli_epi32(sums[1], BLEND_COLUMN_SHIFT));
    _mm_storeu_si128((void *)(pixels + x * SATU_RESAMPLE_BAND),
                     _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)));
  }
}
SATU_END_TARGET

#elif defined(__aarch64__)
#include <arm_neon.h>

static void blend_rows_neon(const uint8_t *top, ptrdiff_t stride, const int16_t *weights, size_t taps, size_t count,
                            int16_t *blended) {
  if (count < BLEND_STEP) {
    blend_rows_portable(top, stride, weights, taps, count, blended);
    return;
  }
  for (size_t next = 0; next < count; next += BLEND_STEP) {
    const size_t at = satu_min_size(next, count - BLEND_STEP);
    uint32x4_t sums[8];
    SATU_EACH(i, 8) sums[i] = vdupq_n_u32(0);
    for (size_t tap = 0; tap < taps; tap++) {
      const uint8_t *row = top + (ptrdiff_t)tap * stride + at;
      const uint16x8_t weight = vdupq_n_u16((uint16_t)weights[tap]);
      SATU_EACH(i, 4) {
        const uint16x8_t values = vmovl_u8(vld1_u8(row + 8 * i));
        sums[2 * i] = vmlal_u16(sums[2 * i], vget_low_u16(values), vget_low_u16(weight));
        sums[2 * i + 1] = vmlal_u16(sums[2 * i + 1], vget_high_u16(values), vget_high_u16(weight));
      }
    }
    SATU_EACH(i, 8) vst1_s16(blended + at + 4 * i, vreinterpret_s16_u16(vrshrn_n_u32(sums[i], BLEND_ROW_SHIFT)));
  }
}

static void blend_columns_neon(const int16_t *band, size_t pitch, size_t channels, const satu_resample_filter *filter,
                               satu_resampled *pixels) {
  const size_t count = filter->count, taps = filter->taps;
  for (size_t x = 0; x < count; x++) {
    const int16_t *weights = filter->weights + x * taps, *values = band + filter->first[x] * channels;
    int32x4_t sums[SATU_RESAMPLE_BAND];
    SATU_EACH(r, SATU_RESAMPLE_BAND) sums[r] = vdupq_n_s32(0);
    for (size_t tap = 0; tap < taps; tap += 2, values += 2 * channels) {
      const int16x4_t pair = vreinterpret_s16_s32(vdup_n_s32(satu_read_i32(weights + tap, 0)));
      SATU_EACH(r, SATU_RESAMPLE_BAND) {
        sums[r] = vmlal_lane_s16(sums[r], vld1_s16(values + r * pitch), pair, 0);
        sums[r] = vmlal_lane_s16(sums[r], vld1_s16(values + r * pitch + channels), pair, 1);
      }
    }
    // Dropping the low half first does not change how the rest rounds.
    SATU_EACH(r, 2) {
      const int16x8_t words = vcombine_s16(vshrn_n_s32(sums[2 * r], 16), vshrn_n_s32(sums[2 * r + 1], 16));
      vst1_u8((uint8_t *)(pixels + x * SATU_RESAMPLE_BAND + 2 * r), vqrshrun_n_s16(words, BLEND_COLUMN_SHIFT - 16));
    }
  }
}
#endif

static const satu_resample_kernels blend_kernels[SATU_SET_COUNT] = {
    [SATU_SET_PORTABLE] = {.blend_rows = blend_rows_portable, .blend_columns = blend_columns_portable},
#ifdef __x86_64__
    [SATU_SET_AVX2] = {.blend_rows = blend_rows_avx2, .blend_columns = blend_columns_avx2},
#elif defined(__aarch64__)
    [SATU_SET_NEON] = {.blend_rows = blend_rows_neon, .blend_columns = blend_columns_neon},
#endif
};

satu_resample_kernels satu_resample_kernels_for(unsigned cpu_features) {
  satu_kernel_set set = satu_choose_set(cpu_features);
  while (!blend_kernels[set].blend_rows) set = satu_set_base(set);
  return blend_kernels[set];
}
