// What a model costs, why it cannot run, and where its time goes. The conventions of satu.h hold here.
#ifndef SATU_INSPECT_H
#define SATU_INSPECT_H

#include "outline.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Reports ----

typedef struct {
  const char *name;
  size_t count;
} satu_operator_count;

// An operator that is left after the passes.
typedef struct {
  int subgraph, index; // In the file. The index is -1 for one that a pass added.
  const char *name, *backend, *why;
} satu_placed_operator;

// An entry point that cannot run, and every reason for that.
typedef struct {
  const char *signature; // NULL for a main graph that no signature names.
  const char *const *blockers;
  size_t blocker_count;
} satu_blocked_signature;

// Later releases may add fields at the end.
typedef struct {
  const char *format;      // "tflite", "circle", "onnx", "gguf", "nnpackage" and so on.
  const char *description; // The file's own words, or NULL.
  size_t file_bytes, weight_bytes;
  const satu_operator_count *operators; // Of all subgraphs as stored, the most frequent first.
  size_t operator_count;
  const char *const *blockers; // Why none of the model can run. If there is one, `isa` to `placed_count` are zero.
  size_t blocker_count;
  const char *isa;
  size_t arena_bytes;     // As satu_session_arena_bytes gives for a new session.
  size_t packed_bytes;    // The weights as the kernels keep them.
  uint64_t multiply_adds; // Of the main graph, as far as its shapes are known before a run.
  const satu_placed_operator *placed;
  size_t placed_count;
  const satu_blocked_signature
      *blocked; // Those that need what satu lacks. The others run, unless there are `blockers`.
  size_t blocked_count;
} satu_report;

// Compiles the model and plans a session of `threads` threads. Whatever fails in that is a blocker, and no failure of
// this call. The result is independent of the outline. On failure *report is NULL.
SATU_API satu_status satu_report_create(const satu_outline *outline, const satu_model_options *options, int threads,
                                        const satu_report **report, satu_error *error);
SATU_API void satu_report_destroy(const satu_report *report); // NULL is ignored.

// The memory that a session holds now for tensors, scratch and state, which is what its `memory_limit` bounds.
SATU_API size_t satu_session_arena_bytes(const satu_session *session);

// ---- Profiles ----

// The arithmetic of a step's multiply-adds. Later releases may add values.
typedef enum { SATU_UNIT_FLOAT32 = 0, SATU_UNIT_INT8 = 1, SATU_UNIT_BF16 = 2 } satu_unit;

// Later releases may add fields at the end.
typedef struct {
  int subgraph, operator_index; // Of the step's main operator, in the file.
  const char *operators;        // "CONV_2D+ADD" when it is fused.
  const char *kernel, *backend;
  bool tuned;     // False if it runs the operator's plain definition.
  satu_type type; // These three are its first output's.
  int rank;
  int64_t dims[SATU_MAX_RANK];
  size_t live_bytes;      // Of the arena: the tensors that are needed at that time, and the step's scratch.
  uint64_t multiply_adds; // Per call, as the operators define them.
  satu_unit unit;
  uint64_t calls, total_ns, best_ns;
} satu_step_profile;

// Discards the profile and, if `on`, times each step of later runs.
SATU_API satu_status satu_session_profile(satu_session *session, bool on, satu_error *error);

// The steps in the order of their first calls, or NULL past the last. It holds until the next run or profile.
SATU_API const satu_step_profile *satu_session_get_step(const satu_session *session, size_t index);

// Measures for a few tenths of a second how many multiply-adds a second the machine reaches on independent
// instructions, under the ceiling `isa` (NULL for the default). It fills `peaks` for the first `count` units, with 0
// for one that the kernel set lacks.
SATU_API satu_status satu_measure_peaks(const char *isa, int threads, double *peaks, size_t count, satu_error *error);

#ifdef __cplusplus
}
#endif
#endif
