// Sizes as values, and the operators that move elements, each with what is known of its result's sizes.
#include "files/onnx/formula.h"
#include "ops/elements.h"

static satu_operand onnx_list_of(int64_t length) {
  return (satu_operand){.type = SATU_INT32, .rank = 1, .dim = {length}};
}

onnx_value *satu_onnx_shape(onnx_reader *r, onnx_value *x) {
  if (x->shape && (x->shape->data || x->shape->home == r->frame)) return x->shape;
  int64_t dims[SATU_MAX_RANK] = {0};
  for (int i = 0; i < x->rank; i++) dims[i] = x->dim[i] == ONNX_OPEN ? ONNX_UNKNOWN : x->dim[i];
  onnx_value *known = satu_onnx_vector(r, SATU_INT32, dims, x->rank);
  onnx_value *shape = satu_onnx_elements(x) == ONNX_OPEN
                          ? satu_onnx_emit(r, SATU_OP_SHAPE, NULL, onnx_list_of(x->rank), ONNX_LIST(x))
                          : known;
  if (!satu_onnx_ok(r)) return shape;
  shape->partial = known->data;
  return x->shape = shape;
}

onnx_value *satu_onnx_sizes(onnx_reader *r, onnx_value *x, int begin, int end) {
  return satu_onnx_slice(r, satu_onnx_shape(r, x), 0, begin, end, 1);
}

onnx_value *satu_onnx_size(onnx_reader *r, onnx_value *x, int axis) {
  axis = satu_onnx_axis(r, axis, x->rank);
  return x->dim[axis] != ONNX_OPEN ? satu_onnx_index(r, x->dim[axis]) : satu_onnx_item(r, satu_onnx_shape(r, x), axis);
}

onnx_value *satu_onnx_product(onnx_reader *r, onnx_value *x, int begin, int end) {
  onnx_value *product = begin < end ? satu_onnx_size(r, x, begin) : satu_onnx_index(r, 1);
  for (int i = begin + 1; i < end; i++) product = satu_onnx_mul(r, product, satu_onnx_size(r, x, i));
  return product;
}

onnx_value *satu_onnx_join(onnx_reader *r, onnx_value *const *parts, int count) {
  onnx_value **lists = satu_onnx_take_list(r, (size_t)count + 1);
  for (int i = 0; lists && i < count; i++) lists[i] = satu_onnx_flatten(r, parts[i]);
  return count == 0 ? satu_onnx_vector(r, SATU_INT32, NULL, 0) : satu_onnx_concat(r, 0, lists, count);
}

onnx_value *satu_onnx_narrow(onnx_reader *r, onnx_value *x) {
  if (x->type != SATU_INT64) return satu_onnx_cast(r, x, SATU_INT32);
  bool fits = x->partial && !x->data;
  for (int64_t i = 0; fits && i < satu_onnx_elements(x); i++)
    fits = satu_onnx_known(x, i) == satu_saturate32(satu_onnx_known(x, i));
  // What is unknown in a list of sizes may yet be the "end" of a slice.
  onnx_value *narrow = satu_onnx_cast(
      r, satu_onnx_clamp(r, x, satu_onnx_number(r, x->type, -INT32_MAX), satu_onnx_number(r, x->type, INT32_MAX)),
      SATU_INT32);
  const void *partial = fits ? satu_onnx_cast(r, x, SATU_INT32)->partial : NULL;
  if (satu_onnx_ok(r) && partial) narrow->partial = partial;
  return narrow;
}

// ---- Reshapes ----

// The same elements under a shape of which at most one size is open, and no other is 0. NULL for any other shape.
static onnx_value *onnx_reshape_by_constant(onnx_reader *r, onnx_value *x, satu_operand to) {
  int open = 0;
  bool empty = false, same = to.rank == x->rank;
  for (int i = 0; i < to.rank; i++) {
    open += to.dim[i] == ONNX_OPEN;
    empty |= to.dim[i] == 0;
    same = same && to.dim[i] == x->dim[i];
  }
  if (open > !empty) return NULL;
  if (same) return x;
  if (x->data && open == 0) return satu_onnx_alias(r, x, to);
  return satu_onnx_emit(r, SATU_OP_RESHAPE, NULL, to, ONNX_LIST(x, satu_onnx_vector(r, SATU_INT32, to.dim, to.rank)));
}

