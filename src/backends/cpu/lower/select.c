// SELECT and SELECT_V2. An input that repeats along a row is first spread over a block.
#include "ops/binary/select.h"

#include "backends/cpu/cpu.h"

enum { SELECT_BLOCK = 512, SELECT_WIDEST = 8 }; // Elements, and the bytes of one.

typedef struct {
  satu_task_list tasks;
  const satu_select_params *params;
  size_t count, count_per_task;
} select_step;

static void select_task(const satu_task *task, size_t index) {
  const select_step *s = task->params;
  const satu_broadcast *plan = &s->params->plan;
  const size_t length = plan->dim[0], size = s->params->element_size,
               end = satu_min_size((index + 1) * s->count_per_task, s->count);
  uint8_t spread[3][SELECT_BLOCK * SELECT_WIDEST];
  const uint8_t *spread_from[3] = {NULL};
  for (size_t at = index * s->count_per_task, count; at < end; at += count) {
    const size_t row = at / length, col = at % length;
    count = satu_min_size(satu_min_size(end - at, length - col), SELECT_BLOCK);
    const uint8_t *in[3];
    for (int i = 0; i < 3; i++) {
      const size_t element = i == 0 ? 1 : size, step = satu_broadcast_step(plan, i);
      in[i] = (const uint8_t *)task->io->in[i] + (satu_broadcast_start(plan, i, row) + col * step) * element;
      if (step != 0) continue;
      if (in[i] != spread_from[i]) satu_repeat(in[i], element, satu_min_size(length, SELECT_BLOCK), spread[i]);
      spread_from[i] = in[i];
      in[i] = spread[i];
    }
    s->tasks.kernels->select(in[0], in[1], in[2], count, size, (uint8_t *)task->io->out[0] + at * size);
  }
}

satu_status satu_lower_select(satu_lowering *l, satu_error *err) {
  enum { SHORTEST_ROW = 8 };
  const satu_bound_node *node = l->node;
  const satu_select_params *p = SATU_PARAMS(&node->view, satu_select_params);
  if (p->element_size > SELECT_WIDEST || p->plan.dim[0] < SHORTEST_ROW) return SATU_OK;
  SATU_NEW(l, select_step, s, 1, err);
  s->params = p;
  s->count = satu_elements(&node->view.out[0]);
  s->count_per_task = satu_items_per_task(l, s->count, s->count / 2);
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = select_task,
                              .count = satu_ceil_div(s->count, s->count_per_task),
                              .spread = true};
  const int *in = node->node->in;
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{in[0], in[1], in[2]}, 3}, node->node->out[0], &step, err));
  step->params = s;
  step->kernel = "select";
  for (int i = 1; i < 3; i++)
    if (satu_same_shape(&node->view.in[i], &node->view.out[0])) step->overwritable |= SATU_IN(i);
  return SATU_OK;
}
