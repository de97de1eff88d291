// What the settings ask to have written down: the log, graph drawings, the trace and the ranges of activations.
#include <errno.h>
#include <stdio.h>

#include "session.h"

onert_path onert_in_workspace(const nnfw_session *session, const char *name) {
  onert_path path;
  (void)snprintf(path.text, sizeof path.text, "%s/%s", onert_setting(session, ONERT_WORKSPACE_DIR), name);
  return path;
}

static NNFW_STATUS records_write_dump(nnfw_session *session, satu_dump what, const char *path) {
  const char *text;
  ONERT_TRY(onert_check(session, satu_session_dump(session->runner, what, &text, &session->error)));
  FILE *file = path ? fopen(path, "w") : stderr;
  const bool written = file && fputs(text, file) >= 0;
  const bool closed = file && (!path || fclose(file) == 0);
  ONERT_REQUIRE(written && closed, session, "cannot write %s: %s", path ? path : "the log", strerror(errno));
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS onert_record_preparation(nnfw_session *session) {
  if (onert_enabled(session, ONERT_ENABLE_LOG)) ONERT_TRY(records_write_dump(session, SATU_DUMP_PLACEMENT, NULL));
  if (!onert_enabled(session, ONERT_GRAPH_DOT_DUMP)) return NNFW_STATUS_NO_ERROR;
  ONERT_TRY(records_write_dump(session, SATU_DUMP_GRAPH_DOT, "before_lower_model-0-subg-0.dot"));
  return records_write_dump(session, SATU_DUMP_STEPS_DOT, "after_lower_model-0-subg-0.dot");
}

// ---- Starting and stopping ----

NNFW_STATUS onert_update_recording(nnfw_session *session) {
  if (!*onert_setting(session, ONERT_WORKSPACE_DIR)) return NNFW_STATUS_NO_ERROR;
  if (!session->tracing && onert_enabled(session, ONERT_TRACING_MODE)) {
    ONERT_TRY(onert_check(session, satu_session_trace(session->runner, true, &session->error)));
    session->tracing = true;
  }
  return onert_enabled(session, ONERT_MINMAX_DUMP) ? onert_start_ranges(session) : NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS onert_stop_recording(nnfw_session *session) {
  onert_stop_ranges(session);
  if (!session->tracing) return NNFW_STATUS_NO_ERROR;
  session->tracing = false;
  satu_session_trace(session->runner, false, NULL);
  const onert_path path = onert_in_workspace(session, "trace.chrome.json");
  return records_write_dump(session, SATU_DUMP_TRACE, path.text);
}
