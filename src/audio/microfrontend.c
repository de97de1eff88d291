// TFLite Micro's microfrontend as Signal operators: a window, a transform, mel filters, the subtraction of noise, a
// gain for each band, and a logarithm. The tables round as that library's do, which computes them in float32.
#include <math.h>

#include "audio/front_end.h"
#include "base/real.h"
#include "ops/signal/fft.h"
#include "ops/sound/sound.h"

// Fractional bits: of the window and the filters, of the noise's estimate and its shares, and of the gain and what it
// makes.
enum {
  MICRO_WEIGHT_BITS = 12,
  MICRO_NOISE_BITS = 10,
  MICRO_SHARE_BITS = 14,
  MICRO_GAIN_BITS = 21,
  MICRO_SNR_BITS = 12
};
enum { MICRO_LOG_SCALE = 64, MICRO_FILE_INT16 = 7 };
#define MICRO_FEATURE_SCALE (1 / 25.6F) // Models are trained on the integers times this.

static int16_t micro_weight(float share) { return (int16_t)floorf(share * (1 << MICRO_WEIGHT_BITS) + 0.5F); }

// ln(1 + x), rounded at the same points as by the log1pf of newlib, musl and glibc before 2.41. A correctly rounded one
// would give two of the usual weights another last bit than models were trained with, and the host's own would make
// them depend on the host.
static float micro_log1p(float x) {
  const float ln2_high = 0x1.62e3p-1F, ln2_low = 0x1.2fefa2p-17F, sum = 1 + x;
  int exponent;
  (void)frexpf(sum * 0x1.6a09e6p0F, &exponent); // So 1 + f below is within a factor of the root of 2 from 1.
  const float octaves = (float)(exponent - 1);
  const float f = octaves == 0 ? x : ldexpf(sum, 1 - exponent) - 1;
  const float lost = octaves == 0 ? 0 : (sum >= 2 ? 1 - (sum - x) : x - (sum - 1)) / sum;
  // ln(1 + f) = 2s + s * tail with s = f / (2 + f), and 2s = f - f^2 / 2 + s * f^2 / 2.
  const float s = f / (2 + f), half_square = 0.5F * f * f;
  float tail = 0;
  for (int n = 15; n >= 3; n -= 2) tail = s * s * (2 / (float)n + tail);
  return octaves * ln2_high - ((half_square - (s * (half_square + tail) + (octaves * ln2_low + lost))) - f);
}

static float micro_mel(float hertz) { return 1127 * micro_log1p(hertz / 700); }

static int micro_spectrum(satu_builder *b, const satu_front_end *front, int frame, int *shift) {
  int16_t *hann = satu_build_take(b, (size_t)front->length, sizeof *hann);
  const float turn = (float)SATU_PI * 2 / (float)front->length;
  for (int32_t i = 0; hann && i < front->length; i++)
    hann[i] = micro_weight(0.5F - 0.5F * (float)cos((double)(turn * ((float)i + 0.5F))));
  const satu_shift_options window = {.shift = MICRO_WEIGHT_BITS};
  const int in[] = {frame, satu_build_vector(b, SATU_INT16, hann, front->length)};
  int x = satu_build_signal(b, SATU_OP_SIGNAL_WINDOW, &window, sizeof window, in, 2, SATU_INT16, SATU_TYPE_NONE);
  x = satu_build_signal(b, SATU_OP_SIGNAL_FFT_AUTO_SCALE, NULL, 0, &x, 1, SATU_INT16, SATU_INT32);
  *shift = x + 1;
  const satu_real_fft_options fft = {.type = MICRO_FILE_INT16, .length = front->fft_length};
  return satu_build_signal(b, SATU_OP_SIGNAL_RFFT, &fft, sizeof fft, &x, 1, SATU_INT16, SATU_TYPE_NONE);
}

