// Operators under the names of ops/aliases.def.
#include "micro/interpreter.h"
#include "ops/alias.h"

satu_status satu_micro_open_alias(satu_micro_node *node, satu_error *err) {
  const satu_alias *alias = satu_alias_find(&node->source);
  for (const satu_micro_op *const *row = node->micro->ops; alias && *row; row++) {
    if ((int)(*row)->op->id != alias->id) continue;
    node->row = *row;
    return satu_read_alias_options(alias, node->row->op->methods->options, &node->source, node->options, err);
  }
  return SATU_OK;
}
