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

// A pool leaves its pads out, as a maximum does the lowest value. Each window must still hold a pixel.
static bool pads_suit_maximum(const satu_graph *graph, const satu_node *pool, const satu_node *pad,
                              const int32_t amounts[4]) {
  const satu_window_options *window = SATU_NODE_OPTIONS(pool, satu_window_options);
  const satu_operand *fill = pad->in[2] == SATU_NONE ? NULL : &graph->values[pad->in[2]].operand;
  if (!fill || !fill->data || satu_elements(fill) != 1 || window->padding != SATU_PADDING_VALID ||
      window->y.extra_before || window->y.extra_after || window->x.extra_before || window->x.extra_after ||
      satu_max(amounts[0], amounts[1]) >= window->y.kernel || satu_max(amounts[2], amounts[3]) >= window->x.kernel)
    return false;
  if (fill->type == SATU_FLOAT32) return satu_read_f32(fill->data, 0) == -__builtin_inff();
  return fill->type == SATU_INT8 && satu_integer_at(fill, 0) == INT8_MIN;
}

satu_status satu_fold_pads(satu_module *module, satu_graph *graph, satu_error *err) {
  for (satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    const bool pools = node->op->id == SATU_OP_MAX_POOL_2D;
    if (node->op->id != SATU_OP_CONV_2D && node->op->id != SATU_OP_DEPTHWISE_CONV_2D && !pools) continue;
    const satu_node *pad = satu_graph_producer(graph, node->in[0], pools ? SATU_OP_PADV2 : SATU_OP_PAD);
    int32_t amounts[4];
    if (!pad || !pads_are_spatial(&graph->values[pad->in[1]].operand, amounts)) continue;
    // A third input is a value to pad with.
    if (pools ? !pads_suit_maximum(graph, node, pad, amounts) : pad->in[2] != SATU_NONE) continue;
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
