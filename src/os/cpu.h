// What the processor offers.
#ifndef SATU_OS_CPU_H
#define SATU_OS_CPU_H

#include "base/status.h"

enum {
  SATU_CPU_AVX2 = 1 << 0, // With FMA.
  SATU_CPU_AVX_VNNI = 1 << 1,
  SATU_CPU_AVX512 = 1 << 2, // F, BW, DQ, VL and VNNI.
  SATU_CPU_AVX512_VBMI = 1 << 3,
  SATU_CPU_AVX512_BF16 = 1 << 4,
  SATU_CPU_NEON = 1 << 5, // AArch64.
  SATU_CPU_DOTPROD = 1 << 6,
  SATU_CPU_I8MM = 1 << 7,     // With DOTPROD.
  SATU_CPU_NEON_A72 = 1 << 8, // A Cortex-A57 or A72, which lack DOTPROD.
};

// The features that the processor and the system support, less those above the kernel set named by `ceiling`.
// NULL stands for $SATU_ISA, and then for no ceiling. Nor is a set of another architecture one.
satu_status satu_cpu_features(const char *ceiling, unsigned *features, satu_error *err);

// The size of one core's second-level cache.
size_t satu_l2_bytes(void);

#endif
