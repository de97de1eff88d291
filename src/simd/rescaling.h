// How the factors that rescale integer sums are stored, which follows the processor's instructions.
#ifndef SATU_SIMD_RESCALING_H
#define SATU_SIMD_RESCALING_H

#include <stdint.h>

// For each vector of columns, a kernel's `columns` hold these vectors. Float kernels have only the first.
enum {
  SATU_COLUMN_START, // What the sum starts from.
#ifdef __aarch64__
  // Rescaling, as the processor has it: the sum is shifted left and multiplied by the mantissa in FACTOR. RIGHT is the
  // other shift, negated.
  SATU_COLUMN_FACTOR,
  SATU_COLUMN_RIGHT,
  SATU_COLUMN_LEFT,
#else
  // Rescaling. With u the sum, shifted left and offset by 2^31, the result is the high half of u * FACTOR + the 64-bit
  // addend, less one if u as a signed number exceeds SIGN, shifted right.
  SATU_COLUMN_FACTOR,
  SATU_COLUMN_EVEN_ADDENDS,
  SATU_COLUMN_ODD_ADDENDS,
  SATU_COLUMN_RIGHT,
  SATU_COLUMN_LEFT,
  SATU_COLUMN_SIGN,
#endif
  SATU_COLUMN_VECTORS,
  // Dynamic range, in place of rescaling.
  SATU_COLUMN_WEIGHT_SUM = SATU_COLUMN_FACTOR,
  SATU_COLUMN_SCALE,
  SATU_COLUMN_BIAS,
  // Rescaling in floats: the two parts of the multiplier, and what rounding adds to a positive and a negative sum.
  SATU_COLUMN_COARSE = SATU_COLUMN_FACTOR,
  SATU_COLUMN_FINE,
  SATU_COLUMN_POSITIVE,
  SATU_COLUMN_NEGATIVE,
};

#ifdef __aarch64__
#define SATU_RESCALING_OFFSET UINT32_C(0)
#else
#define SATU_RESCALING_OFFSET (UINT32_C(1) << 31)
#endif

// One lane of the rescaling columns.
typedef struct {
  uint32_t start, factor;
  uint64_t addend;
  int32_t right, left, sign;
} satu_rescaling;

#endif
