#include "ops/unary/function.h"

#include <math.h>

#include "ops/unary/unary.h"

typedef struct {
  satu_unary_function function;
} unary_function_options;

typedef struct {
  satu_unary_params unary;
  int function;
} unary_function_params;
SATU_RECORD(unary_function_params, SATU_OF(satu_unary_params, unary), SATU_OF(int, function));

static const satu_option unary_function_fields[] = {SATU_KEY(unary_function_options, function, INT32, "function")};
static const satu_options_layout unary_function_layout =
    SATU_LAYOUT(map, unary_function_options, unary_function_fields, NULL);

static satu_status unary_function_infer(satu_op_view *op, satu_error *err) {
  const satu_unary_function function = ((const unary_function_options *)op->options)->function;
  const bool bits = function == SATU_UNARY_INVERT, test = function >= SATU_UNARY_IS_FINITE && !bits;
  SATU_TRY(satu_expect_types(&op->in[0], "the input", bits ? SATU_INTEGERS : SATU_F32, err));
  satu_copy_shape(&op->out[0], &op->in[0]);
  return satu_expect_types(&op->out[0], "the output", test ? SATU_B8 : SATU_SET(op->in[0].type), err);
}

static satu_status unary_function_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(unary_function_params, p, op, 0, err);
  p->unary.count = satu_elements(&op->in[0]);
  p->unary.type = op->in[0].type;
  p->unary.out_type = op->out[0].type;
  p->function = (int)((const unary_function_options *)op->options)->function;
  return SATU_OK;
}

static float unary_function_at(satu_unary_function function, float x) {
  switch (function) {
    case SATU_UNARY_ATAN: return atanf(x);
    case SATU_UNARY_CBRT: return cbrtf(x);
    case SATU_UNARY_COSH: return coshf(x);
    case SATU_UNARY_EXPM1: return expm1f(x);
    case SATU_UNARY_LOG1P: return log1pf(x);
    case SATU_UNARY_RECIPROCAL: return 1 / x;
    case SATU_UNARY_SELU: return 1.05070098F * (x < 0 ? 1.67326324F * expm1f(x) : x);
    case SATU_UNARY_SINH: return sinhf(x);
    case SATU_UNARY_SOFTPLUS: return (x > 0 ? x : 0) + log1pf(expf(-fabsf(x)));
    case SATU_UNARY_SOFTSIGN: return x / (1 + fabsf(x));
    case SATU_UNARY_TAN: return tanf(x);
    case SATU_UNARY_IS_FINITE: return isfinite(x) ? 1 : 0;
    case SATU_UNARY_IS_INF: return isinf(x) ? 1 : 0;
    default: return isnan(x) ? 1 : 0;
  }
}

satu_status satu_unary_function_f32(const void *params, const satu_buffers *io, satu_error *err) {
  const unary_function_params *p = params;
  for (size_t i = 0; i < p->unary.count; i++) {
    const float y = unary_function_at((satu_unary_function)p->function, ((const float *)io->in[0])[i]);
    if (p->unary.out_type == SATU_BOOL)
      satu_store_integer(SATU_BOOL, io->out[0], i, y != 0);
    else
      satu_store_float(SATU_FLOAT32, io->out[0], i, y);
  }
  return SATU_OK;
}

static int64_t unary_function_invert(int64_t x) { return ~x; }
SATU_UNARY_RUN(satu_unary_function_integers, satu_unary_integers, unary_function_invert)

const satu_op_methods satu_unary_function_op = {
    .options = &unary_function_layout, .infer = unary_function_infer, .prepare = unary_function_prepare};
