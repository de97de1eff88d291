#include "backends/cpu/kernels/kernels.h"
#include "os/cpu.h"
#include "simd/sets.h"

static void (*const choose_fillers[SATU_SET_COUNT])(satu_kernels *kernels) = {
#ifdef __wasm_simd128__ // An engine that lacks a module's instructions refuses all of it, so a module has one set.
    [SATU_SET_PORTABLE] = satu_kernels_wasm,
#else
    [SATU_SET_PORTABLE] = satu_kernels_portable,
#endif
#ifdef __x86_64__
    [SATU_SET_AVX2] = satu_kernels_avx2,
    [SATU_SET_AVXVNNI] = satu_kernels_avxvnni,
    [SATU_SET_AVX512] = satu_kernels_avx512,
#elif defined(__aarch64__)
    [SATU_SET_NEON] = satu_kernels_neon,           [SATU_SET_NEON_A72] = satu_kernels_add_a72,
    [SATU_SET_DOTPROD] = satu_kernels_add_dotprod, [SATU_SET_I8MM] = satu_kernels_add_i8mm,
#endif
};

// A set may replace only some kernels, so its base comes first.
static void choose_fill(satu_kernel_set set, satu_kernels *kernels) {
  if (set != SATU_SET_PORTABLE) choose_fill(satu_set_base(set), kernels);
  if (choose_fillers[set]) choose_fillers[set](kernels);
}

void satu_choose_kernels(unsigned features, satu_kernels *kernels) {
  choose_fill(satu_choose_set(features), kernels);
#ifdef __x86_64__
  if (features & SATU_CPU_AVX512_VBMI) satu_kernels_add_vbmi(kernels);
  if (features & SATU_CPU_AVX512_BF16) satu_kernels_add_bf16(kernels);
#endif
}
