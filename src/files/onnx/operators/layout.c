// Constants, shapes, and the operators that rearrange a tensor. Lists of axes and sizes may be known only in a run.
#include "files/onnx/formula.h"

enum { VALUE_INT = 3, VALUE_TENSOR = 5, VALUE_FLOATS = 7 };

// ---- Making tensors ----

onnx_value *satu_onnx_read_constant(onnx_reader *r, onnx_node *n) {
  if (satu_onnx_has(r, n, "value")) return satu_onnx_tensor(r, satu_onnx_message(r, n, "value", VALUE_TENSOR));
  if (satu_onnx_has(r, n, "value_float"))
    return satu_onnx_number(r, SATU_FLOAT32, satu_onnx_float(r, n, "value_float", 0));
  if (satu_onnx_has(r, n, "value_int")) {
    const int64_t number = (int64_t)satu_onnx_field(r, satu_onnx_attribute(r, n, "value_int"), VALUE_INT).value;
    return satu_onnx_single(r, satu_onnx_vector(r, SATU_INT64, &number, 1));
  }
  if (satu_onnx_has(r, n, "value_ints")) return satu_onnx_list(r, n, "value_ints", 0);
  if (satu_onnx_has(r, n, "value_floats")) return satu_onnx_floats(r, n, "value_floats");
  return satu_onnx_lack(r, "strings and sparse constants are not implemented");
}

onnx_value *satu_onnx_floats(onnx_reader *r, const onnx_node *n, const char *name) {
  const onnx_integers bits = satu_onnx_numbers(r, satu_onnx_attribute(r, n, name), VALUE_FLOATS, sizeof(float));
  uint32_t *data = satu_build_take(&r->b, (size_t)bits.count + 1, sizeof *data);
  for (int i = 0; data && i < bits.count; i++) data[i] = (uint32_t)bits.at[i];
  return satu_onnx_value(r, (satu_operand){.type = SATU_FLOAT32, .rank = 1, .dim = {bits.count}, .data = data});
}

onnx_value *satu_onnx_list(onnx_reader *r, const onnx_node *n, const char *name, int input) {
  if (n->in[input]) return n->in[input];
  if (!satu_onnx_has(r, n, name)) return NULL;
  const onnx_integers list = satu_onnx_ints(r, n, name);
  return satu_onnx_vector(r, SATU_INT64, list.at, list.count);
}

onnx_value *satu_onnx_read_constant_of_shape(onnx_reader *r, onnx_node *n) {
  onnx_value *value = satu_onnx_has(r, n, "value") ? satu_onnx_tensor(r, satu_onnx_message(r, n, "value", VALUE_TENSOR))
                                                   : satu_onnx_number(r, SATU_FLOAT32, 0);
  onnx_value *y = satu_onnx_fill(r, satu_onnx_cast(r, n->in[0], SATU_INT32), satu_onnx_single(r, value));
  y->half = value->half;
  return y;
}

onnx_value *satu_onnx_read_range(onnx_reader *r, onnx_node *n) {
  onnx_value *start = satu_onnx_single(r, n->in[0]), *limit = satu_onnx_single(r, n->in[1]),
             *step = satu_onnx_single(r, n->in[2]);
  satu_onnx_ignore(r, n, "stash_type");
  // RANGE refuses a limit that lies behind the start, where ONNX gives nothing.
  onnx_value *ahead = satu_onnx_select(r, satu_onnx_with(r, SATU_OP_GREATER, step, 0),
                                       satu_onnx_binary(r, SATU_OP_MAXIMUM, start, limit),
                                       satu_onnx_binary(r, SATU_OP_MINIMUM, start, limit));
  satu_operand to = {.type = start->type, .rank = 1, .dim = {ONNX_OPEN}};
  const int64_t first = satu_onnx_known(start, 0), last = satu_onnx_known(ahead, 0);
  if (first == 0 && last > 0 && satu_onnx_known(step, 0) == 1) to.dim[0] = last;
  return satu_onnx_emit(r, SATU_OP_RANGE, NULL, to, ONNX_LIST(start, ahead, step));
}

