#include "session.h"

#include <signal.h>
#include <stdlib.h>

#include "io/save.h"
#include "support/system.h"

satu_status cli_read_size(cli_job *job, const char *flag, const char *text, uint64_t *bytes, satu_error *err) {
  static const char units[] = "KMGT";
  char *end;
  double size = strtod(text, &end);
  const char *unit = *end && !end[1] ? strchr(units, *end) : NULL;
  if (unit) size *= (double)(UINT64_C(1) << 10 * (unit - units + 1));
  if (!(size >= 1 && size < 0x1p63) || (*end && !unit))
    return cli_wrong_usage(job, err, "--%s takes bytes, or a number with K, M, G or T, not \"%s\"", flag, text);
  *bytes = (uint64_t)size;
  return SATU_OK;
}

// Ctrl-C ends the program at once, and the trace would be lost. So the first one only ends the run.
static volatile sig_atomic_t session_interrupted;
static void session_note_interrupt(int number) { session_interrupted = 1; }
static bool session_should_stop(void *context) { return session_interrupted; }

satu_status cli_session_create(cli_job *job, satu_error *err) {
  const cli_options *given = &job->options;
  satu_session_options options = {.size = sizeof options,
                                  .threads = given->threads,
                                  .executor = given->executor,
                                  .timeout = given->timeout,
                                  .should_stop = given->trace ? session_should_stop : NULL};
  if (given->timeout < 0) return cli_wrong_usage(job, err, "--timeout cannot be negative");
  if (given->memory_limit) CLI_TRY(cli_read_size(job, "memory-limit", given->memory_limit, &options.memory_limit, err));
  CLI_TRY(cli_job_check_flags(job, satu_session_create(job->model, &options, &job->session, err)));
  if (given->signature) CLI_TRY(satu_session_select(job->session, given->signature, err));
  if (!given->trace) return SATU_OK;
  cli_catch_interrupts(CLI_FIRST_INTERRUPT, session_note_interrupt);
  return satu_session_trace(job->session, true, err);
}

static satu_status session_write_trace(FILE *stream, const void *session, satu_error *err) {
  const char *text;
  CLI_TRY(satu_session_dump((satu_session *)session, SATU_DUMP_TRACE, &text, err));
  (void)fputs(text, stream);
  return SATU_OK;
}

satu_status cli_session_finish(cli_job *job, satu_status status, satu_error *err) {
  if (!job->options.trace || !job->session) return status;
  const satu_status written =
      cli_save_file(job->options.trace, session_write_trace, job->session, status == SATU_OK ? err : NULL);
  return status == SATU_OK ? written : status;
}
