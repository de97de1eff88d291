// Two batch products with a softmax between them, its scale and additive mask, and the transposes that split and join
// the heads, which become strides.
#include "match.h"

static int attention_matrices(tensor_ref tensor) {
  return (int)tensor->elements / (size_from_end(tensor, 0) * size_from_end(tensor, 1));
}

static bool attention_same_matrices(tensor_ref a, tensor_ref b) {
  return a->elements == b->elements && size_from_end(a, 0) == size_from_end(b, 0) &&
         size_from_end(a, 1) == size_from_end(b, 1);
}

// A tensor's steps, counting from the last axis. They are 0 along an axis of one element, and past the rank.
static void attention_steps(tensor_ref tensor, int steps[4]) {
  for (int back = 0, step = 1; back < 4; step *= size_from_end(tensor, back++))
    steps[back] = size_from_end(tensor, back) > 1 ? step : 0;
}

static matrix_view attention_view_of(const int steps[4], int inner_count) {
  return (matrix_view){.inner_count = inner_count,
                       .outer_step = steps[3],
                       .inner_step = steps[2],
                       .row_step = steps[1],
                       .column_step = steps[0]};
}

static matrix_view attention_dense_view(tensor_ref tensor) {
  const int columns = size_from_end(tensor, 0);
  return (matrix_view){
      .inner_count = 1, .outer_step = columns * size_from_end(tensor, 1), .row_step = columns, .column_step = 1};
}

// The input's axis that becomes the output's `back`, both counting from the last.
static int attention_source_axis(const satu_part_operator *transpose, int back) {
  const int rank = transpose->outputs[0]->rank;
  if (back >= rank) return back;
  const int axis = (int)integer_at(transpose->inputs[1], (size_t)(rank - 1 - back));
  return rank - 1 - (axis < 0 ? axis + rank : axis);
}

// Whether each of the match's operators from `first` on has just one reader.
static bool attention_all_private(const opencl_match *m, int first) {
  for (int i = first; i < m->count; i++)
    if (m->operators[i]->outputs[0]->readers != 1) return false;
  return true;
}

static void attention_peel_scale(opencl_match *m, tensor_ref *tensor, float *scale) {
  const int count = m->count;
  tensor_ref inner = *tensor, factor = match_constant_operand(m, &inner, "MUL", 1);
  if (factor && attention_all_private(m, count) && attention_same_matrices(inner, *tensor)) {
    *scale *= first_float(factor);
    *tensor = inner;
  } else {
    m->count = count;
  }
}

// Moves `*tensor` to what the matrices are read from.
static matrix_view attention_operand(opencl_match *m, tensor_ref *tensor, bool transposed) {
  const int count = m->count;
  matrix_view view = attention_dense_view(*tensor);
  const satu_part_operator *op = match_producer(m, *tensor, "TRANSPOSE");
  if (op && attention_all_private(m, count) && op->outputs[0]->rank <= 4 &&
      attention_same_matrices(op->outputs[0], *tensor)) {
    int dense[4], steps[4];
    attention_steps(op->inputs[0], dense);
    for (int back = 0; back < 4; back++) steps[back] = dense[attention_source_axis(op, back)];
    view = attention_view_of(steps, size_from_end(op->outputs[0], 2));
    *tensor = op->inputs[0];
  } else {
    m->count = count;
  }
  const int row_step = view.row_step;
  if (transposed) {
    view.row_step = view.column_step;
    view.column_step = row_step;
  }
  return view;
}

// The second product, and where its result goes.
static const satu_part_operator *attention_result(opencl_match *m, tensor_ref result, matrix_view *view) {
  const satu_part_operator *op = match_producer(m, result, "TRANSPOSE");
  tensor_ref mixed = op ? op->inputs[0] : result;
  *view = attention_dense_view(mixed);
  if (op) {
    int dense[4], steps[4];
    if (result->rank > 4) return NULL;
    attention_steps(result, dense);
    for (int back = 0; back < 4; back++) steps[attention_source_axis(op, back)] = dense[back];
    *view = attention_view_of(steps, size_from_end(mixed, 2));
  }
  const satu_part_operator *mix = match_producer(m, mixed, "BATCH_MATMUL");
  return mix && !option(mix, "adj_x") && attention_same_matrices(mix->outputs[0], mixed) ? mix : NULL;
}

