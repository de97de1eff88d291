// MEAN and SUM over neighbouring axes, so that the input is [outer, terms, inner].
#include "backends/cpu/cpu.h"
#include "backends/cpu/weights/rescaling.h"
#include "ops/reduce/reduce.h"

typedef struct {
  satu_task_list tasks;
  satu_window_kind kind;
  satu_window window;
  size_t element, inner, chunk, chunks; // The inner axis is cut into chunks of so many elements.
  size_t items, items_per_task;
} reduction_step;

static void reduction_task(const satu_task *task, size_t index) {
  const reduction_step *s = task->params;
  satu_window w = s->window;
  for (size_t item = index * s->items_per_task; item < satu_min_size((index + 1) * s->items_per_task, s->items);
       item++) {
    const size_t outer = item / s->chunks, col = item % s->chunks * s->chunk;
    w.in = (const uint8_t *)task->io->in[0] + (outer * w.width * s->inner + col) * s->element;
    w.out = (uint8_t *)task->io->out[0] + (outer * s->inner + col) * s->element;
    w.cols = satu_min_size(s->inner - col, s->chunk);
    if (s->inner == 1 && s->kind == SATU_WINDOW_SUM_FLOATS)
      *(float *)(void *)w.out = s->tasks.kernels->sum((const void *)w.in, w.width) * w.scale;
    else
      s->tasks.kernels->window[s->kind](&w);
  }
}

satu_status satu_lower_reduction(satu_lowering *l, satu_error *err) {
  enum { MOST_BYTE_TERMS = 1 << 20 };
  const satu_bound_node *node = l->node;
  const satu_reduce_params *p = SATU_PARAMS(&node->view, satu_reduce_params);
  const satu_kernels *kernels = &l->cpu->kernels;
  const bool floats = p->type == SATU_FLOAT32;
  if (p->inner == 0 || (!floats && (p->terms > MOST_BYTE_TERMS || p->inner == 1))) return SATU_OK;

  // The kernel's left shift wraps, where the operator's saturates.
  if (!floats && (255 * (int64_t)p->terms << satu_max(p->multiplier.shift, 0)) > INT32_MAX) return SATU_OK;

  SATU_NEW(l, reduction_step, s, 1, err);
  s->kind = floats ? SATU_WINDOW_SUM_FLOATS : SATU_WINDOW_RESCALE_BYTES;
  s->element = satu_type_size(p->type);
  s->inner = p->inner;
  s->window = (satu_window){.count = 1,
                            .height = 1,
                            .width = p->terms,
                            .pixel_stride = p->inner * s->element,
                            .scale = node->view.op->id == SATU_OP_MEAN ? 1 / (float)p->terms : 1,
                            .low = -__builtin_inff(),
                            .high = __builtin_inff()};
  if (!floats) {
    const uint8_t flip = satu_flip_of(p->type);
    s->window.bytes = (satu_byte_range){.zero = p->out_zero_point + flip, .low = 0, .high = 255, .flip = flip};
    s->window.rescale = satu_rescaling_of(p->multiplier, 0, 255 * (int64_t)p->terms);
    s->window.rescale.start -= (uint32_t)(p->zero_point + flip) * (uint32_t)p->terms;
  }
  s->chunk = 4 * kernels->lanes;
  s->chunks = satu_ceil_div(p->inner, s->chunk);
  s->items = p->outputs / p->inner * s->chunks;
  s->items_per_task = satu_items_per_task(l, s->items, p->outputs * p->terms * (floats ? 2 : 1) / kernels->lanes);
  s->tasks = (satu_task_list){.kernels = kernels,
                              .function = reduction_task,
                              .count = satu_ceil_div(s->items, s->items_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{node->node->in[0]}, 1}, node->node->out[0], &step, err));
  step->params = s;
  step->kernel = "reduce";
  return SATU_OK;
}
