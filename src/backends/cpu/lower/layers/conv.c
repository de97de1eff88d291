#include "backends/cpu/lower/layers/conv.h"

// As satu_window_extent, with the stride that staging leaves. A phase of a transposed layer may have no taps.
static size_t conv_extent(const satu_window_axis *axis, size_t stride, size_t outputs) {
  return (outputs - 1) * stride + (size_t)satu_max(axis->kernel - 1, 0) * (size_t)axis->dilation + 1;
}

static bool conv_axis_is_padded(const satu_window_axis *axis) {
  return axis->pad != 0 || conv_extent(axis, (size_t)axis->stride, (size_t)axis->out) > (size_t)axis->in;
}

static size_t conv_staged_element(const satu_layer *layer) {
  if (layer->unit == SATU_UNIT_INT8) return SATU_WORD / layer->kernels->word_integers;
  return layer->unit == SATU_UNIT_BF16 ? 2 : SATU_WORD;
}

static void conv_plan_staging(satu_conv *conv) {
  const satu_layer *layer = &conv->layer;
  const size_t element = conv_staged_element(layer);
  const bool whole_words = conv->packing.tap_pixels * layer->filter.channels * element % SATU_WORD == 0;
  conv->pointwise = satu_layer_is_pointwise(layer);
  conv->direct = element == layer->in_element && layer->in_flip == 0 && (whole_words || layer->in_slack) &&
                 !conv_axis_is_padded(&layer->y) && !conv_axis_is_padded(&layer->x);
  conv->single_line = !conv->direct && !conv->pointwise && layer->y.out == 1 && layer->y.kernel == 1;
  conv->y_sample = !conv->direct && layer->y.kernel == 1 ? (size_t)layer->y.stride : 1;
  conv->x_sample = !conv->direct && layer->x.kernel == 1 ? (size_t)layer->x.stride : 1;
  conv->y_stride = (size_t)layer->y.stride / conv->y_sample;
  conv->x_stride = conv->pointwise ? 1 : (size_t)layer->x.stride / conv->x_sample;
  conv->pixel_bytes = layer->in_channels * element;
  conv->line_pixels = conv->direct ? (size_t)layer->x.in : conv_extent(&layer->x, conv->x_stride, (size_t)layer->x.out);
}

// The bytes that the kernel moves on by from one line of outputs to the next.
static size_t conv_line_step(const satu_conv *conv) { return conv->y_stride * conv->line_pixels * conv->pixel_bytes; }

static satu_status conv_plan_job(satu_lowering *l, satu_conv *conv, satu_error *err) {
  const satu_layer *layer = &conv->layer;
  const satu_packing *p = &conv->packing;
  SATU_NEW(l, size_t, taps, p->taps, err);
  for (size_t i = 0; i < p->taps; i++) {
    const size_t y = i * p->tap_pixels / p->filter.width, x = i * p->tap_pixels % p->filter.width;
    taps[i] = (y * (size_t)layer->y.dilation * conv->line_pixels + x * (size_t)layer->x.dilation) * conv->pixel_bytes;
  }
  const size_t width = (size_t)layer->x.out, a_stride = conv->x_stride * conv->pixel_bytes;
  conv->job = (satu_gemm){.a_stride = a_stride, .line = width, .taps = taps, .tap_count = p->taps, .words = p->words};
  if (!conv->pointwise) conv->job.a_skip = (ptrdiff_t)conv_line_step(conv) - (ptrdiff_t)(width * a_stride);
  return SATU_OK;
}

