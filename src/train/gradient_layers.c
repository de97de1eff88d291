// The gradients of layers, pools and normalizations.
#include <math.h>

#include "ops/nn/batch_matmul.h"
#include "ops/nn/conv.h"
#include "ops/nn/norm.h"
#include "ops/nn/pool.h"
#include "ops/nn/softmax.h"
#include "train/gradient.h"

// The input's gradient comes last, so that what is done to it next can join its step.
void satu_conv_rule(const satu_rule_context *r) {
  satu_conv_params p = *SATU_PARAMS(&r->view, satu_conv_params);
  if (p.weights_format != SATU_WEIGHTS_PLAIN) {
    r->builder->status =
        satu_fail(r->builder->err, SATU_UNSUPPORTED, "it has no gradient, since its weights are shuffled");
    return;
  }
  const int *in = r->node->in;
  const satu_operand bias = {.type = SATU_FLOAT32, .rank = 1, .dim = {p.out_channels}};
  if (satu_wants(r, 1) || satu_wants(r, p.bias_index)) {
    const int x = satu_kept(r, in[p.input_index]);
    const satu_backward_node node = {.id = SATU_OP_CONV_FILTER_GRADIENT,
                                     .params = &p,
                                     .params_bytes = sizeof p,
                                     .in = {r->g, x},
                                     .in_count = 2,
                                     .out = {r->view.in[1], bias}};
    const int both = satu_build_backward(r->builder, &node);
    if (r->builder->status != SATU_OK) return;
    if (satu_wants(r, 1)) satu_give(r, 1, both);
    if (satu_wants(r, p.bias_index)) satu_give(r, p.bias_index, both + 1);
  }
  if (!satu_wants(r, p.input_index)) return;
  satu_backward_node node = {.id = SATU_OP_CONV_INPUT_GRADIENT,
                             .params = &p,
                             .params_bytes = sizeof p,
                             .in = {r->g, in[1]},
                             .in_count = 2,
                             .out = {r->view.in[p.input_index]}};
  if (satu_last_dim(&node.out[0]) != p.in_channels) // A fully connected layer flattens its input.
    node.out[0] = (satu_operand){.type = SATU_FLOAT32, .rank = 2, .dim = {(int64_t)p.batch, p.in_channels}};
  satu_give(r, p.input_index, satu_build_backward(r->builder, &node));
}

static int layer_rule_product(const satu_rule_context *r, int a, int b, bool adj_x, bool adj_y) {
  const satu_batch_matmul_options options = {.adj_x = adj_x, .adj_y = adj_y};
  return satu_build_float(r->builder, SATU_OP_BATCH_MATMUL, &options, sizeof options, (int[]){a, b}, 2);
}

static int layer_rule_as_rows(const satu_rule_context *r, int x) {
  const satu_operand shape = satu_build_shape(r->builder, x);
  const int64_t rows = (int64_t)satu_dims_product(&shape, 0, shape.rank - 1);
  return satu_build_reshape(r->builder, x,
                            (satu_operand){.type = SATU_FLOAT32, .rank = 2, .dim = {rows, satu_last_dim(&shape)}});
}

void satu_matmul_rule(const satu_rule_context *r) {
  const satu_batch_matmul_options o = SATU_PARAMS(&r->view, satu_batch_matmul_params)->options;
  const int a = r->node->in[0], b = r->node->in[1];
  if (satu_wants(r, 1)) {
    const bool shared = r->view.in[1].rank == 2 && !o.adj_x; // Then one product also sums over the batch.
    const int left = shared ? layer_rule_as_rows(r, a) : a, g = shared ? layer_rule_as_rows(r, r->g) : r->g;
    satu_give(r, 1,
              o.adj_y ? layer_rule_product(r, g, left, true, o.adj_x)
                      : layer_rule_product(r, left, g, !o.adj_x, false));
  }
  if (satu_wants(r, 0))
    satu_give(r, 0,
              o.adj_x ? layer_rule_product(r, b, r->g, o.adj_y, true)
                      : layer_rule_product(r, r->g, b, false, !o.adj_y));
}

void satu_pool_rule(const satu_rule_context *r) {
  const bool largest = r->node->op->id == SATU_OP_MAX_POOL_2D;
  const satu_backward_node node = {.id = largest ? SATU_OP_MAX_POOL_GRADIENT : SATU_OP_AVERAGE_POOL_GRADIENT,
                                   .params = r->view.params,
                                   .params_bytes = sizeof(satu_pool_params),
                                   .in = {r->g, r->x},
                                   .in_count = largest ? 2 : 1,
                                   .out = {r->view.in[0]}};
  satu_give(r, 0, satu_build_backward(r->builder, &node));
}

