// Attention and rotary embeddings: the standard's, and ONNX Runtime's. They are spelled as two products around a
// softmax, which the cpu backend runs as one step.
#include <math.h>

#include "files/onnx/formula.h"

typedef struct {
  onnx_value *q, *k, *v; // [batch, heads, positions, depth]
  onnx_value *bias;      // Added to the scores.
  int64_t group;         // How many heads of the queries share one of the keys.
  float scale, cap;      // 0 for the usual scale, and for no cap.
} onnx_attention;

static onnx_value *onnx_split_heads(onnx_reader *r, onnx_value *x, int64_t heads) {
  if (x->rank == 4) return x;
  ONNX_REQUIRE(r, x->rank == 3 && heads > 0, "it needs inputs of rank 3 and a number of heads");
  onnx_value *depth = satu_onnx_with(r, SATU_OP_DIV, satu_onnx_size(r, x, 2), (double)heads);
  return satu_onnx_move(
      r,
      satu_onnx_reshape(r, x,
                        satu_onnx_join(r, ONNX_LIST(satu_onnx_sizes(r, x, 0, 2), satu_onnx_index(r, heads), depth))),
      2, 1);
}

static onnx_value *onnx_join_heads(onnx_reader *r, onnx_value *x) {
  x = satu_onnx_move(r, x, 1, 2);
  return satu_onnx_reshape(r, x,
                           satu_onnx_join(r, ONNX_LIST(satu_onnx_sizes(r, x, 0, 2), satu_onnx_product(r, x, 2, 4))));
}

static onnx_value *onnx_repeat_heads(onnx_reader *r, onnx_value *x, int64_t group) {
  if (group == 1) return x;
  onnx_value *rest = satu_onnx_sizes(r, x, 2, 4);
  onnx_value *copies =
      satu_onnx_broadcast(r, satu_onnx_unsqueeze(r, x, 2),
                          satu_onnx_join(r, ONNX_LIST(satu_onnx_sizes(r, x, 0, 2), satu_onnx_index(r, group), rest)));
  return satu_onnx_reshape(
      r, copies,
      satu_onnx_join(
          r, ONNX_LIST(satu_onnx_size(r, x, 0), satu_onnx_times(r, satu_onnx_size(r, x, 1), (double)group), rest)));
}

static void onnx_add_bias(onnx_reader *r, onnx_attention *a, onnx_value *bias) {
  if (bias) a->bias = a->bias ? satu_onnx_add(r, a->bias, bias) : bias;
}

static void onnx_mask(onnx_reader *r, onnx_attention *a, onnx_value *visible, double hidden) {
  onnx_add_bias(r, a, satu_onnx_select(r, visible, satu_onnx_zero(r, a->q), satu_onnx_number(r, a->q->type, hidden)));
}

// Each query sees the keys up to its own position. The first is at `start`.
static onnx_value *onnx_causal(onnx_reader *r, const onnx_attention *a, onnx_value *start) {
  onnx_value *own = satu_onnx_add(r, satu_onnx_trail(r, satu_onnx_range(r, satu_onnx_size(r, a->q, 2)), 1), start);
  return satu_onnx_binary(r, SATU_OP_LESS_EQUAL, satu_onnx_range(r, satu_onnx_size(r, a->k, 2)), own);
}

// Puts earlier keys and values in front, and yields how many those are.
static onnx_value *onnx_recall(onnx_reader *r, onnx_attention *a, onnx_value *keys, onnx_value *values) {
  if (!keys || !values) return satu_onnx_index(r, 0);
  a->k = satu_onnx_concat(r, 2, ONNX_LIST(keys, a->k));
  a->v = satu_onnx_concat(r, 2, ONNX_LIST(values, a->v));
  return satu_onnx_size(r, keys, 2);
}

static onnx_value *onnx_attend(onnx_reader *r, const onnx_attention *a) {
  onnx_value *scores = satu_onnx_matmul(r, a->q, satu_onnx_move(r, onnx_repeat_heads(r, a->k, a->group), 2, 3));
  scores =
      satu_onnx_mul(r, scores,
                    a->scale != 0 ? satu_onnx_number(r, scores->type, a->scale)
                                  : satu_onnx_unary(r, SATU_OP_RSQRT, satu_onnx_real(r, satu_onnx_size(r, a->q, 3))));
  if (a->cap > 0)
    scores = satu_onnx_times(r, satu_onnx_unary(r, SATU_OP_TANH, satu_onnx_times(r, scores, 1 / a->cap)), a->cap);
  if (a->bias) scores = satu_onnx_add(r, scores, a->bias);
  return satu_onnx_matmul(r, satu_onnx_softmax(r, SATU_OP_SOFTMAX, scores, -1), onnx_repeat_heads(r, a->v, a->group));
}