// Each position's column less its row, in the last two axes.
static onnx_value *onnx_diagonals(onnx_reader *r, onnx_value *x) {
  onnx_value *rows = satu_onnx_trail(r, satu_onnx_range(r, satu_onnx_size(r, x, -2)), 1);
  return satu_onnx_sub(r, satu_onnx_range(r, satu_onnx_size(r, x, -1)), rows);
}

onnx_value *satu_onnx_read_eye_like(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0],
             *ones = satu_onnx_with(r, SATU_OP_EQUAL, onnx_diagonals(r, x), (double)satu_onnx_int(r, n, "k", 0));
  const satu_type type = satu_onnx_has(r, n, "dtype") ? satu_onnx_type(r, satu_onnx_int(r, n, "dtype", 0))
                         : x->half                    ? x->half
                                                      : x->type;
  return satu_onnx_widen(r, satu_onnx_cast(r, ones, type));
}

onnx_value *satu_onnx_read_trilu(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0],
             *offset = n->in[1] ? satu_onnx_narrow(r, satu_onnx_single(r, n->in[1])) : satu_onnx_index(r, 0);
  const satu_op_id keeps = satu_onnx_int(r, n, "upper", 1) ? SATU_OP_GREATER_EQUAL : SATU_OP_LESS_EQUAL;
  return satu_onnx_select(r, satu_onnx_binary(r, keeps, onnx_diagonals(r, x), offset), x, satu_onnx_zero(r, x));
}

// The variant has bit 0 for a normal distribution, and bit 1 for the shape of an input.
onnx_value *satu_onnx_read_random(onnx_reader *r, onnx_node *n) {
  const bool normal = n->op->variant & 1, like = n->op->variant & 2;
  onnx_value *shape = like ? satu_onnx_shape(r, n->in[0]) : satu_onnx_list(r, n, "shape", 0);
  ONNX_REQUIRE(r, shape, "its attribute shape is missing");
  shape = satu_onnx_cast(r, shape, SATU_INT32);
  const satu_operand to = satu_onnx_like(satu_onnx_fill(r, shape, satu_onnx_number(r, SATU_FLOAT32, 0)));
  const double seed = satu_float_bits(satu_onnx_float(r, n, "seed", 0));
  onnx_value *y = satu_onnx_emit(r, normal ? SATU_OP_RANDOM_STANDARD_NORMAL : SATU_OP_RANDOM_UNIFORM,
                                 ONNX_SET({"seed", seed}), to, ONNX_LIST(shape));
  const float low = satu_onnx_float(r, n, normal ? "mean" : "low", 0),
              high = satu_onnx_float(r, n, normal ? "scale" : "high", 1);
  y = satu_onnx_plus(r, satu_onnx_times(r, y, normal ? high : high - low), low);
  if (satu_onnx_has(r, n, "dtype"))
    return satu_onnx_widen(r, satu_onnx_cast(r, y, satu_onnx_type(r, satu_onnx_int(r, n, "dtype", 0))));
  return like ? satu_onnx_widen(r, satu_onnx_cast(r, y, n->in[0]->half ? n->in[0]->half : n->in[0]->type)) : y;
}

// ---- Shapes ----

onnx_value *satu_onnx_read_shape(onnx_reader *r, onnx_node *n) {
  onnx_value *sizes = satu_onnx_slice(r, satu_onnx_shape(r, n->in[0]), 0, satu_onnx_int(r, n, "start", 0),
                                      satu_onnx_int(r, n, "end", ONNX_END), 1);
  return satu_onnx_cast(r, sizes, SATU_INT64);
}

onnx_value *satu_onnx_read_size(onnx_reader *r, onnx_node *n) {
  return satu_onnx_reduce(r, SATU_OP_REDUCE_PROD, satu_onnx_cast(r, satu_onnx_shape(r, n->in[0]), SATU_INT64), 1,
                          false);
}

