#include "ops/nn/blocks.h"

#include "ops/check.h"
#include "ops/layout/indices.h"

// The first axis counts the rows. `scales` is NULL for GGML's types.
static satu_status blocks_check_matrix(const satu_operand *x, const satu_operand *scales, const char *what,
                                       satu_error *err) {
  SATU_TRY(satu_expect_rank(x, what, 2, SATU_MAX_RANK, err));
  const size_t count = satu_elements(x);
  SATU_REQUIRE(count > 0, err, "%s is empty", what);
  if (!scales) return SATU_OK;
  SATU_TRY(satu_expect_types(x, what, SATU_I4 | SATU_I8, err));
  SATU_TRY(satu_expect_types(scales, "the scales", SATU_F16, err));
  const size_t blocks = satu_elements(scales);
  SATU_REQUIRE(blocks > 0 && count % blocks == 0 && (size_t)satu_last_dim(x) % (count / blocks) == 0, err,
               "%zu scales do not cut the rows of %s, of shape %s, into equal blocks", blocks, what,
               satu_shape_text(x).text);
  return SATU_OK;
}

static satu_block_matrix blocks_matrix_of(const satu_operand *x, const satu_operand *scales) {
  return (satu_block_matrix){.type = x->type,
                             .rows = (size_t)x->dim[0],
                             .depth = satu_dims_product(x, 1, x->rank),
                             .block = scales ? satu_elements(x) / satu_elements(scales) : SATU_GGML_BLOCK};
}

void satu_read_block_integers(satu_type type, const void *data, size_t first, size_t count, int8_t *restrict integers) {
  enum { HALF = SATU_GGML_BLOCK / 2 };
  const uint8_t *bytes = data;
  if (satu_is_ggml(type)) bytes += first / SATU_GGML_BLOCK * satu_ggml_block_bytes(type) + sizeof(uint16_t);
  if (type == SATU_GGML_Q4_0) {
    for (size_t i = 0; i < HALF; i++) {
      integers[i] = (int8_t)((bytes[i] & 15) - 8);
      integers[HALF + i] = (int8_t)((bytes[i] >> 4) - 8);
    }
  } else if (type == SATU_INT4) {
    for (size_t i = 0; i < count; i++) integers[i] = satu_read_i4(data, first + i);
  } else {
    memcpy(integers, type == SATU_INT8 ? bytes + first : bytes, count);
  }
}

uint16_t satu_read_block_scale(satu_type type, const void *data, const void *scales, size_t block) {
  if (!satu_is_ggml(type)) return satu_read_u16(scales, block);
  return satu_read_u16((const uint8_t *)data + block * satu_ggml_block_bytes(type), 0);
}

static const satu_operand *blocks_layer_scales(const satu_op_view *op) {
  return op->op->id == SATU_OP_BLOCKWISE_FULLY_CONNECTED ? &op->in[3] : NULL;
}

satu_status satu_check_block_layer(satu_op_view *op, satu_error *err) {
  const satu_operand *weights = &op->in[1], *bias = &op->in[2];
  SATU_TRY(blocks_check_matrix(weights, blocks_layer_scales(op), "the filter", err));
  SATU_TRY(satu_expect_types(&op->in[0], "the input of block weights", SATU_F32, err));
  op->family = satu_is_ggml(weights->type) ? (satu_family)weights->type : SATU_DYNAMIC_RANGE;
  if (satu_present(bias)) {
    SATU_TRY(satu_expect_types(bias, "the bias", SATU_F32, err));
    SATU_TRY(satu_expect_elements(bias, "the bias", (size_t)weights->dim[0], err));
  }
  return satu_expect_types(&op->out[0], "the output", SATU_F32, err);
}

// The scratch holds a scale for each block of a row of the input, then that row as integers.
satu_status satu_prepare_block_layer(satu_op_view *op, satu_activation activation, satu_error *err) {
  SATU_NEW_PARAMS(satu_block_layer_params, p, op, 0, err);
  p->weights = blocks_matrix_of(&op->in[1], blocks_layer_scales(op));
  p->batch = satu_elements(&op->in[0]) / p->weights.depth;
  p->bounds = satu_activation_bounds(activation, &op->out[0]);
  op->scratch_bytes = p->weights.depth / p->weights.block * sizeof(float) + p->weights.depth;
  return SATU_OK;
}

// Returns the zero point.
static int32_t blocks_quantize(const satu_block_matrix *m, const float *x, float *scales, int8_t *stored) {
  if (!satu_is_ggml(m->type)) {
    const satu_row_quant quant = satu_quantize_row(x, m->depth, true, stored);
    for (size_t b = 0; b < m->depth / m->block; b++) scales[b] = quant.scale;
    return quant.zero;
  }
  for (size_t first = 0; first < m->depth; first += m->block) {
    int64_t reach = 0; // As bits, by which NaN is the largest.
    for (size_t i = first; i < first + m->block; i++) reach = satu_max(reach, satu_float_bits(x[i]) & INT32_MAX);
    const satu_row_quant quant = satu_block_quant_for(satu_bits_float((uint32_t)reach));
    for (size_t i = first; i < first + m->block; i++) stored[i] = satu_quantize_in_row(x[i], quant);
    *scales++ = quant.scale;
  }
  return 0;
}

