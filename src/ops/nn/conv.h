// The parameters of CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV and FULLY_CONNECTED, which tuned kernels share.
#ifndef SATU_OPS_NN_CONV_H
#define SATU_OPS_NN_CONV_H

#include "ops/nn/window.h"

typedef enum {
  SATU_WEIGHTS_PLAIN,
  SATU_WEIGHTS_SHUFFLED_4X16,       // Blocks of 4 outputs by 16 inputs, as int8 in a uint8 tensor.
  SATU_WEIGHTS_SHUFFLED_16X1 = 127, // Blocks of 16 outputs by 1 input, float.
} satu_weights_format;
SATU_ENUM_RECORD(satu_weights_format);

typedef struct {
  satu_activation activation;
  satu_weights_format weights_format;
  bool keep_num_dims, asymmetric_input;
  satu_type bias_type; // As in satu_window_options.
  satu_vector quant_spec;
} satu_fully_connected_options;

typedef union {
  satu_multiplier multiplier; // Quantized: from the sum to the output.
  float filter_scale;         // Float activations.
  int32_t filter_zero;
} satu_conv_channel;
SATU_RECORD(satu_conv_channel, SATU_OF(satu_multiplier, multiplier)); // The larger member stands for both.

// FULLY_CONNECTED is a 1x1 window over `batch` single pixels. A depthwise convolution has a group per input channel.
typedef struct {
  size_t batch;
  int32_t in_channels, out_channels, groups;
  satu_window_axis y, x;
  satu_bounds bounds;
  int32_t input_zero, filter_zero, output_zero;
  satu_type filter_type; // int8 for dynamic-range weights that the file calls uint8, and for those shuffled 4x16.
  satu_type bias_type;   // SATU_TYPE_NONE without a bias.
  satu_type output_type; // The input's, except that FULLY_CONNECTED may turn 8 bits into 16.
  satu_weights_format weights_format;
  uint8_t input_index, bias_index; // Among the operator's inputs. The filter is input 1.
  bool depthwise;                  // The filter is [1, height, width, out], not [out, height, width, in / groups].
  bool transposed;
  bool wide_sums; // int16: sums have 64 bits and pass through satu_rescale_wide. All other sums wrap at 32 bits.
  // Dynamic range: each of the `batch` items is one row for satu_quantize_row, and an output is
  // sum * (the row's scale * filter_scale) + bias.
  bool asymmetric_input;
  bool channel_zeros; // Each channel of a uint8 filter has its own zero point, and `filter_zero` is 0.
  // One per output channel, unless the layer is all float. With `channel_zeros`, as many again hold those.
  satu_conv_channel channel[];
} satu_conv_params;
SATU_FLEXIBLE_RECORD(satu_conv_params, SATU_ENDS_IN(satu_conv_channel, channel), SATU_OF(size_t, batch),
                     SATU_OF(int32_t, in_channels, out_channels, groups), SATU_OF(satu_window_axis, y, x),
                     SATU_OF(satu_bounds, bounds), SATU_OF(int32_t, input_zero, filter_zero, output_zero),
                     SATU_OF(satu_type, filter_type, bias_type, output_type),
                     SATU_OF(satu_weights_format, weights_format), SATU_OF(uint8_t, input_index, bias_index),
                     SATU_OF(bool, depthwise, transposed, wide_sums, asymmetric_input, channel_zeros));

static inline int32_t satu_filter_zero(const satu_conv_params *p, size_t channel) {
  return p->channel_zeros ? p->channel[(size_t)p->out_channels + channel].filter_zero : p->filter_zero;
}

// The builtin that one of TensorFlow's convolutions is a form of. Any other operator gives itself.
static inline satu_op_id satu_builtin_conv(satu_op_id id) {
  if (id == SATU_OP_CONV_2D_HWIO) return SATU_OP_CONV_2D;
  if (id == SATU_OP_DEPTHWISE_CONV_2D_HWCM) return SATU_OP_DEPTHWISE_CONV_2D;
  return id == SATU_OP_TRANSPOSE_CONV_HWOI ? SATU_OP_TRANSPOSE_CONV : id;
}

// The methods of the builtin convolutions, and the options of CONV_2D.
extern const satu_options_layout satu_conv_layout;
satu_status satu_conv_infer(satu_op_view *op, satu_error *err);
satu_status satu_conv_prepare(satu_op_view *op, satu_error *err);

// What the operators share. `layer` comes with its geometry, indices and weights format.

// Checks the types, the quantization and the bias, and sets the family.
satu_status satu_check_layer(satu_op_view *op, const satu_conv_params *layer, satu_error *err);

// Makes the parameters from `layer`, whose `wide_sums` says what to do when an int16 layer has no bias.
// `float_product` is for satu_product_multiplier.
satu_status satu_prepare_layer(satu_op_view *op, const satu_conv_params *layer, satu_activation activation,
                               bool float_product, satu_error *err);

// The factor from a sum of products to the output. TensorFlow Lite 2.19 first rounds a * b to a float in uint8
// convolutions and in FULLY_CONNECTED with one scale; `float_product` does the same.
satu_multiplier satu_product_multiplier(float a, float b, float out, bool float_product);

#endif