onnx_value *satu_onnx_read_reshape(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *shape = n->in[1], *sizes[SATU_MAX_RANK] = {0};
  const int rank = satu_onnx_length(r, shape);
  if (satu_onnx_int(r, n, "allowzero", 0) || rank == 0) return satu_onnx_reshape(r, x, shape);
  shape = satu_onnx_flatten(r, satu_onnx_cast(r, shape, SATU_INT32));
  for (int i = 0; i < rank; i++) { // 0 stands for the input's size.
    sizes[i] = satu_onnx_item(r, shape, i);
    const int64_t known = satu_onnx_known(shape, i);
    if (i >= x->rank || (known != 0 && known != ONNX_UNKNOWN)) continue;
    onnx_value *own = satu_onnx_size(r, x, i);
    sizes[i] = known == 0 ? own : satu_onnx_select(r, satu_onnx_with(r, SATU_OP_EQUAL, sizes[i], 0), own, sizes[i]);
  }
  return satu_onnx_reshape(r, x, satu_onnx_join(r, sizes, rank));
}

onnx_value *satu_onnx_read_flatten(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0];
  const int64_t given = satu_onnx_int(r, n, "axis", 1);
  const int axis = given == x->rank ? x->rank : satu_onnx_axis(r, given, x->rank);
  return satu_onnx_reshape(
      r, x, satu_onnx_join(r, ONNX_LIST(satu_onnx_product(r, x, 0, axis), satu_onnx_product(r, x, axis, x->rank))));
}

unsigned satu_onnx_known_axes(onnx_reader *r, const onnx_value *axes, int rank) {
  unsigned bits = 0;
  for (int i = 0, count = satu_onnx_length(r, axes); i < count; i++)
    bits |= 1U << satu_onnx_axis(r, satu_onnx_known(axes, i), rank);
  return bits;
}

// [axes, rank]: whether each of a list of axes is each axis.
static onnx_value *onnx_axis_table(onnx_reader *r, onnx_value *axes, int rank) {
  onnx_value *list = satu_onnx_wrap(r, satu_onnx_flatten(r, satu_onnx_narrow(r, axes)), satu_onnx_index(r, rank));
  return satu_onnx_binary(r, SATU_OP_EQUAL, satu_onnx_trail(r, list, 1), satu_onnx_range(r, satu_onnx_index(r, rank)));
}

// A list as long as the rank, with `entries` at `axes` and `others` elsewhere.
static onnx_value *onnx_spread(onnx_reader *r, onnx_value *entries, onnx_value *axes, int rank, int64_t others) {
  const int count = satu_onnx_length(r, entries);
  ONNX_REQUIRE(r, axes ? satu_onnx_length(r, axes) == count : count <= rank, "its lists differ in length");
  if (axes && !axes->data) {
    onnx_value *table = onnx_axis_table(r, axes, rank),
               *listed = satu_onnx_reduce(r, SATU_OP_REDUCE_ANY, table, 1, false);
    onnx_value *placed = satu_onnx_reduce(
        r, SATU_OP_SUM, satu_onnx_select(r, table, satu_onnx_trail(r, entries, 1), satu_onnx_index(r, 0)), 1, false);
    return satu_onnx_select(r, listed, placed, satu_onnx_index(r, others));
  }
  int64_t picks[SATU_MAX_RANK] = {0};
  for (int i = 0; i < count; i++) picks[axes ? satu_onnx_axis(r, satu_onnx_known(axes, i), rank) : i] = i + 1;
  return satu_onnx_gather(r, satu_onnx_join(r, ONNX_LIST(satu_onnx_index(r, others), entries)),
                          satu_onnx_vector(r, SATU_INT32, picks, rank), 0, 0);
}

