// Files that belong to a model and lie beside it, such as shards of its weights.
#ifndef SATU_FILES_COMPANIONS_H
#define SATU_FILES_COMPANIONS_H

#include "files/package/package.h"
#include "os/file.h"

enum { SATU_MAX_COMPANIONS = 1024 };

// All zero has no folder, as for a model in memory, and may be closed.
typedef struct satu_companions {
  const char *folder;
  satu_package_model *files; // With their names as paths.
  satu_file **opened;
  size_t count;
  satu_region region;
} satu_companions;

// Reads a file, unless that has been done. A name that leaves the folder is refused, but links are followed, since a
// hub's cache consists of them. *found may be NULL, and then a missing file is an error.
// `check` may be NULL.
satu_status satu_add_companion(satu_companions *companions, const char *name, satu_file_check *check, bool *found,
                               satu_error *err);

// NULL unless it has been added. `companions` may be NULL.
const satu_package_model *satu_find_companion(const satu_companions *companions, const char *name);

void satu_close_companions(satu_companions *companions);

#endif
