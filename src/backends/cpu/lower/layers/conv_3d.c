// CONV_3D as a matrix product. A task stages, with their padding, the slices behind a band of lines of one output
// plane. The taps are then fixed offsets, as in two dimensions.
#include "ops/nn/conv_3d.h"

#include "backends/cpu/lower/layers/layer.h"

typedef struct {
  satu_task_list tasks;
  const satu_conv_3d_params *params;
  satu_packing packing;
  const uint8_t *packed;
  const float *bias; // Padded to whole vectors.
  satu_gemm job;     // The parts that never change.
  satu_output_stage output_stage;
  satu_epilogue epilogue;
  size_t band_lines, bands;
  size_t pixel_bytes, line_bytes, slice_bytes; // As staged.
} volume_step;

static void volume_stage(const volume_step *s, const satu_task *task, size_t plane, size_t first, size_t lines) {
  const satu_window_axis *z = &s->params->axis[0], *y = &s->params->axis[1], *x = &s->params->axis[2];
  const size_t in_line = (size_t)x->in * s->pixel_bytes, before = (size_t)x->pad * s->pixel_bytes;
  const size_t inside = satu_min_size(in_line, s->line_bytes - before);
  const uint8_t *volume =
      (const uint8_t *)task->io->in[0] + plane / (size_t)z->out * (size_t)z->in * (size_t)y->in * in_line;
  for (int32_t kz = 0; kz < z->kernel; kz++) {
    const int32_t in_z = satu_window_source(z, false, (int32_t)(plane % (size_t)z->out), kz);
    uint8_t *to = task->scratch + (size_t)kz * s->slice_bytes;
    for (size_t line = 0; line < satu_window_extent(y, lines); line++, to += s->line_bytes) {
      const int64_t in_y = (int64_t)first * y->stride - y->pad + (int64_t)line;
      if (in_z < 0 || in_y < 0 || in_y >= y->in) {
        memset(to, 0, s->line_bytes);
        continue;
      }
      memset(to, 0, before);
      memcpy(to + before, volume + ((size_t)in_z * (size_t)y->in + (size_t)in_y) * in_line, inside);
      memset(to + before + inside, 0, s->line_bytes - before - inside);
    }
  }
}

static void volume_task(const satu_task *task, size_t index) {
  const volume_step *s = task->params;
  const size_t height = (size_t)s->params->axis[1].out, plane = index / s->bands,
               first = index % s->bands * s->band_lines;
  const size_t lines = satu_min_size(height - first, s->band_lines);
  volume_stage(s, task, plane, first, lines);
  satu_gemm job = s->job;
  job.rows = lines * job.line;
  job.a = task->scratch;
  job.prefetch_step = satu_prefetch_step(s->tasks.kernels, job.rows);
  satu_output_tile tile = {.row = (plane * height + first) * job.line,
                           .rows = job.rows,
                           .cols = s->params->out_channels,
                           .stride = job.out_stride};
  tile.data = (uint8_t *)task->io->out[0] + tile.row * tile.stride;
  for (size_t i = 0; i < satu_panel_count(&s->packing); i++) {
    const satu_panel panel = satu_panel_at(&s->packing, i);
    job.cols = panel.cols;
    job.weights = (const void *)(s->packed + panel.col * satu_column_bytes(&s->packing));
    job.prefetch = (const uint8_t *)job.weights + panel.cols * satu_column_bytes(&s->packing);
    job.columns = (const void *)(s->bias + panel.col);
    job.out = tile.data + panel.col * SATU_WORD;
    s->tasks.kernels->gemm[SATU_UNIT_FLOAT32](&job);
  }
  satu_run_epilogue(&s->epilogue, 0, task->io, &tile);
}

// The filter is [depth, height, width, in, out]. Its first two axes count as one.
static satu_status volume_pack(satu_lowering *l, volume_step *s, satu_error *err) {
  const satu_conv_3d_params *p = s->params;
  const ptrdiff_t pixel = (ptrdiff_t)(p->in_channels * p->out_channels);
  const satu_filter filter = {.type = SATU_FLOAT32,
                              .height = (size_t)p->axis[0].kernel * (size_t)p->axis[1].kernel,
                              .width = (size_t)p->axis[2].kernel,
                              .channels = p->in_channels,
                              .column_step = 1,
                              .y_step = pixel * p->axis[2].kernel,
                              .x_step = pixel,
                              .channel_step = (ptrdiff_t)p->out_channels};
  s->packing =
      satu_plan_packing(&l->cpu->kernels, &filter, SATU_UNIT_FLOAT32, 1, p->out_channels, p->axis[2].dilation == 1);
  SATU_NEW(l, float, bias, s->packing.padded_cols, err);
  if (l->node->view.in[2].data) memcpy(bias, l->node->view.in[2].data, p->out_channels * sizeof *bias);
  s->bias = bias;
  return satu_get_panels(l, l->node->node->in[1], &s->packing, &s->packed, err);
}

