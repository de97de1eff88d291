// DIV, FLOOR_DIV and FLOOR_MOD. Floats divide by zero as IEEE 754 says; for integers that is bad data.
#include <math.h>

#include "base/fixed.h"
#include "ops/binary/binary.h"

static satu_status div_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_binary_prepare(op, err));
  if (!satu_is_scaled(&op->in[0])) return SATU_OK;
  satu_binary_params *p = op->params;
  p->out_multiplier = satu_multiplier_from(satu_scale(&op->in[0], 0) /
                                           ((double)satu_scale(&op->in[1], 0) * satu_scale(&op->out[0], 0)));
  return SATU_OK;
}

static inline float div_float(const satu_binary_params *p, float a, float b) {
  return satu_bound_float(a / b, &p->bounds);
}

// The lowest int64 over -1 would trap.
static int64_t div_truncated(int64_t a, int64_t b) { return b == -1 ? satu_sub_wrapped(0, a) : a / b; }

static int64_t div_integer(const satu_binary_params *p, int64_t a, int64_t b) {
  return satu_binary_bound(p, div_truncated(a, b));
}

// Multiplies by the divisor's reciprocal, with the dividend shifted up as far as it goes.
static int64_t div_quantized(const satu_binary_params *p, int64_t a, int64_t b) {
  const int32_t sign = b < p->b_zero_point ? -1 : 1;
  const int32_t dividend = sign * ((int32_t)a - p->a_zero_point), divisor = sign * ((int32_t)b - p->b_zero_point);
  int divisor_shift = 0;
  const int32_t reciprocal = satu_fixed_reciprocal(divisor, 31, &divisor_shift);
  const int headroom = __builtin_clrsb(dividend);
  const int32_t quotient = satu_mul_high(satu_fixed_scale(dividend, headroom), reciprocal);
  const int shift = (int)satu_max(p->out_multiplier.shift - divisor_shift - headroom, -62);
  const int64_t y = satu_fixed_scale(satu_mul_high(quotient, p->out_multiplier.mantissa), shift);
  return satu_bound_stored(y + p->out_zero_point, &p->bounds);
}

const satu_op_methods satu_div_op = {
    .options = &satu_product_layout,
    .infer = satu_arithmetic_infer,
    .prepare = div_prepare,
};
SATU_BINARY_FLOAT_RUNS(satu_div, div_float)
SATU_BINARY_RUN(satu_div_quantized, satu_binary_divide, div_quantized, err)
SATU_BINARY_RUN(satu_div_integers, satu_binary_divide, div_integer, err)

// Like LiteRT, these two work on the stored integers, whatever their scales.
static satu_status floor_div_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_binary_prepare(op, err));
  ((satu_binary_params *)op->params)->b_zero_point = 0;
  return SATU_OK;
}

// In double, so that a quotient just below an integer is not rounded up to it.
static float floor_div_float(const satu_binary_params *p, float a, float b) { return (float)floor((double)a / b); }

static float floor_mod_float(const satu_binary_params *p, float a, float b) {
  const float rest = fmodf(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t floor_div_integer(const satu_binary_params *p, int64_t a, int64_t b) {
  const int64_t quotient = div_truncated(a, b);
  return quotient - ((a < 0) != (b < 0) && quotient * b != a);
}

static int64_t floor_mod_integer(const satu_binary_params *p, int64_t a, int64_t b) {
  return satu_sub_wrapped(a, satu_mul_wrapped(floor_div_integer(p, a, b), b));
}

const satu_op_methods satu_floor_div_op = {.infer = satu_binary_infer, .prepare = floor_div_prepare};
SATU_BINARY_RUN(satu_floor_div_floats, satu_binary_floats, floor_div_float)
SATU_BINARY_RUN(satu_floor_mod_floats, satu_binary_floats, floor_mod_float)
SATU_BINARY_RUN(satu_floor_div_integers, satu_binary_divide, floor_div_integer, err)
SATU_BINARY_RUN(satu_floor_mod_integers, satu_binary_divide, floor_mod_integer, err)
