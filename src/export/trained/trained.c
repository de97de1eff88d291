// Writes a model with its trained weights.
#include <stdio.h>

#include "base/options.h"
#include "export/trained/describe_input.h"
#include "export/trained/package_writer.h"
#include "files/tflite/patch.h"
#include "image/image.h"
#include "os/path.h"
#include "train/settings.h"
#include "train/trainer.h"

// Who reads the file's constants, to tell whether overwriting one would change anything else.
typedef struct {
  satu_vector *stored;       // Per tensor of the main graph. Empty unless it is a constant.
  bool *floats;              // Likewise: dense float32.
  int *reads;                // Likewise: by operators, and as an output.
  const uint8_t **elsewhere; // The constants of other graphs.
  size_t count, elsewhere_count;
} trained_census;

static satu_status trained_count_graph(satu_model_edit *edit, size_t index, trained_census *census) {
  satu_error *err = edit->writer.err;
  satu_schema_subgraph graph;
  SATU_TRY(satu_schema_read_subgraph(&edit->schema, index, &graph, err));
  for (size_t i = 0; i < graph.tensors.offsets.count; i++) {
    satu_schema_tensor tensor;
    SATU_TRY(satu_schema_read_tensor(&edit->schema, &graph, i, &tensor, err));
    if (index == 0) {
      census->stored[i] = tensor.stored;
      census->floats[i] = tensor.operand.type == SATU_FLOAT32 && !satu_table_present(tensor.sparsity);
    } else if (tensor.stored.count > 0) {
      census->elsewhere = (const uint8_t **)satu_region_grow(&edit->region, (void *)census->elsewhere,
                                                             census->elsewhere_count, sizeof *census->elsewhere);
      if (!census->elsewhere) return satu_no_memory(err);
      census->elsewhere[census->elsewhere_count++] = tensor.stored.data;
    }
  }
  return SATU_OK;
}

static void trained_count_reads(satu_vector tensors, int *reads) {
  for (size_t i = 0; i < tensors.count; i++)
    if (satu_read_i32(tensors.data, i) >= 0) reads[satu_read_i32(tensors.data, i)]++;
}

static satu_status trained_take_census(satu_model_edit *edit, trained_census *census) {
  const size_t count = edit->main.tensors.offsets.count;
  *census = (trained_census){.stored = satu_edit_take(edit, count, sizeof(satu_vector)),
                             .floats = satu_edit_take(edit, count, sizeof(bool)),
                             .reads = satu_edit_take(edit, count, sizeof(int)),
                             .count = count};
  SATU_TRY(edit->writer.status);
  for (size_t i = 0; i < edit->schema.subgraphs.offsets.count; i++) SATU_TRY(trained_count_graph(edit, i, census));
  for (size_t i = 0; i < edit->main.operators.offsets.count; i++) {
    satu_schema_operator op;
    SATU_TRY(satu_schema_read_operator(&edit->schema, &edit->main, i, &op, edit->writer.err));
    trained_count_reads(op.inputs, census->reads);
  }
  trained_count_reads(edit->main.outputs, census->reads);
  return SATU_OK;
}

// Whether the tensor has `reads` readers and bytes of its own. Those of other graphs count only if `everywhere`.
static bool trained_is_alone(const trained_census *census, int tensor, int reads, bool everywhere) {
  if ((size_t)tensor >= census->count || census->stored[tensor].count == 0 || census->reads[tensor] != reads)
    return false;
  const uint8_t *data = census->stored[tensor].data;
  for (size_t i = 0; i < census->count; i++)
    if (i != (size_t)tensor && census->stored[i].count > 0 && census->stored[i].data == data) return false;
  for (size_t i = 0; everywhere && i < census->elsewhere_count; i++)
    if (census->elsewhere[i] == data) return false;
  return true;
}

static satu_vector trained_old_inputs(const satu_model_edit *edit, int32_t op) {
  return satu_field_vector(satu_tables_at(edit->main.operators, (size_t)op), OPERATOR_INPUTS, sizeof(int32_t));
}

// Another signature that shares the bytes has the same weights, and follows, unless a converter merged equal values.
static bool trained_fits_in_place(const satu_model_edit *edit, const trained_census *census,
                                  const satu_weight *weight) {
  for (const satu_weight_use *use = weight->uses; use < weight->uses + weight->use_count; use++)
    if (satu_read_i32(trained_old_inputs(edit, use->op).data, (size_t)use->input) != weight->tensor) return false;
  return trained_is_alone(census, weight->tensor, weight->use_count, weight->uniform) && census->floats[weight->tensor];
}

