// How up to three arrays line up with a shape to which they broadcast.
#ifndef SATU_OPS_BINARY_BROADCAST_H
#define SATU_OPS_BINARY_BROADCAST_H

#include "base/operand.h"

// Axes of size 1 are dropped, and neighbours along which the same arrays repeat are merged. The full shape is then
// `rows` rows of dim[0] elements, and equal shapes make a single row.
typedef struct {
  size_t rows;
  size_t dim[SATU_MAX_RANK]; // Innermost first.
  uint8_t rank;              // At least 1.
  uint8_t spans[3];          // Bit k is set if that array has axis k, and clear if it repeats along it.
} satu_broadcast;
SATU_RECORD(satu_broadcast, SATU_OF(size_t, rows, dim), SATU_OF(uint8_t, rank, spans));

// Each of the `count` arrays broadcasts to `full`.
void satu_broadcast_plan(satu_broadcast *plan, const satu_operand *full, const satu_operand *arrays, int count);

// 1 if the array moves along a row, 0 if one of its elements serves the whole row.
static inline size_t satu_broadcast_step(const satu_broadcast *plan, int array) { return plan->spans[array] & 1U; }

// The element of the array at which a row starts.
size_t satu_broadcast_start(const satu_broadcast *plan, int array, size_t row);

#endif
