// Reductions, softmax and the losses.
#include <float.h>

#include "files/onnx/formula.h"

typedef struct {
  onnx_value *list; // If only a run tells the axes. Otherwise they are `bits`.
  unsigned bits;
  bool keep;
} onnx_axes;

static onnx_axes onnx_reduced_axes(onnx_reader *r, const onnx_node *n) {
  onnx_value *list = satu_onnx_list(r, n, "axes", 1);
  onnx_axes axes = {.keep = satu_onnx_int(r, n, "keepdims", 1)};
  const bool none_means_none = satu_onnx_int(r, n, "noop_with_empty_axes", 0);
  if (!list || satu_onnx_length(r, list) == 0)
    axes.bits = none_means_none ? 0 : satu_onnx_axes_from(n->in[0], 0);
  else if (list->data)
    axes.bits = satu_onnx_known_axes(r, list, n->in[0]->rank);
  else
    axes.list = satu_onnx_narrow(r, list);
  return axes;
}

static onnx_value *onnx_reduce_over(onnx_reader *r, satu_op_id id, onnx_value *x, onnx_axes axes) {
  if (x->type == SATU_BOOL && id == SATU_OP_REDUCE_MAX) id = SATU_OP_REDUCE_ANY;
  if (x->type == SATU_BOOL && id == SATU_OP_REDUCE_MIN) id = SATU_OP_REDUCE_ALL;
  if (!axes.list) return satu_onnx_reduce(r, id, x, axes.bits, axes.keep);
  satu_operand to = satu_onnx_open_like(x);
  if (!axes.keep) to.rank -= satu_onnx_length(r, axes.list);
  ONNX_REQUIRE(r, to.rank >= 0, "it has more axes than the input");
  return satu_onnx_emit(r, id, ONNX_SET({"keep_dims", axes.keep}), to, ONNX_LIST(x, axes.list));
}

static onnx_value *onnx_sum(onnx_reader *r, const onnx_node *n, onnx_value *x) {
  return onnx_reduce_over(r, SATU_OP_SUM, x, onnx_reduced_axes(r, n));
}

onnx_value *satu_onnx_read_reduce(onnx_reader *r, onnx_node *n) {
  return onnx_reduce_over(r, (satu_op_id)n->op->variant, n->in[0], onnx_reduced_axes(r, n));
}
onnx_value *satu_onnx_read_reduce_l1(onnx_reader *r, onnx_node *n) {
  return onnx_sum(r, n, satu_onnx_unary(r, SATU_OP_ABS, n->in[0]));
}
onnx_value *satu_onnx_read_reduce_squares(onnx_reader *r, onnx_node *n) {
  return onnx_sum(r, n, satu_onnx_mul(r, n->in[0], n->in[0]));
}
onnx_value *satu_onnx_read_reduce_l2(onnx_reader *r, onnx_node *n) {
  return satu_onnx_unary(r, SATU_OP_SQRT, satu_onnx_read_reduce_squares(r, n));
}
onnx_value *satu_onnx_read_reduce_log_sum(onnx_reader *r, onnx_node *n) {
  return satu_onnx_unary(r, SATU_OP_LOG, onnx_sum(r, n, n->in[0]));
}

onnx_value *satu_onnx_read_reduce_log_sum_exp(onnx_reader *r, onnx_node *n) {
  onnx_axes kept = onnx_reduced_axes(r, n);
  kept.keep = true;
  onnx_value *x = n->in[0], *top = onnx_reduce_over(r, SATU_OP_REDUCE_MAX, x, kept);
  top = satu_onnx_clamp(r, top, satu_onnx_number(r, x->type, -FLT_MAX), satu_onnx_number(r, x->type, FLT_MAX));
  onnx_value *sum = onnx_sum(r, n, satu_onnx_unary(r, SATU_OP_EXP, satu_onnx_sub(r, x, top)));
  return satu_onnx_add(r, satu_onnx_unary(r, SATU_OP_LOG, sum), onnx_sum(r, n, top));
}

static onnx_value *onnx_arg(onnx_reader *r, satu_op_id id, onnx_value *x, int axis) {
  satu_operand to = {.type = SATU_INT64};
  for (int i = 0; i < x->rank; i++)
    if (i != axis) to.dim[to.rank++] = x->dim[i];
  return satu_onnx_emit(r, id, NULL, to, ONNX_LIST(x, satu_onnx_index(r, axis)));
}