// `inputs` holds, per operator, NULL or its new list of inputs.
static void trained_add_tensor(satu_model_edit *edit, const satu_weight *weight, const satu_tensor *trained,
                               int32_t **inputs) {
  char name[512];
  const int length = snprintf(name, sizeof name, "%.480s/trained_%zu", trained->name, edit->tensors.count);
  const int32_t buffer = satu_edit_add_buffer(edit, trained->data, satu_tensor_bytes(trained));
  const int32_t tensor =
      satu_edit_append(edit, &edit->tensors,
                       satu_edit_write_tensor(edit, (satu_string){name, (size_t)length}, &trained->operand, buffer));
  for (const satu_weight_use *use = weight->uses; use < weight->uses + weight->use_count; use++) {
    const satu_vector old = trained_old_inputs(edit, use->op);
    if (!inputs[use->op]) inputs[use->op] = satu_region_copy(&edit->region, old.data, old.count * sizeof(int32_t));
    if (inputs[use->op])
      inputs[use->op][use->input] = tensor;
    else
      edit->writer.status = satu_no_memory(edit->writer.err);
  }
}

static satu_status trained_store_weights(satu_trainer *trainer, satu_model_edit *edit) {
  trained_census census;
  SATU_TRY(trained_take_census(edit, &census));
  int32_t **inputs = (int32_t **)satu_edit_take(edit, edit->operators.count, sizeof *inputs);
  for (int i = 0; i < trainer->training.weight_count && inputs; i++) {
    const satu_weight *weight = &trainer->training.weights[i];
    const satu_tensor *trained = satu_trainer_weight(trainer, (size_t)i);
    if (trained_fits_in_place(edit, &census, weight))
      satu_edit_patch(edit, census.stored[weight->tensor], trained->data, satu_tensor_bytes(trained));
    else
      trained_add_tensor(edit, weight, trained, inputs);
  }
  for (size_t op = 0; op < edit->operators.count && inputs; op++) {
    if (!inputs[op]) continue;
    const satu_ref list =
        satu_write_vector(&edit->writer, inputs[op], trained_old_inputs(edit, (int32_t)op).count, 4, 4);
    edit->operators.items[op] = SATU_WRITE_TABLE(&edit->writer, SATU_OPERATOR_LAYOUT,
                                                 satu_tables_at(edit->main.operators, op), {OPERATOR_INPUTS, list});
  }
  return edit->writer.status;
}

static satu_status trained_check_storable(const satu_trainer *trainer, satu_error *err) {
  const satu_train_options *o = &trainer->training.options;
  const bool known_loss = o->loss == SATU_LOSS_MEAN_SQUARED_ERROR || o->loss >= SATU_LOSS_CATEGORICAL_CROSS_ENTROPY;
  if (known_loss && o->momentum == 0 && o->optimizer != SATU_OPTIMIZER_NONE) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED,
                   SATU_SETTINGS_NAME " can hold only Adam or plain SGD, with the mean squared error or a "
                                      "categorical or sparse cross-entropy");
}

static satu_status trained_store_settings(const satu_trainer *trainer, satu_model_edit *edit) {
  const satu_train_options *o = &trainer->training.options;
  const bool adam = o->optimizer == SATU_OPTIMIZER_ADAM;
  const int loss = o->loss == SATU_LOSS_SPARSE_CROSS_ENTROPY        ? 0
                   : o->loss == SATU_LOSS_CATEGORICAL_CROSS_ENTROPY ? 1
                                                                    : 2;
  satu_flat_writer w = {.err = edit->writer.err};
  const satu_ref rates = SATU_WRITE_TABLE(&w, adam ? "4444" : "4", SATU_NO_TABLE,
                                          {0, satu_float_bits(o->learning_rate)}, {1, satu_float_bits(o->beta1)},
                                          {2, satu_float_bits(o->beta2)}, {3, satu_float_bits(o->epsilon)});
  const satu_ref no_options = satu_write_table(&w, "", SATU_NO_TABLE, NULL, 0);
  const satu_ref operators = satu_write_vector(&w, trainer->training.listed, trainer->training.listed_count, 4, 4);
  const satu_ref root = SATU_WRITE_TABLE(
      &w, "411o11o441o", SATU_NO_TABLE, {SATU_SETTING_OPTIMIZER, adam}, {SATU_SETTING_OPTIMIZER_TAG, adam + 1},
      {SATU_SETTING_OPTIMIZER_OPTIONS, rates}, {SATU_SETTING_LOSS, loss}, {SATU_SETTING_LOSS_TAG, loss + 1},
      {SATU_SETTING_LOSS_OPTIONS, no_options}, {SATU_SETTING_BATCH_SIZE, o->batch_size},
      {SATU_SETTING_REDUCTION, o->reduction == SATU_REDUCTION_SUM}, {SATU_SETTING_OPERATORS, operators});
  const satu_piece bytes = satu_write_root(&w, root, SATU_SETTINGS_IDENTIFIER);
  satu_edit_set_metadata(edit, SATU_SETTINGS_NAME, satu_edit_add_buffer(edit, bytes.data, bytes.size));
  satu_allocation_free(&w.block);
  return w.status;
}

