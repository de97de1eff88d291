#include "text/template/value.h"

#ifndef SATU_CORE_ONLY

#include "text/template/syntax.h"
#include "text/template/unicode.h"

// Lies just before the bytes or items of a growable value.
typedef struct {
  uint64_t used, capacity;
} jinja_block;

static size_t jinja_unit_size(jinja_value v) {
  return v.kind == JINJA_STRING ? 1 : v.kind == JINJA_DICT ? 2 * sizeof(jinja_value) : sizeof(jinja_value);
}

jinja_value satu_jinja_part(jinja_value whole, size_t start, size_t end) {
  whole.text += start * jinja_unit_size(whole);
  whole.size = (uint32_t)(end - start);
  whole.growable = whole.growable && start == 0;
  return whole;
}

jinja_value satu_jinja_cut(jinja_engine *e, size_t start) {
  const size_t size = e->written - start;
  if (size == 0) return jinja_word("");
  e->written = start;
  return jinja_string(memcpy(satu_jinja_allocate(e, size), (const char *)e->output->data + start, size), size);
}

// Values that share a block differ only in how much of it they cover. So the one that covers all that is used can grow
// in place, and the others do not see it.
jinja_value satu_jinja_extend(jinja_engine *e, jinja_value left, jinja_value right) {
  if (right.size == 0) return left;
  const uint64_t unit = jinja_unit_size(left), had = left.size * unit, added = right.size * unit;
  if (left.kind == JINJA_STRING) satu_jinja_check_text_size(e, had + added);
  jinja_block *block = left.growable ? (jinja_block *)left.cell - 1 : NULL;
  if (!block || block->used != had || had + added > block->capacity) {
    const uint64_t capacity = had + added + (block && block->used == had ? had : 0);
    block = satu_jinja_allocate(e, sizeof *block + capacity);
    block->capacity = capacity;
    left.text = memcpy(block + 1, left.text, had);
    left.growable = true;
  }
  memcpy((char *)(block + 1) + had, right.text, added);
  block->used = had + added;
  left.size += right.size;
  return left;
}

void satu_jinja_append(jinja_engine *e, jinja_value *list, jinja_value item) {
  jinja_charge(e, 1);
  *list = satu_jinja_extend(e, *list, (jinja_value){.kind = JINJA_LIST, .size = 1, .items = &item});
}

jinja_value satu_jinja_tuple(jinja_engine *e, const jinja_value *items, size_t count) {
  return satu_jinja_extend(e, jinja_empty(JINJA_TUPLE),
                           (jinja_value){.kind = JINJA_TUPLE, .size = (uint32_t)count, .items = items});
}

jinja_value satu_jinja_boxed(jinja_engine *e, jinja_kind kind, jinja_value content) {
  jinja_value *cell = JINJA_NEW(e, jinja_value);
  *cell = content;
  return (jinja_value){.kind = kind, .cell = cell};
}

static jinja_value *jinja_dict_find(jinja_engine *e, jinja_value dict, jinja_value key) {
  jinja_charge(e, 1 + dict.size / 4);
  for (jinja_value *pair = dict.cell; pair < dict.cell + 2 * dict.size; pair += 2)
    if ((key.kind != JINJA_STRING || key.size == pair->size) && satu_jinja_equal(e, *pair, key)) return pair + 1;
  return NULL;
}

jinja_value satu_jinja_dict_get(jinja_engine *e, jinja_value dict, jinja_value key) {
  if (key.kind == JINJA_LIST || key.kind == JINJA_DICT) satu_jinja_wrong_type(e, key, "a key");
  const jinja_value *found = jinja_dict_find(e, dict, key);
  return found ? *found : jinja_absent();
}

void satu_jinja_dict_set(jinja_engine *e, jinja_value *dict, jinja_value key, jinja_value value) {
  if (key.kind == JINJA_LIST || key.kind == JINJA_DICT) satu_jinja_wrong_type(e, key, "a key");
  jinja_value *found = jinja_dict_find(e, *dict, key);
  if (found)
    *found = value;
  else
    *dict =
        satu_jinja_extend(e, *dict, (jinja_value){.kind = JINJA_DICT, .size = 1, .items = (jinja_value[]){key, value}});
}

