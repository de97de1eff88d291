// Sessions as the flags ask for them: threads, executor, limits and the trace.
#ifndef SATU_CLI_SESSION_H
#define SATU_CLI_SESSION_H

#include "job.h"

// The value of a flag that takes bytes, as in 512M.
satu_status cli_read_size(cli_job *job, const char *flag, const char *text, uint64_t *bytes, satu_error *err);

// Makes job->session from job->model, and selects the signature.
satu_status cli_session_create(cli_job *job, satu_error *err);

// Writes the trace, if one was asked for, even after a failed run. Passes on `status` unless it is SATU_OK.
satu_status cli_session_finish(cli_job *job, satu_status status, satu_error *err);

#endif
