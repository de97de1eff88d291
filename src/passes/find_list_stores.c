// TensorFlow's converter stores a loop's result in a list of fixed size by joining the rows before it, the new row and
// the rows after it. Those shapes change in every turn, which then has to be planned. This makes it one LIST_SET.
#include "ops/layout/concatenation.h"
#include "passes/passes.h"

// Whether the value is a constant vector of int32, with `first` and then nothing but `rest`.
static bool store_is_list(const satu_graph *graph, int value, int32_t first, int32_t rest) {
  const satu_operand *list = &graph->values[value].operand;
  bool fits = list->data && list->type == SATU_INT32 && list->rank <= 1 && satu_elements(list) <= SATU_MAX_RANK;
  for (size_t i = 0; fits && i < satu_elements(list); i++) fits = satu_read_i32(list->data, i) == (i ? rest : first);
  return fits;
}

static bool store_is_number(const satu_graph *graph, int value, int32_t number) {
  return store_is_list(graph, value, number, number) && satu_elements(&graph->values[value].operand) == 1;
}

static const satu_node *store_join(const satu_graph *graph, const satu_node *node, int parts) {
  if (!node || node->op->id != SATU_OP_CONCATENATION || node->in_count != parts || !satu_node_is_free(graph, node))
    return NULL;
  const satu_concatenation_options *o = SATU_NODE_OPTIONS(node, satu_concatenation_options);
  return o->axis == 0 && o->activation == SATU_ACTIVATION_NONE ? node : NULL;
}

// The number i of a list [i, rest, rest, ...], or SATU_NONE.
static int store_leading_number(const satu_graph *graph, int list, int32_t rest) {
  const satu_node *join = store_join(graph, satu_graph_producer(graph, list, SATU_OP_CONCATENATION), 2);
  if (!join || !store_is_list(graph, join->in[1], rest, rest)) return SATU_NONE;
  const satu_node *reshape = satu_graph_producer(graph, join->in[0], SATU_OP_RESHAPE);
  const bool one =
      reshape && reshape->in_count == 2 && reshape->in[1] != SATU_NONE && store_is_number(graph, reshape->in[1], 1);
  return one && satu_value_steady(&graph->values[reshape->in[0]]) ? reshape->in[0] : SATU_NONE;
}

// The row that lies between the two slices of one list, or SATU_NONE.
static int store_index(const satu_graph *graph, const satu_node *before, const satu_node *after) {
  if (!before || !after || before->in[0] != after->in[0] || !satu_value_steady(&graph->values[before->in[0]]) ||
      !store_is_list(graph, before->in[1], 0, 0) || !store_is_list(graph, after->in[2], -1, -1))
    return SATU_NONE;
  const int index = store_leading_number(graph, before->in[2], -1), next = store_leading_number(graph, after->in[1], 0);
  const satu_node *sum = next == SATU_NONE ? NULL : satu_graph_producer(graph, next, SATU_OP_ADD);
  const bool follows = sum && sum->in[0] == index && store_is_number(graph, sum->in[1], 1) &&
                       satu_fused_activation(&sum->options) == SATU_ACTIVATION_NONE;
  return follows ? index : SATU_NONE;
}

// The new row without its first axis, or SATU_NONE. A RESHAPE that adds the axis no longer does so afterwards.
static satu_status store_take_item(satu_module *module, satu_graph *graph, int row, int *item, satu_error *err) {
  const satu_node *expansion = satu_graph_producer(graph, row, SATU_OP_EXPAND_DIMS);
  const bool expands =
      expansion && store_is_number(graph, expansion->in[1], 0) && satu_value_steady(&graph->values[expansion->in[0]]);
  *item = expands ? expansion->in[0] : SATU_NONE;
  satu_node *reshape = satu_graph_producer(graph, row, SATU_OP_RESHAPE);
  if (!reshape || reshape->in_count != 2 || reshape->in[1] == SATU_NONE || graph->values[row].readers != 1)
    return SATU_OK;
  satu_operand sizes = graph->values[reshape->in[1]].operand;
  if (!sizes.data || sizes.type != SATU_INT32 || sizes.rank != 1 || sizes.dim[0] < 2 ||
      sizes.dim[0] != graph->values[row].operand.rank || satu_read_i32(sizes.data, 0) != 1)
    return SATU_OK;
  sizes.dim[0]--;
  sizes.data = satu_region_copy(&module->region, (const uint8_t *)sizes.data + sizeof(int32_t), satu_bytes(&sizes));
  if (!sizes.data) return satu_no_memory(err);
  SATU_TRY(satu_graph_add_value(module, graph, &sizes, &reshape->in[1], err));
  satu_value *value = &graph->values[ *item = row];
  memmove(value->operand.dim, value->operand.dim + 1, (size_t)--value->operand.rank * sizeof *value->operand.dim);
  value->open_dims >>= 1;
  return SATU_OK;
}

satu_status satu_find_list_stores(satu_module *module, satu_graph *graph, satu_error *err) {
  for (satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    if (!store_join(graph, node, 3)) continue;
    const satu_operand *list = &graph->values[node->out[0]].operand;
    const satu_node *before = satu_graph_producer(graph, node->in[0], SATU_OP_SLICE);
    const int index = store_index(graph, before, satu_graph_producer(graph, node->in[2], SATU_OP_SLICE));
    if (index == SATU_NONE || !(SATU_SET(list->type) & SATU_PLAIN) || list->quant.count > 0) continue;
    int item;
    SATU_TRY(store_take_item(module, graph, node->in[1], &item, err));
    if (item == SATU_NONE) continue;
    satu_node_become(node, SATU_OP_LIST_SET, before->in[0], index);
    node->in[node->in_count++] = item;
  }
  satu_graph_tidy(graph);
  return SATU_OK;
}
