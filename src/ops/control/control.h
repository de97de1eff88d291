// Operators that the runtime carries out itself, since they reach other graphs or the session's state.
#ifndef SATU_OPS_CONTROL_CONTROL_H
#define SATU_OPS_CONTROL_CONTROL_H

#include "ops/op.h"

// IF has the branches for true and false, WHILE the condition and the body, and the others one graph.
typedef struct {
  int32_t graphs[2];
  int32_t graph_count;
  satu_string composite_name;
  satu_vector composite_attributes; // A FlexBuffer map.
  int32_t composite_version;
} satu_call_options;

// VAR_HANDLE and HASHTABLE. Equal options name the same resource throughout a model.
typedef struct {
  satu_string container, name;
  int32_t table_id;
  satu_type key_type, value_type;
} satu_resource_options;

static inline bool satu_op_calls_graphs(const satu_op *op) {
  return op->id == SATU_OP_IF || op->id == SATU_OP_WHILE || op->id == SATU_OP_CALL || op->id == SATU_OP_CALL_ONCE ||
         op->id == SATU_OP_STABLEHLO_COMPOSITE;
}

#endif
