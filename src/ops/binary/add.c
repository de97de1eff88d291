// ADD, SUB and SQUARED_DIFFERENCE, whose quantized forms first bring both inputs to one scale.
#include "ops/binary/binary.h"

static const satu_option add_fields[] = {
    SATU_CLAMP_FIELD(satu_binary_options, 0),
    SATU_FIELD_OR(satu_binary_options, power_of_two, BOOL, 1, "pot_scale_int16", true),
};
static const satu_options_layout add_layout = SATU_LAYOUT(table, satu_binary_options, add_fields, NULL);

static const satu_option add_v2_fields[] = {
    SATU_KEY(satu_binary_options, activation, CLAMP, "fused_activation_function")};
static const satu_options_layout add_v2_layout = SATU_LAYOUT(map, satu_binary_options, add_v2_fields, NULL);

// Returns the common scale, before the left shift: twice the larger one.
static double add_align_inputs(const satu_op_view *op, satu_binary_params *p) {
  const double a = satu_scale(&op->in[0], 0), b = satu_scale(&op->in[1], 0);
  const double common = 2 * (a > b ? a : b);
  p->a_multiplier = satu_multiplier_from(a / common);
  p->b_multiplier = satu_multiplier_from(b / common);
  return common;
}

// Whether the scale is within a factor of 2^0.001 of 2^*exponent, and the zero point is 0.
static bool add_is_power_of_two(const satu_operand *x, int32_t *exponent) {
  const satu_multiplier scale = satu_multiplier_from(satu_scale(x, 0));
  const bool just_above = scale.mantissa < 1074486343; // 2^30.001
  const bool just_below = scale.mantissa > 2145995641; // 2^30.999
  *exponent = scale.shift - just_above;
  return scale.mantissa != 0 && (just_above || just_below) && satu_zero_point(x, 0) == 0;
}

// Where one int16 input has the output's scale and the other a finer one, all powers of two, LiteRT only shifts the
// finer input. That rounds ties differently from the general form.
static bool add_prepare_shifts(const satu_op_view *op, satu_binary_params *p) {
  int32_t a = 0, b = 0, out = 0;
  if (!add_is_power_of_two(&op->in[0], &a) || !add_is_power_of_two(&op->in[1], &b) ||
      !add_is_power_of_two(&op->out[0], &out) || satu_max(a, b) != out || satu_min(a, b) < out - 31)
    return false;
  p->a_multiplier = (satu_multiplier){INT32_MAX, a - out};
  p->b_multiplier = (satu_multiplier){INT32_MAX, b - out};
  p->out_multiplier = (satu_multiplier){INT32_MAX, 0};
  return true;
}

static satu_status add_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_binary_prepare(op, err));
  if (!satu_is_scaled(&op->in[0])) return SATU_OK;
  const satu_binary_options *options = op->options;
  satu_binary_params *p = op->params;
  if (p->a_type == SATU_INT16 && options->power_of_two && add_prepare_shifts(op, p)) return SATU_OK;
  p->left_shift = p->a_type == SATU_INT16 ? 15 : 20;
  const double common = add_align_inputs(op, p) / (1 << p->left_shift);
  p->out_multiplier = satu_multiplier_from(common / satu_scale(&op->out[0], 0));
  return SATU_OK;
}

static satu_status squared_difference_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_binary_prepare(op, err));
  if (!satu_is_scaled(&op->in[0])) return SATU_OK;
  satu_binary_params *p = op->params;
  p->left_shift = p->a_type == SATU_INT16 ? 0 : 7;
  const double common = add_align_inputs(op, p) / (1 << p->left_shift);
  p->out_multiplier = satu_multiplier_from(common * common / satu_scale(&op->out[0], 0));
  return SATU_OK;
}

static inline float add_float(const satu_binary_params *p, float a, float b) {
  return satu_bound_float(a + b, &p->bounds);
}

static int64_t add_integer(const satu_binary_params *p, int64_t a, int64_t b) {
  return satu_binary_bound(p, satu_add_wrapped(a, b));
}

static inline int64_t add_quantized(const satu_binary_params *p, int64_t a, int64_t b) {
  return satu_binary_requantize(p, satu_aligned_a(p, a) + satu_aligned_b(p, b));
}

const satu_op_methods satu_add_op = {.options = &add_layout, .infer = satu_arithmetic_infer, .prepare = add_prepare};
const satu_op_methods satu_add_v2_op = {
    .options = &add_v2_layout,
    .infer = satu_arithmetic_infer,
    .prepare = add_prepare,
};
SATU_BINARY_FLOAT_RUNS(satu_add, add_float)
SATU_BINARY_TYPED_RUN(satu_add_i8, SATU_INT8, add_quantized)
SATU_BINARY_TYPED_RUN(satu_add_u8, SATU_UINT8, add_quantized)
SATU_BINARY_TYPED_RUN(satu_add_i16, SATU_INT16, add_quantized)
SATU_BINARY_RUN(satu_add_integers, satu_binary_integers, add_integer)

static inline float sub_float(const satu_binary_params *p, float a, float b) {
  return satu_bound_float(a - b, &p->bounds);
}

static int64_t sub_integer(const satu_binary_params *p, int64_t a, int64_t b) {
  return satu_binary_bound(p, satu_sub_wrapped(a, b));
}

static inline int64_t sub_quantized(const satu_binary_params *p, int64_t a, int64_t b) {
  return satu_binary_requantize(p, satu_aligned_a(p, a) - satu_aligned_b(p, b));
}

SATU_BINARY_FLOAT_RUNS(satu_sub, sub_float)
SATU_BINARY_TYPED_RUN(satu_sub_i8, SATU_INT8, sub_quantized)
SATU_BINARY_RUN(satu_sub_quantized, satu_binary_integers, sub_quantized)
SATU_BINARY_RUN(satu_sub_integers, satu_binary_integers, sub_integer)

static inline float squared_difference_float(const satu_binary_params *p, float a, float b) {
  return (a - b) * (a - b);
}

static int64_t squared_difference_integer(const satu_binary_params *p, int64_t a, int64_t b) {
  return satu_mul_wrapped(satu_sub_wrapped(a, b), satu_sub_wrapped(a, b));
}

static inline int64_t squared_difference_quantized(const satu_binary_params *p, int64_t a, int64_t b) {
  const int64_t difference = satu_aligned_a(p, a) - satu_aligned_b(p, b);
  return satu_binary_requantize(p, satu_saturate32(difference * difference));
}

const satu_op_methods satu_squared_difference_op = {
    .infer = satu_arithmetic_infer,
    .prepare = squared_difference_prepare,
};
SATU_BINARY_FLOAT_RUNS(satu_squared_difference, squared_difference_float)
SATU_BINARY_TYPED_RUN(satu_squared_difference_i8, SATU_INT8, squared_difference_quantized)
SATU_BINARY_RUN(satu_squared_difference_quantized, satu_binary_integers, squared_difference_quantized)
SATU_BINARY_RUN(satu_squared_difference_integers, satu_binary_integers, squared_difference_integer)
