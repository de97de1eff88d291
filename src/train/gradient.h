// The rules of differentiation. Each appends the nodes that turn the gradient of an operator's output into those of its
// inputs. Most are formulas of ordinary operators, which have tuned kernels already.
#ifndef SATU_TRAIN_GRADIENT_H
#define SATU_TRAIN_GRADIENT_H

#include "train/backward.h"

typedef struct {
  satu_builder *builder;
  const bool *depends; // Per forward value: on a weight.
  int *gradients;      // Per forward value, or SATU_NONE.
  const satu_node *node;
  int dropped,
      recomputed;    // A forward value that is not kept for the backward pass, and its recomputation. Equal if none.
  satu_op_view view; // Inferred and prepared, unless the rule goes by shapes alone.
  int x, y, g;       // Input 0, output 0, and the gradient of that before any fused activation.
} satu_rule_context;

typedef void satu_rule_fn(const satu_rule_context *r);

// gradient_math.c
satu_rule_fn satu_unary_rule, satu_binary_rule, satu_sum_rule, satu_select_rule, satu_reduction_rule;

// gradient_layout.c
satu_rule_fn satu_reshape_rule, satu_transpose_rule, satu_strided_rule, satu_pad_rule, satu_concatenation_rule,
    satu_split_rule, satu_gather_rule, satu_batch_block_rule, satu_update_slice_rule;

// gradient_layers.c
satu_rule_fn satu_conv_rule, satu_matmul_rule, satu_pool_rule, satu_resize_rule, satu_softmax_rule, satu_l2_norm_rule,
    satu_rms_norm_rule, satu_channel_norm_rule, satu_local_norm_rule;

// gradient.c

// Readies the context for a node that has a gradient at an output and depends on a weight, and takes its fused
// activation off. Fails, by name, if the node has no rule.
satu_status satu_begin_rule(satu_rule_context *r, const satu_node *node, satu_region *region, satu_rule_fn **rule);

// Adds to a value's gradient.
void satu_add_gradient(const satu_rule_context *r, int value, int gradient);

// The same for an input, summed over the axes along which that was broadcast.
void satu_give(const satu_rule_context *r, int input, int gradient);

// `g` where low < x < high, else 0. Both have one shape.
int satu_masked(const satu_rule_context *r, int g, int x, float low, float high);

// Sums `g` down to a shape that broadcasts to it.
int satu_unbroadcast(const satu_rule_context *r, int g, satu_operand shape);

static inline int satu_kept(const satu_rule_context *r, int value) {
  return value == r->dropped ? r->recomputed : value;
}

static inline bool satu_wants(const satu_rule_context *r, int input) {
  return input < r->node->in_count && r->node->in[input] != SATU_NONE && r->depends[r->node->in[input]];
}

static inline satu_operand satu_input_shape(const satu_rule_context *r, int input) {
  return satu_build_shape(r->builder, r->node->in[input]);
}

// For formulas, in a function that has `r`.
#define SATU_NUMBER(x) satu_build_number(r->builder, x)
#define SATU_APPLY(op, x) satu_build_unary(r->builder, SATU_OP_##op, x)
#define SATU_COMBINE(op, a, b) satu_build_binary(r->builder, SATU_OP_##op, a, b)
#define SATU_PLUS(a, b) SATU_COMBINE(ADD, a, b)
#define SATU_MINUS(a, b) SATU_COMBINE(SUB, a, b)
#define SATU_TIMES(a, b) SATU_COMBINE(MUL, a, b)
#define SATU_OVER(a, b) SATU_COMBINE(DIV, a, b)
#define SATU_SCALED(a, factor) SATU_TIMES(a, SATU_NUMBER(factor))
#define SATU_REDUCE(op, x, axes) satu_build_reduce(r->builder, SATU_OP_##op, x, axes)

#endif
