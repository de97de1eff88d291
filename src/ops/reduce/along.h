// For operators that work along the one axis that input 1 names.
#ifndef SATU_OPS_REDUCE_ALONG_H
#define SATU_OPS_REDUCE_ALONG_H

#include "ops/check.h"

// Input 0 is [outer, length, inner].
typedef struct {
  size_t outer, length, inner;
  int axis;
} satu_along;
SATU_RECORD(satu_along, SATU_OF(size_t, outer, length, inner), SATU_OF(int, axis));

typedef struct {
  satu_along along;
  satu_type type, out_type;
  bool smallest;
} satu_arg_max_params;
SATU_RECORD(satu_arg_max_params, SATU_OF(satu_along, along), SATU_OF(satu_type, type, out_type),
            SATU_OF(bool, smallest));

typedef struct {
  bool exclusive, reverse;
} satu_cumsum_options;
SATU_RECORD(satu_cumsum_options, SATU_OF(bool, exclusive, reverse));

typedef struct {
  satu_along along;
  satu_type type;
  satu_cumsum_options options;
} satu_cumsum_params;
SATU_RECORD(satu_cumsum_params, SATU_OF(satu_along, along), SATU_OF(satu_type, type),
            SATU_OF(satu_cumsum_options, options));

static inline satu_status satu_along_axis(const satu_op_view *op, satu_along *along, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_TRY(satu_expect_types(&op->in[1], "the axis", SATU_I32 | SATU_I64, err));
  SATU_TRY(satu_expect_elements(&op->in[1], "the axis", 1, err));
  SATU_TRY(satu_resolve_axis(satu_integer_at(&op->in[1], 0), x->rank, &along->axis, err));
  along->outer = satu_dims_product(x, 0, along->axis);
  along->length = (size_t)x->dim[along->axis];
  along->inner = satu_dims_product(x, along->axis + 1, x->rank);
  return SATU_OK;
}

#endif
