#include "backends/cpu/lower/layers/matrix.h"

static size_t matrix_column_words(const satu_matrix *m) {
  return m->kind == SATU_MATRIX_FLOAT ? 1 : SATU_COLUMN_VECTORS;
}

static void matrix_fill_column(const satu_matrix *m, size_t col, uint32_t *columns) {
  const size_t lanes = m->packing.kernels->lanes;
  uint32_t *lane = columns + (col - col % lanes) * matrix_column_words(m) + col % lanes;
  const uint32_t bias = m->bias ? satu_read_u32(m->bias, col) : 0;
  if (m->kind == SATU_MATRIX_FLOAT) {
    *lane = bias;
    return;
  }
  const uint32_t sum = satu_read_u32(m->packed + satu_sums_offset(&m->packing), col);
  if (m->kind == SATU_MATRIX_SUMS) {
    *lane = bias - (uint32_t)(m->input_zero + m->packing.kernels->input_offset) * sum;
    return;
  }
  lane[SATU_COLUMN_WEIGHT_SUM * lanes] = sum;
  lane[SATU_COLUMN_SCALE * lanes] = satu_float_bits(m->scale);
  lane[SATU_COLUMN_BIAS * lanes] = bias;
}

satu_status satu_pack_matrix(satu_lowering *l, satu_matrix *m, satu_error *err) {
  const bool floats = m->kind == SATU_MATRIX_FLOAT;
  const satu_filter filter = {.type = floats ? SATU_FLOAT32 : SATU_INT8,
                              .height = 1,
                              .width = 1,
                              .channels = m->depth,
                              .column_step = (ptrdiff_t)m->depth,
                              .channel_step = 1};
  m->packing =
      satu_plan_packing(&l->cpu->kernels, &filter, floats ? SATU_UNIT_FLOAT32 : SATU_UNIT_INT8, 1, m->cols, true);
  SATU_TRY(satu_get_panels(l, m->value, &m->packing, &m->packed, err));
  SATU_NEW(l, uint32_t, columns, m->packing.padded_cols * matrix_column_words(m), err);
  for (size_t col = 0; col < m->cols; col++) matrix_fill_column(m, col, columns);
  m->columns = columns;
  return SATU_OK;
}

// The scratch holds the staged rows, then for dynamic range their quantization and one row of bytes.
size_t satu_staging_bytes(const satu_matrix *m, size_t rows) {
  if (m->kind == SATU_MATRIX_FLOAT) return 0;
  return satu_round_up(rows * (satu_column_bytes(&m->packing) + sizeof(satu_row_quant)) + m->depth, SATU_ALIGNMENT);
}

satu_staged_rows satu_stage_rows(const satu_matrix *m, const void *rows, size_t count, size_t stride,
                                 uint8_t *scratch) {
  if (m->kind == SATU_MATRIX_FLOAT) return (satu_staged_rows){.count = count, .data = rows, .stride = stride};
  const satu_kernels *kernels = m->packing.kernels;
  const size_t row_bytes = satu_column_bytes(&m->packing);
  if (m->kind == SATU_MATRIX_SUMS) {
    const satu_rows all = {
        .rows = count, .cols = m->depth, .a = rows, .out = scratch, .a_stride = stride, .out_stride = row_bytes};
    kernels->stage[SATU_UNIT_INT8](&all, kernels->input_offset);
    return (satu_staged_rows){.count = count, .data = scratch, .stride = row_bytes};
  }
  satu_row_quant *quant = (void *)(scratch + count * row_bytes);
  uint8_t *bytes = (uint8_t *)(quant + count);
  for (size_t row = 0; row < count; row++) {
    const float *x = (const void *)((const uint8_t *)rows + row * stride);
    float low, high;
    kernels->range(x, m->depth, &low, &high);
    quant[row] = satu_row_quant_for(low, high, m->asymmetric);
    kernels->quantize_row(x, m->depth, quant[row], bytes);
    kernels->stage[SATU_UNIT_INT8](
        &(satu_rows){.rows = 1, .cols = m->depth, .a = bytes, .out = scratch + row * row_bytes}, 0);
  }
  return (satu_staged_rows){.count = count, .data = scratch, .stride = row_bytes, .quant = quant};
}

void satu_multiply(const satu_matrix *m, const satu_staged_rows *rows, const satu_product *product) {
  static const satu_output_kind kinds[] = {SATU_OUTPUT_STAGE_FLOAT, SATU_OUTPUT_STAGE_DYNAMIC, SATU_OUTPUT_STAGE_SUMS};
  static const size_t tap = 0;
  const satu_output_stage output_stage = {.kind = kinds[m->kind], .low = -product->limit, .high = product->limit};
  satu_gemm job = {.rows = rows->count,
                   .a = rows->data,
                   .a_stride = rows->stride,
                   .out_stride = product->stride,
                   .taps = &tap,
                   .tap_count = 1,
                   .words = m->packing.words,
                   .output_stage = &output_stage,
                   .residual_stride = product->stride,
                   .row_quant = rows->quant,
                   .row_quant_step = 1};
  for (size_t i = 0; i < satu_panel_count(&m->packing); i++) {
    const satu_panel panel = satu_panel_at(&m->packing, i);
    job.cols = panel.cols;
    job.prefetch = m->packed + panel.col * satu_column_bytes(&m->packing);
    job.weights = (const void *)job.prefetch;
    job.columns = m->columns + panel.col * matrix_column_words(m);
    job.out = product->out + panel.col * SATU_WORD;
    job.residual = product->add ? job.out : NULL;
    m->packing.kernels->gemm[m->packing.unit](&job);
  }
}
