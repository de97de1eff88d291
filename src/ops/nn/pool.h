// The parameters of AVERAGE_POOL_2D, MAX_POOL_2D and L2_POOL_2D. Padding takes no part in a window's result.
#ifndef SATU_OPS_NN_POOL_H
#define SATU_OPS_NN_POOL_H

#include "ops/nn/window.h"

typedef struct {
  size_t batch, channels;
  satu_window_axis y, x; // Every window holds at least one input.
  satu_bounds bounds;
} satu_pool_params;
SATU_RECORD(satu_pool_params, SATU_OF(size_t, batch, channels), SATU_OF(satu_window_axis, y, x),
            SATU_OF(satu_bounds, bounds));

// The inputs [begin, end) under the window of one output position.
typedef struct {
  int32_t begin, end;
} satu_pool_span;

static inline satu_pool_span satu_pool_span_at(const satu_window_axis *axis, int32_t o) {
  const int64_t start = (int64_t)o * axis->stride - axis->pad;
  return (satu_pool_span){(int32_t)satu_max(start, 0), (int32_t)satu_min(start + axis->kernel, axis->in)};
}

// The mean of `count` stored values, ties away from zero.
static inline int64_t satu_pool_mean(int64_t sum, int64_t count) {
  return (sum > 0 ? sum + count / 2 : sum - count / 2) / satu_max(count, 1);
}

// These also serve MediaPipe's MaxPoolingWithArgmax2D.
satu_status satu_pool_infer(satu_op_view *op, satu_error *err);
satu_status satu_pool_prepare(satu_op_view *op, satu_error *err);
double satu_pool_work(const satu_op_view *op);

#endif
