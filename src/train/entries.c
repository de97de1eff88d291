// Makes the graphs of training from the forward graph. Each starts as a copy with the same numbers for its values.
#include "ops/nn/softmax.h"
#include "ops/train/backward.h"
#include "train/gradient.h"
#include "train/trainer.h"

typedef struct {
  satu_module *module;
  satu_training *training;
  satu_graph forward;
  bool *depends; // Per value: on a weight.
  bool *in_tail; // Per value: it is made after the features. All that depends on a weight is.
  int *features;
  int *first_reader; // Per value: a node. Tied weights have the first of any of them.
  satu_error *err;
} entry_builder;

// An unrolled graph's tail starts where its stacked features are taken apart again.
static bool entry_node_in_tail(const entry_builder *b, const satu_node *node) {
  const satu_training *t = b->training;
  for (int i = 0; i < node->in_count; i++)
    if (node->in[i] != SATU_NONE && (b->in_tail[node->in[i]] || (t->unrolled && t->batch_first[node->in[i]])))
      return true;
  return false;
}

static void entry_find_dependents(const entry_builder *b) {
  satu_find_dependents(&b->forward, b->training, b->depends);
  memcpy(b->in_tail, b->depends, (size_t)b->forward.value_count * sizeof *b->in_tail);
  for (const satu_node *node = b->forward.nodes; node < b->forward.nodes + b->forward.node_count; node++)
    for (int i = 0; i < node->out_count; i++) b->in_tail[node->out[i]] = entry_node_in_tail(b, node);
  for (int n = b->forward.node_count - 1; n >= 0; n--)
    for (int i = 0; i < b->forward.nodes[n].in_count; i++)
      if (b->forward.nodes[n].in[i] != SATU_NONE) b->first_reader[b->forward.nodes[n].in[i]] = n;
  const satu_weight *weights = b->training->weights;
  for (int round = 0; round < 2; round++) // The originals learn of all their copies, and then tell them.
    for (int i = 0; i < b->training->weight_count; i++) {
      if (weights[i].original == SATU_NONE) continue;
      int *own = &b->first_reader[weights[i].value], *shared = &b->first_reader[weights[weights[i].original].value];
      *own = *shared = (int)satu_min(*own, *shared);
    }
}

// False if it cannot be kept per sample.
static bool entry_note_feature(entry_builder *b, int value) {
  if (value == SATU_NONE || b->in_tail[value] || satu_value_constant(&b->forward.values[value])) return true;
  int *count = &b->training->feature_count, at = 0;
  while (at < *count && b->features[at] != value) at++;
  if (at == *count) b->features[(*count)++] = value;
  const satu_value *feature = &b->forward.values[value];
  return satu_value_steady(feature) && (SATU_SET(feature->operand.type) & SATU_PLAIN) &&
         b->training->batch_first[value];
}

static void entry_find_features(entry_builder *b) {
  bool possible = true;
  for (const satu_node *node = b->forward.nodes; node < b->forward.nodes + b->forward.node_count; node++) {
    const bool in_front = !entry_node_in_tail(b, node);
    // Random numbers and variables differ from one epoch to the next.
    possible &= !(node->op->flags & SATU_SIDE_EFFECTS) || node->op->updated_inputs;
    for (int i = 0; i < node->in_count && !in_front && possible; i++) possible = entry_note_feature(b, node->in[i]);
  }
  for (int i = 0; i < b->forward.output_count; i++) possible &= b->depends[b->forward.outputs[i].value];
  if (!possible) b->training->feature_count = 0;
}

static void entry_add_port(satu_builder *t, bool output, int value, const char *name) {
  satu_graph *graph = t->graph;
  if (t->status != SATU_OK) return;
  satu_port *port = output ? SATU_APPEND(t->module, graph->outputs, graph->output_count)
                           : SATU_APPEND(t->module, graph->inputs, graph->input_count);
  if (port)
    *port = (satu_port){value, name};
  else
    t->status = satu_no_memory(t->err);
}

