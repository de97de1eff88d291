// The gradient of a layer's input is itself a layer, over the output's gradient, with the same weights read another
// way.
#include "backends/cpu/lower/layers/layer.h"

// ---- Depthwise, line by line ----

typedef struct {
  satu_task_list tasks;
  const satu_conv_params *p;
  satu_epilogue epilogue;
  size_t lines, lines_per_task;
} spreading_step;

// The output position that reads input `i` at kernel position `k`, or -1.
static int32_t spreading_source(const satu_window_axis *axis, int32_t i, int32_t k) {
  const satu_window_axis reversed = {.in = axis->out,
                                     .out = axis->in,
                                     .kernel = axis->kernel,
                                     .stride = axis->stride,
                                     .dilation = axis->dilation,
                                     .pad = axis->pad};
  return satu_window_source(&reversed, true, i, k);
}

// Lists the taps of input pixel `x`, and how many pixels a stride apart share them.
static void spreading_list_taps(const satu_conv_params *p, const uint8_t *const *lines, const uint8_t *filter,
                                int32_t x, satu_tap_sums *job) {
  const satu_window_axis *axis = &p->x;
  job->taps = 0;
  job->count = (size_t)((axis->in - 1 - x) / axis->stride) + 1;
  for (int32_t kx = 0; kx < axis->kernel; kx++) {
    const int64_t reach = (int64_t)x + axis->pad - (int64_t)kx * axis->dilation, source = reach / axis->stride;
    if (reach % axis->stride != 0 || source >= axis->out) continue;
    job->count = satu_min_size(job->count, (size_t)(source < 0 ? -source : axis->out - source));
    for (int32_t ky = 0; ky < p->y.kernel && source >= 0; ky++) {
      if (!lines[ky]) continue;
      job->in[job->taps] = lines[ky] + (size_t)source * job->in_stride;
      job->weights[job->taps++] = filter + (size_t)(ky * axis->kernel + kx) * job->in_stride;
    }
  }
}

static void spreading_task(const satu_task *task, size_t index) {
  const spreading_step *s = task->params;
  const satu_conv_params *p = s->p;
  const size_t channels = (size_t)p->in_channels, pixel = channels * sizeof(float), width = (size_t)p->x.in;
  satu_tap_sums job = {.channels = channels, .in_stride = pixel, .out_stride = (size_t)p->x.stride * pixel};
  const size_t end = satu_min_size((index + 1) * s->lines_per_task, s->lines);
  for (size_t line = index * s->lines_per_task; line < end; line++) {
    const uint8_t *lines[SATU_MAX_TAPS];
    for (int32_t ky = 0; ky < p->y.kernel; ky++) {
      const int32_t y = spreading_source(&p->y, (int32_t)(line % (size_t)p->y.in), ky);
      const size_t source = line / (size_t)p->y.in * (size_t)p->y.out + (size_t)y;
      lines[ky] = y < 0 ? NULL : (const uint8_t *)task->io->in[0] + source * (size_t)p->x.out * pixel;
    }
    uint8_t *out = (uint8_t *)task->io->out[0] + line * width * pixel;
    for (size_t phase = 0; phase < (size_t)p->x.stride && phase < width; phase++)
      for (size_t x = phase; x < width; x += job.count * (size_t)p->x.stride) {
        spreading_list_taps(p, lines, task->io->in[1], (int32_t)x, &job);
        job.out = out + x * pixel;
        s->tasks.kernels->training.tap_sums(&job);
      }
    satu_run_epilogue(
        &s->epilogue, 0, task->io,
        &(satu_output_tile){
            .row = line * width, .col = 0, .rows = width, .cols = channels, .data = out, .stride = pixel});
  }
}

