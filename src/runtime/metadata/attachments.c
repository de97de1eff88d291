// The files in the zip archive at the end of a model.
#include "files/archive.h"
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
  *file = (satu_attached_file){
      .name = satu_region_text(metadata->region, name, strlen(name)), .data = NULL, .size = (size_t)facts.size};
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

satu_status satu_read_attachments(const void *data, size_t size, size_t *budget, satu_file_metadata *metadata,
                                  satu_error *err) {
  satu_package_files files = {0};
  const satu_archive archive = satu_find_archive((satu_vector){.data = data, .count = size});
  if (!satu_archive_present(&archive)) return SATU_OK;
  const size_t origin = archive.origin; // libzip knows only offsets that count from its first byte.
  satu_status status = satu_package_files_open_zip(&files, (const uint8_t *)data + origin, size - origin, NULL);
  if (status == SATU_OK)
    status = attachments_add_all(&files, budget, metadata, err);
  else // The weights may happen to hold what looks like an end record.
    status = status == SATU_NO_MEMORY ? satu_no_memory(err) : SATU_OK;
  satu_package_files_close(&files);
  return status;
}

#endif
