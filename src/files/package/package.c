#include "files/package/package.h"

#ifdef SATU_CORE_ONLY

static satu_status package_refuse(satu_package **package, satu_error *err) {
  *package = NULL;
  return satu_fail(err, SATU_UNSUPPORTED, "nnpackages and bundles were left out of this build (SATU_CORE_ONLY)");
}

satu_status satu_package_open_folder(const char *path, bool allow_native_code, satu_package **package,
                                     satu_error *err) {
  return package_refuse(package, err);
}

satu_status satu_package_open_zip(const void *data, size_t size, bool allow_native_code, satu_package **package,
                                  satu_error *err) {
  return package_refuse(package, err);
}

satu_status satu_package_open_litertlm(const satu_package_model *file, satu_package **package, satu_error *err) {
  *package = NULL;
  return satu_fail(err, SATU_UNSUPPORTED, "LiteRT-LM files were left out of this build (SATU_CORE_ONLY)");
}

const struct satu_package_files *satu_package_contents(const satu_package *package) { return NULL; }

void satu_package_close(satu_package *package) {}

#else

#include "files/foreign.h"
#include "files/litertlm/models.h"
#include "files/package/bundle.h"
#include "files/package/manifest.h"
#include "os/folder.h"
#include "os/library.h"
#include "os/path.h"
#include "wire/schema.h"

enum { PACKAGE_MANIFEST_BYTES = 1 << 20, PACKAGE_CONFIG_BYTES = 1 << 16 };

typedef struct {
  satu_package package; // First, so that the caller's pointer is one to this.
  satu_package_files files;
  satu_inner_bundle *inner;
  satu_library **libraries;
  size_t library_count;
} package_owner;

// Content decides. The declared type, or else the extension, only explains why a file is not recognised.
static satu_status package_check_type(satu_package_model *model, const char *declared, satu_error *err) {
  if (satu_schema_recognises(model->data, model->size)) return SATU_OK;
  const char *dot = strrchr(model->path, '.'), *type = declared[0] ? declared : dot ? dot + 1 : "";
  model->for_npu = satu_same_name(type, "tvn");
  if (model->for_npu) return SATU_OK; // It is offered to plug-ins.
  if (declared[0] && !satu_same_name(type, "tflite") && !satu_same_name(type, "circle"))
    return satu_fail(err, SATU_UNSUPPORTED, "%s: satu cannot run models of type \"%s\"", model->path, type);
  satu_error_set(err, "not a .tflite or .circle model");
  (void)satu_refuse_foreign_file(model->data, model->size, err);
  return satu_wrap(err, SATU_INVALID_MODEL, "%s: ", model->path);
}

static satu_status package_read_models(package_owner *owner, const satu_manifest *manifest, satu_error *err) {
  for (size_t i = 0; i < owner->package.model_count; i++) {
    satu_package_model *model = &manifest->models[i];
    const satu_package_file *file;
    SATU_TRY(satu_package_files_read(&owner->files, "", model->path, UINT64_MAX, &file, err));
    if (!file) return satu_fail(err, SATU_INVALID_MODEL, "the package lacks its model \"%s\"", model->path);
    *model = (satu_package_model){
        .path = model->path, .data = file->bytes.data, .size = file->bytes.size, .pager = file->source.pager};
    SATU_TRY(package_check_type(model, manifest->types[i], err));
  }
  owner->package.models = manifest->models;
  return SATU_OK;
}

// A configuration that is named but absent is passed over, as in onert.
static satu_status package_read_config(package_owner *owner, const char *name, satu_error *err) {
  const satu_package_file *file = NULL;
  if (name) SATU_TRY(satu_package_files_read(&owner->files, "metadata", name, PACKAGE_CONFIG_BYTES, &file, err));
  return file ? satu_parse_package_config(&owner->files.region, file->bytes, &owner->package, err) : SATU_OK;
}

static satu_status package_load_library(const satu_package_file *file, satu_library **library,
                                        const satu_custom_op *const **ops, satu_error *err) {
  if (!file) return satu_fail(err, SATU_IO_ERROR, "it is a link to nothing");
  SATU_TRY(file->real_path ? satu_library_open(file->real_path, library, err)
                           : satu_library_open_memory(file->bytes.data, file->bytes.size, library, err));
  satu_custom_ops_fn *list = (satu_custom_ops_fn *)satu_library_find(*library, "satu_custom_ops");
  if (!list) return satu_fail(err, SATU_INVALID_MODEL, "it does not export satu_custom_ops");
  *ops = list();
  return SATU_OK;
}

static satu_status package_load_libraries(package_owner *owner, bool allowed, satu_error *err) {
  satu_region *region = &owner->files.region;
  const char **names;
  size_t count, op_count = 0;
  SATU_TRY(satu_package_files_list(&owner->files, "custom_op", SATU_LIBRARY_SUFFIX, &names, &count, err));
  const satu_custom_op **all = satu_region_grow(region, NULL, 0, sizeof(void *));
  owner->libraries = satu_region_take(region, count, sizeof(void *));
  if (!all || !owner->libraries) return satu_no_memory(err);
  *(allowed ? &owner->library_count : &owner->package.unloaded_library_count) = count;
  for (size_t i = 0; i < owner->library_count; i++) {
    const satu_package_file *file;
    const satu_custom_op *const *ops = NULL;
    SATU_TRY(satu_package_files_read(&owner->files, "custom_op", names[i], UINT64_MAX, &file, err));
    const satu_status status = package_load_library(file, &owner->libraries[i], &ops, err);
    if (status != SATU_OK) return satu_wrap(err, status, "custom_op/%s: ", names[i]);
    for (; ops && *ops; ops++) {
      all[op_count++] = *ops;
      all = satu_region_grow(region, all, op_count, sizeof(void *)); // The spare entry is the terminator.
      if (!all) return satu_no_memory(err);
    }
  }
  owner->package.custom_ops = all;
  return SATU_OK;
}

