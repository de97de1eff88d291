// satu run MODEL SOUND: a whole recording through the model, a window at a time.
#ifndef SATU_CLI_COMMANDS_RUN_SOUND_H
#define SATU_CLI_COMMANDS_RUN_SOUND_H

#include "io/inputs.h"
#include "io/labels.h"

// The flags of `run` that concern a sound. Numbers that were not given are 0, but the threshold is then NaN.
typedef struct {
  int rate, channels;
  const char *sample_type;
  double hop, window, threshold;
  const char *output_folder, *drawing;
  const cli_label_file *labels;
} cli_listening;

// If the INPUT is a recording, this does the whole command and sets *done. Otherwise it loads the inputs.
satu_status cli_listen_or_load(cli_job *job, const cli_listening *given, cli_inputs *inputs, bool *done,
                               satu_error *err);

#endif
