#include "ops/sequence/weights.h"

#include "ops/check.h"
#include "ops/nn/dynamic_range.h"

static satu_status weights_check(const satu_operand *x, const char *what, uint32_t types, int64_t rows, int64_t columns,
                                 satu_error *err) {
  SATU_TRY(satu_expect_types(x, what, types, err));
  SATU_TRY(satu_expect_shape(x, what, columns == SATU_RANK_1 ? 1 : 2, (int64_t[]){rows, columns}, err));
  return SATU_SET(x->type) & (SATU_F32 | SATU_I32 | SATU_I64) ? SATU_OK : satu_expect_quantized(x, what, err);
}

satu_status satu_describe_weights(satu_op_view *op, int input, const char *what, uint32_t types, int64_t rows,
                                  int64_t columns, satu_weights *weights, satu_error *err) {
  *weights = (satu_weights){0};
  if (input >= op->in_count || !satu_present(&op->in[input])) return SATU_OK;
  const satu_operand *x = &op->in[input];
  const satu_status status = weights_check(x, what, types, rows, columns, err);
  if (status != SATU_OK) return satu_wrap(err, status, "input %d: ", input);
  const bool quantized = x->type != SATU_FLOAT32;
  *weights = (satu_weights){.input = (uint8_t)input,
                            .present = true,
                            .quantized = quantized,
                            .scale = satu_scale(x, 0),
                            .rows = (int32_t)rows,
                            .columns = (int32_t)columns};
  if (quantized && op->family == SATU_FLOAT32) op->family = SATU_DYNAMIC_RANGE;
  return SATU_OK;
}

void satu_start_sums(const satu_weights *bias, const void *const *in, float *sums, size_t count) {
  const float *values = satu_weights_data(bias, in);
  for (size_t i = 0; i < count; i++) sums[i] = values ? values[i] : 0;
}

void satu_add_float_product(const satu_products *products, const satu_weights *weights, const float *x, float *sums) {
  const float *matrix = satu_weights_data(weights, products->in);
  const size_t rows = (size_t)weights->rows, columns = (size_t)weights->columns;
  if (weights->columns == SATU_RANK_1)
    for (size_t i = 0; i < rows; i++) sums[i] += satu_weight_at(weights, products->in, i) * x[i];
  else
    for (size_t i = 0; i < rows; i++) sums[i] += satu_dot_f32(matrix + i * columns, x, columns);
}

void satu_add_hybrid_product(const satu_products *products, const satu_weights *weights, const float *x, float *sums) {
  if (!weights->quantized || weights->columns == SATU_RANK_1) {
    satu_add_float_product(products, weights, x, sums);
    return;
  }
  const int8_t *matrix = products->in[weights->input];
  const size_t columns = (size_t)weights->columns;
  const satu_row_quant encoding = satu_quantize_row(x, columns, products->asymmetric, products->quantized);
  const float scale = encoding.scale * weights->scale;
  for (size_t i = 0; i < (size_t)weights->rows; i++)
    sums[i] += (float)(int32_t)satu_dot_i8(matrix + i * columns, products->quantized, encoding.zero, columns) * scale;
}
