// The rounded forms of each layer's weights.
#include <math.h>

#include "quantize/quantizer.h"

struct satu_rounding {
  satu_rounded_weights weights;
  struct satu_rounding *next;
};

size_t satu_block_for(const satu_quantizer *q, const satu_layer_matrix *weights, satu_type type) {
  if (satu_is_ggml(type)) return SATU_GGML_BLOCK;
  return type == SATU_INT4 && !weights->windowed && q->block && weights->matrix.depth % q->block == 0 ? q->block : 0;
}

// A channel's integer bias has the scale of its products, and must leave room for their sum.
static void stored_find_least_scales(const satu_quantizer *q, const satu_layer_matrix *weights, satu_type type,
                                     const satu_operand *bias, float input_scale, float *least) {
  const double room = q->ladder[0].activations == SATU_INT16 ? 0x1p44 : 0x1p30;
  for (size_t i = 0; i < weights->matrix.rows; i++) {
    least[i] = !q->as_onert ? 0 : type == SATU_INT16 ? 1e-8F : 1e-5F;
    if (bias && input_scale > 0)
      least[i] = fmaxf(least[i], (float)(fabsf(((const float *)bias->data)[i]) / (input_scale * room)));
  }
}

static bool stored_suits(const satu_rounded_weights *rounded, const satu_weight_grid *grid, size_t rows) {
  for (size_t i = 0; grid->least_scales && i < rows; i++)
    if (rounded->scales[i] < grid->least_scales[i]) return false;
  return rounded->operand.type == grid->type;
}

static satu_status stored_find_or_round(satu_quantizer *q, satu_layer_matrix *weights, const satu_weight_grid *grid,
                                        const satu_rounded_weights **result) {
  struct satu_rounding **link = &weights->roundings;
  while (*link && !stored_suits(&(*link)->weights, grid, weights->matrix.rows)) link = &(*link)->next;
  if (!*link) {
    if (grid->block && weights->matrix.depth % grid->block != 0)
      return satu_fail(q->err, SATU_INVALID_ARGUMENT,
                       "the rows of %.*s have %zu weights, but %s needs a multiple of %zu", (int)weights->name.size,
                       weights->name.data, weights->matrix.depth, satu_type_name(grid->type), grid->block);
    if (link == &weights->roundings)
      SATU_TRY(satu_quantizer_progress(q, "rounding", (size_t)weights->layer, (size_t)q->layer_count));
    *link = SATU_TAKE(&q->region, struct satu_rounding, 1);
    if (!*link) return satu_no_memory(q->err);
    SATU_TRY(satu_round_weights(&weights->matrix, grid, &weights->moments, &q->calculator, &q->region,
                                &(*link)->weights, q->err));
  }
  *result = &(*link)->weights;
  return SATU_OK;
}

satu_status satu_rounded_for(satu_quantizer *q, satu_layer_matrix *weights, satu_type type, const satu_operand *bias,
                             float input_scale, const satu_rounded_weights **result) {
  satu_weight_grid grid = {.type = type, .block = satu_block_for(q, weights, type)};
  float *least = NULL;
  if (q->as_onert || input_scale > 0) {
    grid.least_scales = least = satu_allocate(weights->matrix.rows * sizeof *least);
    if (!least) return satu_no_memory(q->err);
    stored_find_least_scales(q, weights, type, bias, input_scale, least);
  }
  const satu_status status = stored_find_or_round(q, weights, &grid, result);
  satu_free(least);
  return status;
}
