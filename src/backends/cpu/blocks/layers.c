// Decides which layers get the block kernels, and which of them share a step.
#include "backends/cpu/blocks/layers.h"

#include "backends/cpu/blocks/lower.h"
#include "ops/nn/conv.h"

// Weights with a scale for each output are better off here wherever memory decides the speed: the other kernels widen
// int4 to bytes, and on some instruction sets bytes to 16 bits. The choice cannot depend on the number of rows, or
// prefill and decode would each need a copy.
static bool layers_describe_per_channel(const satu_op_view *view, satu_block_layer *layer) {
  enum { FEWEST_WEIGHTS = 1 << 17, DEEPEST = 1 << 16 };
  const satu_conv_params *p = SATU_PARAMS(view, satu_conv_params);
  const size_t cols = (size_t)p->out_channels, depth = (size_t)p->in_channels;
  layer->weights.matrix = (satu_block_matrix){p->filter_type, cols, depth, depth};
  layer->weights.scaling = SATU_SCALED_WHOLE;
  layer->rows = p->batch;
  layer->asymmetric = p->asymmetric_input;
  layer->bounds = p->bounds;
  return cols * depth >= FEWEST_WEIGHTS && depth <= DEEPEST;
}

static bool layers_describe(const satu_lowering *l, const satu_bound_node *node, satu_block_layer *layer) {
  if (!node || node->view.op->code != SATU_CODE_FULLY_CONNECTED) return false;
  const satu_op_view *view = &node->view;
  const satu_value *values = l->partition->graph->values;
  const int *in = node->node->in;
  *layer = (satu_block_layer){{satu_choose_block_kernels(l->cpu->features).product, &values[in[1]]},
                              .bias = in[2] == SATU_NONE ? NULL : values[in[2]].operand.data};
  if (!satu_value_constant(&values[in[1]]) || (in[2] != SATU_NONE && !layer->bias)) return false;
  if (satu_is_block_layer(view)) {
    const satu_block_layer_params *p = SATU_PARAMS(view, satu_block_layer_params);
    layer->weights.matrix = p->weights;
    layer->rows = p->batch;
    layer->bounds = p->bounds;
    if (!satu_is_ggml(p->weights.type)) {
      layer->weights.scaling = SATU_SCALED_WEIGHTS;
      layer->weights.scales = values[in[3]].operand.data;
      layer->asymmetric = true;
      if (!layer->weights.scales) return false;
    }
  } else if (view->family != SATU_DYNAMIC_RANGE || !layers_describe_per_channel(view, layer)) {
    return false;
  }
  satu_start_epilogue(&layer->epilogue, node);
  return layer->weights.matrix.block % SATU_BLOCK == 0;
}

// Whether the node `ahead` is a layer that reads `input` as `first` does.
static bool layers_describe_sibling(const satu_lowering *l, int ahead, int input, const satu_block_layer *first,
                                    satu_block_layer *layer) {
  const satu_block_weights *a = &first->weights, *b = &layer->weights;
  return layers_describe(l, satu_peek(l, ahead), layer) && satu_peek(l, ahead)->node->in[0] == input &&
         a->matrix.depth == b->matrix.depth && a->matrix.type == b->matrix.type && a->scaling == b->scaling &&
         first->asymmetric == layer->asymmetric;
}

static bool layers_is_bare(const satu_lowering *l, const satu_block_layer *layer) {
  return layer->weights.scaling == SATU_SCALED_BLOCKS && !layer->bias && layer->bounds.low == -__builtin_inff() &&
         layer->bounds.high == __builtin_inff() && satu_has_one_reader(l, layer->epilogue.value);
}

// Five nodes from `ahead` on: two layers and a swish in any order, their product, and a layer on that.
static bool layers_match_gated(const satu_lowering *l, int ahead, int input, satu_block_layers *all) {
  if (!satu_peek(l, ahead + 4)) return false;
  const int swish_at = satu_peek(l, ahead + 1)->view.op->id == SATU_OP_SWISH ? 1 : 2;
  const satu_node *swish = satu_peek(l, ahead + swish_at)->node, *product = satu_peek(l, ahead + 3)->node;
  satu_block_layer pair[2] = {all->layers[0]}, down;
  if (swish->op->id != SATU_OP_SWISH || product->op->id != SATU_OP_MUL ||
      satu_fused_activation(&product->options) != SATU_ACTIVATION_NONE ||
      !layers_describe_sibling(l, ahead + 3 - swish_at, input, &pair[0], &pair[1]) ||
      !layers_describe(l, satu_peek(l, ahead + 4), &down))
    return false;
  const int gate = swish->in[0] == pair[1].epilogue.value, side = product->in[1] == swish->out[0];
  if (swish->in[0] != pair[gate].epilogue.value || product->in[side] != swish->out[0] ||
      product->in[1 - side] != pair[1 - gate].epilogue.value ||
      satu_peek(l, ahead + 4)->node->in[0] != product->out[0] || !satu_has_one_reader(l, swish->out[0]) ||
      !satu_has_one_reader(l, product->out[0]) || !layers_is_bare(l, &pair[0]) || !layers_is_bare(l, &pair[1]) ||
      !satu_same_shape(pair[0].epilogue.operand, pair[1].epilogue.operand) ||
      down.weights.scaling != SATU_SCALED_BLOCKS || down.weights.matrix.depth != pair[0].weights.matrix.rows)
    return false;
  all->gated = true;
  all->gate = pair[gate];
  all->up = pair[1 - gate];
  all->layers[0] = down;
  return true;
}

satu_status satu_lower_block_layers(satu_lowering *l, satu_error *err) {
  const satu_bound_node *start = satu_peek(l, 0);
  const int first = l->next, normed = start->view.op->id == SATU_OP_RMS_NORM;
  satu_block_layers all = {.norm = normed ? SATU_PARAMS(&start->view, satu_row_norm_params) : NULL, .count = 1};
  if (!layers_describe(l, satu_peek(l, normed), all.layers)) return SATU_OK;
  const int input = satu_peek(l, normed)->node->in[0];
  if (!layers_match_gated(l, normed, input, &all))
    while (all.count < SATU_MOST_SIBLINGS &&
           layers_describe_sibling(l, normed + all.count, input, all.layers, &all.layers[all.count]))
      all.count++;
  if (normed && (input != start->node->out[0] || l->partition->readers[input] != (all.gated ? 2 : all.count) ||
                 all.norm->depth != satu_first_block_layer(&all)->weights.matrix.depth))
    return SATU_OK;

  satu_reads reads = {{start->node->in[0]}, 1};
  if (normed) satu_add_read(&reads, start->node->in[1]);
  l->next += normed + (all.gated ? 5 : all.count);
  // An epilogue among siblings could read what another of them has yet to write.
  if (all.count == 1) SATU_TRY(satu_extend_epilogue(l, &all.layers[0].epilogue, true, &reads, err));
  if (all.gated) {
    SATU_TRY(satu_pack_block_weights(l, &all.gate.weights, err));
    SATU_TRY(satu_pack_block_weights(l, &all.up.weights, err));
  }
  for (int i = 0; i < all.count; i++) SATU_TRY(satu_pack_block_weights(l, &all.layers[i].weights, err));
  return satu_add_block_step(l, first, &all, &reads, err);
}
