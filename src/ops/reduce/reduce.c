// MEAN, SUM and the REDUCE operators. Each takes its terms in the order in which they are stored.
#include "ops/reduce/reduce.h"

#include <math.h>

#include "base/real.h"

static const satu_option reduce_fields[] = {SATU_FIELD(satu_reduce_options, keep_dims, BOOL, 0, "keep_dims")};
static const satu_options_layout reduce_layout = SATU_LAYOUT(table, satu_reduce_options, reduce_fields, NULL);

static const satu_option reduce_custom_fields[] = {SATU_KEY(satu_reduce_options, keep_dims, BOOL, "keep_dims")};
static const satu_options_layout reduce_custom_layout =
    SATU_LAYOUT(map, satu_reduce_options, reduce_custom_fields, NULL);

// Gives `out` the input's shape with the reduced axes removed, or kept with size 1. A scalar ignores its axes.
static satu_status reduce_shape(const satu_op_view *op, bool keep_dims, satu_operand *out, satu_error *err) {
  const satu_operand *x = &op->in[0], *axes = &op->in[1];
  bool reduced[SATU_MAX_RANK] = {false};
  for (size_t i = 0; x->rank > 0 && i < satu_elements(axes); i++) {
    int axis = 0;
    SATU_TRY(satu_resolve_axis(satu_integer_at(axes, i), x->rank, &axis, err));
    reduced[axis] = true;
  }
  int64_t dims[SATU_MAX_RANK] = {0};
  int rank = 0;
  for (int i = 0; i < x->rank; i++)
    if (keep_dims || !reduced[i]) dims[rank++] = reduced[i] ? 1 : x->dim[i];
  return satu_set_shape(out, rank, dims, err);
}

static satu_status reduce_infer(satu_op_view *op, satu_error *err) {
  const satu_reduce_options *options = op->options;
  SATU_TRY(satu_expect_types(&op->in[1], "the axis list", SATU_I32 | SATU_I64, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_SET(op->in[0].type), err));
  return reduce_shape(op, options->keep_dims, &op->out[0], err);
}

static satu_status reduce_arithmetic_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(reduce_infer(op, err));
  if (satu_is_scaled(&op->in[0]) || satu_is_scaled(&op->out[0])) {
    SATU_TRY(satu_expect_quantized(&op->in[0], "the input", err));
    return satu_expect_quantized(&op->out[0], "the output", err);
  }
  if (satu_type_in(op->in[0].type, SATU_SCALABLE)) op->family = SATU_INT32;
  return SATU_OK;
}

static satu_status reduce_extreme_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(reduce_infer(op, err));
  return satu_expect_stored_alike(&op->in[0], "the input", &op->out[0], err);
}

static satu_status reduce_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  satu_operand kept = {0};
  SATU_TRY(reduce_shape(op, true, &kept, err));
  SATU_NEW_PARAMS(satu_reduce_params, p, op, 0, err);
  satu_broadcast_plan(&p->plan, x, &kept, 1);
  p->outputs = satu_elements(&kept);
  p->terms = satu_elements(x) / p->outputs;
  const bool keeps_last = satu_broadcast_step(&p->plan, 0) != 0;
  if (p->plan.rank <= (keeps_last ? 3 : 2)) p->inner = keeps_last ? p->plan.dim[0] : 1;
  p->type = x->type;
  p->zero_point = satu_zero_point(x, 0);
  p->out_zero_point = satu_zero_point(&op->out[0], 0);
  if (x->type == SATU_FLOAT32) return SATU_OK;
  op->scratch_bytes = p->outputs * (x->type == SATU_FLOAT16 ? sizeof(float) : sizeof(int64_t));
  return SATU_OK;
}

static satu_status reduce_sum_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(reduce_prepare(op, err));
  satu_reduce_params *p = op->params;
  if (satu_is_scaled(&op->in[0])) p->multiplier = satu_multiplier_from(satu_scale_ratio(op));
  if (p->terms > SATU_SHORT_SUM) op->scratch_bytes = p->outputs * sizeof(double);
  return SATU_OK;
}

// LiteRT divides the rounded multiplier by the count, in integers.
static satu_status reduce_mean_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(reduce_sum_prepare(op, err));
  satu_reduce_params *p = op->params;
  if (p->terms == 0) return SATU_OK;
  const int32_t shift = (int32_t)satu_min(63 - __builtin_clzll(p->terms), satu_min(32, 31 + p->multiplier.shift));
  p->multiplier.mantissa = (int32_t)(((uint64_t)p->multiplier.mantissa << shift) / p->terms);
  p->multiplier.shift -= shift;
  return SATU_OK;
}

