// What the parts of libonert share.
#ifndef SATU_COMPAT_ONERT_SESSION_H
#define SATU_COMPAT_ONERT_SESSION_H

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "nnfw_experimental.h"
#include "nnfw_internal.h"
#include "satu/outline.h"
#include "satu/quantize.h"
#include "satu/train.h"

typedef enum {
  ONERT_NEW = 1 << 0,
  ONERT_LOADED = 1 << 1,
  ONERT_PREPARED = 1 << 2,
  ONERT_RUNNING = 1 << 3,
  ONERT_FINISHED = 1 << 4,
  ONERT_TRAINING = 1 << 5,
  ONERT_TRAINED = 1 << 6,
} onert_state;

// Sets of states.
#define ONERT_ANY (~0U)
#define ONERT_HAS_MODEL (ONERT_ANY ^ ONERT_NEW)
#define ONERT_IDLE (ONERT_HAS_MODEL ^ ONERT_RUNNING)
#define ONERT_CAN_RUN (ONERT_PREPARED | ONERT_FINISHED)
#define ONERT_CAN_TRAIN (ONERT_TRAINING | ONERT_TRAINED)

// The configuration keys that a call can set.
typedef enum {
  ONERT_BACKENDS,
  ONERT_OP_BACKEND_MAP,
  ONERT_WORKSPACE_DIR,
  ONERT_INTERNAL_OUTPUT_ALLOC,
  ONERT_TRACING_MODE,
  ONERT_MINMAX_DUMP,
  ONERT_GRAPH_DOT_DUMP, // From here on, nnfw_set_config takes them.
  ONERT_EXECUTOR,
  ONERT_USE_SCHEDULER,
  ONERT_PROFILING_MODE,
  ONERT_ENABLE_LOG,
  ONERT_NUM_THREADS,
  ONERT_KEY_COUNT,
} onert_key;

// An input or output as the caller sees it.
typedef struct {
  const satu_tensor *stored;
  satu_tensor *live; // The session's or the trainer's.
  int rank;
  int64_t dims[SATU_MAX_RANK]; // In the model's layout. -1 while a size is open.
  bool as_float, channels_first;
  bool data_dependent; // An output whose shape only a run tells.
  void *buffer;        // The caller's.
  size_t length;
  NNFW_TYPE declared_type; // What the caller says that the buffer holds.
  bool lent;               // `live` lies in `buffer` for the run in progress.
  void *staging;           // For conversions.
  size_t staging_size;
} onert_port;

typedef struct {
  onert_port *ports;
  size_t count;
} onert_side;

typedef struct {
  const char *signature;
  onert_side inputs, outputs;
  bool planned; // For the shapes that the inputs have now.
  bool resized; // Since the session was prepared.
} onert_entry;

typedef struct {
  char *name;
  nnfw_custom_eval eval;
} onert_custom;

struct nnfw_session {
  onert_state state, state_before_run;
  const char *call; // The function in progress, for messages.
  satu_error error; // For calls into satu.
  char last_error[sizeof(satu_error) + 256];

  satu_outline *outline;
  onert_entry *entries, *entry;
  size_t entry_count;
  bool signature_configured;

  char *settings[ONERT_KEY_COUNT]; // NULL for a key that no call has set.
  char *unquoted[ONERT_KEY_COUNT]; // The package's value, where it stands in quotes.
  onert_custom *customs;
  size_t custom_count;

  satu_session *runner;
  bool owns_outputs, tracing;
  struct onert_ranges *ranges; // NULL unless runs record them.

  char *model_path, *quantized_path, *codegen_path; // Each may be NULL.
  NNFW_QUANTIZE_TYPE quantize_type;
  bool compiled; // By nnfw_run_with_auto_compilation.

  satu_trainer *trainer;
  nnfw_train_info train_info;
  bool train_info_given;
};

#define ONERT_TRY(call)                                  \
  do {                                                   \
    const NNFW_STATUS status_ = (call);                  \
    if (status_ != NNFW_STATUS_NO_ERROR) return status_; \
  } while (0)

// Starts a public function: checks that there is a session, in one of these states.
#define ONERT_ENTER(session, states)                    \
  do {                                                  \
    if (!(session)) return NNFW_STATUS_UNEXPECTED_NULL; \
    (session)->call = __func__;                         \
    ONERT_TRY(onert_check_state(session, states));      \
  } while (0)

