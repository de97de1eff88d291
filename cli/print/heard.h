// What `satu run` says and saves of a recording: events as they end, and then each output over the whole of it.
// Whatever grows with the recording waits in temporary files.
#ifndef SATU_CLI_PRINT_HEARD_H
#define SATU_CLI_PRINT_HEARD_H

#include "io/labels.h"
#include "satu/audio.h"

typedef struct {
  cli_job *job;
  const cli_label_file *given_labels;
  const char *output_folder; // Or NULL.
  uint32_t rate;             // The model's.
  bool has_events;           // Starting also sets it if the classes have names.
  uint64_t nanoseconds;

  struct cli_heard_output *outputs;
  size_t output_count, scored; // The second is the output that makes events.
  size_t results, events;
  double seconds;
  FILE *json_events;
} cli_heard;

// The session has been prepared.
satu_status cli_heard_start(cli_heard *heard, satu_error *err);
satu_status cli_heard_add(cli_heard *heard, const satu_heard *result, satu_error *err);
satu_status cli_heard_finish(cli_heard *heard, satu_listener *listener, satu_error *err);

#endif
