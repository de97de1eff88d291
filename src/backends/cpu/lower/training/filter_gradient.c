// The gradient of a layer's filter and bias. A task sums over a share of the pixels, for a range of output channels.
// Each share has sums of its own, added up in a fixed order, so the result does not depend on which thread did what.
#include "backends/cpu/cpu.h"
#include "ops/nn/conv.h"

typedef struct {
  const satu_kernels *kernels;
  satu_filter_sums job; // The parts that never change.
  bool staged;          // With its padding, and with slack for whole vectors.
  size_t line_pixels;   // Of what the kernel reads.
  size_t block_lines, block_width, blocks_down, blocks_across, blocks;
  size_t shares, ranges, range_channels;
  size_t filter_floats, share_bytes, staging_bytes;
  bool spread;
  satu_conv_params p; // Without its channels. A pointwise layer is one line of all its pixels.
} filter_step;

// Points the job at the inputs of a block whose first output is (y, x).
static void filter_find_inputs(const filter_step *s, const satu_task *task, size_t image, size_t y, size_t x,
                               satu_filter_sums *job) {
  const satu_conv_params *p = &s->p;
  const size_t pixel = (size_t)p->in_channels * sizeof(float), line = (size_t)p->x.in * pixel;
  const uint8_t *input = (const uint8_t *)task->io->in[1] + image * (size_t)p->y.in * line;
  const int64_t top = (int64_t)y * p->y.stride - p->y.pad, left = (int64_t)x * p->x.stride - p->x.pad;
  job->x = s->staged ? task->scratch : input + (size_t)top * line + (size_t)left * pixel;
  if (!s->staged) return;
  const int64_t width = (int64_t)satu_window_extent(&p->x, job->width);
  const size_t begin = (size_t)satu_clamp(-left, 0, width),
               end = (size_t)satu_clamp(p->x.in - left, (int64_t)begin, width);
  for (size_t i = 0; i < satu_window_extent(&p->y, job->lines); i++) {
    uint8_t *to = task->scratch + i * s->line_pixels * pixel;
    const int64_t row = top + (int64_t)i;
    const size_t copied = row >= 0 && row < p->y.in ? end - begin : 0;
    memset(to, 0, begin * pixel);
    if (copied > 0)
      memcpy(to + begin * pixel, input + (size_t)row * line + (size_t)(left + (int64_t)begin) * pixel, copied * pixel);
    memset(to + (begin + copied) * pixel, 0, ((size_t)width - begin - copied) * pixel);
  }
}

static void filter_add(const satu_kernels *kernels, float *sums, const void *more, size_t count) {
  const satu_map add = {.kind = SATU_MAP_ADD, .low = -__builtin_inff(), .high = __builtin_inff()};
  kernels->map[SATU_MAP_ADD](
      &add, &(satu_rows){.rows = 1, .cols = count, .a = (const uint8_t *)sums, .b = more, .out = (uint8_t *)sums});
}

static void filter_sum_bias(const filter_step *s, const satu_filter_sums *job, float *bias, uint8_t *spare) {
  const satu_window window = {.count = 1,
                              .height = 1,
                              .width = job->lines * job->width,
                              .cols = job->channels,
                              .in = job->g,
                              .pixel_stride = job->g_stride,
                              .out = job->fresh ? (uint8_t *)bias : spare,
                              .scale = 1,
                              .low = -__builtin_inff(),
                              .high = __builtin_inff()};
  s->kernels->window[SATU_WINDOW_SUM_FLOATS](&window);
  if (!job->fresh) filter_add(s->kernels, bias, spare, job->channels);
}

static float *filter_share_sums(const filter_step *s, const satu_buffers *io, size_t share, bool bias) {
  if (share == 0) return io->out[bias];
  return (float *)(void *)((uint8_t *)io->scratch + (share - 1) * s->share_bytes) + (bias ? s->filter_floats : 0);
}

