#include "os/thread.h"

#ifdef SATU_ON_POSIX
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "base/arith.h"
#include "os/clock.h"
#include "os/posix/cgroup.h"

void satu_lock_init(satu_lock *lock) { *lock = (satu_lock)PTHREAD_MUTEX_INITIALIZER; }
void satu_lock_take(satu_lock *lock) { pthread_mutex_lock(lock); }
void satu_lock_drop(satu_lock *lock) { pthread_mutex_unlock(lock); }

void satu_condition_init(satu_condition *condition) { *condition = (satu_condition)PTHREAD_COND_INITIALIZER; }
void satu_condition_destroy(satu_condition *condition) { pthread_cond_destroy(condition); }
void satu_condition_wake_all(satu_condition *condition) { pthread_cond_broadcast(condition); }

// A timed wait takes a time of day, which can jump, so it lasts half a second at most.
void satu_condition_wait(satu_condition *condition, satu_lock *lock, uint64_t nanoseconds) {
  if (nanoseconds == SATU_FOR_EVER) {
    pthread_cond_wait(condition, lock);
    return;
  }
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  const int64_t sum = until.tv_nsec + satu_min((int64_t)nanoseconds, 500000000);
  until.tv_sec += (time_t)(sum / 1000000000);
  until.tv_nsec = (long)(sum % 1000000000);
  pthread_cond_timedwait(condition, lock, &until);
}

static void *threads_main(void *argument) {
  const satu_thread *thread = argument;
  thread->function(thread->argument);
  return NULL;
}

// The thread blocks signals, since those belong to the program's own threads, except the ones that its own instructions
// raise: a fault whose signal is blocked kills the process without its handler.
int satu_thread_start(satu_thread *thread) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (size_t i = 0; i < SATU_COUNT(faults); i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  const int failure = pthread_create(&thread->handle, NULL, threads_main, thread);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return failure;
}

void satu_thread_join(satu_thread *thread) { pthread_join(thread->handle, NULL); }
void satu_yield(void) { sched_yield(); }
void satu_sleep_briefly(void) { nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL); }
int satu_process_number(void) { return (int)getpid(); }

static int threads_allowed_cores(void) {
#ifdef CPU_COUNT
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return (int)satu_max(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

// Reading the quota takes longer than planning a small model, and it seldom changes, so it is kept for a second.
static int threads_quota_cores(void) {
  static atomic_int cores;
  static _Atomic uint64_t kept_until;
  if (satu_now_ns() >= atomic_load(&kept_until)) {
    atomic_store(&cores, satu_cgroup_cores(""));
    atomic_store(&kept_until, satu_time_after(1));
  }
  return atomic_load(&cores);
}

int satu_usable_cores(void) { return (int)satu_min(threads_allowed_cores(), threads_quota_cores()); }

size_t satu_reported_l2_bytes(void) {
#ifdef _SC_LEVEL2_CACHE_SIZE
  return (size_t)satu_max(sysconf(_SC_LEVEL2_CACHE_SIZE), 0);
#else
  return 0;
#endif
}
#endif
