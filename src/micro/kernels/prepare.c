// Which nodes the microcontroller kernels take, and their parameters.
#include "micro/kernels/layer.h"
#include "ops/binary/binary.h"
#include "ops/nn/conv.h"

#define MCU_MOST_BYTES (1 << 30)
#define MCU_MOST_TRANSPOSED 4096 // Weights that are worth a copy in scratch.

static int32_t mcu_dim(const satu_operand *x, int axis) { return (int32_t)x->dim[axis]; }

// Of the type, not empty, and not vast.
static bool mcu_fits(const satu_operand *x, satu_type type) {
  return x->type == type && satu_elements(x) - 1 < (size_t)(MCU_MOST_BYTES / satu_micro_value_size(type));
}

// The positions that a window may touch, padding included, or 0 if they are too many.
static int32_t mcu_extent(const satu_window_axis *axis) {
  const int64_t extent = (int64_t)axis->out * axis->stride + (int64_t)axis->kernel * axis->dilation + axis->in;
  return extent < MCU_MOST_BYTES / 2 ? (int32_t)extent : 0;
}

static int32_t mcu_positive(int32_t x) { return x > 0 ? x : 0; }

// `tile` pixels are read before any of them is written. Both the end of a pixel's output and the start of its window
// are linear in its position, so the output is furthest ahead at a corner.
static void mcu_find_lead(satu_micro_window *w, int32_t tile, size_t *in_place_bytes) {
  const int32_t in_row = w->x.in * w->in_pixel, out_row = w->x.out * w->out_pixel;
  const int32_t in_bytes = w->y.in * in_row, out_bytes = w->y.out * out_row;
  if (w->batch > 1 || (w->x.out - 1) * w->x.stride > w->x.in || out_bytes > MCU_MOST_BYTES / 8) return;
  const int32_t lead = tile * w->out_pixel + w->y.pad * in_row + w->x.pad * w->in_pixel +
                       (w->y.out - 1) * mcu_positive(out_row - w->y.stride * in_row) +
                       (w->x.out - 1) * mcu_positive(w->out_pixel - w->x.stride * w->in_pixel);
  w->lead = (SATU_MICRO_LEAST_LEAD + mcu_positive(lead - SATU_MICRO_LEAST_LEAD) + 3) & ~3;
  if (w->lead < out_bytes) *in_place_bytes = satu_max_size((size_t)w->lead + (size_t)in_bytes, (size_t)out_bytes);
}

static bool mcu_find_window(const satu_op_view *op, int32_t height, int32_t width, satu_micro_window *w) {
  const satu_window_options *o = SATU_OPTIONS(op, satu_window_options);
  const satu_operand *in = &op->in[0];
  if (!mcu_fits(in, in->type) || !mcu_fits(&op->out[0], in->type)) return false;
  w->batch = mcu_dim(in, 0);
  w->in_pixel = mcu_dim(in, 3) * satu_micro_value_size(in->type);
  w->out_pixel = mcu_dim(&op->out[0], 3) * satu_micro_value_size(in->type);
  w->lead = 0;
  if (satu_window_over(&o->y, o->padding, in->dim[1], height, &w->y, NULL) != SATU_OK ||
      satu_window_over(&o->x, o->padding, in->dim[2], width, &w->x, NULL) != SATU_OK)
    return false;
  const int32_t rows = mcu_extent(&w->y), columns = mcu_extent(&w->x);
  return rows > 0 && columns > 0 && MCU_MOST_BYTES / 2 / rows / columns >= w->in_pixel;
}

// Only uint8 weights may have a zero point, and then one for all channels.
static bool mcu_takes_filter(const satu_op_view *op) {
  const satu_operand *filter = &op->in[1];
  const satu_type type = op->in[0].type;
  const int32_t zero_point = type == SATU_UINT8 ? satu_zero_point(filter, 0) : 0;
  for (int32_t c = 0; c < (type == SATU_UINT8 ? filter->quant.count : 1); c++)
    if (satu_zero_point(filter, (size_t)c) != zero_point) return false;
  return mcu_fits(&op->in[0], type) && mcu_fits(filter, type == SATU_INT16 ? SATU_INT8 : type) &&
         mcu_fits(&op->out[0], type);
}

