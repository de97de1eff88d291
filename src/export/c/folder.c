// Saves an export into a folder that may hold an earlier one, another model's, and the user's own edits.
#include "os/folder.h"
#include "export/c/export.h"
#include "export/c/sources.h"
#include "os/path.h"
#include "os/replace.h"

static bool export_folder_is_marked(satu_string text) {
  const char *end = memchr(text.data, '\n', text.size);
  return memmem(text.data, end ? (size_t)(end - text.data) : text.size, SATU_C_MARK, strlen(SATU_C_MARK)) != NULL;
}

static bool export_folder_names_source(satu_string text, const char *name) {
  satu_text word;
  (void)snprintf(word.text, sizeof word.text, "%s.c", name);
  return satu_c_has_word(text, satu_string_of(word.text));
}

// Gives the contents for a file that holds `old` already, or none if it stays as it is.
static satu_status export_folder_merge(satu_c_folder *folder, const satu_c_file *file, satu_string old,
                                       satu_new_file *result, satu_error *err) {
  if (!file->generated && export_folder_names_source(old, folder->name)) {
    result->data = NULL;
    return SATU_OK;
  }
  if (!export_folder_is_marked(old))
    return satu_fail(err, SATU_IO_ERROR, "%.1000s is in the way, and is not from an export", result->path);
  if (file->generated && !satu_c_was_edited(old)) return SATU_OK;
  if (file->generated)
    return satu_fail(err, SATU_IO_ERROR, "%.1000s has been edited since it was exported: move it away, or delete it",
                     result->path);
  char *joined = SATU_TAKE(&folder->module.region, char, old.size + file->addition.size);
  if (!joined) return satu_no_memory(err);
  memcpy((char *)memcpy(joined, old.data, old.size) + old.size, file->addition.data, file->addition.size);
  result->data = joined;
  result->size = old.size + file->addition.size;
  return SATU_OK;
}

static satu_status export_folder_reconcile(satu_c_folder *folder, const satu_c_file *file, satu_new_file *result,
                                           satu_error *err) {
  if (!satu_look_at_path(result->path).exists) return SATU_OK;
  if (!file->generated && file->addition.size == 0) {
    result->data = NULL;
    return SATU_OK;
  }
  satu_file old;
  satu_status status = satu_read_file(result->path, &old, err);
  if (status != SATU_OK)
    satu_error_prefix(err, "%.1000s: ", result->path);
  else
    status = export_folder_merge(folder, file, (satu_string){old.size > 0 ? (const char *)old.data : "", old.size},
                                 result, err);
  satu_file_close(&old);
  return status;
}

satu_status satu_c_save_folder(satu_c_folder *folder, const char *path, satu_error *err) {
  satu_region *region = &folder->module.region;
  satu_new_file *files = SATU_TAKE(region, satu_new_file, (size_t)folder->file_count), *next = files;
  if (!files) return satu_no_memory(err);
  for (const satu_c_file *file = folder->files; file < folder->files + folder->file_count; file++) {
    *next = (satu_new_file){
        .path = satu_join_path(region, path, file->path), .data = file->text.data, .size = file->text.size};
    if (!next->path) return satu_no_memory(err);
    SATU_TRY(export_folder_reconcile(folder, file, next, err));
    next += next->data != NULL;
  }
  return satu_replace_files(files, (size_t)(next - files), err);
}
