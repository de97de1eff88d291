// Statically quantized models: QuantizeLinear, DequantizeLinear and the QLinear operators.
//
// In ONNX the scales are inputs of nodes, and in satu they belong to tensors. So the integers that go into a
// DequantizeLinear, and the floats that come out, both point to one `scaled` tensor, which is int8 whatever their sign.
// A QuantizeLinear then reads the node before it once more, with the scaled form of its inputs. What is left of the
// floats has no reader and is dropped. Where the scales are not constants, or an operator has no integer kernel, the
// floats stay.
#include <math.h>

#include "files/onnx/formula.h"
#include "ops/elements.h"

// The same bytes as another type, or with another quantization.
static onnx_value *onnx_relabel(onnx_reader *r, onnx_value *x, satu_type type, satu_quant quant) {
  satu_operand to = satu_onnx_like(x);
  to.type = type;
  to.quant = quant;
  return x->data ? satu_onnx_alias(r, x, to) : satu_onnx_emit(r, SATU_OP_BITCAST, NULL, to, ONNX_LIST(x));
}

static satu_quant onnx_shifted(onnx_reader *r, satu_quant quant, int64_t shift) {
  int64_t *zeros = satu_build_take(&r->b, (size_t)quant.count + 1, sizeof *zeros);
  for (int i = 0; zeros && i < quant.count; i++) zeros[i] = satu_read_i64(quant.zero_points, (size_t)i) + shift;
  quant.zero_points = zeros;
  return zeros ? quant : (satu_quant){0};
}

onnx_value *satu_onnx_requantize(onnx_reader *r, onnx_value *x, satu_operand like) {
  satu_operand to = satu_onnx_like(x);
  if (!satu_onnx_ok(r) || satu_same_encoding(&to, &like)) return x;
  to.type = like.type;
  to.quant = like.quant;
  if (x->pixels) return satu_onnx_planes(r, satu_onnx_requantize(r, x->pixels, like), x->rank);
  return satu_onnx_emit(r, SATU_OP_QUANTIZE, NULL, to, ONNX_LIST(x));
}

satu_operand satu_onnx_unsigned_like(onnx_reader *r, satu_operand like) {
  like.type = SATU_UINT8;
  like.quant = onnx_shifted(r, like.quant, 128);
  return like;
}

onnx_value *satu_onnx_dress(onnx_reader *r, onnx_value *scaled, satu_type type) {
  satu_operand to = satu_onnx_like(scaled);
  to.type = type;
  to.quant = (satu_quant){0};
  onnx_value *x;
  if (type == SATU_FLOAT32 && scaled->pixels)
    x = satu_onnx_planes(r, satu_onnx_dress(r, scaled->pixels, type), scaled->rank);
  else if (type == SATU_FLOAT32)
    x = satu_onnx_emit(r, SATU_OP_DEQUANTIZE, NULL, to, ONNX_LIST(scaled));
  else
    x = onnx_relabel(r,
                     type == SATU_INT8
                         ? scaled
                         : satu_onnx_requantize(r, scaled, satu_onnx_unsigned_like(r, satu_onnx_like(scaled))),
                     type, to.quant);
  if (satu_onnx_ok(r)) x->scaled = scaled;
  return x;
}

