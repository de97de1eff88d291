// Jinja's lexer with trim_blocks and lstrip_blocks: a statement or a comment takes with it the indentation before it
// and the line break after it. A '-' inside any tag takes all the white space on that side, and a '+' none.
#include "text/template/lexer.h"

#ifndef SATU_CORE_ONLY

#include "text/template/print.h"
#include "text/template/unicode.h"

typedef struct {
  jinja_engine *e;
  jinja_value source; // A NUL follows it, so looking at the next byte is always safe.
  size_t at, counted; // e->line is the line at the offset `counted`.
  jinja_token *last;
} jinja_lexer;

static const char *jinja_here(const jinja_lexer *l) { return l->source.text + l->at; }

static void jinja_advance(jinja_lexer *l, size_t bytes) {
  for (l->at += bytes; l->counted < l->at; l->counted++) l->e->line += l->source.text[l->counted] == '\n';
}

static bool jinja_skip(jinja_lexer *l, const char *text) {
  const bool found = strncmp(jinja_here(l), text, strlen(text)) == 0;
  if (found) jinja_advance(l, strlen(text));
  return found;
}

static void jinja_skip_space(jinja_lexer *l) {
  const jinja_value rest = satu_jinja_part(l->source, l->at, l->source.size);
  jinja_advance(l, rest.size - satu_jinja_strip(l->e, rest, jinja_absent(), JINJA_LEFT).size);
}

static void jinja_emit(jinja_lexer *l, jinja_token_kind kind, jinja_value value) {
  jinja_token *token = JINJA_NEW(l->e, jinja_token);
  *token = (jinja_token){.kind = kind, .line = l->e->line, .value = value, .next = token};
  l->last->next = token;
  l->last = token;
}

// Emits the text before the tag at `tag`, and moves past the tag's opening.
static void jinja_lex_text(jinja_lexer *l, size_t tag) {
  const char type = l->source.text[tag + 1], sign = l->source.text[tag + 2];
  jinja_value text = satu_jinja_part(l->source, l->at, tag);
  if (sign == '-') {
    text = satu_jinja_strip(l->e, text, jinja_absent(), JINJA_RIGHT);
  } else if (sign != '+' && type != '{') {
    size_t line = tag;
    while (line > l->at && l->source.text[line - 1] != '\n') line--;
    const bool starts_line = line == 0 || l->source.text[line - 1] == '\n';
    if (starts_line && !satu_jinja_strip(l->e, satu_jinja_part(l->source, line, tag), jinja_absent(), JINJA_LEFT).size)
      text.size = (uint32_t)(line - l->at);
  }
  if (text.size) jinja_emit(l, JINJA_TOKEN_TEXT, text);
  jinja_advance(l, tag - l->at + 2 + (sign == '-' || sign == '+'));
}

// Moves past the end of a tag, if it is here. `type` is its first byte: '}', '%' or '#'.
static bool jinja_skip_tag_end(jinja_lexer *l, char type) {
  if (jinja_skip(l, (const char[]){'-', type, '}', 0}))
    jinja_skip_space(l);
  else if (type == '}')
    return jinja_skip(l, "}}");
  else if (jinja_skip(l, (const char[]){type, '}', 0}))
    jinja_skip(l, "\n");
  else
    return jinja_skip(l, (const char[]){'+', type, '}', 0});
  return true;
}

static int32_t jinja_lex_code(jinja_lexer *l, int base, int fewest, int most) {
  int64_t code = 0;
  int count = 0;
  for (; count < most && satu_jinja_digit_value(*jinja_here(l)) < base; count++, jinja_advance(l, 1))
    code = code * base + satu_jinja_digit_value(*jinja_here(l));
  if (count < fewest || code > 0x10FFFF) jinja_bad_syntax(l->e, "a string has a wrong escape");
  return (int32_t)code;
}

// What follows a backslash, as in Python.
static void jinja_lex_escape(jinja_lexer *l) {
  static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
  const char c = *jinja_here(l), *named = c ? strchr(letters, c) : NULL;
  const int hex_digits = c == 'x' ? 2 : c == 'u' ? 4 : c == 'U' ? 8 : 0;
  if (named || hex_digits || c == '\n') jinja_advance(l, 1);
  if (named)
    satu_jinja_write(l->e, meanings + (named - letters), 1);
  else if (hex_digits)
    satu_jinja_write_character(l->e, jinja_lex_code(l, 16, hex_digits, hex_digits));
  else if (satu_jinja_digit_value(c) < 8)
    satu_jinja_write_character(l->e, jinja_lex_code(l, 8, 1, 3));
  else if (c == 'N')
    jinja_refuse(l->e, "the escape \\N is not supported");
  else if (c != '\n')
    jinja_puts(l->e, "\\");
}

