// Models from NCHW frameworks wrap every convolution in transposes. This pass rebuilds the node list in order, and
// keeps `producer` and `readers` current as it goes, so that a transpose can sink any distance in one sweep.
#include "ops/layout/concatenation.h"
#include "ops/reduce/reduce.h"
#include "passes/passes.h"

typedef struct {
  int rank;
  int32_t axis[SATU_MAX_RANK]; // Output axis i is input axis axis[i].
} permutation;

static bool transpose_is_identity(const permutation *order) {
  for (int i = 0; i < order->rank; i++)
    if (order->axis[i] != i) return false;
  return true;
}

// The node that makes the value, if it is a TRANSPOSE by a valid constant that changes nothing else.
static const satu_node *transpose_behind(const satu_graph *graph, int value, permutation *order) {
  const satu_node *node = satu_graph_producer(graph, value, SATU_OP_TRANSPOSE);
  if (!node) return NULL;
  const satu_value *from = &graph->values[node->in[0]], *to = &graph->values[value];
  const satu_operand *axes = &graph->values[node->in[1]].operand;
  if (!axes->data || axes->type != SATU_INT32 || axes->rank != 1 || axes->dim[0] > SATU_MAX_RANK ||
      from->operand.quant.count > 1 || !satu_same_encoding(&from->operand, &to->operand) || !satu_value_steady(from) ||
      !satu_value_steady(to))
    return NULL;
  *order = (permutation){.rank = (int)axes->dim[0]};
  unsigned seen = 0;
  for (int i = 0; i < order->rank; i++) {
    order->axis[i] = satu_read_i32(axes->data, (size_t)i);
    if (order->axis[i] < 0 || order->axis[i] >= order->rank) return NULL;
    seen |= 1U << order->axis[i];
  }
  return seen + 1 == 1U << order->rank ? node : NULL;
}

static satu_status transpose_emit(satu_module *module, satu_graph *graph, const satu_node *node, satu_error *err) {
  satu_node *added = SATU_APPEND(module, graph->nodes, graph->node_count);
  if (!added) return satu_no_memory(err);
  *added = *node;
  for (int i = 0; i < node->out_count; i++) graph->values[node->out[i]].producer = graph->node_count - 1;
  return SATU_OK;
}

static satu_status transpose_add_constant(satu_module *module, satu_graph *graph, satu_operand operand, int *value,
                                          satu_error *err) {
  operand.data = satu_region_copy(&module->region, operand.data, satu_bytes(&operand));
  return operand.data ? satu_graph_add_value(module, graph, &operand, value, err) : satu_no_memory(err);
}

static satu_status transpose_add_axes(satu_module *module, satu_graph *graph, const permutation *order, int *value,
                                      satu_error *err) {
  return transpose_add_constant(
      module, graph, (satu_operand){.type = SATU_INT32, .rank = 1, .dim = {order->rank}, .data = order->axis}, value,
      err);
}

static satu_status transpose_emit_new(satu_module *module, satu_graph *graph, const satu_node *like, int in,
                                      const permutation *order, int out, satu_error *err) {
  int axes;
  satu_node *node;
  SATU_TRY(transpose_add_axes(module, graph, order, &axes, err));
  SATU_TRY(satu_graph_add_node(module, graph, like, 2, 1, &node, err));
  satu_node_become(node, SATU_OP_TRANSPOSE, in, axes);
  node->out[0] = out;
  graph->values[in].readers++;
  graph->values[out].producer = graph->node_count - 1;
  return SATU_OK;
}

static void transpose_reconnect(satu_graph *graph, int *edge, int value) {
  graph->values[*edge].readers--;
  graph->values[value].readers++;
  *edge = value;
}

// Joins the TRANSPOSE just emitted with one directly before it.
static satu_status transpose_merge(satu_module *module, satu_graph *graph, satu_node *node, satu_error *err) {
  permutation first, second;
  const satu_node *before = transpose_behind(graph, node->in[0], &first);
  if (!before || !transpose_behind(graph, node->out[0], &second) || first.rank != second.rank) return SATU_OK;
  for (int i = 0; i < second.rank; i++) second.axis[i] = first.axis[second.axis[i]];
  transpose_reconnect(graph, &node->in[0], before->in[0]);
  if (!transpose_is_identity(&second)) return transpose_add_axes(module, graph, &second, &node->in[1], err);
  graph->values[node->out[0]].replacement = node->in[0];
  graph->values[node->in[0]].readers += graph->values[node->out[0]].readers - 1;
  node->dead = true;
  return SATU_OK;
}

// How a node must change for a transpose to move from before it to after it.
typedef enum { SINK_NEVER, SINK_ELEMENTWISE, SINK_PAD, SINK_CONCATENATION, SINK_REDUCTION } sink_kind;