// The quantization of the int8 form of a tensor like `x`. It has no scales unless they are all constant and positive.
static satu_quant onnx_find_quant(onnx_reader *r, const onnx_value *x, satu_type type, const onnx_value *scale,
                                  const onnx_value *zero, int64_t axis) {
  const int64_t count = satu_onnx_elements(scale);
  if (!satu_type_in(type, SATU_I8 | SATU_U8) || !scale->data || scale->type != SATU_FLOAT32 || count < 1 ||
      (zero &&
       (!zero->data || zero->type != type || (satu_onnx_elements(zero) != count && satu_onnx_elements(zero) != 1))))
    return (satu_quant){0};
  if (count > 1 && (!x->fixed || scale->rank != 1 || satu_onnx_dim(x, (int)axis) != count)) return (satu_quant){0};
  satu_onnx_step(r, 12 * (uint64_t)count);
  float *scales = satu_build_take(&r->b, (size_t)count, sizeof *scales);
  int64_t *zeros = satu_build_take(&r->b, (size_t)count, sizeof *zeros);
  if (!satu_onnx_ok(r)) return (satu_quant){0};
  for (size_t i = 0; i < (size_t)count; i++) {
    scales[i] = satu_read_f32(scale->data, i);
    zeros[i] = (zero ? satu_load_integer(type, zero->data, satu_onnx_elements(zero) > 1 ? i : 0) : 0) -
               (type == SATU_UINT8 ? 128 : 0);
    if (!(scales[i] > 0) || !isnormal(scales[i])) return (satu_quant){0};
  }
  return (satu_quant){.scales = scales,
                      .zero_points = zeros,
                      .count = (int32_t)count,
                      .zero_point_count = (int32_t)count,
                      .axis = count > 1 ? satu_onnx_axis(r, axis, x->rank) : 0};
}

onnx_value *satu_onnx_scaled(onnx_reader *r, onnx_value *x, const onnx_value *scale, const onnx_value *zero,
                             int64_t axis) {
  const satu_operand like = {.type = SATU_INT8, .quant = onnx_find_quant(r, x, x->type, scale, zero, axis)};
  if (like.quant.count == 0) return NULL;
  const satu_operand known = x->scaled ? satu_onnx_like(x->scaled) : (satu_operand){0};
  if (x->scaled)
    return satu_same_encoding(&known, &like) ? x->scaled : onnx_relabel(r, x->scaled, SATU_INT8, like.quant);
  if (x->type == SATU_UINT8 && !x->fixed)
    return satu_onnx_requantize(r, onnx_relabel(r, x, SATU_UINT8, onnx_shifted(r, like.quant, 128)), like);
  return onnx_relabel(r, x->type == SATU_UINT8 ? satu_onnx_with(r, SATU_OP_BITWISE_XOR, x, 128) : x, SATU_INT8,
                      like.quant);
}

onnx_value *satu_onnx_quantize_bias(onnx_reader *r, onnx_value *bias, const onnx_value *x, const onnx_value *filter) {
  const int32_t count = filter->quant.count;
  float *scales = satu_onnx_step(r, 4 * (uint64_t)count) ? satu_build_take(&r->b, (size_t)count, sizeof *scales) : NULL;
  for (size_t i = 0; scales && i < (size_t)count; i++) {
    scales[i] = satu_read_f32(x->quant.scales, 0) * satu_read_f32(filter->quant.scales, i);
    if (!isnormal(scales[i])) return satu_onnx_lack(r, "the scale of its bias is too small");
  }
  return satu_onnx_requantize(r, bias, (satu_operand){.type = SATU_INT32, .quant = {.scales = scales, .count = count}});
}

// ---- In floats ----

typedef struct {
  onnx_value *scale, *zero;
  int64_t axis, block;
} onnx_steps;

// A scale or a zero point, shaped to broadcast against `x`.
static onnx_value *onnx_against(onnx_reader *r, onnx_value *x, onnx_value *list, onnx_steps s) {
  list = satu_onnx_real(r, list);
  if (satu_onnx_elements(list) == 1) return satu_onnx_single(r, list);
  if (s.block <= 0)
    return list->rank == 1 ? satu_onnx_trail(r, list, x->rank - 1 - satu_onnx_axis(r, s.axis, x->rank)) : list;
  return satu_onnx_gather(
      r, list, satu_onnx_with(r, SATU_OP_DIV, satu_onnx_range(r, satu_onnx_size(r, x, (int)s.axis)), (double)s.block),
      (int)s.axis, 0);
}

