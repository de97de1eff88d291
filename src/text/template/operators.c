// Python's operators, but for integers that end at 64 bits.
#include "text/template/builtins.h"

#ifndef SATU_CORE_ONLY

#include <math.h>

#include "text/template/print.h"
#include "text/template/unicode.h"

const char *const satu_jinja_operator_symbols[] = {
    [JINJA_POWER] = "**",  [JINJA_MULTIPLY] = "*",       [JINJA_DIVIDE] = "/", [JINJA_FLOOR_DIVIDE] = "//",
    [JINJA_MODULO] = "%",  [JINJA_JOIN] = "~",           [JINJA_ADD] = "+",    [JINJA_SUBTRACT] = "-",
    [JINJA_EQUAL] = "==",  [JINJA_NOT_EQUAL] = "!=",     [JINJA_LESS] = "<",   [JINJA_LESS_EQUAL] = "<=",
    [JINJA_GREATER] = ">", [JINJA_GREATER_EQUAL] = ">=", [JINJA_IN] = "in",    [JINJA_NOT_IN] = "not in",
};

static _Noreturn void jinja_overflow(jinja_engine *e) {
  jinja_refuse(e, "computing with integers beyond 64 bits is not supported");
}

jinja_value satu_jinja_truncate(jinja_engine *e, double number) {
  if (!(fabs(number) < 0x1p63)) jinja_overflow(e);
  return jinja_integer((int64_t)number);
}

