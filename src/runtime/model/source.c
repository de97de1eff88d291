// The files that a model is read from.
#include "files/litertlm/litertlm.h"
#include "files/litertlm/sections.h"
#include "files/locate.h"
#include "files/package/members.h"
#include "files/read.h"
#include "os/path.h"
#include "runtime/model/translate.h"
#include "satu/micro.h"

satu_status satu_source_create(satu_model_source **source, satu_error *err) {
  *source = satu_allocate_zeroed(sizeof **source);
  if (!*source) return satu_no_memory(err);
  atomic_init(&(*source)->holders, 1);
  (*source)->file.path = "";
  return SATU_OK;
}

satu_status satu_source_open_path(satu_model_source *source, const char *path, satu_error *err) {
  source->file.path = source->path = satu_region_text(&source->region, path, strlen(path));
  if (!source->path) return satu_no_memory(err);
  satu_model_location location;
  SATU_TRY(satu_locate_model(&source->region, source->path, &location, err));
  if (!location.file) return SATU_OK;
  source->file =
      (satu_package_model){.path = location.file, .format = location.checkpoint ? &satu_checkpoint_format : NULL};
  source->companions.folder = location.folder;
  return satu_file_open(location.file, &source->opened, err);
}

static satu_status source_read_file(satu_model_source *source, bool any_format, satu_error *err) {
  satu_file *file = &source->opened;
  // A large file of another kind is refused without being read.
  const size_t head = satu_file_head_bytes(file);
  const satu_file_format *format = source->file.format;
  if (!format && satu_is_litertlm(file->head, head)) {
    SATU_TRY(satu_measure_sections(file->head, file->length, &(size_t){0}, err));
  } else if (!format && !satu_is_zip(file->head, head)) {
    const satu_status status = satu_find_format(file->head, head, &format, any_format ? NULL : err);
    if (status != SATU_OK && !any_format) return status;
    if (status != SATU_OK) format = NULL;
  }
  if (format && format->check) SATU_TRY(format->check(file, err));
  SATU_TRY(satu_file_read(file, err));
  source->file.data = file->data;
  source->file.size = file->size;
  source->file.pager = file->pager;
  return SATU_OK;
}

static satu_status source_gather_companions(satu_model_source *source, satu_error *err) {
  const satu_file_format *format;
  source->file.companions = &source->companions;
  if (satu_format_of(&source->file, &format, NULL) != SATU_OK || !format->gather) return SATU_OK;
  return format->gather(&source->file, &source->companions, err);
}

const satu_package_model *satu_source_file(const satu_model_source *source, size_t index) {
  if (index < source->model_count) return &source->models[index];
  return index - source->model_count < source->companions.count ? &source->companions.files[index - source->model_count]
                                                                : NULL;
}

// FNV-1a over samples. It tells models apart that were mixed up by mistake.
static uint32_t source_hash_file(uint32_t hash, const satu_package_model *file) {
  enum { SAMPLES = 256, SAMPLE_BYTES = 64 };
  const size_t step = satu_max_size(file->size / SAMPLES, SAMPLE_BYTES);
  hash = (hash ^ (uint32_t)file->size) * 16777619U;
  for (size_t start = 0; start < file->size; start += step)
    for (size_t i = start; i < satu_min_size(start + SAMPLE_BYTES, file->size); i++)
      hash = (hash ^ ((const uint8_t *)file->data)[i]) * 16777619U;
  return hash;
}

satu_status satu_source_read(satu_model_source *source, bool allow_native_code, bool any_format, satu_error *err) {
  const satu_package_model *file = &source->file;
  if (source->opened.is_open) SATU_TRY(source_read_file(source, any_format, err));
  const bool folder = !file->data;
  if (folder)
    SATU_TRY(satu_package_open_folder(source->path, allow_native_code, &source->package, err));
  else if (satu_is_zip(file->data, file->size) && !satu_schema_recognises(file->data, file->size))
    SATU_TRY(satu_package_open_zip(file->data, file->size, allow_native_code, &source->package, err));
  else if (satu_is_litertlm(file->data, file->size))
    SATU_TRY(satu_package_open_litertlm(file, &source->package, err));
  else
    SATU_TRY(source_gather_companions(source, err));
  source->models = source->package ? source->package->models : file;
  source->model_count = source->package ? source->package->model_count : 1;
  source->bytes = file->size;
  source->fingerprint = 2166136261U;
  for (size_t i = 0; (file = satu_source_file(source, i)); i++) {
    if (folder || i >= source->model_count) source->bytes += file->size;
    source->fingerprint = source_hash_file(source->fingerprint, file);
  }
  return SATU_OK;
}

satu_status satu_source_keep(const satu_model_source *source, satu_error *err) {
  SATU_TRY(satu_pager_keep(source->file.pager, source->file.data, source->file.size, err));
  const satu_package_model *file;
  for (size_t i = 0; (file = satu_source_file(source, i)); i++)
    SATU_TRY(satu_pager_keep(file->pager, file->data, file->size, err));
  return SATU_OK;
}

void satu_source_release(satu_model_source *source) {
  if (!source || atomic_fetch_sub(&source->holders, 1) > 1) return;
  satu_package_close(source->package);
  satu_close_companions(&source->companions);
  satu_allocation_free(&source->translation);
  satu_file_close(&source->opened);
  satu_region_free(&source->region);
  satu_free(source);
}

// Counts down *index over the files that were found, and gives the one at which it reaches zero.
static const satu_package_file *source_find_file(const satu_package_files *files, size_t *index) {
  for (const satu_package_file *file = files ? files->read : NULL; file; file = file->next)
    if (file->bytes.data && (*index)-- == 0) return file;
  return NULL;
}

satu_status satu_model_get_file(const satu_model *model, size_t index, satu_model_file *file, satu_error *err) {
  const satu_model_source *source = model->source;
  *file = (satu_model_file){0};
  SATU_TRY(satu_source_keep(source, err));
  if (source->companions.count > 0) {
    const satu_package_model *part = satu_source_file(source, index);
    if (part)
      *file = (satu_model_file){
          .path = index == 0 ? satu_last_name(part->path) : part->path, .data = part->data, .size = part->size};
    return SATU_OK;
  }
  if (source->file.data) {
    if (index == 0) *file = (satu_model_file){.path = "", .data = source->file.data, .size = source->file.size};
    return SATU_OK;
  }
  const satu_package_file *member = source_find_file(satu_package_contents(source->package), &index);
  if (!member) member = source_find_file(model->bulk_files, &index);
  if (member) *file = (satu_model_file){.path = member->path, .data = member->bytes.data, .size = member->bytes.size};
  return SATU_OK;
}

satu_status satu_model_micro_file(const satu_model *model, satu_allocation *copy, satu_vector *file, satu_error *err) {
  const satu_model_source *source = model->source;
  if (source->model_count > 1)
    return satu_fail(err, SATU_UNSUPPORTED, "the interpreter reads one file, but the package has %zu models",
                     source->model_count);
  if (satu_needs_translation(source)) {
    SATU_TRY(satu_translate_to_bytes(source, copy, &file->count, err));
    file->data = copy->data;
    return SATU_OK;
  }
  SATU_TRY(satu_source_keep(source, err));
  *file = (satu_vector){source->models->data, source->models->size};
  if ((uintptr_t)file->data % SATU_MICRO_ALIGNMENT == 0) return SATU_OK;
  if (!satu_allocation_reserve(copy, file->count)) return satu_no_memory(err);
  file->data = memcpy(copy->data, file->data, file->count);
  return SATU_OK;
}
