#include "files/package/zip_writer.h"

#ifndef SATU_CORE_ONLY

#include <zip.h>

// Puts the bytes in the entry `index` or, with a name, in a new one.
static bool zipped_put(zip_t *archive, const char *name, size_t index, satu_piece contents) {
  zip_source_t *source = zip_source_buffer(archive, contents.data, contents.size, 0);
  if (source && (name ? zip_file_add(archive, name, source, 0) : zip_file_replace(archive, index, source, 0)) >= 0)
    return true;
  zip_source_free(source);
  return false;
}

static bool zipped_fill(zip_t *archive, const satu_new_zip *contents) {
  bool filled = !contents->old.data || zipped_put(archive, NULL, contents->replaced, contents->replacement);
  for (const satu_new_file *file = contents->files; file < contents->files + contents->count && filled; file++) {
    const zip_uint64_t index = (zip_uint64_t)zip_get_num_entries(archive, 0);
    filled = zipped_put(archive, file->path, 0, (satu_piece){file->data, file->size}) &&
             (!contents->stored || zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0);
  }
  return filled;
}

static satu_status zipped_save_source(zip_source_t *source, const char *path, satu_error *err) {
  zip_stat_t facts;
  if (zip_source_stat(source, &facts) != 0 || zip_source_open(source) != 0) return satu_no_memory(err);
  void *bytes = satu_allocate((size_t)facts.size);
  const bool whole = bytes && zip_source_read(source, bytes, facts.size) == (zip_int64_t)facts.size;
  zip_source_close(source);
  const satu_status status =
      whole ? satu_replace_file(path, &(satu_piece){bytes, (size_t)facts.size}, 1, err) : satu_no_memory(err);
  satu_free(bytes);
  return status;
}

satu_status satu_save_zip(const char *path, const satu_new_zip *contents, satu_error *err) {
  zip_source_t *source = zip_source_buffer_create(contents->old.data, contents->old.size, 0, NULL);
  zip_t *archive = source ? zip_open_from_source(source, contents->old.data ? 0 : ZIP_TRUNCATE, NULL) : NULL;
  if (!archive) {
    zip_source_free(source);
    return satu_no_memory(err);
  }
  zip_source_keep(source);
  satu_status status;
  if (zipped_fill(archive, contents) && zip_close(archive) == 0) {
    status = zipped_save_source(source, path, err);
  } else {
    // The archive is made in memory, and libzip records no cause for some allocations that fail.
    const int cause = zip_error_code_zip(zip_get_error(archive));
    status = cause == ZIP_ER_OK || cause == ZIP_ER_MEMORY || cause == ZIP_ER_ZLIB
                 ? satu_no_memory(err)
                 : satu_fail(err, SATU_IO_ERROR, "cannot write %.1000s: %s", path, zip_strerror(archive));
    zip_discard(archive);
  }
  zip_source_free(source);
  return status;
}

#endif
