// The weights of recurrent layers: checked once, then multiplied by one vector at a time.
#ifndef SATU_OPS_SEQUENCE_WEIGHTS_H
#define SATU_OPS_SEQUENCE_WEIGHTS_H

#include "ops/dot.h"
#include "ops/op.h"

// What a matrix may be when the activations are float. The bytes of uint8 weights are signed, as old converters wrote.
#define SATU_FLOAT_LAYER_WEIGHTS (SATU_F32 | SATU_I8 | SATU_U8)
#define SATU_RANK_1 (-1) // As a number of columns: the tensor has rank 1. In a product it is a diagonal.

// All zero when absent.
typedef struct {
  uint8_t input; // Its index among the operator's inputs.
  bool present, quantized;
  float scale;
  int32_t rows, columns;
} satu_weights;
SATU_RECORD(satu_weights, SATU_OF(uint8_t, input), SATU_OF(bool, present, quantized), SATU_OF(float, scale),
            SATU_OF(int32_t, rows, columns));

// Checks and describes an input, which may be absent. Float weights that are quantized make the operator's family
// SATU_DYNAMIC_RANGE.
satu_status satu_describe_weights(satu_op_view *op, int input, const char *what, uint32_t types, int64_t rows,
                                  int64_t columns, satu_weights *weights, satu_error *err);

static inline const void *satu_weights_data(const satu_weights *weights, const void *const *in) {
  return weights->present ? in[weights->input] : NULL;
}

// Element `index`, as a real number.
static inline float satu_weight_at(const satu_weights *weights, const void *const *in, size_t index) {
  const void *data = in[weights->input];
  return weights->quantized ? weights->scale * (float)((const int8_t *)data)[index] : ((const float *)data)[index];
}

// Sets `count` sums to a float bias, or to zero without one.
void satu_start_sums(const satu_weights *bias, const void *const *in, float *sums, size_t count);

// How a float layer multiplies: `add` adds weights times x to the sums, and does nothing if the weights are absent.
typedef struct satu_products satu_products;
struct satu_products {
  void (*add)(const satu_products *products, const satu_weights *weights, const float *x, float *sums);
  const void *const *in;
  bool asymmetric;   // For dynamic range: x is quantized with a zero point,
  int8_t *quantized; // into this space.
};

void satu_add_float_product(const satu_products *products, const satu_weights *weights, const float *x, float *sums);
void satu_add_hybrid_product(const satu_products *products, const satu_weights *weights, const float *x, float *sums);

static inline float satu_dot_f32(const float *a, const float *b, size_t count) {
  float sum = 0;
  for (size_t i = 0; i < count; i++) sum += a[i] * b[i];
  return sum;
}

#endif
