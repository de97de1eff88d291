// Quantized 3x3 convolution of stride 1 with 16 multiplications for four outputs in place of 36, and the very same
// sums.
//
// Winograd's F(2,3) evaluates an input d and a filter g as
//   (d0 - d2, d1 + d2, d2 - d1, d1 - d3)   and   (2 g0, g0 + g1 + g2, g0 - g1 + g2, 2 g2),
// and the products m give twice the two outputs as m0 + m1 + m2 and m1 - m2 - m3. Along both axes that is four times
// each sum. The points need 12 bits, so it pays only on sets that widen bytes to int16 anyway.
#include "backends/cpu/lower/layers/layer.h"

enum { EXACT_POINTS = 16 };

typedef struct {
  satu_task_list tasks;
  satu_layer layer;
  satu_packing packing;  // Of one point.
  const uint8_t *packed; // [panel][point][word][column]
  const uint32_t *columns;
  const uint8_t *padding; // A pixel.
  satu_destination to;
  size_t tiles_x, image_tiles, tiles, blocks, panel_groups;
  size_t input_point, product_point; // Bytes between points.
} exact_step;

// The first output of a tile.
typedef struct {
  size_t image, y, x;
} exact_corner;

static exact_corner exact_corner_of(const exact_step *s, size_t tile) {
  const size_t within = tile % s->image_tiles;
  return (exact_corner){.image = tile / s->image_tiles, .y = within / s->tiles_x * 2, .x = within % s->tiles_x * 2};
}

static exact_corner exact_next_corner(const satu_layer *layer, exact_corner at) {
  if (at.x + 2 < (size_t)layer->x.out) return (exact_corner){.image = at.image, .y = at.y, .x = at.x + 2};
  return at.y + 2 < (size_t)layer->y.out ? (exact_corner){.image = at.image, .y = at.y + 2}
                                         : (exact_corner){.image = at.image + 1};
}

static size_t exact_pixel(const satu_layer *layer, exact_corner at) {
  return (at.image * (size_t)layer->y.out + at.y) * (size_t)layer->x.out + at.x;
}

static void exact_transform_inputs(const exact_step *s, const satu_task *task, exact_corner at, size_t count) {
  const satu_layer *layer = &s->layer;
  const size_t height = (size_t)layer->y.in, width = (size_t)layer->x.in;
  satu_exact_tile tile = {.cols = layer->in_channels,
                          .points = task->scratch,
                          .point_stride = s->input_point,
                          .flip = layer->in_flip,
                          .zero = layer->in_zero};
  for (size_t t = 0; t < count; t++, at = exact_next_corner(layer, at), tile.points += satu_column_bytes(&s->packing)) {
    for (size_t i = 0; i < EXACT_POINTS; i++) {
      const size_t y = at.y + i / 4 - (size_t)layer->y.pad,
                   x = at.x + i % 4 - (size_t)layer->x.pad; // Large if negative.
      tile.in[i] = y < height && x < width
                       ? (const uint8_t *)task->io->in[0] + ((at.image * height + y) * width + x) * layer->in_channels
                       : s->padding;
    }
    layer->kernels->exact_input(&tile);
  }
}

static void exact_multiply(const exact_step *s, const satu_task *task, satu_panel panel, size_t count,
                           uint8_t *products) {
  const satu_kernels *kernels = s->layer.kernels;
  satu_gemm job = satu_plain_gemm(SATU_OUTPUT_STAGE_SUMS, count, s->packing.words);
  job.cols = satu_round_up(panel.cols, kernels->lanes);
  job.out_stride = kernels->panel_cols * SATU_WORD;
  job.prefetch_step = satu_prefetch_step(kernels, count);
  job.prefetch = s->packed + EXACT_POINTS * panel.col * satu_column_bytes(&s->packing);
  for (size_t point = 0; point < EXACT_POINTS; point++) {
    job.a = task->scratch + point * s->input_point;
    job.out = products + point * s->product_point;
    job.weights = (const void *)job.prefetch;
    job.prefetch += job.cols * satu_column_bytes(&s->packing);
    kernels->gemm_int16(&job);
  }
}

