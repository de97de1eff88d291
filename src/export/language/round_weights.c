#include "export/language/round_weights.h"

#include <float.h>
#include <math.h>

#include "ops/check.h"

// False if the block's scale is no finite float16.
static bool rounding_store_block(const float *x, satu_type type, uint8_t *block) {
  const float largest_half = 65504;
  float extreme = 0;
  for (int i = 0; i < SATU_GGML_BLOCK && !isnan(extreme); i++)
    if (!(fabsf(x[i]) <= fabsf(extreme))) extreme = x[i];
  const float scale = type == SATU_GGML_Q4_0 ? extreme / -8 : fabsf(extreme) / 127;
  if (!(fabsf(scale) <= largest_half)) return false;
  const float inverse = fabsf(scale) >= FLT_MIN ? 1 / scale : 0;
  const uint16_t half = satu_float_to_f16(scale);
  uint8_t *integers = (uint8_t *)memcpy(block, &half, sizeof half) + sizeof half;
  for (int i = 0; i < SATU_GGML_BLOCK && type == SATU_GGML_Q8_0; i++)
    integers[i] = (uint8_t)(int)(x[i] * inverse + copysignf(0.49999997F, x[i]));
  for (int i = 0; i < SATU_GGML_BLOCK / 2 && type == SATU_GGML_Q4_0; i++)
    integers[i] = (uint8_t)(satu_min((int)(x[i] * inverse + 8.5F), 15) |
                            satu_min((int)(x[i + SATU_GGML_BLOCK / 2] * inverse + 8.5F), 15) << 4);
  return true;
}

satu_status satu_round_matrix(satu_named_tensor *matrix, satu_type type, satu_region *region, satu_error *err) {
  const satu_operand original = matrix->operand;
  satu_operand *x = &matrix->operand;
  if (x->type == type) return SATU_OK;
  if (satu_is_ggml(type) && satu_last_dim(x) % SATU_GGML_BLOCK != 0)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the rows of %s have %lld weights, but %s needs a multiple of %d",
                     matrix->name, (long long)satu_last_dim(x), satu_type_name(type), SATU_GGML_BLOCK);
  x->type = type;
  uint8_t *out = satu_region_take(region, satu_bytes(x), 1);
  if (!out) return satu_no_memory(err);
  x->data = out;
  if (type == SATU_FLOAT32) satu_widen_floats(&original, 0, satu_elements(x), (void *)out);
  for (size_t at = 0, end = satu_elements(x); at < end && satu_is_ggml(type); at += SATU_GGML_BLOCK) {
    float block[SATU_GGML_BLOCK];
    satu_widen_floats(&original, at, SATU_GGML_BLOCK, block);
    SATU_REQUIRE(rounding_store_block(block, type, out), err, "%s has weights that are NaN or too large for %s",
                 matrix->name, satu_type_name(type));
    out += satu_ggml_block_bytes(type);
  }
  satu_pager_unload(matrix->pager, original.data, satu_bytes(&original));
  matrix->pager = NULL;
  return SATU_OK;
}
