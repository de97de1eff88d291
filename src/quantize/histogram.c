#include "quantize/histogram.h"

#include <math.h>
#include <string.h>

enum { HISTOGRAM_HALF = SATU_HISTOGRAM_BINS / 2, HISTOGRAM_CUTS = 96 };

// Clipping errs to one side, and other samples will reach further than these, so it counts for more than rounding.
#define HISTOGRAM_CLIPPING_WEIGHT 4

static void histogram_cover(satu_histogram *h, float magnitude) {
  if (h->reach == 0) h->reach = ldexpf(1, ilogbf(fmaxf(magnitude, 0x1p-60F)) + 1);
  while (h->reach <= magnitude) {
    uint64_t merged[HISTOGRAM_HALF];
    for (size_t i = 0; i < HISTOGRAM_HALF; i++) merged[i] = h->counts[2 * i] + h->counts[2 * i + 1];
    memset(h->counts, 0, sizeof h->counts);
    memcpy(h->counts + HISTOGRAM_HALF / 2, merged, sizeof merged);
    h->reach *= 2;
  }
}

void satu_histogram_add(satu_histogram *h, const float *values, size_t count, satu_span limits) {
  float bins_per_unit = h->reach > 0 ? HISTOGRAM_HALF / h->reach : 0;
  for (size_t i = 0; i < count; i++) {
    const float x = values[i] < limits.low ? limits.low : values[i] > limits.high ? limits.high : values[i];
    if (!(x >= h->seen.low && x <= h->seen.high)) {
      h->boundless |= !(fabsf(x) < SATU_BOUNDLESS);
      if (!(fabsf(x) < SATU_BOUNDLESS)) continue;
      *(x < 0 ? &h->seen.low : &h->seen.high) = x;
      histogram_cover(h, fabsf(x));
      bins_per_unit = HISTOGRAM_HALF / h->reach;
    }
    h->counts[satu_min((int)(x * bins_per_unit + HISTOGRAM_HALF), SATU_HISTOGRAM_BINS - 1)] += x != 0;
  }
}

static double histogram_centre(const satu_histogram *h, int bin) {
  return (bin + 0.5 - HISTOGRAM_HALF) * h->reach / HISTOGRAM_HALF;
}

// A tail goes on about as far past its largest value as that lies past the next few. A hard limit, such as a pixel's,
// has many values at it.
static float histogram_likely_end(const satu_histogram *h, float end) {
  enum { NEXT_FEW = 4 };
  const int inwards = end < 0 ? 1 : -1;
  int bin = end < 0 ? 0 : SATU_HISTOGRAM_BINS - 1, bins = 0;
  for (uint64_t count = 0; bin != HISTOGRAM_HALF && (count += h->counts[bin]) < NEXT_FEW; bin += inwards)
    bins += count > 0;
  return end + copysignf(fminf((float)bins * h->reach / HISTOGRAM_HALF, fabsf(end) / 4), end);
}

satu_span satu_likely_span(const satu_histogram *h) {
  return (satu_span){.low = histogram_likely_end(h, h->seen.low), .high = histogram_likely_end(h, h->seen.high)};
}

// Where one side could be cut, from its end inwards, and the squared error of each cut.
typedef struct {
  double at[HISTOGRAM_CUTS], error[HISTOGRAM_CUTS];
} histogram_side;

static void histogram_try_side(const satu_histogram *h, float end, histogram_side *side) {
  const int inwards = end < 0 ? 1 : -1;
  int bin = end < 0 ? 0 : SATU_HISTOGRAM_BINS - 1;
  double count = 0, sum = 0, squares = 0; // Of the magnitudes beyond the cut.
  for (int cut = 0; cut < HISTOGRAM_CUTS; cut++) {
    const double at = fabsf(end) * pow(0.96, cut);
    for (double x; cut > 0 && end != 0 && (x = -inwards * histogram_centre(h, bin)) > at; bin += inwards) {
      count += (double)h->counts[bin];
      sum += (double)h->counts[bin] * x;
      squares += (double)h->counts[bin] * x * x;
    }
    side->at[cut] = at;
    side->error[cut] = squares - 2 * at * sum + count * at * at;
  }
}

satu_span satu_least_error_span(const satu_histogram *h, double *noise) {
  histogram_side below, above;
  histogram_try_side(h, h->seen.low, &below);
  histogram_try_side(h, h->seen.high, &above);
  double count = 0, power = 0, least = INFINITY;
  for (int bin = 0; bin < SATU_HISTOGRAM_BINS; bin++) {
    count += (double)h->counts[bin];
    power += (double)h->counts[bin] * pow(histogram_centre(h, bin), 2);
  }
  satu_span best = h->seen;

  for (int i = 0; i < HISTOGRAM_CUTS; i++)
    for (int j = 0; j < HISTOGRAM_CUTS; j++) {
      const double step = (below.at[i] + above.at[j]) / 255, rounding = count * step * step / 12;
      const double clipping = below.error[i] + above.error[j];
      if (rounding + HISTOGRAM_CLIPPING_WEIGHT * clipping >= least) continue;
      least = rounding + HISTOGRAM_CLIPPING_WEIGHT * clipping;
      best = (satu_span){.low = (float)-below.at[i], .high = (float)above.at[j]};
      *noise = power > 0 ? sqrt(fmax(rounding + clipping, 0) / power) : 0;
    }
  const satu_span likely = satu_likely_span(h);
  return (satu_span){.low = best.low == h->seen.low ? likely.low : best.low,
                     .high = best.high == h->seen.high ? likely.high : best.high};
}
