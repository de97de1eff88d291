// Gathers, scatters and searches.
#include "files/onnx/formula.h"
#include "ops/reduce/combine.h"

onnx_value *satu_onnx_wrap(onnx_reader *r, onnx_value *indices, onnx_value *size) {
  bool negative = !indices->data;
  for (int64_t i = 0; !negative && satu_onnx_step(r, 1) && i < satu_onnx_elements(indices); i++)
    negative = satu_onnx_known(indices, i) < 0;
  if (!negative) return indices;
  size = satu_onnx_cast(r, size, indices->type);
  return satu_onnx_select(r, satu_onnx_with(r, SATU_OP_LESS, indices, 0), satu_onnx_add(r, indices, size), indices);
}

onnx_value *satu_onnx_read_gather(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *indices = n->in[1];
  const int axis = satu_onnx_axis(r, satu_onnx_int(r, n, "axis", 0), x->rank);
  const int64_t index = indices->rank == 0 ? satu_onnx_known(indices, 0) : ONNX_UNKNOWN;
  // One position is a slice, which may be a view.
  if (index >= 0 && !x->fixed && !x->partial && index < x->dim[axis])
    return satu_onnx_squeeze(r, satu_onnx_slice(r, x, axis, index, index + 1, 1), axis);
  return satu_onnx_gather(r, x, satu_onnx_wrap(r, indices, satu_onnx_size(r, x, axis)), axis, 0);
}

// The position along `axis` of each element of a tensor shaped like `like`, but for its last `skipped` axes.
static onnx_value *onnx_positions(onnx_reader *r, onnx_value *like, int axis, int skipped) {
  const int rank = like->rank - skipped;
  onnx_value *line = satu_onnx_trail(r, satu_onnx_range(r, satu_onnx_size(r, like, axis)), rank - 1 - axis);
  return satu_onnx_trail(r, satu_onnx_broadcast(r, line, satu_onnx_sizes(r, like, 0, rank)), 1);
}

// Whole coordinates, of which `indices` gives those along one axis.
static onnx_value *onnx_coordinates(onnx_reader *r, onnx_value *x, onnx_value *indices, int axis) {
  ONNX_REQUIRE(r, x->rank == indices->rank, "the indices have rank %d, and the input %d", indices->rank, x->rank);
  onnx_value *parts[SATU_MAX_RANK] = {0};
  for (int i = 0; i < x->rank; i++)
    parts[i] = i == axis
                   ? satu_onnx_trail(r, satu_onnx_wrap(r, satu_onnx_narrow(r, indices), satu_onnx_size(r, x, axis)), 1)
                   : onnx_positions(r, indices, i, 0);
  return satu_onnx_concat(r, -1, parts, x->rank);
}

// Where the length of the tuples is open, the callers' checks have failed.
static onnx_value *onnx_gather_tuples(onnx_reader *r, onnx_value *x, onnx_value *tuples) {
  const int64_t length = satu_onnx_dim(tuples, -1);
  ONNX_REQUIRE(r, length >= 0 && length <= x->rank, "tuples of %lld indices do not suit a rank of %d",
               (long long)length, x->rank);
  satu_operand to = satu_onnx_like(x);
  to.rank = tuples->rank - 1 + x->rank - (int)length;
  for (int i = 0; i < to.rank && i < SATU_MAX_RANK; i++)
    to.dim[i] = i < tuples->rank - 1 ? tuples->dim[i] : x->dim[i - (tuples->rank - 1) + length];
  return satu_onnx_emit(r, SATU_OP_GATHER_ND, NULL, to, ONNX_LIST(x, tuples));
}

onnx_value *satu_onnx_take_along(onnx_reader *r, onnx_value *x, onnx_value *indices, int axis) {
  return onnx_gather_tuples(r, x, onnx_coordinates(r, x, indices, axis));
}

onnx_value *satu_onnx_read_gather_elements(onnx_reader *r, onnx_node *n) {
  return satu_onnx_take_along(r, n->in[0], n->in[1], satu_onnx_axis(r, satu_onnx_int(r, n, "axis", 0), n->in[0]->rank));
}

