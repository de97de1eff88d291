// Copies the float module node by node, each in the precision of its layer.
#include <math.h>

#include "ops/nn/conv.h"
#include "quantize/versions.h"

typedef struct {
  satu_rewriter r;
  satu_purpose purpose;
  int graph;
  // Of the node in hand:
  const satu_node *node;
  const satu_node_plan *plan;
  satu_precision precision;
  int *in;
} recoder;

static bool recode_in_floats(const recoder *c) { return c->purpose >= SATU_FOR_REFERENCE; }

static satu_precision recode_precision(const recoder *c, const satu_node_plan *plan) {
  const satu_quantizer *q = c->r.q;
  if (plan->layer == SATU_NONE || recode_in_floats(c)) return q->ladder[SATU_FLOAT_RUNG];
  const satu_planned_layer *layer = &q->layers[plan->layer];
  const satu_precision precision = q->ladder[layer->rung];
  if (layer->adds_to_residual && precision.activations == SATU_INT8)
    return (satu_precision){.name = "dynamic", .activations = SATU_FLOAT32, .weights = SATU_INT8};
  return layer->needs_floats && !layer->weighted && precision.activations != SATU_FLOAT32 ? q->ladder[SATU_FLOAT_RUNG]
                                                                                          : precision;
}

// ---- The type in which a node computes ----

typedef struct {
  int activations, constants, only;
  int integers;   // Activations that are made as integers, or that come from outside and so have yet to be.
  satu_type type; // Of the last that is made so.
  bool mixed, measured;
} recode_inputs;

static recode_inputs recode_survey(const recoder *c, const satu_node *node) {
  const satu_rewriter *r = &c->r;
  recode_inputs in = {.type = SATU_FLOAT32, .measured = true};
  for (int i = 0; i < node->out_count; i++)
    in.measured &= !satu_is_float_activation(r->old, node->out[i]) || r->plans->values[node->out[i]].measured;
  for (int i = 0; i < node->in_count; i++) {
    in.constants += satu_is_float_constant(r->old, node->in[i]);
    if (!satu_is_float_activation(r->old, node->in[i])) continue;
    const satu_type made = satu_made_encoding(r, in.only = node->in[i]).type;
    in.measured &= r->plans->values[in.only].measured;
    in.mixed |= in.activations++ > 0 && made != in.type;
    in.integers += made != SATU_FLOAT32 || (r->old->values[in.only].input && !r->plans->values[in.only].boundless);
    in.type = made;
  }
  return in;
}

// An operator that only moves or picks values takes them as they come, so that it never lies between two conversions.
static satu_type recode_choose_type(const recoder *c, const recode_inputs *in) {
  const satu_quantizing rule = c->plan->rule;
  const bool lacks_code = rule == SATU_STAYS_FLOAT || rule == SATU_POWER || rule == SATU_SELECTION ||
                          rule == SATU_RECURRENT || rule == SATU_LOOKUP;
  if (lacks_code || !in->measured || in->activations == 0 || c->plan->joins_unlike_values) return SATU_FLOAT32;
  satu_type type = c->precision.activations;
  if (rule == SATU_SHARED_SCALE) {
    const bool follows = in->type != SATU_FLOAT32 && !in->mixed && in->constants == 0;
    type = in->integers == 0                                           ? SATU_FLOAT32
           : follows && (in->activations == 1 || type == SATU_FLOAT32) ? in->type
                                                                       : type;
  } else {
    for (int i = 0; i < c->node->in_count && c->node->op->id != SATU_OP_ADD; i++)
      if (satu_is_float_activation(c->r.old, c->node->in[i]) && c->r.plans->values[c->node->in[i]].boundless)
        return SATU_FLOAT32;
  }
  return type == SATU_INT16 && c->node->op->quantizing & SATU_ONLY_8_BITS ? SATU_FLOAT32 : type;
}

// ---- Encodings ----

static satu_value_encoding recode_own_encoding(const recoder *c, int value, satu_type type) {
  return satu_encoding_of_span(c->r.q, type, satu_span_for(&c->r.plans->values[value], type));
}

