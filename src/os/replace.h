// More ways to write a file as satu/files.h does.
#ifndef SATU_OS_REPLACE_H
#define SATU_OS_REPLACE_H

#include "os/file.h"
#include "os/file_kind.h"
#include "os/memory.h"

// The first piece tells the kind.
satu_status satu_replace_file(const char *path, const satu_piece *pieces, size_t count, satu_error *err);

// The same, with the mode and owner of another file.
satu_status satu_replace_file_like(const char *path, const char *like, const satu_piece *pieces, size_t count,
                                   satu_error *err);

// As satu_replace_files, for up to 128. A file without pieces is removed, once the others are whole.
typedef struct {
  const char *path;
  const satu_piece *pieces;
  size_t count;
} satu_pieced_file;
satu_status satu_replace_pieced_files(const satu_pieced_file *files, size_t count, satu_error *err);

// Where a write would land: an absolute path with no symbolic link in it. The folder must exist, but not the file.
satu_status satu_resolve_output(satu_region *region, const char *path, const char **target, satu_error *err);

// Creates the folders above the path's last name.
satu_status satu_make_parent_folders(const char *path, satu_error *err);

#endif
