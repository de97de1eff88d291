// Every tensor between two operators is rounded, and only layers have a scale for each channel. So whatever a layer can
// do itself moves into it, and whatever is a layer in other words becomes one.
#include <math.h>

#include "graph/build.h"
#include "ops/binary/binary.h"
#include "ops/layout/gather.h"
#include "ops/nn/batch_matmul.h"
#include "ops/nn/conv.h"
#include "quantize/quantizer.h"

static const float *absorb_floats(const satu_builder *b, int value) { return b->graph->values[value].operand.data; }

// A new constant, named after the old one, whose elements the caller fills.
static float *absorb_new_constant(satu_builder *b, satu_operand shape, int *value) {
  const satu_string name = *value == SATU_NONE ? satu_string_of("") : b->graph->values[*value].name;
  float *data = satu_build_take(b, satu_elements(&shape), sizeof *data);
  shape.data = data;
  *value = satu_build_value(b, shape);
  if (b->status == SATU_OK) b->graph->values[*value].name = name;
  return b->status == SATU_OK ? data : NULL;
}

// Integers have no good division.
static void absorb_divisor(satu_builder *b, satu_node *node) {
  if (!satu_is_float_constant(b->graph, node->in[1])) return;
  const satu_operand shape = satu_build_shape(b, node->in[1]);
  const float *divisors = absorb_floats(b, node->in[1]);
  for (size_t i = 0; i < satu_elements(&shape); i++)
    if (!isnormal(1 / divisors[i])) return;
  float *factors = absorb_new_constant(b, shape, &node->in[1]);
  for (size_t i = 0; factors && i < satu_elements(&shape); i++) factors[i] = 1 / divisors[i];
  const satu_op_options options = node->options;
  satu_node_become(node, SATU_OP_MUL, node->in[0], node->in[1]);
  node->options = options;
}

static void absorb_constant_product(satu_builder *b, satu_node *node) {
  const satu_batch_matmul_options options = *SATU_NODE_OPTIONS(node, satu_batch_matmul_options);
  if (!satu_is_float_constant(b->graph, node->in[1]) || options.adj_x) return;
  const satu_operand right = b->graph->values[node->in[1]].operand;
  if (right.rank < 2 || right.rank > b->graph->values[node->in[0]].operand.rank) return;
  const int64_t rows = right.dim[right.rank - (options.adj_y ? 2 : 1)];
  const int64_t depth = right.dim[right.rank - (options.adj_y ? 1 : 2)];
  if (rows * depth == 0 || satu_elements(&right) != (size_t)(rows * depth)) return;
  int *in = satu_build_take(b, 3, sizeof *in);
  float *weights =
      absorb_new_constant(b, (satu_operand){.type = SATU_FLOAT32, .rank = 2, .dim = {rows, depth}}, &node->in[1]);
  if (!in || !weights) return;
  for (int64_t i = 0; i < rows * depth; i++)
    weights[i] = ((const float *)right.data)[options.adj_y ? i : i % depth * rows + i / depth];
  satu_node_become(node, SATU_OP_FULLY_CONNECTED, node->in[0], node->in[1]);
  node->in = memcpy(in, (int[]){node->in[0], node->in[1], SATU_NONE}, 3 * sizeof *in);
  node->in_count = node->stored.input_count = 3;
  SATU_NODE_OPTIONS(node, satu_fully_connected_options)->keep_num_dims = true;
}

static int absorb_emit(satu_builder *b, satu_op_id id, satu_operand out, unsigned open_dims, int first, int second) {
  const int value = satu_build_node(b, &(satu_new_node){.id = id,
                                                        .in = (int[]){first, second},
                                                        .in_count = second == SATU_NONE ? 1 : 2,
                                                        .out = &out,
                                                        .out_count = 1,
                                                        .shaped = true});
  if (b->status == SATU_OK) b->graph->values[value].open_dims = open_dims;
  return value;
}

