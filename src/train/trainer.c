// Opening and preparing a trainer.
#include "train/trainer.h"

#include "files/read.h"
#include "graph/survey.h"
#include "os/file.h"
#include "os/folder.h"
#include "passes/passes.h"
#include "runtime/model/translate.h"

// The region stays, since the model's options and the keys of its packed weights point into it.
satu_status satu_trainer_import(satu_trainer *trainer, satu_error *err) {
  satu_module *module = &trainer->model->module;
  *module = (satu_module){.region = module->region, .keeps_constants = true};
  const satu_import_hooks hooks = {
      .find = satu_model_find_custom_op, .context = trainer->model, .finish = satu_resolve_file};
  SATU_TRY(satu_import_file(module, &trainer->file, &hooks, err));
  trainer->operator_count = (size_t)module->graphs[0].node_count;
  trainer->changed = false;
  return SATU_OK;
}

// Goes on from a model that has been read.
static satu_status trainer_set_up(satu_trainer *trainer, satu_error *err) {
  const satu_model *model = trainer->model;
  if (model->runner != &satu_step_runner)
    return satu_fail(err, SATU_UNSUPPORTED,
                     "the micro backend cannot train; satu export-c --train makes code that does");
  const satu_model_source *source = model->source;
  if (source->package && source->package->bundle)
    return satu_fail(err, SATU_UNSUPPORTED, "a bundle cannot be trained; unzip it, and train one of its models");
  if (satu_model_config(model, "CONTEXT"))
    return satu_fail(err, SATU_UNSUPPORTED, "a language model cannot be trained");
  if (source->model_count > 1)
    return satu_fail(err, SATU_UNSUPPORTED, "the package has %zu models, but only one at a time can be trained",
                     source->model_count);
  for (int i = 0; i < model->module.slot_count; i++)
    if (model->module.slots[i].kind == SATU_SLOT_CUSTOM)
      return satu_fail(err, SATU_UNSUPPORTED,
                       "the state of the custom operator %.200s would carry over between samples",
                       model->module.slots[i].name);
  // The trained model is written from these bytes, whatever becomes of the file.
  SATU_TRY(satu_source_keep(source, err));
  trainer->model->module.keeps_constants = true;
  trainer->file = source->models[0];
  trainer->operator_count = (size_t)model->module.graphs[0].node_count;
  trainer->opened = trainer->file;
  if (!source->file.data)
    SATU_TRY(satu_real_path(&trainer->model->module.region, source->path, &trainer->package_folder, err));
  if (source->package) SATU_TRY(satu_trainer_import(trainer, err));
  return satu_read_stored_options(trainer, err);
}

// Takes over a model for which reading gave `status`.
static satu_status trainer_open(satu_status status, satu_model *model, const satu_model_options *options,
                                satu_trainer **trainer, satu_error *err) {
  if (status == SATU_OK) status = satu_model_translate(&model, options, err);
  *trainer = status == SATU_OK ? satu_allocate_zeroed(sizeof **trainer) : NULL;
  if (!*trainer) {
    satu_model_close(model);
    return status == SATU_OK ? satu_no_memory(err) : status;
  }
  (*trainer)->model = model;
  status = trainer_set_up(*trainer, err);
  if (status != SATU_OK) {
    satu_trainer_close(*trainer);
    *trainer = NULL;
  }
  return status;
}

satu_status satu_trainer_open(const char *path, const satu_model_options *options, satu_trainer **trainer,
                              satu_error *err) {
  satu_model *model;
  const satu_status status = satu_model_read(path, NULL, 0, options, &model, err);
  return trainer_open(status, model, options, trainer, err);
}

satu_status satu_trainer_open_memory(const void *data, size_t size, const satu_model_options *options,
                                     satu_trainer **trainer, satu_error *err) {
  satu_model *model;
  const satu_status status = satu_model_read(NULL, data, size, options, &model, err);
  return trainer_open(status, model, options, trainer, err);
}

satu_status satu_trainer_open_outline(const satu_outline *outline, const satu_model_options *options,
                                      satu_trainer **trainer, satu_error *err) {
  satu_model *model;
  const satu_status status = satu_model_read_outlined(outline, options, &model, err);
  return trainer_open(status, model, options, trainer, err);
}

void satu_trainer_close(satu_trainer *trainer) {
  if (!trainer) return;
  satu_session_destroy(trainer->training.session);
  satu_free(trainer->training.spare_rows);
  satu_model_close(trainer->model);
  satu_free(trainer);
}

