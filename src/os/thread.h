// The runtime's own threads, and the cores that they run on.
#ifndef SATU_OS_THREAD_H
#define SATU_OS_THREAD_H

#include <string.h>

#include "base/status.h"
#include "os/lock.h"

// It must not move while its thread runs.
typedef struct {
  void (*function)(void *argument);
  void *argument;
#ifdef SATU_ON_POSIX
  pthread_t handle;
#else
  void *handle;
#endif
} satu_thread;

// Runs the function of `thread`. Returns 0 or an errno.
int satu_thread_start(satu_thread *thread);
void satu_thread_join(satu_thread *thread);

static inline satu_status satu_thread_refused(int failure, satu_error *err) {
  return satu_fail(err, SATU_NO_MEMORY, "cannot start a thread: %s", strerror(failure));
}

void satu_yield(void);         // Offers the core to another thread.
void satu_sleep_briefly(void); // For well under a millisecond, where the system can.

// Never 0. It changes in the child of a fork, which has none of its parent's threads.
int satu_process_number(void);

// The cores that the process may run on, or fewer if its control group has a quota.
int satu_usable_cores(void);

// The size of one core's second-level cache, or 0 if the system does not tell.
size_t satu_reported_l2_bytes(void);

#endif