static int64_t onnx_group(onnx_reader *r, const onnx_attention *a) {
  const int64_t heads = satu_onnx_dim(a->q, 1), shared = satu_onnx_dim(a->k, 1);
  if (heads == ONNX_OPEN || shared == ONNX_OPEN) return 1; // The product fails, unless they are equal or broadcast.
  if (shared == 0 || heads % shared != 0)
    satu_onnx_invalid(r, "%lld heads cannot share %lld", (long long)heads, (long long)shared);
  return shared > 0 && satu_onnx_ok(r) ? heads / shared : 1;
}

onnx_value *satu_onnx_read_attention(onnx_reader *r, onnx_node *n) {
  enum { MASK = 3, PAST_KEYS, PAST_VALUES };
  const int64_t heads = satu_onnx_int(r, n, "q_num_heads", 0), shared = satu_onnx_int(r, n, "kv_num_heads", 0);
  onnx_attention a = {.q = onnx_split_heads(r, n->in[0], heads),
                      .k = onnx_split_heads(r, n->in[1], shared),
                      .v = onnx_split_heads(r, n->in[2], shared),
                      .scale = satu_onnx_float(r, n, "scale", 0),
                      .cap = satu_onnx_float(r, n, "softcap", 0)};
  a.group = onnx_group(r, &a);
  satu_onnx_ignore(r, n, "softmax_precision");
  satu_onnx_ignore(r, n, "qk_matmul_output_mode"); // It concerns an output that is not given.
  onnx_value *start = onnx_recall(r, &a, n->in[PAST_KEYS], n->in[PAST_VALUES]), *mask = n->in[MASK];
  if (mask && mask->type == SATU_BOOL)
    onnx_mask(r, &a, mask, -INFINITY);
  else
    onnx_add_bias(r, &a, mask);
  if (satu_onnx_int(r, n, "is_causal", 0)) onnx_mask(r, &a, onnx_causal(r, &a, start), -INFINITY);
  n->out[1] = a.k;
  n->out[2] = a.v;
  onnx_value *y = onnx_attend(r, &a);
  if (mask && a.bias && a.bias->rank > 0) { // A query that sees no key gives zeros.
    onnx_value *top = satu_onnx_reduce(r, SATU_OP_REDUCE_MAX, a.bias, 1U << (a.bias->rank - 1), true);
    y = satu_onnx_select(r, satu_onnx_with(r, SATU_OP_GREATER, top, -INFINITY), y, satu_onnx_zero(r, y));
  }
  return n->in[0]->rank == 3 ? onnx_join_heads(r, y) : y;
}

// ---- Rotary embeddings ----

// `x` is [batch, heads, positions, depth], and the tables are [batch or 1, positions, half of what turns].
static onnx_value *onnx_rotate(onnx_reader *r, onnx_value *x, onnx_value *cosines, onnx_value *sines,
                               bool interleaved) {
  const int64_t half = satu_onnx_dim(cosines, -1), step = interleaved ? 2 : 1;
  if (half == ONNX_OPEN) return satu_onnx_need(r, "the width of the rotary tables");
  cosines = satu_onnx_unsqueeze(r, cosines, 1);
  sines = satu_onnx_unsqueeze(r, sines, 1);
  onnx_value *a = satu_onnx_slice(r, x, 3, 0, step * half, step),
             *b = satu_onnx_slice(r, x, 3, interleaved ? 1 : half, 2 * half, step);
  onnx_value *first = satu_onnx_sub(r, satu_onnx_mul(r, a, cosines), satu_onnx_mul(r, b, sines)),
             *second = satu_onnx_add(r, satu_onnx_mul(r, a, sines), satu_onnx_mul(r, b, cosines));
  onnx_value *turned = satu_onnx_concat(
      r, -1, ONNX_LIST(satu_onnx_trail(r, first, interleaved), satu_onnx_trail(r, second, interleaved)));
  if (interleaved)
    turned = satu_onnx_reshape(r, turned,
                               satu_onnx_join(r, ONNX_LIST(satu_onnx_sizes(r, x, 0, 3), satu_onnx_index(r, 2 * half))));
  return satu_onnx_dim(x, 3) == 2 * half
             ? turned
             : satu_onnx_concat(r, 3, ONNX_LIST(turned, satu_onnx_slice(r, x, 3, 2 * half, ONNX_END, 1)));
}

