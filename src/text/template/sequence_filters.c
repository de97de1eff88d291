// The filters that go through the items of a list, a dict or a string.
#include "text/template/builtins.h"

#ifndef SATU_CORE_ONLY

#include "text/template/print.h"
#include "text/template/unicode.h"

// Follows a path such as "function.name" or "calls.0". The fallback, if given, replaces what is undefined on the way.
static jinja_value jinja_follow(jinja_engine *e, jinja_value v, jinja_value path, jinja_value fallback) {
  for (bool more = jinja_is_given(path); more;) {
    jinja_value key = path;
    more = false;
    if (path.kind == JINJA_STRING) {
      const size_t dot = satu_jinja_find(e, path, jinja_word("."), 0);
      more = dot != SIZE_MAX;
      key = satu_jinja_part(path, 0, more ? dot : path.size);
      if (more) path = satu_jinja_part(path, dot + 1, path.size);
      if (key.size && satu_jinja_digit_value(key.text[0]) < 10)
        key = jinja_or(satu_jinja_parse_integer(e, key, 10), key);
    }
    v = satu_jinja_item(e, v, key);
    if (v.kind == JINJA_UNDEFINED && jinja_is_given(fallback)) v = fallback;
  }
  return v;
}

// What each item is ordered or compared by.
static jinja_value jinja_keys_of(jinja_engine *e, jinja_value items, jinja_value path, jinja_value case_sensitive) {
  jinja_value keys = jinja_empty(JINJA_LIST);
  for (size_t i = 0; i < items.size; i++) {
    const jinja_value key = jinja_follow(e, items.items[i], path, jinja_absent());
    satu_jinja_append(e, &keys,
                      key.kind == JINJA_STRING && !satu_jinja_truth(case_sensitive)
                          ? satu_jinja_change_case(e, key, JINJA_LOWER)
                          : key);
  }
  return keys;
}

static jinja_value jinja_filter_length(jinja_engine *e, const jinja_call *call) {
  return jinja_integer((int64_t)satu_jinja_length(e, call->self));
}
static jinja_value jinja_filter_list(jinja_engine *e, const jinja_call *call) {
  return satu_jinja_list_of(e, call->self);
}

static jinja_value jinja_filter_first(jinja_engine *e, const jinja_call *call) {
  if (call->self.kind == JINJA_STRING) return satu_jinja_item(e, call->self, jinja_integer(0));
  const jinja_value items = satu_jinja_list_of(e, call->self);
  if (!items.size) return jinja_undefined(jinja_word("first"));
  if (call->self.kind == JINJA_GENERATOR) *call->self.cell = satu_jinja_part(items, 1, items.size);
  return items.items[0];
}

static jinja_value jinja_filter_last(jinja_engine *e, const jinja_call *call) {
  if (call->self.kind == JINJA_GENERATOR) satu_jinja_wrong_type(e, call->self, "a list");
  return satu_jinja_item(e, call->self.kind == JINJA_STRING ? call->self : satu_jinja_list_of(e, call->self),
                         jinja_integer(-1));
}

static jinja_value jinja_filter_reverse(jinja_engine *e, const jinja_call *call) {
  const jinja_value v = call->self;
  const jinja_value reversed = satu_jinja_slice(e, v.kind == JINJA_STRING ? v : satu_jinja_list_of(e, v), jinja_none(),
                                                jinja_none(), jinja_integer(-1));
  return v.kind == JINJA_STRING || v.kind == JINJA_GENERATOR ? reversed
                                                             : satu_jinja_boxed(e, JINJA_GENERATOR, reversed);
}

static jinja_value jinja_filter_items(jinja_engine *e, const jinja_call *call) {
  const jinja_value dict = call->self.kind == JINJA_UNDEFINED ? jinja_empty(JINJA_DICT) : call->self;
  if (dict.kind != JINJA_DICT) satu_jinja_wrong_type(e, dict, "a dict");
  return satu_jinja_boxed(e, JINJA_GENERATOR, satu_jinja_dict_list(e, dict, JINJA_PAIRS));
}

static jinja_value jinja_filter_join(jinja_engine *e, const jinja_call *call) {
  const jinja_value items = satu_jinja_list_of(e, call->self),
                    separator = satu_jinja_str(e, jinja_or(call->arg[0], jinja_word("")));
  const size_t start = e->written;
  jinja_charge(e, items.size);
  for (size_t i = 0; i < items.size; i++) {
    if (i) satu_jinja_write_str(e, separator);
    satu_jinja_write_str(e, jinja_follow(e, items.items[i], call->arg[1], jinja_absent()));
  }
  return satu_jinja_cut(e, start);
}

