// The kernels for any AArch64 processor. Later sets replace only the products of integers.
#include "backends/cpu/kernels/kernels.h"
#include "simd/simd.h"

#ifdef __aarch64__
#define for_isa(name) name##_neon
#define SATU_ISA_NAME "neon"
#define SATU_WORD_INTEGERS 2
#define SATU_PRODUCT_ROWS 3 // Each row has 4 partial sums, 2 sums and 2 totals.
#define SATU_GEMM_SUM "backends/cpu/kernels/gemm_lanes.inc"
#include "simd/neon.inc"

static void neon_arrange(uint32_t *weights, size_t taps, size_t words, size_t cols) {
  for (size_t i = 0; i < taps * words * cols; i += SATU_LANES) v_store(weights + i, v_split_words(v_load(weights + i)));
}

SATU_INLINE void v_interleave(const uint8_t *const *rows, size_t offset, vu32 words[4]) {
  SATU_EACH(i, 2) {
    const vu8 bytes = (vu8)v_zip(v_load(rows[0] + offset), v_load(rows[1] + offset), i);
    words[2 * i] = (vu32)vmovl_u8(vget_low_u8(bytes));
    words[2 * i + 1] = (vu32)vmovl_high_u8(bytes);
  }
}

// `a` is split already.
SATU_INLINE vu32 v_dot(vu32 sum, vu32 a, vu32 w) {
  __asm__("smlal %0.4s, %1.4h, %2.4h\n\tsmlal2 %0.4s, %1.8h, %2.8h" : "+&w"(sum) : "w"(a), "w"(v_split_words(w)));
  return sum;
}

// `w` is split already.
SATU_INLINE vu32 v_dot_lane(vu32 sum, vu32 a, int word, int part, vu32 w) {
  if (part == 0)
    SATU_BY_WORD("smlal %0.4s, %1.4h, %2.h", "x", 0, 2, 4, 6)
  else
    SATU_BY_WORD("smlal2 %0.4s, %1.8h, %2.h", "x", 1, 3, 5, 7)
  return sum;
}

#include "backends/cpu/kernels/blocks/sums_arm.inc"

// Adds the products of signed bytes to two vectors, each for two columns. The weights under one scale cannot overflow
// 16 bits unless they are whole bytes, of which two products can. It is volatile for the same reason as SATU_BY_LANE.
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

SATU_INLINE void v_block_sums(vu32 sums[][2], v_block b, const uint8_t *const *a, const int rows, const int first,
                              const int count) {
  const int bits = satu_unpacked_bits(b.type);
  vu32 parts[SATU_PRODUCT_ROWS][2][2], halves[2];
  SATU_EACH(r, rows)
    SATU_EACH(v, 2) parts[r][v][0] = parts[r][v][1] = (vu32){0};
  SATU_EACH(n, count) {
    __asm__ volatile("" ::: "memory"); // Or GCC loads the whole block first, and runs out of registers.
    for_isa(block_halves)(b, first + n, halves);
    SATU_EACH(r, rows) {
      const vu32 x = v_splat_int(satu_read_u32(a[r], (size_t)first + (size_t)n));
      SATU_EACH(v, 2) for_isa(add_products)(parts[r][v], halves[v], x, bits == 8);
    }
  }
  SATU_EACH(r, rows)
    SATU_EACH(v, 2) {
      const vu32 low = parts[r][v][0], high = parts[r][v][1];
      if (bits == 4)
        sums[r][v] = (vu32)vpadalq_s16((vi32)sums[r][v], vpaddq_s16((vi16)low, (vi16)high));
      else if (bits == 8)
        sums[r][v] += vpaddq_u32(low, high);
      else
        sums[r][v] += (vu32)vpaddq_s32(vpaddlq_s16((vi16)low), vpaddlq_s16((vi16)high));
    }
}

#include "backends/cpu/kernels/all.inc"

void satu_kernels_neon(satu_kernels *kernels) {
  *kernels = table_neon();
  kernels->arrange = kernels->arrange_int16 = neon_arrange;
}

static void neon_quantize_signed(const float *x, size_t count, satu_row_quant quant, uint8_t *out) {
  row_quantize_flipped_neon(x, count, quant, 0x80, out);
}

void satu_kernels_take_signed_bytes(satu_kernels *kernels) {
  kernels->word_integers = 4;
  kernels->input_offset = 0;
  kernels->stage[SATU_UNIT_INT8] = copy_bytes_neon;
  kernels->quantize_row = neon_quantize_signed;
}
#endif
