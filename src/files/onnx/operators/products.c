// MatMul, Gemm and Einsum.
#include <math.h>

#include "files/onnx/formula.h"

// ---- Attention as PyTorch exports it ----

// What `x` is a multiple of, by a positive factor up to 1 that it multiplies into `factor`.
static onnx_value *onnx_unscaled(onnx_value *x, float *factor) {
  const onnx_node *product = satu_onnx_made_by(x, "Mul");
  float number;
  if (!product || !satu_onnx_scalar(product->in[1], &number) || !(number > 0 && number <= 1) ||
      product->in[0]->rank != x->rank)
    return NULL;
  *factor *= number;
  return product->in[0];
}

static bool onnx_is_finite(const onnx_value *x) {
  float number;
  return satu_onnx_scalar(x, &number) && isfinite(number);
}

// Where(IsNaN(p), 0, p) after a softmax clears the rows that a mask has hidden whole, by -infinity. Without such a mask
// it has nothing to do, and it would keep the attention from being one step.
static const onnx_node *onnx_guarded_softmax(const onnx_node *where) {
  const onnx_node *test = where ? satu_onnx_made_by(where->in[0], "IsNaN") : NULL;
  float number;
  if (!test || test->in[0] != where->in[2] || !satu_onnx_scalar(where->in[1], &number) || number != 0 ||
      where->in[1]->rank > 1)
    return NULL;
  return satu_onnx_made_by(where->in[2], "Softmax");
}

onnx_value *satu_onnx_drop_softmax_guard(onnx_reader *r, const onnx_node *where) {
  const onnx_node *softmax = onnx_guarded_softmax(where);
  if (!softmax) return NULL;
  const onnx_node *sum = satu_onnx_made_by(softmax->in[0], "Add"),
                  *mask = sum ? satu_onnx_made_by(sum->in[1], "Where") : NULL;
  if (!satu_onnx_made_by(sum ? sum->in[0] : softmax->in[0], "MatMul")) return NULL;
  return !sum || (mask && onnx_is_finite(mask->in[1]) && onnx_is_finite(mask->in[2])) ? where->in[2] : NULL;
}

// With any other mask, the rows are cleared after the second product instead.
static onnx_value *onnx_guard_after(onnx_reader *r, onnx_value *weights, onnx_value *values) {
  const onnx_node *softmax = onnx_guarded_softmax(satu_onnx_made_by(weights, "Where"));
  const onnx_node *sum = softmax ? satu_onnx_made_by(softmax->in[0], "Add") : NULL;
  if (!sum || !satu_onnx_made_by(sum->in[0], "MatMul") || sum->in[1]->rank == 0 || values->rank < 2 ||
      weights->rank < 2 ||
      satu_onnx_axis(r, satu_onnx_int(r, softmax, "axis", softmax->opset < 13 ? 1 : -1), weights->rank) !=
          weights->rank - 1)
    return NULL;
  onnx_value *top = satu_onnx_reduce(r, SATU_OP_REDUCE_MAX, sum->in[1], 1U << (sum->in[1]->rank - 1), true);
  onnx_value *y = satu_onnx_matmul(r, softmax->out[0], values);
  return satu_onnx_select(r, satu_onnx_with(r, SATU_OP_GREATER, top, -INFINITY), y, satu_onnx_zero(r, y));
}

onnx_value *satu_onnx_read_matmul(onnx_reader *r, onnx_node *n) {
  float factor = 1;
  onnx_value *a = onnx_unscaled(n->in[0], &factor), *b = onnx_unscaled(n->in[1], &factor);
  if (a && b && !b->fixed) return satu_onnx_times(r, satu_onnx_matmul(r, a, b), factor);
  onnx_value *guarded = onnx_guard_after(r, n->in[0], n->in[1]);
  return guarded ? guarded : satu_onnx_matmul(r, n->in[0], n->in[1]);
}

onnx_value *satu_onnx_read_fused_matmul(onnx_reader *r, onnx_node *n) {
  if (satu_onnx_int(r, n, "transBatchA", 0) || satu_onnx_int(r, n, "transBatchB", 0))
    return satu_onnx_lack(r, "transposed batches are not implemented");
  onnx_value *a =
      satu_onnx_int(r, n, "transA", 0) && n->in[0]->rank > 1 ? satu_onnx_move(r, n->in[0], -2, -1) : n->in[0];
  onnx_value *b =
      satu_onnx_int(r, n, "transB", 0) && n->in[1]->rank > 1 ? satu_onnx_move(r, n->in[1], -2, -1) : n->in[1];
  return satu_onnx_times(r, satu_onnx_matmul(r, a, b), satu_onnx_float(r, n, "alpha", 1));
}

