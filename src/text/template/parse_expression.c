// Expressions, from the rule that binds tightest to the loosest.
#include "text/template/parser.h"

#ifndef SATU_CORE_ONLY

#include "text/template/print.h"

static _Noreturn void jinja_unexpected(jinja_parser *p, const char *expected, const char *quote) {
  if (p->token->kind == JINJA_TOKEN_END)
    jinja_bad_syntax(p->e, "expected %s%s%s, but the template ends", quote, expected, quote);
  const jinja_value found = satu_jinja_str(p->e, p->token->value);
  jinja_bad_syntax(p->e, "expected %s%s%s, but found '%.*s'", quote, expected, quote, JINJA_SHOWN(found));
}

void satu_jinja_expect(jinja_parser *p, const char *word) {
  if (!jinja_accept(p, word)) jinja_unexpected(p, word, "'");
}

jinja_value satu_jinja_expect_name(jinja_parser *p) {
  if (p->token->kind != JINJA_TOKEN_NAME) jinja_unexpected(p, "a name", "");
  return jinja_take_token(p);
}

jinja_node *satu_jinja_new_node(jinja_parser *p, jinja_node_kind kind, const jinja_node *subject) {
  jinja_node *node = JINJA_NEW(p->e, jinja_node);
  node->kind = kind;
  node->line = p->token->line;
  node->subject = subject;
  return node;
}

static jinja_node *jinja_new_literal(jinja_parser *p, jinja_value value) {
  jinja_node *node = satu_jinja_new_node(p, JINJA_NODE_LITERAL, NULL);
  node->value = value;
  return node;
}

// Applies a rule that may recur. The rules between two such calls take as much stack as several levels of evaluation.
static jinja_node *jinja_descend(jinja_parser *p, jinja_rule *rule) {
  p->e->depth += 3;
  jinja_enter(p->e);
  jinja_node *node = rule(p);
  jinja_leave(p->e);
  p->e->depth -= 3;
  return node;
}

bool satu_jinja_more_items(jinja_parser *p, bool first, const char *close) {
  if (!first && !jinja_accept(p, ",")) {
    satu_jinja_expect(p, close);
    return false;
  }
  return !jinja_accept(p, close);
}

jinja_node *satu_jinja_parse_tuple(jinja_parser *p, jinja_rule *item) {
  jinja_node *first = jinja_descend(p, item);
  if (!jinja_token_is(p->token, ",")) return first;
  jinja_node *tuple = satu_jinja_new_node(p, JINJA_NODE_TUPLE, NULL);
  const jinja_node **end = jinja_link(&tuple->list, first);
  while (jinja_accept(p, ",") && !jinja_token_is(p->token, ")") && !jinja_token_is(p->token, "}}") &&
         !jinja_token_is(p->token, "%}") && !jinja_token_is(p->token, "in"))
    end = jinja_link(end, jinja_descend(p, item));
  return tuple;
}

static jinja_node *jinja_parse_collection(jinja_parser *p, jinja_node_kind kind, const char *close) {
  jinja_node *node = satu_jinja_new_node(p, kind, NULL);
  for (const jinja_node **end = &node->list; satu_jinja_more_items(p, !node->list, close);) {
    end = jinja_link(end, jinja_descend(p, satu_jinja_parse_expression));
    if (kind != JINJA_NODE_DICT) continue;
    satu_jinja_expect(p, ":");
    end = jinja_link(end, jinja_descend(p, satu_jinja_parse_expression));
  }
  return node;
}

static bool jinja_at_literal(const jinja_parser *p, jinja_kind kind) {
  return p->token->kind == JINJA_TOKEN_LITERAL && p->token->value.kind == kind;
}

static jinja_node *jinja_parse_primary(jinja_parser *p) {
  if (jinja_accept(p, "true") || jinja_accept(p, "True")) return jinja_new_literal(p, jinja_bool(true));
  if (jinja_accept(p, "false") || jinja_accept(p, "False")) return jinja_new_literal(p, jinja_bool(false));
  if (jinja_accept(p, "none") || jinja_accept(p, "None")) return jinja_new_literal(p, jinja_none());
  if (jinja_accept(p, "[")) return jinja_parse_collection(p, JINJA_NODE_LIST, "]");
  if (jinja_accept(p, "{")) return jinja_parse_collection(p, JINJA_NODE_DICT, "}");
  if (jinja_accept(p, "(")) {
    jinja_node *node = jinja_token_is(p->token, ")") ? satu_jinja_new_node(p, JINJA_NODE_TUPLE, NULL)
                                                     : satu_jinja_parse_tuple(p, satu_jinja_parse_expression);
    satu_jinja_expect(p, ")");
    return node;
  }
  if (p->token->kind == JINJA_TOKEN_LITERAL) {
    jinja_value value = jinja_take_token(p);
    while (value.kind == JINJA_STRING && jinja_at_literal(p, JINJA_STRING))
      value = satu_jinja_extend(p->e, value, jinja_take_token(p));
    value.growable = false; // No render may write to the template's own memory.
    return jinja_new_literal(p, value);
  }
  if (p->token->kind != JINJA_TOKEN_NAME) jinja_unexpected(p, "an expression", "");
  if (jinja_token_is(p->token, "varargs")) p->uses |= JINJA_USES_VARARGS;
  if (jinja_token_is(p->token, "kwargs")) p->uses |= JINJA_USES_KWARGS;
  if (jinja_token_is(p->token, "caller")) p->uses |= JINJA_USES_CALLER;
  jinja_node *name = satu_jinja_new_node(p, JINJA_NODE_NAME, NULL);
  name->value = jinja_take_token(p);
  return name;
}

