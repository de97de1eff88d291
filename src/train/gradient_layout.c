// The gradients of operators that move elements.
#include "ops/layout/concatenation.h"
#include "ops/layout/gather.h"
#include "ops/layout/pad.h"
#include "ops/layout/split.h"
#include "ops/train/layout_gradient.h"
#include "train/gradient.h"

static int layout_rule_as_matrix(const satu_rule_context *r, int x, size_t rows, size_t columns) {
  return satu_build_reshape(r->builder, x,
                            (satu_operand){.type = SATU_FLOAT32, .rank = 2, .dim = {(int64_t)rows, (int64_t)columns}});
}

void satu_reshape_rule(const satu_rule_context *r) { satu_give(r, 0, r->g); }

void satu_transpose_rule(const satu_rule_context *r) {
  const int rank = r->view.in[0].rank;
  int64_t inverse[SATU_MAX_RANK];
  for (int i = 0; i < rank; i++) inverse[(satu_integer_at(&r->view.in[1], (size_t)i) + rank) % rank] = i;
  satu_give(r, 0, SATU_COMBINE(TRANSPOSE, r->g, satu_build_list(r->builder, inverse, rank)));
}

void satu_strided_rule(const satu_rule_context *r) {
  const satu_strided_gradient_params params = {*SATU_PARAMS(&r->view, satu_strided), satu_bytes(&r->view.in[0])};
  const satu_backward_node node = {.id = SATU_OP_STRIDED_GRADIENT,
                                   .params = &params,
                                   .params_bytes = sizeof params,
                                   .in = {r->g},
                                   .in_count = 1,
                                   .out = {r->view.in[0]}};
  satu_give(r, 0, satu_build_backward(r->builder, &node));
}

void satu_pad_rule(const satu_rule_context *r) {
  const satu_operand *x = &r->view.in[0];
  int64_t begin[SATU_MAX_RANK];
  for (int i = 0; i < x->rank; i++) begin[i] = satu_margin_before(&r->view.in[1], i);
  satu_give(r, 0, satu_build_slice(r->builder, r->g, begin, x->dim));
}

void satu_concatenation_rule(const satu_rule_context *r) {
  const satu_concatenation_params *p = SATU_PARAMS(&r->view, satu_concatenation_params);
  const int g = layout_rule_as_matrix(r, r->g, p->rows, p->span);
  int64_t begin[2] = {0};
  for (int i = 0; i < r->node->in_count; i++) {
    const int64_t size[2] = {(int64_t)p->rows, (int64_t)(satu_elements(&r->view.in[i]) / p->rows)};
    if (satu_wants(r, i) && size[1] > 0) satu_give(r, i, satu_build_slice(r->builder, g, begin, size));
    begin[1] += size[1];
  }
}

void satu_split_rule(const satu_rule_context *r) {
  const satu_split_params *p = SATU_PARAMS(&r->view, satu_split_params);
  int *parts = satu_build_take(r->builder, (size_t)p->part_count, sizeof *parts);
  if (!parts) return;
  for (int i = 0; i < p->part_count; i++) {
    const int g = r->gradients[r->node->out[i]];
    const int64_t size[2] = {(int64_t)p->rows, (int64_t)p->part_spans[i]};
    parts[i] = g == SATU_NONE ? SATU_COMBINE(FILL, satu_build_list(r->builder, size, 2), SATU_NUMBER(0))
                              : layout_rule_as_matrix(r, g, p->rows, p->part_spans[i]);
  }
  satu_give(r, p->source, satu_build_join(r->builder, SATU_OP_CONCATENATION, parts, p->part_count, 1));
}

void satu_gather_rule(const satu_rule_context *r) {
  const satu_gather_params *p = SATU_PARAMS(&r->view, satu_gather_params);
  const satu_backward_node node = {.id = SATU_OP_GATHER_GRADIENT,
                                   .params = p,
                                   .params_bytes = sizeof *p,
                                   .in = {r->g, r->node->in[1 - p->source]},
                                   .in_count = 2,
                                   .out = {r->view.in[p->source]}};
  if (satu_wants(r, p->source)) satu_give(r, p->source, satu_build_backward(r->builder, &node));
}

// Each of the two undoes the other, and the padding of one is the cropping of the other.
void satu_batch_block_rule(const satu_rule_context *r) {
  const bool to_batch = r->node->op->id == SATU_OP_SPACE_TO_BATCH_ND;
  const satu_op_id inverse = to_batch ? SATU_OP_BATCH_TO_SPACE_ND : SATU_OP_SPACE_TO_BATCH_ND;
  satu_give(r, 0, satu_build_float(r->builder, inverse, NULL, 0, (int[]){r->g, r->node->in[1], r->node->in[2]}, 3));
}

// The starts may come from data, and are clamped as the operator does it.
void satu_update_slice_rule(const satu_rule_context *r) {
  satu_builder *b = r->builder;
  const satu_operand *x = &r->view.in[0], *update = &r->view.in[1];
  const int starts = r->node->in[2];
  if (satu_wants(r, 0)) {
    const int in[] = {r->g, SATU_APPLY(ZEROS_LIKE, r->node->in[1]), starts};
    satu_give(r, 0, satu_build_float(b, SATU_OP_DYNAMIC_UPDATE_SLICE, NULL, 0, in, 3));
  }
  if (!satu_wants(r, 1)) return;
  int64_t last[SATU_MAX_RANK];
  for (int i = 0; i < x->rank; i++) last[i] = x->dim[i] - update->dim[i];
  const satu_operand list = {.type = SATU_INT32};
  int begin = satu_build_as(b, list, SATU_OP_CAST, NULL, 0, &starts, 1);
  begin = satu_build_as(b, list, SATU_OP_MAXIMUM, NULL, 0, (int[]){begin, satu_build_list(b, (int64_t[]){0}, 1)}, 2);
  begin = satu_build_as(b, list, SATU_OP_MINIMUM, NULL, 0, (int[]){begin, satu_build_list(b, last, x->rank)}, 2);
  const int in[] = {r->g, begin, satu_build_list(b, update->dim, x->rank)};
  const satu_new_node slice = {
      .id = SATU_OP_SLICE, .in = in, .in_count = 3, .out = update, .out_count = 1, .shaped = true};
  satu_give(r, 1, satu_build_node(b, &slice));
}
