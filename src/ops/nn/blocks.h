// Weights whose rows are cut into blocks, each with a scale of its own: GGML's types, which keep their scales beside
// the integers, and LiteRT's blockwise int4 and int8, whose scales are another tensor. float16 and bfloat16 weights of
// float32 layers count among them, since they too stay small in memory.
#ifndef SATU_OPS_NN_BLOCKS_H
#define SATU_OPS_NN_BLOCKS_H

#include <float.h>

#include "ops/activation.h"
#include "ops/nn/block_types.h"
#include "ops/nn/dynamic_range.h"

typedef struct {
  satu_type type;
  size_t rows, depth, block;
} satu_block_matrix;
SATU_RECORD(satu_block_matrix, SATU_OF(satu_type, type), SATU_OF(size_t, rows, depth, block));

// FULLY_CONNECTED. With GGML weights each block of the input is rounded to int8 by satu_block_quant_for. With LiteRT's,
// each row of it is, asymmetrically. With 16-bit floats it is not rounded.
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
  size_t picks;
} satu_block_lookup_params;
SATU_RECORD(satu_block_lookup_params, SATU_OF(satu_block_matrix, table), SATU_OF(satu_type, index_type),
            SATU_OF(size_t, picks));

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

// The interpreter of a board has no use for these, and leaves their code out.
static inline bool satu_is_half_for_floats(const satu_operand *weights, const satu_operand *floats) {
  return SATU_ON_HOST && (SATU_SET(weights->type) & (SATU_F16 | SATU_BF16)) && floats->type == SATU_FLOAT32;
}

// What FULLY_CONNECTED and GATHER hand over to when they meet such weights.
static inline bool satu_is_block_layer(const satu_op_view *op) {
  return satu_is_ggml(op->in[1].type) || op->op->id == SATU_OP_BLOCKWISE_FULLY_CONNECTED ||
         satu_is_half_for_floats(&op->in[1], &op->in[0]);
}
static inline bool satu_is_block_table(const satu_op_view *op) {
  return satu_is_ggml(op->in[0].type) || satu_is_half_for_floats(&op->in[0], &op->out[0]);
}
satu_status satu_check_block_layer(satu_op_view *op, satu_error *err);
satu_status satu_prepare_block_layer(satu_op_view *op, satu_activation activation, satu_error *err);
satu_status satu_infer_block_lookup(satu_op_view *op, int32_t axis, int32_t batch_dims, satu_error *err);

// The `prepare` of a lookup of rows in blocks, which GATHER shares.
satu_status satu_block_lookup_prepare(satu_op_view *op, satu_error *err);

#endif
