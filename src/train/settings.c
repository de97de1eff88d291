// A trainer's options: their defaults, their checks, and those that a file stores.
#include "train/settings.h"

#include <math.h>

#include "base/options.h"
#include "train/trainer.h"
#include "wire/schema.h"

satu_status satu_read_stored_options(satu_trainer *trainer, satu_error *err) {
  static const satu_loss losses[] = {SATU_LOSS_SPARSE_CROSS_ENTROPY, SATU_LOSS_CATEGORICAL_CROSS_ENTROPY,
                                     SATU_LOSS_MEAN_SQUARED_ERROR};
  satu_schema schema;
  satu_vector bytes;
  SATU_TRY(satu_schema_open(&schema, trainer->file.data, trainer->file.size, err));
  SATU_TRY(satu_schema_find_metadata(&schema, SATU_SETTINGS_NAME, &bytes, err));
  if (!bytes.data) return SATU_OK;
  satu_reader reader = {.data = bytes.data, .size = bytes.count};
  const satu_table root = satu_root_table(&reader), rates = satu_field_table(root, SATU_SETTING_OPTIMIZER_OPTIONS);
  const satu_vector operators = satu_field_vector(root, SATU_SETTING_OPERATORS, sizeof(int32_t));
  const int optimizer = satu_field_u8(root, SATU_SETTING_OPTIMIZER, 0),
            loss = satu_field_u8(root, SATU_SETTING_LOSS, 0);
  const int reduction = satu_field_u8(root, SATU_SETTING_REDUCTION, 0);
  satu_region *region = &trainer->model->module.region;
  satu_train_options *o = SATU_TAKE(region, satu_train_options, 1);
  int32_t *list = SATU_TAKE(region, int32_t, operators.count + 1);
  if (!o || !list) return satu_no_memory(err);
  for (size_t i = 0; i < operators.count; i++) list[i] = satu_read_i32(operators.data, i);
  *o = (satu_train_options){.size = sizeof *o,
                            .batch_size = satu_field_i32(root, SATU_SETTING_BATCH_SIZE, 0),
                            .loss = losses[loss % 3],
                            .reduction = reduction == 1 ? SATU_REDUCTION_SUM : SATU_REDUCTION_MEAN,
                            .optimizer = optimizer == 1 ? SATU_OPTIMIZER_ADAM : SATU_OPTIMIZER_SGD,
                            .learning_rate = satu_field_f32(rates, 0, 0),
                            .beta1 = satu_field_f32(rates, 1, 0),
                            .beta2 = satu_field_f32(rates, 2, 0),
                            .epsilon = satu_field_f32(rates, 3, 0),
                            .operators = list,
                            .operator_count = operators.count};
  if (reader.broken || bytes.count < 8 || memcmp(bytes.data + 4, SATU_SETTINGS_IDENTIFIER, 4) != 0 || optimizer > 1 ||
      loss > 2 || reduction > 1)
    return satu_fail(err, SATU_INVALID_MODEL, "its " SATU_SETTINGS_NAME " metadata is corrupt");
  trainer->stored_options = o;
  return SATU_OK;
}

#define SETTINGS_REQUIRE(condition, ...)                                         \
  do {                                                                           \
    if (!(condition)) return satu_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__); \
  } while (0)

static satu_status settings_check_fraction(const char *name, float value, satu_error *err) {
  SETTINGS_REQUIRE(value >= 0 && value < 1, "%s is %g, but must be at least 0 and below 1", name, (double)value);
  return SATU_OK;
}

satu_status satu_check_learning_rate(float rate, satu_error *err) {
  SETTINGS_REQUIRE(rate >= 0 && isfinite(rate), "the learning rate is %g, but must be a positive number", (double)rate);
  return SATU_OK;
}

satu_status satu_settle_options(const satu_train_options *given, size_t operator_count, satu_train_options *o,
                                satu_error *err) {
  SATU_TRY(satu_copy_options(o, sizeof *o, given, err));
  o->size = sizeof *o;
  if (o->batch_size == 0) o->batch_size = 32;
  if (o->threads == 0) o->threads = 1;
  if (o->learning_rate == 0) o->learning_rate = o->optimizer == SATU_OPTIMIZER_SGD ? 0.01F : 0.001F;
  if (o->beta1 == 0) o->beta1 = 0.9F;
  if (o->beta2 == 0) o->beta2 = 0.999F;
  if (o->epsilon == 0) o->epsilon = 1e-7F;
  SETTINGS_REQUIRE(o->batch_size > 0, "the batch size is %d, but must be positive", o->batch_size);
  SETTINGS_REQUIRE(o->last_layers >= 0, "the count of trainable layers is %d, but must be positive", o->last_layers);
  SETTINGS_REQUIRE((unsigned)o->loss <= SATU_LOSS_SPARSE_CROSS_ENTROPY, "there is no loss %d", (int)o->loss);
  SETTINGS_REQUIRE((unsigned)o->reduction <= SATU_REDUCTION_SUM, "there is no reduction %d", (int)o->reduction);
  SETTINGS_REQUIRE((unsigned)o->optimizer <= SATU_OPTIMIZER_NONE, "there is no optimizer %d", (int)o->optimizer);
  SETTINGS_REQUIRE(o->momentum == 0 || o->optimizer == SATU_OPTIMIZER_SGD, "momentum is only for SGD");
  SETTINGS_REQUIRE(o->epsilon > 0 && isfinite(o->epsilon), "epsilon is %g, but must be positive", (double)o->epsilon);
  for (size_t i = 0; o->operators && i < o->operator_count; i++)
    SETTINGS_REQUIRE(o->operators[i] >= 0 && (size_t)o->operators[i] < operator_count,
                     "operator %d is to learn, but the model has only %zu", o->operators[i], operator_count);
  SATU_TRY(satu_check_learning_rate(o->learning_rate, err));
  SATU_TRY(settings_check_fraction("momentum", o->momentum, err));
  SATU_TRY(settings_check_fraction("beta1", o->beta1, err));
  return settings_check_fraction("beta2", o->beta2, err);
}
