// onert's training calls, on satu's trainer.
#include <limits.h>
#include <math.h>

#include "session.h"

static satu_status train_open(nnfw_session *session, const satu_model_options *options, void *trainer) {
  return satu_trainer_open_outline(session->outline, options, (satu_trainer **)trainer, &session->error);
}

// ---- Settings ----

static int32_t train_count_last_operators(const satu_train_options *stored, size_t total) {
  if (!stored->operators) return NNFW_TRAIN_TRAINABLE_ALL;
  size_t count = 0;
  int64_t first = (int64_t)total;
  for (size_t i = 0; i < stored->operator_count; i++) {
    size_t earlier = 0;
    while (stored->operators[earlier] != stored->operators[i]) earlier++;
    count += earlier == i;
    if (stored->operators[i] < first) first = stored->operators[i];
  }
  if (first + (int64_t)count != (int64_t)total) return NNFW_TRAIN_TRAINABLE_INCORRECT_STATE;
  return count == total ? NNFW_TRAIN_TRAINABLE_ALL : (int32_t)count;
}

static nnfw_train_info train_stored_info(const satu_trainer *trainer) {
  const satu_train_options *stored = satu_trainer_stored_options(trainer);
  if (!stored) return (nnfw_train_info){0};
  return (nnfw_train_info){
      .learning_rate = stored->learning_rate,
      .batch_size = (uint32_t)stored->batch_size,
      .loss_info.loss = stored->loss == SATU_LOSS_MEAN_SQUARED_ERROR          ? NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR
                        : stored->loss == SATU_LOSS_CATEGORICAL_CROSS_ENTROPY ? NNFW_TRAIN_LOSS_CATEGORICAL_CROSSENTROPY
                                                                              : NNFW_TRAIN_LOSS_UNDEFINED,
      .loss_info.reduction_type = stored->reduction == SATU_REDUCTION_SUM
                                      ? NNFW_TRAIN_LOSS_REDUCTION_SUM
                                      : NNFW_TRAIN_LOSS_REDUCTION_SUM_OVER_BATCH_SIZE,
      .opt = stored->optimizer == SATU_OPTIMIZER_SGD ? NNFW_TRAIN_OPTIMIZER_SGD : NNFW_TRAIN_OPTIMIZER_ADAM,
      .num_of_trainable_ops = train_count_last_operators(stored, satu_trainer_operator_count(trainer)),
  };
}

