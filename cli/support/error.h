// The command fails as the library does: with a status, and the cause in a satu_error that may be NULL.
#ifndef SATU_CLI_SUPPORT_ERROR_H
#define SATU_CLI_SUPPORT_ERROR_H

#include "satu/satu.h"

#define CLI_TRY(call)                     \
  do {                                    \
    const satu_status tried_ = (call);    \
    if (tried_ != SATU_OK) return tried_; \
  } while (0)

#define CLI_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
void cli_error_set(satu_error *err, const char *format, ...) CLI_PRINTF(2);
void cli_error_prefix(satu_error *err, const char *format, ...) CLI_PRINTF(2);
void cli_error_append(satu_error *err, const char *format, ...) CLI_PRINTF(2);

#define cli_fail(err, status, ...) (cli_error_set(err, __VA_ARGS__), (status))
#define cli_wrap(err, status, ...) (cli_error_prefix(err, __VA_ARGS__), (status))
#define cli_no_memory(err) cli_fail(err, SATU_NO_MEMORY, "out of memory")

#endif