// Several attributes, with commas between them, are compared in turn.
static jinja_value jinja_filter_sort(jinja_engine *e, const jinja_call *call) {
  const jinja_value items = satu_jinja_list_of(e, call->self);
  jinja_value keys = jinja_empty(JINJA_LIST), paths = call->arg[2];
  for (size_t i = 0; i < items.size; i++) satu_jinja_append(e, &keys, jinja_empty(JINJA_LIST));
  for (size_t comma = 0; comma != SIZE_MAX;) {
    comma = paths.kind == JINJA_STRING ? satu_jinja_find(e, paths, jinja_word(","), 0) : SIZE_MAX;
    const jinja_value column =
        jinja_keys_of(e, items, comma == SIZE_MAX ? paths : satu_jinja_part(paths, 0, comma), call->arg[1]);
    for (size_t i = 0; i < items.size; i++) satu_jinja_append(e, &keys.cell[i], column.items[i]);
    if (comma != SIZE_MAX) paths = satu_jinja_part(paths, comma + 1, paths.size);
  }
  return satu_jinja_sorted(e, items, keys, satu_jinja_truth(call->arg[0]));
}

static jinja_value jinja_filter_dictsort(jinja_engine *e, const jinja_call *call) {
  if (call->self.kind != JINJA_DICT) satu_jinja_wrong_type(e, call->self, "a dict");
  const jinja_value by = satu_jinja_need_string(e, jinja_or(call->arg[1], jinja_word("key"))),
                    pairs = satu_jinja_dict_list(e, call->self, JINJA_PAIRS);
  if (!jinja_spells(by, "key") && !jinja_spells(by, "value")) jinja_raise(e, "'dictsort' sorts by 'key' or by 'value'");
  return satu_jinja_sorted(e, pairs, jinja_keys_of(e, pairs, jinja_integer(jinja_spells(by, "value")), call->arg[0]),
                           satu_jinja_truth(call->arg[2]));
}

static jinja_value jinja_filter_unique(jinja_engine *e, const jinja_call *call) {
  const jinja_value items = satu_jinja_list_of(e, call->self),
                    keys = jinja_keys_of(e, items, call->arg[1], call->arg[0]);
  jinja_value seen = jinja_empty(JINJA_DICT);
  for (size_t i = 0; i < items.size; i++)
    if (satu_jinja_dict_get(e, seen, keys.items[i]).kind == JINJA_ABSENT)
      satu_jinja_dict_set(e, &seen, keys.items[i], items.items[i]);
  return satu_jinja_boxed(e, JINJA_GENERATOR, satu_jinja_dict_list(e, seen, JINJA_VALUES));
}

static jinja_value jinja_filter_extreme(jinja_engine *e, const jinja_call *call) {
  const jinja_value items = satu_jinja_list_of(e, call->self),
                    keys = jinja_keys_of(e, items, call->arg[1], call->arg[0]);
  size_t best = 0;
  for (size_t i = 1; i < items.size; i++)
    if (satu_jinja_compare(e, (jinja_operator)call->variant, keys.items[i], keys.items[best])) best = i;
  return items.size ? items.items[best] : jinja_undefined(jinja_word(call->variant == JINJA_LESS ? "min" : "max"));
}

static jinja_value jinja_filter_sum(jinja_engine *e, const jinja_call *call) {
  const jinja_value items = satu_jinja_list_of(e, call->self);
  jinja_value sum = jinja_or(call->arg[1], jinja_integer(0));
  if (sum.kind == JINJA_STRING) jinja_raise(e, "'sum' does not add strings");
  jinja_charge(e, items.size);
  for (size_t i = 0; i < items.size; i++)
    sum = satu_jinja_operate(e, JINJA_ADD, sum, jinja_follow(e, items.items[i], call->arg[0], jinja_absent()));
  return sum;
}

static jinja_value jinja_filter_batch(jinja_engine *e, const jinja_call *call) {
  const jinja_value items = satu_jinja_list_of(e, call->self);
  const int64_t size = satu_jinja_need_integer(e, call->arg[0]);
  if (size <= 0) jinja_refuse(e, "'batch' with a size below 1 is not supported");
  jinja_value batches = jinja_empty(JINJA_LIST);
  for (int64_t at = 0; at < items.size; at += size) {
    jinja_value batch = satu_jinja_part(items, (size_t)at, size < items.size - at ? (size_t)(at + size) : items.size);
    while (jinja_is_given(call->arg[1]) && batch.size < size) satu_jinja_append(e, &batch, call->arg[1]);
    satu_jinja_append(e, &batches, batch);
  }
  return satu_jinja_boxed(e, JINJA_GENERATOR, batches);
}

