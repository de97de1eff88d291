// An activation or a scale that follows a reshape moves in front of it, where it meets the layer that can take it in.
#include "passes/passes.h"

// A constant of higher rank could raise the rank of the result.
static bool sink_takes_any_shape(const satu_graph *graph, const satu_node *node) {
  if (!(node->op->flags & SATU_ELEMENTWISE) || node->in_count > 2 || !satu_node_is_free(graph, node)) return false;
  const satu_operand *in = &graph->values[node->in[0]].operand, *out = &graph->values[node->out[0]].operand;
  const satu_operand *other = node->in_count == 2 ? &graph->values[node->in[1]].operand : NULL;
  return in->type == out->type && in->quant.count <= 1 && out->quant.count <= 1 &&
         (!other || (other->data && other->rank == 0));
}

// The two trade places in the order, so each still follows all that it reads.
static void sink_swap(satu_graph *graph, satu_node *reshape, satu_node *map) {
  const int source = reshape->in[0], between = reshape->out[0], result = map->out[0];
  satu_value *value = &graph->values[between];
  value->operand = graph->values[result].operand;
  satu_copy_shape(&value->operand, &graph->values[source].operand);
  map->in[0] = source;
  map->out[0] = reshape->in[0] = between;
  reshape->out[0] = result;
  const satu_node first = *reshape;
  *reshape = *map;
  *map = first;
}

satu_status satu_sink_reshapes(satu_module *module, satu_graph *graph, satu_error *err) {
  for (satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    if (!sink_takes_any_shape(graph, node) || graph->values[node->in[0]].readers != 1) continue;
    satu_node *reshape = satu_graph_producer(graph, node->in[0], SATU_OP_RESHAPE);
    if (reshape && satu_node_is_free(graph, reshape)) sink_swap(graph, reshape, node);
  }
  satu_graph_tidy(graph);
  return SATU_OK;
}
