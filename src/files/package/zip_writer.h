// Writes zip archives, through libzip. A build with SATU_CORE_ONLY has none of this.
#ifndef SATU_FILES_PACKAGE_ZIP_WRITER_H
#define SATU_FILES_PACKAGE_ZIP_WRITER_H

#include "os/replace.h"

typedef struct {
  const satu_new_file *files;
  size_t count;
  bool stored; // They are not compressed.
  // An archive to start from, if it has data. All its entries stay as they are, but for one, which gets `replacement`.
  satu_piece old, replacement;
  size_t replaced;
} satu_new_zip;

satu_status satu_save_zip(const char *path, const satu_new_zip *contents, satu_error *err);

#endif
