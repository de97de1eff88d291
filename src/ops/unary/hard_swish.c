// HARD_SWISH: x * relu6(x + 3) / 6.
#include "ops/unary/unary.h"

static inline float hard_swish_real(float x) {
  const float gate = x < -3 ? 0 : x > 3 ? 6 : x + 3;
  return x * gate / 6;
}

static int16_t hard_swish_saturate(int32_t x) { return (int16_t)satu_clamp(x, INT16_MIN, INT16_MAX); }
static int16_t hard_swish_mantissa(satu_multiplier m) { return hard_swish_saturate(satu_shift_round(m.mantissa, 16)); }

// LiteRT's 16-bit arithmetic. `x` counts 128ths of an input step; `to_gate` maps [-3, 3] to the range of int16.
static int32_t hard_swish_fixed(int16_t x, satu_multiplier to_gate, satu_multiplier to_output) {
  const int early_shift = (int)satu_max(to_gate.shift - 1, 0);
  const int16_t third =
      satu_mul_high16(hard_swish_saturate(satu_fixed_scale(x, early_shift)), hard_swish_mantissa(to_gate));
  const int32_t gate = (hard_swish_saturate(satu_fixed_scale(third, to_gate.shift - early_shift)) + 32768) / 2;
  return satu_shift_round(gate * satu_mul_high16(x, hard_swish_mantissa(to_output)) / 32768, -to_output.shift);
}

static satu_status hard_swish_prepare(satu_op_view *op, satu_error *err) {
  if (!satu_is_scaled(&op->in[0])) return satu_unary_prepare(op, err);
  const float fine_scale = satu_scale(&op->in[0], 0) / 128;
  const satu_multiplier to_gate = satu_multiplier_from(fine_scale / (3.0F / 32768));
  const satu_multiplier to_output = satu_multiplier_from(fine_scale / satu_scale(&op->out[0], 0));
  if (to_output.shift > 0) return satu_table_prepare(op, hard_swish_real, err); // Past what 16 bits can hold.
  SATU_TRY(SATU_UNARY_ALLOCATE(op, satu_table8_params, err));
  satu_table8_params *p = op->params;
  for (int byte = 0; byte < 256; byte++)
    satu_table8_set(p, byte, hard_swish_fixed((int16_t)(satu_table8_input(p, byte) * 128), to_gate, to_output));
  return SATU_OK;
}

static inline float hard_swish_float(const satu_unary_params *p, float x) { return hard_swish_real(x); }

const satu_op_methods satu_hard_swish_op = {.infer = satu_unary_infer, .prepare = hard_swish_prepare};
SATU_UNARY_FLOAT_RUNS(satu_hard_swish, hard_swish_float)
