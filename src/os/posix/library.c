#include "os/library.h"

#if defined(SATU_ON_POSIX) && !defined(SATU_CORE_ONLY)

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

// A library calls back into satu, which may itself sit in one that was loaded privately, as Python's extension is.
static void library_expose_self(void) {
  static const char inside = 0;
  Dl_info self;
  void *handle = dladdr(&inside, &self) ? dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) : NULL;
  if (handle) dlclose(handle);
}

satu_status satu_library_open(const char *path, satu_library **library, satu_error *err) {
  library_expose_self();
  *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  return *library ? SATU_OK : satu_fail(err, SATU_UNSUPPORTED, "cannot load it: %s", dlerror());
}

static bool library_write_all(int descriptor, const uint8_t *data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t written = write(descriptor, data + done, size - done);
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) done += (size_t)written;
  }
  return true;
}

satu_status satu_library_open_memory(const void *data, size_t size, satu_library **library, satu_error *err) {
  const char *folder = getenv("TMPDIR");
  if (!folder || !folder[0]) folder = "/tmp";
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/satu-library-XXXXXX", folder);
  const int descriptor = mkstemp(path);
  if (descriptor < 0) return satu_fail(err, SATU_IO_ERROR, "cannot unpack it into %s: %s", folder, strerror(errno));
  const bool written = library_write_all(descriptor, data, size);
  const satu_status status =
      close(descriptor) == 0 && written
          ? satu_library_open(path, library, err)
          : satu_fail(err, SATU_IO_ERROR, "cannot unpack it into %s: %s", folder, strerror(errno));
  unlink(path);
  return status;
}

satu_library_fn *satu_library_find(satu_library *library, const char *name) {
  return (satu_library_fn *)dlsym(library, name);
}

bool satu_library_home(char folder[SATU_PATH_BYTES]) {
  static const char inside = 0;
  Dl_info self;
  if (!dladdr(&inside, &self)) return false;
#ifdef __linux__
  Dl_info program;                                          // Its name would be argv[0].
  if (dladdr((const void *)getauxval(AT_PHDR), &program) && // NOLINT(performance-no-int-to-ptr)
      program.dli_fbase == self.dli_fbase)
    self.dli_fname = "/proc/self/exe";
#endif
  char *slash = realpath(self.dli_fname, folder) ? strrchr(folder, '/') : NULL;
  if (slash) *slash = 0;
  return slash != NULL;
}

void satu_library_close(satu_library *library) {
  if (library) dlclose(library);
}

#endif
