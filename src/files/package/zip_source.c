#include "files/package/zip_source.h"

#ifndef SATU_CORE_ONLY

#include <zip.h>

typedef struct {
  const satu_file *file;
  uint64_t position;
  zip_error_t error;
} zip_file_cursor;

static zip_int64_t zip_cursor_read(zip_file_cursor *cursor, void *data, uint64_t size) {
  const uint64_t left = cursor->file->length - cursor->position, count = size < left ? size : left;
  if (cursor->position + count > SIZE_MAX ||
      satu_file_read_part(cursor->file, (size_t)cursor->position, (size_t)count, data, NULL) != SATU_OK) {
    zip_error_set(&cursor->error, ZIP_ER_READ, 0);
    return -1;
  }
  cursor->position += count;
  return (zip_int64_t)count;
}

static zip_int64_t zip_cursor_serve(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command) {
  zip_file_cursor *cursor = context;
  switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_OPEN: cursor->position = 0; return 0;
    case ZIP_SOURCE_READ: return zip_cursor_read(cursor, data, size);
    case ZIP_SOURCE_TELL: return (zip_int64_t)cursor->position;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&cursor->error, data, size);
    case ZIP_SOURCE_STAT:
      zip_stat_init(data);
      ((zip_stat_t *)data)->size = cursor->file->length;
      ((zip_stat_t *)data)->valid = ZIP_STAT_SIZE;
      return sizeof(zip_stat_t);
    case ZIP_SOURCE_SEEK: {
      const zip_int64_t to =
          zip_source_seek_compute_offset(cursor->position, cursor->file->length, data, size, &cursor->error);
      if (to < 0) return -1;
      cursor->position = (uint64_t)to;
      return 0;
    }
    default: return 0; // Closing and freeing.
  }
}

struct zip_source *satu_zip_source_of(const satu_file *file, satu_region *region) {
  zip_file_cursor *cursor = SATU_TAKE(region, zip_file_cursor, 1);
  if (!cursor) return NULL;
  cursor->file = file;
  zip_error_init(&cursor->error);
  return zip_source_function_create(zip_cursor_serve, cursor, NULL);
}

#endif
