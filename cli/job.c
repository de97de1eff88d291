#include "job.h"

#include <stdlib.h>

#include "io/files.h"
#include "os/clock.h"
#include "os/folder.h"
#include "print/output.h"
#include "session.h"

enum { JOB_MIN_RUNS = 5, JOB_MAX_RUNS = 20000, JOB_MEASURE_NS = 1000000000 };

satu_status cli_job_check_flags(cli_job *job, satu_status status) {
  job->wrong_usage = status == SATU_INVALID_ARGUMENT;
  return status;
}

// A package's models and libraries are safe by their kind. Its text files are all in one folder.
static satu_status job_note_word(cli_job *job, const char *word, satu_error *err) {
  SATU_TRY(cli_note_input(word, err));
  if (strchr(word, '=')) SATU_TRY(cli_note_input(strchr(word, '=') + 1, err));
  const char **names, *folder = satu_join_path(&job->region, word, "metadata");
  size_t count;
  if (!folder) return satu_no_memory(err);
  if (satu_list_folder(&job->region, folder, &names, &count, NULL) != SATU_OK) return SATU_OK;
  for (size_t i = 0; i < count; i++) {
    const char *path = satu_join_path(&job->region, folder, names[i]);
    SATU_TRY(path ? cli_note_input(path, err) : satu_no_memory(err));
  }
  return SATU_OK;
}

satu_status cli_job_note_inputs(cli_job *job, satu_error *err) {
  const cli_options *options = &job->options;
  if (options->model) SATU_TRY(job_note_word(job, options->model, err));
  for (size_t i = 0; i < options->input_count; i++) SATU_TRY(job_note_word(job, options->inputs[i], err));
  return SATU_OK;
}

satu_status cli_job_open(cli_job *job, satu_error *err) {
  const cli_options *options = &job->options;
  const uint64_t start = satu_now_ns();
  SATU_TRY(cli_job_check_flags(job, satu_model_open(options->model, &options->model_options, &job->model, err)));
  SATU_TRY(cli_session_create(job, err));
  job->load_ns = satu_now_ns() - start;
  return SATU_OK;
}

void cli_job_close(cli_job *job) {
  satu_session_destroy(job->session);
  satu_model_close(job->model);
  satu_metadata_destroy(job->metadata);
  satu_region_free(&job->region);
}

satu_status cli_job_timed_run(cli_job *job, uint64_t *nanoseconds, satu_error *err) {
  const uint64_t start = satu_now_ns();
  const satu_status status = satu_session_run(job->session, err);
  *nanoseconds = satu_now_ns() - start;
  return status;
}

static int job_compare_times(const void *a, const void *b) {
  const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
  return (left > right) - (left < right);
}

satu_status cli_job_measure(cli_job *job, cli_timing *timing, satu_error *err) {
  const size_t asked = (size_t)job->options.runs;
  const size_t least = asked ? asked : JOB_MIN_RUNS, most = asked ? asked : JOB_MAX_RUNS;
  uint64_t *times = SATU_TAKE(&job->region, uint64_t, most);
  if (!times) return satu_no_memory(err);
  size_t runs = 0;
  for (uint64_t total = 0; runs < least || (runs < most && total < JOB_MEASURE_NS); total += times[runs++])
    SATU_TRY(cli_job_timed_run(job, &times[runs], err));
  qsort(times, runs, sizeof *times, job_compare_times);
  *timing = (cli_timing){.runs = runs,
                         .minimum_ns = times[0],
                         .median_ns = (times[(runs - 1) / 2] + times[runs / 2]) / 2,
                         .p99_ns = times[satu_ceil_div(runs * 99, 100) - 1]};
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

const satu_report_entry *cli_report_entry(const satu_report *report, const char *signature) {
  for (const satu_report_entry *entry = report->entries; entry < report->entries + report->entry_count; entry++)
    if (!signature || (entry->name && strcmp(entry->name, signature) == 0)) return entry;
  return NULL;
}
