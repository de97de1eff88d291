// Block weights in the layout of the kernels.
#ifndef SATU_BACKENDS_CPU_WEIGHTS_BLOCKS_H
#define SATU_BACKENDS_CPU_WEIGHTS_BLOCKS_H

#include "backends/cpu/cpu.h"
#include "backends/cpu/kernels/blocks/kernels.h"

// A constant matrix, each of whose rows is a column of the product. Rows of integers are whole blocks of 32, and rows
// of 16-bit floats are filled up to that with zeros.
typedef struct {
  const satu_product_kernels *kernels;
  const satu_value *value;
  satu_block_matrix matrix;
  satu_block_scaling scaling;
  const void *scales; // With SATU_SCALED_WEIGHTS.
  const uint8_t *packed;
} satu_block_weights;

// For a GGML type, float16 or bfloat16.
static inline satu_block_weights satu_block_weights_of(const satu_kernels *kernels, const satu_value *value,
                                                       satu_block_matrix matrix) {
  const bool halves = !satu_is_ggml(matrix.type);
  return (satu_block_weights){.kernels = halves ? &kernels->half_product : &kernels->product,
                              .value = value,
                              .matrix = matrix,
                              .scaling = halves ? SATU_UNSCALED : SATU_SCALED_BLOCKS};
}

// A panel is a header, if the input is quantized as a whole, and then its blocks as in kernels/blocks/formats.h.
typedef struct {
  satu_type type; // As the kernels know it.
  satu_block_format format;
  size_t cols, blocks;
  size_t header_bytes, block_bytes, bytes; // `block_bytes` is the share of 32 weights of each column.
} satu_panel_layout;

satu_panel_layout satu_panel_layout_of(const satu_block_weights *weights);

// Sets `packed`, from the model's cache. Columns are filled up to a multiple of SATU_BLOCK.
satu_status satu_pack_block_weights(satu_lowering *l, satu_block_weights *weights, satu_error *err);

// narrow.c: the same for SATU_SCALED_NARROW. It leaves `packed` NULL if the excess is too much for that form to pay.
satu_status satu_pack_narrow_weights(satu_lowering *l, satu_block_weights *weights, satu_error *err);

// A job with the depth and the weights from column `col` on.
satu_narrow_product satu_narrow_weights_at(const satu_block_weights *weights, size_t col);

// The real values of one row of packed weights, of a GGML type, float16 or bfloat16.
void satu_unpack_block_row(const satu_block_weights *weights, size_t row, float *out);

#endif
