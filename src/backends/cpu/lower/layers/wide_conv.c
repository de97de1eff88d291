// Layers with int16 activations and int8 weights. Each window is split into its high and its low bytes, which are two
// rows for the int8 matrix kernel.
#include "backends/cpu/lower/layers/matrix.h"
#include "ops/nn/conv.h"

enum { WIDE_BLOCK = 12 }; // Pixels that are multiplied at once.

typedef struct {
  satu_task_list tasks;
  const satu_conv_params *params;
  satu_matrix matrix;
  const int64_t *starts; // Per channel: the bias, and what the split leaves out.
  size_t pixels, pixels_per_task;
  size_t bytes_at, sums_at, staging_at; // In the scratch, after a block's windows.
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

// x = 256 * high + low + 128
static void wide_split(const int16_t *restrict x, size_t count, uint8_t *restrict high, uint8_t *restrict low) {
  for (size_t i = 0; i < count; i++) {
    high[i] = (uint8_t)(x[i] >> 8);
    low[i] = (uint8_t)(x[i] ^ 0x80);
  }
}

static void wide_finish(const wide_step *s, const int32_t *high, const int32_t *low, int16_t *out) {
  const satu_conv_params *p = s->params;
  for (size_t c = 0; c < s->matrix.cols; c++) {
    const uint64_t sum = (uint64_t)(high[c] * INT64_C(256) + low[c]) + (uint64_t)s->starts[c];
    const satu_multiplier multiplier = p->channel[c].multiplier;
    const int64_t scaled =
        p->wide_sums ? satu_rescale_wide((int64_t)sum, multiplier) : satu_rescale((int32_t)sum, multiplier);
    out[c] = (int16_t)satu_bound_stored(scaled + p->output_zero, &p->bounds);
  }
}

static void wide_task(const satu_task *task, size_t index) {
  const wide_step *s = task->params;
  const size_t depth = s->matrix.depth, cols = s->matrix.cols;
  const size_t end = satu_min_size((index + 1) * s->pixels_per_task, s->pixels);
  int16_t *windows = (void *)task->scratch;
  uint8_t *bytes = task->scratch + s->bytes_at;
  int32_t *sums = (void *)(task->scratch + s->sums_at);
  const int16_t zero = (int16_t)s->params->input_zero;
  for (size_t first = index * s->pixels_per_task; first < end; first += WIDE_BLOCK) {
    const size_t count = satu_min_size(end - first, WIDE_BLOCK);
    for (size_t i = 0; i < count * depth; i++) windows[i] = zero;
    for (size_t i = 0; i < count; i++) wide_gather(s->params, task->io->in[0], first + i, windows + i * depth);
    wide_split(windows, count * depth, bytes, bytes + count * depth);
    const satu_staged_rows rows = satu_stage_rows(&s->matrix, bytes, 2 * count, depth, task->scratch + s->staging_at);
    satu_multiply(&s->matrix, &rows, &(satu_product){.out = (uint8_t *)sums, .stride = cols * SATU_WORD});
    for (size_t i = 0; i < count; i++)
      wide_finish(s, sums + i * cols, sums + (count + i) * cols, (int16_t *)task->io->out[0] + (first + i) * cols);
  }
}

static satu_status wide_find_starts(satu_lowering *l, wide_step *s, const void *bias, satu_error *err) {
  const satu_conv_params *p = s->params;
  SATU_NEW(l, int64_t, starts, s->matrix.cols, err);
  for (size_t c = 0; c < s->matrix.cols; c++) {
    const int64_t weights = satu_read_i32(s->matrix.packed + satu_sums_offset(&s->matrix.packing), c);
    const int64_t added = !bias ? 0 : p->wide_sums ? satu_read_i64(bias, c) : satu_read_i32(bias, c);
    starts[c] = (int64_t)((uint64_t)added + (uint64_t)((128 - p->input_zero) * weights));
  }
  s->starts = starts;
  return SATU_OK;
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
  s->params = p;
  s->matrix = (satu_matrix){.kind = SATU_MATRIX_SUMS, .value = filter, .cols = cols, .depth = depth};
  SATU_TRY(satu_pack_matrix(l, &s->matrix, err));
  SATU_TRY(wide_find_starts(l, s, bias, err));
  s->pixels = p->batch * (size_t)p->y.out * (size_t)p->x.out;
  s->pixels_per_task =
      satu_items_per_task(l, s->pixels, satu_matrix_cycles(&s->matrix, 2 * s->pixels) + s->pixels * (8 * cols + depth));
  s->bytes_at = satu_round_up(WIDE_BLOCK * depth * sizeof(int16_t), SATU_ALIGNMENT);
  s->sums_at = 2 * s->bytes_at;
  s->staging_at = s->sums_at + satu_round_up(cols * 2 * WIDE_BLOCK * SATU_WORD, SATU_ALIGNMENT);
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = wide_task,
                              .count = satu_ceil_div(s->pixels, s->pixels_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{node->node->in[p->input_index]}, 1}, node->node->out[0], &step, err));
  step->params = s;
  step->thread_scratch_bytes = s->staging_at + satu_staging_bytes(&s->matrix, (size_t)2 * WIDE_BLOCK);
  step->kernel = "16x8 gemm";
  return SATU_OK;
}
