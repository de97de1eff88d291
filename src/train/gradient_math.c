// The gradients of element-wise operators and reductions.
#include <math.h>

#include "ops/reduce/reduce.h"
#include "ops/unary/unary.h"
#include "train/gradient.h"

// `g` where x is at least `low`.
static int slope_from(const satu_rule_context *r, int g, int x, float low) {
  return satu_masked(r, g, x, nextafterf(low, -INFINITY), INFINITY);
}

// e^(-factor * x^2), scaled.
static int slope_bell(const satu_rule_context *r, float factor, float scale) {
  return SATU_SCALED(SATU_APPLY(EXP, SATU_SCALED(SATU_APPLY(SQUARE, r->x), -factor)), scale);
}

// The approximation is x * logistic(u), with u = x * (a + b x^2).
static int slope_of_gelu(const satu_rule_context *r, bool approximate) {
  const float a = 1.59576912F, b = 0.0713548163F;
  const int x = r->x;
  if (!approximate) {
    const int below = SATU_PLUS(SATU_SCALED(SATU_APPLY(ERF, SATU_SCALED(x, 0.70710678F)), 0.5F), SATU_NUMBER(0.5F));
    return SATU_PLUS(SATU_TIMES(slope_bell(r, 0.5F, 0.39894228F), x), below);
  }
  const int square = SATU_APPLY(SQUARE, x);
  const int s = SATU_APPLY(LOGISTIC, SATU_TIMES(SATU_PLUS(SATU_SCALED(square, b), SATU_NUMBER(a)), x));
  const int inner = SATU_PLUS(SATU_SCALED(square, 3 * b), SATU_NUMBER(a));
  return SATU_PLUS(SATU_TIMES(SATU_TIMES(SATU_MINUS(SATU_NUMBER(1), s), r->y), inner), s);
}

// The derivative of a smooth function.
static int slope_of(const satu_rule_context *r) {
  const int x = r->x, y = r->y;
  switch (r->node->op->id) {
    case SATU_OP_LOGISTIC: return SATU_TIMES(SATU_MINUS(SATU_NUMBER(1), y), y);
    case SATU_OP_TANH: return SATU_MINUS(SATU_NUMBER(1), SATU_APPLY(SQUARE, y));
    case SATU_OP_SWISH: return SATU_PLUS(SATU_TIMES(SATU_MINUS(SATU_NUMBER(1), y), SATU_APPLY(LOGISTIC, x)), y);
    case SATU_OP_GELU: return slope_of_gelu(r, satu_unary_params_of(&r->view)->options.approximate);
    case SATU_OP_ELU: return SATU_COMBINE(MINIMUM, SATU_PLUS(y, SATU_NUMBER(1)), SATU_NUMBER(1));
    case SATU_OP_ERF: return slope_bell(r, 1, 1.12837917F);
    case SATU_OP_LOG: return SATU_OVER(SATU_NUMBER(1), x);
    case SATU_OP_SQRT: return SATU_OVER(SATU_NUMBER(0.5F), y);
    case SATU_OP_RSQRT: return SATU_SCALED(SATU_TIMES(SATU_APPLY(SQUARE, y), y), -0.5F);
    case SATU_OP_SQUARE: return SATU_SCALED(x, 2);
    case SATU_OP_NEG: return SATU_NUMBER(-1);
    case SATU_OP_SIN: return SATU_APPLY(COS, x);
    case SATU_OP_COS: return SATU_APPLY(NEG, SATU_APPLY(SIN, x));
    default: return y; // EXP
  }
}

static int slope_times_gradient(const satu_rule_context *r) {
  const satu_unary_params *p = satu_unary_params_of(&r->view);
  const int x = r->x, g = r->g;
  switch (r->node->op->id) {
    case SATU_OP_RELU:
    case SATU_OP_RELU6:
    case SATU_OP_RELU_N1_TO_1:
    case SATU_OP_RELU_0_TO_1: return satu_masked(r, g, r->y, p->bounds.low, p->bounds.high);
    case SATU_OP_LEAKY_RELU:
    case SATU_OP_ABS: {
      const bool leaks = r->node->op->id == SATU_OP_LEAKY_RELU;
      const int above = satu_masked(r, g, x, 0, INFINITY);
      const int below = leaks ? SATU_MINUS(g, above) : satu_masked(r, g, x, -INFINITY, 0);
      return SATU_PLUS(SATU_SCALED(below, leaks ? p->options.alpha : -1), above);
    }
    case SATU_OP_HARD_SWISH: {
      const int above = slope_from(r, g, x, 3);
      const int between = SATU_TIMES(SATU_PLUS(SATU_SCALED(x, 1.0F / 3), SATU_NUMBER(0.5F)), g);
      return SATU_PLUS(satu_masked(r, between, x, -3, 3), above);
    }
    default: return SATU_TIMES(slope_of(r), g);
  }
}

