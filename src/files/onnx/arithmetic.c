// Element-wise operators, reductions and products, each with what is known of its result's sizes.
#include "files/onnx/formula.h"
#include "ops/elements.h"
#include "ops/unary/function.h"

satu_operand satu_onnx_result(const onnx_reader *r, const onnx_value *x) {
  satu_operand like = satu_onnx_like(x);
  if (r->encoding && x->quant.count > 0) like.quant = r->encoding->quant;
  return like;
}

static satu_operand onnx_typed(const onnx_value *x, satu_type type) {
  satu_operand like = satu_onnx_like(x);
  like.type = type;
  like.quant = (satu_quant){0};
  return like;
}

onnx_value *satu_onnx_cast(onnx_reader *r, onnx_value *x, satu_type type) {
  return x->type == type ? x : satu_onnx_emit(r, SATU_OP_CAST, NULL, onnx_typed(x, type), ONNX_LIST(x));
}

// satu's operators take narrow integers for quantized numbers, so plain ones are computed in a wider type.
static onnx_value *onnx_as_word(onnx_reader *r, onnx_value *x) {
  if (x->quant.count > 0) return x;
  if (satu_type_in(x->type, SATU_I8 | SATU_U8 | SATU_I16 | SATU_U16)) return satu_onnx_cast(r, x, SATU_INT32);
  return x->type == SATU_UINT32 ? satu_onnx_cast(r, x, SATU_INT64) : x;
}

onnx_value *satu_onnx_map(onnx_reader *r, satu_op_id id, const onnx_setting *settings, onnx_value *x) {
  onnx_value *wide = onnx_as_word(r, x->pixels ? x->pixels : x);
  onnx_value *y =
      satu_onnx_cast(r, satu_onnx_emit(r, id, settings, satu_onnx_result(r, wide), ONNX_LIST(wide)), x->type);
  return x->pixels ? satu_onnx_planes(r, y, x->rank) : y;
}

onnx_value *satu_onnx_unary(onnx_reader *r, satu_op_id id, onnx_value *x) { return satu_onnx_map(r, id, NULL, x); }

// Gives `to` the shape to which it and `x` broadcast, but for their last `skipped` axes.
static void onnx_broadcast_into(onnx_reader *r, satu_operand *to, const onnx_value *x, int skipped) {
  const satu_operand from = *to;
  to->rank = (int)satu_max(from.rank, x->rank);
  for (int i = 1 + skipped; i <= to->rank; i++) {
    const int64_t a = i <= from.rank ? from.dim[from.rank - i] : 1, b = i <= x->rank ? x->dim[x->rank - i] : 1;
    to->dim[to->rank - i] = a == 1 || (a == ONNX_OPEN && b != 1) ? b : a;
    if (a != b && a != 1 && b != 1 && a != ONNX_OPEN && b != ONNX_OPEN)
      satu_onnx_invalid(r, "the sizes %lld and %lld do not broadcast", (long long)a, (long long)b);
  }
}

// Passes and kernels know a lone number by its rank of 0.
static onnx_value *onnx_beside(onnx_reader *r, onnx_value *x, const onnx_value *other) {
  return x->data && satu_onnx_elements(x) == 1 && x->rank <= other->rank ? satu_onnx_single(r, x) : x;
}

static onnx_value *onnx_combine(onnx_reader *r, satu_op_id id, onnx_value *a, onnx_value *b) {
  ONNX_REQUIRE(r, a->type == b->type, "its operands are %s and %s", satu_type_name(a->type), satu_type_name(b->type));
  const satu_type type = a->type;
  const bool compares = id == SATU_OP_EQUAL || id == SATU_OP_NOT_EQUAL || id == SATU_OP_LESS ||
                        id == SATU_OP_LESS_EQUAL || id == SATU_OP_GREATER || id == SATU_OP_GREATER_EQUAL;
  b = onnx_beside(r, b, a);
  a = onnx_beside(r, a, b);
  if (id != SATU_OP_BITWISE_XOR) {
    a = onnx_as_word(r, a);
    b = onnx_as_word(r, b);
  }
  satu_operand to = compares ? onnx_typed(a, SATU_BOOL) : satu_onnx_result(r, a);
  onnx_broadcast_into(r, &to, b, 0);
  onnx_value *y = satu_onnx_emit(r, id, NULL, to, ONNX_LIST(a, b));
  return compares ? y : satu_onnx_cast(r, y, type);
}