onnx_value *satu_onnx_reshape(onnx_reader *r, onnx_value *x, onnx_value *shape) {
  satu_operand to = satu_onnx_like(x);
  to.rank = satu_onnx_length(r, shape);
  int open = 0, open_axis = 0;
  int64_t rest = 1;
  for (int i = 0; i < to.rank; i++) {
    const int64_t size = satu_onnx_known(shape, i);
    ONNX_REQUIRE(r, size == ONNX_UNKNOWN || size >= -1, "the new shape has the size %lld", (long long)size);
    to.dim[i] = size == ONNX_UNKNOWN ? ONNX_OPEN : size;
    open += size < 0;
    if (size < 0) open_axis = i;
    if (size >= 0) rest = satu_mul_saturated(rest, size);
  }
  const int64_t elements = satu_onnx_elements(x);
  if (elements != ONNX_OPEN && open == 1 && rest > 0) rest *= to.dim[open_axis] = elements / rest, open = 0;
  if (x->pixels && to.rank == 2 && x->dim[2] == 1 && satu_onnx_dim(x, -1) == 1 && x->rank <= 4)
    x = x->pixels; // A single pixel.
  ONNX_REQUIRE(r, elements == ONNX_OPEN || open > 0 || elements == rest, "%lld elements do not fill the new shape",
               (long long)elements);
  onnx_value *y = onnx_reshape_by_constant(r, x, to);
  return y ? y : satu_onnx_emit(r, SATU_OP_RESHAPE, NULL, to, ONNX_LIST(x, satu_onnx_cast(r, shape, SATU_INT32)));
}

onnx_value *satu_onnx_flatten(onnx_reader *r, onnx_value *x) {
  return satu_onnx_reshape(r, x, satu_onnx_vector(r, SATU_INT32, (int64_t[]){-1}, 1));
}
onnx_value *satu_onnx_single(onnx_reader *r, onnx_value *x) {
  return satu_onnx_reshape(r, x, satu_onnx_vector(r, SATU_INT32, NULL, 0));
}

onnx_value *satu_onnx_unsqueeze(onnx_reader *r, onnx_value *x, int axis) {
  if (x->rank == SATU_MAX_RANK) return satu_onnx_lack(r, "it needs a rank past the limit of %d", SATU_MAX_RANK);
  axis = satu_onnx_axis(r, axis, x->rank + 1);
  satu_operand to = satu_onnx_like(x);
  for (int i = to.rank++; i >= axis; i--) to.dim[i] = i == axis ? 1 : x->dim[i - 1];
  if (to.quant.count > 1 && to.quant.axis >= axis) to.quant.axis++;
  onnx_value *y = onnx_reshape_by_constant(r, x, to);
  return y ? y : satu_onnx_emit(r, SATU_OP_EXPAND_DIMS, NULL, to, ONNX_LIST(x, satu_onnx_index(r, axis)));
}

onnx_value *satu_onnx_squeeze(onnx_reader *r, onnx_value *x, int axis) {
  axis = satu_onnx_axis(r, axis, x->rank);
  ONNX_REQUIRE(r, x->dim[axis] == 1 || x->dim[axis] == ONNX_OPEN, "axis %d has the size %lld, and not 1", axis,
               (long long)x->dim[axis]);
  satu_operand to = satu_onnx_like(x);
  for (int i = axis; i + 1 < x->rank; i++) to.dim[i] = x->dim[i + 1];
  to.rank--;
  onnx_value *y = x->dim[axis] == 1 ? onnx_reshape_by_constant(r, x, to) : NULL;
  return y ? y : satu_onnx_emit(r, SATU_OP_SQUEEZE, ONNX_SET({"squeeze_dims", axis}), to, ONNX_LIST(x));
}

onnx_value *satu_onnx_trail(onnx_reader *r, onnx_value *x, int count) {
  for (int i = 0; i < count; i++) x = satu_onnx_unsqueeze(r, x, -1);
  return x;
}

// ---- Transposes ----

