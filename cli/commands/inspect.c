// satu inspect: what a model takes, gives, holds and costs, and every reason that it cannot run.
#include "satu/inspect.h"
#include "commands/custom_ops.h"
#include "job.h"
#include "print/board.h"
#include "print/metadata.h"
#include "print/output.h"
#include "print/placement.h"

static struct {
  const char *target;
  int arena, capacity;
  cli_texts custom;
} inspect_given;

static const cli_flag inspect_flags[] = {
    {"target", "T", CLI_TEXT, &inspect_given.target,
     "Also show the arena and the table for a board: cortex-m4, rv32..."},
    {"arena", "BYTES", CLI_WHOLE, &inspect_given.arena, "With --target: what does not fit goes to a slow arena"},
    {"capacity", "BYTES", CLI_WHOLE, &inspect_given.capacity,
     "With --target: the least room for a tensor whose shape depends on data"},
    CLI_CUSTOM_FLAG(&inspect_given.custom),
    {0}};

static size_t inspect_count_graphs(const cli_job *job) {
  size_t count = 0;
  while (satu_outline_get_graph(job->outline, count)) count++;
  return count;
}

static void inspect_print_ports(const char *kind, cli_ports ports) {
  for (size_t i = 0; i < ports.count; i++) {
    const satu_outline_tensor *port = cli_port(&ports, i);
    const cli_array shape = cli_shape_of(port->tensor);
    printf("  %-6s %zu ", kind, i);
    cli_print_tensor(satu_tensor_name(port->tensor), ports.aliases[i], &shape, port->tensor, port->open_dims);
    putchar('\n');
  }
}

// The entry's part of the report. It has no blockers if the entry is not listed.
static satu_blocked_signature inspect_blocked(const satu_report *report, const satu_outline_entry *entry) {
  for (size_t i = 0; i < report->blocked_count; i++) {
    const char *name = report->blocked[i].signature;
    if (name && entry->signature ? strcmp(name, entry->signature) == 0 : name == entry->signature)
      return report->blocked[i];
  }
  return (satu_blocked_signature){0};
}

static void inspect_print_blockers(const char *indent, const char *const *blockers, size_t count) {
  for (size_t i = 0; i < count; i++) {
    printf("%s", indent);
    cli_print_text(blockers[i]);
    putchar('\n');
  }
}

static void inspect_print_entry(const cli_job *job, const satu_report *report, const satu_outline_entry *entry) {
  printf(entry->signature ? "\nsignature " : "\nmain graph");
  cli_print_text(entry->signature);
  putchar('\n');
  inspect_print_ports("input", cli_job_ports(job, entry, false));
  inspect_print_ports("output", cli_job_ports(job, entry, true));
  const satu_blocked_signature blocked = inspect_blocked(report, entry);
  const bool several = satu_outline_get_entry(job->outline, 1) != NULL; // The blockers of a lone one are the model's.
  if (several) inspect_print_blockers("  blocked by ", blocked.blockers, blocked.blocker_count);
}

static void inspect_print_text(cli_job *job, const satu_report *report, const satu_outline_entry *chosen) {
  const size_t graphs = inspect_count_graphs(job);
  printf("%s, %s, %zu subgraph%s", report->format, cli_bytes_text((double)report->file_bytes).text, graphs,
         graphs == 1 ? "" : "s");
  if (report->description && *report->description) printf(": ");
  cli_print_text(report->description);
  putchar('\n');
  const satu_outline_entry *entry;
  for (size_t i = 0; (entry = satu_outline_get_entry(job->outline, i)); i++)
    if (!job->options.signature || entry == chosen) inspect_print_entry(job, report, entry);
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
  inspect_print_blockers("  ", report->blockers, report->blocker_count);
}

static void inspect_add_blockers(cJSON *object, const char *const *blockers, size_t count) {
  cJSON *list = cJSON_AddArrayToObject(object, "blockers");
  for (size_t i = 0; i < count; i++) cJSON_AddItemToArray(list, cli_json_string(cli_string_of(blockers[i])));
}

// What keeps the entry from running: all the model's blockers if none of it can run, or else its own.
static satu_blocked_signature inspect_verdict(const satu_report *report, const satu_outline_entry *entry) {
  if (report->blocker_count == 0) return inspect_blocked(report, entry);
  return (satu_blocked_signature){.blockers = report->blockers, .blocker_count = report->blocker_count};
}

static void inspect_add_ports(cJSON *list, cli_ports ports) {
  for (size_t i = 0; i < ports.count; i++) {
    const satu_outline_tensor *port = cli_port(&ports, i);
    const cli_array shape = cli_shape_of(port->tensor);
    cJSON *item = cli_json_append_tensor(list, satu_tensor_name(port->tensor), ports.aliases[i], &shape, port->tensor);
    cJSON *open = cJSON_AddArrayToObject(item, "open_axes");
    for (int axis = 0; axis < shape.rank; axis++)
      if (port->open_dims >> axis & 1) cJSON_AddItemToArray(open, cJSON_CreateNumber(axis));
  }
}

