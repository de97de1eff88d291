// The range that each activation's integers must cover. Error is judged as its readers will see it.
#include <math.h>

#include "ops/nn/softmax.h"
#include "quantize/quantizer.h"

// Parts of an output that differ in size by more than this would lose three of their bits to a shared scale.
enum { SPANS_UNLIKE = 8 };
#define SPANS_MASK (-10000)

static const satu_span spans_everything = {.low = -INFINITY, .high = INFINITY};

// x * sigmoid(x), spelled as two nodes.
static bool spans_is_swish(const satu_graph *graph, int value) {
  const satu_value *x = &graph->values[value];
  const satu_node *product = x->readers == 2 && x->last_reader != SATU_NONE ? &graph->nodes[x->last_reader] : NULL;
  if (!product || !product->op || product->op->id != SATU_OP_MUL) return false;
  const int gate = product->in[product->in[0] == value];
  const satu_node *sigmoid = satu_graph_producer(graph, gate, SATU_OP_LOGISTIC);
  return sigmoid && sigmoid->in[0] == value && graph->values[gate].readers == 1;
}

static void spans_limit_input(const satu_graph *graph, const satu_graph_plan *plans, int n, int value) {
  const satu_node *node = &graph->nodes[n];
  satu_value_plan *plan = &plans->values[value];
  const satu_value_plan *out = &plans->values[node->out[0]];
  const satu_quantizing rule = plans->nodes[n].rule;
  const bool moves = rule == SATU_SHARED_SCALE && satu_is_float_activation(graph, node->out[0]);
  for (int i = 0; moves && i < node->out_count; i++) plan->output |= plans->values[node->out[i]].output;
  if (spans_is_swish(graph, value)) plan->limits.low = -8;
  if (graph->values[value].readers != 1) return;
  if (moves && node->op->moved_inputs && node->out_count == 1) plan->limits = out->limits;
  if (rule == SATU_RECTIFIER) plan->limits.low = 0;
  if (rule == SATU_GATE) plan->limits.low = -4;
  if (rule == SATU_SIGMOID) plan->limits = (satu_span){.low = -12, .high = 12};
  if (rule == SATU_SIGNED_SIGMOID) plan->limits = (satu_span){.low = -6, .high = 6};
  if (rule == SATU_DISTRIBUTION) plan->scores = SATU_NODE_OPTIONS(node, satu_softmax_options)->beta >= 1;
  if (moves && node->op->id == SATU_OP_RESHAPE)
    plan->scores = out->scores &&
                   satu_last_dim(&graph->values[value].operand) == satu_last_dim(&graph->values[node->out[0]].operand);
}

static void spans_find_probabilities(const satu_graph *graph, const satu_graph_plan *plans) {
  for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    const satu_quantizing rule = plans->nodes[node - graph->nodes].rule;
    const bool moved = rule == SATU_SHARED_SCALE && plans->values[node->in[0]].probabilities;
    if (moved || rule == SATU_SIGMOID || rule == SATU_DISTRIBUTION) plans->values[node->out[0]].probabilities = true;
  }
}

void satu_limit_values(satu_quantizer *q) {
  for (int g = 0; g < q->module->graph_count; g++) {
    const satu_graph *graph = &q->module->graphs[g];
    const satu_graph_plan *plans = &q->plans[g];
    for (int i = 0; i < graph->value_count; i++) plans->values[i].limits = spans_everything;
    spans_find_probabilities(graph, plans);
    for (int i = 0; i < graph->output_count; i++) plans->values[graph->outputs[i].value].output = true;
    for (int n = graph->node_count - 1; n >= 0; n--)
      for (int i = 0; i < graph->nodes[n].in_count && graph->nodes[n].out_count > 0; i++)
        if (satu_is_float_activation(graph, graph->nodes[n].in[i]))
          spans_limit_input(graph, plans, n, graph->nodes[n].in[i]);
  }
}

// ---- After calibration ----

static const satu_recorded_range *spans_find_record(const satu_quantizer *q, int subgraph, int index, bool input) {
  for (const satu_recorded_range *r = q->options.ranges; r < q->options.ranges + q->options.range_count; r++)
    if (r->subgraph == subgraph && r->index == index && r->input == input) return r;
  return NULL;
}

static satu_status spans_take_record(const satu_quantizer *q, int g, int value) {
  const satu_graph *graph = &q->module->graphs[g];
  const int producer = graph->values[value].producer;
  int position = 0;
  while (position < graph->input_count && graph->inputs[position].value != value) position++;
  const satu_node *node = producer == SATU_NONE ? NULL : &graph->nodes[producer];
  const satu_recorded_range *record = node ? spans_find_record(q, node->source_graph, node->source_index, false)
                                           : spans_find_record(q, g, position, true);
  if (!record && node && q->plans[g].nodes[producer].weights && graph == satu_entry_graph(q))
    return satu_node_wrap(node, satu_fail(q->err, SATU_INVALID_ARGUMENT, "no range was recorded for it"), q->err);
  if (!record) return SATU_OK;
  satu_value_plan *plan = &q->plans[g].values[value];
  plan->measured = true;
  plan->boundless = !(record->low > -SATU_BOUNDLESS && record->high < SATU_BOUNDLESS);
  plan->seen = plan->chosen = (satu_span){.low = fminf(record->low, 0), .high = fmaxf(record->high, 0)};
  return SATU_OK;
}

