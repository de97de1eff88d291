// The tuned backend. Each lowering starts at one node, and follows edges to take as many as one step can do.
#ifndef SATU_BACKENDS_CPU_CPU_H
#define SATU_BACKENDS_CPU_CPU_H

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/weights/cache.h"

// Per model.
typedef struct {
  satu_kernels kernels;
  bool bf16;
  size_t l2_bytes;
  satu_weight_cache cache;
} satu_cpu;

// Where a step puts a value: in its own buffer, or straight into its part of a concatenation.
typedef struct {
  int value;
  size_t offset, stride; // Bytes. The stride is between rows of the last axis.
} satu_destination;

// A partition on its way to steps. The order of its nodes decides only where each step begins.
typedef struct {
  satu_cpu *cpu;
  satu_partition *partition;
  const satu_bound_node *node;        // The one to lower: the first that no step has.
  const struct satu_pattern *pattern; // That ends in this node, or NULL.
  int *taken, taken_count;            // The nodes of the step under construction, by index.
  struct satu_edges *edges;
  struct satu_redirect *redirects;          // Per value, or NULL if there is nothing to concatenate.
  const struct satu_mask_spans *mask_spans; // Those that steps of attention measure, the latest first.
} satu_lowering;

// It takes `node`, and any that join it, and adds their step. One that has taken nothing has declined.
typedef satu_status satu_lower_fn(satu_lowering *l, satu_error *err);
satu_lower_fn satu_lower_layers, satu_lower_transposed_conv, satu_lower_batch_matmul, satu_lower_quantized_matmul,
    satu_lower_elementwise, satu_lower_pool, satu_lower_reduction, satu_lower_softmax, satu_lower_concatenation,
    satu_lower_rearrangement;
satu_lower_fn satu_lower_bilinear, satu_lower_nearest, satu_lower_arg_max, satu_lower_lstm, satu_lower_row_norm,
    satu_lower_instance_norm, satu_lower_wide_conv, satu_lower_svdf, satu_lower_pad, satu_lower_upsampling;
satu_lower_fn satu_lower_weight_only, satu_lower_row_program, satu_lower_conv_3d, satu_lower_select, satu_lower_cumsum,
    satu_lower_gather, satu_lower_any, satu_lower_top_k, satu_lower_transposed_conv_3d;
satu_lower_fn satu_lower_input_gradient, satu_lower_filter_gradient, satu_lower_pool_gradient, satu_lower_update;

satu_lower_fn satu_lower_block_layers, satu_lower_block_lookup, satu_lower_rope, satu_lower_cached_attention;

// routes.c: offers `node` to each lowering for its operator and family, until one takes it.
satu_status satu_route_node(satu_lowering *l, satu_error *err);
bool satu_routes_to(const satu_bound_node *node, satu_lower_fn *lower); // False for NULL.

// The families for which an operator has tuned kernels, at least in its usual forms.
uint32_t satu_cpu_tuned_families(satu_op_id id);

// edges.c. The index uses the partition's marks until it is dropped.
satu_status satu_index_edges(satu_lowering *l, satu_region *work, satu_error *err);
void satu_drop_edges(satu_lowering *l);

// Starts a step at the first node that none has. False if there is none.
bool satu_begin_step(satu_lowering *l);

void satu_take(satu_lowering *l, const satu_bound_node *node);
void satu_give_back(satu_lowering *l, int kept); // All but the step's first `kept` nodes.

static inline const satu_bound_node *satu_last_taken(const satu_lowering *l) {
  return &l->partition->nodes[l->taken[l->taken_count - 1]];
}

// The readers of a value that could join the step if it had that value: nothing that they need is still to come.
enum { SATU_MOST_READERS = 16 };
typedef struct {
  const satu_bound_node *nodes[SATU_MOST_READERS];
  int count;
} satu_readers;
satu_readers satu_ready_readers(const satu_lowering *l, int value);

// The one of those, if nothing else reads the value. Otherwise NULL.
const satu_bound_node *satu_sole_reader(const satu_lowering *l, int value);

static inline bool satu_has_one_reader(const satu_lowering *l, int value) { return l->partition->readers[value] == 1; }

// Whether the node's output is all the bytes of its input 0, in another shape.
static inline bool satu_is_reshape(const satu_bound_node *node) {
  const satu_op_view *view = &node->view;
  return view->view_of == 0 && view->out_count == 1 && view->in[0].type == view->out[0].type &&
         (SATU_SET(view->out[0].type) & SATU_PLAIN) && satu_elements(&view->in[0]) == satu_elements(&view->out[0]);
}

