// Looking inside a folder. Results live in the region. Messages give the cause but not the path.
#ifndef SATU_OS_FOLDER_H
#define SATU_OS_FOLDER_H

#include "base/status.h"
#include "os/memory.h"

// The absolute path, with every symbolic link followed. It is NULL if nothing is there.
satu_status satu_real_path(satu_region *region, const char *path, const char **real, satu_error *err);

// FOLDER/NAME, or NULL when out of memory.
char *satu_join_path(satu_region *region, const char *folder, const char *name);

// Whether both paths lead to one file or folder that exists.
bool satu_same_file(const char *a, const char *b);

// The names of a folder's entries, in no particular order.
satu_status satu_list_folder(satu_region *region, const char *path, const char ***names, size_t *count,
                             satu_error *err);

#endif
