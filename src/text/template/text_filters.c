// The filters that make or change a string or a number.
#include "text/template/builtins.h"

#ifndef SATU_CORE_ONLY

#include <math.h>

#include "text/template/print.h"
#include "text/template/unicode.h"

static jinja_value jinja_filter_default(jinja_engine *e, const jinja_call *call) {
  const bool missing =
      satu_jinja_truth(call->arg[1]) ? !satu_jinja_truth(call->self) : call->self.kind == JINJA_UNDEFINED;
  return missing ? jinja_or(call->arg[0], jinja_word("")) : call->self;
}

static jinja_value jinja_filter_string(jinja_engine *e, const jinja_call *call) {
  return satu_jinja_str(e, call->self);
}
static jinja_value jinja_filter_escape(jinja_engine *e, const jinja_call *call) {
  return satu_jinja_escape_html(e, call->self);
}
static jinja_value jinja_filter_trim(jinja_engine *e, const jinja_call *call) {
  return satu_jinja_strip(e, satu_jinja_str(e, call->self), call->arg[0], JINJA_BOTH);
}
static jinja_value jinja_filter_case(jinja_engine *e, const jinja_call *call) {
  return satu_jinja_change_case(e, satu_jinja_str(e, call->self), (jinja_case)call->variant);
}

static jinja_value jinja_filter_safe(jinja_engine *e, const jinja_call *call) {
  jinja_value string = satu_jinja_str(e, call->self);
  string.safe = true;
  return string;
}

static jinja_value jinja_filter_replace(jinja_engine *e, const jinja_call *call) {
  jinja_value string = satu_jinja_str(e, call->self);
  string.safe = false;
  return satu_jinja_replace(e, string, satu_jinja_str(e, call->arg[0]), satu_jinja_str(e, call->arg[1]),
                            jinja_is_given(call->arg[2]) ? satu_jinja_need_integer(e, call->arg[2]) : -1);
}

static jinja_value jinja_filter_center(jinja_engine *e, const jinja_call *call) {
  const jinja_value width = jinja_or(call->arg[0], jinja_integer(80));
  const jinja_arguments arguments = {satu_jinja_tuple(e, &width, 1), jinja_empty(JINJA_DICT)};
  return satu_jinja_call_builtin(e, satu_jinja_find_builtin(satu_jinja_string_methods, jinja_word("center")),
                                 satu_jinja_str(e, call->self), &arguments);
}

static jinja_value jinja_filter_format(jinja_engine *e, const jinja_call *call) {
  const jinja_arguments values = call->rest;
  if (values.positional.size && values.keywords.size)
    jinja_raise(e, "'format' takes positional or named values, not both");
  return satu_jinja_format_percent(e, satu_jinja_str(e, call->self),
                                   values.keywords.size ? values.keywords : values.positional);
}

static jinja_value jinja_indentation(jinja_engine *e, jinja_value width) {
  return width.kind == JINJA_STRING ? width : satu_jinja_operate(e, JINJA_MULTIPLY, jinja_word(" "), width);
}

static jinja_value jinja_filter_indent(jinja_engine *e, const jinja_call *call) {
  const jinja_value indentation = jinja_indentation(e, jinja_or(call->arg[0], jinja_integer(4)));
  const jinja_value lines =
      satu_jinja_split_lines(e, satu_jinja_extend(e, satu_jinja_need_string(e, call->self), jinja_word("\n")), false);
  const bool first = satu_jinja_truth(call->arg[1]), blank = satu_jinja_truth(call->arg[2]);
  const size_t start = e->written;
  for (size_t i = 0; i < lines.size; i++) {
    if (i) jinja_puts(e, "\n");
    if (i ? blank || lines.items[i].size : first) satu_jinja_write_str(e, indentation);
    satu_jinja_write_str(e, lines.items[i]);
  }
  return satu_jinja_cut(e, start);
}

static jinja_value jinja_filter_truncate(jinja_engine *e, const jinja_call *call) {
  const jinja_value end = satu_jinja_need_string(e, jinja_or(call->arg[2], jinja_word("..."))),
                    length = jinja_or(call->arg[0], jinja_integer(255));
  const jinja_value longest =
      satu_jinja_operate(e, JINJA_ADD, length, jinja_is_given(call->arg[3]) ? call->arg[3] : jinja_integer(5));
  const jinja_value kept =
      satu_jinja_operate(e, JINJA_SUBTRACT, length, jinja_integer((int64_t)satu_jinja_length(e, end)));
  if (jinja_real(kept) < 0) jinja_raise(e, "'truncate' needs a length that has room for the end");
  if ((double)satu_jinja_length(e, call->self) <= jinja_real(longest)) return call->self;
  const jinja_value start =
      satu_jinja_slice(e, satu_jinja_need_string(e, call->self), jinja_none(), kept, jinja_none());
  const size_t space =
      satu_jinja_truth(call->arg[1]) ? SIZE_MAX : satu_jinja_find_last(e, start, jinja_word(" "), start.size);
  return satu_jinja_extend(e, space == SIZE_MAX ? start : satu_jinja_part(start, 0, space), end);
}

