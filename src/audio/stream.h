#ifndef SATU_AUDIO_STREAM_H
#define SATU_AUDIO_STREAM_H

#include "audio/resampler.h"
#include "base/status.h"
#include "satu/audio.h"

// Lengths and places count frames at the model's rate.
struct satu_audio_stream {
  uint32_t rate;
  size_t given_channels;
  size_t length, hop;
  bool planar;                   // The input has its channels first.
  satu_rate_converter resampler; // Without filters if the rates agree.
  satu_sample_queue queue;
  uint64_t next, covered; // Where the next window starts, and where the last one ended.
  bool ended;
  float *values; // Of one window.
  satu_audio_window window;
};

// Fills the input with a window of silence, which changes nothing in the stream but `values`.
satu_status satu_audio_stream_silence(satu_audio_stream *stream, satu_tensor *input, satu_error *err);

static inline satu_status satu_check_rate(const char *what, uint32_t rate, satu_error *err) {
  if (rate >= SATU_AUDIO_LEAST_RATE && rate <= SATU_AUDIO_MOST_RATE) return SATU_OK;
  return satu_fail(err, SATU_INVALID_ARGUMENT, "%s is %lu Hz, but must be %d to %d", what, (unsigned long)rate,
                   SATU_AUDIO_LEAST_RATE, SATU_AUDIO_MOST_RATE);
}

#endif
