#include "backends/cpu/kernels/kernels.h"
#include "simd/simd.h"

#ifdef __x86_64__
#include <immintrin.h>

// The tests also build this file with the AVX-512 encoding of its two new instructions, to run it on more processors.
#ifndef SATU_AVXVNNI_ENCODING
#define SATU_AVXVNNI_ENCODING "%{vex%} "
#endif

SATU_BEGIN_TARGET("avx2,fma,f16c")
#define for_isa(name) name##_avxvnni
#define SATU_ISA_NAME "avxvnni"
#define SATU_PRODUCT_ROWS 5 // The totals wait in memory.
#define SATU_WORD_INTEGERS 4
#define SATU_HAS_DOT_INT16
#include "simd/avx2.inc"

SATU_INLINE vu32 v_dot(vu32 sum, vu32 a, vu32 w) {
  __asm__(SATU_AVXVNNI_ENCODING "vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(w));
  return sum;
}

SATU_INLINE vu32 v_dot_int16(vu32 sum, vu32 a, vu32 w) {
  __asm__ volatile(SATU_AVXVNNI_ENCODING "vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(w));
  return sum;
}

SATU_INLINE vu32 v_dot_in_order(vu32 sum, vu32 a, vu32 w) {
  __asm__ volatile(SATU_AVXVNNI_ENCODING "vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(w));
  return sum;
}

#include "backends/cpu/kernels/blocks/sums_words.inc"

#include "backends/cpu/kernels/all.inc"
SATU_END_TARGET

void satu_kernels_avxvnni(satu_kernels *kernels) { *kernels = table_avxvnni(); }
#endif
