// MEAN, SUM, REDUCE_MAX and REDUCE_MIN over neighbouring axes, so that the input is [outer, terms, inner]. Floats may
// also be [outer, terms, inner / group, group] with the last axis reduced too, as in a group norm over pixels.
#include "backends/cpu/lower/reduction.h"

#include "backends/cpu/weights/rescaling.h"

static bool reduction_sums(satu_op_id id) { return id == SATU_OP_MEAN || id == SATU_OP_SUM; }

bool satu_describe_row_reduction(const satu_bound_node *node, satu_row_reduction *reduction) {
  if (!satu_routes_to(node, satu_lower_reduction)) return false;
  const satu_reduce_params *p = SATU_PARAMS(&node->view, satu_reduce_params);
  *reduction = (satu_row_reduction){.id = node->view.op->id, .params = p};
  return p->inner == 1 &&
         (p->type == SATU_FLOAT32 || (reduction_sums(reduction->id) && p->terms <= SATU_MAX_INTEGER_ROW));
}

bool satu_sums_short_rows(const satu_row_reduction *reduction) {
  const satu_reduce_params *p = reduction->params;
  return p->type == SATU_FLOAT32 && reduction_sums(reduction->id) && p->terms <= SATU_SHORT_ROW;
}

static float reduction_of_floats(const satu_kernels *kernels, satu_op_id id, const float *x, size_t count) {
  return reduction_sums(id) ? kernels->sum(x, count)
                            : (id == SATU_OP_REDUCE_MAX ? kernels->largest : kernels->smallest)(x, count);
}

void satu_reduce_rows(const satu_kernels *kernels, const satu_row_reduction *reduction, const uint8_t *in, size_t rows,
                      uint8_t *out) {
  const satu_reduce_params *p = reduction->params;
  const size_t stride = p->terms * satu_type_size(p->type);
  const float scale = reduction->id == SATU_OP_MEAN ? 1 / (float)p->terms : 1;
  if (satu_sums_short_rows(reduction)) {
    kernels->sum_short_rows(&(satu_rows){.rows = rows, .cols = p->terms, .a = in, .out = out, .a_stride = stride},
                            reduction->squares, scale);
    return;
  }
  for (size_t row = 0; row < rows; row++, in += stride) {
    if (p->type == SATU_FLOAT32)
      ((float *)(void *)out)[row] = reduction_of_floats(kernels, reduction->id, (const void *)in, p->terms) * scale;
    else
      satu_store_integer(p->type, out, row, satu_reduce_rescale_sum(p, kernels->sum_integers(in, p->terms, p->type)));
  }
}

typedef struct {
  satu_task_list tasks;
  satu_row_reduction rows;
  satu_window_kind kind;
  satu_window window;
  size_t element, inner, group, chunk, chunks; // The inner axis is cut into chunks of so many elements.
  size_t items, items_per_task;
} reduction_step;

static void reduction_rows_task(const satu_task *task, size_t index) {
  const reduction_step *s = task->params;
  const size_t first = index * s->items_per_task;
  satu_reduce_rows(
      s->tasks.kernels, &s->rows, (const uint8_t *)task->io->in[0] + first * s->rows.params->terms * s->element,
      satu_min_size(s->items - first, s->items_per_task), (uint8_t *)task->io->out[0] + first * s->element);
}

// int16 has no kernel of its own here: the compiler's loop keeps up with memory.
static void reduction_sum_int16(const reduction_step *s, const satu_window *w, int32_t *restrict sums) {
  const size_t cols = w->cols;
  memset(sums, 0, cols * sizeof *sums);
  for (size_t term = 0; term < w->width; term++) {
    const int16_t *x = (const void *)(w->in + term * w->pixel_stride);
    for (size_t col = 0; col < cols; col++) sums[col] += x[col];
  }
  for (size_t col = 0; col < cols; col++)
    satu_store_integer(SATU_INT16, w->out, col, satu_reduce_rescale_sum(s->rows.params, sums[col]));
}

