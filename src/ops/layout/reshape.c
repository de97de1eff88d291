// RESHAPE, SQUEEZE, EXPAND_DIMS and BITCAST: the same bytes under another shape or type.
#include "ops/layout/copy.h"
#include "ops/layout/elements.h"

typedef struct {
  satu_vector list; // RESHAPE's new shape, or the axes that SQUEEZE drops.
} reshape_options;

static const satu_option reshape_fields[] = {SATU_FIELD(reshape_options, list, INT32S, 0, "new_shape")};
static const satu_options_layout reshape_layout = SATU_LAYOUT(table, reshape_options, reshape_fields, NULL);

static const satu_option squeeze_fields[] = {SATU_FIELD(reshape_options, list, INT32S, 0, "squeeze_dims")};
static const satu_options_layout squeeze_layout = SATU_LAYOUT(table, reshape_options, squeeze_fields, NULL);

static satu_status reshape_set(satu_op_view *op, int rank, const int64_t *dims, satu_error *err) {
  SATU_TRY(satu_expect_passed_on(&op->in[0], "the input", SATU_MOVABLE, &op->out[0], err));
  op->out[0].string_bytes = op->in[0].string_bytes;
  return satu_set_shape(&op->out[0], rank, dims, err);
}

// The wanted shape is a vector input, or else the option, or else the output's shape in the file.
static size_t reshape_wanted(const satu_op_view *op, int64_t *dims) {
  const satu_operand *list = &op->in[1];
  const satu_vector *option = &((const reshape_options *)op->options)->list;
  if (list->rank == 1 && (SATU_SET(list->type) & SATU_INDICES)) {
    for (size_t i = 0; i < satu_min_size(satu_elements(list), SATU_MAX_RANK); i++) dims[i] = satu_integer_at(list, i);
    return satu_elements(list);
  }
  if (option->count == 0) {
    memcpy(dims, op->out[0].dim, sizeof op->out[0].dim);
    return option->data && satu_elements(&op->in[0]) == 1 ? 0 : (size_t)op->out[0].rank;
  }
  for (size_t i = 0; i < satu_min_size(option->count, SATU_MAX_RANK); i++) dims[i] = satu_read_i32(option->data, i);
  const bool old_scalar = option->count == 1 && dims[0] == 0 && satu_elements(&op->in[0]) == 1;
  return old_scalar ? 0 : option->count;
}

static size_t reshape_nonzero_product(const satu_operand *x) {
  size_t product = 1;
  for (int i = 0; i < x->rank; i++) product *= satu_max_size((size_t)x->dim[i], 1);
  return product;
}

// The size that -1 stands for, given the wanted shape with 1 in its place. Zeros on both sides cancel.
static int64_t reshape_open_size(const satu_operand *x, const satu_operand *rest) {
  if (satu_elements(x) == 0 && satu_elements(rest) > 0) return 0;
  return (int64_t)(reshape_nonzero_product(x) / reshape_nonzero_product(rest));
}

static satu_status reshape_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0], *out = &op->out[0];
  int64_t dims[SATU_MAX_RANK] = {0};
  const int rank = (int)satu_min_size(reshape_wanted(op, dims), INT32_MAX);
  int open = -1;
  for (int i = 0; i < rank && i < SATU_MAX_RANK; i++) {
    if (dims[i] != -1) continue;
    SATU_REQUIRE(open < 0, err, "the new shape has -1 on both axis %d and axis %d", open, i);
    open = i;
    dims[i] = 1;
  }
  SATU_TRY(reshape_set(op, rank, dims, err));
  if (open >= 0) {
    const size_t rest = satu_elements(out);
    dims[open] = reshape_open_size(x, out);
    SATU_REQUIRE(
        rest * (size_t)dims[open] == satu_elements(x), err,
        "the input %s has %zu elements, which is no multiple of the %zu that the new shape has besides its -1; "
        "if an input was resized, the old size is baked into the model",
        satu_shape_text(x).text, satu_elements(x), rest);
    return reshape_set(op, rank, dims, err);
  }
  SATU_REQUIRE(satu_elements(out) == satu_elements(x), err,
               "the input %s has %zu elements, but the new shape %s has %zu; if an input was resized, the old size is "
               "baked into the model",
               satu_shape_text(x).text, satu_elements(x), satu_shape_text(out).text, satu_elements(out));
  return SATU_OK;
}

static satu_status squeeze_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  const satu_vector *axes = &((const reshape_options *)op->options)->list;
  unsigned chosen = axes->count == 0 ? ~0U : 0;
  for (size_t i = 0; i < axes->count; i++) {
    int axis;
    SATU_TRY(satu_resolve_axis(satu_read_i32(axes->data, i), x->rank, &axis, err));
    SATU_REQUIRE(x->dim[axis] == 1, err, "axis %d of %s does not have size 1", axis, satu_shape_text(x).text);
    chosen |= 1U << axis;
  }
  int64_t dims[SATU_MAX_RANK] = {0};
  int rank = 0;
  for (int i = 0; i < x->rank; i++)
    if (x->dim[i] != 1 || !(chosen >> i & 1)) dims[rank++] = x->dim[i];
  return reshape_set(op, rank, dims, err);
}

static satu_status expand_dims_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  int axis;
  SATU_TRY(satu_read_axis(&op->in[1], x->rank + 1, &axis, err));
  int64_t dims[SATU_MAX_RANK + 1] = {0};
  for (int i = 0; i <= x->rank; i++) dims[i] = i == axis ? 1 : x->dim[i - (i > axis)];
  return reshape_set(op, x->rank + 1, dims, err);
}

// A narrower type gains a last axis, and a wider one consumes it.
static satu_status bitcast_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  satu_operand *out = &op->out[0];
  SATU_TRY(satu_expect_types(x, "the input", SATU_PLAIN, err));
  SATU_TRY(satu_expect_types(out, "the output", x->type == SATU_BOOL ? SATU_PLAIN : SATU_PLAIN & ~SATU_B8, err));
  const int64_t from = (int64_t)satu_type_size(x->type), to = (int64_t)satu_type_size(out->type);
  SATU_REQUIRE(from >= to || (x->rank > 0 && satu_last_dim(x) == to / from), err,
               "the input has shape %s, but needs a last axis of %lld to turn %s into %s", satu_shape_text(x).text,
               (long long)(to / from), satu_type_name(x->type), satu_type_name(out->type));
  int64_t dims[SATU_MAX_RANK + 1] = {0};
  memcpy(dims, x->dim, sizeof x->dim);
  dims[x->rank] = from / to;
  return satu_set_shape(out, x->rank + (from > to) - (from < to), dims, err);
}

static size_t bitcast_alignment(satu_type type) {
  return satu_type_size(type) / (type == SATU_COMPLEX64 || type == SATU_COMPLEX128 ? 2 : 1);
}

static satu_status bitcast_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_copy_prepare(op, err));
  if (satu_type_size(op->out[0].type) > bitcast_alignment(op->in[0].type)) op->view_of = -1;
  return SATU_OK;
}

const satu_op_methods satu_reshape = {
    .options = &reshape_layout,
    .infer = reshape_infer,
    .prepare = satu_copy_prepare,
};
const satu_op_methods satu_squeeze = {
    .options = &squeeze_layout,
    .infer = squeeze_infer,
    .prepare = satu_copy_prepare,
};
const satu_op_methods satu_expand_dims = {.infer = expand_dims_infer, .prepare = satu_copy_prepare};
const satu_op_methods satu_bitcast = {.infer = bitcast_infer, .prepare = bitcast_prepare};
