// Shared libraries loaded at run time. Messages give the cause but not the path.
#ifndef SATU_OS_LIBRARY_H
#define SATU_OS_LIBRARY_H

#include "base/status.h"
#include "os/platform.h"

typedef struct satu_library satu_library;
typedef void satu_library_fn(void);

satu_status satu_library_open(const char *path, satu_library **library, satu_error *err);

// Goes through a file in $TMPDIR or /tmp, which is gone on return.
satu_status satu_library_open_memory(const void *data, size_t size, satu_library **library, satu_error *err);

satu_library_fn *satu_library_find(satu_library *library, const char *name); // NULL if it has no such function.
void satu_library_close(satu_library *library);                              // NULL is ignored.

// The real folder of the program or library that holds satu.
bool satu_library_home(char folder[SATU_PATH_BYTES]);

#endif
