// Groups the nodes into layers, each of which has one precision. Weights, a product of two activations or the first
// statistic of a norm start a layer. Any other node belongs to the deepest layer that it reads.
#include <math.h>

#include "files/language/weights.h"
#include "ops/nn/conv.h"
#include "quantize/quantizer.h"

// ---- Weights ----

static bool grouping_is_matrix(const satu_quantizer *q, const satu_graph *graph, int value) {
  const satu_operand *x = &graph->values[value].operand;
  const bool halves = q->language && x->data && (x->type == SATU_FLOAT16 || x->type == SATU_BFLOAT16);
  return (halves || satu_is_float_constant(graph, value)) && x->rank >= 2 && satu_elements(x) > 0;
}

// Says which inputs are which, and whether the node has weights that can be rounded.
static bool grouping_find_inputs(const satu_quantizer *q, const satu_graph *graph, const satu_node *node,
                                 satu_node_plan *plan) {
  if (plan->rule == SATU_LOOKUP) {
    plan->matrix = __builtin_ctz(node->op->moved_inputs);
    return !q->as_onert && grouping_is_matrix(q, graph, node->in[plan->matrix]) &&
           graph->values[node->in[plan->matrix]].operand.rank == 2;
  }
  plan->matrix = 1;
  plan->data = plan->rule == SATU_TRANSPOSED ? 2 : 0;
  const int bias = node->in_count - 1;
  plan->bias = node->in[bias] == SATU_NONE ? SATU_NONE : bias;
  if (plan->rule == SATU_DENSE &&
      SATU_NODE_OPTIONS(node, satu_fully_connected_options)->weights_format != SATU_WEIGHTS_PLAIN)
    return false;
  if (plan->rule == SATU_TRANSPOSED && q->as_onert && !satu_has_integer_activations(q)) return false;
  // Where shapes depend on data, nothing has checked them yet.
  const satu_operand *filter = &graph->values[node->in[1]].operand;
  const int64_t rows = plan->rule == SATU_DEPTHWISE ? satu_last_dim(filter) : filter->dim[0];
  if (plan->bias != SATU_NONE && (!satu_is_float_constant(graph, node->in[bias]) ||
                                  (int64_t)satu_elements(&graph->values[node->in[bias]].operand) != rows))
    return false;
  return node->out_count == 1 && grouping_is_matrix(q, graph, node->in[1]) &&
         filter->rank == (plan->rule == SATU_DENSE ? 2 : 4) && (plan->rule != SATU_DEPTHWISE || filter->dim[0] == 1) &&
         satu_is_float_activation(graph, node->in[plan->data]);
}

static satu_status grouping_check_finite(const satu_value *value, satu_error *err) {
  float part[256];
  for (size_t at = 0, count = satu_elements(&value->operand); at < count; at += SATU_COUNT(part)) {
    const size_t size = satu_min_size(SATU_COUNT(part), count - at);
    satu_widen_floats(&value->operand, at, size, part);
    for (size_t i = 0; i < size; i++)
      if (!isfinite(part[i]))
        return satu_fail(err, SATU_BAD_DATA, "the weights \"%.*s\" hold %g", (int)satu_min_size(value->name.size, 200),
                         value->name.data, (double)part[i]);
  }
  return SATU_OK;
}

