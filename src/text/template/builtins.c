// Finding a builtin, and matching a call's arguments with its parameters.
#include "text/template/builtins.h"

#ifndef SATU_CORE_ONLY

const jinja_builtin *satu_jinja_find_builtin(const jinja_builtin *table, jinja_value name) {
  for (; name.size && table->name; table++)
    if (table->name[0] == name.text[0] && jinja_spells(name, table->name)) return table;
  return NULL;
}

const jinja_builtin *satu_jinja_find_filter(jinja_value name) {
  const jinja_builtin *filter = satu_jinja_find_builtin(satu_jinja_text_filters, name);
  return filter ? filter : satu_jinja_find_builtin(satu_jinja_sequence_filters, name);
}

const jinja_builtin *satu_jinja_find_method(jinja_value v, jinja_value name) {
  switch (v.kind) {
    case JINJA_STRING: return satu_jinja_find_builtin(satu_jinja_string_methods, name);
    case JINJA_LIST:
    case JINJA_TUPLE:
    case JINJA_RANGE: return satu_jinja_find_builtin(satu_jinja_list_methods, name);
    case JINJA_DICT: return satu_jinja_find_builtin(satu_jinja_dict_methods, name);
    case JINJA_LOOP: return satu_jinja_find_builtin(satu_jinja_loop_methods, name);
    default: return NULL;
  }
}

const jinja_builtin *satu_jinja_need_builtin(jinja_engine *e, const jinja_builtin *found, const char *kind,
                                             jinja_value name) {
  if (!found) jinja_refuse(e, "the %s '%.*s' is not supported", kind, JINJA_SHOWN(name));
  return found;
}

jinja_value satu_jinja_function_value(jinja_engine *e, const jinja_builtin *builtin, jinja_value self) {
  jinja_function *function = JINJA_NEW(e, jinja_function);
  *function = (jinja_function){builtin, self};
  return (jinja_value){.kind = JINJA_FUNCTION, .function = function};
}

static void jinja_match_arguments(jinja_engine *e, const jinja_builtin *builtin, const jinja_arguments *arguments,
                                  jinja_call *call) {
  const jinja_value positional = arguments->positional, keywords = arguments->keywords;
  size_t taken = 0;
  for (; taken < positional.size && taken < JINJA_MOST_PARAMETERS && builtin->parameters[taken]; taken++)
    call->arg[taken] = positional.items[taken];
  if (taken < positional.size && !builtin->variadic)
    jinja_raise(e, "'%s' takes at most %zu arguments", builtin->name, taken);
  call->rest = (jinja_arguments){satu_jinja_part(positional, taken, positional.size), keywords};
  for (size_t k = 0; k < keywords.size && !builtin->variadic; k++) {
    const jinja_value name = keywords.items[2 * k];
    size_t i = taken;
    while (i < JINJA_MOST_PARAMETERS && !(builtin->parameters[i] && jinja_spells(name, builtin->parameters[i]))) i++;
    if (i == JINJA_MOST_PARAMETERS)
      jinja_raise(e, "'%s' got the unexpected argument '%.*s'", builtin->name, JINJA_SHOWN(name));
    call->arg[i] = keywords.items[2 * k + 1];
  }
  for (int i = 0; i < builtin->required; i++)
    if (call->arg[i].kind == JINJA_ABSENT)
      jinja_raise(e, "'%s' needs the argument '%s'", builtin->name, builtin->parameters[i]);
}

jinja_value satu_jinja_call_builtin(jinja_engine *e, const jinja_builtin *builtin, jinja_value self,
                                    const jinja_arguments *arguments) {
  if (!builtin->run) jinja_refuse(e, "'%s' is not supported", builtin->name);
  jinja_call call = {.self = self, .variant = builtin->variant};
  jinja_match_arguments(e, builtin, arguments, &call);
  jinja_charge(e, 1);
  jinja_enter(e);
  const jinja_value result = builtin->run(e, &call);
  jinja_leave(e);
  return result;
}

#endif
