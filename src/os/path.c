#include "os/path.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "os/filesystem.h"

bool satu_same_name(const char *a, const char *b) { return strcasecmp(a, b) == 0; }

bool satu_name_ends_in(const char *name, const char *ending) {
  const size_t length = strlen(name), ending_length = strlen(ending);
  return length >= ending_length && satu_same_name(name + length - ending_length, ending);
}

#ifndef SATU_ON_WINDOWS
#include <fnmatch.h>

bool satu_name_matches(const char *name, const char *pattern) { return fnmatch(pattern, name, FNM_NOESCAPE) == 0; }
#endif

satu_path_facts satu_look_at_path(const char *path) {
  satu_fs_facts own, target;
  if (satu_fs_look(path, false, &own) != 0) return (satu_path_facts){.exists = false};
  (void)satu_fs_look(path, true, &target);
  return (satu_path_facts){.exists = true, .is_link = own.is_link, .bytes = target.bytes};
}

bool satu_is_separator(char c) { return c && strchr(SATU_SEPARATORS, c); }

size_t satu_root_length(const char *path) {
#ifdef SATU_ON_WINDOWS
  if (isalpha((unsigned char)path[0]) && path[1] == ':') return 2 + satu_is_separator(path[2]);
  if (satu_is_separator(path[0]) && satu_is_separator(path[1])) { // A server's name, and then a share's.
    size_t length = 2;
    for (int part = 0; part < 2; part++) {
      length += strcspn(path + length, SATU_SEPARATORS);
      length += path[length] != '\0';
    }
    return length;
  }
#endif
  return satu_is_separator(path[0]);
}

const char *satu_last_name(const char *path) {
  const char *name = path + strlen(path), *start = path + satu_root_length(path);
  while (name > start && !satu_is_separator(name[-1])) name--;
  return name;
}
