// The definition of the integer transforms, for int16 and int32.
#include "ops/sound/real_fft.h"

// Numbers are wrapped to the type's width wherever one is multiplied, halved or stored.
typedef int32_t integer_fft_stored;
typedef int64_t integer_fft_number;
typedef satu_fixed_fft_params integer_fft_params;
typedef struct {
  int64_t re, im;
} integer_fft_point;

static int32_t integer_fft_narrow(const integer_fft_params *p, int64_t x) {
  return p->fft.wide ? (int32_t)x : (int16_t)x;
}

static int32_t integer_fft_round(const integer_fft_params *p, int64_t x) {
  return p->fft.wide ? (int32_t)((x + (1 << 30)) >> 31) : (int16_t)((x + (1 << 14)) >> 15);
}

static integer_fft_point integer_fft_multiply(const integer_fft_params *p, integer_fft_point a, integer_fft_point w) {
  const int64_t re = integer_fft_narrow(p, a.re), im = integer_fft_narrow(p, a.im);
  return (integer_fft_point){integer_fft_round(p, re * w.re - im * w.im), integer_fft_round(p, re * w.im + im * w.re)};
}

static integer_fft_point integer_fft_scale(const integer_fft_params *p, integer_fft_point a, int64_t factor) {
  return integer_fft_multiply(p, a, (integer_fft_point){factor, 0});
}

static integer_fft_point integer_fft_divide(const integer_fft_params *p, integer_fft_point a, size_t divisor) {
  return integer_fft_scale(p, a, (p->fft.wide ? INT32_MAX : INT16_MAX) / (int32_t)divisor);
}

static int64_t integer_fft_half(const integer_fft_params *p, int64_t x) { return integer_fft_narrow(p, x) >> 1; }

// This sum is an int, which is wider than an int16 but not than an int32.
static integer_fft_point integer_fft_half_sum(integer_fft_point a) {
  return (integer_fft_point){(int32_t)a.re >> 1, (int32_t)a.im >> 1};
}

#define typed(name) integer_fft_##name
#include "ops/sound/real_fft_stages.inc"

satu_status satu_real_fft_fixed(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_fixed_fft_params *p = params;
  const satu_type type = p->fft.wide ? SATU_INT32 : SATU_INT16;
  const size_t room = 2 * p->fft.points + 2, length = p->fft.inverse ? room - 2 : room;
  int32_t *in = io->scratch, *out = in + room;
  for (size_t row = 0; row < p->fft.rows; row++) {
    for (size_t i = 0; i < room; i++)
      in[i] = i < p->fft.given ? (int32_t)satu_load_integer(type, io->in[0], row * p->fft.given + i) : 0;
    integer_fft_transform_row(p, in, out);
    for (size_t i = 0; i < length; i++) satu_store_integer(type, io->out[0], row * length + i, out[i]);
  }
  return SATU_OK;
}
