// Front ends: graphs that turn one step of samples into one frame of features, put before a model's input.
//
//   int16 [1, step] -> Framer -> the features of a frame -> QUANTIZE -> CIRCULAR_BUFFER -> the old input
//
// With one frame in each run, a board holds no more than one frame's spectrum, and its work is evenly spread.
#ifndef SATU_AUDIO_FRONT_END_H
#define SATU_AUDIO_FRONT_END_H

#include "graph/build.h"
#include "satu/audio.h"

// The options with their defaults filled in, and their times as samples.
typedef struct {
  satu_front_end_options options;
  int32_t step, length, fft_length, bands;
} satu_front_end;

// Each makes float32 [bands] of a frame that is int16 [length].
int satu_build_microfrontend(satu_builder *b, const satu_front_end *front, int frame);
int satu_build_log_mel(satu_builder *b, const satu_front_end *front, int frame);

// A Signal operator, with its options also as a file stores them. Yields its first output, and the second follows.
int satu_build_signal(satu_builder *b, satu_op_id id, const void *options, size_t options_bytes, const int *in,
                      int in_count, satu_type first, satu_type second);

static inline int satu_build_vector(satu_builder *b, satu_type type, const void *data, int64_t count) {
  return satu_build_value(b, (satu_operand){.type = type, .rank = 1, .dim = {count}, .data = data});
}

// What a manifest says of a detector. All zero for another model.
typedef struct {
  const char *word;
  float threshold;
  uint32_t average;
} satu_detector;

satu_status satu_make_sound_model(const char *path, const void *data, size_t size,
                                  const satu_front_end_options *options, const satu_detector *detector,
                                  const satu_sound_model **made, satu_error *err);

// describe_sound.c: makes the module's metadata say that its one input is this sound. `word` names the output.
satu_status satu_describe_sound(satu_module *module, const satu_sound_metadata *sound, const char *word,
                                satu_error *err);

#endif
