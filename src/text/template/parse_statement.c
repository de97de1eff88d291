// Statements. Each rule starts after the name of its tag, and ends before the last %} that belongs to it.
#include "text/template/parser.h"

#ifndef SATU_CORE_ONLY

static const jinja_node *jinja_parse_statements(jinja_parser *p);

// From the %} that opens a body to the name of the tag that follows it.
static const jinja_node *jinja_parse_body(jinja_parser *p, const jinja_node *owner) {
  jinja_accept(p, ":");
  satu_jinja_expect(p, "%}");
  const jinja_node *body = jinja_parse_statements(p);
  if (!jinja_accept(p, "{%")) {
    p->e->line = owner->line;
    jinja_bad_syntax(p->e, "this block has no end");
  }
  return body;
}

// A name, a namespace's attribute, or a tuple of targets.
static jinja_node *jinja_parse_target(jinja_parser *p) {
  if (jinja_accept(p, "(")) {
    jinja_node *tuple = satu_jinja_parse_tuple(p, jinja_parse_target);
    satu_jinja_expect(p, ")");
    return tuple;
  }
  jinja_node *node = satu_jinja_new_node(p, JINJA_NODE_NAME, NULL);
  node->value = satu_jinja_expect_name(p);
  if (!jinja_accept(p, ".")) return node;
  node = satu_jinja_new_node(p, JINJA_NODE_ATTRIBUTE, node);
  node->value = satu_jinja_expect_name(p);
  return node;
}

static void jinja_parse_if(jinja_parser *p, jinja_node *node) {
  for (jinja_node *branch = node;;) {
    branch->condition = satu_jinja_parse_tuple(p, satu_jinja_parse_or);
    branch->body = jinja_parse_body(p, node);
    if (!jinja_accept(p, "elif")) break;
    jinja_node *next = satu_jinja_new_node(p, JINJA_NODE_IF, NULL);
    branch->operand = next;
    branch = next;
  }
  if (jinja_accept(p, "else")) node->otherwise = jinja_parse_body(p, node);
  satu_jinja_expect(p, "endif");
}

static void jinja_parse_for(jinja_parser *p, jinja_node *node) {
  node->target = satu_jinja_parse_tuple(p, jinja_parse_target);
  satu_jinja_expect(p, "in");
  node->subject = satu_jinja_parse_tuple(p, satu_jinja_parse_or);
  if (jinja_accept(p, "if")) node->condition = satu_jinja_parse_expression(p);
  node->recursive = jinja_accept(p, "recursive");
  const bool in_loop = p->in_loop;
  p->in_loop = true;
  node->body = jinja_parse_body(p, node);
  p->in_loop = in_loop;
  if (jinja_accept(p, "else")) node->otherwise = jinja_parse_body(p, node);
  satu_jinja_expect(p, "endfor");
}

static void jinja_parse_capture(jinja_parser *p, jinja_node *node, const char *end) {
  node->kind = JINJA_NODE_CAPTURE;
  while (jinja_accept(p, "|")) node->subject = satu_jinja_parse_filter(p, node->subject);
  node->body = jinja_parse_body(p, node);
  satu_jinja_expect(p, end);
}

static void jinja_parse_set(jinja_parser *p, jinja_node *node) {
  node->target = satu_jinja_parse_tuple(p, jinja_parse_target);
  if (jinja_accept(p, "="))
    node->subject = satu_jinja_parse_tuple(p, satu_jinja_parse_expression);
  else
    jinja_parse_capture(p, node, "endset");
}

static void jinja_parse_filter_block(jinja_parser *p, jinja_node *node) {
  node->subject = satu_jinja_parse_filter(p, NULL);
  jinja_parse_capture(p, node, "endfilter");
}

static void jinja_parse_with(jinja_parser *p, jinja_node *node) {
  for (const jinja_node **end = &node->list; !jinja_token_is(p->token, "%}");) {
    if (node->list) satu_jinja_expect(p, ",");
    jinja_node *set = satu_jinja_new_node(p, JINJA_NODE_SET, NULL);
    set->target = satu_jinja_parse_tuple(p, jinja_parse_target);
    satu_jinja_expect(p, "=");
    set->subject = satu_jinja_parse_expression(p);
    end = jinja_link(end, set);
  }
  node->body = jinja_parse_body(p, node);
  satu_jinja_expect(p, "endwith");
}

// A body that Jinja makes a function of, so that no loop outside it can be left from it.
static void jinja_parse_function_body(jinja_parser *p, jinja_node *node, const char *end) {
  const jinja_parser outer = *p;
  p->uses = 0;
  p->in_loop = false;
  node->body = jinja_parse_body(p, node);
  node->uses = p->uses;
  p->uses |= outer.uses;
  p->in_loop = outer.in_loop;
  satu_jinja_expect(p, end);
}

// transformers marks the assistant's words with it, for training.
static void jinja_parse_generation(jinja_parser *p, jinja_node *node) {
  jinja_parse_function_body(p, node, "endgeneration");
}

static void jinja_parse_parameters(jinja_parser *p, jinja_node *node) {
  for (const jinja_node **end = &node->list; satu_jinja_more_items(p, !node->list, ")");) {
    jinja_node *parameter = satu_jinja_new_node(p, JINJA_NODE_KEYWORD, NULL);
    parameter->value = satu_jinja_expect_name(p);
    if (jinja_accept(p, "=")) parameter->subject = satu_jinja_parse_expression(p);
    end = jinja_link(end, parameter);
  }
}

