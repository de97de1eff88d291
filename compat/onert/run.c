// Preparing and running. The caller's buffers are used in place wherever that is safe, and only during a run.
#include "session.h"

static bool run_shape_is_open(const onert_port *port) {
  for (int i = 0; i < port->rank; i++)
    if (port->dims[i] < 0) return true;
  return false;
}

// The position of the first input whose shape is open, or the count if there is none.
static size_t run_find_open_input(const onert_entry *entry) {
  size_t i = 0;
  while (i < entry->inputs.count && !run_shape_is_open(&entry->inputs.ports[i])) i++;
  return i;
}

// The entry is selected, and no input's shape is open.
static NNFW_STATUS run_plan(nnfw_session *session, onert_entry *entry) {
  if (entry->planned) return NNFW_STATUS_NO_ERROR;
  for (size_t i = 0; i < entry->inputs.count; i++) {
    onert_port *port = &entry->inputs.ports[i];
    port->live = satu_session_input(session->runner, i);
    ONERT_TRY(onert_check(session, satu_tensor_resize(port->live, port->rank, port->dims, &session->error)));
  }
  ONERT_TRY(onert_check(session, satu_session_prepare(session->runner, &session->error)));
  for (size_t i = 0; i < entry->outputs.count; i++) {
    onert_port *port = &entry->outputs.ports[i];
    port->live = satu_session_output(session->runner, i);
    port->data_dependent |= satu_tensor_rank(port->live) < 0;
    if (!port->data_dependent) onert_take_shape(port, port->live);
  }
  entry->planned = true;
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS onert_select_entry(nnfw_session *session, onert_entry *entry) {
  ONERT_TRY(onert_check(session, satu_session_select(session->runner, entry->signature, &session->error)));
  session->entry = entry;
  return run_find_open_input(entry) < entry->inputs.count ? NNFW_STATUS_NO_ERROR : run_plan(session, entry);
}

// ---- Preparing ----

static satu_status run_open_model(nnfw_session *session, const satu_model_options *options, void *model) {
  return satu_outline_compile(session->outline, options, (satu_model **)model, &session->error);
}

static NNFW_STATUS run_choose_executor(nnfw_session *session, const char **executor) {
  static const char *const names[][2] = {{"Linear", "linear"}, {"Dataflow", "dataflow"}, {"Parallel", "parallel"}};
  const char *wanted = onert_setting(session, ONERT_EXECUTOR);
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (strcmp(wanted, names[i][0]) == 0) *executor = names[i][1];
  ONERT_REQUIRE(*executor, session, "EXECUTOR must be Linear, Dataflow or Parallel, not \"%.100s\"", wanted);
  ONERT_REQUIRE(!onert_enabled(session, ONERT_PROFILING_MODE) ||
                    (onert_enabled(session, ONERT_USE_SCHEDULER) && strcmp(wanted, "Dataflow") == 0),
                session, "PROFILING_MODE needs USE_SCHEDULER and the Dataflow executor");
  return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS run_prepare(nnfw_session *session) {
  satu_session_options options = {sizeof options};
  ONERT_TRY(onert_threads(session, &options.threads));
  ONERT_TRY(run_choose_executor(session, &options.executor));
  satu_model *model;
  ONERT_TRY(onert_open_model(session, run_open_model, (void *)&model));
  const satu_status status = satu_session_create(model, &options, &session->runner, &session->error);
  satu_model_close(model);
  ONERT_TRY(onert_check(session, status));
  session->owns_outputs = onert_enabled(session, ONERT_INTERNAL_OUTPUT_ALLOC);
  ONERT_TRY(onert_select_entry(session, session->entries));
  ONERT_TRY(onert_record_preparation(session));
  return onert_update_recording(session);
}

NNFW_STATUS nnfw_prepare(nnfw_session *session) {
  ONERT_ENTER(session, ONERT_LOADED);
  onert_entry *configured = session->entry;
  const NNFW_STATUS status = run_prepare(session);
  if (status == NNFW_STATUS_NO_ERROR) {
    session->state = ONERT_PREPARED;
    return status;
  }
  onert_stop_recording(session);
  satu_session_destroy(session->runner);
  session->runner = NULL;
  session->entries[0].planned = false;
  session->entry = configured;
  return status;
}

// ---- Signatures ----

static NNFW_STATUS run_find_entry(nnfw_session *session, unsigned states, const char *signature, onert_entry **entry) {
  ONERT_REQUIRE_POINTER(signature, session);
  ONERT_TRY(onert_check_state(session, states));
  for (*entry = session->entries; *entry < session->entries + session->entry_count; ++*entry)
    if ((*entry)->signature && strcmp((*entry)->signature, signature) == 0) return NNFW_STATUS_NO_ERROR;
  onert_report(session, "there is no signature \"%.200s\"", signature);
  return NNFW_STATUS_ERROR;
}

NNFW_STATUS nnfw_configure_signature(nnfw_session *session, const char *signature) {
  ONERT_ENTER(session, ONERT_ANY);
  onert_entry *entry;
  ONERT_TRY(run_find_entry(session, ONERT_LOADED, signature, &entry));
  session->entry = entry;
  session->signature_configured = true;
  return NNFW_STATUS_NO_ERROR;
}

static void run_forget_buffers(onert_side *side) {
  for (onert_port *port = side->ports; port < side->ports + side->count; port++) {
    port->buffer = NULL;
    port->length = 0;
  }
}

NNFW_STATUS nnfw_set_signature_run(nnfw_session *session, const char *signature) {
  ONERT_ENTER(session, ONERT_ANY);
  onert_entry *entry;
  ONERT_TRY(run_find_entry(session, ONERT_CAN_RUN, signature, &entry));
  run_forget_buffers(&entry->inputs);
  run_forget_buffers(&entry->outputs);
  return onert_select_entry(session, entry);
}

// ---- Running ----

static bool run_overlaps(const onert_port *port, const onert_side *side) {
  const uintptr_t start = (uintptr_t)port->buffer;
  for (const onert_port *other = side->ports; other < side->ports + side->count; other++)
    if (other != port && start < (uintptr_t)other->buffer + other->length &&
        (uintptr_t)other->buffer < start + port->length)
      return true;
  return false;
}

// A buffer that satu refuses, for its alignment, is copied instead.
static void run_lend(onert_port *port) {
  port->lent = port->buffer && !onert_converts(port) &&
               satu_tensor_bind(port->live, port->buffer, port->length, NULL) == SATU_OK;
}

static void run_take_back(onert_side *side) {
  for (onert_port *port = side->ports; port < side->ports + side->count; port++) {
    if (port->lent) satu_tensor_bind(port->live, NULL, 0, NULL);
    port->lent = false;
  }
}

static NNFW_STATUS run_check_output(nnfw_session *session, const onert_port *port) {
  const size_t bytes = onert_caller_bytes(port), index = (size_t)(port - session->entry->outputs.ports);
  if (bytes <= port->length || (session->owns_outputs && !port->buffer)) return NNFW_STATUS_NO_ERROR;
  onert_report(session, "output %zu needs %zu bytes, but its buffer has %zu", index, bytes, port->length);
  return session->entry->resized || port->data_dependent ? NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE : NNFW_STATUS_ERROR;
}

static NNFW_STATUS run_place_buffers(nnfw_session *session, onert_entry *entry) {
  const size_t open = run_find_open_input(entry);
  ONERT_REQUIRE(open == entry->inputs.count, session,
                "input %zu has an open dimension: give its shape with nnfw_set_input_tensorinfo", open);
  ONERT_TRY(run_plan(session, entry));
  for (size_t i = 0; i < entry->inputs.count; i++) {
    onert_port *port = &entry->inputs.ports[i];
    ONERT_REQUIRE(port->length >= onert_caller_bytes(port), session,
                  "input %zu needs %zu bytes, but its buffer has %zu", i, onert_caller_bytes(port), port->length);
    ONERT_TRY(onert_check_declared_type(session, &entry->inputs, port));
    run_lend(port);
    if (!port->lent) ONERT_TRY(onert_copy_in(session, port));
  }
  for (onert_port *port = entry->outputs.ports; port < entry->outputs.ports + entry->outputs.count; port++) {
    if (port->data_dependent) continue;
    ONERT_TRY(run_check_output(session, port));
    ONERT_TRY(onert_check_declared_type(session, &entry->outputs, port));
    if (!session->owns_outputs && !run_overlaps(port, &entry->inputs) && !run_overlaps(port, &entry->outputs))
      run_lend(port);
  }
  onert_begin_ranges(session);
  return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS run_deliver(nnfw_session *session, onert_side *outputs) {
  onert_port *end = outputs->ports + outputs->count;
  for (onert_port *port = outputs->ports; port < end; port++) onert_take_shape(port, port->live);
  for (onert_port *port = outputs->ports; port < end; port++) {
    ONERT_TRY(run_check_output(session, port));
    if (port->buffer && !port->lent) ONERT_TRY(onert_copy_out(session, port));
  }
  return onert_save_ranges(session);
}

// Ends a run that has come as far as `status` says.
static NNFW_STATUS run_end(nnfw_session *session, NNFW_STATUS status) {
  if (status == NNFW_STATUS_NO_ERROR) status = run_deliver(session, &session->entry->outputs);
  if (status == NNFW_STATUS_NO_ERROR) session->state = ONERT_FINISHED;
  run_take_back(&session->entry->inputs);
  run_take_back(&session->entry->outputs);
  return status;
}

NNFW_STATUS nnfw_run(nnfw_session *session) {
  ONERT_ENTER(session, ONERT_CAN_RUN);
  NNFW_STATUS status = run_place_buffers(session, session->entry);
  if (status == NNFW_STATUS_NO_ERROR) status = onert_check(session, satu_session_run(session->runner, &session->error));
  return run_end(session, status);
}

NNFW_STATUS nnfw_run_async(nnfw_session *session) {
  ONERT_ENTER(session, ONERT_CAN_RUN);
  NNFW_STATUS status = run_place_buffers(session, session->entry);
  if (status == NNFW_STATUS_NO_ERROR)
    status = onert_check(session, satu_session_start(session->runner, &session->error));
  if (status != NNFW_STATUS_NO_ERROR) return run_end(session, status);
  session->state_before_run = session->state;
  session->state = ONERT_RUNNING;
  return status;
}

NNFW_STATUS nnfw_await(nnfw_session *session) {
  ONERT_ENTER(session, ONERT_ANY);
  ONERT_REQUIRE(session->state == ONERT_RUNNING, session, "no run was started with nnfw_run_async");
  session->state = session->state_before_run;
  return run_end(session, onert_check(session, satu_session_wait(session->runner, -1, &session->error)));
}

NNFW_STATUS nnfw_get_output(nnfw_session *session, uint32_t index, nnfw_tensorinfo *info, const void **data) {
  ONERT_ENTER(session, ONERT_ANY);
  ONERT_REQUIRE_POINTER(info, session);
  ONERT_REQUIRE_POINTER(data, session);
  ONERT_TRY(onert_check_state(session, ONERT_FINISHED));
  ONERT_REQUIRE(session->owns_outputs, session, "it needs NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC before preparing");
  ONERT_TRY(onert_describe_port(session, &session->entry->outputs, index, info));
  onert_port *port = &session->entry->outputs.ports[index];
  ONERT_REQUIRE(port->live && satu_tensor_rank(port->live) == port->rank &&
                    memcmp(satu_tensor_dims(port->live), port->dims, (size_t)port->rank * sizeof *port->dims) == 0,
                session, "output %u has no value: the last run of this signature did not finish", index);
  return onert_output_data(session, port, data);
}
