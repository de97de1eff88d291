// Decides which layers get the block kernels, and which of them share a step.
#include "backends/cpu/lower/language/layers.h"

#include "ops/nn/conv.h"
#include "ops/unary/unary.h"

// Weights with a scale for each output are better off here wherever memory decides the speed: the other kernels widen
// int4 to bytes, and on some instruction sets bytes to 16 bits. That is so for a few rows, and for any in a model with
// several signatures, whose prefill and decode would otherwise each need a copy.
// Many rows come here too if the set has the narrow kernels. Only packing tells whether the weights suit those; if it
// fails, so will that of the next lowering, which reports it.
static bool layers_describe_per_channel(satu_lowering *l, const satu_op_view *view, satu_block_layer *layer) {
  enum { FEWEST_WEIGHTS = 1 << 17, DEEPEST = 1 << 16, MANY_ROWS = 16 };
  const satu_conv_params *p = SATU_PARAMS(view, satu_conv_params);
  const size_t cols = (size_t)p->out_channels, depth = (size_t)p->in_channels;
  layer->weights.matrix = (satu_block_matrix){.type = p->filter_type, .rows = cols, .depth = depth, .block = depth};
  layer->weights.scaling = SATU_SCALED_WHOLE;
  layer->rows = p->batch;
  layer->bounds = p->bounds;
  if (cols * depth < FEWEST_WEIGHTS || depth > DEEPEST || depth % SATU_BLOCK != 0) return false;
  if (p->batch < MANY_ROWS || l->partition->shares_weights) return true;
  layer->weights.scaling = SATU_SCALED_NARROW;
  layer->asymmetric = p->asymmetric_input;
  return l->cpu->kernels.narrow.multiply && p->filter_type == SATU_INT8 && p->filter_zero == 0 && !p->channel_zeros &&
         p->weights_format == SATU_WEIGHTS_PLAIN && satu_pack_narrow_weights(l, &layer->weights, NULL) == SATU_OK &&
         layer->weights.packed;
}

static bool layers_describe(satu_lowering *l, const satu_bound_node *node, satu_block_layer *layer) {
  if (!node || node->view.op->code != SATU_CODE_FULLY_CONNECTED) return false;
  const satu_op_view *view = &node->view;
  const satu_value *values = l->partition->graph->values;
  const int *in = node->node->in;
  *layer = (satu_block_layer){.weights = {.kernels = &l->cpu->kernels.product, .value = &values[in[1]]},
                              .bias = in[2] == SATU_NONE ? NULL : values[in[2]].operand.data};
  if (!satu_value_constant(&values[in[1]]) || (in[2] != SATU_NONE && !layer->bias)) return false;
  if (satu_is_block_layer(view)) {
    const satu_block_layer_params *p = SATU_PARAMS(view, satu_block_layer_params);
    layer->rows = p->batch;
    layer->bounds = p->bounds;
    if (view->family == SATU_DYNAMIC_RANGE) {
      layer->weights.matrix = p->weights;
      layer->weights.scaling = SATU_SCALED_WEIGHTS;
      layer->weights.scales = values[in[3]].operand.data;
      if (!layer->weights.scales) return false;
    } else {
      layer->weights = satu_block_weights_of(&l->cpu->kernels, &values[in[1]], p->weights);
    }
  } else if (view->family != SATU_DYNAMIC_RANGE || !layers_describe_per_channel(l, view, layer)) {
    return false;
  }
  satu_start_epilogue(&layer->epilogue, node);
  return layer->weights.matrix.block % SATU_BLOCK == 0;
}

// Whether the node is a layer that reads `input` as `first` does.
static bool layers_describe_sibling(satu_lowering *l, const satu_bound_node *node, int input,
                                    const satu_block_layer *first, satu_block_layer *layer) {
  const satu_block_weights *a = &first->weights, *b = &layer->weights;
  return layers_describe(l, node, layer) && node->node->in[0] == input && a->matrix.depth == b->matrix.depth &&
         a->scaling == b->scaling && first->asymmetric == layer->asymmetric;
}

static void layers_take_siblings(satu_lowering *l, int input, satu_block_layers *all) {
  const satu_readers readers = satu_ready_readers(l, input);
  for (int i = 0; i < readers.count && all->count < SATU_MOST_SIBLINGS; i++) {
    if (!layers_describe_sibling(l, readers.nodes[i], input, all->layers, &all->layers[all->count])) continue;
    satu_take(l, readers.nodes[i]);
    all->count++;
  }
}

// Whether the layer's input can be staged a block at a time.
static bool layers_stage_blocks(const satu_block_layer *layer) {
  return layer->weights.scaling == SATU_SCALED_BLOCKS || layer->weights.scaling == SATU_UNSCALED;
}

