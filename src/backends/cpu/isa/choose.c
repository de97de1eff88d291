#include "backends/cpu/kernels/kernels.h"
#include "os/cpu.h"

void satu_choose_kernels(unsigned features, satu_kernels *kernels) {
  satu_kernels_portable(kernels);
#ifdef __x86_64__
  if (features & SATU_CPU_AVX2) satu_kernels_avx2(kernels);
  if (features & SATU_CPU_AVX_VNNI) satu_kernels_avxvnni(kernels);
  if (features & SATU_CPU_AVX512) satu_kernels_avx512(kernels);
  if (features & SATU_CPU_AVX512_VBMI) satu_kernels_add_vbmi(kernels);
  if (features & SATU_CPU_AVX512_BF16) satu_kernels_add_bf16(kernels);
#elif defined(__aarch64__)
  if (features & SATU_CPU_NEON) satu_kernels_neon(kernels);
  if (features & SATU_CPU_NEON_A72) satu_kernels_add_a72(kernels);
  if (features & SATU_CPU_DOTPROD) satu_kernels_add_dotprod(kernels);
  if (features & SATU_CPU_I8MM) satu_kernels_add_i8mm(kernels);
#endif
}
