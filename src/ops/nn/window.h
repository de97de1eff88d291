// The sliding window of convolutions and pools.
#ifndef SATU_OPS_NN_WINDOW_H
#define SATU_OPS_NN_WINDOW_H

#include "ops/activation.h"

typedef struct {
  int32_t stride, dilation;
  int32_t kernel;                    // Only pools state it; a convolution's is the size of its filter.
  int32_t extra_before, extra_after; // Zeros around the input, from a folded PAD. `padding` applies on top of them.
} satu_window_axis_options;

// The options of CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV and the 2-D pools.
typedef struct {
  satu_activation activation;
  satu_padding padding;
  satu_window_axis_options y, x;
  satu_type bias_type;      // int32 asks a 16x8 convolution for 32-bit sums, even if it has no bias.
  int32_t depth_multiplier; // Often stale, so the shapes count.
} satu_window_options;

// Output position o reads the inputs o * stride - pad + k * dilation, for k below `kernel`, that lie inside [0, in).
// A transposed convolution swaps the roles: input position i adds to the outputs i * stride - pad + k * dilation.
typedef struct {
  int32_t in, out, kernel, stride, dilation, pad;
} satu_window_axis;
SATU_RECORD(satu_window_axis, SATU_OF(int32_t, in, out, kernel, stride, dilation, pad));

// The first three fields of every 2-D window's options, and the members of one that has no dilation.
#define SATU_WINDOW_FIELDS                                             \
  SATU_FIELD(satu_window_options, padding, PADDING, 0, "padding"),     \
      SATU_FIELD(satu_window_options, x.stride, INT32, 1, "stride_w"), \
      SATU_FIELD(satu_window_options, y.stride, INT32, 2, "stride_h")
#define SATU_UNDILATED_FIELDS \
  SATU_FIXED(satu_window_options, x.dilation, INT32, 1), SATU_FIXED(satu_window_options, y.dilation, INT32, 1)

#if SATU_ON_HOST
void satu_describe_window(satu_description *description, const satu_window_axis *y, const satu_window_axis *x);
#endif

// Lays a window of `kernel` positions over `in`, and finds the output's size.
satu_status satu_window_over(const satu_window_axis_options *options, satu_padding padding, int64_t in, int64_t kernel,
                             satu_window_axis *axis, satu_error *err);

// The same for a transposed convolution, whose output size is given.
satu_status satu_window_onto(const satu_window_axis_options *options, satu_padding padding, int64_t in, int64_t kernel,
                             int64_t out, satu_window_axis *axis, satu_error *err);

// The input positions that one window covers, and that those of `outputs` neighbours do. Padding counts.
static inline int64_t satu_window_span(const satu_window_axis *axis) {
  return (int64_t)(axis->kernel - 1) * axis->dilation + 1;
}

static inline size_t satu_window_extent(const satu_window_axis *axis, size_t outputs) {
  const uint64_t extent = (uint64_t)(outputs - 1) * (uint64_t)axis->stride + (uint64_t)satu_window_span(axis);
  return extent < SIZE_MAX ? (size_t)extent : SIZE_MAX;
}

// The input position that output position `o` reads at kernel position `k`, or -1 if there is none.
static inline int32_t satu_window_source(const satu_window_axis *axis, bool transposed, int32_t o, int32_t k) {
  const int64_t offset = (int64_t)k * axis->dilation - axis->pad;
  int64_t i = (int64_t)o * axis->stride + offset;
  if (transposed) {
    if (o < offset || (uint32_t)(o - offset) % (uint32_t)axis->stride != 0) return -1;
    i = (uint32_t)(o - offset) / (uint32_t)axis->stride;
  }
  return i >= 0 && i < axis->in ? (int32_t)i : -1;
}

#endif
