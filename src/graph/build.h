// Appends nodes to a graph as expressions over values, and infers their shapes. After a failure every call does nothing
// and yields value 0, so that a whole formula is checked once, through `status`.
#ifndef SATU_GRAPH_BUILD_H
#define SATU_GRAPH_BUILD_H

#include "graph/graph.h"

typedef struct {
  satu_module *module;
  satu_graph *graph;
  satu_node source; // New nodes count as part of this one.
  satu_region work; // The owner frees it.
  satu_status status;
  satu_error *err;
} satu_builder;

// A value's type, quantization and shape, without its elements.
static inline satu_operand satu_build_shape(const satu_builder *b, int value) {
  satu_operand shape = b->graph->values[value].operand;
  shape.data = NULL;
  return shape;
}

// Zeroed memory that lives as long as the graph. NULL after a failure.
void *satu_build_take(satu_builder *b, size_t count, size_t size);

// A value that no node makes. It borrows the elements of a constant.
int satu_build_value(satu_builder *b, satu_operand operand);
int satu_build_zeros(satu_builder *b, satu_operand shape);
int satu_build_number(satu_builder *b, float number);
int satu_build_list(satu_builder *b, const int64_t *list, int count); // Of int32.

typedef struct {
  satu_op_id id;
  const void *options; // NULL for zeros.
  size_t options_bytes;
  const int *in; // Those that are missing at the end are absent.
  int in_count;
  const satu_operand *out; // The type and quantization of each output.
  int out_count;
  bool shaped; // `out` also has the shapes, and nothing is inferred.
} satu_new_node;

// The outputs are consecutive values, of which it yields the first.
int satu_build_node(satu_builder *b, const satu_new_node *given);

// Operators with one output, which is encoded like `like`, or is float32.
int satu_build_as(satu_builder *b, satu_operand like, satu_op_id id, const void *options, size_t options_bytes,
                  const int *in, int count);
int satu_build_float(satu_builder *b, satu_op_id id, const void *options, size_t options_bytes, const int *in,
                     int count);
int satu_build_unary(satu_builder *b, satu_op_id id, int x);
int satu_build_binary(satu_builder *b, satu_op_id id, int x, int y);

// These keep the encoding of `x`.
int satu_build_reshape(satu_builder *b, int x, satu_operand shape);
int satu_build_reduce(satu_builder *b, satu_op_id id, int x, unsigned axes); // Keeps the axes, which are bits.
int satu_build_slice(satu_builder *b, int x, const int64_t *begin, const int64_t *size); // Lists as long as its rank.
int satu_build_join(satu_builder *b, satu_op_id id, const int *parts, int count, int axis); // CONCATENATION or PACK.
int satu_build_split(satu_builder *b, satu_op_id id, int x, int count, int axis); // SPLIT or UNPACK. Yields the first.

// Yields `value`, which now has that name. The text is borrowed.
int satu_build_name(satu_builder *b, int value, const char *name);

// The node that was built last gives its one output to `value` instead, which keeps its index, its name and its
// readers. The caller removes the node that made it before.
void satu_build_into(satu_builder *b, int value);

#endif
