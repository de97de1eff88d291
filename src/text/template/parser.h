// What the parsers of expressions and of statements share. Both descend recursively.
#ifndef SATU_TEXT_TEMPLATE_PARSER_H
#define SATU_TEXT_TEMPLATE_PARSER_H

#include "text/template/lexer.h"
#include "text/template/syntax.h"

typedef struct {
  jinja_engine *e;
  const jinja_token *token;
  unsigned uses; // The special names met since the innermost macro began.
  bool in_loop;
} jinja_parser;

// Whether a token is this name or symbol.
static inline bool jinja_token_is(const jinja_token *token, const char *word) {
  return token->kind >= JINJA_TOKEN_NAME && jinja_spells(token->value, word);
}

static inline jinja_value jinja_take_token(jinja_parser *p) {
  const jinja_value value = p->token->value;
  p->token = p->token->next;
  p->e->line = p->token->line;
  return value;
}

static inline bool jinja_accept(jinja_parser *p, const char *word) {
  const bool found = jinja_token_is(p->token, word);
  if (found) jinja_take_token(p);
  return found;
}

// Links a node at the end of a list, and returns the new end.
static inline const jinja_node **jinja_link(const jinja_node **end, jinja_node *node) {
  *end = node;
  return &node->next;
}

void satu_jinja_expect(jinja_parser *p, const char *word);
jinja_value satu_jinja_expect_name(jinja_parser *p);
jinja_node *satu_jinja_new_node(jinja_parser *p, jinja_node_kind kind, const jinja_node *subject);

// Whether another item follows in a list that ends with `close`. Takes the comma before it, or the end.
bool satu_jinja_more_items(jinja_parser *p, bool first, const char *close);

typedef jinja_node *jinja_rule(jinja_parser *p);
jinja_rule satu_jinja_parse_expression;
jinja_rule satu_jinja_parse_or; // An expression that leaves `if` to the statement.
jinja_node *satu_jinja_parse_tuple(jinja_parser *p,
                                   jinja_rule *item); // One item, or several with commas and no brackets.
jinja_node *satu_jinja_parse_filter(jinja_parser *p, const jinja_node *subject); // From after the bar.

#endif