static void inspect_add_entry(const cli_job *job, cJSON *object, const satu_outline_entry *entry) {
  inspect_add_ports(cJSON_AddArrayToObject(object, "inputs"), cli_job_ports(job, entry, false));
  inspect_add_ports(cJSON_AddArrayToObject(object, "outputs"), cli_job_ports(job, entry, true));
}

static cJSON *inspect_json(cli_job *job, const satu_report *report, const satu_outline_entry *chosen) {
  cJSON *document = cJSON_CreateObject();
  cli_json_add_text(document, "format", report->format);
  cli_json_add_text(document, "description", report->description);
  cJSON_AddNumberToObject(document, "subgraphs", (double)inspect_count_graphs(job));
  inspect_add_entry(job, document, chosen);
  cJSON *signatures = cJSON_AddArrayToObject(document, "signatures");
  const satu_outline_entry *entry;
  for (size_t i = 0; (entry = satu_outline_get_entry(job->outline, i)); i++) {
    if (!entry->signature) continue;
    cJSON *signature = cli_json_append_object(signatures);
    cli_json_add_text(signature, "name", entry->signature);
    inspect_add_entry(job, signature, entry);
    const satu_blocked_signature blocked = inspect_blocked(report, entry);
    inspect_add_blockers(signature, blocked.blockers, blocked.blocker_count);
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
  const satu_blocked_signature verdict = inspect_verdict(report, chosen);
  inspect_add_blockers(document, verdict.blockers, verdict.blocker_count);
  return document;
}

// A board brings its own custom operators, so with one the blockers need not hold.
static satu_status inspect_show(cli_job *job, const satu_report *report, const satu_outline_entry *entry,
                                satu_error *err) {
  satu_board_options board = {.size = sizeof board,
                              .target = inspect_given.target,
                              .signature = job->options.signature,
                              .arena_limit = (size_t)inspect_given.arena,
                              .least_capacity = (size_t)inspect_given.capacity,
                              .custom_op_count = inspect_given.custom.count};
  CLI_TRY(cli_read_custom_ops(job, inspect_given.custom, &board.custom_ops, err));
  const satu_board_needs *needs = NULL;
  const satu_status status =
      board.target ? cli_job_check_flags(job, satu_board_plan(job->outline, &board, &needs, err)) : SATU_OK;
  if (job->wrong_usage) return status;
  if (job->options.json) {
    cJSON *document = inspect_json(job, report, entry);
    if (needs) cli_board_add(&board, needs, document);
    cli_json_print_and_delete(document);
  } else {
    inspect_print_text(job, report, entry);
    if (needs) cli_board_print(&board, needs);
  }
  satu_board_needs_destroy(needs);
  const satu_blocked_signature verdict = inspect_verdict(report, entry);
  if (board.target || verdict.blocker_count == 0) return status;
  cli_error_set(err, "%s cannot run: %s", job->options.model, verdict.blockers[0]);
  if (verdict.blocker_count > 1) cli_error_append(err, " (and %zu more)", verdict.blocker_count - 1);
  if (verdict.signature)
    cli_error_prefix(err, "signature \"%.200s\" of ", verdict.signature);
  else if (report->blocker_count == 0)
    cli_error_prefix(err, "the main graph of ");
  return SATU_UNSUPPORTED;
}

static satu_status inspect_main(cli_job *job, satu_error *err) {
  const cli_options *options = &job->options;
  if (!inspect_given.target && (inspect_given.arena || inspect_given.capacity || inspect_given.custom.count))
    return cli_wrong_usage(job, err, "--arena, --capacity and --custom need --target");
  const satu_outline_entry *entry;
  const satu_report *report;
  CLI_TRY(cli_job_open_outline(job, err));
  CLI_TRY(cli_job_find_entry(job, options->signature, &entry, err));
  CLI_TRY(satu_report_create(job->outline, &options->model_options, options->threads, &report, err));
  const satu_status status = inspect_show(job, report, entry, err);
  satu_report_destroy(report);
  return status;
}

const cli_command cli_inspect_command = {
    .name = "inspect",
    .arguments = "MODEL",
    .help = "Show a model's inputs, outputs, operators and memory, and why it cannot run",
    .example = "model.tflite --target cortex-m4",
    .run = inspect_main,
    .least_words = 1,
    .most_words = 1,
    .flags = inspect_flags,
    .shared_flags = CLI_MODEL_FLAGS,
};
