// Python's str and repr.
#include "text/template/print.h"

#ifndef SATU_CORE_ONLY

#include <stdio.h>

#include "text/template/unicode.h"

static void jinja_write_quoted(jinja_engine *e, jinja_value string) {
  jinja_charge(e, string.size);
  const char quote = memchr(string.text, '\'', string.size) && !memchr(string.text, '"', string.size) ? '"' : '\'';
  satu_jinja_write(e, &quote, 1);
  for (size_t at = 0; at < string.size;) {
    const int32_t c = satu_jinja_next_character(string, &at);
    if (c == quote || c == '\\') jinja_puts(e, "\\");
    if (satu_jinja_is_printable(c)) {
      satu_jinja_write_character(e, c);
    } else if (c == '\n' || c == '\r' || c == '\t') {
      jinja_puts(e, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
    } else {
      char escape[12];
      jinja_charge(e, 5);
      (void)snprintf(escape, sizeof escape, c < 0x100 ? "\\x%02x" : c < 0x10000 ? "\\u%04x" : "\\U%08x", (unsigned)c);
      jinja_puts(e, escape);
    }
  }
  satu_jinja_write(e, &quote, 1);
}

static void jinja_write_items(jinja_engine *e, jinja_value v, const char *open, const char *close) {
  const bool pairs = v.kind == JINJA_DICT;
  jinja_puts(e, open);
  for (size_t i = 0; i < (pairs ? 2 * v.size : v.size); i++) {
    if (i) jinja_puts(e, pairs && i % 2 ? ": " : ", ");
    satu_jinja_write_repr(e, v.items[i]);
  }
  jinja_puts(e, close);
}

void satu_jinja_write_repr(jinja_engine *e, jinja_value v) {
  jinja_enter(e);
  switch (v.kind) {
    case JINJA_UNDEFINED: jinja_puts(e, "Undefined"); break;
    case JINJA_NONE: jinja_puts(e, "None"); break;
    case JINJA_BOOL: jinja_puts(e, v.integer ? "True" : "False"); break;
    case JINJA_INTEGER:
    case JINJA_FLOAT:
    case JINJA_LONG_INTEGER: satu_jinja_write_number(e, v); break;
    case JINJA_STRING:
      if (v.safe) jinja_puts(e, "Markup(");
      jinja_write_quoted(e, v);
      if (v.safe) jinja_puts(e, ")");
      break;
    case JINJA_LIST: jinja_write_items(e, v, "[", "]"); break;
    case JINJA_TUPLE: jinja_write_items(e, v, "(", v.size == 1 ? ",)" : ")"); break;
    case JINJA_DICT: jinja_write_items(e, v, "{", "}"); break;
    case JINJA_NAMESPACE: jinja_write_items(e, *v.cell, "<Namespace {", "}>"); break;
    default: jinja_refuse(e, "printing %s is not supported", satu_jinja_type_name(v));
  }
  jinja_leave(e);
}

void satu_jinja_write_str(jinja_engine *e, jinja_value v) {
  if (v.kind == JINJA_STRING)
    satu_jinja_write(e, v.text, v.size);
  else if (v.kind != JINJA_UNDEFINED)
    satu_jinja_write_repr(e, v);
}

jinja_value satu_jinja_str(jinja_engine *e, jinja_value v) {
  if (v.kind == JINJA_STRING) return v;
  const size_t start = e->written;
  satu_jinja_write_str(e, v);
  return satu_jinja_cut(e, start);
}

jinja_value satu_jinja_escape_html(jinja_engine *e, jinja_value v) {
  if (v.safe) return v;
  v = satu_jinja_str(e, v);
  const size_t start = e->written;
  for (size_t i = 0; i < v.size; i++) {
    switch (v.text[i]) {
      case '&': jinja_puts(e, "&amp;"); break;
      case '<': jinja_puts(e, "&lt;"); break;
      case '>': jinja_puts(e, "&gt;"); break;
      case '\'': jinja_puts(e, "&#39;"); break;
      case '"': jinja_puts(e, "&#34;"); break;
      default: satu_jinja_write(e, v.text + i, 1);
    }
  }
  v = satu_jinja_cut(e, start);
  v.safe = true;
  return v;
}

#endif
