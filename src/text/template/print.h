// Between values and text, as in Python, and whatever the locale.
#ifndef SATU_TEXT_TEMPLATE_PRINT_H
#define SATU_TEXT_TEMPLATE_PRINT_H

#include "text/template/value.h"

// number.c. The first two are int(text, base) and float(text), and give an absent value for text that is no number.
jinja_value satu_jinja_parse_integer(jinja_engine *e, jinja_value text, int base);
jinja_value satu_jinja_parse_float(jinja_engine *e, jinja_value text);
int satu_jinja_digit_value(char digit); // In any base up to 36, and 36 for what is no digit.
void satu_jinja_write_number(jinja_engine *e, jinja_value number);
void satu_jinja_write_rounded(jinja_engine *e, double number, char conversion,
                              int64_t precision); // As by printf's e, f or g.

// print.c
void satu_jinja_write_str(jinja_engine *e, jinja_value v);
void satu_jinja_write_repr(jinja_engine *e, jinja_value v);
jinja_value satu_jinja_str(jinja_engine *e, jinja_value v);
jinja_value satu_jinja_escape_html(jinja_engine *e, jinja_value v); // A safe string stays as it is.

// format.c: `format % values`, and format.format(*positional, **keywords).
jinja_value satu_jinja_format_percent(jinja_engine *e, jinja_value format, jinja_value values);
jinja_value satu_jinja_format_braces(jinja_engine *e, jinja_value format, jinja_value positional, jinja_value keywords);

// json_write.c: json.dumps.
typedef struct {
  bool ensure_ascii, sort_keys;
  jinja_value indent; // A string, or absent for a single line.
  jinja_value comma, colon;
} jinja_json_style;
void satu_jinja_write_json(jinja_engine *e, jinja_value v, const jinja_json_style *style, int level);

// json_read.c: a JSON object as a dict. Its strings lie in e->json until satu_jinja_release_json.
jinja_value satu_jinja_read_json(jinja_engine *e, const char *text);
void satu_jinja_release_json(jinja_engine *e);

#endif
