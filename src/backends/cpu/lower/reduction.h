// Reductions of whole rows, for their own step and for a row program's.
#ifndef SATU_BACKENDS_CPU_LOWER_REDUCTION_H
#define SATU_BACKENDS_CPU_LOWER_REDUCTION_H

#include "backends/cpu/cpu.h"
#include "ops/reduce/reduce.h"

typedef struct {
  satu_op_id id;
  const satu_reduce_params *params;
  bool squares; // Of the input, in place of the input. Only with satu_sums_short_rows.
} satu_row_reduction;

// False unless the node reduces its last axes, and a kernel does that.
bool satu_describe_row_reduction(const satu_bound_node *node, satu_row_reduction *reduction);

// Whether it is a sum or mean of floats that the kernel takes several rows at a time.
bool satu_sums_short_rows(const satu_row_reduction *reduction);

// One element for each row, without gaps.
void satu_reduce_rows(const satu_kernels *kernels, const satu_row_reduction *reduction, const uint8_t *in, size_t rows,
                      uint8_t *out);

#endif
