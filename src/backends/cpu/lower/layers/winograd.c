// Float convolution of stride 1 with fewer multiplications. Tiles of the input, and the filter, are evaluated at a few
// points along each axis; at each point the channels are summed by the matrix kernel; and the outputs are interpolated.
// A task does all three for a block of tiles, while they are in cache. A tile with an outlier, whose rounding errors
// would spread to its other outputs, is computed again directly.
#include <math.h>
#include <stdatomic.h>

#include "backends/cpu/lower/layers/layer.h"

typedef struct {
  satu_task_list tasks;
  satu_layer layer;
  satu_transform y, x;
  satu_packing packing;  // Of the plain filter.
  const uint8_t *packed; // [panel][point][channel][column]
  const uint32_t *columns;
  satu_destination to;
  size_t points, tiles_x, image_tiles, tiles;
  size_t block_tiles, blocks, panel_groups;
  size_t input_stride, input_point, product_point; // Bytes between tiles of one point, and between points.
  size_t direct_offset;                            // Of the thread's scratch for direct tiles.
  // Direct tiles need the plain filter, which leaves memory once it is packed. The first run that meets an outlier asks
  // for it, and is repeated.
  const satu_value *filter;
  bool has_filter;
  atomic_bool *wants_filter;
} winograd_step;

// These points were chosen to make rounding errors grow least.
static satu_transform winograd_transform(int size, int kernel) {
  static const float points[SATU_MAX_PAIRS + 1][SATU_MAX_PAIRS] = {
      {0}, {1}, {0.6875F, 1.5F}, {0.5F, 1, 2}, {0.4375F, 0.875F, 1.125F, 2.25F}};
  const int pairs = size == 1 ? 0 : size / 2 - 1;
  satu_transform t = {.size = size, .outputs = size - kernel + 1};
  for (int left_out = 0; left_out <= pairs; left_out++) {
    double product[SATU_MAX_PAIRS + 1] = {1};
    for (int q = 0; q < pairs; q++)
      for (int j = pairs; j >= 0 && q != left_out; j--)
        product[j] = (j > 0 ? product[j - 1] : 0) - (double)points[pairs][q] * points[pairs][q] * product[j];
    for (int j = 0; j < pairs; j++) (left_out < pairs ? t.others[left_out] : t.all)[j] = (float)product[j];
  }
  for (int p = 0; p < pairs; p++) {
    t.point[p] = points[pairs][p];
    for (int i = 0; i < size; i++) t.power[i][p] = i == 0 ? 1 : t.power[i - 1][p] * t.point[p];
    t.gain[p] = fmaxf(1, t.power[t.outputs - 1][p] * t.power[t.outputs - 1][p]);
  }
  return t;
}

static double winograd_point(const satu_transform *t, int index) {
  return index == 0 ? 0 : (index % 2 ? 1 : -1) * (double)t->point[(index - 1) / 2];
}

// What the filter's taps are multiplied by for one point.
static void winograd_filter_factors(const satu_transform *t, int index, float *factors) {
  const int kernel = t->size - t->outputs + 1;
  double factor = 1;
  for (int other = 0; other < t->size - 1 && index < t->size - 1; other++)
    if (other != index) factor /= winograd_point(t, index) - winograd_point(t, other);
  for (int k = 0; k < kernel; k++) {
    factors[k] = index == t->size - 1 ? (float)(k == kernel - 1) : (float)factor;
    if (index < t->size - 1) factor *= winograd_point(t, index);
  }
}

enum { WINOGRAD_PACK_FLOATS = 256 };

