// What several operators' `multiply_adds` and `work` methods have in common.
#ifndef SATU_OPS_WORK_H
#define SATU_OPS_WORK_H

#include "ops/op.h"

#if SATU_ON_HOST
// Work is counted in doubles, which no product of sizes overflows.
static inline double satu_amount(const satu_operand *x) { return (double)satu_elements(x); }
static inline double satu_lesser(double a, double b) { return a < b ? a : b; }

// Each position of the output takes every weight in input 1 once.
uint64_t satu_layer_multiply_adds(const satu_op_view *op);

// Each step of the input takes every matrix that is not state once.
uint64_t satu_recurrent_multiply_adds(const satu_op_view *op);

// Of a transposed convolution, in which every output position also tries each tap that no input position reaches.
double satu_transposed_work(const satu_operand *x, const satu_operand *filter, const satu_operand *out);

// Of non-maximum suppression: each box that is taken up is compared with those kept so far.
static inline double satu_suppression_work(double boxes, double most_kept) {
  return boxes * satu_lesser(boxes, most_kept);
}

// Of Fourier transforms, whose lengths are bounded.
double satu_transform_work(const satu_op_view *op);
#endif

#endif
