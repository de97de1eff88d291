// The Unigram model: of all ways to spell a word in pieces, Viterbi's search finds the one with the best total score.
#include <math.h>

#include "text/tokenizer/encoding.h"

// The best path to a place in the word, and its last piece.
typedef struct {
  double score;
  uint32_t size; // 0 if no path has come here yet.
  int32_t id;    // -1 for an unknown character.
} unigram_node;

static void unigram_offer(const satu_word_model *model, unigram_node *from, size_t size, int32_t id) {
  double score = from->score + (id < 0 ? model->unknown_score : model->scores[id]);
  if (model->float_sums) score = (float)score;
  if (from[size].size == 0 || score > from[size].score)
    from[size] = (unigram_node){.score = score, .size = (uint32_t)size, .id = id};
}

// Sums in single precision would lose the small differences of a long text. So, as in SentencePiece, they start again
// from zero once they are large.
static void unigram_recenter(unigram_node *nodes, size_t count) {
  const float offset = (float)nodes[0].score;
  if (fabsf(offset) <= 1e5F) return;
  for (size_t i = 0; i < count; i++) nodes[i].score = (float)nodes[i].score - offset;
}

static void unigram_search(const satu_text_encoding *e, satu_string word, unigram_node *nodes) {
  const satu_tokenizer *t = e->tokenizer;
  for (size_t at = 0; at < word.size; at += satu_char_size(word.data[at])) {
    if (t->model.float_sums) unigram_recenter(nodes + at, satu_min_size(word.size - at, t->vocabulary.longest) + 1);
    satu_piece_key key = satu_model_key(e, satu_text_part(word, at, at));
    do {
      const bool one_character = key.tail.size == 0;
      satu_key_extend(&key, satu_char_size(word.data[at + key.tail.size]));
      const int32_t id = satu_model_piece(e, &key);
      if (id >= 0 || one_character) unigram_offer(&t->model, nodes + at, key.tail.size, id);
    } while (key.tail.size < satu_min_size(word.size - at, t->vocabulary.longest));
  }
}

satu_status satu_encode_unigram(satu_text_encoding *e, satu_string word, satu_error *err) {
  e->nodes.size = 0;
  unigram_node *nodes = satu_byte_list_extend(&e->nodes, word.size + 1, sizeof *nodes);
  if (!nodes) return satu_no_memory(err);
  memset(nodes, 0, e->nodes.size);
  unigram_search(e, word, nodes);
  // Going back along the best path, each piece moves from the node at its end to the node at its start.
  unigram_node piece = nodes[word.size];
  for (size_t at = word.size; at > 0;) {
    at -= piece.size;
    const unigram_node before = nodes[at];
    nodes[at] = piece;
    piece = before;
  }
  bool fused = false;
  for (size_t at = 0; at < word.size; at += nodes[at].size) {
    if (nodes[at].id < 0 || nodes[at].id == e->tokenizer->model.unknown) {
      satu_emit_unknown(e, satu_text_part(word, at, at + nodes[at].size), &fused);
    } else {
      satu_emit_id(e, nodes[at].id);
      fused = false;
    }
  }
  return SATU_OK;
}