static void filter_task(const satu_task *task, size_t index) {
  const filter_step *s = task->params;
  const satu_conv_params *p = &s->p;
  const size_t share = index / s->ranges, channel = index % s->ranges * s->range_channels;
  satu_filter_sums job = s->job;
  job.channels = satu_min_size((size_t)p->out_channels - channel, s->range_channels);
  job.sums = (uint8_t *)filter_share_sums(s, task->io, share, false) + channel * job.sums_stride;
  job.fresh = true;
  for (size_t block = s->blocks * share / s->shares; block < s->blocks * (share + 1) / s->shares; block++) {
    const size_t x = block % s->blocks_across * s->block_width, image = block / s->blocks_across / s->blocks_down;
    const size_t y = block / s->blocks_across % s->blocks_down * s->block_lines;
    job.lines = satu_min_size((size_t)p->y.out - y, s->block_lines);
    job.width = satu_min_size((size_t)p->x.out - x, s->block_width);
    job.g = (const uint8_t *)task->io->in[0] + ((image * (size_t)p->y.out + y) * (size_t)p->x.out + x) * job.g_stride +
            channel * sizeof(float);
    filter_find_inputs(s, task, image, y, x, &job);
    filter_sum_bias(s, &job, filter_share_sums(s, task->io, share, true) + channel, task->scratch + s->staging_bytes);
    (p->depthwise ? s->kernels->training.depthwise_sums : s->kernels->training.dense_sums)(&job);
    job.fresh = false;
  }
}

static satu_status filter_run(const satu_step *step, const satu_host *host, satu_error *err) {
  const filter_step *s = step->params;
  satu_run_tasks(step, host, s, filter_task, s->shares * s->ranges, s->spread);
  for (size_t share = 1; share < s->shares; share++) {
    filter_add(s->kernels, step->io.out[0], filter_share_sums(s, &step->io, share, false), s->filter_floats);
    filter_add(s->kernels, step->io.out[1], filter_share_sums(s, &step->io, share, true), (size_t)s->p.out_channels);
  }
  return SATU_OK;
}

static bool filter_axis_is_plain(const satu_window_axis *axis) {
  return axis->pad == 0 && satu_window_extent(axis, (size_t)axis->out) <= (size_t)axis->in;
}

// A dense block's panel of inputs should stay in the first-level cache, and a depthwise block in the second.
static void filter_cut_blocks(filter_step *s) {
  enum { DENSE_PIXELS = 128, DEPTHWISE_BYTES = 96 << 10 };
  satu_conv_params *p = &s->p;
  const size_t pixel = (size_t)p->in_channels * sizeof(float), all = p->batch * (size_t)p->y.out * (size_t)p->x.out;
  const bool whole_vectors = (size_t)p->in_channels % s->kernels->lanes == 0;
  s->staged = !whole_vectors || !filter_axis_is_plain(&p->y) || !filter_axis_is_plain(&p->x);
  if (p->y.kernel == 1 && p->x.kernel == 1 && p->y.stride == 1 && p->x.stride == 1 && p->y.in == p->y.out &&
      p->x.in == p->x.out && p->y.pad == 0 && p->x.pad == 0 && all <= INT32_MAX) {
    p->x.in = p->x.out = (int32_t)all;
    p->y.in = p->y.out = 1;
    p->batch = 1;
  }
  const size_t width = (size_t)p->x.out, height = (size_t)p->y.out, step = (size_t)p->x.stride * (size_t)p->y.stride;
  const size_t pixels =
      p->depthwise ? satu_max_size(DEPTHWISE_BYTES / pixel / step, 2 * satu_min_size(width, 128)) : DENSE_PIXELS;
  s->block_width = satu_ceil_div(width, satu_ceil_div(width, pixels));
  s->block_lines = satu_ceil_div(height, satu_ceil_div(height, satu_max_size(pixels / width, 1)));
  s->blocks_across = satu_ceil_div(width, s->block_width);
  s->blocks_down = satu_ceil_div(height, s->block_lines);
  s->blocks = p->batch * s->blocks_down * s->blocks_across;
  s->line_pixels = s->staged ? satu_window_extent(&p->x, s->block_width) : (size_t)p->x.in;
  if (s->staged)
    s->staging_bytes =
        satu_round_up(satu_window_extent(&p->y, s->block_lines) * s->line_pixels * pixel + SATU_SLACK, SATU_ALIGNMENT);
}

