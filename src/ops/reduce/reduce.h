// The parameters of MEAN, SUM and the REDUCE operators.
#ifndef SATU_OPS_REDUCE_REDUCE_H
#define SATU_OPS_REDUCE_REDUCE_H

#include "base/quant.h"
#include "ops/binary/broadcast.h"
#include "ops/elements.h"

typedef struct {
  bool keep_dims;
} satu_reduce_options;

// A quantized MEAN or SUM stores out_zero_point + satu_rescale(sum of (x - zero_point), multiplier), saturated.
// Integers of 8 or 16 bits without scales join the family SATU_INT32, whose `run` goes by `type`.
typedef struct {
  satu_broadcast plan;   // A reduction undoes a broadcast: the full shape is the input's, and array 0 is the output.
  size_t outputs, terms; // `terms` input elements make each output element.
  size_t inner;          // If not 0, the input is simply [outputs / inner, terms, inner].
  satu_type type;
  int32_t zero_point, out_zero_point;
  satu_multiplier multiplier; // MEAN's includes 1 / terms, which can take the mantissa down to 2^29.
} satu_reduce_params;
SATU_RECORD(satu_reduce_params, SATU_OF(satu_broadcast, plan), SATU_OF(size_t, outputs, terms, inner),
            SATU_OF(satu_type, type), SATU_OF(int32_t, zero_point, out_zero_point),
            SATU_OF(satu_multiplier, multiplier));

static inline int64_t satu_reduce_saturate(const satu_reduce_params *p, int64_t steps) {
  return satu_clamp(steps + p->out_zero_point, satu_type_min(p->type), satu_type_max(p->type));
}

// A sum past 32 bits, where LiteRT overflows, gives up its lowest bits instead.
static inline int64_t satu_reduce_rescale_sum(const satu_reduce_params *p, int64_t total) {
  int64_t steps = total - (int64_t)p->terms * p->zero_point;
  satu_multiplier multiplier = p->multiplier;
  for (; steps != satu_saturate32(steps); multiplier.shift++) steps /= 2;
  if (multiplier.shift > 0) {
    steps = satu_saturate32(satu_mul_saturated(steps, INT64_C(1) << satu_min(multiplier.shift, 32)));
    multiplier.shift = 0;
  }
  return satu_reduce_saturate(p, satu_rescale((int32_t)steps, multiplier));
}

#endif
