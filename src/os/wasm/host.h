// What the module and its JavaScript, in js/, expect of each other's system.
#ifndef SATU_OS_WASM_HOST_H
#define SATU_OS_WASM_HOST_H

#include "os/platform.h"

#ifdef SATU_ON_WASM
#include <stddef.h>

#define SATU_IMPORT(name) __attribute__((import_module("host"), import_name(#name)))
#define SATU_EXPORT(name) __attribute__((export_name(#name)))

SATU_IMPORT(now) double satu_host_milliseconds(void);

// The host holds a list of files, numbered from 0, whose paths start with a slash. The first writes a path with its
// NUL, and gives the file's size, or -1 past the last file.
SATU_IMPORT(describe) double satu_host_describe(int file, char path[SATU_PATH_BYTES]);
SATU_IMPORT(read) size_t satu_host_read(int file, double offset, size_t size, void *to);

// A module cannot start a thread. So the host starts workers beforehand, each on a stack that `reserve` has given, and
// they call `serve` with the same, which never returns.
SATU_EXPORT(reserve_worker) void *satu_reserve_worker(void); // NULL when out of memory.
SATU_EXPORT(serve) void satu_serve(void *stack_top);
#endif

#endif
