// Layer and RMS norms of the last axis, as exporters spell them. With r = 1 / sqrt(variance + epsilon) they are
//   (x - mean) * r        x * r + (0 - mean * r)        x * r
// with a gain and a bias after that or, in the second, in place of the 1 and the 0.
#include "match.h"

typedef struct {
  opencl_match *m;
  int rows, length;
  tensor_ref x, mean; // Their sources, once they have been met.
  tensor_ref gain, bias;
  float epsilon;
} norm_parts;

static bool norm_is_whole(const norm_parts *n, tensor_ref tensor) {
  return size_from_end(tensor, 0) == n->length && tensor->elements == (size_t)n->rows * (size_t)n->length;
}

static bool norm_is_column(const norm_parts *n, tensor_ref tensor) {
  return size_from_end(tensor, 0) == 1 && tensor->elements == (size_t)n->rows;
}

static bool norm_is_constant_row(const norm_parts *n, tensor_ref tensor) {
  return tensor->constant && size_from_end(tensor, 0) == n->length && tensor->elements == (size_t)n->length;
}

// The operands of a commutative operator with a whole result, of which one has a value for each row.
static bool norm_split(const norm_parts *n, const satu_part_operator *op, tensor_ref *whole, tensor_ref *per_row) {
  if (!op || !norm_is_whole(n, op->outputs[0])) return false;
  const bool swapped = !norm_is_whole(n, op->inputs[0]);
  *whole = op->inputs[swapped];
  *per_row = op->inputs[!swapped];
  return norm_is_whole(n, *whole) && norm_is_column(n, *per_row);
}

// The input's reshapes may have other readers, so they stay outside the match.
static bool norm_is_input(norm_parts *n, tensor_ref tensor) {
  const int count = n->m->count;
  tensor_ref source = match_source(n->m, tensor);
  const bool same = !n->x || match_source(n->m, n->x) == source;
  n->m->count = count;
  if (!n->x) n->x = tensor;
  return same && norm_is_whole(n, tensor);
}

// What the tensor holds the mean of each row of, or NULL. Axes of one element may be averaged too.
static tensor_ref norm_averaged(norm_parts *n, tensor_ref tensor) {
  const satu_part_operator *op = match_producer(n->m, tensor, "MEAN");
  if (!op || !norm_is_whole(n, op->inputs[0]) || tensor->elements != (size_t)n->rows) return NULL;
  for (size_t i = 0; i < op->inputs[1]->elements; i++) {
    const int64_t axis = integer_at(op->inputs[1], i);
    if (axis == -1 || axis == op->inputs[0]->rank - 1) return op->inputs[0];
  }
  return NULL;
}

static bool norm_is_mean(norm_parts *n, tensor_ref tensor) {
  tensor_ref averaged = norm_averaged(n, tensor);
  n->mean = tensor;
  return averaged && norm_is_input(n, averaged);
}

static bool norm_takes_input_and_mean(norm_parts *n, const satu_part_operator *op) {
  tensor_ref x, mean;
  return norm_split(n, op, &x, &mean) && norm_is_input(n, x) && norm_is_mean(n, mean);
}

// x - mean if `centres`, and else x.
static bool norm_is_centred(norm_parts *n, tensor_ref tensor, bool centres) {
  if (!centres) return norm_is_input(n, tensor);
  const satu_part_operator *op = match_producer(n->m, tensor, "SUB");
  return op && norm_is_whole(n, op->inputs[0]) && norm_takes_input_and_mean(n, op);
}

static bool norm_is_square(norm_parts *n, tensor_ref tensor, bool centres) {
  const satu_part_operator *op = centres ? match_producer(n->m, tensor, "SQUARED_DIFFERENCE") : NULL;
  if (op) return norm_takes_input_and_mean(n, op);
  if ((op = match_producer(n->m, tensor, "SQUARE"))) return norm_is_centred(n, op->inputs[0], centres);
  op = match_producer(n->m, tensor, "MUL");
  return op && op->inputs[0] == op->inputs[1] && norm_is_centred(n, op->inputs[0], centres);
}

// `root` is RSQRT, or SQRT for a divisor.
static bool norm_is_scale(norm_parts *n, tensor_ref tensor, const char *root, bool centres) {
  const satu_part_operator *op = match_producer(n->m, tensor, root);
  tensor_ref variance = op ? op->inputs[0] : NULL;
  tensor_ref epsilon = variance ? match_constant_operand(n->m, &variance, "ADD", 1) : NULL;
  tensor_ref squares = epsilon ? norm_averaged(n, variance) : NULL;
  if (epsilon) n->epsilon = first_float(epsilon);
  return squares && norm_is_square(n, squares, centres);
}

// r, or r * gain for each element.
static bool norm_is_factor(norm_parts *n, tensor_ref tensor, bool centres) {
  const satu_part_operator *op = norm_is_whole(n, tensor) ? match_producer(n->m, tensor, "MUL") : NULL;
  if (op) {
    const bool first = op->inputs[0]->constant;
    if (n->gain || !norm_is_constant_row(n, op->inputs[!first])) return false;
    n->gain = op->inputs[!first];
    tensor = op->inputs[first];
  }
  return norm_is_column(n, tensor) && norm_is_scale(n, tensor, "RSQRT", centres);
}

