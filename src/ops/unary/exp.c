// EXP, LOG and ELU.
#include <math.h>

#include "base/real.h"
#include "ops/unary/unary.h"

static float exp_portable(float x) { return (float)satu_exp(x); }
static float log_portable(float x) { return x > 0 ? (float)satu_log(x) : -INFINITY; }
static float elu_portable(float x) { return x < 0 ? (float)satu_expm1(x) : x; }

static satu_status exp_prepare(satu_op_view *op, satu_error *err) { return satu_table_prepare(op, exp_portable, err); }
static satu_status log_prepare(satu_op_view *op, satu_error *err) { return satu_table_prepare(op, log_portable, err); }
static satu_status elu_prepare(satu_op_view *op, satu_error *err) { return satu_table_prepare(op, elu_portable, err); }

static float exp_float(const satu_unary_params *p, float x) { return expf(x); }
static float log_float(const satu_unary_params *p, float x) { return logf(x); }
static float elu_float(const satu_unary_params *p, float x) { return x < 0 ? expm1f(x) : x; }

const satu_op_methods satu_exp_op = {.infer = satu_unary_infer, .prepare = exp_prepare};
const satu_op_methods satu_log_op = {.infer = satu_unary_infer, .prepare = log_prepare};
const satu_op_methods satu_elu_op = {.infer = satu_unary_infer, .prepare = elu_prepare};
SATU_UNARY_RUN(satu_exp_floats, satu_unary_floats, exp_float)
SATU_UNARY_RUN(satu_log_floats, satu_unary_floats, log_float)
SATU_UNARY_RUN(satu_elu_floats, satu_unary_floats, elu_float)
