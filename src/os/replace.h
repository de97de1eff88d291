// Writing a file so that its path always holds the old contents or the new, whole. Messages name the path.
//
// The bytes go to a hidden .NAME.satu-partial beside the file, are flushed to the disk, and are renamed. A symbolic
// link stays, and the file that it leads to is replaced. That keeps its mode, and its owner where the system allows.
#ifndef SATU_OS_REPLACE_H
#define SATU_OS_REPLACE_H

#include "os/file.h"
#include "os/file_kind.h"
#include "os/memory.h"

// Fails if the path holds something that is no regular file, or is known to be of another kind.
satu_status satu_check_replaceable(const char *path, satu_file_kind kind, satu_error *err);

// The first piece tells the kind.
satu_status satu_replace_file(const char *path, const satu_piece *pieces, size_t count, satu_error *err);

// The same, with the mode and owner of another file.
satu_status satu_replace_file_like(const char *path, const char *like, const satu_piece *pieces, size_t count,
                                   satu_error *err);

typedef struct {
  const char *path;
  satu_piece contents;
} satu_new_file;

// Creates the files' folders. No file is replaced until all, or the next 128, are whole.
satu_status satu_replace_files(const satu_new_file *files, size_t count, satu_error *err);

// Where a write would land: an absolute path with no symbolic link in it. The folder must exist, but not the file.
satu_status satu_resolve_output(satu_region *region, const char *path, const char **target, satu_error *err);

// Creates the folders above the path's last name.
satu_status satu_make_parent_folders(const char *path, satu_error *err);

#endif