static bool layers_is_bare(const satu_lowering *l, const satu_block_layer *layer) {
  return layers_stage_blocks(layer) && !layer->bias && layer->bounds.low == -__builtin_inff() &&
         layer->bounds.high == __builtin_inff() && satu_has_one_reader(l, layer->epilogue.value);
}

// Takes the sole reader of `value` if it is the given operator.
static const satu_node *layers_take_reader(satu_lowering *l, int value, satu_op_id id) {
  const satu_bound_node *reader = satu_sole_reader(l, value);
  if (!reader || reader->view.op->id != id) return NULL;
  satu_take(l, reader);
  return reader->node;
}

// What follows a pair of layers in a gated feed-forward: down(activation(gate) * up).
static bool layers_take_gated(satu_lowering *l, const satu_block_layer *gate, const satu_block_layer *up,
                              satu_block_layer *down, bool *gelu) {
  const satu_node *activation = layers_take_reader(l, gate->epilogue.value, SATU_OP_GELU);
  *gelu = activation != NULL;
  if (*gelu && !SATU_NODE_OPTIONS(activation, satu_unary_options)->approximate) return false;
  if (!*gelu) activation = layers_take_reader(l, gate->epilogue.value, SATU_OP_SWISH);
  const satu_node *product = activation ? layers_take_reader(l, activation->out[0], SATU_OP_MUL) : NULL;
  if (!product || satu_fused_activation(&product->options) != SATU_ACTIVATION_NONE ||
      product->in[product->in[0] == activation->out[0]] != up->epilogue.value)
    return false;
  const satu_bound_node *last = satu_sole_reader(l, product->out[0]);
  if (!layers_describe(l, last, down) || last->node->in[0] != product->out[0] || !layers_stage_blocks(down) ||
      down->weights.matrix.depth != gate->weights.matrix.rows)
    return false;
  satu_take(l, last);
  return true;
}

static void layers_try_gated(satu_lowering *l, satu_block_layers *all) {
  const satu_block_layer pair[2] = {all->layers[0], all->layers[1]};
  if (all->count != 2 || !layers_is_bare(l, &pair[0]) || !layers_is_bare(l, &pair[1]) ||
      !satu_same_shape(pair[0].epilogue.operand, pair[1].epilogue.operand))
    return;
  for (int gate = 0, kept = l->taken_count; gate < 2; gate++, satu_give_back(l, kept)) {
    satu_block_layer down;
    bool gelu;
    if (!layers_take_gated(l, &pair[gate], &pair[1 - gate], &down, &gelu)) continue;
    *all = (satu_block_layers){.norm = all->norm,
                               .gated = true,
                               .gelu = gelu,
                               .gate = pair[gate],
                               .up = pair[1 - gate],
                               .layers = {down},
                               .count = 1};
    return;
  }
}

// A norm joins the step if the step's layers are all that read it.
static bool layers_take_all(satu_lowering *l, satu_block_layers *all) {
  const satu_bound_node *first = l->node;
  int input = first->node->in[0];
  if (first->view.op->id == SATU_OP_RMS_NORM) {
    all->norm = SATU_PARAMS(&first->view, satu_row_norm_params);
    satu_take(l, first);
    input = first->node->out[0];
    first = satu_ready_readers(l, input).nodes[0];
  }
  if (!layers_describe(l, first, all->layers) || first->node->in[0] != input) return false;
  satu_take(l, first);
  layers_take_siblings(l, input, all);
  if (all->norm &&
      (l->partition->readers[input] != all->count || all->norm->depth != all->layers->weights.matrix.depth))
    return false;
  layers_try_gated(l, all);
  return true;
}

satu_status satu_lower_block_layers(satu_lowering *l, satu_error *err) {
  const satu_bound_node *start = l->node;
  satu_block_layers all = {.count = 1};
  if (!layers_take_all(l, &all)) {
    satu_give_back(l, 0);
    return SATU_OK;
  }
  satu_reads reads = {{start->node->in[0]}, 1};
  if (all.norm) satu_add_read(&reads, start->node->in[1]);
  // An epilogue among siblings could read what another of them has yet to write.
  if (all.count == 1) SATU_TRY(satu_extend_epilogue(l, &all.layers[0].epilogue, true, &reads, err));
  if (all.gated) {
    SATU_TRY(satu_pack_block_weights(l, &all.gate.weights, err));
    SATU_TRY(satu_pack_block_weights(l, &all.up.weights, err));
  }
  for (int i = 0; i < all.count && !all.layers[i].weights.packed; i++)
    SATU_TRY(satu_pack_block_weights(l, &all.layers[i].weights, err));
  return satu_add_block_step(l, &all, &reads, err);
}
