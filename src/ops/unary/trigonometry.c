// SIN, COS and ATAN2.
#include <math.h>

#include "ops/binary/binary.h"
#include "ops/unary/unary.h"

static float sin_float(const satu_unary_params *p, float x) { return sinf(x); }
static float cos_float(const satu_unary_params *p, float x) { return cosf(x); }
static float atan2_float(const satu_binary_params *p, float y, float x) { return atan2f(y, x); }

const satu_op_methods satu_atan2_op = {.infer = satu_binary_infer, .prepare = satu_binary_prepare};
SATU_UNARY_RUN(satu_sin_floats, satu_unary_floats, sin_float)
SATU_UNARY_RUN(satu_cos_floats, satu_unary_floats, cos_float)
SATU_BINARY_RUN(satu_atan2_floats, satu_binary_floats, atan2_float)

satu_status satu_atan2_f64(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_binary_params *p = params;
  const satu_broadcast *plan = &p->plan;
  double *angle = io->out[0];
  for (size_t row = 0; row < plan->rows; row++) {
    const double *y = (const double *)io->in[0] + satu_broadcast_start(plan, 0, row);
    const double *x = (const double *)io->in[1] + satu_broadcast_start(plan, 1, row);
    for (size_t i = 0; i < plan->dim[0]; i++)
      *angle++ = atan2(y[i * satu_broadcast_step(plan, 0)], x[i * satu_broadcast_step(plan, 1)]);
  }
  return SATU_OK;
}
