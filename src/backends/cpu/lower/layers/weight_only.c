// Fully connected layers in floats whose weights stay integers in memory. A task makes floats of one panel at a time.
#include "backends/cpu/lower/epilogue.h"
#include "backends/cpu/weights/pack.h"
#include "ops/nn/conv.h"

typedef struct {
  satu_task_list tasks;
  const satu_conv_params *params;
  satu_packing packing;       // Of the floats.
  const uint8_t *stored;      // The same panels, with a byte for each weight.
  const float *scales, *bias; // Padded to whole vectors.
  satu_output_stage output_stage;
  satu_epilogue epilogue;
  size_t block_rows, blocks, panel_groups;
} weight_only_step;

static void weight_only_task(const satu_task *task, size_t index) {
  const weight_only_step *s = task->params;
  const satu_kernels *kernels = s->tasks.kernels;
  const size_t row = index % s->blocks * s->block_rows, group = index / s->blocks;
  const size_t depth = s->packing.words, panels = satu_panel_count(&s->packing);
  satu_gemm job = satu_plain_gemm(SATU_OUTPUT_STAGE_FLOAT, satu_min_size(s->params->batch - row, s->block_rows), depth);
  job.a = (const uint8_t *)task->io->in[0] + row * job.a_stride;
  job.out_stride = s->packing.group_cols * SATU_WORD;
  job.weights = (const void *)task->scratch;
  job.output_stage = &s->output_stage;
  job.prefetch_step = satu_prefetch_step(kernels, SATU_WORD * job.rows);
  satu_output_tile done = {.row = row, .rows = job.rows, .stride = job.out_stride};
  for (size_t i = panels * group / s->panel_groups, end = panels * (group + 1) / s->panel_groups; i < end; i++) {
    const satu_panel panel = satu_panel_at(&s->packing, i);
    const size_t padded = satu_round_up(panel.cols, kernels->lanes);
    const uint8_t *stored = s->stored + panel.col * depth;
    kernels->expand_weights((const int8_t *)stored, s->scales + panel.col, depth, padded, (void *)task->scratch);
    job.cols = panel.cols;
    job.columns = (const void *)(s->bias + panel.col);
    job.prefetch = stored + padded * depth;
    job.out = (uint8_t *)task->io->out[0] + row * job.out_stride + panel.col * SATU_WORD;
    kernels->gemm[SATU_UNIT_FLOAT32](&job);
    done.cols += panel.cols;
    if (done.cols < SATU_MAX_PANEL && i + 1 < end) continue; // The epilogue wants longer rows.
    done.col = panel.col + panel.cols - done.cols;
    done.data = job.out - (panel.col - done.col) * SATU_WORD;
    satu_run_epilogue(&s->epilogue, 0, task->io, &done);
    done.cols = 0;
  }
}

typedef struct {
  const satu_packing *packing;
  const void *data;
} weight_only_source;

static void weight_only_pack(const void *context, uint8_t *packed, uint8_t *workspace) {
  const weight_only_source *source = context;
  const satu_packing *p = source->packing;
  const satu_filter filter = p->filter;
  for (size_t i = 0; i < satu_panel_count(p); i++) {
    const satu_panel panel = satu_panel_at(p, i);
    const size_t padded = satu_round_up(panel.cols, p->kernels->lanes);
    for (size_t k = 0; k < filter.channels; k++)
      for (size_t col = 0; col < padded; col++)
        *packed++ = col < panel.cols ? (uint8_t)satu_filter_integer(
                                           &filter, source->data, (ptrdiff_t)((panel.col + col) * filter.channels + k))
                                     : 0;
  }
}

static satu_status weight_only_prepare(satu_lowering *l, weight_only_step *s, satu_error *err) {
  const satu_conv_params *p = s->params;
  const int *in = l->node->node->in;
  const satu_value *values = l->partition->graph->values;
  const size_t cols = (size_t)p->out_channels, depth = (size_t)p->in_channels;
  const satu_filter filter = {.type = p->filter_type, .height = 1, .width = 1, .channels = depth};
  s->packing = satu_plan_packing(&l->cpu->kernels, &filter, SATU_UNIT_FLOAT32, 1, cols, true);
  SATU_NEW(l, float, scales, 2 * s->packing.padded_cols, err);
  for (size_t c = 0; c < cols; c++) scales[c] = p->channel[c].filter_scale;
  if (in[2] != SATU_NONE) memcpy(scales + s->packing.padded_cols, values[in[2]].operand.data, cols * sizeof *scales);
  s->scales = scales;
  s->bias = scales + s->packing.padded_cols;
  const weight_only_source source = {.packing = &s->packing, .data = values[in[1]].operand.data};
  const satu_weight_request request = {
      .key = satu_filter_key(&filter, source.data, SATU_LAYOUT_WEIGHT_ONLY, (int64_t[4]){(int64_t)cols}),
      .bytes = s->packing.padded_cols * depth,
      .pack = weight_only_pack,
      .context = &source};
  return satu_get_packed(l, in[1], &request, &s->stored, err);
}

satu_status satu_lower_weight_only(satu_lowering *l, satu_error *err) {
  // Making a panel costs as much as multiplying two or three rows by it, so blocks are large.
  enum { BLOCK_ROWS = 192 };
  const satu_bound_node *node = l->node;
  const satu_kernels *kernels = &l->cpu->kernels;
  SATU_NEW(l, weight_only_step, s, 1, err);
  const satu_conv_params *p = s->params = SATU_PARAMS(&node->view, satu_conv_params);
  s->output_stage = (satu_output_stage){.kind = SATU_OUTPUT_STAGE_FLOAT, .low = p->bounds.low, .high = p->bounds.high};
  SATU_TRY(weight_only_prepare(l, s, err));
  satu_reads reads = {{node->node->in[0]}, 1};
  satu_take(l, node);
  satu_start_epilogue(&s->epilogue, node);
  SATU_TRY(satu_extend_epilogue(l, &s->epilogue, true, &reads, err));

  const uint64_t cycles = (uint64_t)s->packing.padded_cols / kernels->lanes * s->packing.words * (p->batch + 3) / 2;
  const size_t threads = (size_t)satu_threads_for(l, cycles);
  const bool shares_rows = p->batch >= threads * BLOCK_ROWS / 2;
  const size_t blocks = satu_round_up(satu_ceil_div(p->batch, BLOCK_ROWS), shares_rows ? threads : 1);
  s->block_rows = satu_round_up(satu_ceil_div(p->batch, blocks), kernels->tile_rows);
  s->blocks = satu_ceil_div(p->batch, s->block_rows);
  s->panel_groups =
      satu_min_size((shares_rows ? 1 : threads) * satu_long_pieces(cycles / s->blocks), satu_panel_count(&s->packing));
  s->tasks = (satu_task_list){
      .kernels = kernels, .function = weight_only_task, .count = s->blocks * s->panel_groups, .spread = threads > 1};
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, &reads, s->epilogue.value, &step, err));
  step->params = s;
  step->thread_scratch_bytes = satu_packing_work(&s->packing);
  step->kernel = "weight-only gemm";
  step->unit = SATU_UNIT_FLOAT32;
  return SATU_OK;
}
