// Which lowerings are offered each operator.
#include "backends/cpu/lower/epilogue.h"

#define ROUTE_BYTES (SATU_I8 | SATU_U8)
#define ROUTE_BLOCKS (SATU_GGML | SATU_HALVES)

enum { ROUTE_MOST = 3 };

typedef struct {
  satu_lower_fn *lower;
  uint32_t families;
} cpu_route;

// In the order in which they are tried. An operator without a row may be an element-wise map.
static const cpu_route cpu_routes[SATU_OP_REGISTERED + 1][ROUTE_MOST] = {
    [SATU_OP_CONV_2D] = {{satu_lower_layers, SATU_F32 | ROUTE_BYTES | SATU_HYBRID}, {satu_lower_wide_conv, SATU_I16}},
    [SATU_OP_DEPTHWISE_CONV_2D] = {{satu_lower_layers, SATU_F32 | ROUTE_BYTES | SATU_HYBRID}},
    [SATU_OP_FULLY_CONNECTED] = {{satu_lower_block_layers, ROUTE_BLOCKS | SATU_HYBRID},
                                 {satu_lower_layers, SATU_F32 | ROUTE_BYTES | SATU_HYBRID},
                                 {satu_lower_wide_conv, SATU_I16}},
    [SATU_OP_BLOCKWISE_FULLY_CONNECTED] = {{satu_lower_block_layers, SATU_HYBRID}},
    [SATU_OP_WEIGHT_ONLY_FULLY_CONNECTED] = {{satu_lower_weight_only, SATU_HYBRID}},
    [SATU_OP_TRANSPOSE_CONV] = {{satu_lower_upsampling, SATU_F32 | ROUTE_BYTES},
                                {satu_lower_transposed_conv, SATU_F32 | ROUTE_BYTES},
                                {satu_lower_wide_conv, SATU_I16}},
    [SATU_OP_CONVOLUTION_2D_TRANSPOSE_BIAS] = {{satu_lower_upsampling, SATU_F32 | ROUTE_BYTES},
                                               {satu_lower_transposed_conv, SATU_F32 | ROUTE_BYTES}},
    [SATU_OP_BATCH_MATMUL] = {{satu_lower_batch_matmul, SATU_F32},
                              {satu_lower_quantized_matmul, SATU_I8 | SATU_HYBRID},
                              {NULL, SATU_I16}}, // The last is a pattern.
    [SATU_OP_BATCH_MATMUL_V2] = {{satu_lower_batch_matmul, SATU_F32}},
    [SATU_OP_AVERAGE_POOL_2D] = {{satu_lower_pool, SATU_F32 | ROUTE_BYTES}},
    [SATU_OP_MAX_POOL_2D] = {{satu_lower_pool, SATU_F32 | SATU_SCALABLE}},
    [SATU_OP_MEAN] = {{satu_lower_row_program, SATU_F32 | SATU_SCALABLE},
                      {satu_lower_reduction, SATU_F32 | SATU_SCALABLE}},
    [SATU_OP_SUM] = {{satu_lower_row_program, SATU_F32 | SATU_SCALABLE},
                     {satu_lower_reduction, SATU_F32 | SATU_SCALABLE}},
    [SATU_OP_REDUCE_MAX] = {{satu_lower_row_program, SATU_F32}, {satu_lower_reduction, SATU_F32 | ROUTE_BYTES}},
    [SATU_OP_REDUCE_MIN] = {{satu_lower_row_program, SATU_F32}, {satu_lower_reduction, SATU_F32}},
    [SATU_OP_REDUCE_ANY] = {{satu_lower_any, SATU_B8}},
    [SATU_OP_REDUCE_ALL] = {{satu_lower_any, SATU_B8}},
    [SATU_OP_SOFTMAX] = {{satu_lower_softmax, SATU_F32 | SATU_SCALABLE}},
    [SATU_OP_RESIZE_BILINEAR] = {{satu_lower_bilinear, SATU_F32 | ROUTE_BYTES}},
    [SATU_OP_RESIZE_NEAREST_NEIGHBOR] = {{satu_lower_nearest, SATU_PLAIN}},
    [SATU_OP_ARG_MAX] = {{satu_lower_arg_max, SATU_F32 | ROUTE_BYTES}},
    [SATU_OP_ARG_MIN] = {{satu_lower_arg_max, SATU_F32 | ROUTE_BYTES}},
    [SATU_OP_TOPK_V2] = {{satu_lower_top_k, SATU_F32}},
    [SATU_OP_L2_NORMALIZATION] = {{satu_lower_row_norm, SATU_F32}},
    [SATU_OP_RMS_NORM] = {{satu_lower_block_layers, SATU_F32}, {satu_lower_row_norm, SATU_F32}},
    [SATU_OP_INSTANCE_NORM] = {{satu_lower_instance_norm, SATU_F32}},
    [SATU_OP_LSTM] = {{satu_lower_lstm, SATU_F32 | SATU_I8 | SATU_HYBRID}},
    [SATU_OP_UNIDIRECTIONAL_SEQUENCE_LSTM] = {{satu_lower_lstm, SATU_F32 | SATU_I8 | SATU_HYBRID}},
    [SATU_OP_BIDIRECTIONAL_SEQUENCE_LSTM] = {{satu_lower_lstm, SATU_F32 | SATU_I8 | SATU_HYBRID}},
    [SATU_OP_SVDF] = {{satu_lower_svdf, SATU_I8}},
    [SATU_OP_ROPE] = {{satu_lower_rope, SATU_F32}},
    [SATU_OP_CACHED_ATTENTION] = {{satu_lower_cached_attention, SATU_F32}},
    [SATU_OP_GATHER] = {{satu_lower_block_lookup, ROUTE_BLOCKS}, {satu_lower_gather, SATU_PLAIN}},
    [SATU_OP_GATHER_ND] = {{satu_lower_gather, SATU_PLAIN}},
    [SATU_OP_EMBEDDING_LOOKUP] = {{satu_lower_gather, SATU_PLAIN}},
    [SATU_OP_SELECT] = {{satu_lower_select, SATU_PLAIN}},
    [SATU_OP_SELECT_V2] = {{satu_lower_select, SATU_PLAIN}},
    [SATU_OP_CUMSUM] = {{satu_lower_cumsum, SATU_F32 | SATU_I32}},
    [SATU_OP_CONV_3D] = {{satu_lower_conv_3d, SATU_F32}},
    [SATU_OP_CONV_3D_TRANSPOSE] = {{satu_lower_transposed_conv_3d, SATU_F32}},
    [SATU_OP_PAD] = {{satu_lower_pad, SATU_PLAIN}},
    [SATU_OP_PADV2] = {{satu_lower_pad, SATU_PLAIN}},
    [SATU_OP_STABLEHLO_PAD] = {{satu_lower_pad, SATU_PLAIN}},
    [SATU_OP_CONCATENATION] = {{satu_lower_concatenation, SATU_PLAIN}},
    [SATU_OP_TRANSPOSE] = {{satu_lower_rearrangement, SATU_PLAIN}},
    [SATU_OP_SLICE] = {{satu_lower_rearrangement, SATU_PLAIN}},
    [SATU_OP_STRIDED_SLICE] = {{satu_lower_rearrangement, SATU_PLAIN}},
    [SATU_OP_BROADCAST_TO] = {{satu_lower_rearrangement, SATU_PLAIN}},
    [SATU_OP_TILE] = {{satu_lower_rearrangement, SATU_PLAIN}},
    [SATU_OP_DEPTH_TO_SPACE] = {{satu_lower_rearrangement, SATU_PLAIN}},
    [SATU_OP_SPACE_TO_DEPTH] = {{satu_lower_rearrangement, SATU_PLAIN}},
    [SATU_OP_CONV_INPUT_GRADIENT] = {{satu_lower_input_gradient, SATU_F32}},
    [SATU_OP_CONV_FILTER_GRADIENT] = {{satu_lower_filter_gradient, SATU_F32}},
    [SATU_OP_MAX_POOL_GRADIENT] = {{satu_lower_pool_gradient, SATU_F32}},
    [SATU_OP_AVERAGE_POOL_GRADIENT] = {{satu_lower_pool_gradient, SATU_F32}},
    [SATU_OP_SGD_UPDATE] = {{satu_lower_update, SATU_F32}},
    [SATU_OP_ADAM_UPDATE] = {{satu_lower_update, SATU_F32}},
};

