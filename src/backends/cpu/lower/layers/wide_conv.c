// Layers with int16 activations and int8 weights. A set that multiplies pairs of int16 takes the windows as they are.
// One that multiplies bytes takes each as two rows, of its high and its low bytes.
#include "backends/cpu/lower/epilogue.h"
#include "backends/cpu/lower/layers/matrix.h"
#include "backends/cpu/lower/layers/wide.h"
#include "backends/cpu/weights/rescaling.h"
#include "ops/nn/conv.h"

enum { WIDE_PART_WORDS = 255 }; // A product is at most 2^22, so 510 of them fit in 32 bits.

typedef struct {
  satu_task_list tasks;
  const satu_conv_params *params;
  satu_matrix matrix;
  satu_epilogue epilogue;
  bool split, gathers;
  const int64_t *starts; // Per channel: the bias, and what the zero point and the split leave out.
  const double *real_starts,
      *factors; // For the kernel that requantizes. A panel whose first factor is NaN does without it.
  size_t pixels, pixels_per_task, block_pixels;
  size_t bytes_at, sums_at; // In the scratch, after a block's windows.
} wide_step;

// `window` is filled with the zero point.
static void wide_gather(const satu_conv_params *p, const int16_t *in, size_t pixel, int16_t *window) {
  const size_t channels = (size_t)p->in_channels, line = pixel / (size_t)p->x.out, image = line / (size_t)p->y.out;
  const int32_t x = (int32_t)(pixel - line * (size_t)p->x.out), y = (int32_t)(line - image * (size_t)p->y.out);
  const bool adjacent = !p->transposed && p->x.dilation == 1;
  for (int32_t ky = 0; ky < p->y.kernel; ky++, window += (size_t)p->x.kernel * channels) {
    const int32_t in_y = satu_window_source(&p->y, p->transposed, y, ky);
    for (int32_t kx = 0, run = 1; in_y >= 0 && kx < p->x.kernel; kx += run) {
      const int32_t in_x = satu_window_source(&p->x, p->transposed, x, kx);
      run = adjacent && in_x >= 0 ? (int32_t)satu_min(p->x.kernel - kx, p->x.in - in_x) : 1;
      if (in_x < 0) continue;
      const size_t source = (image * (size_t)p->y.in + (size_t)in_y) * (size_t)p->x.in + (size_t)in_x;
      memcpy(window + (size_t)kx * channels, in + source * channels, (size_t)run * channels * sizeof *in);
    }
  }
}

// x = 256 * high + low + 128, with both halves signed. The kernel takes them plus `offset`.
static void wide_split(const int16_t *restrict x, size_t count, uint8_t offset, uint8_t *restrict high,
                       uint8_t *restrict low) {
  for (size_t i = 0; i < count; i++) {
    high[i] = (uint8_t)(x[i] >> 8) ^ offset;
    low[i] = (uint8_t)x[i] ^ 0x80 ^ offset;
  }
}

static satu_wide_product wide_stage(const wide_step *s, const satu_task *task, size_t first, size_t count) {
  const size_t depth = s->matrix.depth, step = s->gathers ? satu_round_up(depth, 2) : depth,
               words = s->matrix.packing.words;
  const int16_t *windows = (const int16_t *)task->io->in[0] + (s->gathers ? 0 : first * depth);
  if (s->gathers) {
    int16_t *gathered = (void *)task->scratch;
    const int16_t zero = (int16_t)s->params->input_zero;
    for (size_t i = 0; i < count * step; i++) gathered[i] = zero;
    for (size_t i = 0; i < count; i++) wide_gather(s->params, windows, first + i, gathered + i * step);
    windows = gathered;
  }
  satu_wide_product job = {.rows = count, .split = s->split, .words = words, .sums = task->scratch + s->sums_at};
  uint8_t *bytes = task->scratch + s->bytes_at;
  job.a = s->split ? bytes : (const uint8_t *)windows;
  job.a_stride = s->split ? words * SATU_WORD : step * sizeof *windows;
  job.part_words = s->split ? words : WIDE_PART_WORDS;
  for (size_t i = 0; i < count && s->split; i++)
    wide_split(windows + i * step, depth, s->tasks.kernels->input_offset, bytes + i * job.a_stride,
               bytes + (count + i) * job.a_stride);
  return job;
}

