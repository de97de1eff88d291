// The figures of `satu profile`, which its text, JSON and page all show.
#ifndef SATU_CLI_COMMANDS_PROFILE_H
#define SATU_CLI_COMMANDS_PROFILE_H

#include "job.h"

// What a step, a kernel or the whole model costs in one run, with every call as fast as its best.
typedef struct {
  double nanoseconds;
  double nanoseconds_at_peak; // What its multiply-adds would take at the machine's peak.
} cli_cost;

typedef struct {
  const char *name;
  bool tuned;
  size_t steps;
  cli_cost cost;
} cli_kernel_total;

typedef struct {
  satu_step_profile *steps;
  size_t step_count, kernel_count, runs;
  cli_kernel_total *kernels; // The slowest first.
  cli_cost total;
  double peak[CLI_UNITS];
} cli_profile;

static inline double cli_ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

static inline cli_text cli_step_shape_text(const satu_step_profile *step) {
  const cli_array shape = cli_shape(step->type, step->rank, step->dims);
  return cli_shape_text(&shape);
}

static inline double cli_step_calls(const cli_profile *profile, const satu_step_profile *step) {
  return (double)step->calls / (double)profile->runs;
}

static inline cli_cost cli_step_cost(const cli_profile *profile, const satu_step_profile *step) {
  const double calls = cli_step_calls(profile, step);
  return (cli_cost){calls * (double)step->best_ns,
                    cli_ratio(calls * (double)step->multiply_adds, profile->peak[step->unit]) * 1e9};
}

// The position of the step's kernel in `kernels`, or `kernel_count`.
size_t cli_kernel_of(const cli_profile *profile, const satu_step_profile *step);

// One page that refers to nothing outside itself.
void cli_profile_write_page(FILE *stream, const cli_job *job, const cli_profile *profile);

#endif
