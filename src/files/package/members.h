// The files of a package, in a folder or a zip archive. No path reaches outside of it.
#ifndef SATU_FILES_PACKAGE_MEMBERS_H
#define SATU_FILES_PACKAGE_MEMBERS_H

#include "os/file.h"
#include "os/memory.h"

#define SATU_MANIFEST_PATH "metadata/MANIFEST"
#define SATU_MAX_UNPACKED_BYTES (UINT64_C(4) << 30) // Of all that is read from one archive.

typedef struct satu_package_file {
  const char *path; // Inside the package.
  satu_piece bytes;
  const char *real_path; // In a folder, where `source` holds the bytes. NULL in an archive.
  satu_file source;
  struct satu_package_file *next;
} satu_package_file;

// Starts as all zero, and may be closed even if opening failed. All results live until then.
typedef struct satu_package_files {
  satu_region region;
  const char *folder; // Its real path, or NULL for an archive.
  struct zip *archive;
  const char **entries; // The path of each archive entry inside the package, or NULL if it lies outside.
  size_t entry_count;
  uint64_t unpacked_bytes;
  satu_package_file *read;
} satu_package_files;

satu_status satu_package_files_open_folder(satu_package_files *files, const char *path, satu_error *err);
satu_status satu_package_files_open_zip(satu_package_files *files, const void *data, size_t size, satu_error *err);
// The same from a file that is open and has not been read. It reads only what is asked for.
satu_status satu_package_files_open_zip_file(satu_package_files *files, const satu_file *file, satu_error *err);
void satu_package_files_close(satu_package_files *files);

// Reads the file `name`, given relative to a `folder` of the package, if it has at most `limit` bytes.
// *file is NULL if there is none.
satu_status satu_package_files_read(satu_package_files *files, const char *folder, const char *name, uint64_t limit,
                                    const satu_package_file **file, satu_error *err);

// The first bytes of one of an archive's `entries`, with zeros past its end.
satu_status satu_package_files_peek(satu_package_files *files, size_t index, void *head, size_t size, satu_error *err);

// The sorted names in a folder of the package that end in `suffix`, without hidden ones.
satu_status satu_package_files_list(satu_package_files *files, const char *folder, const char *suffix,
                                    const char ***names, size_t *count, satu_error *err);

#endif
