// The system's calls on files. Paths are UTF-8. Each function that gives an int gives 0 or an errno.
#ifndef SATU_OS_FILESYSTEM_H
#define SATU_OS_FILESYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "os/platform.h"

typedef intptr_t satu_handle;
#define SATU_NO_HANDLE ((satu_handle)-1)
#define SATU_FS_MOST_AT_ONCE ((size_t)1 << 30) // Bytes in one read or write.

typedef struct {
  bool is_regular, is_folder, is_link;
  uint64_t bytes;
  uint64_t device, node; // Together they tell one file from another.
  uint64_t changed;      // When it was last written, in the system's own units.
} satu_fs_facts;

int satu_fs_look(const char *path, bool follow_link, satu_fs_facts *facts);

// The absolute path, with every link followed. Its separators are slashes on every system.
int satu_fs_real_path(const char *path, char resolved[SATU_PATH_BYTES]);

// Gives `note` each name in a folder. If that returns false, the result is ENOMEM.
int satu_fs_list(const char *folder, bool (*note)(void *context, const char *name), void *context);

// ---- Reading ----

// A pipe does not hang the call, and the file can still be deleted or replaced.
int satu_fs_open(const char *path, satu_handle *handle);
int satu_fs_duplicate(int descriptor, satu_handle *handle);
int satu_fs_look_at_open(satu_handle handle, satu_fs_facts *facts);

// From any thread. *got is 0 at the end of the file.
int satu_fs_read(satu_handle handle, uint64_t offset, size_t size, void *to, size_t *got);
void satu_fs_close(satu_handle handle);

// ---- Writing ----

int satu_fs_make_folder(const char *path);
int satu_fs_remove(const char *path);

// Where a symbolic link leads, from its own folder. False if the path holds no link.
bool satu_fs_read_link(const char *path, char target[SATU_PATH_BYTES]);

// Makes a new file, with the owner and the rights of the file `like` if there is one. It waits for another writer that
// has the path, and replaces what a killed one has left there.
int satu_fs_create(const char *path, const char *like, satu_handle *handle);
int satu_fs_write(satu_handle handle, const void *data, size_t size, size_t *written);
int satu_fs_flush(satu_handle handle); // To the disk.

// These two end what satu_fs_create began, and close the file. The first puts it in the place of `target` in one step,
// or else removes it. Both paths are absolute.
int satu_fs_commit(satu_handle handle, const char *path, const char *target);
void satu_fs_abandon(satu_handle handle, const char *path);

#endif