static void winograd_pack_panel(const winograd_step *s, const void *filter, satu_panel panel, uint8_t *packed,
                                uint8_t *workspace) {
  const satu_packing *p = &s->packing;
  const size_t height = p->filter.height, width = p->filter.width;
  float down[SATU_MAX_POINTS][SATU_MAX_POINTS], across[SATU_MAX_POINTS][SATU_MAX_POINTS];
  for (int i = 0; i < s->y.size; i++) winograd_filter_factors(&s->y, i, down[i]);
  for (int i = 0; i < s->x.size; i++) winograd_filter_factors(&s->x, i, across[i]);
  float line[SATU_MAX_POINTS][WINOGRAD_PACK_FLOATS];
  const size_t tap = p->filter.channels * satu_round_up(panel.cols, p->kernels->lanes); // Floats.
  float *out = (float *)(void *)packed + panel.col * s->points * p->filter.channels;
  satu_pack_panel(p, filter, panel, workspace, NULL, workspace + satu_packing_work(p));
  for (size_t at = 0; at < tap; at += WINOGRAD_PACK_FLOATS)
    for (size_t y = 0; y < (size_t)s->y.size; y++) {
      const size_t length = satu_min_size(tap - at, WINOGRAD_PACK_FLOATS);
      for (size_t x = 0; x < width; x++)
        p->kernels->combine(down[y], height, workspace + (x * tap + at) * SATU_WORD, width * tap * SATU_WORD, length,
                            line[x]);
      for (size_t x = 0; x < (size_t)s->x.size; x++)
        p->kernels->combine(across[x], width, (const uint8_t *)line, sizeof line[0], length,
                            out + (y * (size_t)s->x.size + x) * tap + at);
    }
}

static void winograd_pack(const void *context, uint8_t *packed, uint8_t *workspace) {
  const winograd_step *s = context;
  for (size_t i = 0; i < satu_panel_count(&s->packing); i++)
    winograd_pack_panel(s, s->layer.filter_data, satu_panel_at(&s->packing, i), packed, workspace);
}

static size_t winograd_packed_bytes(const winograd_step *s) {
  return s->packing.padded_cols * s->points * s->layer.in_channels * SATU_WORD;
}

static void winograd_pack_task(const satu_task *task, size_t index) {
  const winograd_step *s = task->params;
  winograd_pack_panel(s, task->io->in[s->layer.filter_read], satu_panel_at(&s->packing, index), task->io->scratch,
                      task->scratch);
}

// Weights that change between runs are packed into the step's scratch, with the columns after them.
static satu_status winograd_run_with_packing(const satu_step *step, const satu_host *host, satu_error *err) {
  winograd_step s = *(const winograd_step *)step->params;
  uint32_t *columns = (void *)((uint8_t *)step->io.scratch + winograd_packed_bytes(&s));
  satu_fill_columns(&s.layer, step->io.in[s.layer.filter_read + 1], 0, s.layer.out_channels, NULL, columns);
  s.packed = step->io.scratch;
  s.columns = columns;
  s.layer.filter_data = step->io.in[s.layer.filter_read];
  s.has_filter = true;
  satu_run_tasks(step, host, &s, winograd_pack_task, satu_panel_count(&s.packing), s.tasks.spread);
  satu_run_tasks(step, host, &s, s.tasks.function, s.tasks.count, s.tasks.spread);
  return SATU_OK;
}

static satu_status winograd_run(const satu_step *step, const satu_host *host, satu_error *err) {
  winograd_step *s = (winograd_step *)step->params;
  satu_run_tasks(step, host, s, s->tasks.function, s->tasks.count, s->tasks.spread);
  if (!atomic_exchange_explicit(s->wants_filter, false, memory_order_relaxed)) return SATU_OK;
  SATU_TRY(satu_keep_constant(s->filter, err));
  s->has_filter = true;
  return satu_run_task_list(step, host, err);
}

typedef struct {
  size_t image;
  int64_t y, x; // Of the first output.
} winograd_origin;

static winograd_origin winograd_locate(const winograd_step *s, size_t tile) {
  const size_t within = tile % s->image_tiles;
  return (winograd_origin){.image = tile / s->image_tiles,
                           .y = (int64_t)(within / s->tiles_x) * s->y.outputs,
                           .x = (int64_t)(within % s->tiles_x) * s->x.outputs};
}

