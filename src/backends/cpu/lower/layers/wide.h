// Products of int16 rows and one packed panel, whose sums may need more than 32 bits. They are made in parts that do
// not.
#ifndef SATU_BACKENDS_CPU_LOWER_LAYERS_WIDE_H
#define SATU_BACKENDS_CPU_LOWER_LAYERS_WIDE_H

#include "backends/cpu/weights/pack.h"

typedef struct {
  size_t rows, cols;
  bool split;                   // `a` has the rows' high bytes, and then as many rows of their low bytes.
  const uint32_t *byte_columns; // If not NULL, the operands are those of the int8 kernel, which starts from these.
  const uint8_t *a, *weights;
  size_t a_stride, words, part_words;
  uint8_t *sums; // Room for a panel of each part.
} satu_wide_product;

// Gives the parts, for the caller to say how they are requantized.
satu_wide_sums satu_multiply_wide(const satu_kernels *kernels, const satu_wide_product *product);

#endif
