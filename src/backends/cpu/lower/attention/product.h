// A product of two matrices that both change from run to run, with the result that BATCH_MATMUL defines.
#ifndef SATU_BACKENDS_CPU_LOWER_ATTENTION_PRODUCT_H
#define SATU_BACKENDS_CPU_LOWER_ATTENTION_PRODUCT_H

#include "backends/cpu/cpu.h"

typedef struct {
  const satu_kernels *kernels;
  size_t depth, cols;
  size_t depth_step, col_step; // Of the right matrix, in elements. One of them is 1.
  bool left_is_softmax;        // Its rows add up to about one, and may be read to the end of a word.

  // Set by satu_plan_product.
  satu_type type, right_type;
  size_t per_word, words;
  int32_t left_zero;             // As the kernel takes it.
  int32_t packed_zero, row_zero; // The right zero point is taken off in packing, or else by the sums of the left rows.
  satu_output_stage output_stage;
  uint32_t columns[SATU_COLUMN_VECTORS * SATU_MAX_LANES]; // int8: those of any vector, but for the sums of its weights.
  double factors[SATU_MAX_LANES];                         // int16
} satu_matrix_product;

// `side` is the node's input that serves as the left matrix. False if the kernels cannot do it.
bool satu_plan_product(satu_matrix_product *product, const satu_op_view *view, int side);

// Both are multiples of SATU_ALIGNMENT.
size_t satu_packed_right_bytes(const satu_matrix_product *product);
size_t satu_product_work_bytes(const satu_matrix_product *product, size_t rows);

void satu_pack_right(const satu_matrix_product *product, const uint8_t *right, uint8_t *packed, uint8_t *work);
void satu_multiply_rows(const satu_matrix_product *product, const uint8_t *packed, const satu_rows *rows,
                        uint8_t *work);

#endif