static satu_status package_refuse_unknown(satu_error *err) {
  return satu_fail(err, SATU_INVALID_MODEL, "not an nnpackage: it has no " SATU_MANIFEST_PATH);
}

// Exporters write their models into a folder, often beside the SavedModel that they came from.
static satu_status package_explain_folder(satu_package_files *files, satu_error *err) {
  const char **names;
  size_t count = 0;
  static const char *const suffixes[] = {".tflite", ".circle", ".onnx", ".gguf", ".litertlm", ".task"};
  for (size_t i = 0; i < SATU_COUNT(suffixes) && count == 0; i++)
    SATU_TRY(satu_package_files_list(files, "", suffixes[i], &names, &count, err));
  if (count == 0) {
    SATU_TRY(satu_list_folder(&files->region, files->folder, &names, &count, err));
    SATU_TRY(satu_refuse_foreign_members(names, count, err));
    return package_refuse_unknown(err);
  }
  const satu_status status = package_refuse_unknown(err);
  satu_error_append(err, ". Give the path of a model in it:");
  for (size_t i = 0; i < count; i++) satu_error_append(err, " %s", names[i]);
  return status;
}

static satu_status package_read_without_manifest(package_owner *owner, satu_error *err) {
  satu_package_files *files = &owner->files;
  if (files->folder) return package_explain_folder(files, err);
  // A package whose manifest is misplaced must not run as loose models.
  for (size_t i = 0; i < files->entry_count; i++)
    if (files->entries[i] && satu_name_ends_in(files->entries[i], "MANIFEST")) return package_refuse_unknown(err);
  const satu_status status = satu_read_bundle(files, &owner->package, &owner->inner, err);
  if (owner->package.model_count > 0 || status == SATU_NO_MEMORY) return status;
  SATU_TRY(satu_refuse_foreign_members(files->entries, files->entry_count, err));
  SATU_TRY(status);
  return satu_fail(err, SATU_INVALID_MODEL,
                   "not an nnpackage or a bundle: it has no " SATU_MANIFEST_PATH ", and no .tflite or .circle model");
}

static satu_status package_read(package_owner *owner, bool allow_native_code, satu_error *err) {
  const satu_package_file *file;
  satu_manifest manifest = {0};
  SATU_TRY(satu_package_files_read(&owner->files, "", SATU_MANIFEST_PATH, PACKAGE_MANIFEST_BYTES, &file, err));
  if (!file) return package_read_without_manifest(owner, err);
  const satu_status status = satu_parse_manifest(&owner->files.region, file->bytes, &manifest, &owner->package, err);
  if (status != SATU_OK) return satu_wrap(err, status, SATU_MANIFEST_PATH ": ");
  SATU_TRY(package_read_models(owner, &manifest, err));
  SATU_TRY(package_read_config(owner, manifest.config, err));
  return package_load_libraries(owner, allow_native_code, err);
}

static satu_status package_finish(satu_status status, package_owner *owner, satu_package **package) {
  if (status == SATU_OK)
    *package = &owner->package;
  else
    satu_package_close(&owner->package);
  return status;
}

// From the folder if there is one, or else from the archive.
static satu_status package_open(const char *folder, satu_piece archive, bool allow_native_code, satu_package **package,
                                satu_error *err) {
  *package = NULL;
  package_owner *owner = satu_allocate_zeroed(sizeof *owner);
  if (!owner) return satu_no_memory(err);
  satu_status status = folder ? satu_package_files_open_folder(&owner->files, folder, err)
                              : satu_package_files_open_zip(&owner->files, archive.data, archive.size, err);
  if (status == SATU_OK) status = package_read(owner, allow_native_code, err);
  return package_finish(status, owner, package);
}

satu_status satu_package_open_folder(const char *path, bool allow_native_code, satu_package **package,
                                     satu_error *err) {
  return package_open(path, (satu_piece){0}, allow_native_code, package, err);
}

satu_status satu_package_open_zip(const void *data, size_t size, bool allow_native_code, satu_package **package,
                                  satu_error *err) {
  return package_open(NULL, (satu_piece){data, size}, allow_native_code, package, err);
}

satu_status satu_package_open_litertlm(const satu_package_model *file, satu_package **package, satu_error *err) {
  *package = NULL;
  package_owner *owner = satu_allocate_zeroed(sizeof *owner);
  if (!owner) return satu_no_memory(err);
  return package_finish(satu_read_container_models(file, &owner->files.region, &owner->package, err), owner, package);
}

const satu_package_files *satu_package_contents(const satu_package *package) {
  return &((const package_owner *)package)->files;
}

void satu_package_close(satu_package *package) {
  package_owner *owner = (package_owner *)package;
  if (!owner) return;
  for (size_t i = 0; i < owner->library_count; i++) satu_library_close(owner->libraries[i]);
  satu_close_inner_bundles(owner->inner);
  satu_package_files_close(&owner->files);
  satu_free(owner);
}

#endif
