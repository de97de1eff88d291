// Expressions.
#include "text/template/syntax.h"

#ifndef SATU_CORE_ONLY

static void jinja_push_argument(jinja_engine *e, jinja_value value) {
  if (e->argument_count == JINJA_MOST_ARGUMENTS)
    satu_jinja_stop(e, SATU_NO_MEMORY, "calls pass the limit of %d arguments", JINJA_MOST_ARGUMENTS);
  jinja_charge(e, 1);
  e->arguments[e->argument_count++] = value;
}

static void jinja_spread(jinja_engine *e, jinja_operator op, jinja_value all, jinja_value *keywords) {
  if (op == JINJA_MULTIPLY) {
    all = satu_jinja_list_of(e, all);
    for (size_t i = 0; i < all.size; i++) jinja_push_argument(e, all.items[i]);
    return;
  }
  if (all.kind != JINJA_DICT) satu_jinja_wrong_type(e, all, "a dict after **");
  for (size_t i = 0; i < all.size; i++)
    satu_jinja_dict_set(e, keywords, satu_jinja_need_string(e, all.items[2 * i]), all.items[2 * i + 1]);
}

// The positional ones stay on the engine's stack until jinja_pop_arguments.
static void jinja_push_arguments(jinja_engine *e, jinja_scope *scope, const jinja_node *call,
                                 jinja_arguments *arguments) {
  const size_t base = e->argument_count;
  arguments->keywords = jinja_empty(JINJA_DICT);
  for (const jinja_node *node = call->list; node; node = node->next) {
    if (node->kind == JINJA_NODE_KEYWORD)
      satu_jinja_dict_set(e, &arguments->keywords, node->value, satu_jinja_evaluate(e, scope, node->subject));
    else if (node->kind == JINJA_NODE_SPREAD)
      jinja_spread(e, node->op, satu_jinja_evaluate(e, scope, node->subject), &arguments->keywords);
    else
      jinja_push_argument(e, satu_jinja_evaluate(e, scope, node));
  }
  arguments->positional =
      (jinja_value){.kind = JINJA_TUPLE, .size = (uint32_t)(e->argument_count - base), .items = e->arguments + base};
  e->line = call->line;
}

static void jinja_pop_arguments(jinja_engine *e, const jinja_arguments *arguments) {
  e->argument_count -= arguments->positional.size;
}

static jinja_value jinja_apply(jinja_engine *e, jinja_scope *scope, const jinja_node *node,
                               const jinja_builtin *builtin, jinja_value self) {
  jinja_arguments arguments;
  jinja_push_arguments(e, scope, node, &arguments);
  const jinja_value result = satu_jinja_call_builtin(e, builtin, self, &arguments);
  jinja_pop_arguments(e, &arguments);
  return result;
}

static jinja_value jinja_apply_filter_or_test(jinja_engine *e, jinja_scope *scope, const jinja_node *node,
                                              jinja_value input) {
  e->line = node->line;
  return jinja_apply(
      e, scope, node,
      satu_jinja_need_builtin(e, node->builtin, node->kind == JINJA_NODE_TEST ? "test" : "filter", node->value), input);
}

jinja_value satu_jinja_evaluate_filters(jinja_engine *e, jinja_scope *scope, const jinja_node *chain,
                                        jinja_value input) {
  if (!chain) return input;
  jinja_enter(e);
  const jinja_value result =
      jinja_apply_filter_or_test(e, scope, chain, satu_jinja_evaluate_filters(e, scope, chain->subject, input));
  jinja_leave(e);
  return result;
}

static jinja_value jinja_call_value(jinja_engine *e, jinja_value callee, const jinja_arguments *arguments) {
  if (callee.kind == JINJA_MACRO) return satu_jinja_call_macro(e, callee.macro, arguments);
  if (callee.kind == JINJA_LOOP) return satu_jinja_call_loop(e, callee.loop, arguments);
  if (callee.kind != JINJA_FUNCTION) satu_jinja_wrong_type(e, callee, "something to call");
  return satu_jinja_call_builtin(e, callee.function->builtin, callee.function->self, arguments);
}

