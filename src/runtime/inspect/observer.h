// What looks on while a session runs. An unobserved run tests `active`, and nothing else of this.
#ifndef SATU_RUNTIME_INSPECT_OBSERVER_H
#define SATU_RUNTIME_INSPECT_OBSERVER_H

#include "runtime/inspect/trace.h"
#include "runtime/plan/plan.h"

typedef struct {
  struct satu_profile *profile; // Each of the three may be NULL.
  struct satu_watch *watch;
  satu_trace *trace;
  bool active;
  bool in_order; // The steps must run one by one.
} satu_observer;

void satu_observer_update(satu_observer *observer); // After one of the three has started or stopped.
void satu_observer_free(satu_observer *observer);

// The selected graph of a session, and its parts. `function` is the step's `run`, `start` or `wait`.
satu_status satu_observe_run(satu_session *session, satu_error *err);
satu_status satu_observe_step(satu_plan *plan, const satu_segment_plan *planned, const satu_step *step,
                              satu_step_fn *function, const satu_host *host, satu_error *err);
satu_status satu_observe_hosted(satu_plan *plan, const satu_node *node, uint64_t start_ns, satu_error *err);

// watch.c
satu_status satu_watch_run(satu_session *session, satu_error *err);
satu_status satu_watch_step(const satu_plan *plan, const satu_step *step, satu_error *err);
satu_status satu_watch_node(const satu_plan *plan, const satu_node *node, satu_error *err); // One that takes no step.
bool satu_watch_replay(const satu_plan *plan, const satu_step *step); // In a twin: true if it has filled the outputs.
void satu_watch_destroy(struct satu_watch *watch);

// profile.c
satu_status satu_profile_step(const satu_plan *plan, const satu_segment_plan *planned, const satu_step *step,
                              uint64_t elapsed_ns, satu_error *err);
void satu_profile_destroy(struct satu_profile *profile);

#endif
