// What a tokenizer is. Every reader fills in this one description, with the functions of build.h.
//
// Text is cut at added tokens. Each stretch between them is normalized, cut at the added tokens that are matched after
// normalization, and split into words. The model turns each word into ids.
#ifndef SATU_TEXT_TOKENIZER_PIPELINE_H
#define SATU_TEXT_TOKENIZER_PIPELINE_H

#include "satu/tokenizer.h"
#include "text/tokenizer/pattern.h"
#include "text/tokenizer/vocabulary.h"

#define SATU_WORD_MARK "\xE2\x96\x81" // U+2581, which SentencePiece writes for a space.

enum {
  SATU_TOKENIZER_MAX_STEPS = 32,      // Of each kind, and also start or end tokens.
  SATU_TOKENIZER_MAX_MATCH = 1 << 10, // Bytes of a token that is tried at every place in a text, and of a step's text.
};

typedef enum {
  SATU_NORMALIZE_REPLACE,  // Each match of the pattern becomes the text.
  SATU_NORMALIZE_SURROUND, // Each match gets the text on both sides.
  SATU_NORMALIZE_PREPEND,
  SATU_NORMALIZE_FORM,
  SATU_NORMALIZE_LOWERCASE,
  SATU_NORMALIZE_CHARSMAP, // The text is the map.
  SATU_NORMALIZE_CHARSMAP_BY_GRAPHEME,
} satu_normalizer_kind;

typedef struct {
  satu_normalizer_kind kind;
  satu_pattern *pattern;
  satu_string text;
  unsigned form; // See unicode.h.
} satu_normalizer;

typedef enum {
  // These cut a word at the matches of the pattern, and say where a match goes.
  SATU_SPLIT_REMOVED,
  SATU_SPLIT_ISOLATED,
  SATU_SPLIT_WITH_PREVIOUS,
  SATU_SPLIT_WITH_NEXT,
  SATU_SPLIT_CONTIGUOUS,
  // These rewrite it.
  SATU_SPLIT_MARK_SPACES, // Spaces become the mark, and a word that lacks one at its start may get one.
  SATU_SPLIT_BYTES,       // Each byte becomes its printable character.
} satu_splitter_kind;

typedef enum { SATU_MARK_NO_WORD, SATU_MARK_FIRST_WORD, SATU_MARK_EVERY_WORD } satu_marked_words;

typedef struct {
  satu_splitter_kind kind;
  satu_pattern *pattern;
  bool invert; // What the pattern does not match counts as the matches.
  satu_string mark;
  satu_marked_words marked;
} satu_splitter;

typedef struct {
  satu_string text;
  int32_t id;
  bool special;
  bool normalized;     // It is matched in normalized text.
  bool single_word;    // It does not match inside a word.
  bool lstrip, rstrip; // It takes the white space beside it.
} satu_added_token;

// Sorted by text, so that those with a common prefix are a range.
typedef struct {
  satu_added_token *tokens;
  size_t count;
  bool begins[UINT8_MAX + 1]; // By first byte.
} satu_added_tokens;

typedef enum {
  SATU_MODEL_BPE,        // Merges by rank.
  SATU_MODEL_SCORED_BPE, // SentencePiece's: any two pieces merge if they spell a third, the best score first.
  SATU_MODEL_UNIGRAM,
  SATU_MODEL_WORDPIECE,
} satu_word_model_kind;

typedef struct {
  satu_word_model_kind kind;
  int32_t unknown;    // -1: what the vocabulary cannot spell is dropped.
  bool fuse_unknown;  // Unknown characters in a row give one token.
  bool byte_fallback; // An unknown character is spelled in the tokens <0x00> to <0xFF>.
  int32_t byte_tokens[UINT8_MAX + 1];

  bool whole_words;        // BPE: a word that is a piece is taken as it is.
  satu_string word_suffix; // BPE: a word's last character carries it.

  const double *scores; // By id, for the pieces in the model.
  double unknown_score;
  bool float_sums; // Unigram: SentencePiece adds in single precision, which decides some ties.

  satu_string first_prefix, later_prefix; // WordPiece: before a word's first piece, and before the others.
  size_t longest_word;                    // In characters. A longer one is unknown.
} satu_word_model;

// How a piece becomes text, in the order of the members.
typedef struct {
  bool spaced;               // A space goes between pieces, except before one that has the prefix.
  satu_string joined_prefix; // It is dropped.
  bool byte_level, byte_fallback;
  struct {
    satu_string from, to;
    bool dropped_at_start; // In the text's first piece it becomes nothing.
  } replacements[SATU_TOKENIZER_MAX_STEPS];
  size_t replacement_count;
  size_t stripped_spaces; // The most that are dropped at the start of the text.
} satu_decoding;

typedef struct {
  int32_t ids[SATU_TOKENIZER_MAX_STEPS];
  size_t count;
} satu_fixed_tokens;

struct satu_tokenizer {
  satu_region region;
  satu_vocabulary vocabulary;
  // The first list also has the special tokens of the second, as they are spelled before normalization. See guard.h.
  satu_added_tokens added, added_normalized;
  satu_normalizer normalizers[SATU_TOKENIZER_MAX_STEPS];
  satu_splitter splitters[SATU_TOKENIZER_MAX_STEPS];
  size_t normalizer_count, splitter_count;
  satu_word_model model;
  satu_fixed_tokens before, after; // The start and end tokens.
  int32_t padding;
  satu_decoding decoding;
};

#endif
