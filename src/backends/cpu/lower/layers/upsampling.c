// A float transposed convolution whose windows tile the output, onto too few channels to fill a vector. All of an input
// pixel's outputs are then one row of a matrix product.
#include "backends/cpu/lower/layers/matrix.h"
#include "ops/nn/conv.h"

enum { UPSAMPLING_BLOCK = 48 }; // Pixels that are multiplied at once.

typedef struct {
  satu_task_list tasks;
  const satu_conv_params *params;
  satu_matrix matrix; // Its columns are [channel][y][x].
  const float *bias;
  size_t lines, lines_per_task; // Of the input, over all images.
} upsampling_step;

// `out` is the top left of the first pixel's window.
static void upsampling_spread(const upsampling_step *s, const float *sums, size_t pixels, float *out) {
  const satu_conv_params *p = s->params;
  const satu_bounds bounds = p->bounds;
  const size_t channels = (size_t)p->out_channels, cols = s->matrix.cols, width = (size_t)p->x.kernel;
  for (size_t c = 0; c < channels; c++)
    for (size_t y = 0; y < (size_t)p->y.kernel; y++)
      for (size_t x = 0; x < width; x++, sums++) {
        const float bias = s->bias ? s->bias[c] : 0;
        float *to = out + (y * (size_t)p->x.out + x) * channels + c;
        for (size_t i = 0; i < pixels; i++) to[i * width * channels] = satu_bound_float(sums[i * cols] + bias, &bounds);
      }
}

static void upsampling_task(const satu_task *task, size_t index) {
  const upsampling_step *s = task->params;
  const size_t width = (size_t)s->params->x.in, depth = s->matrix.depth, cols = s->matrix.cols;
  const size_t window_line = (size_t)s->params->x.kernel * (size_t)s->params->out_channels;
  for (size_t line = index * s->lines_per_task; line < satu_min_size((index + 1) * s->lines_per_task, s->lines); line++)
    for (size_t x = 0; x < width; x += UPSAMPLING_BLOCK) {
      const size_t pixels = satu_min_size(width - x, UPSAMPLING_BLOCK);
      const float *in = (const float *)task->io->in[0] + (line * width + x) * depth;
      const satu_staged_rows rows = satu_stage_rows(&s->matrix, in, pixels, depth * SATU_WORD, NULL);
      satu_multiply(
          &s->matrix, &rows,
          &(satu_product){.out = task->scratch, .stride = cols * SATU_WORD, .add = false, .limit = __builtin_inff()});
      upsampling_spread(s, (const void *)task->scratch, pixels,
                        (float *)task->io->out[0] + line * width * cols + x * window_line);
    }
}

static bool upsampling_axis_tiles(const satu_window_axis *axis) {
  return axis->kernel == axis->stride && axis->dilation == 1 && axis->pad == 0 &&
         axis->out == (int64_t)axis->in * axis->stride;
}

satu_status satu_lower_upsampling(satu_lowering *l, satu_error *err) {
  enum { MOST_CHANNELS = 4 };
  const satu_bound_node *node = l->node;
  const satu_conv_params *p = SATU_PARAMS(&node->view, satu_conv_params);
  const satu_value *values = l->partition->graph->values;
  const int filter = node->node->in[1];
  const bool has_bias = p->bias_type != SATU_TYPE_NONE;
  const float *bias = has_bias ? values[node->node->in[p->bias_index]].operand.data : NULL;
  if (node->view.family != SATU_FLOAT32 || p->out_channels > MOST_CHANNELS || !upsampling_axis_tiles(&p->y) ||
      !upsampling_axis_tiles(&p->x) || !satu_value_constant(&values[filter]) || (has_bias && !bias))
    return SATU_OK;
  const size_t depth = (size_t)p->in_channels, cols = satu_elements(&node->view.in[1]) / depth;
  SATU_NEW(l, upsampling_step, s, 1, err);
  *s = (upsampling_step){.params = p,
                         .matrix = {.kind = SATU_MATRIX_FLOAT, .value = filter, .cols = cols, .depth = depth},
                         .bias = bias,
                         .lines = p->batch * (size_t)p->y.in};
  SATU_TRY(satu_pack_matrix(l, &s->matrix, err));
  const size_t pixels = s->lines * (size_t)p->x.in;
  s->lines_per_task = satu_items_per_task(l, s->lines, satu_matrix_cycles(&s->matrix, pixels) + 2 * pixels * cols);
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = upsampling_task,
                              .count = satu_ceil_div(s->lines, s->lines_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{node->node->in[p->input_index]}, 1}, node->node->out[0], &step, err));
  step->params = s;
  step->thread_scratch_bytes = UPSAMPLING_BLOCK * cols * SATU_WORD;
  step->kernel = "upsampling";
  return SATU_OK;
}
