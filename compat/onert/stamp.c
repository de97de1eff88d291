// A model is read twice, to be described when it is loaded and to be compiled when it is prepared. A stamp tells
// whether both reads saw the same files.
#include <dirent.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "session.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

static uint64_t stamp_file(const struct stat *file) {
  const uint64_t facts[] = {file->st_ino, (uint64_t)file->st_size, (uint64_t)file->st_mtim.tv_sec,
                            (uint64_t)file->st_mtim.tv_nsec};
  uint64_t stamp = 0;
  for (size_t i = 0; i < sizeof facts / sizeof *facts; i++) stamp = (stamp ^ facts[i]) * UINT64_C(0x100000001b3);
  return stamp;
}

// A package's folder may also be the workspace, or hold the program's own files, which change.
static bool stamp_counts(const char *name) {
  static const char *const endings[] = {"MANIFEST", ".cfg", ".circle", ".tflite", ".tvn"};
  const char *dot = strrchr(name, '.');
  for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
    if (strcasecmp(dot ? dot : name, endings[i]) == 0) return true;
  return false;
}

// A sum, so that the order of the entries does not matter. Links to folders are not followed.
static uint64_t stamp_folder(int parent, const char *name) {
  const int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
  if (!folder) {
    if (descriptor >= 0) close(descriptor);
    return 0;
  }
  uint64_t stamp = 0;
  for (const struct dirent *entry; (entry = readdir(folder));) {
    struct stat file;
    if (entry->d_name[0] == '.' || fstatat(dirfd(folder), entry->d_name, &file, 0) != 0) continue;
    if (S_ISDIR(file.st_mode))
      stamp += stamp_folder(dirfd(folder), entry->d_name);
    else if (stamp_counts(entry->d_name))
      stamp += stamp_file(&file);
  }
  closedir(folder);
  return stamp;
}

uint64_t onert_stamp(const char *path) {
  struct stat file;
  if (stat(path, &file) != 0) return 0;
  return S_ISDIR(file.st_mode) ? stamp_folder(AT_FDCWD, path) : stamp_file(&file);
}
