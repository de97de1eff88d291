// Models on microcontrollers: compiled ahead of time into C, or measured for the interpreter of micro.h.
// The conventions of satu.h hold here. docs/micro.md describes the results.
#ifndef SATU_EXPORT_H
#define SATU_EXPORT_H

#include "train.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Exported code ----

typedef struct {
  size_t size;
  const char *name;      // The prefix of the files, functions and macros. Default "model".
  const char *signature; // Default: the main graph.
  const char *target;    // As for satu_board_plan. It is only checked, since the code builds for every target.
} satu_export_options;

// The two blocks of memory that the exported code needs.
typedef struct {
  size_t arena_bytes, state_bytes;
} satu_export_sizes;

// Writes a folder of C that needs nothing of satu. NAME.c and NAME.h are replaced only if they are from an earlier
// export and unedited. The project files are written once, and are then the user's. `sizes` may be NULL.
// A build with SATU_CORE_ONLY refuses.
SATU_API satu_status satu_export_c(const satu_outline *outline, const char *folder, const satu_export_options *options,
                                   satu_export_sizes *sizes, satu_error *error);

// The same for the step of a prepared trainer, which starts from its present weights. It takes no signature.
SATU_API satu_status satu_trainer_export_c(satu_trainer *trainer, const char *folder,
                                           const satu_export_options *options, satu_export_sizes *sizes,
                                           satu_error *error);

// The way back: gives a prepared trainer the weights and moments that firmware has stored as its state. Then export the
// model, or train on. The trainer needs the model file, labels, layers and kind of optimizer that the step was exported
// with; other state, and state that is cut or corrupt, is refused by cause and changes nothing. Bytes may follow the
// state, as in a page of flash. *version, unless NULL, gets the format's. Version 1 is known by its size alone.
SATU_API satu_status satu_trainer_import_state(satu_trainer *trainer, const void *data, size_t size, int *version,
                                               satu_error *error);

// ---- The interpreter ----

typedef struct {
  size_t size;
  const char *target;    // "cortex-m4", "rv32" and so on. Default "host". A refusal lists them all.
  const char *signature; // Default: the main graph.
  size_t arena_limit;    // If not 0, the tensors that do not fit in this go to a slow arena.
  size_t least_capacity; // As in satu_micro_options.
} satu_board_options;

// What satu_micro_configure needs on the target. Later releases may add fields at the end.
typedef struct {
  size_t arena_bytes, slow_arena_bytes, subgraph;
  const char *const *rows; // For SATU_MICRO_TABLE and in its order, as in "CONV_2D, tuned".
  size_t row_count;
  const char *const *custom_ops; // The names for the second table. They are taken to keep their stored shapes.
  size_t custom_op_count;
} satu_board_needs;

// The result is independent of the outline. On failure *needs is NULL.
SATU_API satu_status satu_board_plan(const satu_outline *outline, const satu_board_options *options,
                                     const satu_board_needs **needs, satu_error *error);
SATU_API void satu_board_needs_destroy(const satu_board_needs *needs); // NULL is ignored.

#ifdef __cplusplus
}
#endif
#endif
