// Plans a depthwise step: its neighbours, its bands, and how threads share it.
#include "backends/cpu/lower/layers/depthwise.h"

bool satu_should_feed_depthwise(const satu_layer *before, const satu_layer *depthwise) {
  return depthwise->depthwise && depthwise->in_channels == depthwise->out_channels && before->groups == 1;
}

// A pointwise layer that feeds another depthwise one does better as that one's layer before.
static bool depthwise_find_after(const satu_lowering *l, const satu_layer *layer, satu_layer *after) {
  if (!satu_describe_next_layer(l, layer, after) || !satu_layer_is_pointwise(after)) return false;
  satu_layer next;
  return !satu_describe_next_layer(l, after, &next) || !satu_should_feed_depthwise(after, &next);
}

// Threads that share out lines each compute the lines where they meet, and read every weight. Threads that share out
// panels do neither, but the layer after must then wait for all of them.
//
// Both ways are costed in cycles of the busiest thread. `making`, `own` and `using` are the three layers' whole work.
// By lines, a thread does its share of all three, the layer before also on the overlap, and fetches all that layer's
// weights. By panels, it does its share of the first two and of the weights, and an even share of the layer after. But
// it fetches all the input (half, with no layer before), and half the depthwise output crosses between cores.
static bool depthwise_splits_panels(const satu_depthwise_step *s, const satu_layer *before, const satu_layer *after,
                                    size_t threads) {
  enum { BYTES_PER_CYCLE = 16 };
  const satu_layer *layer = &s->layer;
  const size_t height = (size_t)layer->y.out, ranges = satu_ceil_div(threads, layer->batch);
  if (ranges == 1 || s->panels == 1) return false;
  const double making = before ? (double)satu_layer_cycles(before) : 0, own = (double)satu_layer_cycles(layer);
  const double using = after ? (double)satu_layer_cycles(after) : 0;
  const double element = (double)layer->in_element / BYTES_PER_CYCLE, channels = (double)layer->out_channels;
  const double weights = (before ? (double)before->filter.channels : 0) * channels * element;
  const double inputs =
      (double)layer->y.in * layer->x.in * (double)(before ? before->in_channels : layer->in_channels / 2) * element;
  const double outputs = (double)satu_layer_pixels(layer) * channels * element / 2;

  const double line_share = (double)satu_ceil_div(height, ranges) / (double)height;
  const double overlap = (double)satu_max(satu_window_span(&layer->y) - layer->y.stride, 0) / 2 / layer->y.in;
  const double by_lines = making * (line_share + overlap) + (own + using) * line_share + weights;
  const size_t widest = satu_ceil_div(s->panels, ranges) * layer->kernels->panel_cols;
  const size_t last = layer->out_channels - s->panels * (ranges - 1) / ranges * layer->kernels->panel_cols;
  const double panel_share =
      (double)(s->panels % ranges == 1 ? satu_max_size(last, widest - layer->kernels->panel_cols) : widest) / channels;
  return (making + own + weights) * panel_share + using / (double)ranges + inputs + outputs < by_lines;
}

static void depthwise_plan_bands(const satu_lowering *l, satu_depthwise_step *s) {
  enum { LONG_LINE = 24, FEWEST_PIXELS = 48 };
  const satu_layer *layer = &s->layer;
  const size_t range_lines = satu_ceil_div((size_t)layer->y.out, s->ranges), width = (size_t)layer->x.out;
  const size_t in_line = (size_t)layer->y.stride * (size_t)layer->x.in;
  const size_t line_bytes =
      (s->after ? width * layer->out_channels * layer->out_element : 0) +
      (s->before ? in_line * s->before->pixel_bytes * s->before->x_stride * s->before->y_stride : 0);
  const size_t weights = (s->after ? satu_packed_bytes(&s->after->packing) : 0) +
                         (s->before ? satu_packed_bytes(&s->before->packing) / s->panel_groups : 0);
  // Weights that do not stay in cache are read again for every band.
  const size_t budget = l->cpu->l2_bytes / (weights > l->cpu->l2_bytes / 4 ? 2 : 8);
  const size_t lines =
      satu_max_size(line_bytes > 0 ? budget / line_bytes : range_lines, satu_ceil_div(FEWEST_PIXELS, width));
  s->band_lines = satu_round_up(satu_ceil_div(range_lines, satu_ceil_div(range_lines, lines)), s->packing.phases);
  s->own_rings = s->band_lines < range_lines;
  s->whole_bands = s->before && layer->x.in < LONG_LINE;
  const size_t served = s->whole_bands ? s->band_lines : s->packing.phases;
  s->ring_lines = satu_min_size(satu_window_extent(&layer->y, served), (size_t)layer->y.in);
}

