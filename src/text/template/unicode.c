#include "text/template/unicode.h"

#ifndef SATU_CORE_ONLY

#include <utf8proc.h>

int32_t satu_jinja_next_character(jinja_value string, size_t *at) {
  const uint8_t *bytes = (const uint8_t *)string.text + *at;
  int32_t character = bytes[0];
  const utf8proc_ssize_t size = character < 0x80 ? 1 : utf8proc_iterate(bytes, string.size - *at, &character);
  *at += size > 0 ? size : 1;
  return size > 0 ? character : JINJA_STRAY_BYTE + bytes[0];
}

int32_t satu_jinja_previous_character(jinja_value string, size_t *at) {
  size_t start = *at - 1;
  while (start > 0 && *at - start < 4 && (string.text[start] & 0xC0) == 0x80) start--;
  size_t end = start;
  const int32_t character = satu_jinja_next_character(string, &end);
  if (end != *at) return JINJA_STRAY_BYTE + (uint8_t)string.text[--*at];
  *at = start;
  return character;
}

void satu_jinja_write_character(jinja_engine *e, int32_t character) {
  uint8_t bytes[4] = {(uint8_t)character};
  satu_jinja_write(e, (const char *)bytes,
                   character >= JINJA_STRAY_BYTE ? 1 : (size_t)utf8proc_encode_char(character, bytes));
}

// Moves *at forward by up to `most` characters, and returns by how many. ASCII goes eight at a time.
static size_t jinja_skip_characters(jinja_engine *e, jinja_value string, size_t *at, uint64_t most) {
  size_t count = 0, turns = 0;
  for (; count < most && *at < string.size; turns++) {
    uint64_t word = UINT64_MAX;
    if (most - count >= sizeof word && string.size - *at >= sizeof word) memcpy(&word, string.text + *at, sizeof word);
    if (word & UINT64_C(0x8080808080808080)) {
      satu_jinja_next_character(string, at);
      count++;
    } else {
      *at += sizeof word;
      count += sizeof word;
    }
  }
  jinja_charge(e, 1 + turns / 2);
  return count;
}

size_t satu_jinja_count_characters(jinja_engine *e, jinja_value string) {
  size_t at = 0;
  return jinja_skip_characters(e, string, &at, UINT64_MAX);
}

size_t satu_jinja_character_offset(jinja_engine *e, jinja_value string, int64_t index) {
  size_t at = 0;
  if (index >= 0) return jinja_skip_characters(e, string, &at, (uint64_t)index) == (uint64_t)index ? at : SIZE_MAX;
  for (at = string.size; index < 0 && at > 0; index++) satu_jinja_previous_character(string, &at);
  jinja_charge(e, (string.size - at) / 2);
  return index == 0 ? at : SIZE_MAX;
}

static bool jinja_in_categories(int32_t c, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(c);
  return category >= first && category <= last;
}

