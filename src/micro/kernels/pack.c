// Moves a layer's constants into its parameters, for exported code.
#include "micro/kernels/loops.h"

static void mcu_fold_ahead(const satu_micro_layer *layer, satu_type type, int32_t *bias, const int8_t *weights) {
  const int32_t input_zero = satu_micro_zero(type, layer->input_zero);
  for (int32_t c = 0; c < layer->channels; c++)
    for (int32_t k = 0; k < layer->depth; k++, weights++)
      bias[c] = (int32_t)((uint32_t)bias[c] -
                          (uint32_t)((satu_load_narrow(type, weights, 0) - layer->filter_zero) * input_zero));
}

satu_status satu_micro_pack(satu_op_view *op, bool *packed, satu_error *err) {
  const satu_op_id id = op->op->id;
  const satu_type type = op->in[0].type;
  *packed = satu_micro_value_size(type) == 1 &&
            (id == SATU_OP_CONV_2D || id == SATU_OP_DEPTHWISE_CONV_2D || id == SATU_OP_FULLY_CONNECTED) &&
            op->in[1].data && (op->in[2].data || !satu_present(&op->in[2]));
  if (!*packed) return SATU_OK;
  const size_t head = id == SATU_OP_FULLY_CONNECTED ? offsetof(satu_micro_dense, layer) : sizeof(satu_micro_window);
  const uint8_t *source = op->params;
  const satu_micro_layer *from = (const satu_micro_layer *)(source + head);
  const size_t kept = head + sizeof *from + 4 * satu_micro_multiplier_words(from);
  const size_t channels = (size_t)from->channels;
  uint8_t *params = satu_op_params(op, kept + 4 * (channels + satu_micro_weight_words(from, type)));
  if (!params) return satu_no_memory(err);
  memcpy(params, source, kept);
  satu_micro_layer *layer = (satu_micro_layer *)(params + head);
  int32_t *bias = (int32_t *)(params + kept);
  layer->flags |= SATU_MICRO_OWN_BIAS | SATU_MICRO_OWN_WEIGHTS;
  if (op->in[2].data) memcpy(bias, op->in[2].data, 4 * channels);
  int8_t *weights = (int8_t *)(bias + channels);
  if (layer->flags & SATU_MICRO_ONE_INPUT) {
    satu_micro_transpose(layer, type, op->in[1].data, weights);
  } else {
    memcpy(weights, op->in[1].data, channels * (size_t)layer->depth);
    if (id == SATU_OP_DEPTHWISE_CONV_2D) return SATU_OK; // Its windows are clipped, so their weights have no one sum.
  }
  mcu_fold_ahead(layer, type, bias, weights);
  layer->flags |= SATU_MICRO_FOLDED;
  if (id != SATU_OP_FULLY_CONNECTED) op->scratch_bytes = satu_micro_conv_scratch(op->params, type);
  return SATU_OK;
}
