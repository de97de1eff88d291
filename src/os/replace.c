#include "os/replace.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "os/filesystem.h"
#include "os/folder.h"
#include "os/path.h"

enum { REPLACE_MOST_LINKS = 40, REPLACE_MOST_OPEN = 128 };

// A file on its way. The handle, if there is one, keeps other writers from the partial file.
typedef struct {
  const char *path, *target;
  char *partial;
  satu_handle handle;
} replacement;

static satu_status replace_fail(const char *path, int cause, satu_error *err) {
  if (cause == ENOMEM) return satu_no_memory(err);
  return satu_fail(err, SATU_IO_ERROR, "cannot write %.1000s: %s", path, strerror(cause));
}

satu_status satu_make_parent_folders(const char *path, satu_error *err) {
  char folder[SATU_PATH_BYTES];
  if (strlen(path) >= sizeof folder) return replace_fail(path, ENAMETOOLONG, err);
  for (size_t end = satu_root_length(path); end < satu_folder_length(path); end++) {
    if (!satu_is_separator(path[end])) continue;
    (void)snprintf(folder, sizeof folder, "%.*s", (int)end, path);
    const int cause = satu_fs_make_folder(folder);
    if (!satu_is_folder(folder)) return replace_fail(folder, cause == EEXIST ? ENOTDIR : cause, err);
  }
  return SATU_OK;
}

// The real path alone would not do, since the last link may lead to a file that is yet to be made.
satu_status satu_resolve_output(satu_region *region, const char *path, const char **target, satu_error *err) {
  char current[SATU_PATH_BYTES], text[SATU_PATH_BYTES];
  if ((size_t)snprintf(current, sizeof current, "%s", path) >= sizeof current)
    return replace_fail(path, ENAMETOOLONG, err);
  for (int links = 0; satu_fs_read_link(current, text); links++) {
    const size_t kept = satu_root_length(text) > 0 ? 0 : satu_folder_length(current);
    if (links == REPLACE_MOST_LINKS) return replace_fail(path, ELOOP, err);
    if (kept + strlen(text) >= sizeof current) return replace_fail(path, ENAMETOOLONG, err);
    stpcpy(current + kept, text);
  }
  const size_t folder = satu_folder_length(current);
  const char *name = satu_region_text(region, current + folder, strlen(current + folder));
  current[folder] = '\0';
  const int cause = satu_fs_real_path(folder > 0 ? current : ".", text);
  if (cause != 0) return replace_fail(path, cause, err);
  *target = name ? satu_join_path(region, text, name) : NULL;
  return *target ? SATU_OK : satu_no_memory(err);
}

satu_status satu_check_replaceable(const char *path, satu_file_kind kind, satu_error *err) {
  satu_fs_facts facts;
  if (!path || !*path) return satu_fail(err, SATU_INVALID_ARGUMENT, "no path was given");
  if (satu_fs_look(path, true, &facts) != 0) return SATU_OK;
  if (!facts.is_regular)
    return satu_fail(err, SATU_IO_ERROR, "cannot write %.1000s: %s", path,
                     facts.is_folder ? "it is a folder, not a regular file" : "it is not a regular file");
  const satu_file_kind old = satu_kind_of_file(path);
  if (old == SATU_FILE_OTHER || old == kind) return SATU_OK;
  return satu_fail(err, SATU_IO_ERROR, "%.1000s holds %s, which is not replaced with %s: choose another path", path,
                   satu_file_kind_name(old), satu_file_kind_name(kind));
}

static int replace_write(satu_handle handle, const satu_piece *pieces, size_t count) {
  for (const satu_piece *piece = pieces; piece < pieces + count; piece++)
    for (size_t done = 0, written; done < piece->size; done += written) {
      const size_t size = satu_min_size(piece->size - done, SATU_FS_MOST_AT_ONCE);
      const int cause = satu_fs_write(handle, (const char *)piece->data + done, size, &written);
      if (cause != 0) return cause;
    }
  return satu_fs_flush(handle);
}

// The partial file has a fixed name, which leaves at most one stray file however often a writer is killed.
static satu_status replace_locate(satu_region *region, const char *path, satu_piece start, replacement *r,
                                  satu_error *err) {
  *r = (replacement){.path = path, .handle = SATU_NO_HANDLE};
  SATU_TRY(satu_check_replaceable(path, satu_kind_of_bytes(start.data, start.size), err));
  SATU_TRY(satu_resolve_output(region, path, &r->target, err));
  const size_t folder = satu_folder_length(r->target), size = strlen(r->target) + sizeof "..satu-partial";
  r->partial = SATU_TAKE(region, char, size);
  if (!r->partial) return satu_no_memory(err);
  (void)snprintf(r->partial, size, "%.*s.%.240s.satu-partial", (int)folder, r->target, r->target + folder);
  return SATU_OK;
}

