#include "job.h"

#include <stdlib.h>

#include "io/files.h"
#include "print/output.h"
#include "session.h"
#include "support/paths.h"
#include "support/system.h"

enum { JOB_MIN_RUNS = 5, JOB_MAX_RUNS = 20000, JOB_MEASURE_NS = 1000000000 };

satu_status cli_job_check_flags(cli_job *job, satu_status status) {
  job->wrong_usage = status == SATU_INVALID_ARGUMENT;
  return status;
}

// A package's models and libraries are safe by their kind. Its text files are all in one folder.
static satu_status job_note_word(cli_job *job, const char *word, satu_error *err) {
  CLI_TRY(cli_note_input(word, err));
  if (strchr(word, '=')) CLI_TRY(cli_note_input(strchr(word, '=') + 1, err));
  const char **paths, *folder = cli_join_path(&job->region, word, "metadata");
  size_t count;
  if (!folder) return cli_no_memory(err);
  if (cli_list_folder(&job->region, folder, &paths, &count, NULL) != SATU_OK) return SATU_OK;
  for (size_t i = 0; i < count; i++) CLI_TRY(cli_note_input(paths[i], err));
  return SATU_OK;
}

satu_status cli_job_note_inputs(cli_job *job, satu_error *err) {
  const cli_options *options = &job->options;
  if (options->model) CLI_TRY(job_note_word(job, options->model, err));
  for (size_t i = 0; i < options->input_count; i++) CLI_TRY(job_note_word(job, options->inputs[i], err));
  return SATU_OK;
}

satu_status cli_job_open(cli_job *job, satu_error *err) {
  const cli_options *options = &job->options;
  const uint64_t start = cli_now_ns();
  if (!job->sound_model) CLI_TRY(satu_read_wake_word(options->model, &job->sound_model, err));
  const satu_sound_model *made = job->sound_model;
  CLI_TRY(cli_job_check_flags(
      job, made ? satu_model_open_memory(made->data, made->size, &options->model_options, &job->model, err)
                : satu_model_open(options->model, &options->model_options, &job->model, err)));
  CLI_TRY(cli_session_create(job, err));
  job->load_ns = cli_now_ns() - start;
  return SATU_OK;
}

void cli_job_close(cli_job *job) {
  satu_session_destroy(job->session);
  satu_model_close(job->model);
  satu_tokenizer_close(job->tokenizer);
  satu_outline_close(job->outline);
  satu_metadata_destroy(job->metadata);
  satu_sound_model_destroy(job->sound_model);
  satu_label_file_destroy(job->label_file);
  cli_region_free(&job->region);
}

satu_status cli_job_timed_run(cli_job *job, uint64_t *nanoseconds, satu_error *err) {
  const uint64_t start = cli_now_ns();
  const satu_status status = satu_session_run(job->session, err);
  *nanoseconds = cli_now_ns() - start;
  return status;
}

satu_status cli_job_timed_result(cli_job *job, uint64_t *nanoseconds, satu_error *err) {
  satu_status status = SATU_NOT_READY;
  *nanoseconds = 0;
  for (int i = 0; i < JOB_MAX_RUNS && status == SATU_NOT_READY; i++) {
    uint64_t part;
    status = cli_job_timed_run(job, &part, err);
    *nanoseconds += part;
  }
  return status;
}

static int job_compare_times(const void *a, const void *b) {
  const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
  return (left > right) - (left < right);
}

satu_status cli_job_measure(cli_job *job, cli_timing *timing, satu_error *err) {
  const size_t asked = (size_t)job->options.runs;
  const size_t least = asked ? asked : JOB_MIN_RUNS, most = asked ? asked : JOB_MAX_RUNS;
  uint64_t *times = CLI_TAKE(&job->region, uint64_t, most);
  if (!times) return cli_no_memory(err);
  size_t runs = 0;
  for (uint64_t total = 0; runs < least || (runs < most && total < JOB_MEASURE_NS); total += times[runs++])
    CLI_TRY(cli_job_timed_result(job, &times[runs], err));
  qsort(times, runs, sizeof *times, job_compare_times);
  *timing = (cli_timing){.runs = runs,
                         .minimum_ns = times[0],
                         .median_ns = (times[(runs - 1) / 2] + times[runs / 2]) / 2,
                         .p99_ns = times[cli_ceil_div(runs * 99, 100) - 1]};
  return SATU_OK;
}

static const char *job_backends(const cli_job *job) {
  return job->options.model_options.backends ? job->options.model_options.backends : "cpu";
}

void cli_job_print_setup(const cli_job *job) {
  const int threads = job->options.threads;
  cli_print_text(job_backends(job));
  printf(" backend, %s kernels, %d thread%s", satu_model_isa(job->model), threads, threads == 1 ? "" : "s");
}

void cli_job_add_setup(const cli_job *job, cJSON *document) {
  cli_json_add_text(document, "backend", job_backends(job));
  cli_json_add_text(document, "isa", satu_model_isa(job->model));
  cJSON_AddNumberToObject(document, "threads", job->options.threads);
}

satu_status cli_job_open_outline(cli_job *job, satu_error *err) {
  if (job->outline) return SATU_OK;
  if (!job->sound_model) CLI_TRY(satu_read_wake_word(job->options.model, &job->sound_model, err));
  if (job->sound_model)
    return satu_outline_open_memory(job->sound_model->data, job->sound_model->size, &job->outline, err);
  return cli_job_check_flags(
      job, satu_outline_open_with(job->options.model, &job->options.model_options, &job->outline, err));
}

satu_status cli_job_find_entry(const cli_job *job, const char *signature, const satu_outline_entry **entry,
                               satu_error *err) {
  for (size_t i = 0; (*entry = satu_outline_get_entry(job->outline, i)); i++)
    if (!signature || ((*entry)->signature && strcmp((*entry)->signature, signature) == 0)) return SATU_OK;
  return cli_fail(err, SATU_INVALID_ARGUMENT, "the model has no signature \"%.200s\"", signature);
}

cli_ports cli_job_ports(const cli_job *job, const satu_outline_entry *entry, bool outputs) {
  const satu_outline_graph *graph = satu_outline_get_graph(job->outline, entry->graph);
  const satu_outline_list list = outputs ? graph->outputs : graph->inputs;
  return (cli_ports){.outline = job->outline,
                     .graph = entry->graph,
                     .indices = list.indices,
                     .aliases = outputs ? entry->output_aliases : entry->input_aliases,
                     .count = list.count};
}

satu_status cli_job_stored_inputs(cli_job *job, cli_ports *inputs, satu_error *err) {
  const satu_outline_entry *entry;
  CLI_TRY(cli_job_open_outline(job, err));
  CLI_TRY(cli_job_find_entry(job, job->options.signature, &entry, err));
  *inputs = cli_job_ports(job, entry, false);
  return SATU_OK;
}
