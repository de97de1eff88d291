#include "os/clock.h"

#include "os/windows/win32.h"

#ifdef SATU_ON_WINDOWS
#include <time.h>

uint64_t satu_now_ns(void) {
  LARGE_INTEGER ticks, per_second;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&per_second);
  const uint64_t count = (uint64_t)ticks.QuadPart, rate = (uint64_t)per_second.QuadPart;
  return count / rate * 1000000000 + count % rate * 1000000000 / rate;
}

size_t satu_format_now(char *text, size_t capacity, const char *format) {
  const time_t now = time(NULL);
  struct tm local;
  return localtime_s(&local, &now) == 0 ? strftime(text, capacity, format, &local) : 0;
}
#endif
