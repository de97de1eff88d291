#ifndef SATU_RUNTIME_RUN_SESSION_H
#define SATU_RUNTIME_RUN_SESSION_H

#include "os/worker.h"
#include "runtime/inspect/observer.h"
#include "runtime/model/model.h"
#include "runtime/run/batch.h"

typedef enum { SATU_EXECUTOR_LINEAR, SATU_EXECUTOR_DATAFLOW, SATU_EXECUTOR_PARALLEL } satu_executor;

struct satu_session {
  satu_model *model;
  satu_pool *pool;
  satu_region region;
  satu_tensor *state; // Per slot.
  satu_sample_states samples;
  bool torn;                // A run ended early and left the state between two turns.
  satu_plan **entry_plans;  // Per entry, made when it is first selected.
  satu_plan **callee_plans; // Per graph, made when it is first called.
  satu_batch *batches;      // Per entry.
  satu_plan *selected;
  int entry; // The selected one.
  void *runner_context;

  satu_executor executor;
  satu_pool **subpools;                 // Per thread, if steps run on several.
  struct satu_toucher **state_touchers; // Per slot, for dataflow.c.
  satu_control *control, own_control;
  satu_budget *budget, own_budget;
  satu_allowance plan_allowance; // For the steps and their parameters. It counts only with a memory limit.
  double unchecked_work;         // Of planning, since the last look at the deadline.
  satu_session *origin;          // Of a twin, which shares its control and budget and runs each operator alone.

  satu_observer observer;
  char *dump;

  satu_worker *worker;
  bool started;
  satu_status started_status;
  satu_error *started_error;
};

// The plan through which control flow and initializers run a graph.
satu_status satu_session_callee(satu_session *session, int graph, satu_plan **plan, satu_error *err);

satu_status satu_session_select_entry(satu_session *session, int index, satu_error *err);

// The plans that run the entries, then the callees'. Those that are blocked or not yet made are NULL.
int satu_session_plan_count(const satu_session *session);
const satu_plan *satu_session_plan(const satu_session *session, int index);

// A session of the plain model, with no entry selected and its state yet to be filled in.
satu_status satu_session_create_twin(satu_session *session, satu_session **twin, satu_error *err);

// A session with the state of a new one and no entry selected, within this one's limits.
satu_status satu_session_create_fresh(satu_session *session, satu_session **fresh, satu_error *err);

// run.c: to be called before anything that may run steps. It forgets earlier cancels and sets the deadline.
satu_status satu_session_begin(satu_session *session, satu_error *err);
satu_status satu_check_input_strings(const satu_plan *plan, satu_error *err); // Before anything reads them.

// state.c: a reset, within the run or call that has begun.
satu_status satu_session_start_state(satu_session *session, satu_error *err);

// state.c: notes how a run ended, and fails while that has left the state torn.
void satu_session_note_end(satu_session *session, satu_status status);
satu_status satu_session_expect_whole(const satu_session *session, satu_error *err);

// caches.c, for slots that grow.
satu_operand satu_first_cache_shape(const satu_slot *slot);
bool satu_is_part_of_cache(const satu_slot *slot, const satu_operand *shape);
satu_status satu_grow_caches(satu_plan *plan, satu_error *err); // For a run with the inputs as they are.

// deadline.c: fails if work that planning is about to do cannot end in time, or if the run should stop.
satu_status satu_admit_planning(satu_session *session, double work, satu_error *err);

#endif
