#include "print/board.h"

static void board_print_open_sizes(const satu_board_needs *needs) {
  enum { MOST_LINES = 8 };
  const size_t count = needs->open_size_count;
  printf("  depends on data: the arena has this room, and a run that needs more fails. --capacity gives more\n");
  for (const satu_open_size *open = needs->open_sizes; open < needs->open_sizes + count; open++) {
    if (open == needs->open_sizes + MOST_LINES) break;
    printf("    %zu bytes for ", open->capacity);
    if (open->node < 0) printf("an input or a variable");
    if (open->node >= 0) printf("an output of operator %d", open->node);
    if (open->subgraph > 0) printf(" in subgraph %d", open->subgraph);
    putchar('\n');
  }
  if (count > MOST_LINES) printf("    and %zu more tensors\n", count - MOST_LINES);
}

void cli_board_print(const satu_board_options *board, const satu_board_needs *needs) {
  printf("\nthe interpreter on %s\n  arena        %zu bytes\n", board->target, needs->arena_bytes);
  if (board->arena_limit) printf("  slow arena   %zu bytes\n", needs->slow_arena_bytes);
  if (needs->subgraph) printf("  subgraph     %zu\n", needs->subgraph);
  for (size_t i = 0; i < needs->custom_op_count; i++) {
    printf("  custom       ");
    cli_print_text(needs->custom_ops[i]);
    putchar('\n');
  }
  if (needs->custom_op_count > board->custom_op_count)
    puts("  a custom operator's tables, state and scratch count only as far as --custom states them");
  if (needs->open_size_count > 0) board_print_open_sizes(needs);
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
  cJSON *sizes = cJSON_AddArrayToObject(object, "open_sizes");
  for (size_t i = 0; i < needs->open_size_count; i++) {
    cJSON *item = cli_json_append_object(sizes);
    cJSON_AddNumberToObject(item, "subgraph", needs->open_sizes[i].subgraph);
    cJSON_AddNumberToObject(item, "operator", needs->open_sizes[i].node);
    cJSON_AddNumberToObject(item, "capacity", (double)needs->open_sizes[i].capacity);
  }
}