// GATHER's table has one scale. EMBEDDING_LOOKUP's has one for each row, but it takes only a list of int32.
static void absorb_table(satu_builder *b, int index) {
  enum { LEAST_WEIGHTS = 4096, LEAST_DEPTH = 16 };
  const satu_node node = b->source;
  const satu_gather_options *options = SATU_NODE_OPTIONS(&node, satu_gather_options);
  if (!satu_is_float_constant(b->graph, node.in[0]) || options->axis != 0 || options->batch_dims != 0) return;
  const satu_operand table = satu_build_shape(b, node.in[0]), ids = satu_build_shape(b, node.in[1]);
  const satu_operand out = satu_build_shape(b, node.out[0]);
  const unsigned open = b->graph->values[node.in[1]].open_dims;
  if (table.rank != 2 || table.dim[1] < LEAST_DEPTH || satu_elements(&table) < LEAST_WEIGHTS) return;
  satu_operand list = {.type = ids.type, .rank = 1, .dim = {(int64_t)satu_elements(&ids)}};
  int flat = absorb_emit(b, SATU_OP_RESHAPE, list, open != 0, node.in[1], satu_build_list(b, (int64_t[]){-1}, 1));
  list.type = SATU_INT32;
  if (ids.type != SATU_INT32) flat = absorb_emit(b, SATU_OP_CAST, list, open != 0, flat, SATU_NONE);
  const satu_operand found = {.type = SATU_FLOAT32, .rank = 2, .dim = {list.dim[0], table.dim[1]}};
  const int rows = absorb_emit(b, SATU_OP_EMBEDDING_LOOKUP, found, open != 0, flat, node.in[0]);
  list.dim[0] = ids.rank;
  const int leading = absorb_emit(b, SATU_OP_SHAPE, list, 0, node.in[1], SATU_NONE);
  list.dim[0] = ids.rank + 1;
  const int sizes = absorb_emit(b, SATU_OP_CONCATENATION, list, 0, leading, satu_build_list(b, &table.dim[1], 1));
  absorb_emit(b, SATU_OP_RESHAPE, out, 0, rows, sizes);
  satu_build_into(b, node.out[0]);
  b->graph->nodes[index].dead = true;
}

// The layer without an activation whose result, with its channels still last, is `value` and serves nothing else.
static satu_node *absorb_layer_before(const satu_graph *graph, int value) {
  const int64_t channels = satu_last_dim(&graph->values[value].operand);
  for (;;) {
    const satu_value *x = &graph->values[value];
    if (x->readers != 1 || x->producer == SATU_NONE || satu_last_dim(&x->operand) != channels) return NULL;
    satu_node *node = &graph->nodes[x->producer];
    if (!node->op || node->stored.aliased) return NULL;
    value = node->in[0];
    if (node->op->id == SATU_OP_RESHAPE || node->op->id == SATU_OP_EXPAND_DIMS || node->op->id == SATU_OP_IDENTITY)
      continue;
    const satu_quantizing rule = node->op->quantizing & SATU_RULE_BITS;
    if ((rule != SATU_DENSE && rule != SATU_CONVOLUTION && rule != SATU_DEPTHWISE) || node->out_count != 1) return NULL;
    const bool constant = satu_is_float_constant(graph, node->in[1]) && graph->values[node->in[1]].readers <= 1 &&
                          (node->in[2] == SATU_NONE || satu_is_float_constant(graph, node->in[2]));
    const bool plain = rule != SATU_DENSE ||
                       SATU_NODE_OPTIONS(node, satu_fully_connected_options)->weights_format == SATU_WEIGHTS_PLAIN;
    return constant && plain && *(const satu_activation *)(const void *)&node->options == SATU_ACTIVATION_NONE ? node
                                                                                                               : NULL;
  }
}

