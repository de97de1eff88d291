// Failures, the fields of ONNX's messages, and the attributes of a node.
#include <stdarg.h>
#include <stdio.h>

#include "files/onnx/reader.h"

enum { ATTRIBUTE_FLOAT = 2, ATTRIBUTE_INT = 3, ATTRIBUTE_TEXT = 4, ATTRIBUTE_INTS = 8 };

#define ONNX_FAIL_WITH(failure)                                              \
  if (satu_onnx_ok(r)) {                                                     \
    va_list arguments;                                                       \
    va_start(arguments, format);                                             \
    (void)vsnprintf(r->cause.text, sizeof r->cause.text, format, arguments); \
    va_end(arguments);                                                       \
    r->b.status = failure;                                                   \
  }                                                                          \
  return &r->nothing

onnx_value *satu_onnx_invalid(onnx_reader *r, const char *format, ...) { ONNX_FAIL_WITH(SATU_INVALID_MODEL); }
onnx_value *satu_onnx_lack(onnx_reader *r, const char *format, ...) { ONNX_FAIL_WITH(SATU_UNSUPPORTED); }

onnx_value *satu_onnx_need(onnx_reader *r, const char *what) {
  r->needs_facts |= satu_onnx_ok(r);
  return satu_onnx_lack(r, "%s must be known when the model is opened", what);
}

void satu_onnx_check(onnx_reader *r, satu_status status) {
  if (status == SATU_OK) return;
  r->b.status = status;
  r->stopped = true;
}

void *satu_onnx_take(onnx_reader *r, size_t count, size_t size) {
  if (satu_onnx_ok(r)) satu_onnx_check(r, satu_module_charge(r->b.module, (uint64_t)count * size / 32, r->b.err));
  if (!satu_onnx_ok(r)) return NULL;
  void *memory = satu_region_take(&r->work, count, size);
  if (!memory) satu_onnx_check(r, satu_no_memory(r->b.err));
  return memory;
}

bool satu_onnx_step(onnx_reader *r, uint64_t steps) {
  enum { STEPS_PER_BYTE = 32, ALWAYS_STEPS = 4 << 20 };
  r->steps += steps;
  if (satu_onnx_ok(r) && r->steps > STEPS_PER_BYTE * r->b.module->source_bytes + ALWAYS_STEPS)
    satu_onnx_check(r, satu_fail(r->b.err, SATU_UNSUPPORTED,
                                 "reading it passes the limit of 32 steps for each byte of the file plus 4 Mi"));
  return satu_onnx_ok(r);
}

static void onnx_damaged(onnx_reader *r) {
  if (satu_onnx_ok(r))
    satu_onnx_check(r, satu_fail(r->b.err, SATU_INVALID_MODEL, "the ONNX file is cut short or damaged"));
}

bool satu_onnx_next(onnx_reader *r, satu_proto *message, uint32_t number, satu_proto_field *field) {
  while (satu_onnx_step(r, 1) && satu_proto_next(message, field))
    if (field->number == number) return true;
  if (message->broken) onnx_damaged(r);
  return false;
}

satu_proto_field satu_onnx_field(onnx_reader *r, satu_vector message, uint32_t number) {
  satu_proto_field last = {0}, field;
  for (satu_proto rest = {.rest = message}; satu_onnx_next(r, &rest, number, &field);) last = field;
  return last;
}

satu_string satu_onnx_text(onnx_reader *r, satu_vector message, uint32_t number) {
  const satu_proto_field field = satu_onnx_field(r, message, number);
  return satu_proto_text(&field);
}

int satu_onnx_count_fields(onnx_reader *r, satu_vector message, uint32_t number) {
  int count = 0;
  satu_proto_field field;
  for (satu_proto rest = {.rest = message}; count <= SATU_MAX_ITEMS && satu_onnx_next(r, &rest, number, &field);)
    count++;
  if (count <= SATU_MAX_ITEMS) return count;
  satu_onnx_check(r, satu_fail(r->b.err, SATU_UNSUPPORTED, "a list passes the limit of %d items", SATU_MAX_ITEMS));
  return 0;
}

