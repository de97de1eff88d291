// Cuts a convolution into tasks that suit the caches and the threads.
#include "backends/cpu/lower/layers/conv.h"

static size_t work_packed_offset(const satu_conv *conv) { return satu_layer_scratch_bytes(&conv->layer); }

static size_t work_columns_offset(const satu_conv *conv) {
  return work_packed_offset(conv) + satu_round_up(satu_packed_bytes(&conv->packing), SATU_ALIGNMENT);
}

static void work_pack_task(const satu_task *task, size_t index) {
  const satu_conv *conv = task->params;
  const satu_layer *layer = &conv->layer;
  const satu_packing *p = &conv->packing;
  const satu_panel panel = satu_panel_at(p, index);
  uint8_t *packed = (uint8_t *)task->io->scratch + work_packed_offset(conv);
  uint32_t *columns = (void *)((uint8_t *)task->io->scratch + work_columns_offset(conv));
  int32_t sums[SATU_MAX_PANEL];
  satu_pack_panel(p, task->io->in[layer->filter_read], panel, packed + panel.padded_col * satu_column_bytes(p), sums,
                  task->scratch);
  satu_fill_columns(layer, task->io->in[layer->filter_read + 1], panel.col, panel.cols, sums,
                    columns + panel.padded_col * satu_layer_column_words(layer));
}

static const uint8_t *work_apply_gate(const satu_conv_work *work, const satu_task *task, const uint8_t *input,
                                      size_t image, size_t count) {
  const satu_layer *layer = &work->conv.layer;
  const satu_epilogue_op *op = &work->gate.op;
  const size_t stride = layer->in_channels * layer->in_element;
  const uint8_t *scales = (const uint8_t *)task->io->in[op->read] + image * op->row_step;
  op->run(&op->map, &(satu_rows){.rows = count,
                                 .cols = layer->in_channels,
                                 .a = input,
                                 .b = scales,
                                 .out = task->scratch,
                                 .a_stride = stride,
                                 .b_stride = 0,
                                 .out_stride = stride});
  return task->scratch;
}

static void work_task(const satu_task *task, size_t index) {
  const satu_conv_work *work = task->params;
  const satu_conv *conv = &work->conv;
  const satu_layer *layer = &conv->layer;
  const size_t blocks = work->tasks / work->panel_groups, group = index / blocks, block_index = index % blocks;
  const size_t start = block_index % work->span_blocks * work->block_pixels;
  const size_t first = block_index / work->span_blocks * work->span + start;
  const size_t count = satu_min_size(work->span - start, work->block_pixels);
  const size_t pixels = satu_layer_pixels(layer), image = first / pixels, width = (size_t)layer->x.out;

  const uint8_t *input = satu_layer_input(layer, task->io);
  if (conv->pointwise) input += first * layer->in_channels * layer->in_element;
  if (work->gate.present) input = work_apply_gate(work, task, input, image, count);
  satu_conv_block block = satu_stage_conv(conv, task->io, input, first, count, task->scratch + work->gate_bytes);
  if (!layer->constant) {
    block.packed = (const uint8_t *)task->io->scratch + work_packed_offset(conv);
    block.columns = (const void *)((const uint8_t *)task->io->scratch + work_columns_offset(conv));
  }
  uint8_t *out = (uint8_t *)task->io->out[0] + work->out_offset + image * work->out_image +
                 first % pixels / width * work->out_line + first % width * work->out_stride;
  const size_t panels = satu_panel_count(&conv->packing);
  for (size_t i = panels * group / work->panel_groups, end = panels * (group + 1) / work->panel_groups; i < end;) {
    const satu_panel panel = satu_next_panels(&conv->packing, &i, end);
    const satu_conv_target target = {.first = out + panel.col * layer->out_element,
                                     .stride = work->out_stride,
                                     .skip = (ptrdiff_t)work->out_line - (ptrdiff_t)(width * work->out_stride)};
    satu_compute_conv(conv, task->io, &block, first, count, panel, &target);
  }
}

void satu_run_conv_work(const satu_conv_work *work, const satu_step *step, const satu_host *host) {
  const satu_conv *conv = &work->conv;
  satu_quantize_layer_input(&conv->layer, step, host, work->spread);
  if (!conv->layer.constant)
    satu_run_tasks(step, host, conv, work_pack_task, satu_panel_count(&conv->packing), work->spread);
  satu_run_tasks(step, host, work, work_task, work->tasks, work->spread);
}

// Threads that share out pixels all read every weight; threads that share out panels all read every input, which
// another core has made. Both cost time beyond the arithmetic, as does an uneven share.
static bool work_splits_panels(const satu_conv *conv, size_t threads) {
  enum { BYTES_PER_CYCLE = 16 };
  const satu_layer *layer = &conv->layer;
  const satu_packing *p = &conv->packing;
  const size_t panels = satu_panel_count(p), pixels = layer->batch * satu_layer_pixels(layer);
  if (threads == 1 || panels == 1) return false;
  const double cycles = (double)satu_layer_cycles(layer), weights = (double)satu_packed_bytes(p) / BYTES_PER_CYCLE;
  const double inputs =
      (double)(layer->batch * (size_t)layer->y.in * (size_t)layer->x.in * conv->pixel_bytes) / BYTES_PER_CYCLE;
  const size_t widest =
      satu_min_size(satu_ceil_div(panels, threads) * layer->kernels->panel_cols, p->groups * p->padded_cols);
  const double panel_share = (double)widest / (double)(p->groups * p->padded_cols);
  const double pixel_share = (double)satu_ceil_div(pixels, threads) / (double)pixels;
  return (cycles + weights) * panel_share + inputs < cycles * pixel_share + weights;
}

