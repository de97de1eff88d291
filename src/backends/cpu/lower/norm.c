// L2_NORMALIZATION, RMS_NORM and INSTANCE_NORM on floats. Kernels sum short blocks, which are added up as doubles.
#include "backends/cpu/lower/norm.h"

#include <math.h>

enum { NORM_BLOCK = 2048, NORM_BLOCK_ROWS = 64, NORM_CHANNELS = 32, NORM_SHORT_ROWS = 32 };

typedef struct {
  satu_task_list tasks;
  const void *params;
  bool rms;
  size_t items, items_per_task;
} norm_step;

// Of x - a centre.
typedef struct {
  double sum, squares;
} norm_sums;

// Sums again in doubles, if the squares have left the range of floats.
static norm_sums norm_rescue(norm_sums sums, const float *x, size_t count, size_t step, float centre) {
  if (sums.squares > 1e-25 && sums.squares < __builtin_inf()) return sums;
  sums = (norm_sums){0};
  for (size_t i = 0; i < count; i++) {
    const double deviation = (double)x[i * step] - centre;
    sums.sum += deviation;
    sums.squares += deviation * deviation;
  }
  return sums;
}

static norm_sums norm_measure_row(const satu_kernels *kernels, const float *x, size_t count, float centre) {
  norm_sums sums = {0};
  for (size_t i = 0; i < count; i += NORM_BLOCK) {
    float sum, squares;
    kernels->row_moments(x + i, satu_min_size(count - i, NORM_BLOCK), centre, &sum, &squares);
    sums.sum += sum;
    sums.squares += squares;
  }
  return norm_rescue(sums, x, count, 1, centre);
}

static void norm_measure_columns(const satu_kernels *kernels, const satu_rows *all, const float *centres,
                                 norm_sums *sums) {
  memset(sums, 0, all->cols * sizeof *sums);
  satu_rows block = *all;
  for (size_t row = 0; row < all->rows; row += NORM_BLOCK_ROWS) {
    float sum[NORM_CHANNELS], squares[NORM_CHANNELS];
    block.a = all->a + row * all->a_stride;
    block.rows = satu_min_size(all->rows - row, NORM_BLOCK_ROWS);
    kernels->column_moments(&block, centres, sum, squares);
    for (size_t c = 0; c < all->cols; c++) sums[c] = (norm_sums){sums[c].sum + sum[c], sums[c].squares + squares[c]};
  }
  for (size_t c = 0; c < all->cols; c++)
    sums[c] =
        norm_rescue(sums[c], (const float *)(const void *)all->a + c, all->rows, all->a_stride / SATU_WORD, centres[c]);
}

// `rows` rows of `cols` floats from element `first` on, `step` elements apart.
static satu_rows norm_rows(const satu_task *task, size_t first, size_t rows, size_t cols, size_t step) {
  return (satu_rows){.rows = rows,
                     .cols = cols,
                     .a = (const uint8_t *)task->io->in[0] + first * SATU_WORD,
                     .out = (uint8_t *)task->io->out[0] + first * SATU_WORD,
                     .a_stride = step * SATU_WORD,
                     .out_stride = step * SATU_WORD};
}

void satu_normalize_row(const satu_kernels *kernels, const satu_row_norm_params *p, const float *gamma, const float *x,
                        float *out) {
  const double squares = norm_measure_row(kernels, x, p->depth, 0).squares;
  const double root = sqrt(gamma ? squares / (double)p->depth + p->epsilon : squares);
  const satu_norm norm = {.gain = {gamma ? gamma[0] : 1, p->gamma_step ? gamma : NULL},
                          .shift = {-0.0F}, // It leaves the sign of a zero alone.
                          .scale = (float)(1 / (!gamma && root < p->epsilon ? p->epsilon : root)),
                          .low = -__builtin_inff(),
                          .high = __builtin_inff()};
  kernels->normalize(&norm, &(satu_rows){.rows = 1, .cols = p->depth, .a = (const uint8_t *)x, .out = (uint8_t *)out});
}

static void norm_row_task(const satu_task *task, size_t index) {
  const norm_step *s = task->params;
  const satu_row_norm_params *p = s->params;
  for (size_t row = index * s->items_per_task; row < satu_min_size((index + 1) * s->items_per_task, s->items); row++)
    satu_normalize_row(s->tasks.kernels, p, s->rms ? task->io->in[1] : NULL,
                       (const float *)task->io->in[0] + row * p->depth, (float *)task->io->out[0] + row * p->depth);
}

// L2_NORMALIZATION of short rows, many at once. A row whose squares leave the range of floats goes the long way.
static void norm_short_rows_task(const satu_task *task, size_t index) {
  static const satu_map scale = {.kind = SATU_MAP_MUL, .low = -__builtin_inff(), .high = __builtin_inff()},
                        root = {.kind = SATU_MAP_RSQRT};
  const norm_step *s = task->params;
  const satu_kernels *kernels = s->tasks.kernels;
  const satu_row_norm_params *p = s->params;
  const size_t end = satu_min_size((index + 1) * s->items_per_task, s->items);
  const float least = 1e-25F + p->epsilon * p->epsilon;
  for (size_t first = index * s->items_per_task; first < end; first += NORM_SHORT_ROWS) {
    float squares[NORM_SHORT_ROWS] = {0}, factors[NORM_SHORT_ROWS];
    satu_rows rows = norm_rows(task, first * p->depth, satu_min_size(end - first, NORM_SHORT_ROWS), p->depth, p->depth);
    kernels->sum_short_rows(
        &(satu_rows){
            .rows = rows.rows, .cols = p->depth, .a = rows.a, .out = (uint8_t *)squares, .a_stride = rows.a_stride},
        true, 1);
    kernels->map[root.kind](
        &root, &(satu_rows){.rows = 1, .cols = NORM_SHORT_ROWS, .a = (uint8_t *)squares, .out = (uint8_t *)factors});
    rows.b = (const uint8_t *)factors;
    rows.b_stride = sizeof *factors;
    rows.b_scalar = true;
    kernels->map[scale.kind](&scale, &rows);
    for (size_t row = 0; row < rows.rows; row++)
      if (!(squares[row] > least && squares[row] < __builtin_inff()))
        satu_normalize_row(kernels, p, NULL, (const void *)(rows.a + row * rows.a_stride),
                           (void *)(rows.out + row * rows.out_stride));
  }
}

