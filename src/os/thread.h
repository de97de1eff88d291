// Starting the runtime's own threads.
#ifndef SATU_OS_THREAD_H
#define SATU_OS_THREAD_H

#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/status.h"

// Returns 0 or the system's error. The thread blocks all signals, since those belong to the program's own threads.
static inline int satu_thread_start(pthread_t *thread, void *(*function)(void *), void *argument) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int failure = pthread_create(thread, NULL, function, argument);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return failure;
}

static inline satu_status satu_thread_refused(int failure, satu_error *err) {
  return satu_fail(err, SATU_NO_MEMORY, "cannot start a thread: %s", strerror(failure));
}

#endif