static void mcu_find_multipliers(const satu_op_view *op, bool float_product, satu_micro_layer *layer) {
  const size_t count = satu_micro_multipliers(layer);
  int32_t *mantissas = (int32_t *)(layer + 1);
  int8_t *shifts = (int8_t *)(mantissas + count);
  for (size_t c = 0; c < count; c++) {
    const satu_multiplier m = satu_product_multiplier(satu_scale(&op->in[0], 0), satu_scale(&op->in[1], c),
                                                      satu_scale(&op->out[0], 0), float_product);
    mantissas[c] = m.mantissa == 0 ? 1 << 30 : m.mantissa;
    shifts[c] = (int8_t)(m.mantissa == 0 ? -32 : m.shift);
    if (shifts[c] >= 0) layer->flags |= SATU_MICRO_LEFT_SHIFTS;
  }
}

// Allocates the parameters, of which `head_bytes` come before the layer. An int64 bias gets room for a narrower copy.
static satu_status mcu_prepare_layer(satu_op_view *op, const void *head, size_t head_bytes, int32_t channels,
                                     satu_error *err) {
  const satu_operand *in = &op->in[0], *filter = &op->in[1], *out = &op->out[0];
  const satu_bounds bounds = satu_activation_bounds(satu_fused_activation(op->options), out);
  const bool dense = op->op->id == SATU_OP_FULLY_CONNECTED, real = in->type == SATU_FLOAT32;
  const bool one_scale = real || (dense && filter->quant.count == 1);
  const bool own_bias = !satu_present(&op->in[2]) || op->in[2].type == SATU_INT64;
  const satu_micro_layer fixed = {.channels = channels,
                                  .depth = (int32_t)satu_elements(filter) / channels,
                                  .low = (int16_t)bounds.stored_low,
                                  .high = (int16_t)bounds.stored_high,
                                  .input_zero = real ? 0 : (uint8_t)satu_zero_point(in, 0),
                                  .output_zero = (uint8_t)satu_zero_point(out, 0),
                                  .filter_zero = (uint8_t)satu_zero_point(filter, 0),
                                  .flags =
                                      (one_scale ? SATU_MICRO_ONE_SCALE : 0) | (own_bias ? SATU_MICRO_OWN_BIAS : 0)};
  const size_t words = satu_micro_multiplier_words(&fixed) + (own_bias ? (size_t)channels : 0);
  uint8_t *params = satu_op_params(op, head_bytes + sizeof fixed + words * 4);
  if (!params) return satu_no_memory(err);
  memcpy(params, head, head_bytes);
  satu_micro_layer *layer = (satu_micro_layer *)(params + head_bytes);
  *layer = fixed;
  if (real)
    memcpy(layer + 1, (const float[]){bounds.low, bounds.high}, 2 * sizeof(float));
  else
    mcu_find_multipliers(op, dense ? one_scale : in->type == SATU_UINT8, layer);
  return SATU_OK;
}

size_t satu_micro_conv_scratch(const satu_micro_conv *p, satu_type type) {
  const size_t depth = 4 * satu_micro_words((size_t)p->layer.depth), size = (size_t)satu_micro_value_size(type);
  const size_t patch = satu_micro_is_pointwise(&p->window) ? 0 : depth * size;
  if (p->window.y.out * p->window.x.out < SATU_MICRO_TILE) return patch;
  const size_t staged = type == SATU_FLOAT32 ? 0 : depth * sizeof(int16_t) * SATU_MICRO_TILE;
  const size_t folded =
      p->layer.flags & SATU_MICRO_FOLDED || size > 1 ? 0 : sizeof(int32_t) * (size_t)p->layer.channels;
  return satu_max_size(staged + patch, folded + SATU_MICRO_TILE * patch);
}

satu_status satu_micro_conv_prepare(satu_op_view *op, size_t *in_place_bytes, satu_error *err) {
  const satu_operand *filter = &op->in[1];
  satu_micro_window w;
  if (!mcu_takes_filter(op) || !mcu_find_window(op, mcu_dim(filter, 1), mcu_dim(filter, 2), &w) ||
      mcu_dim(filter, 3) != mcu_dim(&op->in[0], 3) || satu_elements(filter) > MCU_MOST_BYTES / 16)
    return SATU_UNSUPPORTED;
  mcu_find_lead(&w, SATU_MICRO_TILE, in_place_bytes);
  SATU_TRY(mcu_prepare_layer(op, &w, sizeof w, mcu_dim(filter, 0), err));
  op->scratch_bytes = satu_micro_conv_scratch(op->params, op->in[0].type);
  return SATU_OK;
}

