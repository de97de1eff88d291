// The dataflow executors. Each thread takes a ready step and follows its chain. A thread with nothing to do waits for
// the devices that it has started, or else helps with the tasks of other threads' steps.
#include "runtime/plan/dataflow.h"
#include "runtime/run/session.h"

typedef struct {
  satu_plan *plan;
  const satu_segment_plan *planned;
  satu_dataflow_node *nodes;
  atomic_int *ready; // Entries from `taken` up to `added`. One that is SATU_NONE is still on its way.
  int threads;
  satu_error *err;
  _Alignas(SATU_ALIGNMENT) atomic_int taken, added;
  atomic_int for_leader; // Steps with side effects follow one another, so at most one is ready.
  atomic_int unfinished, status;
} flow_run;

typedef struct {
  flow_run *run;
  satu_host host;
  int first_started, last_started;
  int finished; // Not yet taken off the run's count.
  satu_error error;
} flow_thread;

static bool flow_needs_leader(const satu_dataflow_node *node) { return node->step && node->step->ordered; }
static bool flow_is_started(const satu_dataflow_node *node) { return node->step && node->step->start; }

static void flow_offer(flow_run *run, int index) {
  atomic_store(flow_needs_leader(&run->nodes[index]) ? &run->for_leader : &run->ready[atomic_fetch_add(&run->added, 1)],
               index);
}

static int flow_take(const flow_thread *self) {
  flow_run *run = self->run;
  if (self->host.thread == 0 && atomic_load(&run->for_leader) != SATU_NONE)
    return atomic_exchange(&run->for_leader, SATU_NONE);
  for (int at = atomic_load(&run->taken); at < atomic_load(&run->added);) {
    const int index = atomic_load(&run->ready[at]);
    if (index == SATU_NONE) break;
    if (atomic_compare_exchange_weak(&run->taken, &at, at + 1)) return index;
  }
  return SATU_NONE;
}

// Returns one step that this has made ready, for the same thread to go on with, and offers the others.
static int flow_finish(flow_thread *self, int index) {
  flow_run *run = self->run;
  const satu_dataflow_node *node = &run->nodes[index];
  int kept = SATU_NONE;
  self->finished++;
  for (int i = 0; i < node->successor_count; i++) {
    const int next = node->successors[i];
    satu_dataflow_node *successor = &run->nodes[next];
    if (successor->predecessor_count > 1 && atomic_fetch_sub(&successor->waiting, 1) > 1) continue;
    // A device is set going before this thread gets busy.
    const bool keep =
        (kept == SATU_NONE || flow_is_started(successor)) && (self->host.thread == 0 || !flow_needs_leader(successor));
    const int offered = keep ? kept : next;
    if (keep) kept = next;
    if (offered != SATU_NONE) flow_offer(run, offered);
  }
  return kept;
}

static bool flow_failed(const flow_run *run) {
  return atomic_load_explicit(&run->status, memory_order_relaxed) != SATU_OK;
}

// The first failure counts.
static bool flow_succeeds(flow_thread *self, satu_status status) {
  int none = SATU_OK;
  if (status != SATU_OK && atomic_compare_exchange_strong(&self->run->status, &none, (int)status) && self->run->err)
    *self->run->err = self->error;
  return status == SATU_OK;
}

static bool flow_goes_on(flow_thread *self) {
  return flow_succeeds(self, satu_control_check(self->host.control, self->host.thread == 0, &self->error));
}

static bool flow_call(flow_thread *self, const satu_step *step, satu_step_fn *function) {
  satu_plan *plan = self->run->plan;
  const satu_status status = plan->session->observer.active ? satu_observe_step(plan, self->run->planned, step,
                                                                                function, &self->host, &self->error)
                                                            : function(step, &self->host, &self->error);
  return status == SATU_OK || flow_succeeds(self, satu_node_wrap(step->main->node, status, &self->error));
}

