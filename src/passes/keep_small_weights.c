// A weight-only model dequantizes each constant before its layer reads it. Folding that would make the model four to
// eight times as large in memory, so fully connected layers and embeddings read the integers instead. Their results
// stay the same.
#include "ops/check.h"
#include "ops/nn/conv.h"
#include "passes/passes.h"

// The constant behind a value, if that dequantizes a large matrix with no zero point and at most a scale for each row.
static int small_weights_behind(const satu_graph *graph, int value) {
  enum { FEWEST_WEIGHTS = 1 << 16 };
  const satu_node *node = value == SATU_NONE ? NULL : satu_graph_producer(graph, value, SATU_OP_DEQUANTIZE);
  if (!node || node->problem || graph->values[value].operand.type != SATU_FLOAT32 ||
      graph->values[node->in[0]].unsupported)
    return SATU_NONE;
  const satu_operand *x = &graph->values[node->in[0]].operand;
  if (!x->data || (x->type != SATU_INT8 && x->type != SATU_INT4) || x->rank != 2 || satu_elements(x) < FEWEST_WEIGHTS ||
      x->dim[1] % 2 != 0 || satu_expect_quantized_along(x, "", 0, NULL) != SATU_OK)
    return SATU_NONE;
  return satu_is_symmetric(x) ? node->in[0] : SATU_NONE;
}

static bool small_weights_suit_layer(const satu_graph *graph, const satu_node *node) {
  return graph->values[node->in[0]].operand.type == SATU_FLOAT32 && node->out_count == 1 &&
         SATU_NODE_OPTIONS(node, satu_fully_connected_options)->weights_format == SATU_WEIGHTS_PLAIN &&
         (node->in[2] == SATU_NONE || satu_value_constant(&graph->values[node->in[2]]));
}

satu_status satu_keep_small_weights(satu_module *module, satu_graph *graph, satu_error *err) {
  if (!module->keeps_small_weights) return SATU_OK;
  for (satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    if (!node->op || node->problem) continue;
    const bool layer = node->op->id == SATU_OP_FULLY_CONNECTED && small_weights_suit_layer(graph, node);
    const bool lookup =
        node->op->id == SATU_OP_EMBEDDING_LOOKUP && graph->values[node->out[0]].operand.type == SATU_FLOAT32;
    const int stored = layer || lookup ? small_weights_behind(graph, node->in[1]) : SATU_NONE;
    if (stored == SATU_NONE) continue;
    node->in[1] = stored;
    if (layer) node->op = satu_op_get(SATU_OP_WEIGHT_ONLY_FULLY_CONNECTED);
  }
  satu_graph_tidy(graph);
  return satu_remove_dead_code(module, graph, err);
}
