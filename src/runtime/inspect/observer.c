// Runs and steps of a session that is profiled, traced or watched.
#include "runtime/run/session.h"

void satu_observer_update(satu_observer *observer) {
  observer->in_order = observer->profile || observer->watch;
  observer->active = observer->in_order || satu_trace_is_on(observer->trace);
}

void satu_observer_free(satu_observer *observer) {
  satu_watch_destroy(observer->watch);
  satu_profile_destroy(observer->profile);
  satu_trace_destroy(observer->trace);
}

satu_status satu_observe_run(satu_session *session, satu_error *err) {
  const uint64_t start = satu_now_ns();
  const satu_status status =
      session->observer.watch ? satu_watch_run(session, err) : satu_plan_run(session->selected, err);
  if (!satu_trace_is_on(session->observer.trace)) return status;
  const satu_trace_span span = {.name = "run",
                                .backend = SATU_RUNTIME_NAME,
                                .kernel = "",
                                .node = NULL,
                                .start_ns = start,
                                .end_ns = satu_now_ns()};
  const satu_status traced = satu_trace_add(session->observer.trace, 0, &span, status == SATU_OK ? err : NULL);
  return status == SATU_OK ? traced : status;
}

satu_status satu_observe_step(satu_plan *plan, const satu_segment_plan *planned, const satu_step *step,
                              satu_step_fn *function, const satu_host *host, satu_error *err) {
  const satu_session *session = plan->session;
  const uint64_t start = satu_now_ns();
  if (!session->origin || !satu_watch_replay(plan, step)) SATU_TRY(function(step, host, err));
  const uint64_t end = satu_now_ns();
  if (satu_trace_is_on(session->observer.trace)) {
    const char *kernel = function == step->run ? step->kernel : function == step->start ? "start" : "wait";
    const satu_trace_span span = {.name = step->operators,
                                  .backend = satu_step_backend(plan, step),
                                  .kernel = kernel,
                                  .node = step->main->node,
                                  .start_ns = start,
                                  .end_ns = end};
    SATU_TRY(satu_trace_add(session->observer.trace, host->thread, &span, err));
  }
  if (session->observer.profile) SATU_TRY(satu_profile_step(plan, planned, step, end - start, err));
  return session->observer.watch ? satu_watch_step(plan, step, err) : SATU_OK;
}

satu_status satu_observe_hosted(satu_plan *plan, const satu_node *node, uint64_t start_ns, satu_error *err) {
  const satu_session *session = plan->session;
  if (satu_trace_is_on(session->observer.trace))
    SATU_TRY(satu_trace_add(session->observer.trace, 0,
                            &(satu_trace_span){.name = node->name,
                                               .backend = SATU_RUNTIME_NAME,
                                               .kernel = "",
                                               .node = node,
                                               .start_ns = start_ns,
                                               .end_ns = satu_now_ns()},
                            err));
  return session->observer.watch ? satu_watch_node(plan, node, err) : SATU_OK;
}