// The inputs of a tile, still without a place for its points.
static satu_winograd_tile winograd_input_tile(const winograd_step *s, const satu_task *task, size_t tile) {
  const satu_layer *layer = &s->layer;
  const winograd_origin at = winograd_locate(s, tile);
  const int64_t y = at.y - layer->y.pad, x = at.x - layer->x.pad;
  satu_winograd_tile job = {.y = &s->y,
                            .x = &s->x,
                            .cols = layer->in_channels,
                            .point_stride = s->input_point,
                            .pixel_stride = layer->in_channels * sizeof(float)};
  job.line_stride = (size_t)layer->x.in * job.pixel_stride;
  job.top = (int)satu_clamp(-y, 0, s->y.size);
  job.bottom = (int)satu_clamp(layer->y.in - y, job.top, s->y.size);
  job.left = (int)satu_clamp(-x, 0, s->x.size);
  job.right = (int)satu_clamp(layer->x.in - x, job.left, s->x.size);
  job.image = (uint8_t *)task->io->in[0] +
              (at.image * (size_t)layer->y.in + (size_t)satu_clamp(y, 0, layer->y.in - 1)) * job.line_stride +
              (size_t)satu_clamp(x, 0, layer->x.in - 1) * job.pixel_stride;
  return job;
}

// One panel of a block, as a task goes through its tiles.
typedef struct {
  satu_panel panel;
  bool has_plain_weights; // They have been packed at the start of the scratch for direct tiles.
} winograd_panel;

// That scratch holds a panel of the plain filter, and then the room to pack it, or a tile's inputs with their padding.
static size_t winograd_direct_bytes(const winograd_step *s) {
  const size_t tile = s->points * s->layer.in_channels * sizeof(float), panel = satu_packing_work(&s->packing);
  return panel + satu_max_size(tile, panel) + SATU_SLACK;
}

static void winograd_compute_directly(const winograd_step *s, const satu_task *task, size_t tile, winograd_panel *p,
                                      const satu_winograd_tile *out) {
  uint8_t *weights = task->scratch + s->direct_offset, *staged = weights + satu_packing_work(&s->packing);
  if (!p->has_plain_weights) satu_pack_panel(&s->packing, s->layer.filter_data, p->panel, weights, NULL, staged);
  p->has_plain_weights = true;

  const satu_winograd_tile in = winograd_input_tile(s, task, tile);
  const size_t line = (size_t)s->x.size * in.pixel_stride;
  memset(staged, 0, (size_t)s->y.size * line);
  for (int y = in.top; y < in.bottom; y++)
    memcpy(staged + (size_t)y * line + (size_t)in.left * in.pixel_stride,
           in.image + (size_t)(y - in.top) * in.line_stride, (size_t)(in.right - in.left) * in.pixel_stride);
  size_t taps[SATU_MAX_POINTS];
  for (size_t y = 0; y < s->packing.taps; y++) taps[y] = y * line;
  for (size_t y = 0; y < (size_t)out->bottom; y++)
    s->layer.kernels->gemm[SATU_UNIT_FLOAT32](&(satu_gemm){.rows = (size_t)out->right,
                                                           .cols = out->cols,
                                                           .a = staged + y * line,
                                                           .out = out->image + y * out->line_stride,
                                                           .a_stride = in.pixel_stride,
                                                           .out_stride = out->pixel_stride,
                                                           .taps = taps,
                                                           .tap_count = s->packing.taps,
                                                           .words = s->packing.words,
                                                           .weights = (const void *)weights,
                                                           .columns = out->columns,
                                                           .output_stage = out->output_stage,
                                                           .prefetch = weights});
}

