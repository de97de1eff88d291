// The files that the host has been given with a model, for reading. A folder exists if a file lies below it.
#include "os/filesystem.h"

#include "os/wasm/host.h"

#ifdef SATU_ON_WASM
#include <errno.h>
#include <string.h>

// With no links, the path's own words settle it.
static int fs_normalize(const char *path, char normal[SATU_PATH_BYTES]) {
  size_t length = 0;
  if (strlen(path) + 2 > SATU_PATH_BYTES) return ENAMETOOLONG;
  for (size_t size; path += strspn(path, "/"), (size = strcspn(path, "/")) > 0; path += size) {
    if (size == 2 && path[0] == '.' && path[1] == '.') {
      while (length > 0 && normal[--length] != '/') continue;
    } else if (size > 1 || path[0] != '.') {
      normal[length++] = '/';
      memcpy(normal + length, path, size);
      length += size;
    }
  }
  normal[length] = '\0'; // The root is empty.
  return 0;
}

// The file at a normal path, or the first one below it, and whether it is the former.
static int fs_find(const char *normal, bool *exact) {
  const size_t length = strlen(normal);
  char path[SATU_PATH_BYTES];
  for (int file = 0; satu_host_describe(file, path) >= 0; file++) {
    if (strncmp(path, normal, length) != 0) continue;
    *exact = path[length] == '\0';
    if (*exact || path[length] == '/') return file;
  }
  return -1;
}

// A folder's handle is below SATU_NO_HANDLE.
int satu_fs_open(const char *path, satu_handle *handle) {
  char normal[SATU_PATH_BYTES];
  bool exact = false;
  *handle = SATU_NO_HANDLE;
  const int cause = fs_normalize(path, normal), file = cause == 0 ? fs_find(normal, &exact) : -1;
  if (file < 0) return cause != 0 ? cause : ENOENT;
  *handle = exact ? file : -2 - (file * SATU_PATH_BYTES + (satu_handle)strlen(normal));
  return 0;
}

int satu_fs_look_at_open(satu_handle handle, satu_fs_facts *facts) {
  char path[SATU_PATH_BYTES];
  *facts = (satu_fs_facts){.is_regular = handle >= 0,
                           .is_folder = handle < 0,
                           .bytes = handle >= 0 ? (uint64_t)satu_host_describe((int)handle, path) : 0,
                           .node = (uint64_t)handle};
  return 0;
}

int satu_fs_look(const char *path, bool follow_link, satu_fs_facts *facts) {
  satu_handle handle;
  *facts = (satu_fs_facts){0};
  const int cause = satu_fs_open(path, &handle);
  return cause != 0 ? cause : satu_fs_look_at_open(handle, facts);
}

int satu_fs_real_path(const char *path, char resolved[SATU_PATH_BYTES]) {
  const int cause = fs_normalize(path, resolved);
  if (cause != 0) return cause;
  if (fs_find(resolved, &(bool){false}) < 0) return ENOENT;
  if (!*resolved) memcpy(resolved, "/", 2);
  return 0;
}

int satu_fs_list(const char *folder, bool (*note)(void *context, const char *name), void *context) {
  char normal[SATU_PATH_BYTES], path[SATU_PATH_BYTES];
  const int cause = fs_normalize(folder, normal);
  if (cause != 0) return cause;
  const size_t length = strlen(normal);
  for (int file = 0; satu_host_describe(file, path) >= 0; file++) {
    if (strncmp(path, normal, length) != 0 || path[length] != '/') continue;
    char *name = path + length + 1;
    name[strcspn(name, "/")] = '\0';
    if (fs_find(path, &(bool){false}) == file && !note(context, name)) return ENOMEM; // A folder is named once.
  }
  return 0;
}

int satu_fs_read(satu_handle handle, uint64_t offset, size_t size, void *to, size_t *got) {
  *got = handle >= 0 ? satu_host_read((int)handle, (double)offset, size, to) : 0;
  return handle >= 0 ? 0 : EISDIR;
}

void satu_fs_close(satu_handle handle) {}
#endif
