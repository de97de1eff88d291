// Sound into a model: windows of a stream, the scores and events of a whole recording, and front ends that turn samples
// into features inside the model.
//
// Samples are floats from -1 to 1. A frame is one sample of each channel, and channels are interleaved. Times are in
// seconds. The conventions of satu.h hold here, and a stream or a listener belongs to one thread at a time.
#ifndef SATU_AUDIO_H
#define SATU_AUDIO_H

#include "metadata.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { SATU_AUDIO_LEAST_RATE = 1000, SATU_AUDIO_MOST_RATE = 768000, SATU_AUDIO_MOST_CHANNELS = 256 };

// Everything here is copied during the call.
typedef struct {
  size_t size;
  uint32_t rate, channels;             // Of the samples that are written. Default: the model's rate, and one channel.
  const satu_port_metadata *metadata;  // The input's, or NULL. It gives what is left zero below.
  uint32_t model_rate, model_channels; // What the model takes. The rate has no default, and the channels are 1.
  // From the start of one window to the next. Default: a whole window, but half of one for a listener whose model has
  // no state.
  double hop;
  // For a listener:
  size_t output;    // The one whose scores make events.
  double threshold; // An event lasts while a class's score is above it. Default 0.3.
  size_t average;   // Scores are first averaged over this many of the latest results. Default 1, at most 1000.
} satu_audio_options;

// ---- Streams ----

// Mixes and resamples what is written, and cuts it into windows. It holds only the samples that are yet to be read.
typedef struct satu_audio_stream satu_audio_stream;

typedef struct {
  double start, end; // Without any silence that was added.
  double level;      // The root mean square of the samples, less their mean.
} satu_audio_window;

// A window is as long as `input` is now. That must be float, quantized, or plain int16 for samples times 32768. Its
// only axes longer than 1 are the frames and the channels, in either order. Channels that differ from the model's in
// number are averaged. On failure *stream is NULL.
SATU_API satu_status satu_audio_stream_create(const satu_tensor *input, const satu_audio_options *options,
                                              satu_audio_stream **stream, satu_error *error);
SATU_API void satu_audio_stream_destroy(satu_audio_stream *stream); // NULL is ignored.

// Takes any number of frames. A sample that is not finite fails with SATU_BAD_DATA, and then none is taken.
SATU_API satu_status satu_audio_stream_write(satu_audio_stream *stream, const float *samples, size_t frames,
                                             satu_error *error);

// No more will be written. What no window has covered then makes a last one: where windows overlap it ends with the
// recording, and otherwise it is filled up with silence.
SATU_API satu_status satu_audio_stream_end(satu_audio_stream *stream, satu_error *error);

// Puts the next window in a tensor of the input's type and size. *window is NULL if there is none yet, and otherwise
// holds until the next call.
SATU_API satu_status satu_audio_stream_read(satu_audio_stream *stream, satu_tensor *input,
                                            const satu_audio_window **window, satu_error *error);

// ---- Listeners ----

// Runs a session on each window of a stream, and keeps account of the scores, in memory that does not grow. An output's
// classes lie along its last axis that is longer than 1, and its rows are averaged.
typedef struct satu_listener satu_listener;

typedef struct {
  size_t class_index;
  double start, end; // Of the first and the last result above the threshold.
  float score;       // The highest.
} satu_audio_event;

// The library makes it, and later releases may add fields at the end.
typedef struct {
  // The session's outputs are the result for this stretch of the sound. Once, after the last result, `scores` is NULL
  // and only the events count.
  double start, end;
  const float *scores; // Before averaging.
  size_t class_count;
  const satu_audio_event *events; // Those that have just ended.
  size_t event_count;
} satu_heard;

// The session has one input, and must outlive the listener. On failure *listener is NULL.
SATU_API satu_status satu_listener_create(satu_session *session, const satu_audio_options *options,
                                          satu_listener **listener, satu_error *error);
SATU_API void satu_listener_destroy(satu_listener *listener); // NULL is ignored.

// As for a stream. If the model is waiting for more at the end (SATU_NOT_READY), it gets silence until it has a result.
SATU_API satu_status satu_listener_write(satu_listener *listener, const float *samples, size_t frames,
                                         satu_error *error);
SATU_API satu_status satu_listener_end(satu_listener *listener, satu_error *error);

// Runs the model up to its next result. *heard is NULL if the samples do not reach that far, and otherwise holds until
// the next call.
SATU_API satu_status satu_listener_next(satu_listener *listener, const satu_heard **heard, satu_error *error);

// An output's score for each class over all results so far, valid until the next call on the listener. It is the mean,
// with each result weighted by the level of its sound so that silence does not outvote the rest. Where scores are
// averaged, it is instead the highest average. NULL before the first result, for strings, and if the classes have
// changed in number.
SATU_API const float *satu_listener_overall(satu_listener *listener, size_t output, size_t *class_count);

// ---- Front ends ----

typedef enum {
  SATU_FRONT_END_MICRO = 0,   // TFLite Micro's microfrontend with microWakeWord's settings, in integers.
  SATU_FRONT_END_LOG_MEL = 1, // log(offset + mel filters of the magnitudes under a periodic Hann window), in floats.
} satu_front_end_kind;

// These must be what the model was trained with. Times are rounded to whole samples.
typedef struct {
  size_t size;
  satu_front_end_kind kind;
  double step;            // From one frame of features to the next. It has no default.
  double length;          // Of the samples under a frame. Default 0.03, or 0.025 for log-mel.
  uint32_t rate;          // Default 16000.
  uint32_t bands;         // Default: the last of the input's two axes longer than 1, or with only one 40.
  double lowest, highest; // The range of the filters, in hertz. Default 125 and 7500. Negative stands for 0.
  size_t stride;          // New frames for each result. Default: an eighth of the input's, or with state all of them.
  bool power;             // For log-mel: the magnitudes are squared.
  double offset;          // For log-mel. Default 0.001.
} satu_front_end_options;

// The bytes of a .tflite or .circle file, for satu_model_open_memory, satu_outline_open_memory or satu_convert_memory.
typedef struct {
  const void *data;
  size_t size;
} satu_sound_model;

// Makes a model that takes plain int16 samples, one step of them in each run, from a model that takes frames of
// features. Runs between two results end with SATU_NOT_READY. The source is `path` or, if that is NULL, `data`. On
// failure *model is NULL.
SATU_API satu_status satu_add_front_end(const char *path, const void *data, size_t size,
                                        const satu_front_end_options *options, const satu_sound_model **model,
                                        satu_error *error);

// The same for the model of a microWakeWord manifest. Its metadata then has the word as the output's name, and the
// manifest's threshold and average. If `path` is not a .json file of that kind, this succeeds and *model is NULL.
SATU_API satu_status satu_read_wake_word(const char *path, const satu_sound_model **model, satu_error *error);

SATU_API void satu_sound_model_destroy(const satu_sound_model *model); // NULL is ignored.

#ifdef __cplusplus
}
#endif
#endif
