// Operators that the runtime carries out itself, since they reach other graphs or the session's state.
#ifndef SATU_OPS_CONTROL_CONTROL_H
#define SATU_OPS_CONTROL_CONTROL_H

#include "ops/op.h"

enum { SATU_MAX_BRANCHES = 16 };

// IF has the branches for true and false, and WHILE the condition and the body. STABLEHLO_CASE has a branch for each
// index, and takes the last for any other. The rest have one graph.
typedef struct {
  int32_t graphs[SATU_MAX_BRANCHES];
  int32_t graph_count, composite_version;
  satu_string composite_name;
  satu_vector composite_attributes; // A FlexBuffer map.
} satu_call_options;

// VAR_HANDLE and HASHTABLE. Equal options name the same resource throughout a model.
typedef struct {
  satu_string container, name;
  int32_t table_id;
  satu_type key_type, value_type;
} satu_resource_options;

// Its first input chooses one of its graphs, to which the other inputs go.
static inline bool satu_op_branches(const satu_op *op) {
  return op->id == SATU_OP_IF || op->id == SATU_OP_STABLEHLO_CASE;
}

static inline bool satu_op_calls_graphs(const satu_op *op) {
  return satu_op_branches(op) || op->id == SATU_OP_WHILE || op->id == SATU_OP_CALL || op->id == SATU_OP_CALL_ONCE ||
         op->id == SATU_OP_STABLEHLO_COMPOSITE;
}

#endif
