#include "files/package/members.h"

#ifndef SATU_CORE_ONLY

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <zip.h>

#include "files/archive.h"
#include "files/package/zip_source.h"
#include "os/folder.h"
#include "os/path.h"

static bool files_is_absolute(const char *path) { return path[0] == '/' || path[0] == '\\'; }

// Resolves "." and "..", and takes a backslash for a slash, as Windows tools write it. False if the path climbs out.
static bool files_normalize(char *path) {
  size_t length = 0;
  for (const char *part = path; *part;) {
    const size_t size = strcspn(part, "/\\");
    const char *next = part + size + (part[size] != '\0');
    if (size == 2 && part[0] == '.' && part[1] == '.') {
      if (length == 0) return false;
      while (length > 0 && path[--length] != '/') continue;
    } else if (size > 1 || (size == 1 && part[0] != '.')) {
      if (length > 0) path[length++] = '/';
      memmove(path + length, part, size);
      length += size;
    }
    part = next;
  }
  path[length] = '\0';
  return true;
}

// The rest of a path that lies below `folder`, or NULL.
static const char *files_below(const char *path, const char *folder, size_t length) {
  return path && strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

satu_status satu_package_files_open_folder(satu_package_files *files, const char *path, satu_error *err) {
  SATU_TRY(satu_real_path(&files->region, path, &files->folder, err));
  return files->folder ? SATU_OK : satu_fail(err, SATU_IO_ERROR, "no such folder");
}

// When an allocation fails, libzip and zlib may report any error, and only errno tells. It means nothing after a
// success: malloc also sets it when one way of growing the heap fails and the next one works.
static satu_status files_blame_heap(satu_status status, satu_error *err) {
  return status != SATU_OK && errno == ENOMEM ? satu_no_memory(err) : status;
}

static size_t files_find_entry(const satu_package_files *files, const char *path) {
  size_t index = 0;
  while (index < files->entry_count && (!files->entries[index] || strcmp(files->entries[index], path) != 0)) index++;
  return index;
}

// Zipping a package from outside puts everything under one folder.
static satu_status files_enter_top_folder(satu_package_files *files, satu_error *err) {
  if (files_find_entry(files, SATU_MANIFEST_PATH) < files->entry_count) return SATU_OK;
  const char *top = NULL;
  for (size_t i = 0; i < files->entry_count; i++) {
    const char *entry = files->entries[i], *slash = entry ? strchr(entry, '/') : NULL;
    if (!slash || strcmp(slash + 1, SATU_MANIFEST_PATH) != 0) continue;
    if (top) return satu_fail(err, SATU_INVALID_MODEL, "the archive holds several packages: %s and %s", top, entry);
    top = entry;
  }
  for (size_t i = 0; top && i < files->entry_count; i++)
    files->entries[i] = files_below(files->entries[i], top, strcspn(top, "/"));
  return SATU_OK;
}

static satu_status files_name_entries(satu_package_files *files, satu_error *err) {
  files->entry_count = (size_t)zip_get_num_entries(files->archive, 0);
  files->entries = SATU_TAKE(&files->region, const char *, files->entry_count);
  if (!files->entries) return satu_no_memory(err);
  for (size_t i = 0; i < files->entry_count; i++) {
    const char *name = zip_get_name(files->archive, i, 0);
    if (!name)
      return satu_fail(err, SATU_INVALID_MODEL, "the zip archive is corrupt: %s", zip_strerror(files->archive));
    if (files_is_absolute(name)) continue;
    char *path = satu_region_text(&files->region, name, strlen(name));
    if (!path) return satu_no_memory(err);
    if (files_normalize(path)) files->entries[i] = path;
  }
  return files_enter_top_folder(files, err);
}

// Takes over the source, which is NULL if there was no memory for it.
static satu_status files_open_archive(satu_package_files *files, zip_source_t *source, satu_error *err) {
  if (!source) return satu_no_memory(err);
  zip_error_t cause;
  zip_error_init(&cause);
  files->archive = zip_open_from_source(source, ZIP_RDONLY, &cause);
  if (!files->archive) {
    zip_source_free(source);
    satu_error_set(err, "the zip archive is cut or corrupt: %s", zip_error_strerror(&cause));
  }
  zip_error_fini(&cause);
  return files->archive ? files_name_entries(files, err) : SATU_INVALID_MODEL;
}

// Where the offsets of an archive count from. Zero bytes may have been put before it when it was whole.
static size_t files_find_origin(const uint8_t *data, size_t size) {
  size_t zeros = 0;
  while (zeros < size && data[zeros] == 0) zeros++;
  if (zeros == 0) return 0;
  const satu_archive archive = satu_find_archive((satu_vector){.data = data, .count = size});
  return archive.plain ? archive.origin : zeros;
}

satu_status satu_package_files_open_zip(satu_package_files *files, const void *data, size_t size, satu_error *err) {
  const size_t origin = files_find_origin(data, size);
  errno = 0;
  zip_source_t *source = zip_source_buffer_create((const uint8_t *)data + origin, size - origin, 0, NULL);
  return files_blame_heap(files_open_archive(files, source, err), err);
}

satu_status satu_package_files_open_zip_file(satu_package_files *files, const satu_file *file, satu_error *err) {
  errno = 0;
  return files_blame_heap(files_open_archive(files, satu_zip_source_of(file, &files->region), err), err);
}

void satu_package_files_close(satu_package_files *files) {
  for (satu_package_file *file = files->read; file; file = file->next) {
    if (file->real_path)
      satu_file_close(&file->source);
    else
      satu_free((void *)file->bytes.data);
  }
  if (files->archive) zip_discard(files->archive);
  satu_region_free(&files->region);
}

static satu_status files_check_size(uint64_t size, uint64_t limit, satu_error *err) {
  if (size <= limit) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "it has %llu bytes, past the limit of %llu", (unsigned long long)size,
                   (unsigned long long)limit);
}

