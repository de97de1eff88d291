#include "text/tokenizer/build.h"

#include <math.h>
#include <stdio.h>

#include "text/tokenizer/charsmap.h"
#include "text/tokenizer/encoding.h"

static satu_string pipeline_copy(satu_pipeline_builder *b, satu_string text) {
  const char *copy = b->status == SATU_OK ? satu_region_text(&b->tokenizer->region, text.data, text.size) : NULL;
  if (!copy) SATU_PIPELINE_TRY(b, satu_no_memory(b->err));
  return copy ? (satu_string){copy, text.size} : satu_string_of("");
}

satu_string satu_pipeline_text(satu_pipeline_builder *b, satu_string text) {
  if (text.size > SATU_TOKENIZER_MAX_MATCH)
    satu_pipeline_fail(b, SATU_UNSUPPORTED, "the text \"%.*s...\" has %zu bytes, and the limit is %d",
                       SATU_QUOTED(text), text.size, SATU_TOKENIZER_MAX_MATCH);
  else if (satu_valid_prefix(text) != text.size)
    satu_pipeline_fail(b, SATU_INVALID_MODEL, "the text of an added token or of a step is not UTF-8");
  return pipeline_copy(b, text);
}

static bool pipeline_has_room(satu_pipeline_builder *b, size_t count, const char *what) {
  if (count == SATU_TOKENIZER_MAX_STEPS)
    satu_pipeline_fail(b, SATU_UNSUPPORTED, "it passes the limit of %d %s", SATU_TOKENIZER_MAX_STEPS, what);
  return b->status == SATU_OK;
}

static void pipeline_add_pattern(satu_pipeline_builder *b, satu_pattern_source source, satu_pattern **pattern) {
  if (source.source)
    SATU_PIPELINE_TRY(b, satu_pattern_compile(satu_string_of(source.source), source.literal, pattern, b->err));
}

static void pipeline_add_normalizer(satu_pipeline_builder *b, satu_normalizer step, satu_pattern_source pattern) {
  satu_tokenizer *t = b->tokenizer;
  if (!pipeline_has_room(b, t->normalizer_count, "steps of normalization")) return;
  pipeline_add_pattern(b, pattern, &step.pattern);
  t->normalizers[t->normalizer_count++] = step;
}

void satu_pipeline_normalizer(satu_pipeline_builder *b, satu_normalizer step) {
  pipeline_add_normalizer(b, step, (satu_pattern_source){0});
}

void satu_pipeline_replace(satu_pipeline_builder *b, satu_pattern_source pattern, const char *text) {
  const satu_normalizer step = {.kind = SATU_NORMALIZE_REPLACE, .text = satu_pipeline_text(b, satu_string_of(text))};
  pipeline_add_normalizer(b, step, pattern);
}

void satu_pipeline_prepend(satu_pipeline_builder *b, const char *text) {
  satu_pipeline_normalizer(
      b, (satu_normalizer){.kind = SATU_NORMALIZE_PREPEND, .text = satu_pipeline_text(b, satu_string_of(text))});
}

void satu_pipeline_charsmap(satu_pipeline_builder *b, satu_string map, bool by_grapheme) {
  if (map.size == 0) return;
  SATU_PIPELINE_TRY(b, satu_charsmap_check(map, b->err));
  const satu_normalizer_kind kind = by_grapheme ? SATU_NORMALIZE_CHARSMAP_BY_GRAPHEME : SATU_NORMALIZE_CHARSMAP;
  satu_pipeline_normalizer(b, (satu_normalizer){.kind = kind, .text = pipeline_copy(b, map)});
}