static satu_status grouping_add_weights(satu_quantizer *q, const satu_value *value, satu_node_plan *plan) {
  const satu_operand *x = &value->operand;
  const bool depthwise = plan->rule == SATU_DEPTHWISE;
  satu_layer_matrix **link = &q->weights;
  while (*link && ((*link)->matrix.operand.data != x->data || !satu_same_shape(&(*link)->matrix.operand, x) ||
                   (*link)->matrix.depthwise != depthwise))
    link = &(*link)->next;
  if (!*link) {
    SATU_TRY(grouping_check_finite(value, q->err));
    *link = SATU_TAKE(&q->region, satu_layer_matrix, 1);
    if (!*link) return satu_no_memory(q->err);
    const size_t rows = (size_t)(depthwise ? satu_last_dim(x) : x->dim[0]);
    **link = (satu_layer_matrix){.matrix = {.operand = *x,
                                       .rows = rows,
                                       .depth = satu_elements(x) / rows,
                                       .taps = satu_dims_product(x, 1, x->rank - 1),
                                       .depthwise = depthwise},
                            .name = value->name,
                            .layer = SATU_NONE,
                            .windowed = x->rank > 2};
  }
  plan->weights = *link;
  *(plan->rule == SATU_LOOKUP ? &plan->weights->looked_up : &plan->weights->multiplied) = true;
  return SATU_OK;
}

// ---- Layers ----

static satu_quantizing grouping_rule(const satu_quantizer *q, const satu_graph *graph, const satu_node *node) {
  if (!node->op || node->problem || node->stored.aliased) return SATU_STAYS_FLOAT;
  const satu_quantizing rule = node->op->quantizing & SATU_RULE_BITS;
  if (q->language && node->op->weight_inputs & node->op->moved_inputs) return SATU_LOOKUP;
  return rule == SATU_RECURRENT || satu_node_is_free(graph, node) ? rule : SATU_STAYS_FLOAT;
}

// What a node reads of floats.
typedef struct {
  int count, only; // Distinct activations, and the last of them.
  int deepest;     // Their layer, or SATU_NONE.
  bool repeated, makes_floats;
} grouping_inputs;

static grouping_inputs grouping_survey(const satu_quantizer *q, const satu_graph *graph, const satu_graph_plan *plans,
                                       const satu_node *node) {
  grouping_inputs found = {.only = SATU_NONE, .deepest = SATU_NONE};
  for (int i = 0; i < node->out_count; i++) found.makes_floats |= satu_is_float_activation(graph, node->out[i]);
  for (int i = 0; i < node->in_count && !(node->op && node->op->flags & SATU_SHAPE_ONLY); i++) {
    if (!satu_is_float_activation(graph, node->in[i])) continue;
    found.repeated |= node->in[i] == found.only;
    found.count += node->in[i] != found.only;
    found.only = node->in[i];
    const int producer = graph->values[found.only].producer;
    const int layer = producer == SATU_NONE ? SATU_NONE : plans->nodes[producer].layer;
    if (layer != SATU_NONE && (found.deepest == SATU_NONE || q->layers[layer].depth > q->layers[found.deepest].depth))
      found.deepest = layer;
  }
  return found;
}

static bool grouping_starts_layer(const satu_quantizer *q, const satu_graph *graph, const satu_node_plan *plan,
                                  const grouping_inputs *in) {
  if (plan->weights || plan->rule == SATU_RECURRENT || in->deepest == SATU_NONE) return true;
  if (plan->rule == SATU_PRODUCT) return !q->layers[in->deepest].awaits_values;
  const bool statistic = plan->rule == SATU_REDUCTION || plan->rule == SATU_POWER || in->repeated;
  return statistic && in->count == 1 && graph->values[in->only].readers > 1 + in->repeated &&
         !q->layers[in->deepest].awaits_values && !q->layers[in->deepest].statistic;
}

