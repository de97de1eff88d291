#include "runtime/run/session.h"
#include "text/driver.h"

enum { OWN_TOKENS, OWN_POSITION, OWN_LENGTH };

static bool own_suits(const satu_model *model) {
  int entry;
  return satu_model_find_entry(model, "prefill", &entry, NULL) == SATU_OK &&
         satu_model_find_entry(model, "decode", &entry, NULL) == SATU_OK &&
         satu_model_find_entry(model, "score", &entry, NULL) == SATU_OK;
}

// Any file can have signatures of these names.
static satu_status own_select(satu_session *session, const char *signature, satu_error *err) {
  SATU_TRY(satu_session_select(session, signature, err));
  const size_t inputs = satu_session_input_count(session);
  bool fits = inputs > OWN_POSITION && inputs <= OWN_LENGTH + 1 && satu_session_output_count(session) == 1 &&
              satu_tensor_type(satu_session_output(session, 0)) == SATU_FLOAT32;
  for (size_t i = 0; i < inputs && fits; i++) fits = satu_tensor_type(satu_session_input(session, i)) == SATU_INT32;
  if (fits) return SATU_OK;
  return satu_fail(err, SATU_INVALID_MODEL, "the signature \"%s\" does not turn tokens and a position into logits",
                   signature);
}

// A model that has left its package has no settings, but its caches tell the context.
static satu_status own_open(satu_session *session, satu_driven_model *model, satu_error *err) {
  const satu_module *module = &session->model->module;
  SATU_TRY(own_select(session, "decode", err));
  SATU_TRY(satu_session_prepare(session, err));
  *model = (satu_driven_model){.context = satu_size_setting(session->model, "CONTEXT", 0),
                               .vocabulary = (size_t)satu_tensor_elements(satu_session_output(session, 0)),
                               .short_context = satu_size_setting(session->model, "SHORT_CONTEXT", 0)};
  if (model->context == 0 && module->has_growing_slots) model->context = (size_t)module->slots[0].initial.dim[0];
  if (model->context > 0 && model->vocabulary > 0) return SATU_OK;
  return satu_fail(err, SATU_INVALID_MODEL, "the model does not tell its context and its vocabulary");
}

static satu_status own_run(satu_session *session, const satu_driven_model *model, const satu_token_run *run,
                           const float **logits, satu_error *err) {
  const int32_t numbers[] = {[OWN_POSITION] = (int32_t)run->position, [OWN_LENGTH] = (int32_t)run->length};
  SATU_TRY(own_select(session, run->rows ? "score" : run->count == 1 ? "decode" : "prefill", err));
  satu_tensor *tokens = satu_session_input(session, OWN_TOKENS), *out = satu_session_output(session, 0);
  SATU_TRY(satu_tensor_resize(tokens, 1, (int64_t[]){(int64_t)run->count}, err));
  SATU_TRY(satu_tensor_write(tokens, run->tokens, run->count * sizeof *run->tokens, err));
  for (size_t i = OWN_POSITION; i < satu_min_size(satu_session_input_count(session), SATU_COUNT(numbers)); i++)
    SATU_TRY(satu_tensor_write(satu_session_input(session, i), &numbers[i], sizeof *numbers, err));
  SATU_TRY(satu_session_run(session, err));
  const size_t rows = run->rows ? run->count : 1;
  if ((size_t)satu_tensor_elements(out) != rows * model->vocabulary)
    return satu_fail(err, SATU_INVALID_MODEL, "the model's signatures disagree on its vocabulary");
  *logits = (const float *)satu_tensor_data(out) + (rows - 1) * model->vocabulary;
  return run->rows ? satu_tensor_read(out, run->rows, satu_tensor_bytes(out), err) : SATU_OK;
}

const satu_driver satu_own_driver = {.suits = own_suits, .open = own_open, .run = own_run, .cache_is_state = true};
