// SLICE, STRIDED_SLICE and REVERSE_V2: evenly spaced positions on each axis.
#include "ops/layout/strided.h"

typedef struct {
  int64_t first, count, stride;
} slice_range;

static slice_range slice_whole(int64_t size) { return (slice_range){.first = 0, .count = size, .stride = 1}; }

static void slice_add_ranges(const satu_operand *x, const slice_range *ranges, satu_strided *plan) {
  for (int i = x->rank - 1; i >= 0; i--) {
    const ptrdiff_t step = satu_axis_step(x, i), stride = ranges[i].count > 1 ? (ptrdiff_t)ranges[i].stride : 1;
    satu_strided_skip(plan, (ptrdiff_t)ranges[i].first * step, 0);
    satu_strided_add_dense(plan, (size_t)ranges[i].count, stride * step);
  }
}

static satu_status slice_plan(satu_op_view *op, satu_strided *plan, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_TRY(satu_expect_list(&op->in[1], "the begin list", (size_t)x->rank, err));
  SATU_TRY(satu_expect_list(&op->in[2], "the size list", (size_t)x->rank, err));
  slice_range ranges[SATU_MAX_RANK] = {{0}};
  int64_t dims[SATU_MAX_RANK] = {0};
  for (int i = 0; i < x->rank; i++) {
    const int64_t begin = satu_integer_at(&op->in[1], (size_t)i), size = satu_integer_at(&op->in[2], (size_t)i);
    SATU_REQUIRE(begin >= 0 && begin <= x->dim[i] && size >= -1 && size <= x->dim[i] - begin, err,
                 "begin %lld and size %lld do not fit axis %d of %s", (long long)begin, (long long)size, i,
                 satu_shape_text(x).text);
    dims[i] = size == -1 ? x->dim[i] - begin : size;
    ranges[i] = (slice_range){.first = begin, .count = dims[i], .stride = 1};
  }
  slice_add_ranges(x, ranges, plan);
  return satu_set_shape(&op->out[0], x->rank, dims, err);
}

// Bit i of a mask belongs to entry i of the begin, end and stride lists.
typedef struct {
  uint32_t begin, end, ellipsis, new_axis, shrink;
  bool end_is_offset;
} strided_slice_options;

enum { STRIDED_SLICE_MAX_ENTRIES = 2 * SATU_MAX_RANK + 1 }; // Every axis dropped, as many added, and an ellipsis.

static const satu_option strided_slice_fields[] = {
    SATU_FIELD(strided_slice_options, begin, INT32, 0, "begin_mask"),
    SATU_FIELD(strided_slice_options, end, INT32, 1, "end_mask"),
    SATU_FIELD(strided_slice_options, ellipsis, INT32, 2, "ellipsis_mask"),
    SATU_FIELD(strided_slice_options, new_axis, INT32, 3, "new_axis_mask"),
    SATU_FIELD(strided_slice_options, shrink, INT32, 4, "shrink_axis_mask"),
    SATU_FIELD(strided_slice_options, end_is_offset, BOOL, 5, "offset"),
};
static const satu_options_layout strided_slice_layout =
    SATU_LAYOUT(table, strided_slice_options, strided_slice_fields, NULL);

// Python's slice rules, for one entry and an axis of `size` positions.
static satu_status strided_slice_range(const satu_op_view *op, size_t entry, int64_t size, slice_range *range,
                                       satu_error *err) {
  const strided_slice_options *o = op->options;
  const int64_t given = satu_integer_at(&op->in[1], entry);
  const int64_t stride = satu_clamp(satu_integer_at(&op->in[3], entry), -INT32_MAX, INT32_MAX);
  SATU_REQUIRE(stride != 0, err, "entry %zu has stride 0", entry);
  const int64_t low = stride > 0 ? 0 : -1, high = size + low;
  int64_t begin = given < 0 ? given + size : given;
  if (o->begin >> entry & 1) begin = stride > 0 ? low : high;
  if (o->shrink >> entry & 1) {
    SATU_REQUIRE(begin >= 0 && begin < size, err, "index %lld is out of range for an axis of size %lld",
                 (long long)given, (long long)size);
    *range = (slice_range){.first = begin, .count = 1, .stride = 1};
    return SATU_OK;
  }
  begin = satu_clamp(begin, low, high);
  int64_t end = satu_integer_at(&op->in[2], entry);
  end = satu_add_saturated(end, o->end_is_offset ? begin : end < 0 ? size : 0);
  if (o->end >> entry & 1) end = stride > 0 ? high : low;
  end = satu_clamp(end, low, high);
  *range = (slice_range){
      .first = begin, .count = satu_max((end - begin + stride - (stride > 0 ? 1 : -1)) / stride, 0), .stride = stride};
  return SATU_OK;
}

