// The product of staged rows and packed block weights, a panel at a time.
#ifndef SATU_BACKENDS_CPU_LOWER_LANGUAGE_LAYERS_PRODUCT_H
#define SATU_BACKENDS_CPU_LOWER_LANGUAGE_LAYERS_PRODUCT_H

#include "backends/cpu/weights/blocks.h"

typedef struct {
  size_t col, cols;  // Multiples of SATU_BLOCK.
  const uint8_t *in; // Each row is a satu_input_row.
  size_t rows, in_stride;
  float *out;        // Its rows are `cols` apart.
  uint8_t *unpacked; // SATU_UNPACKED_BYTES of scratch, aligned for vectors.
} satu_block_product;

void satu_multiply_blocks(const satu_block_weights *weights, const satu_block_product *product);

#endif