// Returns the size of a thread's scratch.
static size_t depthwise_lay_out_scratch(satu_depthwise_step *s) {
  const satu_layer *layer = &s->layer;
  const satu_window_axis *x = &layer->x;
  const size_t cols =
      satu_min_size(satu_round_up(layer->out_channels, layer->kernels->lanes), layer->kernels->panel_cols);
  const size_t overrun = (size_t)SATU_DEPTHWISE_TILE * (size_t)x->stride * cols * SATU_WORD + SATU_SLACK;
  s->ring_pixels = satu_max_size(satu_window_extent(x, (size_t)x->out), (size_t)x->pad + (size_t)x->in);
  s->ring_bytes = satu_round_up((s->ring_lines + 1) * s->ring_pixels * cols * layer->in_element, SATU_ALIGNMENT);
  s->word_row_bytes = layer->unit == SATU_UNIT_INT8 ? satu_round_up(s->ring_pixels * cols * SATU_WORD, SATU_SLACK) : 0;
  s->words_at = s->ring_bytes * (s->own_rings ? satu_ceil_div(s->panels, s->panel_groups) : 1) + SATU_SLACK;
  s->band_at = satu_round_up(s->words_at + s->packing.word_rows * s->word_row_bytes + overrun, SATU_ALIGNMENT);
  const size_t pixels = s->band_lines * (size_t)x->out;
  const size_t band_bytes = s->after ? pixels * layer->out_channels * layer->out_element + SATU_SLACK : 0;
  const size_t in_lines = satu_min_size(satu_window_extent(&layer->y, s->band_lines), (size_t)layer->y.in);
  s->before_at = s->band_at + satu_round_up(band_bytes, SATU_ALIGNMENT);
  s->after_at = s->before_at + (s->before ? satu_conv_staging_bytes(s->before, in_lines * (size_t)x->in) : 0);
  return s->after_at + (s->after ? satu_conv_staging_bytes(s->after, pixels) : 0);
}

static satu_status depthwise_prepare_neighbour(satu_lowering *l, const satu_layer *layer, satu_conv **result,
                                               satu_error *err) {
  SATU_NEW(l, satu_conv, conv, 1, err);
  *result = conv;
  return satu_prepare_conv(l, layer, conv, err);
}

// Gives the size of the scratch that holds the weights, if they change between runs.
static satu_status depthwise_prepare_weights(satu_lowering *l, satu_depthwise_step *s, size_t *scratch,
                                             satu_error *err) {
  const satu_layer *layer = &s->layer;
  const size_t words = satu_round_up(layer->out_channels, layer->kernels->lanes) * satu_layer_column_words(layer);
  s->packing = satu_plan_depthwise_packing(layer);
  *scratch = layer->constant ? 0 : satu_depthwise_packed_bytes(&s->packing) + words * SATU_WORD;
  if (!layer->constant) return SATU_OK;
  SATU_NEW(l, uint32_t, columns, words, err);
  SATU_TRY(satu_get_depthwise(l, &s->packing, &s->packed, err));
  satu_fill_columns(layer, layer->bias_data, 0, layer->out_channels,
                    (const void *)(s->packed + satu_depthwise_sums_offset(&s->packing)), columns);
  s->columns = columns;
  return SATU_OK;
}

satu_status satu_add_depthwise_step(satu_lowering *l, const satu_layer *before, const satu_layer *layer,
                                    satu_reads *reads, satu_error *err) {
  SATU_NEW(l, satu_depthwise_step, s, 1, err);
  s->layer = *layer;
  s->panels = satu_ceil_div(layer->out_channels, layer->kernels->panel_cols);
  satu_layer after;
  const bool has_after = depthwise_find_after(l, layer, &after);
  const uint64_t cycles =
      satu_layer_cycles(layer) + (before ? satu_layer_cycles(before) : 0) + (has_after ? satu_layer_cycles(&after) : 0);
  const size_t threads = (size_t)satu_threads_for(l, cycles), sharers = satu_ceil_div(threads, layer->batch);
  s->spread = threads > 1;
  s->panel_groups =
      depthwise_splits_panels(s, before, has_after ? &after : NULL, threads) ? satu_min_size(sharers, s->panels) : 1;
  const size_t pieces = satu_long_pieces(cycles / sharers / layer->batch);
  s->ranges = satu_min_size(sharers / s->panel_groups * pieces, (size_t)layer->y.out);
  s->tasks = layer->batch * s->ranges * s->panel_groups;

  if (before) {
    satu_layer joined = *before;
    satu_join_layers(&joined, &s->layer);
    SATU_TRY(depthwise_prepare_neighbour(l, &joined, &s->before, err));
  }
  size_t weight_scratch;
  SATU_TRY(depthwise_prepare_weights(l, s, &weight_scratch, err));
  if (has_after && s->panel_groups == 1) {
    SATU_TRY(satu_take_layer(l, &after, reads, err));
    satu_join_layers(&s->layer, &after);
    SATU_TRY(depthwise_prepare_neighbour(l, &after, &s->after, err));
  }
  depthwise_plan_bands(l, s);

  const satu_epilogue *last = s->after ? &after.epilogue : &layer->epilogue;
  s->to = satu_claim_destination(l, last->value, last->operand);
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, reads, s->to.value, &step, err));
  step->run = satu_run_depthwise_step;
  step->params = s;
  step->scratch_bytes = satu_layer_scratch_bytes(layer) + weight_scratch;
  step->thread_scratch_bytes = depthwise_lay_out_scratch(s);
  step->kernel = before || s->after ? "bands" : "depthwise";
  step->unit = before ? before->unit : layer->unit;
  return SATU_OK;
}
