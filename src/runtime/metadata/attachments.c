// The files in the zip archive at the end of a model.
#include "files/package/members.h"
#include "runtime/metadata/parts.h"

#ifdef SATU_CORE_ONLY

satu_status satu_read_attachments(const void *data, size_t size, size_t *budget, satu_file_metadata *metadata,
                                  satu_error *err) {
  return SATU_OK;
}

#else

#include <zip.h>

enum { ATTACHMENTS_MAX_COUNT = 4096 };

static satu_status attachments_add(satu_package_files *files, size_t index, size_t *budget,
                                   satu_file_metadata *metadata, satu_error *err) {
  const char *name = files->entries[index];
  zip_stat_t facts;
  if (!name || !*name || zip_stat_index(files->archive, index, 0, &facts) != 0) return SATU_OK;
  if (facts.name[strlen(facts.name) - 1] == '/') return SATU_OK;
  satu_attached_file *file = &metadata->attachments[metadata->about.file_count++].file;
  *file = (satu_attached_file){satu_region_text(metadata->region, name, strlen(name)), NULL, (size_t)facts.size};
  if (!file->name) return satu_no_memory(err);
  if (facts.size > *budget) return SATU_OK;

  const satu_package_file *read;
  SATU_TRY(satu_package_files_read(files, ".", name, *budget, &read, err));
  if (!read) return SATU_OK;
  file->size = read->bytes.size;
  file->data = satu_region_copy(metadata->region, read->bytes.data, file->size);
  *budget -= file->size;
  return file->data ? SATU_OK : satu_no_memory(err);
}

static satu_status attachments_add_all(satu_package_files *files, size_t *budget, satu_file_metadata *metadata,
                                       satu_error *err) {
  if (files->entry_count > ATTACHMENTS_MAX_COUNT)
    return satu_fail(err, SATU_UNSUPPORTED, "%zu files are attached, past the limit of %d", files->entry_count,
                     ATTACHMENTS_MAX_COUNT);
  metadata->attachments = SATU_TAKE(metadata->region, satu_attachment, files->entry_count);
  if (!metadata->attachments) return satu_no_memory(err);
  for (size_t i = 0; i < files->entry_count; i++) SATU_TRY(attachments_add(files, i, budget, metadata, err));
  return SATU_OK;
}

// Where the archive's offsets count from: the start of the file if a zip tool appended it, and its own start if `cat`
// did. libzip knows only the first. The end record gives the size and offset of the directory, which lies just before
// it. SIZE_MAX without an end record, as in most models.
static size_t attachments_find_origin(const uint8_t *file, size_t size) {
  size_t origin = SIZE_MAX;
  enum { END_BYTES = 22, END_DIRECTORY_BYTES = 12, END_DIRECTORY_OFFSET = 16 };
  for (size_t comment = 0; comment <= UINT16_MAX && comment + END_BYTES <= size; comment++) {
    const size_t end = size - comment - END_BYTES;
    if (memcmp(file + end, "PK\5\6", 4) != 0) continue;
    const size_t bytes = satu_read_u32(file + end + END_DIRECTORY_BYTES, 0);
    const size_t offset = satu_read_u32(file + end + END_DIRECTORY_OFFSET, 0);
    if (bytes <= end && offset <= end - bytes && memcmp(file + end - bytes, "PK\1\2", 4) == 0)
      return end - bytes - offset;
    origin = 0;
  }
  return origin;
}

satu_status satu_read_attachments(const void *data, size_t size, size_t *budget, satu_file_metadata *metadata,
                                  satu_error *err) {
  satu_package_files files = {0};
  const size_t origin = attachments_find_origin(data, size);
  if (origin == SIZE_MAX) return SATU_OK;
  satu_status status = satu_package_files_open_zip(&files, (const uint8_t *)data + origin, size - origin, NULL);
  if (status == SATU_OK)
    status = attachments_add_all(&files, budget, metadata, err);
  else // The weights may happen to hold what looks like an end record.
    status = status == SATU_NO_MEMORY ? satu_no_memory(err) : SATU_OK;
  satu_package_files_close(&files);
  return status;
}

#endif
