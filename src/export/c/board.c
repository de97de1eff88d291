// What the interpreter needs on a board, found on the host by planning with the board's sizes.
#include "base/options.h"
#include "export/c/custom.h"
#include "export/c/records.h"
#include "micro/builder.h"

enum { BOARD_MAX_ROWS = 2 * SATU_OP_COUNT };
#define BOARD_ANY UINT32_MAX

static const satu_micro_board board_arm = {.bytes = satu_c_board_bytes, .short_enums = true};
static const satu_micro_board board_riscv = {.bytes = satu_c_board_bytes};

static const struct {
  const char *name;
  const satu_micro_board *board; // NULL for the host.
} board_targets[] = {{"cortex-m0", &board_arm},
                     {"cortex-m0plus", &board_arm},
                     {"cortex-m3", &board_arm},
                     {"cortex-m4", &board_arm},
                     {"cortex-m7", &board_arm},
                     {"cortex-m23", &board_arm},
                     {"cortex-m33", &board_arm},
                     {"cortex-m55", &board_arm},
                     {"cortex-m85", &board_arm},
                     {"rv32", &board_riscv},
                     {"host", NULL}};

static satu_status board_find(const char *name, const satu_micro_board **board, satu_error *err) {
  for (size_t i = 0; i < SATU_COUNT(board_targets); i++) {
    *board = board_targets[i].board;
    if (strcmp(name ? name : "host", board_targets[i].name) == 0) return SATU_OK;
  }
  satu_error_set(err, "unknown target \"%.100s\": the choices are", name);
  for (size_t i = 0; i < SATU_COUNT(board_targets); i++)
    satu_error_append(err, "%s %s", i > 0 ? "," : "", board_targets[i].name);
  return SATU_INVALID_ARGUMENT;
}

satu_status satu_c_check_target(const char *name, satu_error *err) {
  const satu_micro_board *board;
  return board_find(name, &board, err);
}

typedef struct {
  satu_board_needs needs; // First, so that its address is the planner's.
  satu_region region;
  const satu_micro_board *board;
  uint32_t families[BOARD_MAX_ROWS]; // Those in use, per row of satu_micro_all_ops.
} board_planner;

static satu_status board_append(satu_region *region, const char *const **list, size_t *count, const char *text,
                                satu_error *err) {
  const char **grown = (const char **)satu_region_grow(region, (void *)*list, *count, sizeof *grown);
  const char *copy = satu_region_text(region, text, strlen(text));
  if (!grown || !copy) return satu_no_memory(err);
  grown[(*count)++] = copy;
  *list = grown;
  return SATU_OK;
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

static satu_status board_note_open_size(void *context, int32_t subgraph, int32_t node, size_t capacity) {
  board_planner *planner = context;
  satu_board_needs *needs = &planner->needs;
  satu_open_size *list =
      satu_region_grow(&planner->region, (void *)needs->open_sizes, needs->open_size_count, sizeof *list);
  if (!list) return SATU_NO_MEMORY;
  list[needs->open_size_count++] = (satu_open_size){.subgraph = subgraph, .node = node, .capacity = capacity};
  needs->open_sizes = list;
  return SATU_OK;
}

static satu_status board_add_row(board_planner *planner, const satu_op *op, const char *form, satu_error *err) {
  static const char *const ids[] = {
#define SATU_ROW(id, ...) #id,
#include "ops/rows.inc"
  };
  char text[96];
  (void)snprintf(text, sizeof text, "%s, %s", op->id < SATU_OP_COUNT ? ids[op->id] : op->name, form);
  return board_append(&planner->region, &planner->needs.rows, &planner->needs.row_count, text, err);
}

static satu_status board_list_row(board_planner *planner, const satu_micro_op *row, uint32_t families,
                                  satu_error *err) {
  static const struct {
    uint32_t family;
    const char *form, *tuned;
  } forms[] = {{SATU_F32, "float32", "tuned_float32"}, {SATU_I8, "int8", "tuned"}, {SATU_U8, "uint8", "tuned_uint8"},
               {SATU_I16, "int16", "tuned_int16"},     {SATU_I32, "int32"},        {SATU_HYBRID, "hybrid"}};
  uint32_t others = families;
  for (size_t i = 0; i < SATU_COUNT(forms); i++) others &= ~forms[i].family;
  if (row->tuned)
    families = row->run.families;
  else if (others)
    return board_add_row(planner, row->op, "any", err);
  for (size_t i = 0; i < SATU_COUNT(forms); i++)
    if (families & forms[i].family)
      SATU_TRY(board_add_row(planner, row->op, row->tuned ? forms[i].tuned : forms[i].form, err));
  return SATU_OK;
}

static satu_status board_never_run(void *context, const satu_micro_call *call) { return SATU_UNSUPPORTED; }

static satu_status board_state_needs(void *stated, const satu_micro_call *call) {
  const satu_board_custom_op *op = stated;
  *call->needs = (satu_micro_needs){.state_bytes = op->kept_bytes, .scratch_bytes = op->scratch_bytes};
  return SATU_OK;
}

static const satu_board_custom_op *board_find_stated(const satu_board_options *request, const char *name) {
  for (size_t i = 0; i < request->custom_op_count; i++)
    if (strcmp(request->custom_ops[i].name, name) == 0) return &request->custom_ops[i];
  return NULL;
}

// Stands in for each custom operator that is stated, or that satu lacks.
static satu_status board_list_customs(board_planner *planner, const satu_module *module,
                                      const satu_board_options *request, const satu_micro_custom_op *const **result,
                                      satu_error *err) {
  satu_board_needs *needs = &planner->needs;
  SATU_TRY(satu_c_check_custom_ops(module, request->custom_ops, request->custom_op_count, err));
  for (const satu_graph *graph = module->graphs; graph < module->graphs + module->graph_count; graph++)
    for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
      const bool lacking =
          node->op ? node->op->id == SATU_OP_REGISTERED : strstr(node->problem, "not registered") != NULL;
      if (!lacking && !board_find_stated(request, node->name)) continue;
      bool listed = false;
      for (size_t i = 0; i < needs->custom_op_count && !listed; i++)
        listed = strcmp(needs->custom_ops[i], node->name) == 0;
      if (listed || needs->custom_op_count == BOARD_MAX_ROWS) continue;
      SATU_TRY(board_append(&planner->region, &needs->custom_ops, &needs->custom_op_count, node->name, err));
    }
  const size_t count = needs->custom_op_count;
  const satu_micro_custom_op **table = SATU_TAKE(&planner->region, const satu_micro_custom_op *, count + 1);
  satu_micro_custom_op *ops = SATU_TAKE(&planner->region, satu_micro_custom_op, count);
  if (!table || !ops) return satu_no_memory(err);
  for (size_t i = 0; i < count; i++) {
    const satu_board_custom_op *stated = board_find_stated(request, needs->custom_ops[i]);
    ops[i] = (satu_micro_custom_op){.name = needs->custom_ops[i],
                                    .context = (void *)stated,
                                    .run = board_never_run,
                                    .infer = stated ? board_state_needs : NULL};
    table[i] = &ops[i];
  }
  *result = table;
  return SATU_OK;
}

