// SentencePiece's precompiled normalization rules: a double-array trie from text to its replacement.
#ifndef SATU_TEXT_TOKENIZER_CHARSMAP_H
#define SATU_TEXT_TOKENIZER_CHARSMAP_H

#include "base/status.h"
#include "text/tokenizer/bytes.h"

satu_status satu_charsmap_check(satu_string map, satu_error *err);

// SentencePiece replaces the longest match at each place. With `by_grapheme`, as the tokenizers library does, the
// shortest match replaces a whole short grapheme cluster, and other clusters go character by character.
// It stops once `out` is larger than `limit`.
void satu_add_mapped(satu_byte_list *out, satu_string text, satu_string map, bool by_grapheme, size_t limit);

#endif
