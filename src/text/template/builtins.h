// What Jinja and Python provide: operators, attributes, and the tables of filters, tests, methods and functions.
#ifndef SATU_TEXT_TEMPLATE_BUILTINS_H
#define SATU_TEXT_TEMPLATE_BUILTINS_H

#include "text/template/value.h"

// The parser takes ranges of these as its levels of precedence.
typedef enum {
  JINJA_POWER,
  JINJA_MULTIPLY,
  JINJA_DIVIDE,
  JINJA_FLOOR_DIVIDE,
  JINJA_MODULO,
  JINJA_JOIN,
  JINJA_ADD,
  JINJA_SUBTRACT,
  JINJA_EQUAL,
  JINJA_NOT_EQUAL,
  JINJA_LESS,
  JINJA_LESS_EQUAL,
  JINJA_GREATER,
  JINJA_GREATER_EQUAL,
  JINJA_IN,
  JINJA_NOT_IN,
} jinja_operator;

// operators.c
extern const char *const satu_jinja_operator_symbols[JINJA_NOT_IN + 1];
jinja_value satu_jinja_operate(jinja_engine *e, jinja_operator op, jinja_value a, jinja_value b);
bool satu_jinja_compare(jinja_engine *e, jinja_operator op, jinja_value a,
                        jinja_value b); // For the operators from JINJA_EQUAL on.
jinja_value satu_jinja_apply_sign(jinja_engine *e, jinja_operator op, jinja_value number);
jinja_value satu_jinja_truncate(jinja_engine *e, double number);

// access.c. `a.b` looks for a method and then for an item, and `a['b']` the other way round.
jinja_value satu_jinja_attribute(jinja_engine *e, jinja_value v, jinja_value name);
jinja_value satu_jinja_item(jinja_engine *e, jinja_value v, jinja_value key);
jinja_value satu_jinja_slice(jinja_engine *e, jinja_value v, jinja_value start, jinja_value stop, jinja_value step);
void satu_jinja_set_attribute(jinja_engine *e, jinja_value space, jinja_value name, jinja_value value);

// A call's arguments as written: a tuple, whose items last only as long as the call, and a dict.
typedef struct {
  jinja_value positional, keywords;
} jinja_arguments;

enum { JINJA_MOST_PARAMETERS = 4 };

// The same, matched with a builtin's parameters.
typedef struct {
  jinja_value self;                       // What is filtered or tested, or whose method it is.
  jinja_value arg[JINJA_MOST_PARAMETERS]; // Absent where left out.
  jinja_arguments rest;                   // What no parameter took, if the builtin is variadic.
  int variant;
} jinja_call;

typedef struct {
  const char *name;                                            // NULL ends a table.
  jinja_value (*run)(jinja_engine *e, const jinja_call *call); // NULL for a name that satu knows but refuses.
  const char *parameters[JINJA_MOST_PARAMETERS];
  int required;
  int variant; // Tells apart the builtins that share a function.
  bool variadic;
} jinja_builtin;

typedef struct jinja_function {
  const jinja_builtin *builtin;
  jinja_value self;
} jinja_function;

extern const jinja_builtin satu_jinja_text_filters[], satu_jinja_sequence_filters[], satu_jinja_tests[],
    satu_jinja_functions[];
extern const jinja_builtin satu_jinja_string_methods[], satu_jinja_list_methods[], satu_jinja_dict_methods[],
    satu_jinja_loop_methods[];

// builtins.c. The searches give NULL for an unknown name.
const jinja_builtin *satu_jinja_find_builtin(const jinja_builtin *table, jinja_value name);
const jinja_builtin *satu_jinja_find_filter(jinja_value name);
static inline const jinja_builtin *jinja_find_test(jinja_value name) {
  return satu_jinja_find_builtin(satu_jinja_tests, name);
}
const jinja_builtin *satu_jinja_find_method(jinja_value v, jinja_value name);
const jinja_builtin *satu_jinja_need_builtin(jinja_engine *e, const jinja_builtin *found, const char *kind,
                                             jinja_value name);
jinja_value satu_jinja_function_value(jinja_engine *e, const jinja_builtin *builtin, jinja_value self);
jinja_value satu_jinja_call_builtin(jinja_engine *e, const jinja_builtin *builtin, jinja_value self,
                                    const jinja_arguments *arguments);

// string_methods.c, for the filters that do the same.
jinja_value satu_jinja_replace(jinja_engine *e, jinja_value string, jinja_value old, jinja_value replacement,
                               int64_t most);
jinja_value satu_jinja_split_lines(jinja_engine *e, jinja_value string, bool keep_ends);

#endif
