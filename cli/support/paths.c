#include "support/paths.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

char *cli_join_path(cli_region *region, const char *folder, const char *name) {
  const size_t length = strlen(folder);
  const bool separated = length > 0 && strchr(CLI_SEPARATORS, folder[length - 1]);
  char *path = CLI_TAKE(region, char, length + strlen(name) + 2);
  if (path) stpcpy(stpcpy(stpcpy(path, folder), separated ? "" : "/"), name);
  return path;
}

const char *cli_last_name(const char *path) {
  for (const char *separator; (separator = strpbrk(path, CLI_SEPARATORS));) path = separator + 1;
  return path;
}

bool cli_has_extension(const char *path, const char *const *extensions) {
  const char *own = strrchr(path, '.');
  for (; own && *extensions; extensions++)
    if (strcasecmp(own, *extensions) == 0) return true;
  return false;
}

bool cli_are_one_file(cli_file_facts a, cli_file_facts b) {
  return a.exists && b.exists && a.device == b.device && a.node == b.node;
}

bool cli_same_file(const char *a, const char *b) { return cli_are_one_file(cli_look_at(a), cli_look_at(b)); }

bool cli_changed_since(const char *a, const char *b) {
  const cli_file_facts left = cli_look_at(a), right = cli_look_at(b);
  return left.exists && right.exists && left.changed >= right.changed;
}

bool cli_is_folder(const char *path) { return cli_look_at(path).is_folder; }

static bool paths_read_entries(cli_region *region, const char *folder, DIR *entries, const char ***paths,
                               size_t *count) {
  for (const struct dirent *entry; (entry = readdir(entries));) {
    if (entry->d_name[0] == '.' || strcmp(entry->d_name, "__MACOSX") == 0) continue;
    const char *path = cli_join_path(region, folder, entry->d_name);
    *paths = cli_region_grow(region, *paths, *count, sizeof path);
    if (!path || !*paths) return false;
    (*paths)[(*count)++] = path;
  }
  return true;
}

static int paths_compare(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

satu_status cli_list_folder(cli_region *region, const char *folder, const char ***paths, size_t *count,
                            satu_error *err) {
  *paths = NULL;
  *count = 0;
  DIR *entries = opendir(folder);
  if (!entries) return cli_fail(err, SATU_IO_ERROR, "%.500s: %s", folder, strerror(errno));
  const bool whole = paths_read_entries(region, folder, entries, paths, count);
  closedir(entries);
  if (!whole) return cli_no_memory(err);
  if (*count > 0) qsort((void *)*paths, *count, sizeof **paths, paths_compare);
  return SATU_OK;
}
