// A constant matrix, packed for the matrix kernel, for steps that multiply by it on the way to something else.
#ifndef SATU_BACKENDS_CPU_LOWER_LAYERS_MATRIX_H
#define SATU_BACKENDS_CPU_LOWER_LAYERS_MATRIX_H

#include "backends/cpu/weights/pack.h"

// What products are.
typedef enum {
  SATU_MATRIX_FLOAT,
  SATU_MATRIX_DYNAMIC, // Floats, from int8 weights and rows that are quantized first.
  SATU_MATRIX_SUMS,    // int32, from int8 weights and int8 rows.
} satu_matrix_kind;

typedef struct {
  satu_matrix_kind kind;
  int value;          // A constant: [cols, depth].
  size_t cols, depth; // Neither is 0.
  const void *bias;   // NULL, or a float for each column. For SUMS an int32.
  float scale;        // DYNAMIC: of the weights.
  bool asymmetric;    // DYNAMIC: of the rows.
  int32_t input_zero; // SUMS

  // Set by satu_pack_matrix.
  satu_packing packing;
  const uint8_t *packed;
  const uint32_t *columns;
} satu_matrix;

satu_status satu_pack_matrix(satu_lowering *l, satu_matrix *matrix, satu_error *err);

// Rows in the form that the kernel reads, for any matrix of the same kind and depth.
typedef struct {
  size_t count;
  const uint8_t *data;
  size_t stride;
  const satu_row_quant *quant;
} satu_staged_rows;

size_t satu_staging_bytes(const satu_matrix *matrix, size_t rows); // A multiple of SATU_ALIGNMENT.
satu_staged_rows satu_stage_rows(const satu_matrix *matrix, const void *rows, size_t count, size_t stride,
                                 uint8_t *scratch);

typedef struct {
  uint8_t *out; // A word for each column of each row.
  size_t stride;
  bool add;    // Floats: to what is there.
  float limit; // Floats: of the magnitude.
} satu_product;

void satu_multiply(const satu_matrix *matrix, const satu_staged_rows *rows, const satu_product *product);

// A guess at the cycles that one thread takes.
static inline uint64_t satu_matrix_cycles(const satu_matrix *matrix, size_t rows) {
  return (uint64_t)matrix->packing.padded_cols / matrix->packing.kernels->lanes * (matrix->packing.words + 2) *
         (rows + 2) / 2;
}

#endif
