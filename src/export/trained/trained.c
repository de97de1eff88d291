// Writes a model with its trained weights.
#include "base/options.h"
#include "export/trained/describe_input.h"
#include "export/trained/package_writer.h"
#include "export/trained/store_weights.h"
#include "image/image.h"
#include "os/path.h"
#include "train/settings.h"
#include "train/trainer.h"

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
  if (satu_is_folder(path) || !*satu_last_name(path)) return SATU_FILE_FOLDER;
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
  if (status == SATU_OK) status = satu_store_weights(trainer, &edit);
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
