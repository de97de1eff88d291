// Chooses the constants that learn, and turns them into state.
#include <math.h>

#include "ops/activation.h"
#include "ops/control/control.h"
#include "os/path.h"
#include "train/trainer.h"

static bool weights_op_is_arithmetic(satu_op_id id) {
  return id == SATU_OP_ADD || id == SATU_OP_ADD_V2 || id == SATU_OP_SUB || id == SATU_OP_MUL || id == SATU_OP_DIV;
}

static uint64_t weights_positions(satu_op_id id) {
  switch (id) {
    case SATU_OP_CONV_2D:
    case SATU_OP_DEPTHWISE_CONV_2D:
    case SATU_OP_FULLY_CONNECTED:
    case SATU_OP_CONVOLUTION_2D_TRANSPOSE_BIAS:
    case SATU_OP_INSTANCE_NORM:
    case SATU_OP_FUSED_BATCH_NORM_V3: return SATU_IN(1) | SATU_IN(2);
    case SATU_OP_TRANSPOSE_CONV: return SATU_IN(1) | SATU_IN(3);
    case SATU_OP_BATCH_MATMUL:
    case SATU_OP_BATCH_MATMUL_V2: return SATU_IN(0) | SATU_IN(1);
    case SATU_OP_GATHER: return SATU_IN(0);
    case SATU_OP_EMBEDDING_LOOKUP:
    case SATU_OP_RMS_NORM:
    case SATU_OP_PRELU: return SATU_IN(1);
    default: return weights_op_is_arithmetic(id) ? SATU_IN(0) | SATU_IN(1) : satu_recurrent_weight_inputs(id);
  }
}

// A mask holds infinities, and a single number is part of a formula.
static bool weights_suit_arithmetic(const satu_operand *x) {
  for (size_t i = 0; i < satu_elements(x); i++)
    if (!isfinite(((const float *)x->data)[i])) return false;
  return satu_elements(x) > 1;
}

// Where a converter cannot fuse a convolution's bias, as in the SPACE_TO_BATCH_ND form of a dilated one, it leaves the
// ADD and gives the convolution zeros. If both learnt, the bias would move twice as fast.
static bool weights_bias_comes_later(const satu_graph *graph, const satu_node *conv) {
  static const satu_op_id between[] = {SATU_OP_RESHAPE, SATU_OP_SQUEEZE, SATU_OP_BATCH_TO_SPACE_ND};
  const satu_operand *bias = &graph->values[conv->in[2]].operand;
  for (size_t i = 0; i < satu_elements(bias); i++)
    if (((const float *)bias->data)[i] != 0) return false;
  int value = conv->out[0];
  for (size_t i = 0; i < SATU_COUNT(between); i++) {
    const satu_node *move = satu_graph_sole_reader(graph, value, between[i]);
    if (move) value = move->out[0];
  }
  const satu_node *node = satu_graph_sole_reader(graph, value, SATU_OP_ADD);
  if (!node || satu_fused_activation(&conv->options) != SATU_ACTIVATION_NONE) return false;
  const satu_operand *added = &graph->values[node->in[1]].operand;
  return added->data && satu_elements(added) == satu_elements(bias) && satu_elements(added) > 1;
}

static bool weights_op_convolves(satu_op_id id) { return id == SATU_OP_CONV_2D || id == SATU_OP_DEPTHWISE_CONV_2D; }

static int weights_loop_body(const satu_node *node) {
  return node->op->id == SATU_OP_WHILE ? SATU_NODE_OPTIONS(node, satu_call_options)->graphs[1] : SATU_NONE;
}

static bool weights_are_uniform(const satu_operand *x) {
  const float *first = x->data;
  return memcmp(first, first + 1, satu_bytes(x) - sizeof *first) == 0;
}

static bool weights_feed_a_layer(const satu_graph *graph, int value) {
  for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
    for (int i = 0; i < node->in_count && i < 64; i++)
      if (node->in[i] == value && (weights_positions(node->op->id) & SATU_IN(i))) return true;
  return false;
}

// The constants that a loop hands from step to step unchanged, for its body to read. Zeros may be just a filler.
static uint64_t weights_passed_to_loop(const satu_graph *graph, const satu_node *node, const satu_graph *body) {
  uint64_t found = 0;
  for (int i = 0; i < node->in_count && i < 64; i++) {
    const satu_operand *x = &graph->values[node->in[i]].operand;
    const int inside = body->inputs[i].value;
    if (x->type != SATU_FLOAT32 || !x->data || body->outputs[i].value != inside || !weights_suit_arithmetic(x))
      continue;
    if (weights_are_uniform(x) ? weights_feed_a_layer(body, inside) : body->values[inside].readers > 1)
      found |= SATU_IN(i);
  }
  return found;
}

