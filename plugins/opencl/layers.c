// Convolutions and matrix products, with the element-wise operators after them.
#include "lower.h"

// The buffers of a layer's kernel, in its order.
enum { LAYER_OUT, LAYER_IN, LAYER_WEIGHTS, LAYER_BIAS, LAYER_RESIDUAL, LAYER_SLOPES, LAYER_ZEROS, LAYER_BUFFERS };

typedef struct {
  int values[LAYER_BUFFERS];
  layer_output_stage stage;
} layer;

static bool same_shape(const satu_part_tensor *a, const satu_part_tensor *b) {
  return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

// The next operator, if it is this element-wise one, the only reader of `result`, and keeps its shape.
static const satu_part_operator *next_if(const opencl_plan *plan, const satu_part_tensor *result, int code) {
  if (plan->next == plan->part->operator_count || result->readers != 1) return NULL;
  const satu_part_operator *next = plan->part->operators[plan->next];
  const opencl_operator *kind = opencl_find_operator(next);
  if (!plan->unmatched[next->outputs[0]->id]) return NULL;
  if ((kind->lower != lower_unary && kind->lower != lower_binary) || kind->code != code) return NULL;
  const bool reads = next->inputs[0] == result || (code == MAP_ADD && next->inputs[1] == result);
  return reads && same_shape(next->outputs[0], result) ? next : NULL;
}

// Takes a residual ADD and then an activation, where they follow. Returns the last result.
static const satu_part_tensor *take_followers(opencl_plan *plan, const satu_part_tensor *result, layer *l) {
  static const int activations[] = {MAP_PRELU, MAP_HARD_SWISH, MAP_SWISH, MAP_GELU};
  const satu_part_operator *next = next_if(plan, result, MAP_ADD);
  if (next && next->inputs[0]->elements == next->inputs[1]->elements) {
    l->values[LAYER_RESIDUAL] = plan_read(plan, next->inputs[next->inputs[0] == result]);
    l->stage.adds_residual = true;
    l->stage.sum_low = low_of(next);
    l->stage.sum_high = high_of(next);
    result = next->outputs[0];
    plan->next++;
  }
  for (size_t i = 0; i < COUNT(activations); i++) {
    next = next_if(plan, result, activations[i]);
    if (!next || (activations[i] == MAP_GELU && !plan->device->gpu)) continue; // A CPU would inline it 12 times.
    if (activations[i] == MAP_PRELU) {
      const int channels = size_from_end(result, 0);
      if (next->inputs[1]->elements != (size_t)channels || size_from_end(next->inputs[1], 0) != channels) break;
      l->values[LAYER_SLOPES] = plan_read(plan, next->inputs[1]);
    }
    l->stage.activation = option(next, "approximate") ? MAP_GELU_TANH : activations[i];
    plan->next++;
    return next->outputs[0];
  }
  return result;
}

// All but the weights.
static layer start_layer(opencl_plan *plan, const satu_part_operator *op, int in, const satu_part_tensor *bias) {
  const satu_part_tensor *out = op->outputs[0];
  layer l = {{[LAYER_IN] = in}, {low_of(op), high_of(op), .activation = MAP_CLAMP}};
  l.values[LAYER_BIAS] = bias ? plan_read(plan, bias) : plan_zeros(plan, (size_t)size_from_end(out, 0));
  l.values[LAYER_OUT] = plan_write(plan, take_followers(plan, out, &l));
  return l;
}

static int conv_pixels(const conv_arguments *a) { return a->images * a->y.out * a->x.out; }

static size_t conv_tiles(const conv_arguments *a, int pixels, int panel_cols) {
  return (size_t)a->groups * (size_t)ceil_div(a->cols, panel_cols) * (size_t)ceil_div(conv_pixels(a), pixels);
}

// These two name the call's kernel and count its items. They give the columns of a panel.
static int choose_cpu_tile(const opencl_device *device, opencl_call *call) {
  const conv_arguments *a = &call->arguments.conv;
  const int vectors = ceil_div(a->cols, device->width);
  const bool row = conv_pixels(a) == 1, narrow = !row && (vectors == 1 || vectors == 3);
  const int panel_cols = (narrow ? 1 : 2) * device->width;
  call->name = row ? "conv_row" : narrow ? "conv_narrow" : "conv";
  call->items = conv_tiles(a, row ? 1 : CPU_PIXELS, panel_cols);
  return panel_cols;
}

// One picture has too few outputs for a GPU, so teams grow until it is busy, and after that tiles shrink.
static int choose_gpu_tile(const opencl_device *device, opencl_call *call) {
  enum { MOST_LANES = 8, LEAST_STEPS = 2 };
  conv_arguments *a = &call->arguments.conv;
  a->lanes = a->team = 1;
  while (a->lanes < MOST_LANES && a->lanes < device->group && 4 * a->lanes < a->cols) a->lanes *= 2;
  const size_t busy = (size_t)device->busy_items, lanes = (size_t)a->lanes;
  const int steps = a->y.taps * a->x.taps * (a->depth % 4 == 0 ? a->depth / 4 : a->depth), panel_cols = 4 * a->lanes;
  const size_t alone = conv_tiles(a, GPU_PIXELS, panel_cols) * lanes;
  while (a->lanes * a->team < device->group && alone * (size_t)a->team < busy && steps / (2 * a->team) >= LEAST_STEPS)
    a->team *= 2;
  const int pixels = conv_pixels(a) == 1 ? 1 : 2 * alone * (size_t)a->team < busy ? GPU_PIXELS / 2 : GPU_PIXELS;
  call->name = pixels == 1 ? "conv_row" : pixels < GPU_PIXELS ? "conv_short" : "conv";
  call->items = conv_tiles(a, pixels, panel_cols) * lanes * (size_t)a->team;
  return panel_cols;
}

// `filter` has its sizes set here; its steps are the caller's.
static opencl_call conv_call(const opencl_device *device, const conv_arguments *a, pack_arguments *filter) {
  opencl_call call = {.buffer_count = LAYER_BUFFERS, .arguments.conv = *a, .argument_bytes = sizeof *a};
  filter->groups = a->groups;
  filter->cols = a->cols;
  filter->height = a->y.taps;
  filter->width = a->x.taps;
  filter->depth = a->depth;
  filter->panel_cols = device->gpu ? choose_gpu_tile(device, &call) : choose_cpu_tile(device, &call);
  return call;
}

static void add_conv(opencl_plan *plan, layer *l, conv_arguments a, const satu_part_tensor *weights,
                     pack_arguments filter) {
  a.stage = l->stage;
  const opencl_call call = conv_call(plan->device, &a, &filter);
  l->values[LAYER_WEIGHTS] = a.y.taps * a.x.taps > 0 ? plan_packed(plan, weights, &filter) : PLAN_ZEROS;
  plan_zeros(plan, (size_t)a.depth);
  plan_add(plan, call, l->values);
}

window_axis window_of(const satu_part_operator *op, const satu_part_tensor *in, int axis) {
  const bool y = axis == 1;
  return (window_axis){(int)in->dims[axis],
                       (int)op->outputs[0]->dims[axis],
                       option(op, y ? "kernel_y" : "kernel_x"),
                       option(op, y ? "stride_y" : "stride_x"),
                       option(op, y ? "dilation_y" : "dilation_x"),
                       option(op, y ? "pad_y" : "pad_x")};
}

// The outputs of a transposed axis that leave the remainder `phase` by its stride are an ordinary convolution, which
// walks the input backwards, over every stride-th tap from *first_tap on.
static window_axis phase_of(window_axis axis, int phase, int *first_tap) {
  *first_tap = ((phase + axis.pad) % axis.stride + axis.stride) % axis.stride;
  return (window_axis){
      axis.in, ceil_div(axis.out - phase, axis.stride),      ceil_div(axis.taps - *first_tap, axis.stride), 1,
      -1,      (*first_tap - phase - axis.pad) / axis.stride};
}

static void add_phases(opencl_plan *plan, layer *l, const conv_arguments *whole, const satu_part_tensor *weights,
                       const pack_arguments *whole_filter) {
  for (int y = 0; y < whole->y.stride && y < whole->y.out; y++)
    for (int x = 0; x < whole->x.stride && x < whole->x.out; x++) {
      conv_arguments a = *whole;
      pack_arguments filter = *whole_filter;
      int tap_y, tap_x;
      a.y = phase_of(whole->y, y, &tap_y);
      a.x = phase_of(whole->x, x, &tap_x);
      a.out_first = y * a.out_line + x * a.out_pixel;
      filter.first = a.y.taps * a.x.taps > 0 ? tap_y * filter.y_step + tap_x * filter.x_step : 0;
      if (a.y.out > 1) a.out_line *= whole->y.stride;
      if (a.x.out > 1) a.out_pixel *= whole->x.stride;
      if (a.y.taps > 1) filter.y_step *= whole->y.stride;
      if (a.x.taps > 1) filter.x_step *= whole->x.stride;
      add_conv(plan, l, a, weights, filter);
    }
}

static void add_depthwise(opencl_plan *plan, layer *l, const conv_arguments *conv, const satu_part_tensor *weights) {
  const window_arguments a = {conv->y, conv->x, conv->images, conv->groups, .stage = l->stage};
  const size_t tiles =
      (size_t)a.images * (size_t)a.y.out * (size_t)ceil_div(a.x.out, DEPTHWISE_PIXELS(plan->device->gpu));
  const size_t items = tiles * (size_t)ceil_div(a.channels, plan->device->width);
  l->values[LAYER_WEIGHTS] = plan_read(plan, weights);
  plan_add(plan, (opencl_call){"depthwise", items, LAYER_ZEROS, {.window = a}, sizeof a}, l->values);
}

void lower_conv(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  const bool shape_first = kind->code == CONV_TRANSPOSED_WITH_SHAPE;
  const satu_part_tensor *in = op->inputs[shape_first ? 2 : 0], *weights = op->inputs[1];
  layer l = start_layer(plan, op, plan_read(plan, in), optional_input(op, shape_first ? 3 : 2));
  const int groups = option(op, "groups"), channels = size_from_end(op->outputs[0], 0);
  conv_arguments a = {window_of(op, in, 1),
                      window_of(op, in, 2),
                      (int)in->dims[0],
                      groups,
                      size_from_end(in, 0) / groups,
                      channels / groups,
                      .in_pixel = size_from_end(in, 0)};
  a.in_group = a.depth;
  a.bias_group = a.out_group = a.cols;
  a.out_pixel = channels;
  a.out_line = a.x.out * a.out_pixel;
  a.out_image = a.y.out * a.out_line;

  const bool depthwise = kind->code == CONV_DEPTHWISE;
  pack_arguments filter = {.x_step = depthwise ? channels : a.depth, .depth_step = 1};
  filter.y_step = a.x.taps * filter.x_step;
  filter.col_step = depthwise ? 1 : a.y.taps * filter.y_step;
  filter.group_step = a.cols * filter.col_step;
  if (depthwise && a.cols == 1)
    add_depthwise(plan, &l, &a, weights);
  else if (kind->code == CONV_TRANSPOSED || shape_first)
    add_phases(plan, &l, &a, weights, &filter);
  else
    add_conv(plan, &l, a, weights, filter);
}

// `matrices` dense products, with a pixel for each row.
static conv_arguments product_of(int matrices, int rows, int depth, int cols) {
  const window_axis point = {1, 1, 1, 1, 1, 0}, line = {rows, rows, 1, 1, 1, 0};
  return (conv_arguments){point,
                          line,
                          1,
                          matrices,
                          depth,
                          cols,
                          .in_pixel = depth,
                          .in_group = rows * depth,
                          .out_pixel = cols,
                          .out_group = rows * cols};
}

void lower_fully_connected(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  const satu_part_tensor *in = op->inputs[0], *weights = op->inputs[1];
  const int depth = size_from_end(weights, 0);
  layer l = start_layer(plan, op, plan_read(plan, in), optional_input(op, 2));
  add_conv(plan, &l, product_of(1, (int)in->elements / depth, depth, size_from_end(weights, 1)), weights,
           (pack_arguments){.col_step = depth, .depth_step = 1});
}

// An operand with a matrix for each of the output's, transposed if asked.
static int spread_matrices(opencl_plan *plan, const satu_part_tensor *operand, const satu_part_tensor *out,
                           bool transpose) {
  const int height = size_from_end(operand, 1), width = size_from_end(operand, 0);
  map_arguments m = start_loops();
  add_loop(&m, transpose ? height : width, transpose ? width : 1, 0, 1);
  add_loop(&m, transpose ? width : height, transpose ? 1 : width, 0, transpose ? height : width);
  int from = height * width;
  size_t to = (size_t)from;
  for (int back = 2; back < out->rank; back++) {
    const int size = size_from_end(operand, back);
    add_loop(&m, size_from_end(out, back), size > 1 ? from : 0, 0, (int)to);
    from *= size;
    to *= (size_t)size_from_end(out, back);
  }
  const int value = plan_read(plan, operand);
  if (!transpose && to == operand->elements) return value;
  const int spread = plan_temporary(plan, to);
  add_copy(plan, &m, spread, value);
  return spread;
}

void lower_batch_matmul(opencl_plan *plan, const satu_part_operator *op, const opencl_operator *kind) {
  const satu_part_tensor *right = op->inputs[1], *out = op->outputs[0];
  const bool adj_y = option(op, "adj_y");
  const int rows = size_from_end(out, 1), cols = size_from_end(out, 0), depth = size_from_end(right, adj_y ? 0 : 1);
  const int matrices = (int)out->elements / (rows * cols), right_matrices = (int)right->elements / (depth * cols);
  layer l = start_layer(plan, op, spread_matrices(plan, op->inputs[0], out, option(op, "adj_x")), NULL);
  pack_arguments filter = {.group_step = depth * cols, .col_step = adj_y ? depth : 1, .depth_step = adj_y ? 1 : cols};
  // With one right matrix, the left ones are simply more rows.
  conv_arguments a =
      product_of(right_matrices == 1 ? 1 : matrices, right_matrices == 1 ? matrices * rows : rows, depth, cols);
  if (right_matrices == a.groups) {
    add_conv(plan, &l, a, right, filter);
    return;
  }
  a.stage = l.stage;
  const opencl_call call = conv_call(plan->device, &a, &filter);
  l.values[LAYER_WEIGHTS] = plan_pack_value(plan, spread_matrices(plan, right, out, false), &filter);
  plan_add(plan, call, l.values);
}