void satu_pipeline_bert_normalizer(satu_pipeline_builder *b, satu_bert_settings settings) {
  static const char chinese[] = "[\\x{3400}-\\x{4dbf}\\x{4e00}-\\x{9fff}\\x{f900}-\\x{faff}\\x{20000}-\\x{2a6df}"
                                "\\x{2a700}-\\x{2b81f}\\x{2b920}-\\x{2ceaf}\\x{2f800}-\\x{2fa1f}]";
  if (settings.clean) {
    satu_pipeline_replace(b, satu_regex_source("[^\\P{Cc}\\t\\n\\r]|[\\p{Cf}\\p{Co}\\x{fffd}]"), "");
    satu_pipeline_replace(b, satu_regex_source("(?! )\\s"), " ");
  }
  if (settings.space_chinese)
    pipeline_add_normalizer(b, (satu_normalizer){.kind = SATU_NORMALIZE_SURROUND, .text = satu_string_of(" ")},
                            satu_regex_source(chinese));
  if (settings.strip_accents) {
    satu_pipeline_normalizer(b, (satu_normalizer){.kind = SATU_NORMALIZE_FORM});
    satu_pipeline_replace(b, satu_regex_source("\\p{Mn}"), "");
  }
  if (settings.lowercase) satu_pipeline_normalizer(b, (satu_normalizer){.kind = SATU_NORMALIZE_LOWERCASE});
}

static void pipeline_add_splitter(satu_pipeline_builder *b, satu_splitter step, satu_pattern_source pattern) {
  satu_tokenizer *t = b->tokenizer;
  if (!pipeline_has_room(b, t->splitter_count, "steps of splitting")) return;
  pipeline_add_pattern(b, pattern, &step.pattern);
  t->splitters[t->splitter_count++] = step;
}

void satu_pipeline_split(satu_pipeline_builder *b, satu_pattern_source pattern, satu_splitter_kind kind, bool invert) {
  pipeline_add_splitter(b, (satu_splitter){.kind = kind, .invert = invert}, pattern);
}

void satu_pipeline_mark_spaces(satu_pipeline_builder *b, const char *mark, satu_marked_words marked) {
  const satu_splitter step = {
      .kind = SATU_SPLIT_MARK_SPACES, .mark = satu_pipeline_text(b, satu_string_of(mark)), .marked = marked};
  pipeline_add_splitter(b, step, (satu_pattern_source){0});
}

void satu_pipeline_byte_level(satu_pipeline_builder *b) {
  pipeline_add_splitter(b, (satu_splitter){.kind = SATU_SPLIT_BYTES}, (satu_pattern_source){0});
}

void satu_pipeline_bert_splitter(satu_pipeline_builder *b) {
  satu_pipeline_split(b, satu_regex_source("\\s+"), SATU_SPLIT_REMOVED, false);
  satu_pipeline_split(b, satu_regex_source(SATU_PUNCTUATION_PATTERN), SATU_SPLIT_ISOLATED, false);
}

void satu_pipeline_decoding_replace(satu_pipeline_builder *b, const char *from, const char *to, bool dropped_at_start) {
  satu_decoding *decoding = &b->tokenizer->decoding;
  if (!*from) satu_pipeline_fail(b, SATU_INVALID_MODEL, "a decoder replaces the empty text");
  if (!pipeline_has_room(b, decoding->replacement_count, "steps of decoding")) return;
  const size_t index = decoding->replacement_count++;
  decoding->replacements[index].from = satu_pipeline_text(b, satu_string_of(from));
  decoding->replacements[index].to = satu_pipeline_text(b, satu_string_of(to));
  decoding->replacements[index].dropped_at_start = dropped_at_start;
}

void satu_pipeline_decoding_cleanup(satu_pipeline_builder *b) {
  static const char *const endings[] = {" .", " ?", " !", " ,", " n't", " 'm", " 's", " 've", " 're"};
  for (size_t i = 0; i < SATU_COUNT(endings); i++) satu_pipeline_decoding_replace(b, endings[i], endings[i] + 1, false);
}

void satu_pipeline_sentencepiece_spaces(satu_pipeline_builder *b, bool collapse, bool prefix) {
  if (collapse) satu_pipeline_replace(b, satu_regex_source("\\A +|(?<= ) +"), "");
  if (prefix) satu_pipeline_prepend(b, " ");
  satu_pipeline_replace(b, satu_literal_source(" "), SATU_WORD_MARK);
  if (collapse) satu_pipeline_replace(b, satu_regex_source("(?<!\\x{2581})\\x{2581}++\\z"), "");
  satu_pipeline_decoding_replace(b, SATU_WORD_MARK, " ", false);
  b->tokenizer->decoding.stripped_spaces = prefix || collapse;
}

