#include "os/file.h"

#include "base/arith.h"

bool satu_is_folder(const char *path) {
  satu_fs_facts facts;
  return satu_fs_look(path, true, &facts) == 0 && facts.is_folder;
}

static satu_status file_check(int cause, satu_error *err) {
  return cause == 0 ? SATU_OK : satu_fail(err, SATU_IO_ERROR, "%s", strerror(cause));
}

// Sets *whole unless the file ends first.
static satu_status file_read_at(const satu_file *file, size_t offset, size_t size, void *to, bool *whole,
                                satu_error *err) {
  size_t done = 0;
  for (size_t got = 1; done < size && got > 0; done += got) {
    const size_t piece = satu_min_size(size - done, SATU_FS_MOST_AT_ONCE);
    SATU_TRY(
        file_check(satu_fs_read(file->handle, file->offset + offset + done, piece, (uint8_t *)to + done, &got), err));
  }
  *whole = done == size;
  return SATU_OK;
}

// Takes over `handle`, unless the call that made it has failed with `cause`.
static satu_status file_adopt(int cause, satu_handle handle, uint64_t offset, uint64_t length, satu_file *file,
                              satu_error *err) {
  *file = (satu_file){.is_open = cause == 0, .handle = handle, .offset = offset};
  SATU_TRY(file_check(cause, err));
  satu_fs_facts facts;
  SATU_TRY(file_check(satu_fs_look_at_open(handle, &facts), err));
  if (!facts.is_regular) return satu_fail(err, SATU_IO_ERROR, "not a regular file");
  if (offset > facts.bytes || length > facts.bytes - offset)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "%llu bytes from offset %llu pass the end of the file, which has %llu",
                     (unsigned long long)length, (unsigned long long)offset, (unsigned long long)facts.bytes);
  file->length = length > 0 ? length : facts.bytes - offset;
  bool whole;
  return file_read_at(file, 0, (size_t)satu_min((int64_t)file->length, sizeof file->head), file->head, &whole, err);
}

satu_status satu_file_open(const char *path, satu_file *file, satu_error *err) {
  satu_handle handle;
  const int cause = satu_fs_open(path, &handle);
  return file_adopt(cause, handle, 0, 0, file, err);
}

satu_status satu_file_open_descriptor(int descriptor, uint64_t offset, uint64_t length, satu_file *file,
                                      satu_error *err) {
  satu_handle handle;
  const int cause = satu_fs_duplicate(descriptor, &handle);
  return file_adopt(cause, handle, offset, length, file, err);
}

static satu_status file_refill(void *context, size_t offset, size_t size, void *to, satu_error *err) {
  bool whole;
  const satu_status status = file_read_at(context, offset, size, to, &whole, err);
  if (status != SATU_OK) return satu_wrap(err, status, "cannot read the model's file again: ");
  return whole ? SATU_OK : satu_fail(err, SATU_IO_ERROR, SATU_FILE_HAS_CHANGED);
}

static void file_close_handle(satu_file *file) {
  if (file->is_open) satu_fs_close(file->handle);
  file->is_open = false;
}

satu_status satu_file_read(satu_file *file, satu_error *err) {
  enum { FEWEST_PAGED_BYTES = 1 << 20 };
  void *data = file->length <= SIZE_MAX / 2 ? satu_allocate((size_t)file->length) : NULL;
  if (!data)
    return satu_fail(err, SATU_NO_MEMORY, "out of memory for its %llu bytes", (unsigned long long)file->length);
  file->data = data;
  file->size = (size_t)file->length;
  satu_fs_facts before, after;
  bool whole = false;
  if (satu_fs_look_at_open(file->handle, &before) == 0) SATU_TRY(file_read_at(file, 0, file->size, data, &whole, err));
  if (!whole || satu_fs_look_at_open(file->handle, &after) != 0 || before.bytes != after.bytes ||
      before.changed != after.changed)
    return satu_fail(err, SATU_IO_ERROR, "it was being written while it was read");
  if (file->size < FEWEST_PAGED_BYTES) {
    file_close_handle(file);
    return SATU_OK;
  }
  file->pager = satu_pager_create(&file->region, data, file->size, file_refill, file);
  return file->pager ? SATU_OK : satu_no_memory(err);
}

satu_status satu_file_read_part(const satu_file *file, size_t offset, size_t size, void *to, satu_error *err) {
  bool whole;
  SATU_TRY(file_read_at(file, offset, size, to, &whole, err));
  return whole ? SATU_OK : satu_fail(err, SATU_IO_ERROR, "it was being written while it was read");
}

void satu_file_close(satu_file *file) {
  file_close_handle(file);
  satu_free((void *)file->data);
  satu_region_free(&file->region);
  *file = (satu_file){0};
}

satu_status satu_read_file(const char *path, satu_file *file, satu_error *err) {
  SATU_TRY(satu_file_open(path, file, err));
  return satu_file_read(file, err);
}