// The inputs of a node in graph `index` that can learn. There are none if one of its weights is quantized.
static uint64_t weights_of_node(const satu_module *module, int index, const satu_node *node) {
  const satu_graph *graph = &module->graphs[index];
  if (node->source_graph != index) return 0;
  if (node->op->id == SATU_OP_WHILE)
    return weights_passed_to_loop(graph, node, &module->graphs[weights_loop_body(node)]);
  const uint64_t positions = weights_positions(node->op->id);
  uint64_t found = 0;
  for (int i = 0; i < node->in_count && positions >> i; i++) {
    if (!(positions & SATU_IN(i)) || node->in[i] == SATU_NONE) continue;
    const satu_operand *x = &graph->values[node->in[i]].operand;
    if (x->type != SATU_FLOAT32) return 0;
    if (x->data && satu_elements(x) > 0 && (!weights_op_is_arithmetic(node->op->id) || weights_suit_arithmetic(x)))
      found |= SATU_IN(i);
  }
  return found;
}

// What is known of the main graph or of a loop's body. A loop is one layer, with all the weights of its body.
typedef struct {
  uint64_t *learnable;         // Per node: its inputs that can learn.
  int *shared;                 // Per constant: 1 + the weight that all its layers share, or 0.
  bool has_weights, quantized; // It or one of its loops has such layers.
  bool taken;
  const char *pattern; // The last that it was searched for,
  bool matched;        // and the result.
} weight_graph;

typedef struct {
  satu_module *module;
  satu_graph *graph; // The main one.
  satu_training *training;
  weight_graph *graphs;
  bool *layers, *chosen; // Per node of the main graph.
} weight_chooser;

static satu_status weights_survey(const weight_chooser *c, int index, satu_error *err) {
  const satu_graph *graph = &c->module->graphs[index];
  weight_graph *known = &c->graphs[index];
  if (known->learnable) return SATU_OK;
  known->learnable = SATU_TAKE(&c->module->region, uint64_t, (size_t)graph->node_count);
  known->shared = SATU_TAKE(&c->module->region, int, (size_t)graph->value_count);
  if (!known->learnable || !known->shared) return satu_no_memory(err);
  for (int n = 0; n < graph->node_count; n++) {
    const satu_node *node = &graph->nodes[n];
    const int body = weights_loop_body(node);
    if (body != SATU_NONE) SATU_TRY(weights_survey(c, body, err));
    bool quantized = body != SATU_NONE && c->graphs[body].quantized;
    for (int i = 0; i < node->in_count && i < 64; i++)
      quantized |= (weights_positions(node->op->id) & SATU_IN(i)) && node->in[i] != SATU_NONE &&
                   graph->values[node->in[i]].operand.quant.count > 0;
    known->learnable[n] = body != SATU_NONE && quantized ? 0 : weights_of_node(c->module, index, node);
    const bool layer = known->learnable[n] || (body != SATU_NONE && c->graphs[body].has_weights && !quantized);
    known->has_weights |= layer;
    known->quantized |= quantized;
    if (index == 0) c->layers[n] = layer;
  }
  return SATU_OK;
}

// Sets *matched if the pattern names the weights or the output of node `n`, or of a layer in its body.
static satu_status weights_match(const weight_chooser *c, int index, int n, const char *pattern, bool *matched,
                                 satu_error *err) {
  const satu_graph *graph = &c->module->graphs[index];
  const satu_node *node = &graph->nodes[n];
  const uint64_t learnable = c->graphs[index].learnable[n];
  const int body = weights_loop_body(node);
  if (!learnable && body == SATU_NONE) return SATU_OK;
  for (int i = -node->out_count; i < node->in_count && i < 64; i++) {
    if (i >= 0 && !(learnable & SATU_IN(i))) continue;
    const satu_string name = graph->values[i < 0 ? node->out[-i - 1] : node->in[i]].name;
    const char *text = satu_region_text(&c->module->region, name.data, satu_min_size(name.size, 4096));
    if (!text) return satu_no_memory(err);
    *matched |= strcmp(pattern, text) == 0 || satu_name_matches(text, pattern);
  }
  if (body == SATU_NONE) return SATU_OK;
  weight_graph *inner = &c->graphs[body];
  if (inner->pattern != pattern) {
    inner->pattern = pattern;
    inner->matched = false;
    for (int i = 0; i < c->module->graphs[body].node_count; i++)
      SATU_TRY(weights_match(c, body, i, pattern, &inner->matched, err));
  }
  *matched |= inner->matched;
  return SATU_OK;
}

