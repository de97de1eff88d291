#include "os/file_kind.h"

#include <string.h>

#include "os/filesystem.h"

satu_file_kind satu_kind_of_bytes(const void *data, size_t size) {
  static const struct {
    size_t offset;
    const char *magic;
    satu_file_kind kind;
  } signs[] = {
      {4, "TFL3", SATU_FILE_MODEL},           {4, "CIR0", SATU_FILE_MODEL},      {0, "GGUF", SATU_FILE_MODEL},
      {0, "LITERTLM", SATU_FILE_MODEL},       {0, "PK\3\4", SATU_FILE_ZIP},      {0, "SATUCKPT", SATU_FILE_CHECKPOINT},
      {0, "\x93NUMPY", SATU_FILE_ARRAY},      {0, "\x89HDF", SATU_FILE_ARRAY},   {0, "\x89PNG", SATU_FILE_PICTURE},
      {0, "\xff\xd8\xff", SATU_FILE_PICTURE}, {8, "WEBPVP8", SATU_FILE_PICTURE}, {0, "\177ELF", SATU_FILE_PROGRAM},
      {0, "MZ\x90", SATU_FILE_PROGRAM}};
  for (size_t i = 0; i < sizeof signs / sizeof *signs; i++) {
    const size_t length = strlen(signs[i].magic);
    if (size >= signs[i].offset + length && memcmp((const char *)data + signs[i].offset, signs[i].magic, length) == 0)
      return signs[i].kind;
  }
  const bool bitmap = size >= 10 && memcmp(data, "BM", 2) == 0 && memcmp((const char *)data + 6, "\0\0\0", 4) == 0;
  return bitmap ? SATU_FILE_PICTURE : SATU_FILE_OTHER;
}

satu_file_kind satu_kind_of_file(const char *path) {
  satu_handle handle;
  if (satu_fs_open(path, &handle) != 0) return SATU_FILE_OTHER;
  char start[16];
  size_t size;
  (void)satu_fs_read(handle, 0, sizeof start, start, &size);
  satu_fs_close(handle);
  return satu_kind_of_bytes(start, size);
}

const char *satu_file_kind_name(satu_file_kind kind) {
  static const char *const names[] = {
      [SATU_FILE_OTHER] = "other data",        [SATU_FILE_MODEL] = "a model",  [SATU_FILE_ZIP] = "a zip archive",
      [SATU_FILE_CHECKPOINT] = "a checkpoint", [SATU_FILE_ARRAY] = "an array", [SATU_FILE_PICTURE] = "a picture",
      [SATU_FILE_PROGRAM] = "native code",     [SATU_FILE_FOLDER] = "a folder"};
  return names[kind];
}
