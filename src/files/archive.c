// A zip library writes an archive that starts at offset 0. This one lies behind a model that has just grown, so its
// directory is rewritten here. The attached files themselves are not touched.
#include "files/crc32.h"
#include "files/tflite/patch.h"

enum { ARCHIVE_LOCAL_BYTES = 30, ARCHIVE_ENTRY_BYTES = 46, ARCHIVE_END_BYTES = 22, ARCHIVE_ENTRY_OFFSET = 42 };

typedef struct {
  size_t start, end; // Of the directory. Both are the file's size if there is none.
  size_t base;       // From which its offsets count.
} archive_directory;

static archive_directory archive_find(const satu_reader *file) {
  for (size_t comment = 0; comment <= UINT16_MAX && comment + ARCHIVE_END_BYTES <= file->size; comment++) {
    const size_t at = file->size - comment - ARCHIVE_END_BYTES;
    const uint8_t *end = file->data + at;
    if (memcmp(end, "PK\5\6", 4) != 0 || satu_read_u16(end + 20, 0) > comment) continue;
    const size_t bytes = satu_read_u32(end + 12, 0), offset = satu_read_u32(end + 16, 0);
    if (bytes <= at) return (archive_directory){at - bytes, at, offset <= at - bytes ? at - bytes - offset : SIZE_MAX};
  }
  return (archive_directory){file->size, file->size, 0};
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

// NULL if the directory is not a plain one.
static uint8_t *archive_copy_entries(const satu_model_edit *edit, archive_directory old, size_t shift, uint8_t *to,
                                     size_t *count) {
  for (size_t at = old.start, bytes; at < old.end; at += bytes) {
    const uint8_t *entry = edit->schema.reader.data + at;
    if (old.end - at < ARCHIVE_ENTRY_BYTES || memcmp(entry, "PK\1\2", 4) != 0 || old.base == SIZE_MAX) return NULL;
    const satu_string name = {(const char *)entry + ARCHIVE_ENTRY_BYTES, satu_read_u16(entry + 28, 0)};
    const size_t offset = satu_read_u32(entry + ARCHIVE_ENTRY_OFFSET, 0);
    bytes = ARCHIVE_ENTRY_BYTES + name.size + satu_read_u16(entry + 30, 0) + satu_read_u16(entry + 32, 0);
    if (bytes > old.end - at || offset > old.start) return NULL;
    if (archive_is_dropped(&edit->attachment, name)) continue;
    memcpy(to, entry, bytes);
    archive_put(to + ARCHIVE_ENTRY_OFFSET, old.base + offset + shift, 4);
    to += bytes;
    ++*count;
  }
  return to;
}

satu_status satu_rewrite_attachments(satu_model_edit *edit, size_t shift, size_t *kept, satu_piece *ending) {
  const satu_reader *file = &edit->schema.reader;
  const satu_attachment_edit *added = &edit->attachment;
  const archive_directory old = archive_find(file);
  if (old.end == file->size && !added->name) return SATU_OK;
  const size_t name_bytes = added->name ? strlen(added->name) : 0;
  const size_t room = file->size - old.start + added->contents.size + 2 * name_bytes + ARCHIVE_LOCAL_BYTES +
                      ARCHIVE_ENTRY_BYTES + ARCHIVE_END_BYTES;
  uint8_t *start = satu_edit_take(edit, room, 1), *at = start;
  if (!start) return edit->writer.status;
  if (added->name) {
    at = archive_describe(archive_put_bytes(at, "PK\3\4", 4), added);
    at = archive_put_bytes(archive_put_bytes(at, added->name, name_bytes), added->contents.data, added->contents.size);
  }
  const uint8_t *directory = at;
  size_t count = 0;
  at = archive_copy_entries(edit, old, shift, at, &count);
  if (!at || (uint64_t)shift + old.start + room >= UINT32_MAX || count >= UINT16_MAX - 1)
    return satu_fail(edit->writer.err, SATU_UNSUPPORTED,
                     "the model's attached files are corrupt or need Zip64, so they cannot be carried over");
  if (added->name) {
    at = archive_describe(archive_put_bytes(at, "PK\1\2\12\0", 6), added) + 10; // No comment and no attributes.
    at = archive_put_bytes(archive_put(at, shift + old.start, 4), added->name, name_bytes);
    count++;
  }
  const size_t directory_bytes = (size_t)(at - directory);
  at = archive_put(archive_put(archive_put_bytes(at, "PK\5\6\0\0\0\0", 8), count, 2), count, 2);
  at = archive_put(archive_put(at, directory_bytes, 4), shift + old.start + (size_t)(directory - start), 4);
  at = old.end < file->size ? archive_put_bytes(at, file->data + old.end + 20, file->size - old.end - 20) : at + 2;
  *kept = old.start;
  *ending = (satu_piece){start, (size_t)(at - start)};
  return SATU_OK;
}
