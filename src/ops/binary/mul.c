// MUL, and PRELU, which multiplies only the negative values.
#include "ops/binary/binary.h"

static satu_multiplier mul_multiplier(const satu_op_view *op) {
  return satu_multiplier_from((double)satu_scale(&op->in[0], 0) * satu_scale(&op->in[1], 0) /
                              satu_scale(&op->out[0], 0));
}

// Hand-built LSTM cells multiply two int16 gates into an 8-bit output.
static bool mul_narrows(const satu_op_view *op) {
  return op->in[0].type == SATU_INT16 && op->in[1].type == SATU_INT16 &&
         satu_type_in(op->out[0].type, SATU_I8 | SATU_U8);
}

static satu_status mul_infer(satu_op_view *op, satu_error *err) {
  if (!mul_narrows(op)) return satu_arithmetic_infer(op, err);
  SATU_TRY(satu_binary_expect_quantized(op, err));
  return satu_broadcast_shape(&op->in[0], &op->in[1], &op->out[0], err);
}

static satu_status mul_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_binary_prepare(op, err));
  if (!satu_is_scaled(&op->in[0])) return SATU_OK;
  satu_binary_params *p = op->params;
  p->out_multiplier = mul_multiplier(op);
  // From two Q0.15 numbers to a Q0.7, LiteRT rounds first at bit 15.
  if (mul_narrows(op) && p->out_multiplier.mantissa == 1 << 30 && p->out_multiplier.shift == -22)
    p->out_multiplier = (satu_multiplier){1 << 16, -8};
  return SATU_OK;
}

static inline float mul_float(const satu_binary_params *p, float a, float b) {
  return satu_bound_float(a * b, &p->bounds);
}

static int64_t mul_integer(const satu_binary_params *p, int64_t a, int64_t b) {
  return satu_binary_bound(p, satu_mul_wrapped(a, b));
}

static inline int64_t mul_quantized(const satu_binary_params *p, int64_t a, int64_t b) {
  return satu_binary_requantize(p, satu_saturate32((a - p->a_zero_point) * (b - p->b_zero_point)));
}

const satu_op_methods satu_mul_op = {.options = &satu_product_layout, .infer = mul_infer, .prepare = mul_prepare};
SATU_BINARY_FLOAT_RUNS(satu_mul, mul_float)
SATU_BINARY_TYPED_RUN(satu_mul_i8, SATU_INT8, mul_quantized)
SATU_BINARY_TYPED_RUN(satu_mul_u8, SATU_UINT8, mul_quantized)
SATU_BINARY_RUN(satu_mul_i16, satu_binary_integers, mul_quantized)
SATU_BINARY_RUN(satu_mul_integers, satu_binary_integers, mul_integer)

satu_status satu_mul_c64(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_binary_params *p = params;
  const satu_broadcast *plan = &p->plan;
  float *y = io->out[0];
  for (size_t row = 0; row < plan->rows; row++) {
    const float *a = (const float *)io->in[0] + 2 * satu_broadcast_start(plan, 0, row);
    const float *b = (const float *)io->in[1] + 2 * satu_broadcast_start(plan, 1, row);
    for (size_t i = 0; i < plan->dim[0]; i++) {
      const float real = a[0] * b[0] - a[1] * b[1], imaginary = a[0] * b[1] + a[1] * b[0];
      *y++ = real;
      *y++ = imaginary;
      a += 2 * satu_broadcast_step(plan, 0);
      b += 2 * satu_broadcast_step(plan, 1);
    }
  }
  return SATU_OK;
}

static satu_status prelu_infer(satu_op_view *op, satu_error *err) {
  const satu_type type = op->in[0].type;
  SATU_TRY(satu_expect_types(&op->in[1], "the slope", SATU_SET(type) | (type == SATU_INT16 ? SATU_I8 : 0), err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_SET(type), err));
  if (satu_type_in(type, SATU_SCALABLE)) SATU_TRY(satu_binary_expect_quantized(op, err));
  return satu_broadcast_shape(&op->in[0], &op->in[1], &op->out[0], err);
}

static satu_status prelu_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_binary_prepare(op, err));
  if (!satu_is_scaled(&op->in[0])) return SATU_OK;
  satu_binary_params *p = op->params;
  p->a_multiplier = satu_multiplier_from(satu_scale_ratio(op));
  p->out_multiplier = mul_multiplier(op);
  return SATU_OK;
}

static inline float prelu_float(const satu_binary_params *p, float x, float slope) { return x * (x >= 0 ? 1 : slope); }

static inline int64_t prelu_quantized(const satu_binary_params *p, int64_t x, int64_t slope) {
  if (x < p->a_zero_point) return mul_quantized(p, x, slope);
  return satu_bound_stored((int64_t)satu_rescale((int32_t)x - p->a_zero_point, p->a_multiplier) + p->out_zero_point,
                           &p->bounds);
}

const satu_op_methods satu_prelu_op = {.infer = prelu_infer, .prepare = prelu_prepare};
SATU_BINARY_FLOAT_RUNS(satu_prelu, prelu_float)
SATU_BINARY_TYPED_RUN(satu_prelu_i8, SATU_INT8, prelu_quantized)
SATU_BINARY_RUN(satu_prelu_quantized, satu_binary_integers, prelu_quantized)
