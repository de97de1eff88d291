#ifndef SATU_OS_CLOCK_H
#define SATU_OS_CLOCK_H

#include <stddef.h>
#include <stdint.h>

uint64_t satu_now_ns(void); // By a steady clock.

// The local date and time, as strftime writes and counts them.
size_t satu_format_now(char *text, size_t capacity, const char *format);

#define SATU_LONGEST_SECONDS 1e9

// For `seconds` that are not negative.
static inline uint64_t satu_time_after(double seconds) {
  return satu_now_ns() + (uint64_t)((seconds < SATU_LONGEST_SECONDS ? seconds : SATU_LONGEST_SECONDS) * 1e9);
}

#endif
