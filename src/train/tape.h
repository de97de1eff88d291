// Appends nodes to a graph as expressions over values. After a failure every call does nothing and yields value 0, so
// that a whole formula is checked once, through `status`.
#ifndef SATU_TRAIN_TAPE_H
#define SATU_TRAIN_TAPE_H

#include "graph/graph.h"

typedef struct {
  satu_module *module;
  satu_graph *graph;
  satu_node source; // New nodes count as part of this one.
  satu_region work;
  satu_status status;
  satu_error *err;
} satu_tape;

static inline satu_operand satu_tape_shape(const satu_tape *t, int value) {
  satu_operand shape = t->graph->values[value].operand;
  shape.data = NULL;
  return shape;
}

// Appends a copy of a node from another graph, with lists of inputs and outputs of its own.
satu_status satu_graph_copy_node(satu_module *module, satu_graph *graph, const satu_node *node, satu_node **copy,
                                 satu_error *err);

// Zeroed memory that lives as long as the graph. NULL after a failure.
void *satu_tape_take(satu_tape *t, size_t count, size_t size);

int satu_tape_value(satu_tape *t, satu_operand operand);
int satu_tape_number(satu_tape *t, float number);
int satu_tape_list(satu_tape *t, const int64_t *list, int count);

// An operator with one float output, whose shape it infers. Missing inputs are absent.
int satu_tape_apply(satu_tape *t, satu_op_id id, const void *options, size_t options_bytes, const int *in, int count);
// The same, with the type and quantization of `like`.
int satu_tape_apply_as(satu_tape *t, satu_operand like, satu_op_id id, const void *options, size_t options_bytes,
                       const int *in, int count);
int satu_tape_unary(satu_tape *t, satu_op_id id, int x);
int satu_tape_binary(satu_tape *t, satu_op_id id, int a, int b);
int satu_tape_reshape(satu_tape *t, int x, satu_operand shape);
int satu_tape_reduce(satu_tape *t, satu_op_id id, int x, unsigned axes); // Keeps the axes, which are bits.

// An operator of ops/train/backward.h. Its outputs are consecutive values, of which it yields the first.
typedef struct {
  satu_op_id id;
  const void *params;
  size_t params_bytes;
  int in[5], in_count;
  satu_operand out[2]; // The second may be absent.
} satu_tape_backward;
int satu_tape_add_backward(satu_tape *t, const satu_tape_backward *backward);

#endif
