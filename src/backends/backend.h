// The interface between the runtime and a backend. A backend turns its part of a graph, for one session's shapes, into
// steps. It says what each step reads and writes; the runtime decides where that lies.
#ifndef SATU_BACKENDS_BACKEND_H
#define SATU_BACKENDS_BACKEND_H

#include "backends/control.h"
#include "graph/graph.h"
#include "os/pool.h"
#include "satu/backend.h"
#include "satu/inspect.h"

enum { SATU_UNIT_COUNT = SATU_UNIT_BF16 + 1 };

// A node that has been inferred and prepared for the current shapes. Its outputs are not all empty.
typedef struct {
  const satu_node *node;
  satu_op_view view;
  int backend; // Its index among the model's.
} satu_bound_node;

// What the runtime lends to a running step.
typedef struct {
  satu_pool *pool;
  uint8_t *thread_scratch; // Thread t has the bytes from t * thread_scratch_bytes on.
  size_t thread_scratch_bytes;
  satu_control *control; // A step that may take very long checks it.
  int thread;            // 0 on the thread that began the run.
} satu_host;

typedef struct satu_step satu_step;
typedef satu_status satu_step_fn(const satu_step *step, const satu_host *host, satu_error *err);
struct satu_step {
  // A run touches only the fields up to `io`.
  satu_step_fn *run;
  const void *params;
  satu_step *next;
  bool checks;     // Set by the runtime where enough work has gone by to look whether the run should stop.
  bool is_long;    // It may look at the host's control, and leave work undone if the run should stop.
  satu_buffers io; // Set by the runtime before a run: the addresses of the reads, the writes and the scratch.

  const int *reads, *writes; // Values. A read may be SATU_NONE. Several steps may each write a part of one value.
  int read_count, write_count;
  size_t scratch_bytes, thread_scratch_bytes;
  uint64_t overwritable; // Bit i: write 0 may be the very buffer of read i.
  bool is_view;          // Write 0 is the bytes of a read, as `main` says, so the runtime may drop the step.
  bool ordered;          // It has side effects beyond the values that it lists.
  // Per read, then per write: the SATU_FORM flags with which it is handed over. NULL if all are plain.
  const unsigned *forms;
  satu_step_fn *start, *wait;             // Unless `start` is NULL, an executor may call these two in place of `run`.
  void (*release)(const satu_step *step); // Unless NULL, called before the step is freed.

  const satu_bound_node *main; // For messages, and for its state.
  char operators[96];
  const char *kernel;
  bool tuned;
  uint64_t multiply_adds;
  satu_unit unit;

  // Set by the runtime:
  satu_step_fn *run_unchecked; // Of a long step, whose `run` then finds out whether it was stopped.
  int time;                    // Its place in the order.
  size_t live_bytes;           // Of the arena, in use while it runs.
};

// Consecutive nodes, in an order in which they can run, that went to one backend.
typedef struct {
  const satu_graph *graph;
  const satu_bound_node *nodes;
  int count;
  const int *readers; // Per value: how many inputs of nodes anywhere, and graph outputs, need its elements.
  int threads;
  satu_pool *pool;     // Those threads, which may also pack weights. NULL if there are none to use.
  satu_region *region; // Lives as long as the steps.
  satu_step **tail;    // Where the next step is linked in.
  bool linear;         // No step runs beside another.
  bool shares_weights; // Another signature may run the same constants on other shapes.
  const satu_custom_op *const *custom_ops;
  uint64_t most_cycles; // The cpu backend's largest estimate for the step at hand.
  int *marks;           // Per value, for a backend to use. All are SATU_NONE between calls.
} satu_partition;

// Appends a step for `main`, which reads and writes what that node does. NULL when out of memory.
satu_step *satu_add_step(satu_partition *partition, const satu_bound_node *main);

// Counts another node as done by the step.
void satu_step_absorb(satu_step *step, const satu_bound_node *node);

typedef struct {
  unsigned cpu_features;
  bool bf16;
  const char *precision;
  const satu_plugin *plugin; // For satu_plugin_backend.
} satu_backend_options;

typedef struct {
  const char *name;
  // Once per model. The context is shared by all its sessions, on any threads. NULL if the backend needs none.
  satu_status (*compile)(const satu_backend_options *options, void **context, satu_error *err);
  void (*release)(void *context);
  // NULL if it can run the one node of the partition, else the reason. The function is NULL if it can run all.
  const char *(*refuses)(void *context, const satu_partition *one);
  // Once per session and shape: appends steps that do the work of all the nodes.
  satu_status (*bind)(void *context, satu_partition *partition, satu_error *err);
  const char *(*kernel_set)(const void *context);
  size_t (*packed_bytes)(void *context);
  // Once per model and STABLEHLO_COMPOSITE: the operator as which the backend keeps it whole, or NULL to have it
  // decomposed. That operator's options are the satu_call_options. The function is NULL if the backend claims none.
  const satu_op *(*claims)(void *context, satu_string composite_name);
} satu_backend;

extern const char satu_refused_for_memory[]; // The reason that stands for SATU_NO_MEMORY.

extern const satu_backend satu_reference_backend, satu_cpu_backend;

// Appends a step that calls the operator's own `run`.
satu_status satu_add_reference_step(satu_partition *partition, const satu_bound_node *node, satu_error *err);

#endif
