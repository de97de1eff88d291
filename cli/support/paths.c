#include "support/paths.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

char *cli_join_path(cli_region *region, const char *folder, const char *name) {
  const size_t length = strlen(folder);
  char *path = CLI_TAKE(region, char, length + strlen(name) + 2);
  if (path) stpcpy(stpcpy(stpcpy(path, folder), length > 0 && folder[length - 1] == '/' ? "" : "/"), name);
  return path;
}

bool cli_same_file(const char *a, const char *b) {
  struct stat left, right;
  return stat(a, &left) == 0 && stat(b, &right) == 0 && left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

static struct timespec paths_change_time(const struct stat *facts) {
#ifdef __APPLE__
  return facts->st_mtimespec;
#else
  return facts->st_mtim;
#endif
}

bool cli_changed_since(const char *a, const char *b) {
  struct stat left, right;
  if (stat(a, &left) != 0 || stat(b, &right) != 0) return false;
  const struct timespec x = paths_change_time(&left), y = paths_change_time(&right);
  return x.tv_sec > y.tv_sec || (x.tv_sec == y.tv_sec && x.tv_nsec >= y.tv_nsec);
}

bool cli_is_folder(const char *path) {
  struct stat facts;
  return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

static int paths_is_shown(const struct dirent *entry) {
  return entry->d_name[0] != '.' && strcmp(entry->d_name, "__MACOSX") != 0;
}

static int paths_compare(const struct dirent **a, const struct dirent **b) {
  return strcmp((*a)->d_name, (*b)->d_name);
}

satu_status cli_list_folder(cli_region *region, const char *folder, const char ***paths, size_t *count,
                            satu_error *err) {
  struct dirent **entries;
  const int found = scandir(folder, &entries, paths_is_shown, paths_compare);
  if (found < 0) return cli_fail(err, SATU_IO_ERROR, "%.500s: %s", folder, strerror(errno));
  *count = (size_t)found;
  *paths = CLI_TAKE(region, const char *, *count);
  bool whole = *paths != NULL;
  for (size_t i = 0; i < *count; i++) {
    if (whole) (*paths)[i] = cli_join_path(region, folder, entries[i]->d_name);
    whole = whole && (*paths)[i];
    free(entries[i]);
  }
  free((void *)entries);
  return whole ? SATU_OK : cli_no_memory(err);
}
