#include "ops/activation.h"

static int32_t activation_stored(float real, const satu_operand *out) {
  const int64_t low = satu_type_min(out->type), high = satu_type_max(out->type);
  if (__builtin_isinf(real)) return (int32_t)(real < 0 ? low : satu_min(high, INT32_MAX));
  return satu_quantize(real, out->quant.count > 0 ? satu_scale(out, 0) : 1, satu_zero_point(out, 0), low, high);
}

satu_bounds satu_activation_bounds(satu_activation activation, const satu_operand *out) {
  float low = -__builtin_inff(), high = __builtin_inff();
  if (activation == SATU_ACTIVATION_RELU || activation == SATU_ACTIVATION_RELU6) low = 0;
  if (activation == SATU_ACTIVATION_RELU6) high = 6;
  if (activation == SATU_ACTIVATION_RELU_N1_TO_1) {
    low = -1;
    high = 1;
  }
  return (satu_bounds){
      .low = low, .high = high, .stored_low = activation_stored(low, out), .stored_high = activation_stored(high, out)};
}
