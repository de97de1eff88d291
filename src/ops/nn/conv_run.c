// The arithmetic of every layer with satu_conv_params: 2-D convolutions of all kinds, and FULLY_CONNECTED.
#include "ops/dot.h"
#include "ops/elements.h"
#include "ops/nn/conv.h"
#include "ops/nn/dynamic_range.h"

#define CONV_BLOCK 16 // Output channels that are summed together.

// Integer sums are unsigned, so that they wrap.
typedef union {
  float real[CONV_BLOCK];
  uint32_t narrow[CONV_BLOCK];
  uint64_t wide[CONV_BLOCK];
} conv_sums;

// One item of the batch.
typedef struct {
  const satu_conv_params *p;
  const void *in, *filter, *bias;
  void *out;
  int32_t input_zero;
  float input_scale;
  size_t first_channel; // Of the block that is being summed.
} conv_item;

// Where element `index` of a fully connected layer's row-major weights is stored.
static size_t conv_shuffled_index(const satu_conv_params *p, size_t index) {
  const size_t depth = (size_t)p->in_channels, row = index / depth, column = index % depth;
  if (p->weights_format == SATU_WEIGHTS_SHUFFLED_16X1) return row / 16 * 16 * depth + column * 16 + row % 16;
  return row / 4 * 4 * depth + column / 16 * 64 + row % 4 * 16 + column % 16;
}

// Adds the product of input `i` and weight `w` to sum `c`. A plain filter has the family's usual type and order.
SATU_SPECIALISED void conv_add_product(satu_family family, bool plain, const conv_item *item, size_t i, size_t w,
                                       conv_sums *restrict sums, size_t c) {
  const satu_conv_params *p = item->p;
  if (!plain && p->weights_format != SATU_WEIGHTS_PLAIN) w = conv_shuffled_index(p, w);
  if (family == SATU_FLOAT32) {
    const bool words = !plain && p->filter_type == SATU_INT16;
    sums->real[c] += ((const float *)item->in)[i] *
                     (words ? (float)((const int16_t *)item->filter)[w] : ((const float *)item->filter)[w]);
    return;
  }
  const satu_type type = plain ? (family == SATU_UINT8 ? SATU_UINT8 : SATU_INT8) : p->filter_type;
  const int32_t weight =
      (type == SATU_INT4 ? satu_read_i4(item->filter, w) : satu_load_narrow(type, item->filter, w)) -
      (family == SATU_UINT8 && !plain ? satu_filter_zero(p, item->first_channel + c) : p->filter_zero);
  const int32_t x =
      satu_load_narrow(family == SATU_DYNAMIC_RANGE ? SATU_INT8 : (satu_type)family, item->in, i) - item->input_zero;
  if (family == SATU_INT16)
    sums->wide[c] += (uint64_t)((int64_t)x * weight);
  else
    sums->narrow[c] += (uint32_t)(x * weight);
}

// The same for `length` inputs and weights from those on.
SATU_SPECIALISED void conv_add_products(satu_family family, bool plain, const conv_item *item, size_t i, size_t w,
                                        size_t length, conv_sums *restrict sums, size_t c) {
  const int8_t *weights = (const int8_t *)item->filter + w;
  const bool symmetric = plain && item->p->filter_zero == 0;
  if (symmetric && (family == SATU_INT8 || family == SATU_DYNAMIC_RANGE))
    sums->narrow[c] += satu_dot_i8(weights, (const int8_t *)item->in + i, item->input_zero, length);
  else if (symmetric && family == SATU_INT16 && item->input_zero == 0)
    sums->wide[c] += satu_dot_i8_i16(weights, (const int16_t *)item->in + i, length);
  else
    for (size_t k = 0; k < length; k++) conv_add_product(family, plain, item, i + k, w + k, sums, c);
}

// Adds what `run` input pixels from `pixel` on give, through the kernel positions from `tap` on, to `count` channels
// from `first` on.
SATU_SPECIALISED void conv_add_taps(satu_family family, bool plain, const conv_item *item, size_t pixel, size_t tap,
                                    size_t run, size_t first, size_t count, conv_sums *restrict sums) {
  const satu_conv_params *p = item->p;
  const size_t channels = (size_t)p->out_channels;
  if (p->depthwise && p->in_channels == p->out_channels) {
    for (size_t c = 0; c < count; c++)
      conv_add_product(family, plain, item, pixel + first + c, tap * channels + first + c, sums, c);
    return;
  }
  const size_t depth = (size_t)(p->in_channels / p->groups), group_size = (size_t)(p->out_channels / p->groups);
  const size_t taps = (size_t)p->y.kernel * (size_t)p->x.kernel;
  for (size_t c = 0; c < count; c++) {
    const size_t channel = first + c, i = pixel + (p->groups == 1 ? 0 : channel / group_size * depth);
    const size_t w = p->depthwise ? tap * channels + channel : (channel * taps + tap) * depth;
    conv_add_products(family, plain, item, i, w, run * depth, sums, c);
  }
}

