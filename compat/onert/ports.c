// Describing, resizing and choosing inputs and outputs. None of it needs the model to be compiled.
#include "session.h"

enum { PORTS_MAX_NAME = 64 };
static const int ports_nchw_axes[4] = {0, 3, 1, 2}; // The model's axis for each of the caller's.

bool onert_type_of(satu_type type, NNFW_TYPE *result) {
  static const satu_type types[] = {
      [NNFW_TYPE_TENSOR_FLOAT32] = SATU_FLOAT32,
      [NNFW_TYPE_TENSOR_INT32] = SATU_INT32,
      [NNFW_TYPE_TENSOR_QUANT8_ASYMM] = SATU_UINT8,
      [NNFW_TYPE_TENSOR_BOOL] = SATU_BOOL,
      [NNFW_TYPE_TENSOR_UINT8] = SATU_UINT8,
      [NNFW_TYPE_TENSOR_INT64] = SATU_INT64,
      [NNFW_TYPE_TENSOR_QUANT8_ASYMM_SIGNED] = SATU_INT8,
      [NNFW_TYPE_TENSOR_QUANT16_SYMM_SIGNED] = SATU_INT16,
  };
  for (size_t i = 0; i < sizeof types / sizeof *types; i++)
    if (types[i] == type) return *result = (NNFW_TYPE)i, true;
  return false;
}

void onert_take_shape(onert_port *port, const satu_tensor *tensor) {
  port->rank = satu_tensor_rank(tensor);
  memcpy(port->dims, satu_tensor_dims(tensor), (size_t)port->rank * sizeof *port->dims);
}

