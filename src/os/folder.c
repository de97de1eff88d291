#include "os/folder.h"

#include <errno.h>

#include "os/filesystem.h"
#include "os/path.h"

char *satu_join_path(satu_region *region, const char *folder, const char *name) {
  char *path = SATU_TAKE(region, char, strlen(folder) + strlen(name) + 2);
  if (path) stpcpy(stpcpy(stpcpy(path, folder), *folder && !*satu_last_name(folder) ? "" : "/"), name);
  return path;
}

bool satu_same_file(const char *a, const char *b) {
  satu_fs_facts left, right;
  return satu_fs_look(a, true, &left) == 0 && satu_fs_look(b, true, &right) == 0 && left.device == right.device &&
         left.node == right.node;
}

satu_status satu_real_path(satu_region *region, const char *path, const char **real, satu_error *err) {
  char resolved[SATU_PATH_BYTES];
  *real = NULL;
  const int cause = satu_fs_real_path(path, resolved);
  if (cause == ENOENT || cause == ENOTDIR) return SATU_OK;
  if (cause != 0) return satu_fail(err, SATU_IO_ERROR, "%s", strerror(cause));
  *real = satu_region_text(region, resolved, strlen(resolved));
  return *real ? SATU_OK : satu_no_memory(err);
}

typedef struct {
  satu_region *region;
  const char **names;
  size_t count;
} folder_listing;

static bool folder_note_name(void *context, const char *name) {
  folder_listing *listing = context;
  const char *copy = satu_region_text(listing->region, name, strlen(name));
  listing->names = satu_region_grow(listing->region, listing->names, listing->count, sizeof copy);
  if (!copy || !listing->names) return false;
  listing->names[listing->count++] = copy;
  return true;
}

satu_status satu_list_folder(satu_region *region, const char *path, const char ***names, size_t *count,
                             satu_error *err) {
  folder_listing listing = {.region = region};
  const int cause = satu_fs_list(path, folder_note_name, &listing);
  *names = cause == 0 ? listing.names : NULL;
  *count = cause == 0 ? listing.count : 0;
  if (cause == ENOMEM) return satu_no_memory(err);
  return cause == 0 ? SATU_OK : satu_fail(err, SATU_IO_ERROR, "%s", strerror(cause));
}