// A product or a sum with a number for each channel, as in a batch norm or a layer scale.
static void absorb_affine(satu_builder *b, satu_node *node) {
  const int side = satu_is_float_constant(b->graph, node->in[0]) ? 0 : 1, x = node->in[1 - side];
  if (!satu_is_float_constant(b->graph, node->in[side]) || !satu_is_float_activation(b->graph, x)) return;
  const satu_operand numbers = b->graph->values[node->in[side]].operand, shape = satu_build_shape(b, x);
  const size_t count = satu_elements(&numbers), channels = (size_t)satu_last_dim(&shape);
  satu_node *layer = absorb_layer_before(b->graph, x);
  if (!layer || numbers.rank > shape.rank + 1 || (count != 1 && count != channels) ||
      count != (size_t)satu_last_dim(&numbers))
    return;
  const float *given = numbers.data, *old_bias = layer->in[2] == SATU_NONE ? NULL : absorb_floats(b, layer->in[2]);
  for (size_t i = 0; i < count; i++)
    if (!(fabsf(given[i]) < SATU_BOUNDLESS)) return;
  const satu_operand filter = b->graph->values[layer->in[1]].operand;
  const bool multiplies = node->op->id == SATU_OP_MUL,
             last = (layer->op->quantizing & SATU_RULE_BITS) == SATU_DEPTHWISE;
  if (channels == 0 || channels != (size_t)(last ? satu_last_dim(&filter) : filter.dim[0])) return;
  if (old_bias && satu_elements(&b->graph->values[layer->in[2]].operand) != channels) return;
  const size_t total = satu_elements(&filter);
  float *weights = multiplies ? absorb_new_constant(b, filter, &layer->in[1]) : NULL;
  for (size_t i = 0; weights && i < total; i++)
    weights[i] = ((const float *)filter.data)[i] * given[(last ? i % channels : i / (total / channels)) % count];
  const satu_operand list = {.type = SATU_FLOAT32, .rank = 1, .dim = {(int64_t)channels}};
  float *bias = old_bias || !multiplies ? absorb_new_constant(b, list, &layer->in[2]) : NULL;
  for (size_t i = 0; bias && i < channels; i++)
    bias[i] = multiplies ? old_bias[i] * given[i % count] : (old_bias ? old_bias[i] : 0) + given[i % count];
  *(satu_activation *)(void *)&layer->options = SATU_NODE_OPTIONS(node, satu_binary_options)->activation;
  const bool raises = numbers.rank > shape.rank;
  satu_node_become(node, raises ? SATU_OP_EXPAND_DIMS : SATU_OP_IDENTITY, x,
                   raises ? satu_build_list(b, (int64_t[]){0}, 1) : SATU_NONE);
}

// XNNPACK's dynamic-range convolution needs a bias, and so does the correction of the mean error.
static void absorb_missing_bias(satu_builder *b, satu_node *node) {
  if (node->in[2] != SATU_NONE || !satu_is_float_constant(b->graph, node->in[1])) return;
  const satu_operand filter = satu_build_shape(b, node->in[1]);
  const int64_t channels = node->op->id == SATU_OP_CONV_2D ? filter.dim[0] : satu_last_dim(&filter);
  absorb_new_constant(b, (satu_operand){.type = SATU_FLOAT32, .rank = 1, .dim = {channels}}, &node->in[2]);
}

satu_status satu_fold_for_integers(satu_module *module, satu_graph *graph, satu_error *err) {
  satu_builder b = {.module = module, .graph = graph, .err = err};
  for (int i = 0, count = graph->node_count; i < count && b.status == SATU_OK; i++) {
    satu_node *node = &graph->nodes[i];
    b.source = *node;
    if (!node->op || node->problem || node->stored.aliased || !satu_node_is_free(graph, node)) continue;
    if (node->op->id == SATU_OP_CONV_2D || node->op->id == SATU_OP_DEPTHWISE_CONV_2D) absorb_missing_bias(&b, node);
    if (node->op->id == SATU_OP_DIV) absorb_divisor(&b, node);
    if (node->op->id == SATU_OP_BATCH_MATMUL) absorb_constant_product(&b, node);
    if (node->op->id == SATU_OP_MUL || node->op->id == SATU_OP_ADD) absorb_affine(&b, node);
    if (node->op->id == SATU_OP_GATHER) absorb_table(&b, i); // Which moves the nodes.
  }
  satu_region_free(&b.work);
  return b.status == SATU_OK ? satu_graph_sort(module, graph, err) : b.status;
}
