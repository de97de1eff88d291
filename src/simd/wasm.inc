// The primitives of WebAssembly's 128-bit SIMD. With relaxed SIMD an engine may use its processor's own instruction,
// whose result differs between processors on some inputs. Integers meet those only where all of them agree.
#define SATU_HAS_INTERLEAVE
#define SATU_LANES 4
#define SATU_TILE_ROWS 4 // An engine on x86 leaves about 14 registers.
#define SATU_TILE_VECS 2
#define SATU_PRODUCT_ROWS 3
#define SATU_ATTENTION_VECS 2
#define SATU_WORD_INTEGERS 2
#include "simd/types.inc"

#ifdef __wasm_relaxed_simd__
SATU_INLINE vf32 v_fma(vf32 a, vf32 b, vf32 c) {
  return (vf32)wasm_f32x4_relaxed_madd((v128_t)a, (v128_t)b, (v128_t)c);
}

// Exact if one side has 7 bits, as the weights that come in `a` do.
SATU_INLINE vu32 v_mul_narrow(vu32 a, vu32 w) { return (vu32)wasm_i16x8_relaxed_dot_i8x16_i7x16((v128_t)w, (v128_t)a); }
#else
SATU_INLINE vf32 v_fma(vf32 a, vf32 b, vf32 c) { return a * b + c; }

SATU_INLINE vu32 v_mul_narrow(vu32 a, vu32 w) {
  return (vu32)((vi16)(a & 0x00ff00ff) * ((vi16)(w << 8) >> 8) + ((vi16)a >> 8) * ((vi16)w >> 8));
}
#endif

SATU_INLINE vu32 v_fma_words(vu32 sum, vu32 a, vu32 w) { return (vu32)v_fma((vf32)a, (vf32)w, (vf32)sum); }
SATU_INLINE vu32 v_dot(vu32 sum, vu32 a, vu32 w) { return sum + (vu32)wasm_i32x4_dot_i16x8((v128_t)a, (v128_t)w); }
SATU_INLINE vu32 v_dot_int16(vu32 sum, vu32 a, vu32 w) { return v_dot(sum, a, w); }
SATU_INLINE vu32 v_add_narrow(vu32 sums, vu32 x) { return (vu32)((vi16)sums + (vi16)x); }
SATU_INLINE vu32 v_hold(vu32 x) { return x; }

SATU_INLINE vu32 v_add_pairs(vu32 x, int16_t factor) {
  return (vu32)wasm_i32x4_dot_i16x8((v128_t)x, wasm_i16x8_splat(factor));
}

// The "pseudo" forms are one instruction on x86, where those that keep NaN take eight.
SATU_INLINE vf32 v_max(vf32 a, vf32 b) { return (vf32)wasm_f32x4_pmax((v128_t)b, (v128_t)a); }
SATU_INLINE vf32 v_min(vf32 a, vf32 b) { return (vf32)wasm_f32x4_pmin((v128_t)b, (v128_t)a); }
SATU_INLINE vf32 v_sqrt(vf32 x) { return (vf32)wasm_f32x4_sqrt((v128_t)x); }
SATU_INLINE vf32 v_round(vf32 x) { return (vf32)wasm_f32x4_nearest((v128_t)x); }
SATU_INLINE vu32 v_min_unsigned(vu32 a, vu32 b) { return (vu32)wasm_u32x4_min((v128_t)a, (v128_t)b); }
SATU_INLINE bool v_any_below(vu32 a, vu32 b) { return wasm_v128_any_true((v128_t)(a < b)); }
SATU_INLINE vu8 v_max_bytes(vu8 a, vu8 b) { return (vu8)wasm_u8x16_max((v128_t)a, (v128_t)b); }
SATU_INLINE vu8 v_min_bytes(vu8 a, vu8 b) { return (vu8)wasm_u8x16_min((v128_t)a, (v128_t)b); }
SATU_INLINE vi32 v_smaller(vi32 a, vi32 b) { return (vi32)wasm_i32x4_min((v128_t)a, (v128_t)b); }
SATU_INLINE vi32 v_larger(vi32 a, vi32 b) { return (vi32)wasm_i32x4_max((v128_t)a, (v128_t)b); }

