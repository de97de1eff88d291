// POW.
#include <math.h>

#include "ops/binary/binary.h"

// Converters write squares and GELU's cube this way.
static inline float pow_float(const satu_binary_params *p, float base, float exponent) {
  if (exponent == 2) return base * base;
  if (exponent == 3) return base * base * base;
  return powf(base, exponent);
}

static int64_t pow_integer(const satu_binary_params *p, int64_t base, int64_t exponent) {
  int64_t power = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 != 0) power = satu_mul_wrapped(power, base);
    base = satu_mul_wrapped(base, base);
  }
  return power;
}

const satu_op_methods satu_pow_op = {.infer = satu_binary_infer, .prepare = satu_binary_prepare};
SATU_BINARY_FLOAT_RUNS(satu_pow, pow_float)

satu_status satu_pow_integers(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_binary_params *p = params;
  for (size_t i = 0; i < p->b_count; i++) {
    const int64_t exponent = satu_read_integer(p->b_type, io->in[1], i);
    if (exponent < 0)
      return satu_fail(err, SATU_BAD_DATA, "an integer cannot be raised to the negative power %lld",
                       (long long)exponent);
  }
  return satu_binary_integers(params, io, pow_integer);
}