static int64_t blocks_dot(const satu_block_matrix *m, const void *data, size_t block, const int8_t *x, int32_t zero) {
  int64_t sum = 0;
  for (size_t done = 0; done < m->block; done += SATU_GGML_BLOCK) {
    int8_t weights[SATU_GGML_BLOCK];
    const size_t count = satu_min_size(m->block - done, SATU_GGML_BLOCK);
    satu_read_block_integers(m->type, data, block * m->block + done, count, weights);
    int32_t part = 0;
    for (size_t i = 0; i < count; i++) part += weights[i] * (x[done + i] - zero);
    sum += part;
  }
  return sum;
}

satu_status satu_block_layer_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_block_layer_params *p = params;
  const satu_block_matrix *m = &p->weights;
  const size_t blocks = m->depth / m->block;
  const float *bias = io->in[2];
  const void *weight_scales = satu_is_ggml(m->type) ? NULL : io->in[3];
  float *scales = io->scratch, *out = io->out[0];
  int8_t *stored = (int8_t *)(scales + blocks);
  for (size_t item = 0; item < p->batch; item++) {
    const int32_t zero = blocks_quantize(m, (const float *)io->in[0] + item * m->depth, scales, stored);
    for (size_t row = 0, block = 0; row < m->rows; row++) {
      float sum = 0;
      for (size_t b = 0; b < blocks; b++, block++) {
        const float scale = satu_f16_to_float(satu_read_block_scale(m->type, io->in[1], weight_scales, block));
        sum += (float)blocks_dot(m, io->in[1], block, stored + b * m->block, zero) * (scale * scales[b]);
      }
      *out++ = satu_bound_float(bias ? sum + bias[row] : sum, &p->bounds);
    }
  }
  return SATU_OK;
}

static bool blocks_is_embedding(const satu_op_view *op) { return op->op->id == SATU_OP_BLOCKWISE_EMBEDDING_LOOKUP; }

satu_status satu_infer_block_lookup(satu_op_view *op, int32_t axis, int32_t batch_dims, satu_error *err) {
  const bool embedding = blocks_is_embedding(op);
  const satu_operand *table = &op->in[embedding], *indices = &op->in[!embedding];
  SATU_TRY(blocks_check_matrix(table, embedding ? &op->in[2] : NULL, "the table", err));
  SATU_TRY(satu_expect_types(indices, "the indices", SATU_INDICES, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32, err));
  if ((axis != 0 && axis != -table->rank) || batch_dims != 0)
    return satu_fail(err, SATU_UNSUPPORTED, "a table of blocks is gathered only along its first axis");
  op->family = embedding ? SATU_DYNAMIC_RANGE : (satu_family)table->type;
  int64_t dims[2 * SATU_MAX_RANK];
  memcpy(dims, indices->dim, sizeof indices->dim);
  memcpy(dims + indices->rank, table->dim + 1, sizeof table->dim - sizeof table->dim[0]);
  return satu_set_shape(&op->out[0], indices->rank + table->rank - 1, dims, err);
}

static satu_status blocks_embedding_infer(satu_op_view *op, satu_error *err) {
  return satu_infer_block_lookup(op, 0, 0, err);
}

satu_status satu_block_lookup_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(satu_block_lookup_params, p, op, 0, err);
  const bool embedding = blocks_is_embedding(op);
  *p = (satu_block_lookup_params){.table = blocks_matrix_of(&op->in[embedding], embedding ? &op->in[2] : NULL),
                                  .index_type = op->in[!embedding].type,
                                  .source = embedding,
                                  .picks = satu_elements(&op->in[!embedding])};
  return SATU_OK;
}

satu_status satu_block_lookup_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_block_lookup_params *p = params;
  const satu_block_matrix *m = &p->table;
  const void *data = io->in[p->source], *scales = satu_is_ggml(m->type) ? NULL : io->in[2];
  float *out = io->out[0];
  for (size_t pick = 0; pick < p->picks; pick++) {
    size_t row;
    SATU_TRY(satu_read_index(p->index_type, io->in[1 - p->source], pick, m->rows, &row, err));
    for (size_t at = row * m->depth, count; at < (row + 1) * m->depth; at += count) {
      int8_t integers[SATU_GGML_BLOCK];
      count = satu_min_size(m->block - at % m->block, SATU_GGML_BLOCK);
      satu_read_block_integers(m->type, data, at, count, integers);
      const float scale = satu_f16_to_float(satu_read_block_scale(m->type, data, scales, at / m->block));
      for (size_t i = 0; i < count; i++) *out++ = (float)integers[i] * scale;
    }
  }
  return SATU_OK;
}

const satu_op_methods satu_block_lookup = {.infer = blocks_embedding_infer, .prepare = satu_block_lookup_prepare};
