// Quantizing on the device, by one call or as runs go by.
#include <stdatomic.h>
#include <unistd.h>

#include "session.h"

#define QUANTIZE_REQUIRE(condition, session, ...)                                           \
  do {                                                                                      \
    if (!(condition)) return onert_report(session, __VA_ARGS__), NNFW_STATUS_INVALID_STATE; \
  } while (0)

static atomic_int quantize_after_runs; // As in onert, one for the process. 0 for never.

NNFW_STATUS nnfw_set_quantization_type(nnfw_session *session, NNFW_QUANTIZE_TYPE type) {
  ONERT_ENTER(session, ONERT_IDLE);
  QUANTIZE_REQUIRE(type >= NNFW_QUANTIZE_TYPE_U8_ASYM && type <= NNFW_QUANTIZE_TYPE_WO_I16_SYM, session,
                   "there is no quantization type %d", (int)type);
  session->quantize_type = type;
  return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS quantize_set_path(nnfw_session *session, char **kept, const char *path) {
  ONERT_REQUIRE_POINTER(path, session);
  char *copy = strdup(path);
  ONERT_REQUIRE_MEMORY(copy, session);
  free(*kept);
  *kept = copy;
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_set_quantized_model_path(nnfw_session *session, const char *path) {
  ONERT_ENTER(session, ONERT_IDLE);
  return quantize_set_path(session, &session->quantized_path, path);
}

NNFW_STATUS nnfw_set_codegen_model_path(nnfw_session *session, const char *path) {
  ONERT_ENTER(session, ONERT_IDLE);
  return quantize_set_path(session, &session->codegen_path, path);
}

NNFW_STATUS nnfw_set_odc_param_minmax_records_count(nnfw_session *session, int count) {
  ONERT_ENTER(session, ONERT_IDLE);
  atomic_store(&quantize_after_runs, count);
  return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS quantize_check_settings(nnfw_session *session) {
  QUANTIZE_REQUIRE(session->quantize_type, session, "nnfw_set_quantization_type has not been called");
  QUANTIZE_REQUIRE(session->quantized_path, session, "nnfw_set_quantized_model_path has not been called");
  QUANTIZE_REQUIRE(session->model_path, session, "it reads the model's file, and this one came from a buffer");
  return NNFW_STATUS_NO_ERROR;
}

// Writes the file, if at least `runs` have been recorded.
static NNFW_STATUS quantize_write(nnfw_session *session, size_t runs, bool *written) {
  static const char *const forms[] = {[NNFW_QUANTIZE_TYPE_U8_ASYM] = "uint8",
                                      [NNFW_QUANTIZE_TYPE_I16_SYM] = "int16",
                                      [NNFW_QUANTIZE_TYPE_WO_I8_SYM] = "int8_wo",
                                      [NNFW_QUANTIZE_TYPE_WO_I16_SYM] = "int16_wo"};
  ONERT_TRY(quantize_check_settings(session));
  const bool calibrated = session->quantize_type <= NNFW_QUANTIZE_TYPE_I16_SYM;
  satu_quantize_options options = {.size = sizeof options, .form = forms[session->quantize_type]};
  ONERT_TRY(onert_threads(session, &options.threads));
  onert_range_list list = {0};
  NNFW_STATUS status = calibrated || runs > 0 ? onert_read_ranges(session, &list) : NNFW_STATUS_NO_ERROR;
  *written = status == NNFW_STATUS_NO_ERROR && list.runs >= runs;
  if (*written) {
    options.ranges = calibrated ? list.ranges : NULL;
    options.range_count = list.count;
    const satu_status result =
        satu_quantize_model(session->model_path, NULL, 0, session->quantized_path, &options, NULL, &session->error);
    status = onert_check(session, result);
    if (result == SATU_IO_ERROR || result == SATU_INVALID_MODEL) status = NNFW_STATUS_INVALID_STATE;
  }
  free(list.ranges);
  return status;
}

NNFW_STATUS nnfw_quantize(nnfw_session *session) {
  ONERT_ENTER(session, ONERT_IDLE);
  bool written;
  ONERT_TRY(quantize_write(session, 0, &written));
  return onert_load_instead(session, session->quantized_path);
}

// ---- As runs go by ----

static NNFW_STATUS quantize_run_recording(nnfw_session *session) {
  const bool recording = session->ranges != NULL;
  ONERT_TRY(quantize_check_settings(session));
  ONERT_TRY(onert_start_ranges(session));
  const NNFW_STATUS status = nnfw_run(session);
  if (!recording) onert_stop_ranges(session);
  ONERT_TRY(status);
  session->call = "nnfw_run_with_auto_compilation";
  const int runs = atomic_load(&quantize_after_runs);
  bool written = false;
  if (runs > 0) ONERT_TRY(quantize_write(session, (size_t)runs, &written));
  return written ? nnfw_odc_delete_minmax_file(session) : NNFW_STATUS_NO_ERROR;
}

// The new model's ports get the old ones' shapes, layouts and buffers, and stay floats to the caller.
static void quantize_carry_over(const onert_side *old, onert_side *side, bool inputs) {
  for (size_t i = 0; i < side->count; i++) {
    const onert_port *from = &old->ports[i];
    onert_port *to = &side->ports[i];
    if (inputs) {
      to->rank = from->rank;
      memcpy(to->dims, from->dims, sizeof to->dims);
    }
    to->as_float = from->as_float && satu_tensor_type(to->stored) != SATU_FLOAT32;
    to->channels_first = from->channels_first;
    to->buffer = from->buffer;
    to->length = from->length;
    to->declared_type = from->declared_type;
  }
}

// `kept` has room for a copy of the ports.
static NNFW_STATUS quantize_switch_model(nnfw_session *session, onert_port *kept) {
  const size_t entry = (size_t)(session->entry - session->entries);
  const onert_side inputs = {.ports = kept, .count = session->entry->inputs.count};
  const onert_side outputs = {.ports = kept + inputs.count, .count = session->entry->outputs.count};
  memcpy(inputs.ports, session->entry->inputs.ports, inputs.count * sizeof *kept);
  memcpy(outputs.ports, session->entry->outputs.ports, outputs.count * sizeof *kept);
  for (size_t i = 0; i < inputs.count + outputs.count; i++) kept[i].as_float |= satu_tensor_type(kept[i].stored) == SATU_FLOAT32;
  ONERT_TRY(onert_load_instead(session, session->quantized_path));
  onert_entry *same = entry < session->entry_count ? &session->entries[entry] : NULL;
  ONERT_REQUIRE(same && same->inputs.count == inputs.count && same->outputs.count == outputs.count, session,
                "%s has other inputs or outputs than the model", session->quantized_path);
  quantize_carry_over(&inputs, &same->inputs, true);
  quantize_carry_over(&outputs, &same->outputs, false);
  ONERT_TRY(nnfw_prepare(session));
  session->compiled = true;
  return entry == 0 ? NNFW_STATUS_NO_ERROR : onert_select_entry(session, same);
}

// onert turns to the quantized model when it cannot generate code, and satu never can.
NNFW_STATUS nnfw_run_with_auto_compilation(nnfw_session *session, const char *target, NNFW_CODEGEN_PREF preference) {
  ONERT_ENTER(session, ONERT_CAN_RUN);
  ONERT_REQUIRE_POINTER(target, session);
  QUANTIZE_REQUIRE(strlen(target) > 4 && strcmp(target + strlen(target) - 4, "-gen") == 0, session,
                   "the target must end in -gen, unlike \"%.100s\"", target);
  QUANTIZE_REQUIRE(session->quantized_path && session->codegen_path, session,
                   "it needs nnfw_set_quantized_model_path and nnfw_set_codegen_model_path first");
  if (session->compiled) return nnfw_run(session);
  if (access(session->quantized_path, F_OK) != 0) return quantize_run_recording(session);
  onert_port *kept = calloc(session->entry->inputs.count + session->entry->outputs.count + 1, sizeof *kept);
  ONERT_REQUIRE_MEMORY(kept, session);
  const NNFW_STATUS status = quantize_switch_model(session, kept);
  free(kept);
  return status == NNFW_STATUS_NO_ERROR ? nnfw_run(session) : status;
}
