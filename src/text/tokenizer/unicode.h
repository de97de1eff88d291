// What tokenizers need of Unicode's tables, from utf8proc. All text is valid UTF-8.
#ifndef SATU_TEXT_TOKENIZER_UNICODE_H
#define SATU_TEXT_TOKENIZER_UNICODE_H

#include "text/tokenizer/bytes.h"

enum { SATU_FORM_COMPOSED = 1, SATU_FORM_COMPATIBLE = 2 }; // NFD is neither, and NFKC both.

void satu_add_normal_form(satu_byte_list *out, satu_string text, unsigned form);
void satu_add_lowercase(satu_byte_list *out, satu_string text);

// Where the grapheme cluster that starts at `at` ends.
size_t satu_grapheme_end(satu_string text, size_t at);

bool satu_is_white_space(int32_t code);
bool satu_is_word_char(int32_t code);

#endif
