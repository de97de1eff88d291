// Arithmetic on float64 and complex numbers, and COMPLEX, which makes one from its parts.
#include "ops/binary/binary.h"
#include "ops/complex.h"

typedef satu_complex binary_wide_fn(satu_complex a, satu_complex b);

static satu_status binary_wide(const void *params, const satu_buffers *io, binary_wide_fn *function) {
  const satu_binary_params *p = params;
  const size_t length = p->plan.dim[0];
  const size_t a_step = satu_broadcast_step(&p->plan, 0), b_step = satu_broadcast_step(&p->plan, 1);
  for (size_t row = 0; row < p->plan.rows; row++) {
    const size_t a_start = satu_broadcast_start(&p->plan, 0, row), b_start = satu_broadcast_start(&p->plan, 1, row);
    for (size_t i = 0; i < length; i++) {
      satu_complex y = function(satu_load_complex(p->a_type, io->in[0], a_start + i * a_step),
                                satu_load_complex(p->b_type, io->in[1], b_start + i * b_step));
      y.real = y.real < p->bounds.low ? p->bounds.low : y.real > p->bounds.high ? p->bounds.high : y.real;
      satu_store_complex(p->out_type, io->out[0], row * length + i, y);
    }
  }
  return SATU_OK;
}

// The divisor is first scaled to about 1, so that its square neither overflows nor vanishes.
static satu_complex binary_wide_div(satu_complex a, satu_complex b) {
  if (b.imaginary == 0) return (satu_complex){a.real / b.real, a.imaginary / b.real};
  const double size = __builtin_fabs(b.real) + __builtin_fabs(b.imaginary);
  const satu_complex unit = {b.real / size, -b.imaginary / size};
  return satu_complex_scale(satu_complex_mul(a, unit), 1 / (b.real * unit.real - b.imaginary * unit.imaginary));
}

static satu_complex binary_wide_join(satu_complex a, satu_complex b) { return (satu_complex){a.real, b.real}; }

SATU_BINARY_RUN(satu_add_wide, binary_wide, satu_complex_add)
SATU_BINARY_RUN(satu_sub_wide, binary_wide, satu_complex_sub)
SATU_BINARY_RUN(satu_mul_wide, binary_wide, satu_complex_mul)
SATU_BINARY_RUN(satu_div_wide, binary_wide, binary_wide_div)
SATU_BINARY_RUN(satu_join_parts_run, binary_wide, binary_wide_join)

static satu_status join_parts_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_types(&op->in[1], "the imaginary part", SATU_SET(op->in[0].type), err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_SET(satu_complex_type(op->in[0].type)), err));
  return satu_broadcast_shape(&op->in[0], &op->in[1], &op->out[0], err);
}

const satu_op_methods satu_join_parts = {.infer = join_parts_infer, .prepare = satu_binary_prepare};