static cpu_route route_at(satu_op_id id, int index) {
  if (index > 0 || cpu_routes[id][0].lower) return cpu_routes[id][index];
  return (cpu_route){.lower = satu_lower_elementwise, .families = satu_map_families(id)};
}

uint32_t satu_cpu_tuned_families(satu_op_id id) {
  uint32_t families = 0;
  for (int i = 0; i < ROUTE_MOST; i++) families |= route_at(id, i).families;
  return families;
}

// A view needs no kernel, and no kernel takes an empty input. A concatenation leaves its empty parts out.
static bool route_suits(cpu_route route, const satu_op_view *view) {
  if (!(route.families & SATU_SET(view->family))) return false;
  if (route.lower == satu_lower_concatenation) return true;
  for (int i = 0; i < view->in_count; i++)
    if (satu_present(&view->in[i]) && satu_elements(&view->in[i]) == 0) return false;
  return view->view_of < 0;
}

bool satu_routes_to(const satu_bound_node *node, satu_lower_fn *lower) {
  for (int i = 0; node && i < ROUTE_MOST; i++) {
    const cpu_route route = route_at(node->view.op->id, i);
    if (route.lower == lower && route_suits(route, &node->view)) return true;
  }
  return false;
}

satu_status satu_route_node(satu_lowering *l, satu_error *err) {
  for (int i = 0; i < ROUTE_MOST && l->taken_count == 0; i++) {
    const cpu_route route = route_at(l->node->view.op->id, i);
    if (route.lower && route_suits(route, &l->node->view)) SATU_TRY(route.lower(l, err));
  }
  return SATU_OK;
}
