#include "os/worker.h"

#include <unistd.h>

#include "os/clock.h"
#include "os/lock.h"
#include "os/memory.h"
#include "os/thread.h"

struct satu_worker {
  pid_t process;
  pthread_t thread;
  satu_lock lock;
  pthread_cond_t changed;
  void (*job)(void *context); // NULL while idle.
  void *context;
  bool stopping;
};

static void *worker_main(void *argument) {
  satu_worker *worker = argument;
  satu_lock_take(&worker->lock);
  while (worker->job || !worker->stopping) {
    if (!worker->job) {
      pthread_cond_wait(&worker->changed, &worker->lock);
      continue;
    }
    satu_lock_drop(&worker->lock);
    worker->job(worker->context);
    satu_lock_take(&worker->lock);
    worker->job = NULL;
    pthread_cond_broadcast(&worker->changed);
  }
  satu_lock_drop(&worker->lock);
  return NULL;
}

static satu_status worker_create(satu_worker **result, satu_error *err) {
  satu_worker *worker = satu_allocate(sizeof *worker);
  if (!worker) return satu_no_memory(err);
  *worker = (satu_worker){.process = getpid(), .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
  const int failure = satu_thread_start(&worker->thread, worker_main, worker);
  if (failure) {
    satu_free(worker);
    return satu_thread_refused(failure, err);
  }
  *result = worker;
  return SATU_OK;
}

satu_status satu_worker_start(satu_worker **worker, void (*job)(void *context), void *context, satu_error *err) {
  if (*worker && (*worker)->process != getpid()) {
    satu_worker_destroy(*worker);
    *worker = NULL;
  }
  if (!*worker) SATU_TRY(worker_create(worker, err));
  satu_lock_take(&(*worker)->lock);
  (*worker)->job = job;
  (*worker)->context = context;
  pthread_cond_broadcast(&(*worker)->changed);
  satu_lock_drop(&(*worker)->lock);
  return SATU_OK;
}

// Condition variables take times of day, which can jump, so the wait is cut into slices of the steady clock.
static void worker_wait_slice(satu_worker *worker, uint64_t nanoseconds) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  const int64_t sum = until.tv_nsec + satu_min((int64_t)nanoseconds, 500000000);
  until.tv_sec += (time_t)(sum / 1000000000);
  until.tv_nsec = (long)(sum % 1000000000);
  pthread_cond_timedwait(&worker->changed, &worker->lock, &until);
}

bool satu_worker_lost_job(const satu_worker *worker) { return worker && worker->process != getpid() && worker->job; }

bool satu_worker_wait(satu_worker *worker, double seconds) {
  if (worker->process != getpid()) return !worker->job; // The lock may belong to the thread that was left behind.
  const uint64_t end = satu_time_after(seconds < 0 ? SATU_LONGEST_SECONDS : seconds);
  satu_lock_take(&worker->lock);
  for (uint64_t now; worker->job && (now = satu_now_ns()) < end;) worker_wait_slice(worker, end - now);
  const bool done = !worker->job;
  satu_lock_drop(&worker->lock);
  return done;
}

void satu_worker_destroy(satu_worker *worker) {
  if (worker && worker->process == getpid()) {
    satu_lock_take(&worker->lock);
    worker->stopping = true;
    pthread_cond_broadcast(&worker->changed);
    satu_lock_drop(&worker->lock);
    pthread_join(worker->thread, NULL);
    pthread_cond_destroy(&worker->changed);
  }
  satu_free(worker);
}
