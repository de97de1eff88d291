// A thread passes a pipe on through a new one, with the bytes that were looked at in front.
#include "io/peek.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/files.h"

// These last until the program ends.
static struct {
  char head[16], path[32];
  size_t size;
  int from, to;
} peek_relay;

bool cli_is_pipe(const char *path) {
  struct stat facts;
  return strcmp(path, "-") == 0 || (stat(path, &facts) == 0 && S_ISFIFO(facts.st_mode));
}

static bool peek_write(const char *data, size_t size) {
  for (ssize_t written; size > 0; data += written, size -= (size_t)written)
    if ((written = write(peek_relay.to, data, size)) < 0) return false;
  return true;
}

static bool peek_copy(void) {
  static char block[1 << 16];
  ssize_t size = 0;
  bool whole = peek_write(peek_relay.head, peek_relay.size);
  while (whole && (size = read(peek_relay.from, block, sizeof block)) > 0) whole = peek_write(block, (size_t)size);
  return whole && size == 0;
}

static void *peek_pass_on(void *unused) {
  peek_copy();
  close(peek_relay.to);
  return NULL;
}

// Gives the descriptor from which to read, or -1.
static int peek_start_relay(bool as_file) {
  if (as_file) {
    FILE *file = tmpfile();
    peek_relay.to = file ? fileno(file) : -1;
    return file && peek_copy() && lseek(peek_relay.to, 0, SEEK_SET) == 0 ? peek_relay.to : -1;
  }
  int ends[2];
  pthread_t thread;
  if (pipe(ends) != 0) return -1;
  peek_relay.to = ends[1];
  errno = pthread_create(&thread, NULL, peek_pass_on, NULL);
  if (errno != 0) return -1;
  pthread_detach(thread);
  return ends[0];
}

satu_status cli_peek(const char *path, const char *needs_file, cli_peeked *peeked, satu_error *err) {
  *peeked = (cli_peeked){.head = {peek_relay.head, 0}, .path = path};
  peek_relay.from = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
  if (peek_relay.from < 0) return SATU_OK;
  if (!cli_is_pipe(path)) {
    const ssize_t size = pread(peek_relay.from, peek_relay.head, sizeof peek_relay.head, 0);
    peeked->head.size = size > 0 ? (size_t)size : 0;
    close(peek_relay.from);
    return SATU_OK;
  }
  for (ssize_t size = 1; size > 0 && peek_relay.size < sizeof peek_relay.head;) {
    size = read(peek_relay.from, peek_relay.head + peek_relay.size, sizeof peek_relay.head - peek_relay.size);
    peek_relay.size += size > 0 ? (size_t)size : 0;
  }
  peeked->head.size = peek_relay.size;
  const int descriptor = peek_start_relay(cli_starts_with(peeked->head, needs_file));
  if (descriptor < 0) return cli_fail(err, SATU_IO_ERROR, "%.500s: %s", path, strerror(errno));
  (void)snprintf(peek_relay.path, sizeof peek_relay.path, "/dev/fd/%d", descriptor);
  peeked->path = peek_relay.path;
  return SATU_OK;
}
