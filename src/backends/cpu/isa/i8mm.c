// The matrix kernel for signed bytes with SMMLA. The rest of this set is dotprod's.
#include "backends/cpu/kernels/kernels.h"
#include "simd/simd.h"

#ifdef __aarch64__
SATU_BEGIN_ARM_TARGET("i8mm")
#define for_isa(name) name##_i8mm
#define SATU_WORD_INTEGERS 4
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

#include "backends/cpu/kernels/math.inc"

#include "backends/cpu/kernels/gemm.inc"

SATU_GEMM(integers, SATU_UNIT_INT8, 8)

#include "simd/end.inc"
SATU_END_TARGET

void satu_kernels_add_i8mm(satu_kernels *kernels) {
  kernels->name = "i8mm";
  kernels->blocks.product = &satu_products_i8mm;
  kernels->arrange = i8mm_arrange;
  kernels->gemm[SATU_UNIT_INT8] = gemm_integers_i8mm;
  kernels->burn[SATU_UNIT_INT8] = burn_integers_i8mm;
}
#endif