// The owner and mode are those of the file `like`, if there is one.
static satu_status replace_stage(replacement *r, const char *like, const satu_piece *pieces, size_t count,
                                 satu_error *err) {
  int cause = satu_fs_create(r->partial, like, &r->handle);
  if (cause == 0) cause = replace_write(r->handle, pieces, count);
  return cause == 0 ? SATU_OK : replace_fail(r->path, cause, err);
}

// Puts the partial file in place if `status` is SATU_OK, and else removes it.
static satu_status replace_finish(replacement *r, satu_status status, satu_error *err) {
  if (r->handle == SATU_NO_HANDLE) return status;
  if (status != SATU_OK) {
    satu_fs_abandon(r->handle, r->partial);
    return status;
  }
  const int cause = satu_fs_commit(r->handle, r->partial, r->target);
  return cause == 0 ? SATU_OK : replace_fail(r->path, cause, err);
}

satu_status satu_replace_file_like(const char *path, const char *like, const satu_piece *pieces, size_t count,
                                   satu_error *err) {
  satu_region region = {0};
  replacement r;
  satu_status status = replace_locate(&region, path, pieces[0], &r, err);
  if (status == SATU_OK) status = replace_stage(&r, like, pieces, count, err);
  status = replace_finish(&r, status, err);
  satu_region_free(&region);
  return status;
}

satu_status satu_replace_file(const char *path, const satu_piece *pieces, size_t count, satu_error *err) {
  return satu_replace_file_like(path, path, pieces, count, err);
}

static satu_status replace_stage_next(satu_region *region, const satu_pieced_file *file, replacement *group,
                                      size_t index, satu_error *err) {
  group[index] = (replacement){.handle = SATU_NO_HANDLE};
  if (file->count == 0) return SATU_OK;
  SATU_TRY(satu_make_parent_folders(file->path, err));
  SATU_TRY(replace_locate(region, file->path, file->pieces[0], &group[index], err));
  for (size_t i = 0; i < index; i++) // It would wait for its own lock.
    if (group[i].partial && strcmp(group[i].partial, group[index].partial) == 0)
      return satu_fail(err, SATU_IO_ERROR, "%.500s and %.500s are one file", group[i].path, file->path);
  return replace_stage(&group[index], file->path, file->pieces, file->count, err);
}

satu_status satu_replace_pieced_files(const satu_pieced_file *files, size_t count, satu_error *err) {
  satu_region region = {0};
  replacement group[REPLACE_MOST_OPEN];
  satu_status status = SATU_OK;
  size_t staged = 0;
  for (; staged < count && status == SATU_OK; staged++)
    status = replace_stage_next(&region, &files[staged], group, staged, err);
  for (size_t i = 0; i < staged; i++) {
    const int cause = status == SATU_OK && files[i].count == 0 ? satu_fs_remove(files[i].path) : 0;
    if (cause != 0 && cause != ENOENT) status = replace_fail(files[i].path, cause, err);
    status = replace_finish(&group[i], status, err);
  }
  satu_region_free(&region);
  return status;
}

satu_status satu_replace_files(const satu_new_file *files, size_t count, satu_error *err) {
  for (size_t next = 0; next < count;) {
    satu_piece contents[REPLACE_MOST_OPEN];
    satu_pieced_file group[REPLACE_MOST_OPEN];
    size_t size = 0;
    for (; next < count && size < REPLACE_MOST_OPEN; next++, size++) {
      contents[size] = (satu_piece){.data = files[next].data, .size = files[next].size};
      group[size] = (satu_pieced_file){.path = files[next].path, .pieces = &contents[size], .count = 1};
    }
    SATU_TRY(satu_replace_pieced_files(group, size, err));
  }
  return SATU_OK;
}

satu_status satu_locate_output(const char *path, char *target, size_t capacity, satu_error *err) {
  SATU_TRY(satu_make_parent_folders(path, err));
  satu_region region = {0};
  const char *resolved;
  satu_status status = satu_resolve_output(&region, path, &resolved, err);
  if (status == SATU_OK && (size_t)snprintf(target, capacity, "%s", resolved) >= capacity)
    status = replace_fail(path, ENAMETOOLONG, err);
  satu_region_free(&region);
  return status;
}
