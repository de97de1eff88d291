// The 16x8 layers that the kernels take: those whose products can be summed in 32 bits, as those of int8 are. The
// operators sum in 64, so the weights must show that no input can make a difference.
#include "micro/kernels/layer.h"
#include "ops/nn/conv.h"

// No sum of a channel's products has a larger magnitude. Weights that a run makes are taken at their worst.
static int64_t mcu_largest_sum(const satu_op_view *op, size_t channel) {
  const satu_operand *filter = &op->in[1];
  const bool depthwise = op->op->id == SATU_OP_DEPTHWISE_CONV_2D;
  const size_t channels = (size_t)filter->dim[depthwise ? 3 : 0], depth = satu_elements(filter) / channels;
  if (!filter->data || depth < 256 || depth > 1 << 23) return (int64_t)depth * 128 * 32768;
  const int8_t *weights = (const int8_t *)filter->data + (depthwise ? channel : channel * depth);
  uint32_t total = 0;
  for (size_t k = 0, step = depthwise ? channels : 1; k < depth; k++)
    total += (uint32_t)__builtin_abs(weights[k * step]);
  return (int64_t)total * 32768;
}

static void mcu_make_wide(const satu_op_view *op, bool short_bias, satu_micro_layer *layer) {
  int32_t *mantissas = (int32_t *)(layer + 1), *own_bias = mantissas + satu_micro_multiplier_words(layer);
  layer->flags |= SATU_MICRO_WIDE;
  for (size_t c = 0; c < satu_micro_multipliers(layer); c++)
    mantissas[c] = satu_wide_mantissa((satu_multiplier){mantissas[c], 0}) << 16;
  if (!short_bias) layer->flags = (layer->flags | SATU_MICRO_LONG_BIAS) & ~SATU_MICRO_OWN_BIAS;
  for (size_t c = 0; short_bias && op->in[2].data && c < (size_t)layer->channels; c++)
    own_bias[c] = (int32_t)satu_read_i64(op->in[2].data, c);
}

// `bias_type` is the option that counts when there is no bias. The layer lies `head_bytes` into the parameters.
static satu_status mcu_prepare_i16(satu_op_view *op, satu_micro_prepare_fn *prepare, satu_type bias_type,
                                   size_t head_bytes, size_t *in_place_bytes, satu_error *err) {
  const satu_operand *bias = &op->in[2];
  if (op->in[1].type != SATU_INT8 || satu_zero_point(&op->in[0], 0) != 0 || satu_zero_point(&op->out[0], 0) != 0)
    return SATU_UNSUPPORTED;
  const bool wide = satu_present(bias) ? bias->type == SATU_INT64 : bias_type != SATU_INT32;
  bool short_bias = bias->data || !satu_present(bias);
  for (size_t c = 0; wide && c < (size_t)satu_last_dim(&op->out[0]); c++) {
    const int64_t room = INT32_MAX - mcu_largest_sum(op, c), offset = bias->data ? satu_read_i64(bias->data, c) : 0;
    if (room < 0) return SATU_UNSUPPORTED;
    short_bias &= offset >= -room && offset <= room;
  }
  SATU_TRY(prepare(op, in_place_bytes, err));
  if (wide) mcu_make_wide(op, short_bias, (satu_micro_layer *)((uint8_t *)op->params + head_bytes));
  return SATU_OK;
}

satu_status satu_micro_conv_i16_prepare(satu_op_view *op, size_t *in_place_bytes, satu_error *err) {
  return mcu_prepare_i16(op, satu_micro_conv_prepare, SATU_OPTIONS(op, satu_window_options)->bias_type,
                         offsetof(satu_micro_conv, layer), in_place_bytes, err);
}

satu_status satu_micro_depthwise_i16_prepare(satu_op_view *op, size_t *in_place_bytes, satu_error *err) {
  return mcu_prepare_i16(op, satu_micro_depthwise_prepare, SATU_OPTIONS(op, satu_window_options)->bias_type,
                         offsetof(satu_micro_conv, layer), in_place_bytes, err);
}

satu_status satu_micro_dense_i16_prepare(satu_op_view *op, size_t *in_place_bytes, satu_error *err) {
  return mcu_prepare_i16(op, satu_micro_dense_prepare, SATU_OPTIONS(op, satu_fully_connected_options)->bias_type,
                         offsetof(satu_micro_dense, layer), in_place_bytes, err);
}
