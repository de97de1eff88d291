// Where `satu inspect` says that each operator went.
#ifndef SATU_CLI_PRINT_PLACEMENT_H
#define SATU_CLI_PRINT_PLACEMENT_H

#include "job.h"

// Prints nothing unless the flags leave a choice of backends.
void cli_placement_print(const cli_options *options, const satu_report *report);
void cli_placement_add(const satu_report *report, cJSON *document);

#endif