static void jinja_lex_string(jinja_lexer *l) {
  const char quote[2] = {*jinja_here(l)};
  const size_t start = l->e->written;
  const int line = l->e->line;
  for (jinja_advance(l, 1); !jinja_skip(l, quote);) {
    if (l->at == l->source.size) {
      l->e->line = line;
      jinja_bad_syntax(l->e, "a string has no end");
    }
    const char c = *jinja_here(l);
    jinja_advance(l, 1);
    if (c == '\\')
      jinja_lex_escape(l);
    else
      satu_jinja_write(l->e, &c, 1);
  }
  jinja_emit(l, JINJA_TOKEN_LITERAL, satu_jinja_cut(l->e, start));
}

static size_t jinja_span_digits(const char *text, int base) {
  size_t size = 0;
  while (satu_jinja_digit_value(text[size]) < base ||
         (size && text[size] == '_' && satu_jinja_digit_value(text[size + 1]) < base))
    size++;
  return size;
}

static void jinja_lex_number(jinja_lexer *l) {
  const char *text = jinja_here(l);
  const bool prefixed = text[0] == '0' && text[1] && strchr("xXoObB", text[1]);
  const size_t whole = prefixed ? 2 + jinja_span_digits(text + 2, 16) : jinja_span_digits(text, 10);
  size_t size = whole;
  if (!prefixed && text[-1] != '.') { // In a.0.1 both numbers are indices.
    if (text[size] == '.' && satu_jinja_digit_value(text[size + 1]) < 10)
      size += 1 + jinja_span_digits(text + size + 1, 10);
    if (text[size] == 'e' || text[size] == 'E') {
      const size_t digits = size + 1 + (text[size + 1] == '+' || text[size + 1] == '-');
      if (satu_jinja_digit_value(text[digits]) < 10) size = digits + jinja_span_digits(text + digits, 10);
    }
  }
  const jinja_value spelling = jinja_string(text, size);
  const jinja_value number =
      size == whole ? satu_jinja_parse_integer(l->e, spelling, 0) : satu_jinja_parse_float(l->e, spelling);
  if (number.kind == JINJA_ABSENT) jinja_bad_syntax(l->e, "'%.*s' is no number", JINJA_SHOWN(spelling));
  jinja_emit(l, JINJA_TOKEN_LITERAL, number);
  jinja_advance(l, size);
}

static size_t jinja_span_name(const jinja_lexer *l) {
  size_t end = l->at;
  for (size_t at = end; at < l->source.size; end = at) {
    const int32_t c = satu_jinja_next_character(l->source, &at);
    if (c != '_' && !satu_jinja_is_letter(c) && !satu_jinja_is_digit(c)) break;
  }
  return end - l->at;
}

static size_t jinja_span_symbol(const char *text) {
  if (!text[0] || !strchr("+-*/%~()[]{}<>=!.,:|", text[0])) return 0;
  return (text[1] == '=' && strchr("<>=!", text[0])) || (text[1] == text[0] && strchr("*/", text[0])) ? 2 : 1;
}