// As it broadcasts against the pixels of a value of that rank.
static onnx_value *onnx_among_pixels(onnx_reader *r, onnx_value *x, int rank) {
  if (x->data && satu_onnx_elements(x) == 1) return satu_onnx_single(r, x);
  while (x->rank < rank && satu_onnx_ok(r)) x = satu_onnx_unsqueeze(r, x, 0);
  return satu_onnx_pixels(r, x);
}

onnx_value *satu_onnx_binary(onnx_reader *r, satu_op_id id, onnx_value *a, onnx_value *b) {
  const int rank = (int)satu_max(a->rank, b->rank);
  if (!(a->pixels && a->rank == rank) && !(b->pixels && b->rank == rank)) return onnx_combine(r, id, a, b);
  a = onnx_among_pixels(r, a, rank);
  b = onnx_among_pixels(r, b, rank);
  return satu_onnx_planes(r, onnx_combine(r, id, a, b), rank);
}

onnx_value *satu_onnx_with(onnx_reader *r, satu_op_id id, onnx_value *a, double b) {
  return satu_onnx_binary(r, id, a, satu_onnx_number(r, a->type, b));
}

onnx_value *satu_onnx_function(onnx_reader *r, int function, onnx_value *a, onnx_value *b) {
  satu_operand to = satu_onnx_like(a);
  if (!b) return satu_onnx_emit(r, SATU_OP_UNARY_FUNCTION, ONNX_SET({"function", function}), to, ONNX_LIST(a));
  onnx_broadcast_into(r, &to, b, 0);
  return satu_onnx_emit(r, SATU_OP_BINARY_FUNCTION, ONNX_SET({"function", function}), to, ONNX_LIST(a, b));
}

onnx_value *satu_onnx_select(onnx_reader *r, onnx_value *condition, onnx_value *a, onnx_value *b) {
  satu_operand to = satu_onnx_like(a);
  onnx_broadcast_into(r, &to, b, 0);
  onnx_broadcast_into(r, &to, condition, 0);
  return satu_onnx_emit(r, SATU_OP_SELECT_V2, NULL, to, ONNX_LIST(condition, a, b));
}

onnx_value *satu_onnx_clamp(onnx_reader *r, onnx_value *x, onnx_value *low, onnx_value *high) {
  if (low) x = satu_onnx_binary(r, SATU_OP_MAXIMUM, x, low);
  return high ? satu_onnx_binary(r, SATU_OP_MINIMUM, x, high) : x;
}

static onnx_value *onnx_reduce_as_is(onnx_reader *r, satu_op_id id, onnx_value *x, unsigned axes, bool keep) {
  onnx_value *wide = onnx_as_word(r, x);
  satu_operand to = satu_onnx_result(r, wide);
  int64_t list[SATU_MAX_RANK] = {0};
  int count = 0;
  to.rank = 0;
  for (int i = 0; i < x->rank; i++) {
    if (axes >> i & 1) list[count++] = i;
    if (keep || !(axes >> i & 1)) to.dim[to.rank++] = axes >> i & 1 ? 1 : x->dim[i];
  }
  if (count == 0) return x;
  onnx_value *y = satu_onnx_emit(r, id, ONNX_SET({"keep_dims", keep}), to,
                                 ONNX_LIST(wide, satu_onnx_vector(r, SATU_INT32, list, count)));
  return satu_onnx_cast(r, y, x->type);
}

onnx_value *satu_onnx_reduce(onnx_reader *r, satu_op_id id, onnx_value *x, unsigned axes, bool keep) {
  const bool pools = axes == satu_onnx_axes_from(x, 2); // What is left is then in the same order either way.
  if (!x->pixels || !(keep || pools)) return onnx_reduce_as_is(r, id, x, axes, keep);
  unsigned moved = x->rank == 3 && pools ? 2 : 0;
  for (int i = 0; i < x->rank; i++) moved |= (axes >> i & 1) << satu_onnx_pixel_axis(x, i);
  onnx_value *y = onnx_reduce_as_is(r, id, x->pixels, moved, keep);
  return keep ? satu_onnx_planes(r, y, x->rank) : y;
}