// For each axis, how many up to it are not among `axes`, or 0 if it is.
static onnx_value *onnx_count_other_axes(onnx_reader *r, onnx_value *axes, int rank) {
  onnx_value *listed = satu_onnx_reduce(r, SATU_OP_REDUCE_ANY, onnx_axis_table(r, axes, rank), 1, false);
  onnx_value *others = satu_onnx_minus(r, 1, satu_onnx_cast(r, listed, SATU_INT32));
  return satu_onnx_mul(
      r, others,
      satu_onnx_emit(r, SATU_OP_CUMSUM, NULL, satu_onnx_like(others), ONNX_LIST(others, satu_onnx_index(r, 0))));
}

onnx_value *satu_onnx_read_unsqueeze(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *axes = satu_onnx_list(r, n, "axes", 1);
  ONNX_REQUIRE(r, axes, "it has no axes");
  const int rank = x->rank + satu_onnx_length(r, axes);
  if (rank > SATU_MAX_RANK) return satu_onnx_lack(r, "a rank of %d passes the limit of %d", rank, SATU_MAX_RANK);
  if (!axes->data) {
    onnx_value *sizes = satu_onnx_join(r, ONNX_LIST(satu_onnx_index(r, 1), satu_onnx_shape(r, x)));
    return satu_onnx_reshape(r, x, satu_onnx_gather(r, sizes, onnx_count_other_axes(r, axes, rank), 0, 0));
  }
  const unsigned added = satu_onnx_known_axes(r, axes, rank);
  for (int i = 0; i < rank; i++)
    if (added >> i & 1) x = satu_onnx_unsqueeze(r, x, i);
  return x;
}

onnx_value *satu_onnx_read_squeeze(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *axes = satu_onnx_list(r, n, "axes", 1);
  if (axes && satu_onnx_length(r, axes) == 0) axes = NULL;
  if (axes && !axes->data) {
    onnx_value *places = satu_onnx_trail(
        r, satu_onnx_plus(r, satu_onnx_range(r, satu_onnx_index(r, x->rank - satu_onnx_length(r, axes))), 1), 1);
    onnx_value *table = satu_onnx_binary(r, SATU_OP_EQUAL, places, onnx_count_other_axes(r, axes, x->rank));
    return satu_onnx_reshape(r, x,
                             satu_onnx_reduce(r, SATU_OP_SUM,
                                              satu_onnx_select(r, table, satu_onnx_shape(r, x), satu_onnx_index(r, 0)),
                                              2, false));
  }
  if (!axes && satu_onnx_elements(x) == ONNX_OPEN)
    return satu_onnx_need(r, "without a list of axes, the input's sizes");
  const unsigned dropped = axes ? satu_onnx_known_axes(r, axes, x->rank) : 0;
  for (int i = x->rank - 1; i >= 0; i--)
    if (axes ? dropped >> i & 1 : x->dim[i] == 1) x = satu_onnx_squeeze(r, x, i);
  return x;
}

// ---- Rearranging ----

onnx_value *satu_onnx_read_transpose(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0];
  const onnx_integers given = satu_onnx_ints(r, n, "perm");
  ONNX_REQUIRE(r, given.count == 0 || given.count == x->rank, "%d axes do not suit a rank of %d", given.count, x->rank);
  int64_t order[SATU_MAX_RANK] = {0};
  unsigned seen = 0;
  for (int i = 0; i < x->rank; i++)
    seen |= 1U << (order[i] = given.count ? satu_onnx_axis(r, given.at[i], x->rank) : x->rank - 1 - i);
  ONNX_REQUIRE(r, seen == satu_onnx_axes_from(x, 0), "an axis is listed twice");
  return satu_onnx_transpose(r, x, order);
}

onnx_value *satu_onnx_read_concat(onnx_reader *r, onnx_node *n) {
  return satu_onnx_concat(r, (int)satu_onnx_int(r, n, "axis", 0), n->in, n->in_count);
}

