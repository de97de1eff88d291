// Changes the rate of a stream, with no delay: output frame n lies at the time of input frame n * from / to.
#ifndef SATU_AUDIO_RESAMPLER_H
#define SATU_AUDIO_RESAMPLER_H

#include "audio/sample_queue.h"

typedef struct {
  uint32_t from, to;
  satu_sample_queue input; // The owner appends to it.
  size_t reach;            // How many input frames on either side make an output frame.
  size_t phases;           // Between two input frames.
  float *filters;          // [phases + 1, 2 * reach]
} satu_rate_converter;

// False when out of memory. Either way, close it.
bool satu_converter_open(satu_rate_converter *r, uint32_t from, uint32_t to, size_t channels);
void satu_converter_close(satu_rate_converter *r);

// Appends all that the input so far decides. Silence lies before it and, once it has `ended`, after it.
bool satu_convert_rate(satu_rate_converter *r, bool ended, satu_sample_queue *output);

#endif