// From after the opening bracket.
static jinja_node *jinja_parse_arguments(jinja_parser *p, jinja_node *call) {
  bool named = false;
  for (const jinja_node **end = &call->list; satu_jinja_more_items(p, !call->list, ")");) {
    jinja_node *argument = NULL;
    if (jinja_token_is(p->token, "*") || jinja_token_is(p->token, "**")) {
      argument = satu_jinja_new_node(p, JINJA_NODE_SPREAD, NULL);
      argument->op = jinja_take_token(p).size == 1 ? JINJA_MULTIPLY : JINJA_POWER;
    } else if (p->token->kind == JINJA_TOKEN_NAME && jinja_token_is(p->token->next, "=")) {
      argument = satu_jinja_new_node(p, JINJA_NODE_KEYWORD, NULL);
      argument->value = jinja_take_token(p);
      jinja_take_token(p);
    }
    const bool positional = !argument || (argument->kind == JINJA_NODE_SPREAD && argument->op == JINJA_MULTIPLY);
    if (named && positional) jinja_bad_syntax(p->e, "a positional argument follows a named one");
    named = !positional;
    jinja_node *value = jinja_descend(p, satu_jinja_parse_expression);
    if (argument) argument->subject = value;
    end = jinja_link(end, argument ? argument : value);
  }
  return call;
}

static jinja_node *jinja_parse_bound(jinja_parser *p) {
  const bool omitted = jinja_token_is(p->token, ":") || jinja_token_is(p->token, "]");
  return omitted ? jinja_new_literal(p, jinja_none()) : jinja_descend(p, satu_jinja_parse_expression);
}

static jinja_node *jinja_parse_subscript(jinja_parser *p, const jinja_node *subject) {
  jinja_node *node = satu_jinja_new_node(p, JINJA_NODE_ITEM, subject), *first = jinja_parse_bound(p);
  if (jinja_accept(p, ":")) {
    node->kind = JINJA_NODE_SLICE;
    const jinja_node **end = jinja_link(jinja_link(&node->list, first), jinja_parse_bound(p));
    jinja_link(end, jinja_accept(p, ":") ? jinja_parse_bound(p) : jinja_new_literal(p, jinja_none()));
  } else {
    node->operand = first;
  }
  satu_jinja_expect(p, "]");
  return node;
}

static jinja_node *jinja_parse_postfix(jinja_parser *p, jinja_node *node) {
  for (;;) {
    if (jinja_accept(p, "[")) {
      node = jinja_parse_subscript(p, node);
    } else if (jinja_accept(p, "(")) {
      node = jinja_parse_arguments(p, satu_jinja_new_node(p, JINJA_NODE_CALL, node));
    } else if (!jinja_accept(p, ".")) {
      return node;
    } else if (jinja_at_literal(p, JINJA_INTEGER)) {
      node = satu_jinja_new_node(p, JINJA_NODE_ITEM, node);
      node->operand = jinja_new_literal(p, jinja_take_token(p));
    } else {
      node = satu_jinja_new_node(p, JINJA_NODE_ATTRIBUTE, node);
      node->value = satu_jinja_expect_name(p);
    }
  }
}

static jinja_node *jinja_parse_signed(jinja_parser *p) {
  if (!jinja_token_is(p->token, "-") && !jinja_token_is(p->token, "+"))
    return jinja_parse_postfix(p, jinja_parse_primary(p));
  jinja_node *node = satu_jinja_new_node(p, JINJA_NODE_SIGN, NULL);
  node->op = jinja_spells(jinja_take_token(p), "-") ? JINJA_SUBTRACT : JINJA_ADD;
  node->subject = jinja_descend(p, jinja_parse_signed);
  return node;
}

jinja_node *satu_jinja_parse_filter(jinja_parser *p, const jinja_node *subject) {
  jinja_node *node = satu_jinja_new_node(p, JINJA_NODE_FILTER, subject);
  node->value = satu_jinja_expect_name(p);
  node->builtin = satu_jinja_find_filter(node->value);
  return jinja_accept(p, "(") ? jinja_parse_arguments(p, node) : node;
}

