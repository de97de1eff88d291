#include "backends/cpu/kernels/blocks/vector.h"

#ifdef __aarch64__
#define for_isa(name) name##_blocks_neon
#define SATU_WORD_INTEGERS 4
#define SATU_FLOAT_KERNELS satu_floats_neon
#include "simd/neon.inc"

#include "backends/cpu/kernels/blocks/sums_arm.inc"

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

#include "backends/cpu/kernels/blocks/rows.inc"

#include "backends/cpu/kernels/blocks/attention.inc"

#undef SATU_TILE_ROWS
#define SATU_TILE_ROWS 3 // Each row has 4 partial sums, 2 sums and 2 totals.

// Adds the products of signed bytes to two vectors, each for two columns. A block of nibbles cannot overflow 16 bits,
// but two products of whole bytes can. It is volatile for the same reason as SATU_BY_LANE.
SATU_INLINE void for_isa(add_products)(vu32 parts[2], vu32 w, vu32 a, bool wide) {
  vu32 low, high;
  if (wide)
    __asm__ volatile("smull %2.8h, %4.8b, %5.8b\n\tsmull2 %3.8h, %4.16b, %5.16b\n\t"
                     "sadalp %0.4s, %2.8h\n\tsadalp %1.4s, %3.8h"
                     : "+w"(parts[0]), "+w"(parts[1]), "=&w"(low), "=&w"(high)
                     : "w"(w), "w"(a));
  else
    __asm__ volatile("smlal %0.8h, %2.8b, %3.8b\n\tsmlal2 %1.8h, %2.16b, %3.16b"
                     : "+&w"(parts[0]), "+w"(parts[1])
                     : "w"(w), "w"(a));
}

SATU_INLINE void v_block_sums(vu32 sums[][2], const uint8_t *w, const uint8_t *const *a, const int rows,
                              const bool wide) {
  vu32 parts[SATU_TILE_ROWS][2][2], halves[2];
  SATU_EACH(r, rows)
    SATU_EACH(v, 2) parts[r][v][0] = parts[r][v][1] = (vu32){0};
  SATU_EACH(k, SATU_BLOCK / 4) {
    __asm__ volatile("" ::: "memory"); // Or GCC loads the whole block first, and runs out of registers.
    for_isa(block_halves)(w, k, wide, halves);
    SATU_EACH(r, rows) {
      const vu32 x = v_splat_int(satu_read_u32(a[r], (size_t)k));
      SATU_EACH(v, 2) for_isa(add_products)(parts[r][v], halves[v], x, wide);
    }
  }
  SATU_EACH(r, rows)
    SATU_EACH(v, 2) {
      const vu32 low = parts[r][v][0], high = parts[r][v][1];
      sums[r][v] = wide ? sums[r][v] + vpaddq_u32(low, high)
                        : (vu32)vpadalq_s16((vi32)sums[r][v], vpaddq_s16((vi16)low, (vi16)high));
    }
}

#include "backends/cpu/kernels/blocks/product.inc"

const satu_product_kernels satu_products_neon = {SATU_LANES, 4, SATU_TILE_ROWS, {8, 0}, for_isa(product)};
#include "simd/end.inc"
#endif
