#include "ops/binary/binary.h"

static const satu_option product_fields[] = {SATU_CLAMP_FIELD(satu_binary_options, 0)};
const satu_options_layout satu_product_layout = SATU_LAYOUT(table, satu_binary_options, product_fields, NULL);

satu_status satu_binary_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_types(&op->in[1], "the second input", SATU_SET(op->in[0].type), err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_SET(op->in[0].type), err));
  return satu_broadcast_shape(&op->in[0], &op->in[1], &op->out[0], err);
}

satu_status satu_binary_expect_quantized(const satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_quantized(&op->in[0], "the first input", err));
  SATU_TRY(satu_expect_quantized(&op->in[1], "the second input", err));
  return satu_expect_quantized(&op->out[0], "the output", err);
}

satu_status satu_arithmetic_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_binary_infer(op, err));
  if (satu_is_scaled(&op->in[0]) || satu_is_scaled(&op->in[1]) || satu_is_scaled(&op->out[0]))
    return satu_binary_expect_quantized(op, err);
  if (satu_type_in(op->in[0].type, SATU_SCALABLE)) op->family = SATU_INT32;
  return SATU_OK;
}

satu_status satu_binary_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *a = &op->in[0], *b = &op->in[1], *out = &op->out[0];
  const satu_binary_options *options = op->options;
  SATU_NEW_PARAMS(satu_binary_params, p, op, 0, err);
  satu_broadcast_plan(&p->plan, out, op->in, 2);
  p->b_count = satu_elements(b);
  p->a_type = a->type;
  p->b_type = b->type;
  p->out_type = out->type;
  p->bounds = satu_activation_bounds(options->activation, out);
  if (satu_is_scaled(a)) {
    p->a_zero_point = satu_zero_point(a, 0);
    p->b_zero_point = satu_zero_point(b, 0);
    p->out_zero_point = satu_zero_point(out, 0);
  }
  return SATU_OK;
}

int64_t satu_binary_bound(const satu_binary_params *p, int64_t value) {
  switch (p->out_type) {
    case SATU_INT8: value = (int64_t)(int8_t)value; break;
    case SATU_UINT8: value = (uint8_t)value; break;
    case SATU_INT16: value = (int16_t)value; break;
    case SATU_INT32: value = (int32_t)value; break;
    case SATU_UINT32: value = (uint32_t)value; break;
    default: break;
  }
  if (!__builtin_isinf(p->bounds.low)) value = satu_max(value, (int32_t)p->bounds.low);
  if (!__builtin_isinf(p->bounds.high)) value = satu_min(value, (int32_t)p->bounds.high);
  return value;
}

satu_status satu_binary_floats(const void *params, const satu_buffers *io, satu_binary_float_fn *function) {
  const satu_binary_params *p = params;
  const size_t length = p->plan.dim[0];
  const size_t a_step = satu_broadcast_step(&p->plan, 0), b_step = satu_broadcast_step(&p->plan, 1);
  for (size_t row = 0; row < p->plan.rows; row++) {
    const size_t a_start = satu_broadcast_start(&p->plan, 0, row), b_start = satu_broadcast_start(&p->plan, 1, row);
    for (size_t i = 0; i < length; i++) {
      const float y = function(p, satu_load_float(p->a_type, io->in[0], a_start + i * a_step),
                               satu_load_float(p->b_type, io->in[1], b_start + i * b_step));
      if (p->out_type == SATU_BOOL)
        satu_store_integer(SATU_BOOL, io->out[0], row * length + i, y != 0);
      else
        satu_store_float(p->out_type, io->out[0], row * length + i, y);
    }
  }
  return SATU_OK;
}

satu_status satu_binary_integers(const void *params, const satu_buffers *io, satu_binary_integer_fn *function) {
  const satu_binary_params *p = params;
  return satu_binary_typed(params, io, p->a_type, p->b_type, p->out_type, function);
}

satu_status satu_binary_divide(const void *params, const satu_buffers *io, satu_binary_integer_fn *function,
                               satu_error *err) {
  const satu_binary_params *p = params;
  for (size_t i = 0; i < p->b_count; i++)
    if (satu_read_integer(p->b_type, io->in[1], i) == p->b_zero_point)
      return satu_fail(err, SATU_BAD_DATA, "division by zero: element %zu of the divisor is 0", i);
  return satu_binary_integers(params, io, function);
}
