// The type in which a node computes, and the scales of its inputs and outputs.
#include <math.h>

#include "quantize/recoder.h"

satu_precision satu_node_precision(const satu_recoder *c, const satu_node_plan *plan) {
  const satu_quantizer *q = c->r.q;
  if (plan->layer == SATU_NONE || satu_stays_in_floats(c)) return q->ladder[SATU_FLOAT_RUNG];
  const satu_planned_layer *layer = &q->layers[plan->layer];
  const satu_precision precision = q->ladder[layer->rung];
  if (layer->adds_to_residual && precision.activations == SATU_INT8)
    return (satu_precision){.name = "dynamic", .activations = SATU_FLOAT32, .weights = SATU_INT8};
  return layer->needs_floats && !layer->weighted && precision.activations != SATU_FLOAT32 ? q->ladder[SATU_FLOAT_RUNG]
                                                                                          : precision;
}

satu_float_inputs satu_survey_floats(const satu_recoder *c, const satu_node *node) {
  const satu_rewriter *r = &c->r;
  satu_float_inputs in = {.type = SATU_FLOAT32, .measured = true};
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

satu_type satu_node_type(const satu_recoder *c, const satu_float_inputs *in) {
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

static satu_value_encoding recode_own_encoding(const satu_recoder *c, int value, satu_type type) {
  return satu_encoding_of_span(c->r.q, type, satu_span_for(&c->r.plans->values[value], type));
}

satu_value_encoding satu_free_encoding(const satu_recoder *c, int value, satu_type type) {
  const satu_rewriter *r = &c->r;
  for (int at = value; r->old->values[at].readers == 1 && r->old->values[at].last_reader != SATU_NONE;) {
    const satu_node *reader = &r->old->nodes[r->old->values[at].last_reader];
    const satu_node_plan *plan = &r->plans->nodes[r->old->values[at].last_reader];
    if (plan->rule != SATU_SHARED_SCALE || plan->joins_unlike_values || reader->out_count != 1) break;
    at = reader->out[0];
    if (!r->plans->values[at].measured || satu_node_precision(c, plan).activations != type) break;
    const satu_float_inputs in = satu_survey_floats(c, reader);
    if (in.activations + in.constants > 1) value = at;
  }
  return recode_own_encoding(c, value, type);
}

satu_value_encoding satu_fixed_encoding(const satu_recoder *c, satu_type type) {
  const satu_quantizing rule = c->plan->rule;
  const bool unit = rule == SATU_SIGMOID || rule == SATU_DISTRIBUTION;
  float steps = type == SATU_INT16 ? 32768 : unit ? 256 : 128;
  if (c->r.q->as_onert && rule == SATU_DISTRIBUTION) steps--;
  const int32_t lowest = type == SATU_INT16 ? 0 : (int32_t)satu_type_min(type);
  if (rule == SATU_LOG_DISTRIBUTION)
    return (satu_value_encoding){.type = type, .scale = 1 / 16.0F, .zero_point = lowest + 255};
  if (!unit && rule != SATU_SIGNED_SIGMOID && rule != SATU_SIGNED_UNIT) return (satu_value_encoding){0};
  return (satu_value_encoding){
      .type = type, .scale = 1 / steps, .zero_point = unit || type == SATU_INT16 ? lowest : lowest + 128};
}

satu_value_encoding satu_activation_encoding(const satu_recoder *c, int value, satu_type type) {
  const satu_value_encoding made = satu_made_encoding(&c->r, value);
  return made.type == type ? made : satu_free_encoding(c, value, type);
}

satu_span satu_span_of_value(const satu_recoder *c, int value) {
  const satu_operand *x = &c->r.old->values[value].operand;
  satu_span span = c->r.plans->values[value].seen;
  if (c->r.plans->values[value].boundless) span.low = -INFINITY;
  if (x->data && satu_elements(x) > 0)
    c->r.q->calculator.kernels.range(x->data, satu_elements(x), &span.low, &span.high);
  return span;
}

satu_value_encoding satu_input_encoding(const satu_recoder *c, int input, satu_type type) {
  const int value = c->node->in[input];
  satu_span span = satu_span_of_value(c, value);
  if (c->node->op->id == SATU_OP_ADD) {
    const float enough =
        c->r.plans->values[c->node->out[0]].seen.low - satu_span_of_value(c, c->node->in[1 - input]).high;
    if (!(span.low >= 8 * enough) && enough < 0)
      return satu_encoding_of_span(c->r.q, type, (satu_span){.low = enough, .high = span.high});
  }
  if (satu_is_float_activation(c->r.old, value)) return satu_activation_encoding(c, value, type);
  span = (satu_span){.low = fmaxf(span.low, -SATU_BOUNDLESS), .high = fminf(span.high, SATU_BOUNDLESS)};
  return satu_encoding_of_span(c->r.q, type, span);
}
