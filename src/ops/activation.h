// The activation that an operator applies to its own output.
#ifndef SATU_OPS_ACTIVATION_H
#define SATU_OPS_ACTIVATION_H

#include "ops/op.h"

typedef enum {
  SATU_ACTIVATION_NONE,
  SATU_ACTIVATION_RELU,
  SATU_ACTIVATION_RELU_N1_TO_1,
  SATU_ACTIVATION_RELU6,
  SATU_ACTIVATION_TANH, // Only recurrent operators have these two.
  SATU_ACTIVATION_SIGN_BIT,
} satu_activation;
SATU_ENUM_RECORD(satu_activation);

// An activation that clamps: as real values, infinite where open, and as stored values of a quantized output.
typedef struct {
  float low, high;
  int32_t stored_low, stored_high;
} satu_bounds;
SATU_RECORD(satu_bounds, SATU_OF(float, low, high), SATU_OF(int32_t, stored_low, stored_high));

// That of an operator whose row says SATU_HAS_ACTIVATION.
static inline satu_activation satu_fused_activation(const void *options) { return *(const satu_activation *)options; }
static inline void satu_fuse_activation(void *options, satu_activation activation) {
  *(satu_activation *)options = activation;
}

// The field that nearly every table has.
#define SATU_CLAMP_FIELD(type, slot) SATU_FIELD(type, activation, CLAMP, slot, "fused_activation_function")

// For an integer output without a scale, the stored bounds are the real ones.
satu_bounds satu_activation_bounds(satu_activation activation, const satu_operand *out);

// NaN passes through.
static inline float satu_bound_float(float x, const satu_bounds *bounds) {
  return x < bounds->low ? bounds->low : x > bounds->high ? bounds->high : x;
}

static inline int32_t satu_bound_stored(int64_t x, const satu_bounds *bounds) {
  return (int32_t)satu_clamp(x, bounds->stored_low, bounds->stored_high);
}

#endif