bool satu_jinja_is_space(int32_t c) {
  if (c < 0x80) return (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= ' ');
  return c == 0x85 || jinja_in_categories(c, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}
bool satu_jinja_is_letter(int32_t c) { return jinja_in_categories(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO); }
bool satu_jinja_is_digit(int32_t c) { return utf8proc_category(c) == UTF8PROC_CATEGORY_ND; }
bool satu_jinja_is_upper(int32_t c) { return utf8proc_category(c) == UTF8PROC_CATEGORY_LU; }
bool satu_jinja_is_lower(int32_t c) { return utf8proc_category(c) == UTF8PROC_CATEGORY_LL; }
bool satu_jinja_is_printable(int32_t c) {
  return c == ' ' || c >= JINJA_STRAY_BYTE || jinja_in_categories(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_SO);
}
static bool jinja_is_cased(int32_t c) { return jinja_in_categories(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT); }

static bool jinja_matches_at(jinja_engine *e, jinja_value string, jinja_value needle, size_t at) {
  jinja_charge_bytes(e, needle.size / 8);
  return memcmp(string.text + at, needle.text, needle.size) == 0;
}

size_t satu_jinja_find(jinja_engine *e, jinja_value string, jinja_value needle, size_t from) {
  if (needle.size == 0) return from;
  for (size_t at = from; at + needle.size <= string.size; at++) {
    const char *first = memchr(string.text + at, needle.text[0], string.size - needle.size - at + 1);
    const size_t next = first ? (size_t)(first - string.text) : string.size;
    jinja_charge(e, (next - at) / (16 * JINJA_BYTES_PER_STEP));
    at = next;
    if (first && jinja_matches_at(e, string, needle, at)) return at;
  }
  return SIZE_MAX;
}

size_t satu_jinja_find_last(jinja_engine *e, jinja_value string, jinja_value needle, size_t end) {
  for (; end >= needle.size; end--)
    if (jinja_matches_at(e, string, needle, end - needle.size)) return end - needle.size;
  return SIZE_MAX;
}

static bool jinja_is_stripped(jinja_engine *e, int32_t character, jinja_value characters) {
  jinja_charge(e, 1 + characters.size / 2);
  if (!jinja_is_given(characters)) return satu_jinja_is_space(character);
  for (size_t at = 0; at < characters.size;)
    if (satu_jinja_next_character(characters, &at) == character) return true;
  return false;
}

jinja_value satu_jinja_strip(jinja_engine *e, jinja_value string, jinja_value characters, int ends) {
  if (jinja_is_given(characters)) satu_jinja_need_string(e, characters);
  size_t start = 0, end = string.size;
  for (size_t at = start;
       (ends & JINJA_LEFT) && at < end && jinja_is_stripped(e, satu_jinja_next_character(string, &at), characters);)
    start = at;
  for (size_t at = end; (ends & JINJA_RIGHT) && at > start &&
                        jinja_is_stripped(e, satu_jinja_previous_character(string, &at), characters);)
    end = at;
  return satu_jinja_part(string, start, end < start ? start : end);
}

// Whether a character is raised. `previous` is -1 at the start.
static bool jinja_is_raised(jinja_case to, int32_t previous) {
  if (to == JINJA_LOWER || to == JINJA_UPPER) return to == JINJA_UPPER;
  if (previous < 0 || to == JINJA_CAPITALIZED) return previous < 0;
  if (to == JINJA_TITLE) return !jinja_is_cased(previous);
  return satu_jinja_is_space(previous) || (previous > 0 && previous < 0x80 && strchr("-({[<", previous));
}

jinja_value satu_jinja_change_case(jinja_engine *e, jinja_value string, jinja_case to) {
  enum { SHARP_S = 0xDF, DOTTED_I = 0x130, SIGMA = 0x3A3, FINAL_SIGMA = 0x3C2 };
  const bool title = to == JINJA_CAPITALIZED || to == JINJA_TITLE;
  const size_t start = e->written;
  jinja_charge(e, string.size);
  int32_t previous = -1;
  bool in_word = false;
  for (size_t at = 0; at < string.size;) {
    const int32_t c = satu_jinja_next_character(string, &at);
    size_t after = at;
    const bool raised = jinja_is_raised(to, previous);
    if (raised) {
      if (c == SHARP_S)
        jinja_puts(e, title ? "Ss" : "SS");
      else
        satu_jinja_write_character(e, title ? utf8proc_totitle(c) : utf8proc_toupper(c));
    } else if (c == DOTTED_I) {
      jinja_puts(e, "i\xCC\x87");
    } else if (c == SIGMA && in_word &&
               (at == string.size || !jinja_is_cased(satu_jinja_next_character(string, &after)))) {
      satu_jinja_write_character(e, FINAL_SIGMA);
    } else {
      satu_jinja_write_character(e, utf8proc_tolower(c));
    }
    previous = c;
    in_word = jinja_is_cased(c) && !(raised && to == JINJA_TITLE_FILTER); // The filter lowers the rest by itself.
  }
  return satu_jinja_cut(e, start);
}

#endif