jinja_value satu_jinja_evaluate_call(jinja_engine *e, jinja_scope *scope, const jinja_node *call, jinja_value caller) {
  const jinja_node *subject = call->subject;
  jinja_value callee;
  if (subject->kind == JINJA_NODE_ATTRIBUTE) { // A method that is called at once needs no value of its own.
    const jinja_value self = satu_jinja_evaluate(e, scope, subject->subject);
    const jinja_builtin *method = satu_jinja_find_method(self, subject->value);
    jinja_charge(e, 2);
    if (method && caller.kind == JINJA_ABSENT) return jinja_apply(e, scope, call, method, self);
    callee = satu_jinja_attribute(e, self, subject->value);
    if (callee.kind == JINJA_UNDEFINED)
      jinja_raise(e, "%s has no method '%.*s' that a template may call", satu_jinja_type_name(self),
                  JINJA_SHOWN(subject->value));
  } else {
    callee = satu_jinja_evaluate(e, scope, subject);
  }
  jinja_arguments arguments;
  jinja_push_arguments(e, scope, call, &arguments);
  if (caller.kind != JINJA_ABSENT) satu_jinja_dict_set(e, &arguments.keywords, jinja_word("caller"), caller);
  const jinja_value result = jinja_call_value(e, callee, &arguments);
  jinja_pop_arguments(e, &arguments);
  return result;
}

// Each of the rest gets the value of the node's subject, if that is evaluated first.
typedef jinja_value jinja_evaluator(jinja_engine *e, jinja_scope *scope, const jinja_node *node, jinja_value subject);

static jinja_value jinja_evaluate_name(jinja_engine *e, jinja_scope *scope, const jinja_node *node,
                                       jinja_value subject) {
  return satu_jinja_look_up(e, scope, node->value);
}

static jinja_value jinja_evaluate_sequence(jinja_engine *e, jinja_scope *scope, const jinja_node *node,
                                           jinja_value subject) {
  jinja_value sequence = jinja_empty(node->kind == JINJA_NODE_LIST ? JINJA_LIST : JINJA_TUPLE);
  for (const jinja_node *item = node->list; item; item = item->next)
    satu_jinja_append(e, &sequence, satu_jinja_evaluate(e, scope, item));
  return sequence;
}

static jinja_value jinja_evaluate_dict(jinja_engine *e, jinja_scope *scope, const jinja_node *node,
                                       jinja_value subject) {
  jinja_value dict = jinja_empty(JINJA_DICT);
  for (const jinja_node *pair = node->list; pair; pair = pair->next->next) {
    const jinja_value key = satu_jinja_evaluate(e, scope, pair);
    satu_jinja_dict_set(e, &dict, key, satu_jinja_evaluate(e, scope, pair->next));
  }
  return dict;
}

static jinja_value jinja_evaluate_attribute(jinja_engine *e, jinja_scope *scope, const jinja_node *node,
                                            jinja_value subject) {
  return satu_jinja_attribute(e, subject, node->value);
}

static jinja_value jinja_evaluate_item(jinja_engine *e, jinja_scope *scope, const jinja_node *node,
                                       jinja_value subject) {
  return satu_jinja_item(e, subject, satu_jinja_evaluate(e, scope, node->operand));
}

static jinja_value jinja_evaluate_slice(jinja_engine *e, jinja_scope *scope, const jinja_node *node,
                                        jinja_value subject) {
  const jinja_value start = satu_jinja_evaluate(e, scope, node->list),
                    stop = satu_jinja_evaluate(e, scope, node->list->next);
  return satu_jinja_slice(e, subject, start, stop, satu_jinja_evaluate(e, scope, node->list->next->next));
}

static jinja_value jinja_evaluate_plain_call(jinja_engine *e, jinja_scope *scope, const jinja_node *node,
                                             jinja_value subject) {
  return satu_jinja_evaluate_call(e, scope, node, jinja_absent());
}

