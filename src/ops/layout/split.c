// SPLIT, SPLIT_V and UNPACK.
#include "ops/layout/split.h"

#include "ops/describe.h"
#include "ops/layout/strided.h"

static const satu_option split_fields[] = {SATU_IMPLIED(OUTPUT_COUNT, 0, "num_splits")};
static const satu_options_layout split_layout = SATU_LAYOUT(table, satu_split_options, split_fields, NULL);

static const satu_option unpack_fields[] = {
    SATU_IMPLIED(OUTPUT_COUNT, 0, "num"),
    SATU_FIELD(satu_split_options, axis, INT32, 1, "axis"),
};
static const satu_options_layout unpack_layout = SATU_LAYOUT(table, satu_split_options, unpack_fields, NULL);

static int split_source(const satu_op_view *op) { return op->op->id == SATU_OP_SPLIT; }

static satu_status split_axis(const satu_op_view *op, int *axis, satu_error *err) {
  const int rank = op->in[split_source(op)].rank;
  if (op->op->id == SATU_OP_UNPACK)
    return satu_resolve_axis(((const satu_split_options *)op->options)->axis, rank, axis, err);
  return satu_read_axis(&op->in[op->op->id == SATU_OP_SPLIT ? 0 : 2], rank, axis, err);
}

static satu_strided split_part_plan(satu_type type, size_t rows, size_t span, size_t offset, size_t part_span) {
  satu_strided plan = satu_strided_start(type);
  satu_strided_add_dense(&plan, part_span, 1);
  satu_strided_add_dense(&plan, rows, (ptrdiff_t)span);
  satu_strided_skip(&plan, (ptrdiff_t)offset, 0);
  return plan;
}

// Checks the outputs' types and sizes their strings, once they have their shapes.
static satu_status split_finish(satu_op_view *op, int axis, satu_error *err) {
  const satu_operand *x = &op->in[split_source(op)];
  const size_t rows = satu_dims_product(x, 0, axis), span = satu_dims_product(x, axis, x->rank);
  op->family = (satu_family)x->type;
  size_t offset = 0;
  for (satu_operand *out = op->out; out < op->out + op->out_count; out++) {
    SATU_TRY(satu_expect_passed_on(x, "the input", SATU_MOVABLE, out, err));
    const size_t part_span = satu_dims_product(out, axis, out->rank);
    const satu_strided plan = split_part_plan(x->type, rows, span, offset, part_span);
    SATU_TRY(satu_strided_measure(&plan, x, out, err));
    offset += part_span;
  }
  return SATU_OK;
}

static void split_shape_part(const satu_operand *x, int axis, int64_t size, satu_operand *out) {
  satu_copy_shape(out, x);
  out->dim[axis] = size;
}

static satu_status split_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[1];
  int axis;
  SATU_TRY(split_axis(op, &axis, err));
  SATU_REQUIRE(x->dim[axis] % op->out_count == 0, err, "axis %d of %s does not split into %d equal parts", axis,
               satu_shape_text(x).text, op->out_count);
  for (int i = 0; i < op->out_count; i++) split_shape_part(x, axis, x->dim[axis] / op->out_count, &op->out[i]);
  return split_finish(op, axis, err);
}

// One size may be -1, for all that the others leave.
static satu_status split_v_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0], *sizes = &op->in[1];
  int axis, open = -1;
  SATU_TRY(split_axis(op, &axis, err));
  SATU_TRY(satu_expect_list(sizes, "the size list", (size_t)op->out_count, err));
  int64_t total = 0;
  for (int i = 0; i < op->out_count; i++) {
    const int64_t size = satu_integer_at(sizes, (size_t)i);
    SATU_REQUIRE(size >= 0 || (size == -1 && open < 0), err, "part %d has the negative size %lld", i, (long long)size);
    if (size == -1) open = i;
    total = satu_add_saturated(total, satu_max(size, 0));
  }
  SATU_REQUIRE(total == x->dim[axis] || (total < x->dim[axis] && open >= 0), err,
               "the sizes add up to %lld, which does not fit axis %d of %s", (long long)total, axis,
               satu_shape_text(x).text);
  for (int i = 0; i < op->out_count; i++)
    split_shape_part(x, axis, i == open ? x->dim[axis] - total : satu_integer_at(sizes, (size_t)i), &op->out[i]);
  return split_finish(op, axis, err);
}

static satu_status unpack_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  int axis;
  SATU_TRY(split_axis(op, &axis, err));
  SATU_REQUIRE(x->dim[axis] == op->out_count, err, "axis %d of %s does not match the %d outputs", axis,
               satu_shape_text(x).text, op->out_count);
  int64_t dims[SATU_MAX_RANK] = {0};
  for (int i = 0; i + 1 < x->rank; i++) dims[i] = x->dim[i + (i >= axis)];
  for (int i = 0; i < op->out_count; i++) SATU_TRY(satu_set_shape(&op->out[i], x->rank - 1, dims, err));
  return split_finish(op, axis, err);
}

static satu_status split_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[split_source(op)];
  int axis;
  SATU_TRY(split_axis(op, &axis, err));
  SATU_NEW_PARAMS(satu_split_params, p, op, (size_t)op->out_count * sizeof(size_t), err);
  p->type = x->type;
  p->source = split_source(op);
  p->part_count = op->out_count;
  p->rows = satu_dims_product(x, 0, axis);
  p->span = satu_dims_product(x, axis, x->rank);
  for (int i = 0; i < op->out_count; i++) p->part_spans[i] = satu_dims_product(&op->out[i], axis, op->out[i].rank);
  if (op->out_count == 1 && !satu_is_packed(x->type)) op->view_of = p->source;
  return SATU_OK;
}

satu_status satu_split_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_split_params *p = params;
  size_t offset = 0;
  for (int i = 0; i < p->part_count; offset += p->part_spans[i++]) {
    const satu_strided plan = split_part_plan(p->type, p->rows, p->span, offset, p->part_spans[i]);
    satu_strided_copy(&plan, io->in[p->source], io->out[i]);
  }
  return SATU_OK;
}

satu_status satu_split_run_packed(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_split_params *p = params;
  size_t offset = 0;
  for (int i = 0; i < p->part_count; offset += p->part_spans[i++]) {
    const satu_strided plan = split_part_plan(p->type, p->rows, p->span, offset, p->part_spans[i]);
    satu_appender out = satu_appender_start(p->type, io->out[i], p->rows * p->part_spans[i]);
    satu_strided_append(&plan, io->in[p->source], &out);
  }
  return SATU_OK;
}

#if SATU_ON_HOST
static void split_describe(const satu_op_view *op, satu_description *description) {
  satu_describe(description, "outer", (double)((const satu_split_params *)op->params)->rows);
}
#endif

const satu_op_methods satu_split = {.options = &split_layout,
                                    .infer = split_infer,
                                    .prepare = split_prepare,
                                    SATU_ON_HOSTS(.describe = split_describe)};
const satu_op_methods satu_split_v = {.options = &split_layout,
                                      .infer = split_v_infer,
                                      .prepare = split_prepare,
                                      SATU_ON_HOSTS(.describe = split_describe)};
const satu_op_methods satu_unpack = {.options = &unpack_layout,
                                     .infer = unpack_infer,
                                     .prepare = split_prepare,
                                     SATU_ON_HOSTS(.describe = split_describe)};