static bool jinja_power_overflows(int64_t base, int64_t exponent, int64_t *result) {
  for (*result = 1; exponent; exponent /= 2)
    if ((exponent % 2 && __builtin_mul_overflow(*result, base, result)) ||
        (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
      return true;
  return false;
}

static jinja_value jinja_operate_on_integers(jinja_engine *e, jinja_operator op, int64_t a, int64_t b) {
  int64_t result = 0;
  bool overflow = false;
  if (op == JINJA_ADD)
    overflow = __builtin_add_overflow(a, b, &result);
  else if (op == JINJA_SUBTRACT)
    overflow = __builtin_sub_overflow(a, b, &result);
  else if (op == JINJA_MULTIPLY)
    overflow = __builtin_mul_overflow(a, b, &result);
  else if (op == JINJA_POWER)
    overflow = jinja_power_overflows(a, b, &result);
  else if (b == -1)
    overflow = op == JINJA_FLOOR_DIVIDE && __builtin_sub_overflow(0, a, &result);
  else {
    const bool rounded_up = a % b != 0 && (a < 0) != (b < 0); // C rounds towards zero, and Python down.
    result = op == JINJA_MODULO ? a % b + (rounded_up ? b : 0) : a / b - rounded_up;
  }
  if (overflow) jinja_overflow(e);
  return jinja_integer(result);
}

static double jinja_operate_on_floats(jinja_engine *e, jinja_operator op, double a, double b) {
  if (op == JINJA_ADD) return a + b;
  if (op == JINJA_SUBTRACT) return a - b;
  if (op == JINJA_MULTIPLY) return a * b;
  if (op == JINJA_DIVIDE) return a / b;
  jinja_charge(e, 100); // fmod takes time for each bit between the two exponents.
  if (op == JINJA_POWER) {
    const double power = pow(a, b);
    if (!isfinite(power) && isfinite(a) && isfinite(b)) jinja_raise(e, "the power is no finite real number");
    return power;
  }
  const double remainder = fmod(a, b);
  const bool rounded_up = remainder != 0 && (remainder < 0) != (b < 0);
  if (op == JINJA_MODULO) return remainder == 0 ? copysign(0, b) : remainder + (rounded_up ? b : 0);
  const double quotient = round((a - remainder) / b) - rounded_up;
  return quotient == 0 ? copysign(0, a / b) : quotient;
}

static bool jinja_is_repeatable(jinja_value v) {
  return v.kind == JINJA_STRING || v.kind == JINJA_LIST || v.kind == JINJA_TUPLE;
}

static jinja_value jinja_repeat(jinja_engine *e, jinja_value v, int64_t count) {
  jinja_value all = satu_jinja_part(v, 0, 0);
  for (; v.size && count > 0; count /= 2) {
    if (count % 2) all = satu_jinja_extend(e, all, v);
    if (count > 1) v = satu_jinja_extend(e, v, v);
  }
  return all;
}

jinja_value satu_jinja_operate(jinja_engine *e, jinja_operator op, jinja_value a, jinja_value b) {
  if (op == JINJA_JOIN) {
    a = satu_jinja_str(e, a);
    a.safe = false;
    return satu_jinja_extend(e, a, satu_jinja_str(e, b));
  }
  if (jinja_is_number(a) && jinja_is_number(b)) {
    if (op >= JINJA_DIVIDE && op <= JINJA_MODULO && jinja_real(b) == 0) jinja_raise(e, "division by zero");
    const bool whole =
        jinja_is_whole(a) && jinja_is_whole(b) && op != JINJA_DIVIDE && (op != JINJA_POWER || b.integer >= 0);
    return whole ? jinja_operate_on_integers(e, op, a.integer, b.integer)
                 : jinja_float(jinja_operate_on_floats(e, op, jinja_real(a), jinja_real(b)));
  }
  if (op == JINJA_ADD && a.kind == b.kind && jinja_is_repeatable(a))
    return a.safe || b.safe ? satu_jinja_extend(e, satu_jinja_escape_html(e, a), satu_jinja_escape_html(e, b))
                            : satu_jinja_extend(e, a, b);
  if (op == JINJA_MULTIPLY && jinja_is_repeatable(a) && jinja_is_whole(b)) return jinja_repeat(e, a, b.integer);
  if (op == JINJA_MULTIPLY && jinja_is_whole(a) && jinja_is_repeatable(b)) return jinja_repeat(e, b, a.integer);
  if (op == JINJA_MODULO && a.kind == JINJA_STRING) return satu_jinja_format_percent(e, a, b);
  satu_jinja_check_defined(e, a);
  satu_jinja_check_defined(e, b);
  if (a.kind == JINJA_LONG_INTEGER || b.kind == JINJA_LONG_INTEGER) jinja_overflow(e);
  jinja_raise(e, "'%s' cannot take %s and %s", satu_jinja_operator_symbols[op], satu_jinja_type_name(a),
              satu_jinja_type_name(b));
}

jinja_value satu_jinja_apply_sign(jinja_engine *e, jinja_operator op, jinja_value number) {
  if (number.kind == JINJA_FLOAT) return jinja_float(op == JINJA_SUBTRACT ? -number.real : number.real);
  return satu_jinja_operate(e, op, jinja_integer(0), number);
}

static bool jinja_contains(jinja_engine *e, jinja_value all, jinja_value one) {
  if (all.kind == JINJA_STRING) return satu_jinja_find(e, all, satu_jinja_need_string(e, one), 0) != SIZE_MAX;
  if (all.kind == JINJA_DICT) return satu_jinja_dict_get(e, all, one).kind != JINJA_ABSENT;
  const jinja_value list = satu_jinja_list_of(e, all);
  for (size_t i = 0; i < list.size; i++)
    if (satu_jinja_equal(e, list.items[i], one)) return true;
  return false;
}

bool satu_jinja_compare(jinja_engine *e, jinja_operator op, jinja_value a, jinja_value b) {
  if (op == JINJA_EQUAL || op == JINJA_NOT_EQUAL) return satu_jinja_equal(e, a, b) == (op == JINJA_EQUAL);
  if (op == JINJA_IN || op == JINJA_NOT_IN) return jinja_contains(e, b, a) == (op == JINJA_IN);
  const int order = satu_jinja_order(e, a, b);
  if (order == 0) return op == JINJA_LESS_EQUAL || op == JINJA_GREATER_EQUAL;
  return order == (op == JINJA_LESS || op == JINJA_LESS_EQUAL ? -1 : 1);
}

#endif