static void jinja_parse_macro(jinja_parser *p, jinja_node *node) {
  node->value = satu_jinja_expect_name(p);
  satu_jinja_expect(p, "(");
  jinja_parse_parameters(p, node);
  jinja_parse_function_body(p, node, "endmacro");
}

static void jinja_parse_call(jinja_parser *p, jinja_node *node) {
  node->value = jinja_word("caller");
  if (jinja_accept(p, "(")) jinja_parse_parameters(p, node);
  node->subject = satu_jinja_parse_expression(p);
  if (node->subject->kind != JINJA_NODE_CALL) jinja_bad_syntax(p->e, "'call' needs a call of a macro");
  jinja_parse_function_body(p, node, "endcall");
}

static void jinja_parse_jump(jinja_parser *p, jinja_node *node) {
  if (!p->in_loop) jinja_bad_syntax(p->e, "'%.*s' is outside a loop", JINJA_SHOWN(node->value));
}

static void jinja_parse_refused(jinja_parser *p, jinja_node *node) {
  while (p->token->kind != JINJA_TOKEN_END && !jinja_token_is(p->token, "%}")) jinja_take_token(p);
}

static void jinja_parse_refused_block(jinja_parser *p, jinja_node *node) {
  jinja_parse_refused(p, node);
  jinja_parse_body(p, node);
  satu_jinja_expect(p, jinja_spells(node->value, "block") ? "endblock" : "endautoescape");
  jinja_parse_refused(p, node);
}

static const struct {
  const char *name;
  jinja_node_kind kind;
  void (*parse)(jinja_parser *p, jinja_node *node);
} jinja_tags[] = {
    {"if", JINJA_NODE_IF, jinja_parse_if},
    {"for", JINJA_NODE_FOR, jinja_parse_for},
    {"set", JINJA_NODE_SET, jinja_parse_set},
    {"filter", JINJA_NODE_CAPTURE, jinja_parse_filter_block},
    {"with", JINJA_NODE_SCOPE, jinja_parse_with},
    {"generation", JINJA_NODE_SCOPE, jinja_parse_generation},
    {"macro", JINJA_NODE_MACRO, jinja_parse_macro},
    {"call", JINJA_NODE_CALLER, jinja_parse_call},
    {"break", JINJA_NODE_BREAK, jinja_parse_jump},
    {"continue", JINJA_NODE_CONTINUE, jinja_parse_jump},
    {"include", JINJA_NODE_REFUSED, jinja_parse_refused},
    {"import", JINJA_NODE_REFUSED, jinja_parse_refused},
    {"from", JINJA_NODE_REFUSED, jinja_parse_refused},
    {"extends", JINJA_NODE_REFUSED, jinja_parse_refused},
    {"print", JINJA_NODE_REFUSED, jinja_parse_refused},
    {"block", JINJA_NODE_REFUSED, jinja_parse_refused_block},
    {"autoescape", JINJA_NODE_REFUSED, jinja_parse_refused_block},
};

static jinja_node *jinja_parse_statement(jinja_parser *p) {
  jinja_node *node = satu_jinja_new_node(p, JINJA_NODE_PRINT, NULL);
  if (p->token->kind == JINJA_TOKEN_TEXT) {
    jinja_node *text = satu_jinja_new_node(p, JINJA_NODE_LITERAL, NULL);
    text->value = jinja_take_token(p);
    node->subject = text;
    return node;
  }
  if (jinja_accept(p, "{{")) {
    node->subject = satu_jinja_parse_tuple(p, satu_jinja_parse_expression);
    satu_jinja_expect(p, "}}");
    return node;
  }
  satu_jinja_expect(p, "{%");
  node->value = satu_jinja_expect_name(p);
  for (size_t i = 0; i < SATU_COUNT(jinja_tags); i++) {
    if (!jinja_spells(node->value, jinja_tags[i].name)) continue;
    node->kind = jinja_tags[i].kind;
    jinja_tags[i].parse(p, node);
    satu_jinja_expect(p, "%}");
    return node;
  }
  jinja_bad_syntax(p->e, "unknown tag '%.*s'", JINJA_SHOWN(node->value));
}

static bool jinja_at_end_of_body(const jinja_parser *p) {
  const jinja_token *name = p->token->next;
  if (!jinja_token_is(p->token, "{%") || name->kind != JINJA_TOKEN_NAME) return p->token->kind == JINJA_TOKEN_END;
  return jinja_token_is(name, "else") || jinja_token_is(name, "elif") ||
         (name->value.size > 3 && !memcmp(name->value.text, "end", 3));
}

static const jinja_node *jinja_parse_statements(jinja_parser *p) {
  const jinja_node *first = NULL;
  jinja_enter(p->e);
  for (const jinja_node **end = &first; !jinja_at_end_of_body(p);) end = jinja_link(end, jinja_parse_statement(p));
  jinja_leave(p->e);
  return first;
}

const jinja_node *satu_jinja_parse(jinja_engine *e, const char *source, size_t size) {
  jinja_parser p = {.e = e, .token = satu_jinja_lex(e, source, size)};
  const jinja_node *body = jinja_parse_statements(&p);
  if (jinja_accept(&p, "{%")) jinja_bad_syntax(e, "'%.*s' belongs to no block", JINJA_SHOWN(p.token->value));
  return body;
}

#endif
