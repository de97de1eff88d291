// Copies the float module node by node, each in the precision of its layer.
#include "ops/nn/conv.h"
#include "quantize/recoder.h"

// ---- Nodes ----

static void recode_observe(satu_recoder *c, int value, satu_observed what) {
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

static void recode_observe_value(satu_recoder *c, int value) {
  const bool wanted = c->purpose == SATU_FOR_CALIBRATING && satu_has_integer_activations(c->r.q);
  if (wanted && satu_is_float_activation(c->r.old, value) && !c->r.old->values[value].list)
    recode_observe(c, value, (satu_observed){.graph = c->graph, .index = value});
}

static int recode_float_input(satu_recoder *c, int value) {
  enum { LEAST_HALVES = 16 }; // Fewer would save less than their DEQUANTIZE takes.
  const satu_rewriter *r = &c->r;
  if (c->node->op && c->node->op->flags & SATU_SHAPE_ONLY && c->plan->layer == SATU_NONE)
    return satu_version_of(&c->r, value,
                           satu_value_constant(&r->old->values[value]) ? SATU_UNCHANGED : satu_made_encoding(r, value));
  bool halved = c->precision.weights == SATU_FLOAT16 && satu_is_float_constant(r->old, value) &&
                satu_elements(&r->old->values[value].operand) >= LEAST_HALVES;
  for (int i = 0; halved && i < c->node->in_count; i++) // XNNPACK wants a quantized layer's bias as it is.
    halved = c->node->in[i] == SATU_NONE || r->old->values[c->node->in[i]].operand.quant.count == 0;
  if (halved) satu_note_rounding(c, c->precision.name, 0);
  return satu_version_of(&c->r, value, halved ? (satu_value_encoding){.type = SATU_FLOAT16} : SATU_UNCHANGED);
}

// Fills `in`, and yields the encoding that the outputs must have. Its type is absent if they are free to choose.
static satu_value_encoding recode_inputs_of(satu_recoder *c, satu_type type, const satu_float_inputs *survey) {
  const satu_node *node = c->node;
  satu_value_encoding out = type == SATU_FLOAT32 ? SATU_UNCHANGED : satu_fixed_encoding(c, type);
  const bool shares = type != SATU_FLOAT32 && c->plan->rule == SATU_SHARED_SCALE;
  if (shares)
    out = survey->activations + survey->constants == 1 ? satu_activation_encoding(c, survey->only, type)
                                                       : satu_free_encoding(c, node->out[0], type);
  for (int i = 0; i < node->in_count; i++) c->in[i] = SATU_NONE;
  if (c->plan->weights)
    satu_recode_weights(c, type == SATU_FLOAT32 ? SATU_UNCHANGED : satu_input_encoding(c, c->plan->data, type));
  if (c->plan->rule == SATU_RECURRENT) satu_recode_recurrent_weights(c);
  for (int i = 0; i < node->in_count; i++) {
    const int value = node->in[i];
    if (value == SATU_NONE || c->in[i] != SATU_NONE) continue;
    const bool integer = type != SATU_FLOAT32 && c->r.old->values[value].operand.type == SATU_FLOAT32;
    c->in[i] = integer ? satu_version_of(&c->r, value, shares ? out : satu_input_encoding(c, i, type))
                       : recode_float_input(c, value);
  }
  return out;
}

// As between a quantized network and its new float head.
static bool recode_is_needless_conversion(const satu_recoder *c) {
  if (satu_stays_in_floats(c) || !c->node->op || c->node->op->id != SATU_OP_DEQUANTIZE) return false;
  const satu_operand *x = &c->r.old->values[c->node->in[0]].operand;
  return x->type == c->r.q->ladder[0].activations && x->quant.count == 1 && satu_scale(x, 0) > 0 &&
         satu_is_float_activation(c->r.old, c->node->out[0]) && satu_node_is_free(c->r.old, c->node);
}

static void recode_node(satu_recoder *c, int n) {
  satu_rewriter *r = &c->r;
  satu_builder *b = &r->b;
  const satu_node *node = c->node = &r->old->nodes[n];
  c->plan = &r->plans->nodes[n];
  c->precision = satu_node_precision(c, c->plan);
  if (recode_is_needless_conversion(c)) {
    satu_adopt_version(r, node->out[0], node->in[0]);
    return;
  }
  c->in = satu_build_take(b, (size_t)node->in_count + (size_t)node->intermediate_count + 1, sizeof *c->in);
  if (!c->in) return;
  if (c->purpose == SATU_FOR_CALIBRATING && c->plan->weights && c->plan->data == 0)
    recode_observe(c, node->in[0], (satu_observed){.graph = c->graph, .index = n, .for_weights = true});
  const satu_float_inputs survey = satu_survey_floats(c, node);
  const satu_type type = satu_node_type(c, &survey);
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
                                     free     ? satu_free_encoding(c, value, type)
                                     : floats ? out
                                              : SATU_UNCHANGED);
    if (type != SATU_FLOAT32)
      satu_note_rounding(c, c->precision.name, free && type != SATU_INT16 ? r->plans->values[value].noise : 0);
  }
  for (int i = 0; i < node->out_count; i++) recode_observe_value(c, node->out[i]);
}

// ---- Graphs ----

static satu_status recode_check_integer_output(const satu_recoder *c, int value) {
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
static int recode_port(satu_recoder *c, const satu_port *port, bool input) {
  satu_rewriter *r = &c->r;
  const satu_quantizer *q = r->q;
  const bool integer = q->options.integer_io && !satu_stays_in_floats(c) && r->old == satu_entry_graph(q) &&
                       r->plans->values[port->value].measured && !r->plans->values[port->value].boundless;
  if (integer && !input && r->b.status == SATU_OK) r->b.status = recode_check_integer_output(c, port->value);
  const satu_value_encoding encoding =
      integer ? satu_activation_encoding(c, port->value, q->ladder[0].activations) : SATU_UNCHANGED;
  const int value = input && !r->versions[port->value] ? satu_make_version(r, port->value, encoding)
                                                       : satu_version_of(r, port->value, encoding);
  if (r->b.status == SATU_OK && port->name && *port->name) r->b.graph->values[value].name = satu_string_of(port->name);
  return value;
}

static satu_port *recode_ports(satu_recoder *c, const satu_port *old, int count, bool inputs) {
  satu_port *ports = satu_build_take(&c->r.b, (size_t)count + 1, sizeof *ports);
  for (int i = 0; ports && i < count; i++)
    ports[i] = (satu_port){.value = recode_port(c, &old[i], inputs), .name = old[i].name};
  return ports;
}

static void recode_graph(satu_recoder *c, satu_graph *graph) {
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
  satu_recoder c = {.r = {.q = q, .b = {.module = module, .err = q->err}}, .purpose = purpose};
  for (; c.graph < old->graph_count && c.r.b.status == SATU_OK; c.graph++) {
    c.r.old = &old->graphs[c.graph];
    c.r.plans = &q->plans[c.graph];
    recode_graph(&c, &module->graphs[c.graph]);
  }
  SATU_TRY(c.r.b.status);
  return satu_write_model(module, q->circle, &(satu_attachment_edit){0}, &result->written, q->err);
}
