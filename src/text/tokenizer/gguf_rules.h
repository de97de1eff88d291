// GGUF stores a byte-level tokenizer without its splitting rule, and names that in tokenizer.ggml.pre.
#ifndef SATU_TEXT_TOKENIZER_GGUF_RULES_H
#define SATU_TEXT_TOKENIZER_GGUF_RULES_H

#include "base/string_tensor.h"

typedef struct {
  const char *names;       // With a space after each.
  const char *patterns[6]; // Each cuts the words that those before it have left.
  bool whole_words;        // See satu_word_model.
  bool composed;           // Text is first brought into NFC.
  bool start_token;        // The default of add_bos_token.
  bool end_token;
} satu_gguf_rule;

const satu_gguf_rule *satu_find_gguf_rule(satu_string name); // NULL if there is none.

#endif