static void exact_transform_outputs(const exact_step *s, const satu_task *task, satu_panel panel, exact_corner at,
                                    size_t count, uint8_t *products) {
  const satu_layer *layer = &s->layer;
  uint8_t outside[SATU_MAX_PANEL];
  satu_exact_tile tile = {.cols = panel.cols,
                          .points = products,
                          .point_stride = s->product_point,
                          .columns = s->columns + panel.col * SATU_COLUMN_VECTORS,
                          .output_stage = &layer->output_stage};
  for (size_t t = 0; t < count;
       t++, at = exact_next_corner(layer, at), tile.points += layer->kernels->panel_cols * SATU_WORD) {
    uint8_t *first = (uint8_t *)task->io->out[0] + s->to.offset + exact_pixel(layer, at) * s->to.stride + panel.col;
    for (size_t i = 0; i < 4; i++) {
      const bool inside = at.y + i / 2 < (size_t)layer->y.out && at.x + i % 2 < (size_t)layer->x.out;
      tile.out[i] = inside ? first + (i / 2 * (size_t)layer->x.out + i % 2) * s->to.stride : outside;
    }
    layer->kernels->exact_output(&tile);
  }
}

// On each of the two lines of each run of tiles.
static void exact_run_epilogue(const exact_step *s, const satu_task *task, size_t first, size_t end, size_t col,
                               size_t cols) {
  const satu_layer *layer = &s->layer;
  for (size_t run; first < end && layer->epilogue.count > 0; first += run) {
    exact_corner at = exact_corner_of(s, first);
    run = satu_min_size(end - first, s->tiles_x - at.x / 2);
    for (const size_t below = satu_min_size(at.y + 2, (size_t)layer->y.out); at.y < below; at.y++) {
      satu_output_tile line = {.row = exact_pixel(layer, at),
                               .col = col,
                               .rows = satu_min_size(2 * run, (size_t)layer->x.out - at.x),
                               .cols = cols,
                               .stride = s->to.stride};
      line.data = (uint8_t *)task->io->out[0] + s->to.offset + line.row * line.stride + col;
      satu_run_epilogue(&layer->epilogue, 0, task->io, &line);
    }
  }
}

static void exact_task(const satu_task *task, size_t index) {
  const exact_step *s = task->params;
  const size_t block = index % s->blocks, group = index / s->blocks, panels = satu_panel_count(&s->packing);
  const size_t first = s->tiles * block / s->blocks, count = s->tiles * (block + 1) / s->blocks - first;
  const size_t first_panel = panels * group / s->panel_groups;
  const exact_corner corner = exact_corner_of(s, first);
  uint8_t *products = task->scratch + EXACT_POINTS * s->input_point;
  exact_transform_inputs(s, task, corner, count);
  size_t cols = 0;
  for (size_t i = first_panel; i < panels * (group + 1) / s->panel_groups; i++) {
    const satu_panel panel = satu_panel_at(&s->packing, i);
    exact_multiply(s, task, panel, count, products);
    exact_transform_outputs(s, task, panel, corner, count, products);
    cols += panel.cols;
  }
  exact_run_epilogue(s, task, first, first + count, satu_panel_at(&s->packing, first_panel).col, cols);
}

// Evaluates three rows of `count` weights, `step` apart, into four.
static void exact_evaluate_filter(const int16_t *restrict g, size_t step, size_t count, int16_t *restrict points,
                                  size_t point_step) {
  for (size_t i = 0; i < count; i++) points[i] = (int16_t)(2 * g[i]);
  for (size_t i = 0; i < count; i++) points[point_step + i] = (int16_t)(g[i] + g[step + i] + g[2 * step + i]);
  for (size_t i = 0; i < count; i++) points[2 * point_step + i] = (int16_t)(g[i] - g[step + i] + g[2 * step + i]);
  for (size_t i = 0; i < count; i++) points[3 * point_step + i] = (int16_t)(2 * g[2 * step + i]);
}

