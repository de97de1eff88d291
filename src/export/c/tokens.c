#include "export/c/tokens.h"

static satu_string tokens_take(satu_string *text, size_t size) {
  const satu_string taken = {text->data, satu_min_size(size, text->size)};
  *text = (satu_string){text->data + taken.size, text->size - taken.size};
  return taken;
}

static bool tokens_start_with(satu_string text, size_t at, const char *pair) {
  return at + 2 <= text.size && memcmp(text.data + at, pair, 2) == 0;
}

static bool tokens_is_letter(char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
static bool tokens_is_wordy(char c) { return tokens_is_letter(c) || (c >= '0' && c <= '9'); }

bool satu_c_is_name(satu_string token) { return token.size > 0 && tokens_is_letter(token.data[0]); }

satu_string satu_c_line(satu_string *text) {
  size_t size = 0;
  while (size < text->size && text->data[size] != '\n') size += text->data[size] == '\\' ? 2 : 1;
  return tokens_take(text, size + 1);
}

static void tokens_skip_blanks(satu_string *text) {
  while (text->size > 0) {
    size_t size = 1;
    if (tokens_start_with(*text, 0, "//")) {
      satu_c_line(text);
      continue;
    }
    if (tokens_start_with(*text, 0, "/*"))
      for (size = 4; size < text->size && !tokens_start_with(*text, size - 2, "*/");) size++;
    else if (!strchr(" \t\r\n\\", text->data[0]))
      return;
    tokens_take(text, size);
  }
}

satu_string satu_c_next(satu_string *text) {
  tokens_skip_blanks(text);
  if (text->size == 0) return *text;
  const char first = text->data[0];
  size_t size = 1;
  if (first == '"' || first == '\'') {
    while (size < text->size && text->data[size] != first) size += text->data[size] == '\\' ? 2 : 1;
    size++;
  }
  while (tokens_is_wordy(first) && size < text->size && tokens_is_wordy(text->data[size])) size++;
  return tokens_take(text, size);
}

bool satu_c_accept(satu_string *text, const char *word) {
  satu_string rest = *text;
  if (!satu_c_is(satu_c_next(&rest), word)) return false;
  *text = rest;
  return true;
}

satu_string satu_c_until(satu_string *text, const char *stops) {
  tokens_skip_blanks(text);
  satu_string rest = *text;
  size_t size = 0;
  for (int depth = 0;; size = text->size - rest.size) {
    const satu_string token = satu_c_next(&rest);
    if (token.size == 0 || (depth == 0 && strchr(stops, token.data[0]))) return tokens_take(text, size);
    depth += (strchr("([{", token.data[0]) != NULL) - (strchr(")]}", token.data[0]) != NULL);
  }
}