// The variant is 1 for ONNX Runtime's, which has the positions first, and may have only the first of them.
onnx_value *satu_onnx_read_rotary_embedding(onnx_reader *r, onnx_node *n) {
  const bool contributed = n->op->variant;
  onnx_value *x = n->in[0], *positions = n->in[contributed ? 1 : 3],
             *tables[2] = {n->in[1 + contributed], n->in[2 + contributed]};
  const int64_t turning = satu_onnx_int(r, n, "rotary_embedding_dim", 0), half = satu_onnx_dim(tables[0], -1);
  int64_t heads = satu_onnx_int(r, n, "num_heads", 0);
  if (satu_onnx_int(r, n, "is_packed_batching", 0) || satu_onnx_float(r, n, "scale", 1) != 1)
    return satu_onnx_lack(r, "packed batches and a scale are not implemented");
  if (heads == 0 && x->rank == 3 && (x->dim[2] == ONNX_OPEN || half <= 0))
    return satu_onnx_need(r, "the number of heads");
  if (heads == 0 && x->rank == 3) heads = x->dim[2] / (2 * half);
  x = onnx_split_heads(r, x, heads);
  if (positions && contributed && positions->rank < 2)
    positions = satu_onnx_unsqueeze(r,
                                    satu_onnx_add(r, satu_onnx_range(r, satu_onnx_size(r, x, 2)),
                                                  satu_onnx_single(r, satu_onnx_narrow(r, positions))),
                                    0);
  for (int i = 0; i < 2; i++) {
    if (positions) tables[i] = satu_onnx_gather(r, tables[i], positions, 0, 0);
    if (turning > 0) tables[i] = satu_onnx_slice(r, tables[i], -1, 0, turning / 2, 1);
  }
  onnx_value *y = onnx_rotate(r, x, tables[0], tables[1], satu_onnx_int(r, n, "interleaved", 0));
  return n->in[0]->rank == 3 ? onnx_join_heads(r, y) : y;
}

// ---- ONNX Runtime's attention ----

// The mask is a length for each sequence, or has a number for each key, or for each query and key.
static onnx_value *onnx_attend_masked(onnx_reader *r, const onnx_node *n, onnx_attention *a, onnx_value *mask,
                                      onnx_value *start) {
  const float hidden = satu_onnx_float(r, n, "mask_filter_value", -10000);
  a->group = 1;
  a->scale = satu_onnx_float(r, n, "scale", 0);
  if (mask && (mask->rank < 1 || mask->rank > 3))
    return satu_onnx_lack(r, "a mask of rank %d is not implemented", mask->rank);
  if (mask && mask->rank == 1) {
    onnx_value *lengths =
        satu_onnx_reshape(r, mask,
                          satu_onnx_join(r, ONNX_LIST(satu_onnx_size(r, a->q, 0),
                                                      satu_onnx_vector(r, SATU_INT32, (int64_t[]){1, 1, 1}, 3))));
    onnx_mask(r, a, satu_onnx_binary(r, SATU_OP_LESS, satu_onnx_range(r, satu_onnx_size(r, a->k, 2)), lengths), hidden);
  } else if (mask) {
    mask = satu_onnx_unsqueeze(r, mask->rank == 2 ? satu_onnx_unsqueeze(r, mask, 1) : mask, 1);
    onnx_mask(r, a, satu_onnx_with(r, SATU_OP_GREATER, mask, 0), hidden);
  }
  if (satu_onnx_int(r, n, "unidirectional", 0)) onnx_mask(r, a, onnx_causal(r, a, start), -INFINITY);
  return onnx_join_heads(r, onnx_attend(r, a));
}

