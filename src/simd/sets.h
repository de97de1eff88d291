// The instruction sets that kernels are compiled for, and the one choice among them.
#ifndef SATU_SIMD_SETS_H
#define SATU_SIMD_SETS_H

typedef enum {
  SATU_SET_PORTABLE,
  SATU_SET_AVX2,
  SATU_SET_AVXVNNI,
  SATU_SET_AVX512,
  SATU_SET_NEON,
  SATU_SET_NEON_A72,
  SATU_SET_DOTPROD,
  SATU_SET_I8MM,
  SATU_SET_COUNT
} satu_kernel_set;

// The best set for these satu_cpu_features.
satu_kernel_set satu_choose_set(unsigned features);

// The set that this one extends, whose kernels serve where it has none. That of the portable set is itself.
satu_kernel_set satu_set_base(satu_kernel_set set);

#endif