onnx_value *satu_onnx_read_split(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *sizes = satu_onnx_list(r, n, "split", 1), *begin = satu_onnx_index(r, 0);
  const int axis = satu_onnx_axis(r, satu_onnx_int(r, n, "axis", 0), x->rank), count = n->out_count;
  ONNX_REQUIRE(r,
               count > 0 && satu_onnx_int(r, n, "num_outputs", count) == count &&
                   (!sizes || satu_onnx_elements(sizes) == ONNX_OPEN || satu_onnx_elements(sizes) == count),
               "the number of parts is not that of its outputs");
  onnx_value *even =
      satu_onnx_with(r, SATU_OP_FLOOR_DIV, satu_onnx_plus(r, satu_onnx_size(r, x, axis), count - 1), count);
  if (sizes) sizes = satu_onnx_flatten(r, satu_onnx_narrow(r, sizes));
  for (int i = 0; i < count; i++) {
    onnx_value *end = satu_onnx_add(r, begin, sizes ? satu_onnx_item(r, sizes, i) : even);
    n->out[i] = satu_onnx_slice_by(r, x, axis, begin, end);
    begin = end;
  }
  return n->out[0];
}

onnx_value *satu_onnx_read_slice(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *starts = satu_onnx_list(r, n, "starts", 1), *ends = satu_onnx_list(r, n, "ends", 2),
             *axes = satu_onnx_list(r, n, "axes", 3);
  ONNX_REQUIRE(r, starts && ends, "it has no starts or no ends");
  onnx_value *begin = onnx_spread(r, satu_onnx_narrow(r, starts), axes, x->rank, 0);
  onnx_value *end = onnx_spread(r, satu_onnx_narrow(r, ends), axes, x->rank, ONNX_END);
  onnx_value *step = n->in[4]
                         ? onnx_spread(r, satu_onnx_narrow(r, n->in[4]), axes, x->rank, 1)
                         : satu_onnx_fill(r, satu_onnx_flatten(r, satu_onnx_index(r, x->rank)), satu_onnx_index(r, 1));
  // Going backwards, a start before the first element is the first element. ONNX Runtime takes the largest end for
  // "all the way" there too.
  bool odd = false;
  for (int i = 0; i < x->rank; i++) {
    const int64_t last = satu_onnx_known(end, i);
    odd |= satu_onnx_known(step, i) < 0 && (satu_onnx_known(begin, i) < -1 || last == ONNX_END || last == ONNX_UNKNOWN);
  }
  if (odd) {
    onnx_value *backwards = satu_onnx_with(r, SATU_OP_LESS, step, 0);
    begin = satu_onnx_binary(r, SATU_OP_MAXIMUM, begin, satu_onnx_unary(r, SATU_OP_NEG, satu_onnx_shape(r, x)));
    end = satu_onnx_select(
        r, satu_onnx_binary(r, SATU_OP_LOGICAL_AND, backwards, satu_onnx_with(r, SATU_OP_EQUAL, end, ONNX_END)),
        satu_onnx_index(r, -ONNX_END), end);
  }
  return satu_onnx_strided(r, x, begin, end, step);
}

onnx_value *satu_onnx_read_expand(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *shape = satu_onnx_flatten(r, satu_onnx_cast(r, n->in[1], SATU_INT32)),
             *sizes[SATU_MAX_RANK] = {0};
  const int length = satu_onnx_length(r, shape), rank = (int)satu_max(length, x->rank);
  for (int i = 1; i <= rank; i++) {
    onnx_value *own = i <= x->rank ? satu_onnx_size(r, x, -i) : satu_onnx_index(r, 1);
    onnx_value *asked = i <= length ? satu_onnx_item(r, shape, length - i) : satu_onnx_index(r, 1);
    sizes[rank - i] = satu_onnx_known(own, 0) == 1                  ? asked
                      : own->data || satu_onnx_known(asked, 0) == 1 ? own
                      : asked->data                                 ? asked
                                    : satu_onnx_select(r, satu_onnx_with(r, SATU_OP_EQUAL, asked, 1), own, asked);
  }
  return satu_onnx_broadcast(r, x, satu_onnx_join(r, sizes, rank));
}

