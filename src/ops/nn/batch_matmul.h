// The parameters of BATCH_MATMUL and TensorFlow's BatchMatMulV2.
#ifndef SATU_OPS_NN_BATCH_MATMUL_H
#define SATU_OPS_NN_BATCH_MATMUL_H

#include "ops/op.h"

typedef struct {
  bool adj_x, adj_y; // The left matrices are stored [depth, rows]; the right ones [columns, depth].
  bool asymmetric_input;
} satu_batch_matmul_options;
SATU_RECORD(satu_batch_matmul_options, SATU_OF(bool, adj_x, adj_y, asymmetric_input));

typedef struct {
  size_t batch, rows, depth, columns;
  // The batch axes of the output, and how many matrices a step along each moves in the operands: 0 where broadcast.
  int batch_rank;
  size_t batch_dim[SATU_MAX_RANK - 2], left_step[SATU_MAX_RANK - 2], right_step[SATU_MAX_RANK - 2];
  satu_batch_matmul_options options;
  satu_type right_type, output_type; // An int32 output is the sum itself.
  int32_t left_zero, right_zero, output_zero;
  satu_multiplier multiplier; // int8 sums wrap at 32 bits. int16 sums pass through satu_rescale_wide.
  // Dynamic range: one per column. Each left row, after any transposition, is one row for satu_quantize_row.
  float right_scale[];
} satu_batch_matmul_params;
SATU_FLEXIBLE_RECORD(satu_batch_matmul_params, SATU_ENDS_IN(float, right_scale),
                     SATU_OF(size_t, batch, rows, depth, columns), SATU_OF(int, batch_rank),
                     SATU_OF(size_t, batch_dim, left_step, right_step), SATU_OF(satu_batch_matmul_options, options),
                     SATU_OF(satu_type, right_type, output_type), SATU_OF(int32_t, left_zero, right_zero, output_zero),
                     SATU_OF(satu_multiplier, multiplier));

// Which matrix of an operand goes into output matrix `index`. `steps` is p->left_step or p->right_step.
static inline size_t satu_batch_matmul_source(const satu_batch_matmul_params *p, const size_t *steps, size_t index) {
  size_t matrix = 0;
  for (int axis = p->batch_rank - 1; axis >= 0; axis--) {
    matrix += index % p->batch_dim[axis] * steps[axis];
    index /= p->batch_dim[axis];
  }
  return matrix;
}

#endif
