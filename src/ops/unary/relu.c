// RELU, its three bounded forms, and LEAKY_RELU.
#include <math.h>

#include "ops/unary/unary.h"

static satu_bounds relu_bounds(satu_op_id id, const satu_operand *out) {
  if (id == SATU_OP_RELU) return satu_activation_bounds(SATU_ACTIVATION_RELU, out);
  if (id == SATU_OP_RELU6) return satu_activation_bounds(SATU_ACTIVATION_RELU6, out);
  satu_bounds bounds = satu_activation_bounds(SATU_ACTIVATION_RELU_N1_TO_1, out);
  if (id == SATU_OP_RELU_0_TO_1) {
    bounds.low = 0;
    bounds.stored_low = satu_zero_point(out, 0);
  }
  return bounds;
}

static satu_status relu_prepare(satu_op_view *op, satu_error *err) {
  const double ratio = satu_is_scaled(&op->in[0]) ? satu_scale_ratio(op) : 1;
  SATU_TRY(satu_slopes_prepare(op, ratio, ratio, err));
  ((satu_unary_params *)op->params)->bounds = relu_bounds(op->op->id, &op->out[0]);
  return SATU_OK;
}

static inline float relu_float(const satu_unary_params *p, float x) { return satu_bound_float(x, &p->bounds); }

const satu_op_methods satu_relu_op = {.infer = satu_unary_infer, .prepare = relu_prepare};
SATU_UNARY_FLOAT_RUNS(satu_relu, relu_float)

static satu_status leaky_relu_check(void *options, satu_error *err) {
  const satu_unary_options *o = options;
  SATU_REQUIRE(isfinite(o->alpha), err, "alpha is %g, which is not a finite number", (double)o->alpha);
  return SATU_OK;
}

static const satu_option leaky_relu_fields[] = {SATU_FIELD(satu_unary_options, alpha, FLOAT, 0, "alpha")};
static const satu_options_layout leaky_relu_layout =
    SATU_LAYOUT(table, satu_unary_options, leaky_relu_fields, leaky_relu_check);

static satu_status leaky_relu_prepare(satu_op_view *op, satu_error *err) {
  if (!satu_is_scaled(&op->in[0])) return satu_unary_prepare(op, err);
  const satu_unary_options *options = op->options;
  const double below = (double)satu_scale(&op->in[0], 0) * options->alpha / satu_scale(&op->out[0], 0);
  return satu_slopes_prepare(op, below, satu_scale_ratio(op), err);
}

static inline float leaky_relu_float(const satu_unary_params *p, float x) { return x * (x > 0 ? 1 : p->options.alpha); }

const satu_op_methods satu_leaky_relu_op = {
    .options = &leaky_relu_layout,
    .infer = satu_unary_infer,
    .prepare = leaky_relu_prepare,
};
SATU_UNARY_FLOAT_RUNS(satu_leaky_relu, leaky_relu_float)
