// SOFTMAX on some rows, for its own step and for attention's.
#ifndef SATU_BACKENDS_CPU_LOWER_SOFTMAX_H
#define SATU_BACKENDS_CPU_LOWER_SOFTMAX_H

#include "backends/cpu/cpu.h"

typedef struct {
  const satu_kernels *kernels;
  const satu_softmax_params *params;
  satu_byte_softmax bytes;
} satu_row_softmax;

bool satu_describe_softmax(const satu_kernels *kernels, const satu_bound_node *node,
                           satu_row_softmax *softmax); // False if no kernel does it.
void satu_run_softmax(const satu_row_softmax *softmax, const satu_rows *rows);

#endif