static int entry_add_input(satu_builder *t, satu_operand operand, const char *name) {
  const int value = satu_build_value(t, operand);
  entry_add_port(t, false, value, name);
  return value;
}

static satu_status entry_copy(const entry_builder *b, satu_graph *graph, bool front, bool tail) {
  for (int i = 0; i < b->forward.value_count; i++) {
    satu_value *value = SATU_APPEND(b->module, graph->values, graph->value_count);
    if (!value) return satu_no_memory(b->err);
    *value = b->forward.values[i];
  }
  for (const satu_node *node = b->forward.nodes; node < b->forward.nodes + b->forward.node_count; node++) {
    if (!(entry_node_in_tail(b, node) ? tail : front)) continue;
    satu_node *copy;
    SATU_TRY(satu_graph_copy_node(b->module, graph, node, &copy, b->err));
  }
  return SATU_OK;
}

const satu_node *satu_find_last_activation(const satu_graph *graph, int value) {
  const int64_t columns = satu_last_dim(&graph->values[value].operand);
  while (graph->values[value].producer != SATU_NONE) {
    const satu_node *node = &graph->nodes[graph->values[value].producer];
    const satu_op_id id = node->op->id;
    if (id == SATU_OP_LOGISTIC) return node;
    if (id == SATU_OP_SOFTMAX || id == SATU_OP_LOG_SOFTMAX)
      return satu_last_dim(&graph->values[value].operand) == columns ? node : NULL;
    if (id != SATU_OP_RESHAPE && id != SATU_OP_SQUEEZE && id != SATU_OP_EXPAND_DIMS && id != SATU_OP_IDENTITY) break;
    value = node->in[0];
  }
  return NULL;
}

static satu_loss entry_default_loss(const satu_graph *graph, int value) {
  const satu_node *last = satu_find_last_activation(graph, value);
  if (!last) return SATU_LOSS_MEAN_SQUARED_ERROR;
  return last->op->id == SATU_OP_LOGISTIC ? SATU_LOSS_BINARY_CROSS_ENTROPY : SATU_LOSS_CATEGORICAL_CROSS_ENTROPY;
}

// A cross-entropy reads the logits behind probabilities. That is exact even where those round to 0 or 1.
static int entry_add_loss(const entry_builder *b, const satu_rule_context *r, int index, int samples) {
  const satu_train_options *o = &b->training->options;
  const int output = b->forward.outputs[index].value;
  const satu_operand shape = satu_build_shape(r->builder, output);
  const satu_loss loss = o->loss == SATU_LOSS_AUTO ? entry_default_loss(&b->forward, output) : o->loss;
  const satu_loss_kind kind = (satu_loss_kind)(loss - SATU_LOSS_MEAN_SQUARED_ERROR);
  const satu_node *maker = satu_find_last_activation(&b->forward, output);
  const satu_op_id squashing = kind == SATU_LOSS_BINARY ? SATU_OP_LOGISTIC : SATU_OP_SOFTMAX;
  const bool squashed = kind >= SATU_LOSS_BINARY && maker && maker->op->id == squashing;
  const int source = squashed ? maker->in[0] : output;
  const float beta =
      squashed && squashing == SATU_OP_SOFTMAX ? SATU_NODE_OPTIONS(maker, satu_softmax_options)->beta : 1;
  const int64_t columns = shape.rank > 1 ? satu_last_dim(&shape) : 1;
  const satu_loss_params params = {.batch = (uint32_t)o->batch_size,
                                   .rows = (uint32_t)(satu_dims_product(&shape, 1, shape.rank) / (size_t)columns),
                                   .columns = (uint32_t)columns,
                                   .kind = (uint8_t)kind,
                                   .sums = o->reduction == SATU_REDUCTION_SUM,
                                   .with_gradient = r->gradients && b->depends[source]};
  const int target =
      r->builder->graph->inputs[r->builder->graph->input_count - 2 - b->forward.output_count + index].value;
  satu_backward_node node = {.id = SATU_OP_LOSS,
                             .params = &params,
                             .params_bytes = sizeof params,
                             .in = {beta == 1 ? source : SATU_SCALED(source, beta), target, samples},
                             .in_count = 3,
                             .out = {{.type = SATU_FLOAT32, .rank = 1, .dim = {2}}}};
  if (params.with_gradient) node.out[1] = satu_build_shape(r->builder, source);
  const int figures = satu_build_backward(r->builder, &node);
  if (params.with_gradient && r->builder->status == SATU_OK)
    satu_add_gradient(r, source, beta == 1 ? figures + 1 : SATU_SCALED(figures + 1, beta));
  return figures;
}