// A value that only goes into a join is made in the encoding of that, which saves a rounding.
static satu_value_encoding recode_free_encoding(const recoder *c, int value, satu_type type) {
  const satu_rewriter *r = &c->r;
  for (int at = value; r->old->values[at].readers == 1 && r->old->values[at].last_reader != SATU_NONE;) {
    const satu_node *reader = &r->old->nodes[r->old->values[at].last_reader];
    const satu_node_plan *plan = &r->plans->nodes[r->old->values[at].last_reader];
    if (plan->rule != SATU_SHARED_SCALE || plan->joins_unlike_values || reader->out_count != 1) break;
    at = reader->out[0];
    if (!r->plans->values[at].measured || recode_precision(c, plan).activations != type) break;
    const recode_inputs in = recode_survey(c, reader);
    if (in.activations + in.constants > 1) value = at;
  }
  return recode_own_encoding(c, value, type);
}

// The outputs whose encoding the formats prescribe. Its scale is 0 for any other.
static satu_value_encoding recode_fixed_encoding(const recoder *c, satu_type type) {
  const satu_quantizing rule = c->plan->rule;
  const bool unit = rule == SATU_SIGMOID || rule == SATU_DISTRIBUTION;
  const float steps = (type == SATU_INT16 ? 32768.0F
                       : unit             ? 256.0F
                                          : 128.0F) -
                      (float)(c->r.q->as_onert && rule == SATU_DISTRIBUTION);
  const int32_t lowest = type == SATU_INT16 ? 0 : (int32_t)satu_type_min(type);
  if (rule == SATU_LOG_DISTRIBUTION)
    return (satu_value_encoding){.type = type, .scale = 1 / 16.0F, .zero_point = lowest + 255};
  if (!unit && rule != SATU_SIGNED_SIGMOID && rule != SATU_SIGNED_UNIT) return (satu_value_encoding){0};
  return (satu_value_encoding){
      .type = type, .scale = 1 / steps, .zero_point = unit || type == SATU_INT16 ? lowest : lowest + 128};
}

static satu_value_encoding recode_activation_encoding(const recoder *c, int value, satu_type type) {
  const satu_value_encoding made = satu_made_encoding(&c->r, value);
  return made.type == type ? made : recode_free_encoding(c, value, type);
}

static satu_span recode_span(const recoder *c, int value) {
  const satu_operand *x = &c->r.old->values[value].operand;
  satu_span span = c->r.plans->values[value].seen;
  if (c->r.plans->values[value].boundless) span.low = -INFINITY;
  if (x->data && satu_elements(x) > 0)
    c->r.q->calculator.kernels.range(x->data, satu_elements(x), &span.low, &span.high);
  return span;
}

// A term that would take the sum below its range, as a mask does, need not reach further than that.
static satu_value_encoding recode_input_encoding(const recoder *c, int input, satu_type type) {
  const int value = c->node->in[input];
  satu_span span = recode_span(c, value);
  if (c->node->op->id == SATU_OP_ADD) {
    const float enough = c->r.plans->values[c->node->out[0]].seen.low - recode_span(c, c->node->in[1 - input]).high;
    if (!(span.low >= 8 * enough) && enough < 0)
      return satu_encoding_of_span(c->r.q, type, (satu_span){.low = enough, .high = span.high});
  }
  if (satu_is_float_activation(c->r.old, value)) return recode_activation_encoding(c, value, type);
  span = (satu_span){.low = fmaxf(span.low, -SATU_BOUNDLESS), .high = fminf(span.high, SATU_BOUNDLESS)};
  return satu_encoding_of_span(c->r.q, type, span);
}

// ---- Weights ----

static void recode_note(const recoder *c, const char *became, double noise) {
  satu_planned_layer *layer = &c->r.q->layers[c->plan->layer];
  if (layer->first == c->node) layer->became = became;
  layer->noise = hypot(layer->noise, noise);
}

