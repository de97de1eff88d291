// RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR, by bands of output lines. Where each position reads is worked out once.
#include "ops/nn/resize.h"

#include "backends/cpu/lower/arg_max.h"

typedef struct {
  satu_task_list tasks;
  const satu_resize_params *params;
  satu_type type;
  bool separable;
  const satu_resize_tap *y, *x;  // Those of y count lines.
  size_t lines, lines_per_task;  // Of the output, over all images.
  size_t in_line, out_line;      // Bytes.
  size_t strip, stretched_words; // Bilinear lines are made in strips of pixels, whose stretched forms stay in cache.
  satu_arg_max arg_max;          // Over each pixel's channels, unless its length is 0.
} resize_step;

// The two stretched lines that a thread holds.
typedef struct {
  uint32_t *words[2];
  const uint8_t *source[2];
} resize_held;

static const uint8_t *resize_image(const resize_step *s, const satu_task *task, size_t image) {
  return (const uint8_t *)task->io->in[0] + image * (size_t)s->params->y.in * s->in_line;
}

// Stretches the line `wanted` unless it is held. The line `other` stays.
static const uint32_t *resize_hold(const resize_step *s, resize_held *held, satu_stretch job, const uint8_t *wanted,
                                   const uint8_t *other) {
  for (int i = 0; i < 2; i++)
    if (held->source[i] == wanted) return held->words[i];
  const int slot = held->source[0] == other;
  job.in = held->source[slot] = wanted;
  job.out = held->words[slot];
  s->tasks.kernels->stretch(&job);
  return job.out;
}

// Each line of the strip goes to the output, or through the scratch into the ARG_MAX.
static void resize_strip(const resize_step *s, const satu_task *task, size_t first_line, size_t lines, size_t x) {
  const satu_resize_params *p = s->params;
  const size_t width = satu_min_size((size_t)p->x.out - x, s->strip), pixel = p->channels * p->element_size;
  uint32_t *words = (void *)task->scratch;
  uint8_t *out = task->io->out[0], *blended = (uint8_t *)(words + 2 * s->stretched_words);
  resize_held held = {{words, words + s->stretched_words}};
  satu_stretch stretch = {.type = s->type,
                          .width = width,
                          .channels = p->channels,
                          .taps = s->x + x,
                          .in = NULL,
                          .end = resize_image(s, task, p->batch),
                          .out = words};
  satu_arg_max arg_max = s->arg_max;
  arg_max.count = width;
  arg_max.in = blended;
  arg_max.end = blended + s->stretched_words * SATU_WORD;
  for (size_t line = first_line; line < first_line + lines; line++) {
    const satu_resize_tap *y = &s->y[line % (size_t)p->y.out];
    const uint8_t *image = resize_image(s, task, line / (size_t)p->y.out);
    const uint8_t *above = image + y->low * s->in_line, *below = image + y->high * s->in_line;
    const size_t first_pixel = line * (size_t)p->x.out + x;
    satu_blend blend = {.type = s->type,
                        .count = width * p->channels,
                        .low = words,
                        .high = words,
                        .out = arg_max.length > 0 ? blended : out + first_pixel * pixel};
    if (s->separable) {
      blend.low = resize_hold(s, &held, stretch, above, below);
      blend.high = resize_hold(s, &held, stretch, below, above);
      blend.weight = y->weight;
    } else {
      stretch.in = above;
      s->tasks.kernels->stretch_between(&stretch, below, y->weight.real);
    }
    s->tasks.kernels->blend(&blend);
    if (arg_max.length == 0) continue;
    arg_max.out = out + first_pixel * arg_max.out_element;
    s->tasks.kernels->arg_max(&arg_max);
  }
}

static void resize_bilinear_task(const satu_task *task, size_t index) {
  const resize_step *s = task->params;
  const size_t first = index * s->lines_per_task;
  for (size_t x = 0; x < (size_t)s->params->x.out; x += s->strip)
    resize_strip(s, task, first, satu_min_size(s->lines - first, s->lines_per_task), x);
}

SATU_SPECIALISED void resize_pick(const resize_step *s, const uint8_t *in, uint8_t *out, size_t pixel) {
  const satu_resize_tap *taps = s->x;
  const size_t width = (size_t)s->params->x.out;
  for (size_t x = 0; x < width; x++) memcpy(out + x * pixel, in + taps[x].low, pixel);
}

static void resize_nearest_line(const resize_step *s, const uint8_t *in, uint8_t *out) {
  const size_t pixel = s->params->channels * s->params->element_size;
  switch (pixel) { // Small pixels are copied without a call.
    case 1: resize_pick(s, in, out, 1); break;
    case 3: resize_pick(s, in, out, 3); break;
    case 4: resize_pick(s, in, out, 4); break;
    case 12: resize_pick(s, in, out, 12); break;
    default: resize_pick(s, in, out, pixel);
  }
}

