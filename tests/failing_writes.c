// A preloaded library that fails one call on the way to writing a file: the one that $FAILING_CALL counts, from 1.
// It says so on standard error, and also if a file that was created is still open at exit.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int calls, open_files;
static bool created[1024]; // By descriptor.

static bool fails(const char *name) {
  if (++calls != strtol(getenv("FAILING_CALL"), NULL, 10)) return false;
  (void)fprintf(stderr, "failing %s\n", name);
  errno = ENOSPC;
  return true;
}

static bool was_created(int file) { return file >= 0 && file < 1024 && created[file]; }

int open(const char *path, int flags, ...) {
  if (!(flags & O_CREAT)) return REAL(open)(path, flags);
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  if (strstr(path, ".gcda")) return REAL(open)(path, flags, mode); // The counters of a coverage build.
  const int file = fails("open") ? -1 : REAL(open)(path, flags, mode);
  if (file >= 0 && file < 1024) created[file] = true;
  open_files += was_created(file);
  return file;
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

ssize_t write(int file, const void *data, size_t size) {
  return was_created(file) && fails("write") ? -1 : REAL(write)(file, data, size);
}

int fsync(int file) { return was_created(file) && fails("fsync") ? -1 : 0; }

int close(int file) {
  open_files -= was_created(file);
  if (was_created(file)) created[file] = false;
  return REAL(close)(file);
}

int rename(const char *from, const char *to) { return fails("rename") ? -1 : REAL(rename)(from, to); }

int mkdir(const char *path, mode_t mode) {
  struct stat facts;
  return stat(path, &facts) != 0 && fails("mkdir") ? -1 : REAL(mkdir)(path, mode);
}

__attribute__((destructor)) static void report_leaks(void) {
  if (open_files > 0) (void)fputs("leaked a file\n", stderr);
}
