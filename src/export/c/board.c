#include "export/c/board.h"

#include "micro/builder.h"

enum { BOARD_MAX_ROWS = 2 * SATU_OP_COUNT };
#define BOARD_ANY UINT32_MAX

typedef struct {
  satu_c_layouts layouts;
  satu_status status; // Of the first type that could not be laid out.
  satu_error error;
  uint32_t families[BOARD_MAX_ROWS]; // Those in use, per row of satu_micro_all_ops.
} board_planner;

static size_t board_bytes(void *context, const char *type, size_t bytes) {
  board_planner *planner = context;
  if (planner->status == SATU_OK)
    planner->status = satu_c_target_bytes(&planner->layouts, type, bytes, &bytes, &planner->error);
  return bytes;
}

static void board_note_row(void *context, const satu_micro_op *row, satu_family family) {
  board_planner *planner = context;
  for (size_t i = 0; satu_micro_all_ops[i]; i++)
    if (satu_micro_all_ops[i] == row)
      planner->families[i] |= family < 0 ? BOARD_ANY : SATU_SET(family);
    else if (satu_micro_all_ops[i]->op->code == SATU_MICRO_CUSTOM_CODE && row->op->code == SATU_CODE_CUSTOM &&
             row->op->id == SATU_OP_REGISTERED)
      planner->families[i] = BOARD_ANY;
}

static satu_status board_add_row(satu_module *module, const satu_op *op, const char *form, satu_board_needs *needs,
                                 satu_error *err) {
  static const char *const ids[] = {
#define SATU_ROW(id, ...) #id,
#include "ops/rows.inc"
  };
  char text[96];
  (void)snprintf(text, sizeof text, "%s, %s", op->id < SATU_OP_COUNT ? ids[op->id] : op->name, form);
  const char **row = (const char **)SATU_APPEND(module, needs->rows, needs->row_count);
  return row ? satu_module_name(module, satu_string_of(text), row, err) : satu_no_memory(err);
}

static satu_status board_list_row(satu_module *module, const satu_micro_op *row, uint32_t families,
                                  satu_board_needs *needs, satu_error *err) {
  static const struct {
    uint32_t family;
    const char *form;
  } forms[] = {{SATU_F32, "float32"}, {SATU_I8, "int8"},   {SATU_U8, "uint8"},
               {SATU_I16, "int16"},   {SATU_I32, "int32"}, {SATU_HYBRID, "hybrid"}};
  uint32_t others = families;
  for (size_t i = 0; i < SATU_COUNT(forms); i++) others &= ~forms[i].family;
  if (row->tuned || others) return board_add_row(module, row->op, row->tuned ? "tuned" : "any", needs, err);
  for (size_t i = 0; i < SATU_COUNT(forms); i++)
    if (families & forms[i].family) SATU_TRY(board_add_row(module, row->op, forms[i].form, needs, err));
  return SATU_OK;
}

static satu_status board_never_run(void *context, const satu_micro_call *call) { return SATU_UNSUPPORTED; }

// Stands in for each custom operator that satu lacks.
static satu_status board_list_customs(satu_module *module, satu_board_needs *needs,
                                      const satu_micro_custom_op *const **result, satu_error *err) {
  for (const satu_graph *graph = module->graphs; graph < module->graphs + module->graph_count; graph++)
    for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
      if (node->op && node->op->id != SATU_OP_REGISTERED) continue;
      bool listed = !node->op && !strstr(node->problem, "not registered");
      for (int i = 0; i < needs->custom_count && !listed; i++) listed = strcmp(needs->customs[i], node->name) == 0;
      if (listed || needs->custom_count == BOARD_MAX_ROWS) continue;
      const char **name = (const char **)SATU_APPEND(module, needs->customs, needs->custom_count);
      if (!name) return satu_no_memory(err);
      *name = node->name;
    }
  const size_t count = (size_t)needs->custom_count;
  const satu_micro_custom_op **table = SATU_TAKE(&module->region, const satu_micro_custom_op *, count + 1);
  satu_micro_custom_op *ops = SATU_TAKE(&module->region, satu_micro_custom_op, count);
  if (!table || !ops) return satu_no_memory(err);
  for (size_t i = 0; i < count; i++) {
    ops[i] = (satu_micro_custom_op){.name = needs->customs[i], .run = board_never_run};
    table[i] = &ops[i];
  }
  *result = table;
  return SATU_OK;
}

static satu_status board_plan(board_planner *planner, satu_micro_options options, size_t arena_limit,
                              satu_micro_report *report) {
  const satu_micro_host host = {.board = &(satu_micro_board){board_bytes, planner},
                                .board_arena_size = arena_limit,
                                .uses = board_note_row,
                                .context = planner};
  satu_allocation arena = {0};
  satu_status status = SATU_NO_MEMORY;
  for (options.arena_size = 1 << 18; status == SATU_NO_MEMORY && options.arena_size <= SATU_MICRO_MAX_BYTES;
       options.arena_size *= 4) {
    if (!satu_allocation_reserve(&arena, options.arena_size)) break;
    options.arena = arena.data;
    satu_micro *micro;
    status = satu_micro_configure_on(&host, &options, &micro, report);
  }
  satu_allocation_free(&arena);
  if (planner->status != SATU_OK) return satu_fail(options.error, planner->status, "%s", planner->error.text);
  if (status == SATU_NO_MEMORY) return satu_no_memory(options.error);
  if (status != SATU_OK || arena_limit == 0 || report->arena_size <= arena_limit) return status;
  return satu_fail(options.error, SATU_NO_MEMORY, "the arena needs %zu bytes even with a slow one", report->arena_size);
}

satu_status satu_plan_for_board(satu_model *model, const satu_board_request *request, satu_board_needs *needs,
                                satu_error *err) {
  satu_module *module = &model->module;
  satu_c_index *index = SATU_TAKE(&module->region, satu_c_index, 1);
  board_planner *planner = SATU_TAKE(&module->region, board_planner, 1);
  if (!index || !planner) return satu_no_memory(err);
  planner->layouts = (satu_c_layouts){.index = index, .target = request->target};
  *needs = (satu_board_needs){0};
  satu_micro_options options = {.size = sizeof options,
                                .ops = satu_micro_all_ops,
                                .least_capacity = request->least_capacity,
                                .subgraph = request->subgraph,
                                .error = err};
  SATU_TRY(board_list_customs(module, needs, &options.custom_ops, err));
  satu_allocation copy = {0};
  satu_vector file = {0};
  satu_micro_report report = {0};
  satu_status status = satu_model_micro_file(model, &copy, &file, err);
  options.model = file.data;
  options.model_size = file.count;
  if (status == SATU_OK) status = satu_c_index_read(index, request->sources, err);
  if (status == SATU_OK) status = board_plan(planner, options, request->arena_limit, &report);
  satu_allocation_free(&copy);
  satu_region_free(&index->region);
  needs->arena_bytes = report.arena_size;
  needs->slow_arena_bytes = report.slow_arena_size;
  for (size_t i = 0; status == SATU_OK && satu_micro_all_ops[i]; i++)
    if (planner->families[i]) status = board_list_row(module, satu_micro_all_ops[i], planner->families[i], needs, err);
  return status;
}
