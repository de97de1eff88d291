// GELU, and the error function behind it.
#include <math.h>

#include "base/real.h"
#include "ops/unary/unary.h"

#define GELU_ROOT_HALF 0.70710678F

static const satu_option gelu_fields[] = {SATU_FIELD(satu_unary_options, approximate, BOOL, 0, "approximate")};
static const satu_options_layout gelu_layout = SATU_LAYOUT(table, satu_unary_options, gelu_fields, NULL);

static float gelu_tanh_argument(float x) { return 0.79788456F * (x + 0.044715F * x * x * x); }
static float gelu_for_tables(float x) { return 0.5F * x * (float)(1 + satu_erf(x * GELU_ROOT_HALF)); }
static float gelu_tanh_for_tables(float x) { return 0.5F * x * (1 + (float)satu_tanh(gelu_tanh_argument(x))); }

static satu_status gelu_prepare(satu_op_view *op, satu_error *err) {
  const satu_unary_options *options = op->options;
  return satu_table_prepare(op, options->approximate ? gelu_tanh_for_tables : gelu_for_tables, err);
}

static float gelu_float(const satu_unary_params *p, float x) {
  return 0.5F * x * (p->options.approximate ? 1 + tanhf(gelu_tanh_argument(x)) : erfcf(-x * GELU_ROOT_HALF));
}

static float erf_float(const satu_unary_params *p, float x) { return erff(x); }

const satu_op_methods satu_gelu_op = {.options = &gelu_layout, .infer = satu_unary_infer, .prepare = gelu_prepare};
SATU_UNARY_RUN(satu_gelu_floats, satu_unary_floats, gelu_float)
SATU_UNARY_RUN(satu_erf_floats, satu_unary_floats, erf_float)