// For a kernel that multiplies bytes, uint8 weights are packed as w - 128, but their zero point z need not be 128:
//   sum(x * (w - z)) = sum(x * (w - 128)) - (z - 128) * sum(x)
// One more vector of columns, whose weights are all z - 128, lets the same kernel compute the last term. Where each
// column has its own z, those weights are ones, and the kernel multiplies the sum by each column's factor.
static satu_status conv_plan_row_terms(satu_lowering *l, satu_conv *conv, satu_error *err) {
  const satu_packing *p = &conv->packing;
  const int32_t missing = p->filter.zeros ? 1 : p->filter.zero - satu_packing_offset(p, 0);
  if (p->unit != SATU_UNIT_INT8 || p->kernels->word_integers == 2 || missing == 0) return SATU_OK;
  const size_t lanes = p->kernels->lanes, tap_length = p->tap_pixels * p->filter.channels;
  SATU_NEW(l, uint32_t, weights, p->taps * p->words * lanes, err);
  for (size_t word = 0; word < p->taps * p->words; word++) {
    uint32_t bytes = 0;
    memset(&bytes, missing, satu_min_size(tap_length - word % p->words * SATU_WORD, SATU_WORD));
    for (size_t lane = 0; lane < lanes; lane++) weights[word * lanes + lane] = bytes;
  }
  if (p->kernels->arrange) p->kernels->arrange(weights, p->taps, p->words, lanes);
  conv->term_weights = weights;
  if (!p->filter.zeros) return SATU_OK;
  SATU_NEW(l, int32_t, factors, p->groups * p->padded_cols, err);
  for (size_t col = 0; col < p->groups * p->group_cols; col++)
    factors[col / p->group_cols * p->padded_cols + col % p->group_cols] =
        satu_column_zero(&p->filter, col) - satu_packing_offset(p, col);
  conv->term_factors = factors;
  return SATU_OK;
}

// A float ADD of a whole tensor, straight after a layer that does not clamp, happens in the kernel's registers.
static void conv_absorb_residual(satu_conv *conv) {
  satu_layer *layer = &conv->layer;
  satu_epilogue *epilogue = &layer->epilogue;
  const satu_epilogue_op *op = &epilogue->ops[0];
  conv->residual = SATU_NONE;
  if (epilogue->count == 0 || op->map.kind != SATU_MAP_ADD || op->row_step == 0 || op->col_step == 0 ||
      !__builtin_isinf(layer->output_stage.low) || !__builtin_isinf(layer->output_stage.high))
    return;
  conv->residual = op->read;
  layer->output_stage.low = op->map.low;
  layer->output_stage.high = op->map.high;
  memmove(&epilogue->ops[0], &epilogue->ops[1], (size_t)--epilogue->count * sizeof *op);
}

satu_status satu_prepare_conv(satu_lowering *l, const satu_layer *layer, satu_conv *conv, satu_error *err) {
  *conv = (satu_conv){.layer = *layer,
                      .packing = satu_plan_packing(layer->kernels, &layer->filter, layer->unit, layer->groups,
                                                   layer->out_channels, layer->groups == 1 && layer->x.dilation == 1)};
  conv_plan_staging(conv);
  // A single row reads weights faster than it could ask for them, and the processor follows that stream by itself.
  conv->prefetches = layer->batch * satu_layer_pixels(layer) > 1;
  conv_absorb_residual(conv);
  conv->unary_epilogue = conv->residual == SATU_NONE;
  for (int i = 0; i < conv->layer.epilogue.count; i++)
    conv->unary_epilogue &= conv->layer.epilogue.ops[i].read == SATU_NONE;
  SATU_TRY(conv_plan_job(l, conv, err));
  SATU_TRY(conv_plan_row_terms(l, conv, err));
  if (!layer->constant) return SATU_OK;
  const satu_packing *p = &conv->packing;
  const size_t words = satu_layer_column_words(layer);
  SATU_NEW(l, uint32_t, columns, p->groups * p->padded_cols * words, err);
  SATU_TRY(satu_get_panels(l, layer->filter_value, p, &conv->packed, err));
  const int32_t *sums = (const void *)(conv->packed + satu_sums_offset(p));
  for (size_t group = 0; group < p->groups; group++)
    satu_fill_columns(layer, layer->bias_data, group * p->group_cols, p->group_cols, sums + group * p->padded_cols,
                      columns + group * p->padded_cols * words);
  conv->columns = columns;
  return SATU_OK;
}

static size_t conv_staged_bytes(const satu_conv *conv, size_t pixels) {
  if (conv->direct) return 0;
  const satu_layer *layer = &conv->layer;
  const size_t lines = satu_min_size(satu_ceil_div(pixels - 1, (size_t)layer->x.out) + 1, (size_t)layer->y.out);
  const size_t staged = conv->pointwise     ? pixels
                        : conv->single_line ? conv_extent(&layer->x, conv->x_stride, pixels)
                                            : conv_extent(&layer->y, conv->y_stride, lines) * conv->line_pixels;
  return satu_round_up(staged * conv->pixel_bytes + SATU_SLACK, SATU_ALIGNMENT);
}

