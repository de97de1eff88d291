// Statements, but for loops.
#include "text/template/syntax.h"

#ifndef SATU_CORE_ONLY

#include "text/template/print.h"

typedef jinja_flow jinja_executor(jinja_engine *e, jinja_scope *scope, const jinja_node *node);

static jinja_flow jinja_execute_print(jinja_engine *e, jinja_scope *scope, const jinja_node *node) {
  satu_jinja_write_str(e, satu_jinja_evaluate(e, scope, node->subject));
  return JINJA_FINISHED;
}

static jinja_flow jinja_execute_if(jinja_engine *e, jinja_scope *scope, const jinja_node *node) {
  const jinja_node *otherwise = node->otherwise;
  for (const jinja_node *branch = node; branch; branch = branch->operand)
    if (satu_jinja_truth(satu_jinja_evaluate(e, scope, branch->condition)))
      return satu_jinja_execute(e, scope, branch->body);
  return satu_jinja_execute(e, scope, otherwise);
}

static jinja_flow jinja_execute_set(jinja_engine *e, jinja_scope *scope, const jinja_node *node) {
  satu_jinja_assign(e, scope, node->target, satu_jinja_evaluate(e, scope, node->subject));
  return JINJA_FINISHED;
}

static jinja_flow jinja_execute_scope(jinja_engine *e, jinja_scope *scope, const jinja_node *node) {
  jinja_scope *inner = satu_jinja_open_scope(e, scope);
  for (const jinja_node *set = node->list; set; set = set->next)
    satu_jinja_assign(e, inner, set->target, satu_jinja_evaluate(e, scope, set->subject));
  const jinja_flow flow = satu_jinja_execute(e, inner, node->body);
  satu_jinja_close_scope(e, inner);
  return flow;
}

static jinja_flow jinja_execute_capture(jinja_engine *e, jinja_scope *scope, const jinja_node *node) {
  const size_t start = e->written;
  const jinja_flow flow = jinja_execute_scope(e, scope, node);
  const jinja_value text = satu_jinja_cut(e, start);
  if (flow != JINJA_FINISHED) return flow;
  const jinja_value value = satu_jinja_evaluate_filters(e, scope, node->subject, text);
  if (node->target)
    satu_jinja_assign(e, scope, node->target, value);
  else
    satu_jinja_write_str(e, value);
  return JINJA_FINISHED;
}

static jinja_value jinja_define_macro(jinja_engine *e, jinja_scope *scope, const jinja_node *node) {
  jinja_macro *macro = JINJA_NEW(e, jinja_macro);
  *macro = (jinja_macro){node, satu_jinja_capture_scope(scope)};
  return (jinja_value){.kind = JINJA_MACRO, .macro = macro};
}

static jinja_flow jinja_execute_macro(jinja_engine *e, jinja_scope *scope, const jinja_node *node) {
  satu_jinja_bind(e, scope, node->value, jinja_define_macro(e, scope, node));
  return JINJA_FINISHED;
}

static jinja_flow jinja_execute_caller(jinja_engine *e, jinja_scope *scope, const jinja_node *node) {
  satu_jinja_write_str(e, satu_jinja_evaluate_call(e, scope, node->subject, jinja_define_macro(e, scope, node)));
  return JINJA_FINISHED;
}

static jinja_flow jinja_execute_jump(jinja_engine *e, jinja_scope *scope, const jinja_node *node) {
  return node->kind == JINJA_NODE_BREAK ? JINJA_BROKE : JINJA_CONTINUED;
}

static jinja_flow jinja_execute_refused(jinja_engine *e, jinja_scope *scope, const jinja_node *node) {
  jinja_refuse(e, "the tag '%.*s' is not supported", JINJA_SHOWN(node->value));
}

static jinja_executor *const jinja_executors[] = {
    [JINJA_NODE_PRINT] = jinja_execute_print,     [JINJA_NODE_IF] = jinja_execute_if,
    [JINJA_NODE_FOR] = satu_jinja_execute_for,    [JINJA_NODE_SET] = jinja_execute_set,
    [JINJA_NODE_CAPTURE] = jinja_execute_capture, [JINJA_NODE_SCOPE] = jinja_execute_scope,
    [JINJA_NODE_MACRO] = jinja_execute_macro,     [JINJA_NODE_CALLER] = jinja_execute_caller,
    [JINJA_NODE_BREAK] = jinja_execute_jump,      [JINJA_NODE_CONTINUE] = jinja_execute_jump,
    [JINJA_NODE_REFUSED] = jinja_execute_refused,
};

