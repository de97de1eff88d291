#include "quantize/versions.h"

#include <math.h>
#include <stdio.h>

satu_span satu_span_for(const satu_value_plan *plan, satu_type type) {
  return type == SATU_INT16 ? plan->seen : plan->chosen;
}

satu_value_encoding satu_encoding_of_span(const satu_quantizer *q, satu_type type, satu_span span) {
  const float low = fminf(span.low, 0), high = fmaxf(span.high, 0);
  const float least = !q->as_onert ? 1e-12F : type == SATU_INT16 ? 1e-8F : 1e-5F;
  float scale = type == SATU_INT16 ? fmaxf(-low, high) / INT16_MAX * (q->as_onert ? 1.0F : 2.0F) : (high - low) / 255;
  scale = fmaxf(scale == 0 && !q->as_onert ? 0x1p-10F : scale, least);
  const int32_t zero_point = type == SATU_INT16 ? 0 : (int32_t)(satu_type_min(type) + lroundf(-low / scale));
  return (satu_value_encoding){.type = type, .scale = scale, .zero_point = zero_point};
}

static bool version_is(const satu_value_version *version, satu_value_encoding encoding) {
  return version->encoding.type == encoding.type && version->encoding.scale == encoding.scale &&
         version->encoding.zero_point == encoding.zero_point;
}

static bool version_is_integer(satu_value_encoding encoding) { return encoding.scale > 0; }

static satu_operand version_encode(satu_builder *b, satu_operand operand, satu_value_encoding encoding) {
  if (!version_is_integer(encoding)) return operand;
  float *scale = satu_build_take(b, 1, sizeof *scale);
  int64_t *zero_point = satu_build_take(b, 1, sizeof *zero_point);
  if (!scale || !zero_point) return operand;
  *scale = encoding.scale;
  *zero_point = encoding.zero_point;
  operand.type = encoding.type;
  operand.quant = (satu_quant){.scales = scale, .zero_points = zero_point, .count = 1, .zero_point_count = 1};
  return operand;
}

// What follows a semicolon does not count when `satu diff` pairs tensors.
static satu_string version_name(satu_builder *b, satu_string name, satu_type type) {
  const size_t size = name.size + 1 + strlen(satu_type_name(type));
  char *text = name.size > 0 ? satu_build_take(b, size + 1, 1) : NULL;
  if (!text) return name;
  memcpy(text, name.data, name.size);
  (void)snprintf(text + name.size, size + 1 - name.size, ";%s", satu_type_name(type));
  return (satu_string){.data = text, .size = size};
}

static int version_add(satu_rewriter *r, int value, satu_operand operand, satu_value_encoding encoding) {
  satu_builder *b = &r->b;
  const satu_value *old = &r->old->values[value];
  const int index = satu_build_value(b, version_encode(b, operand, encoding));
  satu_value_version *version = satu_build_take(b, 1, sizeof *version), **link = &r->versions[value];
  if (!version) return 0;
  satu_value *added = &b->graph->values[index];
  const bool plain = !*link && !(version_is_integer(encoding) && r->plans->values[value].output);
  added->name = plain ? old->name : version_name(b, old->name, added->operand.type);
  added->open_dims = old->open_dims;
  added->variable = old->variable;
  added->list = old->list;
  *version = (satu_value_version){.encoding = encoding, .value = index};
  while (*link) link = &(*link)->next;
  *link = version;
  return index;
}

int satu_make_version(satu_rewriter *r, int value, satu_value_encoding encoding) {
  return version_add(r, value, r->old->values[value].operand, encoding);
}

void satu_adopt_version(satu_rewriter *r, int value, int integers) {
  const satu_operand *x = &r->old->values[integers].operand;
  r->versions[value] = satu_build_take(&r->b, 1, sizeof(satu_value_version));
  if (r->versions[value])
    *r->versions[value] = (satu_value_version){
        .encoding = {.type = x->type, .scale = satu_scale(x, 0), .zero_point = satu_zero_point(x, 0)},
        .value = satu_version_of(r, integers, SATU_UNCHANGED)};
}

