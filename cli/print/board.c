#include "print/board.h"

void cli_board_print(const satu_board_options *board, const satu_board_needs *needs) {
  printf("\nthe interpreter on %s\n  arena        %zu bytes\n", board->target, needs->arena_bytes);
  if (board->arena_limit) printf("  slow arena   %zu bytes\n", needs->slow_arena_bytes);
  if (needs->subgraph) printf("  subgraph     %zu\n", needs->subgraph);
  for (size_t i = 0; i < needs->custom_op_count; i++) {
    printf("  custom       ");
    cli_print_text(needs->custom_ops[i]);
    putchar('\n');
  }
  printf("\n#define MODEL_OPS(OP)");
  for (size_t i = 0; i < needs->row_count; i++) printf(" \\\n  OP(%s)", needs->rows[i]);
  puts("\nSATU_MICRO_TABLE(model_ops, MODEL_OPS);");
}

void cli_board_add(const satu_board_options *board, const satu_board_needs *needs, cJSON *document) {
  char rows[1 << 15] = ""; // Enough for every row that there is.
  for (size_t i = 0; i < needs->row_count; i++)
    (void)snprintf(rows + strlen(rows), sizeof rows - strlen(rows), "%sOP(%s)", i > 0 ? " " : "", needs->rows[i]);
  cJSON *object = cJSON_AddObjectToObject(document, "target");
  cli_json_add_text(object, "name", board->target);
  cJSON_AddNumberToObject(object, "arena_bytes", (double)needs->arena_bytes);
  cJSON_AddNumberToObject(object, "slow_arena_bytes", (double)needs->slow_arena_bytes);
  cJSON_AddNumberToObject(object, "subgraph", (double)needs->subgraph);
  cli_json_add_text(object, "ops", rows);
  cJSON *customs = cJSON_AddArrayToObject(object, "custom_ops");
  for (size_t i = 0; i < needs->custom_op_count; i++)
    cJSON_AddItemToArray(customs, cli_json_string(cli_string_of(needs->custom_ops[i])));
}
