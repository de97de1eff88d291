// onert's configuration keys. Each session has its own values.
#include <limits.h>

#include "session.h"

enum { CONFIG_MAX_BACKENDS_TEXT = 32 };

static const struct {
  const char *name, *fallback;
} config_keys[ONERT_KEY_COUNT] = {
    [ONERT_BACKENDS] = {"BACKENDS", "cpu;acl_cl;acl_neon;ruy;xnnpack;gpu_cl;trix;ggml;bcq"},
    [ONERT_OP_BACKEND_MAP] = {"OP_BACKEND_MAP", ""},
    [ONERT_WORKSPACE_DIR] = {"WORKSPACE_DIR", "."},
    [ONERT_INTERNAL_OUTPUT_ALLOC] = {"INTERNAL_OUTPUT_ALLOC", "0"},
    [ONERT_TRACING_MODE] = {"TRACING_MODE", "0"},
    [ONERT_MINMAX_DUMP] = {"MINMAX_DUMP", "0"},
    [ONERT_GRAPH_DOT_DUMP] = {"GRAPH_DOT_DUMP", "0"},
    [ONERT_EXECUTOR] = {"EXECUTOR", "Linear"},
    [ONERT_USE_SCHEDULER] = {"USE_SCHEDULER", "0"},
    [ONERT_PROFILING_MODE] = {"PROFILING_MODE", "0"},
    [ONERT_ENABLE_LOG] = {"ENABLE_LOG", "0"},
    [ONERT_NUM_THREADS] = {"NUM_THREADS", "-1"},
};

static onert_key config_find(const char *name) {
  int key = 0;
  while (key < ONERT_KEY_COUNT && strcmp(config_keys[key].name, name) != 0) key++;
  return (onert_key)key;
}

// ONE's own example reads BACKENDS="cpu".
NNFW_STATUS onert_read_package_settings(nnfw_session *session) {
  for (int key = 0; key < ONERT_KEY_COUNT; key++) {
    const char *value = satu_outline_config(session->outline, config_keys[key].name);
    const size_t length = value ? strlen(value) : 0;
    if (length < 2 || !strchr(ONERT_QUOTES, value[0]) || value[length - 1] != value[0]) continue;
    session->unquoted[key] = strndup(value + 1, length - 2);
    ONERT_REQUIRE_MEMORY(session->unquoted[key], session);
  }
  return NNFW_STATUS_NO_ERROR;
}

static const char *config_from_package(const nnfw_session *session, const char *name) {
  const onert_key key = config_find(name);
  if (key < ONERT_KEY_COUNT && session->unquoted[key]) return session->unquoted[key];
  return session->outline ? satu_outline_config(session->outline, name) : NULL;
}

const char *onert_lookup(const nnfw_session *session, const char *name) {
  const char *value = getenv(name);
  if (!value || !*value) value = config_from_package(session, name);
  return value && *value ? value : NULL;
}

const char *onert_setting(const nnfw_session *session, onert_key key) {
  const char *value = session->settings[key] ? session->settings[key] : onert_lookup(session, config_keys[key].name);
  return value ? value : config_keys[key].fallback;
}

// Lower-case "false" is true, as in onert.
bool onert_enabled(const nnfw_session *session, onert_key key) {
  static const char *const off[] = {"", "0", "OFF", "FALSE", "N", "NO"};
  for (size_t i = 0; i < sizeof off / sizeof *off; i++)
    if (strcmp(onert_setting(session, key), off[i]) == 0) return false;
  return true;
}

