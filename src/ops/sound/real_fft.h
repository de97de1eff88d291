// The Signal operators Rfft and Irfft: rows of N real values, to and from N / 2 + 1 bins with their parts alternating.
//
// They round as KissFFT's transforms do. A row is read as N / 2 complex points and transformed by decimation in time,
// with the radices 4, 2, 3 and 5 from the outermost stage inwards. A butterfly multiplies each input but the first by a
// twiddle, even by one that stands for 1. With integers it first divides them by its radix, and sums wrap. So integers
// are divided by N in both directions, and floats only in Irfft.
#ifndef SATU_OPS_SOUND_REAL_FFT_H
#define SATU_OPS_SOUND_REAL_FFT_H

#include "ops/sound/sound.h"

typedef struct {
  size_t rows, given; // The second is the length of an input row. Rfft pads it with zeros.
  size_t points;      // N / 2
  bool inverse, wide; // `wide` is for int32.
} satu_real_fft;
SATU_RECORD(satu_real_fft, SATU_OF(size_t, rows, given, points), SATU_OF(bool, inverse, wide));

// All parameters end in 3 / 2 * points twiddles, real part first: the roots of unity, and then the
// factors that separate bins 1 to points / 2 from their mirror images.
typedef struct {
  satu_real_fft fft;
  int32_t twiddles[];
} satu_fixed_fft_params;
SATU_FLEXIBLE_RECORD(satu_fixed_fft_params, SATU_ENDS_IN(int32_t, twiddles), SATU_OF(satu_real_fft, fft));

typedef struct {
  satu_real_fft fft;
  float twiddles[];
} satu_float_fft_params;
SATU_FLEXIBLE_RECORD(satu_float_fft_params, SATU_ENDS_IN(float, twiddles), SATU_OF(satu_real_fft, fft));

// For the forward transform of int16 whose length is a power of two, which has loops of its own.
typedef struct {
  satu_real_fft fft;
  int16_t twiddles[];
} satu_short_fft_params;
SATU_FLEXIBLE_RECORD(satu_short_fft_params, SATU_ENDS_IN(int16_t, twiddles), SATU_OF(satu_real_fft, fft));

// The radix of the outermost stage, if `points` has any of these factors.
static inline size_t satu_real_fft_radix(size_t points) {
  return points % 4 == 0 ? 4 : points % 2 == 0 ? 2 : points % 3 == 0 ? 3 : 5;
}

#endif
