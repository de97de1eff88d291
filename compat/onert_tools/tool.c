// Failures, files and sizes.
#include "tool.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

void tool_exit(int status, const char *format, ...) {
  (void)fflush(stdout);
  (void)fputs("E: ", stderr);
  va_list arguments;
  va_start(arguments, format);
  (void)vfprintf(stderr, format, arguments);
  va_end(arguments);
  (void)fputs(status == TOOL_WRONG_USAGE ? " (see --help)\n" : "\n", stderr);
  exit(status);
}

void tool_check(NNFW_STATUS status) {
  if (status != NNFW_STATUS_NO_ERROR) exit(TOOL_FAILURE);
}

void *tool_allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory) tool_exit(TOOL_FAILURE, "out of memory");
  return memory;
}

typedef struct tool_file {
  dev_t device;
  ino_t inode;
  struct tool_file *next;
} tool_file;

static tool_file *tool_files; // That the program has read or written.

void tool_note_file(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return;
  tool_file *file = tool_allocate(1, sizeof *file);
  *file = (tool_file){.device = status.st_dev, .inode = status.st_ino, .next = tool_files};
  tool_files = file;
}

void tool_check_output(const char *path) {
  struct stat status;
  if (!path || stat(path, &status) != 0) return;
  for (const tool_file *file = tool_files; file; file = file->next)
    if (file->device == status.st_dev && file->inode == status.st_ino)
      tool_exit(TOOL_FAILURE, "the output %s needs a file of its own, but is also an input or another output", path);
}

FILE *tool_open(const char *path, const char *mode) {
  if (mode[0] != 'r') tool_check_output(path);
  FILE *file = fopen(path, mode);
  if (!file) tool_exit(TOOL_FAILURE, "cannot open %s: %s", path, strerror(errno));
  tool_note_file(path);
  return file;
}

void tool_close(FILE *file, const char *path) {
  const bool failed = ferror(file);
  if (fclose(file) != 0 || failed) tool_exit(TOOL_FAILURE, "cannot write %s: %s", path, strerror(errno));
}

size_t tool_file_size(FILE *file, const char *path) {
  struct stat status;
  if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode))
    tool_exit(TOOL_FAILURE, "%s is not an ordinary file", path);
  return (size_t)status.st_size;
}

void tool_announce_model(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0) tool_exit(TOOL_WRONG_USAGE, "cannot open %s: %s", path, strerror(errno));
  printf("%s Filename %s\n", S_ISDIR(status.st_mode) ? "Package" : "Model", path);
}

static size_t tool_product(const nnfw_tensorinfo *info, size_t first) {
  for (int i = 0; i < info->rank; i++)
    if (__builtin_mul_overflow(first, info->dims[i], &first)) tool_exit(TOOL_FAILURE, "a tensor is too large");
  return first;
}

size_t tool_elements(const nnfw_tensorinfo *info) { return tool_product(info, 1); }

size_t tool_bytes(const nnfw_tensorinfo *info) {
  static const size_t sizes[] = {4, 4, 1, 1, 1, 8, 1, 2}; // By NNFW_TYPE.
  return tool_product(info, sizes[info->dtype]);
}