NNFW_STATUS onert_threads(nnfw_session *session, int *threads) {
  const char *text = onert_setting(session, ONERT_NUM_THREADS);
  char *end;
  const long count = strtol(text, &end, 10);
  ONERT_REQUIRE(!*end, session, "NUM_THREADS must be a whole number, not \"%.100s\"", text);
  *threads = count < 0 || !*text || count > INT_MAX ? INT_MAX : (int)count; // satu caps it at the usable cores.
  return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS config_set(nnfw_session *session, onert_key key, const char *value) {
  char *copy = strdup(value);
  ONERT_REQUIRE_MEMORY(copy, session);
  free(session->settings[key]);
  session->settings[key] = copy;
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_set_config(nnfw_session *session, const char *key, const char *value) {
  ONERT_ENTER(session, ONERT_LOADED);
  ONERT_REQUIRE_POINTER(key, session);
  ONERT_REQUIRE_POINTER(value, session);
  const onert_key found = config_find(key);
  ONERT_REQUIRE(found >= ONERT_GRAPH_DOT_DUMP && found < ONERT_KEY_COUNT, session, "it cannot set \"%.100s\"", key);
  return config_set(session, found, value);
}

NNFW_STATUS nnfw_get_config(nnfw_session *session, const char *key, char *value, size_t size) {
  ONERT_ENTER(session, ONERT_LOADED);
  ONERT_REQUIRE_POINTER(key, session);
  ONERT_REQUIRE_POINTER(value, session);
  const onert_key found = config_find(key);
  ONERT_REQUIRE(found == ONERT_BACKENDS || found == ONERT_EXECUTOR, session, "it cannot give \"%.100s\"", key);
  const char *text = onert_setting(session, found);
  const size_t needed = strlen(text) + 1;
  ONERT_REQUIRE(size >= needed, session, "the value needs %zu bytes, but the buffer has %zu", needed, size);
  memcpy(value, text, needed);
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_set_workspace(nnfw_session *session, const char *folder) {
  ONERT_ENTER(session, ONERT_ANY);
  ONERT_REQUIRE_POINTER(folder, session);
  ONERT_TRY(onert_check_state(session, ONERT_NEW));
  return config_set(session, ONERT_WORKSPACE_DIR, folder);
}

NNFW_STATUS nnfw_set_available_backends(nnfw_session *session, const char *backends) {
  ONERT_ENTER(session, ONERT_LOADED);
  ONERT_REQUIRE_POINTER(backends, session);
  ONERT_REQUIRE(strnlen(backends, CONFIG_MAX_BACKENDS_TEXT) < CONFIG_MAX_BACKENDS_TEXT, session,
                "the list has %d bytes or more", CONFIG_MAX_BACKENDS_TEXT);
  return config_set(session, ONERT_BACKENDS, backends);
}

NNFW_STATUS nnfw_set_backends_per_operation(nnfw_session *session, const char *backends) {
  ONERT_ENTER(session, ONERT_ANY);
  ONERT_REQUIRE(backends, session, "`backends` is NULL");
  ONERT_TRY(onert_check_state(session, ONERT_LOADED));
  ONERT_REQUIRE(satu_outline_get_entry(session->outline, 0)->graph == 0, session,
                "positions name no operator in a package of several models");
  return config_set(session, ONERT_OP_BACKEND_MAP, backends);
}

NNFW_STATUS nnfw_set_prepare_config(nnfw_session *session, NNFW_PREPARE_CONFIG key, const char *value) {
  ONERT_ENTER(session, ONERT_LOADED);
  ONERT_REQUIRE((unsigned)key <= NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC, session, "there is no key %d", (int)key);
  return config_set(session, key == NNFW_PREPARE_CONFIG_PROFILE ? ONERT_PROFILING_MODE : ONERT_INTERNAL_OUTPUT_ALLOC,
                    "1");
}

NNFW_STATUS nnfw_reset_prepare_config(nnfw_session *session) {
  ONERT_ENTER(session, ONERT_LOADED);
  return config_set(session, ONERT_PROFILING_MODE, "0");
}

NNFW_STATUS nnfw_set_execute_config(nnfw_session *session, NNFW_RUN_CONFIG key, const char *value) {
  ONERT_ENTER(session, ONERT_CAN_RUN);
  ONERT_REQUIRE((unsigned)key <= NNFW_RUN_CONFIG_PROFILE, session, "there is no key %d", (int)key);
  if (key == NNFW_RUN_CONFIG_PROFILE) return NNFW_STATUS_NO_ERROR; // satu times its backends when it plans.
  ONERT_REQUIRE(*onert_setting(session, ONERT_WORKSPACE_DIR), session, "the workspace is empty");
  ONERT_TRY(config_set(session, key == NNFW_RUN_CONFIG_TRACE ? ONERT_TRACING_MODE : ONERT_MINMAX_DUMP, "1"));
  return onert_update_recording(session);
}

NNFW_STATUS nnfw_reset_execute_config(nnfw_session *session) {
  ONERT_ENTER(session, ONERT_CAN_RUN);
  ONERT_TRY(config_set(session, ONERT_TRACING_MODE, "0"));
  ONERT_TRY(config_set(session, ONERT_MINMAX_DUMP, "0"));
  return onert_stop_recording(session);
}
