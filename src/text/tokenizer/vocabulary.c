#include "text/tokenizer/vocabulary.h"

#include "os/clock.h"

enum { VOCABULARY_ID_MASK = 2 * SATU_MAX_PIECES - 1 };

void satu_vocabulary_free(satu_vocabulary *vocabulary) {
  satu_byte_list_free(&vocabulary->entries);
  satu_byte_list_free(&vocabulary->spellings);
  satu_byte_list_free(&vocabulary->merges);
  satu_free(vocabulary->slots);
  satu_free(vocabulary->first_merge);
}

satu_piece_key satu_key_of(const satu_vocabulary *vocabulary, satu_string head, satu_string tail) {
  satu_piece_key key = {.head = head, .tail = {head.data, 0}, .hash = vocabulary->seed};
  satu_key_extend(&key, head.size);
  key.tail = (satu_string){tail.data, 0};
  satu_key_extend(&key, tail.size);
  return key;
}

static uint32_t vocabulary_tag(const satu_piece_key *key) { return (uint32_t)(key->hash >> 32) & ~VOCABULARY_ID_MASK; }
static int32_t vocabulary_id_in(uint32_t slot) { return (int32_t)(slot & VOCABULARY_ID_MASK) - 1; }

// The key's slot, or the empty one where it would go.
static uint32_t *vocabulary_slot(const satu_vocabulary *vocabulary, const satu_piece_key *key) {
  for (size_t i = (size_t)key->hash;; i++) {
    uint32_t *slot = &vocabulary->slots[i & (vocabulary->slot_count - 1)];
    if (*slot == 0) return slot;
    if ((*slot & ~VOCABULARY_ID_MASK) != vocabulary_tag(key)) continue;
    const satu_string piece = satu_spelling_of(vocabulary, vocabulary_id_in(*slot));
    if (satu_text_begins(piece, key->head) &&
        satu_string_equal(satu_text_part(piece, key->head.size, piece.size), key->tail))
      return slot;
  }
}

int32_t satu_vocabulary_find_key(const satu_vocabulary *vocabulary, const satu_piece_key *key) {
  return vocabulary->slots ? vocabulary_id_in(*vocabulary_slot(vocabulary, key)) : -1;
}

int32_t satu_vocabulary_find(const satu_vocabulary *vocabulary, satu_string piece) {
  const satu_piece_key key = satu_key_of(vocabulary, (satu_string){0}, piece);
  return satu_vocabulary_find_key(vocabulary, &key);
}

static void vocabulary_index(satu_vocabulary *vocabulary, int32_t id) {
  const satu_piece_key key = satu_key_of(vocabulary, (satu_string){0}, satu_spelling_of(vocabulary, id));
  uint32_t *slot = vocabulary_slot(vocabulary, &key);
  if (satu_flags_of(vocabulary, vocabulary_id_in(*slot)) & ~satu_flags_of(vocabulary, id) & SATU_PIECE_IN_MODEL) return;
  vocabulary->slots_used += *slot == 0;
  *slot = vocabulary_tag(&key) | (uint32_t)(id + 1);
}

// Keeps the table at most five eighths full.
static satu_status vocabulary_grow_index(satu_vocabulary *vocabulary, size_t count, satu_error *err) {
  uint32_t *old = vocabulary->slots;
  const size_t old_count = vocabulary->slot_count;
  size_t slot_count = satu_max_size(old_count, 256);
  while (slot_count / 8 * 5 < count) slot_count *= 2;
  if (slot_count == old_count) return SATU_OK;
  uint32_t *slots = satu_allocate_zeroed(slot_count * sizeof *slots);
  if (!slots) return satu_no_memory(err);
  vocabulary->slots = slots;
  vocabulary->slot_count = slot_count;
  vocabulary->slots_used = 0;
  vocabulary->seed = (satu_now_ns() ^ (uintptr_t)slots) * 0x9E3779B97F4A7C15U;
  for (size_t i = 0; i < old_count; i++)
    if (old[i]) vocabulary_index(vocabulary, vocabulary_id_in(old[i]));
  satu_free(old);
  return SATU_OK;
}

satu_status satu_vocabulary_reserve(satu_vocabulary *vocabulary, size_t count, size_t bytes, satu_error *err) {
  if (count > SATU_MAX_PIECES)
    return satu_fail(err, SATU_UNSUPPORTED, "it has %zu tokens, and the limit is %d", count, SATU_MAX_PIECES);
  if (!satu_byte_list_reserve(&vocabulary->entries, count * sizeof(satu_vocabulary_entry)) ||
      !satu_byte_list_reserve(&vocabulary->spellings, bytes + count))
    return satu_no_memory(err);
  return vocabulary_grow_index(vocabulary, count, err);
}

