#include "os/worker.h"

#include "os/clock.h"
#include "os/lock.h"
#include "os/memory.h"
#include "os/thread.h"

struct satu_worker {
  int process;
  satu_thread thread;
  satu_lock lock;
  satu_condition changed;
  void (*job)(void *context); // NULL while idle.
  void *context;
  bool stopping;
};

static void worker_main(void *argument) {
  satu_worker *worker = argument;
  satu_lock_take(&worker->lock);
  while (worker->job || !worker->stopping) {
    if (!worker->job) {
      satu_condition_wait(&worker->changed, &worker->lock, SATU_FOR_EVER);
      continue;
    }
    satu_lock_drop(&worker->lock);
    worker->job(worker->context);
    satu_lock_take(&worker->lock);
    worker->job = NULL;
    satu_condition_wake_all(&worker->changed);
  }
  satu_lock_drop(&worker->lock);
}

static satu_status worker_create(satu_worker **result, satu_error *err) {
  satu_worker *worker = satu_allocate(sizeof *worker);
  if (!worker) return satu_no_memory(err);
  *worker = (satu_worker){.process = satu_process_number(), .thread = {.function = worker_main, .argument = worker}};
  satu_lock_init(&worker->lock);
  satu_condition_init(&worker->changed);
  const int failure = satu_thread_start(&worker->thread);
  if (failure) {
    satu_free(worker);
    return satu_thread_refused(failure, err);
  }
  *result = worker;
  return SATU_OK;
}

satu_status satu_worker_start(satu_worker **worker, void (*job)(void *context), void *context, satu_error *err) {
  if (*worker && (*worker)->process != satu_process_number()) {
    satu_worker_destroy(*worker);
    *worker = NULL;
  }
  if (!*worker) SATU_TRY(worker_create(worker, err));
  satu_lock_take(&(*worker)->lock);
  (*worker)->job = job;
  (*worker)->context = context;
  satu_condition_wake_all(&(*worker)->changed);
  satu_lock_drop(&(*worker)->lock);
  return SATU_OK;
}

bool satu_worker_lost_job(const satu_worker *worker) {
  return worker && worker->process != satu_process_number() && worker->job;
}

bool satu_worker_wait(satu_worker *worker, double seconds) {
  if (worker->process != satu_process_number())
    return !worker->job; // The lock may belong to the thread that was left behind.
  const uint64_t end = satu_time_after(seconds < 0 ? SATU_LONGEST_SECONDS : seconds);
  satu_lock_take(&worker->lock);
  for (uint64_t now; worker->job && (now = satu_now_ns()) < end;)
    satu_condition_wait(&worker->changed, &worker->lock, end - now);
  const bool done = !worker->job;
  satu_lock_drop(&worker->lock);
  return done;
}

void satu_worker_destroy(satu_worker *worker) {
  if (worker && worker->process == satu_process_number()) {
    satu_lock_take(&worker->lock);
    worker->stopping = true;
    satu_condition_wake_all(&worker->changed);
    satu_lock_drop(&worker->lock);
    satu_thread_join(&worker->thread);
    satu_condition_destroy(&worker->changed);
  }
  satu_free(worker);
}
