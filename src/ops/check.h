// Checks that many operators make in `infer`. `what` names the tensor in the message: "the input", "the filter".
#ifndef SATU_OPS_CHECK_H
#define SATU_OPS_CHECK_H

#include "ops/op.h"

// Fails with SATU_INVALID_MODEL and the message unless the condition holds.
#define SATU_REQUIRE(condition, err, ...)                                     \
  do {                                                                        \
    if (!(condition)) return satu_fail(err, SATU_INVALID_MODEL, __VA_ARGS__); \
  } while (0)

satu_status satu_expect_rank(const satu_operand *x, const char *what, int least, int most, satu_error *err);
satu_status satu_expect_elements(const satu_operand *x, const char *what, size_t count, satu_error *err);
satu_status satu_expect_shape(const satu_operand *x, const char *what, int rank, const int64_t *dims, satu_error *err);

// Fails with SATU_UNSUPPORTED unless the type is in the set.
satu_status satu_expect_types(const satu_operand *x, const char *what, uint32_t types, satu_error *err);

// One positive, finite scale, and a zero point inside the type's range.
satu_status satu_expect_quantized(const satu_operand *x, const char *what, satu_error *err);

// The same, or one of each for every position on `axis`.
satu_status satu_expect_quantized_along(const satu_operand *x, const char *what, int axis, satu_error *err);

// Whether a stored value means the same in both, to the 0.1% by which converters' rounding can part two scales. That
// is taken for granted if one has no scale, or if both have one per channel.
bool satu_quantized_alike(const satu_operand *a, const satu_operand *b);
satu_status satu_expect_quantized_alike(const satu_operand *x, const char *what, const satu_operand *out,
                                        satu_error *err);

// Turns an axis in [-rank, rank) into one in [0, rank).
satu_status satu_resolve_axis(int64_t axis, int rank, int *resolved, satu_error *err);

// Gives `out` the shape to which `a` and `b` broadcast. It may be one of them.
satu_status satu_broadcast_shape(const satu_operand *a, const satu_operand *b, satu_operand *out, satu_error *err);

// Gives `out` the shape listed in the integer vector `sizes`, whose data is known.
satu_status satu_shape_from_values(const satu_operand *sizes, satu_operand *out, satu_error *err);

#endif
