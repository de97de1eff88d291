// One graph in one session: its tensors, and each segment's steps for the shapes that it last saw.
#ifndef SATU_RUNTIME_PLAN_PLAN_H
#define SATU_RUNTIME_PLAN_PLAN_H

#include "backends/backend.h"
#include "memory/sharing.h"
#include "runtime/model/schedule.h"
#include "runtime/tensor.h"

// What a border value was when the segment was planned, and where when its steps got their addresses.
typedef struct {
  satu_operand operand; // `data` is a copy of the elements, if they count.
  const void *address;
} satu_border_record;

// What planning works out for a value.
typedef struct {
  satu_storage storage; // First, so that a storage's address is its value's.
  int last_writer;      // The time of the step that completes it.
  struct satu_toucher *touchers;
} satu_planned_value;

// A value in a form that a plug-in asks for. Steps number these after the graph's own values.
typedef struct {
  int value;
  unsigned flags;
  satu_operand operand;
  int earlier;                       // Another form of the same value, or SATU_NONE.
  const satu_bound_node *only_maker; // Of the step that writes this form, until it is converted to the plain one.
  satu_planned_value planned;
} satu_form;

typedef struct {
  satu_region region; // The steps and all that they refer to.
  bool planned;
  satu_step *steps;
  struct satu_dataflow *dataflow; // NULL if the steps run in their order.
  satu_step *views;               // Those that were dropped, since they only rename memory.
  satu_bound_node *nodes;         // Those that need steps.
  satu_form *forms;
  int node_count, form_count;
  uint64_t timed_work; // The most for which automatic placement has timed it.
  satu_border_record *records;
  struct satu_step_places *places; // One per step.
  size_t arena_bytes, thread_scratch_bytes;
  const void *arena_address;
  const satu_node *slowest;
  double slowest_seconds; // The least that any machine needs for that node's worst case.
  satu_tensor *spares;    // Of a WHILE: two for each variable.
} satu_segment_plan;

typedef struct {
  satu_session *session;
  const satu_graph *graph;
  const satu_schedule *schedule;
  satu_region region;
  satu_tensor *own;      // Per value.
  satu_tensor **tensors; // Per value: its own, or the session's state.
  satu_planned_value *values;
  int *marks;      // Per value, for one stage of planning at a time. SATU_NONE between them.
  int8_t *fastest; // Per node, with automatic placement: the backend that timing chose, or SATU_NONE.
  satu_segment_plan *segments;
  satu_allocation arena; // Segments take turns in it.
  satu_allocation thread_scratch;
  satu_allocation displaced; // For in_place.c.
} satu_plan;

#define SATU_RUNTIME_NAME "runtime" // In place of a backend's name, for what satu does itself.
#define SATU_CONVERSION "convert"   // In place of a step's operators.

static inline int satu_step_edge_count(const satu_step *step) { return step->read_count + step->write_count; }

static inline int satu_step_edge(const satu_step *step, int i) {
  return i < step->read_count ? step->reads[i] : step->writes[i - step->read_count];
}

// These two take a step's values, which include forms.
static inline satu_planned_value *satu_plan_value(const satu_plan *plan, const satu_segment_plan *planned, int value) {
  const int count = plan->graph->value_count;
  return value < count ? &plan->values[value] : &planned->forms[value - count].planned;
}

static inline const satu_operand *satu_plan_operand(const satu_plan *plan, const satu_segment_plan *planned,
                                                    int value) {
  const int count = plan->graph->value_count;
  return value < count ? &plan->tensors[value]->operand : &planned->forms[value - count].operand;
}

const char *satu_step_backend(const satu_plan *plan, const satu_step *step);

// Releases the steps, and keeps the region's memory for the next ones.
void satu_segment_plan_clear(satu_segment_plan *planned);

size_t satu_plan_scratch_bytes(const satu_plan *plan, const satu_segment_plan *planned); // For all threads.
satu_host satu_plan_host(const satu_plan *plan, const satu_segment_plan *planned);

satu_status satu_plan_create(satu_session *session, int index, satu_plan **result, satu_error *err);
void satu_plan_destroy(satu_plan *plan);
void satu_plan_release_steps(satu_plan *plan); // And their arena. The next run plans again.

// Plans as far ahead as shapes can be known before a run. Outputs beyond that are left without a shape.
satu_status satu_plan_prepare(satu_plan *plan, satu_error *err);
satu_status satu_plan_run(satu_plan *plan, satu_error *err);

// bind.c: infers the segment's nodes, and lists those that need steps.
satu_status satu_bind_segment(satu_plan *plan, int index, satu_error *err);

// partition.c: gives each of those nodes a backend, then has the backends make steps, and places them.
typedef enum { SATU_CUT_BETWEEN_BACKENDS, SATU_CUT_AROUND_EFFECTS, SATU_CUT_EVERYWHERE } satu_cut;
satu_status satu_choose_backends(const satu_plan *plan, satu_segment_plan *planned, satu_error *err);
satu_status satu_lower_segment(satu_plan *plan, satu_segment_plan *planned, satu_cut cut, satu_error *err);
const char *satu_backend_refusal(const satu_plan *plan, int index, const satu_bound_node *bound); // Or NULL.
void satu_explain_backend(const satu_plan *plan, const satu_bound_node *bound, satu_error *why);

// deadline.c: finds the slowest node of a lowered segment; later, fails if it cannot end within the time limit.
void satu_find_slowest(const satu_plan *plan, satu_segment_plan *planned);
satu_status satu_admit_segment(const satu_plan *plan, const satu_segment_plan *planned, satu_error *err);

// auto_placement.c: updates plan->fastest, if the segment is new or has grown.
satu_status satu_time_backends(satu_plan *plan, satu_segment_plan *planned, satu_error *err);

// forms.c: adds the steps that give plug-ins the forms they ask for.
satu_status satu_convert_borders(satu_plan *plan, satu_segment_plan *planned, satu_error *err);

// arena.c: decides where the segment's values lie and drops steps that aliasing makes needless; later, fills in the
// steps' addresses.
satu_status satu_lay_out_arena(satu_plan *plan, satu_segment_plan *planned, satu_error *err);
void satu_resolve_segment(const satu_plan *plan, const satu_segment_plan *planned, uint8_t *arena);

// control_flow.c and resources.c: the operators that the runtime carries out.
satu_status satu_run_control_flow(satu_plan *plan, const satu_node *node, satu_segment_plan *segment, satu_error *err);
satu_status satu_run_resource_access(satu_plan *plan, const satu_node *node, satu_error *err);

// Gives the outputs the shapes that a run would most likely give them now. False if there is no telling.
bool satu_predict_resource_access(satu_plan *plan, const satu_node *node);
bool satu_predict_control_flow(satu_plan *plan, const satu_node *node); // If every path gives the same shapes.

#endif
