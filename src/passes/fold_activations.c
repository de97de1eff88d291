#include "ops/activation.h"
#include "passes/passes.h"

static satu_activation activation_of_node(const satu_node *node) {
  switch (node->op->id) {
    case SATU_OP_RELU: return SATU_ACTIVATION_RELU;
    case SATU_OP_RELU6: return SATU_ACTIVATION_RELU6;
    case SATU_OP_RELU_N1_TO_1: return SATU_ACTIVATION_RELU_N1_TO_1;
    default: return SATU_ACTIVATION_NONE;
  }
}

satu_status satu_fold_activations(satu_module *module, satu_graph *graph, satu_error *err) {
  for (satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    const satu_activation activation = activation_of_node(node);
    if (activation == SATU_ACTIVATION_NONE) continue;
    const satu_value *between = &graph->values[node->in[0]];
    // With other scales on its two sides, the activation also rescales.
    if (between->producer == SATU_NONE || between->readers != 1 ||
        !satu_same_encoding(&between->operand, &graph->values[node->out[0]].operand))
      continue;
    satu_node *before = &graph->nodes[between->producer];
    if (before->dead || !(before->op->flags & SATU_HAS_ACTIVATION) || before->out[0] != node->in[0] ||
        satu_fused_activation(&before->options) != SATU_ACTIVATION_NONE)
      continue;
    satu_fuse_activation(&before->options, activation);
    before->out[0] = node->out[0];
    node->dead = true;
  }
  satu_graph_tidy(graph);
  return SATU_OK;
}
