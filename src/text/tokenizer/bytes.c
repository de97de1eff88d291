#include "text/tokenizer/bytes.h"

bool satu_byte_list_reserve(satu_byte_list *list, size_t more) {
  if (list->data && more <= list->capacity - list->size) return true;
  const size_t capacity = satu_max_size(list->size + more, list->capacity + list->capacity / 2 + 256);
  char *data = list->failed || more > SIZE_MAX / 4 ? NULL : satu_allocate(capacity);
  if (!data) {
    list->failed = true;
    return false;
  }
  if (list->data) memcpy(data, list->data, list->size);
  satu_free(list->data);
  list->data = data;
  list->capacity = capacity;
  return true;
}

void satu_byte_list_free(satu_byte_list *list) {
  satu_free(list->data);
  *list = (satu_byte_list){0};
}

void *satu_byte_list_extend(satu_byte_list *list, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes)) bytes = SIZE_MAX;
  if (!satu_byte_list_reserve(list, bytes)) return NULL;
  list->size += bytes;
  return list->data + list->size - bytes;
}

int32_t satu_char_at(const char *text) {
  const size_t size = satu_char_size(text[0]);
  int32_t code = (uint8_t)text[0] & (size == 1 ? 0x7F : 0x7F >> size);
  for (size_t i = 1; i < size; i++) code = code << 6 | (text[i] & 0x3F);
  return code;
}

size_t satu_char_before(satu_string text, size_t at) {
  do at--;
  while (satu_char_continues(text.data[at]));
  return at;
}

void satu_add_char(satu_byte_list *list, int32_t code) {
  static const uint8_t leads[] = {0, 0, 0xC0, 0xE0, 0xF0};
  const size_t size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  uint8_t bytes[4];
  for (size_t i = size - 1; i > 0; i--, code >>= 6) bytes[i] = 0x80 | (code & 0x3F);
  bytes[0] = (uint8_t)(leads[size] | code);
  satu_byte_list_add(list, bytes, size);
}

// How many bytes from `at` on begin a character: all of it, a part, or none. The range of the second byte rules out
// overlong forms, surrogates and codes past U+10FFFF.
static size_t bytes_of_next_char(satu_string text, size_t at) {
  const uint8_t lead = (uint8_t)text.data[at];
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  uint8_t low = lead == 0xE0   ? 0xA0
                : lead == 0xF0 ? 0x90
                               : 0x80,
          high = lead == 0xED   ? 0x9F
                 : lead == 0xF4 ? 0x8F
                                : 0xBF;
  const size_t most = satu_min_size(satu_char_size((char)lead), text.size - at);
  size_t size = 1;
  for (; size < most && (uint8_t)text.data[at + size] >= low && (uint8_t)text.data[at + size] <= high; size++) {
    low = 0x80;
    high = 0xBF;
  }
  return size;
}

size_t satu_valid_prefix(satu_string text) {
  size_t at = 0;
  while (at < text.size && bytes_of_next_char(text, at) == satu_char_size(text.data[at]))
    at += satu_char_size(text.data[at]);
  return at;
}

size_t satu_add_repaired(satu_byte_list *list, satu_string text, bool more) {
  for (size_t at = 0;;) {
    const size_t valid = satu_valid_prefix(satu_text_part(text, at, text.size));
    satu_byte_list_add(list, text.data + at, valid);
    at += valid;
    if (at == text.size) return at;
    const size_t begun = bytes_of_next_char(text, at);
    if (more && at + begun == text.size) return at;
    satu_add_char(list, 0xFFFD);
    at += satu_max_size(begun, 1);
  }
}

// The bytes that print in Latin-1 stand for themselves. The other 68 (0 to 32, 127 to 160, and 173) follow U+00FF.
int32_t satu_char_of_byte(uint8_t byte) {
  if (byte <= 32) return 256 + byte;
  if (byte >= 127 && byte <= 160) return 256 + 33 + (byte - 127);
  return byte == 173 ? 256 + 67 : byte;
}

int satu_byte_of_char(int32_t code) {
  if (code < 256) return satu_char_of_byte((uint8_t)code) == code ? code : -1;
  if (code < 256 + 33) return code - 256;
  if (code < 256 + 67) return code - 256 - 33 + 127;
  return code == 256 + 67 ? 173 : -1;
}