static void pipeline_list_added(satu_pipeline_builder *b, satu_added_tokens *list, satu_added_token token) {
  token.text = satu_pipeline_text(b, token.text);
  if (token.text.size == 0) return;
  satu_added_token *tokens = satu_region_grow(&b->tokenizer->region, list->tokens, list->count, sizeof token);
  if (!tokens) {
    SATU_PIPELINE_TRY(b, satu_no_memory(b->err));
    return;
  }
  list->tokens = tokens;
  tokens[list->count++] = token;
}

void satu_pipeline_added_as_normalized(satu_pipeline_builder *b, satu_added_token token) {
  token.normalized = true;
  pipeline_list_added(b, &b->tokenizer->added_normalized, token);
}

void satu_pipeline_added(satu_pipeline_builder *b, satu_added_token token) {
  satu_tokenizer *t = b->tokenizer;
  if (b->status != SATU_OK) return;
  if (token.special) satu_entry_of(&t->vocabulary, token.id)->flags |= SATU_PIECE_SPECIAL;
  if (token.special || !token.normalized) pipeline_list_added(b, &t->added, token);
  if (!token.normalized) return;
  satu_text_encoding e = {.tokenizer = t};
  const satu_string checked = satu_pipeline_text(b, token.text);
  SATU_PIPELINE_TRY(b, satu_normalize_text(&e, checked, false, &token.text, b->err));
  satu_pipeline_added_as_normalized(b, token);
  satu_encoding_free(&e);
}

void satu_pipeline_fixed_token(satu_pipeline_builder *b, satu_fixed_tokens *list, int64_t id) {
  if (!satu_flags_of(&b->tokenizer->vocabulary, id))
    satu_pipeline_fail(b, SATU_INVALID_MODEL, "its start or end token is missing, or is not in its vocabulary");
  if (pipeline_has_room(b, list->count, "start or end tokens")) list->ids[list->count++] = (int32_t)id;
}

unsigned satu_flags_of_type(double type) {
  if (type == SATU_PIECE_TYPE_UNKNOWN || type == SATU_PIECE_TYPE_CONTROL) return SATU_PIECE_SPECIAL;
  if (type == SATU_PIECE_TYPE_UNUSED) return SATU_PIECE_UNUSED;
  return type == SATU_PIECE_TYPE_BYTE ? 0 : SATU_PIECE_IN_MODEL;
}

// An unknown character scores worse than any piece, by SentencePiece's penalty of 10.
static void pipeline_check_scores(satu_pipeline_builder *b) {
  satu_tokenizer *t = b->tokenizer;
  double lowest = 0;
  for (size_t id = 0; id < t->vocabulary.size; id++) {
    if (!(satu_flags_of(&t->vocabulary, (int64_t)id) & SATU_PIECE_IN_MODEL)) continue;
    if (!(fabs(t->model.scores[id]) < 1e30))
      satu_pipeline_fail(b, SATU_INVALID_MODEL, "token %zu has the score %g", id, t->model.scores[id]);
    lowest = fmin(lowest, t->model.scores[id]);
  }
  t->model.unknown_score = lowest - 10;
}

void satu_pipeline_finish(satu_pipeline_builder *b) {
  satu_tokenizer *t = b->tokenizer;
  if (t->vocabulary.size == 0) satu_pipeline_fail(b, SATU_INVALID_MODEL, "its vocabulary is empty");
  if (t->model.kind >= SATU_MODEL_UNIGRAM && t->vocabulary.longest > SATU_TOKENIZER_MAX_MATCH)
    satu_pipeline_fail(b, SATU_UNSUPPORTED, "a token has %zu bytes, and the limit for Unigram and WordPiece is %d",
                       t->vocabulary.longest, SATU_TOKENIZER_MAX_MATCH);
  if (b->status != SATU_OK) return;
  if (t->model.scores) pipeline_check_scores(b);
  for (int byte = 0; byte <= UINT8_MAX; byte++) {
    char piece[8];
    snprintf(piece, sizeof piece, "<0x%02X>", byte);
    t->model.byte_tokens[byte] = satu_vocabulary_find(&t->vocabulary, satu_string_of(piece));
  }
  if (!satu_flags_of(&t->vocabulary, t->padding))
    t->padding = (int32_t)satu_max(0, satu_max(satu_tokenizer_find(t, "[PAD]"), satu_tokenizer_find(t, "<pad>")));
  satu_sort_added(&t->added);
  satu_sort_added(&t->added_normalized);
}
