// The kernels of language models: products with weights in blocks, and what surrounds them.
#ifndef SATU_BACKENDS_CPU_KERNELS_BLOCKS_KERNELS_H
#define SATU_BACKENDS_CPU_KERNELS_BLOCKS_KERNELS_H

#include "ops/nn/blocks.h"

enum { SATU_BLOCK = 32 }; // Integers. It is also a whole number of panels on every instruction set.

enum { SATU_CACHE_LINE = 64 };

// A row of a product's input. A `start` is its integers' sum times minus the offset of the packed weights.
typedef struct {
  int8_t integers[SATU_BLOCK];
  float scale;
  int32_t start;
} satu_input_block;

typedef struct {
  float scale; // These three are set only where the row is quantized as a whole.
  int32_t zero, start;
  satu_input_block blocks[];
} satu_input_row;

typedef enum {
  SATU_SCALED_BLOCKS,  // Weights and inputs both have a scale for each block.
  SATU_SCALED_WEIGHTS, // The input has one scale, and a zero point.
  SATU_SCALED_WHOLE,   // So has each column of the weights: the sum is an integer to the end.
} satu_block_scaling;

// A panel is two vectors of columns, its halves. It holds:
//   unless SATU_SCALED_BLOCKS, each column's scale and the sum of its weights (a float with SATU_SCALED_WEIGHTS);
//   then for each block 32 integers of each column, and unless SATU_SCALED_WHOLE their float16 scales.
// The integers of a half lie in turns: `run` of each column, then the next `run` of each. With 8 bits the second half
// follows the first. With 4 it is the high nibbles of the same bytes. They are stored with an offset added.
typedef struct {
  satu_block_scaling scaling;
  bool wide; // 8 bits.
  size_t blocks, panels, panel_bytes;
  const uint8_t *weights;
  const uint8_t *in; // Rows.
  size_t rows, in_stride;
  float *out; // Takes whole panels.
  size_t out_step;
} satu_block_product;

typedef struct {
  size_t lanes, run, tile_rows;
  int offsets[2]; // By `wide`.
  void (*multiply)(const satu_block_product *product);
} satu_product_kernels;

// Rows of floats. Steps count elements.
typedef struct {
  size_t rows, cols;
  const float *in;
  float *out;
  size_t in_step, out_step;
} satu_float_rows;

typedef struct {
  size_t lanes;
  // `offset` is that of the weights. With `whole`, which stands for SATU_SCALED_WHOLE, the blocks get no `start`.
  void (*quantize_blocks)(const float *x, size_t blocks, int offset, satu_input_block *out);
  void (*quantize_row)(const float *x, size_t blocks, bool whole, int offset, satu_input_row *out);
  void (*finish)(const satu_float_rows *rows, const float *bias, float low, float high); // `bias` may be NULL.
  void (*gate)(const float *gates, float *values, size_t count);                         // Whole blocks.
  void (*to_halves)(const float *x, size_t count, uint16_t *out);                        // Whole vectors.
} satu_language_kernels;

#endif
