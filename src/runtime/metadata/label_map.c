// The Object Detection API's label maps, in protobuf's text form:
//
//   item { id: 1  name: "/m/01g317"  display_name: "person" }
//
// Other fields, and messages nested in an item, are passed over.
#include <stdlib.h>

#include "runtime/metadata/labels.h"

#define LABEL_MAP_BLANKS " \t\r\n,;"

// After a fault every token is empty, as at the end of the text.
typedef struct {
  char *next;
  size_t line;
  bool broken;
} label_map_reader;

static const char *label_map_after_blanks(const char *text) {
  for (text += strspn(text, LABEL_MAP_BLANKS); *text == '#'; text += strspn(text, LABEL_MAP_BLANKS))
    text += strcspn(text, "\r\n");
  return text;
}

bool satu_is_label_map(const char *text) {
  text = label_map_after_blanks(text);
  if (strncmp(text, "item", 4) != 0) return false;
  text = label_map_after_blanks(text + 4);
  return *label_map_after_blanks(text + (*text == ':')) == '{';
}

static char label_map_peek(label_map_reader *r) {
  for (const char *token = label_map_after_blanks(r->next); r->next < token; r->next++) r->line += *r->next == '\n';
  if (r->broken) return 0;
  return *r->next;
}

static bool label_map_take(label_map_reader *r, char sign) {
  if (label_map_peek(r) != sign) return false;
  r->next++;
  return true;
}

// A field's name or a number.
static satu_string label_map_take_word(label_map_reader *r) {
  const size_t size = label_map_peek(r) ? strcspn(r->next, LABEL_MAP_BLANKS "#:{}[]\"'") : 0;
  r->broken |= size == 0;
  r->next += size;
  return (satu_string){r->next - size, size};
}

// After a backslash. Protobuf writes the bytes of UTF-8 in octal.
static char label_map_take_escape(label_map_reader *r) {
  const bool hex = *r->next == 'x';
  const size_t digits = satu_min_size(strspn(r->next + hex, hex ? "0123456789abcdefABCDEF" : "01234567"), hex ? 2 : 3);
  char number[4] = "";
  memcpy(number, r->next + hex, digits);
  if (digits > 0) {
    r->next += hex + digits;
    return (char)strtoul(number, NULL, hex ? 16 : 8);
  }
  const char letter = *r->next++;
  if (letter == 'n' || letter == 'r' || letter == 't') return ' ';
  return letter;
}

// The decoded text is shorter than the quoted one, so it takes its place.
static const char *label_map_take_string(label_map_reader *r) {
  char *const text = r->next, *end = text;
  for (const char quote = *r->next++; *r->next != quote; end++) {
    if (*r->next == 0 || *r->next == '\n') {
      r->broken = true;
      return "";
    }
    *end = *r->next++;
    if (*end == '\\' && *r->next) *end = label_map_take_escape(r);
  }
  r->next++;
  *end = 0;
  return text;
}

// A string, or else NULL with the value in `word`.
static const char *label_map_take_value(label_map_reader *r, satu_string *word) {
  const char sign = label_map_peek(r);
  *word = (satu_string){"", 0};
  if (sign == '"' || sign == '\'') return label_map_take_string(r);
  *word = label_map_take_word(r);
  return NULL;
}

// Passes over a message or a list whose opening bracket has been taken.
static void label_map_skip_nested(label_map_reader *r) {
  satu_string word;
  for (size_t depth = 1; depth > 0 && !r->broken;) {
    if (label_map_take(r, '{') || label_map_take(r, '['))
      depth++;
    else if (label_map_take(r, '}') || label_map_take(r, ']'))
      depth--;
    else if (!label_map_take(r, ':'))
      label_map_take_value(r, &word);
  }
}

// The number is SIZE_MAX and the name NULL where the item gives none.
static satu_numbered_label label_map_take_item(label_map_reader *r) {
  satu_numbered_label item = {SIZE_MAX};
  const char *display_name = NULL;
  r->broken |= !satu_string_equal(label_map_take_word(r), satu_string_of("item"));
  label_map_take(r, ':');
  r->broken |= !label_map_take(r, '{');
  while (!r->broken && !label_map_take(r, '}')) {
    const satu_string field = label_map_take_word(r);
    label_map_take(r, ':');
    if (label_map_take(r, '{') || label_map_take(r, '[')) {
      label_map_skip_nested(r);
      continue;
    }
    satu_string word;
    const char *text = label_map_take_value(r, &word);
    if (satu_string_equal(field, satu_string_of("name"))) item.name = text;
    if (satu_string_equal(field, satu_string_of("display_name"))) display_name = text;
    if (satu_string_equal(field, satu_string_of("id")) && word.size > 0 && strspn(word.data, "0123456789") == word.size)
      item.number = strtoul(word.data, NULL, 10);
  }
  if (display_name) item.name = display_name;
  return item;
}

satu_status satu_parse_label_map(char *text, satu_region *region, satu_numbered_label **items, size_t *count,
                                 satu_error *err) {
  label_map_reader r = {.line = 1};
  r.next = text;
  *items = NULL;
  for (*count = 0; label_map_peek(&r); ++*count) {
    const satu_numbered_label item = label_map_take_item(&r);
    if (r.broken) return satu_fail(err, SATU_INVALID_ARGUMENT, "the label map is cut or corrupt at line %zu", r.line);
    if (item.number == SIZE_MAX || !item.name)
      return satu_fail(err, SATU_INVALID_ARGUMENT, "the item that ends at line %zu needs a name and an id from 0 up",
                       r.line);
    *items = satu_region_grow(region, *items, *count, sizeof **items);
    if (!*items) return satu_no_memory(err);
    (*items)[*count] = item;
  }
  return SATU_OK;
}
