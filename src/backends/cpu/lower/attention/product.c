// With int8, zero points come out of the sum as
//   sum((a - za) * (b - zb)) = sum(a * (b - zb)) - za * sum(b - zb)
// where the second term is the start of a column. Weights of 16 bits hold b - zb. Bytes cannot, so they hold b, and
// zb * sum(a) is taken off each row.
//
// With int16, two products can already overflow 32 bits. So each left row becomes two, of its high and its low bytes,
// whose sums over PRODUCT_DEEPEST terms cannot. The weights of a softmax need no splitting: they add up to about 2^15.
#include "backends/cpu/lower/attention/product.h"

#include "backends/cpu/lower/layers/wide.h"
#include "backends/cpu/weights/pack.h"
#include "backends/cpu/weights/rescaling.h"
#include "ops/nn/batch_matmul.h"

enum { PRODUCT_DEEPEST = 256 };

static bool product_plan_bytes(satu_matrix_product *p, satu_multiplier multiplier, satu_byte_range range) {
  const size_t lanes = p->kernels->lanes;
  const int64_t reach = (int64_t)p->depth * 255 * 255;
  const bool in_floats = p->kernels->rescales_in_floats && satu_can_rescale_in_floats(multiplier);
  if (!satu_can_rescale(multiplier, reach)) return false;
  const satu_rescaling rescaling = satu_rescaling_of(multiplier, 0, reach);
  p->output_stage = satu_byte_output_stage(range, multiplier.shift > 0, in_floats);
  p->left_zero += p->kernels->input_offset;
  for (size_t lane = 0; lane < lanes; lane++) {
    if (in_floats)
      satu_set_float_rescaling(p->columns, lanes, lane, multiplier);
    else
      satu_set_rescaling(p->columns, lanes, lane, &rescaling);
    p->columns[SATU_COLUMN_START * lanes + lane] += (uint32_t)p->depth * (uint32_t)p->left_zero * (uint32_t)p->row_zero;
  }
  return true;
}

bool satu_plan_product(satu_matrix_product *p, const satu_op_view *view, int side) {
  const satu_batch_matmul_params *params = SATU_PARAMS(view, satu_batch_matmul_params);
  p->type = view->out[0].type;
  p->right_type = view->in[1 - side].type;
  p->per_word = p->type == SATU_FLOAT32 ? 1 : p->type == SATU_INT16 ? 2 : p->kernels->word_integers;
  p->words = satu_ceil_div(p->depth, p->per_word);
  if (p->type == SATU_FLOAT32) return true;
  p->left_zero = side == 0 ? params->left_zero : params->right_zero;
  *(p->per_word == 2 ? &p->packed_zero : &p->row_zero) = side == 0 ? params->right_zero : params->left_zero;
  if (p->depth > SATU_MAX_INTEGER_ROW) return false;
  const satu_bounds bounds = satu_activation_bounds(SATU_ACTIVATION_NONE, &view->out[0]);
  p->output_stage.bytes = satu_byte_range_of(p->type, params->output_zero, &bounds);
  if (p->type == SATU_INT8) return product_plan_bytes(p, params->multiplier, p->output_stage.bytes);
  const double reach = p->left_is_softmax ? 0x1p31 : (double)p->depth * 0x1p30;
  if (!satu_wide_factor(params->multiplier, reach, p->factors)) return false;
  for (size_t lane = 1; lane < SATU_MAX_LANES; lane++) p->factors[lane] = p->factors[0];
  return p->left_zero == 0 && (p->packed_zero == 0 || p->right_type == SATU_INT8);
}

static size_t product_padded(const satu_matrix_product *p, size_t cols) {
  return (cols + p->kernels->lanes - 1) & -p->kernels->lanes;
}
static size_t product_row_bytes(const satu_matrix_product *p) { return p->words * SATU_WORD; }
static size_t product_weight_bytes(const satu_matrix_product *p) {
  return product_padded(p, p->cols) * product_row_bytes(p);
}

static size_t product_staged_bytes(const satu_matrix_product *p, size_t rows) {
  return satu_round_up(rows * product_row_bytes(p), SATU_ALIGNMENT);
}

// For int8 the columns follow the weights.
size_t satu_packed_right_bytes(const satu_matrix_product *p) {
  const size_t columns = p->type == SATU_INT8 ? product_padded(p, p->cols) * SATU_COLUMN_VECTORS * SATU_WORD : 0;
  return satu_round_up(product_weight_bytes(p) + columns, SATU_ALIGNMENT);
}