// The workspace has a panel as [column][point][channel], then one column's filter and that evaluated along y.
static void exact_pack(const void *context, uint8_t *packed, uint8_t *workspace) {
  const exact_step *s = context;
  const satu_kernels *kernels = s->layer.kernels;
  const satu_filter filter = s->layer.filter;
  const size_t depth = filter.channels, column_bytes = satu_column_bytes(&s->packing);
  int16_t *points = (void *)workspace, *g = points + kernels->panel_cols * EXACT_POINTS * depth, *half = g + 9 * depth;
  for (size_t i = 0; i < satu_panel_count(&s->packing); i++) {
    const satu_panel panel = satu_panel_at(&s->packing, i);
    const size_t padded = satu_round_up(panel.cols, kernels->lanes);
    memset(points, 0, padded * EXACT_POINTS * column_bytes);
    for (size_t col = 0; col < panel.cols; col++) {
      const uint8_t *stored = (const uint8_t *)s->layer.filter_data + (panel.col + col) * 9 * depth;
      const uint8_t flip = filter.type == SATU_INT8 ? 0x80 : 0;
      const int32_t zero = satu_column_zero(&filter, panel.col + col);
      for (size_t k = 0; k < 9 * depth; k++) g[k] = (int16_t)((stored[k] ^ flip) - flip - zero);
      exact_evaluate_filter(g, 3 * depth, 3 * depth, half, 3 * depth);
      for (size_t y = 0; y < 4; y++)
        exact_evaluate_filter(half + y * 3 * depth, depth, depth, points + (col * EXACT_POINTS + 4 * y) * depth, depth);
    }
    for (size_t point = 0; point < EXACT_POINTS; point++, packed += padded * column_bytes) {
      kernels->transpose(&(satu_rows){.rows = padded,
                                      .cols = s->packing.words,
                                      .a = workspace + point * column_bytes,
                                      .out = packed,
                                      .a_stride = EXACT_POINTS * column_bytes,
                                      .out_stride = padded * SATU_WORD});
      if (kernels->arrange_int16) kernels->arrange_int16((void *)packed, 1, s->packing.words, padded);
    }
  }
}

static bool exact_axis_suits(const satu_window_axis *axis) {
  return axis->kernel == 3 && axis->stride == 1 && axis->dilation == 1;
}

// Few channels leave too little to save beside the transforms, and few tiles too little beside reading the larger
// weights.
static bool exact_pays(const satu_layer *layer, size_t tiles) {
  enum { FEWEST_CHANNELS = 32, FEWEST_TILES = 12 };
  return layer->in_channels >= FEWEST_CHANNELS && layer->out_channels >= FEWEST_CHANNELS && tiles >= FEWEST_TILES &&
         3 * tiles * EXACT_POINTS <= 2 * layer->batch * satu_layer_pixels(layer) * 9;
}

static bool exact_suits(const satu_layer *layer) {
  return layer->unit == SATU_UNIT_INT8 && layer->kernels->word_integers == 2 && layer->constant && !layer->dynamic &&
         layer->groups == 1 && !layer->params->depthwise && satu_is_byte(layer->filter.type) &&
         exact_axis_suits(&layer->y) && exact_axis_suits(&layer->x) &&
         layer->in_channels % (2 * layer->kernels->lanes) == 0 && 4 * layer->reach <= INT32_MAX;
}