// From the queries, keys and values side by side.
static onnx_value *onnx_attend_packed(onnx_reader *r, onnx_node *n, onnx_value *packed, onnx_value *mask,
                                      onnx_value *past, onnx_value *bias) {
  const onnx_integers widths = satu_onnx_ints(r, n, "qkv_hidden_sizes");
  if (satu_onnx_int(r, n, "do_rotary", 0) || satu_onnx_int(r, n, "past_present_share_buffer", 0))
    return satu_onnx_lack(r, "rotary embeddings and a shared buffer are not implemented");
  if (satu_onnx_dim(packed, -1) == ONNX_OPEN) return satu_onnx_need(r, "the shape of the weights");
  onnx_value *parts[3];
  for (int64_t i = 0, at = 0; i < 3; i++) {
    const int64_t width = widths.count == 3 ? satu_clamp(widths.at[i], 0, INT32_MAX) : satu_onnx_dim(packed, -1) / 3;
    parts[i] =
        onnx_split_heads(r, satu_onnx_slice(r, packed, -1, at, at + width, 1), satu_onnx_int(r, n, "num_heads", 0));
    at += width;
  }
  onnx_attention a = {.q = parts[0], .k = parts[1], .v = parts[2], .bias = bias};
  onnx_value *start =
      onnx_recall(r, &a, past ? satu_onnx_item(r, past, 0) : NULL, past ? satu_onnx_item(r, past, 1) : NULL);
  if (satu_onnx_wants(n, 1))
    n->out[1] = satu_onnx_concat(r, 0, ONNX_LIST(satu_onnx_unsqueeze(r, a.k, 0), satu_onnx_unsqueeze(r, a.v, 0)));
  return onnx_attend_masked(r, n, &a, mask, start);
}

onnx_value *satu_onnx_read_packed_attention(onnx_reader *r, onnx_node *n) {
  enum { X, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS };
  onnx_value **in = n->in;
  return onnx_attend_packed(r, n, satu_onnx_dense(r, in[X], satu_onnx_move(r, in[WEIGHTS], 0, 1), in[BIAS]), in[MASK],
                            in[PAST], in[SCORE_BIAS]);
}

onnx_value *satu_onnx_read_quantized_attention(onnx_reader *r, onnx_node *n) {
  enum { X, WEIGHTS, BIAS, X_SCALE, WEIGHT_SCALE, MASK, X_ZERO, WEIGHT_ZERO, PAST };
  onnx_value **in = n->in, *x = satu_onnx_dynamic_input(r, in[X], in[X_SCALE], in[X_ZERO]);
  onnx_value *packed =
      satu_onnx_add(r, satu_onnx_dynamic_product(r, x, in[WEIGHTS], in[WEIGHT_SCALE], in[WEIGHT_ZERO]), in[BIAS]);
  return onnx_attend_packed(r, n, packed, in[MASK], in[PAST], NULL);
}

onnx_value *satu_onnx_read_multi_head_attention(onnx_reader *r, onnx_node *n) {
  enum { BIAS = 3, MASK, SCORE_BIAS, PAST_KEYS, PAST_VALUES };
  onnx_value *parts[3], *at = satu_onnx_index(r, 0);
  if (!n->in[1] || !n->in[2] || n->in[0]->rank != 3)
    return satu_onnx_lack(r, "packed queries, keys and values are not implemented");
  for (int i = 0; i < 3; i++) {
    onnx_value *x = n->in[i], *end = satu_onnx_add(r, at, satu_onnx_size(r, x, -1));
    if (n->in[BIAS] && x->rank == 3) x = satu_onnx_add(r, x, satu_onnx_slice_by(r, n->in[BIAS], 0, at, end));
    parts[i] = onnx_split_heads(r, x, satu_onnx_int(r, n, "num_heads", 0));
    at = end;
  }
  onnx_attention a = {.q = parts[0], .k = parts[1], .v = parts[2], .bias = n->in[SCORE_BIAS]};
  onnx_value *start = onnx_recall(r, &a, n->in[PAST_KEYS], n->in[PAST_VALUES]);
  n->out[1] = a.k;
  n->out[2] = a.v;
  return onnx_attend_masked(r, n, &a, n->in[MASK], start);
}

