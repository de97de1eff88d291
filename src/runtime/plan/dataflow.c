#include "runtime/plan/dataflow.h"

#include "runtime/run/session.h"

enum { FLOW_WORDS = SATU_DATAFLOW_STRETCH / 64 };

// The steps that a reader must wait for, the latest first.
struct satu_toucher {
  int time;
  struct satu_toucher *earlier;
};

static int dataflow_stretch_start(int time) { return time / SATU_DATAFLOW_STRETCH * SATU_DATAFLOW_STRETCH; }

static bool dataflow_has(const uint64_t *bits, int time) {
  return bits[time % SATU_DATAFLOW_STRETCH / 64] >> time % 64 & 1;
}

static void dataflow_set(uint64_t *bits, int time) {
  bits[time % SATU_DATAFLOW_STRETCH / 64] |= UINT64_C(1) << (unsigned)time % 64;
}

bool satu_dataflow_precedes(const void *context, int a, int b) {
  const satu_dataflow *flow = context;
  if (a >= b) return false;
  return b == flow->count || a < dataflow_stretch_start(b) || dataflow_has(flow->ancestors[b], a);
}

int satu_dataflow_join(const satu_dataflow *flow, int a, int b) {
  int time = (int)satu_max(a, b);
  while (flow && !((time == a || satu_dataflow_precedes(flow, a, time)) &&
                   (time == b || satu_dataflow_precedes(flow, b, time))))
    time++;
  return time;
}

int satu_dataflow_fork(const satu_dataflow *flow, int a, int b) {
  int time = (int)satu_min(a, b);
  while (flow && !((time == a || satu_dataflow_precedes(flow, time, a)) &&
                   (time == b || satu_dataflow_precedes(flow, time, b))))
    time--;
  return time;
}

// Two values can be one piece of state.
static struct satu_toucher **dataflow_touchers(satu_plan *plan, const satu_segment_plan *planned, int value) {
  const int slot = value < plan->graph->value_count ? plan->graph->values[value].slot : SATU_NONE;
  return slot == SATU_NONE ? &satu_plan_value(plan, planned, value)->touchers : &plan->session->state_touchers[slot];
}

// A reader waits for all writers. Steps that touch a value that changes in place keep their order.
static bool dataflow_note_edges(satu_plan *plan, satu_segment_plan *planned, const satu_step *step, uint64_t *direct) {
  const int start = dataflow_stretch_start(step->time);
  for (int i = 0; i < satu_step_edge_count(step); i++) {
    const int value = satu_step_edge(step, i);
    if (value == SATU_NONE) continue;
    const bool changes = value < plan->graph->value_count && !satu_value_steady(&plan->graph->values[value]);
    const bool reads = i < step->read_count;
    struct satu_toucher **touchers = dataflow_touchers(plan, planned, value);
    for (const struct satu_toucher *t = *touchers; t && t->time >= start && (reads || changes); t = t->earlier)
      dataflow_set(direct, t->time);
    if (reads && !changes) continue;
    struct satu_toucher *added = SATU_TAKE(&planned->region, struct satu_toucher, 1);
    if (!added) return false;
    *added = (struct satu_toucher){step->time, changes ? NULL : *touchers};
    *touchers = added;
  }
  return true;
}

// From the latest predecessor back, so that one which an edge already implies gets no edge of its own.
static bool dataflow_link(satu_dataflow *flow, satu_region *region, int time, const uint64_t *direct) {
  const int start = dataflow_stretch_start(time);
  uint64_t *ancestors = flow->ancestors[time];
  for (int word = FLOW_WORDS - 1; word >= 0; word--) {
    for (uint64_t left = direct[word]; (left &= ~ancestors[word]);) {
      const int bit = 63 - __builtin_clzll(left), before = start + 64 * word + bit;
      left ^= UINT64_C(1) << bit;
      if (before == time) continue;
      for (int i = 0; i <= word; i++) ancestors[i] |= flow->ancestors[before][i];
      dataflow_set(ancestors, before);
      satu_dataflow_node *node = &flow->nodes[before];
      node->successors = satu_region_grow(region, node->successors, (size_t)node->successor_count, sizeof(int));
      if (!node->successors) return false;
      node->successors[node->successor_count++] = time;
      flow->nodes[time].predecessor_count++;
    }
  }
  return true;
}

satu_status satu_dataflow_build(satu_plan *plan, satu_segment_plan *planned, int count, satu_error *err) {
  satu_region *region = &planned->region;
  satu_dataflow *flow = SATU_TAKE(region, satu_dataflow, 1);
  if (!flow) return satu_no_memory(err);
  *flow = (satu_dataflow){.nodes = SATU_TAKE(region, satu_dataflow_node, (size_t)count),
                          .count = count,
                          .ancestors = satu_region_take(region, (size_t)count, sizeof *flow->ancestors),
                          .ready = SATU_TAKE(region, atomic_int, satu_min_size((size_t)count, SATU_DATAFLOW_STRETCH))};
  if (!flow->nodes || !flow->ancestors || !flow->ready) return satu_no_memory(err);
  for (const satu_step *step = planned->steps; step; step = step->next)
    for (int i = 0; i < satu_step_edge_count(step); i++)
      if (satu_step_edge(step, i) != SATU_NONE) *dataflow_touchers(plan, planned, satu_step_edge(step, i)) = NULL;

  int last_ordered = SATU_NONE;
  for (const satu_step *step = planned->steps; step; step = step->next) {
    uint64_t direct[FLOW_WORDS] = {0};
    if (step->ordered && last_ordered >= dataflow_stretch_start(step->time)) dataflow_set(direct, last_ordered);
    if (step->ordered) last_ordered = step->time;
    flow->nodes[step->time].step = step;
    if (!dataflow_note_edges(plan, planned, step, direct) || !dataflow_link(flow, region, step->time, direct))
      return satu_no_memory(err);
    if (!satu_dataflow_precedes(flow, step->time - 1, step->time)) planned->dataflow = flow;
  }
  return SATU_OK;
}