jinja_value satu_jinja_dict_list(jinja_engine *e, jinja_value dict, jinja_view view) {
  jinja_value list = jinja_empty(JINJA_LIST);
  for (const jinja_value *pair = dict.items; pair < dict.items + 2 * dict.size; pair += 2)
    satu_jinja_append(e, &list,
                      view == JINJA_PAIRS ? (jinja_value){.kind = JINJA_TUPLE, .size = 2, .items = pair} : pair[view]);
  return list;
}

const char *satu_jinja_type_name(jinja_value v) {
  static const char *const names[] = {
      [JINJA_ABSENT] = "nothing",
      [JINJA_UNDEFINED] = "an undefined value",
      [JINJA_NONE] = "none",
      [JINJA_BOOL] = "a boolean",
      [JINJA_INTEGER] = "an integer",
      [JINJA_FLOAT] = "a float",
      [JINJA_LONG_INTEGER] = "an integer beyond 64 bits",
      [JINJA_STRING] = "a string",
      [JINJA_LIST] = "a list",
      [JINJA_TUPLE] = "a tuple",
      [JINJA_RANGE] = "a range",
      [JINJA_VIEW] = "a view of a dict",
      [JINJA_DICT] = "a dict",
      [JINJA_GENERATOR] = "a generator",
      [JINJA_NAMESPACE] = "a namespace",
      [JINJA_LOOP] = "a loop",
      [JINJA_MACRO] = "a macro",
      [JINJA_FUNCTION] = "a function",
  };
  return names[v.kind];
}

void satu_jinja_check_defined(jinja_engine *e, jinja_value v) {
  if (v.kind == JINJA_UNDEFINED) jinja_raise(e, "'%.*s' is undefined", JINJA_SHOWN(v));
}

void satu_jinja_wrong_type(jinja_engine *e, jinja_value v, const char *expected) {
  satu_jinja_check_defined(e, v);
  jinja_raise(e, "expected %s, but got %s", expected, satu_jinja_type_name(v));
}

int64_t satu_jinja_need_integer(jinja_engine *e, jinja_value v) {
  if (!jinja_is_whole(v)) satu_jinja_wrong_type(e, v, "an integer");
  return v.integer;
}

jinja_value satu_jinja_need_string(jinja_engine *e, jinja_value v) {
  if (v.kind != JINJA_STRING) satu_jinja_wrong_type(e, v, "a string");
  return v;
}

bool satu_jinja_truth(jinja_value v) {
  if (v.kind <= JINJA_NONE) return false;
  if (jinja_is_number(v)) return jinja_real(v) != 0;
  return v.kind > JINJA_DICT || v.size > 0;
}

size_t satu_jinja_length(jinja_engine *e, jinja_value v) {
  if (v.kind == JINJA_UNDEFINED) return 0;
  if (v.kind == JINJA_STRING) return satu_jinja_count_characters(e, v);
  if (v.kind == JINJA_LOOP) return (size_t)satu_jinja_loop_attribute(e, v.loop, jinja_word("length")).integer;
  if (!jinja_has_items(v) && v.kind != JINJA_DICT) satu_jinja_wrong_type(e, v, "something with a length");
  return v.size;
}

jinja_value satu_jinja_list_of(jinja_engine *e, jinja_value iterable) {
  jinja_value list = jinja_empty(JINJA_LIST);
  switch (iterable.kind) {
    case JINJA_UNDEFINED: return list;
    case JINJA_DICT: return satu_jinja_dict_list(e, iterable, JINJA_KEYS);
    case JINJA_GENERATOR:
      list = *iterable.cell;
      *iterable.cell = jinja_empty(JINJA_LIST);
      return list;
    case JINJA_STRING:
      for (size_t at = 0; at < iterable.size;) {
        const size_t start = at;
        satu_jinja_next_character(iterable, &at);
        satu_jinja_append(e, &list, jinja_string(iterable.text + start, at - start));
      }
      return list;
    default:
      if (!jinja_has_items(iterable)) satu_jinja_wrong_type(e, iterable, "something to iterate over");
      iterable.kind = JINJA_LIST;
      return iterable;
  }
}

// How many items at the start of two sequences are equal.
static size_t jinja_common_items(jinja_engine *e, jinja_value a, jinja_value b) {
  size_t i = 0;
  jinja_enter(e);
  while (i < a.size && i < b.size && satu_jinja_equal(e, a.items[i], b.items[i])) i++;
  jinja_leave(e);
  return i;
}

