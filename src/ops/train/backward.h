// The operators that training adds to a graph. All of their tensors are float32, other than indices.
#ifndef SATU_OPS_TRAIN_BACKWARD_H
#define SATU_OPS_TRAIN_BACKWARD_H

#include "ops/op.h"

#define SATU_BACKWARD_INPUTS 5

// A training graph has fixed shapes, so the pass that builds it gives each of these operators its parameters and its
// outputs' shapes. A gradient takes those of the operator that it reverses.
typedef struct {
  const void *params;
  size_t input_bytes[SATU_BACKWARD_INPUTS]; // For which the parameters hold.
} satu_backward_options;
extern const satu_options_layout satu_backward_layout;

satu_status satu_backward_infer(satu_op_view *op, satu_error *err);

// Defines the methods satu_NAME for parameters of one type.
#define SATU_BACKWARD_METHODS(name, type)                                       \
  static satu_status name##_prepare(satu_op_view *op, satu_error *err) {        \
    SATU_NEW_PARAMS(type, p, op, 0, err);                                       \
    memcpy(p, ((const satu_backward_options *)op->options)->params, sizeof *p); \
    return SATU_OK;                                                             \
  }                                                                             \
  SATU_DEFINED const satu_op_methods satu_##name = {                            \
      .options = &satu_backward_layout, .infer = satu_backward_infer, .prepare = name##_prepare}

// The gradients, with g for that of the forward operator's output:
//   CLAMP_GRADIENT (g, x)               satu_binary_params. g where x lies strictly inside the bounds, else 0.
//   CONV_INPUT_GRADIENT (g, filter)     satu_conv_params
//   CONV_FILTER_GRADIENT (g, input)     satu_conv_params. The second output is the gradient of the bias.
//   MAX_POOL_GRADIENT (g, input)        satu_pool_params. The first of equal maxima takes it.
//   AVERAGE_POOL_GRADIENT (g)           satu_pool_params
//   STRIDED_GRADIENT (g)                satu_strided_gradient_params
//   GATHER_GRADIENT (g, indices)        satu_gather_params

// LOSS (prediction, target, int32 count of samples) gives [loss, accuracy] and, as a second output, the gradient.
typedef enum {
  SATU_LOSS_SQUARED,
  SATU_LOSS_ABSOLUTE,
  SATU_LOSS_BINARY, // This and the next two take logits.
  SATU_LOSS_CATEGORICAL,
  SATU_LOSS_SPARSE,
} satu_loss_kind;

typedef struct {
  uint32_t batch, rows, columns; // Rows are per sample.
  uint8_t kind;
  bool sums, with_gradient;
} satu_loss_params;
SATU_RECORD(satu_loss_params, SATU_OF(uint32_t, batch, rows, columns), SATU_OF(uint8_t, kind),
            SATU_OF(bool, sums, with_gradient));

// Updates happen in place. Their output is one byte that means nothing, since an operator needs one.
//   SGD_UPDATE (weights, gradient, rate, optional velocity)   velocity = beta1 * velocity + gradient
//   ADAM_UPDATE (weights, gradient, rate, mean, mean square)
//   ADAM_RATE (rate, float64 [1 - beta1^t, 1 - beta2^t]) moves t on, and gives the rate with Adam's bias correction.
typedef struct {
  uint32_t count;
  float beta1, beta2, epsilon;
} satu_update_params;
SATU_RECORD(satu_update_params, SATU_OF(uint32_t, count), SATU_OF(float, beta1, beta2, epsilon));

// A moment that decays below this becomes 0. It would end as a subnormal number, which is slow on many processors.
#define SATU_LEAST_MOMENT 1e-35F

#endif