static onnx_value *onnx_wrap_tuples(onnx_reader *r, onnx_value *x, onnx_value *tuples, int64_t first) {
  const int64_t length = satu_onnx_dim(tuples, -1);
  if (length == ONNX_OPEN) return satu_onnx_need(r, "the length of its tuples of indices");
  ONNX_REQUIRE(r, first >= 0 && first < tuples->rank && first + length <= x->rank,
               "its indices do not suit a rank of %d", x->rank);
  return satu_onnx_wrap(r, satu_onnx_narrow(r, tuples), satu_onnx_sizes(r, x, (int)first, (int)(first + length)));
}

onnx_value *satu_onnx_read_gather_nd(onnx_reader *r, onnx_node *n) {
  const int64_t batch_axes = satu_onnx_int(r, n, "batch_dims", 0);
  onnx_value *tuples = onnx_wrap_tuples(r, n->in[0], n->in[1], batch_axes), *parts[SATU_MAX_RANK + 1] = {0};
  if (!satu_onnx_ok(r)) return tuples;
  for (int i = 0; i < batch_axes; i++) parts[i] = onnx_positions(r, tuples, i, 1);
  parts[batch_axes] = tuples;
  return onnx_gather_tuples(r, n->in[0], satu_onnx_concat(r, -1, parts, (int)batch_axes + 1));
}

onnx_value *satu_onnx_scatter(onnx_reader *r, onnx_value *x, onnx_value *tuples, onnx_value *updates, int combiner) {
  if (tuples->rank == 1) { // TENSOR_SCATTER would take one tuple for several indices.
    tuples = satu_onnx_unsqueeze(r, tuples, 0);
    updates = satu_onnx_unsqueeze(r, updates, 0);
  }
  return satu_onnx_emit(r, SATU_OP_TENSOR_SCATTER, ONNX_SET({"combiner", combiner}), satu_onnx_like(x),
                        ONNX_LIST(x, tuples, updates));
}

static int onnx_combiner(onnx_reader *r, const onnx_node *n) {
  static const int combiners[] = {SATU_COMBINE_REPLACE, SATU_COMBINE_ADD, SATU_COMBINE_MUL, SATU_COMBINE_MAXIMUM,
                                  SATU_COMBINE_MINIMUM};
  return combiners[satu_onnx_choice(r, n, "reduction", "none add mul max min")];
}

onnx_value *satu_onnx_read_scatter_nd(onnx_reader *r, onnx_node *n) {
  return satu_onnx_scatter(r, n->in[0], onnx_wrap_tuples(r, n->in[0], n->in[1], 0), n->in[2], onnx_combiner(r, n));
}

onnx_value *satu_onnx_read_scatter_elements(onnx_reader *r, onnx_node *n) {
  const int axis = satu_onnx_axis(r, satu_onnx_int(r, n, "axis", 0), n->in[0]->rank);
  return satu_onnx_scatter(r, n->in[0], onnx_coordinates(r, n->in[0], n->in[1], axis), n->in[2], onnx_combiner(r, n));
}

onnx_value *satu_onnx_read_one_hot(onnx_reader *r, onnx_node *n) {
  onnx_value *depth = satu_onnx_single(r, satu_onnx_cast(r, n->in[1], SATU_INT32)),
             *indices = satu_onnx_wrap(r, satu_onnx_narrow(r, n->in[0]), depth);
  const int rank = indices->rank + 1, axis = satu_onnx_axis(r, satu_onnx_int(r, n, "axis", -1), rank);
  onnx_value *hot = satu_onnx_binary(r, SATU_OP_EQUAL, satu_onnx_unsqueeze(r, indices, axis),
                                     satu_onnx_trail(r, satu_onnx_range(r, depth), rank - 1 - axis));
  return satu_onnx_select(r, hot, satu_onnx_item(r, n->in[2], 1), satu_onnx_item(r, n->in[2], 0));
}

// [count, rank]
static onnx_value *onnx_find(onnx_reader *r, onnx_value *x) {
  const satu_operand to = {.type = SATU_INT64, .rank = 2, .dim = {ONNX_OPEN, x->rank}};
  return satu_onnx_emit(r, SATU_OP_WHERE, NULL, to, ONNX_LIST(satu_onnx_cast(r, x, SATU_BOOL)));
}

onnx_value *satu_onnx_read_non_zero(onnx_reader *r, onnx_node *n) {
  return satu_onnx_move(r, onnx_find(r, n->in[0]->rank > 0 ? n->in[0] : satu_onnx_flatten(r, n->in[0])), 0, 1);
}

