// Byte-pair encoding: a word starts as its characters, and the best pair of neighbours merges until none can.
// A priority queue of pairs makes that take n log n steps.
#include "text/tokenizer/encoding.h"

// A symbol is kept at the index of its first byte. The next one starts where it ends.
typedef struct {
  uint32_t size; // 0 once it has merged into the one before.
  uint32_t previous;
  int32_t id; // -1 if no piece spells it.
} bpe_symbol;

typedef struct {
  float cost; // The lowest merges first, and of equal ones the leftmost.
  uint32_t start, size;
  int32_t id;
} bpe_pair;

static bool bpe_goes_first(const bpe_pair *a, const bpe_pair *b) {
  return a->cost < b->cost || (a->cost == b->cost && a->start < b->start);
}

static void bpe_push(satu_byte_list *queue, bpe_pair pair) {
  size_t at = queue->size / sizeof pair;
  if (!satu_byte_list_extend(queue, 1, sizeof pair)) return;
  bpe_pair *heap = (bpe_pair *)queue->data;
  for (; at > 0 && bpe_goes_first(&pair, &heap[(at - 1) / 2]); at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
  heap[at] = pair;
}

static bpe_pair bpe_pop(satu_byte_list *queue) {
  bpe_pair *heap = (bpe_pair *)queue->data;
  queue->size -= sizeof *heap;
  const size_t count = queue->size / sizeof *heap;
  const bpe_pair best = heap[0], last = heap[count];
  size_t at = 0;
  for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
    child += child + 1 < count && bpe_goes_first(&heap[child + 1], &heap[child]);
    if (!bpe_goes_first(&heap[child], &last)) break;
    heap[at] = heap[child];
  }
  heap[at] = last;
  return best;
}

// Queues the symbol at `start` and the next, if they can merge.
static void bpe_offer(satu_text_encoding *e, satu_string word, const bpe_symbol *symbols, uint32_t start) {
  const satu_tokenizer *t = e->tokenizer;
  const uint32_t middle = start + symbols[start].size;
  if (middle == word.size) return;
  const uint32_t size = symbols[start].size + symbols[middle].size;
  if (size > t->vocabulary.longest) return;
  const satu_piece_key key = satu_model_key(e, satu_text_part(word, start, start + size));
  const int32_t id = satu_model_piece(e, &key);
  if (id < 0) return;
  const bool scored = t->model.kind == SATU_MODEL_SCORED_BPE;
  const int32_t rank = scored ? 0 : satu_vocabulary_rank(&t->vocabulary, id, symbols[start].size);
  const float cost = scored ? (float)-t->model.scores[id] : (float)rank;
  if (rank >= 0) bpe_push(&e->queue, (bpe_pair){.cost = cost, .start = start, .size = size, .id = id});
}

// Copies the word to e->word with its suffix, and makes a symbol of each character. An unknown one that will give no
// token is left out, so its neighbours can merge.
static void bpe_start_symbols(satu_text_encoding *e, satu_string word, bpe_symbol *symbols) {
  const satu_word_model *model = &e->tokenizer->model;
  uint32_t previous = 0;
  for (size_t at = 0; at < word.size;) {
    const size_t start = e->word.size, size = satu_char_size(word.data[at]);
    satu_byte_list_add(&e->word, word.data + at, size);
    at += size;
    if (at == word.size) satu_byte_list_add_text(&e->word, model->word_suffix);
    const satu_piece_key key = satu_model_key(e, satu_text_part(satu_byte_list_text(&e->word), start, e->word.size));
    const int32_t id = satu_model_piece(e, &key);
    if (id < 0 && model->unknown < 0 && !model->byte_fallback) {
      e->word.size = start;
      continue;
    }
    symbols[start] = (bpe_symbol){.size = (uint32_t)(e->word.size - start), .previous = previous, .id = id};
    previous = (uint32_t)start;
  }
}

static void bpe_merge_all(satu_text_encoding *e, satu_string word, bpe_symbol *symbols) {
  for (uint32_t at = 0; at < word.size; at += symbols[at].size) bpe_offer(e, word, symbols, at);
  while (e->queue.size > 0) {
    const bpe_pair pair = bpe_pop(&e->queue);
    bpe_symbol *left = &symbols[pair.start];
    // Symbols only grow, so the pair is as it was queued if its size is.
    if (left->size == 0 || left->size >= pair.size || left->size + left[left->size].size != pair.size) continue;
    left[left->size].size = 0;
    left->size = pair.size;
    left->id = pair.id;
    if (pair.start + pair.size < word.size) left[pair.size].previous = pair.start;
    if (pair.start > 0) bpe_offer(e, word, symbols, left->previous);
    bpe_offer(e, word, symbols, pair.start);
  }
}

satu_status satu_encode_bpe(satu_text_encoding *e, satu_string word, satu_error *err) {
  const satu_word_model *model = &e->tokenizer->model;
  if (model->whole_words && word.size <= e->tokenizer->vocabulary.longest) {
    const satu_piece_key key = satu_model_key(e, word);
    const int32_t id = satu_model_piece(e, &key);
    if (id >= 0) satu_emit_id(e, id);
    if (id >= 0) return SATU_OK;
  }
  e->word.size = e->nodes.size = 0;
  bpe_symbol *symbols = satu_byte_list_extend(&e->nodes, word.size, sizeof *symbols);
  if (!symbols || !satu_byte_list_reserve(&e->word, word.size + model->word_suffix.size)) return satu_no_memory(err);
  bpe_start_symbols(e, word, symbols);
  word = satu_byte_list_text(&e->word);
  bpe_merge_all(e, word, symbols);
  bool fused = false;
  for (size_t at = 0; at < word.size; at += symbols[at].size) {
    if (symbols[at].id < 0) {
      satu_emit_unknown(e, satu_text_part(word, at, at + symbols[at].size), &fused);
    } else {
      satu_emit_id(e, symbols[at].id);
      fused = false;
    }
  }
  return e->queue.failed ? satu_no_memory(err) : SATU_OK;
}
