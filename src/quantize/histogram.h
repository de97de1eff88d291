// How an activation's values are spread, and the range that holds them in 8 bits with the least squared error.
#ifndef SATU_QUANTIZE_HISTOGRAM_H
#define SATU_QUANTIZE_HISTOGRAM_H

#include "base/arith.h"

// From this magnitude on a value stands for infinity, as in a mask, and is not measured.
#define SATU_BOUNDLESS 1e8F

enum { SATU_HISTOGRAM_BINS = 4096 };

typedef struct {
  float low, high;
} satu_span;

// All zero is empty. Zeros are left out, since every encoding holds them exactly.
typedef struct {
  satu_span seen; // It includes 0.
  bool boundless; // Some value was so, or NaN.
  float reach;    // The bins cover -reach to reach, which is a power of two.
  uint64_t counts[SATU_HISTOGRAM_BINS];
} satu_histogram;

// Each value counts as the nearest inside `limits`.
void satu_histogram_add(satu_histogram *histogram, const float *values, size_t count, satu_span limits);

// What was seen, and as much beyond as other samples are likely to reach.
satu_span satu_likely_span(const satu_histogram *histogram);

// *noise is the expected error's root mean square over that of the values.
satu_span satu_least_error_span(const satu_histogram *histogram, double *noise);

#endif
