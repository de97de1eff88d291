// Integer helpers, unaligned reads and the 16-bit float formats.
#ifndef SATU_BASE_ARITH_H
#define SATU_BASE_ARITH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/target.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "satu reads weights in place, so it needs a little-endian machine"
#endif

// The next number of the SplitMix64 generator.
static inline uint64_t satu_splitmix(uint64_t *state) {
  uint64_t x = *state += UINT64_C(0x9e3779b97f4a7c15);
  x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
  return x ^ x >> 31;
}

static inline int64_t satu_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t satu_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t satu_clamp(int64_t x, int64_t low, int64_t high) { return satu_min(satu_max(x, low), high); }
static inline size_t satu_min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t satu_max_size(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t satu_ceil_div(size_t a, size_t b) { return (a + b - 1) / b; }
static inline size_t satu_round_up(size_t a, size_t b) { return satu_ceil_div(a, b) * b; }

// These stop at the ends of int64, so that one range check after a chain of them finds any overflow.
static inline int64_t satu_mul_saturated(int64_t a, int64_t b) {
  int64_t product;
  if (!__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
}

static inline int64_t satu_add_saturated(int64_t a, int64_t b) {
  int64_t sum;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return a < 0 ? INT64_MIN : INT64_MAX;
}

#define SATU_DEFINE_READ(name, type)                                                      \
  static inline type satu_read_##name(const void *base, size_t index) {                   \
    type value;                                                                           \
    __builtin_memcpy(&value, (const uint8_t *)base + index * sizeof value, sizeof value); \
    return value;                                                                         \
  }
SATU_DEFINE_READ(u16, uint16_t)
SATU_DEFINE_READ(i32, int32_t)
SATU_DEFINE_READ(u32, uint32_t)
SATU_DEFINE_READ(i64, int64_t)
SATU_DEFINE_READ(f32, float)
SATU_DEFINE_READ(f64, double)

static inline uint32_t satu_float_bits(float x) { return satu_read_u32(&x, 0); }
static inline float satu_bits_float(uint32_t bits) { return satu_read_f32(&bits, 0); }

static inline float satu_f16_to_float(uint16_t half) {
  const uint32_t sign = (uint32_t)(half & 0x8000) << 16, rest = half & 0x7fff;
  if (rest >= 0x7c00) return satu_bits_float(sign | 0x7f800000 | rest << 13);
  if (rest >= 0x400) return satu_bits_float(sign | ((rest << 13) + (112U << 23)));
  return satu_bits_float(sign | satu_float_bits((float)rest * 0x1p-24F));
}

// Both narrowings round to nearest, ties to even.
static inline uint16_t satu_float_to_f16(float x) {
  const uint32_t sign = satu_float_bits(x) >> 16 & 0x8000, rest = satu_float_bits(x) & 0x7fffffff;
  if (rest > 0x7f800000) return (uint16_t)(sign | 0x7e00);
  if (rest >= 0x477ff000) return (uint16_t)(sign | 0x7c00);
  if (rest >= 113U << 23) return (uint16_t)(sign | (rest - (112U << 23) + 0xfff + (rest >> 13 & 1)) >> 13);
  // The spacing of floats near one half is that of subnormal halves, so the addition rounds.
  return (uint16_t)(sign | (satu_float_bits(satu_bits_float(rest) + 0.5F) - satu_float_bits(0.5F)));
}

static inline float satu_bf16_to_float(uint16_t half) { return satu_bits_float((uint32_t)half << 16); }

static inline uint16_t satu_float_to_bf16(float x) {
  const uint32_t bits = satu_float_bits(x);
  if ((bits & 0x7fffffff) > 0x7f800000) return (uint16_t)(bits >> 16 | 0x40);
  return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

// Element `index` of a signed 4-bit tensor.
static inline int8_t satu_read_i4(const void *base, size_t index) {
  const int nibble = ((const uint8_t *)base)[index / 2] >> (index % 2 * 4) & 15;
  return (int8_t)((nibble ^ 8) - 8);
}

// Each addition to a float can be off by 2^-25 of the total, all in one direction. A sum of this many terms so stays
// within 2e-6, and a longer one is kept in a double or is compensated.
#define SATU_SHORT_SUM 64

#endif
