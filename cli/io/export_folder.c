#include "io/export_folder.h"

#include <ctype.h>
#include <limits.h>
#include <unistd.h>

#include "io/files.h"
#include "io/save.h"
#include "os/folder.h"

static bool project_is_marked(satu_string text) {
  const char *end = memchr(text.data, '\n', text.size);
  return memmem(text.data, end ? (size_t)(end - text.data) : text.size, SATU_C_MARK, strlen(SATU_C_MARK)) != NULL;
}

static bool project_is_name_part(char c) { return isalnum((unsigned char)c) || c == '_'; }

// Whether the text has NAME.c as a word.
static bool project_names_source(satu_string text, const char *name) {
  const size_t length = strlen(name);
  for (size_t at = 0; at + length + 2 <= text.size; at++) {
    const char *word = text.data + at;
    if (memcmp(word, name, length) == 0 && memcmp(word + length, ".c", 2) == 0 &&
        (at == 0 || !project_is_name_part(word[-1])) &&
        (at + length + 2 == text.size || !project_is_name_part(word[length + 2])))
      return true;
  }
  return false;
}

// Gives the contents for a file that is there already, or none if it stays as it is.
static satu_status project_merge(satu_region *region, const satu_c_file *file, const char *name, satu_new_file *result,
                                 satu_error *err) {
  result->contents = (satu_piece){0};
  if (!file->generated && file->addition.size == 0) return SATU_OK;
  satu_string old;
  SATU_TRY(cli_check_not_input(result->path, err));
  const satu_status status = cli_read_file(result->path, INT_MAX, region, &old, err);
  if (status != SATU_OK) return satu_wrap(err, status, "%.1000s: ", result->path);
  cli_forget_input(result->path);
  if (!file->generated && project_names_source(old, name)) return SATU_OK;
  if (!project_is_marked(old))
    return satu_fail(err, SATU_IO_ERROR, "%.1000s is in the way, and is not from an export", result->path);
  if (file->generated) {
    result->contents = (satu_piece){file->text.data, file->text.size};
    if (!satu_c_was_edited(old)) return SATU_OK;
    return satu_fail(err, SATU_IO_ERROR, "%.1000s has been edited since it was exported: move it away, or delete it",
                     result->path);
  }
  char *joined = SATU_TAKE(region, char, old.size + file->addition.size);
  if (!joined) return satu_no_memory(err);
  memcpy((char *)memcpy(joined, old.data, old.size) + old.size, file->addition.data, file->addition.size);
  result->contents = (satu_piece){joined, old.size + file->addition.size};
  return SATU_OK;
}

satu_status cli_save_export(satu_region *region, const char *path, const char *name, const satu_c_folder *folder,
                            satu_error *err) {
  satu_new_file *files = SATU_TAKE(region, satu_new_file, (size_t)folder->file_count), *next = files;
  if (!files) return satu_no_memory(err);
  for (const satu_c_file *file = folder->files; file < folder->files + folder->file_count; file++) {
    *next = (satu_new_file){satu_join_path(region, path, file->path), {file->text.data, file->text.size}};
    if (!next->path) return satu_no_memory(err);
    if (access(next->path, F_OK) == 0) SATU_TRY(project_merge(region, file, name, next, err));
    next += next->contents.data != NULL;
  }
  return cli_save_files(files, (size_t)(next - files), err);
}