// Without dilation, a line of the filter is one run of inputs, however few its channels.
static satu_status filter_plan_job(satu_lowering *l, filter_step *s, satu_error *err) {
  const satu_conv_params *p = &s->p;
  const size_t pixel = (size_t)p->in_channels * sizeof(float), kernel = (size_t)p->x.kernel;
  const size_t taps = (size_t)p->y.kernel * kernel, joined = p->depthwise || p->x.dilation > 1 ? 1 : kernel;
  const size_t run = joined * pixel, most = p->depthwise ? run : s->kernels->lanes * sizeof(float);
  SATU_NEW(l, satu_filter_piece, pieces, taps / joined * satu_ceil_div(run, most), err);
  size_t count = 0;
  for (size_t tap = 0; tap < taps; tap += joined) {
    const size_t in =
        (tap / kernel * (size_t)p->y.dilation * s->line_pixels + tap % kernel * (size_t)p->x.dilation) * pixel;
    for (size_t at = 0; at < run; at += most)
      pieces[count++] =
          (satu_filter_piece){.in = in + at, .out = tap * pixel + at, .bytes = satu_min_size(run - at, most)};
  }
  s->job = (satu_filter_sums){.g_stride = (size_t)p->out_channels * sizeof(float),
                              .x_stride = (size_t)p->x.stride * pixel,
                              .x_line = (size_t)p->y.stride * s->line_pixels * pixel,
                              .pieces = pieces,
                              .piece_count = count,
                              .sums_stride = taps * pixel};
  return SATU_OK;
}

// Sums that outgrow the cache are cut into ranges, and then threads take ranges, which need no adding up.
static void filter_share_out(const satu_lowering *l, filter_step *s, uint64_t multiply_adds) {
  const size_t channels = (size_t)s->p.out_channels, tile = s->kernels->tile_rows;
  const size_t threads = (size_t)satu_threads_for(l, multiply_adds / s->kernels->lanes);
  const size_t bytes = s->filter_floats * sizeof(float);
  size_t ranges = s->p.depthwise ? 1 : satu_ceil_div(bytes, l->cpu->l2_bytes / 4);
  if (ranges > 1 || (!s->p.depthwise && s->blocks < 2 * threads)) ranges = satu_round_up(ranges, threads);
  s->range_channels = ranges <= 1 ? channels : satu_round_up(satu_ceil_div(channels, ranges), tile);
  s->ranges = satu_ceil_div(channels, s->range_channels);
  s->shares = satu_min_size(satu_ceil_div(threads, s->ranges), s->blocks);
  s->share_bytes = satu_round_up(bytes + channels * sizeof(float), SATU_ALIGNMENT);
  s->spread = threads > 1;
}

static bool filter_axis_is_sane(const satu_window_axis *axis) {
  enum { MOST_PADDING = 1024 };
  return axis->pad >= 0 && axis->stride <= MOST_PADDING &&
         satu_window_extent(axis, (size_t)axis->out) <= (size_t)axis->in + MOST_PADDING;
}

satu_status satu_lower_filter_gradient(satu_lowering *l, satu_error *err) {
  const satu_bound_node *node = l->node;
  const satu_conv_params *p = SATU_PARAMS(&node->view, satu_conv_params);
  if (p->transposed || (p->depthwise ? p->in_channels != p->out_channels : p->groups > 1) ||
      !filter_axis_is_sane(&p->y) || !filter_axis_is_sane(&p->x))
    return SATU_OK;
  SATU_NEW(l, filter_step, s, 1, err);
  s->kernels = &l->cpu->kernels;
  s->p = *p;
  s->filter_floats = satu_elements(&node->view.out[0]);
  const uint64_t multiply_adds =
      (uint64_t)s->filter_floats * (satu_elements(&node->view.in[0]) / (size_t)p->out_channels);
  filter_cut_blocks(s);
  SATU_TRY(filter_plan_job(l, s, err));
  filter_share_out(l, s, p->depthwise ? 2 * multiply_adds : multiply_adds);
  satu_step *step = satu_add_step(l->partition, node);
  if (!step) return satu_no_memory(err);
  satu_take(l, l->node);
  step->run = filter_run;
  step->params = s;
  step->scratch_bytes = (s->shares - 1) * s->share_bytes;
  step->thread_scratch_bytes = s->staging_bytes + s->range_channels * sizeof(float);
  step->kernel = "filter gradient";
  step->tuned = true;
  step->multiply_adds = multiply_adds;
  return SATU_OK;
}
