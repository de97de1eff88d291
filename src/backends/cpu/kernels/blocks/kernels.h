// The kernels of language models: products with weights in blocks, and what surrounds them.
#ifndef SATU_BACKENDS_CPU_KERNELS_BLOCKS_KERNELS_H
#define SATU_BACKENDS_CPU_KERNELS_BLOCKS_KERNELS_H

#include "backends/cpu/kernels/blocks/formats.h"
#include "ops/nn/blocks.h"

enum { SATU_BLOCK = 32 }; // Integers. It is also a whole number of panels on every instruction set.

enum { SATU_CACHE_LINE = 64 };

// 32 values of a product's input, for weights of any type. Integer weights are stored with an offset added, and a sum
// makes up for that by beginning at a start: minus that offset times the sum of these integers. Sets whose sums are 16
// bits wide have two starts in each word, as in sums_nibbles.inc.
typedef struct {
  int8_t integers[SATU_BLOCK];
  float scale;
  float total;                        // The sum of the real values, which a block's minimum multiplies.
  uint32_t start_4, start_5, start_8; // By the bits of the weights.
  uint32_t starts_6[2];               // For each 16 integers.
} satu_input_block;

typedef struct {
  float scale; // These three are set only where the row is quantized as a whole.
  int32_t zero, sum;
  satu_input_block blocks[];
} satu_input_row;

typedef enum {
  SATU_SCALED_BLOCKS,  // Weights and inputs both have a scale for each block.
  SATU_SCALED_WEIGHTS, // The input has one scale, and a zero point.
  SATU_SCALED_WHOLE,   // So has each column of the weights: the sum is an integer to the end.
  SATU_UNSCALED,       // The weights are 16-bit floats, and each block of the input is 32 floats.
  SATU_SCALED_NARROW,  // As SATU_SCALED_WHOLE, with both sides in the forms of narrow.h.
} satu_block_scaling;

static inline size_t satu_input_block_bytes(satu_block_scaling scaling) {
  return scaling == SATU_UNSCALED ? SATU_BLOCK * sizeof(float) : sizeof(satu_input_block);
}

// Unpacked weights stay in the first-level cache while all rows pass.
enum { SATU_UNPACKED_BYTES = 20 << 10 };

// Some blocks of one panel, times some rows.
typedef struct {
  satu_type type; // One of formats.h.
  size_t blocks;
  const uint8_t *weights;
  const uint8_t *in; // At the first of those blocks.
  size_t rows, in_stride;
  float *out;
  size_t out_step;
  bool continues;       // `out` holds the sums of earlier blocks.
  const uint8_t *ahead; // What to prefetch. It moves on by the step with each block of each tile.
  size_t ahead_step;
} satu_panel_product;

// One row is bound by memory, and takes the weights apart in registers. More rows share that work: the weights are
// unpacked once, some blocks at a time, to bytes and float scales or to floats.
typedef struct {
  size_t lanes, tile_rows;
  int byte_offset;                                // Of 8-bit weights: 128 where they must be unsigned, else 0.
  void (*row)(const satu_panel_product *product); // On packed weights.
  // Yields the number of blocks that fitted into SATU_UNPACKED_BYTES.
  size_t (*unpack)(satu_type type, const uint8_t *packed, size_t blocks, uint8_t *unpacked);
  void (*tiles)(const satu_panel_product *product); // On unpacked weights.
  // Applies the scale and the zero point of inputs that are quantized as a whole. `in` is at the satu_input_row, and
  // `weights` at the panel's header: each column's scale, then the sum of its weights (a float unless the type is
  // SATU_INT4 or SATU_INT8).
  void (*rescale)(const satu_panel_product *product);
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
  void (*quantize_blocks)(const float *x, size_t blocks, satu_input_block *out);
  // With `whole`, which stands for SATU_SCALED_WHOLE, the blocks get no starts.
  void (*quantize_row)(const float *x, size_t blocks, bool whole, satu_input_row *out);
  void (*add_bias)(const satu_float_rows *rows, const float *bias, float low, float high); // `bias` may be NULL.
  // Multiplies whole blocks of values by the swish of their gates, or by GELU in its form with tanh.
  void (*gate)(const float *gates, float *values, size_t count, bool gelu);
  void (*to_halves)(const float *x, size_t count, uint16_t *out); // Whole vectors.
} satu_language_kernels;

#endif
