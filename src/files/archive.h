// The zip archive of attached files at the end of a model.
#ifndef SATU_FILES_ARCHIVE_H
#define SATU_FILES_ARCHIVE_H

#include "os/file.h"
#include "wire/flatbuffer.h"

// Positions in the file. Without an archive all three are its size.
typedef struct {
  satu_vector file;
  size_t members, directory, end_record;
  // Where its offsets count from: the start of the file if a zip tool appended it, and its own start if `cat` did.
  size_t origin;
  bool plain; // False for Zip64, or if the directory is corrupt.
} satu_archive;

satu_archive satu_find_archive(satu_vector file);
static inline bool satu_archive_present(const satu_archive *archive) {
  return archive->end_record < archive->file.count;
}

// A file to attach, and attached files to leave out.
typedef struct {
  const char *name; // NULL for none.
  satu_piece contents;
  satu_string *dropped;
  size_t dropped_count;
} satu_attachment_edit;

// Gives what must follow the old members, which are the bytes from `members` to `directory`, once those start at
// `position` in a new file. It lives in the region, and is empty if there is no archive and nothing to attach.
satu_status satu_end_archive(const satu_archive *old, const satu_attachment_edit *change, uint64_t position,
                             satu_region *region, satu_piece *ending, satu_error *err);

#endif