static void winograd_transform_output(const winograd_step *s, const satu_task *task, size_t tile, winograd_panel *p,
                                      uint8_t *points) {
  const satu_layer *layer = &s->layer;
  const satu_panel panel = p->panel;
  const winograd_origin at = winograd_locate(s, tile);
  const size_t width = (size_t)layer->x.out,
               pixel = (at.image * (size_t)layer->y.out + (size_t)at.y) * width + (size_t)at.x;
  const satu_winograd_tile job = {.y = &s->y,
                                  .x = &s->x,
                                  .cols = panel.cols,
                                  .points = points,
                                  .point_stride = s->product_point,
                                  .image = (uint8_t *)task->io->out[0] + s->to.offset + pixel * s->to.stride +
                                           panel.col * sizeof(float),
                                  .line_stride = width * s->to.stride,
                                  .pixel_stride = s->to.stride,
                                  .bottom = (int)satu_min(layer->y.out - at.y, s->y.outputs),
                                  .right = (int)satu_min(layer->x.out - at.x, s->x.outputs),
                                  .columns = s->columns + panel.col,
                                  .output_stage = &layer->output_stage};
  if (!layer->kernels->winograd_output(&job)) {
    if (s->has_filter)
      winograd_compute_directly(s, task, tile, p, &job);
    else
      atomic_store_explicit(s->wants_filter, true, memory_order_relaxed);
  }
  for (size_t y = 0; layer->epilogue.count > 0 && y < (size_t)job.bottom; y++) {
    const satu_output_tile line = {.row = pixel + y * width,
                                   .col = panel.col,
                                   .rows = (size_t)job.right,
                                   .cols = panel.cols,
                                   .data = job.image + y * job.line_stride,
                                   .stride = s->to.stride};
    satu_run_epilogue(&layer->epilogue, 0, task->io, &line);
  }
}

static void winograd_multiply(const winograd_step *s, satu_panel panel, size_t tiles, const uint8_t *inputs,
                              uint8_t *products) {
  const satu_kernels *kernels = s->layer.kernels;
  const size_t depth = s->layer.in_channels, cols = satu_round_up(panel.cols, kernels->lanes);
  satu_gemm job = satu_plain_gemm(SATU_OUTPUT_STAGE_FLOAT, tiles, depth);
  job.cols = cols;
  job.a_stride = s->input_stride;
  job.out_stride = kernels->panel_cols * SATU_WORD;
  job.prefetch_step = satu_prefetch_step(kernels, tiles);
  job.weights = (const uint32_t *)(const void *)s->packed + panel.col * s->points * depth;
  for (size_t point = 0; point < s->points; point++, job.weights += depth * cols) {
    job.a = inputs + point * s->input_point;
    job.out = products + point * s->product_point;
    job.prefetch = (const uint8_t *)(job.weights + depth * cols);
    kernels->gemm[SATU_UNIT_FLOAT32](&job);
  }
}

static void winograd_task(const satu_task *task, size_t index) {
  const winograd_step *s = task->params;
  const size_t block = index % s->blocks, group = index / s->blocks, panels = satu_panel_count(&s->packing);
  const size_t first = s->tiles * block / s->blocks, count = s->tiles * (block + 1) / s->blocks - first;
  uint8_t *inputs = task->scratch, *products = inputs + s->points * s->input_point;
  for (size_t t = 0; t < count; t++) {
    satu_winograd_tile job = winograd_input_tile(s, task, first + t);
    job.points = inputs + t * s->input_stride;
    s->layer.kernels->winograd_input(&job);
  }
  for (size_t i = panels * group / s->panel_groups; i < panels * (group + 1) / s->panel_groups; i++) {
    winograd_panel panel = {.panel = satu_panel_at(&s->packing, i)};
    winograd_multiply(s, panel.panel, count, inputs, products);
    for (size_t t = 0; t < count; t++)
      winograd_transform_output(s, task, first + t, &panel, products + t * s->layer.kernels->panel_cols * SATU_WORD);
  }
}

// In vector multiply-adds. The larger weights must come from memory, and take room and time to make.
static double winograd_cost(const satu_layer *layer, int size_y, int size_x) {
  enum { TRANSFORM_COST = 7, WEIGHT_COST = 8, STREAMING_COST = 14, PACKING_COST = 24 };
  const size_t lanes = layer->kernels->lanes;
  const double tiles =
      (double)(layer->batch * satu_ceil_div((size_t)layer->y.out, (size_t)size_y + 1 - layer->filter.height) *
               satu_ceil_div((size_t)layer->x.out, (size_t)size_x + 1 - layer->filter.width));
  const double in_vectors = (double)satu_ceil_div(layer->in_channels, lanes),
               out_vectors = (double)satu_ceil_div(layer->out_channels, lanes);
  const double uses =
      (tiles > STREAMING_COST ? tiles : STREAMING_COST) + (layer->constant ? WEIGHT_COST : PACKING_COST);
  return size_y * size_x *
         (uses * (double)layer->in_channels * out_vectors + tiles * (in_vectors + out_vectors) * TRANSFORM_COST);
}

