// The means and second moments of the rows that a layer multiplies by its weights. A convolution's row is a window,
// in which the taps of a channel are neighbours.
#ifndef SATU_QUANTIZE_MOMENTS_H
#define SATU_QUANTIZE_MOMENTS_H

#include "quantize/products.h"

// All zero has seen nothing.
typedef struct {
  size_t width;
  uint64_t rows;
  double *sums;
  // Second moments cost the square of the width, so they are kept only within groups of neighbouring columns. Row k of
  // `products` is that of column k in its group. It is NULL where only the means are wanted.
  size_t group, stride;
  float *products;
  float *waiting; // Rows that are not in the sums yet.
  size_t waiting_count;

  // After satu_factor_moments, position k stands for the column order[k]. Below the diagonal, products[i][j] is how
  // much of the error at position i the earlier position j can make up for.
  uint32_t *order;
  float *powers, *weights; // By position: its mean square, and what of that the earlier positions leave unexplained.
} satu_moments;

// Groups are whole multiples of `block`. `block` is 0 for the means alone.
satu_status satu_start_moments(satu_moments *moments, size_t width, size_t block, satu_region *region, satu_error *err);

// Room for the next row, which the caller fills.
float *satu_next_moment_row(satu_moments *moments, const satu_calculator *calculator);

// Ends the gathering. The `block` columns that share a scale stay together. `damping` is for weights that are also used
// in a way that the rows do not show. Moments that are not finite are dropped.
satu_status satu_factor_moments(satu_moments *moments, size_t block, float damping, const satu_calculator *calculator,
                                satu_region *region, satu_error *err);

#endif
