// Attributes, items and slices.
#include "text/template/builtins.h"

#ifndef SATU_CORE_ONLY

#include "text/template/syntax.h"
#include "text/template/unicode.h"

// The methods that would change a value. To a template they are undefined, even where a dict has such a key.
static bool jinja_is_mutator(jinja_value v, jinja_value name) {
  static const jinja_builtin of_dicts[] = {{"clear"}, {"pop"}, {"popitem"}, {"setdefault"}, {"update"}, {NULL}};
  return v.kind == JINJA_DICT && satu_jinja_find_builtin(of_dicts, name);
}

// What Python's getattr finds, or an absent value.
static jinja_value jinja_own_attribute(jinja_engine *e, jinja_value v, jinja_value name) {
  jinja_charge(e, v.kind == JINJA_STRING ? 4 : 1);
  const jinja_builtin *method = satu_jinja_find_method(v, name);
  if (method) return satu_jinja_function_value(e, method, v);
  if (v.kind == JINJA_NAMESPACE) return satu_jinja_dict_get(e, *v.cell, name);
  if (v.kind == JINJA_LOOP) return satu_jinja_loop_attribute(e, v.loop, name);
  return jinja_is_mutator(v, name) ? jinja_undefined(name) : jinja_absent();
}

// What Python's v[key] finds, or an absent value.
static jinja_value jinja_own_item(jinja_engine *e, jinja_value v, jinja_value key) {
  if (v.kind == JINJA_DICT && key.kind != JINJA_LIST && key.kind != JINJA_DICT) return satu_jinja_dict_get(e, v, key);
  if (!jinja_is_indexed(v) || !jinja_is_whole(key)) return jinja_absent();
  if (v.kind != JINJA_STRING) {
    const int64_t index = key.integer < 0 ? key.integer + v.size : key.integer;
    return index >= 0 && index < v.size ? v.items[index] : jinja_absent();
  }
  const size_t start = satu_jinja_character_offset(e, v, key.integer);
  if (start >= v.size) return jinja_absent();
  size_t end = start;
  satu_jinja_next_character(v, &end);
  return satu_jinja_part(v, start, end);
}

jinja_value satu_jinja_attribute(jinja_engine *e, jinja_value v, jinja_value name) {
  satu_jinja_check_defined(e, v);
  const jinja_value found = jinja_own_attribute(e, v, name);
  return found.kind != JINJA_ABSENT ? found : jinja_or(jinja_own_item(e, v, name), jinja_undefined(name));
}

jinja_value satu_jinja_item(jinja_engine *e, jinja_value v, jinja_value key) {
  satu_jinja_check_defined(e, v);
  jinja_value found = jinja_own_item(e, v, key);
  if (found.kind == JINJA_ABSENT && key.kind == JINJA_STRING) found = jinja_own_attribute(e, v, key);
  return jinja_or(found, jinja_undefined(key));
}

void satu_jinja_set_attribute(jinja_engine *e, jinja_value space, jinja_value name, jinja_value value) {
  if (space.kind != JINJA_NAMESPACE) satu_jinja_wrong_type(e, space, "a namespace to set an attribute of");
  if (name.kind == JINJA_STRING && name.size && name.text[0] == '_')
    jinja_raise(e, "a namespace's attribute may not start with an underscore, as '%.*s' does", JINJA_SHOWN(name));
  satu_jinja_dict_set(e, space.cell, name, value);
}

// A bound of a slice, counted from the start and brought between `lowest` and `lowest + count`.
static int64_t jinja_slice_bound(jinja_engine *e, jinja_value bound, int64_t omitted, int64_t lowest, int64_t count) {
  if (!jinja_is_given(bound)) return omitted;
  const int64_t index = satu_jinja_need_integer(e, bound) + (bound.integer < 0 ? count : 0);
  return index < lowest ? lowest : index > lowest + count ? lowest + count : index;
}

static size_t jinja_slice_offset(jinja_engine *e, jinja_value string, jinja_value bound, size_t omitted) {
  if (!jinja_is_given(bound)) return omitted;
  const size_t offset = satu_jinja_character_offset(e, string, satu_jinja_need_integer(e, bound));
  return offset != SIZE_MAX ? offset : bound.integer < 0 ? 0 : string.size;
}

static jinja_value jinja_slice_without_step(jinja_engine *e, jinja_value v, jinja_value start, jinja_value stop) {
  const bool string = v.kind == JINJA_STRING;
  const size_t from = string ? jinja_slice_offset(e, v, start, 0) : (size_t)jinja_slice_bound(e, start, 0, 0, v.size);
  const size_t to =
      string ? jinja_slice_offset(e, v, stop, v.size) : (size_t)jinja_slice_bound(e, stop, v.size, 0, v.size);
  return satu_jinja_part(v, from, to < from ? from : to);
}

jinja_value satu_jinja_slice(jinja_engine *e, jinja_value v, jinja_value start, jinja_value stop, jinja_value step) {
  if (!jinja_is_indexed(v)) satu_jinja_wrong_type(e, v, "a string or a list to slice");
  const int64_t stride = jinja_is_given(step) ? satu_jinja_need_integer(e, step) : 1;
  if (stride == 0) jinja_raise(e, "a slice's step cannot be zero");
  if (stride == 1) return jinja_slice_without_step(e, v, start, stop);
  const jinja_value items = satu_jinja_list_of(e, v);
  const int64_t count = items.size, lowest = stride < 0 ? -1 : 0;
  const int64_t first = jinja_slice_bound(e, start, stride < 0 ? count - 1 : 0, lowest, count);
  const int64_t distance = jinja_slice_bound(e, stop, stride < 0 ? -1 : count, lowest, count) - first;
  const int64_t taken =
      distance != 0 && (distance < 0) == (stride < 0) ? 1 + (distance + (stride < 0 ? 1 : -1)) / stride : 0;
  jinja_value slice = satu_jinja_part(v, 0, 0);
  jinja_charge(e, (uint64_t)taken);
  for (int64_t i = 0; i < taken; i++) {
    const size_t at = (size_t)(first + i * stride);
    slice = satu_jinja_extend(e, slice, v.kind == JINJA_STRING ? items.items[at] : satu_jinja_part(items, at, at + 1));
  }
  return slice;
}

#endif
