// Block weights in the layout of the kernels.
#ifndef SATU_BACKENDS_CPU_WEIGHTS_BLOCKS_H
#define SATU_BACKENDS_CPU_WEIGHTS_BLOCKS_H

#include "backends/cpu/cpu.h"
#include "backends/cpu/kernels/blocks/kernels.h"

// A constant matrix whose rows are whole blocks of 32. Each of its rows is a column of the product.
typedef struct {
  const satu_product_kernels *kernels;
  const satu_value *value;
  satu_block_matrix matrix;
  satu_block_scaling scaling;
  const void *scales; // With SATU_SCALED_WEIGHTS.
  const uint8_t *packed;
} satu_block_weights;

// Sets `packed`, from the model's cache.
satu_status satu_pack_block_weights(satu_lowering *l, satu_block_weights *weights, satu_error *err);

// The job for `cols` columns from `col` on, still without its input and output. It rounds `cols` up to whole blocks.
satu_block_product satu_block_product_for(const satu_block_weights *weights, size_t col, size_t cols);

static inline bool satu_block_weights_wide(const satu_block_weights *weights) {
  return satu_type_bits(weights->matrix.type) == 8;
}

// What the input's `start` has to make up for.
static inline int satu_block_weights_offset(const satu_block_weights *weights) {
  return weights->kernels->offsets[satu_block_weights_wide(weights)];
}

// The real values of one row of packed GGML weights.
void satu_unpack_block_row(const satu_block_weights *weights, size_t row, float *out);

#endif