static jinja_value jinja_filter_tojson(jinja_engine *e, const jinja_call *call) {
  jinja_json_style style = {.ensure_ascii = satu_jinja_truth(call->arg[0]),
                            .sort_keys = satu_jinja_truth(call->arg[3]),
                            .comma = jinja_word(", "),
                            .colon = jinja_word(": ")};
  if (jinja_is_given(call->arg[1])) {
    style.indent = jinja_indentation(e, call->arg[1]);
    style.comma = jinja_word(",");
  }
  if (jinja_is_given(call->arg[2])) {
    const jinja_value separators = satu_jinja_list_of(e, call->arg[2]);
    if (separators.size != 2) jinja_raise(e, "'tojson' needs two separators");
    style.comma = satu_jinja_need_string(e, separators.items[0]);
    style.colon = satu_jinja_need_string(e, separators.items[1]);
  }
  const size_t start = e->written;
  satu_jinja_write_json(e, call->self, &style, 0);
  return satu_jinja_cut(e, start);
}

// A float, or an absent value where Python's float() fails.
static jinja_value jinja_to_float(jinja_engine *e, jinja_value v) {
  satu_jinja_check_defined(e, v);
  if (jinja_is_number(v)) return jinja_float(jinja_real(v));
  return v.kind == JINJA_STRING || v.kind == JINJA_LONG_INTEGER
             ? satu_jinja_parse_float(e, jinja_string(v.text, v.size))
             : jinja_absent();
}

static jinja_value jinja_filter_float(jinja_engine *e, const jinja_call *call) {
  return jinja_or(jinja_to_float(e, call->self), jinja_or(call->arg[0], jinja_float(0)));
}

static jinja_value jinja_filter_int(jinja_engine *e, const jinja_call *call) {
  const jinja_value v = call->self;
  if (jinja_is_whole(v)) return jinja_integer(v.integer);
  if (v.kind == JINJA_LONG_INTEGER) return v;
  const int64_t base = satu_jinja_need_integer(e, jinja_or(call->arg[1], jinja_integer(10)));
  const jinja_value whole = v.kind == JINJA_STRING && base >= 0 && base != 1 && base <= 36
                                ? satu_jinja_parse_integer(e, v, (int)base)
                                : jinja_absent();
  if (whole.kind != JINJA_ABSENT) return whole;
  const jinja_value real = jinja_to_float(e, v);
  return real.kind == JINJA_FLOAT && isfinite(real.real) ? satu_jinja_truncate(e, real.real)
                                                         : jinja_or(call->arg[0], jinja_integer(0));
}

static jinja_value jinja_filter_abs(jinja_engine *e, const jinja_call *call) {
  if (!jinja_is_number(call->self)) satu_jinja_wrong_type(e, call->self, "a number");
  return satu_jinja_apply_sign(e, signbit(jinja_real(call->self)) ? JINJA_SUBTRACT : JINJA_ADD, call->self);
}

static jinja_value jinja_filter_round(jinja_engine *e, const jinja_call *call) {
  const jinja_value v = call->self, method = satu_jinja_need_string(e, jinja_or(call->arg[1], jinja_word("common")));
  const int64_t precision = satu_jinja_need_integer(e, jinja_or(call->arg[0], jinja_integer(0)));
  if (!jinja_is_number(v)) satu_jinja_wrong_type(e, v, "a number");
  if (jinja_spells(method, "ceil") || jinja_spells(method, "floor")) {
    const double scale = pow(10, (double)precision);
    return jinja_float((jinja_spells(method, "ceil") ? ceil : floor)(jinja_real(v) * scale) / scale + 0.0);
  }
  if (!jinja_spells(method, "common")) jinja_raise(e, "'round' takes the method common, ceil or floor");
  if (precision < 0) jinja_refuse(e, "'round' with a negative precision is not supported");
  if (jinja_is_whole(v)) return jinja_integer(v.integer);
  const size_t start = e->written;
  satu_jinja_write_rounded(e, v.real, 'f', precision); // Python also rounds the exact decimal value.
  return satu_jinja_parse_float(e, satu_jinja_cut(e, start));
}

const jinja_builtin satu_jinja_text_filters[] = {
    {"default", jinja_filter_default, {"default_value", "boolean"}},
    {"d", jinja_filter_default, {"default_value", "boolean"}},
    {"string", jinja_filter_string},
    {"safe", jinja_filter_safe},
    {"escape", jinja_filter_escape},
    {"e", jinja_filter_escape},
    {"trim", jinja_filter_trim, {"chars"}},
    {"lower", jinja_filter_case, .variant = JINJA_LOWER},
    {"upper", jinja_filter_case, .variant = JINJA_UPPER},
    {"capitalize", jinja_filter_case, .variant = JINJA_CAPITALIZED},
    {"title", jinja_filter_case, .variant = JINJA_TITLE_FILTER},
    {"replace", jinja_filter_replace, {"old", "new", "count"}, .required = 2},
    {"center", jinja_filter_center, {"width"}},
    {"format", jinja_filter_format, .variadic = true},
    {"indent", jinja_filter_indent, {"width", "first", "blank"}},
    {"truncate", jinja_filter_truncate, {"length", "killwords", "end", "leeway"}},
    {"tojson", jinja_filter_tojson, {"ensure_ascii", "indent", "separators", "sort_keys"}},
    {"float", jinja_filter_float, {"default"}},
    {"int", jinja_filter_int, {"default", "base"}},
    {"abs", jinja_filter_abs},
    {"round", jinja_filter_round, {"precision", "method"}},
    {NULL},
};

#endif
