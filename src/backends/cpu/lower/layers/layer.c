// Describes a node as a layer, and makes the per-channel parameters of its kernel.
#include "backends/cpu/lower/layers/layer.h"

#include "backends/cpu/weights/rescaling.h"

bool satu_can_stage_axis(const satu_window_axis *axis) {
  enum { MOST_PADDING = 512 };
  return axis->pad >= 0 && axis->pad <= MOST_PADDING && axis->stride <= MOST_PADDING &&
         satu_window_extent(axis, (size_t)axis->out) <= (size_t)axis->in + 2 * (size_t)MOST_PADDING;
}

static bool layer_axis_is_pointwise(const satu_window_axis *axis) {
  return axis->kernel == 1 && axis->pad == 0 && axis->in == axis->out && (axis->stride == 1 || axis->in == 1);
}

bool satu_layer_is_pointwise(const satu_layer *layer) {
  return !layer->depthwise && layer_axis_is_pointwise(&layer->y) && layer_axis_is_pointwise(&layer->x);
}

static void layer_describe_geometry(const satu_conv_params *p, satu_layer *layer) {
  layer->batch = p->batch;
  layer->in_channels = (size_t)p->in_channels;
  layer->out_channels = (size_t)p->out_channels;
  layer->groups = (size_t)p->groups;
  layer->depthwise = p->depthwise && p->groups > 1; // With one input channel it is an ordinary convolution.
  layer->y = p->y;
  layer->x = p->x;
  const ptrdiff_t depth = p->in_channels / p->groups, pixel = p->depthwise ? p->out_channels : depth;
  layer->filter = (satu_filter){.type = p->filter_type,
                                .zero = p->filter_zero,
                                .height = (size_t)p->y.kernel,
                                .width = (size_t)p->x.kernel,
                                .channels = (size_t)depth,
                                .column_step = p->depthwise ? 1 : depth * p->y.kernel * p->x.kernel,
                                .y_step = pixel * p->x.kernel,
                                .x_step = pixel,
                                .channel_step = 1};
  if (p->x.in != 1 || !layer_axis_is_pointwise(&p->x) || p->transposed) return;
  // A single column of pixels lies in memory as a single line does, and kernels work along lines.
  layer->x = p->y;
  layer->y = p->x;
  layer->filter.width = layer->filter.height;
  layer->filter.height = 1;
}

static bool layer_describe_bytes(const satu_conv_params *p, satu_type type, satu_layer *layer) {
  const int32_t shift = layer->kernels->input_offset - (type == SATU_UINT8 ? 128 : 0);
  layer->in_flip = (uint8_t)shift;
  layer->in_zero = p->input_zero + shift;
  const satu_byte_range range = satu_byte_range_of(p->output_type, p->output_zero, &p->bounds);
  bool shifts_left = false, in_floats = layer->kernels->rescales_in_floats;
  for (size_t c = 0; c < layer->out_channels; c++) {
    if (!satu_can_rescale(p->channel[c].multiplier, layer->reach)) return false;
    shifts_left |= p->channel[c].multiplier.shift > 0;
    in_floats &= satu_can_rescale_in_floats(p->channel[c].multiplier);
  }
  layer->output_stage = satu_byte_output_stage(range, shifts_left, in_floats);
  return satu_is_byte(p->output_type) && (p->bias_type == SATU_TYPE_NONE || p->bias_type == SATU_INT32);
}

bool satu_describe_layer(const satu_lowering *l, const satu_bound_node *node, satu_layer *layer) {
  enum { TALLEST_DEPTHWISE = 64 };
  if (!satu_routes_to(node, satu_lower_layers) && !satu_routes_to(node, satu_lower_transposed_conv)) return false;
  const satu_op_view *view = &node->view;
  const satu_conv_params *p = SATU_PARAMS(view, satu_conv_params);
  const bool has_bias = p->bias_type != SATU_TYPE_NONE;
  *layer = (satu_layer){.kernels = &l->cpu->kernels,
                        .params = p,
                        .input = node->node->in[p->input_index],
                        .filter_value = node->node->in[1],
                        .bias_value = has_bias ? node->node->in[p->bias_index] : SATU_NONE};
  const satu_value *values = l->partition->graph->values;
  layer->filter_data = values[layer->filter_value].operand.data;
  layer->bias_data = has_bias ? values[layer->bias_value].operand.data : NULL;
  layer->constant = layer->filter_data && (!has_bias || layer->bias_data);
  layer_describe_geometry(p, layer);
  satu_start_epilogue(&layer->epilogue, node);
  layer->epilogue.cols = layer->out_channels;
  if (p->weights_format != SATU_WEIGHTS_PLAIN || (layer->depthwise && layer->y.kernel > TALLEST_DEPTHWISE))
    return false;
  if (!p->transposed && (!satu_can_stage_axis(&layer->y) || !satu_can_stage_axis(&layer->x))) return false;

  if (p->channel_zeros) layer->filter.zeros = view->in[1].quant.zero_points;
  const satu_filter *f = &layer->filter;
  layer->dynamic = view->family == SATU_DYNAMIC_RANGE;
  layer->in_slack = layer->dynamic;
  layer->out_element = satu_type_size(p->output_type);
  layer->output_stage =
      (satu_output_stage){.kind = layer->dynamic ? SATU_OUTPUT_STAGE_DYNAMIC : SATU_OUTPUT_STAGE_FLOAT,
                          .low = p->bounds.low,
                          .high = p->bounds.high};
  if (view->family == SATU_FLOAT32) {
    // With an odd depth, a word would take in a neighbour that may be NaN.
    const bool bf16 = l->cpu->bf16 && !layer->depthwise && f->channels % 2 == 0;
    layer->unit = bf16 ? SATU_UNIT_BF16 : SATU_UNIT_FLOAT32;
    layer->in_element = sizeof(float);
    return true;
  }
  layer->unit = SATU_UNIT_INT8;
  layer->in_element = 1;
  layer->reach =
      (int64_t)(f->height * f->width * f->channels) * 255 * (f->zero == 0 && f->type != SATU_UINT8 ? 128 : 255);
  if (!satu_is_byte(f->type) && f->type != SATU_INT4) return false;
  return layer->dynamic || layer_describe_bytes(p, (satu_type)view->family, layer);
}

