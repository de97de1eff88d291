// The matrix kernels for signed bytes with SMMLA. The rest of this set is dotprod's.
#include "backends/cpu/kernels/kernels.h"
#include "simd/simd.h"

#ifdef __aarch64__
SATU_BEGIN_ARM_TARGET("i8mm")
#define for_isa(name) name##_i8mm
#define SATU_WORD_INTEGERS 4
#define SATU_PRODUCT_ROWS 6
#define SATU_SIGNED_INPUTS
#define SATU_GEMM_SUM "backends/cpu/kernels/gemm_pairs.inc"
#include "simd/neon.inc"

// `a` is two rows and `w` two columns, of two words each. Volatile for the same reason as SATU_BY_LANE.
SATU_INLINE vu32 v_dot(vu32 sum, vu32 a, vu32 w) {
  __asm__ volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(w));
  return sum;
}

// Brings each column's words together in twos. The last word of an odd tap stays as it is.
static void i8mm_arrange(uint32_t *weights, size_t taps, size_t words, size_t cols) {
  for (size_t tap = 0; tap < taps; tap++)
    for (size_t word = 0; word + 1 < words; word += 2) {
      uint32_t *first = weights + (tap * words + word) * cols, *second = first + cols;
      for (size_t col = 0; col < cols; col += SATU_LANES) {
        const vu32 x = v_load(first + col), y = v_load(second + col);
        v_store(first + col, v_zip(x, y, false));
        v_store(second + col, v_zip(x, y, true));
      }
    }
}

// SMMLA multiplies two rows by two columns. So with blocks, sums[r][v] holds the rows of r's pair, and of half v the
// first two columns for an even r and the other two for an odd one.
#define SATU_PAIRED_ROWS
#include "backends/cpu/kernels/blocks/sums_arm.inc"

SATU_INLINE vu32 for_isa(join)(vu32 a, vu32 b, bool high) {
  return (vu32)(high ? vzip2q_u64((uint64x2_t)a, (uint64x2_t)b) : vzip1q_u64((uint64x2_t)a, (uint64x2_t)b));
}

SATU_INLINE vu32 v_of_rows(const uint32_t *words, int r) {
  const uint32x2_t pair = {words[r & ~1], words[r | 1]};
  vu32 both;
  __asm__("zip1 %0.4s, %1.4s, %1.4s" : "=w"(both) : "w"(pair));
  return both;
}
SATU_INLINE vu32 v_of_columns(vu32 words, int r) {
  const vu32 both = for_isa(join)(words, words, r % 2);
  if (r == 2) __asm__ volatile(""); // Or GCC multiplies the scales of all rows first, and spills a total.
  return both;
}
SATU_INLINE vu32 v_row_half(vu32 sums[][2], int r, int v) {
  return for_isa(join)(sums[r & ~1][v], sums[r | 1][v], r % 2);
}

SATU_INLINE void v_block_sums(vu32 sums[][2], v_block b, const uint8_t *const *a, const int rows, const int first,
                              const int count) {
  SATU_EACH(n, count / 2) {
    const int k = first + 2 * n;
    vu32 x[SATU_PRODUCT_ROWS / 2], halves[2];
    SATU_EACH(i, rows / 2)
      x[i] = (vu32)vcombine_u8(vld1_u8(a[2 * i] + 4 * (size_t)k), vld1_u8(a[2 * i + 1] + 4 * (size_t)k));
    SATU_EACH(odd, 2) {
      for_isa(block_halves)(b, k + odd, halves);
      SATU_EACH(i, rows / 2)
        SATU_EACH(v, 2) sums[2 * i + odd][v] = v_dot(sums[2 * i + odd][v], x[i], halves[v]);
    }
  }
}

#include "backends/cpu/kernels/blocks/product.inc"

#include "backends/cpu/kernels/math.inc"

#include "backends/cpu/kernels/gemm.inc"

SATU_GEMM(integers, SATU_UNIT_INT8, 8)

#include "simd/end.inc"
SATU_END_TARGET

void satu_kernels_add_i8mm(satu_kernels *kernels) {
  kernels->name = "i8mm";
  kernels->product.tile_rows = products_i8mm.tile_rows;
  kernels->product.unpack = products_i8mm.unpack;
  kernels->product.tiles = products_i8mm.tiles;
  kernels->arrange = i8mm_arrange;
  kernels->gemm[SATU_UNIT_INT8] = gemm_integers_i8mm;
  kernels->peak_loop[SATU_UNIT_INT8] = peak_loop_integers_i8mm;
}
#endif
