// What a file holds, as far as its first bytes tell. A mistyped output path must not turn one kind into another.
#ifndef SATU_OS_FILE_KIND_H
#define SATU_OS_FILE_KIND_H

#include "base/status.h"
#include "satu/files.h"

satu_file_kind satu_kind_of_file(const char *path);
const char *satu_file_kind_name(satu_file_kind kind); // As in "a model".

#endif
