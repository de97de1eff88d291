#include "io/peek.h"

#include <errno.h>

#include "io/files.h"
#include "support/system.h"

bool cli_is_pipe(const char *path) { return strcmp(path, "-") == 0 || cli_look_at(path).is_pipe; }

satu_status cli_peek(const char *path, const char *needs_file, cli_peeked *peeked, satu_error *err) {
  static char head[16];
  *peeked = (cli_peeked){.head = {head, 0}, .path = path};
  FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
  if (!stream) return SATU_OK;
  (void)setvbuf(stream, NULL, _IONBF, 0); // It must take no more than the head.
  const bool is_pipe = cli_is_pipe(path);
  peeked->head.size = is_pipe || cli_look_at_stream(stream).is_regular ? fread(head, 1, sizeof head, stream) : 0;
  if (!is_pipe) {
    (void)fclose(stream);
    return SATU_OK;
  }
  peeked->path = cli_relay_pipe(stream, head, peeked->head.size, cli_starts_with(peeked->head, needs_file));
  return peeked->path ? SATU_OK : cli_fail(err, SATU_IO_ERROR, "%.500s: %s", path, strerror(errno));
}