// Both return the step to go on with, or SATU_NONE.
static int flow_do(flow_thread *self, int index) {
  satu_dataflow_node *nodes = self->run->nodes;
  const satu_step *step = nodes[index].step;
  if (!step) return flow_finish(self, index);
  if (step->checks && !flow_goes_on(self)) return SATU_NONE;
  if (!flow_call(self, step, step->start ? step->start : step->run)) return SATU_NONE;
  if (!step->start) return flow_finish(self, index);
  nodes[index].next_started = SATU_NONE;
  *(self->first_started == SATU_NONE ? &self->first_started : &nodes[self->last_started].next_started) = index;
  self->last_started = index;
  return SATU_NONE;
}

static int flow_wait(flow_thread *self) {
  const int index = self->first_started;
  const satu_dataflow_node *node = &self->run->nodes[index];
  self->first_started = node->next_started;
  return flow_call(self, node->step, node->step->wait) ? flow_finish(self, index) : SATU_NONE;
}

// In the subpool of thread t, this thread is the member that lies as far behind t. Its scratch is then the same whether
// it leads or helps, give or take a round of all threads.
static bool flow_help(const flow_thread *self) {
  const int threads = self->run->threads;
  satu_pool *const *subpools = self->run->plan->session->subpools;
  bool helped = false;
  for (int member = 1; member < threads; member++)
    helped |= satu_subpool_help(subpools[(self->host.thread - member + threads) % threads], member);
  return helped;
}

static void flow_work(const void *context, size_t task, int thread) {
  enum { IDLE_TURNS_PER_CHECK = 1024 };
  flow_run *run = (flow_run *)context;
  flow_thread self; // Its error is too large to clear.
  self.run = run;
  self.host = satu_plan_host(run->plan, run->planned);
  self.first_started = self.last_started = SATU_NONE;
  self.finished = 0;
  if (run->threads > 1) {
    self.host.thread = thread;
    self.host.pool = run->plan->session->subpools[thread];
    self.host.thread_scratch += (size_t)thread * self.host.thread_scratch_bytes;
  }
  for (unsigned idle = 0; !flow_failed(run) && atomic_load(&run->unfinished) > 0;) {
    int index = flow_take(&self);
    if (index == SATU_NONE && self.first_started != SATU_NONE) index = flow_wait(&self);
    while (index != SATU_NONE && !flow_failed(run)) index = flow_do(&self, index);
    if (self.finished > 0) atomic_fetch_sub(&run->unfinished, self.finished);
    if (self.finished > 0 || self.first_started != SATU_NONE || flow_help(&self))
      idle = 0;
    else
      satu_idle(&idle);
    if (idle > 0 && idle % IDLE_TURNS_PER_CHECK == 0) flow_goes_on(&self);
    self.finished = 0;
  }
  while (self.first_started != SATU_NONE) flow_wait(&self); // After a failure, devices may still be using the buffers.
}

static satu_status flow_run_stretch(flow_run *run, int first, int end) {
  for (int i = first; i < end; i++) {
    atomic_store_explicit(&run->ready[i - first], SATU_NONE, memory_order_relaxed);
    if (run->nodes[i].predecessor_count > 1)
      atomic_store_explicit(&run->nodes[i].waiting, run->nodes[i].predecessor_count, memory_order_relaxed);
  }
  atomic_init(&run->taken, 0);
  atomic_init(&run->added, 0);
  atomic_init(&run->for_leader, SATU_NONE);
  atomic_init(&run->unfinished, end - first);
  for (int devices = 1; devices >= 0; devices--)
    for (int i = first; i < end; i++)
      if (run->nodes[i].predecessor_count == 0 && flow_is_started(&run->nodes[i]) == devices) flow_offer(run, i);
  satu_pool_run(run->plan->session->pool, (size_t)run->threads, flow_work, run);
  return (satu_status)atomic_load(&run->status);
}

satu_status satu_dataflow_run(satu_plan *plan, const satu_segment_plan *planned, satu_error *err) {
  const satu_dataflow *flow = planned->dataflow;
  flow_run run = {.plan = plan,
                  .planned = planned,
                  .nodes = flow->nodes,
                  .ready = flow->ready,
                  .threads = plan->session->subpools ? satu_pool_threads(plan->session->pool) : 1,
                  .err = err};
  for (int first = 0; first < flow->count; first += SATU_DATAFLOW_STRETCH)
    SATU_TRY(flow_run_stretch(&run, first, (int)satu_min(first + SATU_DATAFLOW_STRETCH, flow->count)));
  return SATU_OK;
}
