// Regular expressions as tokenizers write them, run by PCRE2.
#ifndef SATU_TEXT_TOKENIZER_PATTERN_H
#define SATU_TEXT_TOKENIZER_PATTERN_H

#include "base/status.h"
#include "text/tokenizer/bytes.h"

typedef struct satu_pattern satu_pattern;

// `source` is in Oniguruma's syntax, or with `literal` a text to find as it is.
satu_status satu_pattern_compile(satu_string source, bool literal, satu_pattern **pattern, satu_error *err);
void satu_pattern_free(satu_pattern *pattern);

// What one thread needs to match. All zero is empty.
typedef struct {
  void *match, *context;
} satu_matcher;
void satu_matcher_free(satu_matcher *matcher);

// Cuts valid UTF-8 into matches and the stretches between them. Set the first three members, and leave the rest zero.
typedef struct {
  const satu_pattern *pattern;
  satu_matcher *matcher;
  satu_string text;

  size_t start, end; // The current part. Only a match can be empty.
  bool matched, done;

  bool found; // The next match is known:
  size_t ahead[2];
} satu_pattern_scan;

// Moves on to the next part, or sets `done`.
satu_status satu_pattern_next(satu_pattern_scan *scan, satu_error *err);

#endif
