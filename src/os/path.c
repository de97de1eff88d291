#include "os/path.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

bool satu_same_name(const char *a, const char *b) { return strcasecmp(a, b) == 0; }

bool satu_name_ends_in(const char *name, const char *ending) {
  const size_t length = strlen(name), ending_length = strlen(ending);
  return length >= ending_length && satu_same_name(name + length - ending_length, ending);
}

bool satu_name_matches(const char *name, const char *pattern) { return fnmatch(pattern, name, FNM_NOESCAPE) == 0; }

satu_path_facts satu_look_at_path(const char *path) {
  struct stat own, target;
  if (lstat(path, &own) != 0) return (satu_path_facts){.exists = false};
  return (satu_path_facts){.exists = true,
                           .is_link = S_ISLNK(own.st_mode),
                           .bytes = stat(path, &target) == 0 ? (uint64_t)target.st_size : 0};
}

const char *satu_last_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}
