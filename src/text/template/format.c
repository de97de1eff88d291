// Python's two ways to format a string, with alignment, width, sign and precision.
#include "text/template/print.h"

#ifndef SATU_CORE_ONLY

#include <math.h>
#include <stdio.h>

#include "text/template/builtins.h"
#include "text/template/unicode.h"

// How one value is laid out. Zero is the default of each field but the precision, where it is -1.
typedef struct {
  char fill, align, sign, type;
  int64_t width, precision;
} jinja_layout;

// Takes the first byte off the text and returns it, if it is one of `choices`.
static char jinja_take_choice(jinja_value *text, const char *choices) {
  if (!text->size || !text->text[0] || !strchr(choices, text->text[0])) return 0;
  *text = satu_jinja_part(*text, 1, text->size);
  return text->text[-1];
}

static int64_t jinja_take_count(jinja_value *text) {
  int64_t count = 0;
  for (char digit; count < JINJA_MOST_TEXT && (digit = jinja_take_choice(text, "0123456789"));)
    count = count * 10 + digit - '0';
  return count;
}

static void jinja_take_layout_end(jinja_value *text, jinja_layout *layout, const char *types) {
  layout->width = jinja_take_count(text);
  layout->precision = jinja_take_choice(text, ".") ? jinja_take_count(text) : -1;
  layout->type = jinja_take_choice(text, types);
}

static jinja_value jinja_convert(jinja_engine *e, jinja_value v, const jinja_layout *layout) {
  const size_t start = e->written;
  const char type = layout->type;
  if (type == 's' || type == 'r' || (!type && !jinja_is_number(v))) {
    (type == 'r' ? satu_jinja_write_repr : satu_jinja_write_str)(e, v);
    const jinja_value text = satu_jinja_cut(e, start);
    return layout->precision < 0
               ? text
               : satu_jinja_slice(e, text, jinja_none(), jinja_integer(layout->precision), jinja_none());
  }
  if (!jinja_is_number(v)) satu_jinja_wrong_type(e, v, "a number");
  if (layout->sign && !signbit(jinja_real(v))) satu_jinja_write(e, &layout->sign, 1);
  if (type == 'e' || type == 'f' || type == 'g') {
    satu_jinja_write_rounded(e, jinja_real(v), type, layout->precision < 0 ? 6 : layout->precision);
  } else if (layout->precision >= 0) {
    jinja_refuse(e, "a precision for a number is supported only with e, f and g");
  } else if (!type) {
    satu_jinja_write_str(e, v);
  } else {
    char digits[24];
    const int64_t number = satu_jinja_need_integer(e, v);
    const unsigned long long magnitude = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    (void)snprintf(digits, sizeof digits,
                   type == 'x'   ? "%llx"
                   : type == 'X' ? "%llX"
                   : type == 'o' ? "%llo"
                                 : "%llu",
                   magnitude);
    if (number < 0) jinja_puts(e, "-");
    jinja_puts(e, digits);
  }
  return satu_jinja_cut(e, start);
}

// The alignment '=' puts the padding between the sign and the digits.
static void jinja_write_laid_out(jinja_engine *e, jinja_value v, const jinja_layout *layout) {
  jinja_charge(e, 10);
  jinja_value text = jinja_convert(e, v, layout);
  const int64_t padding = layout->width ? layout->width - (int64_t)satu_jinja_count_characters(e, text) : 0;
  const int64_t before = layout->align == '<' ? 0 : layout->align == '^' ? padding / 2 : padding;
  const char sign = layout->align == '=' ? jinja_take_choice(&text, "+- ") : 0,
             fill = layout->fill ? layout->fill : ' ';
  if (sign) satu_jinja_write(e, &sign, 1);
  satu_jinja_write_repeated(e, fill, before);
  satu_jinja_write_str(e, text);
  satu_jinja_write_repeated(e, fill, padding - before);
}

// Takes the text before the first of `stops`.
static jinja_value jinja_take_until(jinja_engine *e, jinja_value *text, const char *stops) {
  size_t size = 0;
  while (size < text->size && !(text->text[size] && strchr(stops, text->text[size]))) size++;
  jinja_charge(e, 1 + size / 2);
  const jinja_value taken = satu_jinja_part(*text, 0, size);
  *text = satu_jinja_part(*text, size, text->size);
  return taken;
}

static jinja_value jinja_named_field(jinja_engine *e, jinja_value dict, jinja_value name) {
  if (dict.kind != JINJA_DICT) satu_jinja_wrong_type(e, dict, "a dict");
  const jinja_value v = satu_jinja_dict_get(e, dict, name);
  if (v.kind == JINJA_ABSENT) jinja_raise(e, "the format has no value for '%.*s'", JINJA_SHOWN(name));
  return v;
}

