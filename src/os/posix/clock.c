#include "os/clock.h"

#include "os/platform.h"

#ifdef SATU_ON_POSIX
#include <time.h>

uint64_t satu_now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

size_t satu_format_now(char *text, size_t capacity, const char *format) {
  const time_t now = time(NULL);
  struct tm local;
  return localtime_r(&now, &local) ? strftime(text, capacity, format, &local) : 0;
}
#endif