// `side` is the operand that holds x.
static bool norm_is_product(norm_parts *n, tensor_ref tensor, bool centres, int side) {
  const satu_part_operator *op = side == 0 ? match_producer(n->m, tensor, "DIV") : NULL;
  const bool divides = op != NULL;
  if (!divides) op = match_producer(n->m, tensor, "MUL");
  if (!op || !norm_is_whole(n, op->inputs[side]) || !norm_is_centred(n, op->inputs[side], centres)) return false;
  if (divides) return norm_is_column(n, op->inputs[1]) && norm_is_scale(n, op->inputs[1], "SQRT", centres);
  return norm_is_factor(n, op->inputs[!side], centres);
}

// The other operand of a product with `factor`, or NULL.
static tensor_ref norm_cofactor(norm_parts *n, const satu_part_operator *op, tensor_ref factor) {
  for (int side = 0; op && side < 2; side++) {
    const int count = n->m->count;
    if (match_source(n->m, op->inputs[side]) == match_source(n->m, factor)) return op->inputs[!side];
    n->m->count = count;
  }
  return NULL;
}

static bool norm_is_zero(tensor_ref constant) {
  for (size_t i = 0; i < constant->elements; i++)
    if (((const float *)constant->data)[i] != 0) return false;
  return true;
}

// `term` is the operand of the sum that holds x, and `side` that of its product.
static bool norm_is_sum(norm_parts *n, tensor_ref tensor, int term, int side) {
  const satu_part_operator *sum = match_producer(n->m, tensor, "ADD");
  const satu_part_operator *scaled = sum ? match_producer(n->m, sum->inputs[term], "MUL") : NULL;
  const satu_part_operator *shift = scaled ? match_producer(n->m, sum->inputs[!term], "SUB") : NULL;
  const satu_part_operator *offset = shift ? match_producer(n->m, shift->inputs[1], "MUL") : NULL;
  if (!offset || !shift->inputs[0]->constant || !norm_is_whole(n, sum->inputs[term])) return false;
  tensor_ref bias = shift->inputs[0], factor = scaled->inputs[side], mean = norm_cofactor(n, offset, factor);
  const bool has_outer_terms = n->gain || n->bias;
  if (!mean || !norm_is_input(n, scaled->inputs[!side]) || !norm_is_mean(n, mean) || !norm_is_factor(n, factor, true))
    return false;
  // With a value for each row, the second term may have any shape on its way.
  if (norm_is_column(n, factor) && norm_is_column(n, sum->inputs[!term])) return norm_is_zero(bias);
  n->bias = bias;
  return !has_outer_terms && norm_is_constant_row(n, bias) && norm_is_column(n, mean) &&
         norm_is_whole(n, offset->outputs[0]) && norm_is_whole(n, offset->inputs[offset->inputs[0] == mean]) &&
         norm_is_whole(n, shift->inputs[1]) && norm_is_whole(n, sum->inputs[!term]);
}

static bool norm_try_spellings(norm_parts *n, tensor_ref tensor) {
  const norm_parts before = *n;
  const int count = n->m->count;
  for (int way = 0; way < 8; way++) {
    const int side = way & 1, other = way >> 1 & 1;
    if (way < 4 ? norm_is_product(n, tensor, !other, side) : norm_is_sum(n, tensor, other, side)) return true;
    *n = before;
    n->m->count = count;
  }
  return false;
}

// A constant for each column must meet rows of that length, whatever reshapes lie between.
static tensor_ref norm_peel(norm_parts *n, tensor_ref *tensor, const char *name) {
  const int count = n->m->count;
  tensor_ref inner = *tensor, constant = match_constant_operand(n->m, &inner, name, n->length);
  if (constant && norm_is_whole(n, inner)) {
    *tensor = inner;
    return constant;
  }
  n->m->count = count;
  return NULL;
}

bool match_norm(opencl_match *m, tensor_ref result) {
  const int length = size_from_end(result, 0);
  norm_parts n = {.m = m, .rows = (int)result->elements / length, .length = length};
  n.bias = norm_peel(&n, &result, "ADD");
  n.gain = norm_peel(&n, &result, "MUL");
  if (length == 1 || !norm_try_spellings(&n, result)) return false;
  const norm_arguments a = {.row = rows_of(m->device, n.rows, length),
                            .centres = n.mean != NULL,
                            .has_gain = n.gain != NULL,
                            .gain_step = n.gain && n.gain->elements > 1,
                            .bias_step = n.bias && n.bias->elements > 1,
                            .epsilon = n.epsilon};
  m->call = (opencl_call){"norm", (size_t)n.rows * (size_t)a.row.team, 4, {.norm = a}, sizeof a};
  m->inputs[0] = n.x;
  m->inputs[1] = n.gain;
  m->inputs[2] = n.bias;
  return true;
}
