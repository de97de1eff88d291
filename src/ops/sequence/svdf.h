// The parameters of SVDF, and the parts of an int8 run around the product with the feature matrix, so that a backend
// can bring its own product.
#ifndef SATU_OPS_SEQUENCE_SVDF_H
#define SATU_OPS_SEQUENCE_SVDF_H

#include "ops/sequence/recurrent.h"

enum { SATU_SVDF_X, SATU_SVDF_FEATURE_WEIGHTS, SATU_SVDF_TIME_WEIGHTS, SATU_SVDF_BIAS, SATU_SVDF_STATE };

typedef struct {
  int32_t rank;
  satu_activation activation;
  bool asymmetric;
} satu_svdf_options;
SATU_RECORD(satu_svdf_options, SATU_OF(int32_t, rank), SATU_OF(satu_activation, activation), SATU_OF(bool, asymmetric));

typedef struct {
  satu_svdf_options options;
  size_t batch, features, filters, memory, units;
  satu_weights feature, time, bias;

  // Integer layers only.
  bool narrow; // The state and the time weights are int8 rather than int16.
  int32_t input_zero_point, state_zero_point, output_zero_point;
  satu_multiplier feature_factor, time_factor;
} satu_svdf_params;
SATU_RECORD(satu_svdf_params, SATU_OF(satu_svdf_options, options),
            SATU_OF(size_t, batch, features, filters, memory, units), SATU_OF(satu_weights, feature, time, bias),
            SATU_OF(bool, narrow), SATU_OF(int32_t, input_zero_point, state_zero_point, output_zero_point),
            SATU_OF(satu_multiplier, feature_factor, time_factor));

// Every memory moves down by one. The last place of each is then to be filled.
void satu_svdf_age(const satu_svdf_params *p, void *state, size_t element_size);

// Fills those places for `count` filters from `first` on, counting over the whole batch, given their products.
void satu_svdf_remember_i8(const satu_svdf_params *p, void *state, size_t first, size_t count, const int32_t *sums);

// Makes the output from the state.
void satu_svdf_weigh_i8(const satu_svdf_params *p, const satu_buffers *io);

#endif
