// The gradients of every float layer with satu_conv_params.
#include "ops/nn/conv.h"
#include "ops/train/backward.h"

// The filter's gradient and the input's differ only in which of the two arrays is summed into and which is read.
typedef struct {
  const satu_conv_params *p;
  const float *other;
  float *sums;
  bool of_filter;
} conv_gradient;

// What the gradient `g` of one output pixel gives through one kernel position, which reads the input at `pixel`.
static inline void conv_gradient_tap(const conv_gradient *job, const float *g, size_t pixel, size_t tap) {
  const satu_conv_params *p = job->p;
  const size_t channels = (size_t)p->out_channels, taps = (size_t)p->y.kernel * (size_t)p->x.kernel;
  const size_t depth = (size_t)(p->in_channels / p->groups), group_size = (size_t)(p->out_channels / p->groups);
  for (size_t c = 0; c < channels; c++) {
    const size_t i = pixel + c / group_size * depth, w = p->depthwise ? tap * channels + c : (c * taps + tap) * depth;
    float *sums = job->sums + (job->of_filter ? w : i);
    const float *other = job->other + (job->of_filter ? i : w), factor = g[c];
    for (size_t k = 0; k < depth; k++) sums[k] += factor * other[k];
  }
}

static void conv_gradient_sum(const conv_gradient *job, const float *g) {
  const satu_conv_params *p = job->p;
  for (size_t n = 0; n < p->batch; n++)
    for (int32_t y = 0; y < p->y.out; y++)
      for (int32_t x = 0; x < p->x.out; x++, g += p->out_channels)
        for (int32_t ky = 0; ky < p->y.kernel; ky++) {
          const int32_t in_y = satu_window_source(&p->y, p->transposed, y, ky);
          for (int32_t kx = 0; kx < p->x.kernel && in_y >= 0; kx++) {
            const int32_t in_x = satu_window_source(&p->x, p->transposed, x, kx);
            if (in_x < 0) continue;
            const size_t pixel = (n * (size_t)p->y.in + (size_t)in_y) * (size_t)p->x.in + (size_t)in_x;
            conv_gradient_tap(job, g, pixel * (size_t)p->in_channels, (size_t)ky * (size_t)p->x.kernel + (size_t)kx);
          }
        }
}

satu_status satu_conv_input_gradient_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_conv_params *p = params;
  memset(io->out[0], 0, p->batch * (size_t)p->y.in * (size_t)p->x.in * (size_t)p->in_channels * sizeof(float));
  conv_gradient_sum(&(conv_gradient){.p = p, .other = io->in[1], .sums = io->out[0], .of_filter = false}, io->in[0]);
  return SATU_OK;
}

satu_status satu_conv_filter_gradient_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_conv_params *p = params;
  const size_t channels = (size_t)p->out_channels, pixels = p->batch * (size_t)p->y.out * (size_t)p->x.out;
  const size_t fan_in = (size_t)p->y.kernel * (size_t)p->x.kernel * (size_t)(p->in_channels / p->groups);
  const float *g = io->in[0];
  memset(io->out[0], 0, channels * fan_in * sizeof(float));
  conv_gradient_sum(&(conv_gradient){.p = p, .other = io->in[1], .sums = io->out[0], .of_filter = true}, g);
  float *bias = memset(io->out[1], 0, channels * sizeof(float));
  for (size_t i = 0; i < pixels; i++, g += channels)
    for (size_t c = 0; c < channels; c++) bias[c] += g[c];
  return SATU_OK;
}

SATU_BACKWARD_METHODS(conv_gradient, satu_conv_params);
