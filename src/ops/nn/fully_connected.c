// The options and shapes of FULLY_CONNECTED. It runs as a 1x1 convolution.
#include "ops/check.h"
#include "ops/nn/blocks.h"
#include "ops/nn/conv.h"
#include "ops/work.h"

static satu_status fully_connected_check(void *options, satu_error *err) {
  const satu_fully_connected_options *o = options;
  const satu_weights_format format = o->weights_format;
  if (format != SATU_WEIGHTS_PLAIN && format != SATU_WEIGHTS_SHUFFLED_4X16 && format != SATU_WEIGHTS_SHUFFLED_16X1)
    return satu_fail(err, SATU_UNSUPPORTED, "the weights format %d is not implemented", (int)format);
  if (o->quant_spec.count == 0) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "a quant_spec is not implemented"); // It would change the arithmetic.
}

static const satu_option fully_connected_fields[] = {
    SATU_CLAMP_FIELD(satu_fully_connected_options, 0),
    SATU_FIELD(satu_fully_connected_options, weights_format, INT8, 1, "weights_format"),
    SATU_FIELD(satu_fully_connected_options, keep_num_dims, BOOL, 2, "keep_num_dims"),
    SATU_FIELD(satu_fully_connected_options, asymmetric_input, BOOL, 3, "asymmetric_quantize_inputs"),
    SATU_FIELD(satu_fully_connected_options, bias_type, TYPE, 4, "quantized_bias_type"),
    SATU_FIELD(satu_fully_connected_options, quant_spec, BYTES, 5, "quant_spec"),
};
static const satu_options_layout fully_connected_layout =
    SATU_LAYOUT(table, satu_fully_connected_options, fully_connected_fields, fully_connected_check);

static satu_conv_params fully_connected_geometry(const satu_op_view *op) {
  const satu_fully_connected_options *o = op->options;
  const satu_operand *weights = &op->in[1];
  const satu_window_axis pixel = {.in = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1};
  return (satu_conv_params){.batch = satu_elements(&op->in[0]) / (size_t)weights->dim[1],
                            .in_channels = (int32_t)weights->dim[1],
                            .out_channels = (int32_t)weights->dim[0],
                            .groups = 1,
                            .y = pixel,
                            .x = pixel,
                            .weights_format = o->weights_format,
                            .bias_index = 2,
                            .wide_sums = o->bias_type != SATU_INT32,
                            .asymmetric_input = true}; // Whatever the option says: see dynamic_range.h.
}

static satu_status fully_connected_check_shuffled(const satu_op_view *op, satu_weights_format format, satu_error *err) {
  const satu_operand *weights = &op->in[1];
  const bool bytes = format == SATU_WEIGHTS_SHUFFLED_4X16;
  const int rows = bytes ? 4 : 16, columns = bytes ? 16 : 1;
  SATU_TRY(satu_expect_types(&op->in[0], "the input of shuffled weights", bytes ? SATU_U8 : SATU_F32, err));
  SATU_TRY(satu_expect_types(weights, "the shuffled filter", SATU_SET(op->in[0].type), err));
  SATU_REQUIRE((int32_t)weights->dim[0] % rows == 0 && (int32_t)weights->dim[1] % columns == 0, err,
               "a filter of shape %s cannot be shuffled in blocks of %dx%d", satu_shape_text(weights).text, rows,
               columns);
  return SATU_OK;
}

static satu_status fully_connected_infer(satu_op_view *op, satu_error *err) {
  const satu_fully_connected_options *o = op->options;
  const satu_operand *in = &op->in[0], *weights = &op->in[1];
  SATU_TRY(satu_expect_rank(in, "the input", 1, SATU_MAX_RANK, err));
  SATU_TRY(satu_expect_rank(weights, "the filter", 2, 2, err));
  const int64_t depth = weights->dim[1];
  SATU_REQUIRE(depth > 0 && (o->keep_num_dims ? satu_last_dim(in) == depth : satu_elements(in) % (size_t)depth == 0),
               err, "a filter of shape %s does not suit an input of shape %s", satu_shape_text(weights).text,
               satu_shape_text(in).text);
  if (o->weights_format != SATU_WEIGHTS_PLAIN) SATU_TRY(fully_connected_check_shuffled(op, o->weights_format, err));
  const satu_conv_params layer = fully_connected_geometry(op);
  SATU_TRY(satu_is_block_layer(op) ? satu_check_block_layer(op, err) : satu_check_layer(op, &layer, err));

  // A second output is working memory for LiteRT's shuffled kernel, which satu leaves empty.
  if (op->out_count > 1) SATU_TRY(satu_set_shape(&op->out[1], 1, (int64_t[]){0}, err));
  int64_t dims[SATU_MAX_RANK] = {(int64_t)layer.batch};
  const int rank = o->keep_num_dims ? in->rank : 2;
  if (o->keep_num_dims) memcpy(dims, in->dim, sizeof dims);
  dims[rank - 1] = layer.out_channels;
  return satu_set_shape(&op->out[0], rank, dims, err);
}

static satu_status fully_connected_prepare(satu_op_view *op, satu_error *err) {
  const satu_fully_connected_options *o = op->options;
  if (satu_is_block_layer(op)) return satu_prepare_block_layer(op, o->activation, err);
  const satu_conv_params layer = fully_connected_geometry(op);
  return satu_prepare_layer(op, &layer, o->activation, op->in[1].quant.count == 1, err);
}

const satu_op_methods satu_fully_connected = {.options = &fully_connected_layout,
                                              .infer = fully_connected_infer,
                                              .prepare = fully_connected_prepare,
                                              SATU_ON_HOSTS(.multiply_adds = satu_layer_multiply_adds)};
