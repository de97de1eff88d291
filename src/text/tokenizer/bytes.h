// A growing run of bytes, and UTF-8 in it.
#ifndef SATU_TEXT_TOKENIZER_BYTES_H
#define SATU_TEXT_TOKENIZER_BYTES_H

#include "base/string_tensor.h"
#include "os/memory.h"

// All zero is empty. Running out of memory sets `failed` for good, so that callers add freely and check once.
typedef struct {
  char *data;
  size_t size, capacity;
  bool failed;
} satu_byte_list;

bool satu_byte_list_reserve(satu_byte_list *list, size_t more);
void satu_byte_list_free(satu_byte_list *list);

// Room for `count` more items at the end, with undefined contents. NULL when out of memory.
void *satu_byte_list_extend(satu_byte_list *list, size_t count, size_t size);

static inline void satu_byte_list_add(satu_byte_list *list, const void *data, size_t size) {
  if (size == 0 || (size > list->capacity - list->size && !satu_byte_list_reserve(list, size))) return;
  memcpy(list->data + list->size, data, size);
  list->size += size;
}

static inline void satu_byte_list_add_text(satu_byte_list *list, satu_string text) {
  satu_byte_list_add(list, text.data, text.size);
}

static inline satu_string satu_byte_list_text(const satu_byte_list *list) {
  return (satu_string){list->data ? list->data : "", list->size};
}

static inline satu_string satu_text_part(satu_string text, size_t start, size_t end) {
  return (satu_string){text.data + start, end - start};
}

static inline bool satu_text_begins(satu_string text, satu_string start) {
  return text.size >= start.size && satu_string_equal(satu_text_part(text, 0, start.size), start);
}

// For "%.*s" in a message.
#define SATU_QUOTED(text) (int)satu_min_size((text).size, 200), (text).data

// These four take valid UTF-8.
static inline bool satu_char_continues(char byte) { return ((uint8_t)byte & 0xC0) == 0x80; }
static inline size_t satu_char_size(char lead) {
  return 1 + ((uint8_t)lead >= 0xC0) + ((uint8_t)lead >= 0xE0) + ((uint8_t)lead >= 0xF0);
}
int32_t satu_char_at(const char *text);
size_t satu_char_before(satu_string text, size_t at); // Where the character that ends at `at` starts.

void satu_add_char(satu_byte_list *list, int32_t code);

// How many of the first bytes are valid UTF-8.
size_t satu_valid_prefix(satu_string text);

// Adds the text with U+FFFD for each sequence that is not UTF-8. With `more`, a last character that further bytes may
// still complete is left out. Returns how many bytes it has used.
size_t satu_add_repaired(satu_byte_list *list, satu_string text, bool more);

// Byte-level BPE spells each byte as a printable character. The second gives -1 for any other character.
int32_t satu_char_of_byte(uint8_t byte);
int satu_byte_of_char(int32_t code);

#endif
