#include "board.h"

#include "export/c/board.h"

cli_board_given cli_board;

const cli_flag cli_board_flags[] = {
    {"target", "T", CLI_TEXT, &cli_board.target, "Also show the arena and the table for a board: cortex-m4, rv32..."},
    {"arena", "BYTES", CLI_WHOLE, &cli_board.arena, "With --target: what does not fit goes to a slow arena"},
    {"capacity", "BYTES", CLI_WHOLE, &cli_board.capacity,
     "With --target: the least room for a tensor whose shape depends on data"},
    {0}};

satu_status cli_check_board(satu_error *err) {
  const satu_c_target *target;
  if (cli_board.target) return satu_c_find_target(cli_board.target, &target, err);
  if (cli_board.arena == 0 && cli_board.capacity == 0) return SATU_OK;
  return satu_fail(err, SATU_INVALID_ARGUMENT, "--arena and --capacity need --target");
}

satu_status cli_find_entry(const satu_model *model, const char *signature, int *entry, satu_error *err) {
  for (*entry = 0; *entry < model->module.entry_count; ++*entry) {
    const char *name = model->module.entries[*entry].name;
    if (!signature || (name && strcmp(name, signature) == 0)) return SATU_OK;
  }
  return satu_fail(err, SATU_INVALID_ARGUMENT, "the model has no signature \"%.200s\"", signature);
}

static void board_print_rows(FILE *stream, const satu_board_needs *needs, const char *between) {
  for (int i = 0; i < needs->row_count; i++) (void)fprintf(stream, "%sOP(%s)", i > 0 ? between : "", needs->rows[i]);
}

static void board_print_text(const satu_board_request *request, const satu_board_needs *needs) {
  printf("\nthe interpreter on %s\n  arena        %zu bytes\n", request->target->name, needs->arena_bytes);
  if (request->arena_limit) printf("  slow arena   %zu bytes\n", needs->slow_arena_bytes);
  if (request->subgraph) printf("  subgraph     %zu\n", request->subgraph);
  for (int i = 0; i < needs->custom_count; i++) {
    printf("  custom       ");
    cli_print_text(needs->customs[i]);
    putchar('\n');
  }
  printf("\n#define MODEL_OPS(OP)%s", needs->row_count > 0 ? " \\\n  " : "");
  board_print_rows(stdout, needs, " \\\n  ");
  puts("\nSATU_MICRO_TABLE(model_ops, MODEL_OPS);");
}

static satu_status board_add_json(const satu_board_request *request, const satu_board_needs *needs, cJSON *document,
                                  satu_error *err) {
  char rows[1 << 14] = "";
  FILE *stream = fmemopen(rows, sizeof rows, "w");
  if (!stream) return satu_no_memory(err);
  board_print_rows(stream, needs, " ");
  (void)fclose(stream);
  cJSON *object = cJSON_AddObjectToObject(document, "target");
  cli_json_add_text(object, "name", request->target->name);
  cJSON_AddNumberToObject(object, "arena_bytes", (double)needs->arena_bytes);
  cJSON_AddNumberToObject(object, "slow_arena_bytes", (double)needs->slow_arena_bytes);
  cJSON_AddNumberToObject(object, "subgraph", (double)request->subgraph);
  cli_json_add_text(object, "ops", rows);
  cJSON *customs = cJSON_AddArrayToObject(object, "custom_ops");
  for (int i = 0; i < needs->custom_count; i++)
    cJSON_AddItemToArray(customs, cli_json_string(satu_string_of(needs->customs[i])));
  return SATU_OK;
}

static satu_status board_show(satu_model *model, const char *signature, cJSON *document, satu_error *err) {
  satu_board_request request = {.target = NULL,
                                .sources = cli_sources,
                                .subgraph = 0,
                                .least_capacity = (size_t)cli_board.capacity,
                                .arena_limit = (size_t)cli_board.arena};
  satu_board_needs needs;
  int entry;
  SATU_TRY(satu_c_find_target(cli_board.target, &request.target, err));
  SATU_TRY(cli_find_entry(model, signature, &entry, err));
  request.subgraph = (size_t)model->module.entries[entry].graph;
  const satu_status status = satu_plan_for_board(model, &request, &needs, err);
  if (status != SATU_OK) return satu_wrap(err, status, "it cannot run on %s: ", cli_board.target);
  if (document) return board_add_json(&request, &needs, document, err);
  board_print_text(&request, &needs);
  return SATU_OK;
}

satu_status cli_show_board(const cli_options *options, cJSON *document, satu_error *err) {
  satu_model *model;
  satu_status status = satu_model_read(options->model, NULL, 0, NULL, &model, err);
  if (status == SATU_OK) status = board_show(model, options->signature, document, err);
  satu_model_close(model);
  return status;
}
