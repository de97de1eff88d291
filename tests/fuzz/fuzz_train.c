// What a trainer reads. By its first bytes, an input is a checkpoint, CIRCLE_TRAINING metadata, a model to train, or
// else a board's state.
#include <unistd.h>

#include "files/crc32.h"
#include "files/tflite/patch.h"
#include "fuzz.h"
#include "ops/train/learnt.h"
#include "os/file.h"
#include "satu/export.h"
#include "satu/train.h"
#include "train/settings.h"
#include "wire/schema.h"

#define TINY_MODEL FUZZ_SOURCE_FOLDER "/tests/released/training/model.tflite"

enum { CHECKSUM_AT = 12, CHECKED_FROM = 16, MOST_BATCH = 4, MOST_MODEL_BYTES = 16 << 10 };

static satu_error error;
static char path[64];

static satu_status load_zeros(void *trainer, size_t sample, void *const *inputs, void *const *targets,
                              satu_error *err) {
  const size_t batch = (size_t)satu_trainer_options(trainer)->batch_size;
  memset(inputs[0], 0, satu_tensor_bytes(satu_trainer_input(trainer, 0)) / batch);
  memset(targets[0], 0, satu_tensor_bytes(satu_trainer_target(trainer, 0)) / batch);
  return SATU_OK;
}

// The checksum is put right, so that the input gets past it.
static void restore_checkpoint(const uint8_t *data, size_t size) {
  const satu_piece body = {data + CHECKED_FROM, size - CHECKED_FROM};
  const uint32_t checksum = satu_crc32(&body, 1);
  FILE *file = fopen(path, "wb");
  FUZZ_EXPECT(file && fwrite(data, CHECKSUM_AT, 1, file) == 1 && fwrite(&checksum, sizeof checksum, 1, file) == 1);
  FUZZ_EXPECT(fwrite(body.data, 1, body.size, file) == body.size && fclose(file) == 0);
  satu_trainer *trainer;
  const satu_train_options options = {sizeof options, .batch_size = MOST_BATCH};
  FUZZ_EXPECT(satu_trainer_open(TINY_MODEL, NULL, &trainer, NULL) == SATU_OK);
  FUZZ_EXPECT(satu_trainer_prepare(trainer, &options, NULL) == SATU_OK);
  if (fuzz_ok(satu_trainer_restore(trainer, path, &error), &error)) {
    const int epochs = (int)satu_trainer_epoch_count(trainer) + 1;
    const satu_fit_options fit = {sizeof fit, .samples = 12, .load = load_zeros, .context = trainer, .epochs = epochs};
    fuzz_ok(satu_trainer_fit(trainer, &fit, &error), &error);
  } else {
    FUZZ_EXPECT(satu_trainer_step_count(trainer) == 0 && satu_trainer_epoch_count(trainer) == 0);
  }
  satu_trainer_close(trainer);
}

// It is tried as it is, and with its last bytes made a footer whose size and checksum are right.
static void import_board_state(const uint8_t *data, size_t size) {
  satu_trainer *trainer;
  const satu_train_options options = {sizeof options, .batch_size = 1};
  FUZZ_EXPECT(satu_trainer_open(TINY_MODEL, NULL, &trainer, NULL) == SATU_OK);
  FUZZ_EXPECT(satu_trainer_prepare(trainer, &options, NULL) == SATU_OK);
  fuzz_ok(satu_trainer_import_state(trainer, data, size, NULL, &error), &error);
  satu_learnt_layout layout;
  uint8_t *sealed = size >= sizeof layout.footer ? satu_allocate(size) : NULL;
  if (sealed) {
    memcpy(&layout.footer, data + size - sizeof layout.footer, sizeof layout.footer);
    layout.footer.bytes = (uint32_t)size;
    satu_learnt_write_footer(&layout, memcpy(sealed, data, size));
    fuzz_ok(satu_trainer_import_state(trainer, sealed, size, NULL, &error), &error);
    satu_free(sealed);
  }
  fuzz_ok(satu_trainer_step(trainer, 0, &error), &error);
  satu_trainer_close(trainer);
}

