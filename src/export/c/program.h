// A graph as exported code sees it: a list of calls to kernels, over buffers. Lowering makes it from a graph, rewrites
// may change it, and printing plans the arena and writes it as C.
#ifndef SATU_EXPORT_C_PROGRAM_H
#define SATU_EXPORT_C_PROGRAM_H

#include "graph/graph.h"

typedef enum { SATU_C_ARENA, SATU_C_CONSTANT, SATU_C_STATE } satu_c_home;

typedef struct {
  satu_c_home home;
  size_t bytes;
  const void *data; // A constant's bytes, or what state starts as (NULL: zeros). Only constants in use are printed.
  bool lasting;     // It must outlast the run, like an output.
  size_t offset;    // These two come from planning.
  bool used;
} satu_c_buffer;

// `buffer` is SATU_NONE for an absent input or no scratch.
typedef struct {
  int buffer;
  size_t offset;
} satu_c_place;

typedef enum {
  SATU_C_RUN,              // function(params, io, NULL)
  SATU_C_COPY,             // `copy_bytes` from input 0 to output 0.
  SATU_C_EXPECT,           // Fails unless the two inputs have the same `copy_bytes`.
  SATU_C_JUMP,             // To the label.
  SATU_C_JUMP_UNLESS,      // The same, if the byte of input 0 is zero.
  SATU_C_JUMP_UNLESS_CASE, // The same, unless input 0 is the int32 `case_index`.
  SATU_C_LABEL,
} satu_c_kind;

typedef struct satu_c_call satu_c_call;
struct satu_c_call {
  satu_c_call *next;
  satu_c_kind kind;
  const char *function; // A satu_run_fn in the freestanding sources. The files that it needs are copied out.
  const void *params;
  size_t params_bytes;
  const satu_record *params_record;       // By which they are printed. NULL: the same bytes on all targets.
  satu_c_place *in, *out, scratch, state; // A buffer in the arena lives from the first call that names it to the last.
  int in_count, out_count;
  uint64_t overwritable; // Bit i: output 0 may be the very buffer of input i.
  size_t in_place_bytes; // See satu_micro_prepare_fn. Both count only where the places are whole buffers.
  size_t copy_bytes;
  int label, case_index;
  const satu_node *node;
  const satu_op_view *view; // Of a SATU_C_RUN: inferred and prepared, with the data of constant inputs.
};

typedef struct {
  const char *name;
  satu_operand operand;
  satu_c_place place;
} satu_c_port;

typedef struct {
  satu_module *module; // Everything here lives in its region.
  satu_c_buffer *buffers;
  satu_c_call *calls;
  satu_c_call *footer_call; // The last of a training step, whose parameters are a satu_learnt_layout. Otherwise NULL.
  satu_c_port *inputs, *outputs, *states; // A state per slot; one that is never used has no buffer.
  int buffer_count, input_count, output_count, state_count, label_count;
  size_t arena_bytes, state_bytes;
} satu_c_program;

satu_status satu_c_add_buffer(satu_c_program *program, satu_c_buffer buffer, satu_c_place *place, satu_error *err);

// lower.c: fills a program that has only its module. `slots` gives the value that each starts with, or no type.
satu_status satu_c_lower(satu_c_program *program, const satu_entry *entry, const satu_operand *slots, satu_error *err);

// plan.c: gives each buffer of the arena and of the state its offset, and marks the constants that are used.
satu_status satu_c_plan(satu_c_program *program, satu_error *err);

#endif
