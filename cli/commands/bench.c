// satu bench: load time, latency and memory of a model, or the machine's multiply-add peak.
#include <stdlib.h>

#include "io/inputs.h"

static struct { bool peak; } bench_given;

static const cli_flag bench_flags[] = {
    {"peak", NULL, CLI_SWITCH, &bench_given.peak, "Measure this machine, with no model"},
    {0},
};

static const char *const bench_unit_names[CLI_UNITS] = {
    [SATU_UNIT_FLOAT32] = "float32", [SATU_UNIT_INT8] = "int8", [SATU_UNIT_BF16] = "bf16"};

static satu_status bench_peak(cli_job *job, satu_error *err) {
  const cli_options *options = &job->options;
  double peak[CLI_UNITS];
  CLI_TRY(
      cli_job_check_flags(job, satu_measure_peaks(options->model_options.isa, options->threads, peak, CLI_UNITS, err)));
  if (options->json) {
    cJSON *document = cJSON_CreateObject();
    for (int unit = 0; unit < CLI_UNITS; unit++) cJSON_AddNumberToObject(document, bench_unit_names[unit], peak[unit]);
    cli_json_print_and_delete(document);
    return SATU_OK;
  }
  for (int unit = 0; unit < CLI_UNITS; unit++)
    if (peak[unit] > 0)
      printf("%-8s %s multiply-adds a second\n", bench_unit_names[unit], cli_count_text(peak[unit]).text);
  return SATU_OK;
}

// The most that this process has had resident, or 0 if unknown. getrusage would count its parent's memory too.
static double bench_peak_memory(void) {
  FILE *status = fopen("/proc/self/status", "r");
  if (!status) return 0;
  const char field[] = "VmHWM:";
  double kibibytes = 0;
  for (char line[256]; fgets(line, sizeof line, status);)
    if (strncmp(line, field, strlen(field)) == 0) kibibytes = strtod(line + strlen(field), NULL);
  (void)fclose(status);
  return kibibytes * 1024;
}

typedef struct {
  uint64_t first_run_ns;
  cli_timing timing;
  double peak_bytes, arena_bytes;
} bench_figures;

static void bench_print_text(const cli_job *job, const bench_figures *figures) {
  cli_job_print_setup(job);
  printf(", %zu runs\n", figures->timing.runs);
  printf("load         %s\n", cli_duration_text((double)job->load_ns).text);
  printf("first run    %s\n", cli_duration_text((double)figures->first_run_ns).text);
  printf("median       %s\n", cli_duration_text((double)figures->timing.median_ns).text);
  printf("p99          %s\n", cli_duration_text((double)figures->timing.p99_ns).text);
  printf("minimum      %s\n", cli_duration_text((double)figures->timing.minimum_ns).text);
  printf("arena        %s\n", cli_bytes_text(figures->arena_bytes).text);
  printf("peak memory  %s\n", figures->peak_bytes > 0 ? cli_bytes_text(figures->peak_bytes).text : "unknown");
}

static void bench_print_json(const cli_job *job, const bench_figures *figures) {
  cJSON *document = cJSON_CreateObject();
  cli_job_add_setup(job, document);
  cJSON_AddNumberToObject(document, "runs", (double)figures->timing.runs);
  cli_json_add_milliseconds(document, "load_ms", (double)job->load_ns);
  cli_json_add_milliseconds(document, "first_run_ms", (double)figures->first_run_ns);
  cli_json_add_milliseconds(document, "median_ms", (double)figures->timing.median_ns);
  cli_json_add_milliseconds(document, "p99_ms", (double)figures->timing.p99_ns);
  cli_json_add_milliseconds(document, "minimum_ms", (double)figures->timing.minimum_ns);
  cJSON_AddNumberToObject(document, "arena_bytes", figures->arena_bytes);
  cJSON_AddNumberToObject(document, "peak_memory_bytes", figures->peak_bytes);
  cli_json_print_and_delete(document);
}

static satu_status bench_main(cli_job *job, satu_error *err) {
  if (bench_given.peak)
    return job->options.model ? cli_wrong_usage(job, err, "bench --peak takes no model") : bench_peak(job, err);
  if (!job->options.model) return cli_wrong_usage(job, err, "bench needs a model");
  bench_figures figures;
  CLI_TRY(cli_job_open(job, err));
  CLI_TRY(cli_inputs_fill(job, err));
  CLI_TRY(cli_job_timed_run(job, &figures.first_run_ns, err));
  CLI_TRY(cli_job_measure(job, &figures.timing, err));
  figures.peak_bytes = bench_peak_memory();
  figures.arena_bytes = (double)satu_session_arena_bytes(job->session);
  (job->options.json ? bench_print_json : bench_print_text)(job, &figures);
  return SATU_OK;
}

const cli_command cli_bench_command = {
    .name = "bench",
    .arguments = "MODEL [INPUT...]",
    .help = "Measure load time, latency and peak memory",
    .run = bench_main,
    .most_words = CLI_ANY_NUMBER,
    .flags = bench_flags,
    .shared_flags = CLI_MODEL_FLAGS | CLI_SESSION_FLAGS | CLI_INPUT_FLAGS | CLI_RUNS_FLAG,
};
