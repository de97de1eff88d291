// Attention as patterns/find_attention.c finds it: a product, element-wise stages such as a scale and masks, a softmax,
// and a second product. A product of integers that leads to no softmax is the same without the rest.
#ifndef SATU_BACKENDS_CPU_LOWER_ATTENTION_ATTENTION_H
#define SATU_BACKENDS_CPU_LOWER_ATTENTION_ATTENTION_H

#include "backends/cpu/patterns/nest.h"

enum { SATU_MOST_STAGES = 4 };

// The arrays of its nest. A stage's other operand is SATU_ARRAY_STAGES plus the stage's index.
enum {
  SATU_ARRAY_QUERIES,
  SATU_ARRAY_KEYS,
  SATU_ARRAY_VALUES,
  SATU_ARRAY_STAGES,
  SATU_ARRAY_OUT = SATU_ARRAY_STAGES + SATU_MOST_STAGES,
  SATU_ARRAY_SCORES
};

// A node, and which of its inputs is the scores. In the first product it is the queries.
typedef struct {
  const satu_bound_node *node;
  int side;
} satu_attention_part;

typedef struct {
  satu_pattern pattern;
  satu_type type;
  satu_attention_part first, second; // A lone product has no second, and no softmax.
  const satu_bound_node *softmax;
  satu_attention_part key_factor;               // A product of the keys and one constant number, or none.
  satu_attention_part stages[SATU_MOST_STAGES]; // The last to run comes first.
  int stage_count;
  int values[SATU_ARRAY_OUT + 1]; // Of each array, or SATU_NONE. Those before the output are the step's reads.

  // Queries and outputs are neighbours in depth, a stage's operand along the keys unless it repeats, and keys and
  // values either way.
  satu_nest_loop queries, keys, depth, value_depth;
  satu_nest heads; // All the other loops.
  size_t head_count;
} satu_attention_pattern;

// A part of one head's queries.
typedef struct {
  size_t head, first, end;
} satu_query_range;

// How a step's tasks share the heads. A task packs the keys and values of each head that it has a part of.
typedef struct {
  size_t ranges, range_queries; // Per head.
  size_t items, items_per_task, count;
} satu_attention_tasks;

// step.c
satu_attention_tasks satu_share_heads(const satu_lowering *l, const satu_attention_pattern *a, uint64_t cycles,
                                      size_t tile_queries);
satu_query_range satu_query_range_at(const satu_attention_pattern *a, const satu_attention_tasks *tasks, size_t item);
uint8_t *satu_head_of(const satu_attention_pattern *a, const satu_buffers *io, int array, size_t head, size_t element);
satu_status satu_add_attention_step(satu_lowering *l, const satu_attention_pattern *a, satu_step **step,
                                    satu_error *err);

// The two engines. Each lowers only what it has said that it takes.
bool satu_attends_in_floats(const satu_lowering *l, const satu_attention_pattern *a); // With a running softmax.
bool satu_attends_by_rows(const satu_lowering *l,
                          const satu_attention_pattern *a); // Any type, with every rounding of the operators.
satu_lower_fn satu_lower_float_attention, satu_lower_attention_rows;

#endif
