// Brings filters into the form that the tuned kernels and the gradients take, with a node that is folded if the filter
// is constant: TensorFlow's order of axes becomes the builtin one, and ONE's int16 weights for floats become floats.
#include "graph/build.h"
#include "ops/check.h"
#include "ops/nn/conv.h"
#include "passes/passes.h"

// The shapes are left to the survey, since the filter's is only a hint so far.
static int filter_add_node(satu_builder *b, satu_op_id id, int filter, int second) {
  satu_operand out = satu_build_shape(b, filter);
  out.type = SATU_FLOAT32;
  out.quant = (satu_quant){0};
  const int in[] = {filter, second};
  return satu_build_node(
      b, &(satu_new_node){
             .id = id, .in = in, .in_count = second == SATU_NONE ? 1 : 2, .out = &out, .out_count = 1, .shaped = true});
}

static void filter_reorder(satu_builder *b, int index) {
  const satu_node node = b->source;
  const satu_op *builtin = satu_op_get(satu_builtin_conv(node.op->id));
  const satu_window_options *options = SATU_NODE_OPTIONS(&node, satu_window_options);
  const satu_operand filter = b->graph->values[node.in[1]].operand;
  const bool transposed = builtin->id == SATU_OP_TRANSPOSE_CONV, depthwise = builtin->id == SATU_OP_DEPTHWISE_CONV_2D;
  const bool dilated = options->y.dilation != 1 || options->x.dilation != 1;
  if (filter.type != SATU_FLOAT32 || filter.rank != 4 || (transposed && dilated)) return;
  if (depthwise && b->graph->values[node.in[1]].open_dims) return;
  const int64_t merged[] = {1, filter.dim[0], filter.dim[1], -1},
                order[] = {transposed ? 2 : 3, 0, 1, transposed ? 3 : 2};
  const int list = satu_build_list(b, depthwise ? merged : order, 4);
  const int ordered = filter_add_node(b, depthwise ? SATU_OP_RESHAPE : SATU_OP_TRANSPOSE, node.in[1], list);
  int *in = satu_build_take(b, (size_t)builtin->max_inputs, sizeof *in);
  if (!in) return;
  for (int i = 0; i < builtin->max_inputs; i++) in[i] = i == 1 ? ordered : i < node.in_count ? node.in[i] : SATU_NONE;
  b->graph->nodes[index].op = builtin;
  b->graph->nodes[index].stored = (satu_stored_operator){0};
  b->graph->nodes[index].in = in;
  b->graph->nodes[index].in_count = builtin->max_inputs;
}

static bool filter_is_int16_for_floats(const satu_graph *graph, const satu_node *node) {
  const satu_op_id id = node->op->id;
  if (id != SATU_OP_CONV_2D && id != SATU_OP_DEPTHWISE_CONV_2D && id != SATU_OP_FULLY_CONNECTED) return false;
  return graph->values[node->in[1]].operand.type == SATU_INT16 &&
         graph->values[node->in[0]].operand.type == SATU_FLOAT32;
}

satu_status satu_normalize_filters(satu_module *module, satu_graph *graph, satu_error *err) {
  const int count = graph->node_count;
  satu_builder b = {.module = module, .graph = graph, .err = err};
  for (int i = 0; i < count && b.status == SATU_OK; i++) {
    const satu_node *node = &b.source;
    b.source = graph->nodes[i];
    if (!node->op || node->problem) continue;
    if (satu_builtin_conv(node->op->id) != node->op->id) filter_reorder(&b, i);
    if (filter_is_int16_for_floats(graph, node))
      node->in[1] = filter_add_node(&b, SATU_OP_DEQUANTIZE, node->in[1], SATU_NONE);
  }
  satu_region_free(&b.work);
  return b.status == SATU_OK && graph->node_count > count ? satu_graph_sort(module, graph, err) : b.status;
}
