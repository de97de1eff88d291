// The primitives of AArch64, all but the products of integers.
#define SATU_MAX_KEEPS_NAN
#define SATU_HAS_ROUND_AWAY
#define SATU_HAS_INTERLEAVE // Or the set has a kernel of its own for it.
#define SATU_LANES 4
#define SATU_TILE_ROWS 6 // 24 sums, 6 inputs and 2 vectors of weights fill the registers.
#define SATU_TILE_VECS 4
#define SATU_ATTENTION_VECS 4
#include "simd/types.inc"

SATU_INLINE vf32 v_fma(vf32 a, vf32 b, vf32 c) { return vfmaq_f32(c, a, b); }
SATU_INLINE vf32 v_max(vf32 a, vf32 b) { return vmaxq_f32(a, b); }
SATU_INLINE vf32 v_min(vf32 a, vf32 b) { return vminq_f32(a, b); }
SATU_INLINE vf32 v_sqrt(vf32 x) { return vsqrtq_f32(x); }
SATU_INLINE vf32 v_round(vf32 x) { return vrndnq_f32(x); }
SATU_INLINE vu32 v_round_away(vf32 x) { return (vu32)vcvtaq_s32_f32(x); }
SATU_INLINE vu32 v_min_unsigned(vu32 a, vu32 b) { return vminq_u32(a, b); }
SATU_INLINE bool v_any_below(vu32 a, vu32 b) { return vmaxvq_u32(vcltq_u32(a, b)) != 0; }
SATU_INLINE vu8 v_max_bytes(vu8 a, vu8 b) { return vmaxq_u8(a, b); }
SATU_INLINE vu8 v_min_bytes(vu8 a, vu8 b) { return vminq_u8(a, b); }
SATU_INLINE vu32 v_zip(vu32 a, vu32 b, bool high) { return high ? vzip2q_u32(a, b) : vzip1q_u32(a, b); }
SATU_INLINE vu32 v_widen_pairs(const uint8_t *bytes) { return (vu32)vmovl_u8(vld1_u8(bytes)); }

// Widening instructions take half a vector, so the first halves of its four words go before the second halves.
SATU_INLINE vu32 v_split_words(vu32 words) {
  return (vu32)vqtbl1q_u8((vu8)words, (vu8){0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15});
}

// With the intrinsic, GCC keeps each sum in two registers, one for each type.
SATU_INLINE vu32 v_fma_words(vu32 sum, vu32 a, vu32 w) {
  __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(w));
  return sum;
}

// One instruction that multiplies `w` by a lane of `a`. It is volatile to stay in its place: a compiler that moves the
// loads of a tile forward runs out of registers.
#define SATU_BY_LANE(text, lane, registers) \
  __asm__ volatile(text "[" #lane "]" : "+w"(sum) : "w"(w), registers(a)) // NOLINT(bugprone-macro-parentheses)
#define SATU_BY_WORD(text, registers, first, second, third, fourth) \
  switch (word) {                                                   \
    case 0: SATU_BY_LANE(text, first, registers); break;            \
    case 1: SATU_BY_LANE(text, second, registers); break;           \
    case 2: SATU_BY_LANE(text, third, registers); break;            \
    default: SATU_BY_LANE(text, fourth, registers); break;          \
  }

SATU_INLINE vu32 v_fma_lane(vu32 sum, vu32 a, int word, vu32 w) {
  SATU_BY_WORD("fmla %0.4s, %1.4s, %2.s", "w", 0, 1, 2, 3)
  return sum;
}

SATU_INLINE vu32 v_widen(const uint8_t *bytes, bool is_signed) {
  const uint32x2_t word = {satu_read_u32(bytes, 0), 0};
  if (is_signed) return (vu32)vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u32(word))));
  return vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_u32(word))));
}

