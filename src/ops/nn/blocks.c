#include "ops/nn/blocks.h"

#include "ops/check.h"
#include "ops/layout/indices.h"

// The first axis counts the rows. `scales` is NULL but for LiteRT's types.
static satu_status blocks_check_matrix(const satu_operand *x, const satu_operand *scales, const char *what,
                                       satu_error *err) {
  SATU_TRY(satu_expect_rank(x, what, 2, SATU_MAX_RANK, err));
  const size_t count = satu_elements(x);
  SATU_REQUIRE(count > 0, err, "%s is empty", what);
  if (SATU_ON_HOST && satu_is_ggml(x->type)) // A model file's reader has checked the types that it can hold.
    SATU_REQUIRE((size_t)satu_last_dim(x) % satu_ggml_block_weights(x->type) == 0, err,
                 "the rows of %s, of shape %s, are not whole blocks of %s", what, satu_shape_text(x).text,
                 satu_type_name(x->type));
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

static satu_family blocks_family(satu_type weights) {
  if (satu_is_ggml(weights)) return (satu_family)weights;
  return SATU_ON_HOST && (SATU_SET(weights) & (SATU_F16 | SATU_BF16)) ? SATU_HALF_WEIGHTS : SATU_DYNAMIC_RANGE;
}

static const satu_operand *blocks_layer_scales(const satu_op_view *op) {
  return op->op->id == SATU_OP_BLOCKWISE_FULLY_CONNECTED ? &op->in[3] : NULL;
}

satu_status satu_check_block_layer(satu_op_view *op, satu_error *err) {
  const satu_operand *weights = &op->in[1], *bias = &op->in[2];
  SATU_TRY(blocks_check_matrix(weights, blocks_layer_scales(op), "the filter", err));
  SATU_TRY(satu_expect_types(&op->in[0], "the input of block weights", SATU_F32, err));
  op->family = blocks_family(weights->type);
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

static int32_t blocks_integer(satu_type type, const void *data, size_t index) {
  return type == SATU_INT4 ? satu_read_i4(data, index) : ((const int8_t *)data)[index];
}

satu_status satu_block_layer_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_block_layer_params *p = params;
  const satu_block_matrix *m = &p->weights;
  const float *bias = io->in[2];
  float *out = io->out[0];
  int8_t *stored = io->scratch;
  for (size_t item = 0; item < p->batch; item++) {
    const satu_row_quant quant = satu_quantize_row((const float *)io->in[0] + item * m->depth, m->depth, true, stored);
    for (size_t row = 0; row < m->rows; row++) {
      float sum = 0;
      for (size_t first = 0, at = row * m->depth; first < m->depth; first += m->block) {
        const float scale = satu_f16_to_float(satu_read_u16(io->in[3], at / m->block));
        int64_t dot = 0;
        for (size_t i = first; i < first + m->block; i++, at++)
          dot += (int64_t)blocks_integer(m->type, io->in[1], at) * (stored[i] - quant.zero);
        sum += (float)dot * (scale * quant.scale);
      }
      *out++ = satu_bound_float(bias ? sum + bias[row] : sum, &p->bounds);
    }
  }
  return SATU_OK;
}

static void blocks_quantize(const float *x, size_t depth, float *scales, int8_t *stored) {
  for (size_t first = 0; first < depth; first += SATU_GGML_BLOCK) {
    int64_t reach = 0; // As bits, by which NaN is the largest.
    for (size_t i = first; i < first + SATU_GGML_BLOCK; i++) reach = satu_max(reach, satu_float_bits(x[i]) & INT32_MAX);
    const satu_row_quant quant = satu_block_quant_for(satu_bits_float((uint32_t)reach));
    for (size_t i = first; i < first + SATU_GGML_BLOCK; i++) stored[i] = satu_quantize_in_row(x[i], quant);
    *scales++ = quant.scale;
  }
}

static float blocks_dot(const satu_weight_block *w, const int8_t *x, float scale) {
  int32_t dots[2] = {0}, total = 0;
  for (size_t half = 0, i = 0; half < 2; half++)
    for (; i < (half + 1) * SATU_GGML_BLOCK / 2; i++) {
      dots[half] += w->integers[i] * x[i];
      total += x[i];
    }
  const float least = w->minimum * (scale * (float)total);
  if (w->scales[0] == w->scales[1]) return (float)(dots[0] + dots[1]) * (w->scales[0] * scale) + least;
  return (float)dots[0] * (w->scales[0] * scale) + (float)dots[1] * (w->scales[1] * scale) + least;
}

satu_status satu_ggml_layer_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_block_layer_params *p = params;
  const satu_block_matrix *m = &p->weights;
  const size_t blocks = m->depth / SATU_GGML_BLOCK;
  const float *bias = io->in[2];
  float *scales = io->scratch, *out = io->out[0];
  int8_t *stored = (int8_t *)(scales + blocks);
  for (size_t item = 0; item < p->batch; item++) {
    blocks_quantize((const float *)io->in[0] + item * m->depth, m->depth, scales, stored);
    for (size_t row = 0; row < m->rows; row++) {
      float sum = 0;
      for (size_t b = 0; b < blocks; b++) {
        satu_weight_block weights;
        satu_read_ggml_block(m->type, io->in[1], row * blocks + b, &weights);
        sum += blocks_dot(&weights, stored + b * SATU_GGML_BLOCK, scales[b]);
      }
      *out++ = satu_bound_float(bias ? sum + bias[row] : sum, &p->bounds);
    }
  }
  return SATU_OK;
}

