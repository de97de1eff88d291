// satu bench: load time, latency and memory of a model, tokens a second of a language model, or the machine's peak.
#include <math.h>
#include <stdlib.h>

#include "io/inputs.h"
#include "satu/text.h"
#include "support/system.h"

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

// ---- Language models ----

typedef struct {
  size_t prompt_tokens, reply_tokens;
  double prefill, decode; // Tokens a second, in the best run.
} bench_rates;

// The prompt is new in each run, so that the cache has none of it.
static satu_status bench_generate(cli_job *job, satu_generator *generator, bench_rates *rates, satu_error *err) {
  enum { PROMPT_TOKENS = 512, REPLY_TOKENS = 128, USUAL_RUNS = 3 };
  const satu_generator_state *state = satu_generator_get_state(generator);
  const satu_reply_options options = {.size = sizeof options, .limit = REPLY_TOKENS + 1};
  int32_t prompt[PROMPT_TOKENS], token;
  const size_t count = cli_min_size(PROMPT_TOKENS, state->context - state->context / 5);
  for (size_t i = 0; i < count; i++) prompt[i] = (int32_t)(i * 7919 % state->vocabulary);
  CLI_TRY(satu_generator_set_stop_tokens(generator, NULL, 0, err));
  for (int run = 0; run < (job->options.runs ? job->options.runs : USUAL_RUNS); run++) {
    satu_generator_rewind(generator, 0);
    CLI_TRY(satu_generator_start(generator, prompt, count, &options, err));
    do CLI_TRY(satu_generator_next(generator, &token, err));
    while (token >= 0);
    *rates = (bench_rates){.prompt_tokens = state->prompt_tokens,
                           .reply_tokens = state->reply_tokens,
                           .prefill = fmax(rates->prefill, (double)state->prompt_tokens / state->prompt_seconds),
                           .decode = fmax(rates->decode, (double)state->reply_tokens / state->reply_seconds)};
  }
  return SATU_OK;
}

static void bench_print_rates(const cli_job *job, const bench_rates *rates) {
  const double peak_bytes = cli_peak_memory();
  if (job->options.json) {
    cJSON *document = cJSON_CreateObject();
    cli_job_add_setup(job, document);
    cli_json_add_milliseconds(document, "load_ms", (double)job->load_ns);
    cJSON_AddNumberToObject(document, "prompt_tokens", (double)rates->prompt_tokens);
    cJSON_AddNumberToObject(document, "reply_tokens", (double)rates->reply_tokens);
    cJSON_AddNumberToObject(document, "prefill_tokens_per_second", rates->prefill);
    cJSON_AddNumberToObject(document, "decode_tokens_per_second", rates->decode);
    cJSON_AddNumberToObject(document, "peak_memory_bytes", peak_bytes);
    cli_json_print_and_delete(document);
    return;
  }
  cli_job_print_setup(job);
  printf("\nload         %s\n", cli_duration_text((double)job->load_ns).text);
  printf("prefill      %.1f tokens a second, for %zu\n", rates->prefill, rates->prompt_tokens);
  printf("decode       %.1f tokens a second, for the next %zu\n", rates->decode, rates->reply_tokens);
  printf("peak memory  %s\n", peak_bytes > 0 ? cli_bytes_text(peak_bytes).text : "unknown");
}

static satu_status bench_language_model(cli_job *job, satu_error *err) {
  satu_generator *generator;
  bench_rates rates = {0};
  const uint64_t start = cli_now_ns();
  CLI_TRY(satu_generator_create(job->session, 0, &generator, err));
  job->load_ns += cli_now_ns() - start;
  const satu_status status = bench_generate(job, generator, &rates, err);
  if (status == SATU_OK) bench_print_rates(job, &rates);
  satu_generator_destroy(generator);
  return status;
}

static satu_status bench_main(cli_job *job, satu_error *err) {
  if (bench_given.peak)
    return job->options.model ? cli_wrong_usage(job, err, "bench --peak takes no model") : bench_peak(job, err);
  if (!job->options.model) return cli_wrong_usage(job, err, "bench needs a model");
  bench_figures figures;
  CLI_TRY(cli_job_open(job, err));
  if (satu_is_language_model(job->model) && !job->options.signature && job->options.input_count == 0)
    return bench_language_model(job, err);
  CLI_TRY(cli_inputs_fill(job, err));
  CLI_TRY(cli_job_timed_result(job, &figures.first_run_ns, err));
  CLI_TRY(cli_job_measure(job, &figures.timing, err));
  figures.peak_bytes = cli_peak_memory();
  figures.arena_bytes = (double)satu_session_arena_bytes(job->session);
  (job->options.json ? bench_print_json : bench_print_text)(job, &figures);
  return SATU_OK;
}

const cli_command cli_bench_command = {
    .name = "bench",
    .arguments = "MODEL [INPUT...]",
    .help = "Measure load time, latency or tokens a second, and peak memory",
    .example = "model.tflite --threads 2",
    .run = bench_main,
    .most_words = CLI_ANY_NUMBER,
    .flags = bench_flags,
    .shared_flags = CLI_MODEL_FLAGS | CLI_SESSION_FLAGS | CLI_INPUT_FLAGS | CLI_RUNS_FLAG,
};
