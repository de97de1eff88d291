#include "backends/cpu/kernels/kernels.h"
#include "simd/simd.h"

#ifdef __x86_64__
#include <immintrin.h>

SATU_BEGIN_TARGET("avx2,fma")
#define for_isa(name) name##_avx2
#define SATU_ISA_NAME "avx2"
#define SATU_TILE_ROWS 6
#define SATU_TILE_VECS 2
#define SATU_WORD_INTEGERS 2 // The instruction for bytes saturates its 16-bit sums, so it cannot be exact.
#include "simd/avx2.inc"

// As two intrinsics, GCC would make all the products of a step first, and run out of registers.
SATU_INLINE vu32 v_dot(vu32 sum, vu32 a, vu32 w) {
  vu32 products;
  __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(products) : "x"(a), "x"(w));
  return sum;
}

#include "backends/cpu/kernels/all.inc"
SATU_END_TARGET

void satu_kernels_avx2(satu_kernels *kernels) {
  *kernels = table_avx2;
  kernels->blocks = (satu_block_kernels){.product = &satu_products_avx2, .floats = &satu_floats_avx2};
}
#endif
