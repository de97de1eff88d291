#include "export/trained/package_writer.h"

#ifdef SATU_CORE_ONLY

satu_status satu_write_package(const satu_trainer *trainer, satu_piece model, const char *path, satu_file_kind form,
                               satu_error *err) {
  return satu_fail(err, SATU_UNSUPPORTED, "nnpackages were left out of this build (SATU_CORE_ONLY)");
}

#else

#include <zip.h>

#include "files/package/members.h"
#include "files/package/zip_writer.h"
#include "os/folder.h"

enum { WRITER_MOST_DEPTH = 32 };

typedef struct {
  const satu_trainer *trainer;
  satu_package_files source;
  satu_piece model;
  satu_new_file *files; // What is to be written, by its path inside the package.
  size_t count;
  satu_error *err;
} package_writer;

static satu_status writer_add(package_writer *w, const char *name, satu_piece contents) {
  w->files = satu_region_grow(&w->source.region, w->files, w->count, sizeof *w->files);
  if (!w->files) return satu_no_memory(w->err);
  w->files[w->count++] = (satu_new_file){.path = name, .data = contents.data, .size = contents.size};
  return SATU_OK;
}

// A link inside the package becomes a copy, so each name that leads to the model gets the new one.
static satu_status writer_gather_folder(package_writer *w, const char *folder, const char *model_path, int depth) {
  satu_region *region = &w->source.region;
  const char **names, *whole = satu_join_path(region, w->source.folder, folder);
  size_t count;
  if (!whole) return satu_no_memory(w->err);
  if (depth > WRITER_MOST_DEPTH) return satu_fail(w->err, SATU_UNSUPPORTED, "its folders nest too deeply");
  SATU_TRY(satu_list_folder(region, whole, &names, &count, w->err));
  for (size_t i = 0; i < count; i++) {
    if (strcmp(names[i], ".") == 0 || strcmp(names[i], "..") == 0) continue;
    const char *name = folder[0] ? satu_join_path(region, folder, names[i]) : names[i];
    const char *path = satu_join_path(region, whole, names[i]);
    if (!name || !path) return satu_no_memory(w->err);
    const satu_package_file *file = NULL;
    SATU_TRY(satu_is_folder(path) ? writer_gather_folder(w, name, model_path, depth + 1)
                                  : satu_package_files_read(&w->source, "", name, UINT64_MAX, &file, w->err));
    if (!file) continue;
    const bool is_model = strcmp(file->real_path, model_path) == 0;
    SATU_TRY(writer_add(w, name, is_model ? w->model : (satu_piece){file->bytes.data, file->bytes.size}));
  }
  return SATU_OK;
}

static satu_status writer_gather_archive(package_writer *w, size_t model_entry) {
  for (size_t i = 0; i < w->source.entry_count; i++) {
    const char *name = w->source.entries[i], *stored = zip_get_name(w->source.archive, i, 0);
    if (!name || !name[0] || !stored || strchr("/\\", stored[strlen(stored) - 1])) continue;
    const satu_package_file *file = NULL;
    if (i != model_entry) SATU_TRY(satu_package_files_read(&w->source, "", name, UINT64_MAX, &file, w->err));
    SATU_TRY(writer_add(w, name, file ? (satu_piece){file->bytes.data, file->bytes.size} : w->model));
  }
  return SATU_OK;
}

// The manifest may spell the path in another way, so the entry is known by its last name and its bytes.
static satu_status writer_find_model_entry(package_writer *w, size_t *index) {
  const satu_package_model *model = &w->trainer->model->source->package->models[0];
  const char *last = model->path + strlen(model->path);
  while (last > model->path && !strchr("/\\", last[-1])) last--;
  *index = SIZE_MAX;
  for (size_t i = 0; i < w->source.entry_count; i++) {
    const char *name = w->source.entries[i];
    if (name && strcmp(name, model->path) == 0) {
      *index = i;
      return SATU_OK;
    }
    if (!name || *index != SIZE_MAX || strcmp(strrchr(name, '/') ? strrchr(name, '/') + 1 : name, last) != 0) continue;
    const satu_package_file *file;
    SATU_TRY(satu_package_files_read(&w->source, "", name, UINT64_MAX, &file, w->err));
    if (file && file->bytes.size == model->size && memcmp(file->bytes.data, model->data, model->size) == 0) *index = i;
  }
  return *index != SIZE_MAX ? SATU_OK : satu_fail(w->err, SATU_INVALID_MODEL, "the package lacks its model");
}

