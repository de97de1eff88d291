// FULLY_CONNECTED in floats on integer weights: what a DEQUANTIZE of the filter and the layer after it compute.
#include "ops/nn/conv.h"

satu_status satu_weight_only_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_conv_params *p = params;
  const size_t depth = (size_t)p->in_channels;
  const float *x = io->in[0], *bias = io->in[2];
  float *out = io->out[0];
  for (size_t row = 0; row < p->batch; row++, x += depth)
    for (size_t c = 0; c < (size_t)p->out_channels; c++) {
      float sum = 0;
      for (size_t k = 0; k < depth; k++)
        sum += x[k] * (p->channel[c].filter_scale * (float)satu_read_integer(p->filter_type, io->in[1], c * depth + k));
      *out++ = satu_bound_float(bias ? sum + bias[c] : sum, &p->bounds);
    }
  return SATU_OK;
}
