#include "backends/cpu/kernels/kernels.h"
#include "simd/simd.h"

#ifdef __x86_64__
#include <immintrin.h>

SATU_BEGIN_TARGET("avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")
#define for_isa(name) name##_avx512
#define SATU_ISA_NAME "avx512"
#include "simd/avx512.inc"

#include "backends/cpu/kernels/blocks/sums_words.inc"

#include "backends/cpu/kernels/all.inc"
SATU_END_TARGET

void satu_kernels_avx512(satu_kernels *kernels) {
  *kernels = table_avx512();
  kernels->rescales_in_floats = true;
}

void satu_kernels_add_vbmi(satu_kernels *kernels) { kernels->map[SATU_MAP_TABLE] = map_table_permuted_avx512; }

void satu_kernels_add_bf16(satu_kernels *kernels) {
  kernels->gemm[SATU_UNIT_BF16] = gemm_bf16_avx512;
  kernels->stage[SATU_UNIT_BF16] = stage_bf16_avx512;
  kernels->peak_loop[SATU_UNIT_BF16] = peak_loop_bf16_avx512;
}
#endif
