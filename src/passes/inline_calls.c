#include "ops/control/control.h"
#include "passes/passes.h"

static bool inline_is_call(const satu_node *node) {
  return node->op && !node->problem && (node->op->id == SATU_OP_CALL || node->op->id == SATU_OP_STABLEHLO_COMPOSITE);
}

static void inline_shift(int *to, const int *from, int count, int shift) {
  for (int i = 0; i < count; i++) to[i] = from[i] == SATU_NONE ? SATU_NONE : from[i] + shift;
}

// Appends a copy of the node, whose values lie `shift` further on in this graph.
static satu_status inline_copy_node(satu_module *module, satu_graph *graph, const satu_node *original, int shift,
                                    satu_error *err) {
  satu_node *node;
  SATU_TRY(satu_graph_copy_node(module, graph, original, &node, err));
  node->intermediates = SATU_TAKE(&module->region, int, (size_t)node->intermediate_count);
  if (!node->intermediates) return satu_no_memory(err);
  inline_shift(node->in, original->in, node->in_count, shift);
  inline_shift(node->out, original->out, node->out_count, shift);
  inline_shift(node->intermediates, original->intermediates, node->intermediate_count, shift);
  return SATU_OK;
}

// The copies at the borders let each side keep its own quantization. Most are removed next.
static satu_status inline_call(satu_module *module, satu_graph *graph, const satu_node *call, satu_error *err) {
  const satu_graph *callee = &module->graphs[SATU_NODE_OPTIONS(call, satu_call_options)->graphs[0]];
  const int shift = graph->value_count;
  for (int i = 0; i < callee->value_count; i++) {
    int added;
    SATU_TRY(satu_graph_add_value(module, graph, &callee->values[i].operand, &added, err));
    graph->values[added] = callee->values[i];
    graph->values[added].replacement = SATU_NONE;
  }
  for (int i = call->in_count - 1; i >= 0; i--) { // A tensor that is listed twice takes the later argument.
    const int input = callee->inputs[i].value + shift;
    if (graph->values[input].input)
      SATU_TRY(satu_graph_add_unary(module, graph, SATU_OP_IDENTITY, call, call->in[i], input, err));
    graph->values[input].input = false;
  }
  for (int i = 0; i < callee->node_count; i++) SATU_TRY(inline_copy_node(module, graph, &callee->nodes[i], shift, err));
  for (int i = 0; i < call->out_count; i++)
    SATU_TRY(satu_graph_add_unary(module, graph, SATU_OP_IDENTITY, call, callee->outputs[i].value + shift, call->out[i],
                                  err));
  return SATU_OK;
}

satu_status satu_inline_calls(satu_module *module, satu_graph *graph, satu_error *err) {
  const satu_node *nodes = graph->nodes;
  const int count = graph->node_count;
  bool any = false;
  for (int i = 0; i < count; i++) any |= inline_is_call(&nodes[i]);
  if (!any) return SATU_OK;
  graph->nodes = NULL;
  graph->node_count = 0;
  for (const satu_node *node = nodes; node < nodes + count; node++)
    SATU_TRY(inline_is_call(node) ? inline_call(module, graph, node, err)
                                  : inline_copy_node(module, graph, node, 0, err));
  satu_graph_tidy(graph);
  return SATU_OK;
}