SATU_SPECIALISED void conv_output(satu_family family, const conv_item *item, const conv_sums *sums, size_t c,
                                  size_t channel, size_t index) {
  const satu_conv_params *p = item->p;
  if (family == SATU_FLOAT32 || family == SATU_DYNAMIC_RANGE) {
    const float sum = family == SATU_FLOAT32
                          ? sums->real[c] * (p->filter_type == SATU_INT16 ? p->channel[channel].filter_scale : 1)
                          : (float)(int32_t)sums->narrow[c] * (item->input_scale * p->channel[channel].filter_scale);
    const float bias = item->bias ? ((const float *)item->bias)[channel] : 0;
    ((float *)item->out)[index] = satu_bound_float(sum + bias, &p->bounds);
    return;
  }
  const bool wide = family == SATU_INT16 && p->wide_sums;
  uint64_t sum = family == SATU_INT16 ? sums->wide[c] : sums->narrow[c];
  if (item->bias) sum += (uint64_t)(wide ? satu_read_i64(item->bias, channel) : satu_read_i32(item->bias, channel));
  const satu_multiplier multiplier = p->channel[channel].multiplier;
  const int64_t scaled = wide ? satu_rescale_wide((int64_t)sum, multiplier) : satu_rescale((int32_t)sum, multiplier);
  satu_store_narrow(p->output_type, item->out, index, satu_bound_stored(scaled + p->output_zero, &p->bounds));
}

SATU_SPECIALISED void conv_pixel(satu_family family, conv_item *item, int32_t y, int32_t x) {
  const satu_conv_params *p = item->p;
  const bool plain = p->weights_format == SATU_WEIGHTS_PLAIN && p->filter_type != SATU_INT4 &&
                     p->filter_type != SATU_INT16 && !(family == SATU_UINT8 && p->channel_zeros);
  const bool adjacent = !p->depthwise && !p->transposed && p->groups == 1 && p->x.dilation == 1;
  const size_t channels = (size_t)p->out_channels, out_pixel = ((size_t)y * (size_t)p->x.out + (size_t)x) * channels;
  for (size_t first = 0; first < channels; first += CONV_BLOCK) {
    const size_t count = satu_min_size(channels - first, CONV_BLOCK);
    conv_sums sums = {.wide = {0}};
    if (family == SATU_UINT8) item->first_channel = first;
    for (int32_t ky = 0; ky < p->y.kernel; ky++) {
      const int32_t in_y = satu_window_source(&p->y, p->transposed, y, ky);
      for (int32_t kx = 0, run; in_y >= 0 && kx < p->x.kernel; kx += run) {
        const int32_t in_x = satu_window_source(&p->x, p->transposed, x, kx);
        run = adjacent && in_x >= 0 ? (int32_t)satu_min(p->x.kernel - kx, p->x.in - in_x) : 1;
        if (in_x < 0) continue;
        const size_t pixel = ((size_t)in_y * (size_t)p->x.in + (size_t)in_x) * (size_t)p->in_channels;
        const size_t tap = (size_t)ky * (size_t)p->x.kernel + (size_t)kx;
        if (plain)
          conv_add_taps(family, true, item, pixel, tap, (size_t)run, first, count, &sums);
        else
          conv_add_taps(family, false, item, pixel, tap, (size_t)run, first, count, &sums);
      }
    }
    for (size_t c = 0; c < count; c++) conv_output(family, item, &sums, c, first + c, out_pixel + first + c);
  }
}

SATU_SPECIALISED void conv_batch(satu_family family, const satu_conv_params *p, const satu_buffers *io) {
  const size_t in_count = (size_t)p->y.in * (size_t)p->x.in * (size_t)p->in_channels;
  const size_t in_bytes = in_count * satu_type_size(family == SATU_DYNAMIC_RANGE ? SATU_FLOAT32 : (satu_type)family);
  const size_t out_bytes =
      (size_t)p->y.out * (size_t)p->x.out * (size_t)p->out_channels * satu_type_size(p->output_type);
  for (size_t n = 0; n < p->batch; n++) {
    conv_item item = {.p = p,
                      .in = (const uint8_t *)io->in[p->input_index] + n * in_bytes,
                      .filter = io->in[1],
                      .bias = p->bias_type == SATU_TYPE_NONE ? NULL : io->in[p->bias_index],
                      .out = (uint8_t *)io->out[0] + n * out_bytes,
                      .input_zero = p->input_zero};
    if (family == SATU_DYNAMIC_RANGE) {
      const satu_row_quant quant = satu_quantize_row(item.in, in_count, p->asymmetric_input, io->scratch);
      item.in = io->scratch;
      item.input_zero = quant.zero;
      item.input_scale = quant.scale;
    }
    for (int32_t y = 0; y < p->y.out; y++)
      for (int32_t x = 0; x < p->x.out; x++) conv_pixel(family, &item, y, x);
  }
}

SATU_SPECIALISED_RUN(satu_conv_run_f32, conv_batch, SATU_FLOAT32)
SATU_SPECIALISED_RUN(satu_conv_run_i8, conv_batch, SATU_INT8)
SATU_SPECIALISED_RUN(satu_conv_run_u8, conv_batch, SATU_UINT8)
SATU_SPECIALISED_RUN(satu_conv_run_i16, conv_batch, SATU_INT16)
SATU_SPECIALISED_RUN(satu_conv_run_hybrid, conv_batch, SATU_DYNAMIC_RANGE)
