// One command's work: what it was asked, and what it holds until the program ends.
#ifndef SATU_CLI_JOB_H
#define SATU_CLI_JOB_H

#include "options.h"
#include "print/output.h"
#include "satu/audio.h"
#include "satu/inspect.h"
#include "satu/metadata.h"
#include "satu/tokenizer.h"
#include "support/region.h"

struct cli_job {
  cli_options options;
  cli_region region;
  const satu_sound_model *sound_model; // MODEL with a front end, which a wake word's manifest stands for. Or NULL.
  satu_outline *outline;
  satu_model *model;
  satu_session *session;
  const satu_metadata *metadata; // See metadata.h.
  bool metadata_tried;
  const satu_label_file *label_file;
  satu_tokenizer *tokenizer;
  uint64_t load_ns;
  bool wrong_usage; // The library refused the value of a flag.
};

enum { CLI_UNITS = SATU_UNIT_BF16 + 1 }; // The values of satu_unit.

// Fails with exit status 2, for words or flags that do not go together.
#define cli_wrong_usage(job, err, ...) cli_job_check_flags(job, cli_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__))

// Notes the files that the words of the command line name as inputs (see files.h), before anything is read or written.
satu_status cli_job_note_inputs(cli_job *job, satu_error *err);

// Opens the model and a session, and selects the signature.
satu_status cli_job_open(cli_job *job, satu_error *err);
void cli_job_close(cli_job *job);

// Passes on the status of a call that took the model options or the kernel set.
satu_status cli_job_check_flags(cli_job *job, satu_status status);

satu_status cli_job_timed_run(cli_job *job, uint64_t *nanoseconds, satu_error *err);

// For measuring: a streaming model runs on the same input until it has outputs, and that counts as one run.
satu_status cli_job_timed_result(cli_job *job, uint64_t *nanoseconds, satu_error *err);

// Runs as often as --runs says, or for about a second.
typedef struct {
  size_t runs;
  uint64_t minimum_ns, median_ns, p99_ns;
} cli_timing;
satu_status cli_job_measure(cli_job *job, cli_timing *timing, satu_error *err);

// "avx2 kernels, 2 threads", and the same as JSON fields.
void cli_job_print_setup(const cli_job *job);
void cli_job_add_setup(const cli_job *job, cJSON *document);

// Opens job->outline, unless it is open. That works for a model that cannot run, too.
satu_status cli_job_open_outline(cli_job *job, satu_error *err);

// The outline's entry for a signature, or for NULL the main graph's.
satu_status cli_job_find_entry(const cli_job *job, const char *signature, const satu_outline_entry **entry,
                               satu_error *err);

// An entry's inputs or outputs, as the file has them.
typedef struct {
  const satu_outline *outline;
  size_t graph, count;
  const int *indices;
  const char *const *aliases;
} cli_ports;
cli_ports cli_job_ports(const cli_job *job, const satu_outline_entry *entry, bool outputs);
// The inputs of the signature that the flags name. It opens the outline.
satu_status cli_job_stored_inputs(cli_job *job, cli_ports *inputs, satu_error *err);

static inline const satu_outline_tensor *cli_port(const cli_ports *ports, size_t index) {
  return satu_outline_get_tensor(ports->outline, ports->graph, (size_t)ports->indices[index]);
}

#endif
