// Formats that satu does not read, and is given all the same.
#ifndef SATU_FILES_FOREIGN_H
#define SATU_FILES_FOREIGN_H

#include "base/status.h"

// Both fail if they know the format, with its name and the way to a model that satu reads.
satu_status satu_refuse_foreign_file(const void *head, size_t size, satu_error *err); // It looks at 512 bytes at most.
satu_status satu_refuse_foreign_members(const char *const *paths, size_t count, satu_error *err); // Some may be NULL.

#endif
