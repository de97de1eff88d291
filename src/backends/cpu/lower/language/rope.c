#include "ops/sequence/rope.h"
#include "backends/cpu/cpu.h"

typedef struct {
  satu_task_list tasks;
  const satu_rope_params *params;
  bool tuned;
  size_t together; // Neighbouring rows that have the same angles, as the heads of a token do.
  size_t rows_per_task;
} rope_step;

static void rope_task(const satu_task *task, size_t index) {
  const rope_step *s = task->params;
  const satu_rope_params *p = s->params;
  const size_t end = satu_min_size((index + 1) * s->rows_per_task, p->rows);
  for (size_t first = index * s->rows_per_task; first < end; first += s->together) {
    const float *sines = satu_rope_table_row(p, task->io, 0, first),
                *cosines = satu_rope_table_row(p, task->io, 1, first);
    for (size_t row = first; row < first + s->together; row++) {
      const float *x = (const float *)task->io->in[0] + row * p->depth;
      float *out = (float *)task->io->out[0] + row * p->depth;
      if (s->tuned)
        s->tasks.kernels->attention.rotate[p->mode](x, sines, cosines, p->depth, out);
      else
        satu_rope_row(p->mode, x, sines, cosines, p->depth, out);
    }
  }
}

satu_status satu_lower_rope(satu_lowering *l, satu_error *err) {
  const satu_node *node = l->node->node;
  const satu_rope_params *p = SATU_PARAMS(&l->node->view, satu_rope_params);
  SATU_NEW(l, rope_step, s, 1, err);
  s->params = p;
  s->tuned = p->depth / (p->mode == SATU_ROPE_HALVES ? 2 : 1) % l->cpu->kernels.lanes == 0;
  s->together = 1;
  for (int axis = p->outer_rank - 1; axis >= 0 && !p->table_strides[0][axis] && !p->table_strides[1][axis]; axis--)
    s->together *= p->dims[axis];
  s->rows_per_task = s->together * satu_items_per_task(l, p->rows / s->together, p->rows * p->depth / 4);
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = rope_task,
                              .count = satu_ceil_div(p->rows, s->rows_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{node->in[0], node->in[1], node->in[2]}, 3}, node->out[0], &step, err));
  step->params = s;
  step->overwritable = SATU_IN(0);
  step->kernel = "rope";
  return SATU_OK;
}