static void resize_nearest_task(const satu_task *task, size_t index) {
  const resize_step *s = task->params;
  const size_t height = (size_t)s->params->y.out;
  const uint8_t *previous = NULL;
  for (size_t line = index * s->lines_per_task; line < satu_min_size((index + 1) * s->lines_per_task, s->lines);
       line++) {
    const uint8_t *in = resize_image(s, task, line / height) + s->y[line % height].low * s->in_line;
    uint8_t *out = (uint8_t *)task->io->out[0] + line * s->out_line;
    if (previous && in == previous)
      memcpy(out, out - s->out_line, s->out_line);
    else
      resize_nearest_line(s, in, out);
    previous = in;
  }
}

// uint8 is defined in floats. With weights in 128ths none of those operations rounds, so integers give the same.
static bool resize_is_exact(satu_resize_axis axis, satu_resize_options options) {
  for (int32_t o = 0; o < axis.out; o++) {
    const float steps = satu_bilinear_taps(axis, options, false, o).weight * 128;
    if (steps < -128 || steps > 128 || steps != (float)(int32_t)steps) return false;
  }
  return true;
}

static satu_resize_tap resize_bilinear_tap(const resize_step *s, satu_resize_axis axis, int32_t o, size_t step) {
  const satu_resize_taps taps = satu_bilinear_taps(axis, s->params->options, s->type == SATU_INT8, o);
  satu_resize_tap tap = {.low = taps.low * step, .high = taps.high * step, .weight = {.real = taps.weight}};
  if (s->type == SATU_INT8) tap.weight.fixed = (uint32_t)taps.weight_1024;
  if (s->type == SATU_UINT8 && s->separable) tap.weight.fixed = (uint32_t)(int32_t)(taps.weight * 1024);
  return tap;
}

// Segmentation ends in an ARG_MAX over the resized scores, which then need not be stored.
static void resize_take_arg_max(satu_lowering *l, resize_step *s) {
  const int resized = l->node->node->out[0];
  const satu_bound_node *next = satu_sole_reader(l, resized);
  satu_arg_max job;
  if (!satu_describe_arg_max(next, &job) || next->node->in[0] != resized || !job.along ||
      job.length != s->params->channels || job.length == 1)
    return;
  s->arg_max = job;
  satu_take(l, next);
}

static satu_status resize_lower(satu_lowering *l, bool bilinear, satu_error *err) {
  enum { LONGEST_AXIS = 1 << 16, STRIP_WORDS = 2048, BYTES_PER_CYCLE = 8 }; // The first bounds the tables.
  const satu_bound_node *node = l->node;
  const satu_resize_params *p = SATU_PARAMS(&node->view, satu_resize_params);
  if (p->y.out > LONGEST_AXIS || p->x.out > LONGEST_AXIS) return SATU_OK;
  const size_t pixel = p->channels * p->element_size;
  SATU_NEW(l, resize_step, s, 1, err);
  SATU_NEW(l, satu_resize_tap, y, (size_t)p->y.out, err);
  SATU_NEW(l, satu_resize_tap, x, (size_t)p->x.out, err);
  *s = (resize_step){.params = p,
                     .type = node->view.in[0].type,
                     .y = y,
                     .x = x,
                     .lines = p->batch * (size_t)p->y.out,
                     .in_line = (size_t)p->x.in * pixel,
                     .out_line = (size_t)p->x.out * pixel};
  satu_take(l, l->node);
  if (bilinear) {
    s->separable = s->type != SATU_UINT8 || (resize_is_exact(p->y, p->options) && resize_is_exact(p->x, p->options));
    s->strip = satu_min_size(satu_round_up(satu_ceil_div(STRIP_WORDS, p->channels), SATU_MAX_LANES), (size_t)p->x.out);
    resize_take_arg_max(l, s);
    s->stretched_words = satu_round_up(s->strip * p->channels + SATU_SLACK / SATU_WORD, SATU_MAX_LANES);
    for (int32_t o = 0; o < p->y.out; o++) y[o] = resize_bilinear_tap(s, p->y, o, 1);
    for (int32_t o = 0; o < p->x.out; o++) x[o] = resize_bilinear_tap(s, p->x, o, p->channels);
  } else {
    for (int32_t o = 0; o < p->y.out; o++) y[o].low = satu_nearest_source(p->y, p->options, o);
    for (int32_t o = 0; o < p->x.out; o++) x[o].low = satu_nearest_source(p->x, p->options, o) * pixel;
  }
  s->lines_per_task =
      satu_items_per_task(l, s->lines, (uint64_t)s->lines * (size_t)p->x.out * (2 + pixel / BYTES_PER_CYCLE));
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = bilinear ? resize_bilinear_task : resize_nearest_task,
                              .count = satu_ceil_div(s->lines, s->lines_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, &(satu_reads){{node->node->in[0]}, 1}, satu_last_taken(l)->node->out[0], &step, err));
  step->params = s;
  step->thread_scratch_bytes = 3 * s->stretched_words * SATU_WORD;
  step->kernel = "resize";
  return SATU_OK;
}

satu_status satu_lower_bilinear(satu_lowering *l, satu_error *err) { return resize_lower(l, true, err); }
satu_status satu_lower_nearest(satu_lowering *l, satu_error *err) { return resize_lower(l, false, err); }
