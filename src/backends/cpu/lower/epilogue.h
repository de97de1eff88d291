// Element-wise operators that a step applies to each block of its output while that is still in cache.
// The output is seen as a matrix whose columns are its last axis.
#ifndef SATU_BACKENDS_CPU_LOWER_EPILOGUE_H
#define SATU_BACKENDS_CPU_LOWER_EPILOGUE_H

#include "backends/cpu/cpu.h"

typedef struct {
  satu_map map;
  satu_map_fn *run;
  int read;                  // Of the second operand, or SATU_NONE.
  size_t row_step, col_step; // How many bytes that moves on by; 0 along an axis where it repeats.
} satu_epilogue_op;

#define SATU_MAX_EPILOGUE 4

typedef struct {
  satu_epilogue_op ops[SATU_MAX_EPILOGUE];
  int count;
  size_t cols, element;        // Of the output; the size of an element.
  int value;                   // What comes out,
  const satu_operand *operand; // and its shape.
} satu_epilogue;

typedef struct {
  size_t row, col, rows, cols;
  uint8_t *data; // Of the block's first element.
  size_t stride;
} satu_output_tile;

// Starts with the output of a node, and takes in the nodes from `next` on that only rework it. Unless `by_position`,
// it takes none whose other operand varies from row to row.
void satu_start_epilogue(satu_epilogue *epilogue, const satu_bound_node *node);
satu_status satu_extend_epilogue(satu_lowering *l, satu_epilogue *epilogue, bool by_position, satu_reads *reads,
                                 satu_error *err);

// Applies the operations from `first` on, in place.
void satu_run_epilogue(const satu_epilogue *epilogue, int first, const satu_buffers *io, const satu_output_tile *block);

// Fills the block from `in`, which holds the same rows and columns.
void satu_run_epilogue_op(const satu_epilogue_op *op, const uint8_t *in, size_t in_element, size_t in_stride,
                          const satu_buffers *io, const satu_output_tile *block, size_t element);

// The second operand of a binary node as an operation on its input `side`. False if its shape does not allow that.
bool satu_describe_operand(const satu_bound_node *node, int side, satu_epilogue_op *op);

// maps.c
uint32_t satu_map_families(satu_op_id id);

// The kernel for a node, taking its input `side` as `a`. False if there is none.
bool satu_describe_map(const satu_bound_node *node, int side, satu_map *map);

// Takes the longest chain of element-wise nodes on `source` that is a table of bytes, if there is one. With `swallow`
// the source is the step's own, and the chain must be all that reads it. Otherwise it starts at the node being lowered.
satu_status satu_make_table(satu_lowering *l, int source, bool swallow, satu_map *map, bool *taken, satu_error *err);

#endif
