// The metadata of a job's model and signature. It is read on first use. If it is corrupt, a note says so and the
// command goes on without it.
#ifndef SATU_CLI_PRINT_METADATA_H
#define SATU_CLI_PRINT_METADATA_H

#include "io/labels.h"
#include "job.h"

// Never NULL.
const satu_metadata *cli_metadata_of(cli_job *job);
const satu_port_metadata *cli_input_metadata(cli_job *job, size_t index);
const satu_port_metadata *cli_output_metadata(cli_job *job, size_t index);

// The labels stated for an output. A note tells if they are missing, or do not match its `classes` (0 if unknown).
satu_labels cli_output_labels(cli_job *job, size_t index, size_t classes);

const char *cli_fit_name(satu_fit fit); // As --fit spells it.

// For `satu inspect`.
void cli_metadata_print(cli_job *job);
void cli_metadata_add(cli_job *job, cJSON *document);

#endif