static int entry_add_state(satu_builder *t, int slot) {
  const int value = satu_build_value(t, t->module->slots[slot].initial);
  if (t->status == SATU_OK) t->graph->values[value].slot = slot;
  return value;
}

static satu_update_params entry_update_params(const satu_train_options *o, size_t count) {
  return (satu_update_params){.count = (uint32_t)count,
                              .beta1 = o->optimizer == SATU_OPTIMIZER_SGD ? o->momentum : o->beta1,
                              .beta2 = o->beta2,
                              .epsilon = o->epsilon};
}

// For each weight once, from the last down, when no more is added to its gradient or to those of its copies.
static int entry_finish_gradient(const entry_builder *b, const satu_rule_context *r, int index) {
  const satu_weight *weight = &b->training->weights[index];
  if (weight->ends_tie)
    satu_tie_gradients(r->builder, b->training, weight->original == SATU_NONE ? index : weight->original, r->gradients);
  if (weight->held) r->gradients[weight->value] = SATU_NONE;
  return r->gradients[weight->value];
}

// Updates the weights that no node from `end` down reads. Their gradients are complete and need not wait in memory.
static void entry_add_updates(const entry_builder *b, const satu_rule_context *r, int rate, int end, int *next) {
  const satu_training *training = b->training;
  for (; *next >= 0 && training->options.optimizer != SATU_OPTIMIZER_NONE; --*next) {
    const satu_weight *weight = &training->weights[*next];
    if (b->first_reader[weight->value] <= end) return;
    if (entry_finish_gradient(b, r, *next) == SATU_NONE) continue;
    const satu_update_params params =
        entry_update_params(&training->options, satu_elements(&b->forward.values[weight->value].operand));
    satu_backward_node node = {.id = training->rate_slot == SATU_NONE ? SATU_OP_SGD_UPDATE : SATU_OP_ADAM_UPDATE,
                               .params = &params,
                               .params_bytes = sizeof params,
                               .in = {weight->value, r->gradients[weight->value], rate},
                               .in_count = 3 + training->moment_count,
                               .out = {{.type = SATU_UINT8, .rank = 1, .dim = {1}}}};
    for (int i = 0; i < training->moment_count; i++) node.in[3 + i] = entry_add_state(r->builder, weight->slot + 1 + i);
    satu_build_backward(r->builder, &node);
  }
}

static bool entry_node_has_gradient(const satu_rule_context *r, const satu_node *node) {
  for (int i = 0; i < node->out_count; i++)
    if (r->gradients[node->out[i]] != SATU_NONE) return true;
  return false;
}

// Activation recomputation, for the expansion layer of an inverted residual block: its output is not kept, but made
// again for the depthwise layer's gradient. That takes little longer than reading it back, and saves most of the
// block's memory.
static void entry_recompute_input(const entry_builder *b, satu_rule_context *r) {
  enum { MOST_CHANNELS = 32, LEAST_WIDENING = 4, LEAST_BYTES = 2 << 20 };
  const satu_value *values = b->forward.values, *x = &values[r->x];
  if (r->node->op->id != SATU_OP_DEPTHWISE_CONV_2D || x->producer == SATU_NONE || x->readers != 1 || !b->depends[r->x])
    return;
  const satu_node *maker = &b->forward.nodes[x->producer];
  if (maker->op->id != SATU_OP_CONV_2D || satu_bytes(&x->operand) < LEAST_BYTES) return;
  const satu_operand *filter = &values[maker->in[1]].operand;
  if (filter->dim[1] != 1 || filter->dim[2] != 1 || filter->dim[3] > MOST_CHANNELS ||
      satu_bytes(&x->operand) < LEAST_WIDENING * satu_bytes(&values[maker->in[0]].operand))
    return;
  r->dropped = r->x;
  r->recomputed =
      satu_build_float(r->builder, SATU_OP_CONV_2D, &maker->options, sizeof maker->options, maker->in, maker->in_count);
}

