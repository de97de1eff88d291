// The exact product of many rows of bytes and int8 weights, for a set whose product of bytes gives 16-bit sums.
//
// Such a sum holds any unsigned bytes times weights whose positive ones add up to 128 at most, and whose negative ones
// do too. Trained weights are mostly small, so that is true of nearly any four of them. Packing clips the others and
// lists what it took off, the excess, which the kernel multiplies apart. Lanes are rows, so each column has its own
// list.
#ifndef SATU_BACKENDS_CPU_KERNELS_BLOCKS_NARROW_H
#define SATU_BACKENDS_CPU_KERNELS_BLOCKS_NARROW_H

#include "base/operand.h"

enum {
  SATU_NARROW_REACH = 128,
  SATU_NARROW_GROUP = 8, // Weights. The first halves of their two words make one sum, and the second halves another.
  SATU_NARROW_ROWS = 16, // Of a tile.
  SATU_NARROW_COLS = 4,
};

// The rows of a tile, each quantized as a whole, to unsigned bytes.
typedef struct {
  float scales[SATU_NARROW_ROWS];
  uint32_t zeros[SATU_NARROW_ROWS];
  uint32_t words[][SATU_NARROW_ROWS];
} satu_narrow_rows;

// One more word of weights for each column of a tile, in which each half is within reach.
typedef struct {
  uint32_t offsets[SATU_NARROW_COLS]; // Of the inputs, in bytes from the first of `words`.
  uint32_t weights[SATU_NARROW_COLS];
} satu_excess;

typedef struct {
  float scales[SATU_NARROW_COLS];
  uint32_t sums[SATU_NARROW_COLS]; // Of the weights before they were clipped.
  uint32_t first_excess, excess_count;
} satu_narrow_columns;

typedef struct {
  size_t rows, cols, depth; // The columns are whole tiles. `out` has room for whole tiles of rows too.
  const uint8_t *in;        // A satu_narrow_rows for each tile.
  const int8_t *weights;    // [column][depth], clipped.
  const satu_narrow_columns *columns;
  const satu_excess *excess;
  float *out; // Without gaps.
} satu_narrow_product;

static inline size_t satu_narrow_row_bytes(size_t depth) { return sizeof(satu_narrow_rows) / SATU_NARROW_ROWS + depth; }

// NULL in a set that has no use for them.
typedef struct {
  void (*multiply)(const satu_narrow_product *product);
  // Copies a column of whole blocks, adds it up, and lists the groups that are out of reach. Gives their number.
  size_t (*survey)(const int8_t *weights, size_t depth, int8_t *copy, uint32_t *sum, uint32_t *groups);
} satu_narrow_kernels;

#endif
