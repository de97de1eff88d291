#include "runtime/metadata/literal.h"

#include <string.h>

#include "base/status.h"

static char *literal_put(char *to, const char *text, size_t size) { return (char *)memcpy(to, text, size) + size; }

// Copies the string that starts at *from, between either kind of quotes.
static char *literal_put_string(char *to, const char **from) {
  const char quote = **from, *at = *from + 1;
  *to++ = '"';
  while (*at && *at != quote) {
    const size_t size = at[0] == '\\' && at[1] ? 2 : 1;
    if (size == 2 && at[1] == 'x')
      to = literal_put(to, "\\u00", 4);
    else if (size == 2 && at[1] == '\'')
      *to++ = '\'';
    else
      to = *at == '"' ? literal_put(to, "\\\"", 2) : literal_put(to, at, size);
    at += size;
  }
  *from = at + (*at != 0);
  *to++ = '"';
  return to;
}

// Copies a number that is a key, a word that JSON spells otherwise, or else as much as is certain to be neither.
static char *literal_put_other(char *to, const char **from) {
  static const struct {
    const char *python, *json;
  } words[] = {{"True", "true"}, {"False", "false"}, {"None", "null"}, {"(", "["}, {",)", "]"}, {")", "]"}};
  const char *at = *from;
  for (size_t i = 0; i < SATU_COUNT(words); i++) {
    if (strncmp(at, words[i].python, strlen(words[i].python)) != 0) continue;
    *from += strlen(words[i].python);
    return literal_put(to, words[i].json, strlen(words[i].json));
  }
  const size_t digits = strspn(at, "0123456789"), size = digits > 0 ? digits : 1;
  const size_t quotes = digits > 0 && at[digits] == ':';
  *from += size;
  return literal_put(literal_put(literal_put(to, "\"", quotes), at, size), "\"", quotes);
}

char *satu_literal_as_json(const char *literal, satu_region *region) {
  char *json = satu_region_take(region, strlen(literal) + 1, 3), *to = json; // At worst, 7 becomes "7".
  while (json && *literal)
    to = *literal == '\'' || *literal == '"' ? literal_put_string(to, &literal) : literal_put_other(to, &literal);
  return json;
}
