// A node's weights and bias, as constants of the new graph.
#include <math.h>

#include "quantize/recoder.h"

void satu_note_rounding(const satu_recoder *c, const char *became, double noise) {
  satu_planned_layer *layer = &c->r.q->layers[c->plan->layer];
  if (layer->became == c->r.q->ladder[SATU_FLOAT_RUNG].name) layer->became = became;
  layer->noise = hypot(layer->noise, noise);
}

static int recode_add_blocks(satu_recoder *c, int old, const satu_rounded_weights *rounded, size_t block) {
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
static int recode_add_bias(satu_recoder *c, const satu_rounded_weights *rounded, satu_value_encoding input) {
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
static satu_type recode_weight_type(const satu_recoder *c, satu_type activations) {
  const satu_type type = c->precision.weights;
  const bool unsuited =
      c->plan->rule == SATU_DEPTHWISE || c->plan->rule == SATU_TRANSPOSED || c->plan->weights->matrix.depth % 2 != 0;
  if (c->r.q->as_onert && activations != c->precision.activations) return SATU_FLOAT32;
  return type == SATU_INT4 && unsuited ? SATU_INT8 : type;
}

void satu_recode_weights(satu_recoder *c, satu_value_encoding input) {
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
  satu_note_rounding(c, as_planned ? c->precision.name : "dynamic", rounded->noise);
}

void satu_recode_recurrent_weights(satu_recoder *c) {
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
    const satu_span span = satu_span_of_value(c, node->in[i]);
    const float scale = fmaxf(fmaxf(-span.low, span.high) / 127, 0x1p-40F);
    c->in[i] = satu_version_of(&c->r, node->in[i], (satu_value_encoding){.type = SATU_INT8, .scale = scale});
  }
  satu_note_rounding(c, "dynamic", 0);
}
