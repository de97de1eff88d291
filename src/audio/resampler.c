// A polyphase filter: a sinc under a Blackman-Harris window. It is flat to 80% of the lower rate's Nyquist frequency,
// and at least 90 dB down from that frequency on.
#include "audio/resampler.h"

#include <math.h>

#include "base/real.h"
#include "ops/signal/fft.h"

// Zero crossings on each side, and the most tabulated phases for each frame at the lower rate.
enum { RESAMPLER_CROSSINGS = 36, RESAMPLER_PHASES = 512 };
#define RESAMPLER_CUTOFF 0.9

static double resampler_kernel(double crossings) {
  if (fabs(crossings) >= RESAMPLER_CROSSINGS) return 0;
  const double x = SATU_PI * crossings, w = x / RESAMPLER_CROSSINGS;
  return (x == 0 ? 1 : sin(x) / x) * (0.35875 + 0.48829 * cos(w) + 0.14128 * cos(2 * w) + 0.01168 * cos(3 * w));
}

bool satu_converter_open(satu_rate_converter *r, uint32_t from, uint32_t to, size_t channels) {
  const double shrink = fmin(1, (double)to / from), cutoff = RESAMPLER_CUTOFF * shrink;
  *r = (satu_rate_converter){.from = from,
                             .to = to,
                             .input.channels = channels,
                             .reach = (size_t)ceil(RESAMPLER_CROSSINGS / cutoff),
                             .phases = (size_t)ceil(RESAMPLER_PHASES * shrink)};
  float *filter = r->filters = satu_allocate((r->phases + 1) * 2 * r->reach * sizeof *filter);
  for (size_t phase = 0; filter && phase <= r->phases; phase++)
    for (size_t tap = 0; tap < 2 * r->reach; tap++) {
      const double distance = (double)tap + 1 - (double)r->reach - (double)phase / (double)r->phases;
      *filter++ = (float)(cutoff * resampler_kernel(cutoff * distance));
    }
  return filter != NULL;
}

void satu_converter_close(satu_rate_converter *r) {
  satu_free(r->filters);
  satu_allocation_free(&r->input.block);
}

// The result lies between those of the two nearest phases.
static void resampler_make_frame(const satu_rate_converter *r, uint64_t frame, float *out) {
  const uint64_t time = frame * r->from, phase = time % r->to * r->phases;
  const int64_t first = (int64_t)(time / r->to) + 1 - (int64_t)r->reach;
  const int64_t begin = satu_max(first, 0), end = satu_min(first + 2 * (int64_t)r->reach, (int64_t)r->input.end);
  const float *early = r->filters + (size_t)(phase / r->to) * 2 * r->reach + (begin - first),
              *late = early + 2 * r->reach;
  const float share = (float)(phase % r->to) / (float)r->to;
  const size_t channels = r->input.channels;
  for (size_t c = 0; c < channels; c++) {
    const float *in = satu_queued_frame(&r->input, (uint64_t)begin) + c;
    float by_early = 0, by_late = 0;
    for (size_t i = 0; i < (size_t)(end - begin); i++) {
      by_early += in[i * channels] * early[i];
      by_late += in[i * channels] * late[i];
    }
    out[c] = by_early + share * (by_late - by_early);
  }
}

bool satu_convert_rate(satu_rate_converter *r, bool ended, satu_sample_queue *output) {
  const uint64_t known = ended ? r->input.end : (uint64_t)satu_max((int64_t)r->input.end - (int64_t)r->reach, 0);
  const uint64_t first = output->end, end = (known * r->to + r->from - 1) / r->from;
  float *out = end - first <= SIZE_MAX / 2 ? satu_queue_frames(output, (size_t)(end - first)) : NULL;
  if (!out) return false;
  for (uint64_t frame = first; frame < end; frame++, out += output->channels) resampler_make_frame(r, frame, out);
  r->input.needed_from = (uint64_t)satu_max((int64_t)(end * r->from / r->to) - (int64_t)r->reach, 0);
  return true;
}
