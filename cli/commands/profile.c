// satu profile: the time and kernel of each step, and the totals for each kernel.
#include "commands/profile.h"

#include <stdlib.h>

#include "io/files.h"
#include "io/inputs.h"
#include "io/save.h"
#include "support/paths.h"

static struct { bool html; } profile_given;

static const cli_flag profile_flags[] = {
    {"html", NULL, CLI_SWITCH, &profile_given.html,
     "Print a self-contained page, or write it to a last word PAGE.html"},
    {0},
};

static void profile_add_cost(cli_cost *sum, cli_cost cost) {
  sum->nanoseconds += cost.nanoseconds;
  sum->nanoseconds_at_peak += cost.nanoseconds_at_peak;
}

size_t cli_kernel_of(const cli_profile *profile, const satu_step_profile *step) {
  size_t i = 0;
  while (i < profile->kernel_count &&
         (strcmp(profile->kernels[i].name, step->kernel) != 0 || profile->kernels[i].tuned != step->tuned))
    i++;
  return i;
}

static int profile_compare_kernels(const void *a, const void *b) {
  const double left = ((const cli_kernel_total *)a)->cost.nanoseconds,
               right = ((const cli_kernel_total *)b)->cost.nanoseconds;
  return (left < right) - (left > right);
}

static void profile_sum_kernels(cli_profile *table) {
  for (const satu_step_profile *step = table->steps; step < table->steps + table->step_count; step++) {
    cli_kernel_total *kernel = &table->kernels[cli_kernel_of(table, step)];
    if (kernel == table->kernels + table->kernel_count)
      table->kernels[table->kernel_count++] = (cli_kernel_total){.name = step->kernel, .tuned = step->tuned};
    kernel->steps++;
    profile_add_cost(&kernel->cost, cli_step_cost(table, step));
    profile_add_cost(&table->total, cli_step_cost(table, step));
  }
  qsort(table->kernels, table->kernel_count, sizeof *table->kernels, profile_compare_kernels);
}

static void profile_print_cost(const cli_profile *table, double nanoseconds, cli_cost cost) {
  printf("%10.1f %5.1f%%", nanoseconds / 1e3, 100 * cli_ratio(cost.nanoseconds, table->total.nanoseconds));
  if (cost.nanoseconds_at_peak > 0)
    printf(" %4.0f%%", 100 * cli_ratio(cost.nanoseconds_at_peak, cost.nanoseconds));
  else
    printf("     -");
}

static void profile_print_steps(const cli_profile *table, size_t kernel_width) {
  size_t operators_width = strlen("operators"), shape_width = strlen("output");
  for (size_t i = 0; i < table->step_count; i++) {
    operators_width = cli_max_size(operators_width, strlen(table->steps[i].operators));
    shape_width = cli_max_size(shape_width, strlen(cli_step_shape_text(&table->steps[i]).text));
  }
  printf("step     node  %-*s  %-*s  %-*s     time us    run  peak\n", (int)operators_width, "operators",
         (int)kernel_width, "kernel", (int)shape_width, "output");
  for (size_t i = 0; i < table->step_count; i++) {
    const satu_step_profile *step = &table->steps[i];
    char node[32];
    (void)snprintf(node, sizeof node, "%d:%d", step->subgraph, step->operator_index);
    printf("%4zu %8s  ", i, node);
    cli_print_cell(step->operators, operators_width);
    cli_print_cell(step->kernel, kernel_width);
    cli_print_cell(cli_step_shape_text(step).text, shape_width);
    profile_print_cost(table, (double)step->best_ns, cli_step_cost(table, step));
    if (step->calls != table->runs) printf("  %.4g calls", cli_step_calls(table, step));
    puts(step->tuned ? "" : "  plain");
  }
}

static void profile_print_text(const cli_job *job, const cli_profile *table) {
  size_t width = strlen("kernel");
  for (size_t i = 0; i < table->kernel_count; i++) width = cli_max_size(width, strlen(table->kernels[i].name));
  profile_print_steps(table, width);

  printf("\n%-*s  steps   time us    run  peak\n", (int)width, "kernel");
  for (const cli_kernel_total *kernel = table->kernels; kernel < table->kernels + table->kernel_count; kernel++) {
    cli_print_cell(kernel->name, width);
    printf("%5zu", kernel->steps);
    profile_print_cost(table, kernel->cost.nanoseconds, kernel->cost);
    puts(kernel->tuned ? "" : "  plain");
  }
  printf("%-*s  %5zu", (int)width, "total", table->step_count);
  profile_print_cost(table, table->total.nanoseconds, table->total);
  printf("\n\nbest call in %zu runs (", table->runs);
  cli_job_print_setup(job);
  puts(")");
}

static void profile_add_shares(cJSON *object, const cli_profile *table, double nanoseconds, cli_cost cost) {
  cli_json_add_milliseconds(object, "time_ms", nanoseconds);
  cJSON_AddNumberToObject(object, "run_share", cli_ratio(cost.nanoseconds, table->total.nanoseconds));
  cJSON_AddNumberToObject(object, "peak_share", cli_ratio(cost.nanoseconds_at_peak, cost.nanoseconds));
}

