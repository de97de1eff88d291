// The primitives in plain C. The compiler maps these vectors onto whatever the baseline offers.
#define SATU_HAS_DOT_INT16
#define SATU_LANES 4
#define SATU_TILE_ROWS 4
#define SATU_TILE_VECS 2
#define SATU_PRODUCT_ROWS 3
#define SATU_ATTENTION_VECS 2
#define SATU_WORD_INTEGERS 2
#include "simd/types.inc"

#include "simd/by_lanes.inc"

SATU_INLINE vf32 v_fma(vf32 a, vf32 b, vf32 c) { return a * b + c; }
SATU_INLINE vu32 v_fma_words(vu32 sum, vu32 a, vu32 w) { return (vu32)v_fma((vf32)a, (vf32)w, (vf32)sum); }
SATU_INLINE vf32 v_max(vf32 a, vf32 b) { return v_select(a > b, a, b); }
SATU_INLINE vf32 v_min(vf32 a, vf32 b) { return v_select(a < b, a, b); }
SATU_INLINE vf32 v_sqrt(vf32 x) { return (vf32){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }
SATU_INLINE vf32 v_round(vf32 x) { return x + 0x1.8p23F - 0x1.8p23F; }

// Bytes times 9-bit weights are exact in floats, which every vector unit can multiply.
SATU_INLINE vu32 v_dot(vu32 sum, vu32 a, vu32 w) {
  const vf32 low = v_to_float(a & 0xffff) * v_to_float((vu32)((vi32)(w << 16) >> 16));
  return sum + v_to_int(low + v_to_float(a >> 16) * v_to_float((vu32)((vi32)w >> 16)));
}

#ifndef __aarch64__
SATU_INLINE vu64 v_mul_even(vu64 a, vu64 b) { return (a & UINT32_MAX) * (b & UINT32_MAX); }
SATU_INLINE vu32 v_high_halves(vu64 even, vu64 odd) { return (vu32)(even >> 32 | (odd & ~(uint64_t)UINT32_MAX)); }
#endif

SATU_INLINE vu32 v_min_unsigned(vu32 a, vu32 b) { return (vu32)v_select(a < b, (vf32)a, (vf32)b); }

SATU_INLINE bool v_any_below(vu32 a, vu32 b) {
  const vu64 below = (vu64)(a < b);
  return (below[0] | below[1]) != 0;
}

SATU_INLINE vu32 v_widen(const uint8_t *bytes, bool is_signed) {
  const vu32 wide = {bytes[0], bytes[1], bytes[2], bytes[3]};
  return is_signed ? (wide ^ 0x80) - 0x80 : wide;
}

SATU_INLINE vu32 v_widen_pairs(const uint8_t *bytes) {
  vi16 wide;
  SATU_EACH(i, 8) wide[i] = bytes[i];
  return (vu32)wide;
}

SATU_INLINE vu8 v_narrow(const vu32 steps[4], const vi16 *zero) {
  const int32_t offset = zero ? (*zero)[0] : 0;
  vu8 bytes;
  SATU_EACH(v, 4) {
    const vi32 x = (vi32)steps[v], above = x > 255 - offset, below = x < -offset;
    const vu32 inside = ((steps[v] + (uint32_t)offset) & (vu32)~below) | (vu32)above;
    SATU_EACH(i, 4) bytes[4 * v + i] = (uint8_t)inside[i];
  }
  return bytes;
}

SATU_INLINE vu8 v_max_bytes(vu8 a, vu8 b) { return b ^ ((a ^ b) & (vu8)(a > b)); }
SATU_INLINE vu8 v_min_bytes(vu8 a, vu8 b) { return b ^ ((a ^ b) & (vu8)(a < b)); }

SATU_INLINE vu32 v_zip(vu32 a, vu32 b, bool high) {
  return high ? (vu32){a[2], b[2], a[3], b[3]} : (vu32){a[0], b[0], a[1], b[1]};
}

SATU_INLINE void v_look_up_short(const uint8_t *tables, int count, size_t length, vu8 x, vu8 *found) {
  SATU_EACH(t, count) found[t] = v_look_up(&(v_table){tables + 256 * (size_t)t}, x);
}

SATU_APART vu32 v_look_up_nibbles(const int8_t *table, int offset, vu32 x) {
  vu8 bytes = (vu8)x;
  SATU_EACH(i, 16) bytes[i] = (uint8_t)table[bytes[i]];
  return (vu32)(bytes + (uint8_t)offset);
}

SATU_INLINE vu32 v_add_bytes(vu32 sums, vu8 x) {
  const vu32 pairs = ((vu32)x & 0x00ff00ff) + ((vu32)x >> 8 & 0x00ff00ff);
  return sums + (pairs & 0xffff) + (pairs >> 16);
}

SATU_INLINE vu32 v_dot_int16(vu32 sum, vu32 a, vu32 w) {
  return sum + (vu32)(((vi32)(a << 16) >> 16) * ((vi32)(w << 16) >> 16)) + (vu32)(((vi32)a >> 16) * ((vi32)w >> 16));
}

SATU_INLINE vu32 v_widen_int16(const void *address) {
  vi32 wide;
  SATU_EACH(i, 4) wide[i] = (int16_t)satu_read_u16(address, (size_t)i);
  return (vu32)wide;
}

SATU_INLINE void v_store_int16(void *address, vu32 x) {
  memcpy(address, (uint16_t[]){(uint16_t)x[0], (uint16_t)x[1], (uint16_t)x[2], (uint16_t)x[3]}, 4 * sizeof(uint16_t));
}

SATU_INLINE vi32 v_smaller(vi32 a, vi32 b) { return (vi32)v_select(a < b, (vf32)a, (vf32)b); }
SATU_INLINE vi32 v_larger(vi32 a, vi32 b) { return (vi32)v_select(a > b, (vf32)a, (vf32)b); }
SATU_INLINE void v_store_block(int8_t *address, const vu32 *steps) {
  SATU_EACH(i, SATU_BLOCK_VECS * SATU_LANES) address[i] = (int8_t)steps[i / 4][i % 4];
}

SATU_INLINE vu32 v_hold(vu32 x) { return x; }

SATU_INLINE vu32 v_mul_narrow(vu32 a, vu32 w) {
  return (vu32)((vi16)(a & 0x00ff00ff) * ((vi16)(w << 8) >> 8) + ((vi16)a >> 8) * ((vi16)w >> 8));
}

SATU_INLINE vu32 v_add_narrow(vu32 sums, vu32 x) { return (vu32)((vi16)sums + (vi16)x); }

SATU_INLINE vu32 v_add_pairs(vu32 x, int16_t factor) {
  return (vu32)(((vi32)(x << 16) >> 16) + ((vi32)x >> 16)) * (uint32_t)factor;
}

#include "simd/plain.inc"
