// Runs a depthwise step.
#include "backends/cpu/lower/layers/depthwise.h"

// One band of one task.
typedef struct {
  const satu_depthwise_step *step;
  const satu_task *task;
  size_t image, first, end; // Output lines.
  int64_t fresh, last;      // The input lines from `fresh` up to `last` are not in the rings yet.
  satu_conv_block input;    // Of the layer before.
  uint8_t *out;             // The band's first pixel.
  size_t out_stride;
} depthwise_band;

typedef struct {
  satu_panel panel;
  uint8_t *data;
  size_t pixel_bytes, line_bytes;
} depthwise_ring;

static int64_t depthwise_top(const satu_layer *layer, size_t line) {
  return (int64_t)line * layer->y.stride - layer->y.pad;
}

static void depthwise_copy_line(const satu_layer *layer, const uint8_t *in, const depthwise_ring *ring, uint8_t *to) {
  const size_t element = layer->in_element, in_pixel = layer->in_channels * element;
  const size_t multiplier = layer->out_channels / layer->in_channels;
  if (multiplier == 1) {
    satu_rows rows = {.rows = (size_t)layer->x.in,
                      .cols = ring->panel.cols * element,
                      .a = in + ring->panel.col * element,
                      .out = to,
                      .a_stride = in_pixel,
                      .out_stride = ring->pixel_bytes};
    if (in_pixel == ring->pixel_bytes && rows.cols == in_pixel)
      rows = (satu_rows){.rows = 1, .cols = rows.rows * rows.cols, .a = rows.a, .out = to};
    layer->kernels->copy_bytes(&rows, layer->in_flip);
    return;
  }
  for (size_t c = 0; c < ring->panel.cols; c++) {
    const uint8_t *from = in + (ring->panel.col + c) / multiplier * element;
    for (size_t x = 0; x < (size_t)layer->x.in; x++)
      if (element == 1)
        to[x * ring->pixel_bytes + c] = from[x * in_pixel] ^ layer->in_flip;
      else
        memcpy(to + x * ring->pixel_bytes + c * sizeof(float), from + x * in_pixel, sizeof(float));
  }
}

static void depthwise_fill_ring(const depthwise_band *band, const depthwise_ring *ring, size_t first, size_t end) {
  const satu_depthwise_step *s = band->step;
  const satu_layer *layer = &s->layer;
  const size_t width = (size_t)layer->x.in, image_line = band->image * (size_t)layer->y.in;
  for (size_t line = first, count; line < end; line += count) {
    const size_t slot = (uint32_t)line % (uint32_t)s->ring_lines;
    uint8_t *to = ring->data + slot * ring->line_bytes + (size_t)layer->x.pad * ring->pixel_bytes;
    count = s->before ? satu_min_size(end - line, s->ring_lines - slot) : 1;
    if (s->before) {
      const satu_conv_target target = {.first = to,
                                       .stride = ring->pixel_bytes,
                                       .skip = (ptrdiff_t)(ring->line_bytes - width * ring->pixel_bytes),
                                       .padded = true};
      satu_compute_conv(s->before, band->task->io, &band->input, (image_line + line) * width, count * width,
                        ring->panel, &target);
    } else {
      const uint8_t *in = satu_layer_input(layer, band->task->io);
      depthwise_copy_line(layer, in + (image_line + line) * width * layer->in_channels * layer->in_element, ring, to);
    }
  }
}

// Finds the kernel's rows for the output lines from `line` on, interleaving them if they are integers.
static void depthwise_gather_rows(const depthwise_band *band, const depthwise_ring *ring, size_t line, int64_t filled,
                                  const uint8_t **rows) {
  const satu_depthwise_step *s = band->step;
  const satu_depthwise_packing *p = &s->packing;
  int64_t y = depthwise_top(&s->layer, line);
  for (size_t row = 0; row < p->word_rows; row++) {
    const uint8_t *lines[4] = {0};
    for (size_t i = 0; i < p->lines_per_word; i++, y += s->layer.y.dilation)
      lines[i] = ring->data +
                 (y < 0 || y >= filled ? s->ring_lines : (uint32_t)y % (uint32_t)s->ring_lines) * ring->line_bytes;
    uint8_t *words = band->task->scratch + s->words_at + row * s->word_row_bytes;
    if (p->lines_per_word > 1) s->layer.kernels->interleave(lines, ring->line_bytes, words);
    for (size_t part = 0; part < p->parts; part++)
      rows[part * p->word_rows + row] = p->lines_per_word > 1 ? words : lines[0];
  }
}