static int recode_add_blocks(recoder *c, int old, const satu_rounded_weights *rounded, size_t block) {
  satu_builder *b = &c->r.b;
  const satu_weight_matrix *matrix = &c->plan->weights->matrix;
  satu_operand scales = {
      .type = SATU_FLOAT16, .rank = 2, .dim = {(int64_t)matrix->rows, (int64_t)(matrix->depth / block)}};
  uint16_t *halves = satu_build_take(b, satu_elements(&scales), sizeof *halves);
  satu_stored_tensor *stored = satu_build_take(b, 1, sizeof *stored);
  if (!halves || !stored) return 0;
  for (size_t i = 0; i < satu_elements(&scales); i++) halves[i] = satu_float_to_f16(rounded->scales[i]);
  scales.data = halves;
  *stored = (satu_stored_tensor){.block_size = (int32_t)block, .block_scales = satu_build_value(b, scales)};
  const int weights = satu_add_constant(&c->r, old, rounded->operand);
  if (b->status == SATU_OK) b->graph->values[weights].stored = stored;
  return weights;
}

// The bias makes up for what the rounded weights lack on average.
static int recode_add_bias(recoder *c, const satu_rounded_weights *rounded, satu_value_encoding input) {
  const int old = c->node->in[c->plan->bias];
  const size_t count = c->plan->weights->matrix.rows;
  satu_operand bias = c->r.old->values[old].operand;
  const float *given = bias.data;
  bias.type = input.type == SATU_FLOAT32 ? SATU_FLOAT32 : input.type == SATU_INT16 ? SATU_INT64 : SATU_INT32;
  uint8_t *data = satu_build_take(&c->r.b, count, satu_type_size(bias.type));
  float *scales = satu_build_take(&c->r.b, count, sizeof *scales);
  if (!data || !scales) return 0;
  for (size_t i = 0; i < count; i++) {
    const float real = given[i] + rounded->drifts[i];
    scales[i] = input.scale * rounded->scales[i];
    const int64_t level = bias.type == SATU_FLOAT32 ? satu_float_bits(real) : llround((double)real / scales[i]);
    memcpy(data + i * satu_type_size(bias.type), &level, satu_type_size(bias.type));
  }
  bias.data = data;
  if (bias.type != SATU_FLOAT32) bias.quant = (satu_quant){.scales = scales, .count = (int32_t)count};
  return satu_add_constant(&c->r, old, bias);
}

// Four bits suit neither the few weights of a depthwise filter, nor rows that would share a byte.
static satu_type recode_weight_type(const recoder *c, satu_type activations) {
  const satu_type type = c->precision.weights;
  const bool unsuited =
      c->plan->rule == SATU_DEPTHWISE || c->plan->rule == SATU_TRANSPOSED || c->plan->weights->matrix.depth % 2 != 0;
  if (c->r.q->as_onert && activations != c->precision.activations) return SATU_FLOAT32;
  return type == SATU_INT4 && unsuited ? SATU_INT8 : type;
}

static void recode_weights(recoder *c, satu_value_encoding input) {
  satu_rewriter *r = &c->r;
  const satu_node_plan *plan = c->plan;
  const satu_type type = recode_weight_type(c, input.type);
  if (type == SATU_FLOAT32 || type == SATU_FLOAT16 || r->b.status != SATU_OK) return;
  const int old = c->node->in[plan->matrix];
  const satu_operand *bias = plan->bias == SATU_NONE ? NULL : &r->old->values[c->node->in[plan->bias]].operand;
  const satu_rounded_weights *rounded;
  r->b.status = satu_rounded_for(r->q, plan->weights, type, bias, input.scale, &rounded);
  if (r->b.status != SATU_OK) return;
  const size_t block = satu_is_ggml(type) ? 0 : satu_block_for(r->q, plan->weights, type);
  c->in[plan->matrix] = block ? recode_add_blocks(c, old, rounded, block) : satu_add_constant(r, old, rounded->operand);
  if (bias) c->in[plan->bias] = recode_add_bias(c, rounded, input);
  const bool as_planned = type == c->precision.weights && input.type == c->precision.activations;
  recode_note(c, as_planned ? c->precision.name : "dynamic", rounded->noise);
}

