// The options and shapes of FULLY_CONNECTED. It runs as a 1x1 convolution.
#include "ops/check.h"
#include "ops/nn/blocks.h"
#include "ops/nn/conv.h"

static satu_status fully_connected_parse(const satu_schema_operator *source, void *options, satu_error *err) {
  satu_fully_connected_options *o = options;
  const int format = satu_field_i8(source->options, 1, SATU_WEIGHTS_PLAIN);
  if (format != SATU_WEIGHTS_PLAIN && format != SATU_WEIGHTS_SHUFFLED_4X16 && format != SATU_WEIGHTS_SHUFFLED_16X1)
    return satu_fail(err, SATU_UNSUPPORTED, "the weights format %d is not implemented", format);
  if (satu_field_vector(source->options, 5, 1).count > 0) // It would change the layer's arithmetic.
    return satu_fail(err, SATU_UNSUPPORTED, "a quant_spec is not implemented");
  o->weights_format = (satu_weights_format)format;
  o->keep_num_dims = satu_field_bool(source->options, 2, false);
  o->asymmetric_input = satu_field_bool(source->options, 3, false);
  o->narrow_sums = satu_type_from_file(satu_field_i8(source->options, 4, 0)) == SATU_INT32;
  return satu_parse_activation(source->options, 0, &o->activation, err);
}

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
                            .wide_sums = !o->narrow_sums,
                            .asymmetric_input = o->asymmetric_input};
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

const satu_op_methods satu_fully_connected = {fully_connected_parse, fully_connected_infer, fully_connected_prepare};
