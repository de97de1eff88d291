// BATCH_MATMUL on int8 or with dynamic-range weights, as a fully connected layer whose filter is the right matrix.
#include "backends/cpu/lower/layers/conv.h"
#include "ops/nn/batch_matmul.h"

typedef struct {
  satu_conv_work work; // For one matrix.
  const satu_batch_matmul_params *params;
  size_t left_element;
} quantized_matmul_step;

static satu_status quantized_matmul_run(const satu_step *step, const satu_host *host, satu_error *err) {
  const quantized_matmul_step *s = step->params;
  const satu_batch_matmul_params *p = s->params;
  satu_step one = *step;
  for (size_t matrix = 0; matrix < p->batch; matrix++) {
    const size_t left = satu_batch_matmul_source(p, p->left_step, matrix),
                 right = satu_batch_matmul_source(p, p->right_step, matrix);
    const void *in[] = {(const uint8_t *)step->io.in[0] + left * p->rows * p->depth * s->left_element,
                        (const uint8_t *)step->io.in[1] + right * p->depth * p->columns, NULL};
    void *out = (uint8_t *)step->io.out[0] + matrix * p->rows * s->work.out_stride;
    one.io = (satu_buffers){.in = in, .out = &out, .scratch = step->io.scratch};
    satu_run_conv_work(&s->work, &one, host);
  }
  return SATU_OK;
}

// NULL when out of memory.
static satu_conv_params *quantized_matmul_as_layer(satu_lowering *l, const satu_op_view *view, size_t rows) {
  const satu_batch_matmul_params *p = SATU_PARAMS(view, satu_batch_matmul_params);
  satu_conv_params *layer =
      satu_region_take(l->partition->region, sizeof *layer + p->columns * sizeof layer->channel[0], 1);
  if (!layer) return NULL;
  const satu_window_axis pixel = {.in = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1, .pad = 0};
  *layer = (satu_conv_params){.batch = rows,
                              .in_channels = (int32_t)p->depth,
                              .out_channels = (int32_t)p->columns,
                              .groups = 1,
                              .y = pixel,
                              .x = pixel,
                              .bounds = satu_activation_bounds(SATU_ACTIVATION_NONE, &view->out[0]),
                              .input_zero = p->left_zero,
                              .filter_zero = p->right_zero,
                              .output_zero = p->output_zero,
                              .filter_type = p->right_type,
                              .bias_type = SATU_TYPE_NONE,
                              .output_type = p->output_type,
                              .asymmetric_input = true};
  for (size_t c = 0; c < p->columns; c++)
    if (view->family == SATU_DYNAMIC_RANGE)
      layer->channel[c].filter_scale = p->right_scale[c];
    else
      layer->channel[c].multiplier = p->multiplier;
  return layer;
}

satu_status satu_lower_quantized_matmul(satu_lowering *l, satu_error *err) {
  const satu_bound_node *node = l->node;
  const satu_batch_matmul_params *p = SATU_PARAMS(&node->view, satu_batch_matmul_params);
  if (p->options.adj_x || p->right_type != SATU_INT8) return SATU_OK;
  // With one right matrix, the left ones are simply more rows.
  const bool one_right = satu_elements(&node->view.in[1]) == p->depth * p->columns;
  satu_bound_node layer_node = *node;
  layer_node.view.op = satu_op_get(SATU_OP_FULLY_CONNECTED);
  layer_node.view.params = quantized_matmul_as_layer(l, &node->view, one_right ? p->batch * p->rows : p->rows);
  SATU_NAME_PARAMS(&layer_node.view, satu_conv_params);
  if (!layer_node.view.params) return satu_no_memory(err);
  satu_layer layer;
  if (!satu_describe_layer(l, &layer_node, &layer)) return SATU_OK;
  if (!p->options.adj_y) {
    layer.filter.column_step = 1;
    layer.filter.channel_step = (ptrdiff_t)p->columns;
  }
  satu_reads reads = {{layer.input}, 1};
  if (one_right) {
    SATU_TRY(satu_take_layer(l, &layer, &reads, err));
    return satu_add_conv_step(l, &layer, &(satu_gate){0}, &reads, err);
  }

  layer.constant = false;
  layer.filter_read = satu_add_read(&reads, layer.filter_value);
  satu_add_read(&reads, SATU_NONE);
  SATU_NEW(l, quantized_matmul_step, s, 1, err);
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &reads, node->node->out[0], &step, err));
  SATU_TRY(satu_plan_conv_work(l, &layer, &(satu_gate){0}, &s->work, step, err));
  s->work.out_stride = s->work.out_line = s->work.out_image = p->columns * layer.out_element;
  s->params = p;
  s->left_element = satu_type_size(node->view.in[0].type);
  step->run = quantized_matmul_run;
  step->params = s;
  step->kernel = "batch gemm";
  return SATU_OK;
}