satu_status satu_half_layer_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_block_layer_params *p = params;
  const satu_block_matrix *m = &p->weights;
  const float *x = io->in[0], *bias = io->in[2];
  float *out = io->out[0];
  for (size_t item = 0; item < p->batch; item++, x += m->depth)
    for (size_t row = 0; row < m->rows; row++) {
      float sum = 0, weights[SATU_GGML_BLOCK];
      for (size_t first = 0; first < m->depth; first += SATU_GGML_BLOCK) {
        const size_t count = satu_min_size(m->depth - first, SATU_GGML_BLOCK);
        satu_read_real_weights(m->type, io->in[1], row * m->depth + first, count, weights);
        for (size_t i = 0; i < count; i++) sum += weights[i] * x[first + i];
      }
      *out++ = satu_bound_float(bias ? sum + bias[row] : sum, &p->bounds);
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
  op->family = embedding ? SATU_DYNAMIC_RANGE : SATU_ON_HOST ? blocks_family(table->type) : (satu_family)table->type;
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
                                  .picks = satu_elements(&op->in[!embedding])};
  return SATU_OK;
}

satu_status satu_block_lookup_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_block_lookup_params *p = params;
  const satu_block_matrix *m = &p->table;
  float *out = io->out[0];
  for (size_t pick = 0, row; pick < p->picks; pick++) {
    SATU_TRY(satu_read_index(p->index_type, io->in[0], pick, m->rows, &row, err));
    for (size_t first = row * m->depth; first < (row + 1) * m->depth; first += m->block) {
      const float scale = satu_f16_to_float(satu_read_u16(io->in[2], first / m->block));
      for (size_t at = first; at < first + m->block; at++)
        *out++ = (float)blocks_integer(m->type, io->in[1], at) * scale;
    }
  }
  return SATU_OK;
}

satu_status satu_real_lookup_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_block_lookup_params *p = params;
  const satu_block_matrix *m = &p->table;
  for (size_t pick = 0, row; pick < p->picks; pick++) {
    SATU_TRY(satu_read_index(p->index_type, io->in[1], pick, m->rows, &row, err));
    satu_read_real_weights(m->type, io->in[0], row * m->depth, m->depth, (float *)io->out[0] + pick * m->depth);
  }
  return SATU_OK;
}

const satu_op_methods satu_block_lookup = {.infer = blocks_embedding_infer, .prepare = satu_block_lookup_prepare};
