// WordPiece: the longest piece at each place. A word that cannot be spelled so is unknown as a whole.
#include "text/tokenizer/encoding.h"

// Emits the longest piece at `at`, and returns its size in the word, or 0.
static size_t wordpiece_take(satu_text_encoding *e, satu_string word, size_t at) {
  const satu_tokenizer *t = e->tokenizer;
  const satu_string prefix = at == 0 ? t->model.first_prefix : t->model.later_prefix;
  satu_piece_key key = satu_key_of(&t->vocabulary, prefix, satu_text_part(word, at, at));
  int32_t longest = -1;
  size_t size = 0;
  while (key.tail.size < satu_min_size(word.size - at, t->vocabulary.longest)) {
    satu_key_extend(&key, satu_char_size(word.data[at + key.tail.size]));
    const int32_t id = satu_model_piece(e, &key);
    if (id < 0) continue;
    longest = id;
    size = key.tail.size;
  }
  if (size > 0) satu_emit_id(e, longest);
  return size;
}

void satu_encode_wordpiece(satu_text_encoding *e, satu_string word) {
  const satu_word_model *model = &e->tokenizer->model;
  const size_t ids_before = e->ids.size;
  size_t characters = 0, at = 0;
  for (size_t i = 0; i < word.size; i++) characters += !satu_char_continues(word.data[i]);
  for (size_t size = characters <= model->longest_word; size > 0 && at < word.size; at += size)
    size = wordpiece_take(e, word, at);
  if (at == word.size) return;
  e->ids.size = ids_before;
  if (model->unknown >= 0) satu_emit_id(e, model->unknown);
}
