// A template's source as tokens, with the white space around its tags already taken off.
#ifndef SATU_TEXT_TEMPLATE_LEXER_H
#define SATU_TEXT_TEMPLATE_LEXER_H

#include "text/template/value.h"

typedef enum {
  JINJA_TOKEN_END,
  JINJA_TOKEN_TEXT,
  JINJA_TOKEN_LITERAL,
  JINJA_TOKEN_NAME,
  JINJA_TOKEN_SYMBOL, // An operator, a bracket, or one of {{ }} {% %}.
} jinja_token_kind;

typedef struct jinja_token {
  jinja_token_kind kind;
  int line;
  jinja_value value;
  const struct jinja_token *next; // The last token is its own next.
} jinja_token;

// The tokens refer to a copy of the source.
const jinja_token *satu_jinja_lex(jinja_engine *e, const char *source, size_t size);

#endif
