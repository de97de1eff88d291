// A map is the trie's size in bytes as a u32, the trie's units, and the replacements, each ended by a NUL.
// A unit has a label in its low byte, a flag for a leaf in bit 8, and the offset of its children from bit 10 on, which
// bit 9 multiplies by 256. A leaf has bit 31 set, and the place of its replacement below that.
#include "text/tokenizer/charsmap.h"

#include "text/tokenizer/unicode.h"

enum { CHARSMAP_MAX_KEY = 64, CHARSMAP_SHORT_GRAPHEME = 5 };

static satu_string charsmap_replacements(satu_string map) {
  return satu_text_part(map, 4 + (size_t)satu_read_u32(map.data, 0), map.size);
}

satu_status satu_charsmap_check(satu_string map, satu_error *err) {
  if (map.size < 5 || satu_read_u32(map.data, 0) >= map.size - 4 || map.data[map.size - 1] != 0 ||
      satu_valid_prefix(charsmap_replacements(map)) != charsmap_replacements(map).size)
    return satu_fail(err, SATU_INVALID_MODEL, "its precompiled_charsmap is cut or corrupt");
  return SATU_OK;
}

// Past the trie is a leaf that matches nothing.
static uint32_t charsmap_unit(satu_string map, uint32_t index) {
  return index < satu_read_u32(map.data, 0) / 4 ? satu_read_u32(map.data + 4, index) : UINT32_MAX;
}

static uint32_t charsmap_children(uint32_t unit) { return unit >> 10 << (unit & 0x200 ? 8 : 0); }

// Adds the replacement of the shortest or longest key that begins the text. Returns the key's size, or 0.
static size_t charsmap_replace(satu_byte_list *out, satu_string text, satu_string map, bool shortest) {
  const satu_string replacements = charsmap_replacements(map);
  size_t size = 0, place = 0;
  uint32_t node = charsmap_children(charsmap_unit(map, 0));
  for (size_t i = 0; i < satu_min_size(text.size, CHARSMAP_MAX_KEY) && text.data[i] != 0 && !(shortest && size); i++) {
    node ^= (uint8_t)text.data[i];
    const uint32_t unit = charsmap_unit(map, node);
    if ((unit & 0x800000FF) != (uint8_t)text.data[i]) break;
    node ^= charsmap_children(unit);
    if (!(unit & 0x100) || (i + 1 < text.size && satu_char_continues(text.data[i + 1]))) continue;
    const size_t value = charsmap_unit(map, node) & 0x7FFFFFFF;
    if (value >= replacements.size || satu_char_continues(replacements.data[value])) break;
    size = i + 1;
    place = value;
  }
  if (size > 0) satu_byte_list_add_text(out, satu_string_of(replacements.data + place));
  return size;
}

void satu_add_mapped(satu_byte_list *out, satu_string text, satu_string map, bool by_grapheme, size_t limit) {
  for (size_t at = 0, cluster_end = 0; at < text.size && out->size <= limit;) {
    if (by_grapheme && at == cluster_end) {
      cluster_end = satu_grapheme_end(text, at);
      if (cluster_end - at <= CHARSMAP_SHORT_GRAPHEME &&
          charsmap_replace(out, satu_text_part(text, at, cluster_end), map, true)) {
        at = cluster_end;
        continue;
      }
    }
    const size_t one = satu_char_size(text.data[at]);
    const size_t size = charsmap_replace(out, satu_text_part(text, at, by_grapheme ? at + one : text.size), map, false);
    if (size == 0) satu_byte_list_add(out, text.data + at, one);
    at += size ? size : one;
  }
}
