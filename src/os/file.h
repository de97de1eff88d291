// Reading a whole file into memory that is the process's own, so that nothing done to the file later can change it.
#ifndef SATU_OS_FILE_H
#define SATU_OS_FILE_H

#include "os/filesystem.h"
#include "os/pager.h"

// A run of bytes.
typedef struct {
  const void *data;
  size_t size;
} satu_piece;

// Starts as all zero, must not move, and may be closed after any failure. Messages give the cause but not the path.
typedef struct {
  uint64_t length;
  uint8_t head[512]; // The first bytes, by which to tell whether the rest is worth reading. Zeros past the end.
  const void *data;  // These three are set by satu_file_read.
  size_t size;
  satu_pager *pager; // NULL for a small file. A large one stays open, to load pages again.

  bool is_open;
  satu_handle handle;
  uint64_t offset;
  satu_region region;
} satu_file;

static inline size_t satu_file_head_bytes(const satu_file *file) {
  return file->length < sizeof file->head ? (size_t)file->length : sizeof file->head;
}

// May refuse an open file by its length or its header, before the rest is read.
typedef satu_status satu_file_check(const satu_file *file, satu_error *err);

bool satu_is_folder(const char *path);

satu_status satu_file_open(const char *path, satu_file *file, satu_error *err);
// The descriptor stays the caller's. A length of 0 means all from `offset` on.
satu_status satu_file_open_descriptor(int descriptor, uint64_t offset, uint64_t length, satu_file *file,
                                      satu_error *err);
satu_status satu_file_read(satu_file *file, satu_error *err);
// Before satu_file_read, for a look at a header. The part must lie inside the file.
satu_status satu_file_read_part(const satu_file *file, size_t offset, size_t size, void *to, satu_error *err);
void satu_file_close(satu_file *file);

// Opens and reads.
satu_status satu_read_file(const char *path, satu_file *file, satu_error *err);

#endif