// What the file says, read through a trainer that is not kept: backends and custom operators may yet be named.
static NNFW_STATUS train_read_file(nnfw_session *session, nnfw_train_info *stored, size_t *operator_count) {
  satu_trainer *trainer;
  ONERT_TRY(onert_check(session, train_open(session, NULL, (void *)&trainer)));
  *stored = train_stored_info(trainer);
  *operator_count = satu_trainer_operator_count(trainer);
  satu_trainer_close(trainer);
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_train_get_traininfo(nnfw_session *session, nnfw_train_info *info) {
  ONERT_ENTER(session, ONERT_HAS_MODEL);
  ONERT_REQUIRE_POINTER(info, session);
  size_t operator_count;
  *info = session->train_info;
  if (!session->train_info_given) ONERT_TRY(train_read_file(session, info, &operator_count));
  if (info->num_of_trainable_ops != NNFW_TRAIN_TRAINABLE_INCORRECT_STATE) return NNFW_STATUS_NO_ERROR;
  onert_report(session, "the file's trainable operators are not its last ones, so no count stands for them");
  return NNFW_STATUS_INVALID_STATE;
}

static NNFW_STATUS train_check_choices(nnfw_session *session, const nnfw_train_info *info) {
  const int loss = (int)info->loss_info.loss, reduction = (int)info->loss_info.reduction_type, opt = (int)info->opt;
  ONERT_REQUIRE(loss == 1 || loss == 2, session,
                "the loss must be 1 (mean squared error) or 2 (categorical cross-entropy), not %d", loss);
  ONERT_REQUIRE(reduction == 1 || reduction == 2, session,
                "the loss reduction must be 1 (sum over batch size) or 2 (sum), not %d", reduction);
  ONERT_REQUIRE(opt == 1 || opt == 2, session, "the optimizer must be 1 (SGD) or 2 (Adam), not %d", opt);
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_train_set_traininfo(nnfw_session *session, const nnfw_train_info *info) {
  ONERT_ENTER(session, ONERT_LOADED);
  ONERT_REQUIRE_POINTER(info, session);
  ONERT_TRY(train_check_choices(session, info));
  nnfw_train_info stored;
  size_t total;
  ONERT_TRY(train_read_file(session, &stored, &total));
  const int32_t count = info->num_of_trainable_ops;
  ONERT_REQUIRE(count >= NNFW_TRAIN_TRAINABLE_ALL && count <= (int64_t)total, session,
                "num_of_trainable_ops must be -1 to %zu, not %d", total, count);
  session->train_info = *info;
  if (count == (int64_t)total) session->train_info.num_of_trainable_ops = NNFW_TRAIN_TRAINABLE_ALL;
  session->train_info_given = true;
  return NNFW_STATUS_NO_ERROR;
}

// ---- Preparing ----

// Passes on what nnfw_set_input_tensorinfo has said of all dimensions but the batch.
static NNFW_STATUS train_shape_inputs(nnfw_session *session, satu_trainer *trainer) {
  const onert_side *inputs = &session->entries->inputs;
  for (size_t i = 0; i < inputs->count; i++) {
    const onert_port *port = &inputs->ports[i];
    int64_t dims[SATU_MAX_RANK] = {1};
    bool settled = port->rank > 0;
    for (int axis = 1; axis < port->rank; axis++) {
      dims[axis] = port->dims[axis];
      settled &= dims[axis] >= 0;
    }
    if (settled)
      ONERT_TRY(onert_check(session, satu_trainer_shape_input(trainer, i, port->rank, dims, &session->error)));
  }
  return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS train_prepare(nnfw_session *session, satu_trainer *trainer) {
  const satu_train_options *stored = satu_trainer_stored_options(trainer);
  ONERT_REQUIRE(session->train_info_given || stored, session,
                "the file has no training settings: give them with nnfw_train_set_traininfo");
  const nnfw_train_info info = session->train_info_given ? session->train_info : train_stored_info(trainer);
  ONERT_TRY(train_check_choices(session, &info));
  ONERT_REQUIRE(info.learning_rate > 0 && isfinite(info.learning_rate), session,
                "the learning rate must be positive, not %g", (double)info.learning_rate);
  ONERT_REQUIRE(info.batch_size > 0 && info.batch_size <= INT_MAX, session, "the batch size cannot be %u",
                info.batch_size);
  satu_train_options options = {
      .size = sizeof options,
      .batch_size = (int)info.batch_size,
      .loss = info.loss_info.loss == NNFW_TRAIN_LOSS_MEAN_SQUARED_ERROR ? SATU_LOSS_MEAN_SQUARED_ERROR
                                                                        : SATU_LOSS_CATEGORICAL_CROSS_ENTROPY,
      .reduction =
          info.loss_info.reduction_type == NNFW_TRAIN_LOSS_REDUCTION_SUM ? SATU_REDUCTION_SUM : SATU_REDUCTION_MEAN,
      .optimizer = info.opt == NNFW_TRAIN_OPTIMIZER_SGD ? SATU_OPTIMIZER_SGD : SATU_OPTIMIZER_ADAM,
      .learning_rate = info.learning_rate,
  };
  ONERT_TRY(onert_threads(session, &options.threads));
  ONERT_TRY(train_shape_inputs(session, trainer));

  const size_t total = satu_trainer_operator_count(trainer);
  int32_t *all = calloc(total + 1, sizeof *all);
  ONERT_REQUIRE_MEMORY(all, session);
  for (size_t i = 0; i < total; i++) all[i] = (int32_t)i;
  if (info.num_of_trainable_ops == NNFW_TRAIN_TRAINABLE_INCORRECT_STATE && stored) {
    options.operators = stored->operators;
    options.operator_count = stored->operator_count;
  } else {
    options.operator_count = info.num_of_trainable_ops < 0 ? total : (size_t)info.num_of_trainable_ops;
    options.operators = all + total - options.operator_count;
  }
  const satu_status status = satu_trainer_prepare(trainer, &options, &session->error);
  free(all);
  return onert_check(session, status);
}

static void train_connect(onert_port *port, satu_tensor *tensor) {
  port->stored = port->live = tensor;
  onert_take_shape(port, tensor);
}

NNFW_STATUS nnfw_train_prepare(nnfw_session *session) {
  ONERT_ENTER(session, ONERT_LOADED);
  satu_trainer *trainer;
  ONERT_TRY(onert_open_model(session, train_open, (void *)&trainer));
  const NNFW_STATUS status = train_prepare(session, trainer);
  if (status != NNFW_STATUS_NO_ERROR) {
    satu_trainer_close(trainer);
    return status;
  }
  onert_entry *entry = session->entry = session->entries;
  for (size_t i = 0; i < entry->inputs.count; i++)
    train_connect(&entry->inputs.ports[i], satu_trainer_input(trainer, i));
  for (size_t i = 0; i < entry->outputs.count; i++) {
    train_connect(&entry->outputs.ports[i], satu_trainer_output(trainer, i));
    train_connect(&entry->inputs.ports[entry->inputs.count++], satu_trainer_target(trainer, i));
  }
  session->trainer = trainer;
  session->state = ONERT_TRAINING;
  return NNFW_STATUS_NO_ERROR;
}

// ---- Steps ----

// The model's own inputs, or the expected values that follow them.
static onert_side train_side(const nnfw_session *session, bool expected) {
  const onert_entry *entry = session->entry;
  const size_t own = entry->inputs.count - entry->outputs.count;
  return expected ? (onert_side){entry->inputs.ports + own, entry->outputs.count}
                  : (onert_side){entry->inputs.ports, own};
}

NNFW_STATUS nnfw_train_input_tensorinfo(nnfw_session *session, uint32_t index, nnfw_tensorinfo *info) {
  ONERT_ENTER(session, ONERT_CAN_TRAIN);
  const onert_side side = train_side(session, false);
  return onert_describe_port(session, &side, index, info);
}

NNFW_STATUS nnfw_train_expected_tensorinfo(nnfw_session *session, uint32_t index, nnfw_tensorinfo *info) {
  ONERT_ENTER(session, ONERT_CAN_TRAIN);
  const onert_side side = train_side(session, true);
  return onert_describe_port(session, &side, index, info);
}

// As a double, which cannot overflow. NaN for a description that makes no sense.
static double train_described_bytes(const nnfw_tensorinfo *info) {
  static const int sizes[] = {4, 4, 1, 1, 1, 8, 1, 2};
  if ((unsigned)info->dtype >= sizeof sizes / sizeof *sizes || info->rank < 0 || info->rank > NNFW_MAX_RANK) return NAN;
  double bytes = sizes[info->dtype];
  for (int i = 0; i < info->rank; i++) bytes *= info->dims[i] < 0 ? NAN : (double)info->dims[i];
  return bytes;
}

static NNFW_STATUS train_set_data(nnfw_session *session, bool expected, uint32_t index, const void *data,
                                  const nnfw_tensorinfo *info) {
  ONERT_REQUIRE_POINTER(data, session);
  ONERT_TRY(onert_check_state(session, ONERT_CAN_TRAIN));
  const onert_side side = train_side(session, expected);
  onert_port *port;
  ONERT_TRY(onert_find_port(session, &side, index, &port));
  const size_t bytes = onert_caller_bytes(port);
  ONERT_REQUIRE(!info || train_described_bytes(info) == (double)bytes, session,
                "a batch has %zu bytes, but `info` describes %.0f", bytes, train_described_bytes(info));
  return onert_set_buffer(session, &side, index, (void *)data, bytes);
}

NNFW_STATUS nnfw_train_set_input(nnfw_session *session, uint32_t index, const void *input,
                                 const nnfw_tensorinfo *info) {
  ONERT_ENTER(session, ONERT_ANY);
  return train_set_data(session, false, index, input, info);
}

NNFW_STATUS nnfw_train_set_expected(nnfw_session *session, uint32_t index, const void *expected,
                                    const nnfw_tensorinfo *info) {
  ONERT_ENTER(session, ONERT_ANY);
  return train_set_data(session, true, index, expected, info);
}

NNFW_STATUS nnfw_train_set_output(nnfw_session *session, uint32_t index, NNFW_TYPE type, void *buffer, size_t length) {
  ONERT_ENTER(session, ONERT_CAN_TRAIN);
  return onert_set_buffer(session, &session->entry->outputs, index, buffer, length);
}

NNFW_STATUS nnfw_train(nnfw_session *session, bool update_weights) {
  ONERT_ENTER(session, ONERT_CAN_TRAIN);
  const onert_side inputs = session->entry->inputs, outputs = session->entry->outputs;
  const size_t own = inputs.count - outputs.count;
  for (size_t i = 0; i < inputs.count; i++) {
    ONERT_REQUIRE(inputs.ports[i].buffer, session, "%s %zu is not set", i < own ? "input" : "expected value",
                  i < own ? i : i - own);
    ONERT_TRY(onert_copy_in(session, &inputs.ports[i]));
  }
  for (size_t i = 0; i < outputs.count; i++) {
    const onert_port *port = &outputs.ports[i];
    ONERT_REQUIRE(!port->buffer || port->length >= onert_caller_bytes(port), session,
                  "output %zu needs %zu bytes, but its buffer has %zu", i, onert_caller_bytes(port), port->length);
  }
  ONERT_TRY(onert_check(
      session, (update_weights ? satu_trainer_step : satu_trainer_evaluate)(session->trainer, 0, &session->error)));
  session->state = ONERT_TRAINED;
  for (size_t i = 0; i < outputs.count; i++)
    if (outputs.ports[i].buffer) ONERT_TRY(onert_copy_out(session, &outputs.ports[i]));
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_train_get_loss(nnfw_session *session, uint32_t index, float *loss) {
  ONERT_ENTER(session, ONERT_ANY);
  ONERT_REQUIRE_POINTER(loss, session);
  ONERT_TRY(onert_check_state(session, ONERT_TRAINED));
  onert_port *port;
  ONERT_TRY(onert_find_port(session, &session->entry->outputs, index, &port));
  *loss = satu_trainer_loss(session->trainer, index);
  return NNFW_STATUS_NO_ERROR;
}

// ---- Files ----

static NNFW_STATUS train_check_path(nnfw_session *session, unsigned states, const char *path) {
  ONERT_REQUIRE_POINTER(path, session);
  return onert_check_state(session, states);
}

NNFW_STATUS nnfw_train_export_circle(nnfw_session *session, const char *path) {
  ONERT_ENTER(session, ONERT_ANY);
  ONERT_TRY(train_check_path(session, ONERT_TRAINED, path));
  return onert_check(session, satu_trainer_export(session->trainer, path, SATU_EXPORT_MODEL_ONLY, &session->error));
}

NNFW_STATUS nnfw_train_export_circleplus(nnfw_session *session, const char *path) {
  ONERT_ENTER(session, ONERT_ANY);
  ONERT_TRY(train_check_path(session, ONERT_CAN_TRAIN, path));
  return onert_check(session, satu_trainer_export(session->trainer, path, SATU_EXPORT_MODEL_ONLY | SATU_EXPORT_SETTINGS,
                                                  &session->error));
}

NNFW_STATUS nnfw_train_export_checkpoint(nnfw_session *session, const char *path) {
  ONERT_ENTER(session, ONERT_ANY);
  ONERT_TRY(train_check_path(session, ONERT_TRAINED, path));
  return onert_check(session, satu_trainer_save(session->trainer, path, &session->error));
}

NNFW_STATUS nnfw_train_import_checkpoint(nnfw_session *session, const char *path) {
  ONERT_ENTER(session, ONERT_ANY);
  ONERT_TRY(train_check_path(session, ONERT_CAN_TRAIN, path));
  return onert_check(session, satu_trainer_restore(session->trainer, path, &session->error));
}
