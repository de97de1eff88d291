// What a file holds, as far as its first bytes tell. A mistyped output path must not turn one kind into another.
#ifndef SATU_OS_FILE_KIND_H
#define SATU_OS_FILE_KIND_H

#include "base/status.h"

typedef enum {
  SATU_FILE_OTHER, // Text, raw bytes, or no file at all.
  SATU_FILE_MODEL,
  SATU_FILE_ZIP,
  SATU_FILE_CHECKPOINT,
  SATU_FILE_ARRAY,
  SATU_FILE_PICTURE,
  SATU_FILE_PROGRAM,
} satu_file_kind;

satu_file_kind satu_kind_of_bytes(const void *data, size_t size);
satu_file_kind satu_kind_of_file(const char *path);
const char *satu_file_kind_name(satu_file_kind kind); // As in "a model".

#endif
