// The pre-tokenizers. Each hands its words to the next as it finds them, and the last to the model.
#include "text/tokenizer/encoding.h"

static satu_status split_from(satu_text_encoding *e, size_t index, satu_string word, bool first, satu_error *err);

static bool split_joins(satu_splitter_kind kind, bool previous_matched, bool matched) {
  switch (kind) {
    case SATU_SPLIT_WITH_PREVIOUS: return matched && !previous_matched;
    case SATU_SPLIT_WITH_NEXT: return previous_matched && !matched;
    case SATU_SPLIT_CONTIGUOUS: return previous_matched == matched;
    default: return false;
  }
}

static satu_status split_at_matches(satu_text_encoding *e, size_t index, satu_string word, bool first,
                                    satu_error *err) {
  const satu_splitter *step = &e->tokenizer->splitters[index];
  satu_pattern_scan scan = {.pattern = step->pattern, .matcher = &e->matcher, .text = word};
  size_t start = 0; // Of the word that is being gathered.
  for (bool previous_matched = false;;) {
    SATU_TRY(satu_pattern_next(&scan, err));
    if (scan.done) return split_from(e, index + 1, satu_text_part(word, start, word.size), first && start == 0, err);
    const bool matched = scan.matched != step->invert;
    if (!split_joins(step->kind, previous_matched, matched)) {
      SATU_TRY(split_from(e, index + 1, satu_text_part(word, start, scan.start), first && start == 0, err));
      start = matched && step->kind == SATU_SPLIT_REMOVED ? scan.end : scan.start;
    }
    previous_matched = matched;
  }
}

static void split_mark_spaces(const satu_splitter *step, satu_string word, bool first, size_t limit,
                              satu_byte_list *out) {
  const bool wanted = step->marked == SATU_MARK_EVERY_WORD || (step->marked == SATU_MARK_FIRST_WORD && first);
  if (wanted && word.data[0] != ' ' && !satu_text_begins(word, step->mark)) satu_byte_list_add_text(out, step->mark);
  for (size_t i = 0; i < word.size && out->size <= limit; i++)
    satu_byte_list_add_text(out, word.data[i] == ' ' ? step->mark : satu_text_part(word, i, i + 1));
}

static satu_status split_rewrite(satu_text_encoding *e, size_t index, satu_string word, bool first, satu_error *err) {
  const satu_splitter *step = &e->tokenizer->splitters[index];
  satu_byte_list *out = &e->rewritten[index];
  out->size = 0;
  if (step->kind == SATU_SPLIT_MARK_SPACES)
    split_mark_spaces(step, word, first, e->limit, out);
  else
    for (size_t i = 0; i < word.size; i++) satu_add_char(out, satu_char_of_byte((uint8_t)word.data[i]));
  if (out->failed) return satu_no_memory(err);
  if (out->size > e->limit) return satu_refuse_growth(err);
  return split_from(e, index + 1, satu_byte_list_text(out), first, err);
}

static satu_status split_give_to_model(satu_text_encoding *e, satu_string word, satu_error *err) {
  e->word_bytes += word.size;
  if (e->word_bytes > e->limit) return satu_refuse_growth(err);
  switch (e->tokenizer->model.kind) {
    case SATU_MODEL_UNIGRAM: return satu_encode_unigram(e, word, err);
    case SATU_MODEL_WORDPIECE: satu_encode_wordpiece(e, word); return SATU_OK;
    default: return satu_encode_bpe(e, word, err);
  }
}

static satu_status split_from(satu_text_encoding *e, size_t index, satu_string word, bool first, satu_error *err) {
  if (word.size == 0) return SATU_OK;
  if (index == e->tokenizer->splitter_count) return split_give_to_model(e, word, err);
  return (e->tokenizer->splitters[index].pattern ? split_at_matches : split_rewrite)(e, index, word, first, err);
}

satu_status satu_encode_words(satu_text_encoding *e, satu_string text, bool first, satu_error *err) {
  return split_from(e, 0, text, first, err);
}
