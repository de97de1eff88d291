#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arith.h"

bool satu_is_folder(const char *path) {
  struct stat facts;
  return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

// Sets *whole unless the file ends first.
static satu_status file_read_at(const satu_file *file, size_t offset, size_t size, void *to, bool *whole,
                                satu_error *err) {
  enum { MOST_AT_ONCE = 1 << 30 };
  size_t done = 0;
  while (done < size) {
    const ssize_t got = pread(file->descriptor, (uint8_t *)to + done, satu_min_size(size - done, MOST_AT_ONCE),
                              (off_t)(file->offset + offset + done));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return satu_fail(err, SATU_IO_ERROR, "%s", strerror(errno));
    if (got > 0) done += (size_t)got;
  }
  *whole = done == size;
  return SATU_OK;
}

// Takes over `descriptor`, which is negative if the call that made it has failed.
static satu_status file_adopt(int descriptor, uint64_t offset, uint64_t length, satu_file *file, satu_error *err) {
  *file = (satu_file){.is_open = descriptor >= 0, .descriptor = descriptor, .offset = offset};
  struct stat facts;
  if (descriptor < 0 || fstat(descriptor, &facts) != 0) return satu_fail(err, SATU_IO_ERROR, "%s", strerror(errno));
  if (!S_ISREG(facts.st_mode)) return satu_fail(err, SATU_IO_ERROR, "not a regular file");
  const uint64_t size = (uint64_t)facts.st_size;
  if (offset > size || length > size - offset)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "%llu bytes from offset %llu pass the end of the file, which has %llu",
                     (unsigned long long)length, (unsigned long long)offset, (unsigned long long)size);
  file->length = length > 0 ? length : size - offset;
  bool whole;
  return file_read_at(file, 0, (size_t)satu_min((int64_t)file->length, sizeof file->head), file->head, &whole, err);
}

satu_status satu_file_open(const char *path, satu_file *file, satu_error *err) {
  return file_adopt(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), 0, 0, file, err); // A pipe must not hang the call.
}

satu_status satu_file_open_descriptor(int descriptor, uint64_t offset, uint64_t length, satu_file *file,
                                      satu_error *err) {
  return file_adopt(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), offset, length, file, err);
}

static satu_status file_refill(void *context, size_t offset, size_t size, void *to, satu_error *err) {
  bool whole;
  const satu_status status = file_read_at(context, offset, size, to, &whole, err);
  if (status != SATU_OK) return satu_wrap(err, status, "cannot read the model's file again: ");
  return whole ? SATU_OK : satu_fail(err, SATU_IO_ERROR, SATU_FILE_HAS_CHANGED);
}

static bool file_is_unchanged(const struct stat *before, const struct stat *after) {
#ifdef __APPLE__
  const struct timespec *then = &before->st_mtimespec, *now = &after->st_mtimespec;
#else
  const struct timespec *then = &before->st_mtim, *now = &after->st_mtim;
#endif
  return before->st_size == after->st_size && then->tv_sec == now->tv_sec && then->tv_nsec == now->tv_nsec;
}

static void file_close_descriptor(satu_file *file) {
  if (file->is_open) close(file->descriptor);
  file->is_open = false;
}

satu_status satu_file_read(satu_file *file, satu_error *err) {
  enum { FEWEST_PAGED_BYTES = 1 << 20 };
  void *data = file->length <= SIZE_MAX / 2 ? satu_allocate((size_t)file->length) : NULL;
  if (!data)
    return satu_fail(err, SATU_NO_MEMORY, "out of memory for its %llu bytes", (unsigned long long)file->length);
  file->data = data;
  file->size = (size_t)file->length;
  struct stat before, after;
  bool whole = false;
  if (fstat(file->descriptor, &before) == 0) SATU_TRY(file_read_at(file, 0, file->size, data, &whole, err));
  if (!whole || fstat(file->descriptor, &after) != 0 || !file_is_unchanged(&before, &after))
    return satu_fail(err, SATU_IO_ERROR, "it was being written while it was read");
  if (file->size < FEWEST_PAGED_BYTES) {
    file_close_descriptor(file);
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
  file_close_descriptor(file);
  satu_free((void *)file->data);
  satu_region_free(&file->region);
  *file = (satu_file){0};
}

satu_status satu_read_file(const char *path, satu_file *file, satu_error *err) {
  SATU_TRY(satu_file_open(path, file, err));
  return satu_file_read(file, err);
}