// The first product, after any scale.
static const satu_part_operator *attention_scores(opencl_match *m, tensor_ref scores, float *scale) {
  attention_peel_scale(m, &scores, scale);
  const satu_part_operator *product = match_producer(m, scores, "BATCH_MATMUL");
  return product && attention_same_matrices(product->outputs[0], scores) ? product : NULL;
}

static const satu_part_operator *attention_masked_scores(opencl_match *m, tensor_ref scores, attention_arguments *a,
                                                         tensor_ref *mask) {
  const satu_part_operator *sum = match_producer(m, scores, "ADD");
  if (!sum) return attention_scores(m, scores, &a->scale);
  tensor_ref whole = sum->outputs[0];
  for (int side = 0, count = m->count; side < 2 && whole->rank <= 4 && attention_same_matrices(whole, scores); side++) {
    m->count = count;
    a->scale = 1;
    const satu_part_operator *product =
        attention_same_matrices(sum->inputs[side], whole) ? attention_scores(m, sum->inputs[side], &a->scale) : NULL;
    if (!product) continue;
    int steps[4];
    *mask = sum->inputs[!side];
    attention_steps(*mask, steps);
    a->mask = attention_view_of(steps, size_from_end(whole, 2));
    return product;
  }
  return NULL;
}

bool match_attention(opencl_match *m, tensor_ref result) {
  attention_arguments a = {.scale = 1, .mask = {.inner_count = 1}};
  const satu_part_operator *mix = attention_result(m, result, &a.out);
  const satu_part_operator *softmax = mix ? match_producer(m, mix->inputs[0], "SOFTMAX") : NULL;
  if (!softmax || !attention_same_matrices(softmax->outputs[0], mix->inputs[0])) return false;
  tensor_ref mask = NULL;
  const satu_part_operator *product = attention_masked_scores(m, softmax->inputs[0], &a, &mask);
  const float beta = (float)satu_part_option_or(softmax, "beta", 1);
  if (!product || (mask && beta != 1)) return false;

  tensor_ref q = product->inputs[0], k = product->inputs[1], v = mix->inputs[1];
  const int matrices = attention_matrices(mix->outputs[0]);
  a.queries = size_from_end(product->outputs[0], 1);
  a.keys = size_from_end(product->outputs[0], 0);
  a.depth = size_from_end(mix->outputs[0], 0);
  const size_t all_keys = (size_t)matrices * (size_t)a.keys * (size_t)a.depth;
  if (a.depth % 4 != 0 || a.depth > m->device->group || attention_matrices(product->outputs[0]) != matrices ||
      attention_matrices(q) != matrices || q->elements != result->elements || k->elements != all_keys ||
      v->elements != all_keys)
    return false;
  a.scale *= beta;
  attention_peel_scale(m, &q, &a.scale);
  attention_peel_scale(m, &k, &a.scale);
  a.q = attention_operand(m, &q, option(product, "adj_x"));
  a.k = attention_operand(m, &k, !option(product, "adj_y"));
  a.v = attention_operand(m, &v, option(mix, "adj_y"));

  const size_t items = (size_t)matrices * (size_t)ceil_div(a.queries, QUERIES) * (size_t)m->device->group;
  if (items > MOST_ELEMENTS) return false;
  m->call = (opencl_call){"attention", items, 5, {.attention = a}, sizeof a};
  memcpy((void *)m->inputs, (const void *)(tensor_ref[]){q, k, v, mask}, 4 * sizeof(tensor_ref));
  return true;
}
