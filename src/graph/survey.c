#include "graph/survey.h"

#include "graph/blockers.h"
#include "graph/view.h"
#include "graph/work.h"

typedef struct {
  satu_module *module;
  satu_region work, found;
  satu_lack **next; // Where the graph's list goes on.
} surveyor;

static satu_status survey_note(surveyor *s, const satu_node *node, const char *name, const char *reason,
                               satu_error *err) {
  satu_lack *lack = SATU_TAKE(&s->found, satu_lack, 1);
  if (!node || reason != node->problem) reason = satu_region_text(&s->found, reason, strlen(reason));
  if (!lack || !reason) return satu_no_memory(err);
  *lack = (satu_lack){.node = node, .name = name, .reason = reason};
  *s->next = lack;
  s->next = &lack->next;
  return SATU_OK;
}

static bool survey_find_unsupported(const satu_graph *graph, const int *values, int count, satu_error *cause) {
  for (int i = 0; i < count; i++) {
    const char *feature = values[i] == SATU_NONE ? NULL : graph->values[values[i]].unsupported;
    if (!feature) continue;
    satu_error_set(cause, "a tensor has %s, which is not implemented", feature);
    return true;
  }
  return false;
}

// `certain` marks the values whose shapes are sure to be these, unless the caller resizes an input.
static satu_status survey_node(surveyor *s, satu_graph *graph, const satu_node *node, bool *certain, satu_error *err) {
  satu_error cause;
  if (node->problem) return survey_note(s, node, node->name, node->problem, err);
  if (survey_find_unsupported(graph, node->in, node->in_count, &cause) ||
      survey_find_unsupported(graph, node->out, node->out_count, &cause))
    return survey_note(s, node, node->name, cause.text, err);
  if ((node->op->flags & SATU_HOSTED) || node->op->id == SATU_OP_REGISTERED) return SATU_OK;

  bool sure = true;
  for (int i = 0; i < node->in_count; i++) {
    if (node->in[i] == SATU_NONE || satu_value_constant(&graph->values[node->in[i]])) continue;
    if (satu_node_needs_value(graph, node, i)) return SATU_OK;
    sure &= certain[node->in[i]];
  }
  satu_op_view view;
  satu_region_reset(&s->work);
  SATU_TRY(satu_node_view(node, satu_graph_operand, graph, &s->work, &view, err));
  if (!satu_module_afford_inference(s->module, graph, node, &view)) return SATU_OK;
  const satu_status status = satu_op_infer(&view, &cause);
  if (status == SATU_UNSUPPORTED) return survey_note(s, node, node->name, cause.text, err);
  if (status != SATU_OK) return sure ? satu_node_wrap(node, satu_fail(err, status, "%s", cause.text), err) : SATU_OK;
  for (int i = 0; i < node->out_count; i++) {
    satu_copy_shape(&graph->values[node->out[i]].operand, &view.out[i]);
    certain[node->out[i]] = sure;
  }
  return SATU_OK;
}

static satu_status survey_ports(surveyor *s, const satu_graph *graph, const satu_port *ports, int count,
                                satu_error *err) {
  satu_error cause;
  for (int i = 0; i < count; i++)
    if (survey_find_unsupported(graph, &ports[i].value, 1, &cause))
      SATU_TRY(survey_note(s, NULL, "an input or output", cause.text, err));
  return SATU_OK;
}

static satu_status survey_graph(surveyor *s, satu_graph *graph, satu_error *err) {
  bool *certain = SATU_TAKE(&s->module->region, bool, (size_t)graph->value_count);
  if (!certain) return satu_no_memory(err);
  for (int i = 0; i < graph->value_count; i++) {
    const satu_value *value = &graph->values[i];
    certain[i] = value->slot != SATU_NONE || (value->input && graph->entry && value->open_dims == 0);
  }
  for (int i = 0; i < graph->node_count; i++) SATU_TRY(survey_node(s, graph, &graph->nodes[i], certain, err));
  SATU_TRY(survey_ports(s, graph, graph->inputs, graph->input_count, err));
  return survey_ports(s, graph, graph->outputs, graph->output_count, err);
}

satu_status satu_survey(satu_module *module, const int *graphs, int count, satu_error *err) {
  surveyor s = {.module = module};
  satu_lack **lacks = SATU_TAKE(&s.found, satu_lack *, (size_t)module->graph_count);
  satu_status status = lacks ? SATU_OK : satu_no_memory(err);
  for (int i = count - 1; i >= 0 && status == SATU_OK; i--) {
    s.next = &lacks[graphs[i]];
    status = survey_graph(&s, &module->graphs[graphs[i]], err);
  }
  if (status == SATU_OK) status = satu_list_blockers(module, graphs, count, lacks, err);
  satu_region_free(&s.work);
  satu_region_free(&s.found);
  return status;
}
