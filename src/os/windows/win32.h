// What the files of this folder share.
#ifndef SATU_OS_WINDOWS_WIN32_H
#define SATU_OS_WINDOWS_WIN32_H

#include "os/platform.h"

#ifdef SATU_ON_WINDOWS
#include <stdbool.h>

#define WIN32_LEAN_AND_MEAN
#define NOGDI
#include <windows.h>

// The errno that comes nearest to GetLastError.
int satu_last_errno(void);

// A UTF-8 path as Windows takes it: absolute, and in the form that may be longer than 260 characters. These two give 0
// or an errno.
int satu_wide_path(const char *path, wchar_t wide[SATU_PATH_BYTES]);

// And back, in the usual form but with slashes.
int satu_narrow_path(const wchar_t *wide, char path[SATU_PATH_BYTES]);

// A new empty file in the user's temporary folder.
int satu_temporary_path(wchar_t path[MAX_PATH]);
#endif

#endif