static bool winograd_size_serves(int size, const satu_window_axis *axis) {
  return axis->stride == 1 && axis->dilation == 1 && (axis->kernel == 1 ? size == 1 : size > axis->kernel);
}

// Of a tile, in points. Both are 0 for the plain form.
typedef struct {
  int y, x;
} winograd_size;

static double winograd_cost_to_beat(const satu_layer *layer) {
  return 0.9 * (double)satu_layer_cycles(layer) / (layer->unit == SATU_UNIT_BF16 ? 2 : 1);
}

static winograd_size winograd_cheapest(const satu_layer *layer) {
  static const int sizes[] = {1, 4, 6, 8, 10};
  double best = winograd_cost_to_beat(layer);
  winograd_size cheapest = {0};
  for (size_t i = 0; i < SATU_COUNT(sizes) * SATU_COUNT(sizes); i++) {
    const int y = sizes[i / SATU_COUNT(sizes)], x = sizes[i % SATU_COUNT(sizes)];
    if (y * x > SATU_MAX_TILE_POINTS || !winograd_size_serves(y, &layer->y) || !winograd_size_serves(x, &layer->x) ||
        winograd_cost(layer, y, x) >= best)
      continue;
    best = winograd_cost(layer, y, x);
    cheapest = (winograd_size){y, x};
  }
  return cheapest;
}

// Each size of tile has packed weights of its own, up to five times the filter's, which the model keeps. So a constant
// filter has one size for all inputs: the cheapest for the output that the file states. Where that is too small for
// Winograd, as a placeholder is, the size is for a picture typical of the layer. Networks double their channels as they
// halve a side, so side x channels is about constant: 56 x 64 down to 7 x 512 in a ResNet.
static winograd_size winograd_size_for_filter(const satu_layer *layer, const satu_operand *stated) {
  enum { SIDE_BY_CHANNELS = 4096, SMALLEST_SIDE = 8 };
  satu_layer usual = *layer;
  if (stated->rank == 4 && stated->dim[2] > 1) {
    usual.batch = (size_t)stated->dim[0];
    usual.y.out = (int32_t)stated->dim[1];
    usual.x.out = (int32_t)stated->dim[2];
    const winograd_size size = winograd_cheapest(&usual);
    if (size.y != 0) return size;
  }
  const double channels = sqrt((double)layer->in_channels * (double)layer->out_channels);
  usual.batch = 1;
  usual.y.out = usual.x.out = (int32_t)fmax(SIDE_BY_CHANNELS / channels, SMALLEST_SIDE);
  return winograd_cheapest(&usual);
}

static winograd_size winograd_choose(const satu_layer *layer, const satu_operand *stated) {
  const satu_filter *f = &layer->filter;
  if (layer->unit == SATU_UNIT_INT8 || layer->groups != 1 || f->height * f->width == 1) return (winograd_size){0};
  if (!layer->constant) return winograd_cheapest(layer);
  const winograd_size size = winograd_size_for_filter(layer, stated);
  return size.y != 0 && winograd_cost(layer, size.y, size.x) < winograd_cost_to_beat(layer) ? size : (winograd_size){0};
}

