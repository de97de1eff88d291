// Locks, and conditions to wait for under one.
#ifndef SATU_OS_LOCK_H
#define SATU_OS_LOCK_H

#include <stdint.h>

#include "os/platform.h"

#if defined(SATU_ON_POSIX)
#include <pthread.h>
typedef pthread_mutex_t satu_lock;
typedef pthread_cond_t satu_condition;
#elif defined(SATU_ON_WINDOWS)
typedef void *satu_lock, *satu_condition; // SRWLOCK and CONDITION_VARIABLE, without all the names of windows.h.
#else
typedef _Atomic int32_t satu_lock, satu_condition;
#endif

void satu_lock_init(satu_lock *lock);
void satu_lock_take(satu_lock *lock);
void satu_lock_drop(satu_lock *lock);

#define SATU_FOR_EVER UINT64_MAX

void satu_condition_init(satu_condition *condition);
void satu_condition_destroy(satu_condition *condition);
void satu_condition_wake_all(satu_condition *condition);

// Drops the lock while it waits, for at most this long. It may return early for no reason.
void satu_condition_wait(satu_condition *condition, satu_lock *lock, uint64_t nanoseconds);

#endif
