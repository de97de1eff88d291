#include "support/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void error_format_at(satu_error *err, size_t start, const char *format, va_list args) {
  (void)vsnprintf(err->text + start, sizeof err->text - start, format, args);
}

void cli_error_set(satu_error *err, const char *format, ...) {
  if (!err) return;
  va_list args;
  va_start(args, format);
  error_format_at(err, 0, format, args);
  va_end(args);
}

void cli_error_append(satu_error *err, const char *format, ...) {
  if (!err) return;
  va_list args;
  va_start(args, format);
  error_format_at(err, strlen(err->text), format, args);
  va_end(args);
}

void cli_error_prefix(satu_error *err, const char *format, ...) {
  if (!err) return;
  const satu_error cause = *err;
  va_list args;
  va_start(args, format);
  error_format_at(err, 0, format, args);
  va_end(args);
  cli_error_append(err, "%s", cause.text);
}
