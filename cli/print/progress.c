#include "print/progress.h"

#include <stdio.h>

#include "support/system.h"

enum { PROGRESS_CELLS = 24 };
#define PROGRESS_BAR_PERIOD_NS UINT64_C(100000000)
#define PROGRESS_LINE_PERIOD_NS UINT64_C(10000000000)

cli_progress cli_progress_start(const char *what, size_t total) {
  const uint64_t now = cli_now_ns();
  const bool terminal = cli_is_terminal(stderr);
  return (cli_progress){.what = what,
                        .total = total,
                        .start_ns = now,
                        .next_ns = terminal ? now : now + PROGRESS_LINE_PERIOD_NS,
                        .terminal = terminal};
}

// A line that wraps could not be overwritten.
static int progress_columns(void) {
  const int columns = cli_terminal_columns();
  return columns > 0 ? columns - 1 : 79;
}

void cli_progress_update(cli_progress *progress, size_t done, const char *note) {
  const uint64_t now = cli_now_ns();
  if (now < progress->next_ns || done == 0 || done > progress->total) return;
  progress->next_ns = now + (progress->terminal ? PROGRESS_BAR_PERIOD_NS : PROGRESS_LINE_PERIOD_NS);
  const double share = (double)done / (double)progress->total;
  const long left = (long)((double)(now - progress->start_ns) / 1e9 * (1 / share - 1) + 0.5);
  char bar[PROGRESS_CELLS + 1] = "", line[256];
  for (int i = 0; i < PROGRESS_CELLS; i++) bar[i] = i < (int)(share * PROGRESS_CELLS) ? '#' : '-';
  (void)snprintf(line, sizeof line, "[%s] %zu/%zu %s, %ld:%02ld left%s%s", bar, done, progress->total, progress->what,
                 left / 60, left % 60, note ? ", " : "", note ? note : "");
  if (progress->terminal)
    (void)fprintf(stderr, "\r%.*s\x1b[K", progress_columns(), line);
  else
    (void)fprintf(stderr, "%s\n", line);
  progress->shown = progress->terminal;
}

void cli_progress_finish(cli_progress *progress) {
  if (progress->shown) (void)fputs("\r\x1b[K", stderr);
  progress->shown = false;
}
