// Progress on standard error: a bar on a terminal, and elsewhere a line every ten seconds.
#ifndef SATU_CLI_PRINT_PROGRESS_H
#define SATU_CLI_PRINT_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  const char *what;
  size_t total;
  uint64_t start_ns, next_ns;
  bool terminal, shown;
} cli_progress;

// `what` names the things that are counted, as in "samples".
cli_progress cli_progress_start(const char *what, size_t total);

// Cheap enough to call for each. `note` may be NULL.
void cli_progress_update(cli_progress *progress, size_t done, const char *note);

// Erases the bar. Call it before printing anything else.
void cli_progress_finish(cli_progress *progress);

#endif