onnx_value *satu_onnx_read_gemm(onnx_reader *r, onnx_node *n) {
  onnx_value *a = n->in[0], *b = n->in[1], *c = n->in[2];
  const float alpha = satu_onnx_float(r, n, "alpha", 1), beta = satu_onnx_float(r, n, "beta", 1);
  ONNX_REQUIRE(r, (n->opset >= 29 ? a->rank > 0 : a->rank == 2) && b->rank == 2,
               "its operands have rank %d and %d, and not 2", a->rank, b->rank);
  if (satu_onnx_int(r, n, "transA", 0) && a->rank > 1) a = satu_onnx_move(r, a, a->rank - 2, a->rank - 1);
  const bool by_rows = satu_onnx_int(r, n, "transB", 0);
  if (c) c = beta == 0 ? NULL : satu_onnx_times(r, c, beta);
  const int64_t width = b->dim[!by_rows];
  if (b->fixed && alpha == 1 && width > 0 && (!c || (satu_onnx_elements(c) == width && satu_onnx_dim(c, -1) == width)))
    return satu_onnx_dense(r, a, by_rows ? b : satu_onnx_move(r, b, 0, 1), c ? satu_onnx_flatten(r, c) : NULL);
  if (a->quant.count > 0) return satu_onnx_lack(r, "this form has no integer kernel");
  onnx_value *y = satu_onnx_times(r, satu_onnx_matmul(r, a, by_rows ? satu_onnx_move(r, b, 0, 1) : b), alpha);
  return c ? satu_onnx_add(r, y, c) : y;
}

// ---- Einsum ----

// The axes of an ellipsis have the labels below SATU_MAX_RANK, of which the last is the highest.
typedef struct {
  onnx_value *x;
  int rank;
  uint8_t labels[SATU_MAX_RANK];
} onnx_term;

typedef struct {
  bool has[128];
} onnx_labels;

static int onnx_label_at(const onnx_term *term, int label) {
  for (int i = 0; i < term->rank; i++)
    if (term->labels[i] == label) return i;
  return -1;
}

// An ellipsis stands for `rank` less the letters or, in the output, for `spread` axes.
static onnx_term onnx_parse_term(onnx_reader *r, satu_string text, int rank, int spread) {
  onnx_term term = {0};
  int letters = 0;
  for (size_t i = 0; i < text.size; i++) letters += text.data[i] != ' ' && text.data[i] != '.';
  if (rank >= 0) spread = rank - letters;
  for (size_t i = 0; i < text.size && satu_onnx_step(r, 1); i++) {
    const char c = text.data[i];
    const bool dots = c == '.' && text.size - i >= 3 && memcmp(text.data + i, "...", 3) == 0;
    if (c == ' ') continue;
    if (!(dots || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) || spread < 0 ||
        term.rank + (dots ? spread : 1) > SATU_MAX_RANK)
      break;
    for (int k = 0; dots && k < spread; k++) term.labels[term.rank++] = (uint8_t)(SATU_MAX_RANK - spread + k);
    if (!dots) term.labels[term.rank++] = (uint8_t)c, letters--;
    if (dots) i += 2;
  }
  if (letters > 0 || (rank >= 0 && term.rank != rank))
    satu_onnx_invalid(r, "the term \"%.*s\" does not suit its tensor", ONNX_SHOWN(text));
  return term;
}

static void onnx_drop_axis(onnx_term *term, int axis) {
  memmove(term->labels + axis, term->labels + axis + 1, (size_t)(--term->rank - axis));
}

// Takes the diagonals of repeated labels, and sums over those that are not `needed`.
static void onnx_simplify_term(onnx_reader *r, onnx_term *term, const onnx_labels *needed) {
  for (int i = (int)satu_clamp(term->rank, 0, SATU_MAX_RANK) - 1; i >= 0; i--) {
    const int first = onnx_label_at(term, term->labels[i]);
    if (first == i && needed->has[term->labels[i]]) continue;
    if (first < i) {
      onnx_value *line = satu_onnx_range(r, satu_onnx_size(r, term->x, i));
      onnx_value *on = satu_onnx_binary(r, SATU_OP_EQUAL, satu_onnx_trail(r, line, term->rank - 1 - first),
                                        satu_onnx_trail(r, line, term->rank - 1 - i));
      term->x = satu_onnx_select(r, on, term->x, satu_onnx_zero(r, term->x));
    }
    term->x = satu_onnx_reduce(r, SATU_OP_SUM, term->x, 1U << i, false);
    onnx_drop_axis(term, i);
  }
}

static void onnx_append_labels(onnx_term *to, const onnx_term *from) {
  for (int i = 0; i < from->rank && to->rank < SATU_MAX_RANK; i++) to->labels[to->rank++] = from->labels[i];
}

// The term's tensor with its axes in the order of three lists of labels.
static onnx_value *onnx_arrange(onnx_reader *r, const onnx_term *term, onnx_term first, const onnx_term *second,
                                const onnx_term *third) {
  int64_t order[SATU_MAX_RANK] = {0};
  onnx_append_labels(&first, second);
  onnx_append_labels(&first, third);
  for (int i = 0; i < first.rank; i++) order[i] = onnx_label_at(term, first.labels[i]);
  return satu_onnx_transpose(r, term->x, order);
}

