// ABS, NEG and SIGN.
#include <math.h>

#include "ops/unary/unary.h"

// Narrow integers without scales join the family SATU_INT32, whose `run` goes by the type in the parameters.
static satu_status sign_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  if (!satu_type_in(x->type, SATU_SCALABLE) || satu_is_scaled(x) || satu_is_scaled(&op->out[0]))
    return satu_unary_infer(op, err);
  op->family = SATU_INT32;
  satu_copy_shape(&op->out[0], x);
  return satu_expect_types(&op->out[0], "the output", SATU_SET(x->type), err);
}

static satu_status abs_prepare(satu_op_view *op, satu_error *err) {
  if (!satu_is_scaled(&op->in[0])) return satu_unary_prepare(op, err);
  return satu_slopes_prepare(op, -satu_scale_ratio(op), satu_scale_ratio(op), err);
}

static satu_status neg_prepare(satu_op_view *op, satu_error *err) {
  if (!satu_is_scaled(&op->in[0])) return satu_unary_prepare(op, err);
  return satu_slopes_prepare(op, -satu_scale_ratio(op), -satu_scale_ratio(op), err);
}

static inline float abs_float(const satu_unary_params *p, float x) { return fabsf(x); }
static inline float neg_float(const satu_unary_params *p, float x) { return -x; }
static inline float sign_float(const satu_unary_params *p, float x) { return x > 0 ? 1 : x < 0 ? -1 : x; }
static int64_t neg_integer(int64_t x) { return satu_sub_wrapped(0, x); }
static int64_t abs_integer(int64_t x) { return x < 0 ? neg_integer(x) : x; }
static int64_t sign_integer(int64_t x) { return satu_clamp(x, -1, 1); }

const satu_op_methods satu_abs_op = {.infer = sign_infer, .prepare = abs_prepare};
const satu_op_methods satu_neg_op = {.infer = sign_infer, .prepare = neg_prepare};
SATU_UNARY_FLOAT_RUNS(satu_abs, abs_float)
SATU_UNARY_FLOAT_RUNS(satu_neg, neg_float)
SATU_UNARY_FLOAT_RUNS(satu_sign, sign_float)
SATU_UNARY_RUN(satu_abs_integers, satu_unary_integers, abs_integer)
SATU_UNARY_RUN(satu_neg_integers, satu_unary_integers, neg_integer)
SATU_UNARY_RUN(satu_sign_integers, satu_unary_integers, sign_integer)

satu_status satu_sign_f64(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_unary_params *p = params;
  const double *x = io->in[0];
  double *y = io->out[0];
  for (size_t i = 0; i < p->count; i++) y[i] = x[i] > 0 ? 1 : x[i] < 0 ? -1 : x[i];
  return SATU_OK;
}