// Counts the numbers, and stores them unless `list` is NULL.
static size_t onnx_walk_numbers(onnx_reader *r, satu_vector message, uint32_t number, size_t width, int64_t *list) {
  size_t count = 0;
  satu_proto_field field;
  for (satu_proto rest = {.rest = message};
       satu_onnx_next(r, &rest, number, &field) && satu_onnx_step(r, field.bytes.count);) {
    satu_proto packed = {.rest = field.bytes};
    uint64_t value = field.value;
    if (!field.bytes.data && list) list[count] = (int64_t)value;
    count += !field.bytes.data;
    for (; width == 0 && satu_proto_varint(&packed, &value); count++)
      if (list) list[count] = (int64_t)value;
    for (size_t at = 0; width > 0 && at + width <= field.bytes.count; at += width, count++)
      if (list) memcpy(&list[count], field.bytes.data + at, width);
    if (packed.broken) onnx_damaged(r);
  }
  return count;
}

onnx_integers satu_onnx_numbers(onnx_reader *r, satu_vector message, uint32_t number, size_t width) {
  const size_t count = onnx_walk_numbers(r, message, number, width, NULL);
  if (count > INT32_MAX) onnx_damaged(r);
  int64_t *list = satu_onnx_take(r, count + 1, sizeof *list);
  if (list) onnx_walk_numbers(r, message, number, width, list);
  return satu_onnx_ok(r) ? (onnx_integers){.at = list, .count = (int)count} : (onnx_integers){0};
}

// ---- Attributes ----

satu_vector satu_onnx_attribute(onnx_reader *r, const onnx_node *n, const char *name) {
  for (int i = 0; i < n->attribute_count && satu_onnx_step(r, 1); i++) {
    if (!satu_onnx_is(n->attributes[i].name, name)) continue;
    n->attributes[i].used = true;
    return n->attributes[i].message;
  }
  return (satu_vector){0};
}

bool satu_onnx_has(onnx_reader *r, const onnx_node *n, const char *name) {
  return satu_onnx_attribute(r, n, name).data != NULL;
}

int64_t satu_onnx_int(onnx_reader *r, const onnx_node *n, const char *name, int64_t otherwise) {
  const satu_vector attribute = satu_onnx_attribute(r, n, name);
  if (!attribute.data) return otherwise;
  return satu_clamp((int64_t)satu_onnx_field(r, attribute, ATTRIBUTE_INT).value, -INT32_MAX, INT32_MAX);
}

float satu_onnx_float(onnx_reader *r, const onnx_node *n, const char *name, float otherwise) {
  const satu_vector attribute = satu_onnx_attribute(r, n, name);
  return attribute.data ? satu_bits_float((uint32_t)satu_onnx_field(r, attribute, ATTRIBUTE_FLOAT).value) : otherwise;
}

onnx_integers satu_onnx_ints(onnx_reader *r, const onnx_node *n, const char *name) {
  return satu_onnx_numbers(r, satu_onnx_attribute(r, n, name), ATTRIBUTE_INTS, 0);
}

satu_vector satu_onnx_message(onnx_reader *r, const onnx_node *n, const char *name, uint32_t number) {
  const satu_vector message = satu_onnx_field(r, satu_onnx_attribute(r, n, name), number).bytes;
  if (!message.data) satu_onnx_invalid(r, "its attribute %s is missing", name);
  return message;
}

int satu_onnx_find_word(satu_string word, const char *choices) {
  for (int index = 0; *choices; index++) {
    const size_t length = strcspn(choices, " ");
    if (satu_string_equal(word, (satu_string){.data = choices, .size = length})) return index;
    choices += length + (choices[length] == ' ');
  }
  return -1;
}

int satu_onnx_choice(onnx_reader *r, const onnx_node *n, const char *name, const char *choices) {
  const satu_string word = satu_onnx_text(r, satu_onnx_attribute(r, n, name), ATTRIBUTE_TEXT);
  const int index = word.size > 0 ? satu_onnx_find_word(word, choices) : 0;
  if (index < 0) satu_onnx_lack(r, "the %s \"%.*s\" is not implemented", name, ONNX_SHOWN(word));
  return index < 0 ? 0 : index;
}
