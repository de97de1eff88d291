#include "base/status.h"

const char *satu_version(void) { return SATU_VERSION; }

#if SATU_ON_HOST
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// Messages quote names from files, which must not reach a terminal as control codes.
static void error_format_at(satu_error *err, size_t start, const char *format, va_list args) {
  (void)vsnprintf(err->text + start, sizeof err->text - start, format, args);
  for (char *c = err->text + start; *c; c++)
    if (((unsigned char)*c < ' ' && *c != '\n') || *c == 0x7f) *c = '?';
}

void satu_error_set(satu_error *err, const char *format, ...) {
  if (!err) return;
  va_list args;
  va_start(args, format);
  error_format_at(err, 0, format, args);
  va_end(args);
}

void satu_error_append(satu_error *err, const char *format, ...) {
  if (!err) return;
  va_list args;
  va_start(args, format);
  error_format_at(err, strlen(err->text), format, args);
  va_end(args);
}

void satu_error_prefix(satu_error *err, const char *format, ...) {
  if (!err) return;
  const satu_error cause = *err;
  va_list args;
  va_start(args, format);
  error_format_at(err, 0, format, args);
  va_end(args);
  satu_error_append(err, "%s", cause.text);
}
#endif
