// The methods of Python's list and dict that change nothing.
#include "text/template/builtins.h"

#ifndef SATU_CORE_ONLY

static jinja_value jinja_method_copy(jinja_engine *e, const jinja_call *call) { return call->self; }

static jinja_value jinja_list_index(jinja_engine *e, const jinja_call *call) {
  const jinja_value window = satu_jinja_slice(e, call->self, call->arg[1], call->arg[2], jinja_none());
  for (const jinja_value *item = window.items; item < window.items + window.size; item++)
    if (satu_jinja_equal(e, *item, call->arg[0])) return jinja_integer(item - call->self.items);
  jinja_raise(e, "the list does not hold the item");
}

static jinja_value jinja_list_count(jinja_engine *e, const jinja_call *call) {
  int64_t count = 0;
  for (size_t i = 0; i < call->self.size; i++) count += satu_jinja_equal(e, call->self.items[i], call->arg[0]);
  return jinja_integer(count);
}

const jinja_builtin satu_jinja_list_methods[] = {
    {"index", jinja_list_index, {"value", "start", "stop"}, .required = 1},
    {"count", jinja_list_count, {"value"}, .required = 1},
    {"copy", jinja_method_copy},
    {NULL},
};

static jinja_value jinja_method_get(jinja_engine *e, const jinja_call *call) {
  return jinja_or(satu_jinja_dict_get(e, call->self, call->arg[0]), jinja_or(call->arg[1], jinja_none()));
}

static jinja_value jinja_method_view(jinja_engine *e, const jinja_call *call) {
  jinja_value view = satu_jinja_dict_list(e, call->self, (jinja_view)call->variant);
  view.kind = JINJA_VIEW;
  return view;
}

const jinja_builtin satu_jinja_dict_methods[] = {
    {"get", jinja_method_get, {"key", "default"}, .required = 1},
    {"items", jinja_method_view, .variant = JINJA_PAIRS},
    {"keys", jinja_method_view, .variant = JINJA_KEYS},
    {"values", jinja_method_view, .variant = JINJA_VALUES},
    {"copy", jinja_method_copy},
    {"fromkeys"},
    {NULL},
};

#endif