// From the sums about a centre that is the mean but for its rounding.
static void norm_channel_terms(const satu_task *task, size_t channel, norm_sums sums, float *gain, float *shift) {
  const satu_channel_norm_params *p = ((const norm_step *)task->params)->params;
  const float *gamma = task->io->in[1], *beta = task->io->in[2];
  const double count = (double)(p->outer * p->inner), rest = sums.sum / count;
  const double factor = gamma[channel * p->gamma_step] / sqrt(fabs(sums.squares / count - rest * rest) + p->epsilon);
  *gain = (float)factor;
  *shift = (float)(beta[channel * p->beta_step] - rest * factor);
}

// An item is one channel, whose values are neighbours.
static void norm_plane_task(const satu_task *task, size_t index) {
  const norm_step *s = task->params;
  const satu_channel_norm_params *p = s->params;
  satu_norm norm = {.scale = 1, .low = p->bounds.low, .high = p->bounds.high};
  for (size_t i = index * s->items_per_task; i < satu_min_size((index + 1) * s->items_per_task, s->items); i++) {
    const satu_rows rows = norm_rows(task, i * p->inner, 1, p->inner, 0);
    const float *x = (const void *)rows.a;
    norm.centre.common = (float)(norm_measure_row(s->tasks.kernels, x, p->inner, 0).sum / (double)p->inner);
    norm_channel_terms(task, i % p->channels, norm_measure_row(s->tasks.kernels, x, p->inner, norm.centre.common),
                       &norm.gain.common, &norm.shift.common);
    s->tasks.kernels->normalize(&norm, &rows);
  }
}

// An item is up to NORM_CHANNELS channels of the last axis.
static void norm_columns_task(const satu_task *task, size_t index) {
  const norm_step *s = task->params;
  const satu_channel_norm_params *p = s->params;
  const size_t slices = satu_ceil_div(p->channels, NORM_CHANNELS);
  for (size_t i = index * s->items_per_task; i < satu_min_size((index + 1) * s->items_per_task, s->items); i++) {
    const size_t first = i % slices * NORM_CHANNELS, count = satu_min_size(p->channels - first, NORM_CHANNELS);
    const satu_rows rows = norm_rows(task, i / slices * p->outer * p->channels + first, p->outer, count, p->channels);
    float centres[NORM_CHANNELS] = {0}, gains[NORM_CHANNELS], shifts[NORM_CHANNELS];
    norm_sums sums[NORM_CHANNELS];
    norm_measure_columns(s->tasks.kernels, &rows, centres, sums);
    for (size_t c = 0; c < count; c++) centres[c] = (float)(sums[c].sum / (double)p->outer);
    norm_measure_columns(s->tasks.kernels, &rows, centres, sums);
    for (size_t c = 0; c < count; c++) norm_channel_terms(task, first + c, sums[c], &gains[c], &shifts[c]);
    s->tasks.kernels->normalize(&(satu_norm){.centre = {0, centres},
                                             .gain = {0, gains},
                                             .shift = {0, shifts},
                                             .scale = 1,
                                             .low = p->bounds.low,
                                             .high = p->bounds.high},
                                &rows);
  }
}

static satu_status norm_add_step(satu_lowering *l, satu_cpu_task_fn *function, size_t items, satu_error *err) {
  const satu_bound_node *node = l->node;
  SATU_NEW(l, norm_step, s, 1, err);
  s->params = node->view.params;
  s->rms = node->view.op->id == SATU_OP_RMS_NORM;
  s->items = items;
  s->items_per_task = satu_items_per_task(l, items, 80 * items + satu_elements(&node->view.in[0]) / 4);
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = function,
                              .count = satu_ceil_div(items, s->items_per_task),
                              .spread = true};
  satu_reads reads = {0};
  for (int i = 0; i < node->node->in_count; i++) satu_add_read(&reads, node->node->in[i]);
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &reads, node->node->out[0], &step, err));
  step->params = s;
  step->kernel = "norm";
  return SATU_OK;
}

satu_status satu_lower_row_norm(satu_lowering *l, satu_error *err) {
  const satu_row_norm_params *p = SATU_PARAMS(&l->node->view, satu_row_norm_params);
  const bool short_rows = l->node->view.op->id == SATU_OP_L2_NORMALIZATION && p->depth <= SATU_SHORT_ROW;
  return norm_add_step(l, short_rows ? norm_short_rows_task : norm_row_task, p->rows, err);
}

satu_status satu_lower_instance_norm(satu_lowering *l, satu_error *err) {
  const satu_channel_norm_params *p = SATU_PARAMS(&l->node->view, satu_channel_norm_params);
  if (p->inner > 1) return norm_add_step(l, norm_plane_task, p->groups * p->channels, err);
  return norm_add_step(l, norm_columns_task, p->groups * satu_ceil_div(p->channels, NORM_CHANNELS), err);
}