satu_status satu_take_layer(satu_lowering *l, satu_layer *layer, satu_reads *reads, satu_error *err) {
  satu_take(l, l->taken_count == 0 ? l->node : satu_sole_reader(l, layer->input));
  if (!layer->constant) {
    layer->filter_read = satu_add_read(reads, layer->filter_value);
    satu_add_read(reads, layer->bias_value);
  }
  // A transposed convolution writes scattered pixels, which are slow to rework unless each fills a vector.
  if (layer->params->transposed && layer->out_channels < layer->kernels->lanes) return SATU_OK;
  return satu_extend_epilogue(l, &layer->epilogue, !layer->params->transposed, reads, err);
}

void satu_join_layers(satu_layer *first, satu_layer *second) {
  satu_epilogue *epilogue = &first->epilogue;
  satu_byte_range *last =
      epilogue->count > 0 ? &epilogue->ops[epilogue->count - 1].map.bytes : &first->output_stage.bytes;
  last->flip ^= second->in_flip;
  second->in_flip = 0;
  second->in_slack = true;
}

uint64_t satu_layer_cycles(const satu_layer *layer) {
  const satu_filter *f = &layer->filter;
  const size_t per_word = layer->unit == SATU_UNIT_INT8 ? layer->kernels->word_integers : 1;
  const uint64_t depth = satu_ceil_div(f->height * f->width * f->channels, per_word);
  const uint64_t output_cycles =
      (layer->unit == SATU_UNIT_INT8 ? 6 : 2) + (layer->depthwise ? 3 : 0) + 3 * (uint64_t)layer->epilogue.count;
  const uint64_t vectors = satu_ceil_div(layer->out_channels, layer->kernels->lanes);
  // However few the rows, the weights must come from memory.
  return vectors * ((depth + output_cycles) * layer->batch * satu_layer_pixels(layer) + 4 * depth);
}

static void layer_fill_integer_column(const satu_layer *layer, const void *bias, size_t channel, int32_t sum,
                                      uint32_t *columns, size_t lane) {
  const size_t lanes = layer->kernels->lanes;
  const uint32_t bias_bits = bias ? satu_read_u32(bias, channel) : 0;
  if (layer->dynamic) {
    columns[SATU_COLUMN_WEIGHT_SUM * lanes + lane] = (uint32_t)sum;
    columns[SATU_COLUMN_SCALE * lanes + lane] = satu_float_bits(layer->params->channel[channel].filter_scale);
    columns[SATU_COLUMN_BIAS * lanes + lane] = bias_bits;
    return;
  }
  const satu_multiplier multiplier = layer->params->channel[channel].multiplier;
  if (satu_requantizes_in_floats(layer->output_stage.kind)) {
    satu_set_float_rescaling(columns, lanes, lane, multiplier);
  } else {
    const satu_rescaling rescaling = satu_rescaling_of(multiplier, (int32_t)bias_bits, layer->reach);
    satu_set_rescaling(columns, lanes, lane, &rescaling);
  }
  columns[SATU_COLUMN_START * lanes + lane] += bias_bits - (uint32_t)layer->in_zero * (uint32_t)sum;
}

void satu_fill_columns(const satu_layer *layer, const void *bias, size_t first, size_t count, const int32_t *sums,
                       uint32_t *columns) {
  const size_t lanes = layer->kernels->lanes, words = satu_layer_column_words(layer);
  memset(columns, 0, satu_round_up(count, lanes) * words * SATU_WORD);
  if (layer->unit != SATU_UNIT_INT8) {
    if (bias) memcpy(columns, (const float *)bias + first, count * sizeof(float));
    return;
  }
  for (size_t start = 0; start < count; start += lanes)
    for (size_t i = start; i < satu_min_size(start + lanes, count); i++)
      layer_fill_integer_column(layer, bias, first + i, sums[i], columns + start * words, i - start);
}