static satu_status entry_add_backward(const entry_builder *b, satu_rule_context *r, int rate, satu_region *views) {
  satu_builder *t = r->builder;
  const satu_training *training = b->training;
  if (training->rate_slot != SATU_NONE) {
    const satu_update_params params = entry_update_params(&training->options, 0);
    const int corrections = entry_add_state(t, training->rate_slot);
    rate = satu_build_backward(t, &(satu_backward_node){.id = SATU_OP_ADAM_RATE,
                                                        .params = &params,
                                                        .params_bytes = sizeof params,
                                                        .in = {rate, corrections},
                                                        .in_count = 2,
                                                        .out = {{.type = SATU_FLOAT32}}});
  }
  int next = training->weight_count - 1;
  for (int n = b->forward.node_count - 1; n >= 0 && t->status == SATU_OK; n--) {
    const satu_node *node = &b->forward.nodes[n];
    if (!entry_node_has_gradient(r, node)) continue;
    satu_rule_fn *rule = NULL;
    t->source = *node;
    satu_region_reset(views);
    const satu_status status = satu_begin_rule(r, node, views, &rule);
    if (status != SATU_OK) return satu_node_wrap(node, status, b->err);
    // Only now, so that the activation's mask follows the step that made the gradient, and can join it.
    if (r->g != r->gradients[r->y] || rule == satu_conv_rule) entry_add_updates(b, r, rate, n, &next);
    entry_recompute_input(b, r);
    rule(r);
    if (t->status != SATU_OK) return satu_node_wrap(node, t->status, b->err);
  }
  entry_add_updates(b, r, rate, -1, &next);
  for (; next >= 0; next--) entry_finish_gradient(b, r, next); // Without an optimizer.
  for (int i = 0; i < training->weight_count && training->options.optimizer == SATU_OPTIMIZER_NONE; i++) {
    const satu_weight *weight = &training->weights[i];
    const int g = r->gradients[weight->value];
    entry_add_port(t, true, g == SATU_NONE ? SATU_APPLY(ZEROS_LIKE, weight->value) : g,
                   b->module->slots[weight->slot].name);
  }
  return t->status;
}

static satu_status entry_add_training(const entry_builder *b, satu_builder *t, bool learns) {
  const satu_graph *forward = &b->forward;
  for (int i = 0; i < forward->output_count; i++) {
    satu_operand target = satu_build_shape(t, forward->outputs[i].value);
    if (b->training->options.loss == SATU_LOSS_SPARSE_CROSS_ENTROPY) {
      target.type = SATU_INT32;
      if (target.rank > 1) target.dim[--target.rank] = 0;
    }
    entry_add_input(t, target, "target");
    entry_add_port(t, true, forward->outputs[i].value, forward->outputs[i].name);
  }
  const int samples = entry_add_input(t, (satu_operand){.type = SATU_INT32}, "samples");
  const int rate = entry_add_input(t, (satu_operand){.type = SATU_FLOAT32}, "learning_rate");
  satu_rule_context r = {.builder = t,
                         .depends = b->depends,
                         .gradients = learns ? satu_build_take(t, (size_t)forward->value_count, sizeof(int)) : NULL};
  SATU_TRY(t->status);
  for (int i = 0; learns && i < forward->value_count; i++) r.gradients[i] = SATU_NONE;
  for (int i = 0; i < forward->output_count; i++) entry_add_port(t, true, entry_add_loss(b, &r, i, samples), "loss");
  if (!learns) return t->status;
  satu_region views = {0};
  const satu_status status = entry_add_backward(b, &r, rate, &views);
  satu_region_free(&views);
  return status;
}