static satu_status spreading_lower(satu_lowering *l, uint64_t multiply_adds, satu_error *err) {
  const satu_bound_node *node = l->node;
  const satu_conv_params *p = SATU_PARAMS(&node->view, satu_conv_params);
  if (p->in_channels != p->out_channels || (int64_t)p->y.kernel * p->x.kernel > SATU_MAX_TAPS) return SATU_OK;
  SATU_NEW(l, spreading_step, s, 1, err);
  satu_reads reads = {{node->node->in[0], node->node->in[1]}, 2};
  satu_take(l, l->node);
  satu_start_epilogue(&s->epilogue, node);
  SATU_TRY(satu_extend_epilogue(l, &s->epilogue, true, &reads, err));
  s->p = p;
  s->lines = p->batch * (size_t)p->y.in;
  s->lines_per_task = satu_items_per_task(l, s->lines, 2 * multiply_adds / l->cpu->kernels.lanes);
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = spreading_task,
                              .count = satu_ceil_div(s->lines, s->lines_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, &reads, s->epilogue.value, &step, err));
  step->params = s;
  step->kernel = "depthwise gradient";
  return SATU_OK;
}

// ---- Dense, on the engines of the forward layers ----

static int32_t reversal_mirrored_pad(const satu_window_axis *axis) {
  return (axis->kernel - 1) * axis->dilation - axis->pad;
}

static satu_window_axis reversal_axis(satu_window_axis axis, bool mirrored) {
  return (satu_window_axis){.in = axis.out,
                            .out = axis.in,
                            .kernel = axis.kernel,
                            .stride = axis.stride,
                            .dilation = axis.dilation,
                            .pad = mirrored ? reversal_mirrored_pad(&axis) : axis.pad};
}

// With stride 1 it is an ordinary convolution by the mirrored filter. Otherwise it is the transposed one.
static satu_status reversal_lower(satu_lowering *l, satu_error *err) {
  satu_bound_node node = *l->node;
  const satu_conv_params *p = SATU_PARAMS(&node.view, satu_conv_params);
  const bool mirrored = !p->transposed && p->y.stride == 1 && p->x.stride == 1 && reversal_mirrored_pad(&p->y) >= 0 &&
                        reversal_mirrored_pad(&p->x) >= 0;
  SATU_NEW(l, satu_conv_params, reversed, 1, err);
  *reversed = (satu_conv_params){.batch = p->batch,
                                 .in_channels = p->out_channels,
                                 .out_channels = p->in_channels,
                                 .groups = 1,
                                 .y = reversal_axis(p->y, mirrored),
                                 .x = reversal_axis(p->x, mirrored),
                                 .bounds = {.low = -__builtin_inff(), .high = __builtin_inff()},
                                 .filter_type = SATU_FLOAT32,
                                 .output_type = SATU_FLOAT32,
                                 .transposed = !p->transposed && !mirrored};
  node.view.op = satu_op_get(reversed->transposed ? SATU_OP_TRANSPOSE_CONV : SATU_OP_CONV_2D);
  node.view.params = reversed;
  satu_layer layer;
  if (!satu_describe_layer(l, &node, &layer)) return SATU_OK;
  const ptrdiff_t depth = p->in_channels, taps = (ptrdiff_t)p->y.kernel * p->x.kernel;
  layer.filter.first = mirrored ? (taps - 1) * depth : 0;
  layer.filter.x_step = mirrored ? -depth : depth;
  layer.filter.y_step = layer.filter.x_step * p->x.kernel;
  layer.filter.column_step = 1;
  layer.filter.channel_step = taps * depth;
  if (reversed->transposed) return satu_lower_transposed_layer(l, &layer, err);
  satu_reads reads = {{layer.input}, 1};
  bool added = false;
  SATU_TRY(satu_take_layer(l, &layer, &reads, err));
  SATU_TRY(satu_add_winograd_step(l, &layer, &reads, &added, err));
  return added ? SATU_OK : satu_add_conv_step(l, &layer, &(satu_gate){0}, &reads, err);
}

satu_status satu_lower_input_gradient(satu_lowering *l, satu_error *err) {
  const satu_op_view *view = &l->node->view;
  const satu_conv_params *p = SATU_PARAMS(view, satu_conv_params);
  const size_t pixels = satu_elements(p->transposed ? &view->out[0] : &view->in[0]) /
                        (size_t)(p->transposed ? p->in_channels : p->out_channels);
  const uint64_t multiply_adds = (uint64_t)pixels * satu_elements(&view->in[1]);
  satu_step **added = l->partition->tail;
  if (p->depthwise)
    SATU_TRY(spreading_lower(l, multiply_adds, err));
  else if (p->groups == 1)
    SATU_TRY(reversal_lower(l, err));
  if (*added) (*added)->multiply_adds = multiply_adds;
  return SATU_OK;
}
