// Tells scripts/fuzz.py which run functions the reference backend has used, in a run or to fold constants. Each is
// printed once, as its row of ops.def and its place in that row.
#include "fuzz.h"
#include "graph/view.h"
#include "runtime/run/session.h"

static void report(const satu_op_view *view) {
  static bool reached[SATU_OP_COUNT][SATU_MAX_RUNS];
  const satu_op *op = view->op;
  for (int place = 0; op->runs[place].run && !satu_view_is_idle(view); place++) {
    if (!(op->runs[place].families & SATU_SET(view->family))) continue;
    if (!reached[op->id][place]) (void)fprintf(stderr, "reached %d %d\n", (int)op->id, place);
    reached[op->id][place] = true;
    return;
  }
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
satu_status __real_satu_view_evaluate(satu_op_view *view, void *const *outputs, satu_error *err);
satu_status __wrap_satu_view_evaluate(satu_op_view *view, void *const *outputs, satu_error *err);
satu_status __real_satu_session_run(satu_session *session, satu_error *err);
satu_status __wrap_satu_session_run(satu_session *session, satu_error *err);

satu_status __wrap_satu_view_evaluate(satu_op_view *view, void *const *outputs, satu_error *err) {
  SATU_TRY(__real_satu_view_evaluate(view, outputs, err));
  report(view);
  return SATU_OK;
}

satu_status __wrap_satu_session_run(satu_session *session, satu_error *err) {
  SATU_TRY(__real_satu_session_run(session, err));
  const satu_model *model = session->model;
  if (model->runner == &satu_micro_runner || model->backends[0].backend != &satu_reference_backend) return SATU_OK;
  const satu_plan *plan = session->selected;
  for (const satu_segment_plan *at = plan->segments; at < plan->segments + plan->schedule->segment_count; at++)
    for (int i = 0; at->planned && i < at->node_count; i++) report(&at->nodes[i].view);
  return SATU_OK;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
