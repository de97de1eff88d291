#include "files/flat_writer.h"

enum { FLAT_MOST_SLOTS = 16 };

static satu_ref flat_here(const satu_flat_writer *w) { return -(satu_ref)w->used; }

static uint8_t *flat_front(const satu_flat_writer *w) { return (uint8_t *)w->block.data + w->block.capacity - w->used; }

// Puts bytes in front, with padding after them so that they start aligned.
static void flat_push(satu_flat_writer *w, const void *data, size_t bytes, size_t alignment) {
  if (w->status != SATU_OK) return;
  if (bytes > INT32_MAX - SATU_ALIGNMENT - w->used) {
    w->status = satu_fail(w->err, SATU_UNSUPPORTED, "the new parts of the model pass the format's limit of 2 GB");
    return;
  }
  const size_t before = w->used, after = satu_round_up(before + bytes, alignment);
  if (!w->block.data || after > w->block.capacity) {
    satu_allocation larger = {0};
    if (!satu_allocation_reserve(&larger, after + after / 2 + 4096)) {
      w->status = satu_no_memory(w->err);
      return;
    }
    if (before > 0) memcpy((uint8_t *)larger.data + larger.capacity - before, flat_front(w), before);
    satu_allocation_free(&w->block);
    w->block = larger;
  }
  w->used = after;
  memset(flat_front(w), 0, after - before);
  if (data) memcpy(flat_front(w), data, bytes);
}

static void flat_push_word(satu_flat_writer *w, uint32_t word) { flat_push(w, &word, sizeof word, sizeof word); }

static void flat_push_ref(satu_flat_writer *w, satu_ref ref) {
  flat_push(w, NULL, 0, 4);
  const int64_t distance = ref - (flat_here(w) - 4);
  if (w->status == SATU_OK && distance > INT32_MAX)
    w->status = satu_fail(w->err, SATU_UNSUPPORTED, "the model would pass the format's limit of 2 GB");
  flat_push_word(w, (uint32_t)distance);
}

satu_ref satu_write_vector(satu_flat_writer *w, const void *data, size_t count, size_t size, size_t alignment) {
  flat_push(w, data, count * size, satu_max_size(alignment, 4));
  flat_push_word(w, (uint32_t)count);
  return flat_here(w);
}

satu_ref satu_write_string(satu_flat_writer *w, satu_string text) {
  flat_push_word(w, 0);
  return satu_write_vector(w, text.data, text.size, 1, 4);
}

satu_ref satu_write_refs(satu_flat_writer *w, const satu_ref *refs, size_t count) {
  for (size_t i = count; i > 0; i--) flat_push_ref(w, refs[i - 1]);
  flat_push_word(w, (uint32_t)count);
  return flat_here(w);
}

size_t satu_field_position(satu_table table, int slot, size_t bytes) {
  const size_t offset = slot < table.slots ? satu_read_u16(table.reader->data + table.vtable, (size_t)slot + 2) : 0;
  return offset > 0 && table.start + offset + bytes <= table.reader->size ? table.start + offset : 0;
}

// False if the field is absent.
static bool flat_find_value(satu_table old, int slot, char kind, const satu_flat_field *fields, size_t count,
                            int64_t *value) {
  for (size_t i = 0; i < count; i++) {
    *value = fields[i].value;
    if (fields[i].slot == slot) return kind != 'o' || *value != 0;
  }
  const size_t bytes = kind == 'o' ? 4 : (size_t)(kind - '0'), at = satu_field_position(old, slot, bytes);
  *value = 0;
  if (at > 0) memcpy(value, old.reader->data + at, bytes);
  if (kind == 'o') *value += (int64_t)at;
  return at > 0;
}

satu_ref satu_write_table(satu_flat_writer *w, const char *layout, satu_table old, const satu_flat_field *fields,
                          size_t count) {
  int slots = (int)strlen(layout);
  for (int slot = slots; slot < old.slots && w->status == SATU_OK; slot++)
    if (satu_field_position(old, slot, 1) > 0)
      w->status =
          satu_fail(w->err, SATU_UNSUPPORTED, "a table that must change has field %d, from a later schema", slot);
  flat_push(w, NULL, 0, 4);
  const satu_ref end = flat_here(w);
  satu_ref places[FLAT_MOST_SLOTS] = {0};
  for (int slot = 0; slot < slots; slot++) {
    int64_t value;
    if (!flat_find_value(old, slot, layout[slot], fields, count, &value)) continue;
    if (layout[slot] == 'o')
      flat_push_ref(w, value);
    else
      flat_push(w, &value, (size_t)(layout[slot] - '0'), (size_t)(layout[slot] - '0'));
    places[slot] = flat_here(w);
  }
  while (slots > 0 && places[slots - 1] == 0) slots--;
  uint16_t vtable[2 + FLAT_MOST_SLOTS] = {(uint16_t)(4 + 2 * slots)};
  flat_push_word(w, vtable[0]); // The vtable lies straight before the table.
  const satu_ref table = flat_here(w);
  vtable[1] = (uint16_t)(end - table);
  for (int slot = 0; slot < slots; slot++) vtable[2 + slot] = places[slot] ? (uint16_t)(places[slot] - table) : 0;
  flat_push(w, vtable, vtable[0], 2);
  return table;
}

satu_piece satu_write_root(satu_flat_writer *w, satu_ref root, const char identifier[4]) {
  flat_push(w, NULL, satu_round_up(w->used + 8, SATU_ALIGNMENT) - w->used - 8, 1);
  flat_push(w, identifier, 4, 4);
  flat_push_ref(w, root);
  return w->status == SATU_OK ? (satu_piece){flat_front(w), w->used} : (satu_piece){0};
}

satu_status satu_join_pieces(satu_region *region, const satu_piece *pieces, size_t count, satu_piece *joined,
                             satu_error *err) {
  size_t size = 0;
  for (size_t i = 0; i < count; i++) size += pieces[i].size;
  uint8_t *at = SATU_TAKE(region, uint8_t, size);
  if (!at) return satu_no_memory(err);
  *joined = (satu_piece){.data = at, .size = size};
  for (size_t i = 0; i < count; at += pieces[i++].size)
    if (pieces[i].size > 0) memcpy(at, pieces[i].data, pieces[i].size);
  return SATU_OK;
}