static satu_status grouping_add_node(satu_quantizer *q, const satu_graph *graph, const satu_graph_plan *plans, int n) {
  const satu_node *node = &graph->nodes[n];
  satu_node_plan *plan = &plans->nodes[n];
  *plan = (satu_node_plan){.layer = SATU_NONE,
                           .rule = grouping_rule(q, graph, node),
                           .data = SATU_NONE,
                           .matrix = SATU_NONE,
                           .bias = SATU_NONE};
  if (plan->rule >= SATU_DENSE && !grouping_find_inputs(q, graph, node, plan)) plan->rule = SATU_STAYS_FLOAT;
  if (plan->rule >= SATU_DENSE) SATU_TRY(grouping_add_weights(q, &graph->values[node->in[plan->matrix]], plan));
  const grouping_inputs in = grouping_survey(q, graph, plans, node);
  if (in.count == 0 && !in.makes_floats) return SATU_OK;

  plan->layer = plan->weights                                ? plan->weights->layer
                : grouping_starts_layer(q, graph, plan, &in) ? SATU_NONE
                                                             : in.deepest;
  if (plan->layer == SATU_NONE) {
    q->layers = satu_region_grow(&q->region, q->layers, (size_t)q->layer_count, sizeof *q->layers);
    if (!q->layers) return satu_no_memory(q->err);
    plan->layer = q->layer_count++;
    q->layers[plan->layer] =
        (satu_planned_layer){.first = node,
                     .name = node->out_count > 0 ? graph->values[node->out[0]].name : satu_string_of(""),
                     .weighted = plan->weights || plan->rule == SATU_RECURRENT,
                     .statistic = plan->rule == SATU_REDUCTION || plan->rule == SATU_POWER || in.repeated};
    if (plan->weights) plan->weights->layer = plan->layer;
    if (plan->weights && (q->language || q->layers[plan->layer].name.size == 0))
      q->layers[plan->layer].name = plan->weights->name;
  }
  satu_planned_layer *layer = &q->layers[plan->layer];
  if (in.deepest != SATU_NONE && in.deepest != plan->layer) layer->depth = q->layers[in.deepest].depth + 1;
  if (layer->weighted) return SATU_OK;
  layer->needs_floats |=
      plan->rule == SATU_STAYS_FLOAT || plan->rule == SATU_POWER || (in.repeated && plan->rule == SATU_OWN_SCALE);
  if (plan->rule == SATU_DISTRIBUTION || plan->rule == SATU_PRODUCT)
    layer->awaits_values = plan->rule == SATU_DISTRIBUTION;
  return SATU_OK;
}

// A sum that a norm reads is a transformer's residual stream.
static void grouping_find_residuals(satu_quantizer *q, const satu_graph *graph, const satu_graph_plan *plans) {
  for (int n = 0; n < graph->node_count; n++) {
    const satu_planned_layer *norm = plans->nodes[n].layer == SATU_NONE ? NULL : &q->layers[plans->nodes[n].layer];
    if (!norm || norm->first != &graph->nodes[n] || !norm->statistic || !norm->needs_floats) continue;
    int value = norm->first->in[0];
    for (const satu_node *reshape; (reshape = satu_graph_producer(graph, value, SATU_OP_RESHAPE));)
      value = reshape->in[0];
    if (!satu_graph_producer(graph, value, SATU_OP_ADD)) continue;
    satu_planned_layer *layer = &q->layers[plans->nodes[graph->values[value].producer].layer];
    layer->adds_to_residual = layer->first->op && layer->first->op->id == SATU_OP_FULLY_CONNECTED;
  }
}

satu_status satu_find_layers(satu_quantizer *q) {
  const satu_module *module = q->module;
  q->plans = SATU_TAKE(&q->region, satu_graph_plan, (size_t)module->graph_count);
  if (!q->plans) return satu_no_memory(q->err);
  for (int g = 0; g < module->graph_count; g++) {
    const satu_graph *graph = &module->graphs[g];
    satu_graph_plan *plans = &q->plans[g];
    *plans = (satu_graph_plan){.nodes = SATU_TAKE(&q->region, satu_node_plan, (size_t)graph->node_count + 1),
                               .values = SATU_TAKE(&q->region, satu_value_plan, (size_t)graph->value_count + 1)};
    if (!plans->nodes || !plans->values) return satu_no_memory(q->err);
    for (int n = 0; n < graph->node_count; n++) SATU_TRY(grouping_add_node(q, graph, plans, n));
    grouping_find_residuals(q, graph, plans);
  }
  return SATU_OK;
}
