#include "ops/elements.h"

satu_status satu_expect_stored_alike(const satu_operand *x, const char *what, const satu_operand *out,
                                     satu_error *err) {
  SATU_TRY(satu_expect_types(x, what, SATU_SET(out->type), err));
  if (!satu_is_scaled(x) || !satu_is_scaled(out)) return SATU_OK;
  SATU_TRY(satu_expect_quantized(x, what, err));
  SATU_TRY(satu_expect_quantized(out, "the output", err));
  return satu_expect_quantized_alike(x, what, out, err);
}

static bool elements_scales_close(float a, float b) { return a <= b * 1.01F && b <= a * 1.01F; }

satu_status satu_expect_same_steps(const satu_operand *in, const satu_operand *out, satu_error *err) {
  SATU_TRY(satu_expect_types(out, "the output", SATU_SET(in->type), err));
  if (in->type == SATU_FLOAT32 || out->quant.count == 0) return SATU_OK;
  if (in->quant.count == 0) return satu_expect_quantized(out, "the output", err);
  SATU_TRY(satu_expect_quantized(in, "the input", err));
  return satu_expect_output_steps(out, satu_scale(in, 0), satu_zero_point(in, 0), err);
}

satu_status satu_expect_output_steps(const satu_operand *out, float scale, int32_t zero_point, satu_error *err) {
  SATU_TRY(satu_expect_quantized(out, "the output", err));
  if (elements_scales_close(satu_scale(out, 0), scale) && satu_zero_point(out, 0) == zero_point) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "the output has the scale %g and the zero point %d, but needs %g and %d",
                   (double)satu_scale(out, 0), satu_zero_point(out, 0), (double)scale, zero_point);
}