// While the weights stay in the second-level cache, a block should fit the first. Larger weights are read from memory
// once per block, so then blocks fill half the second level.
static size_t work_block_pixels(const satu_lowering *l, const satu_conv *conv, size_t panel_groups) {
  enum { SMALL_BLOCK_BYTES = 16 << 10, FEWEST_PIXELS = 48, MOST_PIXELS = 1536, FEWEST_LINES = 4 };
  const satu_layer *layer = &conv->layer;
  const size_t half_l2 = l->cpu->l2_bytes / 2, per_pixel = conv->pixel_bytes * conv->x_stride * conv->y_stride;
  const bool resident = satu_packed_bytes(&conv->packing) / panel_groups <= half_l2;
  const size_t out_bytes = layer->epilogue.count > 0
                               ? satu_min_size(layer->out_channels, layer->kernels->panel_cols) * layer->out_element
                               : 0;
  const size_t pixels = (size_t)satu_clamp(
      (int64_t)((resident ? SMALL_BLOCK_BYTES : half_l2) / (per_pixel + out_bytes)), FEWEST_PIXELS, MOST_PIXELS);
  if (conv->pointwise || conv->direct || conv->single_line) return pixels;
  return satu_max_size(pixels,
                       (layer->y.kernel > 1 ? FEWEST_LINES : 1) * (size_t)layer->x.out); // Lines are staged whole.
}

static void work_cut_blocks(const satu_lowering *l, satu_conv_work *work, size_t threads) {
  const satu_conv *conv = &work->conv;
  const satu_layer *layer = &conv->layer;
  const size_t pixels = satu_layer_pixels(layer);
  const bool seamless =
      conv->pointwise && !work->gate.present && !layer->params->transposed && (!layer->dynamic || pixels == 1);
  const size_t spans = seamless ? 1 : layer->batch, sharers = satu_ceil_div(threads, work->panel_groups * spans);
  work->span = seamless ? layer->batch * pixels : pixels;
  const size_t blocks =
      satu_round_up(satu_ceil_div(work->span, work_block_pixels(l, conv, work->panel_groups)), sharers);
  const bool by_lines = !conv->pointwise && !conv->direct && (size_t)layer->y.out >= blocks * 2;
  const size_t even = satu_ceil_div(work->span, blocks), tile = layer->kernels->tile_rows;
  work->block_pixels = satu_round_up(even, by_lines && blocks > 4 * sharers ? (size_t)layer->x.out
                                           : even > 8 * tile                ? tile
                                                                            : 1);
  work->span_blocks = satu_ceil_div(work->span, work->block_pixels);
  work->tasks = spans * work->span_blocks * work->panel_groups;
}

satu_status satu_plan_conv_work(satu_lowering *l, const satu_layer *layer, const satu_gate *gate, satu_conv_work *work,
                                satu_step *step, satu_error *err) {
  satu_conv *conv = &work->conv;
  SATU_TRY(satu_prepare_conv(l, layer, conv, err));
  const size_t threads = (size_t)satu_threads_for(l, satu_layer_cycles(layer));
  work->gate = *gate;
  work->spread = threads > 1;
  work->panel_groups = work_splits_panels(conv, threads) ? satu_min_size(threads, satu_panel_count(&conv->packing)) : 1;
  work_cut_blocks(l, work, threads);
  if (gate->present)
    work->gate_bytes =
        satu_round_up(work->block_pixels * layer->in_channels * layer->in_element + SATU_SLACK, SATU_ALIGNMENT);

  size_t shared = satu_layer_scratch_bytes(layer),
         own = work->gate_bytes + satu_conv_staging_bytes(conv, work->block_pixels);
  if (!layer->constant) {
    const satu_packing *p = &conv->packing;
    shared = work_columns_offset(conv) + p->groups * p->padded_cols * satu_layer_column_words(layer) * SATU_WORD;
    own = satu_max_size(own, satu_packing_work(p));
  }
  step->scratch_bytes = satu_max_size(step->scratch_bytes, shared);
  step->thread_scratch_bytes = satu_max_size(step->thread_scratch_bytes, own);
  step->unit = layer->unit;
  return SATU_OK;
}

static satu_status work_run_step(const satu_step *step, const satu_host *host, satu_error *err) {
  satu_run_conv_work(step->params, step, host);
  return SATU_OK;
}

satu_status satu_add_conv_step(satu_lowering *l, const satu_layer *layer, const satu_gate *gate,
                               const satu_reads *reads, satu_error *err) {
  const satu_destination to = satu_claim_destination(l, layer->epilogue.value, layer->epilogue.operand);
  satu_step *step;
  SATU_NEW(l, satu_conv_work, work, 1, err);
  SATU_TRY(satu_cpu_add_step(l, reads, to.value, &step, err));
  SATU_TRY(satu_plan_conv_work(l, layer, gate, work, step, err));
  work->out_offset = to.offset;
  work->out_stride = to.stride;
  work->out_line = (size_t)layer->x.out * to.stride;
  work->out_image = (size_t)layer->y.out * work->out_line;
  step->run = work_run_step;
  step->params = work;
  step->kernel = work->conv.pointwise ? "gemm" : "conv";
  if (work->conv.residual != SATU_NONE && to.value == layer->epilogue.value)
    step->overwritable = SATU_IN(work->conv.residual);
  return SATU_OK;
}