onnx_value *satu_onnx_transpose(onnx_reader *r, onnx_value *x, const int64_t *order) {
  if (!satu_onnx_ok(r)) return &r->nothing;
  int64_t axes[SATU_MAX_RANK] = {0};
  int8_t brief[SATU_MAX_RANK] = {0};
  bool moves = false;
  for (int i = 0; i < x->rank; i++) {
    brief[i] = (int8_t)(axes[i] = x->untransposed ? x->order[order[i]] : order[i]);
    moves |= axes[i] != i;
  }
  if (x->untransposed) x = x->untransposed;
  if (!moves) return x;
  // Weights stay quantized for as long as they can.
  if (x->fixed && x->scaled && satu_onnx_is_float(x))
    return satu_onnx_dress(r, satu_onnx_transpose(r, x->scaled, axes), x->type);
  onnx_value *y = x->transposed;
  if (y && (y->data || y->home == r->frame) && memcmp(y->order, brief, sizeof brief) == 0) return y;
  satu_operand to = satu_onnx_like(x);
  for (int i = 0; i < x->rank; i++) {
    to.dim[i] = x->dim[axes[i]];
    if (x->quant.count > 1 && axes[i] == x->quant.axis) to.quant.axis = i;
  }
  y = satu_onnx_emit(r, SATU_OP_TRANSPOSE, NULL, to, ONNX_LIST(x, satu_onnx_vector(r, SATU_INT32, axes, x->rank)));
  if (!satu_onnx_ok(r)) return y;
  memcpy(y->order, brief, sizeof brief);
  y->untransposed = x;
  return x->transposed = y;
}

onnx_value *satu_onnx_move(onnx_reader *r, onnx_value *x, int from, int to) {
  from = satu_onnx_axis(r, from, x->rank);
  to = satu_onnx_axis(r, to, x->rank);
  int64_t order[SATU_MAX_RANK] = {0};
  for (int i = 0, next = 0; i < x->rank; i++) {
    next += next == from;
    order[i] = i == to ? from : next++;
  }
  return satu_onnx_transpose(r, x, order);
}

// ---- Channels last ----

onnx_value *satu_onnx_pixels(onnx_reader *r, onnx_value *x) {
  if (x->pixels) return x->pixels;
  onnx_value *moved = satu_onnx_move(r, x, 1, -1);
  return x->rank == 3 ? satu_onnx_unsqueeze(r, moved, 1) : moved;
}

onnx_value *satu_onnx_planes(onnx_reader *r, onnx_value *pixels, int rank) {
  onnx_value *x = satu_onnx_move(r, rank == 3 ? satu_onnx_squeeze(r, pixels, 1) : pixels, -1, 1);
  if (satu_onnx_ok(r) && x->home == r->frame && pixels->home == r->frame && !x->fixed && !pixels->pixels &&
      x->index > pixels->index)
    x->pixels = pixels;
  return x;
}

int satu_onnx_pixel_axis(const onnx_value *x, int axis) {
  return axis == 0 ? 0 : axis == 1 ? x->pixels->rank - 1 : axis - 1 + (x->rank == 3);
}

onnx_value *satu_onnx_pixel_list(onnx_reader *r, const onnx_value *x, onnx_value *list, int64_t height) {
  int64_t picks[SATU_MAX_RANK] = {0, x->rank};
  for (int i = 0; i < x->rank; i++) picks[satu_onnx_pixel_axis(x, i)] = i;
  return satu_onnx_gather(r, satu_onnx_join(r, ONNX_LIST(list, satu_onnx_index(r, height))),
                          satu_onnx_vector(r, SATU_INT32, picks, x->pixels->rank), 0, 0);
}

// ---- Slices ----

static int64_t onnx_slice_length(int64_t size, int64_t begin, int64_t end, int64_t step) {
  if (size == ONNX_OPEN || begin == ONNX_UNKNOWN || end == ONNX_UNKNOWN || step == ONNX_UNKNOWN || step == 0)
    return ONNX_OPEN;
  const int64_t low = step > 0 ? 0 : -1;
  begin = satu_clamp(begin < 0 ? begin + size : begin, low, size + low);
  end = satu_clamp(end < 0 ? end + size : end, low, size + low);
  return satu_max((end - begin + step - (step > 0 ? 1 : -1)) / step, 0);
}