static jinja_value jinja_numbered_field(jinja_engine *e, jinja_value values, int64_t index) {
  if (index >= values.size) jinja_raise(e, "the format needs more than %u values", (unsigned)values.size);
  return values.items[index];
}

static jinja_layout jinja_take_percent_layout(jinja_engine *e, jinja_value *format) {
  jinja_layout layout = {0};
  bool zeros = false;
  for (char flag; (flag = jinja_take_choice(format, "-+ 0")); jinja_charge(e, 1)) {
    if (flag == '-')
      layout.align = '<';
    else if (flag == '0')
      zeros = true;
    else if (layout.sign != '+')
      layout.sign = flag;
  }
  jinja_take_layout_end(format, &layout, "srdixXoefg");
  if (!layout.type) jinja_refuse(e, "the format is not supported from '%.*s' on", JINJA_SHOWN(*format));
  if (zeros && !layout.align && layout.type != 's' && layout.type != 'r') layout.fill = '0', layout.align = '=';
  return layout;
}

jinja_value satu_jinja_format_percent(jinja_engine *e, jinja_value format, jinja_value values) {
  const jinja_value positional = values.kind == JINJA_TUPLE ? values : satu_jinja_tuple(e, &values, 1);
  const size_t start = e->written;
  int64_t used = 0;
  jinja_charge(e, format.size);
  for (;;) {
    satu_jinja_write_str(e, jinja_take_until(e, &format, "%"));
    if (!jinja_take_choice(&format, "%")) break;
    if (jinja_take_choice(&format, "%")) {
      jinja_puts(e, "%");
      continue;
    }
    const bool named = jinja_take_choice(&format, "(");
    jinja_value v = named ? jinja_named_field(e, values, jinja_take_until(e, &format, ")"))
                          : jinja_numbered_field(e, positional, used++);
    if (named) jinja_take_choice(&format, ")");
    const jinja_layout layout = jinja_take_percent_layout(e, &format);
    if (v.kind == JINJA_FLOAT && (layout.type == 'd' || layout.type == 'i')) v = satu_jinja_truncate(e, v.real);
    jinja_write_laid_out(e, v, &layout);
  }
  // Python lets anything with items stand for named values, which need not be used.
  const bool optional = values.kind == JINJA_DICT || values.kind == JINJA_LIST || values.kind == JINJA_RANGE ||
                        values.kind == JINJA_UNDEFINED;
  if (used < positional.size && !optional) jinja_raise(e, "the format does not use all of its values");
  return satu_jinja_cut(e, start);
}

static jinja_layout jinja_take_brace_layout(jinja_value *field, bool number) {
  jinja_layout layout = {0};
  if (field->size > 1 && field->text[1] && strchr("<>^=", field->text[1])) {
    layout.fill = field->text[0];
    *field = satu_jinja_part(*field, 1, field->size);
  }
  layout.align = jinja_take_choice(field, "<>^=");
  layout.sign = jinja_take_choice(field, "+ ");
  const bool zeros = !layout.fill && jinja_take_choice(field, "0");
  if (zeros) layout.fill = '0';
  if (!layout.align) layout.align = !number ? '<' : zeros ? '=' : '>';
  jinja_take_layout_end(field, &layout, number ? "dxXoefg" : "s");
  return layout;
}

jinja_value satu_jinja_format_braces(jinja_engine *e, jinja_value format, jinja_value positional,
                                     jinja_value keywords) {
  const size_t start = e->written;
  for (int64_t used = 0;;) {
    satu_jinja_write_str(e, jinja_take_until(e, &format, "{}"));
    const char brace[2] = {jinja_take_choice(&format, "{}")};
    if (!brace[0]) return satu_jinja_cut(e, start);
    if (jinja_take_choice(&format, brace)) {
      jinja_puts(e, brace);
      continue;
    }
    const jinja_value whole = jinja_take_until(e, &format, "}");
    if (brace[0] == '}' || !jinja_take_choice(&format, "}")) jinja_raise(e, "the format has a single '%s'", brace);
    jinja_value field = whole, name = jinja_take_until(e, &field, "!:.["), digits = name;
    const int64_t index = name.size ? jinja_take_count(&digits) : used++;
    jinja_value v = digits.size ? jinja_named_field(e, keywords, name) : jinja_numbered_field(e, positional, index);
    if (jinja_take_choice(&field, "!"))
      v = jinja_convert(e, v, &(jinja_layout){.type = jinja_take_choice(&field, "rs"), .precision = -1});
    jinja_take_choice(&field, ":");
    const jinja_layout layout = jinja_take_brace_layout(&field, jinja_is_number(v));
    if (field.size)
      jinja_refuse(e, "the format '{%.*s}' is not supported for %s", JINJA_SHOWN(whole), satu_jinja_type_name(v));
    jinja_write_laid_out(e, v, &layout);
  }
}

#endif
