// The list of operators that have a gradient, and what their rules share.
#include "train/gradient.h"

#include "graph/view.h"
#include "ops/binary/binary.h"

typedef struct {
  satu_rule_fn *rule;
  uint64_t inputs; // The float inputs that it gives a gradient. Bit 63 stands for all from there on.
} gradient_row;

static gradient_row gradient_find_row(satu_op_id id) {
  const uint64_t first = SATU_IN(0), all = UINT64_MAX;
  switch (id) {
    case SATU_OP_RELU:
    case SATU_OP_RELU6:
    case SATU_OP_RELU_N1_TO_1:
    case SATU_OP_RELU_0_TO_1:
    case SATU_OP_LEAKY_RELU:
    case SATU_OP_ELU:
    case SATU_OP_LOGISTIC:
    case SATU_OP_TANH:
    case SATU_OP_SWISH:
    case SATU_OP_HARD_SWISH:
    case SATU_OP_GELU:
    case SATU_OP_ERF:
    case SATU_OP_EXP:
    case SATU_OP_LOG:
    case SATU_OP_SQRT:
    case SATU_OP_RSQRT:
    case SATU_OP_SQUARE:
    case SATU_OP_ABS:
    case SATU_OP_NEG:
    case SATU_OP_SIN:
    case SATU_OP_COS: return (gradient_row){satu_unary_rule, first};
    case SATU_OP_POW: return (gradient_row){satu_binary_rule, first};
    case SATU_OP_SUB:
    case SATU_OP_MUL:
    case SATU_OP_DIV:
    case SATU_OP_SQUARED_DIFFERENCE:
    case SATU_OP_MAXIMUM:
    case SATU_OP_MINIMUM:
    case SATU_OP_PRELU: return (gradient_row){satu_binary_rule, all};
    case SATU_OP_ADD:
    case SATU_OP_ADD_V2:
    case SATU_OP_ADD_N: return (gradient_row){satu_sum_rule, all};
    case SATU_OP_SELECT:
    case SATU_OP_SELECT_V2: return (gradient_row){satu_select_rule, all};
    case SATU_OP_MEAN:
    case SATU_OP_SUM:
    case SATU_OP_REDUCE_MAX:
    case SATU_OP_REDUCE_MIN: return (gradient_row){satu_reduction_rule, first};
    case SATU_OP_IDENTITY:
    case SATU_OP_RESHAPE:
    case SATU_OP_SQUEEZE:
    case SATU_OP_EXPAND_DIMS: return (gradient_row){satu_reshape_rule, first};
    case SATU_OP_TRANSPOSE: return (gradient_row){satu_transpose_rule, first};
    case SATU_OP_SLICE:
    case SATU_OP_STRIDED_SLICE:
    case SATU_OP_REVERSE_V2:
    case SATU_OP_TILE:
    case SATU_OP_BROADCAST_TO:
    case SATU_OP_CUSTOM_BROADCAST_TO:
    case SATU_OP_SPACE_TO_DEPTH:
    case SATU_OP_DEPTH_TO_SPACE: return (gradient_row){satu_strided_rule, first};
    case SATU_OP_SPACE_TO_BATCH_ND:
    case SATU_OP_BATCH_TO_SPACE_ND: return (gradient_row){satu_batch_block_rule, first};
    case SATU_OP_DYNAMIC_UPDATE_SLICE: return (gradient_row){satu_update_slice_rule, all};
    case SATU_OP_PAD:
    case SATU_OP_PADV2: return (gradient_row){satu_pad_rule, first};
    case SATU_OP_CONCATENATION:
    case SATU_OP_PACK: return (gradient_row){satu_concatenation_rule, all};
    case SATU_OP_SPLIT:
    case SATU_OP_SPLIT_V:
    case SATU_OP_UNPACK: return (gradient_row){satu_split_rule, all};
    case SATU_OP_GATHER:
    case SATU_OP_EMBEDDING_LOOKUP: return (gradient_row){satu_gather_rule, all};
    case SATU_OP_CONV_2D:
    case SATU_OP_DEPTHWISE_CONV_2D:
    case SATU_OP_TRANSPOSE_CONV:
    case SATU_OP_CONVOLUTION_2D_TRANSPOSE_BIAS:
    case SATU_OP_FULLY_CONNECTED: return (gradient_row){satu_conv_rule, all};
    case SATU_OP_BATCH_MATMUL:
    case SATU_OP_BATCH_MATMUL_V2: return (gradient_row){satu_matmul_rule, all};
    case SATU_OP_MAX_POOL_2D:
    case SATU_OP_AVERAGE_POOL_2D: return (gradient_row){satu_pool_rule, first};
    case SATU_OP_RESIZE_BILINEAR:
    case SATU_OP_RESIZE_NEAREST_NEIGHBOR: return (gradient_row){satu_resize_rule, first};
    case SATU_OP_SOFTMAX:
    case SATU_OP_LOG_SOFTMAX: return (gradient_row){satu_softmax_rule, first};
    case SATU_OP_L2_NORMALIZATION: return (gradient_row){satu_l2_norm_rule, first};
    case SATU_OP_RMS_NORM: return (gradient_row){satu_rms_norm_rule, all};
    case SATU_OP_INSTANCE_NORM:
    case SATU_OP_FUSED_BATCH_NORM_V3: return (gradient_row){satu_channel_norm_rule, first | SATU_IN(1) | SATU_IN(2)};
    case SATU_OP_LOCAL_RESPONSE_NORMALIZATION: return (gradient_row){satu_local_norm_rule, first};
    default: return (gradient_row){0};
  }
}