// Finds the entry of the ellipsis, which follows the last one if none is given, and the number of axes that it covers.
static satu_status strided_slice_find_ellipsis(const satu_op_view *op, size_t entries, size_t *entry, int *covered,
                                               satu_error *err) {
  const strided_slice_options *o = op->options;
  *entry = entries;
  *covered = op->in[0].rank;
  for (size_t i = 0; i < entries; i++) {
    if (o->ellipsis >> i & 1) {
      SATU_REQUIRE(*entry == entries, err, "entries %zu and %zu are both an ellipsis", *entry, i);
      *entry = i;
    } else if (!(o->new_axis >> i & 1)) {
      --*covered;
    }
  }
  SATU_REQUIRE(*covered >= 0, err, "%d axes are sliced, but the input has shape %s", op->in[0].rank - *covered,
               satu_shape_text(&op->in[0]).text);
  return SATU_OK;
}

static satu_status strided_slice_plan(satu_op_view *op, satu_strided *plan, satu_error *err) {
  const strided_slice_options *o = op->options;
  const satu_operand *x = &op->in[0];
  const size_t entries = satu_elements(&op->in[1]);
  SATU_TRY(satu_expect_list(&op->in[1], "the begin list", entries, err));
  SATU_TRY(satu_expect_list(&op->in[2], "the end list", entries, err));
  SATU_TRY(satu_expect_list(&op->in[3], "the stride list", entries, err));
  SATU_REQUIRE(entries <= STRIDED_SLICE_MAX_ENTRIES, err, "%zu entries are too many for a slice", entries);
  size_t ellipsis;
  int covered;
  SATU_TRY(strided_slice_find_ellipsis(op, entries, &ellipsis, &covered, err));

  slice_range ranges[SATU_MAX_RANK] = {{0}};
  int64_t dims[STRIDED_SLICE_MAX_ENTRIES + SATU_MAX_RANK] = {0};
  int axis = 0, rank = 0;
  for (size_t i = 0; i < satu_max_size(entries, ellipsis + 1); i++) {
    if (i == ellipsis) {
      for (const int end = axis + covered; axis < end; axis++) {
        ranges[axis] = slice_whole(x->dim[axis]);
        dims[rank++] = x->dim[axis];
      }
    } else if (o->new_axis >> i & 1) {
      dims[rank++] = 1;
    } else {
      SATU_TRY(strided_slice_range(op, i, x->dim[axis], &ranges[axis], err));
      if (!(o->shrink >> i & 1)) dims[rank++] = ranges[axis].count;
      axis++;
    }
  }
  slice_add_ranges(x, ranges, plan);
  return satu_set_shape(&op->out[0], rank, dims, err);
}

static satu_status reverse_plan(satu_op_view *op, satu_strided *plan, satu_error *err) {
  const satu_operand *x = &op->in[0], *axes = &op->in[1];
  SATU_TRY(satu_expect_list(axes, "the axis list", satu_elements(axes), err));
  slice_range ranges[SATU_MAX_RANK] = {{0}};
  for (int i = 0; i < x->rank; i++) ranges[i] = slice_whole(x->dim[i]);
  for (size_t i = 0; i < satu_elements(axes); i++) {
    int axis;
    SATU_TRY(satu_resolve_axis(satu_integer_at(axes, i), x->rank, &axis, err));
    SATU_REQUIRE(ranges[axis].stride > 0, err, "axis %d is listed twice", axis);
    ranges[axis] = (slice_range){.first = x->dim[axis] - 1, .count = x->dim[axis], .stride = -1};
  }
  slice_add_ranges(x, ranges, plan);
  satu_copy_shape(&op->out[0], x);
  return SATU_OK;
}

SATU_REARRANGEMENT(slice, NULL);
SATU_REARRANGEMENT(strided_slice, &strided_slice_layout);
SATU_REARRANGEMENT(reverse, NULL);
