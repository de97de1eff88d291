// What a model holds and costs, and why it cannot run.
#include <stdlib.h>

#include "runtime/inspect/placed.h"
#include "runtime/run/session.h"

typedef struct {
  satu_report report; // First, so that a report's address is its holder's.
  satu_model *model;
  int threads;
} report_holder;

#define REPORT_SECONDS 60 // For the model's initializers, which need not end.

static int report_compare_names(const void *a, const void *b) {
  return strcmp(((const satu_operator_count *)a)->name, ((const satu_operator_count *)b)->name);
}

static int report_compare_counts(const void *a, const void *b) {
  const size_t left = ((const satu_operator_count *)a)->count, right = ((const satu_operator_count *)b)->count;
  return left != right ? (left < right) - (left > right) : report_compare_names(a, b);
}

static satu_status report_count_operators(satu_module *module, satu_report *report, satu_error *err) {
  satu_operator_count *list = SATU_TAKE(&module->region, satu_operator_count, (size_t)module->stored_operator_count);
  if (!list) return satu_no_memory(err);
  for (int i = 0; i < module->stored_operator_count; i++) list[i].name = module->stored_operators[i];
  qsort(list, (size_t)module->stored_operator_count, sizeof *list, report_compare_names);
  size_t kinds = 0;
  for (int i = 0; i < module->stored_operator_count; i++) {
    if (kinds == 0 || report_compare_names(&list[kinds - 1], &list[i]) != 0) list[kinds++] = list[i];
    list[kinds - 1].count++;
  }
  qsort(list, kinds, sizeof *list, report_compare_counts);
  report->operators = list;
  report->operator_count = kinds;
  return SATU_OK;
}

size_t satu_session_arena_bytes(const satu_session *session) { return (size_t)session->budget->used; }

static satu_status report_add_placed(void *context, const satu_placed_operator *placed, satu_error *err) {
  report_holder *holder = context;
  satu_region *region = &holder->model->module.region;
  satu_report *report = &holder->report;
  satu_placed_operator *list = satu_region_grow(region, (void *)report->placed, report->placed_count, sizeof *list);
  const char *why = satu_region_text(region, placed->why, strlen(placed->why));
  if (!list || !why) return satu_no_memory(err);
  list[report->placed_count] = *placed;
  list[report->placed_count++].why = why;
  report->placed = list;
  return SATU_OK;
}

static void report_session(const satu_session *session, satu_report *report) {
  const satu_model *model = session->model;
  const satu_plan *plan = session->selected;
  for (int i = 0; i < plan->schedule->segment_count; i++)
    for (const satu_step *step = plan->segments[i].steps; plan->segments[i].planned && step; step = step->next)
      report->multiply_adds += step->multiply_adds;
  report->isa = satu_model_isa(model);
  report->arena_bytes = satu_session_arena_bytes(session);
  for (int i = 0; i < model->backend_count; i++)
    if (model->backends[i].backend->packed_bytes)
      report->packed_bytes += model->backends[i].backend->packed_bytes(model->backends[i].context);
}

static satu_status report_list_blocked(satu_module *module, satu_report *report, satu_error *err) {
  satu_blocked_signature *list = SATU_TAKE(&module->region, satu_blocked_signature, (size_t)module->entry_count);
  if (!list) return satu_no_memory(err);
  for (const satu_entry *entry = module->entries; entry < module->entries + module->entry_count; entry++)
    if (entry->blocker_count > 0)
      list[report->blocked_count++] = (satu_blocked_signature){
          .signature = entry->name, .blockers = entry->blockers, .blocker_count = (size_t)entry->blocker_count};
  report->blocked = list;
  return SATU_OK;
}

// An invalid graph, or one that cannot be planned, is one more reason that the model cannot run.
static satu_status report_try_model(satu_model *model, satu_report *report, satu_error *err) {
  satu_module *module = &model->module;
  satu_error cause;
  satu_session *session = NULL;
  const satu_session_options options = {.size = sizeof options,
                                        .threads = ((report_holder *)report)->threads,
                                        .timeout = model->placement.automatic ? 0 : REPORT_SECONDS};
  satu_status status = satu_model_compile(model, &cause);
  if (status == SATU_OK && module->blocker_count == 0) status = satu_session_create(model, &options, &session, &cause);
  if (session) report_session(session, report);
  if (session) status = satu_session_list_placement(session, report_add_placed, report, &cause);
  satu_session_destroy(session);
  if (status != SATU_OK) SATU_TRY(satu_module_add_blocker(module, cause.text, err));
  report->blockers = module->blockers;
  report->blocker_count = (size_t)module->blocker_count;
  return report_list_blocked(module, report, err);
}

static satu_status report_fill(const satu_outline *outline, const satu_model_options *options, report_holder *holder,
                               satu_error *err) {
  SATU_TRY(satu_model_read_outlined(outline, options, &holder->model, err));
  satu_module *module = &holder->model->module;
  holder->report = (satu_report){.format = module->format,
                                 .description = module->description,
                                 .file_bytes = holder->model->source->bytes,
                                 .weight_bytes = module->weight_bytes};
  SATU_TRY(report_count_operators(module, &holder->report, err));
  return report_try_model(holder->model, &holder->report, err);
}

satu_status satu_report_create(const satu_outline *outline, const satu_model_options *options, int threads,
                               const satu_report **report, satu_error *err) {
  *report = NULL;
  report_holder *holder = satu_allocate_zeroed(sizeof *holder);
  if (!holder) return satu_no_memory(err);
  holder->threads = threads;
  const satu_status status = report_fill(outline, options, holder, err);
  if (status == SATU_OK)
    *report = &holder->report;
  else
    satu_report_destroy(&holder->report);
  return status;
}

void satu_report_destroy(const satu_report *report) {
  report_holder *holder = (report_holder *)report;
  if (holder) satu_model_close(holder->model);
  satu_free(holder);
}
