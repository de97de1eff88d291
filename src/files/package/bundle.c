#include "files/package/bundle.h"

#ifndef SATU_CORE_ONLY

#include <stdio.h>

#include "files/package/manifest.h"
#include "os/path.h"
#include "wire/schema.h"

enum { BUNDLE_MAX_DEPTH = 4, BUNDLE_MAX_ENTRIES = 4096 };

typedef struct {
  satu_region *region;
  satu_package_model *models;
  satu_inner_bundle *inner;
  size_t model_count, entry_count;
  uint64_t unpacked_bytes; // One limit holds for all the archives together.
} bundle_reader;

// A colon would start the name of a signature within the model.
static const char *bundle_name(satu_region *region, const char *outer, const char *entry) {
  const size_t size = strlen(outer) + strlen(entry) + 2;
  char *name = SATU_TAKE(region, char, size);
  if (!name) return NULL;
  (void)snprintf(name, size, "%s%s%s", outer, *outer ? "/" : "", entry);
  for (char *colon = name; (colon = strchr(colon, ':'));) *colon = '_';
  return name;
}

static satu_status bundle_add_model(bundle_reader *r, const char *name, satu_piece bytes, satu_error *err) {
  if (r->model_count == SATU_MAX_PACKAGE_MODELS)
    return satu_fail(err, SATU_UNSUPPORTED, "the bundle is past the limit of %d models", SATU_MAX_PACKAGE_MODELS);
  for (size_t i = 0; i < r->model_count; i++)
    if (strcmp(r->models[i].path, name) == 0)
      return satu_fail(err, SATU_INVALID_MODEL, "the bundle has two models named %.200s", name);
  r->models = satu_region_grow(r->region, r->models, r->model_count, sizeof *r->models);
  if (!r->models) return satu_no_memory(err);
  r->models[r->model_count++] = (satu_package_model){.path = name, .data = bytes.data, .size = bytes.size};
  return SATU_OK;
}

static satu_status bundle_open_inner(bundle_reader *r, satu_piece bytes, satu_error *err) {
  satu_inner_bundle *inner = SATU_TAKE(r->region, satu_inner_bundle, 1);
  if (!inner) return satu_no_memory(err);
  inner->next = r->inner;
  r->inner = inner;
  return satu_package_files_open_zip(&inner->files, bytes.data, bytes.size, err);
}

// Models are known by content, since those of language bundles have no extension. Other files stay packed.
// NOLINTNEXTLINE(misc-no-recursion): the depth has a limit.
static satu_status bundle_read_archive(bundle_reader *r, satu_package_files *files, const char *outer, int depth,
                                       satu_error *err) {
  r->entry_count += files->entry_count;
  if (r->entry_count > BUNDLE_MAX_ENTRIES || depth > BUNDLE_MAX_DEPTH)
    return satu_fail(err, SATU_UNSUPPORTED,
                     "it has no " SATU_MANIFEST_PATH ", and is past a bundle's limit of %d files or of %d levels",
                     BUNDLE_MAX_ENTRIES, BUNDLE_MAX_DEPTH);
  for (size_t i = 0; i < files->entry_count; i++) {
    const char *entry = files->entries[i];
    uint8_t head[8];
    if (!entry) continue;
    SATU_TRY(satu_package_files_peek(files, i, head, sizeof head, err));
    const bool model = satu_schema_recognises(head, sizeof head);
    if (!model && !(satu_is_zip(head, sizeof head) && satu_name_ends_in(entry, ".task"))) continue;

    const satu_package_file *file;
    files->unpacked_bytes = r->unpacked_bytes;
    SATU_TRY(satu_package_files_read(files, "", entry, UINT64_MAX, &file, err));
    r->unpacked_bytes = files->unpacked_bytes;
    const char *name = bundle_name(r->region, outer, entry);
    if (!name) return satu_no_memory(err);
    if (!file) continue;
    if (model) {
      SATU_TRY(bundle_add_model(r, name, file->bytes, err));
      continue;
    }
    satu_status status = bundle_open_inner(r, file->bytes, err);
    if (status == SATU_OK) status = bundle_read_archive(r, &r->inner->files, name, depth + 1, err);
    if (status != SATU_OK) return satu_wrap(err, status, "%.200s: ", entry);
  }
  return SATU_OK;
}

satu_status satu_read_bundle(satu_package_files *files, satu_package *package, satu_inner_bundle **inner,
                             satu_error *err) {
  bundle_reader r = {.region = &files->region};
  const satu_status status = bundle_read_archive(&r, files, "", 1, err);
  *inner = r.inner;
  *package = (satu_package){.models = r.models, .model_count = r.model_count, .bundle = true};
  return status;
}

void satu_close_inner_bundles(satu_inner_bundle *inner) {
  for (; inner; inner = inner->next) satu_package_files_close(&inner->files);
}

#endif