size_t satu_conv_staging_bytes(const satu_conv *conv, size_t pixels) {
  const size_t terms = conv->term_weights ? conv->layer.groups * pixels * conv->layer.kernels->lanes * SATU_WORD : 0;
  return conv_staged_bytes(conv, pixels) + satu_round_up(terms, SATU_ALIGNMENT);
}

static void conv_fill_padding(const satu_conv *conv, uint8_t padding, uint8_t *to, size_t pixels) {
  const size_t bytes = pixels * conv->pixel_bytes;
  if (bytes == 0) return;
  if (conv->layer.unit == SATU_UNIT_INT8 && conv->layer.kernels->word_integers == 2)
    for (size_t i = 0; i < bytes / 2; i++) ((uint16_t *)(void *)to)[i] = padding;
  else
    memset(to, padding, bytes);
}

// Stages the input lines behind `count` output pixels of one image, from `pixel` on.
static void conv_stage_lines(const satu_conv *conv, const uint8_t *image, uint8_t padding, size_t pixel, size_t count,
                             uint8_t *to) {
  const satu_layer *layer = &conv->layer;
  const size_t first = pixel / (size_t)layer->x.out, last = (pixel + count - 1) / (size_t)layer->x.out;
  const int64_t sample = (int64_t)conv->x_sample;
  const int64_t width =
      (int64_t)(conv->single_line ? conv_extent(&layer->x, conv->x_stride, count) : conv->line_pixels);
  const int64_t pad = layer->x.pad - (conv->single_line ? (int64_t)pixel * layer->x.stride : 0);
  const int64_t begin = satu_clamp((pad + sample - 1) / sample, 0, width);
  const int64_t end = satu_clamp((layer->x.in + pad + sample - 1) / sample, begin, width);
  const size_t in_pixel = layer->in_channels * layer->in_element, line_bytes = (size_t)width * conv->pixel_bytes;
  satu_rows rows = {.rows = (size_t)(end - begin),
                    .cols = layer->in_channels,
                    .a_stride = conv->x_sample * in_pixel,
                    .out_stride = conv->pixel_bytes};
  if (sample == 1) rows = (satu_rows){.rows = 1, .cols = rows.rows * rows.cols};
  const size_t lines = conv_extent(&layer->y, conv->y_stride, last - first + 1);
  for (size_t line = 0; line < lines; line++, to += line_bytes) {
    const int64_t y = (int64_t)first * layer->y.stride - layer->y.pad + (int64_t)(line * conv->y_sample);
    if (y < 0 || y >= layer->y.in || begin == end) {
      conv_fill_padding(conv, padding, to, (size_t)width);
      continue;
    }
    rows.a = image + (size_t)(y * layer->x.in + begin * sample - pad) * in_pixel;
    rows.out = to + (size_t)begin * conv->pixel_bytes;
    conv_fill_padding(conv, padding, to, (size_t)begin);
    layer->kernels->stage[layer->unit](&rows, layer->in_flip);
    conv_fill_padding(conv, padding, to + (size_t)end * conv->pixel_bytes, (size_t)(width - end));
  }
}

// The input side of a job.
static inline void conv_start_job(const satu_conv *conv, const satu_conv_block *block, size_t first, size_t count,
                                  size_t group, satu_gemm *job) {
  *job = conv->job;
  job->rows = count;
  job->position = first % job->line;
  job->a = block->start;
  if (group > 0) job->a += group * conv->layer.filter.channels * conv_staged_element(&conv->layer);
  if (conv->pointwise || conv->single_line)
    job->a += (first - block->first) * job->a_stride;
  else
    job->a += (first / job->line - block->first / job->line) * conv_line_step(conv) + job->position * job->a_stride;
}

static void conv_compute_row_terms(const satu_conv *conv, satu_conv_block *block, uint8_t *terms) {
  static const uint32_t zeros[SATU_MAX_LANES];
  static const satu_output_stage output_stage = {.kind = SATU_OUTPUT_STAGE_SUMS};
  const satu_kernels *kernels = conv->layer.kernels;
  for (size_t group = 0; group < conv->layer.groups; group++) {
    satu_gemm job;
    conv_start_job(conv, block, block->first, block->count, group, &job);
    job.cols = kernels->lanes;
    job.out_stride = kernels->lanes * SATU_WORD;
    job.out = terms + group * block->count * job.out_stride;
    job.weights = conv->term_weights;
    job.columns = zeros;
    job.output_stage = &output_stage;
    job.prefetch = job.a;
    kernels->gemm[SATU_UNIT_INT8](&job);
  }
  block->row_terms = (const void *)terms;
}

