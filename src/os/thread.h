// Starting the runtime's own threads.
#ifndef SATU_OS_THREAD_H
#define SATU_OS_THREAD_H

#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/status.h"

// Returns 0 or the system's error. The thread blocks signals, since those belong to the program's own threads, except
// the ones that its own instructions raise: a fault whose signal is blocked kills the process without its handler.
static inline int satu_thread_start(pthread_t *thread, void *(*function)(void *), void *argument) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  const int failure = pthread_create(thread, NULL, function, argument);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return failure;
}

static inline satu_status satu_thread_refused(int failure, satu_error *err) {
  return satu_fail(err, SATU_NO_MEMORY, "cannot start a thread: %s", strerror(failure));
}

#endif
