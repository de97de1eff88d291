// A walk through JSON that builds no tree. A vocabulary and its merges have up to two million values, for which cJSON
// would need some hundred megabytes, and its strings end at a NUL. Small values go to cJSON.
#ifndef SATU_TEXT_TOKENIZER_JSON_WALK_H
#define SATU_TEXT_TOKENIZER_JSON_WALK_H

#include "text/tokenizer/bytes.h"

// After a fault `broken` is set, and `at` stays where the fault is.
typedef struct {
  satu_string text;
  size_t at;
  bool broken;
} satu_json_walk;

char satu_walk_peek(satu_json_walk *walk); // The next character after any white space. 0 at the end or after a fault.
void satu_walk_expect(satu_json_walk *walk, char c);

// Whether the array or object that `open` ('[' or '{') starts has an item `index`. Call it before each, from 0 on.
bool satu_walk_item(satu_json_walk *walk, char open, size_t index);

// It lies in the text or, if it has escapes, in `scratch`.
satu_string satu_walk_string(satu_json_walk *walk, satu_byte_list *scratch);

// Moves past a value, of which it checks only that strings and brackets end. Returns its text.
satu_string satu_walk_skip(satu_json_walk *walk);

#endif
