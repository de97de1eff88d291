// satu for microcontrollers: an interpreter that reads a .tflite or .circle model where it lies and keeps everything
// else in one arena. It uses no heap, no stdio and no global state, and nests at most SATU_MICRO_MAX_NESTING deep.
//
// Ownership: the model, the tables and the arenas are borrowed for as long as the interpreter is used. There is nothing
// to free.
// Threads: an interpreter belongs to one thread at a time. Any number may share a model and tables.
// Errors: a function that can fail returns a status and, if `report` is not NULL, says there where it failed.
#ifndef SATU_MICRO_H
#define SATU_MICRO_H

#include "satu/custom.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SATU_MICRO_ALIGNMENT 16  // For models and arenas.
#define SATU_MICRO_MAX_NESTING 8 // Of subgraphs.

typedef struct satu_micro satu_micro;

// ---- The table of operators ----

// Only the rows that a table names are linked. `satu inspect MODEL --target T` prints the list that a model needs:
//
//   #define MY_OPS(OP) OP(CONV_2D, int8) OP(RESHAPE, any) OP(SOFTMAX, int8)
//   SATU_MICRO_TABLE(my_ops, MY_OPS);
//
// The second word is float32, int8, uint8, int16, int32, hybrid (dynamic range), any, or tuned (int8).
// Convolutions and dense layers also have tuned_uint8, tuned_int16 and tuned_float32. The first row that takes an
// operator runs it.
typedef struct satu_micro_op satu_micro_op;

#ifdef __cplusplus
#define SATU_MICRO_EXTERN(name, form) extern "C" SATU_API const satu_micro_op satu_micro_##name##_##form;
#else
#define SATU_MICRO_EXTERN(name, form) extern SATU_API const satu_micro_op satu_micro_##name##_##form;
#endif
#define SATU_MICRO_LIST(name, form) &satu_micro_##name##_##form,
#define SATU_MICRO_TABLE(table, rows) \
  rows(SATU_MICRO_EXTERN) static const satu_micro_op *const table[] = {rows(SATU_MICRO_LIST) NULL}

// Every operator, with the tuned kernels first.
extern SATU_API const satu_micro_op *const satu_micro_all_ops[];

// ---- Configuring ----

// Set `size` to the struct's sizeof, and leave what is not needed zero.
typedef struct {
  size_t size;
  const void *model; // Aligned to at least 8 bytes.
  size_t model_size;
  const satu_micro_op *const *ops;               // NULL-terminated.
  const satu_micro_custom_op *const *custom_ops; // NULL-terminated, or NULL. They need the row OP(CUSTOM, any).
  void *arena;                                   // Bytes before the first multiple of SATU_MICRO_ALIGNMENT are lost.
  size_t arena_size;
  void *slow_arena; // Takes the tensors that do not fit in `arena`.
  size_t slow_arena_size;
  // A tensor whose shape depends on data holds as many bytes as its stored shape, and at least this many.
  size_t least_capacity;
  size_t subgraph;   // The one to run.
  satu_error *error; // Receives the text of each failure. A freestanding build has no text.
} satu_micro_options;

typedef struct {
  // The operator that failed, by its place in the file, and its builtin code. `node` is -1 if no one operator did.
  int32_t subgraph, node, code;
  // After configuring, also with SATU_NO_MEMORY: the sizes that the arenas need. They are exact unless the arena was
  // too small even to hold the plan; then `at_least` is set.
  size_t arena_size, slow_arena_size;
  bool at_least;
} satu_micro_report;

// Checks every operator and plans the memory. SATU_UNSUPPORTED may mean that the table lacks a row. The interpreter
// lies in the arena, which must not move. On failure *micro is NULL.
SATU_API satu_status satu_micro_configure(const satu_micro_options *options, satu_micro **micro,
                                          satu_micro_report *report);

// ---- Running ----

// Inputs and outputs, in graph order; NULL past the last. The addresses never change, but the memory is shared with
// other tensors: fill every input before each run, and read the outputs before filling the inputs again.
SATU_API void *satu_micro_input(const satu_micro *micro, size_t index);
SATU_API const void *satu_micro_output(const satu_micro *micro, size_t index);

// Their types and current shapes. False past the last.
SATU_API bool satu_micro_describe_input(const satu_micro *micro, size_t index, satu_micro_tensor *tensor);
SATU_API bool satu_micro_describe_output(const satu_micro *micro, size_t index, satu_micro_tensor *tensor);

// Runs to the end. State (variables, recurrent cells) carries over to the next run. After a failure the next run starts
// from the first operator.
SATU_API satu_status satu_micro_run(satu_micro *micro, satu_micro_report *report);

// Runs at most one operator, and sets *done when the run is over. The report tells which, also on success. The copies
// and jumps of control flow count for their IF or WHILE.
SATU_API satu_status satu_micro_step(satu_micro *micro, bool *done, satu_micro_report *report);

// Abandons a run that was begun in steps. State keeps what that run has done to it.
SATU_API void satu_micro_cancel(satu_micro *micro);

// Also returns the state to what it was after configuring.
SATU_API void satu_micro_reset(satu_micro *micro);

#ifdef __cplusplus
}
#endif
#endif
