#include "backends/cpu/kernels/blocks/vector.h"

#define for_isa(name) name##_blocks_portable
#define SATU_LANES 4
#define SATU_TILE_ROWS 3
#define SATU_TILE_VECS 2
#define SATU_FLOAT_KERNELS satu_floats_portable
#include "simd/types.inc"

SATU_INLINE vf32 v_fma(vf32 a, vf32 b, vf32 c) { return a * b + c; }
SATU_INLINE vu32 v_fma_words(vu32 sum, vu32 a, vu32 w) { return (vu32)v_fma((vf32)a, (vf32)w, (vf32)sum); }
SATU_INLINE vf32 v_max(vf32 a, vf32 b) { return v_select(a > b, a, b); }
SATU_INLINE vf32 v_min(vf32 a, vf32 b) { return v_select(a < b, a, b); }
SATU_INLINE vi32 v_larger(vi32 a, vi32 b) { return (vi32)v_select(a > b, (vf32)a, (vf32)b); }
SATU_INLINE int32_t v_largest_lane(vi32 x) { return (int32_t)satu_max(satu_max(x[0], x[1]), satu_max(x[2], x[3])); }
SATU_INLINE uint32_t v_sum_lanes(vu32 x) { return x[0] + x[1] + x[2] + x[3]; }

SATU_INLINE vu32 v_zip(vu32 a, vu32 b, bool high) {
  return high ? (vu32){a[2], b[2], a[3], b[3]} : (vu32){a[0], b[0], a[1], b[1]};
}

SATU_INLINE vf32 v_from_halves(const void *address) {
  vu32 halves;
  SATU_EACH(i, 4) halves[i] = satu_read_u16(address, (size_t)i);
  const vu32 rest = halves & 0x7fff;
  const vf32 normal = (vf32)(((rest << 13) + (112U << 23)) | ((vu32)(rest >= 0x7c00) & 0x7f800000));
  return (vf32)((vu32)v_select(rest < 0x400, v_to_float(rest) * 0x1p-24F, normal) | (halves & 0x8000) << 16);
}

SATU_INLINE void v_store_halves(uint16_t *address, vf32 x) {
  SATU_EACH(i, 4) address[i] = satu_float_to_f16(x[i]);
}

SATU_INLINE void v_store_block(int8_t *address, const vu32 *steps) {
  SATU_EACH(i, SATU_BLOCK) address[i] = (int8_t)steps[i / 4][i % 4];
}

SATU_INLINE vu32 v_block_dot(vu32 sum, vu32 a, vu32 w) {
  return (vu32)((vi16)sum + (vi16)(w & 0x00ff00ff) * ((vi16)(a << 8) >> 8) + ((vi16)w >> 8) * ((vi16)a >> 8));
}

SATU_INLINE vu32 v_add_pairs(vu32 x, int16_t factor) {
  return (vu32)(((vi32)(x << 16) >> 16) + ((vi32)x >> 16)) * (uint32_t)factor;
}

#include "backends/cpu/kernels/blocks/sums_nibbles.inc"

#include "backends/cpu/kernels/blocks/product.inc"
#include "backends/cpu/kernels/blocks/rows.inc"

#include "backends/cpu/kernels/blocks/attention.inc"

const satu_product_kernels satu_products_portable = {
    .lanes = SATU_LANES, .run = 4, .tile_rows = SATU_TILE_ROWS, .offsets = {8, 128}, .multiply = for_isa(product)};
#include "simd/end.inc"