static void wide_requantize_plainly(const wide_step *s, const satu_wide_sums *sums, size_t first_col) {
  const satu_conv_params *p = s->params;
  for (size_t row = 0; row < sums->rows; row++)
    for (size_t col = 0; col < sums->cols; col++) {
      uint64_t sum = (uint64_t)s->starts[first_col + col];
      for (size_t i = 0; i < sums->parts; i++)
        sum += (uint64_t)(satu_read_i32(sums->sums + i * sums->part_stride + row * sums->stride, col) *
                          (s->split && i == 0 ? INT64_C(256) : 1));
      const satu_multiplier multiplier = p->channel[first_col + col].multiplier;
      const int64_t scaled =
          p->wide_sums ? satu_rescale_wide((int64_t)sum, multiplier) : satu_rescale((int32_t)sum, multiplier);
      ((int16_t *)(void *)(sums->out + row * sums->out_stride))[col] =
          (int16_t)satu_bound_stored(scaled + p->output_zero, &p->bounds);
    }
}

static void wide_run_block(const wide_step *s, const satu_task *task, size_t first, size_t count) {
  const satu_packing *packing = &s->matrix.packing;
  const size_t stride = s->matrix.cols * sizeof(int16_t);
  uint8_t *out = (uint8_t *)task->io->out[0] + first * stride;
  satu_wide_product job = wide_stage(s, task, first, count);
  for (size_t i = 0; i < satu_panel_count(packing); i++) {
    const satu_panel panel = satu_panel_at(packing, i);
    job.cols = panel.cols;
    job.weights = s->matrix.packed + panel.col * satu_column_bytes(packing);
    job.byte_columns = s->split ? s->matrix.columns + panel.col * SATU_COLUMN_VECTORS : NULL;
    satu_wide_sums sums = satu_multiply_wide(s->tasks.kernels, &job);
    sums.starts = s->real_starts + panel.col;
    sums.factors = s->factors + panel.col;
    sums.column_step = 1;
    sums.range = satu_byte_range_of(SATU_INT16, s->params->output_zero, &s->params->bounds);
    sums.out = out + panel.col * sizeof(int16_t);
    sums.out_stride = stride;
    if (__builtin_isnan(*sums.factors))
      wide_requantize_plainly(s, &sums, panel.col);
    else
      s->tasks.kernels->requantize_wide(&sums);
  }
  satu_run_epilogue(
      &s->epilogue, 0, task->io,
      &(satu_output_tile){.row = first, .rows = count, .cols = s->matrix.cols, .data = out, .stride = stride});
}

static void wide_task(const satu_task *task, size_t index) {
  const wide_step *s = task->params;
  const size_t end = satu_min_size((index + 1) * s->pixels_per_task, s->pixels);
  for (size_t first = index * s->pixels_per_task; first < end; first += s->block_pixels)
    wide_run_block(s, task, first, satu_min_size(end - first, s->block_pixels));
}

static satu_status wide_plan_columns(satu_lowering *l, wide_step *s, const void *bias, satu_error *err) {
  const satu_conv_params *p = s->params;
  const size_t padded = s->matrix.packing.padded_cols;
  SATU_NEW(l, int64_t, starts, padded, err);
  SATU_NEW(l, double, reals, 2 * padded, err);
  double *factors = reals + padded;
  for (size_t c = 0; c < s->matrix.cols; c++) {
    const int64_t weights = satu_read_i32(s->matrix.packed + satu_sums_offset(&s->matrix.packing), c);
    const int64_t added = !bias ? 0 : p->wide_sums ? satu_read_i64(bias, c) : satu_read_i32(bias, c);
    starts[c] = (int64_t)((uint64_t)added + (uint64_t)(((s->split ? 128 : 0) - p->input_zero) * weights));
    reals[c] = (double)starts[c];
    const double reach = __builtin_fabs(reals[c]) + (double)s->matrix.depth * 0x1p23;
    if (!p->wide_sums || !satu_wide_factor(p->channel[c].multiplier, reach, &factors[c]))
      factors[c - c % l->cpu->kernels.panel_cols] = __builtin_nan("");
  }
  s->starts = starts;
  s->real_starts = reals;
  s->factors = factors;
  return SATU_OK;
}

