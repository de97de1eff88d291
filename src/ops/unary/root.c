// SQRT, RSQRT and SQUARE. IEEE 754 fixes square roots, so they are the same on every target.
#include <math.h>

#include "ops/unary/unary.h"

typedef struct {
  satu_unary_params unary;
  float scale, out_scale;
} sqrt_params;
SATU_RECORD(sqrt_params, SATU_OF(satu_unary_params, unary), SATU_OF(float, scale, out_scale));

// An integer output has no NaN with which to answer a negative input.
static satu_status root_check(const satu_unary_params *p, const void *x, satu_error *err) {
  for (size_t i = 0; i < p->count; i++)
    if (satu_load_integer(p->type, x, i) < p->zero_point)
      return satu_fail(err, SATU_BAD_DATA, "element %zu is negative (%d with zero point %d), so it has no square root",
                       i, (int)satu_read_integer(p->type, x, i), p->zero_point);
  return SATU_OK;
}

static satu_status sqrt_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(SATU_UNARY_ALLOCATE(op, sqrt_params, err));
  sqrt_params *p = op->params;
  p->scale = satu_scale(&op->in[0], 0);
  p->out_scale = satu_scale(&op->out[0], 0);
  return SATU_OK;
}

satu_status satu_sqrt_quantized(const void *params, const satu_buffers *io, satu_error *err) {
  const sqrt_params *p = params;
  const satu_unary_params *u = &p->unary;
  SATU_TRY(root_check(u, io->in[0], err));
  for (size_t i = 0; i < u->count; i++) {
    const float root = sqrtf(p->scale * (float)(int32_t)(satu_load_integer(u->type, io->in[0], i) - u->zero_point));
    const int64_t steps = satu_round_to_int(truncf(root / p->out_scale)); // LiteRT does not round here.
    satu_store_integer(u->type, io->out[0], i, satu_bound_stored(steps + u->out_zero_point, &u->bounds));
  }
  return SATU_OK;
}

static float rsqrt_portable(float x) { return x > 0 ? 1 / sqrtf(x) : INFINITY; }

// 1 / sqrt(steps) with 20 fraction bits, times the multiplier.
static int32_t rsqrt_fixed(int32_t steps, satu_multiplier multiplier) {
  if (steps <= 0) return INT32_MAX;
  satu_multiplier inverse = satu_fixed_inverse_sqrt(steps);
  inverse.shift += 20;
  multiplier.shift -= 20;
  return satu_rescale(satu_rescale(1, inverse), multiplier);
}

static satu_status rsqrt_prepare(satu_op_view *op, satu_error *err) {
  if (!satu_type_in(op->in[0].type, SATU_I8 | SATU_U8)) return satu_table_prepare(op, rsqrt_portable, err);
  SATU_TRY(SATU_UNARY_ALLOCATE(op, satu_table8_params, err));
  satu_table8_params *p = op->params;
  const satu_multiplier multiplier =
      satu_multiplier_from(1 / (sqrt((double)satu_scale(&op->in[0], 0)) * satu_scale(&op->out[0], 0)));
  for (int byte = 0; byte < 256; byte++) satu_table8_set(p, byte, rsqrt_fixed(satu_table8_input(p, byte), multiplier));
  return SATU_OK;
}

satu_status satu_rsqrt_quantized(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_unary_params *p = params;
  SATU_TRY(root_check(p, io->in[0], err));
  return p->type == SATU_INT16 ? satu_table16_run(params, io, err) : satu_table8_run(params, io, err);
}

static inline float sqrt_float(const satu_unary_params *p, float x) { return sqrtf(x); }
static inline float rsqrt_float(const satu_unary_params *p, float x) { return 1 / sqrtf(x); }
static inline float square_float(const satu_unary_params *p, float x) { return x * x; }
static int64_t square_integer(int64_t x) { return satu_mul_wrapped(x, x); }

const satu_op_methods satu_sqrt_op = {.infer = satu_unary_infer, .prepare = sqrt_prepare};
const satu_op_methods satu_rsqrt_op = {.infer = satu_unary_infer, .prepare = rsqrt_prepare};
SATU_UNARY_FLOAT_RUNS(satu_sqrt, sqrt_float)
SATU_UNARY_FLOAT_RUNS(satu_rsqrt, rsqrt_float)
SATU_UNARY_FLOAT_RUNS(satu_square, square_float)
SATU_UNARY_RUN(satu_square_integers, satu_unary_integers, square_integer)
