#include "ops/nn/window.h"
#include "passes/passes.h"

// Reads constant paddings that touch only the height and width of an NHWC tensor: top, bottom, left, right.
static bool pads_are_spatial(const satu_operand *paddings, int32_t amounts[4]) {
  enum { MOST_PADDING = 1 << 16 };
  if (!paddings->data || (paddings->type != SATU_INT32 && paddings->type != SATU_INT64) || paddings->rank != 2 ||
      paddings->dim[0] != 4 || paddings->dim[1] != 2)
    return false;
  for (size_t i = 0; i < 8; i++) {
    const int64_t amount = satu_integer_at(paddings, i);
    const bool spatial = i >= 2 && i < 6;
    if (amount < 0 || amount > (spatial ? MOST_PADDING : 0)) return false;
    if (spatial) amounts[i - 2] = (int32_t)amount;
  }
  return true;
}

satu_status satu_fold_pads(satu_module *module, satu_graph *graph, satu_error *err) {
  for (satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    if (node->op->id != SATU_OP_CONV_2D && node->op->id != SATU_OP_DEPTHWISE_CONV_2D) continue;
    const satu_node *pad = satu_graph_producer(graph, node->in[0], SATU_OP_PAD);
    int32_t amounts[4];
    // A third input is a value to pad with.
    if (!pad || pad->in[2] != SATU_NONE || !pads_are_spatial(&graph->values[pad->in[1]].operand, amounts)) continue;
    const satu_value *plain = &graph->values[pad->in[0]], *padded = &graph->values[pad->out[0]];
    if (!satu_value_steady(plain) || !satu_value_steady(padded) ||
        !satu_same_encoding(&plain->operand, &padded->operand))
      continue;
    satu_window_options *window = SATU_NODE_OPTIONS(node, satu_window_options);
    window->y.extra_before += amounts[0];
    window->y.extra_after += amounts[1];
    window->x.extra_before += amounts[2];
    window->x.extra_after += amounts[3];
    node->in[0] = pad->in[0];
  }
  satu_graph_tidy(graph);
  return SATU_OK;
}