static void profile_print_json(const cli_job *job, const cli_profile *table) {
  cJSON *document = cJSON_CreateObject();
  cli_job_add_setup(job, document);
  cJSON_AddNumberToObject(document, "runs", (double)table->runs);
  profile_add_shares(cJSON_AddObjectToObject(document, "total"), table, table->total.nanoseconds, table->total);
  cJSON *steps = cJSON_AddArrayToObject(document, "steps"), *kernels = cJSON_AddArrayToObject(document, "kernels");
  for (const satu_step_profile *step = table->steps; step < table->steps + table->step_count; step++) {
    cJSON *item = cli_json_append_object(steps);
    cJSON_AddNumberToObject(item, "subgraph", step->subgraph);
    cJSON_AddNumberToObject(item, "node", step->operator_index);
    cli_json_add_text(item, "operators", step->operators);
    cli_json_add_text(item, "kernel", step->kernel);
    cJSON_AddBoolToObject(item, "tuned", step->tuned);
    const cli_array shape = cli_shape(step->type, step->rank, step->dims);
    cli_json_add_shape(item, "shape", &shape);
    cJSON_AddNumberToObject(item, "multiply_adds", (double)step->multiply_adds);
    cJSON_AddNumberToObject(item, "live_bytes", (double)step->live_bytes);
    cJSON_AddNumberToObject(item, "calls", cli_step_calls(table, step));
    profile_add_shares(item, table, (double)step->best_ns, cli_step_cost(table, step));
  }
  for (const cli_kernel_total *kernel = table->kernels; kernel < table->kernels + table->kernel_count; kernel++) {
    cJSON *item = cli_json_append_object(kernels);
    cli_json_add_text(item, "kernel", kernel->name);
    cJSON_AddBoolToObject(item, "tuned", kernel->tuned);
    cJSON_AddNumberToObject(item, "steps", (double)kernel->steps);
    profile_add_shares(item, table, kernel->cost.nanoseconds, kernel->cost);
  }
  cli_json_print_and_delete(document);
}

typedef struct {
  const cli_job *job;
  const cli_profile *table;
} profile_page;

static satu_status profile_write_page(FILE *stream, const void *context, satu_error *err) {
  const profile_page *page = context;
  cli_profile_write_page(stream, page->job, page->table);
  return SATU_OK;
}

// `--html PAGE.html` reads as a flag with a value, so that word is not taken for an input.
static const char *profile_take_page_path(cli_options *options) {
  const char *last = profile_given.html && options->input_count > 0 ? options->inputs[options->input_count - 1] : "";
  if (!cli_has_extension(last, (const char *[]){".html", ".htm", NULL})) return NULL;
  options->input_count--;
  cli_forget_input(last);
  return last;
}

static satu_status profile_main(cli_job *job, satu_error *err) {
  const char *page_path = profile_take_page_path(&job->options);
  if (profile_given.html && job->options.json && !page_path)
    return cli_wrong_usage(job, err, "--html and --json cannot both print; give --html a PAGE.html");
  cli_profile table = {0};
  cli_timing timing;
  CLI_TRY(cli_job_open(job, err));
  CLI_TRY(cli_inputs_fill(job, err));
  CLI_TRY(cli_job_timed_result(job, &(uint64_t){0}, err)); // Warms up, and keeps one-time steps out of the table.
  CLI_TRY(satu_session_profile(job->session, true, err));
  CLI_TRY(cli_job_measure(job, &timing, err));
  // Without a peak the table is still of use, and leaves that column empty.
  (void)satu_measure_peaks(satu_model_isa(job->model), job->options.threads, table.peak, CLI_UNITS, NULL);
  table.runs = timing.runs;
  while (satu_session_get_step(job->session, table.step_count)) table.step_count++;
  table.steps = CLI_TAKE(&job->region, satu_step_profile, table.step_count);
  table.kernels = CLI_TAKE(&job->region, cli_kernel_total, table.step_count);
  if (!table.steps || !table.kernels) return cli_no_memory(err);
  for (size_t i = 0; i < table.step_count; i++) table.steps[i] = *satu_session_get_step(job->session, i);
  profile_sum_kernels(&table);
  if (page_path) CLI_TRY(cli_save_file(page_path, profile_write_page, &(profile_page){job, &table}, err));
  if (profile_given.html && !page_path)
    cli_profile_write_page(stdout, job, &table);
  else
    (job->options.json ? profile_print_json : profile_print_text)(job, &table);
  return SATU_OK;
}

const cli_command cli_profile_command = {
    .name = "profile",
    .arguments = "MODEL [INPUT...]",
    .help = "Show the time and kernel of each step",
    .example = "model.tflite --html page.html",
    .run = profile_main,
    .least_words = 1,
    .most_words = CLI_ANY_NUMBER,
    .flags = profile_flags,
    .shared_flags = CLI_MODEL_FLAGS | CLI_SESSION_FLAGS | CLI_INPUT_FLAGS | CLI_RUNS_FLAG,
};
