// The parameters of RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR, and where each output position reads.
#ifndef SATU_OPS_NN_RESIZE_H
#define SATU_OPS_NN_RESIZE_H

#include "ops/op.h"

typedef struct {
  bool align_corners, half_pixel_centers;
} satu_resize_options;
SATU_RECORD(satu_resize_options, SATU_OF(bool, align_corners, half_pixel_centers));

typedef struct {
  int32_t in, out;
} satu_resize_axis;
SATU_RECORD(satu_resize_axis, SATU_OF(int32_t, in, out));

typedef struct {
  size_t batch, channels, element_size;
  satu_resize_axis y, x;
  satu_resize_options options;
} satu_resize_params;
SATU_RECORD(satu_resize_params, SATU_OF(size_t, batch, channels, element_size), SATU_OF(satu_resize_axis, y, x),
            SATU_OF(satu_resize_options, options));

// Checks the input's rank and the size, and shapes the output.
satu_status satu_resize_shape(satu_op_view *op, satu_error *err);

// Two input positions and the weight of the second. The weight can leave [0, 1] only where they are the same.
typedef struct {
  size_t low, high;
  float weight;        // For float32 and uint8.
  int64_t weight_1024; // For int8 and int16, in 1024ths.
} satu_resize_taps;

// `fixed_point` chooses between the two weights, and between the two ways of finding the positions.
satu_resize_taps satu_bilinear_taps(satu_resize_axis axis, satu_resize_options options, bool fixed_point, int32_t o);
size_t satu_nearest_source(satu_resize_axis axis, satu_resize_options options, int32_t o);

#endif
