#include "graph/constants.h"
#include "graph/view.h"
#include "graph/work.h"
#include "passes/passes.h"

static bool fold_has_constant_inputs(const satu_graph *graph, const satu_node *node) {
  if (!satu_node_is_pure(node)) return false;
  for (int i = 0; i < node->in_count; i++)
    if (node->in[i] != SATU_NONE &&
        (!satu_value_constant(&graph->values[node->in[i]]) || graph->values[node->in[i]].slot != SATU_NONE))
      return false;
  for (int i = 0; i < node->out_count; i++)
    if (graph->values[node->out[i]].updated || graph->values[node->out[i]].unsupported) return false;
  return true;
}

// Widening int4 to float is the most that weights need. A FILL of megabytes is better left in the arena, and so is
// whatever would make opening the model cost out of proportion to its size.
static bool fold_admit(satu_module *module, const satu_op_view *view) {
  enum { MOST_GROWTH = 8, ALWAYS_BYTES = 64 << 10 };
  uint64_t read = 0, written = 0;
  for (int i = 0; i < view->in_count; i++) read += satu_bytes(&view->in[i]);
  for (int i = 0; i < view->out_count; i++) written += satu_bytes(&view->out[i]);
  return written <= MOST_GROWTH * read + ALWAYS_BYTES &&
         satu_module_afford(module, (double)(read + written) + satu_run_work(view));
}

// A node that fails stays, and is reported when it is checked or run.
static satu_status fold_node(satu_module *module, satu_graph *graph, satu_node *node, satu_region *work,
                             satu_error *err) {
  satu_op_view view;
  SATU_TRY(satu_node_view(node, satu_graph_operand, graph, work, &view, err));
  if (!satu_module_afford_inference(module, graph, node, &view)) return SATU_OK;
  if (satu_op_infer(&view, NULL) != SATU_OK || !fold_admit(module, &view)) return SATU_OK;
  void **outputs = SATU_TAKE(work, void *, (size_t)node->out_count);
  if (!outputs) return satu_no_memory(err);
  for (int i = 0; i < node->out_count; i++) {
    outputs[i] = satu_region_take(&module->region, satu_bytes(&view.out[i]), 1);
    if (!outputs[i]) return satu_no_memory(err);
  }
  if (satu_view_evaluate(&view, outputs, NULL) != SATU_OK) return SATU_OK;
  for (int i = 0; i < node->out_count; i++) {
    view.out[i].data = outputs[i];
    graph->values[node->out[i]].operand = view.out[i];
  }
  node->dead = true;
  return satu_page_folded_constant(module, graph, node, err);
}

satu_status satu_fold_constants(satu_module *module, satu_graph *graph, satu_error *err) {
  satu_region work = {0};
  satu_status status = SATU_OK;
  for (int i = 0; i < graph->node_count && status == SATU_OK; i++) {
    satu_region_reset(&work);
    if (fold_has_constant_inputs(graph, &graph->nodes[i]))
      status = fold_node(module, graph, &graph->nodes[i], &work, err);
  }
  satu_region_free(&work);
  satu_graph_tidy(graph);
  return status;
}
