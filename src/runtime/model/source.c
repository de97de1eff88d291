// The files that a model is read from.
#include "files/litertlm/litertlm.h"
#include "files/package/members.h"
#include "files/read.h"
#include "runtime/model/model.h"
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
  return satu_is_folder(path) ? SATU_OK : satu_file_open(path, &source->opened, err);
}

static satu_status source_read_file(satu_model_source *source, bool any_format, satu_error *err) {
  satu_file *file = &source->opened;
  // A large file of another kind is refused without being read.
  const size_t head = (size_t)satu_min((int64_t)file->length, sizeof file->head);
  const satu_file_format *format;
  const bool is_package = satu_is_zip(file->head, head) || satu_is_litertlm(file->head, head);
  if (!any_format && !is_package) SATU_TRY(satu_find_format(file->head, head, &format, err));
  SATU_TRY(satu_file_read(file, err));
  source->file =
      (satu_package_model){.path = source->file.path, .data = file->data, .size = file->size, .pager = file->pager};
  return SATU_OK;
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
  source->models = source->package ? source->package->models : file;
  source->model_count = source->package ? source->package->model_count : 1;
  source->bytes = file->size;
  source->fingerprint = 2166136261U;
  for (size_t i = 0; i < source->model_count; i++) {
    if (folder) source->bytes += source->models[i].size;
    source->fingerprint = source_hash_file(source->fingerprint, &source->models[i]);
  }
  return SATU_OK;
}

satu_status satu_source_keep(const satu_model_source *source, satu_error *err) {
  SATU_TRY(satu_pager_keep(source->file.pager, source->file.data, source->file.size, err));
  for (const satu_package_model *file = source->models; file < source->models + source->model_count; file++)
    SATU_TRY(satu_pager_keep(file->pager, file->data, file->size, err));
  return SATU_OK;
}

void satu_source_release(satu_model_source *source) {
  if (!source || atomic_fetch_sub(&source->holders, 1) > 1) return;
  satu_package_close(source->package);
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
  SATU_TRY(satu_source_keep(source, err));
  *file = (satu_vector){source->models->data, source->models->size};
  if ((uintptr_t)file->data % SATU_MICRO_ALIGNMENT == 0) return SATU_OK;
  if (!satu_allocation_reserve(copy, file->count)) return satu_no_memory(err);
  file->data = memcpy(copy->data, file->data, file->count);
  return SATU_OK;
}
