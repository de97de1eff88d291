#include "graph/survey.h"
#include "passes/passes.h"

satu_status satu_resolve_file(satu_module *module, int first_graph, satu_error *err) {
  satu_resource_names resources = {0};
  for (int i = first_graph; i < module->graph_count; i++) {
    satu_status status = satu_expand_constants(module, &module->graphs[i], err);
    if (status == SATU_OK) status = satu_resolve_state(module, &module->graphs[i], &resources, err);
    if (status != SATU_OK) return i == first_graph ? status : satu_wrap(err, status, "subgraph %d: ", i - first_graph);
  }
  for (int i = first_graph; i < module->graph_count; i++) SATU_TRY(satu_graph_verify(module, &module->graphs[i], err));
  return SATU_OK;
}

typedef struct {
  int *graphs, count;
} pipeline_order;

static satu_status pipeline_run(satu_module *module, const pipeline_order *order, satu_pass *const *passes,
                                satu_error *err) {
  for (int i = 0; i < order->count; i++) {
    satu_graph *graph = &module->graphs[order->graphs[i]];
    for (satu_pass *const *pass = passes; *pass; pass++) {
      SATU_TRY((*pass)(module, graph, err));
#ifndef NDEBUG
      SATU_TRY(satu_graph_verify(module, graph, err));
#endif
    }
  }
  return SATU_OK;
}

static satu_status pipeline_compile(satu_module *module, satu_pass *const *improve, satu_error *err) {
  static satu_pass *const simplify[] = {satu_inline_calls,      satu_widen_halves,     satu_normalize_filters,
                                        satu_remove_identities, satu_requantize_moves, satu_keep_small_weights,
                                        satu_fold_constants,    satu_remove_dead_code, NULL};
  for (int i = 0; i < module->entry_count; i++) module->graphs[module->entries[i].graph].entry = true;
  SATU_TRY(satu_fuse_caches(module, err));
  pipeline_order order = {SATU_TAKE(&module->region, int, (size_t)module->graph_count), 0};
  if (!order.graphs) return satu_no_memory(err);
  SATU_TRY(satu_module_order_graphs(module, order.graphs, &order.count, err));
  SATU_TRY(pipeline_run(module, &order, simplify, err));
  SATU_TRY(satu_module_order_graphs(module, order.graphs, &order.count, err)); // Inlined graphs drop out.
  SATU_TRY(satu_survey(module, order.graphs, order.count, err));
  if (module->blocker_count > 0) return SATU_OK;
  SATU_TRY(satu_module_order_graphs(module, order.graphs, &order.count, err)); // So do those of blocked entries.
  return pipeline_run(module, &order, improve, err);
}

satu_status satu_optimize(satu_module *module, satu_error *err) {
  static satu_pass *const improve[] = {
      satu_order_nodes, satu_find_list_stores,
      // A transpose sinks more easily through a swish that is one node.
      satu_fold_activations, satu_find_swishes, satu_fold_pads, satu_remove_dead_code, satu_sink_reshapes,
      satu_cancel_transposes, satu_fold_constants, satu_remove_dead_code, satu_fold_pads, satu_fold_activations,
      satu_find_swishes, satu_remove_dead_code, satu_fold_softmax_scales, satu_order_nodes, satu_isolate_outputs, NULL};
  return pipeline_compile(module, improve, err);
}

satu_status satu_simplify(satu_module *module, satu_error *err) {
  return pipeline_compile(module, (satu_pass *const[]){satu_isolate_outputs, NULL}, err);
}

satu_status satu_streamline(satu_module *module, satu_error *err) {
  static satu_pass *const improve[] = {satu_cancel_transposes, satu_fold_constants, satu_remove_dead_code,
                                       satu_fold_activations, NULL};
  return pipeline_compile(module, improve, err);
}
