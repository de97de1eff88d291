// SCATTER_ND and SPARSE_TO_DENSE: values placed by index into a new tensor.
#include "ops/layout/indices.h"

typedef struct {
  satu_type type;
  size_t elements;
  bool one_value; // SPARSE_TO_DENSE may put the same value everywhere.
  satu_tuples tuples;
} scatter_params;
SATU_RECORD(scatter_params, SATU_OF(satu_type, type), SATU_OF(size_t, elements), SATU_OF(bool, one_value),
            SATU_OF(satu_tuples, tuples));

static satu_status scatter_nd_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *updates = &op->in[1];
  satu_operand slices = {0};
  SATU_TRY(satu_expect_passed_on(updates, "the update", SATU_PLAIN, &op->out[0], err));
  SATU_TRY(satu_shape_from_values(&op->in[2], &op->out[0], err));
  SATU_TRY(satu_tuples_shape(&op->in[0], &op->out[0], &slices, err));
  op->family = (satu_family)updates->type;
  return satu_expect_shape(updates, "the update", slices.rank, slices.dim, err);
}

static satu_status scatter_nd_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *out = &op->out[0];
  SATU_NEW_PARAMS(scatter_params, p, op, 0, err);
  *p = (scatter_params){
      .type = out->type, .elements = satu_elements(out), .one_value = false, .tuples = satu_tuples_of(&op->in[0], out)};
  return SATU_OK;
}

// Updates to one place add up. Integers wrap, and truth values combine by "or".
static void scatter_add(satu_type type, size_t count, const void *from, void *to) {
  const size_t size = satu_type_size(type);
  for (size_t i = 0; i < count; i++) {
    if (type == SATU_FLOAT32) {
      ((float *)to)[i] += ((const float *)from)[i];
      continue;
    }
    const uint64_t a = (uint64_t)satu_read_integer(type, to, i), b = (uint64_t)satu_read_integer(type, from, i);
    const uint64_t sum = type == SATU_BOOL ? a | b : a + b;
    memcpy((uint8_t *)to + i * size, &sum, size);
  }
}

satu_status satu_scatter_nd_run(const void *params, const satu_buffers *io, satu_error *err) {
  const scatter_params *p = params;
  const size_t size = satu_type_size(p->type), span = p->tuples.span;
  memset(io->out[0], 0, p->elements * size);
  for (size_t i = 0; i < p->tuples.count; i++) {
    size_t first;
    SATU_TRY(satu_tuples_locate(&p->tuples, io->in[0], i, &first, err));
    scatter_add(p->type, span, (const uint8_t *)io->in[1] + i * span * size, (uint8_t *)io->out[0] + first * size);
  }
  return SATU_OK;
}

static size_t sparse_to_dense_count(const satu_operand *indices) {
  return indices->rank == 0 ? 1 : (size_t)indices->dim[0];
}

// The indices are one row per value, or for a vector output, a vector or a scalar.
static satu_status sparse_to_dense_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *indices = &op->in[0], *values = &op->in[2], *fallback = &op->in[3];
  satu_operand *out = &op->out[0];
  SATU_TRY(satu_expect_types(indices, "the indices", SATU_INDICES, err));
  SATU_TRY(satu_expect_rank(indices, "the index tensor", 0, 2, err));
  SATU_TRY(satu_expect_passed_on(values, "the value list", SATU_PLAIN, out, err));
  SATU_TRY(satu_expect_rank(values, "the value list", 0, 1, err));
  if (values->rank == 1) SATU_TRY(satu_expect_elements(values, "the value list", sparse_to_dense_count(indices), err));
  SATU_TRY(satu_expect_passed_on(fallback, "the default value", SATU_PLAIN, out, err));
  SATU_TRY(satu_expect_elements(fallback, "the default value", 1, err));
  SATU_TRY(satu_shape_from_values(&op->in[1], out, err));
  SATU_REQUIRE((indices->rank == 2 ? indices->dim[1] : 1) == out->rank, err,
               "indices of shape %s do not address the output %s", satu_shape_text(indices).text,
               satu_shape_text(out).text);
  op->family = (satu_family)out->type;
  return SATU_OK;
}

static satu_status sparse_to_dense_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *indices = &op->in[0], *out = &op->out[0];
  SATU_NEW_PARAMS(scatter_params, p, op, 0, err);
  *p = (scatter_params){.type = out->type,
                        .elements = satu_elements(out),
                        .one_value = op->in[2].rank == 0,
                        .tuples = satu_tuples_into(out, indices->type, sparse_to_dense_count(indices), out->rank)};
  return SATU_OK;
}

satu_status satu_sparse_to_dense_run(const void *params, const satu_buffers *io, satu_error *err) {
  const scatter_params *p = params;
  const size_t size = satu_type_size(p->type);
  satu_fill_elements(io->out[0], p->elements, io->in[3], size);
  for (size_t i = 0; i < p->tuples.count; i++) {
    size_t at;
    SATU_TRY(satu_tuples_locate(&p->tuples, io->in[0], i, &at, err));
    memcpy((uint8_t *)io->out[0] + at * size, (const uint8_t *)io->in[2] + (p->one_value ? 0 : i * size), size);
  }
  return SATU_OK;
}

const satu_op_methods satu_scatter_nd = {.infer = scatter_nd_infer, .prepare = scatter_nd_prepare};
const satu_op_methods satu_sparse_to_dense = {.infer = sparse_to_dense_infer, .prepare = sparse_to_dense_prepare};
