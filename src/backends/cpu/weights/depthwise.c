#include "backends/cpu/weights/depthwise.h"

static int32_t depthwise_weight(const satu_filter *f, const void *data, size_t at, size_t channel) {
  return satu_filter_integer(f, data, (ptrdiff_t)at) - satu_column_zero(f, channel);
}

static size_t depthwise_count_parts(const satu_layer *layer) {
  const satu_filter *f = &layer->filter;
  int64_t low = satu_type_min(f->type) - (f->zeros ? UINT8_MAX : f->zero), high = satu_type_max(f->type) - f->zero;
  if (layer->filter_data && (f->zero != 0 || f->type == SATU_UINT8)) {
    low = high = 0;
    for (size_t i = 0; i < f->height * f->width * layer->out_channels; i++) {
      const int32_t weight = depthwise_weight(f, layer->filter_data, i, i % layer->out_channels);
      low = satu_min(low, weight);
      high = satu_max(high, weight);
    }
  }
  return (size_t)satu_max(satu_max((127 - low) / 128, (high + 126) / 127), 1);
}

satu_depthwise_packing satu_plan_depthwise_packing(const satu_layer *layer) {
  const size_t lines = layer->unit == SATU_UNIT_INT8 ? layer->kernels->word_integers : 1;
  satu_depthwise_packing p = {.layer = layer,
                              .lines_per_word = lines,
                              .word_rows = satu_ceil_div(layer->filter.height, lines),
                              .phases = 1,
                              .parts = 1};
  if (layer->y.dilation == 1 && layer->y.out > 1)
    p.phases += (p.word_rows * lines - layer->filter.height) / (size_t)layer->y.stride;
  if (lines == 4) p.parts = depthwise_count_parts(layer);
  return p;
}

// Puts one position of the filter, for `count` channels, into line `line` of the word rows at `words`.
static void depthwise_place(const satu_depthwise_packing *p, const void *filter, ptrdiff_t at, size_t count,
                            size_t line, uint32_t *words) {
  const satu_filter *f = &p->layer->filter;
  const size_t row_words = f->width * p->layer->kernels->lanes, bits = 32 / p->lines_per_word;
  words += line / p->lines_per_word * row_words;
  if (p->lines_per_word == 1) {
    memcpy(words, (const float *)filter + at, count * sizeof(float));
    return;
  }
  const size_t shift = line % p->lines_per_word * bits;
  const int32_t largest = (1 << (bits - 1)) - 1;
  for (size_t i = 0, channel = (size_t)at % p->layer->out_channels; i < count; i++) {
    int32_t rest = depthwise_weight(f, filter, (size_t)at + i, channel + i);
    for (size_t part = 0; part < p->parts; part++) {
      const int32_t piece = (int32_t)satu_clamp(rest, -largest - 1, largest);
      words[part * p->word_rows * row_words + i] |= ((uint32_t)piece & ((1U << bits) - 1)) << shift;
      rest -= piece;
    }
  }
}

void satu_pack_depthwise(const satu_depthwise_packing *p, const void *filter, uint8_t *packed) {
  const satu_layer *layer = p->layer;
  const satu_filter *f = &layer->filter;
  const size_t lanes = layer->kernels->lanes, channels = layer->out_channels;
  uint32_t *words = memset(packed, 0, satu_depthwise_packed_bytes(p));
  for (size_t panel = 0; panel < channels; panel += layer->kernels->panel_cols)
    for (size_t phase = 0; phase < p->phases; phase++)
      for (size_t c = panel; c < satu_min_size(panel + layer->kernels->panel_cols, channels); c += lanes) {
        for (size_t y = 0; y < f->height; y++)
          for (size_t x = 0; x < f->width; x++)
            depthwise_place(p, filter, (ptrdiff_t)((y * f->width + x) * channels + c),
                            satu_min_size(channels - c, lanes), y + phase * (size_t)layer->y.stride, words + x * lanes);
        words += satu_depthwise_words(p) * lanes;
      }
  int32_t *sums = (int32_t *)words;
  for (size_t tap = 0; layer->unit == SATU_UNIT_INT8 && tap < f->height * f->width; tap++)
    for (size_t c = 0; c < channels; c++) sums[c] += depthwise_weight(f, filter, tap * channels + c, c);
}

static void depthwise_pack_constant(const void *context, uint8_t *packed, uint8_t *workspace) {
  const satu_depthwise_packing *p = context;
  satu_pack_depthwise(p, p->layer->filter_data, packed);
}

satu_status satu_get_depthwise(satu_lowering *l, const satu_depthwise_packing *p, const uint8_t **packed,
                               satu_error *err) {
  const satu_layer *layer = p->layer;
  const int64_t details[4] = {layer->unit, (int64_t)p->phases, layer->y.stride, (int64_t)layer->out_channels};
  const satu_weight_request request = {
      .key = satu_filter_key(&layer->filter, layer->filter_data, SATU_LAYOUT_DEPTHWISE, details),
      .bytes = satu_depthwise_packed_bytes(p),
      .work = 0,
      .pack = depthwise_pack_constant,
      .context = p};
  return satu_get_packed(l, layer->filter_value, &request, packed, err);
}

static size_t depthwise_pixel_bytes(const satu_layer *layer) {
  const size_t taps = layer->filter.height * layer->filter.width;
  return (taps + 1) * satu_round_up(layer->out_channels, layer->kernels->lanes) * SATU_WORD;
}

static void depthwise_pack_pixel(const void *context, uint8_t *packed, uint8_t *workspace) {
  const satu_layer *layer = context;
  const satu_filter *f = &layer->filter;
  const size_t taps = f->height * f->width, channels = layer->out_channels, panel_cols = layer->kernels->panel_cols;
  const size_t padded = satu_round_up(channels, layer->kernels->lanes);
  uint32_t *words = memset(packed, 0, depthwise_pixel_bytes(layer));
  for (size_t c = 0; c < channels; c++) {
    const size_t panel = c - c % panel_cols, width = satu_min_size(padded - panel, panel_cols);
    for (size_t tap = 0; tap < taps; tap++) {
      const size_t at = tap * channels + c;
      const uint32_t word = layer->unit == SATU_UNIT_INT8 ? (uint32_t)depthwise_weight(f, layer->filter_data, at, c)
                                                          : satu_read_u32(layer->filter_data, at);
      words[panel * taps + tap * width + c - panel] = word;
      words[taps * padded + c] += word;
    }
  }
}

satu_status satu_get_pixel_weights(satu_lowering *l, const satu_layer *layer, const uint32_t **weights,
                                   satu_error *err) {
  const int64_t details[4] = {layer->unit, (int64_t)layer->out_channels};
  const satu_weight_request request = {
      .key = satu_filter_key(&layer->filter, layer->filter_data, SATU_LAYOUT_PIXEL, details),
      .bytes = depthwise_pixel_bytes(layer),
      .work = 0,
      .pack = depthwise_pack_pixel,
      .context = layer};
  const uint8_t *packed;
  SATU_TRY(satu_get_packed(l, layer->filter_value, &request, &packed, err));
  *weights = (const void *)packed;
  return SATU_OK;
}
