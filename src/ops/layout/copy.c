#include "ops/layout/copy.h"

#include "ops/check.h"

typedef struct {
  size_t bytes;
} copy_params;
SATU_RECORD(copy_params, SATU_OF(size_t, bytes));

static satu_status identity_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_SET(op->in[0].type), err));
  satu_copy_shape(&op->out[0], &op->in[0]);
  return SATU_OK;
}

satu_status satu_copy_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(copy_params, p, op, 0, err);
  p->bytes = satu_bytes(&op->out[0]);
  op->view_of = 0;
  return SATU_OK;
}

satu_status satu_copy_run(const void *params, const satu_buffers *io, satu_error *err) {
  const copy_params *p = params;
  memcpy(io->out[0], io->in[0], p->bytes);
  return SATU_OK;
}

const satu_op_methods satu_identity = {.infer = identity_infer, .prepare = satu_copy_prepare};
