#include "ops/binary/function.h"

#include <math.h>

#include "ops/binary/binary.h"

static const satu_option binary_function_fields[] = {SATU_KEY(satu_binary_options, function, INT32, "function")};
static const satu_options_layout binary_function_layout =
    SATU_LAYOUT(map, satu_binary_options, binary_function_fields, NULL);

static satu_status binary_function_infer(satu_op_view *op, satu_error *err) {
  const int function = ((const satu_binary_options *)op->options)->function;
  uint32_t types = function <= SATU_BINARY_REMAINDER ? SATU_F32 : 0;
  if (function >= SATU_BINARY_REMAINDER) types |= SATU_INTEGERS;
  if (function == SATU_BINARY_REMAINDER) types &= ~SATU_SET(SATU_UINT64);
  if (function == SATU_BINARY_AND || function == SATU_BINARY_OR) types |= SATU_B8;
  SATU_TRY(satu_expect_types(&op->in[0], "the first input", types, err));
  return satu_binary_infer(op, err);
}

static satu_status binary_function_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_binary_prepare(op, err));
  satu_binary_params *p = op->params;
  p->relation = (uint32_t)((const satu_binary_options *)op->options)->function;
  p->b_zero_point = 0;
  return SATU_OK;
}

static inline float binary_function_float(const satu_binary_params *p, float a, float b) {
  switch (p->relation) {
    case SATU_BINARY_DIV_NO_NAN: return b == 0 ? 0 : a / b;
    case SATU_BINARY_MUL_NO_NAN: return b == 0 ? 0 : a * b;
    case SATU_BINARY_XDIVY: return a == 0 ? 0 : a / b;
    case SATU_BINARY_XLOGY: return a == 0 ? 0 : a * logf(b);
    default: return fmodf(a, b);
  }
}

static int64_t binary_function_integer(const satu_binary_params *p, int64_t a, int64_t b) {
  if (p->relation == SATU_BINARY_AND) return a & b;
  if (p->relation == SATU_BINARY_OR) return a | b;
  if (p->relation == SATU_BINARY_REMAINDER) return b == -1 ? 0 : a % b; // The lowest int64 over -1 would trap.
  const int64_t count = satu_clamp(b, 0, (int64_t)satu_type_bits(p->a_type) - 1);
  return count != b && p->relation == SATU_BINARY_SHIFT_OUT ? 0 : (int64_t)((uint64_t)a << count);
}

SATU_BINARY_RUN(satu_binary_function_f32, satu_binary_f32, binary_function_float)

satu_status satu_binary_function_integers(const void *params, const satu_buffers *io, satu_error *err) {
  if (((const satu_binary_params *)params)->relation == SATU_BINARY_REMAINDER)
    return satu_binary_divide(params, io, binary_function_integer, err);
  return satu_binary_integers(params, io, binary_function_integer);
}

const satu_op_methods satu_binary_function_op = {
    .options = &binary_function_layout, .infer = binary_function_infer, .prepare = binary_function_prepare};
