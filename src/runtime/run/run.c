// Runs of a session: on the caller's thread or in the background, and what ends them early.
#include "graph/survey.h"
#include "runtime/run/session.h"

// The caller can reach the bytes of a string tensor directly, and operators trust its offsets.
static satu_status run_check_strings(const satu_tensor *tensor, satu_error *err) {
  const satu_operand *x = &tensor->operand;
  if (x->type != SATU_STRING || !tensor->shaped || satu_strings_valid(tensor->data, satu_bytes(x), satu_elements(x)))
    return SATU_OK;
  return satu_fail(err, SATU_INVALID_ARGUMENT, "tensor \"%.200s\" does not hold a list of %zu strings", tensor->name,
                   satu_elements(x));
}

satu_status satu_check_input_strings(const satu_plan *plan, satu_error *err) {
  for (int i = 0; i < plan->graph->input_count; i++)
    SATU_TRY(run_check_strings(plan->tensors[plan->graph->inputs[i].value], err));
  return SATU_OK;
}

static satu_status run_steps(satu_session *session, void **context, satu_error *err) {
  SATU_TRY(satu_pool_start(session->pool, err));
  const satu_status status =
      session->observer.active ? satu_observe_run(session, err) : satu_plan_run(session->selected, err);
  satu_pool_rest(session->pool);
  return status;
}

const satu_runner satu_step_runner = {.run = run_steps};

static satu_status run_selected(satu_session *session, satu_error *err) {
  SATU_TRY(satu_refuse_entry(&session->model->module.entries[session->entry], err));
  SATU_TRY(satu_session_expect_whole(session, err));
  SATU_TRY(satu_check_input_strings(session->selected, err));
  for (int i = 0; i < session->model->module.slot_count; i++)
    if (session->state[i].role == SATU_ROLE_STATE) SATU_TRY(run_check_strings(&session->state[i], err));
  const satu_status status = satu_run_entry(session, err);
  satu_session_note_end(session, status);
  return status;
}

satu_status satu_session_begin(satu_session *session, satu_error *err) {
  if (session->started) return satu_fail(err, SATU_INVALID_ARGUMENT, "a started run has not been waited for");
  satu_control_begin(session->control);
  return SATU_OK;
}

satu_status satu_session_run(satu_session *session, satu_error *err) {
  SATU_TRY(satu_session_begin(session, err));
  return run_selected(session, err);
}

static void run_in_background(void *context) {
  satu_session *session = context;
  session->started_status = run_selected(session, session->started_error);
}

satu_status satu_session_start(satu_session *session, satu_error *err) {
  SATU_TRY(satu_session_begin(session, err));
  if (!session->started_error) session->started_error = SATU_TAKE(&session->region, satu_error, 1);
  if (!session->started_error) return satu_no_memory(err);
  SATU_TRY(satu_worker_start(&session->worker, run_in_background, session, err));
  session->started = true;
  return SATU_OK;
}

satu_status satu_session_wait(satu_session *session, double seconds, satu_error *err) {
  if (!session->started) return satu_fail(err, SATU_INVALID_ARGUMENT, "no run has been started");
  if (satu_worker_lost_job(session->worker))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the run was started before a fork, and goes on only in the parent");
  if (!satu_worker_wait(session->worker, seconds)) return satu_fail(err, SATU_RUNNING, "the run has not ended yet");
  session->started = false;
  if (session->started_status != SATU_OK && err) *err = *session->started_error;
  return session->started_status;
}

void satu_session_cancel(satu_session *session) {
  atomic_store_explicit(&session->own_control.cancelled, true, memory_order_relaxed);
}

void satu_session_set_timeout(satu_session *session, double seconds) { session->control->timeout = seconds; }
