#include "runtime/inspect/placed.h"

#include "runtime/run/session.h"

static satu_status placed_list_segment(const satu_plan *plan, int index, satu_placement_fn *visit, void *context,
                                       satu_error *err) {
  const satu_segment *segment = &plan->schedule->segments[index];
  const satu_segment_plan *planned = &plan->segments[index];
  const satu_bound_node **bound = satu_allocate_zeroed((size_t)(segment->end - segment->first) * sizeof(void *));
  if (!bound) return satu_no_memory(err);
  const satu_node *nodes = plan->graph->nodes + segment->first;
  for (int i = 0; planned->planned && i < planned->node_count; i++)
    bound[planned->nodes[i].node - nodes] = &planned->nodes[i];
  satu_status status = SATU_OK;
  for (int i = 0; i < segment->end - segment->first && status == SATU_OK; i++) {
    satu_error why;
    satu_placed_operator placed = {.subgraph = nodes[i].source_graph,
                                   .index = nodes[i].source_index,
                                   .name = nodes[i].name,
                                   .backend = SATU_RUNTIME_NAME};
    if (bound[i]) {
      satu_explain_backend(plan, bound[i], &why);
      placed.backend = plan->session->model->backends[bound[i]->backend].name;
    }
    placed.why = bound[i]                                          ? why.text
                 : segment->hosted                                 ? "control flow or a resource"
                 : satu_node_is_derived(plan->schedule, &nodes[i]) ? "evaluated while planning"
                 : planned->planned                                ? "its outputs are empty"
                                                                   : "placed in the run, when its shapes are known";
    status = visit(context, &placed, err);
  }
  satu_free((void *)bound);
  return status;
}

satu_status satu_session_list_placement(const satu_session *session, satu_placement_fn *visit, void *context,
                                        satu_error *err) {
  for (int i = 0; i < satu_session_plan_count(session); i++) {
    const satu_plan *plan = satu_session_plan(session, i);
    for (int segment = 0; plan && segment < plan->schedule->segment_count; segment++)
      SATU_TRY(placed_list_segment(plan, segment, visit, context, err));
  }
  return SATU_OK;
}
