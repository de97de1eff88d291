#include "backends/cpu/cpu.h"

#include "os/cpu.h"

satu_status satu_cpu_add_step(satu_lowering *l, const satu_reads *reads, int write, satu_step **result,
                              satu_error *err) {
  SATU_NEW(l, int, edges, (size_t)reads->count + 1, err);
  memcpy(edges, reads->values, (size_t)reads->count * sizeof *edges);
  edges[reads->count] = write;
  satu_step *step = *result = satu_add_step(l->partition, l->node);
  if (!step) return satu_no_memory(err);
  for (int i = 1; i < l->taken_count; i++) {
    const satu_bound_node *node = &l->partition->nodes[l->taken[i]];
    if (!satu_is_reshape(node)) satu_step_absorb(step, node);
  }
  step->reads = edges;
  step->read_count = reads->count;
  step->writes = edges + reads->count;
  step->write_count = 1;
  step->run = satu_run_task_list;
  step->tuned = true;
  return SATU_OK;
}

satu_status satu_add_lone_step(satu_lowering *l, const satu_reads *reads, int write, satu_step **result,
                               satu_error *err) {
  satu_take(l, l->node);
  return satu_cpu_add_step(l, reads, write, result, err);
}

int satu_threads_for(const satu_lowering *l, uint64_t cycles) {
  enum { CYCLES_PER_THREAD = 6000 }; // Handing over work, and the data with it, costs a good part of this.
  if (cycles > l->partition->most_cycles) l->partition->most_cycles = cycles;
  return (int)satu_clamp((int64_t)(cycles / CYCLES_PER_THREAD), 1, l->partition->threads);
}

size_t satu_items_per_task(const satu_lowering *l, size_t count, uint64_t cycles) {
  enum { CYCLES_PER_TASK = 40000, MOST_TASKS_PER_THREAD = 4 };
  const size_t threads = (size_t)satu_threads_for(l, cycles);
  const size_t each = (size_t)satu_clamp((int64_t)(cycles / threads / CYCLES_PER_TASK), 1, MOST_TASKS_PER_THREAD);
  const size_t tasks = threads * satu_max_size(threads == 1 ? 1 : each, satu_long_pieces(cycles / threads));
  return satu_max_size(satu_ceil_div(count, tasks), 1);
}

typedef struct {
  satu_task task;
  const satu_host *host;
  satu_cpu_task_fn *function;
} cpu_dispatch;

static void cpu_run_task(const void *context, size_t index, int thread) {
  const cpu_dispatch *dispatch = context;
  satu_task task = dispatch->task;
  task.scratch += (size_t)thread * dispatch->host->thread_scratch_bytes;
  dispatch->function(&task, index);
}

static void cpu_run_task_unless_stopped(const void *context, size_t index, int thread) {
  const satu_host *host = ((const cpu_dispatch *)context)->host;
  if (satu_control_check(host->control, host->thread == 0 && thread == 0, NULL) == SATU_OK)
    cpu_run_task(context, index, thread);
}

bool satu_run_tasks(const satu_step *step, const satu_host *host, const void *params, satu_cpu_task_fn *function,
                    size_t count, bool spread) {
  const cpu_dispatch dispatch = {
      .task = {.params = params, .io = &step->io, .scratch = host->thread_scratch}, .host = host, .function = function};
  if (spread && count > 1)
    satu_pool_run(host->pool, count, step->is_long ? cpu_run_task_unless_stopped : cpu_run_task, &dispatch);
  else if (step->is_long)
    for (size_t i = 0; i < count; i++) cpu_run_task_unless_stopped(&dispatch, i, 0);
  else
    for (size_t i = 0; i < count; i++) function(&dispatch.task, i);
  return !step->is_long || satu_control_check(host->control, false, NULL) == SATU_OK;
}

satu_status satu_run_task_list(const satu_step *step, const satu_host *host, satu_error *err) {
  const satu_task_list *list = step->params;
  satu_run_tasks(step, host, list, list->function, list->count, list->spread);
  return SATU_OK;
}

// A step that loops over time estimates only one turn, so its multiply-adds count too.
static void cpu_mark_long_steps(satu_step *steps, uint64_t cycles) {
  enum { MULTIPLY_ADDS_PER_CYCLE = 8 };
  for (satu_step *step = steps; step; step = step->next)
    step->is_long = cycles > SATU_LONG_CYCLES || step->multiply_adds / MULTIPLY_ADDS_PER_CYCLE > SATU_LONG_CYCLES;
}

static satu_status cpu_lower_all(satu_lowering *l, satu_error *err) {
  SATU_TRY(satu_find_redirects(l, err));
  SATU_TRY(satu_find_attention(l, err));
  SATU_TRY(satu_find_undone_moves(l, err));
  while (satu_begin_step(l)) {
    satu_step *const *added = l->partition->tail;
    l->partition->most_cycles = 0;
    SATU_TRY(l->pattern ? l->pattern->lower(l, err) : satu_route_node(l, err));
    cpu_mark_long_steps(*added, l->partition->most_cycles);
    if (l->taken_count > 0) continue;
    satu_take(l, l->node);
    SATU_TRY(satu_add_reference_step(l->partition, l->node, err));
  }
  return SATU_OK;
}

static satu_status cpu_bind(void *context, satu_partition *partition, satu_error *err) {
  satu_lowering l = {.cpu = context, .partition = partition};
  satu_region work = {0};
  satu_status status = satu_index_edges(&l, &work, err);
  if (status == SATU_OK) status = cpu_lower_all(&l, err);
  satu_drop_edges(&l);
  satu_region_free(&work);
  return status;
}

static satu_status cpu_compile(const satu_backend_options *options, void **context, satu_error *err) {
  satu_cpu *cpu = *context = satu_allocate_zeroed(sizeof *cpu);
  if (!cpu) return satu_no_memory(err);
  satu_choose_kernels(options->cpu_features, &cpu->kernels);
  cpu->bf16 = options->bf16 && cpu->kernels.gemm[SATU_UNIT_BF16];
  cpu->l2_bytes = satu_l2_bytes();
  satu_weight_cache_init(&cpu->cache);
  return SATU_OK;
}

static void cpu_release(void *context) {
  satu_weight_cache_free(&((satu_cpu *)context)->cache);
  satu_free(context);
}

static const char *cpu_kernel_set(const void *context) { return ((const satu_cpu *)context)->kernels.name; }
static size_t cpu_packed_bytes(void *context) { return satu_weight_cache_bytes(&((satu_cpu *)context)->cache); }

const satu_backend satu_cpu_backend = {.name = "cpu",
                                       .compile = cpu_compile,
                                       .release = cpu_release,
                                       .bind = cpu_bind,
                                       .kernel_set = cpu_kernel_set,
                                       .packed_bytes = cpu_packed_bytes};
