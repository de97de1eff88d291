// QUANTIZE and DEQUANTIZE.
#include "ops/convert/quantize.h"

#include "ops/unary/unary.h"

#define QUANTIZE_WHOLE_TYPES (SATU_SCALABLE | SATU_U16 | SATU_I32)
#define QUANTIZE_STORED_TYPES (QUANTIZE_WHOLE_TYPES | SATU_I4 | SATU_U4)

static bool quantize_from_float(const satu_op_view *op) {
  return satu_type_in(op->in[0].type, SATU_F32 | SATU_F16 | SATU_BF16);
}

static satu_status quantize_expect_scales(const satu_operand *x, const char *what, satu_error *err) {
  SATU_TRY(satu_expect_types(x, what, QUANTIZE_STORED_TYPES, err));
  return satu_expect_quantized_along(x, what, (int)satu_max(x->quant.axis, 0), err);
}

static satu_status quantize_infer(satu_op_view *op, satu_error *err) {
  satu_operand *out = &op->out[0];
  satu_copy_shape(out, &op->in[0]);
  if (quantize_from_float(op)) return quantize_expect_scales(out, "the output", err);
  SATU_TRY(satu_expect_types(&op->in[0], "the input", QUANTIZE_WHOLE_TYPES, err));
  SATU_TRY(satu_expect_types(out, "the output", QUANTIZE_WHOLE_TYPES, err));
  SATU_TRY(satu_expect_quantized(&op->in[0], "the input", err));
  return satu_expect_quantized(out, "the output", err);
}

static satu_status dequantize_infer(satu_op_view *op, satu_error *err) {
  satu_copy_shape(&op->out[0], &op->in[0]);
  if (quantize_from_float(op)) return satu_expect_types(&op->out[0], "the output", SATU_F32, err);
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32 | SATU_F16, err));
  return quantize_expect_scales(&op->in[0], "the input", err);
}

static satu_status quantize_prepare_channels(satu_op_view *op, const satu_operand *stored, satu_error *err) {
  const bool per_channel = satu_type_in(stored->type, QUANTIZE_STORED_TYPES) && stored->quant.count > 1;
  const size_t channels = per_channel ? (size_t)stored->quant.count : 1;
  SATU_NEW_PARAMS(satu_quantize_params, p, op, channels * sizeof(satu_encoding), err);
  p->outer = per_channel ? satu_dims_product(stored, 0, stored->quant.axis) : 1;
  p->channels = channels;
  p->inner = satu_elements(stored) / (p->outer * channels);
  p->type = op->in[0].type;
  p->out_type = op->out[0].type;
  for (size_t c = 0; c < channels; c++)
    p->encodings[c] = (satu_encoding){satu_scale(stored, c), satu_zero_point(stored, c)};
  return SATU_OK;
}

static satu_status quantize_prepare(satu_op_view *op, satu_error *err) {
  if (quantize_from_float(op)) return quantize_prepare_channels(op, &op->out[0], err);
  return satu_slopes_prepare(op, satu_scale_ratio(op), satu_scale_ratio(op), err);
}

static satu_status dequantize_prepare(satu_op_view *op, satu_error *err) {
  return quantize_prepare_channels(op, &op->in[0], err);
}

SATU_SPECIALISED void quantize_channels(const satu_quantize_params *p, const void *x, void *y, satu_type type,
                                        satu_type out_type) {
  const int64_t low = satu_type_min(out_type), high = satu_type_max(out_type);
  const size_t inner = p->inner;
  for (size_t row = 0; row < p->outer * p->channels; row++) {
    const satu_encoding to = p->encodings[row % p->channels];
    for (size_t i = row * inner; i < (row + 1) * inner; i++)
      satu_store_integer(out_type, y, i,
                         satu_quantize(satu_load_float(type, x, i), to.scale, to.zero_point, low, high));
  }
}

satu_status satu_quantize_floats(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_quantize_params *p = params;
  if (p->type == SATU_FLOAT32 && p->out_type == SATU_INT8)
    quantize_channels(p, io->in[0], io->out[0], SATU_FLOAT32, SATU_INT8);
  else
    quantize_channels(p, io->in[0], io->out[0], p->type, p->out_type);
  return SATU_OK;
}

SATU_SPECIALISED satu_status dequantize_channels(const satu_quantize_params *p, const void *x, void *y, satu_type type,
                                                 satu_type out_type) {
  const size_t inner = p->inner;
  for (size_t row = 0; row < p->outer * p->channels; row++) {
    const satu_encoding from = p->encodings[row % p->channels];
    for (size_t i = row * inner; i < (row + 1) * inner; i++) {
      const int64_t steps = satu_load_integer(type, x, i) - from.zero_point;
      satu_store_float(out_type, y, i, from.scale * (type == SATU_INT32 ? (float)steps : (float)(int32_t)steps));
    }
  }
  return SATU_OK;
}

satu_status satu_dequantize_integers(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_quantize_params *p = params;
  const void *x = io->in[0];
  void *y = io->out[0];
  if (p->out_type == SATU_FLOAT32 && p->type == SATU_INT8) return dequantize_channels(p, x, y, SATU_INT8, SATU_FLOAT32);
  if (p->out_type == SATU_FLOAT32 && p->type == SATU_UINT8)
    return dequantize_channels(p, x, y, SATU_UINT8, SATU_FLOAT32);
  return dequantize_channels(p, x, y, p->type, p->out_type);
}

satu_status satu_dequantize_halves(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_quantize_params *p = params;
  const uint16_t *x = io->in[0];
  float *y = io->out[0];
  for (size_t i = 0; i < p->inner; i++)
    y[i] = p->type == SATU_FLOAT16 ? satu_f16_to_float(x[i]) : satu_bf16_to_float(x[i]);
  return SATU_OK;
}

const satu_op_methods satu_quantize_op = {.infer = quantize_infer, .prepare = quantize_prepare};
const satu_op_methods satu_dequantize_op = {.infer = dequantize_infer, .prepare = dequantize_prepare};
