#ifndef SATU_OS_CALENDAR_H
#define SATU_OS_CALENDAR_H

#include <time.h>

// The local date and time, as strftime writes and counts them.
static inline size_t satu_format_now(char *text, size_t capacity, const char *format) {
  const time_t now = time(NULL);
  struct tm local;
  return localtime_r(&now, &local) ? strftime(text, capacity, format, &local) : 0;
}

#endif
