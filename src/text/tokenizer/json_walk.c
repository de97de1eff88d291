#include "text/tokenizer/json_walk.h"

static bool walk_is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

char satu_walk_peek(satu_json_walk *walk) {
  if (walk->broken) return 0;
  while (walk->at < walk->text.size && walk_is_space(walk->text.data[walk->at])) walk->at++;
  return walk->at < walk->text.size ? walk->text.data[walk->at] : 0;
}

void satu_walk_expect(satu_json_walk *walk, char c) {
  walk->broken = satu_walk_peek(walk) != c;
  walk->at += !walk->broken;
}

bool satu_walk_item(satu_json_walk *walk, char open, size_t index) {
  if (index == 0) satu_walk_expect(walk, open);
  if (satu_walk_peek(walk) == (open == '[' ? ']' : '}')) {
    walk->at++;
    return false;
  }
  if (index > 0) satu_walk_expect(walk, ',');
  return !walk->broken;
}

// What stands between the quotes.
static satu_string walk_raw_string(satu_json_walk *walk) {
  satu_walk_expect(walk, '"');
  if (walk->broken) return satu_string_of("");
  const size_t start = walk->at;
  size_t end = start;
  while (end < walk->text.size && walk->text.data[end] != '"') end += walk->text.data[end] == '\\' ? 2 : 1;
  walk->broken = end >= walk->text.size;
  walk->at = walk->broken ? walk->text.size : end + 1;
  return satu_text_part(walk->text, start, walk->broken ? start : end);
}

// The number in the \uXXXX at `at`, or -1.
static int32_t walk_code_unit(satu_string raw, size_t at) {
  if (raw.size - at < 6 || raw.data[at] != '\\' || raw.data[at + 1] != 'u') return -1;
  int32_t code = 0;
  for (size_t i = at + 2; i < at + 6; i++) {
    const int c = raw.data[i], lower = c | 0x20;
    if (!(c >= '0' && c <= '9') && !(lower >= 'a' && lower <= 'f')) return -1;
    code = code * 16 + (c <= '9' ? c - '0' : lower - 'a' + 10);
  }
  return code;
}

// Adds what the escape at `at` stands for, and returns its size. 0 if it is none.
static size_t walk_unescape(satu_string raw, size_t at, satu_byte_list *out) {
  static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  const char *letter = memchr(letters, raw.data[at + 1], sizeof letters - 1);
  if (letter) {
    satu_byte_list_add(out, &meanings[letter - letters], 1);
    return 2;
  }
  const int32_t code = walk_code_unit(raw, at);
  if (code < 0) return 0;
  if (code < 0xD800 || code > 0xDFFF) {
    satu_add_char(out, code);
    return 6;
  }
  const int32_t low = walk_code_unit(raw, at + 6);
  if (code >= 0xDC00 || low < 0xDC00 || low > 0xDFFF) return 0;
  satu_add_char(out, 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00));
  return 12;
}

satu_string satu_walk_string(satu_json_walk *walk, satu_byte_list *scratch) {
  const satu_string raw = walk_raw_string(walk);
  if (!memchr(raw.data, '\\', raw.size)) return raw;
  scratch->size = 0;
  for (size_t at = 0, size; at < raw.size && !walk->broken; at += size) {
    size = raw.data[at] == '\\' ? walk_unescape(raw, at, scratch) : 1;
    if (size == 1) satu_byte_list_add(scratch, raw.data + at, 1);
    walk->broken = size == 0 || scratch->failed;
  }
  return satu_byte_list_text(scratch);
}

satu_string satu_walk_skip(satu_json_walk *walk) {
  satu_walk_peek(walk);
  const size_t start = walk->at;
  size_t depth = 0;
  for (char c; (c = satu_walk_peek(walk)) != 0;) {
    const bool closes = c == ']' || c == '}';
    if (depth == 0 && (closes || c == ',')) break;
    depth += (size_t)(c == '[' || c == '{') - closes;
    if (c == '"')
      walk_raw_string(walk);
    else
      walk->at++;
  }
  walk->broken |= depth > 0 || walk->at == start;
  return satu_text_part(walk->text, start, walk->at);
}
