#include "ops/elements.h"

satu_status satu_expect_stored_alike(const satu_operand *x, const char *what, const satu_operand *out,
                                     satu_error *err) {
  SATU_TRY(satu_expect_types(x, what, SATU_SET(out->type), err));
  if (!satu_is_scaled(x) || !satu_is_scaled(out)) return SATU_OK;
  SATU_TRY(satu_expect_quantized(x, what, err));
  SATU_TRY(satu_expect_quantized(out, "the output", err));
  return satu_expect_quantized_alike(x, what, out, err);
}
