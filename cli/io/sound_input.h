// How sounds become a model's input, and a data set's sounds as samples.
#ifndef SATU_CLI_IO_SOUND_INPUT_H
#define SATU_CLI_IO_SOUND_INPUT_H

#include "job.h"
#include "satu/audio.h"

// Whether the metadata or --model-rate says that the model's one input is sound.
bool cli_takes_sound(cli_job *job);

// The model's rate and metadata, for samples that come at that rate. Fails if nobody states it, or the input cannot
// hold samples.
satu_status cli_sound_options(cli_job *job, const satu_tensor *input, satu_audio_options *options, satu_error *err);

// One window of a file.
typedef struct {
  const char *path;
  uint64_t start; // In the file's own frames.
} cli_clip;

// Appends windows for `input`, spread evenly over the file. A file that is shorter than a window gives one.
satu_status cli_list_clips(const char *path, const satu_tensor *input, const satu_audio_options *options,
                           cli_region *region, cli_clip **clips, size_t *count, satu_error *err);

satu_status cli_clip_write(const cli_clip *clip, const satu_audio_options *given, satu_tensor *input, satu_error *err);

#endif
