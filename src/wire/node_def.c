#include "wire/node_def.h"

#include "wire/flexbuffer.h"
#include "wire/protobuf.h"

// Field numbers: of NodeDef, of an entry in its map of attributes, and of AttrValue, whose lists number theirs alike.
enum { NODE_DEF_ATTRIBUTE = 5, NODE_DEF_KEY = 1, NODE_DEF_VALUE };
enum { NODE_DEF_LIST = 1, NODE_DEF_TEXT, NODE_DEF_INTEGER, NODE_DEF_REAL, NODE_DEF_BOOL };

static void node_def_add_item(satu_attribute_value *value, uint64_t item) {
  value->kind = SATU_ATTRIBUTE_INTEGERS;
  if (value->count++ < SATU_ATTRIBUTE_ITEMS) value->items[value->count - 1] = (int64_t)item;
}

// These three are false if the bytes are broken.
static bool node_def_read_list(satu_vector bytes, satu_attribute_value *value) {
  satu_proto list = {.rest = bytes};
  for (satu_proto_field field; satu_proto_next(&list, &field);) {
    if (field.number != NODE_DEF_INTEGER) continue;
    if (!field.bytes.data) node_def_add_item(value, field.value);
    satu_proto packed = {.rest = field.bytes};
    for (uint64_t item; satu_proto_varint(&packed, &item);) node_def_add_item(value, item);
    if (packed.broken) return false;
  }
  return !list.broken;
}

static bool node_def_read_value(satu_vector bytes, satu_attribute_value *value) {
  satu_proto message = {.rest = bytes};
  for (satu_proto_field field; satu_proto_next(&message, &field);) {
    if (field.number == NODE_DEF_LIST && !node_def_read_list(field.bytes, value)) return false;
    if (field.number == NODE_DEF_INTEGER || field.number == NODE_DEF_BOOL) node_def_add_item(value, field.value);
    if (field.number == NODE_DEF_TEXT)
      *value = (satu_attribute_value){.kind = SATU_ATTRIBUTE_TEXT, .text = satu_proto_text(&field)};
    if (field.number == NODE_DEF_REAL)
      *value = (satu_attribute_value){.kind = SATU_ATTRIBUTE_REAL, .real = satu_bits_float((uint32_t)field.value)};
  }
  return !message.broken;
}

static bool node_def_read_entry(satu_vector bytes, const char *name, satu_attribute_value *value) {
  satu_proto entry = {.rest = bytes};
  satu_vector stored = {0};
  bool named = false;
  for (satu_proto_field field; satu_proto_next(&entry, &field);) {
    if (field.number == NODE_DEF_KEY) named = satu_string_equal(satu_proto_text(&field), satu_string_of(name));
    if (field.number == NODE_DEF_VALUE) stored = field.bytes;
  }
  if (named) *value = (satu_attribute_value){0};
  return !entry.broken && (!named || node_def_read_value(stored, value));
}

satu_status satu_find_attribute(satu_vector options, const char *name, satu_attribute_value *value, satu_error *err) {
  *value = (satu_attribute_value){0};
  satu_proto node = {.rest = satu_flex_root_bytes(options, 1)};
  bool whole = node.rest.data != NULL;
  for (satu_proto_field field; whole && satu_proto_next(&node, &field);)
    if (field.number == NODE_DEF_ATTRIBUTE) whole = node_def_read_entry(field.bytes, name, value);
  if (whole && !node.broken) return SATU_OK;
  return satu_fail(err, SATU_INVALID_MODEL, "its options are not a valid NodeDef");
}
