// One text on its way through the pipeline.
#ifndef SATU_TEXT_TOKENIZER_ENCODING_H
#define SATU_TEXT_TOKENIZER_ENCODING_H

#include "text/tokenizer/pipeline.h"

enum { SATU_TOKENIZER_MAX_TEXT = 1 << 28 };

// Set the first two members and leave the rest zero. The lists after `ids` are working memory, kept from word to word.
typedef struct {
  const satu_tokenizer *tokenizer;
  bool no_specials; // The model must not produce one, though some vocabularies would let it.

  satu_byte_list ids; // int32_t
  size_t limit;       // The most bytes that steps may make of the current stretch of text.
  size_t word_bytes;  // How many the model has had of it.
  satu_matcher matcher;
  satu_byte_list normalized[2], rewritten[SATU_TOKENIZER_MAX_STEPS], word, nodes, queue;
} satu_text_encoding;

void satu_encoding_free(satu_text_encoding *e);

// Leaves the ids in e->ids. The text may be any bytes.
satu_status satu_encode_text(satu_text_encoding *e, satu_string text, bool bare, satu_error *err);

// The same for valid UTF-8 in which guards[i] says whether a guard stood before byte i. `guards` may be NULL.
satu_status satu_encode_valid_text(satu_text_encoding *e, satu_string text, const char *guards, bool bare,
                                   satu_error *err);

static inline void satu_emit_id(satu_text_encoding *e, int32_t id) { satu_byte_list_add(&e->ids, &id, sizeof id); }

// normalize.c. With `continued`, nothing is prepended. The result lasts until the next call.
satu_status satu_normalize_text(satu_text_encoding *e, satu_string text, bool continued, satu_string *normalized,
                                satu_error *err);
satu_status satu_refuse_growth(satu_error *err);

// split.c: splits the text into words, and emits their ids. `first` says that it starts the whole text.
satu_status satu_encode_words(satu_text_encoding *e, satu_string text, bool first, satu_error *err);

// The models emit the ids of a word that is not empty.
satu_status satu_encode_bpe(satu_text_encoding *e, satu_string word, satu_error *err);
satu_status satu_encode_unigram(satu_text_encoding *e, satu_string word, satu_error *err);
void satu_encode_wordpiece(satu_text_encoding *e, satu_string word);

// The piece, if the model may produce it. Otherwise -1.
static inline int32_t satu_model_piece(const satu_text_encoding *e, const satu_piece_key *key) {
  const satu_vocabulary *vocabulary = &e->tokenizer->vocabulary;
  const int32_t id = satu_vocabulary_find_key(vocabulary, key);
  const unsigned asked = SATU_PIECE_IN_MODEL | (e->no_specials ? SATU_PIECE_SPECIAL : 0);
  return (satu_flags_of(vocabulary, id) & asked) == SATU_PIECE_IN_MODEL ? id : -1;
}

static inline satu_piece_key satu_model_key(const satu_text_encoding *e, satu_string text) {
  return satu_key_of(&e->tokenizer->vocabulary, (satu_string){0}, text);
}

// Emits a character that no piece spells, as byte tokens or as unknown. *fused says whether the last token was unknown.
void satu_emit_unknown(satu_text_encoding *e, satu_string text, bool *fused);

// added.c: the longest added token that starts at `at` and that `accept` takes, or NULL.
typedef bool satu_added_filter(const void *context, const satu_added_token *token, const char *place);
const satu_added_token *satu_match_added(const satu_added_tokens *list, satu_string text, size_t at,
                                         satu_added_filter *accept, const void *context);
void satu_sort_added(satu_added_tokens *list);

#endif
