#include <math.h>

#include "ops/activation.h"
#include "passes/passes.h"

// A constant of higher rank could raise the rank of the result.
static bool swish_is_scalar(const satu_graph *graph, int value, float wanted) {
  const satu_operand *x = &graph->values[value].operand;
  return x->data && x->type == SATU_FLOAT32 && x->rank == 0 &&
         fabsf(satu_read_f32(x->data, 0) - wanted) <= 1e-6F * wanted;
}

// The binary node that makes the value, if it is this operator with this activation.
static const satu_node *swish_binary(const satu_graph *graph, int value, satu_op_id id, satu_activation activation) {
  const satu_node *node = satu_graph_producer(graph, value, id);
  return node && satu_fused_activation(&node->options) == activation ? node : NULL;
}

// The other operand of a node that has the given scalar as one, or SATU_NONE.
static int swish_beside_scalar(const satu_graph *graph, const satu_node *node, float scalar) {
  for (int side = 0; node && side < 2; side++)
    if (swish_is_scalar(graph, node->in[side], scalar)) return node->in[1 - side];
  return SATU_NONE;
}

static int swish_without_sixth(const satu_graph *graph, int value) {
  const int times = swish_beside_scalar(graph, swish_binary(graph, value, SATU_OP_MUL, SATU_ACTIVATION_NONE), 1.0F / 6);
  const satu_node *over = swish_binary(graph, value, SATU_OP_DIV, SATU_ACTIVATION_NONE);
  return over && swish_is_scalar(graph, over->in[1], 6) ? over->in[0] : times;
}

// Whether `gate` is relu6(x + 3).
static bool swish_is_ramp(const satu_graph *graph, int gate, int x) {
  return x != SATU_NONE &&
         swish_beside_scalar(graph, swish_binary(graph, gate, SATU_OP_ADD, SATU_ACTIVATION_RELU6), 3) == x;
}

// Finds x in x * logistic(x), or in the product of x, relu6(x + 3) and 1/6 in any order.
static int swish_match(const satu_graph *graph, int result, satu_op_id *id) {
  const int unscaled = swish_without_sixth(graph, result);
  const satu_node *product =
      swish_binary(graph, unscaled != SATU_NONE ? unscaled : result, SATU_OP_MUL, SATU_ACTIVATION_NONE);
  for (int side = 0; product && side < 2; side++) {
    const int x = product->in[side], gate = product->in[1 - side];
    *id = SATU_OP_HARD_SWISH;
    if (swish_is_ramp(graph, unscaled != SATU_NONE ? gate : swish_without_sixth(graph, gate), x)) return x;
    if (unscaled != SATU_NONE) continue;
    if (swish_is_ramp(graph, gate, swish_without_sixth(graph, x))) return swish_without_sixth(graph, x);
    const satu_node *logistic = satu_graph_producer(graph, gate, SATU_OP_LOGISTIC);
    *id = SATU_OP_SWISH;
    if (logistic && logistic->in[0] == x) return x;
  }
  return SATU_NONE;
}

satu_status satu_find_swishes(satu_module *module, satu_graph *graph, satu_error *err) {
  for (satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    if (node->out_count != 1 || graph->values[node->out[0]].operand.type != SATU_FLOAT32) continue;
    satu_op_id id;
    const int x = swish_match(graph, node->out[0], &id);
    if (x != SATU_NONE && satu_value_steady(&graph->values[x])) satu_node_become(node, id, x, SATU_NONE);
  }
  satu_graph_tidy(graph);
  return SATU_OK;
}
