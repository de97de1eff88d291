// Folding elements into others, as scatters and window reductions do.
#ifndef SATU_OPS_REDUCE_COMBINE_H
#define SATU_OPS_REDUCE_COMBINE_H

#include "ops/elements.h"

// The first six have the numbers of REDUCE_WINDOW's option. Integers wrap, and a NaN is passed on.
typedef enum {
  SATU_COMBINE_ADD = 1,
  SATU_COMBINE_MUL,
  SATU_COMBINE_MINIMUM,
  SATU_COMBINE_MAXIMUM,
  SATU_COMBINE_ALL,
  SATU_COMBINE_ANY,
  SATU_COMBINE_SUBTRACT,
  SATU_COMBINE_REPLACE, // It takes any plain type.
} satu_combiner;
SATU_ENUM_RECORD(satu_combiner);

#define SATU_COMBINABLE (SATU_F32 | SATU_F64 | SATU_B8 | (SATU_INTEGERS & ~SATU_SET(SATU_UINT64)))

// Fails for arithmetic on quantized numbers, whose stored values cannot simply be added or multiplied.
satu_status satu_expect_combinable(satu_combiner combiner, const satu_operand *x, satu_error *err);

// Steps are in elements. With steps of 0, one element serves a whole row, or all of them.
typedef struct {
  size_t rows, columns;
  size_t from_row_step, from_step, to_row_step, to_step;
} satu_combine_block;

// Each element of the block in `to` becomes the combination of itself and its counterpart in `from`.
void satu_combine(satu_combiner combiner, satu_type type, const satu_combine_block *block, const void *from, void *to);

#endif
