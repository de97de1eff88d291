// Functions of one complex number: REAL, IMAG, COMPLEX_ABS, ANGLE and CONJUGATE, and NEG and EXP, which take float64
// too.
#include <math.h>

#include "ops/complex.h"
#include "ops/unary/unary.h"

typedef struct {
  size_t count;
  bool magnitude;
  uint8_t part; // Otherwise 0 for the real part and 1 for the imaginary one.
} complex_params;
SATU_RECORD(complex_params, SATU_OF(size_t, count), SATU_OF(bool, magnitude), SATU_OF(uint8_t, part));

static satu_status complex_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_types(&op->in[0], "the input", SATU_C64 | SATU_C128, err));
  satu_copy_shape(&op->out[0], &op->in[0]);
  return satu_expect_types(&op->out[0], "the output", op->in[0].type == SATU_COMPLEX64 ? SATU_F32 : SATU_F64, err);
}

static satu_status complex_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(complex_params, p, op, 0, err);
  p->count = satu_elements(&op->in[0]);
  p->magnitude = op->op->id == SATU_OP_COMPLEX_ABS;
  p->part = op->op->id == SATU_OP_IMAG;
  return SATU_OK;
}

satu_status satu_complex_c64(const void *params, const satu_buffers *io, satu_error *err) {
  const complex_params *p = params;
  const float *x = io->in[0];
  float *y = io->out[0];
  for (size_t i = 0; i < p->count; i++) y[i] = p->magnitude ? hypotf(x[2 * i], x[2 * i + 1]) : x[2 * i + p->part];
  return SATU_OK;
}

satu_status satu_complex_c128(const void *params, const satu_buffers *io, satu_error *err) {
  const complex_params *p = params;
  const double *x = io->in[0];
  double *y = io->out[0];
  for (size_t i = 0; i < p->count; i++) y[i] = p->magnitude ? hypot(x[2 * i], x[2 * i + 1]) : x[2 * i + p->part];
  return SATU_OK;
}

const satu_op_methods satu_complex_op = {.infer = complex_infer, .prepare = complex_prepare};

static satu_status complex_map(const void *params, const satu_buffers *io, satu_complex (*function)(satu_complex)) {
  const satu_unary_params *p = params;
  for (size_t i = 0; i < p->count; i++)
    satu_store_complex(p->out_type, io->out[0], i, function(satu_load_complex(p->type, io->in[0], i)));
  return SATU_OK;
}

static satu_complex complex_angle(satu_complex z) { return (satu_complex){atan2(z.imaginary, z.real), 0}; }
static satu_complex complex_negated(satu_complex z) { return satu_complex_scale(z, -1); }
static satu_complex complex_exp(satu_complex z) {
  return satu_complex_scale((satu_complex){cos(z.imaginary), sin(z.imaginary)}, exp(z.real));
}

const satu_op_methods satu_angle_op = {.infer = complex_infer, .prepare = satu_unary_prepare};
SATU_UNARY_RUN(satu_angle_run, complex_map, complex_angle)
SATU_UNARY_RUN(satu_conjugate_run, complex_map, satu_conjugate)
SATU_UNARY_RUN(satu_neg_wide, complex_map, complex_negated)
SATU_UNARY_RUN(satu_exp_wide, complex_map, complex_exp)
