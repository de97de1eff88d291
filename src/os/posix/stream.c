#include "os/stream.h"

#include "os/platform.h"

#ifndef SATU_ON_WINDOWS // WASI's C library has this too.
#include <stdlib.h>

bool satu_stream_open(satu_stream *stream) {
  *stream = (satu_stream){0};
  stream->file = open_memstream(&stream->text, &stream->size);
  return stream->file != NULL;
}

bool satu_stream_close(satu_stream *stream) {
  const bool written = !ferror(stream->file);
  if (fclose(stream->file) == 0 && written && stream->text) return true;
  free(stream->text);
  *stream = (satu_stream){0};
  return false;
}
#endif