// The folder must be new, empty or a package, since files of the same names are replaced.
static satu_status writer_check_folder(package_writer *w, const char *path) {
  satu_region *region = &w->source.region;
  const char **names, *real, *manifest = satu_join_path(region, path, SATU_MANIFEST_PATH);
  size_t count;
  if (!manifest) return satu_no_memory(w->err);
  SATU_TRY(satu_real_path(region, path, &real, w->err));
  if (!real) return SATU_OK;
  if (!satu_is_folder(real))
    return satu_fail(w->err, SATU_IO_ERROR, "%.1000s is a file, but the package a folder", path);
  SATU_TRY(satu_list_folder(region, real, &names, &count, w->err));
  SATU_TRY(satu_real_path(region, manifest, &real, w->err));
  if (real || count <= 2) return SATU_OK;
  return satu_fail(w->err, SATU_IO_ERROR, "%.1000s holds other files, and is no package: choose another path", path);
}

static satu_status writer_save_folder(package_writer *w, const char *path) {
  for (satu_new_file *file = w->files; file < w->files + w->count; file++) {
    file->path = satu_join_path(&w->source.region, path, file->path);
    if (!file->path) return satu_no_memory(w->err);
  }
  return satu_replace_files(w->files, w->count, w->err);
}

static satu_status writer_run(package_writer *w, const char *path, satu_file_kind form) {
  const satu_model *model = w->trainer->model;
  const char *folder = w->trainer->package_folder;
  satu_piece old_archive = {0};
  size_t model_entry = 0;
  SATU_TRY(form == SATU_FILE_ZIP ? satu_check_replaceable(path, SATU_FILE_ZIP, w->err) : writer_check_folder(w, path));
  if (folder) {
    const satu_package_file *file;
    SATU_TRY(satu_package_files_open_folder(&w->source, folder, w->err));
    SATU_TRY(
        satu_package_files_read(&w->source, "", model->source->package->models[0].path, UINT64_MAX, &file, w->err));
    if (!file) return satu_fail(w->err, SATU_IO_ERROR, "%.1000s: the package has lost its model", folder);
    if (satu_same_file(path, folder))
      return w->model.data ? satu_replace_file(file->real_path, &w->model, 1, w->err) : SATU_OK;
    const satu_status status = writer_gather_folder(w, "", file->real_path, 0);
    if (status != SATU_OK) return satu_wrap(w->err, status, "cannot copy the package %.500s: ", folder);
  } else {
    old_archive = (satu_piece){model->source->file.data, model->source->file.size};
    SATU_TRY(satu_package_files_open_zip(&w->source, old_archive.data, old_archive.size, w->err));
    SATU_TRY(writer_find_model_entry(w, &model_entry));
    if (form == SATU_FILE_FOLDER) SATU_TRY(writer_gather_archive(w, model_entry));
  }
  if (!w->model.data) return SATU_OK;
  const satu_new_zip archive = {
      .files = w->files, .count = w->count, .old = old_archive, .replacement = w->model, .replaced = model_entry};
  return form == SATU_FILE_ZIP ? satu_save_zip(path, &archive, w->err) : writer_save_folder(w, path);
}

satu_status satu_write_package(const satu_trainer *trainer, satu_piece model, const char *path, satu_file_kind form,
                               satu_error *err) {
  package_writer w = {.trainer = trainer, .model = model, .err = err};
  const satu_status status = writer_run(&w, path, form);
  satu_package_files_close(&w.source);
  return status;
}

#endif