satu_status satu_trainer_describe_input(satu_trainer *trainer, size_t index, const satu_image_options *options,
                                        satu_error *err) {
  SATU_TRY(satu_trainer_check_tensors(trainer, err));
  const size_t count = satu_trainer_input_count(trainer);
  if (index >= count)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "there is no input %zu: the model has %zu", index, count);
  satu_image_options settled;
  satu_image_shape shape;
  satu_normalised how;
  satu_tensor sample = *satu_trainer_input(trainer, index);
  sample.operand.dim[0] = 1;
  SATU_TRY(satu_copy_options(&settled, sizeof settled, options, err));
  settled.size = sizeof settled;
  SATU_TRY(satu_image_settle(&sample, &settled, &shape, &how, err));
  settled.metadata = NULL;
  satu_piece trial; // What cannot be recorded fails now, and not once training is done.
  SATU_TRY(
      satu_describe_picture_input((satu_piece){trainer->file.data, trainer->file.size}, index, &settled, &trial, err));
  satu_free((void *)trial.data);
  if (!trainer->pictures) trainer->pictures = SATU_TAKE(&trainer->model->module.region, satu_image_options, count);
  if (!trainer->pictures) return satu_no_memory(err);
  trainer->pictures[index] = settled;
  return SATU_OK;
}

static satu_status trained_describe_inputs(const satu_trainer *trainer, satu_piece *file, satu_error *err) {
  for (size_t i = 0; trainer->pictures && i < satu_trainer_input_count(trainer); i++) {
    if (trainer->pictures[i].size == 0) continue;
    satu_piece described;
    SATU_TRY(satu_describe_picture_input(*file, i, &trainer->pictures[i], &described, err));
    satu_free((void *)file->data);
    *file = described;
  }
  return SATU_OK;
}

static satu_file_kind trained_choose_form(const satu_trainer *trainer, const char *path) {
  if (!trainer->model->source->package || !path || !*path) return SATU_FILE_MODEL;
  if (satu_is_folder(path) || satu_name_ends_in(path, "/")) return SATU_FILE_FOLDER;
  const satu_file_kind there = satu_kind_of_file(path);
  if (there == SATU_FILE_ZIP || satu_name_ends_in(path, ".zip")) return SATU_FILE_ZIP;
  if (there == SATU_FILE_MODEL || satu_name_ends_in(path, ".tflite") || satu_name_ends_in(path, ".circle"))
    return SATU_FILE_MODEL;
  return trainer->package_folder ? SATU_FILE_FOLDER : SATU_FILE_ZIP;
}

static satu_status trained_read_flags(const satu_trainer *trainer, const char *path, unsigned flags,
                                      satu_file_kind *form, satu_error *err) {
  if (flags & ~(unsigned)(SATU_EXPORT_SETTINGS | SATU_EXPORT_MODEL_ONLY))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "unknown flags %#x", flags);
  *form = flags & SATU_EXPORT_MODEL_ONLY ? SATU_FILE_MODEL : trained_choose_form(trainer, path);
  return flags & SATU_EXPORT_SETTINGS ? trained_check_storable(trainer, err) : SATU_OK;
}

satu_status satu_trainer_check_export(const satu_trainer *trainer, const char *path, unsigned flags,
                                      satu_file_kind *kind, const char **member, satu_error *err) {
  SATU_TRY(satu_trainer_expect_prepared(trainer, err));
  SATU_TRY(trained_read_flags(trainer, path, flags, kind, err));
  *member = *kind == SATU_FILE_MODEL ? NULL : trainer->model->source->package->models[0].path;
  return *kind == SATU_FILE_MODEL ? satu_check_replaceable(path, SATU_FILE_MODEL, err)
                                  : satu_write_package(trainer, (satu_piece){0}, path, *kind, err);
}

satu_status satu_trainer_export(satu_trainer *trainer, const char *path, unsigned flags, satu_error *err) {
  SATU_TRY(satu_trainer_check_tensors(trainer, err));
  SATU_TRY(satu_trainer_expect_finite(trainer, err));
  satu_file_kind form;
  SATU_TRY(trained_read_flags(trainer, path, flags, &form, err));
  satu_model_edit edit;
  satu_piece file = {0};
  satu_status status = satu_edit_open(&edit, trainer->file.data, trainer->file.size, err);
  if (status == SATU_OK) status = trained_store_weights(trainer, &edit);
  if (status == SATU_OK && (flags & SATU_EXPORT_SETTINGS)) status = trained_store_settings(trainer, &edit);
  if (status == SATU_OK) status = satu_edit_finish(&edit, &file);
  if (status == SATU_OK) status = trained_describe_inputs(trainer, &file, err);
  if (status == SATU_OK)
    status = form == SATU_FILE_MODEL ? satu_replace_file(path, &file, 1, err)
                                     : satu_write_package(trainer, file, path, form, err);
  satu_free((void *)file.data);
  satu_edit_close(&edit);
  return status;
}
