// The types and the quantization of a layer with a filter and a bias, whatever its geometry.
#include <float.h>

#include "ops/check.h"
#include "ops/nn/conv.h"

satu_multiplier satu_product_multiplier(float a, float b, float out, bool float_product) {
  const float rounded = a * b;
  return satu_multiplier_from((float_product && rounded <= FLT_MAX ? (double)rounded : (double)a * b) / out);
}

// The first channel with another zero point, or the number of scales if there is none.
static size_t layer_other_zero(const satu_operand *filter, int32_t zero_point) {
  size_t c = 0;
  while (c < (size_t)filter->quant.count && satu_zero_point(filter, c) == zero_point) c++;
  return c;
}

static satu_status layer_check_filter_steps(const satu_op_view *op, const satu_conv_params *layer, bool symmetric,
                                            satu_error *err) {
  const satu_operand *filter = &op->in[1];
  SATU_TRY(satu_expect_quantized_along(filter, "the filter", layer->depthwise ? 3 : 0, err));
  const int32_t wanted = symmetric ? 0 : satu_zero_point(filter, 0);
  const size_t other = layer_other_zero(filter, wanted);
  if (other == (size_t)filter->quant.count || (op->family == SATU_UINT8 && layer->weights_format == SATU_WEIGHTS_PLAIN))
    return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "channel %zu of the filter has the zero point %d, but needs %d", other,
                   satu_zero_point(filter, other), wanted);
}

// The largest magnitude among the bias's elements from `first` up to `end`.
static double layer_largest_bias(const satu_operand *bias, size_t first, size_t end) {
  if (!bias->data) return 50; // What LiteRT assumes of any bias.
  double largest = 0;
  for (size_t i = first; i < end; i++) {
    const int64_t value = satu_integer_at(bias, i); // Converted in halves, which a Cortex-M55 does in hardware.
    const double magnitude = __builtin_fabs((int32_t)(value >> 32) * 0x1p32 + (uint32_t)value);
    if (magnitude > largest) largest = magnitude;
  }
  return largest;
}

// The bias is added to the sum as it is stored, so it must count in the sum's steps. A scale that is off is let through
// while the error stays below one step of the output. So any scale will do for zeros, which TensorFlow shares among the
// layers that have no bias.
static satu_status layer_check_bias_scale(const satu_operand *in, const satu_operand *filter, const satu_operand *bias,
                                          const satu_operand *out, satu_error *err) {
  if (bias->quant.count != filter->quant.count) return SATU_OK;
  for (size_t c = 0; c < (size_t)bias->quant.count; c++) {
    const double product = (double)satu_scale(in, 0) * satu_scale(filter, c);
    const double gap = __builtin_fabs(satu_scale(bias, c) - product);
    if (gap <= 0.02 * product) continue;
    const double largest = layer_largest_bias(bias, c, bias->quant.count > 1 ? c + 1 : satu_elements(bias));
    SATU_REQUIRE(gap * largest <= satu_scale(out, 0), err,
                 "the bias has the scale %g, which is not the input's %g times the filter's %g",
                 (double)satu_scale(bias, c), (double)satu_scale(in, 0), (double)satu_scale(filter, c));
  }
  return SATU_OK;
}

static satu_status layer_check_float(satu_op_view *op, const satu_conv_params *layer, satu_error *err) {
  const satu_operand *filter = &op->in[1], *bias = &op->in[layer->bias_index];
  SATU_TRY(satu_expect_types(filter, "the filter",
                             SATU_F32 | SATU_I8 | SATU_U8 | SATU_I4 | (layer->transposed ? 0 : SATU_I16), err));
  if (satu_present(bias)) SATU_TRY(satu_expect_types(bias, "the bias", SATU_F32, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32, err));
  if (filter->type == SATU_FLOAT32) return SATU_OK;
  if (filter->type != SATU_INT16) op->family = SATU_DYNAMIC_RANGE;
  return layer_check_filter_steps(op, layer, filter->type != SATU_UINT8, err);
}