// A trainer has no limit on memory or time, so it gets only models that run within a session's.
static bool is_small(const uint8_t *data, size_t size) {
  satu_model *model;
  satu_session *session = NULL;
  satu_session_options limits = fuzz_limits;
  limits.memory_limit = MOST_MODEL_BYTES;
  const satu_model_options options = {sizeof options, .backends = "reference"};
  const bool small = satu_model_open_memory(data, size, &options, &model, NULL) == SATU_OK &&
                     satu_session_create(model, &limits, &session, NULL) == SATU_OK &&
                     satu_session_run(session, NULL) == SATU_OK;
  satu_session_destroy(session);
  satu_model_close(model);
  return small;
}

// is_small misses shapes that a file states but a run never has. The trainer sizes a new head by those, and the target
// of an output whose shape depends on data.
static bool states_small_tensors(const uint8_t *data, size_t size) {
  satu_schema schema;
  satu_schema_subgraph graph;
  if (satu_schema_open(&schema, data, size, NULL) != SATU_OK || schema.subgraphs.offsets.count == 0 ||
      satu_schema_read_subgraph(&schema, 0, &graph, NULL) != SATU_OK)
    return true; // Another format, such as ONNX.
  for (size_t i = 0; i < graph.tensors.offsets.count; i++) {
    satu_schema_tensor tensor;
    if (satu_schema_read_tensor(&schema, &graph, i, &tensor, NULL) == SATU_OK &&
        satu_elements(&tensor.operand) > MOST_MODEL_BYTES)
      return false;
  }
  return true;
}

static void step_and_export(satu_trainer *trainer, unsigned flags) {
  fuzz_ok(satu_trainer_step(trainer, 0, &error), &error);
  if (!fuzz_ok(satu_trainer_export(trainer, path, flags, &error), &error)) return;
  satu_trainer *again;
  fuzz_ok(satu_trainer_open(path, NULL, &again, &error), &error);
  satu_trainer_close(again);
}

static void train_model(const uint8_t *data, size_t size) {
  static const char *const labels[] = {"a", "b", "c"};
  satu_trainer *trainer;
  if (!fuzz_ok(satu_trainer_open_memory(data, size, NULL, &trainer, &error), &error)) return;
  const bool modest = states_small_tensors(data, size);
  if (modest && size / 4 % 4 == 0) fuzz_ok(satu_trainer_replace_head(trainer, labels, 3, &error), &error);
  const satu_train_options *stored = satu_trainer_stored_options(trainer);
  satu_train_options options = stored ? *stored : (satu_train_options){sizeof options};
  if (options.batch_size == 0 || options.batch_size > MOST_BATCH) options.batch_size = 1 + (int)(size / 16 % 2);
  if (modest && is_small(data, size) && fuzz_ok(satu_trainer_prepare(trainer, &options, &error), &error))
    step_and_export(trainer, stored || size / 32 % 2 ? SATU_EXPORT_SETTINGS : 0);
  satu_trainer_close(trainer);
}

static void train_with_metadata(const uint8_t *data, size_t size) {
  satu_file tiny;
  satu_model_edit edit;
  satu_piece file;
  FUZZ_EXPECT(satu_read_file(TINY_MODEL, &tiny, NULL) == SATU_OK);
  FUZZ_EXPECT(satu_edit_open(&edit, tiny.data, tiny.size, NULL) == SATU_OK);
  satu_edit_set_metadata(&edit, SATU_SETTINGS_NAME, satu_edit_add_buffer(&edit, data, size));
  FUZZ_EXPECT(satu_edit_finish(&edit, &file) == SATU_OK);
  train_model(file.data, file.size);
  satu_free((void *)file.data);
  satu_edit_close(&edit);
  satu_file_close(&tiny);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  (void)snprintf(path, sizeof path, "%s/satu-fuzz-train-%ld", fuzz_scratch_folder(), (long)getpid());
  if (size >= CHECKED_FROM && memcmp(data, "SATUCKPT", 8) == 0)
    restore_checkpoint(data, size);
  else if (size >= 8 && memcmp(data + 4, SATU_SETTINGS_IDENTIFIER, 4) == 0)
    train_with_metadata(data, size);
  else if (satu_kind_of_bytes(data, size) == SATU_FILE_OTHER)
    import_board_state(data, size);
  else
    train_model(data, size);
  unlink(path);
  return 0;
}
