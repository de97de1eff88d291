// The float transforms, which keep to single precision for the sake of boards.
#include "ops/sound/real_fft.h"

typedef float float_fft_stored, float_fft_number;
typedef satu_float_fft_params float_fft_params;
typedef struct {
  float re, im;
} float_fft_point;

SATU_SPECIALISED float float_fft_narrow(const float_fft_params *p, float x) { return x; }
SATU_SPECIALISED float float_fft_half(const float_fft_params *p, float x) { return 0.5F * x; }

SATU_SPECIALISED float_fft_point float_fft_multiply(const float_fft_params *p, float_fft_point a, float_fft_point w) {
  return (float_fft_point){a.re * w.re - a.im * w.im, a.re * w.im + a.im * w.re};
}

SATU_SPECIALISED float_fft_point float_fft_scale(const float_fft_params *p, float_fft_point a, float factor) {
  return (float_fft_point){a.re * factor, a.im * factor};
}

SATU_SPECIALISED float_fft_point float_fft_divide(const float_fft_params *p, float_fft_point a, size_t divisor) {
  return a;
}

SATU_SPECIALISED float_fft_point float_fft_half_sum(float_fft_point a) { return float_fft_scale(NULL, a, 0.5F); }

#define typed(name) float_fft_##name
#include "ops/sound/real_fft_stages.inc"

satu_status satu_real_fft_f32(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_float_fft_params *p = params;
  const size_t room = 2 * p->fft.points + 2, length = p->fft.inverse ? room - 2 : room;
  float *in = io->scratch, *out = io->out[0];
  for (size_t row = 0; row < p->fft.rows; row++, out += length) {
    memcpy(in, (const float *)io->in[0] + row * p->fft.given, p->fft.given * sizeof *in);
    memset(in + p->fft.given, 0, (room - p->fft.given) * sizeof *in);
    float_fft_transform_row(p, in, out);
    for (size_t i = 0; p->fft.inverse && i < length; i++) out[i] /= (float)length;
  }
  return SATU_OK;
}