// Each factor takes an equal share of the output's scale, which keeps the running product small.
static satu_status reduce_prod_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(reduce_prepare(op, err));
  if (!satu_is_scaled(&op->in[0])) return SATU_OK;
  satu_reduce_params *p = op->params;
  const double out_scale = satu_scale(&op->out[0], 0);
  p->multiplier = satu_multiplier_from(
      p->terms == 0 ? 1 / out_scale : satu_scale(&op->in[0], 0) / satu_exp(satu_log(out_scale) / (double)p->terms));
  return SATU_OK;
}

const satu_op_methods satu_mean_op = {
    .options = &reduce_layout,
    .infer = reduce_arithmetic_infer,
    .prepare = reduce_mean_prepare,
};
const satu_op_methods satu_sum_op = {
    .options = &reduce_layout,
    .infer = reduce_arithmetic_infer,
    .prepare = reduce_sum_prepare,
};
const satu_op_methods satu_reduce_prod_op = {
    .options = &reduce_layout,
    .infer = reduce_arithmetic_infer,
    .prepare = reduce_prod_prepare,
};
const satu_op_methods satu_reduce_extreme_op = {
    .options = &reduce_layout,
    .infer = reduce_extreme_infer,
    .prepare = reduce_prepare,
};
const satu_op_methods satu_reduce_custom_op = {
    .options = &reduce_custom_layout,
    .infer = reduce_extreme_infer,
    .prepare = reduce_prepare,
};

// ---- Floats ----

SATU_SPECIALISED void reduce_float_rows(const satu_reduce_params *p, const void *x, satu_type type, float *totals,
                                        float (*combine)(float, float)) {
  const size_t length = p->plan.dim[0];
  for (size_t row = 0; row < p->plan.rows; row++) {
    float *total = totals + satu_broadcast_start(&p->plan, 0, row);
    if (satu_broadcast_step(&p->plan, 0) != 0) {
      for (size_t i = 0; i < length; i++) total[i] = combine(total[i], satu_load_float(type, x, row * length + i));
    } else {
      float running = *total;
      for (size_t i = 0; i < length; i++) running = combine(running, satu_load_float(type, x, row * length + i));
      *total = running;
    }
  }
}

SATU_SPECIALISED satu_status reduce_floats(const satu_reduce_params *p, const satu_buffers *io, float initial,
                                           float (*combine)(float, float), float divisor) {
  float *totals = p->type == SATU_FLOAT32 ? io->out[0] : io->scratch;
  for (size_t i = 0; i < p->outputs; i++) totals[i] = initial;
  if (p->type == SATU_FLOAT32)
    reduce_float_rows(p, io->in[0], SATU_FLOAT32, totals, combine);
  else
    reduce_float_rows(p, io->in[0], SATU_FLOAT16, totals, combine);
  for (size_t i = 0; i < p->outputs; i++) satu_store_float(p->type, io->out[0], i, totals[i] / divisor);
  return SATU_OK;
}

static inline float reduce_add_float(float a, float b) { return a + b; }
static inline float reduce_mul_float(float a, float b) { return a * b; }

static satu_status reduce_float_sums(const satu_reduce_params *p, const satu_buffers *io, float divisor) {
  if (p->terms <= SATU_SHORT_SUM) return reduce_floats(p, io, 0, reduce_add_float, divisor);
  const size_t length = p->plan.dim[0], step = satu_broadcast_step(&p->plan, 0);
  double *totals = io->scratch;
  for (size_t i = 0; i < p->outputs; i++) totals[i] = 0;
  for (size_t row = 0; row < p->plan.rows; row++) {
    double *total = totals + satu_broadcast_start(&p->plan, 0, row);
    for (size_t i = 0; i < length; i++) total[i * step] += satu_load_float(p->type, io->in[0], row * length + i);
  }
  for (size_t i = 0; i < p->outputs; i++) satu_store_float(p->type, io->out[0], i, (float)totals[i] / divisor);
  return SATU_OK;
}

satu_status satu_mean_floats(const void *params, const satu_buffers *io, satu_error *err) {
  return reduce_float_sums(params, io, (float)((const satu_reduce_params *)params)->terms);
}

satu_status satu_sum_floats(const void *params, const satu_buffers *io, satu_error *err) {
  return reduce_float_sums(params, io, 1);
}

satu_status satu_reduce_prod_floats(const void *params, const satu_buffers *io, satu_error *err) {
  return reduce_floats(params, io, 1, reduce_mul_float, 1);
}

satu_status satu_reduce_max_floats(const void *params, const satu_buffers *io, satu_error *err) {
  return reduce_floats(params, io, -INFINITY, satu_max_float, 1);
}

satu_status satu_reduce_min_floats(const void *params, const satu_buffers *io, satu_error *err) {
  return reduce_floats(params, io, INFINITY, satu_min_float, 1);
}

