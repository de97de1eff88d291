// The updates of weights, and the gradients of pools.
#include "backends/cpu/cpu.h"
#include "ops/nn/pool.h"
#include "ops/train/backward.h"

static satu_status training_add_step(satu_lowering *l, const satu_task_list *tasks, const char *kernel,
                                     satu_error *err) {
  satu_take(l, l->node);
  satu_step *step = satu_add_step(l->partition, l->node);
  if (!step) return satu_no_memory(err);
  step->run = satu_run_task_list;
  step->params = tasks;
  step->kernel = kernel;
  step->tuned = true;
  return SATU_OK;
}

typedef struct {
  satu_task_list tasks;
  const satu_update_params *p;
  size_t per_task;
  bool adam;
} update_step;

static void update_task(const satu_task *task, size_t index) {
  const update_step *s = task->params;
  const size_t first = index * s->per_task;
  float *mean = satu_updated(task->io, 3);
  const satu_update job = {.count = satu_min_size(s->p->count - first, s->per_task),
                           .weights = (float *)satu_updated(task->io, 0) + first,
                           .mean = mean ? mean + first : NULL,
                           .square = s->adam ? (float *)satu_updated(task->io, 4) + first : NULL,
                           .gradient = (const float *)task->io->in[1] + first,
                           .rate = satu_read_f32(task->io->in[2], 0),
                           .beta1 = s->p->beta1,
                           .beta2 = s->p->beta2,
                           .epsilon = s->p->epsilon,
                           .least_moment = SATU_LEAST_MOMENT};
  s->tasks.kernels->training.update(&job);
}

satu_status satu_lower_update(satu_lowering *l, satu_error *err) {
  const satu_op_view *view = &l->node->view;
  SATU_NEW(l, update_step, s, 1, err);
  s->p = SATU_PARAMS(view, satu_update_params);
  s->adam = view->op->id == SATU_OP_ADAM_UPDATE;
  const size_t vectors = satu_ceil_div(s->p->count, SATU_MAX_LANES);
  s->per_task = satu_items_per_task(l, vectors, vectors * (s->adam ? 16 : 4)) * SATU_MAX_LANES;
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = update_task,
                              .count = satu_ceil_div(s->p->count, s->per_task),
                              .spread = true};
  return training_add_step(l, &s->tasks, "update", err);
}

// The operator's own code, on one image at a time, which then stays in cache between being cleared and added to.
typedef struct {
  satu_task_list tasks;
  satu_pool_params image;
  satu_run_fn *run;
  size_t g_floats, in_floats, batch, per_task;
  bool reads_input;
} unpooling_step;

static void unpooling_task(const satu_task *task, size_t index) {
  const unpooling_step *s = task->params;
  for (size_t n = index * s->per_task; n < satu_min_size((index + 1) * s->per_task, s->batch); n++) {
    const void *in[] = {(const float *)task->io->in[0] + n * s->g_floats,
                        s->reads_input ? (const float *)task->io->in[1] + n * s->in_floats : NULL};
    void *out = (float *)task->io->out[0] + n * s->in_floats;
    (void)s->run(&s->image, &(satu_buffers){.in = in, .out = &out}, NULL);
  }
}

satu_status satu_lower_pool_gradient(satu_lowering *l, satu_error *err) {
  const satu_op_view *view = &l->node->view;
  SATU_NEW(l, unpooling_step, s, 1, err);
  s->image = *SATU_PARAMS(view, satu_pool_params);
  s->batch = s->image.batch;
  s->image.batch = 1;
  s->run = satu_op_run_for(view->op, view->family);
  s->g_floats = satu_elements(&view->in[0]) / s->batch;
  s->in_floats = satu_elements(&view->out[0]) / s->batch;
  s->reads_input = view->in_count > 1;
  s->per_task = satu_items_per_task(l, s->batch, s->batch * s->in_floats);
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = unpooling_task,
                              .count = satu_ceil_div(s->batch, s->per_task),
                              .spread = true};
  return training_add_step(l, &s->tasks, "pool gradient", err);
}
