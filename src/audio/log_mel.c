// A log-mel spectrogram as TensorFlow's tf.signal makes one: triangles that peak at 1 and are evenly spaced on HTK's
// mel scale, with no part in the constant bin.
#include <math.h>

#include "audio/front_end.h"
#include "base/real.h"
#include "ops/signal/fft.h"
#include "ops/sound/sound.h"

// Up to a factor, which cancels.
static double mel_of(double hertz) { return satu_log(1 + hertz / 700); }

// The window also brings the samples to the range from -1 to 1.
static int mel_magnitudes(satu_builder *b, const satu_front_end *front, int frame) {
  float *hann = satu_build_take(b, (size_t)front->length, sizeof *hann);
  for (int32_t i = 0; hann && i < front->length; i++)
    hann[i] = (float)((0.5 - 0.5 * cos(2 * SATU_PI * i / front->length)) / 32768);
  int x = satu_build_unary(b, SATU_OP_CAST, frame);
  x = satu_build_binary(b, SATU_OP_MUL, x, satu_build_vector(b, SATU_FLOAT32, hann, front->length));
  const satu_real_fft_options fft = {.length = front->fft_length};
  x = satu_build_signal(b, SATU_OP_SIGNAL_RFFT, &fft, sizeof fft, &x, 1, SATU_FLOAT32, SATU_TYPE_NONE);
  x = satu_build_binary(b, SATU_OP_MUL, x, x);
  x = satu_build_reshape(b, x, (satu_operand){.rank = 2, .dim = {front->fft_length / 2 + 1, 2}});
  x = satu_build_reduce(b, SATU_OP_SUM, x, 1U << 1);
  return front->options.power ? x : satu_build_unary(b, SATU_OP_SQRT, x);
}

int satu_build_log_mel(satu_builder *b, const satu_front_end *front, int frame) {
  const satu_front_end_options *o = &front->options;
  const size_t bins = (size_t)front->fft_length / 2 + 1, bands = (size_t)front->bands;
  float *filters = satu_build_take(b, bands * bins, sizeof *filters),
        *offsets = satu_build_take(b, bands, sizeof *offsets);
  if (!filters || !offsets) return 0;
  const double lowest = mel_of(o->lowest), spacing = (mel_of(o->highest) - lowest) / (double)(bands + 1);
  for (size_t bin = 1; bin < bins; bin++) {
    const double place = (mel_of((double)bin * o->rate / front->fft_length) - lowest) / spacing;
    for (size_t band = 0; band < bands; band++)
      filters[band * bins + bin] = (float)fmax(1 - fabs(place - (double)(band + 1)), 0);
  }
  for (size_t band = 0; band < bands; band++) offsets[band] = (float)o->offset;
  const satu_operand matrix = {.type = SATU_FLOAT32, .rank = 2, .dim = {front->bands, (int64_t)bins}, .data = filters};
  const int magnitudes = mel_magnitudes(b, front, frame);
  const int in[] = {satu_build_reshape(b, magnitudes, (satu_operand){.rank = 2, .dim = {1, (int64_t)bins}}),
                    satu_build_value(b, matrix), satu_build_vector(b, SATU_FLOAT32, offsets, front->bands)};
  return satu_build_unary(b, SATU_OP_LOG, satu_build_float(b, SATU_OP_FULLY_CONNECTED, NULL, 0, in, 3));
}
