// The options and shapes of CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV and MediaPipe's Convolution2DTransposeBias.
#include "ops/nn/conv.h"

#include "ops/check.h"
#include "ops/describe.h"
#include "ops/work.h"

static const satu_option conv_fields[] = {
    SATU_WINDOW_FIELDS,
    SATU_CLAMP_FIELD(satu_window_options, 3),
    SATU_FIELD_OR(satu_window_options, x.dilation, INT32, 4, "dilation_w_factor", 1),
    SATU_FIELD_OR(satu_window_options, y.dilation, INT32, 5, "dilation_h_factor", 1),
    SATU_FIELD(satu_window_options, bias_type, TYPE, 6, "quantized_bias_type"),
};
const satu_options_layout satu_conv_layout = SATU_LAYOUT(table, satu_window_options, conv_fields, NULL);

static const satu_option depthwise_fields[] = {
    SATU_WINDOW_FIELDS,
    SATU_FIELD(satu_window_options, depth_multiplier, INT32, 3, "depth_multiplier"),
    SATU_CLAMP_FIELD(satu_window_options, 4),
    SATU_FIELD_OR(satu_window_options, x.dilation, INT32, 5, "dilation_w_factor", 1),
    SATU_FIELD_OR(satu_window_options, y.dilation, INT32, 6, "dilation_h_factor", 1),
};
static const satu_options_layout depthwise_layout = SATU_LAYOUT(table, satu_window_options, depthwise_fields, NULL);

static const satu_option transpose_conv_fields[] = {
    SATU_WINDOW_FIELDS,
    SATU_UNDILATED_FIELDS,
    SATU_CLAMP_FIELD(satu_window_options, 3),
    SATU_FIELD(satu_window_options, bias_type, TYPE, 4, "quantized_bias_type"),
};
static const satu_options_layout transpose_conv_layout =
    SATU_LAYOUT(table, satu_window_options, transpose_conv_fields, NULL);

static const satu_option transpose_bias_fields[] = {
    SATU_WINDOW_FIELDS,
    SATU_UNDILATED_FIELDS,
};
static const satu_options_layout transpose_bias_layout =
    SATU_LAYOUT(struct, satu_window_options, transpose_bias_fields, NULL);

static satu_status conv_find_groups(const satu_operand *in, const satu_operand *filter, satu_conv_params *layer,
                                    satu_error *err) {
  const int32_t depth = (int32_t)in->dim[3], group_depth = layer->depthwise ? 1 : (int32_t)filter->dim[3];
  layer->in_channels = depth;
  layer->out_channels = (int32_t)filter->dim[layer->depthwise ? 3 : 0];
  layer->groups = group_depth > 0 && depth % group_depth == 0 ? depth / group_depth : 0;
  SATU_REQUIRE(layer->groups > 0 && layer->out_channels % layer->groups == 0 &&
                   (!layer->depthwise || filter->dim[0] == 1) && (!layer->transposed || layer->groups == 1),
               err, "a filter of shape %s does not suit an input of %lld channels", satu_shape_text(filter).text,
               (long long)depth);
  return SATU_OK;
}

static satu_status transpose_conv_windows(const satu_op_view *op, satu_conv_params *layer, satu_error *err) {
  const satu_window_options *o = op->options;
  const satu_operand *filter = &op->in[1], *in = &op->in[2];
  satu_operand out = {0};
  SATU_TRY(satu_shape_from_values(&op->in[0], &out, err));
  SATU_TRY(
      satu_expect_shape(&out, "the output", 4, (int64_t[]){in->dim[0], out.dim[1], out.dim[2], filter->dim[0]}, err));
  SATU_TRY(satu_window_onto(&o->y, o->padding, in->dim[1], filter->dim[1], out.dim[1], &layer->y, err));
  return satu_window_onto(&o->x, o->padding, in->dim[2], filter->dim[2], out.dim[2], &layer->x, err);
}

// MediaPipe's form has no output shape. SAME trims the padding that a forward convolution of the input would add.
static satu_status transpose_bias_window(const satu_window_axis_options *options, satu_padding padding, int64_t in,
                                         int64_t kernel, satu_window_axis *axis, satu_error *err) {
  SATU_REQUIRE(options->stride > 0, err, "stride %d is not positive", options->stride);
  const int64_t size = in + options->extra_before + options->extra_after;
  const int64_t rest = (ptrdiff_t)(size - 1) % options->stride;
  const int64_t trimmed = padding == SATU_PADDING_SAME ? satu_max(kernel - rest - 1, 0) : 0;
  const int64_t out = size == 0 ? 0 : options->stride * (size - 1) + kernel - trimmed;
  SATU_TRY(satu_window_onto(options, SATU_PADDING_VALID, in, kernel, out, axis, err));
  axis->pad = (int32_t)(trimmed / 2 - (int64_t)options->extra_before * options->stride);
  return SATU_OK;
}

