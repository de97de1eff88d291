#include "print/placement.h"

void cli_placement_print(const cli_options *options, const satu_report *report) {
  if (report->placed_count == 0 || (!options->model_options.backends && !options->model_options.placement)) return;
  puts("\nplacement");
  for (const satu_placed_operator *op = report->placed; op < report->placed + report->placed_count; op++) {
    cli_text place = {"-"};
    if (op->index >= 0 && op->subgraph == 0) (void)snprintf(place.text, sizeof place.text, "%d", op->index);
    if (op->index >= 0 && op->subgraph > 0)
      (void)snprintf(place.text, sizeof place.text, "%d:%d", op->subgraph, op->index);
    printf("  %5s ", place.text);
    cli_print_text(op->name);
    printf("%*s ", (int)cli_max(24 - (int64_t)strlen(op->name), 0), "");
    cli_print_text(op->backend);
    printf("%*s ", (int)cli_max(10 - (int64_t)strlen(op->backend), 0), "");
    cli_print_text(op->why);
    putchar('\n');
  }
}

void cli_placement_add(const satu_report *report, cJSON *document) {
  cJSON *list = cJSON_AddArrayToObject(document, "placement");
  for (const satu_placed_operator *op = report->placed; op < report->placed + report->placed_count; op++) {
    cJSON *item = cli_json_append_object(list);
    cJSON_AddNumberToObject(item, "subgraph", op->subgraph);
    cJSON_AddNumberToObject(item, "operator", op->index);
    cli_json_add_text(item, "name", op->name);
    cli_json_add_text(item, "backend", op->backend);
    cli_json_add_text(item, "why", op->why);
  }
}