onnx_value *satu_onnx_read_arg_extreme(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0];
  const int axis = satu_onnx_axis(r, satu_onnx_int(r, n, "axis", 0), x->rank);
  const bool last = satu_onnx_int(r, n, "select_last_index", 0);
  onnx_value *y =
      onnx_arg(r, (satu_op_id)n->op->variant, last ? satu_onnx_slice(r, x, axis, -1, -ONNX_END, -1) : x, axis);
  if (last) y = satu_onnx_sub(r, satu_onnx_cast(r, satu_onnx_plus(r, satu_onnx_size(r, x, axis), -1), SATU_INT64), y);
  return satu_onnx_int(r, n, "keepdims", 1) ? satu_onnx_unsqueeze(r, y, axis) : y;
}

onnx_value *satu_onnx_read_cumulate(onnx_reader *r, onnx_node *n) {
  const double exclusive = satu_onnx_int(r, n, "exclusive", 0) != 0, reverse = satu_onnx_int(r, n, "reverse", 0) != 0;
  return satu_onnx_emit(r, (satu_op_id)n->op->variant, ONNX_SET({"exclusive", exclusive}, {"reverse", reverse}),
                        satu_onnx_like(n->in[0]),
                        ONNX_LIST(n->in[0], satu_onnx_single(r, satu_onnx_narrow(r, n->in[1]))));
}

// The variant is SOFTMAX, LOG_SOFTMAX or, for Hardmax, ARG_MAX.
onnx_value *satu_onnx_read_softmax(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0];
  const int axis = satu_onnx_axis(r, satu_onnx_int(r, n, "axis", n->opset < 13 ? 1 : -1), x->rank);
  const bool flattens = n->opset < 13 && axis < x->rank - 1; // Then it takes all axes from that one on.
  if (flattens)
    x = satu_onnx_reshape(
        r, x, satu_onnx_join(r, ONNX_LIST(satu_onnx_sizes(r, x, 0, axis), satu_onnx_product(r, x, axis, x->rank))));
  onnx_value *y;
  if (n->op->variant == SATU_OP_ARG_MAX) {
    onnx_value *best =
        satu_onnx_unsqueeze(r, satu_onnx_cast(r, onnx_arg(r, SATU_OP_ARG_MAX, x, axis), SATU_INT32), axis);
    onnx_value *positions = satu_onnx_trail(r, satu_onnx_range(r, satu_onnx_size(r, x, axis)), x->rank - 1 - axis);
    y = satu_onnx_cast(r, satu_onnx_binary(r, SATU_OP_EQUAL, best, positions), x->type);
  } else {
    y = satu_onnx_softmax(r, (satu_op_id)n->op->variant, x, axis);
  }
  return flattens ? satu_onnx_reshape(r, y, satu_onnx_shape(r, n->in[0])) : y;
}

// The variant says whether the input has yet to go through a softmax.
onnx_value *satu_onnx_read_loss(onnx_reader *r, onnx_node *n) {
  enum { LOSS_MEAN, LOSS_SUM, LOSS_EACH };
  onnx_value *x = n->op->variant ? n->out[1] = satu_onnx_softmax(r, SATU_OP_LOG_SOFTMAX, n->in[0], 1) : n->in[0];
  onnx_value *labels = satu_onnx_narrow(r, n->in[1]), *zero = satu_onnx_zero(r, x);
  const int reduction = satu_onnx_choice(r, n, "reduction", "mean sum none");
  onnx_value *ignored =
      satu_onnx_with(r, SATU_OP_EQUAL, labels, (double)satu_onnx_int(r, n, "ignore_index", INT32_MIN));
  labels = satu_onnx_select(r, ignored, satu_onnx_index(r, 0), labels);
  onnx_value *weights = satu_onnx_select(
      r, ignored, zero, n->in[2] ? satu_onnx_gather(r, n->in[2], labels, 0, 0) : satu_onnx_number(r, x->type, 1));
  onnx_value *picked = satu_onnx_squeeze(r, satu_onnx_take_along(r, x, satu_onnx_unsqueeze(r, labels, 1), 1), 1);
  onnx_value *losses =
      satu_onnx_select(r, ignored, zero, satu_onnx_mul(r, satu_onnx_unary(r, SATU_OP_NEG, picked), weights));
  if (reduction == LOSS_EACH) return losses;
  onnx_value *sum = satu_onnx_reduce(r, SATU_OP_SUM, losses, ~0U, false);
  return reduction == LOSS_SUM ? sum : satu_onnx_div(r, sum, satu_onnx_reduce(r, SATU_OP_SUM, weights, ~0U, false));
}
