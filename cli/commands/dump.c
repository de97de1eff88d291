// satu dump: a model's graphs before compilation, or its steps after.
#include <stdlib.h>

#include "io/inputs.h"

static struct { bool compiled, dot; } dump_given;

// A file that cannot run has graphs too.
static satu_status dump_stored(cli_job *job, satu_error *err) {
  const cli_options *options = &job->options;
  if (options->input_count > 0) return cli_wrong_usage(job, err, "dump takes inputs only with --compiled");
  char *text;
  CLI_TRY(cli_job_open_outline(job, err));
  CLI_TRY(satu_outline_dump(job->outline, dump_given.dot, &text, err));
  (void)fputs(text, stdout);
  free(text);
  return SATU_OK;
}

static satu_status dump_main(cli_job *job, satu_error *err) {
  if (job->options.json) return cli_wrong_usage(job, err, "dump takes no --json");
  if (!dump_given.compiled) return dump_stored(job, err);
  CLI_TRY(cli_job_open(job, err));
  if (job->options.input_count > 0) { // A run plans the branches and loops that it enters.
    CLI_TRY(cli_inputs_fill(job, err));
    CLI_TRY(cli_job_timed_result(job, &(uint64_t){0}, err));
  }
  const char *text;
  CLI_TRY(satu_session_dump(job->session, dump_given.dot ? SATU_DUMP_STEPS_DOT : SATU_DUMP_STEPS_TEXT, &text, err));
  (void)fputs(text, stdout);
  return SATU_OK;
}

static const cli_flag dump_flags[] = {
    {"compiled", NULL, CLI_SWITCH, &dump_given.compiled,
     "Show the steps and their backends, after a run if inputs are given"},
    {"dot", NULL, CLI_SWITCH, &dump_given.dot, "Write for Graphviz"},
    {0},
};

const cli_command cli_dump_command = {
    .name = "dump",
    .arguments = "MODEL [INPUT...]",
    .help = "Show a model's graphs, or the steps that they compile to",
    .example = "model.tflite --compiled",
    .run = dump_main,
    .least_words = 1,
    .most_words = CLI_ANY_NUMBER,
    .flags = dump_flags,
    .shared_flags = CLI_MODEL_FLAGS | CLI_INPUT_FLAGS | CLI_SESSION_FLAGS,
};
