// Operators that have no code for float16 or bfloat16 compute in float32, between two CASTs. Those that follow them
// stay in float32 too, so a network of such layers is converted once at each end and runs on the tuned kernels.
// A module that `keeps_halves` saves memory instead: each such operator has its own CASTs, right before and after it.
#include "graph/build.h"
#include "ops/nn/conv.h"
#include "passes/passes.h"

typedef struct {
  int wide;      // The same value in float32, or 0 if there is none yet.
  bool computed; // That is the original, and the half is rounded from it.
} widened_value;

static bool widen_is_half(const satu_graph *graph, int value) {
  return value != SATU_NONE && (SATU_SET(graph->values[value].operand.type) & (SATU_F16 | SATU_BF16));
}

// A float32 layer can read constant 16-bit weights as they are, at half the memory.
static bool widen_spares_weights(const satu_module *module, const satu_graph *graph, const satu_node *node) {
  if (!module->keeps_small_weights || node->op->id != SATU_OP_FULLY_CONNECTED) return false;
  const satu_value *values = graph->values, *bias = node->in[2] == SATU_NONE ? NULL : &values[node->in[2]];
  return values[node->in[0]].operand.type == SATU_FLOAT32 && values[node->out[0]].operand.type == SATU_FLOAT32 &&
         satu_value_constant(&values[node->in[1]]) &&
         (!bias || (bias->operand.type == SATU_FLOAT32 && satu_value_constant(bias))) &&
         SATU_NODE_OPTIONS(node, satu_fully_connected_options)->weights_format == SATU_WEIGHTS_PLAIN;
}

static bool widen_wanted(const satu_graph *graph, const satu_node *node, const widened_value *values) {
  const satu_op *op = node->op;
  if (op->id == SATU_OP_REGISTERED || op->id == SATU_OP_BITCAST || op->id == SATU_OP_CAST ||
      !satu_op_run_for(op, SATU_FLOAT32) || !satu_node_is_free(graph, node))
    return false;
  bool wanted = false;
  for (int i = 0; i < node->in_count + node->out_count; i++) {
    const int value = i < node->in_count ? node->in[i] : node->out[i - node->in_count];
    if (value != SATU_NONE && graph->values[value].unsupported) return false;
    if (i < node->in_count && widen_is_half(graph, value))
      wanted |= values[value].computed || !satu_op_run_for(op, (satu_family)graph->values[value].operand.type);
  }
  return wanted;
}

static int widen_add_value(satu_builder *b, int half) {
  satu_operand shape = satu_build_shape(b, half);
  shape.type = SATU_FLOAT32;
  const int wide = satu_build_value(b, shape);
  if (b->status == SATU_OK) b->graph->values[wide].open_dims = b->graph->values[half].open_dims;
  return wide;
}

static void widen_add_cast(satu_builder *b, int from, int to) {
  if (b->status == SATU_OK)
    b->status = satu_graph_add_unary(b->module, b->graph, SATU_OP_CAST, &b->source, from, to, b->err);
}

// The node's lists of inputs and outputs stay where they are while nodes are added.
static void widen_node(satu_builder *b, widened_value *values) {
  for (int *in = b->source.in; in < b->source.in + b->source.in_count; in++) {
    if (!widen_is_half(b->graph, *in)) continue;
    if (!values[*in].wide || b->module->keeps_halves)
      widen_add_cast(b, *in, values[*in].wide = widen_add_value(b, *in));
    *in = values[*in].wide;
  }
  for (int *out = b->source.out; out < b->source.out + b->source.out_count; out++) {
    if (!widen_is_half(b->graph, *out)) continue;
    values[*out] = (widened_value){.wide = widen_add_value(b, *out), .computed = !b->module->keeps_halves};
    widen_add_cast(b, values[*out].wide, *out);
    *out = values[*out].wide;
  }
}

// The casts were appended in the order of their nodes, whose inputs they make or whose outputs they read.
static satu_status widen_put_casts_beside(satu_builder *b, int count, const int *cast_ends) {
  satu_graph *graph = b->graph;
  satu_node *ordered = SATU_TAKE(&b->work, satu_node, (size_t)graph->node_count), *next = ordered;
  if (!ordered) return satu_no_memory(b->err);
  for (int i = 0, cast = count; i < count; i++) {
    while (cast < cast_ends[i] && widen_is_half(graph, graph->nodes[cast].in[0])) *next++ = graph->nodes[cast++];
    *next++ = graph->nodes[i];
    while (cast < cast_ends[i]) *next++ = graph->nodes[cast++];
  }
  memcpy(graph->nodes, ordered, (size_t)graph->node_count * sizeof *ordered);
  return SATU_OK;
}

// What only converts or measures a half takes the float32 that it was rounded from.
static void widen_reader(satu_graph *graph, satu_node *node, const widened_value *values) {
  const satu_op_id id = node->op->id;
  if ((id != SATU_OP_CAST && id != SATU_OP_DEQUANTIZE && id != SATU_OP_SHAPE) || !values[node->in[0]].computed) return;
  const bool copies = id != SATU_OP_SHAPE && graph->values[node->out[0]].operand.type == SATU_FLOAT32;
  if (copies) satu_node_become(node, SATU_OP_IDENTITY, values[node->in[0]].wide, SATU_NONE);
  if (!copies && id != SATU_OP_DEQUANTIZE) node->in[0] = values[node->in[0]].wide;
}

satu_status satu_widen_halves(satu_module *module, satu_graph *graph, satu_error *err) {
  const int value_count = graph->value_count;
  satu_builder b = {.module = module, .graph = graph, .err = err};
  widened_value *values = SATU_TAKE(&b.work, widened_value, (size_t)value_count);
  const int count = graph->node_count;
  int *cast_ends = SATU_TAKE(&b.work, int, (size_t)count);
  if (!values || !cast_ends) b.status = satu_no_memory(err);
  for (int i = 0; i < count && b.status == SATU_OK; i++) {
    b.source = graph->nodes[i];
    if (!b.source.op || b.source.problem) continue;
    widen_reader(graph, &graph->nodes[i], values);
    if (widen_wanted(graph, &graph->nodes[i], values) && !widen_spares_weights(module, graph, &graph->nodes[i]))
      widen_node(&b, values);
    cast_ends[i] = graph->node_count;
  }
  if (b.status == SATU_OK && module->keeps_halves) b.status = widen_put_casts_beside(&b, count, cast_ends);
  satu_region_free(&b.work);
  return b.status == SATU_OK && graph->value_count > value_count ? satu_graph_sort(module, graph, err) : b.status;
}
