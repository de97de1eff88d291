#include "backends/cpu/lower/language/layers.h"
#include "backends/cpu/lower/language/layers_product.h"

// How a pass is cut into tasks: bands of rows, each split into ranges of columns. Columns count in units of a block.
typedef struct {
  size_t band_rows, bands, splits, units, tile_units;
  size_t in_offset, in_stride; // Of its quantized rows, in the step's scratch.
} block_pass;

typedef struct {
  satu_block_layers all;
  const satu_kernels *plain;
  const satu_language_kernels *kernels;
  size_t rows, staged_per_task, in_stride;
  block_pass gating, output;
  bool spread;
} block_step;

static size_t block_units(const satu_block_layer *layer) {
  return satu_ceil_div(layer->weights.matrix.rows, SATU_BLOCK);
}

// Rows of floats are often a power of two long, and without a gap would share the same few sets of the cache.
static size_t block_row_bytes(const satu_block_layer *layer) {
  const satu_block_weights *w = &layer->weights;
  if (w->scaling == SATU_SCALED_NARROW) return satu_narrow_row_bytes(w->matrix.depth);
  return sizeof(satu_input_row) + satu_ceil_div(w->matrix.depth, SATU_BLOCK) * satu_input_block_bytes(w->scaling) +
         (w->scaling == SATU_UNSCALED ? 5 * SATU_CACHE_LINE : 0);
}

// So many rows are staged as one, and have their results stored as one.
static size_t block_rows_together(const satu_block_weights *w) {
  return w->scaling == SATU_SCALED_NARROW ? SATU_NARROW_ROWS : 1;
}

// A thread's scratch has room for unpacked weights, and then for floats.
static float *block_floats(const satu_task *task) { return (void *)(task->scratch + SATU_UNPACKED_BYTES); }

static satu_input_row *block_row(const satu_task *task, size_t offset, size_t stride, size_t row) {
  return (void *)((uint8_t *)task->io->scratch + offset + row * stride);
}

// Writes `count` values of a row, from block `first` on, in the form that the weights want.
static void block_stage(const block_step *s, satu_block_scaling scaling, const float *x, size_t first, size_t count,
                        satu_input_row *out) {
  if (scaling == SATU_UNSCALED) {
    uint8_t *to = (uint8_t *)out + offsetof(satu_input_row, blocks) + first * satu_input_block_bytes(scaling);
    memcpy(to, x, count * sizeof *x);
    memset(to + count * sizeof *x, 0, (satu_round_up(count, SATU_BLOCK) - count) * sizeof *x);
  } else if (scaling == SATU_SCALED_BLOCKS) {
    s->kernels->quantize_blocks(x, count / SATU_BLOCK, out->blocks + first);
  } else {
    s->kernels->quantize_row(x, count / SATU_BLOCK, scaling == SATU_SCALED_WHOLE, out);
  }
}

static const float *block_input(const satu_task *task, size_t row) {
  const block_step *s = task->params;
  const float *x = (const float *)task->io->in[0] + row * satu_first_block_layer(&s->all)->weights.matrix.depth;
  if (!s->all.norm) return x;
  satu_normalize_row(s->plain, s->all.norm, task->io->in[1], x, block_floats(task));
  return block_floats(task);
}

// The rows of a tile are quantized into the thread's scratch, after the floats of a norm, and then transposed.
static void block_stage_narrow(const satu_task *task, size_t first) {
  const block_step *s = task->params;
  const satu_block_layer *layer = s->all.layers;
  const size_t depth = layer->weights.matrix.depth, count = satu_min_size(s->rows - first, SATU_NARROW_ROWS);
  satu_narrow_rows *tile = (void *)block_row(task, 0, s->in_stride, first);
  uint8_t *bytes = (uint8_t *)(block_floats(task) + depth);
  memset(tile, 0, sizeof *tile);
  memset(bytes + count * depth, 0, (SATU_NARROW_ROWS - count) * depth);
  for (size_t row = 0; row < count; row++) {
    const float *x = block_input(task, first + row);
    float low, high;
    s->plain->range(x, depth, &low, &high);
    const satu_row_quant quant = satu_row_quant_for(low, high, layer->asymmetric);
    s->plain->quantize_row(x, depth, quant, bytes + row * depth);
    tile->scales[row] = quant.scale;
    tile->zeros[row] = (uint32_t)(quant.zero + s->plain->input_offset);
  }
  s->plain->transpose(&(satu_rows){.rows = SATU_NARROW_ROWS,
                                   .cols = depth / SATU_WORD,
                                   .a = bytes,
                                   .out = (uint8_t *)tile->words,
                                   .a_stride = depth,
                                   .out_stride = sizeof tile->words[0]});
}

static void block_stage_task(const satu_task *task, size_t index) {
  const block_step *s = task->params;
  const satu_block_weights *weights = &satu_first_block_layer(&s->all)->weights;
  const size_t depth = weights->matrix.depth, end = satu_min_size((index + 1) * s->staged_per_task, s->rows);
  for (size_t row = index * s->staged_per_task; row < end; row += block_rows_together(weights)) {
    if (weights->scaling == SATU_SCALED_NARROW)
      block_stage_narrow(task, row);
    else
      block_stage(s, weights->scaling, block_input(task, row), 0, depth, block_row(task, 0, s->in_stride, row));
  }
}