// Along one axis a resize is a matrix, which the operator itself makes of the identity. `g` is [before, to, after].
static int layer_rule_unresize(const satu_rule_context *r, int g, int64_t from, int64_t to, int64_t after) {
  float *ones = satu_build_take(r->builder, (size_t)from, (size_t)from * sizeof *ones);
  for (int64_t i = 0; ones && i < from; i++) ones[i * from + i] = 1;
  const int in[] = {
      satu_build_value(r->builder,
                       (satu_operand){.type = SATU_FLOAT32, .rank = 4, .dim = {1, from, 1, from}, .data = ones}),
      satu_build_list(r->builder, (int64_t[]){to, 1}, 2)};
  const int resized = satu_build_float(r->builder, r->node->op->id, &r->node->options, sizeof r->node->options, in, 2);
  const int matrix =
      satu_build_reshape(r->builder, resized, (satu_operand){.type = SATU_FLOAT32, .rank = 2, .dim = {to, from}});
  const satu_operand all = satu_build_shape(r->builder, g);
  const satu_operand lines = {
      .type = SATU_FLOAT32, .rank = 3, .dim = {(int64_t)satu_elements(&all) / to / after, to, after}};
  return layer_rule_product(r, matrix, satu_build_reshape(r->builder, g, lines), true, false);
}

void satu_resize_rule(const satu_rule_context *r) {
  const int64_t *in = r->view.in[0].dim, *out = r->view.out[0].dim;
  const int rows = layer_rule_unresize(r, r->g, in[1], out[1], out[2] * out[3]);
  satu_give(r, 0, layer_rule_unresize(r, rows, in[2], out[2], out[3]));
}

static unsigned layer_rule_last_axis(const satu_rule_context *r) { return 1U << (r->view.in[0].rank - 1); }

void satu_softmax_rule(const satu_rule_context *r) {
  const unsigned axis = layer_rule_last_axis(r);
  if (r->node->op->id == SATU_OP_LOG_SOFTMAX) {
    const int total = SATU_REDUCE(SUM, r->g, axis);
    satu_give(r, 0, SATU_MINUS(r->g, SATU_TIMES(SATU_APPLY(EXP, r->y), total)));
    return;
  }
  const float beta = SATU_PARAMS(&r->view, satu_softmax_params)->beta;
  const int gradient = SATU_TIMES(SATU_MINUS(r->g, SATU_REDUCE(SUM, SATU_TIMES(r->g, r->y), axis)), r->y);
  satu_give(r, 0, beta == 1 ? gradient : SATU_SCALED(gradient, beta));
}

void satu_l2_norm_rule(const satu_rule_context *r) {
  const unsigned axis = layer_rule_last_axis(r);
  const float least = SATU_PARAMS(&r->view, satu_row_norm_params)->epsilon;
  const int norm = SATU_APPLY(SQRT, SATU_REDUCE(SUM, SATU_APPLY(SQUARE, r->x), axis));
  const int along = satu_masked(r, SATU_REDUCE(SUM, SATU_TIMES(r->g, r->y), axis), norm, least, INFINITY);
  const int divisor = SATU_COMBINE(MAXIMUM, norm, SATU_NUMBER(least));
  satu_give(r, 0, SATU_OVER(SATU_MINUS(r->g, SATU_TIMES(r->y, along)), divisor));
}

// y = (x - mean) / sqrt(variance + epsilon) * gamma + beta, on tensors that have been given matching ranks.
typedef struct {
  int g, centred, variance;
  satu_operand gamma_shape;
  float epsilon;
  unsigned axes; // Along which x has a say in the variance; 0 if that is given.
  bool mean_is_measured;
} layer_rule_norm;

