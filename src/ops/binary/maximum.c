// MAXIMUM and MINIMUM.
#include "ops/binary/binary.h"

static satu_status maximum_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_binary_infer(op, err));
  SATU_TRY(satu_expect_stored_alike(&op->in[0], "the first input", &op->out[0], err));
  return satu_expect_stored_alike(&op->in[1], "the second input", &op->out[0], err);
}

static inline float maximum_float(const satu_binary_params *p, float a, float b) { return satu_max_float(a, b); }
static inline float minimum_float(const satu_binary_params *p, float a, float b) { return satu_min_float(a, b); }
static inline int64_t maximum_integer(const satu_binary_params *p, int64_t a, int64_t b) { return satu_max(a, b); }
static inline int64_t minimum_integer(const satu_binary_params *p, int64_t a, int64_t b) { return satu_min(a, b); }

const satu_op_methods satu_maximum_op = {.infer = maximum_infer, .prepare = satu_binary_prepare};
SATU_BINARY_FLOAT_RUNS(satu_maximum, maximum_float)
SATU_BINARY_FLOAT_RUNS(satu_minimum, minimum_float)
SATU_BINARY_TYPED_RUN(satu_maximum_i8, SATU_INT8, maximum_integer)
SATU_BINARY_TYPED_RUN(satu_minimum_i8, SATU_INT8, minimum_integer)
SATU_BINARY_RUN(satu_maximum_integers, satu_binary_integers, maximum_integer)
SATU_BINARY_RUN(satu_minimum_integers, satu_binary_integers, minimum_integer)
