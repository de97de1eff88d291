// AVERAGE_POOL_2D and MAX_POOL_2D.
#include "ops/nn/pool.h"

#include "backends/cpu/cpu.h"
#include "backends/cpu/weights/rescaling.h"

typedef struct {
  satu_task_list tasks;
  const satu_pool_params *params;
  satu_window_kind kind;
  satu_window window; // The parts that never change.
  satu_destination to;
  size_t lines_per_task;
} pooling_step;

static void pooling_line(const pooling_step *s, const satu_buffers *io, size_t line) {
  const satu_pool_params *p = s->params;
  const size_t image = line / (size_t)p->y.out;
  const satu_pool_span rows = satu_pool_span_at(&p->y, (int32_t)(line % (size_t)p->y.out));
  satu_window w = s->window;
  const uint8_t *in = (const uint8_t *)io->in[0] + (image * (size_t)p->y.in + (size_t)rows.begin) * w.line_stride;
  w.height = (size_t)(rows.end - rows.begin);
  for (int32_t x = 0; x < p->x.out; x += (int32_t)w.count) {
    const satu_pool_span cols = satu_pool_span_at(&p->x, x);
    w.width = (size_t)(cols.end - cols.begin);
    // All the windows that lie wholly inside go in one call.
    w.count = cols.end - cols.begin < p->x.kernel
                  ? 1
                  : (size_t)satu_min((p->x.in - cols.end) / p->x.stride + 1, p->x.out - x);
    w.in = in + (size_t)cols.begin * w.pixel_stride;
    w.out = (uint8_t *)io->out[0] + s->to.offset + (line * (size_t)p->x.out + (size_t)x) * w.out_stride;
    w.scale = 1 / (float)(w.height * w.width);
    s->tasks.kernels->window[s->kind](&w);
  }
}

static void pooling_task(const satu_task *task, size_t index) {
  const pooling_step *s = task->params;
  const size_t end = satu_min_size((index + 1) * s->lines_per_task, s->params->batch * (size_t)s->params->y.out);
  for (size_t line = index * s->lines_per_task; line < end; line++) pooling_line(s, task->io, line);
}

satu_status satu_lower_pool(satu_lowering *l, satu_error *err) {
  const satu_bound_node *node = l->node;
  const satu_pool_params *p = SATU_PARAMS(&node->view, satu_pool_params);
  const satu_type type = node->view.in[0].type;
  const bool largest = node->view.op->id == SATU_OP_MAX_POOL_2D, floats = type == SATU_FLOAT32;
  const uint64_t window = (uint64_t)(satu_min(p->y.kernel, p->y.in) * satu_min(p->x.kernel, p->x.in));
  if (!floats && !largest && window > SATU_MAX_AVERAGED) return SATU_OK;

  SATU_NEW(l, pooling_step, s, 1, err);
  s->params = p;
  s->kind = floats ? (largest ? SATU_WINDOW_MAX_FLOATS : SATU_WINDOW_SUM_FLOATS)
                   : (largest ? SATU_WINDOW_MAX_BYTES : SATU_WINDOW_AVERAGE_BYTES);
  if (type == SATU_INT16) s->kind = SATU_WINDOW_MAX_INT16;
  s->to = satu_claim_destination(l, node->node->out[0], &node->view.out[0]);
  const size_t pixel = p->channels * satu_type_size(type), lines = p->batch * (size_t)p->y.out;
  s->window = (satu_window){.step = (size_t)p->x.stride * pixel,
                            .out_stride = s->to.stride,
                            .cols = p->channels,
                            .line_stride = (size_t)p->x.in * pixel,
                            .pixel_stride = pixel,
                            .low = p->bounds.low,
                            .high = p->bounds.high};
  if (!floats) s->window.bytes = satu_byte_range_of(type, 0, &p->bounds);
  const uint64_t vectors = lines * (size_t)p->x.out * satu_ceil_div(pixel, l->cpu->kernels.lanes * SATU_WORD);
  s->lines_per_task = satu_items_per_task(l, lines, vectors * (2 * window + 4));
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = pooling_task,
                              .count = satu_ceil_div(lines, s->lines_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{node->node->in[0]}, 1}, s->to.value, &step, err));
  step->params = s;
  step->kernel = "pool";
  return SATU_OK;
}
