// GATHER and EMBEDDING_LOOKUP. The indices are checked once, and become offsets in the step's scratch.
#include "ops/layout/gather.h"

#include "backends/cpu/cpu.h"
#include "ops/layout/indices.h"

typedef struct {
  satu_task_list tasks;
  const satu_gather_params *params;
  size_t span_bytes, spans, spans_per_task;
} gather_step;

static inline __attribute__((always_inline)) void gather_copy(const uint8_t *from, const size_t *offsets, size_t count,
                                                              size_t bytes, uint8_t *to) {
  for (size_t i = 0; i < count; i++) memcpy(to + i * bytes, from + offsets[i], bytes);
}

static void gather_task(const satu_task *task, size_t index) {
  const gather_step *s = task->params;
  const satu_gather_params *p = s->params;
  const size_t end = satu_min_size((index + 1) * s->spans_per_task, s->spans), bytes = s->span_bytes;
  for (size_t at = index * s->spans_per_task, count; at < end; at += count) {
    const size_t row = at / p->picks, pick = at % p->picks;
    const uint8_t *from = (const uint8_t *)task->io->in[p->source] + row * p->size * bytes;
    const size_t *offsets = (const size_t *)task->io->scratch + row / p->outer * p->picks + pick;
    uint8_t *to = (uint8_t *)task->io->out[0] + at * bytes;
    count = satu_min_size(p->picks - pick, end - at);
    switch (bytes) { // With a constant size, a copy is one load and one store.
      case 1: gather_copy(from, offsets, count, 1, to); break;
      case 2: gather_copy(from, offsets, count, 2, to); break;
      case 4: gather_copy(from, offsets, count, 4, to); break;
      case 8: gather_copy(from, offsets, count, 8, to); break;
      case 16: gather_copy(from, offsets, count, 16, to); break;
      default: gather_copy(from, offsets, count, bytes, to); break;
    }
  }
}

static satu_status gather_run_step(const satu_step *step, const satu_host *host, satu_error *err) {
  const gather_step *s = step->params;
  const satu_gather_params *p = s->params;
  size_t *offsets = step->io.scratch;
  for (size_t i = 0; i < p->batches * p->picks; i++) {
    SATU_TRY(satu_read_index(p->index_type, step->io.in[1 - p->source], i, p->size, &offsets[i], err));
    offsets[i] *= s->span_bytes;
  }
  return satu_run_task_list(step, host, err);
}

satu_status satu_lower_gather(satu_lowering *l, satu_error *err) {
  enum { BYTES_PER_CYCLE = 8 };
  const satu_bound_node *node = l->node;
  SATU_NEW(l, gather_step, s, 1, err);
  const satu_gather_params *p = s->params = SATU_PARAMS(&node->view, satu_gather_params);
  s->span_bytes = p->span * satu_type_size(p->type);
  s->spans = p->batches * p->outer * p->picks;
  s->spans_per_task = satu_items_per_task(l, s->spans, s->spans * (1 + s->span_bytes / BYTES_PER_CYCLE));
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = gather_task,
                              .count = satu_ceil_div(s->spans, s->spans_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(
      satu_add_lone_step(l, &(satu_reads){{node->node->in[0], node->node->in[1]}, 2}, node->node->out[0], &step, err));
  step->run = gather_run_step;
  step->params = s;
  step->scratch_bytes = p->batches * p->picks * sizeof(size_t);
  step->kernel = "gather";
  return SATU_OK;
}
