// The global functions of Jinja, and those that transformers adds.
#include "text/template/builtins.h"

#ifndef SATU_CORE_ONLY

#include "os/clock.h"
#include "text/template/print.h"

enum { JINJA_MOST_RANGE = 100000 }; // As in Jinja's sandbox.

static jinja_value jinja_counted(jinja_engine *e, int64_t start, int64_t step, size_t count) {
  jinja_value *items = satu_jinja_allocate(e, count * sizeof *items);
  for (size_t i = 0; i < count; i++) items[i] = jinja_integer((int64_t)((uint64_t)start + i * (uint64_t)step));
  return (jinja_value){.kind = JINJA_RANGE, .size = (uint32_t)count, .items = items};
}

static jinja_value jinja_function_range(jinja_engine *e, const jinja_call *call) {
  const bool from_zero = call->arg[1].kind == JINJA_ABSENT;
  const int64_t start = from_zero ? 0 : satu_jinja_need_integer(e, call->arg[0]),
                stop = satu_jinja_need_integer(e, call->arg[!from_zero]);
  const int64_t step = satu_jinja_need_integer(e, jinja_or(call->arg[2], jinja_integer(1)));
  if (step == 0) jinja_raise(e, "a range's step cannot be zero");
  if (step > 0 ? start >= stop : start <= stop) return jinja_empty(JINJA_RANGE);
  const uint64_t distance = step > 0 ? (uint64_t)stop - (uint64_t)start : (uint64_t)start - (uint64_t)stop;
  const uint64_t last = (distance - 1) / (step > 0 ? (uint64_t)step : 0 - (uint64_t)step);
  if (last >= JINJA_MOST_RANGE)
    satu_jinja_stop(e, SATU_NO_MEMORY, "a range passes the limit of %d items", JINJA_MOST_RANGE);
  if (step != 1 || start < 0 || stop > JINJA_MOST_RANGE) return jinja_counted(e, start, step, (size_t)last + 1);
  if ((size_t)stop > e->natural_count) {
    e->natural_count = 2 * (size_t)stop;
    e->naturals = jinja_counted(e, 0, 1, e->natural_count).items;
  }
  return (jinja_value){.kind = JINJA_RANGE, .size = (uint32_t)(stop - start), .items = e->naturals + start};
}

// The pairs that dict(...) and namespace(...) are given: a dict or a list of pairs, and then the named arguments.
static jinja_value jinja_given_pairs(jinja_engine *e, const jinja_call *call) {
  if (call->rest.positional.size) jinja_raise(e, "expected at most one positional argument");
  const jinja_value first = jinja_or(call->arg[0], jinja_empty(JINJA_DICT));
  satu_jinja_check_defined(e, first);
  const jinja_value pairs =
      first.kind == JINJA_DICT ? satu_jinja_dict_list(e, first, JINJA_PAIRS) : satu_jinja_list_of(e, first);
  return satu_jinja_extend(e, pairs, satu_jinja_dict_list(e, call->rest.keywords, JINJA_PAIRS));
}

static jinja_value jinja_function_collect(jinja_engine *e, const jinja_call *call) {
  const jinja_value pairs = jinja_given_pairs(e, call);
  jinja_value all = call->variant == JINJA_DICT ? jinja_empty(JINJA_DICT)
                                                : satu_jinja_boxed(e, JINJA_NAMESPACE, jinja_empty(JINJA_DICT));
  for (size_t i = 0; i < pairs.size; i++) {
    const jinja_value pair = satu_jinja_list_of(e, pairs.items[i]);
    if (pair.size != 2) jinja_raise(e, "expected pairs of a key and a value");
    if (all.kind == JINJA_DICT)
      satu_jinja_dict_set(e, &all, pair.items[0], pair.items[1]);
    else
      satu_jinja_set_attribute(e, all, pair.items[0], pair.items[1]);
  }
  return all;
}

static jinja_value jinja_function_raise(jinja_engine *e, const jinja_call *call) {
  const jinja_value message = satu_jinja_str(e, call->arg[0]);
  jinja_raise(e, "%.*s", JINJA_SHOWN(message));
}

static jinja_value jinja_function_now(jinja_engine *e, const jinja_call *call) {
  enum { CAPACITY = 1024 };
  jinja_charge(e, 1000);
  // A space at the end tells an empty date from one that does not fit.
  const jinja_value format = satu_jinja_extend(e, satu_jinja_need_string(e, call->arg[0]), jinja_string(" ", 2));
  char *date = satu_jinja_allocate(e, CAPACITY);
  const size_t size = satu_format_now(date, CAPACITY, format.text);
  if (size == 0) satu_jinja_stop(e, SATU_NO_MEMORY, "a date passes the size limit of %d bytes", CAPACITY);
  return jinja_string(date, size - 1);
}

const jinja_builtin satu_jinja_functions[] = {
    {"range", jinja_function_range, {"start", "stop", "step"}, .required = 1},
    {"dict", jinja_function_collect, {"pairs"}, .variant = JINJA_DICT, .variadic = true},
    {"namespace", jinja_function_collect, {"pairs"}, .variant = JINJA_NAMESPACE, .variadic = true},
    {"raise_exception", jinja_function_raise, {"message"}, .required = 1},
    {"strftime_now", jinja_function_now, {"format"}, .required = 1},
    {"cycler"},
    {"joiner"},
    {"lipsum"},
    {NULL},
};

#endif
