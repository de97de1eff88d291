// The discrete Fourier transform for lengths that are powers of two, in double precision.
#ifndef SATU_OPS_SIGNAL_FFT_H
#define SATU_OPS_SIGNAL_FFT_H

#include "base/record.h"

#define SATU_MAX_FFT_LENGTH (1 << 22)
#define SATU_PI 3.14159265358979323846

typedef struct {
  double real, imaginary;
} satu_complex;
SATU_RECORD(satu_complex, SATU_OF(double, real, imaginary));

// Fills length / 2 factors, which serve every transform up to that length.
void satu_fft_twiddles(satu_complex *twiddles, size_t length);

// Transforms `length` values in place. The twiddles were made for `longest`.
void satu_fft(satu_complex *values, size_t length, const satu_complex *twiddles, size_t longest);

#endif
