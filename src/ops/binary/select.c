// SELECT and SELECT_V2: each element comes from input 1 where the condition holds, and from input 2 elsewhere.
#include "ops/binary/select.h"

#include "ops/elements.h"

// In SELECT, a vector of conditions picks along the first axis. This gives it the rank at which it broadcasts so.
static satu_operand select_condition(const satu_op_view *op) {
  satu_operand condition = op->in[0];
  if (op->op->id == SATU_OP_SELECT && condition.rank == 1)
    while (condition.rank < op->in[1].rank) condition.dim[condition.rank++] = 1;
  return condition;
}

static satu_status select_infer(satu_op_view *op, satu_error *err) {
  satu_operand *out = &op->out[0];
  SATU_TRY(satu_expect_types(&op->in[0], "the condition", SATU_B8, err));
  SATU_TRY(satu_expect_stored_alike(&op->in[1], "the second input", out, err));
  SATU_TRY(satu_expect_stored_alike(&op->in[2], "the third input", out, err));
  op->family = (satu_family)out->type;
  const satu_operand condition = select_condition(op);
  SATU_TRY(satu_broadcast_shape(&op->in[1], &op->in[2], out, err));
  return satu_broadcast_shape(&condition, out, out, err);
}

static satu_status select_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(satu_select_params, p, op, 0, err);
  const satu_operand inputs[] = {select_condition(op), op->in[1], op->in[2]};
  satu_broadcast_plan(&p->plan, &op->out[0], inputs, 3);
  p->element_size = satu_type_size(op->out[0].type);
  return SATU_OK;
}

SATU_SPECIALISED void select_rows(const satu_broadcast *plan, const satu_buffers *io, size_t size) {
  const size_t length = plan->dim[0], condition_step = satu_broadcast_step(plan, 0);
  const size_t a_step = satu_broadcast_step(plan, 1) * size, b_step = satu_broadcast_step(plan, 2) * size;
  for (size_t row = 0; row < plan->rows; row++) {
    const uint8_t *condition = (const uint8_t *)io->in[0] + satu_broadcast_start(plan, 0, row);
    const uint8_t *a = (const uint8_t *)io->in[1] + satu_broadcast_start(plan, 1, row) * size;
    const uint8_t *b = (const uint8_t *)io->in[2] + satu_broadcast_start(plan, 2, row) * size;
    uint8_t *y = (uint8_t *)io->out[0] + row * length * size;
    for (size_t i = 0; i < length; i++)
      memmove(y + i * size, condition[i * condition_step] ? a + i * a_step : b + i * b_step, size);
  }
}

satu_status satu_select_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_select_params *p = params;
  switch (p->element_size) {
    case 1: select_rows(&p->plan, io, 1); break;
    case 2: select_rows(&p->plan, io, 2); break;
    case 4: select_rows(&p->plan, io, 4); break;
    default: select_rows(&p->plan, io, p->element_size); break;
  }
  return SATU_OK;
}

const satu_op_methods satu_select_op = {.infer = select_infer, .prepare = select_prepare};
