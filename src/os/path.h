// Names of files, and what is at a path.
#ifndef SATU_OS_PATH_H
#define SATU_OS_PATH_H

#include "base/status.h"

// These two ignore the case of ASCII letters, as some file systems and most people do.
bool satu_same_name(const char *a, const char *b);
bool satu_name_ends_in(const char *name, const char *ending);

// What follows the last slash.
const char *satu_last_name(const char *path);

// With a shell's wildcards, but no escapes.
bool satu_name_matches(const char *name, const char *pattern);

typedef struct {
  bool exists; // Perhaps as a symbolic link that leads nowhere.
  bool is_link;
  uint64_t bytes; // Of the file that it leads to.
} satu_path_facts;
satu_path_facts satu_look_at_path(const char *path);

#endif
