// The parameters of SOFTMAX and LOG_SOFTMAX, which work along the last axis.
#ifndef SATU_OPS_NN_SOFTMAX_H
#define SATU_OPS_NN_SOFTMAX_H

#include "base/fixed.h"
#include "ops/op.h"

typedef struct {
  float beta; // Scales the input. It is 1 for LOG_SOFTMAX.
} satu_softmax_options;

typedef struct {
  size_t rows, depth;
  float beta;
  satu_type output_type;
  // From a stored value's difference to its row's largest, to the argument of exp: a Q5 for 8 bits, and a position in
  // the first table for int16.
  satu_multiplier multiplier;
  int32_t least_difference; // 8 bits: smaller ones give the lowest output.
  satu_lut16 tables[];      // int16 input: exp on [-10, 0], and 1 / (1 + x) on [0, 1].
} satu_softmax_params;
SATU_FLEXIBLE_RECORD(satu_softmax_params, SATU_ENDS_IN(satu_lut16, tables), SATU_OF(size_t, rows, depth),
                     SATU_OF(float, beta), SATU_OF(satu_type, output_type), SATU_OF(satu_multiplier, multiplier),
                     SATU_OF(int32_t, least_difference));

// 8-bit SOFTMAX in three steps. First the Q0 exponential of each difference, which is -255 to 0.
static inline int32_t satu_softmax_exp(const satu_softmax_params *p, int32_t difference) {
  return difference < p->least_difference ? 0 : satu_fixed_exp_negative(satu_rescale(difference, p->multiplier), 5);
}

// Then the row's factor, from the sum of satu_shift_round(exponential, 12). An output is the lowest value of its type
// plus satu_rescale(exponential, factor), saturated. The factor's shift is negative and may pass -31.
satu_multiplier satu_softmax_factor(const satu_softmax_params *p, uint64_t sum);

// int16 SOFTMAX. A smaller difference than this would wrap when it is rescaled.
static inline int32_t satu_softmax_least_int16(const satu_softmax_params *p) {
  return INT32_MIN >> satu_max(p->multiplier.shift, 0);
}

// An output is an exponential times the mantissa, shifted right and rounded.
typedef struct {
  int32_t mantissa, shift;
} satu_softmax_reciprocal;
satu_softmax_reciprocal satu_softmax_reciprocal_of(const satu_softmax_params *p, int64_t sum);

#endif
