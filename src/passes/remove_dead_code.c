#include "passes/passes.h"

satu_status satu_remove_dead_code(satu_module *module, satu_graph *graph, satu_error *err) {
  satu_graph_drop_unread(graph);
  return SATU_OK;
}

satu_status satu_empty_unreached_graphs(satu_module *module, satu_error *err) {
  int *order = SATU_TAKE(&module->region, int, (size_t)module->graph_count), count;
  bool *reached = SATU_TAKE(&module->region, bool, (size_t)module->graph_count);
  if (!order || !reached) return satu_no_memory(err);
  SATU_TRY(satu_module_order_graphs(module, order, &count, err));
  for (int i = 0; i < count; i++) reached[order[i]] = true;
  for (satu_graph *graph = module->graphs; graph < module->graphs + module->graph_count; graph++)
    if (!reached[graph - module->graphs])
      graph->node_count = graph->value_count = graph->input_count = graph->output_count = 0;
  return SATU_OK;
}
