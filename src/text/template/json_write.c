// `tojson`, which must give the very bytes of Python's json.dumps, since the model was trained on those.
#include "text/template/print.h"

#ifndef SATU_CORE_ONLY

#include <math.h>
#include <stdio.h>

#include "text/template/unicode.h"

static void jinja_write_json_unit(jinja_engine *e, int32_t unit) {
  static const char plain[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
  const char *named = unit > 0 && unit < 0x80 ? strchr(plain, unit) : NULL;
  char escape[12] = {'\\', named ? letters[named - plain] : 0};
  jinja_charge(e, named ? 1 : 5);
  if (!named) (void)snprintf(escape, sizeof escape, "\\u%04x", (unsigned)unit);
  jinja_puts(e, escape);
}

static void jinja_write_json_string(jinja_engine *e, jinja_value string, bool ensure_ascii) {
  jinja_charge(e, string.size / 2);
  jinja_puts(e, "\"");
  size_t copied = 0;
  for (size_t at = 0; at < string.size;) {
    const size_t start = at;
    const int32_t c = satu_jinja_next_character(string, &at);
    if (c >= ' ' && c != '"' && c != '\\' && (!ensure_ascii || c < 0x7F || c >= JINJA_STRAY_BYTE)) continue;
    satu_jinja_write(e, string.text + copied, start - copied);
    copied = at;
    if (c > 0xFFFF) jinja_write_json_unit(e, 0xD800 + ((c - 0x10000) >> 10));
    jinja_write_json_unit(e, c > 0xFFFF ? 0xDC00 + (c & 0x3FF) : c);
  }
  satu_jinja_write(e, string.text + copied, string.size - copied);
  jinja_puts(e, "\"");
}

static void jinja_write_json_line(jinja_engine *e, const jinja_json_style *style, int level) {
  if (style->indent.kind == JINJA_ABSENT) return;
  jinja_puts(e, "\n");
  for (int i = 0; i < level; i++) satu_jinja_write_str(e, style->indent);
}

static void jinja_write_json_key(jinja_engine *e, jinja_value key, const jinja_json_style *style) {
  if (key.kind < JINJA_NONE || key.kind > JINJA_STRING) satu_jinja_wrong_type(e, key, "a key for JSON");
  if (key.kind != JINJA_STRING) jinja_puts(e, "\"");
  satu_jinja_write_json(e, key, style, 0);
  if (key.kind != JINJA_STRING) jinja_puts(e, "\"");
  satu_jinja_write_str(e, style->colon);
}

static void jinja_write_json_items(jinja_engine *e, jinja_value v, const jinja_json_style *style, int level) {
  const bool object = v.kind == JINJA_DICT;
  jinja_value items = object ? satu_jinja_dict_list(e, v, JINJA_PAIRS) : v;
  if (object && style->sort_keys) items = satu_jinja_sorted(e, items, satu_jinja_dict_list(e, v, JINJA_KEYS), false);
  jinja_puts(e, object ? "{" : "[");
  for (size_t i = 0; i < items.size; i++) {
    if (i) satu_jinja_write_str(e, style->comma);
    jinja_write_json_line(e, style, level + 1);
    if (object) jinja_write_json_key(e, items.items[i].items[0], style);
    satu_jinja_write_json(e, object ? items.items[i].items[1] : items.items[i], style, level + 1);
  }
  if (items.size) jinja_write_json_line(e, style, level);
  jinja_puts(e, object ? "}" : "]");
}

void satu_jinja_write_json(jinja_engine *e, jinja_value v, const jinja_json_style *style, int level) {
  jinja_enter(e);
  switch (v.kind) {
    case JINJA_NONE: jinja_puts(e, "null"); break;
    case JINJA_BOOL: jinja_puts(e, v.integer ? "true" : "false"); break;
    case JINJA_FLOAT:
      if (isfinite(v.real))
        satu_jinja_write_number(e, v);
      else
        jinja_puts(e, isnan(v.real) ? "NaN" : v.real > 0 ? "Infinity" : "-Infinity");
      break;
    case JINJA_INTEGER:
    case JINJA_LONG_INTEGER: satu_jinja_write_number(e, v); break;
    case JINJA_STRING: jinja_write_json_string(e, v, style->ensure_ascii); break;
    case JINJA_LIST:
    case JINJA_TUPLE:
    case JINJA_DICT: jinja_write_json_items(e, v, style, level); break;
    default: satu_jinja_wrong_type(e, v, "something that JSON can hold");
  }
  jinja_leave(e);
}

#endif
