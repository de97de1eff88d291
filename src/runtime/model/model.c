#include "runtime/model/model.h"

#include "base/options.h"
#include "files/read.h"
#include "graph/constants.h"
#include "graph/survey.h"
#include "ops/control/control.h"
#include "passes/passes.h"

static satu_status model_import(satu_model *model, satu_error *err) {
  const satu_model_source *source = model->source;
  for (const satu_package_model *file; (file = satu_source_file(source, model->borrowed_files));
       model->borrowed_files++) {
    const satu_piece extent = satu_model_extent(file);
    SATU_TRY(satu_pager_borrow(file->pager, extent.data, extent.size, err));
  }
  const satu_import_hooks hooks = {.find = satu_model_find_custom_op,
                                   .import_other = satu_model_import_bulk,
                                   .context = model,
                                   .finish = satu_resolve_file};
  SATU_TRY(source->package ? satu_import_package(&model->module, source->package, &hooks, err)
                           : satu_import_file(&model->module, &source->file, &hooks, err));
  SATU_TRY(satu_model_add_custom_slots(model, err));
  return satu_model_read_bulk_files(model, err);
}

void satu_model_return_files(satu_model *model) {
  while (model->borrowed_files > 0) satu_pager_return(satu_source_file(model->source, --model->borrowed_files)->pager);
}

static bool model_has_plugin(const satu_model *model) {
  for (int i = 0; i < model->backend_count; i++)
    if (model->backends[i].plugin) return true;
  return false;
}

static satu_status model_load(satu_model *model, bool allow_native_code, satu_error *err) {
  satu_model_source *source = model->source;
  const bool any_format = model_has_plugin(model) || satu_is_for_npu(&source->file);
  if (!source->models) SATU_TRY(satu_source_read(source, allow_native_code, any_format, err));
  if (source->package) SATU_TRY(satu_model_add_custom_ops(model, source->package->custom_ops, err));
  model->custom_op_list = SATU_TAKE(&model->module.region, const satu_custom_op *, (size_t)model->custom_op_count + 1);
  if (!model->custom_op_list) return satu_no_memory(err);
  for (int i = 0; i < model->custom_op_count; i++) model->custom_op_list[i] = &model->custom_ops[i];
  return model_import(model, err);
}

// With a new source, unless one is given.
static satu_status model_create(satu_model_source *source, satu_model **result, satu_error *err) {
  *result = satu_allocate_zeroed(sizeof **result);
  if (!*result) return satu_no_memory(err);
  atomic_init(&(*result)->holders, 1);
  if (!source) return satu_source_create(&(*result)->source, err);
  atomic_fetch_add(&source->holders, 1);
  (*result)->source = source;
  return SATU_OK;
}

// The source is open already, or is `path`.
static satu_status model_read(satu_model *model, const char *path, const satu_model_options *given, satu_error *err) {
  satu_model_options options;
  SATU_TRY(satu_copy_options(&options, sizeof options, given, err));
  SATU_TRY(satu_model_choose_backends(model, &options, err));
  SATU_TRY(satu_model_add_custom_ops(model, options.custom_ops, err));
  satu_status status = path ? satu_source_open_path(model->source, path, err) : SATU_OK;
  if (status == SATU_OK) status = model_load(model, options.allow_native_code, err);
  if (!path) path = model->source->path;
  if (status != SATU_OK) return path ? satu_wrap(err, status, "%.500s: ", path) : status;
  return satu_placement_check(model, err);
}

satu_status satu_model_read(const char *path, const void *data, size_t size, const satu_model_options *given,
                            satu_model **result, satu_error *err) {
  SATU_TRY(model_create(NULL, result, err));
  if (!path && !data) return satu_fail(err, SATU_INVALID_ARGUMENT, "no model was given");
  if (!path) (*result)->source->file = (satu_package_model){.path = "", .data = data, .size = size};
  return model_read(*result, path, given, err);
}

satu_status satu_model_read_like(const satu_model *like, const satu_model_options *given, satu_model **result,
                                 satu_error *err) {
  SATU_TRY(model_create(like->source, result, err));
  return model_read(*result, NULL, given, err);
}