// A block's points fit half the second-level cache, but it needs enough tiles to hide the reading of the weights.
static size_t exact_cut_blocks(const satu_lowering *l, exact_step *s) {
  enum { FEWEST_TILES = 24, MOST_TILES = 48 };
  const size_t threads = (size_t)satu_threads_for(l, satu_layer_cycles(&s->layer) / 2),
               panels = satu_panel_count(&s->packing);
  const size_t input_bytes = satu_column_bytes(&s->packing), product_bytes = s->layer.kernels->panel_cols * SATU_WORD;
  const size_t fitting = l->cpu->l2_bytes / 2 / (EXACT_POINTS * (input_bytes + product_bytes));
  s->panel_groups = s->tiles < threads * FEWEST_TILES * 3 / 4 ? satu_min_size(threads, panels) : 1;
  s->blocks = satu_ceil_div(s->tiles, (size_t)satu_clamp((int64_t)fitting, FEWEST_TILES, MOST_TILES));
  s->blocks = satu_min_size(satu_round_up(s->blocks, threads / s->panel_groups), s->tiles);
  // An odd number of cache lines between points keeps a tile's points in different sets.
  const size_t block_tiles = satu_ceil_div(s->tiles, s->blocks);
  s->input_point = satu_round_up(block_tiles * input_bytes, SATU_ALIGNMENT) | SATU_ALIGNMENT;
  s->product_point = satu_round_up(block_tiles * product_bytes, SATU_ALIGNMENT) | SATU_ALIGNMENT;
  s->tasks = (satu_task_list){
      .kernels = s->layer.kernels, .function = exact_task, .count = s->blocks * s->panel_groups, .spread = threads > 1};
  return EXACT_POINTS * (s->input_point + s->product_point);
}

satu_status satu_add_byte_winograd_step(satu_lowering *l, const satu_layer *layer, const satu_reads *reads, bool *added,
                                        satu_error *err) {
  const size_t tiles_x = satu_ceil_div((size_t)layer->x.out, 2),
               image_tiles = satu_ceil_div((size_t)layer->y.out, 2) * tiles_x;
  *added = exact_suits(layer) && exact_pays(layer, layer->batch * image_tiles);
  if (!*added) return SATU_OK;
  SATU_NEW(l, exact_step, s, 1, err);
  const satu_filter point = {.type = layer->filter.type, .height = 1, .width = 1, .channels = layer->in_channels};
  *s = (exact_step){.layer = *layer,
                    .packing = satu_plan_packing(layer->kernels, &point, SATU_UNIT_INT8, 1, layer->out_channels, true),
                    .tiles_x = tiles_x,
                    .image_tiles = image_tiles,
                    .tiles = layer->batch * image_tiles};
  SATU_NEW(l, uint8_t, padding, layer->in_channels, err);
  SATU_NEW(l, int32_t, no_sums, layer->out_channels, err); // The input's transform takes its zero point off.
  SATU_NEW(l, uint32_t, columns, s->packing.padded_cols * SATU_COLUMN_VECTORS, err);
  s->padding = memset(padding, layer->in_zero ^ layer->in_flip, layer->in_channels);
  satu_fill_columns(layer, layer->bias_data, 0, layer->out_channels, no_sums, columns);
  s->columns = columns;
  const satu_weight_request request = {.key = satu_filter_key(&layer->filter, layer->filter_data, SATU_LAYOUT_WINOGRAD,
                                                              (int64_t[4]){4, 4, (int64_t)layer->out_channels}),
                                       .bytes = EXACT_POINTS * satu_sums_offset(&s->packing),
                                       .work = EXACT_POINTS * satu_packing_work(&s->packing) +
                                               (9 + 12) * satu_column_bytes(&s->packing),
                                       .pack = exact_pack,
                                       .context = s};
  SATU_TRY(satu_get_packed(l, layer->filter_value, &request, &s->packed, err));
  s->to = satu_claim_destination(l, layer->epilogue.value, layer->epilogue.operand);
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, reads, s->to.value, &step, err));
  step->params = s;
  step->thread_scratch_bytes = exact_cut_blocks(l, s);
  step->kernel = "winograd";
  return SATU_OK;
}
