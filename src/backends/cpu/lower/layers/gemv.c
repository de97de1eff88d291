// Layers with a single output pixel, as dense heads, squeeze-and-excite blocks and streaming models have. Each weight
// is used once, so a small layer takes less time than cutting it up would: the kernel's job for every panel is made
// beforehand, and layers too small to share among threads follow one another in one step.
#include "backends/cpu/lower/layers/conv.h"
#include "backends/cpu/weights/depthwise.h"

enum { GEMV_SMALL_CYCLES = 12000, GEMV_LONGEST_CHAIN = 16 };

typedef struct gemv_link {
  void (*kernel)(const satu_gemm *job);
  void (*stage)(const satu_rows *rows, uint8_t flip); // NULL if the kernel reads the input as it lies.
  size_t in_count, in_step;                           // Elements to stage, and bytes from one panel's to the next's.
  satu_gemm *jobs;                                    // A run fills in their addresses. Only one task touches each.
  size_t panels;
  struct gemv_link *next;
  satu_conv conv; // A depthwise layer has only its `layer` and `residual`.
} gemv_link;

typedef struct {
  satu_task_list tasks;
  gemv_link *first;
  size_t task_panels, out_offset;
  size_t row_bytes; // A thread's scratch is three rows: the staged input, and two outputs that take turns.
} gemv_step;

static void gemv_run_link(const gemv_link *link, const satu_task *task, const uint8_t *row, size_t first, size_t end,
                          uint8_t *out) {
  const satu_layer *layer = &link->conv.layer;
  const size_t panel_cols = layer->kernels->panel_cols, col = first * panel_cols;
  if (link->stage) {
    link->stage(&(satu_rows){.rows = 1, .cols = link->in_count, .a = row, .out = task->scratch}, layer->in_flip);
    row = task->scratch;
  }
  for (size_t i = first; i < end; i++) {
    satu_gemm *job = &link->jobs[i];
    job->a = row + i * link->in_step;
    job->out = out + i * panel_cols * layer->out_element;
    if (link->conv.residual != SATU_NONE)
      job->residual = (const uint8_t *)task->io->in[link->conv.residual] + i * panel_cols * sizeof(float);
    link->kernel(job);
  }
  if (layer->epilogue.count == 0) return;
  const size_t cols = satu_min_size(end * panel_cols, layer->out_channels) - col;
  satu_run_epilogue(
      &layer->epilogue, 0, task->io,
      &(satu_output_tile){
          .row = 0, .col = col, .rows = 1, .cols = cols, .data = out + col * layer->out_element, .stride = 0});
}

static void gemv_task(const satu_task *task, size_t index) {
  const gemv_step *s = task->params;
  const gemv_link *link = s->first;
  const uint8_t *row = task->io->in[0];
  for (size_t turn = 0; link->next; link = link->next, turn ^= 1) {
    uint8_t *out = task->scratch + (1 + turn) * s->row_bytes;
    gemv_run_link(link, task, row, 0, link->panels, out);
    row = out;
  }
  const size_t first = index * s->task_panels;
  gemv_run_link(link, task, row, first, satu_min_size(first + s->task_panels, link->panels),
                (uint8_t *)task->io->out[0] + s->out_offset);
}

static bool gemv_is_small(const satu_layer *layer) { return satu_layer_cycles(layer) < GEMV_SMALL_CYCLES; }

static bool gemv_window_is_the_input(const satu_window_axis *axis) {
  return axis->kernel == axis->in && axis->pad == 0 && (axis->dilation == 1 || axis->kernel == 1);
}

bool satu_layer_is_gemv(const satu_layer *layer) {
  if (layer->batch * satu_layer_pixels(layer) != 1 || !layer->constant || layer->dynamic) return false;
  if (layer->depthwise)
    return layer->in_channels == layer->out_channels && gemv_window_is_the_input(&layer->y) &&
           gemv_window_is_the_input(&layer->x) && gemv_is_small(layer);
  return satu_layer_is_pointwise(layer) && layer->groups == 1 && layer->filter.zero == 0 &&
         layer->filter.type != SATU_UINT8;
}

// The depthwise kernel for one pixel takes unsigned bytes on every instruction set.
static void gemv_choose_bytes(satu_layer *layer) {
  if (!layer->depthwise || layer->unit != SATU_UNIT_INT8) return;
  const uint8_t offset = 128 - layer->kernels->input_offset;
  layer->in_flip ^= offset;
  layer->in_zero += offset;
}

// These two give the link's first job.
static satu_status gemv_prepare_depthwise(satu_lowering *l, const satu_layer *layer, gemv_link *link, satu_gemm *job,
                                          satu_error *err) {
  const satu_kernels *kernels = layer->kernels;
  const size_t taps = layer->filter.height * layer->filter.width, channels = layer->out_channels;
  const size_t padded = satu_round_up(channels, kernels->lanes), pixel = channels * layer->in_element;
  const uint32_t *weights;
  SATU_NEW(l, uint32_t, columns, padded * satu_layer_column_words(layer), err);
  SATU_TRY(satu_get_pixel_weights(l, layer, &weights, err));
  satu_fill_columns(layer, layer->bias_data, 0, channels, (const int32_t *)weights + taps * padded, columns);
  link->conv = (satu_conv){.layer = *layer, .residual = SATU_NONE};
  link->kernel = kernels->depthwise_pixel[layer->unit];
  link->stage = layer->in_slack && layer->in_flip == 0 ? NULL : kernels->copy_bytes;
  link->in_count = taps * pixel;
  link->in_step = kernels->panel_cols * layer->in_element;
  *job = (satu_gemm){.a_stride = pixel, .tap_count = taps, .words = 1, .weights = weights, .columns = columns};
  return SATU_OK;
}