satu_status satu_model_read_again(const satu_model *origin, satu_model **result, satu_error *err) {
  SATU_TRY(model_create(origin->source, result, err));
  satu_model *model = *result;
  model->origin = origin;
  model->runner = &satu_step_runner;
  model->custom_ops = origin->custom_ops;
  model->custom_op_count = origin->custom_op_count;
  model->custom_op_list = origin->custom_op_list;
  memcpy(model->backends, origin->backends, sizeof model->backends);
  model->preferred_count = origin->preferred_count;
  model->backend_count = origin->backend_count;
  model->placement = origin->placement;
  model->placement.automatic = false;
  return model_import(model, err);
}

static satu_status model_note_unloaded_libraries(satu_model *model, satu_error *err) {
  const satu_package *package = model->source->package;
  if (!package || package->unloaded_library_count == 0) return SATU_OK;
  static const char *const note =
      "the package has native code for custom operators, which loads only when native code is allowed";
  satu_module *module = &model->module;
  for (satu_entry *entry = module->entries; entry < module->entries + module->entry_count; entry++) {
    if (entry->blocker_count == 0) continue;
    const char **added = (const char **)SATU_APPEND(module, entry->blockers, entry->blocker_count);
    if (!added) return satu_no_memory(err);
    *added = note;
  }
  return module->blocker_count > 0 ? satu_module_add_blocker(module, note, err) : SATU_OK;
}

static bool model_claim_fits(const satu_op *op, const satu_node *node) {
  const bool inputs = op->max_inputs == SATU_MANY ? node->in_count >= op->min_inputs : node->in_count == op->max_inputs;
  return inputs && node->out_count >= op->min_outputs && node->out_count <= op->max_outputs;
}

static void model_offer_composite(const satu_model *model, satu_node *node) {
  for (int i = 0; i < model->backend_count && node->op && node->op->id == SATU_OP_STABLEHLO_COMPOSITE; i++) {
    const satu_call_options *call = SATU_NODE_OPTIONS(node, satu_call_options);
    const satu_backend *backend = model->backends[i].backend;
    const satu_op *op = backend->claims ? backend->claims(model->backends[i].context, call->composite_name) : NULL;
    if (op && model_claim_fits(op, node)) node->op = op;
    if (model->backends[i].plugin) satu_claim_composite(model->backends[i].plugin, node);
  }
}

satu_status satu_model_compile(satu_model *model, satu_error *err) {
  satu_module *module = &model->module;
  for (const satu_graph *graph = module->graphs; graph < module->graphs + module->graph_count; graph++)
    for (int i = 0; i < graph->node_count; i++) model_offer_composite(model, &graph->nodes[i]);
  module->keeps_small_weights = !model->origin && !module->keeps_constants && model->backend_count == 1 &&
                                model->backends[0].backend == &satu_cpu_backend;
  SATU_TRY((model->origin ? satu_simplify : satu_optimize)(module, err));
  SATU_TRY(model_note_unloaded_libraries(model, err));
  if (module->blocker_count > 0) return SATU_OK;
  int *graphs = SATU_TAKE(&module->region, int, (size_t)module->graph_count), count;
  model->schedules = SATU_TAKE(&module->region, satu_schedule, (size_t)module->graph_count);
  if (!graphs || !model->schedules) return satu_no_memory(err);
  SATU_TRY(satu_module_order_graphs(module, graphs, &count, err));
  for (int i = 0; i < count; i++)
    SATU_TRY(satu_schedule_graph(module, &module->graphs[graphs[i]], &model->schedules[graphs[i]], err));
  satu_let_caches_grow(model, graphs, count);
  if (model->runner->reads_file) SATU_TRY(satu_source_keep(model->source, err));
  // A plug-in is shown the addresses of weights, and may read them at any time.
  SATU_TRY(satu_settle_constants(module, graphs, count, model_has_plugin(model), err));
  satu_model_return_files(model);
  return SATU_OK;
}

satu_status satu_model_finish(satu_status status, satu_model **model, satu_error *err) {
  if (status == SATU_OK) status = satu_model_compile(*model, err);
  if (status == SATU_OK && (*model)->module.blocker_count > 0) status = satu_refuse_blockers(&(*model)->module, err);
  if (status != SATU_OK) {
    satu_model_close(*model);
    *model = NULL;
  }
  return status;
}