// Takes the first of the positional arguments, or gives an absent value.
static jinja_value jinja_shift(jinja_arguments *arguments) {
  const jinja_value all = arguments->positional;
  if (all.size) arguments->positional = satu_jinja_part(all, 1, all.size);
  return all.size ? all.items[0] : jinja_absent();
}

// These filters take none, and anything else that is false, as empty.
static jinja_value jinja_items_if_true(jinja_engine *e, jinja_value v) {
  return satu_jinja_truth(v) ? satu_jinja_list_of(e, v) : jinja_empty(JINJA_LIST);
}

static jinja_value jinja_filter_map(jinja_engine *e, const jinja_call *call) {
  const jinja_value items = jinja_items_if_true(e, call->self);
  jinja_arguments rest = call->rest;
  const jinja_value name = jinja_shift(&rest), path = satu_jinja_dict_get(e, rest.keywords, jinja_word("attribute"));
  const jinja_value fallback = satu_jinja_dict_get(e, rest.keywords, jinja_word("default"));
  jinja_value results = jinja_empty(JINJA_LIST);
  const jinja_builtin *filter = NULL;
  jinja_charge(e, 10);
  if (items.size && (name.kind != JINJA_ABSENT || path.kind == JINJA_ABSENT))
    filter = satu_jinja_need_builtin(e, satu_jinja_find_filter(satu_jinja_need_string(e, name)), "filter", name);
  for (size_t i = 0; i < items.size; i++)
    satu_jinja_append(e, &results,
                      filter ? satu_jinja_call_builtin(e, filter, items.items[i], &rest)
                             : jinja_follow(e, items.items[i], path, fallback));
  return satu_jinja_boxed(e, JINJA_GENERATOR, results);
}

enum { JINJA_REJECTS = 1, JINJA_BY_ATTRIBUTE = 2 };

static jinja_value jinja_filter_select(jinja_engine *e, const jinja_call *call) {
  const jinja_value items = jinja_items_if_true(e, call->self);
  jinja_arguments rest = call->rest;
  const jinja_value path = call->variant & JINJA_BY_ATTRIBUTE ? jinja_shift(&rest) : jinja_none(),
                    name = jinja_shift(&rest);
  if (items.size && path.kind == JINJA_ABSENT) jinja_raise(e, "the name of the attribute is missing");
  const jinja_builtin *test = NULL;
  if (items.size && name.kind != JINJA_ABSENT)
    test = satu_jinja_need_builtin(e, jinja_find_test(satu_jinja_need_string(e, name)), "test", name);
  jinja_value kept = jinja_empty(JINJA_LIST);
  jinja_charge(e, 10 + (uint64_t)items.size);
  for (size_t i = 0; i < items.size; i++) {
    const jinja_value v = jinja_follow(e, items.items[i], path, jinja_absent());
    if (satu_jinja_truth(test ? satu_jinja_call_builtin(e, test, v, &rest) : v) != (call->variant & JINJA_REJECTS))
      satu_jinja_append(e, &kept, items.items[i]);
  }
  return satu_jinja_boxed(e, JINJA_GENERATOR, kept);
}

const jinja_builtin satu_jinja_sequence_filters[] = {
    {"length", jinja_filter_length},
    {"count", jinja_filter_length},
    {"list", jinja_filter_list},
    {"first", jinja_filter_first},
    {"last", jinja_filter_last},
    {"reverse", jinja_filter_reverse},
    {"items", jinja_filter_items},
    {"join", jinja_filter_join, {"d", "attribute"}},
    {"sort", jinja_filter_sort, {"reverse", "case_sensitive", "attribute"}},
    {"dictsort", jinja_filter_dictsort, {"case_sensitive", "by", "reverse"}},
    {"unique", jinja_filter_unique, {"case_sensitive", "attribute"}},
    {"min", jinja_filter_extreme, {"case_sensitive", "attribute"}, .variant = JINJA_LESS},
    {"max", jinja_filter_extreme, {"case_sensitive", "attribute"}, .variant = JINJA_GREATER},
    {"sum", jinja_filter_sum, {"attribute", "start"}},
    {"batch", jinja_filter_batch, {"linecount", "fill_with"}, .required = 1},
    {"map", jinja_filter_map, .variadic = true},
    {"select", jinja_filter_select, .variadic = true},
    {"reject", jinja_filter_select, .variant = JINJA_REJECTS, .variadic = true},
    {"selectattr", jinja_filter_select, .variant = JINJA_BY_ATTRIBUTE, .variadic = true},
    {"rejectattr", jinja_filter_select, .variant = JINJA_REJECTS | JINJA_BY_ATTRIBUTE, .variadic = true},
    {NULL},
};

#endif