// A dynamic-range LSTM has one symmetric scale for each matrix, and all its weights in one type.
static void recode_recurrent_weights(recoder *c) {
  const satu_node *node = c->node;
  const satu_graph *old = c->r.old;
  if (c->precision.activations != SATU_FLOAT32 || c->r.q->as_onert) return;
  if (c->precision.weights != SATU_INT8 && c->precision.weights != SATU_INT4) return;
  for (int i = 1; i < node->in_count; i++) {
    const bool matrix = node->op->weight_inputs >> i & 1, peephole_or_projection = (i >= 9 && i <= 11) || i == 16;
    if (node->in[i] != SATU_NONE && (matrix ? !satu_is_float_constant(old, node->in[i]) : peephole_or_projection))
      return;
  }
  for (int i = 1; i < node->in_count; i++) {
    if (!(node->op->weight_inputs >> i & 1) || node->in[i] == SATU_NONE) continue;
    const satu_span span = recode_span(c, node->in[i]);
    const float scale = fmaxf(fmaxf(-span.low, span.high) / 127, 0x1p-40F);
    c->in[i] = satu_version_of(&c->r, node->in[i], (satu_value_encoding){.type = SATU_INT8, .scale = scale});
  }
  recode_note(c, "dynamic", 0);
}

// ---- Nodes ----

static void recode_observe(recoder *c, int value, satu_observed what) {
  satu_builder *b = &c->r.b;
  const int in = satu_version_of(&c->r, value, SATU_UNCHANGED);
  satu_observed *options = satu_build_take(b, 1, sizeof *options);
  satu_node *node = NULL;
  if (options) b->status = satu_graph_add_node(b->module, b->graph, NULL, 1, 0, &node, b->err);
  if (!node) return;
  *options = what;
  node->in[0] = in;
  node->name = SATU_OBSERVER_NAME;
  node->stored = (satu_stored_operator){.code = SATU_CODE_CUSTOM,
                                        .custom_options = {.data = (const uint8_t *)options, .count = sizeof *options}};
}

static void recode_observe_value(recoder *c, int value) {
  const bool wanted = c->purpose == SATU_FOR_CALIBRATING && satu_has_integer_activations(c->r.q);
  if (wanted && satu_is_float_activation(c->r.old, value) && !c->r.old->values[value].list)
    recode_observe(c, value, (satu_observed){.graph = c->graph, .index = value});
}

static int recode_float_input(recoder *c, int value) {
  enum { LEAST_HALVES = 16 }; // Fewer would save less than their DEQUANTIZE takes.
  const satu_rewriter *r = &c->r;
  if (c->node->op && c->node->op->flags & SATU_SHAPE_ONLY && c->plan->layer == SATU_NONE)
    return satu_version_of(&c->r, value,
                           satu_value_constant(&r->old->values[value]) ? SATU_UNCHANGED : satu_made_encoding(r, value));
  bool halved = c->precision.weights == SATU_FLOAT16 && satu_is_float_constant(r->old, value) &&
                satu_elements(&r->old->values[value].operand) >= LEAST_HALVES;
  for (int i = 0; halved && i < c->node->in_count; i++) // XNNPACK wants a quantized layer's bias as it is.
    halved = c->node->in[i] == SATU_NONE || r->old->values[c->node->in[i]].operand.quant.count == 0;
  if (halved) recode_note(c, c->precision.name, 0);
  return satu_version_of(&c->r, value, halved ? (satu_value_encoding){.type = SATU_FLOAT16} : SATU_UNCHANGED);
}

// Fills `in`, and yields the encoding that the outputs must have. Its type is absent if they are free to choose.
static satu_value_encoding recode_inputs_of(recoder *c, satu_type type, const recode_inputs *survey) {
  const satu_node *node = c->node;
  satu_value_encoding out = type == SATU_FLOAT32 ? SATU_UNCHANGED : recode_fixed_encoding(c, type);
  const bool shares = type != SATU_FLOAT32 && c->plan->rule == SATU_SHARED_SCALE;
  if (shares)
    out = survey->activations + survey->constants == 1 ? recode_activation_encoding(c, survey->only, type)
                                                       : recode_free_encoding(c, node->out[0], type);
  for (int i = 0; i < node->in_count; i++) c->in[i] = SATU_NONE;
  if (c->plan->weights)
    recode_weights(c, type == SATU_FLOAT32 ? SATU_UNCHANGED : recode_input_encoding(c, c->plan->data, type));
  if (c->plan->rule == SATU_RECURRENT) recode_recurrent_weights(c);
  for (int i = 0; i < node->in_count; i++) {
    const int value = node->in[i];
    if (value == SATU_NONE || c->in[i] != SATU_NONE) continue;
    const bool integer = type != SATU_FLOAT32 && c->r.old->values[value].operand.type == SATU_FLOAT32;
    c->in[i] = integer ? satu_version_of(&c->r, value, shares ? out : recode_input_encoding(c, i, type))
                       : recode_float_input(c, value);
  }
  return out;
}

