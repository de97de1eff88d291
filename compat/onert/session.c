// A session's life, its states and its messages.
#include "session.h"

#include <stdarg.h>
#include <stdio.h>

enum { SESSION_INTERFACE_VERSION = 0x01001f00, SESSION_MAX_PATH = 1024 };

void onert_report(nnfw_session *session, const char *format, ...) {
  const size_t used = (size_t)snprintf(session->last_error, sizeof session->last_error, "%s: ", session->call);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(session->last_error + used, sizeof session->last_error - used, format, arguments);
  va_end(arguments);
  // A model's names may hold control codes, which a terminal would obey.
  for (char *c = session->last_error; *c; c++)
    if (((unsigned char)*c < ' ' && *c != '\n') || *c == 0x7f) *c = '?';
  (void)fprintf(stderr, "Error during %s\n", session->last_error);
}

NNFW_STATUS onert_check_state(nnfw_session *session, unsigned states) {
  static const char *const names[] = {"has no model",     "is not prepared",         "is prepared and has not run",
                                      "is running",       "is prepared and has run", "is prepared for training",
                                      "has been training"};
  if (session->state & states) return NNFW_STATUS_NO_ERROR;
  onert_report(session, "it cannot be called while the session %s", names[__builtin_ctz(session->state)]);
  return NNFW_STATUS_INVALID_STATE;
}

NNFW_STATUS onert_check(nnfw_session *session, satu_status status) {
  if (status == SATU_OK) return NNFW_STATUS_NO_ERROR;
  onert_report(session, "%s", session->error.text);
  return status == SATU_NO_MEMORY ? NNFW_STATUS_OUT_OF_MEMORY : NNFW_STATUS_ERROR;
}

NNFW_STATUS nnfw_get_last_error_message(nnfw_session *session, char *buffer, size_t length) {
  if (!session || !buffer) return NNFW_STATUS_UNEXPECTED_NULL;
  const size_t needed = strlen(session->last_error) + 1;
  if (length < needed) return NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE;
  memcpy(buffer, session->last_error, needed);
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_query_info_u32(nnfw_session *session, NNFW_INFO_ID id, uint32_t *value) {
  if (id != NNFW_INFO_ID_VERSION || !value) return NNFW_STATUS_ERROR;
  *value = SESSION_INTERFACE_VERSION;
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_create_session(nnfw_session **session) {
  if (!session) return NNFW_STATUS_UNEXPECTED_NULL;
  *session = calloc(1, sizeof **session);
  if (!*session) return NNFW_STATUS_OUT_OF_MEMORY;
  (*session)->state = ONERT_NEW;
  return NNFW_STATUS_NO_ERROR;
}

static void session_unload(nnfw_session *session) {
  satu_session_destroy(session->runner);
  satu_trainer_close(session->trainer);
  free(session->model_path);
  session->runner = NULL;
  session->trainer = NULL;
  session->model_path = NULL;
  onert_free_entries(session);
  satu_outline_close(session->outline);
  session->outline = NULL;
  for (size_t i = 0; i < ONERT_KEY_COUNT; i++) {
    free(session->unquoted[i]);
    session->unquoted[i] = NULL;
  }
}

NNFW_STATUS nnfw_close_session(nnfw_session *session) {
  if (!session) return NNFW_STATUS_NO_ERROR;
  session->call = __func__;
  if (session->state == ONERT_RUNNING) {
    satu_session_cancel(session->runner);
    satu_session_wait(session->runner, -1, NULL);
  }
  const NNFW_STATUS status = onert_stop_recording(session);
  session_unload(session);
  for (size_t i = 0; i < ONERT_KEY_COUNT; i++) free(session->settings[i]);
  for (size_t i = 0; i < session->custom_count; i++) free(session->customs[i].name);
  free(session->customs);
 free(session->quantized_path);
 free(session->codegen_path);
  free(session);
  return status;
}

// Compiling waits for nnfw_prepare, since backends and custom operators are named in between.
static NNFW_STATUS session_finish_loading(nnfw_session *session, satu_status opened) {
  NNFW_STATUS status = onert_check(session, opened);
  if (status == NNFW_STATUS_NO_ERROR) status = onert_list_entries(session);
  if (status == NNFW_STATUS_NO_ERROR) status = onert_read_package_settings(session);
  if (status == NNFW_STATUS_NO_ERROR)
    session->state = ONERT_LOADED;
  else
    session_unload(session);
  return status;
}

NNFW_STATUS onert_load_instead(nnfw_session *session, const char *path) {
  // The working folder may change before a file beside the model is read.
  char *absolute = realpath(path, NULL);
  satu_outline *outline;
  const satu_status opened = satu_outline_open(absolute ? absolute : path, &outline, &session->error);
  if (opened != SATU_OK) {
    free(absolute);
    return onert_check(session, opened);
  }
  onert_stop_recording(session);
  session_unload(session);
  session->state = ONERT_NEW;
  session->signature_configured = false;
  session->outline = outline;
  session->model_path = absolute;
  return session_finish_loading(session, opened);
}

NNFW_STATUS nnfw_load_model_from_file(nnfw_session *session, const char *path) {
  ONERT_ENTER(session, ONERT_NEW);
  ONERT_REQUIRE_POINTER(path, session);
  ONERT_REQUIRE(strnlen(path, SESSION_MAX_PATH) < SESSION_MAX_PATH, session, "the path has %d bytes or more",
                SESSION_MAX_PATH);
  return onert_load_instead(session, path);
}

NNFW_STATUS nnfw_load_circle_from_buffer(nnfw_session *session, uint8_t *buffer, size_t size) {
  ONERT_ENTER(session, ONERT_NEW);
  ONERT_REQUIRE_POINTER(buffer, session);
  return session_finish_loading(session, satu_outline_open_memory(buffer, size, &session->outline, &session->error));
}
