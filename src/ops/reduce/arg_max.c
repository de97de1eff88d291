// ARG_MAX and ARG_MIN. The first of equal values wins.
#include "ops/elements.h"
#include "ops/reduce/along.h"

static satu_status arg_max_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  satu_along along = {0};
  SATU_TRY(satu_along_axis(op, &along, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_I32 | SATU_I64, err));
  SATU_REQUIRE(along.length > 0 || along.outer * along.inner == 0, err,
               "axis %d of shape %s has nothing to choose from", along.axis, satu_shape_text(x).text);
  int64_t dims[SATU_MAX_RANK] = {0};
  for (int i = 0; i < x->rank - 1; i++) dims[i] = x->dim[i + (i >= along.axis)];
  return satu_set_shape(&op->out[0], x->rank - 1, dims, err);
}

static satu_status arg_max_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(satu_arg_max_params, p, op, 0, err);
  p->type = op->in[0].type;
  p->out_type = op->out[0].type;
  p->smallest = op->op->id == SATU_OP_ARG_MIN;
  return satu_along_axis(op, &p->along, err);
}

SATU_SPECIALISED size_t arg_max_of_floats(const satu_arg_max_params *p, satu_type type, const void *x, size_t start) {
  const float sign = p->smallest ? -1 : 1;
  float best = sign * satu_load_float(type, x, start);
  size_t winner = 0;
  for (size_t k = 1; k < p->along.length; k++) {
    const float value = sign * satu_load_float(type, x, start + k * p->along.inner);
    winner = value > best ? k : winner;
    best = value > best ? value : best;
  }
  return winner;
}

SATU_SPECIALISED size_t arg_max_of_integers(const satu_arg_max_params *p, satu_type type, const void *x, size_t start) {
  const int64_t flip = p->smallest ? -1 : 0; // The complement reverses the order and cannot overflow.
  int64_t best = flip ^ satu_load_integer(type, x, start);
  size_t winner = 0;
  for (size_t k = 1; k < p->along.length; k++) {
    const int64_t value = flip ^ satu_load_integer(type, x, start + k * p->along.inner);
    winner = value > best ? k : winner;
    best = satu_max(value, best);
  }
  return winner;
}

static size_t arg_max_of(const satu_arg_max_params *p, const void *x, size_t start) {
  switch (p->type) {
    case SATU_FLOAT32: return arg_max_of_floats(p, SATU_FLOAT32, x, start);
    case SATU_FLOAT16: return arg_max_of_floats(p, SATU_FLOAT16, x, start);
    case SATU_INT8: return arg_max_of_integers(p, SATU_INT8, x, start);
    case SATU_UINT8: return arg_max_of_integers(p, SATU_UINT8, x, start);
    default: return arg_max_of_integers(p, p->type, x, start);
  }
}

satu_status satu_arg_max_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_arg_max_params *p = params;
  const size_t inner = p->along.inner;
  for (size_t outer = 0; outer < p->along.outer; outer++)
    for (size_t i = 0; i < inner; i++) {
      const size_t winner = arg_max_of(p, io->in[0], outer * p->along.length * inner + i);
      satu_store_integer(p->out_type, io->out[0], outer * inner + i, (int64_t)winner);
    }
  return SATU_OK;
}

static const satu_option arg_max_fields[] = {SATU_IMPLIED(OUTPUT_TYPE, 0, "output_type")};
static const satu_options_layout arg_max_layout = SATU_LAYOUT(table, satu_op_options, arg_max_fields, NULL);

const satu_op_methods satu_arg_max_op = {
    .options = &arg_max_layout,
    .infer = arg_max_infer,
    .prepare = arg_max_prepare,
};
