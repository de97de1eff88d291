// A length whose prime factors are small is done in Stockham's form, one pass for each factor. Any other becomes a
// convolution of a longer, smooth length, by Bluestein's identity jk = (j^2 + k^2 - (k - j)^2) / 2.
#include "ops/signal/fft.h"
#include "base/real.h"

#include <math.h>

enum { FFT_LARGEST_RADIX = 31 };

satu_complex satu_root_of_unity(size_t part, size_t whole) {
  const double angle = -2 * SATU_PI * (double)part / (double)whole;
  return (satu_complex){cos(angle), sin(angle)};
}

// 0 if the length has no small factor.
static size_t fft_radix(size_t length) {
  if (length % 4 == 0) return 4;
  for (size_t radix = 2; radix <= FFT_LARGEST_RADIX; radix++)
    if (length % radix == 0) return radix;
  return 0;
}

static size_t fft_padded_length(size_t length) {
  size_t rest = length, padded = 1;
  for (size_t radix; rest > 1 && (radix = fft_radix(rest)) != 0;) rest /= radix;
  while (padded < 2 * length - 1) padded *= 2;
  return rest > 1 ? padded : 0;
}

// The tables are the roots of unity of the smooth length, and then Bluestein's chirp. The working memory is two
// buffers of the smooth length, and then the chirp's spectrum.
size_t satu_fft_table_count(size_t length) { return length + fft_padded_length(length); }
size_t satu_fft_work_count(size_t length) { return satu_max_size(2 * length, 3 * fft_padded_length(length)); }

void satu_fft_fill_tables(satu_complex *tables, size_t length) {
  const size_t padded = fft_padded_length(length), smooth = padded ? padded : length;
  for (size_t i = 0; i < smooth; i++) tables[i] = satu_root_of_unity(i, smooth);
  for (size_t i = 0; i < length && padded; i++)
    tables[padded + i] = satu_root_of_unity((size_t)((uint64_t)i * i % (2 * length)), 2 * length);
}

// The transform of `radix` terms, in place. roots[step * k] is the kth root of unity of that order.
SATU_SPECIALISED void fft_butterfly(size_t radix, satu_complex *x, const satu_complex *roots, size_t step) {
  if (radix == 2) {
    const satu_complex sum = satu_complex_add(x[0], x[1]);
    x[1] = satu_complex_sub(x[0], x[1]);
    x[0] = sum;
    return;
  }
  if (radix == 4) {
    const satu_complex even = satu_complex_add(x[0], x[2]), odd = satu_complex_add(x[1], x[3]);
    const satu_complex gap = satu_complex_sub(x[0], x[2]),
                       turned = {x[1].imaginary - x[3].imaginary, x[3].real - x[1].real};
    x[0] = satu_complex_add(even, odd);
    x[1] = satu_complex_add(gap, turned);
    x[2] = satu_complex_sub(even, odd);
    x[3] = satu_complex_sub(gap, turned);
    return;
  }
  // An odd radix: terms j and radix - j meet conjugate roots, so their sum takes the cosine and their difference the
  // sine.
  satu_complex sums[FFT_LARGEST_RADIX / 2], gaps[FFT_LARGEST_RADIX / 2];
  const satu_complex first = x[0];
  for (size_t j = 1; j <= radix / 2; j++) {
    sums[j - 1] = satu_complex_add(x[j], x[radix - j]);
    gaps[j - 1] = satu_complex_sub(x[j], x[radix - j]);
    x[0] = satu_complex_add(x[0], sums[j - 1]);
  }
  for (size_t k = 1; k <= radix / 2; k++) {
    satu_complex cosines = first, sines = {0, 0};
    for (size_t j = 1; j <= radix / 2; j++) {
      const satu_complex root = roots[j * k % radix * step];
      cosines = satu_complex_add(cosines, satu_complex_scale(sums[j - 1], root.real));
      sines = satu_complex_add(sines, satu_complex_scale(gaps[j - 1], root.imaginary));
    }
    const satu_complex turned = {-sines.imaginary, sines.real};
    x[k] = satu_complex_add(cosines, turned);
    x[radix - k] = satu_complex_sub(cosines, turned);
  }
}

// `count` transforms are interleaved in `from`. Each is split into `radix` shorter ones, interleaved in `to`.
SATU_SPECIALISED void fft_pass(size_t radix, size_t length, size_t count, const satu_complex *roots,
                               const satu_complex *restrict from, satu_complex *restrict to) {
  const size_t step = length / radix;
  for (size_t first = 0; first < step; first += count)
    for (size_t i = 0; i < count; i++) {
      satu_complex x[FFT_LARGEST_RADIX];
      for (size_t j = 0; j < radix; j++) x[j] = from[first + i + j * step];
      fft_butterfly(radix, x, roots, step);
      to[radix * first + i] = x[0];
      for (size_t k = 1; k < radix; k++)
        to[radix * first + i + k * count] = first == 0 ? x[k] : satu_complex_mul(x[k], roots[first * k]);
    }
}

// `work` is two buffers, and the values are in the first. Gives the one that has the spectrum.
static satu_complex *fft_smooth(size_t length, const satu_complex *roots, satu_complex *work) {
  satu_complex *from = work, *to = work + length;
  for (size_t count = 1, radix; count < length; count *= radix) {
    switch (radix = fft_radix(length / count)) {
      case 2: fft_pass(2, length, count, roots, from, to); break;
      case 3: fft_pass(3, length, count, roots, from, to); break;
      case 4: fft_pass(4, length, count, roots, from, to); break;
      case 5: fft_pass(5, length, count, roots, from, to); break;
      default: fft_pass(satu_max_size(radix, 7), length, count, roots, from, to); break;
    }
    satu_complex *const done = to;
    to = from;
    from = done;
  }
  return from;
}

satu_fft satu_fft_begin(size_t length, const satu_complex *tables, satu_complex *work) {
  const size_t padded = fft_padded_length(length);
  if (padded) {
    memset(work, 0, padded * sizeof *work);
    for (size_t i = 0; i < length; i++)
      work[i] = work[(padded - i) % padded] =
          satu_complex_scale(satu_conjugate(tables[padded + i]), 1 / (double)padded);
    memcpy(work + 2 * padded, fft_smooth(padded, tables, work), padded * sizeof *work);
  }
  return (satu_fft){.length = length, .padded = padded, .tables = tables, .values = work};
}

const satu_complex *satu_fft_forward(const satu_fft *fft) {
  const size_t length = fft->length, padded = fft->padded;
  satu_complex *work = fft->values;
  if (!padded) return fft_smooth(length, fft->tables, work);
  const satu_complex *chirp = fft->tables + padded, *filter = work + 2 * padded;
  for (size_t i = 0; i < length; i++) work[i] = satu_complex_mul(work[i], chirp[i]);
  memset(work + length, 0, (padded - length) * sizeof *work);
  const satu_complex *spectrum = fft_smooth(padded, fft->tables, work);
  // The inverse transform is the forward one between two conjugations.
  for (size_t i = 0; i < padded; i++) work[i] = satu_conjugate(satu_complex_mul(spectrum[i], filter[i]));
  spectrum = fft_smooth(padded, fft->tables, work);
  for (size_t i = 0; i < length; i++) work[i] = satu_complex_mul(satu_conjugate(spectrum[i]), chirp[i]);
  return work;
}