static void layer_rule_normalize(const satu_rule_context *r, const layer_rule_norm *n) {
  const int inverse = SATU_APPLY(RSQRT, SATU_PLUS(n->variance, SATU_NUMBER(n->epsilon)));
  const int unit = SATU_TIMES(n->centred, inverse);
  if (satu_wants(r, 1)) satu_give(r, 1, satu_unbroadcast(r, SATU_TIMES(n->g, unit), n->gamma_shape));
  if (!satu_wants(r, 0)) return;
  int g = SATU_TIMES(n->g, satu_build_reshape(r->builder, r->node->in[1], n->gamma_shape));
  const int mean = n->mean_is_measured ? SATU_REDUCE(MEAN, g, n->axes) : SATU_NONE;
  if (n->axes) g = SATU_MINUS(g, SATU_TIMES(unit, SATU_REDUCE(MEAN, SATU_TIMES(g, unit), n->axes)));
  satu_give(r, 0, SATU_TIMES(n->mean_is_measured ? SATU_MINUS(g, mean) : g, inverse));
}

void satu_rms_norm_rule(const satu_rule_context *r) {
  const unsigned axis = layer_rule_last_axis(r);
  layer_rule_normalize(
      r, &(layer_rule_norm){
             .g = r->g,
             .centred = r->x,
             .variance = SATU_REDUCE(MEAN, SATU_APPLY(SQUARE, r->x), axis),
             .gamma_shape = {.type = SATU_FLOAT32, .rank = 1, .dim = {(int64_t)satu_elements(&r->view.in[1])}},
             .epsilon = SATU_PARAMS(&r->view, satu_row_norm_params)->epsilon,
             .axes = axis});
}

static satu_operand layer_rule_column(const satu_rule_context *r, int input) {
  return (satu_operand){.type = SATU_FLOAT32, .rank = 2, .dim = {(int64_t)satu_elements(&r->view.in[input]), 1}};
}

void satu_channel_norm_rule(const satu_rule_context *r) {
  const satu_channel_norm_params *p = SATU_PARAMS(&r->view, satu_channel_norm_params);
  const satu_operand shape = {.type = SATU_FLOAT32,
                              .rank = 4,
                              .dim = {(int64_t)p->groups, (int64_t)p->outer, (int64_t)p->channels, (int64_t)p->inner}};
  const unsigned axes = p->given_moments ? 0 : 1U << 1 | 1U << 3;
  const int x = satu_build_reshape(r->builder, r->x, shape), g = satu_build_reshape(r->builder, r->g, shape);
  if (satu_wants(r, 2)) satu_give(r, 2, satu_unbroadcast(r, g, layer_rule_column(r, 2)));
  const int centred = SATU_MINUS(x, axes ? SATU_REDUCE(MEAN, x, axes)
                                         : satu_build_reshape(r->builder, r->node->in[3], layer_rule_column(r, 3)));
  const int variance = axes ? SATU_REDUCE(MEAN, SATU_APPLY(SQUARE, centred), axes)
                            : satu_build_reshape(r->builder, r->node->in[4], layer_rule_column(r, 4));
  layer_rule_normalize(r, &(layer_rule_norm){.g = g,
                                             .centred = centred,
                                             .variance = variance,
                                             .gamma_shape = layer_rule_column(r, 1),
                                             .epsilon = p->epsilon,
                                             .axes = axes,
                                             .mean_is_measured = axes != 0});
}

// A product with a band of ones makes the sums over the window.
void satu_local_norm_rule(const satu_rule_context *r) {
  const satu_local_norm_params *p = SATU_PARAMS(&r->view, satu_local_norm_params);
  float *ones = satu_build_take(r->builder, p->depth, p->depth * sizeof *ones);
  for (size_t i = 0; ones && i < p->depth * p->depth; i++)
    ones[i] = (float)(i / p->depth <= i % p->depth + p->radius && i % p->depth <= i / p->depth + p->radius);
  const int band = satu_build_value(
      r->builder,
      (satu_operand){.type = SATU_FLOAT32, .rank = 2, .dim = {(int64_t)p->depth, (int64_t)p->depth}, .data = ones});
  const int x = layer_rule_as_rows(r, r->x), g = layer_rule_as_rows(r, r->g);
  const int squares = layer_rule_product(r, SATU_APPLY(SQUARE, x), band, false, false);
  const int base = SATU_PLUS(SATU_SCALED(squares, p->alpha), SATU_NUMBER(p->bias));
  const int direct = SATU_TIMES(SATU_COMBINE(POW, base, SATU_NUMBER(-p->beta)), g);
  const int spread = layer_rule_product(r, SATU_OVER(SATU_TIMES(direct, x), base), band, false, false);
  satu_give(r, 0, SATU_PLUS(SATU_SCALED(SATU_TIMES(spread, x), -2 * p->alpha * p->beta), direct));
}
