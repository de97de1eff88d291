// The parameters of the normalizations.
#ifndef SATU_OPS_NN_NORM_H
#define SATU_OPS_NN_NORM_H

#include "ops/activation.h"

// L2_NORMALIZATION and RMS_NORM, along the last axis.
typedef struct {
  size_t rows, depth;
  float epsilon;      // L2: the least norm. RMS: added to the mean square.
  int32_t input_zero; // L2
  size_t gamma_step;  // RMS: 0 when one gamma serves every position, else 1.
} satu_row_norm_params;
SATU_RECORD(satu_row_norm_params, SATU_OF(size_t, rows, depth), SATU_OF(float, epsilon), SATU_OF(int32_t, input_zero),
            SATU_OF(size_t, gamma_step));

// LOCAL_RESPONSE_NORMALIZATION: x * (bias + alpha * the sum of squares within `radius` on the last axis) ^ -beta.
typedef struct {
  size_t rows, depth, radius;
  float bias, alpha, beta;
} satu_local_norm_params;
SATU_RECORD(satu_local_norm_params, SATU_OF(size_t, rows, depth, radius), SATU_OF(float, bias, alpha, beta));

// INSTANCE_NORM and FusedBatchNormV3. The input is [groups, outer, channels, inner], and each channel of each group is
// normalized over `outer` and `inner`.
typedef struct {
  size_t groups, outer, channels, inner;
  size_t gamma_step, beta_step; // 0 when one value serves every channel, else 1.
  float epsilon;
  satu_bounds bounds;
  bool given_moments; // The mean and the variance are inputs 3 and 4.
  int moment_outputs; // How many outputs after the first receive moments.
} satu_channel_norm_params;
SATU_RECORD(satu_channel_norm_params, SATU_OF(size_t, groups, outer, channels, inner, gamma_step, beta_step),
            SATU_OF(float, epsilon), SATU_OF(satu_bounds, bounds), SATU_OF(bool, given_moments),
            SATU_OF(int, moment_outputs));

typedef struct {
  float epsilon;
  satu_activation activation; // A file may state one.
} satu_row_norm_options;

typedef struct {
  satu_activation activation;
  float epsilon;
  bool per_item, training;
  satu_string data_format;
  bool channels_first, given_moments; // From the two before.
} satu_channel_norm_options;

#endif
