// What may follow `is`.
#include "text/template/builtins.h"

#ifndef SATU_CORE_ONLY

#include "text/template/print.h"
#include "text/template/unicode.h"

// Sets of kinds, as the variants of jinja_test_kind. An undefined value has a length, items and a call, which all fail.
enum {
  JINJA_IS_UNDEFINED = 1 << JINJA_UNDEFINED,
  JINJA_IS_INTEGER = 1 << JINJA_INTEGER | 1 << JINJA_LONG_INTEGER,
  JINJA_IS_NUMBER = JINJA_IS_INTEGER | 1 << JINJA_BOOL | 1 << JINJA_FLOAT,
  JINJA_IS_SEQUENCE =
      JINJA_IS_UNDEFINED | 1 << JINJA_STRING | 1 << JINJA_LIST | 1 << JINJA_TUPLE | 1 << JINJA_RANGE | 1 << JINJA_DICT,
  JINJA_IS_ITERABLE = JINJA_IS_SEQUENCE | 1 << JINJA_VIEW | 1 << JINJA_GENERATOR | 1 << JINJA_LOOP,
  JINJA_IS_CALLABLE = JINJA_IS_UNDEFINED | 1 << JINJA_LOOP | 1 << JINJA_MACRO | 1 << JINJA_FUNCTION,
};

static jinja_value jinja_test_kind(jinja_engine *e, const jinja_call *call) {
  return jinja_bool(call->variant & 1 << call->self.kind);
}
static jinja_value jinja_test_escaped(jinja_engine *e, const jinja_call *call) { return jinja_bool(call->self.safe); }

static jinja_value jinja_test_boolean(jinja_engine *e, const jinja_call *call) {
  return jinja_bool(call->self.kind == JINJA_BOOL && call->self.integer == call->variant);
}

static jinja_value jinja_test_compare(jinja_engine *e, const jinja_call *call) {
  return jinja_bool(satu_jinja_compare(e, (jinja_operator)call->variant, call->self, call->arg[0]));
}

static jinja_value jinja_test_remainder(jinja_engine *e, const jinja_call *call) {
  return jinja_bool(
      satu_jinja_equal(e, satu_jinja_operate(e, JINJA_MODULO, call->self, jinja_or(call->arg[0], jinja_integer(2))),
                       jinja_integer(call->variant)));
}

static jinja_value jinja_test_same(jinja_engine *e, const jinja_call *call) {
  const jinja_value a = call->self, b = call->arg[0];
  if (a.kind != b.kind || a.kind == JINJA_UNDEFINED) return jinja_bool(false);
  return jinja_bool(a.kind <= JINJA_STRING ? satu_jinja_equal(e, a, b) : a.size == b.size && a.items == b.items);
}

static jinja_value jinja_test_case(jinja_engine *e, const jinja_call *call) {
  const jinja_builtin *method = satu_jinja_find_builtin(
      satu_jinja_string_methods, jinja_word(call->variant == JINJA_LOWER ? "islower" : "isupper"));
  return satu_jinja_call_builtin(e, method, satu_jinja_str(e, call->self), &call->rest);
}

const jinja_builtin satu_jinja_tests[] = {
    {"defined", jinja_test_kind, .variant = ~JINJA_IS_UNDEFINED},
    {"undefined", jinja_test_kind, .variant = JINJA_IS_UNDEFINED},
    {"none", jinja_test_kind, .variant = 1 << JINJA_NONE},
    {"boolean", jinja_test_kind, .variant = 1 << JINJA_BOOL},
    {"integer", jinja_test_kind, .variant = JINJA_IS_INTEGER},
    {"float", jinja_test_kind, .variant = 1 << JINJA_FLOAT},
    {"number", jinja_test_kind, .variant = JINJA_IS_NUMBER},
    {"string", jinja_test_kind, .variant = 1 << JINJA_STRING},
    {"mapping", jinja_test_kind, .variant = 1 << JINJA_DICT},
    {"sequence", jinja_test_kind, .variant = JINJA_IS_SEQUENCE},
    {"iterable", jinja_test_kind, .variant = JINJA_IS_ITERABLE},
    {"callable", jinja_test_kind, .variant = JINJA_IS_CALLABLE},
    {"escaped", jinja_test_escaped},
    {"true", jinja_test_boolean, .variant = true},
    {"false", jinja_test_boolean, .variant = false},
    {"even", jinja_test_remainder, .variant = 0},
    {"odd", jinja_test_remainder, .variant = 1},
    {"divisibleby", jinja_test_remainder, {"num"}, .required = 1},
    {"lower", jinja_test_case, .variant = JINJA_LOWER},
    {"upper", jinja_test_case, .variant = JINJA_UPPER},
    {"sameas", jinja_test_same, {"other"}, .required = 1},
    {"in", jinja_test_compare, {"seq"}, .required = 1, .variant = JINJA_IN},
    {"==", jinja_test_compare, {"other"}, .required = 1, .variant = JINJA_EQUAL},
    {"eq", jinja_test_compare, {"other"}, .required = 1, .variant = JINJA_EQUAL},
    {"equalto", jinja_test_compare, {"other"}, .required = 1, .variant = JINJA_EQUAL},
    {"!=", jinja_test_compare, {"other"}, .required = 1, .variant = JINJA_NOT_EQUAL},
    {"ne", jinja_test_compare, {"other"}, .required = 1, .variant = JINJA_NOT_EQUAL},
    {"<", jinja_test_compare, {"other"}, .required = 1, .variant = JINJA_LESS},
    {"lt", jinja_test_compare, {"other"}, .required = 1, .variant = JINJA_LESS},
    {"lessthan", jinja_test_compare, {"other"}, .required = 1, .variant = JINJA_LESS},
    {"<=", jinja_test_compare, {"other"}, .required = 1, .variant = JINJA_LESS_EQUAL},
    {"le", jinja_test_compare, {"other"}, .required = 1, .variant = JINJA_LESS_EQUAL},
    {">", jinja_test_compare, {"other"}, .required = 1, .variant = JINJA_GREATER},
    {"gt", jinja_test_compare, {"other"}, .required = 1, .variant = JINJA_GREATER},
    {"greaterthan", jinja_test_compare, {"other"}, .required = 1, .variant = JINJA_GREATER},
    {">=", jinja_test_compare, {"other"}, .required = 1, .variant = JINJA_GREATER_EQUAL},
    {"ge", jinja_test_compare, {"other"}, .required = 1, .variant = JINJA_GREATER_EQUAL},
    {NULL},
};

#endif
