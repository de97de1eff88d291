// A zip library writes an archive that starts at offset 0. This one lies behind a model whose size changes, so its
// directory is rewritten here. The attached files themselves are not touched.
#include "files/archive.h"

#include "files/crc32.h"

enum { ARCHIVE_LOCAL_BYTES = 30, ARCHIVE_ENTRY_BYTES = 46, ARCHIVE_END_BYTES = 22 };
enum { ARCHIVE_ENTRY_LENGTHS = 28, ARCHIVE_ENTRY_OFFSET = 42 };
enum { ARCHIVE_END_DIRECTORY_BYTES = 12, ARCHIVE_END_DIRECTORY_OFFSET = 16, ARCHIVE_END_COMMENT = 20 };

// An entry of the directory is followed by a name, an extra field and a comment.
static size_t archive_entry_bytes(const uint8_t *entry) {
  const uint8_t *lengths = entry + ARCHIVE_ENTRY_LENGTHS;
  return (size_t)ARCHIVE_ENTRY_BYTES + satu_read_u16(lengths, 0) + satu_read_u16(lengths, 1) +
         satu_read_u16(lengths, 2);
}

// Goes through the directory, which lies just before the end record, and finds the first member.
static bool archive_read_directory(satu_archive *archive) {
  const uint8_t *file = archive->file.data, *end = file + archive->end_record;
  const size_t bytes = satu_read_u32(end + ARCHIVE_END_DIRECTORY_BYTES, 0);
  const size_t offset = satu_read_u32(end + ARCHIVE_END_DIRECTORY_OFFSET, 0);
  if (bytes > archive->end_record || offset > archive->end_record - bytes) return false;
  archive->members = archive->directory = archive->end_record - bytes;
  archive->origin = archive->directory - offset;
  for (const uint8_t *entry = file + archive->directory; entry < end; entry += archive_entry_bytes(entry)) {
    const size_t left = (size_t)(end - entry);
    if (left < ARCHIVE_ENTRY_BYTES || memcmp(entry, "PK\1\2", 4) != 0 || archive_entry_bytes(entry) > left)
      return false;
    const size_t member = satu_read_u32(entry + ARCHIVE_ENTRY_OFFSET, 0);
    if (member > offset) return false;
    archive->members = satu_min_size(archive->members, archive->origin + member);
  }
  return true;
}

// Weights may happen to hold an end record's signature, so one counts only with a directory or as the very last thing.
satu_archive satu_find_archive(satu_vector file) {
  const size_t size = file.count;
  satu_archive found = {.file = file, .members = size, .directory = size, .end_record = size, .plain = true};
  for (size_t comment = 0; comment <= UINT16_MAX && comment + ARCHIVE_END_BYTES <= size; comment++) {
    satu_archive archive = {.file = file, .end_record = size - comment - ARCHIVE_END_BYTES, .plain = true};
    const uint8_t *end = file.data + archive.end_record;
    if (memcmp(end, "PK\5\6", 4) != 0) continue;
    const bool last = satu_read_u16(end + ARCHIVE_END_COMMENT, 0) == comment;
    if (archive_read_directory(&archive) && (last || archive.directory < archive.end_record)) return archive;
    if (last)
      found = (satu_archive){.file = file, .members = size, .directory = size, .end_record = archive.end_record};
  }
  return found;
}

static uint8_t *archive_put(uint8_t *at, uint64_t value, size_t bytes) {
  return (uint8_t *)memcpy(at, &value, bytes) + bytes;
}

static uint8_t *archive_put_bytes(uint8_t *at, const void *data, size_t bytes) {
  return (uint8_t *)memcpy(at, data, bytes) + bytes;
}

// What a stored file's own header and its entry in the directory have in common. The date is fixed, at 1980.
static uint8_t *archive_describe(uint8_t *at, const satu_attachment_edit *file) {
  at = archive_put_bytes(at, "\12\0\0\0\0\0\0\0\41\0", 10);
  at = archive_put(at, satu_crc32(&file->contents, 1), 4);
  at = archive_put(archive_put(at, file->contents.size, 4), file->contents.size, 4);
  return archive_put(at, strlen(file->name), 4);
}

