// Configuring: one pass over the operators, which makes the steps. What is known of each tensor is kept only that long.
#ifndef SATU_MICRO_BUILDER_H
#define SATU_MICRO_BUILDER_H

#include "memory/planner.h"
#include "micro/interpreter.h"

// What a host may add to satu_micro_configure. All zero adds nothing.
typedef struct {
  const satu_micro_board *board; // Count as this board would, and not as the host.
  bool only_plans;               // The arena then need only hold the plan.
  size_t board_arena_size;       // If not 0, the board has a slow arena for what does not fit in this.
  const satu_operand *inputs;    // Their shapes, in place of the stored ones.
  // Is told of each row in use. The family is -1 if the run may need any.
  void (*uses)(void *context, const satu_micro_op *row, satu_family family);
  void *context;
} satu_micro_host;

satu_status satu_micro_configure_on(const satu_micro_host *host, const satu_micro_options *given, satu_micro **micro,
                                    satu_micro_report *report);

// A tensor that is not simply a constant in the file. Until memory is planned, a port that will lie there holds the
// address of this.
typedef struct satu_micro_value satu_micro_value;
struct satu_micro_value {
  satu_buffer buffer;     // Of a view, only `offset` counts.
  satu_micro_value *root; // Whose buffer holds it. NULL if it lies at `data`.
  void *data;
  satu_micro_shape *shape; // satu_micro_handle_shape if `data` is a satu_micro_variable.
  uint8_t join;            // Its bit in `dynamic_joins`.
  bool known;              // `data` has its elements already.
  bool dynamic;            // Its shape depends on data.
  bool shared;             // It has another name too.
};
SATU_OPAQUE_RECORD(satu_micro_value, 44);

extern const satu_micro_shape satu_micro_handle_shape;
static inline bool satu_micro_is_handle(const satu_micro_value *value) {
  return value->shape == &satu_micro_handle_shape;
}

// One laying-out of a subgraph.
typedef struct {
  satu_schema_subgraph source;
  satu_micro_value **values; // Per tensor.
  uint16_t *order;           // Of the operators, or NULL if they are sorted.
  size_t index;
} satu_micro_scope;
SATU_OPAQUE_RECORD(satu_micro_scope, 60);

struct satu_micro_builder {
  satu_micro *micro;
  satu_micro_memory memory;
  satu_schema schema;
  satu_error *err;
  const satu_micro_host *host;
  size_t least_capacity;
  satu_micro_scope *scope;
  int32_t subgraph, node; // Being configured.
  satu_micro_step_record **tail;
  satu_buffer *buffers, **buffers_tail;
  struct satu_micro_variable *variables;
  size_t buffer_bytes, work_left;
  uint16_t time, buffer_count; // `time` is that of the latest step.
  uint8_t depth;
  // A join is a tensor that several steps assign. Each is taken to keep its shape; when one does not, its bit is set
  // and configuring starts again.
  uint8_t join_count;
  uint64_t dynamic_joins;
};

static inline const satu_micro_host *satu_micro_host_of(const satu_micro_builder *b) {
  return SATU_ON_HOST ? b->host : NULL;
}

static inline void satu_micro_note_row(const satu_micro_builder *b, const satu_micro_op *row, satu_family family) {
  const satu_micro_host *host = satu_micro_host_of(b);
  if (host && host->uses) host->uses(host->context, row, family);
}

// values.c

// Finds the row with SATU_MICRO_DYNAMIC_CODE, SATU_MICRO_SPARSE_CODE or SATU_MICRO_COMPRESSED_CODE.
satu_status satu_micro_find_feature(satu_micro_builder *b, int32_t code, const satu_micro_op **row);

// Counts toward the limit on work, which is tied to the size of the file.
satu_status satu_micro_charge(satu_micro_builder *b, size_t work);

// A tensor as it is stored, with no data.
satu_status satu_micro_read_stored(satu_micro_builder *b, int32_t index, satu_operand *x);

// A tensor that is about to be read, as it is now. *result is NULL for a constant that can be used where it lies.
satu_status satu_micro_read_input(satu_micro_builder *b, int32_t index, bool updated, satu_operand *x,
                                  satu_micro_value **result);

// Gives a tensor of the scope its value. Fails if it has one.
satu_status satu_micro_define(satu_micro_builder *b, int32_t tensor, satu_micro_value *value);

// Gives the value a shape of its own, that of `x`.
satu_status satu_micro_give_shape(satu_micro_builder *b, satu_micro_value *value, const satu_operand *x);

// The same for a tensor of the scope, unless that shape is the stored one.
satu_status satu_micro_note_shape(satu_micro_builder *b, int32_t index, const satu_operand *x);

// Has the planner find a place for the value, from the latest step on.
satu_status satu_micro_plan(satu_micro_builder *b, satu_micro_value *value, size_t bytes);

// What a port holds for a value that the latest step touches.
void *satu_micro_use(const satu_micro_builder *b, satu_micro_value *value);

// State like `wanted`, in new memory unless it has `data`. An earlier one with the same key and size is reused.
satu_status satu_micro_add_state(satu_micro_builder *b, satu_micro_state wanted, void **data);

// steps.c

satu_status satu_micro_add_step(satu_micro_builder *b, satu_run_fn *run, void *params, int in_count, int out_count,
                                satu_micro_step_record **step);

// Adds a step with the node's inputs, its outputs' values and scratch.
satu_status satu_micro_add_node_step(satu_micro_builder *b, const satu_micro_node *node, size_t scratch_bytes);

// The value of a node's input or output; NULL if it is absent or a plain constant.
satu_micro_value *satu_micro_port_value(const satu_micro_builder *b, const satu_micro_node *node, int port);

// Makes a subgraph the builder's scope. Its inputs are then to be defined, and its operators built.
satu_status satu_micro_enter(satu_micro_builder *b, size_t subgraph);
satu_status satu_micro_build_operators(satu_micro_builder *b);

// moves.c

// Like satu_micro_read_input, but there is always a value, and it has a shape.
satu_status satu_micro_read_value(satu_micro_builder *b, int32_t tensor, satu_type *type, satu_micro_value **value);

// Adds a step that copies a value to a join, which is made if *result is NULL. Should its shape turn out to change, it
// holds at least `capacity` bytes.
satu_status satu_micro_assign(satu_micro_builder *b, satu_micro_value *from, size_t capacity,
                              satu_micro_value **result);

// Makes a join without assigning it.
satu_status satu_micro_add_join(satu_micro_builder *b, const satu_micro_shape *shape, satu_micro_value **result);

#endif
