// Runs a step for a session that is profiled, traced or watched.
#include "runtime/run/session.h"

void satu_session_note_observers(satu_session *session) {
  session->in_order = session->profile || session->watch;
  session->observed = session->in_order || satu_trace_is_on(session->trace);
}

satu_status satu_observe_step(satu_plan *plan, const satu_segment_plan *planned, const satu_step *step,
                              satu_step_fn *function, const satu_host *host, satu_error *err) {
  const satu_session *session = plan->session;
  const uint64_t start = satu_now_ns();
  if (!session->origin || !satu_watch_replay(plan, step)) SATU_TRY(function(step, host, err));
  const uint64_t end = satu_now_ns();
  if (satu_trace_is_on(session->trace)) {
    const char *kernel = function == step->run ? step->kernel : function == step->start ? "start" : "wait";
    const satu_trace_span span = {step->operators, satu_step_backend(plan, step), kernel, step->main->node, start, end};
    SATU_TRY(satu_trace_add(session->trace, host->thread, &span, err));
  }
  if (session->profile) SATU_TRY(satu_profile_step(plan, planned, step, end - start, err));
  return session->watch ? satu_watch_step(plan, step, err) : SATU_OK;
}

satu_status satu_observe_hosted(satu_plan *plan, const satu_node *node, uint64_t start_ns, satu_error *err) {
  const satu_session *session = plan->session;
  if (satu_trace_is_on(session->trace))
    SATU_TRY(satu_trace_add(session->trace, 0,
                            &(satu_trace_span){node->name, SATU_RUNTIME_NAME, "", node, start_ns, satu_now_ns()}, err));
  return session->watch ? satu_watch_node(plan, node, err) : SATU_OK;
}
