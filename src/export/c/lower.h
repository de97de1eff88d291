// Lowering's own records: lower.c goes through a graph, and lower_control.c handles control flow and variables.
#ifndef SATU_EXPORT_C_LOWER_H
#define SATU_EXPORT_C_LOWER_H

#include "export/c/program.h"

#define SATU_C_NOWHERE ((satu_c_place){SATU_NONE, 0})

typedef struct {
  satu_operand operand; // With `data` if it is known, and then maybe with no place yet.
  satu_c_place place;
} satu_c_value;

// One laying-out of a graph.
typedef struct {
  satu_c_program *program;
  satu_c_call ***tail;
  const satu_graph *graph;
  satu_c_value *values;
} satu_c_scope;

satu_status satu_c_add_call(const satu_c_scope *s, satu_c_kind kind, const satu_node *node, int in_count, int out_count,
                            satu_c_call **result, satu_error *err);

// Gives a known value its constant buffer.
satu_status satu_c_place_of(satu_c_program *program, satu_c_value *value, satu_c_place *place, satu_error *err);

// A new scope, in which constants and state have their values. The caller gives the inputs theirs, then lowers it.
satu_status satu_c_open_scope(const satu_c_scope *outer, int index, satu_c_scope *s, satu_error *err);
satu_status satu_c_lower_nodes(const satu_c_scope *s, satu_error *err);

satu_status satu_c_lower_hosted(const satu_c_scope *s, const satu_node *node, satu_error *err);

#endif