// NULL if the node can be reversed, else the reason.
static const char *gradient_obstacle(const satu_rule_context *r, gradient_row row) {
  const satu_node *node = r->node;
  const satu_graph *graph = r->builder->graph;
  if (!row.rule) return "it has no gradient";
  for (int i = 0; i < node->in_count; i++) {
    if (node->in[i] == SATU_NONE) continue;
    const satu_value *value = &graph->values[node->in[i]];
    // A rule reads the parameters of the operator's float form. Block-quantized weights, which have no scales beside
    // them, give it other parameters.
    if (value->operand.quant.count > 0 || !(SATU_SET(value->operand.type) & (SATU_F32 | SATU_I32 | SATU_I64 | SATU_B8)))
      return "it has no gradient, since it is quantized or not float32";
    if (value->operand.type == SATU_FLOAT32 && satu_wants(r, i) && !(row.inputs & SATU_IN(satu_min(i, 63))))
      return "it has no gradient for one of its inputs";
    if (row.rule != satu_reshape_rule && satu_node_needs_value(graph, node, i) && !satu_value_constant(value))
      return "it has no gradient, since its shape depends on data";
  }
  for (int i = 1; i < node->out_count && row.rule != satu_split_rule; i++)
    if (r->gradients[node->out[i]] != SATU_NONE) return "it has a gradient only for its first output";
  return NULL;
}

static satu_status gradient_prepare_view(satu_rule_context *r, satu_region *region) {
  satu_error *err = r->builder->err;
  SATU_TRY(satu_node_view(r->node, satu_graph_operand, r->builder->graph, region, &r->view, err));
  SATU_TRY(satu_op_infer(&r->view, err));
  if (satu_view_is_idle(&r->view)) return satu_fail(err, SATU_UNSUPPORTED, "its output is empty");
  SATU_TRY(r->node->op->methods->prepare(&r->view, err));
  return SATU_OK;
}

satu_status satu_begin_rule(satu_rule_context *r, const satu_node *node, satu_region *region, satu_rule_fn **rule) {
  const gradient_row row = gradient_find_row(node->op->id);
  r->node = node;
  const char *obstacle = gradient_obstacle(r, row);
  if (obstacle)
    return satu_fail(r->builder->err, SATU_UNSUPPORTED, "%s, so only the layers after it can learn", obstacle);
  if (row.rule != satu_reshape_rule) SATU_TRY(gradient_prepare_view(r, region));
  *rule = row.rule;
  r->x = node->in[0];
  r->y = node->out[0];
  r->g = r->gradients[r->y];
  // These options start with the activation, whether or not passes may set it.
  const bool activates = (node->op->flags & SATU_HAS_ACTIVATION) || node->op->id == SATU_OP_CONCATENATION ||
                         row.rule == satu_pool_rule || row.rule == satu_channel_norm_rule || row.rule == satu_conv_rule;
  const satu_activation activation = activates ? satu_fused_activation(&node->options) : 0;
  if (activation == SATU_ACTIVATION_NONE) return SATU_OK;
  const satu_bounds bounds = satu_activation_bounds(activation, &r->view.out[0]);
  r->g = satu_masked(r, r->g, satu_kept(r, r->y), bounds.low, bounds.high);
  return SATU_OK;
}

void satu_add_gradient(const satu_rule_context *r, int value, int gradient) {
  int *sum = &r->gradients[value];
  *sum = *sum == SATU_NONE ? gradient : SATU_PLUS(gradient, *sum);
}

int satu_unbroadcast(const satu_rule_context *r, int g, satu_operand shape) {
  const satu_operand full = satu_build_shape(r->builder, g);
  const int added = full.rank - shape.rank;
  unsigned axes = 0;
  for (int i = 0; i < full.rank && satu_elements(&full) != satu_elements(&shape); i++)
    if (full.dim[i] != 1 && (i < added || shape.dim[i - added] == 1)) axes |= 1U << i;
  return satu_build_reshape(r->builder, SATU_REDUCE(SUM, g, axes), shape);
}

void satu_give(const satu_rule_context *r, int input, int gradient) {
  satu_add_gradient(r, r->node->in[input], satu_unbroadcast(r, gradient, satu_input_shape(r, input)));
}

int satu_masked(const satu_rule_context *r, int g, int x, float low, float high) {
  const satu_operand shape = satu_build_shape(r->builder, g);
  satu_binary_params params = {.b_count = satu_elements(&shape), .bounds = {.low = low, .high = high}};
  satu_broadcast_plan(&params.plan, &shape, (satu_operand[]){shape, shape}, 2);
  return satu_build_backward(r->builder, &(satu_backward_node){.id = SATU_OP_CLAMP_GRADIENT,
                                                               .params = &params,
                                                               .params_bytes = sizeof params,
                                                               .in = {g, x},
                                                               .in_count = 2,
                                                               .out = {shape}});
}