static satu_status files_locate(satu_package_files *files, const char *path, const char **real, satu_error *err) {
  const char *whole = satu_join_path(&files->region, files->folder, path);
  if (!whole) return satu_no_memory(err);
  SATU_TRY(satu_real_path(&files->region, whole, real, err));
  const size_t length = strlen(files->folder) - !*satu_last_name(files->folder); // A root ends in a slash.
  if (!*real || files_below(*real, files->folder, length) || strcmp(*real, files->folder) == 0) return SATU_OK;
  return satu_fail(err, SATU_INVALID_MODEL, "the path leaves the package through a symbolic link");
}

static satu_status files_load(satu_package_files *files, const char *path, uint64_t limit, satu_package_file *file,
                              bool *found, satu_error *err) {
  SATU_TRY(files_locate(files, path, &file->real_path, err));
  *found = file->real_path != NULL;
  if (!*found) return SATU_OK;
  SATU_TRY(satu_file_open(file->real_path, &file->source, err));
  SATU_TRY(files_check_size(file->source.length, limit, err));
  SATU_TRY(satu_file_read(&file->source, err));
  file->bytes = (satu_piece){file->source.data, file->source.size};
  return SATU_OK;
}

static bool files_entry_is_link(zip_t *archive, size_t index) {
  enum { MODE_KIND = 0170000, MODE_LINK = 0120000 };
  zip_uint8_t system;
  zip_uint32_t attributes;
  return zip_file_get_external_attributes(archive, index, 0, &system, &attributes) == 0 && system == ZIP_OPSYS_UNIX &&
         (attributes >> 16 & MODE_KIND) == MODE_LINK;
}

static satu_status files_inflate(zip_t *archive, size_t index, void *data, size_t size, satu_error *err) {
  zip_file_t *entry = zip_fopen_index(archive, index, 0);
  if (!entry) return satu_fail(err, SATU_UNSUPPORTED, "cannot unpack it: %s", zip_strerror(archive));
  char extra; // Reading past the end is what verifies the checksum.
  const bool whole = zip_fread(entry, data, size) == (zip_int64_t)size && zip_fread(entry, &extra, 1) == 0;
  if (!whole) {
    const bool explained = zip_error_code_zip(zip_file_get_error(entry)) != ZIP_ER_OK;
    satu_error_set(err, "it is corrupt in the archive: %s", explained ? zip_file_strerror(entry) : "wrong size");
  }
  zip_fclose(entry);
  return whole ? SATU_OK : SATU_INVALID_MODEL;
}

