#include "os/filesystem.h"

#ifdef SATU_ON_POSIX
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(PATH_MAX <= SATU_PATH_BYTES, "realpath writes up to PATH_MAX bytes");

static int fs_result(bool done) { return done ? 0 : errno; }

static int fs_take_facts(int result, const struct stat *given, satu_fs_facts *facts) {
  *facts = (satu_fs_facts){0};
  if (result != 0) return errno;
#ifdef __APPLE__
  const struct timespec changed = given->st_mtimespec;
#else
  const struct timespec changed = given->st_mtim;
#endif
  *facts = (satu_fs_facts){.is_regular = S_ISREG(given->st_mode),
                           .is_folder = S_ISDIR(given->st_mode),
                           .is_link = S_ISLNK(given->st_mode),
                           .bytes = (uint64_t)given->st_size,
                           .device = (uint64_t)given->st_dev,
                           .node = given->st_ino,
                           .changed = (uint64_t)changed.tv_sec * 1000000000 + (uint64_t)changed.tv_nsec};
  return 0;
}

int satu_fs_look(const char *path, bool follow_link, satu_fs_facts *facts) {
  struct stat given;
  return fs_take_facts(follow_link ? stat(path, &given) : lstat(path, &given), &given, facts);
}

int satu_fs_real_path(const char *path, char resolved[SATU_PATH_BYTES]) {
  return fs_result(realpath(path, resolved) != NULL);
}

int satu_fs_list(const char *folder, bool (*note)(void *context, const char *name), void *context) {
  DIR *entries = opendir(folder);
  if (!entries) return errno;
  const struct dirent *entry;
  while ((entry = readdir(entries)) && note(context, entry->d_name)) continue;
  const int cause = entry ? ENOMEM : 0;
  closedir(entries);
  return cause;
}

// ---- Reading ----

int satu_fs_open(const char *path, satu_handle *handle) {
  *handle = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  return fs_result(*handle >= 0);
}

int satu_fs_duplicate(int descriptor, satu_handle *handle) {
  *handle = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  return fs_result(*handle >= 0);
}

int satu_fs_look_at_open(satu_handle handle, satu_fs_facts *facts) {
  struct stat given;
  return fs_take_facts(fstat((int)handle, &given), &given, facts);
}

int satu_fs_read(satu_handle handle, uint64_t offset, size_t size, void *to, size_t *got) {
  ssize_t count;
  while ((count = pread((int)handle, to, size, (off_t)offset)) < 0 && errno == EINTR) continue;
  *got = count > 0 ? (size_t)count : 0;
  return fs_result(count >= 0);
}

void satu_fs_close(satu_handle handle) { close((int)handle); }

// ---- Writing ----

int satu_fs_make_folder(const char *path) { return fs_result(mkdir(path, 0777) == 0); }
int satu_fs_remove(const char *path) { return fs_result(unlink(path) == 0); }

bool satu_fs_read_link(const char *path, char target[SATU_PATH_BYTES]) {
  const ssize_t length = readlink(path, target, SATU_PATH_BYTES - 1);
  if (length > 0) target[length] = '\0';
  return length > 0;
}

// The lock tells a stray file from that of a live writer. Only a file that this call has created is ever written to.
static int fs_create_locked(const char *path, mode_t mode) {
  for (;;) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    const bool created = descriptor >= 0;
    if (!created && errno != EEXIST) return -1;
    if (!created) descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0 && errno != ENOENT) return -1;
    if (descriptor < 0) continue;
    while (flock(descriptor, LOCK_EX) != 0 && errno == EINTR) continue; // Not every file system has locks.
    struct stat held, named;
    const bool still_there = fstat(descriptor, &held) != 0 || (stat(path, &named) == 0 && named.st_ino == held.st_ino);
    if (still_there && created) return descriptor;
    const int cause = still_there && unlink(path) != 0 ? errno : 0;
    close(descriptor);
    errno = cause;
    if (cause != 0) return -1;
  }
}

int satu_fs_create(const char *path, const char *like, satu_handle *handle) {
  struct stat old;
  const bool exists = stat(like, &old) == 0;
  const int descriptor = fs_create_locked(path, exists ? 0600 : 0666);
  *handle = descriptor;
  if (descriptor < 0) return errno;
  if (exists) { // Not every file system has owners and modes.
    if (fchown(descriptor, old.st_uid, old.st_gid) != 0) (void)!fchown(descriptor, (uid_t)-1, old.st_gid);
    (void)fchmod(descriptor, old.st_mode & 0777);
  }
  return 0;
}

int satu_fs_write(satu_handle handle, const void *data, size_t size, size_t *written) {
  ssize_t count;
  while ((count = write((int)handle, data, size)) < 0 && errno == EINTR) continue;
  *written = count > 0 ? (size_t)count : 0;
  return fs_result(count >= 0);
}

int satu_fs_flush(satu_handle handle) { return fs_result(fsync((int)handle) == 0); }

// Makes the new name last. Without it a power cut can bring back the old file, which is whole too.
static void fs_flush_folder_of(const char *path) {
  char folder[SATU_PATH_BYTES];
  (void)snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') - path) + 1, path);
  const int descriptor = open(folder, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  (void)fsync(descriptor);
  close(descriptor);
}

int satu_fs_commit(satu_handle handle, const char *path, const char *target) {
  if (rename(path, target) != 0) {
    const int cause = errno;
    satu_fs_abandon(handle, path);
    return cause;
  }
  satu_fs_close(handle);
  fs_flush_folder_of(target);
  return 0;
}

void satu_fs_abandon(satu_handle handle, const char *path) {
  unlink(path);
  satu_fs_close(handle);
}
#endif