size_t satu_trainer_operator_count(const satu_trainer *trainer) { return trainer->operator_count; }
const satu_train_options *satu_trainer_stored_options(const satu_trainer *trainer) { return trainer->stored_options; }

const satu_train_options *satu_trainer_options(const satu_trainer *trainer) {
  return trainer->training.session ? &trainer->training.options : NULL;
}

bool satu_trainer_is_unrolled(const satu_trainer *trainer) {
  return trainer->training.session && trainer->training.unrolled;
}

satu_status satu_trainer_expect_prepared(const satu_trainer *trainer, satu_error *err) {
  return trainer->training.session ? SATU_OK : satu_fail(err, SATU_INVALID_ARGUMENT, "the trainer is not prepared");
}

satu_status satu_trainer_expect_fresh(satu_trainer *trainer, satu_error *err) {
  if (trainer->training.session) return satu_fail(err, SATU_INVALID_ARGUMENT, "the trainer is already prepared");
  return trainer->changed ? satu_trainer_import(trainer, err) : SATU_OK;
}

// Axes of size 1 do not change where elements lie.
static bool trainer_same_layout(const satu_operand *a, const satu_operand *b) {
  for (int i = 1, j = 1;; i++, j++) {
    while (i < a->rank && a->dim[i] == 1) i++;
    while (j < b->rank && b->dim[j] == 1) j++;
    if (i >= a->rank || j >= b->rank) return i >= a->rank && j >= b->rank;
    if (a->dim[i] != b->dim[j]) return false;
  }
}

satu_status satu_trainer_shape_input(satu_trainer *trainer, size_t index, int rank, const int64_t *dims,
                                     satu_error *err) {
  SATU_TRY(satu_trainer_expect_fresh(trainer, err));
  satu_module *module = &trainer->model->module;
  const satu_graph *graph = &module->graphs[0];
  if (index >= (size_t)graph->input_count)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "there is no input %zu: the model has %d", index, graph->input_count);
  const satu_value *input = &graph->values[graph->inputs[index].value];
  satu_operand given = input->operand;
  if (satu_set_shape(&given, rank, dims, err) != SATU_OK) return SATU_INVALID_ARGUMENT;
  bool fits = rank == input->operand.rank && rank > 0;
  for (int i = 1; i < rank && fits; i++) fits = dims[i] == input->operand.dim[i] || (input->open_dims >> i & 1);
  if (!fits && (rank == 0 || !trainer_same_layout(&given, &input->operand)))
    return satu_fail(err, SATU_INVALID_ARGUMENT,
                     "the data has the shape %s, but input %zu takes %s, with any number of samples first",
                     satu_shape_text(&given).text, index, satu_shape_text(&input->operand).text);
  if (!trainer->input_shapes)
    trainer->input_shapes = SATU_TAKE(&module->region, satu_operand, (size_t)graph->input_count);
  if (!trainer->input_shapes) return satu_no_memory(err);
  given.dim[0] = input->operand.dim[0];
  trainer->input_shapes[index] = fits ? given : input->operand;
  return SATU_OK;
}

// Weights are chosen once constants are folded, so that float16 ones count, and before passes rewrite constants.
static satu_status trainer_simplify(satu_module *module, satu_training *training, satu_error *err) {
  static satu_pass *const passes[] = {satu_inline_calls, satu_remove_identities, satu_fold_constants,
                                      satu_remove_dead_code};
  int *order = SATU_TAKE(&module->region, int, (size_t)module->graph_count), count;
  training->reached = SATU_TAKE(&module->region, bool, (size_t)module->graph_count);
  if (!order || !training->reached) return satu_no_memory(err);
  module->entry_count = 1;
  module->graphs[0].entry = true;
  SATU_TRY(satu_module_order_graphs(module, order, &count, err));
  for (int i = 0; i < count; i++) training->reached[order[i]] = true;
  for (int i = 0; i < count; i++)
    for (size_t p = 0; p < SATU_COUNT(passes); p++) SATU_TRY(passes[p](module, &module->graphs[order[i]], err));
  SATU_TRY(satu_module_order_graphs(module, order, &count, err));
  SATU_TRY(satu_survey(module, order, count, err));
  return satu_refuse_blockers(module, err);
}

static satu_status trainer_add_rate_slot(satu_module *module, satu_training *training, satu_error *err) {
  training->rate_slot = SATU_NONE;
  if (training->options.optimizer != SATU_OPTIMIZER_ADAM) return SATU_OK;
  training->rate_slot = module->slot_count;
  satu_slot *slot = SATU_APPEND(module, module->slots, module->slot_count);
  if (!slot) return satu_no_memory(err);
  *slot = (satu_slot){
      .kind = SATU_SLOT_TENSOR, .name = "bias corrections", .initial = {.type = SATU_FLOAT64, .rank = 1, .dim = {2}}};
  return SATU_OK;
}