satu_value_encoding satu_made_encoding(const satu_rewriter *r, int value) {
  return r->versions[value] ? r->versions[value]->encoding : SATU_UNCHANGED;
}

int satu_add_constant(satu_rewriter *r, int named_after, satu_operand operand) {
  const int index = satu_build_value(&r->b, operand);
  if (r->b.status == SATU_OK) r->b.graph->values[index].name = r->old->values[named_after].name;
  return index;
}

static int version_convert(satu_rewriter *r, int value, int from, satu_value_encoding encoding) {
  satu_builder *b = &r->b;
  satu_operand shape = r->old->values[value].operand;
  shape.data = NULL;
  const int to = version_add(r, value, shape, encoding);
  const satu_op_id id = version_is_integer(encoding) ? SATU_OP_QUANTIZE : SATU_OP_DEQUANTIZE;
  if (b->status == SATU_OK) b->status = satu_graph_add_unary(b->module, b->graph, id, NULL, from, to, b->err);
  return to;
}

// A constant that halves cannot hold, because it is too large or too small for them, stays as it is.
static int version_of_halves(satu_rewriter *r, int value) {
  satu_operand x = r->old->values[value].operand;
  const float *floats = x.data;
  uint16_t *halves = satu_build_take(&r->b, satu_elements(&x), sizeof *halves);
  double error = 0, power = 0;
  for (size_t i = 0, count = satu_elements(&x); halves && i < count; i++) {
    halves[i] = satu_float_to_f16(floats[i]);
    const double miss = satu_f16_to_float(halves[i]) - floats[i];
    error += miss * miss;
    power += (double)floats[i] * floats[i];
  }
  if (!(error <= 1e-6 * power)) return satu_version_of(r, value, SATU_UNCHANGED);
  x.type = SATU_FLOAT16;
  x.data = halves;
  return version_convert(r, value, satu_add_constant(r, value, x), (satu_value_encoding){.type = SATU_FLOAT16});
}

static int version_of_constant(satu_rewriter *r, int value, satu_value_encoding encoding) {
  if (encoding.type == SATU_FLOAT16) return version_of_halves(r, value);
  satu_operand x = r->old->values[value].operand;
  const float *floats = x.data;
  const size_t count = satu_elements(&x), size = satu_type_size(encoding.type);
  const int64_t low = satu_type_min(encoding.type), high = satu_type_max(encoding.type);
  uint8_t *integers = satu_build_take(&r->b, count + 1, size);
  for (size_t i = 0; integers && i < count; i++) {
    const int32_t level = satu_quantize(floats[i], encoding.scale, encoding.zero_point, low, high);
    memcpy(integers + i * size, &level, size);
  }
  x.data = integers;
  return version_add(r, value, x, encoding);
}

// Runtimes rescale integers only by moderate factors.
static bool version_can_rescale(satu_value_encoding from, satu_value_encoding to) {
  const float most = from.type == to.type ? 128 : 32768;
  return version_is_integer(from) && version_is_integer(to) && from.scale < most * to.scale &&
         to.scale < most * from.scale;
}

int satu_version_of(satu_rewriter *r, int value, satu_value_encoding encoding) {
  const satu_value_version *first = r->versions[value];
  for (const satu_value_version *version = first; version; version = version->next)
    if (version_is(version, encoding)) return version->value;
  const bool unchanged = encoding.type == SATU_FLOAT32, constant = satu_value_constant(&r->old->values[value]);
  if (constant && !unchanged) return version_of_constant(r, value, encoding);
  if (unchanged && (constant || !first)) return satu_make_version(r, value, encoding);
  const bool direct = unchanged || (first && version_can_rescale(first->encoding, encoding));
  return version_convert(r, value, direct ? first->value : satu_version_of(r, value, SATU_UNCHANGED), encoding);
}
