#include "graph/constants.h"

#include "graph/view.h"

static satu_pager *constant_pager(const satu_value *value) { return satu_value_constant(value) ? value->pager : NULL; }

satu_status satu_keep_constant(const satu_value *value, satu_error *err) {
  return satu_pager_keep(constant_pager(value), value->operand.data, satu_bytes(&value->operand), err);
}

satu_status satu_borrow_constant(const satu_value *value, satu_error *err) {
  return satu_pager_borrow(constant_pager(value), value->operand.data, satu_bytes(&value->operand), err);
}

void satu_return_constant(const satu_value *value) {
  satu_pager_unload(constant_pager(value), value->operand.data, satu_bytes(&value->operand));
  satu_pager_return(constant_pager(value));
}

// ---- Folded constants ----

// A folded node, with all it needs to run again once the graph has forgotten it.
typedef struct {
  satu_node node;
  satu_graph graph; // Only its values.
  int source;       // The one input that is paged too.
} constant_recipe;

static satu_status constant_compute(const constant_recipe *recipe, satu_region *work, void **result, satu_error *err) {
  satu_op_view view;
  SATU_TRY(satu_node_view(&recipe->node, satu_graph_operand, &recipe->graph, work, &view, err));
  SATU_TRY(satu_op_infer(&view, err));
  *result = satu_region_take(work, satu_bytes(view.out), 1);
  if (!*result) return satu_no_memory(err);
  const satu_value *source = &recipe->graph.values[recipe->source];
  SATU_TRY(satu_borrow_constant(source, err));
  const satu_status status = satu_view_evaluate(&view, result, err);
  satu_return_constant(source);
  return status;
}

// Other threads may be reading other pages, so the result is not computed in place.
static satu_status constant_refill(void *context, size_t offset, size_t size, void *to, satu_error *err) {
  satu_region work = {0};
  void *result = NULL;
  const satu_status status = constant_compute(context, &work, &result, err);
  if (status == SATU_OK) memcpy(to, (const uint8_t *)result + offset, size);
  satu_region_free(&work);
  return status;
}

// Copies the node and its values. Inputs come first, in order, and then the output.
static constant_recipe *constant_write_recipe(satu_region *region, const satu_graph *graph, const satu_node *node) {
  constant_recipe *recipe = SATU_TAKE(region, constant_recipe, 1);
  satu_value *values = SATU_TAKE(region, satu_value, (size_t)node->in_count + 1);
  int *edges = SATU_TAKE(region, int, (size_t)node->in_count + 1);
  if (!recipe || !values || !edges) return NULL;
  for (int i = 0; i <= node->in_count; i++) {
    const int value = i < node->in_count ? node->in[i] : node->out[0];
    edges[i] = value == SATU_NONE ? SATU_NONE : i;
    if (value != SATU_NONE) values[i] = graph->values[value];
  }
  *recipe = (constant_recipe){.node = *node, .graph = {.values = values}};
  recipe->node.in = edges;
  recipe->node.out = edges + node->in_count;
  for (int i = 1; i < node->in_count; i++)
    if (satu_bytes(&values[i].operand) > satu_bytes(&values[recipe->source].operand)) recipe->source = i;
  return recipe;
}

satu_status satu_page_folded_constant(satu_module *module, satu_graph *graph, const satu_node *node, satu_error *err) {
  enum { FEWEST_BYTES = 32 << 10, MOST_REFOLDS = 4 };
  if (module->keeps_constants || node->out_count != 1 || node->in_count == 0 || node->intermediate_count > 0)
    return SATU_OK;
  satu_value *result = &graph->values[node->out[0]];
  if (satu_bytes(&result->operand) < FEWEST_BYTES) return SATU_OK;
  constant_recipe *recipe = constant_write_recipe(&module->region, graph, node);
  if (!recipe) return satu_no_memory(err);
  // Refilling borrows the source, which may have been folded in turn. The chain is bounded, since it recurses.
  const satu_value *values = recipe->graph.values;
  const bool chain_goes_on = values[recipe->source].refolds + 1 < MOST_REFOLDS;
  for (int i = 0; i < node->in_count; i++)
    if (i != recipe->source || !chain_goes_on || satu_node_needs_value(graph, node, i))
      SATU_TRY(satu_keep_constant(&values[i], err));
  result->refolds = chain_goes_on ? values[recipe->source].refolds + 1 : 1;
  result->pager = satu_pager_create(&module->region, (void *)result->operand.data, satu_bytes(&result->operand),
                                    constant_refill, recipe);
  return result->pager ? SATU_OK : satu_no_memory(err);
}

// ---- After compiling ----

static bool constant_is_weights(const satu_graph *graph, const satu_node *node, int input) {
  return input < 32 && (node->op->weight_inputs >> input & 1) && !satu_node_needs_value(graph, node, input);
}

static satu_status constants_keep_needed(const satu_graph *graph, bool keep_weights, satu_error *err) {
  for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
    for (int i = 0; i < node->in_count; i++)
      if (node->in[i] != SATU_NONE && (keep_weights || !constant_is_weights(graph, node, i)))
        SATU_TRY(satu_keep_constant(&graph->values[node->in[i]], err));
  for (int i = 0; i < graph->output_count; i++)
    SATU_TRY(satu_keep_constant(&graph->values[graph->outputs[i].value], err));
  return SATU_OK;
}

static void constants_unload_unread(const satu_graph *graph) {
  for (const satu_value *value = graph->values; value < graph->values + graph->value_count; value++)
    if (value->readers == 0) satu_pager_unload(constant_pager(value), value->operand.data, satu_bytes(&value->operand));
}

satu_status satu_load_read_constants(const satu_graph *graph, satu_error *err) {
  for (const satu_value *value = graph->values; value < graph->values + graph->value_count; value++) {
    if (value->readers == 0) continue;
    SATU_TRY(satu_borrow_constant(value, err));
    satu_pager_return(constant_pager(value));
  }
  return SATU_OK;
}

satu_status satu_settle_constants(const satu_module *module, const int *graphs, int count, bool keep_weights,
                                  satu_error *err) {
  for (int i = 0; i < count; i++) SATU_TRY(constants_keep_needed(&module->graphs[graphs[i]], keep_weights, err));
  for (int i = 0; i < count; i++) constants_unload_unread(&module->graphs[graphs[i]]);
  for (int i = 0; i < count; i++) SATU_TRY(satu_load_read_constants(&module->graphs[graphs[i]], err));
  return SATU_OK;
}