static void depthwise_run_panel(const depthwise_band *band, const depthwise_ring *ring) {
  const satu_depthwise_step *s = band->step;
  const satu_layer *layer = &s->layer;
  const satu_depthwise_packing *p = &s->packing;
  const satu_buffers *io = band->task->io;
  const size_t width = (size_t)layer->x.out, col = ring->panel.col, words = satu_depthwise_words(p);
  const uint8_t *packed = s->packed ? s->packed : (const uint8_t *)io->scratch + satu_layer_scratch_bytes(layer);
  const uint32_t *columns =
      s->columns ? s->columns : (const uint32_t *)(const void *)(packed + satu_depthwise_packed_bytes(p));
  const uint32_t *weights = (const uint32_t *)(const void *)packed + col * p->phases * words;
  const uint8_t *rows[SATU_MAX_DEPTHWISE_ROWS];
  satu_depthwise job = {.width = width,
                        .cols = ring->panel.cols,
                        .rows = rows,
                        .row_count = p->parts * p->word_rows,
                        .kernel = (size_t)layer->x.kernel,
                        .stride = (size_t)layer->x.stride,
                        .dilation = (size_t)layer->x.dilation,
                        .weights = NULL,
                        .columns = columns + col * satu_layer_column_words(layer),
                        .output_stage = &layer->output_stage,
                        .row_quant = satu_layer_row_quant(layer, io, band->image),
                        .out = band->out + col * layer->out_element,
                        .out_stride = band->out_stride};
  int64_t filled = band->fresh;
  for (size_t line = band->first, phase = 0; line < band->end; line++, job.out += width * job.out_stride) {
    if (phase == 0) {
      const int64_t wanted = depthwise_top(layer, line + p->phases - 1) + satu_window_span(&layer->y);
      const int64_t end = s->whole_bands ? band->last : satu_min(wanted, band->last);
      if (end > filled)
        depthwise_fill_ring(band, ring, (size_t)satu_max(filled, depthwise_top(layer, line)), (size_t)end);
      filled = satu_max(filled, end);
      depthwise_gather_rows(band, ring, line, filled, rows);
    }
    job.weights = weights + phase * words * (ring->pixel_bytes / layer->in_element);
    (layer->unit == SATU_UNIT_INT8 ? layer->kernels->depthwise_integers : layer->kernels->depthwise_floats)(&job);
    if (++phase == p->phases) phase = 0;
    if (layer->epilogue.count == 0) continue;
    const size_t pixel = (band->image * (size_t)layer->y.out + line) * width;
    satu_run_epilogue(
        &layer->epilogue, 0, io,
        &(satu_output_tile){
            .row = pixel, .col = col, .rows = width, .cols = job.cols, .data = job.out, .stride = job.out_stride});
  }
}

static void depthwise_stage_before(depthwise_band *band) {
  const satu_conv *before = band->step->before;
  const satu_layer *layer = &before->layer;
  const size_t width = (size_t)layer->x.out, first = (band->image * (size_t)layer->y.out + (size_t)band->fresh) * width;
  const uint8_t *input = band->task->io->in[0];
  if (before->pointwise) input += first * layer->in_channels * layer->in_element;
  band->input = satu_stage_conv(before, band->task->io, input, first, (size_t)(band->last - band->fresh) * width,
                                band->task->scratch + band->step->before_at);
}

