// Weights whose rows are cut into blocks, each with a scale of its own: GGML's types, which keep a scale in front of
// every 32 integers, and LiteRT's blockwise int4 and int8, whose scales are another tensor.
#ifndef SATU_OPS_NN_BLOCKS_H
#define SATU_OPS_NN_BLOCKS_H

#include <float.h>

#include "ops/activation.h"
#include "ops/nn/dynamic_range.h"

typedef struct {
  satu_type type;
  size_t rows, depth, block;
} satu_block_matrix;
SATU_RECORD(satu_block_matrix, SATU_OF(satu_type, type), SATU_OF(size_t, rows, depth, block));

// FULLY_CONNECTED. With GGML weights each block of the input is rounded to int8 by satu_block_quant_for. With LiteRT's,
// each row of it is, asymmetrically.
typedef struct {
  satu_block_matrix weights;
  size_t batch;
  satu_bounds bounds;
} satu_block_layer_params;
SATU_RECORD(satu_block_layer_params, SATU_OF(satu_block_matrix, weights), SATU_OF(size_t, batch),
            SATU_OF(satu_bounds, bounds));

// GATHER and EMBEDDING_LOOKUP, which give rows as floats.
typedef struct {
  satu_block_matrix table;
  satu_type index_type;
  int source; // Which input is the table. The other of the first two holds the indices.
  size_t picks;
} satu_block_lookup_params;
SATU_RECORD(satu_block_lookup_params, SATU_OF(satu_block_matrix, table), SATU_OF(satu_type, index_type),
            SATU_OF(int, source), SATU_OF(size_t, picks));

// Both count through the whole tensor. For GGML's types the integers are one whole block.
void satu_read_block_integers(satu_type type, const void *data, size_t first, size_t count, int8_t *integers);
uint16_t satu_read_block_scale(satu_type type, const void *data, const void *scales, size_t block); // As float16.

// For a block of inputs whose largest magnitude is `reach`. As in GGML's Q8_0 the scale keeps 11 bits, but it has the
// range of a float. It is NaN unless `reach` is finite.
static inline satu_row_quant satu_block_quant_for(float reach) {
  if (!(reach <= FLT_MAX)) return (satu_row_quant){.scale = __builtin_nanf(""), .inverse_scale = 0, .zero = 0};
  if (reach < 255 * FLT_MIN) return (satu_row_quant){.scale = 0, .inverse_scale = 0, .zero = 0};
  const float scale = reach / 127;
  const uint32_t bits = satu_float_bits(scale);
  return (satu_row_quant){
      .scale = satu_bits_float((bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffU), .inverse_scale = 1 / scale, .zero = 0};
}

// What FULLY_CONNECTED and GATHER hand over to when they meet such weights.
static inline bool satu_is_block_layer(const satu_op_view *op) {
  return satu_is_ggml(op->in[1].type) || op->op->id == SATU_OP_BLOCKWISE_FULLY_CONNECTED;
}
satu_status satu_check_block_layer(satu_op_view *op, satu_error *err);
satu_status satu_prepare_block_layer(satu_op_view *op, satu_activation activation, satu_error *err);
satu_status satu_infer_block_lookup(satu_op_view *op, int32_t axis, int32_t batch_dims, satu_error *err);

// The `prepare` of a lookup of rows in blocks, which GATHER shares.
satu_status satu_block_lookup_prepare(satu_op_view *op, satu_error *err);

#endif
