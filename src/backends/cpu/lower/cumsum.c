// CUMSUM on floats, whose running sums are doubles, and on int32. Several sums advance together: neighbours in memory
// if there are any, and otherwise a few rows.
#include "backends/cpu/cpu.h"
#include "ops/reduce/along.h"

enum { CUMSUM_NEIGHBOURS = 256, CUMSUM_ROWS = 4 };

typedef struct {
  satu_task_list tasks;
  const satu_cumsum_params *params;
  size_t items, items_per_task;
} cumsum_step;

// `count` sums that lie `step` elements apart, from element `first` on.
SATU_SPECIALISED void cumsum_run_together(const satu_cumsum_params *p, const satu_buffers *io, size_t first,
                                          size_t count, size_t step, bool floats) {
  double reals[CUMSUM_NEIGHBOURS];
  uint32_t integers[CUMSUM_NEIGHBOURS];
  for (size_t i = 0; i < count; i++) reals[i] = integers[i] = 0;
  const size_t length = p->along.length, inner = p->along.inner, onward = p->options.reverse ? -inner : inner;
  size_t from = first + (p->options.reverse ? (length - 1) * inner : 0), to = from;
  for (size_t i = 0; i < count && p->options.exclusive; i++) ((uint32_t *)io->out[0])[to + i * step] = 0;
  if (p->options.exclusive) to += onward;
  for (size_t k = p->options.exclusive; k < length; k++, from += onward, to += onward) {
    const void *restrict x = (const uint32_t *)io->in[0] + from;
    void *restrict y = (uint32_t *)io->out[0] + to;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
      if (floats)
        ((float *)y)[i * step] = (float)(reals[i] += ((const float *)x)[i * step]);
      else
        ((uint32_t *)y)[i * step] = integers[i] += ((const uint32_t *)x)[i * step];
    }
  }
}

SATU_SPECIALISED void cumsum_run_item(const satu_cumsum_params *p, const satu_buffers *io, size_t item, bool floats) {
  const size_t inner = p->along.inner, plane = p->along.length * inner,
               chunks = satu_ceil_div(inner, CUMSUM_NEIGHBOURS);
  const size_t col = item % chunks * CUMSUM_NEIGHBOURS, row = item * CUMSUM_ROWS;
  if (inner > 1)
    cumsum_run_together(p, io, item / chunks * plane + col, satu_min_size(inner - col, CUMSUM_NEIGHBOURS), 1, floats);
  else if (row + CUMSUM_ROWS <= p->along.outer)
    cumsum_run_together(p, io, row * plane, CUMSUM_ROWS, plane, floats);
  else
    for (size_t last = row; last < p->along.outer; last++) cumsum_run_together(p, io, last * plane, 1, 1, floats);
}

static void cumsum_task(const satu_task *task, size_t index) {
  const cumsum_step *s = task->params;
  for (size_t item = index * s->items_per_task; item < satu_min_size((index + 1) * s->items_per_task, s->items);
       item++) {
    if (s->params->type == SATU_FLOAT32)
      cumsum_run_item(s->params, task->io, item, true);
    else
      cumsum_run_item(s->params, task->io, item, false);
  }
}

satu_status satu_lower_cumsum(satu_lowering *l, satu_error *err) {
  const satu_bound_node *node = l->node;
  SATU_NEW(l, cumsum_step, s, 1, err);
  s->params = SATU_PARAMS(&node->view, satu_cumsum_params);
  const satu_along *along = &s->params->along;
  s->items = along->inner > 1 ? along->outer * satu_ceil_div(along->inner, CUMSUM_NEIGHBOURS)
                              : satu_ceil_div(along->outer, CUMSUM_ROWS);
  s->items_per_task = satu_items_per_task(l, s->items, satu_elements(&node->view.out[0]));
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = cumsum_task,
                              .count = satu_ceil_div(s->items, s->items_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{node->node->in[0]}, 1}, node->node->out[0], &step, err));
  step->params = s;
  step->kernel = "cumsum";
  return SATU_OK;
}