// Each block streams all the weights past, so it is as large as a quarter of the second-level cache allows.
static void wide_plan_blocks(const satu_lowering *l, wide_step *s) {
  enum { FEWEST_TILES = 6, MOST_TILES = 16 };
  const satu_kernels *kernels = &l->cpu->kernels;
  const size_t depth = s->matrix.depth, rows = (s->split ? 2 : 1) * s->pixels;
  const uint64_t cycles = satu_matrix_cycles(&s->matrix, rows) + s->pixels * (s->matrix.cols + depth / 4);
  const size_t tasks = (size_t)satu_threads_for(l, cycles) * satu_long_pieces(cycles);
  const size_t tiles =
      (size_t)satu_clamp((int64_t)(l->cpu->l2_bytes / 4 / (2 * depth) / kernels->tile_rows), FEWEST_TILES, MOST_TILES);
  s->pixels_per_task = satu_ceil_div(s->pixels, tasks);
  const size_t blocks = satu_ceil_div(s->pixels_per_task, tiles * kernels->tile_rows);
  s->block_pixels =
      satu_min_size(satu_round_up(satu_ceil_div(s->pixels_per_task, blocks), kernels->tile_rows), s->pixels_per_task);
  s->bytes_at = s->gathers ? satu_round_up(s->block_pixels * (depth + 1) * sizeof(int16_t), SATU_ALIGNMENT) : 0;
  s->sums_at =
      s->bytes_at +
      (s->split ? satu_round_up(2 * s->block_pixels * satu_column_bytes(&s->matrix.packing), SATU_ALIGNMENT) : 0);
  s->tasks = (satu_task_list){.kernels = kernels,
                              .function = wide_task,
                              .count = satu_ceil_div(s->pixels, s->pixels_per_task),
                              .spread = satu_threads_for(l, cycles) > 1};
}

static bool wide_is_one_pixel(const satu_window_axis *axis) {
  return axis->kernel == 1 && axis->stride == 1 && axis->pad == 0 && axis->in == axis->out;
}

satu_status satu_lower_wide_conv(satu_lowering *l, satu_error *err) {
  enum { DEEPEST = 1 << 16 }; // The sums of bytes then fit in 32 bits.
  const satu_bound_node *node = l->node;
  const satu_conv_params *p = SATU_PARAMS(&node->view, satu_conv_params);
  const satu_value *values = l->partition->graph->values;
  const int filter = node->node->in[1];
  const bool has_bias = p->bias_type != SATU_TYPE_NONE;
  const void *bias = has_bias ? values[node->node->in[p->bias_index]].operand.data : NULL;
  const size_t cols = (size_t)p->out_channels, depth = satu_elements(&node->view.in[1]) / cols;
  if (!satu_value_constant(&values[filter]) || (has_bias && !bias) || p->filter_type != SATU_INT8 ||
      p->filter_zero != 0 || p->output_type != SATU_INT16 || p->groups != 1 || p->depthwise ||
      p->weights_format != SATU_WEIGHTS_PLAIN || depth > DEEPEST)
    return SATU_OK;
  SATU_NEW(l, wide_step, s, 1, err);
  *s = (wide_step){.params = p,
                   .matrix = {.kind = SATU_MATRIX_SUMS, .value = filter, .cols = cols, .depth = depth},
                   .split = l->cpu->kernels.word_integers == 4,
                   .gathers = depth % 2 != 0 || !wide_is_one_pixel(&p->y) || !wide_is_one_pixel(&p->x),
                   .pixels = p->batch * (size_t)p->y.out * (size_t)p->x.out};
  SATU_TRY(satu_pack_matrix(l, &s->matrix, err));
  SATU_TRY(wide_plan_columns(l, s, bias, err));
  wide_plan_blocks(l, s);
  satu_reads reads = {{node->node->in[p->input_index]}, 1};
  satu_take(l, node);
  satu_start_epilogue(&s->epilogue, node);
  SATU_TRY(satu_extend_epilogue(l, &s->epilogue, true, &reads, err));
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, &reads, s->epilogue.value, &step, err));
  step->params = s;
  const size_t parts = s->split ? 2 : satu_ceil_div(s->matrix.packing.words, WIDE_PART_WORDS);
  step->thread_scratch_bytes = s->sums_at + parts * s->block_pixels * l->cpu->kernels.panel_cols * SATU_WORD;
  step->kernel = "16x8 gemm";
  return SATU_OK;
}