onnx_value *satu_onnx_strided(onnx_reader *r, onnx_value *x, onnx_value *begin, onnx_value *end, onnx_value *step) {
  satu_operand to = satu_onnx_like(x);
  bool whole = true;
  for (int i = 0; i < x->rank; i++) {
    const int64_t first = satu_onnx_known(begin, i), last = satu_onnx_known(end, i), stride = satu_onnx_known(step, i);
    to.dim[i] = onnx_slice_length(x->dim[i], first, last, stride);
    whole &= stride == 1 && (to.dim[i] == ONNX_OPEN ? first == 0 && last == ONNX_END : to.dim[i] == x->dim[i]);
  }
  if (whole) return x;
  if (!x->pixels) return satu_onnx_emit(r, SATU_OP_STRIDED_SLICE, NULL, to, ONNX_LIST(x, begin, end, step));
  begin = satu_onnx_pixel_list(r, x, begin, 0);
  end = satu_onnx_pixel_list(r, x, end, ONNX_END);
  return satu_onnx_planes(r, satu_onnx_strided(r, x->pixels, begin, end, satu_onnx_pixel_list(r, x, step, 1)), x->rank);
}

// A list with `number` at `axis`, and `others` elsewhere.
static onnx_value *onnx_list_with(onnx_reader *r, int rank, int axis, onnx_value *number, int64_t others) {
  int64_t list[SATU_MAX_RANK] = {0};
  for (int i = 0; i < rank; i++) list[i] = i == axis ? satu_onnx_known(number, 0) : others;
  if (number->data || !satu_onnx_ok(r)) return satu_onnx_vector(r, SATU_INT32, list, rank);
  return satu_onnx_join(r, ONNX_LIST(satu_onnx_vector(r, SATU_INT32, list, axis), number,
                                     satu_onnx_vector(r, SATU_INT32, list + axis + 1, rank - axis - 1)));
}

static onnx_value *onnx_slice_axis(onnx_reader *r, onnx_value *x, int axis, onnx_value *begin, onnx_value *end,
                                   int64_t step) {
  axis = satu_onnx_axis(r, axis, x->rank);
  onnx_value *begins = onnx_list_with(r, x->rank, axis, begin, 0),
             *ends = onnx_list_with(r, x->rank, axis, end, ONNX_END);
  return satu_onnx_strided(r, x, begins, ends, onnx_list_with(r, x->rank, axis, satu_onnx_index(r, step), 1));
}

onnx_value *satu_onnx_slice(onnx_reader *r, onnx_value *x, int axis, int64_t begin, int64_t end, int64_t step) {
  return onnx_slice_axis(r, x, axis, satu_onnx_index(r, satu_saturate32(begin)),
                         satu_onnx_index(r, satu_saturate32(end)), step);
}

onnx_value *satu_onnx_slice_by(onnx_reader *r, onnx_value *x, int axis, onnx_value *begin, onnx_value *end) {
  return onnx_slice_axis(r, x, axis, begin, end, 1);
}

onnx_value *satu_onnx_item(onnx_reader *r, onnx_value *x, int64_t index) {
  return satu_onnx_gather(r, x, satu_onnx_index(r, index), 0, 0);
}

// ---- The rest ----

onnx_value *satu_onnx_concat(onnx_reader *r, int axis, onnx_value *const *parts, int count) {
  ONNX_REQUIRE(r, parts && count > 0, "there is nothing to concatenate");
  onnx_value **kept = satu_onnx_take_list(r, (size_t)count);
  int kept_count = 0;
  for (int i = 0; kept && i < count; i++) // Exporters give an empty part any shape.
    if (satu_onnx_elements(parts[i]) != 0 || satu_onnx_dim(parts[i], axis) > 0) kept[kept_count++] = parts[i];
  if (kept_count <= 1) return kept_count == 1 ? kept[0] : parts[0];
  satu_operand to = satu_onnx_result(r, kept[0]);
  axis = satu_onnx_axis(r, axis, to.rank);
  const onnx_value *layered = NULL;
  for (int i = 0; i < kept_count; i++)
    if (kept[i]->pixels) layered = kept[i];
  for (int i = 1; i < kept_count; i++) {
    const onnx_value *part = kept[i];
    ONNX_REQUIRE(r, part->rank == to.rank && part->type == to.type, "the parts differ in rank or type");
    for (int k = 0; k < to.rank; k++)
      if (k == axis)
        to.dim[k] = to.dim[k] == ONNX_OPEN || part->dim[k] == ONNX_OPEN ? ONNX_OPEN : to.dim[k] + part->dim[k];
      else if (to.dim[k] == ONNX_OPEN)
        to.dim[k] = part->dim[k];
  }
  for (int i = 0; i < kept_count && layered; i++) kept[i] = satu_onnx_pixels(r, kept[i]);
  if (layered)
    return satu_onnx_planes(r, satu_onnx_concat(r, satu_onnx_pixel_axis(layered, axis), kept, kept_count), to.rank);
  for (int i = 0; i < kept_count && to.quant.count > 0; i++) kept[i] = satu_onnx_requantize(r, kept[i], to);
  return satu_onnx_emit(r, SATU_OP_CONCATENATION, ONNX_SET({"axis", axis}), to, kept, kept_count);
}