satu_conv_block satu_stage_conv(const satu_conv *conv, const satu_buffers *io, const uint8_t *input, size_t first,
                                size_t count, uint8_t *staging) {
  const satu_layer *layer = &conv->layer;
  satu_conv_block block = {.first = first,
                           .count = count,
                           .start = conv->direct ? input : staging,
                           .row_terms = NULL,
                           .packed = conv->packed,
                           .columns = conv->columns};
  if (!conv->pointwise) {
    const size_t pixels = satu_layer_pixels(layer), image = first / pixels, width = (size_t)layer->x.out;
    const size_t in_line = (size_t)layer->x.in * layer->in_channels * layer->in_element, top = first % pixels / width;
    input += image * (size_t)layer->y.in * in_line;
    if (conv->direct)
      block.start = input + top * conv->y_stride * in_line;
    else
      conv_stage_lines(conv, input, satu_layer_padding(layer, io, image), first % pixels, count, staging);
  } else if (!conv->direct) {
    layer->kernels->stage[layer->unit](
        &(satu_rows){.rows = 1, .cols = count * layer->in_channels, .a = input, .out = staging}, layer->in_flip);
  }
  if (conv->term_weights) conv_compute_row_terms(conv, &block, staging + conv_staged_bytes(conv, count));
  return block;
}

static void conv_run_epilogue(const satu_conv *conv, const satu_buffers *io, const satu_gemm *job, size_t first,
                              size_t col) {
  satu_output_tile view = {
      .row = first, .col = col, .rows = 0, .cols = job->cols, .data = job->out, .stride = job->out_stride};
  for (size_t left = job->rows, position = job->position; left > 0; left -= view.rows, position = 0) {
    view.rows = job->out_skip == 0 ? left : satu_min_size(left, job->line - position);
    satu_run_epilogue(&conv->layer.epilogue, 0, io, &view);
    view.row += view.rows;
    view.data += (ptrdiff_t)(view.rows * view.stride) + job->out_skip;
  }
}

void satu_compute_conv(const satu_conv *conv, const satu_buffers *io, const satu_conv_block *block, size_t first,
                       size_t count, satu_panel panel, const satu_conv_target *target) {
  const satu_layer *layer = &conv->layer;
  const satu_kernels *kernels = layer->kernels;
  const size_t column_bytes = satu_column_bytes(&conv->packing);
  const size_t cols =
      target->padded && conv->unary_epilogue ? (panel.cols + kernels->lanes - 1) & -kernels->lanes : panel.cols;
  satu_gemm job;
  conv_start_job(conv, block, first, count, panel.group, &job);
  job.out_stride = target->stride;
  job.out_skip = target->skip;
  job.output_stage = &layer->output_stage;
  job.prefetch_step = conv->prefetches ? satu_prefetch_step(kernels, count) : 0;
  if (block->row_terms)
    job.row_terms = block->row_terms + (panel.group * block->count + first - block->first) * kernels->lanes;
  if (layer->dynamic) {
    job.row_quant = satu_layer_row_quant(layer, io, first / satu_layer_pixels(layer));
    job.row_quant_step = satu_layer_pixels(layer) == 1;
  }
  job.residual_stride = layer->out_channels * sizeof(float);
  for (size_t col = 0; col < cols; col += kernels->panel_cols) {
    if (conv->term_factors) job.term_factors = conv->term_factors + panel.padded_col + col;
    job.cols = satu_min_size(cols - col, kernels->panel_cols);
    job.out = target->first + col * layer->out_element;
    job.weights = (const void *)(block->packed + (panel.padded_col + col) * column_bytes);
    job.columns = block->columns + (panel.padded_col + col) * satu_layer_column_words(layer);
    // Over all its tiles, the job brings in as many bytes as a panel has, from where its own end.
    job.prefetch = (const uint8_t *)job.weights + job.cols * column_bytes;
    if (conv->residual != SATU_NONE)
      job.residual =
          (const uint8_t *)io->in[conv->residual] + first * job.residual_stride + (panel.col + col) * sizeof(float);
    kernels->gemm[layer->unit](&job);
  }
  job.cols = cols;
  job.out = target->first;
  if (layer->epilogue.count > 0) conv_run_epilogue(conv, io, &job, first, panel.col);
}
