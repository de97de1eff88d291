#include "ops/unary/unary.h"

satu_status satu_unary_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_SET(op->in[0].type), err));
  satu_copy_shape(&op->out[0], &op->in[0]);
  if (!satu_type_in(op->in[0].type, SATU_SCALABLE)) return SATU_OK;
  SATU_TRY(satu_expect_quantized(&op->in[0], "the input", err));
  return satu_expect_quantized(&op->out[0], "the output", err);
}

satu_status satu_unary_allocate(satu_op_view *op, size_t bytes, satu_error *err) {
  const satu_operand *x = &op->in[0], *out = &op->out[0];
  satu_unary_params *p = satu_op_params(op, bytes);
  if (!p) return satu_no_memory(err);
  p->count = satu_elements(x);
  p->type = x->type;
  p->out_type = out->type;
  p->zero_point = satu_zero_point(x, 0);
  p->out_zero_point = satu_zero_point(out, 0);
  p->options = *(const satu_unary_options *)op->options;
  p->bounds = satu_activation_bounds(SATU_ACTIVATION_NONE, out);
  return SATU_OK;
}

satu_status satu_unary_prepare(satu_op_view *op, satu_error *err) {
  return SATU_UNARY_ALLOCATE(op, satu_unary_params, err);
}

const satu_op_methods satu_unary_op = {.infer = satu_unary_infer, .prepare = satu_unary_prepare};

satu_status satu_unary_floats(const void *params, const satu_buffers *io, satu_unary_float_fn *function) {
  const satu_unary_params *p = params;
  for (size_t i = 0; i < p->count; i++)
    satu_store_float(p->type, io->out[0], i, function(p, satu_load_float(p->type, io->in[0], i)));
  return SATU_OK;
}

satu_status satu_unary_integers(const void *params, const satu_buffers *io, int64_t (*function)(int64_t)) {
  const satu_unary_params *p = params;
  for (size_t i = 0; i < p->count; i++)
    satu_store_integer(p->type, io->out[0], i, function(satu_load_integer(p->type, io->in[0], i)));
  return SATU_OK;
}

satu_status satu_slopes_prepare(satu_op_view *op, double below, double above, satu_error *err) {
  SATU_TRY(SATU_UNARY_ALLOCATE(op, satu_slopes_params, err));
  satu_slopes_params *p = op->params;
  p->below = satu_multiplier_from(below);
  p->above = satu_multiplier_from(above);
  return SATU_OK;
}

SATU_SPECIALISED void slopes_apply(const satu_slopes_params p, const void *x, void *y, satu_type type,
                                   satu_type out_type) {
  for (size_t i = 0; i < p.unary.count; i++) {
    const int32_t steps = satu_saturate32(satu_load_integer(type, x, i) - p.unary.zero_point);
    const int64_t scaled = satu_rescale(steps, steps < 0 ? p.below : p.above);
    satu_store_integer(out_type, y, i, satu_bound_stored(scaled + p.unary.out_zero_point, &p.unary.bounds));
  }
}

satu_status satu_slopes_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_slopes_params *p = params;
  const satu_type type = p->unary.type, out_type = p->unary.out_type;
  if (type == SATU_INT8 && out_type == SATU_INT8)
    slopes_apply(*p, io->in[0], io->out[0], SATU_INT8, SATU_INT8);
  else if (type == SATU_INT16 && out_type == SATU_INT16)
    slopes_apply(*p, io->in[0], io->out[0], SATU_INT16, SATU_INT16);
  else
    slopes_apply(*p, io->in[0], io->out[0], type, out_type);
  return SATU_OK;
}

satu_status satu_table_prepare(satu_op_view *op, float (*function)(float), satu_error *err) {
  if (!satu_is_scaled(&op->in[0])) return satu_unary_prepare(op, err);
  const satu_encoding in = {satu_scale(&op->in[0], 0), satu_zero_point(&op->in[0], 0)};
  const satu_encoding out = {satu_scale(&op->out[0], 0), satu_zero_point(&op->out[0], 0)};
  if (op->in[0].type == SATU_INT16) {
    SATU_TRY(SATU_UNARY_ALLOCATE(op, satu_table16_params, err));
    satu_lut16_fill(&((satu_table16_params *)op->params)->table, function, in, out);
    return SATU_OK;
  }
  SATU_TRY(SATU_UNARY_ALLOCATE(op, satu_table8_params, err));
  satu_table8_params *p = op->params;
  const float gain = 1 / out.scale;
  for (int byte = 0; byte < 256; byte++)
    satu_table8_set(p, byte, satu_round_to_int(function(in.scale * (float)satu_table8_input(p, byte)) * gain));
  return SATU_OK;
}

satu_status satu_table8_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_table8_params *p = params;
  const size_t count = p->unary.count;
  const uint8_t *x = io->in[0];
  uint8_t *y = io->out[0];
  for (size_t i = 0; i < count; i++) y[i] = p->table[x[i]];
  return SATU_OK;
}

satu_status satu_table16_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_table16_params *p = params;
  const int16_t *x = io->in[0];
  int16_t *y = io->out[0];
  for (size_t i = 0; i < p->unary.count; i++)
    y[i] = (int16_t)satu_bound_stored(satu_lut16_at(&p->table, x[i]) + p->unary.out_zero_point, &p->unary.bounds);
  return SATU_OK;
}
