#ifndef SATU_BACKENDS_CPU_LOWER_NORM_H
#define SATU_BACKENDS_CPU_LOWER_NORM_H

#include "backends/cpu/cpu.h"
#include "ops/nn/norm.h"

// One row of RMS_NORM, or without `gamma` of L2_NORMALIZATION.
void satu_normalize_row(const satu_kernels *kernels, const satu_row_norm_params *p, const float *gamma, const float *x,
                        float *out);

#endif