static satu_status conv_geometry(const satu_op_view *op, satu_conv_params *layer, satu_error *err) {
  const satu_window_options *o = op->options;
  const bool shape_given = op->op->id == SATU_OP_TRANSPOSE_CONV;
  *layer = (satu_conv_params){.input_index = shape_given ? 2 : 0,
                              .bias_index = shape_given ? 3 : 2,
                              .depthwise = op->op->id == SATU_OP_DEPTHWISE_CONV_2D,
                              .transposed = shape_given || op->op->id == SATU_OP_CONVOLUTION_2D_TRANSPOSE_BIAS,
                              .wide_sums = o->bias_type != SATU_INT32};
  const satu_operand *in = &op->in[layer->input_index], *filter = &op->in[1];
  SATU_TRY(satu_expect_rank(in, "the input", 4, 4, err));
  SATU_TRY(satu_expect_rank(filter, "the filter", 4, 4, err));
  SATU_TRY(conv_find_groups(in, filter, layer, err));
  layer->batch = (size_t)in->dim[0];
  if (shape_given) return transpose_conv_windows(op, layer, err);
  if (layer->transposed) {
    SATU_TRY(transpose_bias_window(&o->y, o->padding, in->dim[1], filter->dim[1], &layer->y, err));
    return transpose_bias_window(&o->x, o->padding, in->dim[2], filter->dim[2], &layer->x, err);
  }
  SATU_TRY(satu_window_over(&o->y, o->padding, in->dim[1], filter->dim[1], &layer->y, err));
  return satu_window_over(&o->x, o->padding, in->dim[2], filter->dim[2], &layer->x, err);
}

satu_status satu_conv_infer(satu_op_view *op, satu_error *err) {
  satu_conv_params layer;
  SATU_TRY(conv_geometry(op, &layer, err));
  SATU_TRY(satu_check_layer(op, &layer, err));
  return satu_set_shape(&op->out[0], 4, (int64_t[]){(int64_t)layer.batch, layer.y.out, layer.x.out, layer.out_channels},
                        err);
}

// LiteRT quantizes the input symmetrically only for a plain convolution whose channels all have the same scale.
static bool conv_input_is_asymmetric(const satu_conv_params *layer, const satu_operand *filter) {
  for (size_t c = 1; c < (size_t)filter->quant.count; c++)
    if (satu_scale(filter, c) != satu_scale(filter, 0)) return true;
  return layer->depthwise || layer->transposed || layer->groups > 1;
}

satu_status satu_conv_prepare(satu_op_view *op, satu_error *err) {
  const satu_window_options *o = op->options;
  satu_conv_params layer;
  SATU_TRY(conv_geometry(op, &layer, err));
  layer.asymmetric_input = conv_input_is_asymmetric(&layer, &op->in[1]);
  return satu_prepare_layer(op, &layer, o->activation, op->family == SATU_UINT8, err);
}

#if SATU_ON_HOST
static void conv_describe(const satu_op_view *op, satu_description *description) {
  const satu_conv_params *p = op->params;
  satu_describe_window(description, &p->y, &p->x);
  satu_describe(description, "groups", p->groups);
}

// Each position of the input takes every weight once.
static uint64_t transpose_conv_multiply_adds(const satu_op_view *op) {
  return satu_dims_product(&op->in[2], 0, op->in[2].rank - 1) * satu_elements(&op->in[1]);
}

static double transpose_conv_work(const satu_op_view *op) {
  return satu_transposed_work(&op->in[2], &op->in[1], op->out);
}

static double transpose_bias_work(const satu_op_view *op) {
  return satu_transposed_work(&op->in[0], &op->in[1], op->out);
}
#endif

const satu_op_methods satu_conv_2d = {
    .options = &satu_conv_layout,
    .infer = satu_conv_infer,
    .prepare = satu_conv_prepare,
    SATU_ON_HOSTS(.multiply_adds = satu_layer_multiply_adds, .describe = conv_describe)};
const satu_op_methods satu_depthwise_conv_2d = {
    .options = &depthwise_layout,
    .infer = satu_conv_infer,
    .prepare = satu_conv_prepare,
    SATU_ON_HOSTS(.multiply_adds = satu_layer_multiply_adds, .describe = conv_describe)};
const satu_op_methods satu_transpose_conv = {.options = &transpose_conv_layout,
                                             .infer = satu_conv_infer,
                                             .prepare = satu_conv_prepare,
                                             SATU_ON_HOSTS(.multiply_adds = transpose_conv_multiply_adds,
                                                           .work = transpose_conv_work, .describe = conv_describe)};
const satu_op_methods satu_convolution_2d_transpose_bias = {
    .options = &transpose_bias_layout,
    .infer = satu_conv_infer,
    .prepare = satu_conv_prepare,
    SATU_ON_HOSTS(.work = transpose_bias_work, .describe = conv_describe)};