// As between a quantized network and its new float head.
static bool recode_is_needless_conversion(const recoder *c) {
  if (recode_in_floats(c) || !c->node->op || c->node->op->id != SATU_OP_DEQUANTIZE) return false;
  const satu_operand *x = &c->r.old->values[c->node->in[0]].operand;
  return x->type == c->r.q->ladder[0].activations && x->quant.count == 1 && satu_scale(x, 0) > 0 &&
         satu_is_float_activation(c->r.old, c->node->out[0]) && satu_node_is_free(c->r.old, c->node);
}

static void recode_node(recoder *c, int n) {
  satu_rewriter *r = &c->r;
  satu_builder *b = &r->b;
  const satu_node *node = c->node = &r->old->nodes[n];
  c->plan = &r->plans->nodes[n];
  c->precision = recode_precision(c, c->plan);
  if (recode_is_needless_conversion(c)) {
    satu_adopt_version(r, node->out[0], node->in[0]);
    return;
  }
  c->in = satu_build_take(b, (size_t)node->in_count + (size_t)node->intermediate_count + 1, sizeof *c->in);
  if (!c->in) return;
  if (c->purpose == SATU_FOR_CALIBRATING && c->plan->weights && c->plan->data == 0)
    recode_observe(c, node->in[0], (satu_observed){.graph = c->graph, .index = n, .for_weights = true});
  const recode_inputs survey = recode_survey(c, node);
  const satu_type type = recode_choose_type(c, &survey);
  const satu_value_encoding out = recode_inputs_of(c, type, &survey);
  satu_node *copy = NULL;
  if (b->status == SATU_OK) b->status = satu_graph_copy_node(b->module, b->graph, node, &copy, b->err);
  if (b->status != SATU_OK) return;
  copy->in = c->in;
  copy->intermediates = c->in + node->in_count;
  for (int i = 0; i < node->intermediate_count; i++)
    copy->intermediates[i] = satu_version_of(r, node->intermediates[i], SATU_UNCHANGED);
  if (c->plan->rule == SATU_DENSE && c->precision.weights != SATU_FLOAT32)
    SATU_NODE_OPTIONS(copy, satu_fully_connected_options)->asymmetric_input = type == SATU_FLOAT32;
  for (int i = 0; i < node->out_count; i++) {
    const int value = node->out[i];
    const bool floats = satu_is_float_activation(r->old, value), free = floats && out.type == SATU_TYPE_NONE;
    copy->out[i] = satu_make_version(r, value,
                                     free     ? recode_free_encoding(c, value, type)
                                     : floats ? out
                                              : SATU_UNCHANGED);
    if (type != SATU_FLOAT32)
      recode_note(c, c->precision.name, free && type != SATU_INT16 ? r->plans->values[value].noise : 0);
  }
  for (int i = 0; i < node->out_count; i++) recode_observe_value(c, node->out[i]);
}

// ---- Graphs ----

static satu_status recode_check_integer_output(const recoder *c, int value) {
  for (int producer; (producer = c->r.old->values[value].producer) != SATU_NONE;) {
    const satu_node *node = &c->r.old->nodes[producer];
    if (c->r.plans->nodes[producer].joins_unlike_values)
      return satu_fail(c->r.q->err, SATU_INVALID_ARGUMENT,
                       "an output joins values of unlike size in operator %d (%s), and one scale would lose the small "
                       "ones: leave the outputs float",
                       node->source_index, node->name);
    if (c->r.plans->nodes[producer].rule != SATU_SHARED_SCALE || !satu_is_float_activation(c->r.old, node->in[0]))
      break;
    value = node->in[0];
  }
  return SATU_OK;
}

