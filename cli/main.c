// The satu command.
#include <errno.h>

#include "session.h"
#include "support/system.h"

enum { MAIN_DONE, MAIN_FAILED, MAIN_WRONG_USAGE };

static satu_status main_dispatch(cli_job *job, satu_error *err) {
  if (job->options.help) {
    cli_print_help(job->options.command);
    return SATU_OK;
  }
  if (job->options.version) {
    printf("satu %s\n", satu_version());
    return SATU_OK;
  }
  CLI_TRY(cli_job_note_inputs(job, err));
  return cli_session_finish(job, job->options.command->run(job, err), err);
}

int main(int argc, char **argv) {
  cli_system_start();
  cli_output_start();
  cli_job job = {0};
  satu_error err;
  satu_status status = cli_job_check_flags(&job, cli_parse_options(argc, argv, &job.options, &err));
  if (status == SATU_OK) status = main_dispatch(&job, &err);
  if (status == SATU_OK && (fflush(stdout) != 0 || ferror(stdout)))
    status = cli_fail(&err, SATU_IO_ERROR, "cannot write to standard output: %s", strerror(errno));
  cli_job_close(&job);
  if (status == SATU_OK) return MAIN_DONE;
  const cli_command *command = job.options.command;
  if (job.wrong_usage)
    cli_error_append(&err, "\nSee satu %s%s--help for usage.", command ? command->name : "", command ? " " : "");
  cli_print_message(err.text);
  return job.wrong_usage ? MAIN_WRONG_USAGE : MAIN_FAILED;
}