static sink_kind transpose_sink_kind(const satu_node *node) {
  switch (node->op->id) {
    case SATU_OP_PAD:
    case SATU_OP_PADV2: return SINK_PAD;
    case SATU_OP_CONCATENATION: return SINK_CONCATENATION;
    case SATU_OP_MEAN:
    case SATU_OP_SUM:
    case SATU_OP_REDUCE_MAX:
    case SATU_OP_REDUCE_MIN: return SINK_REDUCTION;
    default: return node->op->flags & SATU_ELEMENTWISE ? SINK_ELEMENTWISE : SINK_NEVER;
  }
}

static bool transpose_has_axis(const permutation *order, int64_t axis) {
  return axis >= -order->rank && axis < order->rank;
}

// What an axis is called before the transpose.
static int32_t transpose_source_axis(const permutation *order, int64_t axis) {
  return order->axis[axis < 0 ? axis + order->rank : axis];
}

static bool transpose_constant_fits(sink_kind kind, int input, const satu_operand *x, const permutation *order) {
  if (kind == SINK_PAD && input == 1)
    return x->type == SATU_INT32 && x->rank == 2 && x->dim[0] == order->rank && x->dim[1] == 2;
  if (kind == SINK_REDUCTION) {
    bool fits = (x->type == SATU_INT32 || x->type == SATU_INT64) && satu_elements(x) <= SATU_MAX_RANK;
    for (size_t i = 0; fits && i < satu_elements(x); i++) fits = transpose_has_axis(order, satu_integer_at(x, i));
    return fits;
  }
  return (kind == SINK_CONCATENATION ? x->rank == order->rank : x->rank <= order->rank) && x->quant.count <= 1 &&
         (SATU_SET(x->type) & SATU_PLAIN);
}

// Whether a backend can probably do without a TRANSPOSE where it is. Attention writes its result in any order. And two
// transposes with reshapes between them often undo each other, which only the shapes can show.
static bool transpose_may_vanish(const satu_graph *graph, const satu_node *node) {
  enum { MOST_RESHAPES = 4 };
  for (int n = 0; node && n <= MOST_RESHAPES && graph->values[node->in[0]].readers == 1; n++) {
    if (satu_graph_producer(graph, node->in[0], SATU_OP_BATCH_MATMUL)) return true;
    if (n > 0 && satu_graph_producer(graph, node->in[0], SATU_OP_TRANSPOSE)) return true;
    node = satu_graph_producer(graph, node->in[0], SATU_OP_RESHAPE);
  }
  return false;
}

// Finds the one permutation that all of the node's variable inputs went through, if at least one of those transposes
// would go away. One that other nodes still need may stay before a reduction, whose result is cheap to transpose.
static bool transpose_is_worth_sinking(const satu_graph *graph, const satu_node *node, sink_kind kind,
                                       permutation *order) {
  bool found = false, saves = false;
  for (int i = 0; i < node->in_count; i++) {
    if (node->in[i] == SATU_NONE || satu_value_constant(&graph->values[node->in[i]])) continue;
    permutation this_order;
    if ((kind == SINK_PAD || kind == SINK_REDUCTION) && i > 0) return false;
    const satu_node *before = transpose_behind(graph, node->in[i], &this_order);
    if (!before || transpose_may_vanish(graph, before)) return false;
    if (found && memcmp(order, &this_order, sizeof *order) != 0) return false;
    *order = this_order;
    found = true;
    const bool twice = i == 1 && node->in[0] == node->in[1];
    saves |= kind == SINK_REDUCTION || graph->values[node->in[i]].readers == 1 + twice;
  }
  return saves;
}

static bool transpose_can_sink(const satu_graph *graph, const satu_node *node, permutation *order) {
  const sink_kind kind = transpose_sink_kind(node);
  if (kind == SINK_NEVER || !transpose_is_worth_sinking(graph, node, kind, order)) return false;
  for (int i = 0; i < node->in_count; i++)
    if (node->in[i] != SATU_NONE && satu_value_constant(&graph->values[node->in[i]]) &&
        !transpose_constant_fits(kind, i, &graph->values[node->in[i]].operand, order))
      return false;
  if (kind == SINK_CONCATENATION &&
      !transpose_has_axis(order, SATU_NODE_OPTIONS(node, satu_concatenation_options)->axis))
    return false;
  const satu_operand *out = &graph->values[node->out[0]].operand;
  return out->quant.count <= 1 && (SATU_SET(out->type) & SATU_PLAIN);
}

static satu_status transpose_paddings(satu_module *module, satu_graph *graph, const permutation *order, int *edge,
                                      satu_error *err) {
  satu_operand paddings = graph->values[*edge].operand;
  int64_t pairs[SATU_MAX_RANK];
  for (int i = 0; i < order->rank; i++) pairs[order->axis[i]] = satu_read_i64(paddings.data, (size_t)i);
  paddings.data = pairs;
  return transpose_add_constant(module, graph, paddings, edge, err);
}