// The largest scores and outputs decide what a model says, so those are never clipped.
static void spans_choose(satu_value_plan *plan) {
  plan->measured = true;
  plan->boundless = plan->histogram->boundless;
  plan->seen = plan->histogram->seen;
  plan->chosen = satu_least_error_span(plan->histogram, &plan->noise);
  if (plan->scores || plan->output) plan->chosen = satu_likely_span(plan->histogram);
}

static bool spans_are_unlike(const satu_graph *graph, const satu_graph_plan *plans, const satu_node *node) {
  float least = INFINITY, most = 0;
  for (int i = 0; i < node->in_count; i++) {
    if (!satu_is_float_activation(graph, node->in[i])) continue;
    const satu_value_plan *part = &plans->values[node->in[i]];
    least = fminf(least, part->seen.high - part->seen.low);
    most = fmaxf(most, part->seen.high - part->seen.low);
  }
  return most > SPANS_UNLIKE * least;
}

// Whether the input can hide values, even if it did so in no sample. Masks are made from constants such as -10000, or
// are given from outside.
static bool spans_may_mask(const satu_quantizer *q, const satu_graph *graph, const satu_graph_plan *plans,
                           const satu_node *node, int value) {
  const satu_value *x = &graph->values[value];
  if (satu_is_float_constant(graph, value) && satu_elements(&x->operand) > 0)
    return q->calculator.kernels.smallest(x->operand.data, satu_elements(&x->operand)) <= SPANS_MASK;
  if (!satu_is_float_activation(graph, value)) return false;
  const int layer = x->producer == SATU_NONE ? SATU_NONE : plans->nodes[x->producer].layer;
  const bool given = layer == SATU_NONE || (q->layers[layer].depth == 0 && !q->layers[layer].weighted);
  return plans->values[value].boundless ||
         (given && node->op->id == SATU_OP_ADD && plans->values[node->out[0]].scores &&
          layer != plans->nodes[node - graph->nodes].layer);
}

// Scores get room below for what a mask hides. Anything else that it reaches has no bound.
static void spans_follow_masks(const satu_quantizer *q, const satu_graph *graph, const satu_graph_plan *plans, int n) {
  const satu_node *node = &graph->nodes[n];
  const satu_quantizing rule = plans->nodes[n].rule;
  satu_value_plan *out = &plans->values[node->out[0]];
  const bool selects =
      rule == SATU_SHARED_SCALE && (node->op->id == SATU_OP_SELECT || node->op->id == SATU_OP_SELECT_V2);
  if (rule != SATU_OWN_SCALE && !selects && !(rule == SATU_SHARED_SCALE && node->op->moved_inputs)) return;
  for (int i = 0; i < node->in_count; i++) {
    if (node->in[i] == SATU_NONE || !spans_may_mask(q, graph, plans, node, node->in[i])) continue;
    plans->values[node->in[i]].boundless = true;
    out->boundless |= !out->scores;
    if (out->scores) out->seen.low = out->chosen.low = fminf(out->seen.low, out->floor);
  }
}

static void spans_review_node(satu_quantizer *q, const satu_graph *graph, const satu_graph_plan *plans, int n) {
  const satu_node *node = &graph->nodes[n];
  satu_node_plan *plan = &plans->nodes[n];
  if (plan->layer == SATU_NONE || node->out_count == 0) return;
  spans_follow_masks(q, graph, plans, n);
  const satu_value_plan *out = &plans->values[node->out[0]];
  // Infinite padding saturates to the same effect. Arithmetic on it does not.
  if (out->boundless && plan->rule != SATU_SHARED_SCALE) {
    q->layers[plan->layer].needs_floats = true;
    if (!plan->weights) plan->rule = SATU_STAYS_FLOAT;
  }
  plan->joins_unlike_values = plan->rule == SATU_SHARED_SCALE && !(node->op->flags & SATU_ELEMENTWISE) && out->output &&
                              !q->as_onert && spans_are_unlike(graph, plans, node);
}

satu_status satu_choose_ranges(satu_quantizer *q) {
  for (int g = 0; g < q->module->graph_count; g++) {
    const satu_graph *graph = &q->module->graphs[g];
    for (int i = 0; i < graph->value_count; i++) {
      if (q->plans[g].values[i].histogram) spans_choose(&q->plans[g].values[i]);
      if (q->options.ranges && satu_is_float_activation(graph, i)) SATU_TRY(spans_take_record(q, g, i));
    }
    for (int n = 0; n < graph->node_count; n++) spans_review_node(q, graph, &q->plans[g], n);
  }
  return SATU_OK;
}
