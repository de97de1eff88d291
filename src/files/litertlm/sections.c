#include "files/litertlm/sections.h"

enum { SECTIONS_VERSION_AT = 8, SECTIONS_END_AT = 24, SECTIONS_TABLE_AT = 32, SECTIONS_VERSION = 1 };
enum { SECTIONS_MAX_ITEMS = 256, SECTIONS_MAX_NAME = 128, SECTIONS_TEXT_TAG = 9 };

// Slots of the header's tables.
enum { SECTIONS_OF_ROOT = 1, SECTIONS_LIST = 0, SECTION_TEXT = 0 };
enum { SECTION_ITEMS, SECTION_BEGIN, SECTION_END, SECTION_KIND };
enum { SECTION_ITEM_KEY, SECTION_ITEM_TAG, SECTION_ITEM_VALUE };

bool satu_is_litertlm(const void *head, size_t size) { return size >= 8 && memcmp(head, "LITERTLM", 8) == 0; }

satu_status satu_measure_sections(const uint8_t *head, uint64_t length, size_t *header_bytes, satu_error *err) {
  if (length < SECTIONS_TABLE_AT)
    return satu_fail(err, SATU_INVALID_MODEL, "the LiteRT-LM file is cut: it has only %d bytes", (int)length);
  const uint32_t version = satu_read_u32(head + SECTIONS_VERSION_AT, 0);
  if (version != SECTIONS_VERSION)
    return satu_fail(err, SATU_UNSUPPORTED, "it is a LiteRT-LM file of version %u, but satu reads only version %d",
                     version, SECTIONS_VERSION);
  const uint64_t end = (uint64_t)satu_read_i64(head + SECTIONS_END_AT, 0);
  if (end < SECTIONS_TABLE_AT || end > length)
    return satu_fail(err, SATU_INVALID_MODEL,
                     "the LiteRT-LM file is cut or corrupt: it has %llu bytes, and its header ends at %llu",
                     (unsigned long long)length, (unsigned long long)end);
  if (end > SATU_LITERTLM_MAX_HEADER_BYTES)
    return satu_fail(err, SATU_UNSUPPORTED, "its header has %llu bytes, past the limit of %d", (unsigned long long)end,
                     SATU_LITERTLM_MAX_HEADER_BYTES);
  *header_bytes = (size_t)end;
  return SATU_OK;
}

static satu_string sections_model_type(satu_tables items) {
  for (size_t i = 0; i < items.offsets.count; i++) {
    const satu_table item = satu_tables_at(items, i);
    if (satu_string_equal(satu_field_string(item, SECTION_ITEM_KEY), satu_string_of("model_type")) &&
        satu_field_u8(item, SECTION_ITEM_TAG, 0) == SECTIONS_TEXT_TAG)
      return satu_field_string(satu_field_table(item, SECTION_ITEM_VALUE), SECTION_TEXT);
  }
  return satu_string_of("");
}

// A colon would start the name of a signature within the model.
static const char *sections_name_model(satu_region *region, satu_string type) {
  static const char prefix[] = "tf_lite_";
  char *name = satu_region_text(region, type.data, type.size);
  if (!name) return NULL;
  for (char *at = name; *at; at++) *at = (char)(*at == ':' ? '_' : *at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
  if (strncmp(name, prefix, strlen(prefix)) == 0) name += strlen(prefix);
  return *name ? name : SATU_SECTION_OF_TEXT_MODEL;
}

static satu_status sections_read_one(satu_table table, uint64_t length, satu_region *region, satu_section *section,
                                     satu_error *err) {
  const uint64_t begin = (uint64_t)satu_field_i64(table, SECTION_BEGIN, 0);
  const uint64_t end = (uint64_t)satu_field_i64(table, SECTION_END, 0);
  if (begin > end || end > length)
    return satu_fail(err, SATU_INVALID_MODEL, "the file is cut or corrupt: it has %llu bytes, and not %llu to %llu",
                     (unsigned long long)length, (unsigned long long)begin, (unsigned long long)end);
  if (end > SIZE_MAX / 2) return satu_fail(err, SATU_NO_MEMORY, "it lies past what this machine can address");
  const satu_tables items = satu_field_tables(table, SECTION_ITEMS);
  if (items.offsets.count > SECTIONS_MAX_ITEMS)
    return satu_fail(err, SATU_UNSUPPORTED, "it is past the limit of %d items", SECTIONS_MAX_ITEMS);
  const satu_string type = sections_model_type(items);
  if (type.size > SECTIONS_MAX_NAME)
    return satu_fail(err, SATU_UNSUPPORTED, "its model_type is past the limit of %d bytes", SECTIONS_MAX_NAME);
  *section = (satu_section){.kind = satu_field_u8(table, SECTION_KIND, 0),
                            .offset = (size_t)begin,
                            .size = (size_t)(end - begin),
                            .model = sections_name_model(region, type)};
  return section->model ? SATU_OK : satu_no_memory(err);
}

// Sections that shared bytes would let a small file stand for a vast model.
static satu_status sections_check_apart(const satu_sections *sections, satu_error *err) {
  for (const satu_section *a = sections->list; a < sections->list + sections->count; a++)
    for (const satu_section *b = sections->list; b < a; b++)
      if (satu_max_size(a->offset, b->offset) < satu_min_size(a->offset + a->size, b->offset + b->size))
        return satu_fail(err, SATU_INVALID_MODEL, "sections %td and %td overlap", b - sections->list,
                         a - sections->list);
  return SATU_OK;
}

satu_status satu_read_sections(satu_vector header, uint64_t length, satu_region *region, satu_sections *sections,
                               satu_error *err) {
  satu_reader reader = {.data = header.data + SECTIONS_TABLE_AT, .size = header.count - SECTIONS_TABLE_AT};
  const satu_tables tables =
      satu_field_tables(satu_field_table(satu_root_table(&reader), SECTIONS_OF_ROOT), SECTIONS_LIST);
  const size_t count = tables.offsets.count;
  if (count > SATU_LITERTLM_MAX_SECTIONS)
    return satu_fail(err, SATU_UNSUPPORTED, "it has %zu sections, past the limit of %d", count,
                     SATU_LITERTLM_MAX_SECTIONS);
  *sections = (satu_sections){.list = SATU_TAKE(region, satu_section, count), .count = count};
  if (!sections->list) return satu_no_memory(err);
  for (size_t i = 0; i < count; i++) {
    const satu_status status = sections_read_one(satu_tables_at(tables, i), length, region, &sections->list[i], err);
    if (status != SATU_OK) return satu_wrap(err, status, "section %zu: ", i);
  }
  if (reader.broken)
    return satu_fail(err, SATU_INVALID_MODEL, "the LiteRT-LM header is corrupt: an offset points outside its %zu bytes",
                     header.count);
  return sections_check_apart(sections, err);
}

const satu_section *satu_find_section(const satu_sections *sections, satu_section_kind kind, const char *model) {
  for (const satu_section *section = sections->list; section < sections->list + sections->count; section++)
    if (section->kind == (int)kind && strcmp(section->model, model) == 0) return section;
  return NULL;
}