static satu_status weights_choose_by_name(const weight_chooser *c, const char *pattern, satu_error *err) {
  bool matched = false;
  for (int n = 0; n < c->graph->node_count; n++) {
    bool named = false;
    if (c->layers[n]) SATU_TRY(weights_match(c, 0, n, pattern, &named, err));
    if (named) matched = c->chosen[n] = true;
  }
  if (matched) return SATU_OK;
  return satu_fail(err, SATU_INVALID_ARGUMENT, "no layer with float weights has a name that matches \"%.200s\"",
                   pattern);
}

// Arithmetic before the first true layer prepares the input, so it learns only when it is asked for.
static int weights_first_layer(const weight_chooser *c) {
  for (int n = 0; n < c->graph->node_count; n++) {
    const satu_op_id id = c->graph->nodes[n].op->id;
    if ((weights_positions(id) || c->layers[n]) && !weights_op_is_arithmetic(id)) return n;
  }
  return 0;
}

static satu_status weights_choose_last(const weight_chooser *c, int wanted, satu_error *err) {
  int found = 0;
  for (int n = c->graph->node_count - 1, first = weights_first_layer(c); n >= first && (!wanted || found < wanted);
       n--) {
    c->chosen[n] |= c->layers[n];
    found += c->layers[n];
  }
  if (found == 0)
    return satu_fail(err, SATU_UNSUPPORTED,
                     "the model has no layer with float weights; a quantized classifier can learn with a new head");
  if (found >= wanted) return SATU_OK;
  return satu_fail(err, SATU_INVALID_ARGUMENT, "the last %d layers are to learn, but only %d have float weights",
                   wanted, found);
}

static satu_status weights_choose_layers(const weight_chooser *c, satu_error *err) {
  const satu_train_options *o = &c->training->options;
  for (const char *const *name = o->names; name && *name; name++) SATU_TRY(weights_choose_by_name(c, *name, err));
  for (int n = 0; o->operators && n < c->graph->node_count; n++)
    for (size_t i = 0; c->layers[n] && i < o->operator_count; i++)
      c->chosen[n] |= c->graph->nodes[n].source_graph == 0 && o->operators[i] == c->graph->nodes[n].source_index;
  const bool listed = o->operators || (o->names && o->names[0]);
  return o->last_layers > 0 || !listed ? weights_choose_last(c, o->last_layers, err) : SATU_OK;
}

static satu_status weights_add(const weight_chooser *c, int index, int constant, satu_error *err) {
  satu_module *module = c->module;
  const satu_value source = module->graphs[index].values[constant];
  satu_operand blank = source.operand;
  blank.data = NULL;
  const char *name;
  SATU_TRY(satu_module_name(module, source.name, &name, err));
  satu_weight *weight = SATU_APPEND(module, c->training->weights, c->training->weight_count);
  if (!weight) return satu_no_memory(err);
  *weight = (satu_weight){.graph = index,
                          .tensor = constant,
                          .filter = SATU_NONE,
                          .original = SATU_NONE,
                          .slot = module->slot_count,
                          .uniform = weights_are_uniform(&source.operand)};
  for (int i = 0; i <= c->training->moment_count; i++) {
    satu_slot *slot = SATU_APPEND(module, module->slots, module->slot_count);
    if (!slot) return satu_no_memory(err);
    *slot = (satu_slot){.kind = SATU_SLOT_TENSOR, .name = name, .initial = i == 0 ? source.operand : blank};
  }
  SATU_TRY(satu_graph_add_value(module, c->graph, &blank, &weight->value, err));
  satu_value *value = &c->graph->values[weight->value];
  value->name = source.name;
  value->source_index = source.source_index;
  value->slot = weight->slot;
  return SATU_OK;
}

