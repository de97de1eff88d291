// satu inspect: what a model takes, gives, holds and costs, and every reason that it cannot run.
#include "board.h"
#include "job.h"
#include "print/metadata.h"
#include "print/output.h"
#include "print/placement.h"
#include "runtime/inspect/report.h"

static void inspect_print_ports(const char *kind, const satu_report_port *ports, size_t count) {
  for (size_t i = 0; i < count; i++) {
    printf("  %-6s %zu ", kind, i);
    cli_print_tensor(ports[i].name, ports[i].alias, &ports[i].operand, ports[i].open_dims);
    putchar('\n');
  }
}

static void inspect_print_entry(const satu_report_entry *entry) {
  printf(entry->name ? "\nsignature " : "\nmain graph");
  cli_print_text(entry->name);
  putchar('\n');
  inspect_print_ports("input", entry->inputs, entry->input_count);
  inspect_print_ports("output", entry->outputs, entry->output_count);
}

static void inspect_print_text(cli_job *job, const satu_report *report, const satu_report_entry *only) {
  printf("%s, %s, %zu subgraph%s", report->format, cli_bytes_text((double)report->file_bytes).text,
         report->subgraph_count, report->subgraph_count == 1 ? "" : "s");
  if (report->description && *report->description) printf(": ");
  cli_print_text(report->description);
  putchar('\n');
  for (size_t i = 0; i < report->entry_count; i++)
    if (!only || only == &report->entries[i]) inspect_print_entry(&report->entries[i]);
  cli_metadata_print(job);

  puts("\noperators");
  for (size_t i = 0; i < report->operator_count; i++) {
    printf("  %5zu ", report->operators[i].count);
    cli_print_text(report->operators[i].name);
    putchar('\n');
  }
  cli_placement_print(&job->options, report);
  printf("\nweights        %s in the file\n", cli_bytes_text((double)report->weight_bytes).text);
  if (report->blocker_count == 0) {
    printf("packed         %s for the %s kernels\n", cli_bytes_text((double)report->packed_bytes).text, report->isa);
    printf("arena          %s a session\n", cli_bytes_text((double)report->arena_bytes).text);
    printf("multiply-adds  %s a run\n", cli_count_text((double)report->multiply_adds).text);
    return;
  }
  puts("\nblockers");
  for (size_t i = 0; i < report->blocker_count; i++) {
    printf("  ");
    cli_print_text(report->blockers[i]);
    putchar('\n');
  }
}

static void inspect_add_ports(cJSON *object, const char *key, const satu_report_port *ports, size_t count) {
  cJSON *list = cJSON_AddArrayToObject(object, key);
  for (const satu_report_port *port = ports; port < ports + count; port++) {
    cJSON *open =
        cJSON_AddArrayToObject(cli_json_append_tensor(list, port->name, port->alias, &port->operand), "open_axes");
    for (int axis = 0; axis < port->operand.rank; axis++)
      if (port->open_dims >> axis & 1) cJSON_AddItemToArray(open, cJSON_CreateNumber(axis));
  }
}

static void inspect_add_entry(cJSON *object, const satu_report_entry *entry) {
  inspect_add_ports(object, "inputs", entry->inputs, entry->input_count);
  inspect_add_ports(object, "outputs", entry->outputs, entry->output_count);
}

static cJSON *inspect_json(cli_job *job, const satu_report *report, const satu_report_entry *only) {
  cJSON *document = cJSON_CreateObject();
  cli_json_add_text(document, "format", report->format);
  cli_json_add_text(document, "description", report->description);
  cJSON_AddNumberToObject(document, "subgraphs", (double)report->subgraph_count);
  if (report->entry_count > 0) inspect_add_entry(document, only ? only : report->entries);
  cJSON *signatures = cJSON_AddArrayToObject(document, "signatures");
  for (const satu_report_entry *entry = report->entries; entry < report->entries + report->entry_count; entry++) {
    if (!entry->name) continue;
    cJSON *signature = cli_json_append_object(signatures);
    cli_json_add_text(signature, "name", entry->name);
    inspect_add_entry(signature, entry);
  }
  cli_metadata_add(job, document);
  cJSON *operators = cJSON_AddArrayToObject(document, "operators");
  for (size_t i = 0; i < report->operator_count; i++) {
    cJSON *item = cli_json_append_object(operators);
    cli_json_add_text(item, "name", report->operators[i].name);
    cJSON_AddNumberToObject(item, "count", (double)report->operators[i].count);
  }
  cli_placement_add(report, document);
  cli_json_add_text(document, "isa", report->isa);
  cJSON_AddNumberToObject(document, "multiply_adds", (double)report->multiply_adds);
  cJSON_AddNumberToObject(document, "file_bytes", (double)report->file_bytes);
  cJSON_AddNumberToObject(document, "weight_bytes", (double)report->weight_bytes);
  cJSON_AddNumberToObject(document, "packed_bytes", (double)report->packed_bytes);
  cJSON_AddNumberToObject(document, "arena_bytes", (double)report->arena_bytes);
  cJSON *blockers = cJSON_AddArrayToObject(document, "blockers");
  for (size_t i = 0; i < report->blocker_count; i++)
    cJSON_AddItemToArray(blockers, cli_json_string(satu_string_of(report->blockers[i])));
  return document;
}

static satu_status inspect_show(cli_job *job, const satu_report *report, satu_error *err) {
  const cli_options *options = &job->options;
  const satu_report_entry *only = options->signature ? cli_report_entry(report, options->signature) : NULL;
  if (options->signature && !only)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the model has no signature \"%s\"", options->signature);
  cJSON *document = options->json ? inspect_json(job, report, only) : NULL;
  if (!document) inspect_print_text(job, report, only);
  const satu_status status = cli_board.target ? cli_show_board(options, document, err) : SATU_OK;
  if (document) cli_json_print_and_delete(document);
  if (cli_board.target) return status; // A board brings its own custom operators, so the blockers need not hold.
  if (report->blocker_count == 0) return SATU_OK;
  satu_error_set(err, "%s cannot run: %s", options->model, report->blockers[0]);
  if (report->blocker_count > 1) satu_error_append(err, " (and %zu more)", report->blocker_count - 1);
  return SATU_UNSUPPORTED;
}

static satu_status inspect_main(cli_job *job, satu_error *err) {
  satu_report *report;
  SATU_TRY(cli_job_check_flags(job, cli_check_board(err)));
  SATU_TRY(cli_job_check_flags(job, satu_report_for_threads(job->options.model, &job->options.model_options,
                                                            job->options.threads, &report, err)));
  const satu_status status = inspect_show(job, report, err);
  satu_report_destroy(report);
  return status;
}

const cli_command cli_inspect_command = {
    .name = "inspect",
    .arguments = "MODEL",
    .help = "Show a model's inputs, outputs, operators and memory, and why it cannot run",
    .run = inspect_main,
    .least_words = 1,
    .most_words = 1,
    .flags = cli_board_flags,
    .shared_flags = CLI_MODEL_FLAGS,
};
