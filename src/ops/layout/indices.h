// Indices that arrive as data, and so are checked in the run.
#ifndef SATU_OPS_LAYOUT_INDICES_H
#define SATU_OPS_LAYOUT_INDICES_H

#include "ops/layout/elements.h"

// Element `at` of an array of one of the SATU_INDICES types, as a position on an axis of `size`.
static inline satu_status satu_read_index(satu_type type, const void *indices, size_t at, size_t size, size_t *index,
                                          satu_error *err) {
  const int64_t value = type == SATU_INT32 ? satu_read_i32(indices, at) : satu_read_integer(type, indices, at);
  if (value < 0 || value >= (int64_t)size)
    return satu_fail(err, SATU_BAD_DATA, "index %lld is out of range for an axis of size %zu", (long long)value, size);
  *index = (size_t)value;
  return SATU_OK;
}

// `count` tuples of `depth` indices. Each names a slice of `span` elements by the leading axes of a tensor.
typedef struct {
  satu_type type;
  size_t count, depth, span;
  size_t dim[SATU_MAX_RANK];
} satu_tuples;
SATU_RECORD(satu_tuples, SATU_OF(satu_type, type), SATU_OF(size_t, count, depth, span, dim));

static inline satu_tuples satu_tuples_into(const satu_operand *x, satu_type type, size_t count, int depth) {
  satu_tuples tuples = {
      .type = type, .count = count, .depth = (size_t)depth, .span = satu_dims_product(x, depth, x->rank), .dim = {0}};
  for (int i = 0; i < depth; i++) tuples.dim[i] = (size_t)x->dim[i];
  return tuples;
}

// Finds the first element of a tuple's slice.
static inline satu_status satu_tuples_locate(const satu_tuples *tuples, const void *indices, size_t tuple,
                                             size_t *first, satu_error *err) {
  size_t slice = 0;
  for (size_t i = 0; i < tuples->depth; i++) {
    size_t index;
    SATU_TRY(satu_read_index(tuples->type, indices, tuple * tuples->depth + i, tuples->dim[i], &index, err));
    slice = slice * tuples->dim[i] + index;
  }
  *first = slice * tuples->span;
  return SATU_OK;
}

// Gives `slices` the shape of all that the tuples on the last axis of `indices` name in `x`.
static inline satu_status satu_tuples_shape(const satu_operand *indices, const satu_operand *x, satu_operand *slices,
                                            satu_error *err) {
  SATU_TRY(satu_expect_types(indices, "the indices", SATU_INDICES, err));
  SATU_TRY(satu_expect_rank(indices, "the index tensor", 1, SATU_MAX_RANK, err));
  SATU_REQUIRE(satu_last_dim(indices) <= x->rank, err, "tuples of %lld indices are too long for shape %s",
               (long long)satu_last_dim(indices), satu_shape_text(x).text);
  int64_t dims[2 * SATU_MAX_RANK] = {0};
  int rank = 0;
  for (int i = 0; i + 1 < indices->rank; i++) dims[rank++] = indices->dim[i];
  for (int i = (int)satu_last_dim(indices); i < x->rank; i++) dims[rank++] = x->dim[i];
  return satu_set_shape(slices, rank, dims, err);
}

static inline satu_tuples satu_tuples_of(const satu_operand *indices, const satu_operand *x) {
  return satu_tuples_into(x, indices->type, satu_dims_product(indices, 0, indices->rank - 1),
                          (int)satu_last_dim(indices));
}

#endif
