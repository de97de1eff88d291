#include "os/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/file.h"

enum { REPLACE_MOST_LINKS = 40, REPLACE_MOST_OPEN = 128 };

// A file on its way. The descriptor, unless negative, holds the lock on the partial file.
typedef struct {
  const char *path, *target;
  char *partial;
  int descriptor;
} replacement;

static satu_status replace_fail(const char *path, int cause, satu_error *err) {
  if (cause == ENOMEM) return satu_no_memory(err);
  return satu_fail(err, SATU_IO_ERROR, "cannot write %.1000s: %s", path, strerror(cause));
}

static size_t replace_folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (size_t)(slash - path) + 1 : 0;
}

satu_status satu_make_parent_folders(const char *path, satu_error *err) {
  char folder[PATH_MAX];
  if (strlen(path) >= sizeof folder) return replace_fail(path, ENAMETOOLONG, err);
  for (size_t end = 1; end < replace_folder_length(path); end++) {
    if (path[end] != '/') continue;
    (void)snprintf(folder, sizeof folder, "%.*s", (int)end, path);
    const int cause = mkdir(folder, 0777) == 0 ? 0 : errno;
    if (!satu_is_folder(folder)) return replace_fail(folder, cause == EEXIST ? ENOTDIR : cause, err);
  }
  return SATU_OK;
}

// realpath alone would not do, since the last link may lead to a file that is yet to be made.
satu_status satu_resolve_output(satu_region *region, const char *path, const char **target, satu_error *err) {
  char current[PATH_MAX], text[PATH_MAX];
  if ((size_t)snprintf(current, sizeof current, "%s", path) >= sizeof current)
    return replace_fail(path, ENAMETOOLONG, err);
  ssize_t length;
  for (int links = 0; (length = readlink(current, text, sizeof text)) > 0; links++) {
    const size_t kept = text[0] == '/' ? 0 : replace_folder_length(current);
    if (links == REPLACE_MOST_LINKS) return replace_fail(path, ELOOP, err);
    if (kept + (size_t)length >= sizeof current) return replace_fail(path, ENAMETOOLONG, err);
    memcpy(current + kept, text, (size_t)length);
    current[kept + (size_t)length] = '\0';
  }
  const size_t folder = replace_folder_length(current);
  const char *name = satu_region_text(region, current + folder, strlen(current + folder));
  current[folder] = '\0';
  if (!realpath(folder > 0 ? current : ".", text)) return replace_fail(path, errno, err);
  char *joined = name ? SATU_TAKE(region, char, strlen(text) + strlen(name) + 2) : NULL;
  if (!joined) return satu_no_memory(err);
  stpcpy(stpcpy(stpcpy(joined, text), text[1] ? "/" : ""), name);
  *target = joined;
  return SATU_OK;
}

satu_status satu_check_replaceable(const char *path, satu_file_kind kind, satu_error *err) {
  struct stat facts;
  if (!path || !*path) return satu_fail(err, SATU_INVALID_ARGUMENT, "no path was given");
  if (stat(path, &facts) != 0) return SATU_OK;
  if (!S_ISREG(facts.st_mode))
    return satu_fail(err, SATU_IO_ERROR, "cannot write %.1000s: %s", path,
                     S_ISDIR(facts.st_mode) ? "it is a folder, not a regular file" : "it is not a regular file");
  const satu_file_kind old = satu_kind_of_file(path);
  if (old == SATU_FILE_OTHER || old == kind) return SATU_OK;
  return satu_fail(err, SATU_IO_ERROR, "%.1000s holds %s, which is not replaced with %s: choose another path", path,
                   satu_file_kind_name(old), satu_file_kind_name(kind));
}

// A fixed name leaves at most one stray file, however often a writer is killed. The lock tells a stray file from that
// of a live writer. Only a file that this call has created is ever written to.
static int replace_create_locked(const char *partial, mode_t mode) {
  for (;;) {
    int descriptor = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    const bool created = descriptor >= 0;
    if (!created && errno != EEXIST) return -1;
    if (!created) descriptor = open(partial, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0 && errno != ENOENT) return -1;
    if (descriptor < 0) continue;
    while (flock(descriptor, LOCK_EX) != 0 && errno == EINTR) continue; // Not every file system has locks.
    struct stat held, named;
    const bool still_there =
        fstat(descriptor, &held) != 0 || (stat(partial, &named) == 0 && named.st_ino == held.st_ino);
    if (still_there && created) return descriptor;
    const int cause = still_there && unlink(partial) != 0 ? errno : 0;
    close(descriptor);
    errno = cause;
    if (cause != 0) return -1;
  }
}

static bool replace_write(int descriptor, const satu_piece *pieces, size_t count) {
  for (const satu_piece *piece = pieces; piece < pieces + count; piece++)
    for (size_t done = 0; done < piece->size;) {
      const ssize_t written = write(descriptor, (const char *)piece->data + done, piece->size - done);
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) done += (size_t)written;
    }
  return fsync(descriptor) == 0;
}

static satu_status replace_locate(satu_region *region, const char *path, satu_piece start, replacement *r,
                                  satu_error *err) {
  *r = (replacement){.path = path, .descriptor = -1};
  SATU_TRY(satu_check_replaceable(path, satu_kind_of_bytes(start.data, start.size), err));
  SATU_TRY(satu_resolve_output(region, path, &r->target, err));
  const size_t folder = replace_folder_length(r->target), size = strlen(r->target) + sizeof "..satu-partial";
  r->partial = SATU_TAKE(region, char, size);
  if (!r->partial) return satu_no_memory(err);
  (void)snprintf(r->partial, size, "%.*s.%.240s.satu-partial", (int)folder, r->target, r->target + folder);
  return SATU_OK;
}

// The owner and mode are those of the file `like`, if there is one. Not every file system has them.
static satu_status replace_stage(replacement *r, const char *like, const satu_piece *pieces, size_t count,
                                 satu_error *err) {
  struct stat old;
  const bool exists = stat(like, &old) == 0;
  r->descriptor = replace_create_locked(r->partial, exists ? 0600 : 0666);
  if (r->descriptor < 0) return replace_fail(r->path, errno, err);
  if (exists) {
    if (fchown(r->descriptor, old.st_uid, old.st_gid) != 0) (void)!fchown(r->descriptor, (uid_t)-1, old.st_gid);
    (void)fchmod(r->descriptor, old.st_mode & 0777);
  }
  return replace_write(r->descriptor, pieces, count) ? SATU_OK : replace_fail(r->path, errno, err);
}

// Makes the new name last. Without it a power cut can bring back the old file, which is whole too.
static void replace_flush_folder(char *path) {
  path[replace_folder_length(path)] = '\0';
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  (void)fsync(descriptor);
  close(descriptor);
}

// Puts the partial file in place if `status` is SATU_OK, and else removes it.
static satu_status replace_finish(replacement *r, satu_status status, satu_error *err) {
  if (r->descriptor < 0) return status;
  if (status == SATU_OK && rename(r->partial, r->target) != 0) status = replace_fail(r->path, errno, err);
  if (status != SATU_OK) unlink(r->partial);
  close(r->descriptor);
  if (status == SATU_OK) replace_flush_folder(r->partial);
  return status;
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
  group[index] = (replacement){.descriptor = -1};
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
    if (status == SATU_OK && files[i].count == 0 && unlink(files[i].path) != 0 && errno != ENOENT)
      status = replace_fail(files[i].path, errno, err);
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