satu_status satu_micro_depthwise_prepare(satu_op_view *op, size_t *in_place_bytes, satu_error *err) {
  const satu_operand *filter = &op->in[1];
  satu_micro_window w;
  if (!mcu_takes_filter(op) || !mcu_find_window(op, mcu_dim(filter, 1), mcu_dim(filter, 2), &w))
    return SATU_UNSUPPORTED;
  const int32_t channels = mcu_dim(filter, 3);
  const bool one_input = mcu_dim(&op->in[0], 3) == 1 && satu_elements(filter) <= MCU_MOST_TRANSPOSED;
  // Channels that the tuned loop leaves are done after it, over a whole row.
  mcu_find_lead(&w, one_input ? SATU_MICRO_TILE : channels % 8 == 0 ? 1 : w.x.out, in_place_bytes);
  SATU_TRY(mcu_prepare_layer(op, &w, sizeof w, channels, err));
  if (!one_input) return SATU_OK;
  satu_micro_conv *p = op->params;
  p->layer.flags |= SATU_MICRO_ONE_INPUT;
  op->scratch_bytes =
      4 * satu_micro_weight_words(&p->layer, op->in[0].type) + satu_micro_conv_scratch(p, op->in[0].type);
  return SATU_OK;
}

satu_status satu_micro_dense_prepare(satu_op_view *op, size_t *in_place_bytes, satu_error *err) {
  if (!mcu_takes_filter(op) || SATU_OPTIONS(op, satu_fully_connected_options)->weights_format != SATU_WEIGHTS_PLAIN)
    return SATU_UNSUPPORTED;
  const int32_t channels = mcu_dim(&op->in[1], 0), batch = (int32_t)satu_elements(&op->out[0]) / channels;
  return mcu_prepare_layer(op, &batch, sizeof batch, channels, err);
}

satu_status satu_micro_max_pool_prepare(satu_op_view *op, size_t *in_place_bytes, satu_error *err) {
  const satu_window_options *o = SATU_OPTIONS(op, satu_window_options);
  satu_micro_window w;
  if (!mcu_find_window(op, o->y.kernel, o->x.kernel, &w) || w.y.kernel * w.x.kernel > INT32_MAX / 256)
    return SATU_UNSUPPORTED;
  mcu_find_lead(&w, 1, in_place_bytes);
  const satu_bounds bounds = satu_activation_bounds(o->activation, &op->out[0]);
  satu_micro_pool *p = satu_op_params(op, sizeof *p);
  if (!p) return satu_no_memory(err);
  *p = (satu_micro_pool){.window = w, .low = bounds.stored_low, .high = bounds.stored_high};
  return SATU_OK;
}

satu_status satu_micro_average_pool_prepare(satu_op_view *op, size_t *in_place_bytes, satu_error *err) {
  SATU_TRY(satu_micro_max_pool_prepare(op, in_place_bytes, err));
  op->scratch_bytes = sizeof(int32_t) * (size_t)mcu_dim(&op->in[0], 3);
  return SATU_OK;
}

// The input with the larger scale is halved exactly. Where the other's multiplier is 1/2 too, it is doubled and takes
// 1/4, so that every shift is to the right.
satu_status satu_micro_add_prepare(satu_op_view *op, size_t *in_place_bytes, satu_error *err) {
  const int a_index = satu_scale(&op->in[1], 0) > satu_scale(&op->in[0], 0);
  const satu_operand *a = &op->in[a_index], *b = &op->in[1 - a_index], *out = &op->out[0];
  const size_t count = satu_elements(out);
  if (!mcu_fits(out, SATU_INT8) || out->quant.count == 0 || satu_elements(a) != count || satu_elements(b) != count)
    return SATU_UNSUPPORTED;
  const double common = 2 * (double)satu_scale(a, 0);
  const satu_multiplier finer = satu_multiplier_from(satu_scale(b, 0) / common);
  const satu_multiplier multiplier = satu_multiplier_from(common / (1 << 20) / satu_scale(out, 0));
  if (finer.mantissa == 0 || multiplier.mantissa == 0 || multiplier.shift >= 0) return SATU_UNSUPPORTED;
  const satu_bounds bounds = satu_activation_bounds(SATU_OPTIONS(op, satu_binary_options)->activation, out);
  const int half = finer.shift == 0;
  satu_micro_add *p = satu_op_params(op, sizeof *p);
  if (!p) return satu_no_memory(err);
  *p = (satu_micro_add){.a_zero = satu_zero_point(a, 0),
                        .b_zero = satu_zero_point(b, 0),
                        .b_left_shift = 20 + half,
                        .b_multiplier = {finer.mantissa, finer.shift - half},
                        .multiplier = multiplier,
                        .output_zero = satu_zero_point(out, 0),
                        .low = bounds.stored_low,
                        .high = bounds.stored_high,
                        .a_index = a_index,
                        .count = (int32_t)count};
  return SATU_OK;
}
