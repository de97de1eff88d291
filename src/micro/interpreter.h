// What a configured interpreter keeps in its arena: a flat list of steps with resolved addresses. Subgraphs are laid
// out at each call, between jumps, so a run never recurses.
#ifndef SATU_MICRO_INTERPRETER_H
#define SATU_MICRO_INTERPRETER_H

#include "micro/memory.h"
#include "micro/row.h"

// Only a tensor whose shape is not the stored one, or is needed during a run, has this.
typedef struct {
  int32_t rank; // -1 for a variable that has no value yet.
  int32_t dim[SATU_MAX_RANK];
  uint32_t bytes, capacity;
} satu_micro_shape;
SATU_OPAQUE_RECORD(satu_micro_shape, 44);

typedef struct satu_micro_step_record satu_micro_step_record;
struct satu_micro_step_record {
  satu_micro_step_record *next;
  satu_run_fn *run; // NULL for a jump, which is taken unless it has an input that is true.
  void *params;     // For a jump, the link to its target.
  uint16_t subgraph, node;
  unsigned in_count : 10, out_count : 10;
  signed code : 12; // Any that a row has.
  void *ports[];    // The inputs, the outputs, scratch and state.
};
SATU_OPAQUE_RECORD(satu_micro_step_record, 20, SATU_ENDS_IN(satu_pointer, ports));

typedef struct satu_micro_state satu_micro_state;
struct satu_micro_state {
  satu_micro_state *next;
  void *data;
  size_t bytes;
  const void *initial; // Or NULL, for bytes of `fill`.
  const void *key;     // What in the file it stands for, if several steps may ask for it.
  uint8_t fill;
};
SATU_OPAQUE_RECORD(satu_micro_state, 24);

typedef struct {
  void *data;
  satu_micro_shape *shape;
} satu_micro_port;
SATU_OPAQUE_RECORD(satu_micro_port, 8);

struct satu_micro {
  const void *model;
  size_t model_size, subgraph;
  const satu_micro_op *const *ops;
  const satu_micro_custom_op *const *custom_ops;
  satu_error *error;
  satu_micro_step_record *first, *next;
  satu_micro_state *states;
  size_t input_count, output_count;
  satu_micro_port *ports; // The inputs, then the outputs.
};
SATU_OPAQUE_RECORD(satu_micro, 48);

// One operator of the file, while it is configured or, if its shapes depend on data, while it runs.
struct satu_micro_node {
  const satu_micro *micro;
  satu_micro_memory *memory;
  satu_op_options *options; // These two are reused when the next node is opened.
  satu_operand *operands;   // Those of the view.
  size_t operand_room;
  satu_schema_operator source;
  satu_op_view view;
  const satu_micro_op *row;     // The first for its operator; after preparing, the one that runs it.
  const satu_micro_op *aliases; // The row through which it was found, if the file names it by an alias.
  satu_run_fn *run;
  size_t in_place_bytes;
  bool dynamic; // Its scratch is sized before its shapes are known, so of the tuned kernels it gets only int8's.
};

// node.c

// The row with a code of row.h, or NULL.
const satu_micro_op *satu_micro_feature(const satu_micro *micro, int32_t code);

// Finds the operator, checks its arity and parses its options. The view's operands are left to be filled.
satu_status satu_micro_open_node(satu_micro_node *node, const satu_schema *schema, const satu_schema_subgraph *subgraph,
                                 size_t index, satu_error *err);

// A node's inputs, outputs and intermediates are numbered together. The tensor is -1 for an absent input.
int satu_micro_port_count(const satu_micro_node *node);
int32_t satu_micro_port_tensor(const satu_micro_node *node, int port);

// Infers and, unless all outputs are empty, prepares and sets `run`.
satu_status satu_micro_prepare_node(satu_micro_node *node, satu_error *err);

void satu_micro_load_shape(satu_operand *x, const satu_micro_shape *shape);
void satu_micro_store_shape(satu_micro_shape *shape, const satu_operand *x);
void satu_micro_describe(satu_micro_tensor *tensor, const satu_operand *x);

// run.c: puts the operator's place in the report and before the message. `node` may be -1.
satu_status satu_micro_blame(const satu_micro *micro, int32_t subgraph, int32_t node, satu_status status,
                             satu_micro_report *report);

#endif