// Staged rows, or a panel on its way to being packed. After those, a panel of sums for each part, or the rows' terms.
size_t satu_product_work_bytes(const satu_matrix_product *p, size_t rows) {
  if (p->type == SATU_FLOAT32) return 0;
  const size_t parts = 2 * satu_ceil_div(p->depth, PRODUCT_DEEPEST);
  return product_staged_bytes(p, satu_max_size(2 * rows, p->kernels->panel_cols)) +
         (p->type == SATU_INT16 ? parts : 1) * rows * SATU_MAX_PANEL * SATU_WORD;
}

// Each column is a row in memory. `part` has the panel's.
static void product_pack_columns(const satu_matrix_product *p, satu_rows part, uint8_t *work) {
  const size_t row_bytes = product_row_bytes(p), given_bytes = p->depth * satu_type_size(p->right_type);
  const bool widens = p->right_type == SATU_INT8 && p->per_word == 2;
  if (widens || given_bytes != row_bytes) {
    for (size_t col = 0; col < part.rows; col++) {
      const int8_t *from = (const int8_t *)part.a + col * part.a_stride;
      int16_t *to = (void *)(work + col * row_bytes);
      memset((uint8_t *)to + row_bytes - SATU_WORD, 0, SATU_WORD);
      if (widens)
        satu_widen_weights(from, p->depth, p->packed_zero, to);
      else
        memcpy(to, from, given_bytes);
    }
    part.a = work;
    part.a_stride = row_bytes;
  }
  p->kernels->transpose(&part);
}

static void product_fill_columns(const satu_matrix_product *p, const uint8_t *weights, size_t cols, uint32_t *columns,
                                 uint8_t *work) {
  const size_t lanes = p->kernels->lanes;
  uint32_t sums[SATU_MAX_PANEL];
  satu_sum_columns(p->kernels, weights, p->words, cols, (int32_t *)sums, work);
  for (size_t col = 0; col < cols; col += lanes, columns += SATU_COLUMN_VECTORS * lanes) {
    memcpy(columns, p->columns, SATU_COLUMN_VECTORS * lanes * SATU_WORD);
    for (size_t lane = 0; lane < lanes; lane++)
      columns[SATU_COLUMN_START * lanes + lane] -= (uint32_t)p->left_zero * sums[col + lane];
  }
}

void satu_pack_right(const satu_matrix_product *p, const uint8_t *right, uint8_t *packed, uint8_t *work) {
  const satu_kernels *kernels = p->kernels;
  const size_t element = satu_type_size(p->right_type);
  uint32_t *columns = (void *)(packed + product_weight_bytes(p));
  for (size_t col = 0; col < p->cols; col += kernels->panel_cols) {
    const size_t cols = satu_min_size(p->cols - col, kernels->panel_cols), padded = product_padded(p, cols);
    uint8_t *weights = packed + col * product_row_bytes(p);
    const satu_rows part = {.rows = p->depth,
                            .cols = cols,
                            .a = right + col * p->col_step * element,
                            .out = weights,
                            .a_stride = p->depth_step * element,
                            .out_stride = padded * SATU_WORD};
    if (padded > cols) memset(weights, 0, padded * product_row_bytes(p));
    if (p->col_step != 1)
      product_pack_columns(p,
                           (satu_rows){.rows = cols,
                                       .cols = p->words,
                                       .a = part.a,
                                       .out = weights,
                                       .a_stride = p->col_step * element,
                                       .out_stride = part.out_stride},
                           work);
    else if (p->type == SATU_FLOAT32)
      kernels->stage[SATU_UNIT_FLOAT32](&part, 0);
    else
      kernels->weave(&part, p->right_type, p->per_word, p->packed_zero);
    if (p->type == SATU_INT16 && kernels->arrange_int16) kernels->arrange_int16((void *)weights, 1, p->words, padded);
    if (p->type != SATU_INT8) continue;
    if (kernels->arrange) kernels->arrange((void *)weights, 1, p->words, padded);
    product_fill_columns(p, weights, padded, columns + col * SATU_COLUMN_VECTORS, work);
  }
}