onnx_value *satu_onnx_read_compress(onnx_reader *r, onnx_node *n) {
  onnx_value *x = satu_onnx_has(r, n, "axis") ? n->in[0] : satu_onnx_flatten(r, n->in[0]);
  return satu_onnx_gather(r, x, satu_onnx_flatten(r, onnx_find(r, satu_onnx_flatten(r, n->in[1]))),
                          (int)satu_onnx_int(r, n, "axis", 0), 0);
}

// The largest `count` along the last axis, and their indices.
static void onnx_top(onnx_reader *r, onnx_value *x, onnx_value *count, onnx_value *out[2]) {
  satu_operand like[2] = {satu_onnx_like(x), satu_onnx_like(x)};
  like[1].type = SATU_INT32;
  like[0].dim[satu_onnx_axis(r, -1, x->rank)] = like[1].dim[satu_onnx_axis(r, -1, x->rank)] =
      satu_max(satu_onnx_known(count, 0), ONNX_OPEN);
  satu_onnx_emit_many(r, SATU_OP_TOPK_V2, NULL, like, out, 2, ONNX_LIST(x, count));
}

// The same elements in the opposite order of size. It undoes itself.
static onnx_value *onnx_opposite(onnx_reader *r, onnx_value *x) {
  return satu_onnx_is_float(x) ? satu_onnx_unary(r, SATU_OP_NEG, x) : satu_onnx_minus(r, -1, x);
}

onnx_value *satu_onnx_read_top_k(onnx_reader *r, onnx_node *n) {
  const int axis = satu_onnx_axis(r, satu_onnx_int(r, n, "axis", -1), n->in[0]->rank);
  const bool largest = satu_onnx_int(r, n, "largest", 1);
  satu_onnx_ignore(r, n, "sorted");
  onnx_value *x = satu_onnx_move(r, n->in[0], axis, -1), *top[2];
  onnx_top(r, largest ? x : onnx_opposite(r, x),
           n->in[1] ? satu_onnx_single(r, satu_onnx_narrow(r, n->in[1]))
                    : satu_onnx_index(r, satu_onnx_int(r, n, "k", 0)),
           top);
  n->out[1] = satu_onnx_cast(r, satu_onnx_move(r, top[1], -1, axis), SATU_INT64);
  return satu_onnx_move(r, largest ? top[0] : onnx_opposite(r, top[0]), -1, axis);
}

onnx_value *satu_onnx_read_unique(onnx_reader *r, onnx_node *n) {
  onnx_value *x = satu_onnx_flatten(r, n->in[0]), *found[2], *sorted[2];
  if (satu_onnx_has(r, n, "axis") && n->in[0]->rank > 1) return satu_onnx_lack(r, "an axis is not implemented");
  const satu_operand like[2] = {satu_onnx_open_like(x), {.type = SATU_INT32, .rank = 1, .dim = {satu_onnx_dim(x, 0)}}};
  satu_onnx_emit_many(r, SATU_OP_UNIQUE, NULL, like, found, 2, ONNX_LIST(x));
  onnx_value *values = found[0], *inverse = found[1], *count = satu_onnx_size(r, values, 0),
             *shape = satu_onnx_shape(r, values);
  if (satu_onnx_int(r, n, "sorted", 1)) {
    onnx_top(r, onnx_opposite(r, values), count, sorted);
    onnx_value *places = satu_onnx_range(r, count);
    places = satu_onnx_scatter(r, places, satu_onnx_trail(r, sorted[1], 1), places, SATU_COMBINE_REPLACE);
    values = onnx_opposite(r, sorted[0]);
    inverse = satu_onnx_gather(r, places, inverse, 0, 0);
  }
  onnx_value *tuples = satu_onnx_trail(r, inverse, 1),
             *ones = satu_onnx_fill(r, satu_onnx_shape(r, x), satu_onnx_index(r, 1));
  onnx_value *first = satu_onnx_scatter(r, satu_onnx_fill(r, shape, satu_onnx_index(r, ONNX_END)), tuples,
                                        satu_onnx_range(r, satu_onnx_size(r, x, 0)), SATU_COMBINE_MINIMUM);
  n->out[1] = satu_onnx_cast(r, first, SATU_INT64);
  n->out[2] = satu_onnx_cast(r, inverse, SATU_INT64);
  n->out[3] = satu_onnx_cast(
      r, satu_onnx_scatter(r, satu_onnx_fill(r, shape, satu_onnx_index(r, 0)), tuples, ones, SATU_COMBINE_ADD),
      SATU_INT64);
  return values;
}