// Layers that read one tensor keep sharing it. Not so if it is all zeros, say: converters merge such tensors.
// `last` is the weight that the node's previous input became, or SATU_NONE, and is then this one.
static satu_status weights_take_input(const weight_chooser *c, int index, satu_node *node, int input, int *last,
                                      satu_error *err) {
  satu_training *training = c->training;
  const satu_op_id id = node->op->id;
  const int constant = node->in[input];
  int *shared = &c->graphs[index].shared[constant];
  if (!*shared) SATU_TRY(weights_add(c, index, constant, err));
  const int taken = *shared ? *shared - 1 : training->weight_count - 1;
  satu_weight *weight = &training->weights[taken];
  if (!*shared) {
    weight->held = input == 2 && weights_op_convolves(id) && weights_bias_comes_later(&c->module->graphs[index], node);
    weight->recurrent = index != 0 || id == SATU_OP_WHILE || satu_recurrent_weight_inputs(id);
    weight->in_arithmetic = weights_op_is_arithmetic(id);
    if (input == 2 && (id == SATU_OP_FULLY_CONNECTED || weights_op_convolves(id))) weight->filter = *last;
  }
  if (!weight->uniform) *shared = taken + 1;
  *last = taken;
  satu_weight_use *use = SATU_APPEND(c->module, weight->uses, weight->use_count);
  if (!use) return satu_no_memory(err);
  *use = (satu_weight_use){node->source_index, input};
  node->in[input] = weight->value;
  if (index == 0) return SATU_OK;
  const satu_value state = c->graph->values[weight->value]; // A body reads the slot through a value of its own.
  satu_graph *body = &c->module->graphs[index];
  SATU_TRY(satu_graph_add_value(c->module, body, &state.operand, &node->in[input], err));
  body->values[node->in[input]].slot = state.slot;
  return SATU_OK;
}

static satu_status weights_take_layer(const weight_chooser *c, int index, int n, satu_error *err) {
  satu_node *node = &c->module->graphs[index].nodes[n];
  for (int i = 0, last = SATU_NONE; i < node->in_count && i < 64; i++)
    if (c->graphs[index].learnable[n] & SATU_IN(i)) SATU_TRY(weights_take_input(c, index, node, i, &last, err));
  const int body = weights_loop_body(node);
  if (body == SATU_NONE || c->graphs[body].taken) return SATU_OK;
  c->graphs[body].taken = true;
  for (int i = 0; i < c->module->graphs[body].node_count; i++) SATU_TRY(weights_take_layer(c, body, i, err));
  satu_graph_tidy(&c->module->graphs[body]);
  return SATU_OK;
}

satu_status satu_choose_weights(satu_module *module, satu_training *training, satu_error *err) {
  satu_graph *graph = &module->graphs[0];
  const size_t nodes = (size_t)graph->node_count;
  const weight_chooser c = {.module = module,
                            .graph = graph,
                            .training = training,
                            .graphs = SATU_TAKE(&module->region, weight_graph, (size_t)module->graph_count),
                            .layers = SATU_TAKE(&module->region, bool, nodes),
                            .chosen = SATU_TAKE(&module->region, bool, nodes)};
  int32_t *operators = SATU_TAKE(&module->region, int32_t, nodes + 1);
  if (!c.graphs || !c.layers || !c.chosen || !operators) return satu_no_memory(err);
  SATU_TRY(weights_survey(&c, 0, err));
  SATU_TRY(weights_choose_layers(&c, err));

  satu_train_options *o = &training->options;
  o->last_layers = 0;
  o->names = NULL;
  o->operators = operators;
  o->operator_count = 0;
  for (size_t n = 0; n < nodes; n++) {
    if (!c.chosen[n]) continue;
    if (graph->nodes[n].source_graph == 0) operators[o->operator_count++] = graph->nodes[n].source_index;
    SATU_TRY(weights_take_layer(&c, 0, (int)n, err));
  }
  satu_graph_tidy(graph);
  return SATU_OK;
}

bool satu_node_depends(const satu_node *node, const bool *depends) {
  for (int i = 0; i < node->in_count && !(node->op->flags & SATU_SHAPE_ONLY); i++)
    if (node->in[i] != SATU_NONE && depends[node->in[i]]) return true;
  return false;
}

void satu_find_dependents(const satu_graph *graph, const satu_training *training, bool *depends) {
  for (int i = 0; i < training->weight_count; i++) depends[training->weights[i].value] = true;
  for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    const bool any = satu_node_depends(node, depends);
    for (int i = 0; i < node->out_count; i++) depends[node->out[i]] = any;
  }
}
