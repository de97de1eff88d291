// Decides which layers share a step, and which engine runs it.
#include "backends/cpu/lower/layers/layer.h"

satu_status satu_lower_layers(satu_lowering *l, satu_error *err) {
  satu_layer layer, next;
  if (!satu_describe_layer(l, l->node, &layer)) return SATU_OK;
  satu_reads reads = {{layer.input}, 1};
  SATU_TRY(satu_take_layer(l, &layer, &reads, err));
  if (satu_layer_is_gemv(&layer)) return satu_add_gemv_step(l, &layer, &reads, err);
  if (layer.depthwise) return satu_add_depthwise_step(l, NULL, &layer, &reads, err);
  bool added = false;
  SATU_TRY(satu_add_winograd_step(l, &layer, &reads, &added, err));
  if (!added) SATU_TRY(satu_add_byte_winograd_step(l, &layer, &reads, &added, err));
  if (added) return SATU_OK;
  if (!satu_describe_next_layer(l, &layer, &next) || !satu_should_feed_depthwise(&layer, &next))
    return satu_add_conv_step(l, &layer, &(satu_gate){0}, &reads, err);
  SATU_TRY(satu_take_layer(l, &next, &reads, err));
  return satu_add_depthwise_step(l, &layer, &next, &reads, err);
}

bool satu_describe_next_layer(const satu_lowering *l, const satu_layer *layer, satu_layer *next) {
  return satu_describe_layer(l, satu_sole_reader(l, layer->epilogue.value), next) &&
         next->input == layer->epilogue.value && !next->params->transposed && layer->constant && next->constant &&
         !layer->dynamic && !next->dynamic && next->batch == layer->batch && next->y.in == layer->y.out &&
         next->x.in == layer->x.out && next->in_channels == layer->out_channels;
}

satu_status satu_lower_gated_layer(satu_lowering *l, satu_error *err) {
  const satu_bound_node *product = l->node;
  const int result = product->node->out[0];
  satu_layer layer;
  if (!satu_describe_layer(l, satu_sole_reader(l, result), &layer) || layer.input != result ||
      !satu_layer_is_pointwise(&layer) || layer.params->transposed || layer.dynamic || satu_layer_pixels(&layer) == 1)
    return SATU_OK;
  for (int side = 0; side < 2; side++) {
    const satu_operand *scales = &product->view.in[1 - side];
    const bool per_image = scales->rank == 4 && scales->dim[1] == 1 && scales->dim[2] == 1;
    satu_gate gate = {.present = true};
    if (!satu_same_shape(&product->view.in[side], &product->view.out[0]) || !per_image ||
        (size_t)scales->dim[3] != layer.in_channels || !satu_describe_map(product, side, &gate.op.map))
      continue;
    satu_reads reads = {{product->node->in[side]}, 1};
    gate.op.read = satu_add_read(&reads, product->node->in[1 - side]);
    gate.op.run = l->cpu->kernels.map[gate.op.map.kind];
    gate.op.row_step = scales->dim[0] > 1 ? layer.in_channels * layer.in_element : 0;
    gate.op.map.bytes.flip ^= layer.in_flip;
    layer.in_flip = 0;
    layer.in_slack = true;
    satu_take(l, product);
    SATU_TRY(satu_take_layer(l, &layer, &reads, err));
    return satu_add_conv_step(l, &layer, &gate, &reads, err);
  }
  return SATU_OK;
}