// The inside and the end of {{ }} or {% %}. It does not end within brackets, so {{ {'a': {}} }} is one tag.
static void jinja_lex_tag(jinja_lexer *l, bool statement) {
  jinja_emit(l, JINJA_TOKEN_SYMBOL, jinja_word(statement ? "{%" : "{{"));
  for (int brackets = 0; jinja_skip_space(l), l->at < l->source.size;) {
    const int line = l->e->line;
    if (brackets <= 0 && jinja_skip_tag_end(l, statement ? '%' : '}')) {
      jinja_emit(l, JINJA_TOKEN_SYMBOL, jinja_word(statement ? "%}" : "}}"));
      l->last->line = line;
      return;
    }
    const char c = *jinja_here(l);
    if (c == '"' || c == '\'') {
      jinja_lex_string(l);
    } else if (satu_jinja_digit_value(c) < 10) {
      jinja_lex_number(l);
    } else {
      const size_t name = jinja_span_name(l), size = name ? name : jinja_span_symbol(jinja_here(l));
      if (!size) jinja_bad_syntax(l->e, c > ' ' && c < 0x7F ? "unexpected '%c'" : "unexpected byte 0x%02X", (uint8_t)c);
      brackets += (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
      jinja_emit(l, name ? JINJA_TOKEN_NAME : JINJA_TOKEN_SYMBOL, jinja_string(jinja_here(l), size));
      jinja_advance(l, size);
    }
  }
}

// Whether the tag whose inside starts at `at` holds only this word. If so, *end is where the tag's end starts.
static bool jinja_tag_is(const jinja_lexer *l, size_t at, const char *word, size_t *end) {
  jinja_value rest = satu_jinja_strip(l->e, satu_jinja_part(l->source, at, l->source.size), jinja_absent(), JINJA_LEFT);
  if (strncmp(rest.text, word, strlen(word)) != 0) return false;
  rest = satu_jinja_strip(l->e, satu_jinja_part(rest, strlen(word), rest.size), jinja_absent(), JINJA_LEFT);
  *end = l->source.size - rest.size;
  return strncmp(rest.text + (rest.text[0] == '-' || rest.text[0] == '+'), "%}", 2) == 0;
}

// From the end of {% raw %}, which keeps the line break after it.
static void jinja_lex_raw(jinja_lexer *l) {
  if (!jinja_skip(l, "%}")) jinja_skip_tag_end(l, '%');
  for (size_t tag = l->at, end; (tag = satu_jinja_find(l->e, l->source, jinja_word("{%"), tag)) != SIZE_MAX; tag++) {
    const char sign = l->source.text[tag + 2];
    if (!jinja_tag_is(l, tag + 2 + (sign == '-' || sign == '+'), "endraw", &end)) continue;
    jinja_lex_text(l, tag);
    jinja_advance(l, end - l->at);
    jinja_skip_tag_end(l, '%');
    return;
  }
  jinja_bad_syntax(l->e, "'raw' has no 'endraw'");
}

static void jinja_lex_comment(jinja_lexer *l) {
  const size_t end = satu_jinja_find(l->e, l->source, jinja_word("#}"), l->at);
  if (end == SIZE_MAX) jinja_bad_syntax(l->e, "a comment has no end");
  jinja_advance(l, end - l->at - (end > l->at && (l->source.text[end - 1] == '-' || l->source.text[end - 1] == '+')));
  jinja_skip_tag_end(l, '#');
}

// Every line break becomes \n, and one at the very end goes.
static jinja_value jinja_copy_source(jinja_engine *e, const char *source, size_t size) {
  char *copy = satu_jinja_allocate(e, size + 1);
  size_t length = 0;
  for (size_t i = 0; i < size; i++)
    if (source[i] != '\n' || i == 0 || source[i - 1] != '\r') copy[length++] = source[i] == '\r' ? '\n' : source[i];
  if (length && copy[length - 1] == '\n') copy[--length] = 0;
  return jinja_string(copy, length);
}

const jinja_token *satu_jinja_lex(jinja_engine *e, const char *source, size_t size) {
  if (size > JINJA_MOST_SOURCE)
    satu_jinja_stop(e, SATU_NO_MEMORY, "the template passes the size limit of %d MiB", JINJA_MOST_SOURCE >> 20);
  jinja_token before = {0};
  jinja_lexer l = {.e = e, .source = jinja_copy_source(e, source, size), .last = &before};
  e->line = 1;
  for (size_t tag = 0, end; tag < l.source.size;) {
    const char type = l.source.text[tag + 1];
    if (l.source.text[tag++] != '{' || (type != '{' && type != '%' && type != '#')) continue;
    jinja_lex_text(&l, tag - 1);
    if (type == '#') {
      jinja_lex_comment(&l);
    } else if (type == '%' && jinja_tag_is(&l, l.at, "raw", &end)) {
      jinja_advance(&l, end - l.at);
      jinja_lex_raw(&l);
    } else {
      jinja_lex_tag(&l, type == '%');
    }
    tag = l.at;
  }
  if (l.at < l.source.size) jinja_emit(&l, JINJA_TOKEN_TEXT, satu_jinja_part(l.source, l.at, l.source.size));
  jinja_advance(&l, l.source.size - l.at);
  jinja_emit(&l, JINJA_TOKEN_END, jinja_word(""));
  return before.next;
}

#endif
