#include "ops/binary/broadcast.h"

// Bit i is set if array i has the axis that is `back` from the end.
static unsigned broadcast_owners(const satu_operand *arrays, int count, int back) {
  unsigned owners = 0;
  for (int i = 0; i < count; i++)
    if (back <= arrays[i].rank && arrays[i].dim[arrays[i].rank - back] != 1) owners |= 1U << i;
  return owners;
}

void satu_broadcast_plan(satu_broadcast *plan, const satu_operand *full, const satu_operand *arrays, int count) {
  *plan = (satu_broadcast){0};
  unsigned previous = 0;
  for (int back = 1; back <= full->rank; back++) {
    const size_t size = (size_t)full->dim[full->rank - back];
    if (size == 1) continue;
    const unsigned owners = broadcast_owners(arrays, count, back);
    if (plan->rank == 0 || owners != previous) {
      for (int i = 0; i < count; i++) plan->spans[i] |= (uint8_t)((owners >> i & 1) << plan->rank);
      plan->dim[plan->rank++] = 1;
    }
    plan->dim[plan->rank - 1] *= size;
    previous = owners;
  }
  if (plan->rank == 0) *plan = (satu_broadcast){.dim = {1}, .rank = 1, .spans = {1, 1, 1}};
  plan->rows = plan->dim[0] > 0;
  for (int k = 1; k < plan->rank; k++) plan->rows *= plan->dim[k];
}

size_t satu_broadcast_start(const satu_broadcast *plan, int array, size_t row) {
  const unsigned spans = plan->spans[array];
  size_t start = 0;
  size_t stride = spans & 1 ? plan->dim[0] : 1;
  for (int k = 1; spans >> k != 0; k++) {
    const size_t outer = k + 1 < plan->rank ? row / plan->dim[k] : 0;
    if (spans >> k & 1) {
      start += (row - outer * plan->dim[k]) * stride;
      stride *= plan->dim[k];
    }
    row = outer;
  }
  return start;
}
