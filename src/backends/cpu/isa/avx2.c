#include "backends/cpu/kernels/kernels.h"
#include "simd/simd.h"

#ifdef __x86_64__
#include <immintrin.h>

SATU_BEGIN_TARGET("avx2,fma,f16c")
#define for_isa(name) name##_avx2
#define SATU_ISA_NAME "avx2"
#define SATU_PRODUCT_ROWS 4  // The totals wait in memory.
#define SATU_WORD_INTEGERS 2 // The instruction for bytes saturates its 16-bit sums, so it cannot be exact.
#include "simd/avx2.inc"

// As two intrinsics, GCC would make all the products of a step first, and run out of registers.
SATU_INLINE vu32 v_dot(vu32 sum, vu32 a, vu32 w) {
  vu32 products;
  __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(products) : "x"(a), "x"(w));
  return sum;
}

// A tile of attention has no register for its last vector of queries, which may stay in memory.
SATU_INLINE vu32 v_dot_int16(vu32 sum, vu32 a, vu32 w) {
  vu32 products;
  __asm__ volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(products) : "x"(a), "xm"(w));
  return sum;
}

// Or GCC loads a vector of weights again for each row, and the loads set the pace.
SATU_INLINE vu32 v_hold(vu32 x) {
  __asm__ volatile("" : "+x"(x));
  return x;
}

// These two are volatile to stay in the order of the body.
SATU_INLINE vu32 v_mul_narrow(vu32 a, vu32 w) {
  vu32 products;
  __asm__ volatile("vpmaddubsw %2, %1, %0" : "=x"(products) : "x"(a), "x"(w));
  return products;
}

SATU_INLINE vu32 v_add_narrow(vu32 sums, vu32 x) {
  __asm__ volatile("vpaddw %1, %0, %0" : "+x"(sums) : "x"(x));
  return sums;
}

SATU_INLINE vu32 v_add_pairs(vu32 x, int16_t factor) {
  return (vu32)_mm256_madd_epi16((__m256i)x, _mm256_set1_epi16(factor));
}

#include "backends/cpu/kernels/blocks/sums_nibbles.inc"

#include "backends/cpu/kernels/blocks/narrow_avx2.inc"

#include "backends/cpu/kernels/all.inc"
SATU_END_TARGET

void satu_kernels_avx2(satu_kernels *kernels) {
  *kernels = table_avx2();
  kernels->narrow = (satu_narrow_kernels){.multiply = narrow_multiply, .survey = narrow_survey};
}
#endif