// A block should fit half the second-level cache, but needs enough tiles to hide the reading of the weights.
static void winograd_cut_blocks(const satu_lowering *l, winograd_step *s) {
  enum { FEWEST_TILES = 24, MOST_TILES = 48 };
  const satu_kernels *kernels = s->layer.kernels;
  const size_t threads = (size_t)satu_threads_for(l, (uint64_t)winograd_cost(&s->layer, s->y.size, s->x.size));
  const size_t panels = satu_panel_count(&s->packing), product_stride = kernels->panel_cols * SATU_WORD;
  s->input_stride = satu_round_up(s->layer.in_channels, kernels->lanes) * SATU_WORD;
  const size_t fitting = l->cpu->l2_bytes / 2 / (s->points * (s->input_stride + product_stride));
  s->blocks = satu_ceil_div(s->tiles, (size_t)satu_clamp((int64_t)fitting, FEWEST_TILES, MOST_TILES));
  const bool few_tiles = s->tiles < threads * FEWEST_TILES * 3 / 4;
  s->panel_groups = few_tiles && panels >= threads && (panels % threads == 0 || panels > 4 * threads) ? threads : 1;
  s->blocks = satu_min_size(satu_round_up(s->blocks, threads / s->panel_groups), s->tiles);
  s->block_tiles = satu_ceil_div(s->tiles, s->blocks);
  // An odd number of cache lines between points keeps a tile's points in different sets.
  s->input_point = satu_round_up(s->block_tiles * s->input_stride, SATU_ALIGNMENT) | SATU_ALIGNMENT;
  s->product_point = satu_round_up(s->block_tiles * product_stride, SATU_ALIGNMENT) | SATU_ALIGNMENT;
  s->tasks = (satu_task_list){
      .kernels = kernels, .function = winograd_task, .count = s->blocks * s->panel_groups, .spread = threads > 1};
}

satu_status satu_add_winograd_step(satu_lowering *l, const satu_layer *layer, const satu_reads *reads, bool *added,
                                   satu_error *err) {
  const satu_value *values = l->partition->graph->values;
  const winograd_size size = winograd_choose(layer, &values[l->node->node->out[0]].operand);
  *added = size.y != 0;
  if (!*added) return SATU_OK;
  SATU_NEW(l, winograd_step, s, 1, err);
  SATU_NEW(l, atomic_bool, wants_filter, 1, err);
  s->wants_filter = wants_filter;
  s->filter = &values[layer->filter_value];
  s->has_filter = !s->filter->pager;
  s->layer = *layer;
  s->y = winograd_transform(size.y, layer->y.kernel);
  s->x = winograd_transform(size.x, layer->x.kernel);
  s->points = (size_t)size.y * (size_t)size.x;
  s->tiles_x = satu_ceil_div((size_t)layer->x.out, (size_t)s->x.outputs);
  s->image_tiles = satu_ceil_div((size_t)layer->y.out, (size_t)s->y.outputs) * s->tiles_x;
  s->tiles = layer->batch * s->image_tiles;
  s->packing = satu_plan_packing(layer->kernels, &layer->filter, SATU_UNIT_FLOAT32, 1, layer->out_channels, true);
  winograd_cut_blocks(l, s);

  SATU_NEW(l, uint32_t, columns, s->packing.padded_cols, err);
  satu_fill_columns(layer, layer->bias_data, 0, layer->out_channels, NULL, columns);
  s->columns = columns;
  const int64_t details[4] = {size.y, size.x, (int64_t)layer->out_channels};
  const satu_weight_request request = {
      .key = satu_filter_key(&layer->filter, layer->filter_data, SATU_LAYOUT_WINOGRAD, details),
      .bytes = winograd_packed_bytes(s),
      .work = 2 * satu_packing_work(&s->packing),
      .pack = winograd_pack,
      .context = s};
  if (layer->constant) SATU_TRY(satu_get_packed(l, layer->filter_value, &request, &s->packed, err));

  s->to = satu_claim_destination(l, layer->epilogue.value, layer->epilogue.operand);
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, reads, s->to.value, &step, err));
  step->params = s;
  s->direct_offset = s->points * (s->input_point + s->product_point);
  step->thread_scratch_bytes = s->direct_offset + winograd_direct_bytes(s);
  step->kernel = "winograd";
  step->run = layer->constant ? winograd_run : winograd_run_with_packing;
  if (layer->constant) return SATU_OK;
  step->scratch_bytes = winograd_packed_bytes(s) + s->packing.padded_cols * SATU_WORD;
  return SATU_OK;
}