onnx_value *satu_onnx_softmax(onnx_reader *r, satu_op_id id, onnx_value *x, int axis) {
  onnx_value *rows = satu_onnx_move(r, x, axis, -1);
  return satu_onnx_move(r, satu_onnx_emit(r, id, ONNX_SET({"beta", 1}), satu_onnx_like(rows), ONNX_LIST(rows)), -1,
                        axis);
}

onnx_value *satu_onnx_gelu(onnx_reader *r, onnx_value *x, bool approximate) {
  return satu_onnx_map(r, SATU_OP_GELU, ONNX_SET({"approximate", approximate}), x);
}

// ---- Products ----

onnx_value *satu_onnx_layer(onnx_reader *r, satu_op_id id, const onnx_setting *settings, satu_operand like, int at,
                            onnx_value **in, int count) {
  const satu_operand filter = satu_onnx_like(in[1]);
  if (in[at]->quant.count == 0 || !satu_onnx_ok(r)) return satu_onnx_emit(r, id, settings, like, in, count);
  if (filter.quant.count > 1 && filter.quant.axis != (id == SATU_OP_DEPTHWISE_CONV_2D ? 3 : 0))
    return satu_onnx_lack(r, "its scales are not those of the output channels");
  const bool symmetric = satu_is_symmetric(&filter);
  if (!symmetric && filter.quant.count > 1) return satu_onnx_lack(r, "its channels have zero points");
  if (in[count - 1]) in[count - 1] = satu_onnx_quantize_bias(r, in[count - 1], in[at], in[1]);
  if (symmetric) return satu_onnx_emit(r, id, settings, like, in, count);
  // Only uint8 layers have a zero point for their weights in every runtime.
  in[at] = satu_onnx_requantize(r, in[at], satu_onnx_unsigned_like(r, satu_onnx_like(in[at])));
  in[1] = satu_onnx_requantize(r, in[1], satu_onnx_unsigned_like(r, filter));
  return satu_onnx_requantize(r, satu_onnx_emit(r, id, settings, satu_onnx_unsigned_like(r, like), in, count), like);
}

onnx_value *satu_onnx_dense(onnx_reader *r, onnx_value *x, onnx_value *weights, onnx_value *bias) {
  ONNX_REQUIRE(r, x->rank > 0 && weights->rank == 2, "a product has operands of rank %d and %d", x->rank,
               weights->rank);
  satu_operand to = satu_onnx_result(r, x);
  to.dim[to.rank - 1] = weights->dim[0];
  const bool dynamic = satu_onnx_is_float(x) && !satu_onnx_is_float(weights);
  return satu_onnx_layer(r, SATU_OP_FULLY_CONNECTED,
                         ONNX_SET({"keep_num_dims", 1}, {"asymmetric_quantize_inputs", dynamic}), to, 0,
                         ONNX_LIST(x, weights, bias));
}

// What `x` is the transpose of, if that only swaps its last two axes.
static onnx_value *onnx_unswapped(onnx_value *x) {
  for (int i = 0; x->untransposed && i < x->rank - 2; i++)
    if (x->order[i] != i) return NULL;
  return x->untransposed;
}

onnx_value *satu_onnx_matmul(onnx_reader *r, onnx_value *a, onnx_value *b) {
  ONNX_REQUIRE(r, a->rank > 0 && b->rank > 0, "a product has operands of rank %d and %d", a->rank, b->rank);
  if (b->rank == 1) return satu_onnx_squeeze(r, satu_onnx_matmul(r, a, satu_onnx_unsqueeze(r, b, 1)), -1);
  if (b->rank == 2 && b->fixed && b->dim[0] > 0) return satu_onnx_dense(r, a, satu_onnx_move(r, b, 0, 1), NULL);
  if (a->rank == 1) return satu_onnx_squeeze(r, satu_onnx_matmul(r, satu_onnx_unsqueeze(r, a, 0), b), -2);
  if (b->quant.count > 1) return satu_onnx_lack(r, "a batch of matrices has several scales");
  satu_operand to = satu_onnx_result(r, a);
  onnx_broadcast_into(r, &to, b, 2);
  to.dim[to.rank - 2] = satu_onnx_dim(a, -2);
  to.dim[to.rank - 1] = satu_onnx_dim(b, -1);
  onnx_value *upright = onnx_unswapped(b);
  return satu_onnx_emit(r, SATU_OP_BATCH_MATMUL, ONNX_SET({"adj_y", upright != NULL}), to,
                        ONNX_LIST(a, upright ? upright : b));
}