// ---- Integers ----

typedef int64_t reduce_combine_fn(const satu_reduce_params *p, int64_t total, int64_t x);
typedef int64_t reduce_result_fn(const satu_reduce_params *p, int64_t total);

SATU_SPECIALISED satu_status reduce_typed(const satu_reduce_params *p, const satu_buffers *io, satu_type type,
                                          int64_t initial, reduce_combine_fn *combine, reduce_result_fn *result) {
  const size_t length = p->plan.dim[0];
  const void *x = io->in[0];
  int64_t *totals = io->scratch;
  for (size_t i = 0; i < p->outputs; i++) totals[i] = initial;
  for (size_t row = 0; row < p->plan.rows; row++) {
    int64_t *total = totals + satu_broadcast_start(&p->plan, 0, row);
    if (satu_broadcast_step(&p->plan, 0) != 0) {
      for (size_t i = 0; i < length; i++) total[i] = combine(p, total[i], satu_load_integer(type, x, row * length + i));
    } else {
      int64_t running = *total;
      for (size_t i = 0; i < length; i++) running = combine(p, running, satu_load_integer(type, x, row * length + i));
      *total = running;
    }
  }
  for (size_t i = 0; i < p->outputs; i++) satu_store_integer(type, io->out[0], i, result(p, totals[i]));
  return SATU_OK;
}

static satu_status reduce_integers(const satu_reduce_params *p, const satu_buffers *io, int64_t initial,
                                   reduce_combine_fn *combine, reduce_result_fn *result) {
  return reduce_typed(p, io, p->type, initial, combine, result);
}

static inline int64_t reduce_add(const satu_reduce_params *p, int64_t a, int64_t b) { return satu_add_wrapped(a, b); }
static int64_t reduce_mul(const satu_reduce_params *p, int64_t a, int64_t b) { return satu_mul_wrapped(a, b); }
static int64_t reduce_max(const satu_reduce_params *p, int64_t a, int64_t b) { return satu_max(a, b); }
static int64_t reduce_min(const satu_reduce_params *p, int64_t a, int64_t b) { return satu_min(a, b); }
static int64_t reduce_keep(const satu_reduce_params *p, int64_t total) { return total; }

static int64_t reduce_divide(const satu_reduce_params *p, int64_t total) {
  return p->terms == 0 ? 0 : total / (int64_t)p->terms;
}

#define REDUCE_NO_FACTOR INT64_MIN

static int64_t reduce_mul_quantized(const satu_reduce_params *p, int64_t total, int64_t x) {
  if (total == REDUCE_NO_FACTOR) return x - p->zero_point;
  return satu_rescale_wide(total * (x - p->zero_point), p->multiplier);
}

static int64_t reduce_rescale_product(const satu_reduce_params *p, int64_t total) {
  return satu_reduce_saturate(p, satu_rescale_wide(total == REDUCE_NO_FACTOR ? 1 : total, p->multiplier));
}

satu_status satu_sum_i8(const void *params, const satu_buffers *io, satu_error *err) {
  return reduce_typed(params, io, SATU_INT8, 0, reduce_add, satu_reduce_rescale_sum);
}

satu_status satu_sum_quantized(const void *params, const satu_buffers *io, satu_error *err) {
  return reduce_integers(params, io, 0, reduce_add, satu_reduce_rescale_sum);
}

satu_status satu_sum_integers(const void *params, const satu_buffers *io, satu_error *err) {
  return reduce_integers(params, io, 0, reduce_add, reduce_keep);
}

satu_status satu_mean_integers(const void *params, const satu_buffers *io, satu_error *err) {
  return reduce_integers(params, io, 0, reduce_add, reduce_divide);
}

satu_status satu_reduce_prod_integers(const void *params, const satu_buffers *io, satu_error *err) {
  return reduce_integers(params, io, 1, reduce_mul, reduce_keep);
}

satu_status satu_reduce_prod_quantized(const void *params, const satu_buffers *io, satu_error *err) {
  return reduce_integers(params, io, REDUCE_NO_FACTOR, reduce_mul_quantized, reduce_rescale_product);
}

// On bools these two are REDUCE_ANY and REDUCE_ALL.
satu_status satu_reduce_max_integers(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_reduce_params *p = params;
  const int64_t lowest = p->type == SATU_BOOL ? 0 : p->type == SATU_INT64 ? INT64_MIN : satu_type_min(p->type);
  return reduce_integers(p, io, lowest, reduce_max, reduce_keep);
}

satu_status satu_reduce_min_integers(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_reduce_params *p = params;
  return reduce_integers(p, io, p->type == SATU_INT64 ? INT64_MAX : satu_type_max(p->type), reduce_min, reduce_keep);
}