static satu_status files_unpack(satu_package_files *files, const char *path, uint64_t limit, satu_package_file *file,
                                bool *found, satu_error *err) {
  const size_t index = files_find_entry(files, path);
  zip_stat_t facts;
  *found = index < files->entry_count && zip_stat_index(files->archive, index, 0, &facts) == 0;
  if (!*found) return SATU_OK;
  if (files_entry_is_link(files->archive, index))
    return satu_fail(err, SATU_INVALID_MODEL, "it is a symbolic link, which an archive may not hold");
  SATU_TRY(files_check_size(facts.size, limit, err));
  if (facts.size > SATU_MAX_UNPACKED_BYTES - files->unpacked_bytes)
    return satu_fail(err, SATU_UNSUPPORTED, "the archive unpacks to more than the limit of %d GiB; open it as a folder",
                     (int)(SATU_MAX_UNPACKED_BYTES >> 30));
  files->unpacked_bytes += facts.size;
  void *data = facts.size < SIZE_MAX / 2 ? satu_allocate((size_t)facts.size + 1) : NULL;
  if (!data) return satu_no_memory(err);
  file->bytes = (satu_piece){data, (size_t)facts.size};
  errno = 0;
  return files_blame_heap(files_inflate(files->archive, index, data, file->bytes.size, err), err);
}

satu_status satu_package_files_read(satu_package_files *files, const char *folder, const char *name, uint64_t limit,
                                    const satu_package_file **file, satu_error *err) {
  *file = NULL;
  char *path = satu_join_path(&files->region, folder, name);
  satu_package_file *added = SATU_TAKE(&files->region, satu_package_file, 1);
  if (!path || !added) return satu_no_memory(err);
  if (files_is_absolute(name) || !files_normalize(path))
    return satu_fail(err, SATU_INVALID_MODEL, "%s: the path leaves the package", name);
  added->path = path;
  added->next = files->read;
  files->read = added;
  bool found = false;
  const satu_status status = (files->folder ? files_load : files_unpack)(files, path, limit, added, &found, err);
  if (status != SATU_OK) return satu_wrap(err, status, "%s: ", path);
  if (found) *file = added;
  return SATU_OK;
}

satu_status satu_package_files_peek(satu_package_files *files, size_t index, void *head, size_t size, satu_error *err) {
  memset(head, 0, size);
  errno = 0;
  zip_file_t *entry = zip_fopen_index(files->archive, index, 0);
  const bool read = entry && zip_fread(entry, head, size) >= 0;
  if (!read)
    satu_error_set(err, "%s: cannot unpack it: %s", files->entries[index],
                   entry ? zip_file_strerror(entry) : zip_strerror(files->archive));
  const satu_status status = files_blame_heap(read ? SATU_OK : SATU_INVALID_MODEL, err);
  if (entry) zip_fclose(entry);
  return status;
}

// Every name in the folder. Some may be NULL.
static satu_status files_list_all(satu_package_files *files, const char *folder, const char ***names, size_t *count,
                                  satu_error *err) {
  if (files->folder) {
    const char *real;
    SATU_TRY(files_locate(files, folder, &real, err));
    return real && satu_is_folder(real) ? satu_list_folder(&files->region, real, names, count, err) : SATU_OK;
  }
  *names = SATU_TAKE(&files->region, const char *, files->entry_count);
  if (!*names) return satu_no_memory(err);
  *count = files->entry_count;
  for (size_t i = 0; i < *count; i++) (*names)[i] = files_below(files->entries[i], folder, strlen(folder));
  return SATU_OK;
}

static int files_compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

satu_status satu_package_files_list(satu_package_files *files, const char *folder, const char *suffix,
                                    const char ***names, size_t *count, satu_error *err) {
  size_t listed = 0;
  *count = 0;
  const satu_status status = files_list_all(files, folder, names, &listed, err);
  if (status != SATU_OK) return satu_wrap(err, status, "%s: ", folder);
  for (size_t i = 0; i < listed; i++) {
    const char *name = (*names)[i], *dot = name ? strrchr(name, '.') : NULL;
    if (dot && name[0] != '.' && !strchr(name, '/') && strcmp(dot, suffix) == 0) (*names)[(*count)++] = name;
  }
  if (*count > 1) qsort(*names, *count, sizeof **names, files_compare_names);
  return SATU_OK;
}

#endif
