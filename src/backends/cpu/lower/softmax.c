// SOFTMAX. A byte can differ from its row's largest in only 256 ways, so its exponential comes from a table.
#include "ops/nn/softmax.h"

#include "backends/cpu/cpu.h"
#include "backends/cpu/weights/rescaling.h"

typedef struct {
  satu_task_list tasks;
  const satu_softmax_params *params;
  size_t rows_per_task;
  uint8_t flip;
  int32_t exponentials[256]; // By the distance below the largest.
} softmax_step;

static void softmax_float_task(const satu_task *task, size_t index) {
  const softmax_step *s = task->params;
  const satu_softmax_params *p = s->params;
  for (size_t row = index * s->rows_per_task; row < satu_min_size((index + 1) * s->rows_per_task, p->rows); row++)
    s->tasks.kernels->softmax((const float *)task->io->in[0] + row * p->depth, p->depth, p->beta,
                              (float *)task->io->out[0] + row * p->depth);
}

static void softmax_byte_row(const softmax_step *s, const uint8_t *in, uint8_t *out) {
  const size_t depth = s->params->depth;
  const uint8_t flip = s->flip, out_flip = satu_flip_of(s->params->output_type);
  uint8_t largest = 0;
  for (size_t i = 0; i < depth; i++) largest = (uint8_t)(in[i] ^ flip) > largest ? (uint8_t)(in[i] ^ flip) : largest;
  uint64_t sum = 0;
  for (size_t i = 0; i < depth; i++) sum += (uint64_t)satu_shift_round(s->exponentials[largest - (in[i] ^ flip)], 12);
  const satu_multiplier factor = satu_softmax_factor(s->params, sum);
  for (size_t i = 0; i < depth; i++)
    out[i] = (uint8_t)satu_min(satu_rescale(s->exponentials[largest - (in[i] ^ flip)], factor), 255) ^ out_flip;
}

static void softmax_byte_task(const satu_task *task, size_t index) {
  const softmax_step *s = task->params;
  const satu_softmax_params *p = s->params;
  for (size_t row = index * s->rows_per_task; row < satu_min_size((index + 1) * s->rows_per_task, p->rows); row++)
    softmax_byte_row(s, (const uint8_t *)task->io->in[0] + row * p->depth,
                     (uint8_t *)task->io->out[0] + row * p->depth);
}

satu_status satu_lower_softmax(satu_lowering *l, satu_error *err) {
  const satu_bound_node *node = l->node;
  const satu_softmax_params *p = SATU_PARAMS(&node->view, satu_softmax_params);
  const bool floats = node->view.family == SATU_FLOAT32;
  if (floats ? !satu_softmax_takes_beta(p->beta) : !satu_is_byte(p->output_type)) return SATU_OK;
  SATU_NEW(l, softmax_step, s, 1, err);
  s->params = p;
  s->flip = satu_flip_of(node->view.in[0].type);
  for (int i = 0; !floats && i < 256; i++) s->exponentials[i] = satu_softmax_exp(p, -i);
  s->rows_per_task = satu_items_per_task(l, p->rows, p->rows * (40 + p->depth * (floats ? 1 : 6)));
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = floats ? softmax_float_task : softmax_byte_task,
                              .count = satu_ceil_div(p->rows, s->rows_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{node->node->in[0]}, 1}, node->node->out[0], &step, err));
  step->params = s;
  step->overwritable = SATU_IN(0);
  step->kernel = "softmax";
  return SATU_OK;
}
