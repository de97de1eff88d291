// A page's own thread may not sleep, so locks and joins spin. Only workers wait for conditions.
#include "os/thread.h"
#include "os/wasm/host.h"

#ifdef SATU_ON_WASM
#include <errno.h>
#include <stdatomic.h>

#include "os/clock.h"
#include "os/memory.h"

enum { THREADS_STACK_BYTES = 1 << 20 };

// It lies just above its stack.
typedef struct threads_worker {
  _Atomic int32_t busy;
  satu_thread *thread;
  struct threads_worker *next;
} threads_worker;

static threads_worker *threads_workers;

uint64_t satu_now_ns(void) { return (uint64_t)(satu_host_milliseconds() * 1e6); }

void satu_lock_init(satu_lock *lock) { atomic_store(lock, 0); }
void satu_lock_drop(satu_lock *lock) { atomic_store(lock, 0); }

void satu_lock_take(satu_lock *lock) {
  while (atomic_exchange(lock, 1)) continue;
}

// A condition counts its wake-ups.
void satu_condition_init(satu_condition *condition) { atomic_store(condition, 0); }
void satu_condition_destroy(satu_condition *condition) {}

void satu_condition_wake_all(satu_condition *condition) {
  atomic_fetch_add(condition, 1);
  __builtin_wasm_memory_atomic_notify((int *)condition, UINT32_MAX);
}

void satu_condition_wait(satu_condition *condition, satu_lock *lock, uint64_t nanoseconds) {
  const int32_t seen = atomic_load(condition);
  satu_lock_drop(lock);
  __builtin_wasm_memory_atomic_wait32((int *)condition, seen, nanoseconds == SATU_FOR_EVER ? -1 : (int64_t)nanoseconds);
  satu_lock_take(lock);
}

void *satu_reserve_worker(void) {
  uint8_t *stack = satu_allocate(THREADS_STACK_BYTES + sizeof(threads_worker));
  if (!stack) return NULL;
  threads_worker *worker = (threads_worker *)(stack + THREADS_STACK_BYTES);
  *worker = (threads_worker){.next = threads_workers};
  return threads_workers = worker;
}

void satu_serve(void *stack_top) {
  threads_worker *worker = stack_top;
  for (;;) {
    while (!atomic_load(&worker->busy)) __builtin_wasm_memory_atomic_wait32((int *)&worker->busy, 0, -1);
    worker->thread->function(worker->thread->argument);
    atomic_store(&worker->busy, 0);
  }
}

// Only the module's first thread starts others.
int satu_thread_start(satu_thread *thread) {
  threads_worker *worker = threads_workers;
  while (worker && worker->thread) worker = worker->next;
  if (!worker) return EAGAIN;
  thread->handle = worker;
  worker->thread = thread;
  atomic_store(&worker->busy, 1);
  __builtin_wasm_memory_atomic_notify((int *)&worker->busy, 1);
  return 0;
}

void satu_thread_join(satu_thread *thread) {
  threads_worker *worker = thread->handle;
  while (atomic_load(&worker->busy)) continue;
  worker->thread = NULL;
}

void satu_yield(void) {}
void satu_sleep_briefly(void) {}
int satu_process_number(void) { return 1; }
size_t satu_reported_l2_bytes(void) { return 0; }

int satu_usable_cores(void) {
  int cores = 1;
  for (const threads_worker *worker = threads_workers; worker; worker = worker->next) cores++;
  return cores;
}
#endif
