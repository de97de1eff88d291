// The check that all training operators share, and CLAMP_GRADIENT.
#include "ops/train/backward.h"

#include "ops/binary/binary.h"
#include "ops/check.h"

satu_status satu_backward_infer(satu_op_view *op, satu_error *err) {
  const satu_backward_options *o = op->options;
  for (int i = 0; i < op->in_count; i++)
    SATU_REQUIRE(!satu_present(&op->in[i]) || satu_bytes(&op->in[i]) == o->input_bytes[i], err,
                 "input %d has the shape %s, which is not the one that training was prepared for", i,
                 satu_shape_text(&op->in[i]).text);
  return SATU_OK;
}

satu_status satu_clamp_gradient_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_binary_params *p = params;
  const float *g = io->in[0], *x = io->in[1];
  float *out = io->out[0];
  for (size_t i = 0; i < p->b_count; i++) out[i] = x[i] > p->bounds.low && x[i] < p->bounds.high ? g[i] : 0;
  return SATU_OK;
}

SATU_BACKWARD_METHODS(clamp_gradient, satu_binary_params);

const satu_options_layout satu_backward_layout = SATU_OWN_LAYOUT(satu_backward_options);