onnx_value *satu_onnx_gather(onnx_reader *r, onnx_value *x, onnx_value *indices, int axis, int batch_axes) {
  axis = satu_onnx_axis(r, axis, x->rank);
  if (!satu_onnx_ok(r)) return &r->nothing;
  satu_operand to = satu_onnx_like(x);
  to.rank = x->rank - 1 + indices->rank - batch_axes;
  for (int i = axis; i < to.rank && i < SATU_MAX_RANK; i++) {
    const int own = i - axis + batch_axes;
    to.dim[i] = own < indices->rank ? indices->dim[own] : x->dim[axis + 1 + own - indices->rank];
  }
  return satu_onnx_emit(r, SATU_OP_GATHER, ONNX_SET({"axis", axis}, {"batch_dims", batch_axes}), to,
                        ONNX_LIST(x, indices));
}

onnx_value *satu_onnx_pad(onnx_reader *r, onnx_value *x, satu_op_id id, onnx_value *pairs, onnx_value *fill) {
  satu_operand to = satu_onnx_like(x);
  bool pads = false;
  for (int64_t i = 0; i < x->rank; i++) {
    const int64_t before = satu_onnx_known(pairs, 2 * i), after = satu_onnx_known(pairs, 2 * i + 1);
    pads |= before != 0 || after != 0;
    to.dim[i] = x->dim[i] == ONNX_OPEN || before < 0 || after < 0 ? ONNX_OPEN : x->dim[i] + before + after;
  }
  if (!pads) return x;
  pairs = satu_onnx_reshape(r, pairs, satu_onnx_vector(r, SATU_INT32, (int64_t[]){x->rank, 2}, 2));
  return satu_onnx_emit(r, id, NULL, to, (onnx_value *[]){x, pairs, fill}, fill ? 3 : 2);
}

static satu_operand onnx_shaped_by(onnx_reader *r, const onnx_value *x, const onnx_value *shape) {
  satu_operand to = satu_onnx_like(x);
  to.rank = satu_onnx_length(r, shape);
  for (int i = 0; i < to.rank; i++) to.dim[i] = satu_max(satu_onnx_known(shape, i), ONNX_OPEN);
  return to;
}

onnx_value *satu_onnx_broadcast(onnx_reader *r, onnx_value *x, onnx_value *shape) {
  const satu_operand to = onnx_shaped_by(r, x, shape), from = satu_onnx_like(x);
  if (satu_onnx_elements(x) != ONNX_OPEN && satu_same_shape(&from, &to)) return x;
  return satu_onnx_emit(r, SATU_OP_BROADCAST_TO, NULL, to, ONNX_LIST(x, shape));
}

onnx_value *satu_onnx_fill(onnx_reader *r, onnx_value *shape, onnx_value *scalar) {
  return satu_onnx_emit(r, SATU_OP_FILL, NULL, onnx_shaped_by(r, scalar, shape), ONNX_LIST(shape, scalar));
}

onnx_value *satu_onnx_range(onnx_reader *r, onnx_value *count) {
  return satu_onnx_emit(r, SATU_OP_RANGE, NULL, onnx_list_of(satu_max(satu_onnx_known(count, 0), ONNX_OPEN)),
                        ONNX_LIST(satu_onnx_index(r, 0), count, satu_onnx_index(r, 1)));
}
