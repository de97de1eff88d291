// Operators that set their input into a larger output: PAD, PADV2, STABLEHLO_PAD, DILATE and MATRIX_DIAG.
#ifndef SATU_OPS_LAYOUT_PAD_H
#define SATU_OPS_LAYOUT_PAD_H

#include "ops/layout/strided.h"

// The parameters of satu_pad_run, which fills the output and then copies the input over it.
typedef struct {
  size_t before[SATU_MAX_RANK], after[SATU_MAX_RANK]; // Positions added on each axis, by PAD and PADV2 only.
  size_t elements, element_size;                      // Of the output.
  int value_input;    // If the filler is known only in the run, which input it is. Otherwise 0.
  satu_element value; // The filler otherwise.
  satu_strided interior;
} satu_pad_params;
SATU_RECORD(satu_pad_params, SATU_OF(size_t, before, after, elements, element_size), SATU_OF(int, value_input),
            SATU_OF(satu_element, value), SATU_OF(satu_strided, interior));

// Checks a [rows, 2] tensor of amounts before and after, none of them negative.
satu_status satu_expect_margins(const satu_operand *margins, const char *what, int rows, satu_error *err);

static inline int64_t satu_margin_before(const satu_operand *x, int row) { return satu_integer_at(x, 2 * (size_t)row); }
static inline int64_t satu_margin_after(const satu_operand *x, int row) {
  return satu_integer_at(x, 2 * (size_t)row + 1);
}

#endif
