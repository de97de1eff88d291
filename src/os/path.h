// Names of files, and what is at a path.
#ifndef SATU_OS_PATH_H
#define SATU_OS_PATH_H

#include "base/status.h"
#include "os/platform.h"

// These two ignore the case of ASCII letters, as some file systems and most people do.
bool satu_same_name(const char *a, const char *b);
bool satu_name_ends_in(const char *name, const char *ending);

bool satu_is_separator(char c);

// Of "/", or on Windows also of "C:\" and "\\server\share\". It is 0 for a relative path.
size_t satu_root_length(const char *path);

// What follows the last separator, and the length of all before it.
const char *satu_last_name(const char *path);
static inline size_t satu_folder_length(const char *path) { return (size_t)(satu_last_name(path) - path); }

// With a shell's wildcards, but no escapes.
bool satu_name_matches(const char *name, const char *pattern);

typedef struct {
  bool exists; // Perhaps as a symbolic link that leads nowhere.
  bool is_link;
  uint64_t bytes; // Of the file that it leads to.
} satu_path_facts;
satu_path_facts satu_look_at_path(const char *path);

#endif