// Calls pass floats, so only the entry's own ports can be integers.
static int recode_port(recoder *c, const satu_port *port, bool input) {
  satu_rewriter *r = &c->r;
  const satu_quantizer *q = r->q;
  const bool integer = q->options.integer_io && !recode_in_floats(c) && r->old == satu_entry_graph(q) &&
                       r->plans->values[port->value].measured && !r->plans->values[port->value].boundless;
  if (integer && !input && r->b.status == SATU_OK) r->b.status = recode_check_integer_output(c, port->value);
  const satu_value_encoding encoding =
      integer ? recode_activation_encoding(c, port->value, q->ladder[0].activations) : SATU_UNCHANGED;
  const int value = input && !r->versions[port->value] ? satu_make_version(r, port->value, encoding)
                                                       : satu_version_of(r, port->value, encoding);
  if (r->b.status == SATU_OK && port->name && *port->name) r->b.graph->values[value].name = satu_string_of(port->name);
  return value;
}

static satu_port *recode_ports(recoder *c, const satu_port *old, int count, bool inputs) {
  satu_port *ports = satu_build_take(&c->r.b, (size_t)count + 1, sizeof *ports);
  for (int i = 0; ports && i < count; i++)
    ports[i] = (satu_port){.value = recode_port(c, &old[i], inputs), .name = old[i].name};
  return ports;
}

static void recode_graph(recoder *c, satu_graph *graph) {
  satu_rewriter *r = &c->r;
  const satu_graph *old = r->old;
  const bool judged =
      old == satu_entry_graph(r->q) && (c->purpose == SATU_FOR_JUDGING || c->purpose == SATU_FOR_REFERENCE);
  r->b.graph = graph;
  *graph = (satu_graph){.name = old->name,
                        .input_count = old->input_count,
                        .output_count = judged ? r->q->judged_count : old->output_count};
  r->versions =
      (satu_value_version **)satu_build_take(&r->b, (size_t)old->value_count + 1, sizeof(satu_value_version *));
  graph->inputs = recode_ports(c, old->inputs, old->input_count, true);
  for (int i = 0; i < old->input_count && r->b.status == SATU_OK; i++) recode_observe_value(c, old->inputs[i].value);
  for (int n = 0; n < old->node_count && r->b.status == SATU_OK; n++) recode_node(c, n);
  graph->outputs = recode_ports(c, judged ? r->q->judged : old->outputs, graph->output_count, false);
  satu_module *module = r->b.module;
  for (satu_entry *entry = module->entries; judged && entry < module->entries + module->entry_count; entry++)
    if (entry->graph == c->graph)
      entry->output_aliases = (const char **)satu_build_take(&r->b, (size_t)graph->output_count + 1, sizeof(char *));
}

satu_status satu_rewrite(satu_quantizer *q, satu_purpose purpose, satu_rewritten *result) {
  const satu_module *old = q->module;
  *result = (satu_rewritten){.module = *old};
  satu_module *module = &result->module;
  module->region = (satu_region){0};
  module->item_count = 0;
  if (purpose != SATU_FOR_SAVING) module->attached_to = (satu_vector){0};
  module->graphs = SATU_TAKE(&module->region, satu_graph, (size_t)old->graph_count);
  module->entries = satu_region_copy(&module->region, old->entries, (size_t)old->entry_count * sizeof *old->entries);
  if (!module->graphs || !module->entries) return satu_no_memory(q->err);
  for (satu_planned_layer *layer = q->layers; layer < q->layers + q->layer_count; layer++) {
    layer->became = q->ladder[SATU_FLOAT_RUNG].name;
    layer->noise = 0;
  }
  recoder c = {.r = {.q = q, .b = {.module = module, .err = q->err}}, .purpose = purpose};
  for (; c.graph < old->graph_count && c.r.b.status == SATU_OK; c.graph++) {
    c.r.old = &old->graphs[c.graph];
    c.r.plans = &q->plans[c.graph];
    recode_graph(&c, &module->graphs[c.graph]);
  }
  SATU_TRY(c.r.b.status);
  return satu_write_model(module, q->circle, &(satu_attachment_edit){0}, &result->written, q->err);
}