static void product_stage_bytes(const satu_matrix_product *p, const satu_rows *rows, uint8_t *work, satu_gemm *job) {
  const satu_kernels *kernels = p->kernels;
  job->a = work;
  job->a_stride = product_row_bytes(p);
  job->output_stage = &p->output_stage;
  kernels->stage[SATU_UNIT_INT8](&(satu_rows){.rows = rows->rows,
                                              .cols = p->depth,
                                              .a = rows->a,
                                              .out = work,
                                              .a_stride = rows->a_stride,
                                              .out_stride = job->a_stride},
                                 kernels->input_offset);
  if (p->row_zero == 0) return;
  int32_t *terms = (void *)(work + product_staged_bytes(p, rows->rows));
  job->row_terms = terms;
  for (size_t row = 0; row < rows->rows; row++) {
    const int32_t sum = kernels->sum_integers(rows->a + row * rows->a_stride, p->depth, SATU_INT8) +
                        (int32_t)p->depth * kernels->input_offset;
    for (size_t lane = 0; lane < kernels->lanes; lane++) *terms++ = sum * p->row_zero;
  }
}

static void product_split_rows(const satu_matrix_product *p, const satu_rows *rows, uint8_t *work) {
  const size_t depth = p->depth;
  for (size_t row = 0; row < rows->rows; row++) {
    const int16_t *restrict x = (const void *)(rows->a + row * rows->a_stride);
    int16_t *restrict high = (void *)(work + row * product_row_bytes(p)), *restrict low =
                                                                              high + rows->rows * 2 * p->words;
    for (size_t i = 0; i < depth; i++) {
      high[i] = (int16_t)(x[i] >> 8);
      low[i] = (int16_t)(x[i] & 255);
    }
  }
}

static void product_multiply_int16(const satu_matrix_product *p, const uint8_t *packed, const satu_rows *rows,
                                   uint8_t *work) {
  static const double no_starts[SATU_MAX_LANES];
  const bool split = !p->left_is_softmax;
  satu_wide_product job = {.rows = rows->rows,
                           .split = split,
                           .a = split ? work : rows->a,
                           .a_stride = split ? product_row_bytes(p) : rows->a_stride,
                           .words = p->words,
                           .part_words = split ? PRODUCT_DEEPEST / 2 : p->words,
                           .sums = work + product_staged_bytes(p, 2 * rows->rows)};
  if (split) product_split_rows(p, rows, work);
  for (size_t col = 0; col < p->cols; col += p->kernels->panel_cols) {
    job.cols = satu_min_size(p->cols - col, p->kernels->panel_cols);
    job.weights = packed + col * product_row_bytes(p);
    satu_wide_sums sums = satu_multiply_wide(p->kernels, &job);
    sums.starts = no_starts;
    sums.factors = p->factors;
    sums.range = p->output_stage.bytes;
    sums.out = rows->out + col * sizeof(int16_t);
    sums.out_stride = rows->out_stride;
    p->kernels->requantize_wide(&sums);
  }
}

void satu_multiply_rows(const satu_matrix_product *p, const uint8_t *packed, const satu_rows *rows, uint8_t *work) {
  if (p->type == SATU_INT16) {
    product_multiply_int16(p, packed, rows, work);
    return;
  }
  const bool bytes = p->type == SATU_INT8;
  satu_gemm job = satu_plain_gemm(SATU_OUTPUT_STAGE_FLOAT, rows->rows, p->words);
  job.a = rows->a;
  job.a_stride = rows->a_stride;
  job.out_stride = rows->out_stride;
  job.prefetch_step = satu_prefetch_step(p->kernels, rows->rows);
  if (bytes) product_stage_bytes(p, rows, work, &job);
  for (size_t col = 0; col < p->cols; col += p->kernels->panel_cols) {
    job.cols = satu_min_size(p->cols - col, p->kernels->panel_cols);
    job.weights = (const void *)(packed + col * product_row_bytes(p));
    job.prefetch = (const uint8_t *)(job.weights + job.cols * p->words);
    job.out = rows->out + col * (bytes ? 1 : SATU_WORD);
    if (bytes)
      job.columns = (const uint32_t *)(const void *)(packed + product_weight_bytes(p)) + col * SATU_COLUMN_VECTORS;
    p->kernels->gemm[bytes ? SATU_UNIT_INT8 : SATU_UNIT_FLOAT32](&job);
  }
}