static onnx_value *onnx_dequantize(onnx_reader *r, onnx_value *x, onnx_steps s) {
  onnx_value *scaled = s.block > 0 ? NULL : satu_onnx_scaled(r, x, s.scale, s.zero, s.axis);
  if (scaled) return satu_onnx_dress(r, scaled, SATU_FLOAT32);
  const int64_t size = satu_onnx_dim(x, (int)s.axis);
  if (s.block > 0 && size > 0 && size % s.block == 0 && x->rank < SATU_MAX_RANK) { // No scale then needs repeating.
    const int axis = satu_onnx_axis(r, s.axis, x->rank);
    onnx_value *blocks =
        satu_onnx_join(r, ONNX_LIST(satu_onnx_sizes(r, x, 0, axis), satu_onnx_index(r, size / s.block),
                                    satu_onnx_index(r, s.block), satu_onnx_sizes(r, x, axis + 1, x->rank)));
    onnx_value *steps = satu_onnx_reshape(r, satu_onnx_real(r, x), blocks);
    if (s.zero) steps = satu_onnx_sub(r, steps, satu_onnx_unsqueeze(r, satu_onnx_real(r, s.zero), axis + 1));
    return satu_onnx_reshape(r, satu_onnx_mul(r, steps, satu_onnx_unsqueeze(r, s.scale, axis + 1)),
                             satu_onnx_shape(r, x));
  }
  onnx_value *steps =
      s.zero ? satu_onnx_sub(r, satu_onnx_real(r, x), onnx_against(r, x, s.zero, s)) : satu_onnx_real(r, x);
  return satu_onnx_mul(r, steps, onnx_against(r, x, s.scale, s));
}

onnx_value *satu_onnx_dequantize(onnx_reader *r, onnx_value *x, onnx_value *scale, onnx_value *zero, int64_t axis) {
  return onnx_dequantize(r, x, (onnx_steps){.scale = scale, .zero = zero, .axis = axis});
}

// ---- In integers ----

// What the node that made `y` gives for the scaled form of its inputs, quantized as `like`. NULL if it has no such
// form.
static onnx_value *onnx_on_bytes(onnx_reader *r, const onnx_value *y, const satu_operand *like,
                                 bool clamped) { // NOLINT(misc-no-recursion): once.
  const onnx_node *origin = y->origin;
  if (!origin || !(origin->op->flags & ONNX_ON_BYTES) || origin->out[0] != y || y->fixed) return NULL;
  onnx_node n = *origin;
  onnx_value *out[ONNX_USUAL_PORTS] = {0};
  n.in = satu_onnx_take_list(r, satu_max_size((size_t)n.in_count, ONNX_USUAL_PORTS));
  n.out = out;
  if (!n.in) return NULL;
  const bool clamps = n.op->read == satu_onnx_read_relu || n.op->read == satu_onnx_read_clip;
  const bool layer = n.op->read == satu_onnx_read_conv || n.op->read == satu_onnx_read_conv_transpose ||
                     n.op->read == satu_onnx_read_matmul || n.op->read == satu_onnx_read_gemm;
  for (int i = 0; i < n.in_count; i++) {
    onnx_value *x = n.in[i] = origin->in[i];
    if (i >= n.op->required_inputs && !(n.op->flags & ONNX_ALL_INPUTS)) continue;
    n.in[i] = x->scaled || !clamps || clamped ? x->scaled : onnx_on_bytes(r, x, like, true);
    if (!n.in[i] || (n.in[i]->quant.count > 1 && !(layer && i == 1))) return NULL;
  }
  r->encoding = like;
  onnx_value *result = n.op->read(r, &n);
  r->encoding = NULL;
  if (satu_onnx_ok(r) || r->stopped || r->b.status == SATU_NO_MEMORY)
    return result->quant.count == 1 ? satu_onnx_requantize(r, result, *like) : NULL;
  r->b.status = SATU_OK;
  r->needs_facts = false;
  return NULL;
}

