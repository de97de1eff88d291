// Windows' C library has no streams in memory. A file that is marked as temporary stays in the cache.
#include "os/stream.h"

#include "os/windows/win32.h"

#ifdef SATU_ON_WINDOWS
#include <stdlib.h>

bool satu_stream_open(satu_stream *stream) {
  wchar_t path[MAX_PATH];
  *stream = (satu_stream){.file = satu_temporary_path(path) == 0 ? _wfopen(path, L"w+bTD") : NULL};
  return stream->file != NULL;
}

bool satu_stream_close(satu_stream *stream) {
  const bool written = fflush(stream->file) == 0 && !ferror(stream->file);
  const size_t size = (size_t)_ftelli64(stream->file);
  char *text = written ? calloc(size + 1, 1) : NULL;
  rewind(stream->file);
  const bool whole = text && fread(text, 1, size, stream->file) == size;
  (void)fclose(stream->file);
  if (!whole) free(text);
  *stream = whole ? (satu_stream){.text = text, .size = size} : (satu_stream){0};
  return whole;
}
#endif
