// AudioSpectrogram: [samples, channels] to the magnitudes [channels, frames, bins] under a periodic Hann window.
#include <math.h>

#include "base/real.h"
#include "ops/check.h"
#include "ops/signal/fft.h"
#include "ops/work.h"

typedef struct {
  int32_t window, stride;
  bool squared;
} spectrogram_options;

typedef struct {
  size_t channels, frames, window, stride, length;
  bool squared;
  double tables[]; // The window's weights, then the transform's tables.
} spectrogram_params;
SATU_FLEXIBLE_RECORD(spectrogram_params, SATU_ENDS_IN(double, tables),
                     SATU_OF(size_t, channels, frames, window, stride, length), SATU_OF(bool, squared));

static satu_status spectrogram_check(void *options, satu_error *err) {
  const spectrogram_options *o = options;
  SATU_REQUIRE(o->window >= 2 && o->window <= SATU_MAX_FFT_LENGTH, err, "window_size is %d, but must be 2 to %d",
               o->window, SATU_MAX_FFT_LENGTH);
  SATU_REQUIRE(o->stride > 0, err, "stride is %d, but must be positive", o->stride);
  return SATU_OK;
}

static const satu_option spectrogram_fields[] = {
    SATU_KEY(spectrogram_options, window, INT32, "window_size"),
    SATU_KEY(spectrogram_options, stride, INT32, "stride"),
    SATU_KEY(spectrogram_options, squared, BOOL, "magnitude_squared"),
};
static const satu_options_layout spectrogram_layout =
    SATU_LAYOUT(map, spectrogram_options, spectrogram_fields, spectrogram_check);

static size_t spectrogram_length(const spectrogram_options *o) {
  size_t length = 2;
  while (length < (size_t)o->window) length *= 2;
  return length;
}

static satu_status spectrogram_infer(satu_op_view *op, satu_error *err) {
  const spectrogram_options *o = op->options;
  const satu_operand *x = &op->in[0];
  SATU_TRY(satu_expect_rank(x, "the input", 2, 2, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32, err));
  const int64_t frames = x->dim[0] < o->window ? 0 : (x->dim[0] - o->window) / o->stride + 1;
  return satu_set_shape(&op->out[0], 3, (int64_t[]){x->dim[1], frames, (int64_t)spectrogram_length(o) / 2 + 1}, err);
}

static satu_status spectrogram_prepare(satu_op_view *op, satu_error *err) {
  const spectrogram_options *o = op->options;
  const size_t window = (size_t)o->window, length = spectrogram_length(o);
  SATU_NEW_PARAMS(spectrogram_params, p, op,
                  window * sizeof(double) + satu_fft_table_count(length) * sizeof(satu_complex), err);
  p->channels = (size_t)op->out[0].dim[0];
  p->frames = (size_t)op->out[0].dim[1];
  p->window = window;
  p->stride = (size_t)o->stride;
  p->length = length;
  p->squared = o->squared;
  for (size_t i = 0; i < window; i++) p->tables[i] = 0.5 - 0.5 * cos(2 * SATU_PI * (double)i / (double)window);
  satu_fft_fill_tables((satu_complex *)(p->tables + window), length);
  op->scratch_bytes = satu_fft_work_count(length) * sizeof(satu_complex);
  return SATU_OK;
}

satu_status satu_audio_spectrogram_run(const void *params, const satu_buffers *io, satu_error *err) {
  const spectrogram_params *p = params;
  const satu_fft fft = satu_fft_begin(p->length, (const satu_complex *)(p->tables + p->window), io->scratch);
  float *out = io->out[0];
  for (size_t channel = 0; channel < p->channels; channel++)
    for (size_t frame = 0; frame < p->frames; frame++) {
      const float *samples = (const float *)io->in[0] + frame * p->stride * p->channels + channel;
      for (size_t i = 0; i < p->length; i++)
        fft.values[i] = (satu_complex){i < p->window ? samples[i * p->channels] * p->tables[i] : 0, 0};
      const satu_complex *values = satu_fft_forward(&fft);
      for (size_t i = 0; i <= p->length / 2; i++) {
        const float power = (float)(values[i].real * values[i].real + values[i].imaginary * values[i].imaginary);
        *out++ = p->squared ? power : sqrtf(power);
      }
    }
  return SATU_OK;
}

const satu_op_methods satu_audio_spectrogram = {.options = &spectrogram_layout,
                                                .infer = spectrogram_infer,
                                                .prepare = spectrogram_prepare,
                                                SATU_ON_HOSTS(.work = satu_transform_work)};
