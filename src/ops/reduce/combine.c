#include "ops/reduce/combine.h"

satu_status satu_expect_combinable(satu_combiner combiner, const satu_operand *x, satu_error *err) {
  const bool picks =
      combiner == SATU_COMBINE_MINIMUM || combiner == SATU_COMBINE_MAXIMUM || combiner == SATU_COMBINE_REPLACE;
  if (picks || !satu_is_scaled(x)) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "on quantized numbers it can only replace, or take a minimum or a maximum");
}

#define COMBINE_REALS(combiner, a, b)                                               \
  switch (combiner) {                                                               \
    case SATU_COMBINE_ADD: return (a) + (b);                                        \
    case SATU_COMBINE_MUL: return (a) * (b);                                        \
    case SATU_COMBINE_MINIMUM: return ((a) < (b)) | __builtin_isnan(a) ? (a) : (b); \
    case SATU_COMBINE_MAXIMUM: return ((a) > (b)) | __builtin_isnan(a) ? (a) : (b); \
    case SATU_COMBINE_ALL: return (a) != 0 && (b) != 0;                             \
    case SATU_COMBINE_ANY: return (a) != 0 || (b) != 0;                             \
    case SATU_COMBINE_SUBTRACT: return (a) - (b);                                   \
    default: return b;                                                              \
  }
SATU_SPECIALISED float combine_floats(satu_combiner combiner, float a, float b) { COMBINE_REALS(combiner, a, b) }
static double combine_doubles(satu_combiner combiner, double a, double b) { COMBINE_REALS(combiner, a, b) }

static int64_t combine_integers(satu_combiner combiner, int64_t a, int64_t b) {
  switch (combiner) {
    case SATU_COMBINE_ADD: return satu_add_wrapped(a, b);
    case SATU_COMBINE_MUL: return satu_mul_wrapped(a, b);
    case SATU_COMBINE_MINIMUM: return satu_min(a, b);
    case SATU_COMBINE_MAXIMUM: return satu_max(a, b);
    case SATU_COMBINE_ALL: return a && b;
    case SATU_COMBINE_ANY: return a || b;
    default: return satu_sub_wrapped(a, b);
  }
}

SATU_SPECIALISED void combine_float_block(satu_combiner combiner, satu_combine_block b, const float *restrict from,
                                          float *restrict to) {
  for (size_t row = 0; row < b.rows; row++) {
    const float *x = from + row * b.from_row_step;
    float *y = to + row * b.to_row_step;
    if (b.from_step == 1 && b.to_step == 1) // This one vectorizes.
      for (size_t i = 0; i < b.columns; i++) y[i] = combine_floats(combiner, y[i], x[i]);
    else
      for (size_t i = 0; i < b.columns; i++)
        y[i * b.to_step] = combine_floats(combiner, y[i * b.to_step], x[i * b.from_step]);
  }
}

static void combine_element(satu_combiner combiner, satu_type type, const void *x, void *y) {
  if (combiner == SATU_COMBINE_REPLACE)
    memcpy(y, x, satu_type_size(type));
  else if (type == SATU_FLOAT32)
    *(float *)y = combine_floats(combiner, *(float *)y, *(const float *)x);
  else if (type == SATU_FLOAT64)
    *(double *)y = combine_doubles(combiner, *(double *)y, *(const double *)x);
  else
    satu_store_integer(type, y, 0,
                       combine_integers(combiner, satu_load_integer(type, y, 0), satu_load_integer(type, x, 0)));
}

void satu_combine(satu_combiner combiner, satu_type type, const satu_combine_block *block, const void *from, void *to) {
  switch (type == SATU_FLOAT32 ? (int)combiner : 0) {
    case SATU_COMBINE_ADD: combine_float_block(SATU_COMBINE_ADD, *block, from, to); return;
    case SATU_COMBINE_MUL: combine_float_block(SATU_COMBINE_MUL, *block, from, to); return;
    case SATU_COMBINE_MINIMUM: combine_float_block(SATU_COMBINE_MINIMUM, *block, from, to); return;
    case SATU_COMBINE_MAXIMUM: combine_float_block(SATU_COMBINE_MAXIMUM, *block, from, to); return;
    case SATU_COMBINE_REPLACE: combine_float_block(SATU_COMBINE_REPLACE, *block, from, to); return;
    default: break;
  }
  const size_t size = satu_type_size(type);
  const bool copies = combiner == SATU_COMBINE_REPLACE && block->from_step == 1 && block->to_step == 1;
  for (size_t row = 0; row < block->rows; row++) {
    const uint8_t *x = (const uint8_t *)from + row * block->from_row_step * size;
    uint8_t *y = (uint8_t *)to + row * block->to_row_step * size;
    if (copies) memcpy(y, x, block->columns * size);
    for (size_t i = 0; i < block->columns && !copies; i++)
      combine_element(combiner, type, x + i * block->from_step * size, y + i * block->to_step * size);
  }
}