satu_status satu_model_open(const char *path, const satu_model_options *options, satu_model **model, satu_error *err) {
  return satu_model_finish(satu_model_read(path, NULL, 0, options, model, err), model, err);
}

satu_status satu_model_open_memory(const void *data, size_t size, const satu_model_options *options, satu_model **model,
                                   satu_error *err) {
  return satu_model_finish(satu_model_read(NULL, data, size, options, model, err), model, err);
}

satu_status satu_model_open_descriptor(int descriptor, uint64_t offset, uint64_t length,
                                       const satu_model_options *options, satu_model **result, satu_error *err) {
  satu_status status = model_create(NULL, result, err);
  if (status != SATU_OK) return satu_model_finish(status, result, err);
  status = satu_file_open_descriptor(descriptor, offset, length, &(*result)->source->opened, err);
  if (status != SATU_OK) return satu_model_finish(satu_wrap(err, status, "descriptor %d: ", descriptor), result, err);
  return satu_model_finish(model_read(*result, NULL, options, err), result, err);
}

satu_status satu_model_plain(satu_model *model, satu_model **plain, satu_error *err) {
  *plain = atomic_load(&model->plain);
  if (*plain) return SATU_OK;
  satu_model *made;
  SATU_TRY(satu_model_finish(satu_model_read_again(model, &made, err), &made, err));
  if (atomic_compare_exchange_strong(&model->plain, plain, made))
    *plain = made;
  else
    satu_model_close(made);
  return SATU_OK;
}

static void model_free(satu_model *model) {
  if (!model) return;
  satu_model_close_bulk_files(model);
  satu_model_return_files(model);
  satu_region_free(&model->module.region);
  satu_source_release(model->source);
  satu_free(model);
}

void satu_model_close(satu_model *model) {
  if (!model || atomic_fetch_sub(&model->holders, 1) > 1) return;
  if (!model->origin) {
    for (int i = 0; i < model->backend_count; i++)
      if (model->backends[i].backend->release) model->backends[i].backend->release(model->backends[i].context);
    model_free(atomic_load(&model->plain));
  }
  model_free(model);
}

const char *satu_model_isa(const satu_model *model) {
  if (model->runner->name) return model->runner->name;
  const satu_backend *first = model->backends[0].backend;
  return first->kernel_set ? first->kernel_set(model->backends[0].context) : first->name;
}

// Only the main entry can lack a name.
static size_t model_first_signature(const satu_model *model) { return model->module.entries[0].name ? 0 : 1; }

size_t satu_model_signature_count(const satu_model *model) {
  return (size_t)model->module.entry_count - model_first_signature(model);
}

const char *satu_model_signature_name(const satu_model *model, size_t index) {
  return index < satu_model_signature_count(model) ? model->module.entries[model_first_signature(model) + index].name
                                                   : NULL;
}

const char *satu_model_config(const satu_model *model, const char *key) {
  const satu_package *package = model->source->package;
  for (size_t i = 0; key && package && i < package->setting_count; i++)
    if (strcmp(package->settings[i].key, key) == 0) return package->settings[i].value;
  for (int i = 0; key && i < model->module.setting_count; i++)
    if (strcmp(model->module.settings[i].key, key) == 0) return model->module.settings[i].value;
  return NULL;
}

satu_status satu_model_find_entry(const satu_model *model, const char *signature, int *entry, satu_error *err) {
  for (*entry = 0; *entry < model->module.entry_count; ++*entry) {
    const char *name = model->module.entries[*entry].name;
    if (!signature || (name && strcmp(name, signature) == 0)) return SATU_OK;
  }
  const size_t count = satu_model_signature_count(model);
  satu_error_set(err, "there is no signature \"%.200s\": the model has%s", signature, count == 0 ? " none" : "");
  for (size_t i = 0; i < count; i++)
    satu_error_append(err, "%s \"%s\"", i > 0 ? "," : "", satu_model_signature_name(model, i));
  return SATU_INVALID_ARGUMENT;
}

satu_status satu_model_check_signature(const satu_model *model, const char *signature, satu_error *err) {
  int entry;
  SATU_TRY(satu_model_find_entry(model, signature, &entry, err));
  return satu_refuse_entry(&model->module.entries[entry], err);
}
