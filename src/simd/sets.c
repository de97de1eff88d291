#include "simd/sets.h"

#include "os/cpu.h"

// Of two that a processor has, the later is better.
static const struct {
  unsigned feature;
  satu_kernel_set base;
} kernel_sets[SATU_SET_COUNT] = {
    [SATU_SET_PORTABLE] = {.base = SATU_SET_PORTABLE},
    [SATU_SET_AVX2] = {.feature = SATU_CPU_AVX2, .base = SATU_SET_PORTABLE},
    [SATU_SET_AVXVNNI] = {.feature = SATU_CPU_AVX_VNNI, .base = SATU_SET_AVX2},
    [SATU_SET_AVX512] = {.feature = SATU_CPU_AVX512, .base = SATU_SET_AVX2},
    [SATU_SET_NEON] = {.feature = SATU_CPU_NEON, .base = SATU_SET_PORTABLE},
    [SATU_SET_NEON_A72] = {.feature = SATU_CPU_NEON_A72, .base = SATU_SET_NEON},
    [SATU_SET_DOTPROD] = {.feature = SATU_CPU_DOTPROD, .base = SATU_SET_NEON},
    [SATU_SET_I8MM] = {.feature = SATU_CPU_I8MM, .base = SATU_SET_DOTPROD},
};

satu_kernel_set satu_choose_set(unsigned features) {
  satu_kernel_set set = SATU_SET_COUNT - 1;
  while (set != SATU_SET_PORTABLE && !(features & kernel_sets[set].feature)) set--;
  return set;
}

satu_kernel_set satu_set_base(satu_kernel_set set) { return kernel_sets[set].base; }
