#include "os/thread.h"
#include "os/windows/win32.h"

#ifdef SATU_ON_WINDOWS
#include <errno.h>
#include <process.h>

#include "base/arith.h"

void satu_lock_init(satu_lock *lock) { InitializeSRWLock((SRWLOCK *)lock); }
void satu_lock_take(satu_lock *lock) { AcquireSRWLockExclusive((SRWLOCK *)lock); }
void satu_lock_drop(satu_lock *lock) { ReleaseSRWLockExclusive((SRWLOCK *)lock); }

void satu_condition_init(satu_condition *condition) { InitializeConditionVariable((CONDITION_VARIABLE *)condition); }
void satu_condition_destroy(satu_condition *condition) {}
void satu_condition_wake_all(satu_condition *condition) { WakeAllConditionVariable((CONDITION_VARIABLE *)condition); }

void satu_condition_wait(satu_condition *condition, satu_lock *lock, uint64_t nanoseconds) {
  const DWORD milliseconds =
      nanoseconds == SATU_FOR_EVER ? INFINITE : (DWORD)satu_min((int64_t)(nanoseconds / 1000000) + 1, INT32_MAX);
  SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)lock, milliseconds, 0);
}

static unsigned __stdcall threads_main(void *argument) {
  const satu_thread *thread = argument;
  thread->function(thread->argument);
  return 0;
}

// The stack is as large as on Linux, whatever the program has chosen for its own. It is only reserved.
int satu_thread_start(satu_thread *thread) {
  thread->handle = (void *)_beginthreadex(NULL, 8 << 20, threads_main, thread, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
  return thread->handle ? 0 : errno;
}

void satu_thread_join(satu_thread *thread) {
  WaitForSingleObject(thread->handle, INFINITE);
  CloseHandle(thread->handle);
}

void satu_yield(void) { SwitchToThread(); }
void satu_sleep_briefly(void) { Sleep(0); } // The next shortest sleep lasts until the timer's tick, up to 16 ms.
int satu_process_number(void) { return 1; } // There is no fork.

// Of the process's group of at most 64.
int satu_usable_cores(void) {
  DWORD_PTR allowed, all;
  if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed) return __builtin_popcountll(allowed);
  return (int)satu_max(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

size_t satu_reported_l2_bytes(void) {
  SYSTEM_LOGICAL_PROCESSOR_INFORMATION parts[512];
  DWORD bytes = sizeof parts;
  if (!GetLogicalProcessorInformation(parts, &bytes)) return 0;
  for (size_t i = 0; i < bytes / sizeof *parts; i++)
    if (parts[i].Relationship == RelationCache && parts[i].Cache.Level == 2) return parts[i].Cache.Size;
  return 0;
}
#endif
