// A copy as nested loops around a contiguous run, with neighbouring axes merged.
//
// It is the parameters of every operator that only rearranges input 0: those whose row names satu_strided_run.
#ifndef SATU_OPS_LAYOUT_STRIDED_H
#define SATU_OPS_LAYOUT_STRIDED_H

#include "ops/layout/elements.h"

#define SATU_STRIDED_RANK (2 * SATU_MAX_RANK) // TILE makes two loops of each axis.

typedef struct {
  size_t count;       // At least 2.
  ptrdiff_t from, to; // The steps on each side. `from` may be zero or negative.
} satu_strided_axis;
SATU_RECORD(satu_strided_axis, SATU_OF(size_t, count), SATU_OF(ptrdiff_t, from, to));

// Offsets, steps and the run count bytes, or elements for the packed types.
typedef struct {
  satu_type type;
  int rank;
  size_t run;                                // 0 when there is nothing to copy.
  ptrdiff_t from, to;                        // Where the first run lies.
  satu_strided_axis axes[SATU_STRIDED_RANK]; // The innermost loop first.
} satu_strided;
SATU_RECORD(satu_strided, SATU_OF(satu_type, type), SATU_OF(int, rank), SATU_OF(size_t, run),
            SATU_OF(ptrdiff_t, from, to), SATU_OF(satu_strided_axis, axes));

// Building: start with one element, then add loops from the inside out. These take their arguments in elements.
satu_strided satu_strided_start(satu_type type);
void satu_strided_add(satu_strided *plan, size_t count, ptrdiff_t from, ptrdiff_t to);
void satu_strided_add_dense(satu_strided *plan, size_t count, ptrdiff_t from); // For an output without gaps.
void satu_strided_skip(satu_strided *plan, ptrdiff_t from, ptrdiff_t to);

// The number of elements between neighbours on an axis.
static inline ptrdiff_t satu_axis_step(const satu_operand *x, int axis) {
  return (ptrdiff_t)satu_dims_product(x, axis + 1, x->rank);
}

void satu_strided_copy(const satu_strided *plan, const void *from, void *to); // For the plain types.
void satu_strided_append(const satu_strided *plan, const void *from, satu_appender *to);

// Sizes `out`, if it holds strings, as the part of `x` that the plan selects.
satu_status satu_strided_measure(const satu_strided *plan, const satu_operand *x, satu_operand *out, satu_error *err);

// A rearrangement is one function, which checks the node, shapes output 0 and adds dense loops to a started plan.
typedef satu_status satu_rearrange_fn(satu_op_view *op, satu_strided *plan, satu_error *err);
satu_status satu_rearrange_infer(satu_op_view *op, satu_rearrange_fn *rearrange, satu_error *err);
satu_status satu_rearrange_prepare(satu_op_view *op, satu_rearrange_fn *rearrange, satu_error *err);
void satu_rearrange_describe(const satu_op_view *op, satu_description *description);

// Defines the methods satu_NAME from the function NAME_plan.
#define SATU_REARRANGEMENT(name, layout)                                       \
  static satu_status name##_infer(satu_op_view *op, satu_error *err) {         \
    return satu_rearrange_infer(op, name##_plan, err);                         \
  }                                                                            \
  static satu_status name##_prepare(satu_op_view *op, satu_error *err) {       \
    return satu_rearrange_prepare(op, name##_plan, err);                       \
  }                                                                            \
  SATU_DEFINED const satu_op_methods satu_##name = {.options = (layout),       \
                                                    .infer = name##_infer,     \
                                                    .prepare = name##_prepare, \
                                                    SATU_ON_HOSTS(.describe = satu_rearrange_describe)}

#endif