void satu_unary_rule(const satu_rule_context *r) { satu_give(r, 0, slope_times_gradient(r)); }

// The part of the gradient that goes to input 0 of MAXIMUM or MINIMUM, which also takes ties.
static int binary_rule_winner(const satu_rule_context *r, int a, int b) {
  return slope_from(r, r->g, r->node->op->id == SATU_OP_MAXIMUM ? SATU_MINUS(a, b) : SATU_MINUS(b, a), 0);
}

static int binary_rule_prelu(const satu_rule_context *r, int side, int a, int b) {
  const satu_operand full = satu_build_shape(r->builder, r->y);
  if (!satu_same_shape(&r->view.in[0], &full))
    a = SATU_COMBINE(BROADCAST_TO, a, satu_build_list(r->builder, full.dim, full.rank));
  if (side == 1) return SATU_TIMES(SATU_COMBINE(MINIMUM, a, SATU_NUMBER(0)), r->g);
  const int above = satu_masked(r, r->g, a, 0, INFINITY);
  return SATU_PLUS(SATU_TIMES(SATU_MINUS(r->g, above), b), above);
}

static int binary_rule_side(const satu_rule_context *r, int side) {
  const int a = r->node->in[0], b = r->node->in[1], g = r->g;
  switch (r->node->op->id) {
    case SATU_OP_SUB: return side == 0 ? g : SATU_APPLY(NEG, satu_unbroadcast(r, g, satu_input_shape(r, 1)));
    case SATU_OP_MUL: return SATU_TIMES(g, side == 0 ? b : a);
    case SATU_OP_DIV: return side == 0 ? SATU_OVER(g, b) : SATU_APPLY(NEG, SATU_OVER(SATU_TIMES(g, r->y), b));
    case SATU_OP_SQUARED_DIFFERENCE: return SATU_TIMES(SATU_SCALED(SATU_MINUS(a, b), side == 0 ? 2 : -2), g);
    case SATU_OP_POW: return SATU_TIMES(SATU_TIMES(SATU_COMBINE(POW, a, SATU_MINUS(b, SATU_NUMBER(1))), b), g);
    case SATU_OP_PRELU: return binary_rule_prelu(r, side, a, b);
    default: return side == 0 ? binary_rule_winner(r, a, b) : SATU_MINUS(g, binary_rule_winner(r, a, b));
  }
}

void satu_binary_rule(const satu_rule_context *r) {
  for (int side = 1; side >= 0; side--)
    if (satu_wants(r, side)) satu_give(r, side, binary_rule_side(r, side));
}

void satu_sum_rule(const satu_rule_context *r) {
  for (int i = 0; i < r->node->in_count; i++)
    if (satu_wants(r, i)) satu_give(r, i, r->g);
}

void satu_select_rule(const satu_rule_context *r) {
  const int zero = SATU_NUMBER(0);
  satu_operand shape = satu_input_shape(r, 0);
  if (r->node->op->id == SATU_OP_SELECT && shape.rank == 1) // It picks along the first axis.
    while (shape.rank < r->view.in[1].rank) shape.dim[shape.rank++] = 1;
  const int condition = satu_build_reshape(r->builder, r->x, shape);
  for (int i = 1; i <= 2; i++) {
    const int in[] = {condition, i == 1 ? r->g : zero, i == 1 ? zero : r->g};
    if (satu_wants(r, i)) satu_give(r, i, satu_build_float(r->builder, SATU_OP_SELECT_V2, NULL, 0, in, 3));
  }
}

// Equal extremes share the gradient.
void satu_reduction_rule(const satu_rule_context *r) {
  const satu_operand *full = &r->view.in[0], *list = &r->view.in[1];
  satu_operand kept = *full;
  unsigned axes = 0;
  for (size_t i = 0; full->rank > 0 && i < satu_elements(list); i++) {
    const int64_t axis = (satu_integer_at(list, i) + full->rank) % full->rank;
    kept.dim[axis] = 1;
    axes |= 1U << axis;
  }
  const satu_op_id id = r->node->op->id;
  int g = satu_build_reshape(r->builder, r->g, kept);
  if (id == SATU_OP_MEAN) g = SATU_SCALED(g, 1 / (float)SATU_PARAMS(&r->view, satu_reduce_params)->terms);
  if (id == SATU_OP_MEAN || id == SATU_OP_SUM) {
    satu_give(r, 0, SATU_COMBINE(BROADCAST_TO, g, satu_build_list(r->builder, full->dim, full->rank)));
    return;
  }
  const int compared[] = {r->x, satu_build_reshape(r->builder, r->y, kept)};
  const int wins = SATU_APPLY(
      CAST, satu_build_as(r->builder, (satu_operand){.type = SATU_BOOL}, SATU_OP_EQUAL, NULL, 0, compared, 2));
  satu_give(r, 0, SATU_TIMES(wins, SATU_OVER(g, SATU_REDUCE(SUM, wins, axes))));
}