static onnx_value *onnx_quantize(onnx_reader *r, onnx_value *x, satu_type type, onnx_steps s) {
  x = satu_onnx_real(r, x);
  const satu_operand like = {.type = SATU_INT8, .quant = onnx_find_quant(r, x, type, s.scale, s.zero, s.axis)};
  // A constant is rounded as ONNX does, since ties are common among weights that were trained so.
  if (like.quant.count == 1 && s.block <= 0 && !x->fixed) {
    onnx_value *scaled = x->scaled && x->scaled->quant.count == 1 ? x->scaled : onnx_on_bytes(r, x, &like, false);
    return satu_onnx_dress(r, satu_onnx_requantize(r, scaled ? scaled : x, like), type);
  }
  ONNX_REQUIRE(r, type > SATU_FLOAT64 && satu_type_bits(type) <= 32, "it cannot quantize to %s", satu_type_name(type));
  onnx_value *steps = satu_onnx_unary(r, SATU_OP_ROUND, satu_onnx_div(r, x, onnx_against(r, x, s.scale, s)));
  if (s.zero) steps = satu_onnx_add(r, steps, onnx_against(r, x, s.zero, s));
  onnx_value *low = satu_onnx_number(r, SATU_FLOAT32, (double)satu_type_min(type)),
             *high = satu_onnx_number(r, SATU_FLOAT32, (double)satu_type_max(type));
  return satu_onnx_cast(r, satu_onnx_clamp(r, steps, low, high), type);
}

onnx_value *satu_onnx_quantize(onnx_reader *r, onnx_value *x, onnx_value *scale, onnx_value *zero, satu_type type) {
  return onnx_quantize(r, x, zero ? zero->type : type, (onnx_steps){.scale = scale, .zero = zero, .axis = 1});
}

static onnx_steps onnx_stated_steps(onnx_reader *r, const onnx_node *n) {
  return (onnx_steps){.scale = n->in[1],
                      .zero = n->in[2],
                      .axis = satu_onnx_int(r, n, "axis", 1),
                      .block = satu_onnx_int(r, n, "block_size", 0)};
}

onnx_value *satu_onnx_read_quantize(onnx_reader *r, onnx_node *n) {
  const int64_t stated = satu_onnx_int(r, n, "output_dtype", 0);
  satu_onnx_ignore(r, n, "saturate");
  satu_onnx_ignore(r, n, "precision");
  return onnx_quantize(r, n->in[0],
                       n->in[2] ? n->in[2]->type
                       : stated ? satu_onnx_type(r, stated)
                                : SATU_UINT8,
                       onnx_stated_steps(r, n));
}

onnx_value *satu_onnx_read_dequantize(onnx_reader *r, onnx_node *n) {
  const int64_t stated = satu_onnx_int(r, n, "output_dtype", 0);
  onnx_value *y = onnx_dequantize(r, n->in[0], onnx_stated_steps(r, n));
  y->half = stated ? SATU_TYPE_NONE : n->in[1]->half;
  return stated ? satu_onnx_widen(r, satu_onnx_cast(r, y, satu_onnx_type(r, stated))) : y;
}

// ---- The QLinear operators: each is a float one between DequantizeLinear and QuantizeLinear ----

// Input `at` and the two after it are a tensor, its scale and its zero point.
static onnx_value *onnx_operand(onnx_reader *r, const onnx_node *n, int at, int64_t axis) {
  ONNX_REQUIRE(r, n->in[at] && n->in[at + 1], "its input %d or its scale is missing", at);
  return satu_onnx_dequantize(r, n->in[at], n->in[at + 1], n->in[at + 2], axis);
}

