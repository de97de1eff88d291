#include "ops/work.h"

#if SATU_ON_HOST
uint64_t satu_layer_multiply_adds(const satu_op_view *op) {
  const satu_operand *out = &op->out[0];
  return satu_elements(out) / (uint64_t)satu_max(satu_last_dim(out), 1) * satu_elements(&op->in[1]);
}

uint64_t satu_recurrent_multiply_adds(const satu_op_view *op) {
  const satu_operand *x = &op->in[0];
  uint64_t weights = 0;
  for (int i = 1; i < op->in_count; i++)
    if (op->in[i].rank == 2 && !(op->op->updated_inputs & SATU_IN(i))) weights += satu_elements(&op->in[i]);
  return weights * satu_dims_product(x, 0, x->rank - 1);
}

double satu_transposed_work(const satu_operand *x, const satu_operand *filter, const satu_operand *out) {
  const double channels = (double)satu_max(satu_last_dim(x), 1), outputs = (double)satu_max(satu_last_dim(out), 1);
  return satu_amount(filter) / channels * (satu_amount(x) + satu_amount(out) / outputs / satu_lesser(outputs, 16));
}

double satu_transform_work(const satu_op_view *op) {
  enum { FFT_LEVELS = 16 };
  return satu_amount(&op->out[0]) * FFT_LEVELS;
}
#endif
