// ADD_N: the sum of any number of tensors of one shape.
#include "ops/elements.h"
#include "ops/work.h"

typedef struct {
  size_t count;
  int32_t inputs;
  satu_type type;
} add_n_params;
SATU_RECORD(add_n_params, SATU_OF(size_t, count), SATU_OF(int32_t, inputs), SATU_OF(satu_type, type));

static satu_status add_n_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *first = &op->in[0];
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_SET(first->type), err));
  for (int i = 1; i < op->in_count; i++) {
    SATU_TRY(satu_expect_types(&op->in[i], "an input", SATU_SET(first->type), err));
    SATU_TRY(satu_expect_shape(&op->in[i], "an input", first->rank, first->dim, err));
  }
  satu_copy_shape(&op->out[0], first);
  return SATU_OK;
}

static satu_status add_n_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(add_n_params, p, op, 0, err);
  *p = (add_n_params){.count = satu_elements(&op->out[0]), .inputs = op->in_count, .type = op->out[0].type};
  return SATU_OK;
}

satu_status satu_add_n_f32(const void *params, const satu_buffers *io, satu_error *err) {
  const add_n_params *p = params;
  float *y = io->out[0];
  memcpy(y, io->in[0], p->count * sizeof *y);
  for (int input = 1; input < p->inputs; input++) {
    const float *x = io->in[input];
    for (size_t i = 0; i < p->count; i++) y[i] += x[i];
  }
  return SATU_OK;
}

satu_status satu_add_n_integers(const void *params, const satu_buffers *io, satu_error *err) {
  const add_n_params *p = params;
  for (size_t i = 0; i < p->count; i++) {
    int64_t sum = 0;
    for (int input = 0; input < p->inputs; input++)
      sum = satu_add_wrapped(sum, satu_read_integer(p->type, io->in[input], i));
    satu_store_integer(p->type, io->out[0], i, sum);
  }
  return SATU_OK;
}

#if SATU_ON_HOST
static double add_n_work(const satu_op_view *op) { return satu_amount(op->out) * op->in_count; }
#endif

const satu_op_methods satu_add_n_op = {
    .infer = add_n_infer, .prepare = add_n_prepare, SATU_ON_HOSTS(.work = add_n_work)};
