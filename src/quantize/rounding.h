// Rounds a layer's weights to integers. With moments, each column's error is made up for by the columns that are still
// to be rounded, as in GPTQ, so that the layer's result changes least.
#ifndef SATU_QUANTIZE_ROUNDING_H
#define SATU_QUANTIZE_ROUNDING_H

#include "quantize/moments.h"

// Weights as a matrix with a row for each output channel.
typedef struct {
  satu_operand operand;
  size_t rows, depth, taps;
  bool depthwise; // The rows are the last axis.
} satu_weight_matrix;

typedef struct {
  satu_type type;            // int4, int8, int16, uint8 with a zero point for each row, Q4_0 or Q8_0.
  size_t block;              // The weights that share a scale. 0 for a whole row.
  const float *least_scales; // NULL, or one for each row.
} satu_weight_grid;

typedef struct {
  satu_operand operand; // With the rows' scales, unless they are in blocks.
  float *scales;        // By row and block.
  float *drifts;        // By row: how much smaller its result has become on average.
  double noise;         // An estimate of the error in the layer's result, relative to that.
} satu_rounded_weights;

// `moments` have been factored, for the same block if the grid has one.
satu_status satu_round_weights(const satu_weight_matrix *matrix, const satu_weight_grid *grid,
                               const satu_moments *moments, const satu_calculator *calculator, satu_region *region,
                               satu_rounded_weights *result, satu_error *err);

#endif
