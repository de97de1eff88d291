// The matrix product that second moments, their factors and error feedback all need, on the cpu backend's kernels.
#ifndef SATU_QUANTIZE_PRODUCTS_H
#define SATU_QUANTIZE_PRODUCTS_H

#include "backends/cpu/kernels/kernels.h"
#include "os/pool.h"

typedef struct {
  satu_kernels kernels;
  satu_pool *pool;
} satu_calculator;

// sums[r][c] += the sum over t of a[t][r] * b[t][c]. Strides count floats, and `b` is followed by SATU_SLACK.
typedef struct {
  size_t rows, cols, depth;
  const float *a, *b;
  float *sums;
  size_t a_stride, b_stride, sums_stride;
} satu_outer_products;

void satu_add_outer_products(const satu_calculator *calculator, const satu_outer_products *job);

// For a square result, on the pool. What lies below the diagonal is undefined afterwards.
void satu_add_upper_products(const satu_calculator *calculator, const satu_outer_products *job);

#endif