satu_status satu_vocabulary_add(satu_vocabulary *vocabulary, int64_t id, satu_string piece, unsigned flags,
                                satu_error *err) {
  if (id < 0 || id >= SATU_MAX_PIECES)
    return satu_fail(err, SATU_UNSUPPORTED, "the id of the token \"%.*s\" is not a whole number below the limit of %d",
                     SATU_QUOTED(piece), SATU_MAX_PIECES);
  if (piece.size > SATU_MAX_PIECE_BYTES)
    return satu_fail(err, SATU_UNSUPPORTED, "token %d has %zu bytes, and the limit is %d", (int)id, piece.size,
                     SATU_MAX_PIECE_BYTES);
  if (satu_flags_of(vocabulary, id)) return satu_fail(err, SATU_INVALID_MODEL, "two tokens have the id %d", (int)id);
  SATU_TRY(vocabulary_grow_index(vocabulary, vocabulary->slots_used + 1, err));
  if ((size_t)id >= vocabulary->size) {
    const size_t more = (size_t)id + 1 - vocabulary->size;
    satu_vocabulary_entry *entries = satu_byte_list_extend(&vocabulary->entries, more, sizeof *entries);
    if (!entries) return satu_no_memory(err);
    memset(entries, 0, more * sizeof *entries);
    vocabulary->size += more;
  }
  *satu_entry_of(vocabulary, (int32_t)id) = (satu_vocabulary_entry){.offset = (uint32_t)vocabulary->spellings.size,
                                                                    .size = (uint16_t)piece.size,
                                                                    .flags = (uint16_t)(flags | SATU_PIECE_PRESENT)};
  satu_byte_list_add_text(&vocabulary->spellings, piece);
  satu_byte_list_add(&vocabulary->spellings, "", 1);
  if (vocabulary->spellings.failed) return satu_no_memory(err);
  if (flags & SATU_PIECE_IN_MODEL) vocabulary->longest = satu_max_size(vocabulary->longest, piece.size);
  vocabulary_index(vocabulary, (int32_t)id);
  return SATU_OK;
}

satu_status satu_vocabulary_add_merge(satu_vocabulary *vocabulary, satu_string left, satu_string right,
                                      satu_error *err) {
  const satu_piece_key key = satu_key_of(vocabulary, left, right);
  const int32_t id = satu_vocabulary_find_key(vocabulary, &key);
  const size_t rank = vocabulary->merges.size / sizeof(satu_merge);
  if (id < 0)
    return satu_fail(err, SATU_INVALID_MODEL, "the merge of \"%.*s\" and \"%.*s\" gives no token of the vocabulary",
                     SATU_QUOTED(left), SATU_QUOTED(right));
  if (rank == SATU_MAX_MERGES)
    return satu_fail(err, SATU_UNSUPPORTED, "it passes the limit of %d merges", SATU_MAX_MERGES);
  if (!vocabulary->first_merge) vocabulary->first_merge = satu_allocate_zeroed(vocabulary->size * sizeof(uint32_t));
  satu_merge *added = satu_byte_list_extend(&vocabulary->merges, 1, sizeof *added);
  if (!added || !vocabulary->first_merge) return satu_no_memory(err);
  // A merge that is listed twice has its later rank.
  satu_merge *merges = (satu_merge *)vocabulary->merges.data;
  uint32_t *link = &vocabulary->first_merge[id];
  while (*link && merges[*link - 1].left_size != left.size) link = &merges[*link - 1].next;
  *added = (satu_merge){.next = *link ? merges[*link - 1].next : 0, .left_size = (uint32_t)left.size};
  *link = (uint32_t)rank + 1;
  return SATU_OK;
}

satu_status satu_vocabulary_add_merge_line(satu_vocabulary *vocabulary, satu_string line, satu_error *err) {
  const char *space = line.size > 1 ? memchr(line.data + 1, ' ', line.size - 1) : NULL;
  if (!space) return satu_fail(err, SATU_INVALID_MODEL, "the merge \"%.*s\" is not two tokens", SATU_QUOTED(line));
  const size_t at = (size_t)(space - line.data);
  return satu_vocabulary_add_merge(vocabulary, satu_text_part(line, 0, at), satu_text_part(line, at + 1, line.size),
                                   err);
}

int32_t satu_vocabulary_rank(const satu_vocabulary *vocabulary, int32_t id, size_t left_size) {
  const satu_merge *merges = (const satu_merge *)vocabulary->merges.data;
  uint32_t link = vocabulary->first_merge ? vocabulary->first_merge[id] : 0;
  while (link && merges[link - 1].left_size != left_size) link = merges[link - 1].next;
  return (int32_t)link - 1;
}
