// A layout operator copies stored values, which is wrong if the file quantizes its output unlike its input. This pass
// puts a QUANTIZE beside it, so that the operator itself sees one quantization. Forms that QUANTIZE cannot convert
// (4-bit and per-channel tensors) are left for the operator to refuse.
#include "ops/check.h"
#include "passes/passes.h"

static bool requantize_is_needed(const satu_graph *graph, int from, int to) {
  const satu_operand *a = &graph->values[from].operand, *b = &graph->values[to].operand;
  const bool convertible = a->type == b->type && (SATU_SET(a->type) & (SATU_I8 | SATU_U8 | SATU_I16)) &&
                           a->quant.count == 1 && b->quant.count == 1;
  return convertible && !satu_quantized_alike(a, b);
}

// Adds a value with the shape of `shaped` and the quantization of `quantized`.
static satu_status requantize_add_value(satu_module *module, satu_graph *graph, int shaped, int quantized, int *added,
                                        satu_error *err) {
  satu_operand operand = graph->values[shaped].operand;
  operand.quant = graph->values[quantized].operand.quant;
  operand.data = NULL;
  return satu_graph_add_value(module, graph, &operand, added, err);
}

// With one source, the operator works in the source's quantization and each output is converted.
static satu_status requantize_outputs(satu_module *module, satu_graph *graph, const satu_node *node, int source,
                                      satu_error *err) {
  for (int *out = node->out; out < node->out + node->out_count; out++) {
    const int result = *out;
    if (!requantize_is_needed(graph, source, result)) continue;
    SATU_TRY(requantize_add_value(module, graph, result, source, out, err));
    SATU_TRY(satu_graph_add_unary(module, graph, SATU_OP_QUANTIZE, node, *out, result, err));
  }
  return SATU_OK;
}

// With several, each is converted to the quantization of the one output.
static satu_status requantize_inputs(satu_module *module, satu_graph *graph, const satu_node *node, satu_error *err) {
  for (int i = 0; i < node->in_count; i++) {
    const int source = node->in[i];
    if (!(node->op->moved_inputs & SATU_IN(i)) || source == SATU_NONE) continue;
    if (!requantize_is_needed(graph, source, node->out[0])) continue;
    SATU_TRY(requantize_add_value(module, graph, source, node->out[0], &node->in[i], err));
    SATU_TRY(satu_graph_add_unary(module, graph, SATU_OP_QUANTIZE, node, source, node->in[i], err));
  }
  return SATU_OK;
}

satu_status satu_requantize_moves(satu_module *module, satu_graph *graph, satu_error *err) {
  const int count = graph->node_count;
  for (int n = 0; n < count; n++) {
    const satu_node node = graph->nodes[n]; // A copy, since adding nodes moves the array. It shares the edges.
    const unsigned moved = node.op && !node.problem ? node.op->moved_inputs : 0;
    if (__builtin_popcount(moved) == 1)
      SATU_TRY(requantize_outputs(module, graph, &node, node.in[__builtin_ctz(moved)], err));
    else if (moved != 0)
      SATU_TRY(requantize_inputs(module, graph, &node, err));
  }
  return graph->node_count == count ? SATU_OK : satu_graph_sort(module, graph, err);
}
