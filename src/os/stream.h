// A stream of the C library that prints into memory.
#ifndef SATU_OS_STREAM_H
#define SATU_OS_STREAM_H

#include <stdbool.h>
#include <stdio.h>

// It must not move while it is open.
typedef struct {
  FILE *file;
  char *text; // These two are set on closing. The text is NUL-terminated, and is the caller's to `free`.
  size_t size;
} satu_stream;

bool satu_stream_open(satu_stream *stream);

// False, with no text, if any of it was lost.
bool satu_stream_close(satu_stream *stream);

#endif