// A widening product takes the two low lanes, so the even ones move there.
SATU_INLINE vu64 v_mul_even(vu64 a, vu64 b) {
  return (vu64)wasm_u64x2_extmul_low_u32x4(wasm_i32x4_shuffle((v128_t)a, (v128_t)a, 0, 2, 0, 2),
                                           wasm_i32x4_shuffle((v128_t)b, (v128_t)b, 0, 2, 0, 2));
}

SATU_INLINE vu32 v_high_halves(vu64 even, vu64 odd) {
  return (vu32)wasm_i32x4_shuffle((v128_t)(even >> 32), (v128_t)odd, 0, 5, 2, 7);
}

SATU_INLINE vu32 v_zip(vu32 a, vu32 b, bool high) {
  return high ? __builtin_shufflevector(a, b, 2, 6, 3, 7) : __builtin_shufflevector(a, b, 0, 4, 1, 5);
}

SATU_INLINE vu32 v_widen(const uint8_t *bytes, bool is_signed) {
  const v128_t word = wasm_v128_load32_zero(bytes);
  return (vu32)(is_signed ? wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(word))
                          : wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(word)));
}

SATU_INLINE vu32 v_widen_pairs(const uint8_t *bytes) { return (vu32)wasm_u16x8_load8x8(bytes); }
SATU_INLINE vu32 v_widen_int16(const void *address) { return (vu32)wasm_i32x4_load16x4(address); }

SATU_INLINE void v_interleave(const uint8_t *const *rows, size_t offset, vu32 words[4]) {
  SATU_EACH(half, 2) {
    const vi16 a = (vi16)v_widen_pairs(rows[0] + offset + 8 * (size_t)half),
               b = (vi16)v_widen_pairs(rows[1] + offset + 8 * (size_t)half);
    words[2 * half] = (vu32)__builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
    words[2 * half + 1] = (vu32)__builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
  }
}

SATU_INLINE vu8 v_narrow(const vu32 steps[4], const vi16 *zero) {
  v128_t halves[2];
  SATU_EACH(i, 2) {
    halves[i] = wasm_i16x8_narrow_i32x4((v128_t)steps[2 * i], (v128_t)steps[2 * i + 1]);
    if (zero) halves[i] = wasm_i16x8_add_sat(halves[i], (v128_t)*zero);
  }
  return (vu8)wasm_u8x16_narrow_i16x8(halves[0], halves[1]);
}

SATU_INLINE void v_store_int16(void *address, vu32 x) {
  wasm_v128_store64_lane(address, wasm_i16x8_narrow_i32x4((v128_t)x, (v128_t)x), 0);
}

SATU_INLINE void v_store_block(int8_t *address, const vu32 *steps) {
  SATU_EACH(i, 2) {
    const v128_t *four = (const v128_t *)steps + 4 * i;
    wasm_v128_store(address + 16 * i, wasm_i8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(four[0], four[1]),
                                                              wasm_i16x8_narrow_i32x4(four[2], four[3])));
  }
}

// A swizzle yields zero for an index past 15.
SATU_INLINE void v_look_up_short(const uint8_t *tables, int count, size_t length, vu8 x, vu8 *found) {
  SATU_EACH(t, count) found[t] = (vu8){0};
  for (const uint8_t *end = tables + length; tables < end; tables += 16, x -= 16)
    SATU_EACH(t, count) found[t] |= (vu8)wasm_i8x16_swizzle(wasm_v128_load(tables + 256 * t), (v128_t)x);
}

SATU_INLINE vu32 v_look_up_nibbles(const int8_t *table, int offset, vu32 x) {
  return (vu32)wasm_i8x16_swizzle((v128_t)((vu8)v_load(table) + (uint8_t)offset), (v128_t)x);
}

SATU_INLINE vu32 v_add_bytes(vu32 sums, vu8 x) {
  return sums + (vu32)wasm_u32x4_extadd_pairwise_u16x8(wasm_u16x8_extadd_pairwise_u8x16((v128_t)x));
}

#include "simd/by_lanes.inc"
#include "simd/plain.inc"