#define ONERT_REQUIRE(condition, session, ...)                                      \
  do {                                                                              \
    if (!(condition)) return onert_report(session, __VA_ARGS__), NNFW_STATUS_ERROR; \
  } while (0)

#define ONERT_REQUIRE_POINTER(pointer, session)                                                          \
  do {                                                                                                   \
    if (!(pointer)) return onert_report(session, "`" #pointer "` is NULL"), NNFW_STATUS_UNEXPECTED_NULL; \
  } while (0)

#define ONERT_REQUIRE_MEMORY(pointer, session)                                                \
  do {                                                                                        \
    if (!(pointer)) return onert_report(session, "out of memory"), NNFW_STATUS_OUT_OF_MEMORY; \
  } while (0)

// session.c
__attribute__((format(printf, 2, 3))) void onert_report(nnfw_session *session, const char *format, ...);
NNFW_STATUS onert_check_state(nnfw_session *session, unsigned states);
NNFW_STATUS onert_check(nnfw_session *session, satu_status status); // Reports session->error on a failure.

// Leaves the session loaded with another model. If that cannot be opened, nothing changes.
NNFW_STATUS onert_load_instead(nnfw_session *session, const char *path);

// ports.c
NNFW_STATUS onert_list_entries(nnfw_session *session);
void onert_free_entries(nnfw_session *session);
NNFW_STATUS onert_find_port(nnfw_session *session, const onert_side *side, uint32_t index, onert_port **port);
NNFW_STATUS onert_describe_port(nnfw_session *session, const onert_side *side, uint32_t index, nnfw_tensorinfo *info);
NNFW_STATUS onert_set_buffer(nnfw_session *session, const onert_side *side, uint32_t index, void *buffer,
                             size_t length);
void onert_take_shape(onert_port *port, const satu_tensor *tensor);
bool onert_type_of(satu_type type, NNFW_TYPE *result);
NNFW_STATUS onert_check_declared_type(nnfw_session *session, const onert_side *side, const onert_port *port);

// convert.c: between a port's live tensor and the caller's type and layout.
bool onert_converts(const onert_port *port);
size_t onert_caller_bytes(const onert_port *port);
NNFW_STATUS onert_copy_in(nnfw_session *session, onert_port *port); // From its buffer.
NNFW_STATUS onert_output_data(nnfw_session *session, onert_port *port, const void **data);
NNFW_STATUS onert_copy_out(nnfw_session *session, onert_port *port); // To its buffer, which is large enough.

// config.c. A call comes before the environment, and that before the package.
#define ONERT_QUOTES "\"'"
NNFW_STATUS onert_read_package_settings(nnfw_session *session);
const char *onert_lookup(const nnfw_session *session, const char *name); // NULL if it is not set.
const char *onert_setting(const nnfw_session *session, onert_key key);   // With onert's default.
bool onert_enabled(const nnfw_session *session, onert_key key);
NNFW_STATUS onert_threads(nnfw_session *session, int *threads);

// backends.c. Calls `open` with the backends, placement and custom operators that the session's settings ask for.
typedef satu_status onert_open_fn(nnfw_session *session, const satu_model_options *options, void *result);
NNFW_STATUS onert_open_model(nnfw_session *session, onert_open_fn *open, void *result);

// run.c
NNFW_STATUS onert_select_entry(nnfw_session *session, onert_entry *entry);

// custom.c. One block to free, which starts with a NULL-terminated list. NULL when out of memory.
const satu_custom_op **onert_list_custom_ops(const nnfw_session *session);

// records.c: the files that the settings ask for.
NNFW_STATUS onert_record_preparation(nnfw_session *session);
NNFW_STATUS onert_update_recording(nnfw_session *session); // After TRACING_MODE or MINMAX_DUMP may have changed.
NNFW_STATUS onert_stop_recording(nnfw_session *session);
typedef struct {
  char text[PATH_MAX + 32];
} onert_path;
onert_path onert_in_workspace(const nnfw_session *session, const char *name);

// minmax.c
NNFW_STATUS onert_start_ranges(nnfw_session *session);
void onert_begin_ranges(nnfw_session *session); // For each run, once the inputs are in place.
NNFW_STATUS onert_save_ranges(nnfw_session *session);
void onert_stop_ranges(nnfw_session *session);
typedef struct {
  satu_recorded_range *ranges; // The caller frees it, even on failure.
  size_t count, capacity, runs;
} onert_range_list;
NNFW_STATUS onert_read_ranges(nnfw_session *session, onert_range_list *list);

#endif