// Keeps `batch` axes, and makes rows of the next `rows` and columns of the rest.
static onnx_value *onnx_as_matrices(onnx_reader *r, onnx_value *x, int batch, int rows) {
  if (rows == 1 && x->rank == batch + 2) return x;
  return satu_onnx_reshape(
      r, x,
      satu_onnx_join(r, ONNX_LIST(satu_onnx_sizes(r, x, 0, batch), satu_onnx_product(r, x, batch, batch + rows),
                                  satu_onnx_product(r, x, batch + rows, x->rank))));
}

static onnx_term onnx_contract(onnx_reader *r, const onnx_term *a, const onnx_term *b, const onnx_labels *needed) {
  onnx_term batch = {0}, left = {0}, right = {0}, summed = {0};
  for (int i = 0; i < a->rank; i++) {
    onnx_term *kind = onnx_label_at(b, a->labels[i]) < 0 ? &left : needed->has[a->labels[i]] ? &batch : &summed;
    kind->labels[kind->rank++] = a->labels[i];
  }
  for (int i = 0; i < b->rank; i++)
    if (onnx_label_at(a, b->labels[i]) < 0) right.labels[right.rank++] = b->labels[i];
  onnx_value *x = onnx_arrange(r, a, batch, &left, &summed), *y = onnx_arrange(r, b, batch, &summed, &right);
  onnx_value *rows = onnx_as_matrices(r, x, batch.rank, left.rank),
             *product = satu_onnx_matmul(r, rows, onnx_as_matrices(r, y, batch.rank, summed.rank));
  if (left.rank != 1 || right.rank != 1)
    product = satu_onnx_reshape(r, product,
                                satu_onnx_join(r, ONNX_LIST(satu_onnx_sizes(r, product, 0, batch.rank),
                                                            satu_onnx_sizes(r, x, batch.rank, batch.rank + left.rank),
                                                            satu_onnx_sizes(r, y, batch.rank + summed.rank, y->rank))));
  onnx_append_labels(&batch, &left);
  onnx_append_labels(&batch, &right);
  batch.x = product;
  return batch;
}

// The labels of the terms from `first` on.
static onnx_labels onnx_labels_of(const onnx_term *terms, int first, int count) {
  onnx_labels labels = {0};
  for (int t = first; t < count; t++)
    for (int i = 0; i < terms[t].rank; i++) labels.has[terms[t].labels[i]] = true;
  return labels;
}

// The terms of the operands, and then that of the output.
static void onnx_parse_equation(onnx_reader *r, const onnx_node *n, onnx_term *terms) {
  enum { VALUE_TEXT = 4 };
  satu_string rest = satu_onnx_text(r, satu_onnx_attribute(r, n, "equation"), VALUE_TEXT);
  int uses[128] = {0}, spread = 0;
  for (int t = 0; t < n->in_count; t++) {
    size_t length = 0;
    while (length < rest.size && rest.data[length] != ',' && rest.data[length] != '-') length++;
    terms[t] = onnx_parse_term(r, (satu_string){rest.data, length}, n->in[t]->rank, 0);
    terms[t].x = n->in[t];
    for (int i = 0; i < terms[t].rank; i++) uses[terms[t].labels[i]]++;
    length += t + 1 < n->in_count && length < rest.size && rest.data[length] == ',';
    rest = (satu_string){rest.data + length, rest.size - length};
  }
  for (int i = 0; i < SATU_MAX_RANK; i++) spread += uses[i] > 0;
  onnx_term *out = &terms[n->in_count];
  if (rest.size >= 2 && memcmp(rest.data, "->", 2) == 0)
    *out = onnx_parse_term(r, (satu_string){rest.data + 2, rest.size - 2}, -1, spread);
  else if (rest.size > 0)
    satu_onnx_invalid(r, "its equation has more terms than it has inputs");
  for (int label = 0; label < 128 && rest.size == 0; label++) {
    if (uses[label] == 0 || (uses[label] > 1 && label >= SATU_MAX_RANK)) continue;
    if (out->rank == SATU_MAX_RANK) satu_onnx_lack(r, "its result passes the limit of %d axes", SATU_MAX_RANK);
    if (satu_onnx_ok(r)) out->labels[out->rank++] = (uint8_t)label;
  }
  for (int i = 0; i < out->rank; i++)
    if (uses[out->labels[i]] == 0 || onnx_label_at(out, out->labels[i]) < i)
      satu_onnx_invalid(r, "a label of its output is new or repeated");
}

onnx_value *satu_onnx_read_einsum(onnx_reader *r, onnx_node *n) {
  onnx_term terms[ONNX_USUAL_PORTS + 1] = {{0}}, none = {0};
  const int count = n->in_count;
  onnx_parse_equation(r, n, terms);
  onnx_term result = terms[0];
  onnx_labels needed = onnx_labels_of(terms, 1, count + 1);
  onnx_simplify_term(r, &result, &needed);
  for (int t = 1; t < count && satu_onnx_ok(r); t++) {
    onnx_labels shared = needed = onnx_labels_of(terms, t + 1, count + 1);
    for (int i = 0; i < result.rank; i++) shared.has[result.labels[i]] = true;
    onnx_simplify_term(r, &terms[t], &shared);
    result = onnx_contract(r, &result, &terms[t], &needed);
  }
  return onnx_arrange(r, &result, terms[count], &none, &none);
}
