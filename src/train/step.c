// Single steps, and the tensors that they read and write.
#include "satu/inspect.h"
#include "train/trainer.h"

static satu_status step_list_ports(satu_trainer *trainer, bool outputs, satu_tensor ***list, satu_error *err) {
  satu_session *session = trainer->training.session;
  const size_t count = outputs ? satu_session_output_count(session) : satu_session_input_count(session);
  *list = SATU_TAKE(&trainer->model->module.region, satu_tensor *, count);
  if (!*list) return satu_no_memory(err);
  for (size_t i = 0; i < count; i++)
    (*list)[i] = outputs ? satu_session_output(session, i) : satu_session_input(session, i);
  return SATU_OK;
}

static satu_status step_share(satu_tensor *tensor, satu_tensor *owner, satu_error *err) {
  return satu_tensor_bind(tensor, satu_tensor_data(owner), satu_tensor_bytes(owner), err);
}

// An output whose shape is known only in a run is given its memory now, so that other entries can share that.
static satu_status step_shape_outputs(satu_session *session, satu_error *err) {
  for (size_t i = 0; i < satu_session_output_count(session); i++) {
    satu_tensor *output = satu_session_output(session, i);
    if (!output->shaped) SATU_TRY(satu_tensor_clear(output, &output->operand, err));
  }
  return SATU_OK;
}

void satu_trainer_point_at_row(satu_trainer *trainer, size_t row) {
  const satu_training *t = &trainer->training;
  for (int i = 0; i < t->input_count + t->output_count; i++) {
    const satu_tensor *batch = t->inputs[i];
    t->sample_rows[i] = (satu_tensor){.operand = batch->operand,
                                      .data = satu_sample_at(batch, row),
                                      .shaped = true,
                                      .name = batch->name,
                                      .alias = batch->alias};
    t->sample_rows[i].operand.dim[0] = 1;
  }
}

satu_tensor *satu_trainer_sample_input(satu_trainer *trainer, size_t index) {
  return index < satu_trainer_input_count(trainer) ? &trainer->training.sample_rows[index] : NULL;
}

satu_tensor *satu_trainer_sample_target(satu_trainer *trainer, size_t index) {
  const satu_training *t = &trainer->training;
  return index < satu_trainer_output_count(trainer) ? &t->sample_rows[(size_t)t->input_count + index] : NULL;
}

static satu_status step_connect(satu_trainer *trainer, satu_train_entry entry, satu_error *err) {
  satu_training *t = &trainer->training;
  if (entry == SATU_ENTRY_STEP || entry == SATU_ENTRY_FEATURES) SATU_TRY(step_shape_outputs(t->session, err));
  if (entry == SATU_ENTRY_STEP) {
    t->session_bytes = satu_session_arena_bytes(t->session);
    SATU_TRY(step_list_ports(trainer, false, &t->inputs, err));
    t->sample_rows = SATU_TAKE(&trainer->model->module.region, satu_tensor, (size_t)(t->input_count + t->output_count));
    if (!t->sample_rows) return satu_no_memory(err);
    satu_trainer_point_at_row(trainer, 0);
    return step_list_ports(trainer, true, &t->outputs, err);
  }
  const bool from_features = satu_takes_features(entry);
  const size_t features = from_features ? (size_t)t->feature_count : 0;
  for (size_t i = 0; i < satu_session_input_count(t->session); i++) {
    satu_tensor *owner =
        i < features ? t->features[i] : t->inputs[from_features ? i - features + (size_t)t->input_count : i];
    SATU_TRY(step_share(satu_session_input(t->session, i), owner, err));
  }
  if (entry == SATU_ENTRY_FEATURES) return step_list_ports(trainer, true, &t->features, err);
  for (size_t i = 0; i < satu_session_output_count(t->session); i++)
    SATU_TRY(step_share(satu_session_output(t->session, i), t->outputs[i], err));
  return SATU_OK;
}

satu_status satu_trainer_enter(satu_trainer *trainer, satu_train_entry entry, satu_error *err) {
  satu_training *t = &trainer->training;
  SATU_TRY(satu_session_select(t->session, trainer->model->module.entries[entry].name, err));
  if (!t->entered[entry]) SATU_TRY(step_connect(trainer, entry, err));
  t->entered[entry] = true;
  return SATU_OK;
}

// Samples have nothing to do with each other, so recurrent cells start afresh.
static satu_status step_reset_cells(const satu_trainer *trainer, satu_error *err) {
  const satu_training *t = &trainer->training;
  for (int i = 0; i < trainer->model->module.slot_count; i++) {
    if (i >= t->own_slot_count && i < t->first_cell_copy) continue;
    const satu_slot *slot = &trainer->model->module.slots[i];
    satu_tensor *cell = satu_session_state(t->session, (size_t)i);
    if (slot->kind != SATU_SLOT_TENSOR) continue;
    SATU_TRY(slot->initial.data ? satu_tensor_assign(cell, &slot->initial, slot->initial.data, err)
                                : satu_tensor_clear(cell, &slot->initial, err));
  }
  return SATU_OK;
}