// Gives a constant operand the full rank and the inverse permutation. Constant folding carries that out.
static satu_status transpose_operand(satu_module *module, satu_graph *graph, const satu_node *node,
                                     const permutation *order, int *edge, satu_error *err) {
  satu_operand wide = graph->values[*edge].operand;
  const int added = order->rank - wide.rank;
  for (int i = order->rank - 1; i >= 0; i--) wide.dim[i] = i >= added ? wide.dim[i - added] : 1;
  wide.rank = order->rank;
  permutation inverse = {.rank = order->rank};
  for (int i = 0; i < order->rank; i++) inverse.axis[order->axis[i]] = i;
  int source;
  SATU_TRY(satu_graph_add_value(module, graph, &wide, &source, err));
  wide.data = NULL;
  SATU_TRY(satu_graph_add_value(module, graph, &wide, edge, err));
  return transpose_emit_new(module, graph, node, source, &inverse, *edge, err);
}

// Renames the axes of a reduction, and leaves in `order` what its result still has to go through.
static satu_status transpose_reduction(satu_module *module, satu_graph *graph, satu_node *node, permutation *order,
                                       satu_error *err) {
  const satu_operand *listed = &graph->values[node->in[1]].operand;
  permutation axes = {.rank = (int)satu_elements(listed)}, rest = {0};
  unsigned reduced = 0;
  for (int i = 0; i < axes.rank; i++) {
    axes.axis[i] = transpose_source_axis(order, satu_integer_at(listed, (size_t)i));
    reduced |= 1U << axes.axis[i];
  }
  for (int i = 0; i < order->rank; i++) {
    const unsigned bit = 1U << order->axis[i];
    if (!(reduced & bit)) rest.axis[rest.rank++] = order->axis[i] - __builtin_popcount(reduced & (bit - 1));
  }
  if (!SATU_NODE_OPTIONS(node, satu_reduce_options)->keep_dims) *order = rest;
  return transpose_add_axes(module, graph, &axes, &node->in[1], err);
}

static satu_status transpose_sink(satu_module *module, satu_graph *graph, satu_node *node, permutation *order,
                                  satu_error *err) {
  const sink_kind kind = transpose_sink_kind(node);
  for (int i = 0; i < node->in_count; i++) {
    if (node->in[i] == SATU_NONE) continue;
    const satu_value *value = &graph->values[node->in[i]];
    permutation same;
    const satu_node *before = transpose_behind(graph, node->in[i], &same);
    if (before)
      transpose_reconnect(graph, &node->in[i], before->in[0]);
    else if (kind == SINK_PAD && i == 1)
      SATU_TRY(transpose_paddings(module, graph, order, &node->in[i], err));
    else if (kind == SINK_REDUCTION)
      SATU_TRY(transpose_reduction(module, graph, node, order, err));
    else if (satu_elements(&value->operand) != 1)
      SATU_TRY(transpose_operand(module, graph, node, order, &node->in[i], err));
  }
  if (kind == SINK_CONCATENATION) {
    satu_concatenation_options *options = SATU_NODE_OPTIONS(node, satu_concatenation_options);
    options->axis = transpose_source_axis(order, options->axis);
  }
  if (transpose_is_identity(order)) return transpose_emit(module, graph, node, err);
  const int result = node->out[0];
  const satu_value after = graph->values[result];
  SATU_TRY(satu_graph_add_value(module, graph, &after.operand, &node->out[0], err));
  for (int i = 0; i < order->rank && after.operand.rank == order->rank; i++) { // The hints, for a writer.
    graph->values[node->out[0]].operand.dim[order->axis[i]] = after.operand.dim[i];
    graph->values[node->out[0]].open_dims |= (after.open_dims >> i & 1) << order->axis[i];
  }
  SATU_TRY(transpose_emit(module, graph, node, err));
  return transpose_emit_new(module, graph, node, node->out[0], order, result, err);
}

satu_status satu_cancel_transposes(satu_module *module, satu_graph *graph, satu_error *err) {
  satu_node *nodes = graph->nodes;
  const int count = graph->node_count;
  graph->nodes = NULL;
  graph->node_count = 0;
  for (satu_node *node = nodes; node < nodes + count; node++) {
    for (int i = 0; i < node->in_count; i++)
      if (node->in[i] != SATU_NONE && graph->values[node->in[i]].replacement != SATU_NONE)
        node->in[i] = graph->values[node->in[i]].replacement;
    permutation order = {0};
    if (transpose_can_sink(graph, node, &order)) {
      SATU_TRY(transpose_sink(module, graph, node, &order, err));
      continue;
    }
    SATU_TRY(transpose_emit(module, graph, node, err));
    if (node->op->id == SATU_OP_TRANSPOSE)
      SATU_TRY(transpose_merge(module, graph, &graph->nodes[graph->node_count - 1], err));
  }
  satu_graph_tidy(graph);
  return SATU_OK;
}
