// Chooses the constants that learn, and turns them into state.
#include <math.h>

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
    default: return weights_op_is_arithmetic(id) ? SATU_IN(0) | SATU_IN(1) : 0;
  }
}

// A mask holds infinities, and a single number is part of a formula.
static bool weights_suit_arithmetic(const satu_operand *x) {
  for (size_t i = 0; i < satu_elements(x); i++)
    if (!isfinite(((const float *)x->data)[i])) return false;
  return satu_elements(x) > 1;
}

// The node's inputs that can learn. There are none if one of its weights is quantized.
static uint64_t weights_of_node(const satu_graph *graph, const satu_node *node) {
  const uint64_t positions = node->source_graph == 0 ? weights_positions(node->op->id) : 0;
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

typedef struct {
  satu_module *module;
  satu_graph *graph;
  satu_training *training;
  uint64_t *learnable; // Per node.
  bool *chosen;        // Per node.
  int *shared;         // Per constant: 1 + the weight that all its layers share, or 0.
} weight_chooser;

static satu_status weights_choose_by_name(const weight_chooser *c, const char *pattern, satu_error *err) {
  bool matched = false;
  for (int n = 0; n < c->graph->node_count; n++) {
    const satu_node *node = &c->graph->nodes[n];
    for (int i = -1; c->learnable[n] && i < node->in_count; i++) {
      if (i >= 0 && !(c->learnable[n] & SATU_IN(i))) continue;
      const satu_string name = c->graph->values[i < 0 ? node->out[0] : node->in[i]].name;
      const char *text = satu_region_text(&c->module->region, name.data, satu_min_size(name.size, 4096));
      if (!text) return satu_no_memory(err);
      if (strcmp(pattern, text) == 0 || satu_name_matches(text, pattern)) matched = c->chosen[n] = true;
    }
  }
  if (matched) return SATU_OK;
  return satu_fail(err, SATU_INVALID_ARGUMENT, "no layer with float weights has a name that matches \"%.200s\"",
                   pattern);
}

// Arithmetic before the first true layer prepares the input, so it learns only when it is asked for.
static int weights_first_layer(const weight_chooser *c) {
  for (int n = 0; n < c->graph->node_count; n++) {
    const satu_op_id id = c->graph->nodes[n].op->id;
    if (weights_positions(id) && !weights_op_is_arithmetic(id)) return n;
  }
  return 0;
}

static satu_status weights_choose_last(const weight_chooser *c, int wanted, satu_error *err) {
  int found = 0;
  for (int n = c->graph->node_count - 1, first = weights_first_layer(c); n >= first && (!wanted || found < wanted);
       n--) {
    c->chosen[n] |= c->learnable[n] != 0;
    found += c->learnable[n] != 0;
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
    for (size_t i = 0; c->learnable[n] && i < o->operator_count; i++)
      c->chosen[n] |= o->operators[i] == c->graph->nodes[n].source_index;
  const bool listed = o->operators || (o->names && o->names[0]);
  return o->last_layers > 0 || !listed ? weights_choose_last(c, o->last_layers, err) : SATU_OK;
}

static satu_status weights_add(const weight_chooser *c, int constant, satu_error *err) {
  satu_module *module = c->module;
  const satu_value source = c->graph->values[constant];
  satu_operand blank = source.operand;
  blank.data = NULL;
  const char *name;
  SATU_TRY(satu_module_name(module, source.name, &name, err));
  satu_weight *weight = SATU_APPEND(module, c->training->weights, c->training->weight_count);
  if (!weight) return satu_no_memory(err);
  const float *first = source.operand.data;
  *weight = (satu_weight){.tensor = constant,
                          .slot = module->slot_count,
                          .uniform = memcmp(first, first + 1, satu_bytes(&blank) - sizeof *first) == 0};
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
static satu_status weights_take_input(const weight_chooser *c, satu_node *node, int input, satu_error *err) {
  satu_training *training = c->training;
  const int constant = node->in[input];
  if (!c->shared[constant]) SATU_TRY(weights_add(c, constant, err));
  const int index = c->shared[constant] ? c->shared[constant] - 1 : training->weight_count - 1;
  satu_weight *weight = &training->weights[index];
  if (!weight->uniform) c->shared[constant] = index + 1;
  satu_weight_use *use = SATU_APPEND(c->module, weight->uses, weight->use_count);
  if (!use) return satu_no_memory(err);
  *use = (satu_weight_use){node->source_index, input};
  node->in[input] = weight->value;
  return SATU_OK;
}

satu_status satu_choose_weights(satu_module *module, satu_training *training, satu_error *err) {
  satu_graph *graph = &module->graphs[0];
  const size_t nodes = (size_t)graph->node_count;
  const weight_chooser c = {.module = module,
                            .graph = graph,
                            .training = training,
                            .learnable = SATU_TAKE(&module->region, uint64_t, nodes),
                            .chosen = SATU_TAKE(&module->region, bool, nodes),
                            .shared = SATU_TAKE(&module->region, int, (size_t)graph->value_count)};
  int32_t *operators = SATU_TAKE(&module->region, int32_t, nodes + 1);
  if (!c.learnable || !c.chosen || !c.shared || !operators) return satu_no_memory(err);
  for (size_t n = 0; n < nodes; n++) c.learnable[n] = weights_of_node(graph, &graph->nodes[n]);
  SATU_TRY(weights_choose_layers(&c, err));

  satu_train_options *o = &training->options;
  o->last_layers = 0;
  o->names = NULL;
  o->operators = operators;
  o->operator_count = 0;
  for (size_t n = 0; n < nodes; n++) {
    if (!c.chosen[n]) continue;
    operators[o->operator_count++] = graph->nodes[n].source_index;
    for (int i = 0; i < graph->nodes[n].in_count; i++)
      if (c.learnable[n] & SATU_IN(i)) SATU_TRY(weights_take_input(&c, &graph->nodes[n], i, err));
  }
  satu_graph_tidy(graph);
  return SATU_OK;
}

void satu_find_dependents(const satu_graph *graph, const satu_training *training, bool *depends) {
  for (int i = 0; i < training->weight_count; i++) depends[training->weights[i].value] = true;
  for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    bool any = false;
    for (int i = 0; i < node->in_count; i++) any |= node->in[i] != SATU_NONE && depends[node->in[i]];
    for (int i = 0; i < node->out_count; i++) depends[node->out[i]] = any;
  }
}