// A list that was given stays. The last layers become all operators from there on, since onert's own interface knows
// only a count from the end.
static satu_status trainer_list_operators(satu_trainer *trainer, const satu_train_options *given, satu_error *err) {
  satu_training *t = &trainer->training;
  int32_t *listed = SATU_TAKE(&trainer->model->module.region, int32_t, trainer->operator_count + 1);
  if (!listed) return satu_no_memory(err);
  const bool by_name = given->names && given->names[0];
  const bool whole_tail = !by_name && !given->operators;
  for (int32_t op = 0; op < (int32_t)trainer->operator_count; op++) {
    bool learns = whole_tail && t->listed_count > 0;
    for (size_t i = 0; i < t->options.operator_count; i++) learns |= t->options.operators[i] == op;
    for (size_t i = 0; given->operators && i < given->operator_count; i++) learns |= given->operators[i] == op;
    if (learns) listed[t->listed_count++] = op;
  }
  t->listed = listed;
  return SATU_OK;
}

static satu_status trainer_compile(satu_trainer *trainer, satu_error *err) {
  satu_module *module = &trainer->model->module;
  satu_training *training = &trainer->training;
  const satu_graph *graph = &module->graphs[0];
  trainer->changed = true;
  for (int i = 0; trainer->input_shapes && i < graph->input_count; i++)
    if (satu_present(&trainer->input_shapes[i]))
      satu_copy_shape(&graph->values[graph->inputs[i].value].operand, &trainer->input_shapes[i]);
  satu_train_options *o = &training->options;
  if (trainer->head_labels.size > 0 && o->last_layers == 0 && !o->operators && !(o->names && o->names[0]))
    o->last_layers = 1;
  SATU_TRY(trainer_simplify(module, training, err));
  training->own_slot_count = module->slot_count;
  training->moment_count = training->options.optimizer == SATU_OPTIMIZER_ADAM ? 2 : training->options.momentum > 0;
  const satu_train_options given = *o;
  SATU_TRY(satu_choose_weights(module, training, err));
  satu_find_ties(module, training);
  SATU_TRY(trainer_list_operators(trainer, &given, err));
  SATU_TRY(trainer_add_rate_slot(module, training, err));
  training->first_cell_copy = module->slot_count;
  SATU_TRY(satu_unroll_loops(module, training, err));
  SATU_TRY(satu_spell_out_recurrent(module, training, err));
  SATU_TRY(satu_set_batch(module, training, err));
  SATU_TRY(satu_optimize(module, err));
  SATU_TRY(satu_refuse_blockers(module, err));
  SATU_TRY(satu_settle_shapes(module, training, err));
  SATU_TRY(satu_build_entries(module, training, err));
  // A gradient is used as soon as it can be, which frees what it was made from.
  for (int i = 0; i < module->entry_count; i++) module->graphs[module->entries[i].graph].ordered = true;
  SATU_TRY(satu_model_compile(trainer->model, err));
  return satu_refuse_blockers(module, err);
}

static satu_status trainer_start_session(satu_trainer *trainer, satu_error *err) {
  satu_training *training = &trainer->training;
  const satu_session_options options = {.size = sizeof options, .threads = training->options.threads};
  SATU_TRY(satu_session_create(trainer->model, &options, &training->session, err));
  SATU_TRY(satu_trainer_enter(trainer, SATU_ENTRY_STEP, err));
  size_t bytes = 0;
  for (int i = 0; i < training->input_count; i++) bytes += satu_tensor_bytes(training->inputs[i]);
  training->spare_rows = satu_allocate(bytes); // Not zeroed, so that it takes no memory until a batch is short.
  return training->spare_rows ? SATU_OK : satu_no_memory(err);
}

satu_status satu_trainer_prepare(satu_trainer *trainer, const satu_train_options *options, satu_error *err) {
  SATU_TRY(satu_trainer_expect_fresh(trainer, err));
  satu_status status = satu_settle_options(options, trainer->operator_count, &trainer->training.options, err);
  if (status == SATU_OK) status = trainer_compile(trainer, err);
  if (status == SATU_OK) status = trainer_start_session(trainer, err);
  if (status != SATU_OK) {
    satu_session_destroy(trainer->training.session);
    trainer->training = (satu_training){0};
  }
  return status;
}
