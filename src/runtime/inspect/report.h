// What the command line shows about a file, a model or a run. Not part of the installed interface.
#ifndef SATU_RUNTIME_INSPECT_REPORT_H
#define SATU_RUNTIME_INSPECT_REPORT_H

#include "backends/backend.h"

typedef struct {
  const char *name, *alias; // `alias` may be NULL.
  satu_operand operand;     // As stored in the file.
  unsigned open_dims;       // Bit i: dimension i is a placeholder.
} satu_report_port;

typedef struct {
  const char *name; // NULL for the main graph when no signature names it.
  const satu_report_port *inputs, *outputs;
  size_t input_count, output_count;
} satu_report_entry;

typedef struct {
  const char *name;
  size_t count;
} satu_report_operator;

typedef struct {
  int subgraph, index; // In the file. The index is -1 for an operator that a pass added.
  const char *name, *backend, *why;
} satu_placed_operator;

// Visits the operators that are left after the passes, in every graph that the session has planned so far.
typedef satu_status satu_placement_fn(void *context, const satu_placed_operator *placed, satu_error *err);
satu_status satu_session_list_placement(const satu_session *session, satu_placement_fn *visit, void *context,
                                        satu_error *err);

typedef struct {
  const char *format, *description; // "tflite", "circle" or "nnpackage"
  size_t file_bytes, weight_bytes, subgraph_count;
  const satu_report_entry *entries; // The main graph, then the other signatures.
  size_t entry_count;
  const satu_report_operator *operators; // Of all subgraphs as stored, most frequent first.
  size_t operator_count;
  uint64_t multiply_adds;      // Of the main graph, as far as its shapes are known before a run.
  const char *const *blockers; // Every reason that it cannot run.
  size_t blocker_count;
  const char *isa;                  // These three are zero when there are blockers.
  size_t arena_bytes, packed_bytes; // A session's tensors and scratch; the weights as kernels keep them.
  const satu_placed_operator *placed;
  size_t placed_count;
} satu_report;

// Fails only if the file cannot be read or parsed.
satu_status satu_report_create(const char *path, const satu_model_options *options, satu_report **report,
                               satu_error *err);
satu_status satu_report_for_threads(const char *path, const satu_model_options *options, int threads,
                                    satu_report **report, satu_error *err);
void satu_report_destroy(satu_report *report);

typedef struct {
  int subgraph, source_index; // Of the step's main operator, in the file.
  char operators[96];         // "CONV_2D+ADD" when it is fused.
  const char *kernel, *backend;
  bool tuned; // False on a plain reference kernel.
  satu_operand output;
  size_t live_bytes;      // Of the arena: the tensors that are needed at that time, and the step's scratch.
  uint64_t multiply_adds; // Per call, as the operators define them.
  satu_unit unit;
  uint64_t calls, total_ns, best_ns;
} satu_step_profile;

// From now on runs of the session time each step. Earlier figures are cleared.
satu_status satu_session_profile_start(satu_session *session, satu_error *err);

// In order of first execution; valid until the next run.
const satu_step_profile *satu_session_profile(const satu_session *session, size_t *count);

size_t satu_session_arena_bytes(const satu_session *session);

// Measures for a few tenths of a second the multiply-adds per second that `threads` threads reach on independent
// instructions, under the ceiling `isa` (NULL for the default). A unit that the kernel set lacks gets 0.
satu_status satu_measure_peak(const char *isa, int threads, double peak[SATU_UNIT_COUNT], satu_error *err);

#endif
