#include "image/resample.h"

// One axis, in units that make every centre whole: 1 / (2 * result size) of a pixel.
typedef struct {
  int64_t spacing, radius;      // Between samples, and of the triangle.
  int64_t first_centre, stride; // Of the result's positions, from the start of the first sample in use.
  int64_t samples;
} resample_axis;

static resample_axis resample_axis_of(size_t start, size_t length, size_t subsampling, size_t count) {
  const int64_t skipped = (int64_t)(start % subsampling), spacing = 2 * (int64_t)(subsampling * count);
  // When shrinking the triangle widens, so that every sample counts.
  return (resample_axis){.spacing = spacing,
                         .radius = satu_max(2 * (int64_t)length, spacing),
                         .first_centre = 2 * skipped * (int64_t)count + (int64_t)length,
                         .stride = 2 * (int64_t)length,
                         .samples = (int64_t)satu_ceil_div((size_t)skipped + length, subsampling)};
}

static int64_t resample_height(const resample_axis *axis, int64_t centre, int64_t sample) {
  const int64_t distance = sample * axis->spacing + axis->spacing / 2 - centre;
  return axis->radius - (distance < 0 ? -distance : distance);
}

// Rounding the running sum, not each weight, makes them add up exactly and keeps long filters accurate.
static void resample_weigh(const resample_axis *axis, size_t position, satu_resample_filter *filter) {
  enum { SHIFT = 62 - SATU_RESAMPLE_WEIGHT_BITS };
  const int64_t centre = axis->first_centre + (int64_t)position * axis->stride;
  const int64_t first = satu_max(centre - axis->radius + axis->spacing / 2, 0) / axis->spacing;
  int64_t end = first, total = 0;
  for (; end < axis->samples && resample_height(axis, centre, end) > 0; end++)
    total += resample_height(axis, centre, end);
  const int64_t reciprocal = (INT64_C(1) << 62) / satu_max(total, 1);
  int16_t *weight = filter->weights + position * filter->taps;
  for (int64_t sample = first, sum = 0, before = 0; sample < end; sample++) {
    sum += resample_height(axis, centre, sample);
    const int64_t rounded = (sum * reciprocal + (INT64_C(1) << (SHIFT - 1))) >> SHIFT;
    *weight++ = (int16_t)(rounded - before);
    before = rounded;
  }
  filter->first[position] = (uint32_t)first;
  filter->used[position] = (uint32_t)(end - first);
}

static bool resample_make_filter(const resample_axis *axis, size_t count, satu_region *region,
                                 satu_resample_filter *filter) {
  const size_t widest = (size_t)((2 * axis->radius + axis->spacing - 1) / axis->spacing), taps = widest + widest % 2;
  *filter = (satu_resample_filter){.count = count,
                                   .taps = taps,
                                   .first = SATU_TAKE(region, uint32_t, count),
                                   .used = SATU_TAKE(region, uint32_t, count),
                                   .weights = SATU_TAKE(region, int16_t, count * taps)};
  if (!filter->first || !filter->used || !filter->weights) return false;
  for (size_t position = 0; position < count; position++) resample_weigh(axis, position, filter);
  return true;
}

bool satu_resampler_start(satu_resampler *resampler, satu_resample_kernels kernels, satu_plane plane,
                          satu_rectangle from, size_t width, size_t height, satu_region *region) {
  const resample_axis across = resample_axis_of(from.x, from.width, plane.subsampling, width),
                      down = resample_axis_of(from.y, from.height, plane.subsampling, height);
  plane.top_left +=
      (ptrdiff_t)(from.y / plane.subsampling) * plane.stride + (ptrdiff_t)(from.x / plane.subsampling * plane.channels);
  *resampler =
      (satu_resampler){.kernels = kernels, .plane = plane, .row_values = (size_t)across.samples * plane.channels};
  if (!resample_make_filter(&across, width, region, &resampler->across) ||
      !resample_make_filter(&down, height, region, &resampler->down))
    return false;
  resampler->pitch = satu_ceil_div(resampler->row_values + resampler->across.taps * plane.channels + 8, 32) * 32;
  resampler->band = SATU_TAKE(region, int16_t, resampler->pitch * SATU_RESAMPLE_BAND);
  resampler->pixels = SATU_TAKE(region, satu_resampled, width * SATU_RESAMPLE_BAND);
  return resampler->band && resampler->pixels;
}

void satu_resampler_run(const satu_resampler *resampler, size_t y) {
  const satu_resample_filter *down = &resampler->down;
  const satu_plane *plane = &resampler->plane;
  for (size_t row = y; row < y + SATU_RESAMPLE_BAND && row < down->count; row++)
    resampler->kernels.blend_rows(plane->top_left + (ptrdiff_t)down->first[row] * plane->stride, plane->stride,
                                  down->weights + row * down->taps, down->used[row], resampler->row_values,
                                  resampler->band + (row - y) * resampler->pitch);
  resampler->kernels.blend_columns(resampler->band, resampler->pitch, plane->channels, &resampler->across,
                                   resampler->pixels);
}