onnx_value *satu_onnx_read_tile(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *repeats = satu_onnx_narrow(r, n->in[1]);
  satu_operand to = satu_onnx_like(x);
  for (int i = 0; i < x->rank; i++)
    to.dim[i] =
        x->dim[i] == ONNX_OPEN || satu_onnx_known(repeats, i) < 0 ? ONNX_OPEN : x->dim[i] * satu_onnx_known(repeats, i);
  return satu_onnx_emit(r, SATU_OP_TILE, NULL, to, ONNX_LIST(x, repeats));
}

enum { PADDING_CONSTANT, PADDING_REFLECT, PADDING_EDGE, PADDING_WRAP };

static onnx_value *onnx_pad_by_gathering(onnx_reader *r, onnx_value *x, int axis, onnx_value *before, onnx_value *after,
                                         int mode) {
  onnx_value *size = satu_onnx_size(r, x, axis);
  onnx_value *at =
      satu_onnx_sub(r, satu_onnx_range(r, satu_onnx_add(r, satu_onnx_add(r, before, size), after)), before);
  at = mode == PADDING_WRAP ? satu_onnx_binary(r, SATU_OP_FLOOR_MOD, at, size)
                            : satu_onnx_clamp(r, at, satu_onnx_index(r, 0), satu_onnx_plus(r, size, -1));
  return satu_onnx_gather(r, x, at, axis, 0);
}

// Negative pads remove elements.
static onnx_value *onnx_cut(onnx_reader *r, onnx_value *x, onnx_value *before, onnx_value *after) {
  onnx_value *begin = satu_onnx_clamp(r, satu_onnx_unary(r, SATU_OP_NEG, before), satu_onnx_index(r, 0), NULL);
  onnx_value *end = satu_onnx_select(r, satu_onnx_with(r, SATU_OP_LESS, after, 0), after, satu_onnx_index(r, ONNX_END));
  return satu_onnx_strided(r, x, begin, end, satu_onnx_fill(r, satu_onnx_shape(r, before), satu_onnx_index(r, 1)));
}

static onnx_value *onnx_grow(onnx_reader *r, onnx_value *x, onnx_value *before, onnx_value *after, int mode,
                             onnx_value *fill) {
  for (int i = 0; i < x->rank && mode >= PADDING_EDGE; i++)
    if (satu_onnx_known(before, i) != 0 || satu_onnx_known(after, i) != 0)
      x = onnx_pad_by_gathering(r, x, i, satu_onnx_item(r, before, i), satu_onnx_item(r, after, i), mode);
  if (mode >= PADDING_EDGE) return x;
  onnx_value *source = x->pixels ? x->pixels : x;
  if (x->pixels) before = satu_onnx_pixel_list(r, x, before, 0);
  if (x->pixels) after = satu_onnx_pixel_list(r, x, after, 0);
  onnx_value *pairs = satu_onnx_concat(r, 1, ONNX_LIST(satu_onnx_trail(r, before, 1), satu_onnx_trail(r, after, 1)));
  float number = 1;
  if (mode == PADDING_REFLECT || !fill || satu_onnx_elements(fill) == 0 ||
      (satu_onnx_scalar(fill, &number) && number == 0))
    fill = NULL;
  onnx_value *y = satu_onnx_pad(r, source,
                                mode == PADDING_REFLECT ? SATU_OP_MIRROR_PAD
                                : fill                  ? SATU_OP_PADV2
                                                        : SATU_OP_PAD,
                                pairs, fill ? satu_onnx_single(r, fill) : NULL);
  return x->pixels ? satu_onnx_planes(r, y, x->rank) : y;
}