static bool archive_is_dropped(const satu_attachment_edit *change, satu_string name) {
  for (size_t i = 0; i < change->dropped_count; i++)
    if (satu_string_equal(change->dropped[i], name)) return true;
  return change->name && satu_string_equal(satu_string_of(change->name), name);
}

// `members` is the new offset of the first one.
static uint8_t *archive_copy_entries(const satu_archive *old, const satu_attachment_edit *change, uint64_t members,
                                     uint8_t *to, size_t *count) {
  const uint8_t *end = old->file.data + old->end_record;
  for (const uint8_t *entry = old->file.data + old->directory; entry < end; entry += archive_entry_bytes(entry)) {
    const satu_string name = {.data = (const char *)entry + ARCHIVE_ENTRY_BYTES,
                              .size = satu_read_u16(entry + ARCHIVE_ENTRY_LENGTHS, 0)};
    if (archive_is_dropped(change, name)) continue;
    const size_t member = old->origin + satu_read_u32(entry + ARCHIVE_ENTRY_OFFSET, 0);
    memcpy(to, entry, archive_entry_bytes(entry));
    archive_put(to + ARCHIVE_ENTRY_OFFSET, members + (member - old->members), 4);
    to += archive_entry_bytes(entry);
    ++*count;
  }
  return to;
}

static satu_status archive_refuse(satu_error *err) {
  return satu_fail(err, SATU_UNSUPPORTED,
                   "the model's attached files are corrupt or need Zip64, so they cannot be carried over");
}

satu_status satu_end_archive(const satu_archive *old, const satu_attachment_edit *change, uint64_t position,
                             satu_region *region, satu_piece *ending, satu_error *err) {
  *ending = (satu_piece){.data = ""};
  if (!satu_archive_present(old) && !change->name) return SATU_OK;
  const size_t name_bytes = change->name ? strlen(change->name) : 0, member_bytes = old->directory - old->members;
  const size_t room = old->file.count - old->directory + change->contents.size + 2 * name_bytes + ARCHIVE_LOCAL_BYTES +
                      ARCHIVE_ENTRY_BYTES + ARCHIVE_END_BYTES;
  if (!old->plain || (uint64_t)member_bytes + room >= UINT32_MAX) return archive_refuse(err);
  // Behind a model of 4 GB, offsets can only count from the archive's own start.
  const uint64_t members = position + member_bytes + room < UINT32_MAX ? position : 0, added = members + member_bytes;
  uint8_t *start = SATU_TAKE(region, uint8_t, room), *at = start;
  if (!start) return satu_no_memory(err);
  if (change->name) {
    at = archive_describe(archive_put_bytes(at, "PK\3\4", 4), change);
    at = archive_put_bytes(archive_put_bytes(at, change->name, name_bytes), change->contents.data,
                           change->contents.size);
  }
  const uint8_t *directory = at;
  size_t count = 0;
  if (satu_archive_present(old)) at = archive_copy_entries(old, change, members, at, &count);
  if (count >= UINT16_MAX - 1) return archive_refuse(err);
  if (change->name) {
    at = archive_describe(archive_put_bytes(at, "PK\1\2\12\0", 6), change) + 10; // No comment and no attributes.
    at = archive_put_bytes(archive_put(at, added, 4), change->name, name_bytes);
    count++;
  }
  const size_t directory_bytes = (size_t)(at - directory), comment = old->end_record + ARCHIVE_END_COMMENT;
  at = archive_put(archive_put(archive_put_bytes(at, "PK\5\6\0\0\0\0", 8), count, 2), count, 2);
  at = archive_put(archive_put(at, directory_bytes, 4), added + (size_t)(directory - start), 4);
  at = satu_archive_present(old) ? archive_put_bytes(at, old->file.data + comment, old->file.count - comment) : at + 2;
  *ending = (satu_piece){.data = start, .size = (size_t)(at - start)};
  return SATU_OK;
}
