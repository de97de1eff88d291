#include "wire/flatbuffer.h"

static bool reader_holds(satu_reader *reader, uint64_t start, uint64_t bytes) {
  if (start <= reader->size && bytes <= reader->size - start) return true;
  reader->broken = true;
  return false;
}

// Where the offset stored at `at` points.
static uint64_t reader_follow(const satu_reader *reader, const uint8_t *at) {
  return (uint64_t)(at - reader->data) + satu_read_u32(at, 0);
}

static satu_table reader_table(satu_reader *reader, uint64_t start) {
  const satu_table absent = {0};
  if (!reader_holds(reader, start, 4)) return absent;
  const uint64_t vtable = start - (uint64_t)(int64_t)satu_read_i32(reader->data + start, 0);
  if (!reader_holds(reader, vtable, 4)) return absent;
  const int vtable_bytes = satu_read_u16(reader->data + vtable, 0);
  if (vtable_bytes < 4) reader->broken = true;
  if (vtable_bytes < 4 || !reader_holds(reader, vtable, (uint64_t)vtable_bytes)) return absent;
  return (satu_table){
      .reader = reader, .start = (size_t)start, .vtable = (size_t)vtable, .slots = vtable_bytes / 2 - 2};
}

static const uint8_t *table_field(satu_table table, int slot, size_t bytes) {
  if (slot >= table.slots) return NULL;
  const size_t offset = satu_read_u16(table.reader->data + table.vtable, (size_t)slot + 2);
  if (offset == 0 || !reader_holds(table.reader, (uint64_t)table.start + offset, bytes)) return NULL;
  return table.reader->data + table.start + offset;
}

satu_table satu_root_table(satu_reader *reader) {
  return reader_holds(reader, 0, 4) ? reader_table(reader, reader_follow(reader, reader->data)) : (satu_table){0};
}

int satu_field_i8(satu_table table, int slot, int fallback) {
  const uint8_t *at = table_field(table, slot, 1);
  return at ? (*at ^ 0x80) - 0x80 : fallback;
}

int satu_field_u8(satu_table table, int slot, int fallback) {
  const uint8_t *at = table_field(table, slot, 1);
  return at ? *at : fallback;
}

bool satu_field_bool(satu_table table, int slot, bool fallback) { return satu_field_u8(table, slot, fallback) != 0; }

int32_t satu_field_i32(satu_table table, int slot, int32_t fallback) {
  const uint8_t *at = table_field(table, slot, 4);
  return at ? satu_read_i32(at, 0) : fallback;
}

int64_t satu_field_i64(satu_table table, int slot, int64_t fallback) {
  const uint8_t *at = table_field(table, slot, 8);
  return at ? satu_read_i64(at, 0) : fallback;
}

float satu_field_f32(satu_table table, int slot, float fallback) {
  const uint8_t *at = table_field(table, slot, 4);
  return at ? satu_read_f32(at, 0) : fallback;
}

satu_table satu_field_table(satu_table table, int slot) {
  const uint8_t *at = table_field(table, slot, 4);
  return at ? reader_table(table.reader, reader_follow(table.reader, at)) : (satu_table){0};
}

satu_vector satu_field_vector(satu_table table, int slot, size_t element_size) {
  const satu_vector absent = {0};
  const uint8_t *at = table_field(table, slot, 4);
  if (!at) return absent;
  const uint64_t start = reader_follow(table.reader, at);
  if (!reader_holds(table.reader, start, 4)) return absent;
  const uint32_t count = satu_read_u32(table.reader->data + start, 0);
  if (!reader_holds(table.reader, start + 4, (uint64_t)count * element_size)) return absent;
  return (satu_vector){table.reader->data + start + 4, count};
}

satu_string satu_field_string(satu_table table, int slot) {
  const satu_vector bytes = satu_field_vector(table, slot, 1);
  return (satu_string){bytes.data ? (const char *)bytes.data : "", bytes.count};
}

satu_tables satu_field_tables(satu_table table, int slot) {
  return (satu_tables){table.reader, satu_field_vector(table, slot, 4)};
}

satu_table satu_tables_at(satu_tables tables, size_t index) {
  if (index < tables.offsets.count)
    return reader_table(tables.reader, reader_follow(tables.reader, tables.offsets.data + 4 * index));
  if (tables.reader) tables.reader->broken = true;
  return (satu_table){0};
}