satu_status satu_check_layer(satu_op_view *op, const satu_conv_params *layer, satu_error *err) {
  const satu_operand *in = &op->in[layer->input_index], *filter = &op->in[1], *bias = &op->in[layer->bias_index];
  const satu_operand *out = &op->out[0];
  SATU_TRY(satu_expect_types(in, "the input", SATU_F32 | SATU_I8 | SATU_U8 | SATU_I16, err));
  if (satu_present(bias)) SATU_TRY(satu_expect_elements(bias, "the bias", (size_t)layer->out_channels, err));
  op->family = (satu_family)in->type;
  if (in->type == SATU_FLOAT32) return layer_check_float(op, layer, err);

  const bool dense = op->op->id == SATU_OP_FULLY_CONNECTED, words = in->type == SATU_INT16;
  const uint32_t filters = in->type == SATU_UINT8 ? SATU_U8 : SATU_I8 | SATU_I4 | (words ? SATU_I16 : 0);
  SATU_TRY(satu_expect_types(filter, "the filter", filters, err));
  if (satu_present(bias)) SATU_TRY(satu_expect_types(bias, "the bias", SATU_I32 | (words ? SATU_I64 : 0), err));
  SATU_TRY(satu_expect_types(out, "the output", SATU_SET(in->type) | (dense ? SATU_I16 : 0), err));
  SATU_TRY(satu_expect_quantized(in, "the input", err));
  SATU_TRY(satu_expect_quantized(out, "the output", err));
  SATU_TRY(layer_check_filter_steps(op, layer, false, err));
  return satu_present(bias) ? layer_check_bias_scale(in, filter, bias, out, err) : SATU_OK;
}

satu_status satu_prepare_layer(satu_op_view *op, const satu_conv_params *layer, satu_activation activation,
                               bool float_product, satu_error *err) {
  const satu_operand *in = &op->in[layer->input_index], *filter = &op->in[1], *out = &op->out[0];
  const size_t channels = filter->type == SATU_FLOAT32 ? 0 : (size_t)layer->out_channels;
  const bool channel_zeros = layer_other_zero(filter, satu_zero_point(filter, 0)) < (size_t)filter->quant.count;
  SATU_NEW_PARAMS(satu_conv_params, p, op, (channels << channel_zeros) * sizeof layer->channel[0], err);
  *p = *layer;
  p->channel_zeros = channel_zeros;
  p->bounds = satu_activation_bounds(activation, out);
  p->filter_type = filter->type;
  p->bias_type = op->in[layer->bias_index].type;
  p->output_type = out->type;
  p->wide_sums =
      in->type == SATU_INT16 && (p->bias_type == SATU_TYPE_NONE ? layer->wide_sums : p->bias_type == SATU_INT64);
  p->asymmetric_input = layer->asymmetric_input && op->family == SATU_DYNAMIC_RANGE;

  if (in->type == SATU_FLOAT32) {
    if (filter->type == SATU_UINT8) p->filter_type = SATU_INT8;
    for (size_t c = 0; c < channels; c++) p->channel[c].filter_scale = satu_scale(filter, c);
    if (op->family == SATU_DYNAMIC_RANGE) op->scratch_bytes = satu_elements(in) / p->batch;
    return SATU_OK;
  }
  p->input_zero = satu_zero_point(in, 0);
  p->filter_zero = channel_zeros ? 0 : satu_zero_point(filter, 0);
  for (size_t c = 0; c < channels && channel_zeros; c++)
    p->channel[channels + c].filter_zero = satu_zero_point(filter, c);
  p->output_zero = satu_zero_point(out, 0);
  if (p->weights_format == SATU_WEIGHTS_SHUFFLED_4X16) { // Their top bits are stored flipped.
    p->filter_type = SATU_INT8;
    p->filter_zero -= 128;
  }
  for (size_t c = 0; c < channels; c++)
    p->channel[c].multiplier =
        satu_product_multiplier(satu_scale(in, 0), satu_scale(filter, c), satu_scale(out, 0), float_product);
  return SATU_OK;
}
