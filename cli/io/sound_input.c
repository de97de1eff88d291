#include "io/sound_input.h"

#include <math.h>

#include "io/sound.h"
#include "print/metadata.h"

enum { CLIPS_MOST_IN_FILE = 1 << 20 };

bool cli_takes_sound(cli_job *job) { return job->options.model_rate > 0 || cli_input_metadata(job, 0)->sound; }

satu_status cli_sound_options(cli_job *job, const satu_tensor *input, satu_audio_options *options, satu_error *err) {
  const satu_port_metadata *port = cli_input_metadata(job, 0);
  const uint32_t stated = port->sound ? port->sound->rate : 0;
  const uint32_t rate = job->options.model_rate > 0 ? (uint32_t)job->options.model_rate : stated;
  // An input that cannot hold samples is the first thing to know, so any rate will do for that.
  *options = (satu_audio_options){
      .size = sizeof *options, .metadata = port, .model_rate = rate > 0 ? rate : SATU_AUDIO_LEAST_RATE};
  satu_audio_stream *trial;
  const satu_status status = satu_audio_stream_create(input, options, &trial, err);
  if (status != SATU_OK && !port->sound)
    cli_error_append(err, ". See satu convert --front-end, or for a wake word give its manifest as the model");
  CLI_TRY(status);
  satu_audio_stream_destroy(trial);
  if (rate > 0) return SATU_OK;
  return cli_fail(err, SATU_INVALID_ARGUMENT,
                  "the model states no sample rate. If it takes samples, give the rate that it was trained on, as in "
                  "--model-rate 16000; if it takes frames of features, satu convert --front-end adds what makes them");
}

satu_status cli_list_clips(const char *path, const satu_tensor *input, const satu_audio_options *options,
                           cli_region *region, cli_clip **clips, size_t *count, satu_error *err) {
  cli_sound sound = {0};
  const satu_status status = cli_sound_open(path, NULL, options->model_rate, &sound, err);
  const double frames = (double)sound.frames, rate = sound.rate;
  cli_sound_close(&sound);
  if (status != SATU_OK) return cli_wrap(err, status, "%.500s: ", path);
  const satu_sound_metadata *stated = options->metadata->sound;
  const double channels = stated && stated->channels > 1 ? stated->channels : 1;
  const double length = (double)satu_tensor_elements(input) / channels * rate / options->model_rate;
  const double windows = fmax(floor(frames / length + 0.75), 1); // So less than a quarter of one is left out.
  if (frames == 0 || windows > CLIPS_MOST_IN_FILE)
    return cli_fail(err, SATU_BAD_DATA, "%.500s: it has no samples, no stated length, or more than %d windows", path,
                    CLIPS_MOST_IN_FILE);
  for (size_t i = 0; i < (size_t)windows; i++) {
    *clips = cli_region_grow(region, *clips, *count, sizeof **clips);
    if (!*clips) return cli_no_memory(err);
    const double share = windows > 1 ? (double)i / (windows - 1) : 0.5;
    (*clips)[(*count)++] = (cli_clip){.path = path, .start = (uint64_t)(share * fmax(frames - length, 0))};
  }
  return SATU_OK;
}

static satu_status clip_fill(cli_sound *sound, satu_audio_stream *stream, satu_tensor *input, satu_error *err) {
  const satu_audio_window *window = NULL;
  for (size_t frames = 1; !window && frames > 0;) {
    const float *samples;
    CLI_TRY(cli_sound_read(sound, &samples, &frames, err));
    CLI_TRY(frames > 0 ? satu_audio_stream_write(stream, samples, frames, err) : satu_audio_stream_end(stream, err));
    CLI_TRY(satu_audio_stream_read(stream, input, &window, err));
  }
  return window ? SATU_OK : cli_fail(err, SATU_BAD_DATA, "it is shorter than it says");
}

satu_status cli_clip_write(const cli_clip *clip, const satu_audio_options *given, satu_tensor *input, satu_error *err) {
  cli_sound sound = {0};
  satu_audio_stream *stream = NULL;
  satu_audio_options options = *given;
  satu_status status = cli_sound_open(clip->path, NULL, options.model_rate, &sound, err);
  options.channels = sound.channels;
  if (status == SATU_OK) status = cli_sound_seek(&sound, clip->start, err);
  if (status == SATU_OK) status = satu_audio_stream_create(input, &options, &stream, err);
  if (status == SATU_OK) status = clip_fill(&sound, stream, input, err);
  satu_audio_stream_destroy(stream);
  cli_sound_close(&sound);
  return status == SATU_OK ? SATU_OK : cli_wrap(err, status, "%.500s: ", clip->path);
}