static NNFW_STATUS ports_list_side(nnfw_session *session, size_t graph, satu_outline_list list, size_t spare,
                                   onert_side *side) {
  side->ports = calloc(list.count + spare + 1, sizeof(onert_port));
  ONERT_REQUIRE_MEMORY(side->ports, session);
  for (; side->count < list.count; side->count++) {
    const satu_outline_tensor *stored =
        satu_outline_get_tensor(session->outline, graph, (size_t)list.indices[side->count]);
    onert_port *port = &side->ports[side->count];
    port->stored = stored->tensor;
    onert_take_shape(port, stored->tensor);
    for (int i = 0; i < port->rank; i++)
      if (stored->open_dims >> i & 1) port->dims[i] = -1;
  }
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS onert_list_entries(nnfw_session *session) {
  size_t count = 1;
  while (satu_outline_get_entry(session->outline, count)) count++;
  session->entry = session->entries = calloc(count, sizeof(onert_entry));
  ONERT_REQUIRE_MEMORY(session->entries, session);
  session->entry_count = count;
  for (size_t i = 0; i < count; i++) {
    const satu_outline_entry *stored = satu_outline_get_entry(session->outline, i);
    const satu_outline_graph *graph = satu_outline_get_graph(session->outline, stored->graph);
    onert_entry *entry = &session->entries[i];
    entry->signature = stored->signature;
    // Training adds an input for each output.
    ONERT_TRY(ports_list_side(session, stored->graph, graph->inputs, graph->outputs.count, &entry->inputs));
    ONERT_TRY(ports_list_side(session, stored->graph, graph->outputs, 0, &entry->outputs));
  }
  return NNFW_STATUS_NO_ERROR;
}

static void ports_free_side(onert_side *side) {
  for (size_t i = 0; i < side->count; i++) free(side->ports[i].staging);
  free(side->ports);
}

void onert_free_entries(nnfw_session *session) {
  for (size_t i = 0; i < session->entry_count; i++) {
    ports_free_side(&session->entries[i].inputs);
    ports_free_side(&session->entries[i].outputs);
  }
  free(session->entries);
  session->entries = NULL;
  session->entry_count = 0;
}

static const char *ports_noun(const nnfw_session *session, const onert_side *side) {
  return side == &session->entry->outputs ? "output" : "input";
}

NNFW_STATUS onert_find_port(nnfw_session *session, const onert_side *side, uint32_t index, onert_port **port) {
  ONERT_REQUIRE(index < side->count, session, "there is no %s %u: the model has %zu", ports_noun(session, side), index,
                side->count);
  *port = &side->ports[index];
  return NNFW_STATUS_NO_ERROR;
}

// ---- Descriptions ----

NNFW_STATUS nnfw_input_size(nnfw_session *session, uint32_t *count) {
  ONERT_ENTER(session, ONERT_HAS_MODEL);
  ONERT_REQUIRE_POINTER(count, session);
  *count = (uint32_t)session->entry->inputs.count;
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_output_size(nnfw_session *session, uint32_t *count) {
  ONERT_ENTER(session, ONERT_HAS_MODEL);
  ONERT_REQUIRE_POINTER(count, session);
  *count = (uint32_t)session->entry->outputs.count;
  return NNFW_STATUS_NO_ERROR;
}

// As in onert, the caller's layout and type show only once the session is prepared.
static int ports_model_axis(const nnfw_session *session, const onert_port *port, int rank, int axis) {
  return port->channels_first && rank == 4 && session->state != ONERT_LOADED ? ports_nchw_axes[axis] : axis;
}

NNFW_STATUS onert_describe_port(nnfw_session *session, const onert_side *side, uint32_t index, nnfw_tensorinfo *info) {
  onert_port *port;
  ONERT_REQUIRE_POINTER(info, session);
  ONERT_TRY(onert_find_port(session, side, index, &port));
  const satu_type type =
      port->as_float && session->state != ONERT_LOADED ? SATU_FLOAT32 : satu_tensor_type(port->stored);
  nnfw_tensorinfo result = {.rank = port->rank};
  ONERT_REQUIRE(onert_type_of(type, &result.dtype), session, "%s %u is %s, which NNFW_TYPE lacks",
                ports_noun(session, side), index, satu_type_name(type));
  ONERT_REQUIRE(port->rank <= NNFW_MAX_RANK, session, "%s %u has %d dimensions, and nnfw_tensorinfo holds %d",
                ports_noun(session, side), index, port->rank, NNFW_MAX_RANK);
  for (int i = 0; i < port->rank; i++)
    result.dims[i] = (int32_t)port->dims[ports_model_axis(session, port, port->rank, i)];
  *info = result;
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_input_tensorinfo(nnfw_session *session, uint32_t index, nnfw_tensorinfo *info) {
  ONERT_ENTER(session, ONERT_HAS_MODEL);
  return onert_describe_port(session, &session->entry->inputs, index, info);
}

NNFW_STATUS nnfw_output_tensorinfo(nnfw_session *session, uint32_t index, nnfw_tensorinfo *info) {
  ONERT_ENTER(session, ONERT_HAS_MODEL);
  return onert_describe_port(session, &session->entry->outputs, index, info);
}

static NNFW_STATUS ports_find_name(nnfw_session *session, const onert_side *side, const char *name, uint32_t *index) {
  ONERT_REQUIRE_POINTER(name, session);
  ONERT_REQUIRE_POINTER(index, session);
  ONERT_REQUIRE(strnlen(name, PORTS_MAX_NAME) < PORTS_MAX_NAME, session, "the name has %d bytes or more",
                PORTS_MAX_NAME);
  size_t found = 0;
  while (found < side->count && strcmp(satu_tensor_name(side->ports[found].stored), name) != 0) found++;
  ONERT_REQUIRE(found < side->count, session, "there is no %s \"%s\"", ports_noun(session, side), name);
  *index = (uint32_t)found;
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_input_tensorindex(nnfw_session *session, const char *name, uint32_t *index) {
  ONERT_ENTER(session, ONERT_HAS_MODEL);
  return ports_find_name(session, &session->entry->inputs, name, index);
}

NNFW_STATUS nnfw_output_tensorindex(nnfw_session *session, const char *name, uint32_t *index) {
  ONERT_ENTER(session, ONERT_HAS_MODEL);
  return ports_find_name(session, &session->entry->outputs, name, index);
}

// ---- Shapes, layouts, types and buffers ----

NNFW_STATUS nnfw_set_input_tensorinfo(nnfw_session *session, uint32_t index, const nnfw_tensorinfo *info) {
  ONERT_ENTER(session, ONERT_HAS_MODEL);
  ONERT_REQUIRE_POINTER(info, session);
  onert_port *port;
  ONERT_TRY(onert_find_port(session, &session->entry->inputs, index, &port));
  ONERT_REQUIRE(info->rank >= 0 && info->rank <= NNFW_MAX_RANK, session, "the rank must be 0 to %d, not %d",
                NNFW_MAX_RANK, info->rank);
  int64_t dims[SATU_MAX_RANK] = {0};
  for (int i = 0; i < info->rank; i++) {
    ONERT_REQUIRE(info->dims[i] > 0, session, "dimension %d must be positive, not %d", i, info->dims[i]);
    dims[ports_model_axis(session, port, info->rank, i)] = info->dims[i];
  }
  if (info->rank == port->rank && memcmp(dims, port->dims, (size_t)port->rank * sizeof *dims) == 0)
    return NNFW_STATUS_NO_ERROR;
  ONERT_REQUIRE(!session->trainer, session, "shapes are fixed once training is prepared");
  port->rank = info->rank;
  memcpy(port->dims, dims, sizeof dims);
  session->entry->planned = false;
  session->entry->resized = session->state != ONERT_LOADED;
  return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS ports_find_main(nnfw_session *session, const onert_side *side, uint32_t index, onert_port **port) {
  ONERT_REQUIRE(!session->signature_configured, session, "it must come before nnfw_configure_signature");
  return onert_find_port(session, side, index, port);
}

static NNFW_STATUS ports_set_layout(nnfw_session *session, const onert_side *side, uint32_t index, NNFW_LAYOUT layout) {
  onert_port *port;
  ONERT_REQUIRE((unsigned)layout <= NNFW_LAYOUT_CHANNELS_FIRST, session, "there is no layout %d", (int)layout);
  ONERT_TRY(ports_find_main(session, side, index, &port));
  port->channels_first = layout == NNFW_LAYOUT_CHANNELS_FIRST;
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_set_input_layout(nnfw_session *session, uint32_t index, NNFW_LAYOUT layout) {
  ONERT_ENTER(session, ONERT_LOADED);
  return ports_set_layout(session, &session->entry->inputs, index, layout);
}

NNFW_STATUS nnfw_set_output_layout(nnfw_session *session, uint32_t index, NNFW_LAYOUT layout) {
  ONERT_ENTER(session, ONERT_LOADED);
  return ports_set_layout(session, &session->entry->outputs, index, layout);
}

static NNFW_STATUS ports_set_type(nnfw_session *session, const onert_side *side, uint32_t index, NNFW_TYPE type) {
  onert_port *port;
  ONERT_REQUIRE(type == NNFW_TYPE_TENSOR_FLOAT32, session, "the type must be FLOAT32, not %d", (int)type);
  ONERT_TRY(ports_find_main(session, side, index, &port));
  const satu_type own = satu_tensor_type(port->stored);
  ONERT_REQUIRE(own == SATU_FLOAT32 || own == SATU_FLOAT16 || satu_tensor_scale_count(port->stored) > 0, session,
                "%s %u is %s with no scale, so it has no real values", ports_noun(session, side), index,
                satu_type_name(own));
  port->as_float = own != SATU_FLOAT32;
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_set_input_type(nnfw_session *session, uint32_t index, NNFW_TYPE type) {
  ONERT_ENTER(session, ONERT_LOADED);
  return ports_set_type(session, &session->entry->inputs, index, type);
}

NNFW_STATUS nnfw_set_output_type(nnfw_session *session, uint32_t index, NNFW_TYPE type) {
  ONERT_ENTER(session, ONERT_LOADED);
  return ports_set_type(session, &session->entry->outputs, index, type);
}

NNFW_STATUS onert_set_buffer(nnfw_session *session, const onert_side *side, uint32_t index, void *buffer,
                             size_t length) {
  onert_port *port;
  ONERT_REQUIRE(buffer || length == 0, session, "the buffer is NULL, but its length is %zu", length);
  ONERT_TRY(onert_find_port(session, side, index, &port));
  port->buffer = buffer;
  port->length = length;
  return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS ports_set_typed_buffer(nnfw_session *session, const onert_side *side, uint32_t index, NNFW_TYPE type,
                                          void *buffer, size_t length) {
  ONERT_TRY(onert_set_buffer(session, side, index, buffer, length));
  side->ports[index].declared_type = type;
  return NNFW_STATUS_NO_ERROR;
}

// onert ignores the declared type, so programs pass any. But FLOAT32, with a length of exactly one float for each
// narrower element, is a program that expects the conversion of earlier releases, and would get noise.
NNFW_STATUS onert_check_declared_type(nnfw_session *session, const onert_side *side, const onert_port *port) {
  const size_t floats = (size_t)satu_tensor_elements(port->live) * sizeof(float);
  const bool mistaken = port->declared_type == NNFW_TYPE_TENSOR_FLOAT32 && port->length == floats &&
                        onert_caller_bytes(port) < floats && satu_tensor_scale_count(port->live) > 0;
  const char *noun = ports_noun(session, side);
  ONERT_REQUIRE(!mistaken, session,
                "%s %td is %s, but its buffer is for floats: call nnfw_set_%s_type before preparing", noun,
                port - side->ports, satu_type_name(satu_tensor_type(port->live)), noun);
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_set_input(nnfw_session *session, uint32_t index, NNFW_TYPE type, const void *buffer, size_t length) {
  ONERT_ENTER(session, ONERT_CAN_RUN);
  return ports_set_typed_buffer(session, &session->entry->inputs, index, type, (void *)buffer, length);
}

NNFW_STATUS nnfw_set_output(nnfw_session *session, uint32_t index, NNFW_TYPE type, void *buffer, size_t length) {
  ONERT_ENTER(session, ONERT_CAN_RUN);
  return ports_set_typed_buffer(session, &session->entry->outputs, index, type, buffer, length);
}
