// Bounds-checked views of a FlatBuffer, at any alignment.
//
// A read that would leave the buffer yields the default (an absent table, an empty vector) and marks the reader, so
// that callers read a whole record and check once.
#ifndef SATU_WIRE_FLATBUFFER_H
#define SATU_WIRE_FLATBUFFER_H

#include "base/string_tensor.h"

typedef struct {
  const uint8_t *data;
  size_t size;
  bool broken;
} satu_reader;

// All zero is the absent table, whose fields all have their defaults.
typedef struct {
  satu_reader *reader;
  size_t start, vtable;
  int slots;
} satu_table;

typedef struct {
  const uint8_t *data; // Unaligned: use satu_read_*.
  size_t count;
} satu_vector;

typedef struct {
  satu_reader *reader;
  satu_vector offsets;
} satu_tables;

satu_table satu_root_table(satu_reader *reader);
static inline bool satu_table_present(satu_table table) { return table.reader != NULL; }

int satu_field_i8(satu_table table, int slot, int fallback);
int satu_field_u8(satu_table table, int slot, int fallback);
bool satu_field_bool(satu_table table, int slot, bool fallback);
int32_t satu_field_i32(satu_table table, int slot, int32_t fallback);
int64_t satu_field_i64(satu_table table, int slot, int64_t fallback);
float satu_field_f32(satu_table table, int slot, float fallback);
satu_table satu_field_table(satu_table table, int slot);
satu_vector satu_field_vector(satu_table table, int slot, size_t element_size); // `data` is NULL when absent.
satu_string satu_field_string(satu_table table, int slot);
satu_tables satu_field_tables(satu_table table, int slot);
satu_table satu_tables_at(satu_tables tables, size_t index);

#endif