static void reduction_columns_task(const satu_task *task, size_t index) {
  const reduction_step *s = task->params;
  satu_window w = s->window;
  for (size_t item = index * s->items_per_task; item < satu_min_size((index + 1) * s->items_per_task, s->items);
       item++) {
    const size_t outer = item / s->chunks, col = item % s->chunks * s->chunk;
    uint8_t *out = (uint8_t *)task->io->out[0] + (outer * s->inner + col) / s->group * s->element;
    w.in = (const uint8_t *)task->io->in[0] + (outer * w.width * s->inner + col) * s->element;
    w.out = s->group > 1 ? task->scratch : out;
    w.cols = satu_min_size(s->inner - col, s->chunk);
    if (s->rows.params->type == SATU_INT16)
      reduction_sum_int16(s, &w, (void *)task->scratch);
    else
      s->tasks.kernels->window[s->kind](&w);
    for (size_t i = 0; s->group > 1 && i < w.cols / s->group; i++)
      ((float *)(void *)out)[i] =
          reduction_of_floats(s->tasks.kernels, s->rows.id, (const float *)(void *)w.out + i * s->group, s->group);
  }
}

static bool reduction_plan_bytes(const satu_reduce_params *p, reduction_step *s) {
  enum { MOST_TERMS = 1 << 20 };
  const uint8_t flip = satu_flip_of(p->type);
  s->window.bytes = (satu_byte_range){.zero = p->out_zero_point + flip, .low = 0, .high = 255, .flip = flip};
  s->kind = reduction_sums(s->rows.id) ? SATU_WINDOW_RESCALE_BYTES : SATU_WINDOW_MAX_BYTES;
  // The kernel's left shift wraps, where the operator's saturates.
  if (p->terms > MOST_TERMS || (255 * (int64_t)p->terms << satu_max(p->multiplier.shift, 0)) > INT32_MAX) return false;
  s->window.rescale = satu_rescaling_of(p->multiplier, 0, 255 * (int64_t)p->terms);
  s->window.rescale.start -= (uint32_t)(p->zero_point + flip) * (uint32_t)p->terms;
  return true;
}

static bool reduction_plan_columns(const satu_kernels *kernels, reduction_step *s) {
  const satu_reduce_params *p = s->rows.params;
  const bool floats = p->type == SATU_FLOAT32;
  const bool grouped = floats && p->inner == 0 && !satu_broadcast_step(&p->plan, 0) && p->plan.rank <= 4;
  if (p->inner <= 1 && !grouped) return false;
  s->group = grouped ? p->plan.dim[0] : 1;
  s->inner = grouped ? p->plan.dim[1] * s->group : p->inner;
  s->kind = reduction_sums(s->rows.id)         ? SATU_WINDOW_SUM_FLOATS
            : s->rows.id == SATU_OP_REDUCE_MAX ? SATU_WINDOW_MAX_FLOATS
                                               : SATU_WINDOW_MIN_FLOATS;
  s->window = (satu_window){.count = 1,
                            .height = 1,
                            .width = p->terms / s->group,
                            .pixel_stride = s->inner * s->element,
                            .scale = s->rows.id == SATU_OP_MEAN ? 1 / (float)p->terms : 1,
                            .low = -__builtin_inff(),
                            .high = __builtin_inff()};
  s->chunk = satu_round_up(4 * kernels->lanes, s->group);
  s->chunks = satu_ceil_div(s->inner, s->chunk);
  s->items = p->outputs * s->group / s->inner * s->chunks;
  return floats || (p->type == SATU_INT16 ? p->terms <= SATU_MAX_INTEGER_ROW : reduction_plan_bytes(p, s));
}

satu_status satu_lower_reduction(satu_lowering *l, satu_error *err) {
  const satu_bound_node *node = l->node;
  const satu_kernels *kernels = &l->cpu->kernels;
  SATU_NEW(l, reduction_step, s, 1, err);
  const bool by_rows = satu_describe_row_reduction(node, &s->rows);
  const satu_reduce_params *p = s->rows.params;
  s->element = satu_type_size(p->type);
  s->items = p->outputs;
  if (!by_rows && !reduction_plan_columns(kernels, s)) return SATU_OK;
  s->items_per_task =
      satu_items_per_task(l, s->items, p->outputs * p->terms * (p->type == SATU_FLOAT32 ? 2 : 1) / kernels->lanes);
  s->tasks = (satu_task_list){.kernels = kernels,
                              .function = by_rows ? reduction_rows_task : reduction_columns_task,
                              .count = satu_ceil_div(s->items, s->items_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{node->node->in[0]}, 1}, node->node->out[0], &step, err));
  step->params = s;
  step->thread_scratch_bytes = s->chunk * SATU_WORD;
  step->kernel = "reduce";
  return SATU_OK;
}
