// Writing files as satu does: a path always holds the old contents or the new, whole, and a mistyped path never turns
// one kind of file into another. Messages name the path. The conventions of satu.h hold here.
//
// The bytes go to a hidden .NAME.satu-partial beside the file, are flushed to the disk, and are renamed. A symbolic
// link stays, and the file that it leads to is replaced. That keeps its mode, and its owner where the system allows.
#ifndef SATU_FILES_H
#define SATU_FILES_H

#include "satu.h"

#ifdef __cplusplus
extern "C" {
#endif

// What a file holds, as far as its first bytes tell. Later releases may add values.
typedef enum {
  SATU_FILE_OTHER = 0, // Text, raw bytes, or no file at all.
  SATU_FILE_MODEL = 1,
  SATU_FILE_ZIP = 2,
  SATU_FILE_CHECKPOINT = 3,
  SATU_FILE_ARRAY = 4,
  SATU_FILE_PICTURE = 5,
  SATU_FILE_PROGRAM = 6,
  SATU_FILE_FOLDER = 7, // Which no bytes tell.
} satu_file_kind;

SATU_API satu_file_kind satu_kind_of_bytes(const void *data, size_t size);

// Creates the folders above the path, and tells where a write would land: an absolute path with no symbolic link in it.
SATU_API satu_status satu_locate_output(const char *path, char *target, size_t capacity, satu_error *error);

// Fails if the path holds something that is no regular file, or is known to be of another kind.
SATU_API satu_status satu_check_replaceable(const char *path, satu_file_kind kind, satu_error *error);

typedef struct {
  const char *path;
  const void *data;
  size_t size;
} satu_new_file;

// Creates the files' folders. No file is replaced until all, or the next 128, are whole.
SATU_API satu_status satu_replace_files(const satu_new_file *files, size_t count, satu_error *error);

#ifdef __cplusplus
}
#endif
#endif