onnx_value *satu_onnx_read_pad(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *pads = satu_onnx_list(r, n, "pads", 1), *fill = n->in[2];
  const int mode = satu_onnx_choice(r, n, "mode", "constant reflect edge wrap"), rank = x->rank;
  const int count = n->in[3] ? satu_onnx_length(r, n->in[3]) : rank;
  ONNX_REQUIRE(r, pads && (satu_onnx_elements(pads) == ONNX_OPEN || satu_onnx_elements(pads) == 2 * (int64_t)count),
               "it needs two pads for each axis");
  if (satu_onnx_has(r, n, "value")) fill = satu_onnx_number(r, x->type, satu_onnx_float(r, n, "value", 0));
  if (rank == 0) return x;
  pads = satu_onnx_reshape(r, satu_onnx_narrow(r, pads), satu_onnx_vector(r, SATU_INT32, (int64_t[]){2, count}, 2));
  onnx_value *before = onnx_spread(r, satu_onnx_item(r, pads, 0), n->in[3], rank, 0),
             *after = onnx_spread(r, satu_onnx_item(r, pads, 1), n->in[3], rank, 0);
  bool cuts = false;
  for (int i = 0; i < rank; i++) cuts |= satu_onnx_known(before, i) < 0 || satu_onnx_known(after, i) < 0;
  if (cuts && mode != PADDING_CONSTANT) x = onnx_cut(r, x, before, after);
  onnx_value *zero = satu_onnx_index(r, 0);
  x = onnx_grow(r, x, cuts ? satu_onnx_clamp(r, before, zero, NULL) : before,
                cuts ? satu_onnx_clamp(r, after, zero, NULL) : after, mode, fill);
  return cuts && mode == PADDING_CONSTANT ? onnx_cut(r, x, before, after) : x;
}

// The variant says whether it goes to space.
onnx_value *satu_onnx_read_depth_and_space(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *block = satu_onnx_index(r, satu_onnx_int(r, n, "blocksize", 0));
  const bool by_channel = satu_onnx_choice(r, n, "mode", "DCR CRD"), to_space = n->op->variant;
  ONNX_REQUIRE(r, x->rank == 4 && satu_onnx_known(block, 0) > 0,
               "it needs an input of rank 4 and a positive block size");
  onnx_value *batch = satu_onnx_size(r, x, 0), *depth = satu_onnx_size(r, x, 1), *height = satu_onnx_size(r, x, 2),
             *width = satu_onnx_size(r, x, 3);
  onnx_value *area = satu_onnx_mul(r, block, block);
  if (!to_space) {
    height = satu_onnx_div(r, height, block);
    width = satu_onnx_div(r, width, block);
    x = satu_onnx_reshape(r, x, satu_onnx_join(r, ONNX_LIST(batch, depth, height, block, width, block)));
    x = satu_onnx_transpose(r, x, by_channel ? (int64_t[]){0, 1, 3, 5, 2, 4} : (int64_t[]){0, 3, 5, 1, 2, 4});
    return satu_onnx_reshape(r, x, satu_onnx_join(r, ONNX_LIST(batch, satu_onnx_mul(r, depth, area), height, width)));
  }
  depth = satu_onnx_div(r, depth, area);
  x = satu_onnx_reshape(r, x,
                        satu_onnx_join(r, ONNX_LIST(batch, by_channel ? depth : block, block,
                                                    by_channel ? block : depth, height, width)));
  x = satu_onnx_transpose(r, x, by_channel ? (int64_t[]){0, 1, 4, 2, 5, 3} : (int64_t[]){0, 3, 4, 1, 5, 2});
  return satu_onnx_reshape(
      r, x,
      satu_onnx_join(r, ONNX_LIST(batch, depth, satu_onnx_mul(r, height, block), satu_onnx_mul(r, width, block))));
}

onnx_value *satu_onnx_read_reverse_sequence(onnx_reader *r, onnx_node *n) {
  const double batch = (double)satu_onnx_int(r, n, "batch_axis", 1), time = (double)satu_onnx_int(r, n, "time_axis", 0);
  return satu_onnx_emit(r, SATU_OP_REVERSE_SEQUENCE, ONNX_SET({"seq_dim", time}, {"batch_dim", batch}),
                        satu_onnx_like(n->in[0]), n->in, 2);
}