static bool jinja_equal_dicts(jinja_engine *e, jinja_value a, jinja_value b) {
  bool equal = a.size == b.size;
  jinja_enter(e);
  for (size_t i = 0; equal && i < a.size; i++)
    equal = satu_jinja_equal(e, a.items[2 * i + 1], satu_jinja_dict_get(e, b, a.items[2 * i]));
  jinja_leave(e);
  return equal;
}

bool satu_jinja_equal(jinja_engine *e, jinja_value a, jinja_value b) {
  jinja_charge(e, 1);
  if (jinja_is_number(a) && jinja_is_number(b)) return satu_jinja_order(e, a, b) == 0;
  if (a.kind != b.kind) return false;
  if (a.kind <= JINJA_NONE) return true;
  if (a.size != b.size) return false;
  if (a.text == b.text) return true;
  if (a.kind == JINJA_STRING || a.kind == JINJA_LONG_INTEGER) {
    jinja_charge(e, a.size / (8 * JINJA_BYTES_PER_STEP));
    return memcmp(a.text, b.text, a.size) == 0;
  }
  return a.kind == JINJA_DICT ? jinja_equal_dicts(e, a, b)
                              : jinja_has_items(a) && jinja_common_items(e, a, b) == a.size;
}

#define JINJA_SIGN(a, b) (((a) > (b)) - ((a) < (b)))

int satu_jinja_order(jinja_engine *e, jinja_value a, jinja_value b) {
  if (jinja_is_whole(a) && jinja_is_whole(b)) return JINJA_SIGN(a.integer, b.integer);
  if (jinja_is_number(a) && jinja_is_number(b)) {
    const double x = jinja_real(a), y = jinja_real(b);
    return x == y ? 0 : x < y ? -1 : x > y ? 1 : JINJA_UNORDERED;
  }
  if (a.kind == JINJA_STRING && b.kind == JINJA_STRING) { // UTF-8 sorts as its code points do.
    const size_t common = a.size < b.size ? a.size : b.size;
    jinja_charge_bytes(e, common);
    const int order = memcmp(a.text, b.text, common);
    return order ? JINJA_SIGN(order, 0) : JINJA_SIGN(a.size, b.size);
  }
  if (a.kind == b.kind && (a.kind == JINJA_LIST || a.kind == JINJA_TUPLE)) {
    const size_t i = jinja_common_items(e, a, b);
    jinja_enter(e);
    const int order =
        i < a.size && i < b.size ? satu_jinja_order(e, a.items[i], b.items[i]) : JINJA_SIGN(a.size, b.size);
    jinja_leave(e);
    return order;
  }
  satu_jinja_check_defined(e, a);
  satu_jinja_check_defined(e, b);
  jinja_raise(e, "%s and %s have no order", satu_jinja_type_name(a), satu_jinja_type_name(b));
}

// Merges ever longer runs of indices.
jinja_value satu_jinja_sorted(jinja_engine *e, jinja_value items, jinja_value keys, bool reverse) {
  const size_t count = items.size;
  uint32_t *from = satu_jinja_allocate(e, count * sizeof *from), *to = satu_jinja_allocate(e, count * sizeof *to);
  for (uint32_t i = 0; i < count; i++) from[i] = i;
  for (size_t run = 1; run < count; run *= 2) {
    jinja_charge(e, 2 * count);
    for (size_t start = 0; start < count; start += 2 * run) {
      const size_t middle = start + run < count ? start + run : count,
                   end = middle + run < count ? middle + run : count;
      for (size_t i = start, left = start, right = middle; i < end; i++) {
        const bool take_right =
            left == middle ||
            (right < end && satu_jinja_order(e, keys.items[from[right]], keys.items[from[left]]) == (reverse ? 1 : -1));
        to[i] = from[take_right ? right++ : left++];
      }
    }
    uint32_t *const merged = to;
    to = from;
    from = merged;
  }
  jinja_value sorted = jinja_empty(JINJA_LIST);
  for (size_t i = 0; i < count; i++) satu_jinja_append(e, &sorted, items.items[from[i]]);
  return sorted;
}

#endif