jinja_flow satu_jinja_execute(jinja_engine *e, jinja_scope *scope, const jinja_node *body) {
  jinja_flow flow = JINJA_FINISHED;
  for (const jinja_node *node = body; node && flow == JINJA_FINISHED; node = node->next) {
    e->line = node->line;
    jinja_enter(e);
    flow = jinja_executors[node->kind](e, scope, node);
    jinja_leave(e);
  }
  return flow;
}

// Whether one of the parameters from `first` on has this name.
static bool jinja_has_parameter(jinja_engine *e, const jinja_node *first, jinja_value name) {
  while (first && !satu_jinja_equal(e, first->value, name)) first = first->next;
  return first;
}

// Binds the special names to the arguments that no parameter took. `unfilled` is the first parameter that had no
// positional argument.
static void jinja_bind_extras(jinja_engine *e, jinja_scope *scope, const jinja_node *macro, const jinja_node *unfilled,
                              jinja_value positional, jinja_value keywords) {
  if (macro->uses & JINJA_USES_VARARGS)
    satu_jinja_bind(e, scope, jinja_word("varargs"), satu_jinja_tuple(e, positional.items, positional.size));
  else if (positional.size)
    jinja_raise(e, "the macro '%.*s' got too many arguments", JINJA_SHOWN(macro->value));
  jinja_value kwargs = jinja_empty(JINJA_DICT);
  for (const jinja_value *pair = keywords.items; pair < keywords.items + 2 * keywords.size; pair += 2) {
    if (jinja_has_parameter(e, unfilled, pair[0])) continue;
    if ((macro->uses & JINJA_USES_CALLER) && jinja_spells(pair[0], "caller"))
      satu_jinja_bind(e, scope, pair[0], pair[1]);
    else if (macro->uses & JINJA_USES_KWARGS)
      satu_jinja_dict_set(e, &kwargs, pair[0], pair[1]);
    else
      jinja_raise(e, "the macro '%.*s' got the unexpected argument '%.*s'", JINJA_SHOWN(macro->value),
                  JINJA_SHOWN(pair[0]));
  }
  if ((macro->uses & JINJA_USES_KWARGS) && !jinja_has_parameter(e, macro->list, jinja_word("kwargs")))
    satu_jinja_bind(e, scope, jinja_word("kwargs"), kwargs);
}

static void jinja_bind_parameters(jinja_engine *e, jinja_scope *scope, const jinja_node *macro,
                                  const jinja_arguments *arguments) {
  const jinja_value positional = arguments->positional;
  const jinja_node *parameter = macro->list;
  size_t taken = 0;
  for (; parameter && taken < positional.size; parameter = parameter->next)
    satu_jinja_bind(e, scope, parameter->value, positional.items[taken++]);
  jinja_bind_extras(e, scope, macro, parameter, satu_jinja_part(positional, taken, positional.size),
                    arguments->keywords);
  for (; parameter; parameter = parameter->next) {
    jinja_value value = satu_jinja_dict_get(e, arguments->keywords, parameter->value);
    if (value.kind == JINJA_ABSENT)
      value =
          parameter->subject ? satu_jinja_evaluate(e, scope, parameter->subject) : jinja_undefined(parameter->value);
    satu_jinja_bind(e, scope, parameter->value, value);
  }
}

jinja_value satu_jinja_call_macro(jinja_engine *e, const jinja_macro *macro, const jinja_arguments *arguments) {
  const size_t start = e->written;
  const int line = e->line;
  jinja_enter(e);
  jinja_scope *scope = satu_jinja_open_scope(e, macro->scope);
  jinja_bind_parameters(e, scope, macro->node, arguments);
  satu_jinja_execute(e, scope, macro->node->body);
  satu_jinja_close_scope(e, scope);
  jinja_leave(e);
  e->line = line;
  return satu_jinja_cut(e, start);
}

#endif