typedef struct {
  size_t row, rows, unit, end;
} block_range;

static block_range block_range_of(const block_step *s, const block_pass *pass, size_t index) {
  const size_t row = index / pass->splits * pass->band_rows, split = index % pass->splits;
  return (block_range){.row = row,
                       .rows = satu_min_size(s->rows - row, pass->band_rows),
                       .unit = split * pass->units / pass->splits,
                       .end = (split + 1) * pass->units / pass->splits};
}

// Leaves the range's rows of `units` units in `tile`, without gaps.
static void block_multiply(const satu_task *task, const block_pass *pass, const satu_block_weights *weights,
                           const block_range *range, size_t unit, size_t units, float *tile) {
  const satu_block_product job = {.col = unit * SATU_BLOCK,
                                  .cols = units * SATU_BLOCK,
                                  .in = (const uint8_t *)block_row(task, pass->in_offset, pass->in_stride, range->row),
                                  .rows = range->rows,
                                  .in_stride = pass->in_stride,
                                  .out = tile,
                                  .unpacked = task->scratch};
  if (weights->scaling != SATU_SCALED_NARROW) {
    satu_multiply_blocks(weights, &job);
    return;
  }
  satu_narrow_product narrow = satu_narrow_weights_at(weights, job.col);
  narrow.rows = job.rows;
  narrow.cols = job.cols;
  narrow.in = job.in;
  narrow.out = tile;
  ((const block_step *)task->params)->plain->narrow.multiply(&narrow);
}

static void block_gate_task(const satu_task *task, size_t index) {
  const block_step *s = task->params;
  const block_range range = block_range_of(s, &s->gating, index);
  const satu_block_weights *down = &s->all.layers[0].weights;
  for (size_t unit = range.unit, units; unit < range.end; unit += units) {
    units = satu_min_size(range.end - unit, s->gating.tile_units);
    const size_t cols = units * SATU_BLOCK;
    float *gates = block_floats(task), *values = gates + range.rows * cols;
    block_multiply(task, &s->gating, &s->all.gate.weights, &range, unit, units, gates);
    block_multiply(task, &s->gating, &s->all.up.weights, &range, unit, units, values);
    s->kernels->gate(gates, values, range.rows * cols, s->all.gelu);
    for (size_t r = 0; r < range.rows; r++) {
      satu_input_row *out = block_row(task, s->output.in_offset, s->output.in_stride, range.row + r);
      block_stage(s, down->scaling, values + r * cols, unit,
                  satu_min_size(cols, down->matrix.depth - unit * SATU_BLOCK), out);
    }
  }
}

// The output is cold, so the first of the epilogue's operations writes it: its arithmetic hides the wait.
static void block_write_output(const satu_task *task, const satu_block_layer *layer, float *tile, size_t tile_step,
                               const satu_output_tile *view) {
  const block_step *s = task->params;
  const bool last = layer->epilogue.count == 0;
  const satu_float_rows rows = {.rows = view->rows,
                                .cols = view->cols,
                                .in = tile,
                                .out = last ? (void *)view->data : tile,
                                .in_step = tile_step,
                                .out_step = last ? view->stride / sizeof *tile : tile_step};
  s->kernels->add_bias(&rows, layer->bias ? layer->bias + view->col : NULL, layer->bounds.low, layer->bounds.high);
  if (last) return;
  satu_run_epilogue_op(layer->epilogue.ops, (const uint8_t *)tile, sizeof *tile, tile_step * sizeof *tile, task->io,
                       view, sizeof *tile);
  satu_run_epilogue(&layer->epilogue, 1, task->io, view);
}

// The units of the layers follow one another.
static void block_output_task(const satu_task *task, size_t index) {
  const block_step *s = task->params;
  const block_range range = block_range_of(s, &s->output, index);
  float *tile = block_floats(task);
  size_t first = 0;
  for (int i = 0; i < s->all.count; first += block_units(&s->all.layers[i++])) {
    const satu_block_layer *layer = &s->all.layers[i];
    const size_t width = layer->weights.matrix.rows, end = satu_min_size(range.end, first + block_units(layer));
    for (size_t unit = satu_max_size(range.unit, first), units; unit < end; unit += units) {
      units = satu_min_size(end - unit, s->output.tile_units);
      const size_t col = (unit - first) * SATU_BLOCK, cols = satu_min_size(width - col, units * SATU_BLOCK);
      float *out = (float *)task->io->out[i] + range.row * width + col;
      const satu_output_tile view = {.row = range.row,
                                     .col = col,
                                     .rows = range.rows,
                                     .cols = cols,
                                     .data = (uint8_t *)out,
                                     .stride = width * sizeof *out};
      block_multiply(task, &s->output, &layer->weights, &range, unit - first, units, tile);
      block_write_output(task, layer, tile, units * SATU_BLOCK, &view);
    }
  }
}

