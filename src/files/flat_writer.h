// Writes a FlatBuffer from back to front, before other bytes: those of an older one, or large vectors.
//
// Offsets in a FlatBuffer point forward, so new tables can refer to anything in the old bytes, which stay as they are.
// A file is thus edited without knowing the schema of what is not changed.
#ifndef SATU_FILES_FLAT_WRITER_H
#define SATU_FILES_FLAT_WRITER_H

#include "os/memory.h"
#include "os/replace.h"
#include "wire/flatbuffer.h"

// A position, counted from the start of the old bytes. Those of new objects are negative, and 0 is none.
typedef int64_t satu_ref;

// After a failure every call does nothing, so `status` is checked once at the end. All zero but `err` is empty.
typedef struct {
  satu_allocation block; // Filled from its end.
  size_t used;
  satu_status status;
  satu_error *err;
} satu_flat_writer;

// `data` NULL stands for zeros.
satu_ref satu_write_vector(satu_flat_writer *w, const void *data, size_t count, size_t size, size_t alignment);
satu_ref satu_write_string(satu_flat_writer *w, satu_string text);
satu_ref satu_write_refs(satu_flat_writer *w, const satu_ref *refs, size_t count);

// A field's value, which is a number's bits or a satu_ref.
typedef struct {
  int slot;
  int64_t value;
} satu_flat_field;

// A copy of an old table, which may be absent, with some fields set. The layout has a character for each slot: its size
// in bytes, or 'o' for an offset. An old field beyond the layout is refused, since it might be an offset.
satu_ref satu_write_table(satu_flat_writer *w, const char *layout, satu_table old, const satu_flat_field *fields,
                          size_t count);
#define SATU_WRITE_TABLE(w, layout, old, ...)                        \
  satu_write_table(w, layout, old, (satu_flat_field[]){__VA_ARGS__}, \
                   sizeof((satu_flat_field[]){__VA_ARGS__}) / sizeof(satu_flat_field))
#define SATU_NO_TABLE ((satu_table){0})

// Yields the new bytes, which the old ones must follow. Their size keeps the alignment of those.
satu_piece satu_write_root(satu_flat_writer *w, satu_ref root, const char identifier[4]);

// The pieces in turn, as one run of bytes in the region.
satu_status satu_join_pieces(satu_region *region, const satu_piece *pieces, size_t count, satu_piece *joined,
                             satu_error *err);

// Where an old table keeps a field of this size, or 0.
size_t satu_field_position(satu_table table, int slot, size_t bytes);

#endif