// From after `is`. One argument needs no brackets, as in `x is divisibleby 3`.
static jinja_node *jinja_parse_test(jinja_parser *p, const jinja_node *subject) {
  const bool negated = jinja_accept(p, "not");
  jinja_node *node = satu_jinja_new_node(p, JINJA_NODE_TEST, subject);
  node->value = satu_jinja_expect_name(p);
  node->builtin = jinja_find_test(node->value);
  const jinja_token *token = p->token;
  const bool name = token->kind == JINJA_TOKEN_NAME && !jinja_token_is(token, "else") && !jinja_token_is(token, "or") &&
                    !jinja_token_is(token, "and");
  if (jinja_accept(p, "("))
    jinja_parse_arguments(p, node);
  else if (name || token->kind == JINJA_TOKEN_LITERAL || jinja_token_is(token, "[") || jinja_token_is(token, "{"))
    node->list = jinja_parse_postfix(p, jinja_parse_primary(p));
  return negated ? satu_jinja_new_node(p, JINJA_NODE_NOT, node) : node;
}

static jinja_node *jinja_parse_filtered(jinja_parser *p) {
  for (jinja_node *node = jinja_parse_signed(p);;) {
    if (jinja_accept(p, "|"))
      node = satu_jinja_parse_filter(p, node);
    else if (jinja_accept(p, "is"))
      node = jinja_parse_test(p, node);
    else if (jinja_accept(p, "("))
      node = jinja_parse_arguments(p, satu_jinja_new_node(p, JINJA_NODE_CALL, node));
    else
      return node;
  }
}

// Takes an operator from `first` to `last`, if one is here.
static bool jinja_accept_operator(jinja_parser *p, jinja_operator first, jinja_operator last, jinja_operator *op) {
  for (*op = first; *op <= last; ++*op)
    if (jinja_accept(p, satu_jinja_operator_symbols[*op])) return true;
  return false;
}

// All of these group from the left, even ** (unlike in Python).
static jinja_node *jinja_parse_arithmetic(jinja_parser *p, size_t level) {
  static const jinja_operator levels[][2] = {{JINJA_POWER, JINJA_POWER},
                                             {JINJA_MULTIPLY, JINJA_MODULO},
                                             {JINJA_JOIN, JINJA_JOIN},
                                             {JINJA_ADD, JINJA_SUBTRACT}};
  jinja_node *node = level ? jinja_parse_arithmetic(p, level - 1) : jinja_parse_filtered(p);
  for (jinja_operator op; jinja_accept_operator(p, levels[level][0], levels[level][1], &op);) {
    node = satu_jinja_new_node(p, JINJA_NODE_BINARY, node);
    node->op = op;
    node->operand = level ? jinja_parse_arithmetic(p, level - 1) : jinja_parse_filtered(p);
  }
  return node;
}

static jinja_node *jinja_parse_sum(jinja_parser *p) { return jinja_parse_arithmetic(p, 3); }

static bool jinja_accept_comparison(jinja_parser *p, jinja_operator *op) {
  if (jinja_accept_operator(p, JINJA_EQUAL, JINJA_IN, op)) return true;
  *op = JINJA_NOT_IN;
  return jinja_token_is(p->token->next, "in") && jinja_accept(p, "not") && jinja_accept(p, "in");
}

static jinja_node *jinja_parse_comparison(jinja_parser *p) {
  jinja_node *first = jinja_parse_sum(p);
  const jinja_node *list = NULL, **end = &list;
  for (jinja_operator op; jinja_accept_comparison(p, &op);) {
    jinja_node *link = satu_jinja_new_node(p, JINJA_NODE_BINARY, NULL);
    link->op = op;
    link->operand = jinja_parse_sum(p);
    end = jinja_link(end, link);
  }
  if (!list) return first;
  jinja_node *node = satu_jinja_new_node(p, JINJA_NODE_COMPARISON, first);
  node->list = list;
  return node;
}

static jinja_node *jinja_parse_not(jinja_parser *p) {
  return jinja_accept(p, "not") ? satu_jinja_new_node(p, JINJA_NODE_NOT, jinja_descend(p, jinja_parse_not))
                                : jinja_parse_comparison(p);
}

static jinja_node *jinja_parse_logical(jinja_parser *p, const char *word, jinja_node_kind kind, jinja_rule *operand) {
  jinja_node *node = operand(p);
  while (jinja_accept(p, word)) {
    node = satu_jinja_new_node(p, kind, node);
    node->operand = operand(p);
  }
  return node;
}

static jinja_node *jinja_parse_and(jinja_parser *p) {
  return jinja_parse_logical(p, "and", JINJA_NODE_AND, jinja_parse_not);
}
jinja_node *satu_jinja_parse_or(jinja_parser *p) {
  return jinja_parse_logical(p, "or", JINJA_NODE_OR, jinja_parse_and);
}

jinja_node *satu_jinja_parse_expression(jinja_parser *p) {
  jinja_node *node = satu_jinja_parse_or(p);
  while (jinja_accept(p, "if")) {
    node = satu_jinja_new_node(p, JINJA_NODE_CONDITIONAL, node);
    node->condition = satu_jinja_parse_or(p);
    if (jinja_accept(p, "else")) node->otherwise = jinja_descend(p, satu_jinja_parse_expression);
  }
  return node;
}

#endif