static satu_status entry_fill(const entry_builder *b, satu_builder *t, satu_train_entry entry) {
  const bool from_features = satu_takes_features(entry);
  SATU_TRY(entry_copy(b, t->graph, !from_features, entry != SATU_ENTRY_FEATURES));
  for (int i = 0; i < b->forward.input_count && !from_features; i++)
    entry_add_port(t, false, b->forward.inputs[i].value, b->forward.inputs[i].name);
  for (int i = 0; i < b->training->feature_count && entry >= SATU_ENTRY_STEP_FROM_FEATURES; i++)
    entry_add_port(t, !from_features, b->features[i], "features");
  if (entry == SATU_ENTRY_FEATURES) return t->status;
  return entry_add_training(b, t, satu_entry_learns(entry));
}

static satu_status entry_build(const entry_builder *b, satu_train_entry entry) {
  static const char *const names[] = {"step", "evaluate", "step from features", "evaluate from features", "features"};
  satu_module *module = b->module;
  satu_graph *graph = SATU_APPEND(module, module->graphs, module->graph_count);
  if (!graph) return satu_no_memory(b->err);
  satu_builder builder = {.module = module, .graph = graph, .source = {.source_index = SATU_NONE}, .err = b->err};
  const satu_status status = entry_fill(b, &builder, entry);
  satu_region_free(&builder.work);
  SATU_TRY(status);
  satu_graph_tidy(graph);
  const char **aliases = SATU_TAKE(&module->region, const char *, (size_t)(graph->input_count + graph->output_count));
  satu_entry *added = aliases ? SATU_APPEND(module, module->entries, module->entry_count) : NULL;
  if (!added) return satu_no_memory(b->err);
  *added = (satu_entry){.name = names[entry],
                        .graph = module->graph_count - 1,
                        .input_aliases = aliases,
                        .output_aliases = aliases + graph->input_count};
  return SATU_OK;
}

static satu_status entry_check_outputs(const entry_builder *b) {
  const satu_graph *graph = &b->forward;
  for (int i = 0; i < graph->output_count; i++) {
    const satu_operand *x = &graph->values[graph->outputs[i].value].operand;
    if (satu_elements(x) == 0 || satu_elements(x) > UINT32_MAX)
      return satu_fail(b->err, SATU_UNSUPPORTED, "output %d has the shape %s, but a loss needs 1 to 2^32 - 1 elements",
                       i, satu_shape_text(x).text);
  }
  return SATU_OK;
}

satu_status satu_build_entries(satu_module *module, satu_training *training, satu_error *err) {
  const satu_graph *forward = &module->graphs[0];
  const size_t values = (size_t)forward->value_count;
  entry_builder b = {.module = module,
                     .training = training,
                     .forward = *forward,
                     .depends = SATU_TAKE(&module->region, bool, values),
                     .in_tail = SATU_TAKE(&module->region, bool, values),
                     .features = SATU_TAKE(&module->region, int, values),
                     .first_reader = SATU_TAKE(&module->region, int, values),
                     .err = err};
  if (!b.depends || !b.in_tail || !b.features || !b.first_reader) return satu_no_memory(err);
  SATU_TRY(entry_check_outputs(&b));
  entry_find_dependents(&b);
  entry_find_features(&b);
  training->input_count = forward->input_count;
  training->output_count = forward->output_count;
  satu_loss common = entry_default_loss(forward, forward->outputs[0].value);
  for (int i = 1; i < forward->output_count; i++)
    if (entry_default_loss(forward, forward->outputs[i].value) != common) common = SATU_LOSS_AUTO;
  if (training->options.loss == SATU_LOSS_AUTO) training->options.loss = common;
  module->entries = NULL;
  module->entry_count = 0;
  const int count = training->feature_count > 0 ? SATU_ENTRY_COUNT : SATU_ENTRY_EVALUATE + 1;
  for (int entry = 0; entry < count; entry++) SATU_TRY(entry_build(&b, (satu_train_entry)entry));
  return SATU_OK;
}
