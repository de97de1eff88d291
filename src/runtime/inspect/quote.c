#include "runtime/inspect/trace.h"

// The bytes of the first character. 0 if it is malformed or a control code.
static size_t quote_character_size(const uint8_t *text, size_t size) {
  static const uint32_t least[] = {0, 0x20, 0xa0, 0x800, 0x10000};
  const size_t length = text[0] < 0x7f ? 1 : text[0] < 0xc0 ? 0 : text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
  if (length == 0 || length > size || text[0] > 0xf4) return 0;
  uint32_t code = length == 1 ? text[0] : text[0] & (0x7fU >> length);
  for (size_t i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3fU);
  }
  const bool excluded = code > 0x10ffff || (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff;
  return code >= least[length] && !excluded ? length : 0;
}

void satu_write_quoted(FILE *out, satu_string text, bool entities) {
  for (size_t at = 0; at < text.size;) {
    const char *next = text.data + at;
    const size_t size = quote_character_size((const uint8_t *)next, text.size - at);
    if (*next == '"' || *next == '\\') (void)fputc('\\', out);
    if (size == 0)
      (void)fputs("\xef\xbf\xbd", out);
    else if (entities && *next == '&')
      (void)fputs("&amp;", out);
    else
      (void)fwrite(next, 1, size, out);
    at += satu_max_size(size, 1);
  }
}