// Band i has the bins above edge i and up to edge i + 1. The edges are evenly spaced in mels.
static int micro_filter(satu_builder *b, const satu_front_end *front, int spectrum) {
  const int32_t bins = front->fft_length / 2 + 1, count = front->bands + 1;
  int16_t *weights = satu_build_take(b, 2 * (size_t)bins + 3 * (size_t)count, sizeof *weights);
  if (!weights) return 0;
  int16_t *unweights = weights + bins, *first_bins = unweights + bins, *first_weights = first_bins + count,
          *widths = first_weights + count;
  const float hertz_per_bin = (float)front->options.rate / (float)front->fft_length;
  const float lowest = micro_mel((float)front->options.lowest);
  const float spacing = (micro_mel((float)front->options.highest) - lowest) / (float)count;
  const int32_t start = (int32_t)(1.5F + (float)front->options.lowest / hertz_per_bin);
  int32_t bin = start;
  for (int32_t band = 0; band < count; band++) {
    const float low = lowest + spacing * (float)band, high = lowest + spacing * (float)(band + 1);
    first_bins[band] = (int16_t)bin;
    first_weights[band] = (int16_t)(bin - start);
    for (float mel; bin < bins && (mel = micro_mel((float)bin * hertz_per_bin)) <= high; bin++) {
      const float share = (high - mel) / (high - low);
      weights[bin - start] = micro_weight(share);
      unweights[bin - start] = micro_weight(1 - share);
    }
    widths[band] = (int16_t)(bin - first_bins[band]);
  }
  const satu_energy_options energy = {.start = start, .end = bin};
  const int64_t used = satu_max(bin - start, 1);
  const int in[] = {
      satu_build_signal(b, SATU_OP_SIGNAL_ENERGY, &energy, sizeof energy, &spectrum, 1, SATU_UINT32, SATU_TYPE_NONE),
      satu_build_vector(b, SATU_INT16, weights, used),
      satu_build_vector(b, SATU_INT16, unweights, used),
      satu_build_vector(b, SATU_INT16, first_bins, count),
      satu_build_vector(b, SATU_INT16, first_weights, count),
      satu_build_vector(b, SATU_INT16, widths, count)};
  const satu_filter_bank_options bank = {.channels = front->bands};
  return satu_build_signal(b, SATU_OP_SIGNAL_FILTER_BANK, &bank, sizeof bank, in, 6, SATU_UINT64, SATU_TYPE_NONE);
}

// (noise + 80) to the power of -0.95.
static int32_t micro_gain(double stored, int fractional_bits) {
  const float base = ldexpf((float)fmin(stored, UINT32_MAX), -fractional_bits) + 80;
  const float gain = ldexpf((float)satu_exp(-0.95F * satu_log(base)), MICRO_GAIN_BITS);
  return (int32_t)fminf(gain + 0.5F, INT16_MAX);
}

// For each octave, the parabola through the gains at its start, its middle and its end.
static int micro_gain_table(satu_builder *b, int fractional_bits) {
  int16_t *table = satu_build_take(b, SATU_PCAN_TABLE_LENGTH, sizeof *table);
  for (int i = 0; table && i < 2; i++) table[i] = (int16_t)micro_gain(i, fractional_bits);
  for (int length = 2; table && length <= 32; length++) {
    const double start = ldexp(1, length - 1);
    const int32_t first = micro_gain(start, fractional_bits);
    const int32_t to_middle = micro_gain(1.5 * start, fractional_bits) - first;
    const int32_t to_end = micro_gain(2 * start, fractional_bits) - first;
    table[4 * length - 6] = (int16_t)first;
    table[4 * length - 5] = (int16_t)(4 * to_middle - to_end);
    table[4 * length - 4] = (int16_t)(2 * to_end - 4 * to_middle);
  }
  return satu_build_vector(b, SATU_INT16, table, SATU_PCAN_TABLE_LENGTH);
}

static int micro_subtract_noise(satu_builder *b, const satu_front_end *front, int bands) {
  const int32_t one = 1 << MICRO_SHARE_BITS, even = (int32_t)(0.025 * one), odd = (int32_t)(0.06 * one);
  const satu_subtraction_options options = {.keep = {one - even, one - odd},
                                            .take = {even, odd},
                                            .least = (int32_t)(0.05 * one),
                                            .channels = front->bands,
                                            .estimate_bits = MICRO_NOISE_BITS,
                                            .share_bits = MICRO_SHARE_BITS};
  return satu_build_signal(b, SATU_OP_SIGNAL_SPECTRAL_SUBTRACTION, &options, sizeof options, &bands, 1, SATU_UINT32,
                           SATU_UINT32);
}

int satu_build_microfrontend(satu_builder *b, const satu_front_end *front, int frame) {
  // The transform has divided by its length, and the root of the filters' sums has half of their fractional bits.
  const int correction = satu_bit_length((uint32_t)front->fft_length) - 1 - MICRO_WEIGHT_BITS / 2;
  int summed[2];
  summed[0] = micro_filter(b, front, micro_spectrum(b, front, frame, &summed[1]));
  int x = satu_build_signal(b, SATU_OP_SIGNAL_SQUARE_ROOT, NULL, 0, summed, 2, SATU_UINT32, SATU_TYPE_NONE);
  x = micro_subtract_noise(b, front, x);
  const satu_shift_options pcan = {.shift = MICRO_GAIN_BITS - correction - MICRO_SNR_BITS};
  const int in[] = {x, x + 1, micro_gain_table(b, MICRO_NOISE_BITS - correction)};
  x = satu_build_signal(b, SATU_OP_SIGNAL_PCAN, &pcan, sizeof pcan, in, 3, SATU_UINT32, SATU_TYPE_NONE);
  const satu_band_log_options log = {.correction_bits = correction, .scale = MICRO_LOG_SCALE};
  x = satu_build_signal(b, SATU_OP_SIGNAL_LOG, &log, sizeof log, &x, 1, SATU_INT16, SATU_TYPE_NONE);
  x = satu_build_unary(b, SATU_OP_CAST, x);
  return satu_build_binary(b, SATU_OP_MUL, x, satu_build_number(b, MICRO_FEATURE_SCALE));
}