satu_status satu_trainer_run(satu_trainer *trainer, satu_train_entry entry, size_t samples, satu_error *err) {
  satu_training *t = &trainer->training;
  SATU_TRY(satu_trainer_enter(trainer, entry, err));
  // The rows that do not count get a gradient of zero, but zero times whatever they hold could be NaN.
  const bool from_features = satu_takes_features(entry);
  for (int i = 0; i < (from_features ? t->feature_count : t->input_count); i++) {
    satu_tensor *input = from_features ? t->features[i] : t->inputs[i];
    for (size_t row = samples; row < (size_t)t->options.batch_size; row++)
      memcpy(satu_sample_at(input, row), input->data, satu_sample_bytes(input));
  }
  satu_tensor **scalars = t->inputs + t->input_count + t->output_count;
  *(int32_t *)scalars[0]->data = (int32_t)samples;
  *(float *)scalars[1]->data = t->options.learning_rate;
  SATU_TRY(step_reset_cells(trainer, err));
  SATU_TRY(satu_session_run(t->session, err));
  trainer->progress.steps += satu_entry_learns(entry);
  return SATU_OK;
}

static bool step_is_finite(const void *data, size_t bytes) {
  const uint32_t *words = data;
  uint32_t carries = 0; // Only an exponent of all ones carries into the top bit.
  for (size_t i = 0; i < bytes / sizeof *words; i++) carries |= (words[i] & 0x7f800000) + 0x00800000;
  return carries >> 31 == 0;
}

satu_status satu_trainer_check_sample(const satu_trainer *trainer, size_t row, size_t number, satu_error *err) {
  const satu_training *t = &trainer->training;
  for (int i = 0; i < t->input_count + t->output_count; i++) {
    const satu_tensor *tensor = t->inputs[i];
    if (tensor->operand.type == SATU_FLOAT32 && !step_is_finite(satu_sample_at(tensor, row), satu_sample_bytes(tensor)))
      return satu_fail(err, SATU_BAD_DATA, "sample %zu has a NaN or an infinity in %s %d, so the loss would be NaN",
                       number, i < t->input_count ? "input" : "target", i < t->input_count ? i : i - t->input_count);
  }
  return SATU_OK;
}

satu_status satu_trainer_expect_finite(satu_trainer *trainer, satu_error *err) {
  const satu_training *t = &trainer->training;
  SATU_TRY(satu_trainer_expect_prepared(trainer, err));
  for (int w = 0; w < t->weight_count; w++)
    for (int i = 0; i <= t->moment_count; i++) {
      const satu_tensor *tensor = satu_session_state(t->session, (size_t)t->weights[w].slot + (size_t)i);
      if (!step_is_finite(tensor->data, satu_tensor_bytes(tensor)))
        return satu_fail(err, SATU_BAD_DATA,
                         "training has diverged to NaN or infinity in \"%.200s\"; try a lower learning rate",
                         satu_tensor_name(tensor));
    }
  return SATU_OK;
}

// Callers hold these handles, and could have resized or bound them.
satu_status satu_trainer_check_tensors(satu_trainer *trainer, satu_error *err) {
  const satu_training *t = &trainer->training;
  const satu_module *module = &trainer->model->module;
  SATU_TRY(satu_trainer_expect_prepared(trainer, err));
  const satu_graph *graph = &module->graphs[module->entries[SATU_ENTRY_STEP].graph];
  bool intact = true;
  for (int i = 0; i < graph->input_count; i++)
    intact &=
        !t->inputs[i]->bound && satu_same_shape(&t->inputs[i]->operand, &graph->values[graph->inputs[i].value].operand);
  for (int i = 0; i < graph->output_count; i++) intact &= !t->outputs[i]->bound;
  for (int i = 0; i < t->weight_count; i++)
    intact &=
        satu_same_shape(&satu_trainer_weight(trainer, (size_t)i)->operand, &module->slots[t->weights[i].slot].initial);
  return intact ? SATU_OK : satu_fail(err, SATU_INVALID_ARGUMENT, "a tensor of the trainer has been resized or bound");
}

// Copies the inputs' rows from `first` on to the spare rows, or back.
static void step_keep_rows(const satu_training *t, size_t first, bool back) {
  uint8_t *spare = t->spare_rows;
  for (int i = 0; i < t->input_count; i++) {
    uint8_t *rows = satu_sample_at(t->inputs[i], first);
    const size_t bytes = ((size_t)t->options.batch_size - first) * satu_sample_bytes(t->inputs[i]);
    memcpy(back ? rows : spare, back ? spare : rows, bytes);
    spare += bytes;
  }
}

