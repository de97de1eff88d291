// A converter can store one parameter of a recurrent layer several times. Each copy stays a weight of its own, with its
// place in the file, but all get the sum of their gradients, so they stay equal and learn as the one parameter would.
#include "train/trainer.h"

// Whether `copy` is `original` or a part of it, and from which element on.
static bool ties_match(const satu_module *module, const satu_weight *copy, const satu_weight *original,
                       size_t *offset) {
  const satu_operand *part = &module->slots[copy->slot].initial, *whole = &module->slots[original->slot].initial;
  const size_t count = satu_elements(part), all = satu_elements(whole);
  bool possible;
  if (copy->uniform) // Converters merge any such tensors, so only those that go with one filter are one bias.
    possible = copy > original && copy->filter != SATU_NONE && copy->filter == original->filter && count == all;
  else if (copy->graph != original->graph) // Each graph that applies a layer has its own tensors for it.
    possible = copy > original && satu_same_shape(part, whole);
  else // In an unrolled layer's first step, the product with a state of zeros is folded into its bias or a gate's part.
    possible = copy->in_arithmetic && original->filter != SATU_NONE && all % count == 0;
  for (*offset = 0; possible && *offset < all; *offset += count)
    if (memcmp(part->data, (const float *)whole->data + *offset, satu_bytes(part)) == 0) return true;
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

static int ties_flatten(satu_builder *b, int x) {
  const int64_t count = (int64_t)satu_elements(&b->graph->values[x].operand);
  return satu_build_reshape(b, x, (satu_operand){.type = SATU_FLOAT32, .rank = 1, .dim = {count}});
}

void satu_tie_gradients(satu_builder *b, const satu_training *training, int original, int *gradients) {
  const satu_weight *weights = training->weights;
  const satu_operand whole = satu_build_shape(b, weights[original].value);
  int sum = SATU_NONE;
  for (int i = 0; i < training->weight_count; i++) {
    if ((i != original && weights[i].original != original) || gradients[weights[i].value] == SATU_NONE) continue;
    int term = ties_flatten(b, gradients[weights[i].value]);
    const int64_t before = (int64_t)weights[i].offset,
                  missing = (int64_t)satu_elements(&whole) - satu_build_shape(b, term).dim[0];
    if (missing > 0) {
      const int margins = satu_build_list(b, (int64_t[]){before, missing - before}, 2);
      if (b->status != SATU_OK) return;
      satu_copy_shape(&b->graph->values[margins].operand, &(satu_operand){.rank = 2, .dim = {1, 2}});
      term = satu_build_binary(b, SATU_OP_PAD, term, margins);
    }
    sum = sum == SATU_NONE ? term : satu_build_binary(b, SATU_OP_ADD, sum, term);
  }
  for (int i = 0; i < training->weight_count && sum != SATU_NONE; i++) {
    if (i != original && weights[i].original != original) continue;
    const satu_operand shape = satu_build_shape(b, weights[i].value);
    const int64_t begin = (int64_t)weights[i].offset, size = (int64_t)satu_elements(&shape);
    gradients[weights[i].value] = satu_build_reshape(b, satu_build_slice(b, sum, &begin, &size), shape);
  }
}