static satu_status block_run(const satu_step *step, const satu_host *host, satu_error *err) {
  const block_step *s = step->params;
  satu_run_tasks(step, host, s, block_stage_task, satu_ceil_div(s->rows, s->staged_per_task), true);
  satu_run_tasks(step, host, s, block_gate_task, s->gating.bands * s->gating.splits, s->spread);
  satu_run_tasks(step, host, s, block_output_task, s->output.bands * s->output.splits, s->spread);
  return SATU_OK;
}

// A band's inputs stay in the second-level cache while the weights stream past, once for each band.
static block_pass block_plan_pass(const satu_lowering *l, const satu_block_layer *layer, size_t units, size_t threads) {
  enum { FEWEST_TILES = 8, MOST_ROWS = 132, TILE_FLOATS = 4096, MOST_TILE_UNITS = 16, TASK_WORK = 1 << 16 };
  const size_t tile_rows = layer->weights.kernels->tile_rows, stride = block_row_bytes(layer);
  const size_t together = block_rows_together(&layer->weights);
  const size_t most = satu_min_size(satu_max_size(l->cpu->l2_bytes / 2 / stride, FEWEST_TILES * tile_rows), MOST_ROWS);
  block_pass pass = {.units = units, .in_stride = stride, .splits = 1};
  // Threads that share out rows each read every weight, but keep their floats on the core that the steps around use.
  const bool by_rows = (layer->weights.scaling == SATU_SCALED_WHOLE || together > 1) &&
                       layer->rows >= threads * FEWEST_TILES * tile_rows;
  pass.band_rows = satu_ceil_div(layer->rows, satu_round_up(satu_ceil_div(layer->rows, most), by_rows ? threads : 1));
  if (pass.band_rows < layer->rows) pass.band_rows = satu_round_up(pass.band_rows, tile_rows);
  pass.band_rows = satu_round_up(pass.band_rows, together);
  pass.bands = satu_ceil_div(layer->rows, pass.band_rows);
  pass.tile_units = (size_t)satu_clamp((int64_t)(TILE_FLOATS / SATU_BLOCK / pass.band_rows), 2, MOST_TILE_UNITS);
  if (threads == 1) return pass;
  const uint64_t work = (uint64_t)layer->rows * units * SATU_BLOCK * layer->weights.matrix.depth;
  const size_t each = (size_t)satu_clamp((int64_t)(work / threads / TASK_WORK), 1, layer->rows > 1 ? 16 : 8);
  pass.splits = satu_min_size(satu_ceil_div(threads * each, pass.bands), units);
  return pass;
}

satu_status satu_add_block_step(satu_lowering *l, const satu_block_layers *all, const satu_reads *reads,
                                satu_error *err) {
  SATU_NEW(l, block_step, s, 1, err);
  SATU_NEW(l, int, writes, SATU_MOST_SIBLINGS, err);
  const satu_block_layer *head = satu_first_block_layer(all);
  const size_t depth = head->weights.matrix.depth;
  *s = (block_step){.all = *all, .plain = &l->cpu->kernels, .kernels = &l->cpu->kernels.language, .rows = head->rows};
  s->in_stride = block_row_bytes(head);
  const size_t together = block_rows_together(&head->weights);
  s->staged_per_task = satu_items_per_task(l, satu_ceil_div(s->rows, together), s->rows * depth) * together;
  size_t units = 0;
  for (int i = 0; i < all->count; i++) {
    units += block_units(&all->layers[i]);
    writes[i] = all->layers[i].epilogue.value;
  }
  // A block of a unit takes about 10 cycles for each row, and 60 to come from memory.
  const uint64_t blocks = (uint64_t)(all->gated ? 3 * block_units(head) : units) * depth / SATU_BLOCK;
  const size_t threads = (size_t)satu_threads_for(l, blocks * (10 * s->rows + 60));
  s->spread = threads > 1;
  s->output = block_plan_pass(l, all->layers, units, threads);
  if (all->gated) {
    s->gating = block_plan_pass(l, head, block_units(head), threads);
    s->output.in_offset = satu_round_up(s->rows * s->in_stride, SATU_ALIGNMENT);
  }
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, reads, writes[0], &step, err));
  step->run = block_run;
  step->params = s;
  step->writes = writes;
  step->write_count = all->count;
  step->scratch_bytes = s->output.in_offset + satu_round_up(s->rows, together) * s->output.in_stride;
  const size_t tile =
      satu_max_size(2 * s->gating.band_rows * s->gating.tile_units, s->output.band_rows * s->output.tile_units);
  const size_t staging = together > 1 ? depth * (sizeof(float) + together) : all->norm ? depth * sizeof(float) : 0;
  step->thread_scratch_bytes = SATU_UNPACKED_BYTES + satu_max_size(tile * SATU_BLOCK * sizeof(float), staging);
  step->kernel = all->gated ? "gated blocks" : together > 1 ? "narrow gemm" : "blocks";
  step->unit = head->weights.scaling == SATU_UNSCALED ? SATU_UNIT_FLOAT32 : SATU_UNIT_INT8;
  return SATU_OK;
}
