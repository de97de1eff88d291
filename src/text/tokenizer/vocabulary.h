// The pieces by id and by spelling, and BPE's merges. All zero is empty.
#ifndef SATU_TEXT_TOKENIZER_VOCABULARY_H
#define SATU_TEXT_TOKENIZER_VOCABULARY_H

#include "base/status.h"
#include "text/tokenizer/bytes.h"

enum { SATU_MAX_PIECES = 1 << 22, SATU_MAX_MERGES = 1 << 23, SATU_MAX_PIECE_BYTES = 1 << 13 };

enum {
  SATU_PIECE_PRESENT = 1,  // Ids may have gaps.
  SATU_PIECE_IN_MODEL = 2, // BPE, Unigram or WordPiece may produce it.
  SATU_PIECE_SPECIAL = 4,
  SATU_PIECE_UNUSED = 8, // It only pads the vocabulary, and has no text.
};

typedef struct {
  uint32_t offset; // In `spellings`.
  uint16_t size, flags;
} satu_vocabulary_entry;

// A merge is filed under the piece that it makes, with the place where its two halves meet. Reading one so takes a
// single look-up, and its rank is its index.
typedef struct {
  uint32_t next; // The index, plus one, of another merge that makes the same piece.
  uint32_t left_size;
} satu_merge;

typedef struct {
  size_t size, longest;     // The highest id plus one, and the bytes of the longest piece in the model.
  satu_byte_list entries;   // satu_vocabulary_entry by id.
  satu_byte_list spellings; // Each with a NUL after it.
  // Open addressing. A slot has the id plus one, under some bits of the hash.
  uint32_t *slots;
  size_t slot_count, slots_used;
  uint64_t seed; // Differs from run to run, so that no file can make its pieces collide.

  satu_byte_list merges; // satu_merge by rank.
  uint32_t *first_merge; // By id, as satu_merge.next. NULL if there are no merges.
} satu_vocabulary;

void satu_vocabulary_free(satu_vocabulary *vocabulary);

// Optional: makes room for as many pieces, with as many bytes in all.
satu_status satu_vocabulary_reserve(satu_vocabulary *vocabulary, size_t count, size_t bytes, satu_error *err);

// Bytes that are not UTF-8 are kept. Of two pieces with one spelling the later is found, unless only the earlier is in
// the model.
satu_status satu_vocabulary_add(satu_vocabulary *vocabulary, int64_t id, satu_string piece, unsigned flags,
                                satu_error *err);

// In the order of their ranks, after all pieces.
satu_status satu_vocabulary_add_merge(satu_vocabulary *vocabulary, satu_string left, satu_string right,
                                      satu_error *err);
// The same from "LEFT RIGHT".
satu_status satu_vocabulary_add_merge_line(satu_vocabulary *vocabulary, satu_string line, satu_error *err);
// Of the merge that makes the piece from its first `left_size` bytes and the rest. -1 if there is none.
int32_t satu_vocabulary_rank(const satu_vocabulary *vocabulary, int32_t id, size_t left_size);

static inline satu_vocabulary_entry *satu_entry_of(const satu_vocabulary *vocabulary, int32_t id) {
  return (satu_vocabulary_entry *)vocabulary->entries.data + id;
}

// 0 for any number that is no id.
static inline unsigned satu_flags_of(const satu_vocabulary *vocabulary, int64_t id) {
  return id >= 0 && (uint64_t)id < vocabulary->size ? satu_entry_of(vocabulary, (int32_t)id)->flags : 0;
}

static inline satu_string satu_spelling_of(const satu_vocabulary *vocabulary, int32_t id) {
  const satu_vocabulary_entry *entry = satu_entry_of(vocabulary, id);
  return (satu_string){vocabulary->spellings.data + entry->offset, entry->size};
}

// A spelling in two parts. Its hash goes on byte by byte, so trying every prefix of a text costs one step each.
typedef struct {
  satu_string head, tail;
  uint64_t hash;
} satu_piece_key;

// Takes in the `size` bytes that follow the tail.
static inline void satu_key_extend(satu_piece_key *key, size_t size) {
  for (const size_t end = key->tail.size + size; key->tail.size < end; key->tail.size++) {
    const uint64_t product = (key->hash ^ (uint8_t)key->tail.data[key->tail.size]) * 0x9E3779B97F4A7C15U;
    key->hash = product ^ product >> 32;
  }
}

satu_piece_key satu_key_of(const satu_vocabulary *vocabulary, satu_string head, satu_string tail);

// Both give -1 if there is no such piece.
int32_t satu_vocabulary_find_key(const satu_vocabulary *vocabulary, const satu_piece_key *key);
int32_t satu_vocabulary_find(const satu_vocabulary *vocabulary, satu_string piece);

#endif
