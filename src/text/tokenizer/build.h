// Filling in a tokenizer: the steps that the readers share, and the readers.
//
// The first failure stays in the builder and makes every later call do nothing, so that a reader checks once.
#ifndef SATU_TEXT_TOKENIZER_BUILD_H
#define SATU_TEXT_TOKENIZER_BUILD_H

#include "files/gguf/header.h"
#include "text/tokenizer/pipeline.h"

#define SATU_GPT2_PATTERN "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define SATU_PUNCTUATION_PATTERN "[\\p{P}!-/:-@\\[-`{-~]" // With ASCII's symbols.

typedef struct {
  satu_tokenizer *tokenizer;
  satu_status status;
  satu_error *err;
} satu_pipeline_builder;

// Makes a call that gives a status, unless one has failed.
#define SATU_PIPELINE_TRY(b, call) ((b)->status == SATU_OK ? (void)((b)->status = (call)) : (void)0)
#define satu_pipeline_fail(b, cause, ...) SATU_PIPELINE_TRY(b, satu_fail((b)->err, cause, __VA_ARGS__))

// A copy that lives as long as the tokenizer, of a short text that must be UTF-8.
satu_string satu_pipeline_text(satu_pipeline_builder *b, satu_string text);

typedef struct {
  const char *source;
  bool literal;
} satu_pattern_source;
static inline satu_pattern_source satu_regex_source(const char *source) { return (satu_pattern_source){source, false}; }
static inline satu_pattern_source satu_literal_source(const char *text) { return (satu_pattern_source){text, true}; }

// Normalizers.
void satu_pipeline_normalizer(satu_pipeline_builder *b, satu_normalizer step); // One that needs no pattern and no text.
void satu_pipeline_replace(satu_pipeline_builder *b, satu_pattern_source pattern, const char *text);
void satu_pipeline_prepend(satu_pipeline_builder *b, const char *text);
void satu_pipeline_charsmap(satu_pipeline_builder *b, satu_string map, bool by_grapheme);
typedef struct {
  bool clean, space_chinese, strip_accents, lowercase;
} satu_bert_settings;
void satu_pipeline_bert_normalizer(satu_pipeline_builder *b, satu_bert_settings settings);

// Pre-tokenizers.
void satu_pipeline_split(satu_pipeline_builder *b, satu_pattern_source pattern, satu_splitter_kind kind, bool invert);
void satu_pipeline_mark_spaces(satu_pipeline_builder *b, const char *mark, satu_marked_words marked);
void satu_pipeline_byte_level(satu_pipeline_builder *b);
void satu_pipeline_bert_splitter(satu_pipeline_builder *b);

// Decoding.
void satu_pipeline_decoding_replace(satu_pipeline_builder *b, const char *from, const char *to, bool dropped_at_start);
void satu_pipeline_decoding_cleanup(satu_pipeline_builder *b); // WordPiece's: no space before punctuation.

// SentencePiece's treatment of spaces, in normalization and in decoding.
void satu_pipeline_sentencepiece_spaces(satu_pipeline_builder *b, bool collapse, bool prefix);

// After the normalizers and the token's piece. The token's text is copied.
void satu_pipeline_added(satu_pipeline_builder *b, satu_added_token token);
// For one whose text is already as the normalizers leave it.
void satu_pipeline_added_as_normalized(satu_pipeline_builder *b, satu_added_token token);

void satu_pipeline_fixed_token(satu_pipeline_builder *b, satu_fixed_tokens *list, int64_t id);

// SentencePiece's types of pieces, which GGUF shares.
typedef enum {
  SATU_PIECE_TYPE_NORMAL = 1,
  SATU_PIECE_TYPE_UNKNOWN = 2,
  SATU_PIECE_TYPE_CONTROL = 3,
  SATU_PIECE_TYPE_USER_DEFINED = 4,
  SATU_PIECE_TYPE_UNUSED = 5,
  SATU_PIECE_TYPE_BYTE = 6,
} satu_piece_type;
unsigned satu_flags_of_type(double type);

// Derives and checks the rest, once a reader is done.
void satu_pipeline_finish(satu_pipeline_builder *b);

void satu_read_tokenizer_json(satu_pipeline_builder *b, satu_string file);
void satu_read_sentencepiece(satu_pipeline_builder *b, satu_string file);
void satu_read_gguf_tokenizer(satu_pipeline_builder *b, const satu_gguf *gguf);

// For a caller that has read the header already.
satu_status satu_tokenizer_open_gguf(const satu_gguf *gguf, satu_tokenizer **tokenizer, satu_error *err);

#endif
