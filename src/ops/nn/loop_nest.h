// Nested loops of any depth that step through one or two tensors.
#ifndef SATU_OPS_NN_LOOP_NEST_H
#define SATU_OPS_NN_LOOP_NEST_H

#include "base/operand.h"

typedef struct {
  size_t size, stride[2];
} satu_loop;
SATU_RECORD(satu_loop, SATU_OF(size_t, size, stride));

// Moves `counters` and `offsets` to the next position, the last loop fastest. After the last position they are back at
// their starting values, and the result is false. No loop may be empty.
static inline bool satu_loops_advance(const satu_loop *loops, int count, size_t *counters, size_t offsets[2]) {
  for (int i = count - 1; i >= 0; i--) {
    for (int side = 0; side < 2; side++) offsets[side] += loops[i].stride[side];
    if (++counters[i] < loops[i].size) return true;
    for (int side = 0; side < 2; side++) offsets[side] -= loops[i].size * loops[i].stride[side];
    counters[i] = 0;
  }
  return false;
}

#endif
