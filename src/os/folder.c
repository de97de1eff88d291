#include "os/folder.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

char *satu_join_path(satu_region *region, const char *folder, const char *name) {
  const size_t length = strlen(folder);
  char *path = SATU_TAKE(region, char, length + strlen(name) + 2);
  if (path) stpcpy(stpcpy(stpcpy(path, folder), length > 0 && folder[length - 1] == '/' ? "" : "/"), name);
  return path;
}

bool satu_same_file(const char *a, const char *b) {
  struct stat left, right;
  return stat(a, &left) == 0 && stat(b, &right) == 0 && left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

satu_status satu_real_path(satu_region *region, const char *path, const char **real, satu_error *err) {
  char resolved[PATH_MAX];
  *real = NULL;
  if (!realpath(path, resolved))
    return errno == ENOENT || errno == ENOTDIR ? SATU_OK : satu_fail(err, SATU_IO_ERROR, "%s", strerror(errno));
  *real = satu_region_text(region, resolved, strlen(resolved));
  return *real ? SATU_OK : satu_no_memory(err);
}

static bool folder_read_names(satu_region *region, DIR *folder, const char ***names, size_t *count) {
  for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
    const char *name = satu_region_text(region, entry->d_name, strlen(entry->d_name));
    *names = satu_region_grow(region, *names, *count, sizeof name);
    if (!name || !*names) return false;
    (*names)[(*count)++] = name;
  }
  return true;
}

satu_status satu_list_folder(satu_region *region, const char *path, const char ***names, size_t *count,
                             satu_error *err) {
  *names = NULL;
  *count = 0;
  DIR *folder = opendir(path);
  if (!folder) return satu_fail(err, SATU_IO_ERROR, "%s", strerror(errno));
  const bool complete = folder_read_names(region, folder, names, count);
  closedir(folder);
  return complete ? SATU_OK : satu_no_memory(err);
}