static satu_status board_plan(board_planner *planner, satu_micro_options options, size_t arena_limit,
                              satu_micro_report *report) {
  const satu_micro_host host = {.board = planner->board,
                                .only_plans = true,
                                .board_arena_size = arena_limit,
                                .uses = board_note_row,
                                .has_open_size = board_note_open_size,
                                .context = planner};
  satu_allocation arena = {0};
  satu_status status = SATU_NO_MEMORY;
  for (options.arena_size = 1 << 18; status == SATU_NO_MEMORY && options.arena_size <= SATU_MICRO_MAX_BYTES;
       options.arena_size *= 4) {
    if (!satu_allocation_reserve(&arena, options.arena_size)) break;
    options.arena = arena.data;
    planner->needs.open_size_count = 0;
    satu_micro *micro;
    status = satu_micro_configure_on(&host, &options, &micro, report);
  }
  satu_allocation_free(&arena);
  if (status == SATU_NO_MEMORY) return satu_no_memory(options.error);
  if (status != SATU_OK || arena_limit == 0 || report->arena_size <= arena_limit) return status;
  return satu_fail(options.error, SATU_NO_MEMORY, "the arena needs %zu bytes even with a slow one", report->arena_size);
}

static satu_status board_fill(board_planner *planner, const satu_model *model, const satu_board_options *given,
                              satu_error *err) {
  satu_board_options request;
  int entry;
  SATU_TRY(satu_copy_options(&request, sizeof request, given, err));
  SATU_TRY(board_find(request.target, &planner->board, err));
  SATU_TRY(satu_model_find_entry(model, request.signature, &entry, err));
  planner->needs.subgraph = (size_t)model->module.entries[entry].graph;
  satu_micro_options options = {.size = sizeof options,
                                .ops = satu_micro_all_ops,
                                .least_capacity = request.least_capacity,
                                .subgraph = planner->needs.subgraph,
                                .error = err};
  SATU_TRY(board_list_customs(planner, &model->module, &request, &options.custom_ops, err));
  SATU_TRY(satu_source_keep(model->source, err));
  satu_allocation copy = {0};
  satu_vector file = {0};
  satu_micro_report report = {0};
  satu_status status = satu_model_micro_file(model, &copy, &file, err);
  options.model = file.data;
  options.model_size = file.count;
  if (status == SATU_OK) status = board_plan(planner, options, request.arena_limit, &report);
  satu_allocation_free(&copy);
  if (status != SATU_OK)
    return satu_wrap(err, status, "it cannot run on %s: ", request.target ? request.target : "host");
  planner->needs.arena_bytes = report.arena_size;
  planner->needs.slow_arena_bytes = report.slow_arena_size;
  for (size_t i = 0; satu_micro_all_ops[i]; i++)
    if (planner->families[i]) SATU_TRY(board_list_row(planner, satu_micro_all_ops[i], planner->families[i], err));
  return SATU_OK;
}

satu_status satu_board_plan(const satu_outline *outline, const satu_board_options *options,
                            const satu_board_needs **needs, satu_error *err) {
  *needs = NULL;
  board_planner *planner = satu_allocate_zeroed(sizeof *planner);
  if (!planner) return satu_no_memory(err);
  const satu_status status = board_fill(planner, satu_outline_model(outline), options, err);
  if (status == SATU_OK)
    *needs = &planner->needs;
  else
    satu_board_needs_destroy(&planner->needs);
  return status;
}

void satu_board_needs_destroy(const satu_board_needs *needs) {
  board_planner *planner = (board_planner *)needs;
  if (planner) satu_region_free(&planner->region);
  satu_free(planner);
}