// The scale of the output is input `at`. Without one the result stays in floats.
static onnx_value *onnx_as_operator(onnx_reader *r, const onnx_node *n, const char *name, int at, onnx_value *const *in,
                                    int count) {
  const size_t room = satu_max_size((size_t)count, ONNX_USUAL_PORTS);
  onnx_node *inner = satu_onnx_take(r, 1, sizeof *inner);
  onnx_value **ports = satu_onnx_take_list(r, 2 * room);
  if (!in || !ports || !satu_onnx_ok(r)) return &r->nothing;
  *inner = *n;
  for (inner->op = satu_onnx_operators; strcmp(inner->op->name, name) != 0;) inner->op++;
  inner->in = (onnx_value **)memcpy((void *)ports, (const void *)in, (size_t)count * sizeof(void *));
  inner->in_count = count;
  inner->out = ports + room;
  inner->out_count = 1;
  inner->opset = (int)satu_onnx_int(r, n, "opset", ONNX_NEWEST_OPSET);
  const bool channels_last = satu_onnx_int(r, n, "channels_last", 0);
  if (channels_last) inner->in[0] = satu_onnx_move(r, in[0], -1, 1);
  onnx_value *y = inner->out[0] = inner->op->read(r, inner);
  if (satu_onnx_ok(r) && !y->origin && y->home == r->frame) y->origin = inner;
  if (n->in[at]) y = satu_onnx_quantize(r, y, n->in[at], n->in[at + 1], n->in[0]->type);
  return channels_last ? satu_onnx_move(r, y, 1, -1) : y;
}

static onnx_value *onnx_product_bias(onnx_reader *r, onnx_value *bias, onnx_value *x_scale, onnx_value *filter_scale) {
  return bias && satu_onnx_ok(r) ? satu_onnx_mul(r, satu_onnx_real(r, bias), satu_onnx_mul(r, x_scale, filter_scale))
                                 : NULL;
}

onnx_value *satu_onnx_read_linear_conv(onnx_reader *r, onnx_node *n) {
  onnx_value *x = onnx_operand(r, n, 0, 1), *filter = onnx_operand(r, n, 3, 0);
  return onnx_as_operator(r, n, "Conv", 6, ONNX_LIST(x, filter, onnx_product_bias(r, n->in[8], n->in[1], n->in[4])));
}

onnx_value *satu_onnx_read_linear_gemm(onnx_reader *r, onnx_node *n) {
  onnx_value *a = onnx_operand(r, n, 0, 1), *b = onnx_operand(r, n, 3, !satu_onnx_int(r, n, "transB", 0));
  onnx_value *bias = onnx_product_bias(r, n->in[6], n->in[1], n->in[4]);
  return onnx_as_operator(r, n, "Gemm", 7,
                          ONNX_LIST(a, b, bias ? satu_onnx_times(r, bias, satu_onnx_float(r, n, "alpha", 1)) : NULL));
}

// The variant is the number of operands, and the rest of its name says what it does with them.
onnx_value *satu_onnx_read_linear(onnx_reader *r, onnx_node *n) {
  const int count = n->op->variant;
  const char *name = n->op->name + strlen("QLinear");
  onnx_value *in[2] = {onnx_operand(r, n, 0, -2), count == 2 ? onnx_operand(r, n, 3, -1) : NULL};
  ONNX_REQUIRE(r, n->in[(ptrdiff_t)3 * count], "the scale of its output is missing");
  return onnx_as_operator(r, n, name, 3 * count, in, count);
}

onnx_value *satu_onnx_read_linear_concat(onnx_reader *r, onnx_node *n) {
  const int count = (n->in_count - 2) / 3;
  ONNX_REQUIRE(r, n->in_count == 2 + 3 * count, "each part needs a scale and a zero point");
  onnx_value **parts = satu_onnx_take_list(r, (size_t)count + 1);
  for (int i = 0; parts && i < count; i++) parts[i] = onnx_operand(r, n, 2 + 3 * i, 1);
  return onnx_as_operator(r, n, "Concat", 0, parts, count);
}