SATU_INLINE vu8 v_narrow(const vu32 steps[4], const vi16 *zero) {
  int16x8_t halves[2];
  SATU_EACH(i, 2) {
    halves[i] = vqmovn_high_s32(vqmovn_s32((vi32)steps[2 * i]), (vi32)steps[2 * i + 1]);
    if (zero) halves[i] = vqaddq_s16(halves[i], *zero);
  }
  return vqmovun_high_s16(vqmovun_s16(halves[0]), halves[1]);
}

typedef struct {
  uint8x16x4_t quarters[4];
} v_table;

SATU_INLINE v_table v_load_table(const uint8_t *bytes) {
  v_table table;
  SATU_EACH(i, 4) table.quarters[i] = vld1q_u8_x4(bytes + 64 * (size_t)i);
  return table;
}

SATU_INLINE vu8 v_look_up(const v_table *table, vu8 x) {
  vu8 found = vqtbl4q_u8(table->quarters[0], x);
  SATU_EACH(i, 3) found = vqtbx4q_u8(found, table->quarters[i + 1], x ^ (uint8_t)(64 * (i + 1)));
  return found;
}

SATU_INLINE void v_look_up_short(const uint8_t *tables, int count, size_t length, vu8 x, vu8 *found) {
  SATU_EACH(t, count) found[t] = (vu8){0};
  for (const uint8_t *end = tables + length; tables < end; tables += 64, x -= 64)
    SATU_EACH(t, count) found[t] = vqtbx4q_u8(found[t], vld1q_u8_x4(tables + 256 * (size_t)t), x);
}

SATU_INLINE vu32 v_look_up_nibbles(const int8_t *table, int offset, vu32 x) {
  return (vu32)vqtbl1q_u8((vu8)v_load(table) + (uint8_t)offset, (vu8)x);
}

SATU_INLINE vu32 v_gather(const void *address, vu32 offsets) {
  SATU_EACH(i, 4) offsets[i] = satu_read_u32((const uint8_t *)address + offsets[i], 0);
  return offsets;
}

SATU_INLINE vu32 v_add_bytes(vu32 sums, vu8 x) { return vpadalq_u16(sums, vpaddlq_u8(x)); }
SATU_INLINE vu32 v_widen_int16(const void *address) { return (vu32)vmovl_s16(vreinterpret_s16_u8(vld1_u8(address))); }
SATU_INLINE void v_store_int16(void *address, vu32 x) { vst1_u8(address, vreinterpret_u8_u16(vmovn_u32(x))); }
SATU_INLINE vf64 v_load_as_doubles(const void *address) {
  return vcvtq_f64_s64(vmovl_s32(vreinterpret_s32_u8(vld1_u8(address))));
}
SATU_INLINE vi32 v_from_doubles(vf64 first, vf64 second) {
  return vmovn_high_s64(vmovn_s64(vcvtq_s64_f64(first)), vcvtq_s64_f64(second));
}
SATU_INLINE vi32 v_smaller(vi32 a, vi32 b) { return vminq_s32(a, b); }
SATU_INLINE vf32 v_from_halves(const void *address) { return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(address))); }
SATU_INLINE vi32 v_larger(vi32 a, vi32 b) { return vmaxq_s32(a, b); }
SATU_INLINE int32_t v_largest_lane(vi32 x) { return vmaxvq_s32(x); }
SATU_INLINE uint32_t v_sum_lanes(vu32 x) { return vaddvq_u32(x); }
SATU_INLINE void v_store_halves(uint16_t *address, vf32 x) { vst1_u16(address, vreinterpret_u16_f16(vcvt_f16_f32(x))); }

SATU_INLINE void v_store_block(int8_t *address, const vu32 *steps) {
  SATU_EACH(i, 2) {
    const vu32 *four = steps + 4 * (size_t)i;
    const int16x8_t first = vuzp1q_s16((int16x8_t)four[0], (int16x8_t)four[1]);
    const int16x8_t second = vuzp1q_s16((int16x8_t)four[2], (int16x8_t)four[3]);
    vst1q_s8(address + 16 * (size_t)i, vuzp1q_s8((int8x16_t)first, (int8x16_t)second));
  }
}

#include "simd/plain.inc"