// Nodes that become one step although no walk from the first of them would meet them all, as attention's three inputs
// and their transposes. They are found before any step is made, and wait for the turn of the last.
enum { SATU_MOST_PATTERN_NODES = 40 };
typedef struct satu_pattern {
  satu_lower_fn *lower; // It finds the nodes taken, the first as `node`, and never declines.
  const satu_bound_node *nodes[SATU_MOST_PATTERN_NODES];
  int count;
} satu_pattern;

// Only one of its values has readers outside it. The pattern lives as long as the steps.
void satu_reserve_pattern(satu_lowering *l, const satu_pattern *pattern);

// For finding patterns. Each gives NULL for a node that is outside the partition, is reserved, or must keep its turn.
const satu_bound_node *satu_if_free(const satu_lowering *l, const satu_bound_node *node);
const satu_bound_node *satu_free_maker(const satu_lowering *l, int value);  // If the value has one reader.
const satu_bound_node *satu_free_reader(const satu_lowering *l, int value); // Likewise.
const satu_bound_node *satu_maker(const satu_lowering *l, int value);       // Any node of the partition.

// patterns/
satu_lower_fn satu_find_attention, satu_find_undone_moves;

static inline bool satu_is_byte(satu_type type) { return type == SATU_INT8 || type == SATU_UINT8; }

// Writes `count` copies of some bytes, which double with each call of memcpy.
static inline void satu_repeat(const uint8_t *from, size_t bytes, size_t count, uint8_t *to) {
  memcpy(to, from, bytes);
  for (size_t done = 1; done < count; done *= 2)
    memcpy(to + done * bytes, to, satu_min_size(done, count - done) * bytes);
}

// Declares `name` as zeroed memory that lives as long as the steps, or returns from the function.
#define SATU_NEW(l, type, name, count, err)                                                             \
  type *name = SATU_TAKE((l)->partition->region, type, count); /* NOLINT(bugprone-macro-parentheses) */ \
  if (!(name)) return satu_no_memory(err)

#define SATU_MAX_READS 32

// The values that a step under construction reads. Its parameters refer to them by position.
typedef struct {
  int values[SATU_MAX_READS], count;
} satu_reads;

static inline int satu_add_read(satu_reads *reads, int value) {
  reads->values[reads->count] = value;
  return reads->count++;
}

// Adds a step that does the nodes that have been taken.
satu_status satu_cpu_add_step(satu_lowering *l, const satu_reads *reads, int write, satu_step **result,
                              satu_error *err);

// The same for `node` alone, which it takes.
satu_status satu_add_lone_step(satu_lowering *l, const satu_reads *reads, int write, satu_step **result,
                               satu_error *err);

// concatenation.c. Claiming promises that the caller's step writes the value there.
satu_status satu_find_redirects(satu_lowering *l, satu_error *err);
satu_destination satu_claim_destination(satu_lowering *l, int value, const satu_operand *operand);

// A step of more cycles is cut into tasks of about this many, between which it notices that the run should stop.
#define SATU_LONG_CYCLES (UINT64_C(1) << 25)

static inline size_t satu_long_pieces(uint64_t cycles) {
  return (size_t)satu_min((int64_t)(cycles / SATU_LONG_CYCLES) + 1, 1 << 20);
}

// How many threads pay for themselves on work of about this many cycles.
int satu_threads_for(const satu_lowering *l, uint64_t cycles);

// Cuts `count` items into tasks for those threads, and gives the items per task.
size_t satu_items_per_task(const satu_lowering *l, size_t count, uint64_t cycles);

// What a task is given.
typedef struct {
  const void *params;
  const satu_buffers *io;
  uint8_t *scratch; // This thread's own.
} satu_task;

typedef void satu_cpu_task_fn(const satu_task *task, size_t index);

// With `spread` false, the calling thread does them all. False if the run should stop, and tasks may be undone.
bool satu_run_tasks(const satu_step *step, const satu_host *host, const void *params, satu_cpu_task_fn *function,
                    size_t count, bool spread);

// The start of the parameters of a step that is nothing but tasks, whose `run` is satu_run_task_list.
typedef struct {
  const satu_kernels *kernels;
  satu_cpu_task_fn *function;
  size_t count;
  bool spread;
} satu_task_list;
satu_status satu_run_task_list(const satu_step *step, const satu_host *host, satu_error *err);

// Multiply-adds per second on independent instructions; 0 for a unit that the kernels lack.
satu_status satu_cpu_peak(unsigned features, int threads, double peak[SATU_UNIT_COUNT], satu_error *err);

#endif
