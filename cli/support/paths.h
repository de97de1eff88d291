// What is at a path.
#ifndef SATU_CLI_SUPPORT_PATHS_H
#define SATU_CLI_SUPPORT_PATHS_H

#include "support/error.h"
#include "support/region.h"
#include "support/system.h"

// FOLDER/NAME, or NULL when out of memory.
char *cli_join_path(cli_region *region, const char *folder, const char *name);

const char *cli_last_name(const char *path); // What follows the last separator.
// Whether the name ends in one of these extensions, in any case. The list ends in NULL.
bool cli_has_extension(const char *path, const char *const *extensions);

bool cli_is_folder(const char *path);

// Whether both lead to one file or folder that exists.
bool cli_are_one_file(cli_file_facts a, cli_file_facts b);
bool cli_same_file(const char *a, const char *b);

// Whether both files exist, and `a` was last written no earlier than `b`.
bool cli_changed_since(const char *a, const char *b);

// The paths of a folder's entries that are not hidden, in the order of their names' bytes. A message names the folder.
satu_status cli_list_folder(cli_region *region, const char *folder, const char ***paths, size_t *count,
                            satu_error *err);

#endif
