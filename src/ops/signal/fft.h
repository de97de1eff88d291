// The discrete Fourier transform of any length, in double precision.
#ifndef SATU_OPS_SIGNAL_FFT_H
#define SATU_OPS_SIGNAL_FFT_H

#include "ops/complex.h"

#define SATU_MAX_FFT_LENGTH (1 << 22)

// A transform takes tables, which `prepare` fills, and working memory. Both are counted in complex numbers.
size_t satu_fft_table_count(size_t length);
size_t satu_fft_work_count(size_t length);
void satu_fft_fill_tables(satu_complex *tables, size_t length);

typedef struct {
  size_t length, padded; // The second is the length of Bluestein's convolution, or 0 if there is none.
  const satu_complex *tables;
  satu_complex *values; // The caller puts `length` numbers here before each transform. The working memory starts here.
} satu_fft;

// Sets up the working memory, for any number of transforms.
satu_fft satu_fft_begin(size_t length, const satu_complex *tables, satu_complex *work);

// Gives the spectrum of the values, which lies in the working memory.
const satu_complex *satu_fft_forward(const satu_fft *fft);

// e^(-2 pi i * part / whole)
satu_complex satu_root_of_unity(size_t part, size_t whole);

#endif
