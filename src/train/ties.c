// A converter can store one parameter of a recurrent layer several times. Each copy stays a weight of its own, with its
// place in the file, but all get the sum of their gradients, so they stay equal and learn as the one parameter would.
#include "train/trainer.h"

// The elements before a weight repeats itself. Folding a bias with a fixed batch gives it a row for each sample.
static size_t ties_span(const satu_module *module, const satu_weight *weight) {
  const satu_operand *x = &module->slots[weight->slot].initial;
  const size_t row = (size_t)satu_last_dim(x), rest = satu_elements(x) - row;
  const bool repeats = weight->in_arithmetic && !weight->uniform &&
                       memcmp(x->data, (const float *)x->data + row, rest * sizeof(float)) == 0;
  return repeats ? row : satu_elements(x);
}

// Whether `copy` is `original` or a part of it, and from which element on.
static bool ties_match(const satu_module *module, const satu_weight *copy, const satu_weight *original,
                       size_t *offset) {
  const satu_operand *part = &module->slots[copy->slot].initial, *whole = &module->slots[original->slot].initial;
  const size_t count = copy->span, all = original->span;
  bool possible;
  if (copy->uniform) // Converters merge any such tensors, so only those that go with one filter are one bias.
    possible = copy > original && copy->filter != SATU_NONE && copy->filter == original->filter && count == all;
  else if (copy->graph != original->graph) // Each graph that applies a layer has its own tensors for it.
    possible = copy > original && count == all && satu_same_shape(part, whole);
  else // In an unrolled layer's first step, the product with a state of zeros is folded into its bias or a gate's part.
    possible = copy->in_arithmetic && original->filter != SATU_NONE && all % count == 0;
  for (*offset = 0; possible && *offset < all; *offset += count)
    if (memcmp(part->data, (const float *)whole->data + *offset, count * sizeof(float)) == 0) return true;
  return false;
}

// Makes `copy`, and any copies of it, copies of `original` or of what that is a copy of.
static void ties_join(satu_training *training, int copy, int original, size_t offset) {
  satu_weight *weights = training->weights;
  if (weights[original].original != SATU_NONE) {
    offset += weights[original].offset;
    original = weights[original].original;
  }
  for (int i = 0; i < training->weight_count && original != copy; i++) {
    if (i != copy && weights[i].original != copy) continue;
    weights[i].original = original;
    weights[i].offset += offset;
  }
}

void satu_find_ties(const satu_module *module, satu_training *training) {
  satu_weight *weights = training->weights;
  const int count = training->weight_count;
  for (int i = 0; i < count; i++) weights[i].span = ties_span(module, &weights[i]);
  for (int copy = 0; copy < count; copy++)
    for (int original = 0; original < count && weights[copy].original == SATU_NONE; original++) {
      size_t offset;
      if (original != copy && ties_match(module, &weights[copy], &weights[original], &offset))
        ties_join(training, copy, original, offset);
    }
  for (int original = 0; original < count; original++) {
    int last = count - 1;
    while (last >= 0 && weights[last].original != original) last--;
    if (last >= 0) weights[satu_max(last, original)].ends_tie = true;
  }
}

// A weight's gradient, summed over its repeats and put in its place among `all` elements.
static int ties_build_term(satu_builder *b, const satu_weight *weight, int gradient, int64_t all) {
  const int64_t span = (int64_t)weight->span, before = (int64_t)weight->offset;
  const int64_t rows = (int64_t)satu_elements(&b->graph->values[weight->value].operand) / span;
  int term = satu_build_reshape(b, gradient, (satu_operand){.type = SATU_FLOAT32, .rank = 2, .dim = {rows, span}});
  if (rows > 1) term = satu_build_reduce(b, SATU_OP_SUM, term, 1U << 0);
  if (span == all) return term;
  const int margins = satu_build_list(b, (int64_t[]){0, 0, before, all - span - before}, 4);
  if (b->status == SATU_OK)
    satu_copy_shape(&b->graph->values[margins].operand, &(satu_operand){.rank = 2, .dim = {2, 2}});
  return satu_build_binary(b, SATU_OP_PAD, term, margins);
}

// A weight's part of the sum, in its own shape.
static int ties_build_share(satu_builder *b, const satu_weight *weight, int sum) {
  const satu_operand shape = satu_build_shape(b, weight->value);
  const int64_t span = (int64_t)weight->span, rows = (int64_t)satu_elements(&shape) / span;
  int share = satu_build_slice(b, sum, (int64_t[]){0, (int64_t)weight->offset}, (int64_t[]){1, span});
  if (rows > 1)
    share = satu_build_binary(b, SATU_OP_BROADCAST_TO, share, satu_build_list(b, (int64_t[]){rows, span}, 2));
  return satu_build_reshape(b, share, shape);
}

void satu_tie_gradients(satu_builder *b, const satu_training *training, int original, int *gradients) {
  const satu_weight *weights = training->weights;
  int sum = SATU_NONE;
  for (int i = 0; i < training->weight_count; i++) {
    const int gradient = gradients[weights[i].value];
    if ((i != original && weights[i].original != original) || gradient == SATU_NONE) continue;
    const int term = ties_build_term(b, &weights[i], gradient, (int64_t)weights[original].span);
    sum = sum == SATU_NONE ? term : satu_build_binary(b, SATU_OP_ADD, sum, term);
  }
  for (int i = 0; i < training->weight_count && sum != SATU_NONE; i++)
    if (i == original || weights[i].original == original)
      gradients[weights[i].value] = ties_build_share(b, &weights[i], sum);
}
