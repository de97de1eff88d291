#include "runtime/model/schedule.h"

typedef struct {
  satu_module *module;
  const satu_graph *graph;
  satu_schedule *schedule;
  struct schedule_mark {
    bool output, derivable, needed;
    int made_in, listed_in, listed_at; // Segments count from 1 here.
  } * marks;
} scheduler;

static bool schedule_is_known(const scheduler *s, int value) {
  return value == SATU_NONE || satu_value_constant(&s->graph->values[value]) || s->marks[value].derivable;
}

static bool schedule_can_derive(const scheduler *s, const satu_node *node) {
  if (!satu_node_is_pure(node)) return false;
  for (int i = 0; i < node->out_count; i++)
    if (s->marks[node->out[i]].output || s->graph->values[node->out[i]].updated) return false;
  for (int i = 0; i < node->in_count && !(node->op->flags & SATU_SHAPE_ONLY); i++)
    if (!schedule_is_known(s, node->in[i])) return false;
  return true;
}

// Forwards for what shapes alone decide, then backwards for what shapes need.
static void schedule_find_derived(const scheduler *s) {
  const satu_graph *graph = s->graph;
  for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    const bool derivable = schedule_can_derive(s, node);
    for (int i = 0; i < node->out_count; i++) s->marks[node->out[i]].derivable = derivable;
  }
  for (int n = graph->node_count - 1; n >= 0; n--) {
    const satu_node *node = &graph->nodes[n];
    const bool shape_only = node->op->flags & SATU_SHAPE_ONLY;
    bool derived = false;
    for (int i = 0; i < node->out_count; i++)
      derived |= s->marks[node->out[i]].derivable && (shape_only || s->marks[node->out[i]].needed);
    for (int i = 0; i < node->out_count; i++) s->schedule->derived[node->out[i]] = derived;
    for (int i = 0; i < node->in_count && !(derived && shape_only); i++) {
      if (node->in[i] == SATU_NONE) continue;
      s->marks[node->in[i]].needed |= derived || satu_node_needs_value(graph, node, i);
      s->schedule->readers[node->in[i]]++;
    }
  }
}

static bool schedule_depends_on_data(const scheduler *s, const satu_node *node) {
  for (int i = 0; i < node->in_count; i++)
    if (satu_node_needs_value(s->graph, node, i) && !schedule_is_known(s, node->in[i])) return true;
  return false;
}

static satu_status schedule_cut(const scheduler *s, satu_error *err) {
  satu_schedule *schedule = s->schedule;
  satu_segment *segment = NULL;
  for (int n = 0; n < s->graph->node_count; n++) {
    const satu_node *node = &s->graph->nodes[n];
    const bool hosted = node->op->flags & SATU_HOSTED, data_dependent = !hosted && schedule_depends_on_data(s, node);
    if (!segment || hosted || data_dependent || segment->hosted || segment->data_dependent) {
      segment = SATU_APPEND(s->module, schedule->segments, schedule->segment_count);
      if (!segment) return satu_no_memory(err);
      *segment = (satu_segment){.first = n, .hosted = hosted, .data_dependent = data_dependent};
    }
    segment->end = n + 1;
    for (int i = 0; i < node->in_count; i++)
      if (node->in[i] != SATU_NONE && s->marks[node->in[i]].made_in != schedule->segment_count)
        schedule->lasting[node->in[i]] = true;
    for (int i = 0; i < node->out_count; i++) {
      s->marks[node->out[i]].made_in = schedule->segment_count;
      schedule->lasting[node->out[i]] |= hosted || schedule->derived[node->out[i]];
    }
  }
  return SATU_OK;
}

static satu_status schedule_list_border(const scheduler *s, int index, int value, bool by_contents, satu_error *err) {
  if (value == SATU_NONE || !s->schedule->lasting[value] || satu_value_constant(&s->graph->values[value]))
    return SATU_OK;
  satu_segment *segment = &s->schedule->segments[index];
  struct schedule_mark *mark = &s->marks[value];
  if (mark->listed_in != index + 1) {
    satu_border *added = SATU_APPEND(s->module, segment->borders, segment->border_count);
    if (!added) return satu_no_memory(err);
    *added = (satu_border){.value = value, .enters = mark->made_in != index + 1, .by_contents = false};
    mark->listed_in = index + 1;
    mark->listed_at = segment->border_count - 1;
  }
  satu_border *border = &segment->borders[mark->listed_at];
  border->by_contents |= border->enters && by_contents;
  return SATU_OK;
}

static satu_status schedule_list_borders(const scheduler *s, int index, satu_error *err) {
  const satu_segment *segment = &s->schedule->segments[index];
  for (const satu_node *node = s->graph->nodes + segment->first; node < s->graph->nodes + segment->end; node++) {
    const bool evaluated = satu_node_is_derived(s->schedule, node) && !(node->op->flags & SATU_SHAPE_ONLY);
    for (int i = 0; i < node->in_count; i++)
      SATU_TRY(schedule_list_border(s, index, node->in[i], evaluated || satu_node_needs_value(s->graph, node, i), err));
    for (int i = 0; i < node->out_count; i++) SATU_TRY(schedule_list_border(s, index, node->out[i], false, err));
  }
  return SATU_OK;
}

satu_status satu_schedule_graph(satu_module *module, const satu_graph *graph, satu_schedule *schedule,
                                satu_error *err) {
  const size_t count = (size_t)graph->value_count;
  *schedule = (satu_schedule){.derived = SATU_TAKE(&module->region, bool, count),
                              .lasting = SATU_TAKE(&module->region, bool, count),
                              .readers = SATU_TAKE(&module->region, int, count)};
  const scheduler s = {.module = module,
                       .graph = graph,
                       .schedule = schedule,
                       .marks = SATU_TAKE(&module->region, struct schedule_mark, count)};
  if (!schedule->derived || !schedule->lasting || !schedule->readers || !s.marks) return satu_no_memory(err);
  for (int i = 0; i < graph->output_count; i++) {
    const int value = graph->outputs[i].value;
    s.marks[value].output = schedule->lasting[value] = true;
    schedule->readers[value]++;
  }
  schedule_find_derived(&s);
  SATU_TRY(schedule_cut(&s, err));
  for (int i = 0; i < schedule->segment_count; i++) SATU_TRY(schedule_list_borders(&s, i, err));
  return SATU_OK;
}