static jinja_value jinja_evaluate_not(jinja_engine *e, jinja_scope *scope, const jinja_node *node,
                                      jinja_value subject) {
  return jinja_bool(!satu_jinja_truth(subject));
}

static jinja_value jinja_evaluate_sign(jinja_engine *e, jinja_scope *scope, const jinja_node *node,
                                       jinja_value subject) {
  return satu_jinja_apply_sign(e, node->op, subject);
}

static jinja_value jinja_evaluate_binary(jinja_engine *e, jinja_scope *scope, const jinja_node *node,
                                         jinja_value subject) {
  return satu_jinja_operate(e, node->op, subject, satu_jinja_evaluate(e, scope, node->operand));
}

static jinja_value jinja_evaluate_logical(jinja_engine *e, jinja_scope *scope, const jinja_node *node,
                                          jinja_value subject) {
  return satu_jinja_truth(subject) == (node->kind == JINJA_NODE_OR) ? subject
                                                                    : satu_jinja_evaluate(e, scope, node->operand);
}

static jinja_value jinja_evaluate_comparison(jinja_engine *e, jinja_scope *scope, const jinja_node *node,
                                             jinja_value subject) {
  for (const jinja_node *link = node->list; link; link = link->next) {
    const jinja_value operand = satu_jinja_evaluate(e, scope, link->operand);
    if (!satu_jinja_compare(e, link->op, subject, operand)) return jinja_bool(false);
    subject = operand;
  }
  return jinja_bool(true);
}

static jinja_value jinja_evaluate_conditional(jinja_engine *e, jinja_scope *scope, const jinja_node *node,
                                              jinja_value subject) {
  if (satu_jinja_truth(satu_jinja_evaluate(e, scope, node->condition)))
    return satu_jinja_evaluate(e, scope, node->subject);
  return node->otherwise ? satu_jinja_evaluate(e, scope, node->otherwise) : jinja_undefined(jinja_word("else"));
}

static const struct {
  jinja_evaluator *evaluate;
  bool subject_first;
} jinja_evaluators[] = {
    [JINJA_NODE_NAME] = {jinja_evaluate_name},
    [JINJA_NODE_LIST] = {jinja_evaluate_sequence},
    [JINJA_NODE_TUPLE] = {jinja_evaluate_sequence},
    [JINJA_NODE_DICT] = {jinja_evaluate_dict},
    [JINJA_NODE_ATTRIBUTE] = {jinja_evaluate_attribute, true},
    [JINJA_NODE_ITEM] = {jinja_evaluate_item, true},
    [JINJA_NODE_SLICE] = {jinja_evaluate_slice, true},
    [JINJA_NODE_CALL] = {jinja_evaluate_plain_call},
    [JINJA_NODE_FILTER] = {jinja_apply_filter_or_test, true},
    [JINJA_NODE_TEST] = {jinja_apply_filter_or_test, true},
    [JINJA_NODE_NOT] = {jinja_evaluate_not, true},
    [JINJA_NODE_SIGN] = {jinja_evaluate_sign, true},
    [JINJA_NODE_BINARY] = {jinja_evaluate_binary, true},
    [JINJA_NODE_AND] = {jinja_evaluate_logical, true},
    [JINJA_NODE_OR] = {jinja_evaluate_logical, true},
    [JINJA_NODE_COMPARISON] = {jinja_evaluate_comparison, true},
    [JINJA_NODE_CONDITIONAL] = {jinja_evaluate_conditional},
};

jinja_value satu_jinja_evaluate(jinja_engine *e, jinja_scope *scope, const jinja_node *node) {
  if (node->kind == JINJA_NODE_LITERAL) {
    jinja_charge(e, 1);
    return node->value;
  }
  jinja_enter(e);
  const jinja_value subject =
      jinja_evaluators[node->kind].subject_first ? satu_jinja_evaluate(e, scope, node->subject) : jinja_absent();
  e->line = node->line;
  const jinja_value result = jinja_evaluators[node->kind].evaluate(e, scope, node, subject);
  jinja_leave(e);
  return result;
}

#endif