static satu_status gemv_prepare_dense(satu_lowering *l, const satu_layer *layer, gemv_link *link, satu_gemm *job,
                                      satu_error *err) {
  SATU_TRY(satu_prepare_conv(l, layer, &link->conv, err));
  link->kernel = layer->kernels->gemm[layer->unit];
  link->stage = link->conv.direct ? NULL : layer->kernels->stage[layer->unit];
  link->in_count = layer->in_channels;
  *job = link->conv.job;
  job->weights = (const void *)link->conv.packed;
  job->columns = link->conv.columns;
  return SATU_OK;
}

// One row is bound by the bytes that it reads, and the columns of a small layer are a sixth of them. With one scale
// for the whole filter, they differ only in their starts.
static satu_status gemv_share_rescaling(satu_lowering *l, const satu_layer *layer, const uint32_t *common,
                                        satu_gemm *job, satu_error *err) {
  const size_t lanes = layer->kernels->lanes, vector_bytes = lanes * SATU_WORD;
  if (layer->unit != SATU_UNIT_INT8 || layer->depthwise || job->cols % lanes != 0) return SATU_OK;
  for (size_t col = 0; col < job->cols; col += lanes)
    if (memcmp(job->columns + col * SATU_COLUMN_VECTORS + lanes, common + lanes,
               (SATU_COLUMN_VECTORS - 1) * vector_bytes) != 0)
      return SATU_OK;
  SATU_NEW(l, uint32_t, starts, job->cols, err);
  for (size_t col = 0; col < job->cols; col += lanes)
    memcpy(starts + col, job->columns + col * SATU_COLUMN_VECTORS, vector_bytes);
  job->columns = starts;
  job->common = common;
  return SATU_OK;
}

static satu_status gemv_add_link(satu_lowering *l, const satu_layer *layer, gemv_step *s, gemv_link **result,
                                 satu_error *err) {
  SATU_NEW(l, gemv_link, link, 1, err);
  satu_gemm job;
  SATU_TRY((layer->depthwise ? gemv_prepare_depthwise : gemv_prepare_dense)(l, layer, link, &job, err));
  const size_t panel_cols = layer->kernels->panel_cols;
  link->panels = satu_ceil_div(layer->out_channels, panel_cols);
  SATU_NEW(l, satu_gemm, jobs, link->panels, err);
  job.rows = 1;
  job.output_stage = &link->conv.layer.output_stage;
  for (size_t i = 0; i < link->panels; i++) {
    job.cols = satu_min_size(layer->out_channels - i * panel_cols, panel_cols);
    job.prefetch = (const uint8_t *)job.weights;
    jobs[i] = job;
    SATU_TRY(gemv_share_rescaling(l, layer, link->conv.columns, &jobs[i], err));
    job.weights += job.cols * job.tap_count * job.words;
    job.columns += job.cols * satu_layer_column_words(layer);
  }
  link->jobs = jobs;
  const size_t staged = layer->depthwise ? link->in_count : satu_conv_staging_bytes(&link->conv, 1);
  const size_t bytes = satu_max_size(staged, gemv_is_small(layer) ? layer->out_channels * layer->out_element : 0);
  s->row_bytes = satu_max_size(s->row_bytes, satu_round_up(bytes + SATU_SLACK, SATU_ALIGNMENT));
  *result = link;
  return SATU_OK;
}

static bool gemv_describe_next(const satu_lowering *l, const satu_layer *layer, const satu_reads *reads,
                               satu_layer *next) {
  return reads->count + SATU_MAX_EPILOGUE <= SATU_MAX_READS && gemv_is_small(layer) &&
         satu_describe_next_layer(l, layer, next) && satu_layer_is_gemv(next) && gemv_is_small(next);
}

satu_status satu_add_gemv_step(satu_lowering *l, const satu_layer *head, satu_reads *reads, satu_error *err) {
  SATU_NEW(l, gemv_step, s, 1, err);
  gemv_link **last = &s->first;
  satu_layer layer = *head, next;
  gemv_choose_bytes(&layer);
  for (int length = 1; length < GEMV_LONGEST_CHAIN && gemv_describe_next(l, &layer, reads, &next); length++) {
    SATU_TRY(satu_take_layer(l, &next, reads, err));
    gemv_choose_bytes(&next);
    satu_join_layers(&layer, &next);
    SATU_TRY(gemv_add_link(l, &layer, s, last, err));
    last = &(*last)->next;
    layer = next;
  }
  SATU_TRY(gemv_add_link(l, &layer, s, last, err));
  const size_t panels = (*last)->panels;
  s->task_panels = gemv_is_small(&layer) ? panels : satu_items_per_task(l, panels, satu_layer_cycles(&layer));
  s->tasks = (satu_task_list){
      .kernels = layer.kernels, .function = gemv_task, .count = satu_ceil_div(panels, s->task_panels), .spread = true};
  const satu_destination to = satu_claim_destination(l, layer.epilogue.value, layer.epilogue.operand);
  s->out_offset = to.offset;
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, reads, to.value, &step, err));
  step->params = s;
  step->thread_scratch_bytes = (s->first->next ? 3 : 1) * s->row_bytes;
  step->kernel = s->first->next ? "chain" : layer.depthwise ? "depthwise" : "gemm";
  step->unit = layer.unit;
  return SATU_OK;
}
