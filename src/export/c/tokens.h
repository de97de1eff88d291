// The tokens of satu's own C sources.
#ifndef SATU_EXPORT_C_TOKENS_H
#define SATU_EXPORT_C_TOKENS_H

#include "base/string_tensor.h"

// Takes the next name, number, literal or single other character from `text`. It is empty at the end.
satu_string satu_c_next(satu_string *text);
static inline satu_string satu_c_peek(satu_string text) { return satu_c_next(&text); }

static inline bool satu_c_is(satu_string token, const char *word) {
  return satu_string_equal(token, satu_string_of(word));
}

// Takes the next token if it is `word`.
bool satu_c_accept(satu_string *text, const char *word);

bool satu_c_is_name(satu_string token);

// Takes all up to the first of the characters `stops` that is outside brackets, and leaves that.
satu_string satu_c_until(satu_string *text, const char *stops);

// Takes the rest of a line, with its continuations and its newline.
satu_string satu_c_line(satu_string *text);

#endif
