// A deadline is looked at between steps, and a small file can describe a step that takes days. So work that no machine
// could finish within the whole time limit is not begun.
#include "graph/work.h"
#include "runtime/run/session.h"

// Operations per second that no thread reaches: with an operator's own definition, and with tuned kernels.
static const double deadline_plain_rate = 0x1p34, deadline_tuned_rate = 0x1p40;

static satu_status deadline_admit(const satu_control *control, double seconds, satu_error *err) {
  if (control->timeout <= 0 || seconds <= control->timeout) return SATU_OK;
  return satu_fail(err, SATU_TIMED_OUT, "its shapes allow %.2g s of work or more, past the time limit of %g s", seconds,
                   control->timeout);
}

static void deadline_note(satu_segment_plan *planned, const satu_bound_node *bound, double rate) {
  const double seconds = satu_run_work(&bound->view) / rate;
  if (seconds <= planned->slowest_seconds) return;
  planned->slowest_seconds = seconds;
  planned->slowest = bound->node;
}

void satu_find_slowest(const satu_plan *plan, satu_segment_plan *planned) {
  const satu_model_backend *backends = plan->session->model->backends;
  const int threads = satu_pool_threads(plan->session->pool);
  for (const satu_bound_node *bound = planned->nodes; bound < planned->nodes + planned->node_count; bound++)
    if (!backends[bound->backend].plugin) deadline_note(planned, bound, deadline_tuned_rate * threads);
  for (const satu_step *step = planned->steps; step; step = step->next)
    if (!step->tuned && !backends[step->main->backend].plugin) deadline_note(planned, step->main, deadline_plain_rate);
}

satu_status satu_admit_segment(const satu_plan *plan, const satu_segment_plan *planned, satu_error *err) {
  const satu_status status = deadline_admit(plan->session->control, planned->slowest_seconds, err);
  return status == SATU_OK ? SATU_OK : satu_node_wrap(planned->slowest, status, err);
}

satu_status satu_admit_planning(satu_session *session, double work, satu_error *err) {
  enum { WORK_PER_CHECK = 1 << 22 };
  SATU_TRY(deadline_admit(session->control, work / deadline_plain_rate, err));
  session->unchecked_work += work;
  if (session->unchecked_work < WORK_PER_CHECK) return SATU_OK;
  session->unchecked_work = 0;
  return satu_control_check(session->control, true, err);
}
