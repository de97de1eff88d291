// Failures: the innermost function says what is wrong, with values, and its callers add where.
#ifndef SATU_BASE_STATUS_H
#define SATU_BASE_STATUS_H

#include "base/target.h"
#include "satu/satu.h"

#define SATU_TRY(call)                    \
  do {                                    \
    const satu_status tried_ = (call);    \
    if (tried_ != SATU_OK) return tried_; \
  } while (0)

// Compiled anew in each caller, for the arguments that are constants there.
#define SATU_SPECIALISED static inline __attribute__((always_inline))

#define SATU_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SATU_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// satu_fail sets the text and satu_wrap prefixes it. Both yield the status, take a NULL `err`, and never allocate.
// A freestanding build keeps the status and drops the text.
#if SATU_ON_HOST
void satu_error_set(satu_error *err, const char *format, ...) SATU_PRINTF(2);
void satu_error_prefix(satu_error *err, const char *format, ...) SATU_PRINTF(2);
void satu_error_append(satu_error *err, const char *format, ...) SATU_PRINTF(2);
#define satu_fail(err, status, ...) (satu_error_set(err, __VA_ARGS__), (status))
#define satu_wrap(err, status, ...) (satu_error_prefix(err, __VA_ARGS__), (status))

// What a caller's callback wrote into `cause`, which was empty before. It may have left out the text, or its end.
static inline const char *satu_callback_cause(satu_error *cause, const char *fallback) {
  cause->text[sizeof cause->text - 1] = '\0';
  return cause->text[0] ? cause->text : fallback;
}
#else
int satu_unevaluated(satu_error *err, const char *format, ...);
#define satu_fail(err, status, ...) ((void)sizeof(satu_unevaluated(err, __VA_ARGS__)), (status))
#define satu_wrap satu_fail
#endif

#define satu_no_memory(err) satu_fail(err, SATU_NO_MEMORY, "out of memory")

#endif