static void depthwise_run_after(const depthwise_band *band, size_t first, uint8_t *out) {
  const satu_depthwise_step *s = band->step;
  const size_t count = (band->end - band->first) * (size_t)s->layer.x.out;
  const satu_conv_block block =
      satu_stage_conv(s->after, band->task->io, band->out, first, count, band->task->scratch + s->after_at);
  for (size_t i = 0, end = satu_panel_count(&s->after->packing); i < end;) {
    const satu_panel panel = satu_next_panels(&s->after->packing, &i, end);
    const satu_conv_target target = {
        .first = out + panel.col * s->after->layer.out_element, .stride = s->to.stride, .skip = 0};
    satu_compute_conv(s->after, band->task->io, &block, first, count, panel, &target);
  }
}

static void depthwise_run_band(depthwise_band *band, size_t group, bool first_band) {
  const satu_depthwise_step *s = band->step;
  const satu_layer *layer = &s->layer;
  const size_t pixel = (band->image * (size_t)layer->y.out + band->first) * (size_t)layer->x.out;
  uint8_t *out = (uint8_t *)band->task->io->out[0] + s->to.offset + pixel * s->to.stride;
  band->out = s->after ? band->task->scratch + s->band_at : out;
  band->out_stride = s->after ? layer->out_channels * layer->out_element : s->to.stride;
  if (s->before && band->last > band->fresh) depthwise_stage_before(band);

  depthwise_ring ring = {.data = band->task->scratch};
  for (size_t i = s->panels * group / s->panel_groups; i < s->panels * (group + 1) / s->panel_groups; i++) {
    const size_t col = i * layer->kernels->panel_cols, previous_bytes = ring.pixel_bytes;
    ring.panel = (satu_panel){.group = 0,
                              .col = col,
                              .cols = satu_min_size(layer->out_channels - col, layer->kernels->panel_cols),
                              .padded_col = col};
    ring.pixel_bytes = satu_round_up(ring.panel.cols, layer->kernels->lanes) * layer->in_element;
    ring.line_bytes = s->ring_pixels * ring.pixel_bytes;
    if (first_band && (s->own_rings || ring.pixel_bytes != previous_bytes))
      memset(ring.data, satu_layer_padding(layer, band->task->io, band->image), (s->ring_lines + 1) * ring.line_bytes);
    depthwise_run_panel(band, &ring);
    if (s->own_rings) ring.data += s->ring_bytes;
  }
  if (s->after) depthwise_run_after(band, pixel, out);
}

static void depthwise_task(const satu_task *task, size_t index) {
  const satu_depthwise_step *s = task->params;
  const satu_layer *layer = &s->layer;
  const size_t group = index % s->panel_groups, range = index / s->panel_groups % s->ranges,
               height = (size_t)layer->y.out;
  const size_t first = height * range / s->ranges, end = height * (range + 1) / s->ranges;
  depthwise_band band = {.step = s, .task = task, .image = index / s->panel_groups / s->ranges};
  for (band.first = first; band.first < end; band.first = band.end) {
    band.end = satu_min_size(band.first + s->band_lines, end);
    band.fresh = satu_max(band.last, satu_clamp(depthwise_top(layer, band.first), 0, layer->y.in));
    band.last = satu_clamp(depthwise_top(layer, band.end - 1) + satu_window_span(&layer->y), band.fresh, layer->y.in);
    depthwise_run_band(&band, group, band.first == first);
  }
}

satu_status satu_run_depthwise_step(const satu_step *step, const satu_host *host, satu_error *err) {
  const satu_depthwise_step *s = step->params;
  const satu_layer *layer = &s->layer;
  satu_quantize_layer_input(layer, step, host, s->spread);
  if (!layer->constant) {
    uint8_t *packed = (uint8_t *)step->io.scratch + satu_layer_scratch_bytes(layer);
    satu_pack_depthwise(&s->packing, step->io.in[layer->filter_read], packed);
    satu_fill_columns(layer, step->io.in[layer->filter_read + 1], 0, layer->out_channels,
                      (const void *)(packed + satu_depthwise_sums_offset(&s->packing)),
                      (void *)(packed + satu_depthwise_packed_bytes(&s->packing)));
  }
  satu_run_tasks(step, host, s, depthwise_task, s->tasks, s->spread);
  return SATU_OK;
}
