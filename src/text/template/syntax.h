// The tree of a parsed template, and its evaluation.
#ifndef SATU_TEXT_TEMPLATE_SYNTAX_H
#define SATU_TEXT_TEMPLATE_SYNTAX_H

#include "text/template/builtins.h"

// Each comment shows where the fields of a node come from.
typedef enum {
  JINJA_NODE_LITERAL,     // value
  JINJA_NODE_NAME,        // value
  JINJA_NODE_LIST,        // [list]
  JINJA_NODE_TUPLE,       // (list)
  JINJA_NODE_DICT,        // {list}, where keys and values alternate
  JINJA_NODE_ATTRIBUTE,   // subject.value
  JINJA_NODE_ITEM,        // subject[operand]
  JINJA_NODE_SLICE,       // subject[list], with a start, a stop and a step
  JINJA_NODE_CALL,        // subject(list)
  JINJA_NODE_FILTER,      // subject | value(list). In a chain that is applied to a body, the first has no subject.
  JINJA_NODE_TEST,        // subject is value(list)
  JINJA_NODE_NOT,         // not subject
  JINJA_NODE_SIGN,        // op subject
  JINJA_NODE_BINARY,      // subject op operand
  JINJA_NODE_AND,         // subject and operand
  JINJA_NODE_OR,          // subject or operand
  JINJA_NODE_COMPARISON,  // subject list, where each of the list has an op and an operand
  JINJA_NODE_CONDITIONAL, // subject if condition else otherwise
  JINJA_NODE_KEYWORD,     // value=subject, as an argument, or as a parameter with its default
  JINJA_NODE_SPREAD,      // *subject or **subject, as op says

  JINJA_NODE_PRINT,   // {{ subject }}, or text
  JINJA_NODE_IF,      // {% if condition %} body {% elif ... operand %} {% else %} otherwise
  JINJA_NODE_FOR,     // {% for target in subject if condition recursive %} body {% else %} otherwise
  JINJA_NODE_SET,     // {% set target = subject %}
  JINJA_NODE_CAPTURE, // {% set target | subject %} body, or without a target {% filter subject %} body
  JINJA_NODE_SCOPE,   // {% with list %} body, where the list has SET nodes, and {% generation %} body
  JINJA_NODE_MACRO,   // {% macro value(list) %} body
  JINJA_NODE_CALLER,  // {% call(list) subject %} body
  JINJA_NODE_BREAK,
  JINJA_NODE_CONTINUE,
  JINJA_NODE_REFUSED, // {% value ... %}
} jinja_node_kind;

// The special names that the body of a macro uses. Only then does it accept such arguments.
enum { JINJA_USES_VARARGS = 1, JINJA_USES_KWARGS = 2, JINJA_USES_CALLER = 4 };

typedef struct jinja_node {
  jinja_node_kind kind;
  int line;
  jinja_operator op;
  unsigned uses;
  bool recursive;
  jinja_value value;
  const jinja_builtin *builtin; // The filter or the test, or NULL if there is none of that name.
  const struct jinja_node *subject, *operand, *condition, *target, *list, *body, *otherwise;
  const struct jinja_node *next; // In a list or a body.
} jinja_node;

// The variables of the template, of a macro's call, or of one turn of a loop. `set` writes only to the innermost.
typedef struct jinja_scope {
  struct jinja_scope *parent;
  struct jinja_binding *bindings;
  bool captured; // A macro or a loop refers to it, and may outlive it.
} jinja_scope;

typedef struct jinja_macro {
  const jinja_node *node;
  jinja_scope *scope;
} jinja_macro;

// How a body ended.
typedef enum { JINJA_FINISHED, JINJA_BROKE, JINJA_CONTINUED } jinja_flow;

// parse_statement.c
const jinja_node *satu_jinja_parse(jinja_engine *e, const char *source, size_t size);

// scope.c
jinja_scope *satu_jinja_open_scope(jinja_engine *e, jinja_scope *parent);
void satu_jinja_close_scope(jinja_engine *e, jinja_scope *scope);
jinja_scope *satu_jinja_capture_scope(jinja_scope *scope);
void satu_jinja_bind(jinja_engine *e, jinja_scope *scope, jinja_value name, jinja_value value);
jinja_value satu_jinja_look_up(jinja_engine *e, const jinja_scope *scope, jinja_value name);
void satu_jinja_assign(jinja_engine *e, jinja_scope *scope, const jinja_node *target, jinja_value value);

// evaluate.c
jinja_value satu_jinja_evaluate(jinja_engine *e, jinja_scope *scope, const jinja_node *node);
jinja_value satu_jinja_evaluate_filters(jinja_engine *e, jinja_scope *scope, const jinja_node *chain,
                                        jinja_value input);
jinja_value satu_jinja_evaluate_call(jinja_engine *e, jinja_scope *scope, const jinja_node *call, jinja_value caller);

// execute.c
jinja_flow satu_jinja_execute(jinja_engine *e, jinja_scope *scope, const jinja_node *body);
jinja_value satu_jinja_call_macro(jinja_engine *e, const jinja_macro *macro, const jinja_arguments *arguments);

// loop.c
jinja_flow satu_jinja_execute_for(jinja_engine *e, jinja_scope *scope, const jinja_node *node);
jinja_value satu_jinja_loop_attribute(jinja_engine *e, struct jinja_loop *loop,
                                      jinja_value name); // Absent if it has none.
jinja_value satu_jinja_call_loop(jinja_engine *e, const struct jinja_loop *loop, const jinja_arguments *arguments);

#endif