// The cache with the new rows from `start` on, which differs from one sequence to the next. The rest are zeros.
static onnx_value *onnx_extend_cache(onnx_reader *r, onnx_value *past, onnx_value *rows, onnx_value *start,
                                     onnx_value *total) {
  if (!past) return rows;
  onnx_value *room = satu_onnx_size(r, past, 2), *count = satu_onnx_size(r, rows, 2),
             *at = satu_onnx_range(r, satu_onnx_binary(r, SATU_OP_MAXIMUM, room, total));
  onnx_value *pairs = satu_onnx_vector(r, SATU_INT32, (int64_t[]){0, 0, 0, 0, 0, 1, 0, 0}, 8);
  onnx_value *all = satu_onnx_concat(r, 2, ONNX_LIST(past, satu_onnx_pad(r, rows, SATU_OP_PAD, pairs, NULL)));
  onnx_value *among_new = satu_onnx_add(r, satu_onnx_clamp(r, satu_onnx_sub(r, at, start), NULL, count), room);
  return satu_onnx_gather(r, all, satu_onnx_select(r, satu_onnx_binary(r, SATU_OP_LESS, at, start), at, among_new), 2,
                          1);
}

onnx_value *satu_onnx_read_group_query_attention(onnx_reader *r, onnx_node *n) {
  enum { PAST_KEYS = 3, PAST_VALUES, LAST_POSITIONS, TOTAL, COSINES, SINES };
  onnx_value **in = n->in;
  const int64_t heads = satu_onnx_int(r, n, "num_heads", 0), shared = satu_onnx_int(r, n, "kv_num_heads", 0);
  const bool rotates = satu_onnx_int(r, n, "do_rotary", 0), interleaved = satu_onnx_int(r, n, "rotary_interleaved", 0);
  ONNX_REQUIRE(r, in[LAST_POSITIONS] && in[TOTAL] && !in[1] == !in[2] && (!rotates || (in[COSINES] && in[SINES])),
               "an input is missing");
  if (satu_onnx_int(r, n, "local_window_size", -1) != -1 || satu_onnx_int(r, n, "smooth_softmax", 0) == 1)
    return satu_onnx_lack(r, "a local window and a smooth softmax are not implemented");
  onnx_value *q = onnx_split_heads(r, in[0], in[1] ? heads : heads + 2 * shared);
  onnx_attention a = {
      .q = satu_onnx_slice(r, q, 1, 0, heads, 1),
      .k = in[1] ? onnx_split_heads(r, in[1], shared) : satu_onnx_slice(r, q, 1, heads, heads + shared, 1),
      .v = in[2] ? onnx_split_heads(r, in[2], shared) : satu_onnx_slice(r, q, 1, heads + shared, ONNX_END, 1),
      .scale = satu_onnx_float(r, n, "scale", 0),
      .cap = satu_onnx_float(r, n, "softcap", 0)};
  a.group = onnx_group(r, &a);
  // A first prompt may be padded, and starts at 0 all the same.
  onnx_value *count = satu_onnx_size(r, a.q, 2),
             *last = satu_onnx_trail(r, satu_onnx_flatten(r, in[LAST_POSITIONS]), 1),
             *total = satu_onnx_single(r, in[TOTAL]);
  onnx_value *start =
      satu_onnx_clamp(r, satu_onnx_sub(r, satu_onnx_plus(r, last, 1), count), satu_onnx_index(r, 0), NULL);
  if (rotates) {
    onnx_value *positions = satu_onnx_add(r, start, satu_onnx_range(r, count));
    onnx_value *cosines = satu_onnx_gather(r, in[COSINES], positions, 0, 0),
               *sines = satu_onnx_gather(r, in[SINES], positions, 0, 0);
    a.q = onnx_rotate(r, a.q, cosines, sines, interleaved);
    a.k = onnx_rotate(r, a.k, cosines, sines, interleaved);
  }
  n->out[1] = a.k = onnx_extend_cache(r, in[PAST_KEYS], a.k, start, total);
  n->out[2] = a.v = onnx_extend_cache(r, in[PAST_VALUES], a.v, start, total);
  onnx_value *filled = satu_onnx_binary(r, SATU_OP_LESS_EQUAL, satu_onnx_range(r, satu_onnx_size(r, a.k, 2)),
                                        satu_onnx_trail(r, last, 2));
  onnx_mask(r, &a, satu_onnx_binary(r, SATU_OP_LOGICAL_AND, onnx_causal(r, &a, satu_onnx_trail(r, start, 2)), filled),
            -INFINITY);
  return onnx_join_heads(r, onnx_attend(r, &a));
}
