#include "simulated_clock.h"

#include <stdint.h>
#include <time.h>

enum { SECOND = 1000000000, READING = 1000 };

bool clock_is_simulated;
static int64_t now_ns;

// The linker fixes these names.
// NOLINTBEGIN(bugprone-reserved-identifier)
uint64_t __real_satu_now_ns(void);
uint64_t __wrap_satu_now_ns(void);
int __real_nanosleep(const struct timespec *length, struct timespec *left);
int __wrap_nanosleep(const struct timespec *length, struct timespec *left);

uint64_t __wrap_satu_now_ns(void) { return clock_is_simulated ? (uint64_t)(now_ns += READING) : __real_satu_now_ns(); }

int __wrap_nanosleep(const struct timespec *length, struct timespec *left) {
  if (!clock_is_simulated) return __real_nanosleep(length, left);
  now_ns += (int64_t)length->tv_sec * SECOND + length->tv_nsec;
  return 0;
}
// NOLINTEND(bugprone-reserved-identifier)