static satu_status volume_plan_job(satu_lowering *l, volume_step *s, satu_error *err) {
  const satu_window_axis *y = &s->params->axis[1], *x = &s->params->axis[2];
  SATU_NEW(l, size_t, taps, s->packing.taps, err);
  for (size_t i = 0; i < s->packing.taps; i++) {
    const size_t pixel = i * s->packing.tap_pixels, line = pixel / (size_t)x->kernel;
    taps[i] = line / (size_t)y->kernel * s->slice_bytes +
              line % (size_t)y->kernel * (size_t)y->dilation * s->line_bytes +
              pixel % (size_t)x->kernel * (size_t)x->dilation * s->pixel_bytes;
  }
  s->output_stage = (satu_output_stage){
      .kind = SATU_OUTPUT_STAGE_FLOAT, .low = s->params->bounds.low, .high = s->params->bounds.high};
  s->job = (satu_gemm){.a_stride = (size_t)x->stride * s->pixel_bytes,
                       .out_stride = s->params->out_channels * SATU_WORD,
                       .line = (size_t)x->out,
                       .taps = taps,
                       .tap_count = s->packing.taps,
                       .words = s->packing.words,
                       .output_stage = &s->output_stage};
  s->job.a_skip = (ptrdiff_t)((size_t)y->stride * s->line_bytes) - (ptrdiff_t)(s->job.line * s->job.a_stride);
  return SATU_OK;
}

satu_status satu_lower_conv_3d(satu_lowering *l, satu_error *err) {
  const satu_bound_node *node = l->node;
  const satu_conv_3d_params *p = SATU_PARAMS(&node->view, satu_conv_3d_params);
  const satu_window_axis *z = &p->axis[0], *y = &p->axis[1], *x = &p->axis[2];
  if (!node->view.in[1].data || (satu_present(&node->view.in[2]) && !node->view.in[2].data) ||
      !satu_can_stage_axis(y) || !satu_can_stage_axis(x))
    return SATU_OK;
  SATU_NEW(l, volume_step, s, 1, err);
  s->params = p;
  s->pixel_bytes = p->in_channels * SATU_WORD;
  s->line_bytes = satu_window_extent(x, (size_t)x->out) * s->pixel_bytes;
  SATU_TRY(volume_pack(l, s, err));

  // What a band stages takes a quarter of the second-level cache, and every thread has some.
  const size_t planes = p->batch * (size_t)z->out, height = (size_t)y->out;
  const uint64_t cycles = (uint64_t)planes * height * (size_t)x->out * satu_sums_offset(&s->packing) / SATU_WORD /
                          l->cpu->kernels.lanes / 2;
  const size_t threads = (size_t)satu_threads_for(l, cycles);
  const size_t fitting = satu_ceil_div(l->cpu->l2_bytes / 4, (size_t)z->kernel * (size_t)y->stride * s->line_bytes);
  const size_t bands = satu_max_size(satu_ceil_div(height, fitting), satu_long_pieces(cycles / planes));
  s->band_lines = satu_ceil_div(height, satu_round_up(bands, satu_ceil_div(threads, planes)));
  s->bands = satu_ceil_div(height, s->band_lines);
  s->slice_bytes = satu_window_extent(y, s->band_lines) * s->line_bytes;
  SATU_TRY(volume_plan_job(l, s, err));
  s->tasks = (satu_task_list){
      .kernels = &l->cpu->kernels, .function = volume_task, .count = planes * s->bands, .spread = threads > 1};

  satu_reads reads = {{node->node->in[0]}, 1};
  satu_take(l, node);
  satu_start_epilogue(&s->epilogue, node);
  SATU_TRY(satu_extend_epilogue(l, &s->epilogue, true, &reads, err));
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, &reads, s->epilogue.value, &step, err));
  step->params = s;
  step->thread_scratch_bytes = (size_t)z->kernel * s->slice_bytes;
  step->kernel = "conv";
  return SATU_OK;
}
