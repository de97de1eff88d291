// The parameters of CONV_3D and CONV_3D_TRANSPOSE. The axes are depth, height and width.
#ifndef SATU_OPS_NN_CONV_3D_H
#define SATU_OPS_NN_CONV_3D_H

#include "ops/nn/window.h"

typedef struct {
  size_t batch, in_channels, out_channels;
  satu_window_axis axis[3];
  satu_bounds bounds;
  bool transposed; // The filter ends in [out, in], not [in, out], and the inputs are the shape, filter, input and bias.
} satu_conv_3d_params;
SATU_RECORD(satu_conv_3d_params, SATU_OF(size_t, batch, in_channels, out_channels), SATU_OF(satu_window_axis, axis),
            SATU_OF(satu_bounds, bounds), SATU_OF(bool, transposed));

#endif
