#include "ops/check.h"

#include <float.h>

satu_status satu_expect_rank(const satu_operand *x, const char *what, int least, int most, satu_error *err) {
  if (x->rank >= least && x->rank <= most) return SATU_OK;
  return satu_fail(err, SATU_INVALID_MODEL, "%s has shape %s, but needs rank %s%d", what, satu_shape_text(x).text,
                   least == most     ? ""
                   : x->rank < least ? "at least "
                                     : "at most ",
                   x->rank < least ? least : most);
}

satu_status satu_expect_elements(const satu_operand *x, const char *what, size_t count, satu_error *err) {
  SATU_REQUIRE(satu_elements(x) == count, err, "%s has shape %s, but needs %zu element%s", what,
               satu_shape_text(x).text, count, count == 1 ? "" : "s");
  return SATU_OK;
}

satu_status satu_expect_shape(const satu_operand *x, const char *what, int rank, const int64_t *dims, satu_error *err) {
  satu_operand wanted = {0};
  SATU_TRY(satu_set_shape(&wanted, rank, dims, err));
  SATU_REQUIRE(satu_same_shape(x, &wanted), err, "%s has shape %s, but needs %s", what, satu_shape_text(x).text,
               satu_shape_text(&wanted).text);
  return SATU_OK;
}

satu_status satu_expect_types(const satu_operand *x, const char *what, uint32_t types, satu_error *err) {
  if (types & SATU_SET(x->type)) return SATU_OK;
  if (!satu_present(x)) return satu_fail(err, SATU_INVALID_MODEL, "%s is missing", what);
  return satu_fail(err, SATU_UNSUPPORTED, "%s cannot be %s here", what, satu_type_name(x->type));
}

satu_status satu_expect_quantized(const satu_operand *x, const char *what, satu_error *err) {
  return satu_expect_quantized_along(x, what, -1, err);
}

satu_status satu_expect_quantized_along(const satu_operand *x, const char *what, int axis, satu_error *err) {
  const satu_quant *quant = &x->quant;
  SATU_REQUIRE(quant->count > 0, err, "%s is %s, but has no scale", what, satu_type_name(x->type));
  if (quant->count > 1 && quant->axis != axis)
    return satu_fail(err, SATU_UNSUPPORTED, "%s cannot have a scale per position on axis %d", what, quant->axis);
  SATU_REQUIRE(quant->count == 1 || (axis < x->rank && x->dim[axis] == quant->count), err,
               "%s has %d scales on axis %d, but shape %s", what, quant->count, axis, satu_shape_text(x).text);
  const int64_t low = satu_type_min(x->type), high = satu_type_max(x->type);
  for (size_t i = 0; i < (size_t)quant->count; i++) {
    const float scale = satu_scale(x, i);
    const int32_t zero_point = satu_zero_point(x, i);
    SATU_REQUIRE(scale > 0 && scale <= FLT_MAX, err, "%s has the scale %g, which is not a positive number", what,
                 (double)scale);
    SATU_REQUIRE(zero_point >= low && zero_point <= high, err, "%s has the zero point %d, which is outside %s", what,
                 zero_point, satu_type_name(x->type));
  }
  return SATU_OK;
}

static bool check_channel_alike(const satu_operand *a, const satu_operand *b, size_t channel) {
  const float scale = satu_scale(a, channel), other = satu_scale(b, channel);
  if (scale == 0 || other == 0) return true; // Older converters write a scale of 0 for "not quantized".
  return __builtin_fabsf(scale - other) <= 1e-3F * other && satu_zero_point(a, channel) == satu_zero_point(b, channel);
}

// The first channel in which the two differ, or SIZE_MAX.
static size_t check_unlike_channel(const satu_operand *a, const satu_operand *b) {
  const bool stored = SATU_SET(a->type) & (SATU_I4 | SATU_U4 | SATU_I8 | SATU_U8 | SATU_I16);
  if (!stored || (a->quant.count > 1 && b->quant.count > 1)) return SIZE_MAX;
  for (size_t c = 0; c < (size_t)satu_max(a->quant.count, b->quant.count); c++)
    if (!check_channel_alike(a, b, c)) return c;
  return SIZE_MAX;
}

bool satu_quantized_alike(const satu_operand *a, const satu_operand *b) {
  return check_unlike_channel(a, b) == SIZE_MAX;
}

satu_status satu_expect_quantized_alike(const satu_operand *x, const char *what, const satu_operand *out,
                                        satu_error *err) {
  const size_t c = check_unlike_channel(x, out);
  if (c == SIZE_MAX) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "%s has scale %g and zero point %d, but needs the output's %g and %d", what,
                   (double)satu_scale(x, c), satu_zero_point(x, c), (double)satu_scale(out, c),
                   satu_zero_point(out, c));
}

satu_status satu_resolve_axis(int64_t axis, int rank, int *resolved, satu_error *err) {
  SATU_REQUIRE(axis >= -rank && axis < rank, err, "axis %lld is out of range for rank %d", (long long)axis, rank);
  *resolved = (int)(axis < 0 ? axis + rank : axis);
  return SATU_OK;
}

satu_status satu_broadcast_shape(const satu_operand *a, const satu_operand *b, satu_operand *out, satu_error *err) {
  const int rank = (int)satu_max(a->rank, b->rank);
  int64_t dims[SATU_MAX_RANK] = {0};
  for (int back = 1; back <= rank; back++) {
    const int64_t left = back <= a->rank ? a->dim[a->rank - back] : 1;
    const int64_t right = back <= b->rank ? b->dim[b->rank - back] : 1;
    SATU_REQUIRE(left == right || left == 1 || right == 1, err, "shapes %s and %s do not broadcast",
                 satu_shape_text(a).text, satu_shape_text(b).text);
    dims[rank - back] = left == 1 ? right : left;
  }
  return satu_set_shape(out, rank, dims, err);
}

satu_status satu_shape_from_values(const satu_operand *sizes, satu_operand *out, satu_error *err) {
  SATU_TRY(satu_expect_types(sizes, "the shape", SATU_I32 | SATU_I64, err));
  SATU_TRY(satu_expect_rank(sizes, "the shape", 0, 1, err));
  const size_t rank = satu_elements(sizes);
  int64_t dims[SATU_MAX_RANK] = {0};
  for (size_t i = 0; i < rank && i < SATU_MAX_RANK; i++) dims[i] = satu_integer_at(sizes, i);
  return satu_set_shape(out, (int)rank, dims, err);
}