static satu_status step_take(satu_trainer *trainer, satu_train_entry entry, size_t samples, satu_error *err) {
  SATU_TRY(satu_trainer_check_tensors(trainer, err));
  const size_t batch = (size_t)trainer->training.options.batch_size;
  if (samples > batch)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "a batch holds %zu samples, not %zu", batch, samples);
  if (samples == 0) samples = batch;
  for (size_t row = 0; row < samples; row++) SATU_TRY(satu_trainer_check_sample(trainer, row, row, err));
  step_keep_rows(&trainer->training, samples, false);
  const satu_status status = satu_trainer_run(trainer, entry, samples, err);
  step_keep_rows(&trainer->training, samples, true);
  return status;
}

satu_status satu_trainer_step(satu_trainer *trainer, size_t samples, satu_error *err) {
  return step_take(trainer, SATU_ENTRY_STEP, samples, err);
}

satu_status satu_trainer_evaluate(satu_trainer *trainer, size_t samples, satu_error *err) {
  return step_take(trainer, SATU_ENTRY_EVALUATE, samples, err);
}

size_t satu_trainer_input_count(const satu_trainer *trainer) { return (size_t)trainer->training.input_count; }
size_t satu_trainer_output_count(const satu_trainer *trainer) { return (size_t)trainer->training.output_count; }
size_t satu_trainer_weight_count(const satu_trainer *trainer) { return (size_t)trainer->training.weight_count; }
uint64_t satu_trainer_step_count(const satu_trainer *trainer) { return trainer->progress.steps; }

satu_tensor *satu_trainer_input(satu_trainer *trainer, size_t index) {
  return index < satu_trainer_input_count(trainer) ? trainer->training.inputs[index] : NULL;
}

satu_tensor *satu_trainer_target(satu_trainer *trainer, size_t index) {
  const satu_training *t = &trainer->training;
  return index < (size_t)t->output_count ? t->inputs[(size_t)t->input_count + index] : NULL;
}

satu_tensor *satu_trainer_output(satu_trainer *trainer, size_t index) {
  return index < satu_trainer_output_count(trainer) ? trainer->training.outputs[index] : NULL;
}

satu_tensor *satu_trainer_weight(satu_trainer *trainer, size_t index) {
  const satu_training *t = &trainer->training;
  return index < (size_t)t->weight_count ? satu_session_state(t->session, (size_t)t->weights[index].slot) : NULL;
}

satu_tensor *satu_trainer_gradient(satu_trainer *trainer, size_t index) {
  const satu_training *t = &trainer->training;
  const bool kept = index < (size_t)t->weight_count && t->options.optimizer == SATU_OPTIMIZER_NONE;
  return kept ? t->outputs[2 * (size_t)t->output_count + index] : NULL;
}

static float step_figure(const satu_trainer *trainer, size_t output, size_t which) {
  const size_t count = satu_trainer_output_count(trainer);
  return output < count ? satu_read_f32(trainer->training.outputs[count + output]->data, which) : 0;
}

float satu_trainer_loss(const satu_trainer *trainer, size_t output) { return step_figure(trainer, output, 0); }
float satu_trainer_accuracy(const satu_trainer *trainer, size_t output) { return step_figure(trainer, output, 1); }

satu_status satu_trainer_set_learning_rate(satu_trainer *trainer, float rate, satu_error *err) {
  SATU_TRY(satu_trainer_expect_prepared(trainer, err));
  SATU_TRY(satu_check_learning_rate(rate, err));
  trainer->training.options.learning_rate = rate;
  return SATU_OK;
}

size_t satu_trainer_memory(const satu_trainer *trainer, satu_memory_use use) {
  const satu_training *t = &trainer->training;
  if (!t->session || (unsigned)use > SATU_MEMORY_TENSORS) return 0;
  const satu_module *module = &trainer->model->module;
  size_t bytes[] = {0, 0, 0, t->session_bytes};
  for (int i = 0; i < t->weight_count; i++)
    bytes[SATU_MEMORY_WEIGHTS] += satu_bytes(&module->slots[t->weights[i].slot].initial);
  bytes[SATU_MEMORY_OPTIMIZER] = bytes[SATU_MEMORY_WEIGHTS] * (size_t)t->moment_count;
  bytes[SATU_MEMORY_TENSORS] -= bytes[SATU_MEMORY_WEIGHTS] + bytes[SATU_MEMORY_OPTIMIZER];
  const satu_graph *forward = &module->graphs[0];
  for (const satu_value *value = forward->values; value < forward->values + forward->value_count; value++)
    if (satu_value_constant(value) && value->readers > 0) bytes[SATU_MEMORY_WEIGHTS] += satu_bytes(&value->operand);
  bytes[SATU_MEMORY_TOTAL] = bytes[SATU_MEMORY_WEIGHTS] + bytes[SATU_MEMORY_OPTIMIZER] + bytes[SATU_MEMORY_TENSORS];
  return bytes[use];
}
