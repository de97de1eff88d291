// Resetting, saving and restoring a session's state. docs/formats.md describes the saved form.
#include "runtime/run/session.h"

enum { STATE_VERSION = 1, STATE_VERSION_WITH_SAMPLES = 2 };
enum { STATE_RANK_SHARED = -2 }; // Of a slot that a further sample shares with the first.
static const char state_magic[8] = {'S', 'A', 'T', 'U', 'S', 'T', 'A', 'T'};

typedef struct {
  char magic[8];
  uint32_t version, slot_count, fingerprint, further_samples;
} state_header;

typedef struct {
  int32_t type, rank; // The rank is -1 for a slot without a value.
  int64_t dim[SATU_MAX_RANK];
  uint64_t bytes; // That follow. Where they are fewer than the tensor's, the rest is zero.
} state_record;

typedef struct {
  satu_tensor tensor; // Its `data` is the saved bytes.
  size_t saved_bytes;
  bool shared;
} state_parsed;

// Only the model can vouch for a size that the saved bytes do not have.
static bool state_may_be_short(const satu_slot *slot, const satu_operand *x) {
  return slot->kind == SATU_SLOT_TENSOR && (satu_same_shape(x, &slot->initial) || satu_is_part_of_cache(slot, x));
}

// Callers may write these too. The others are the runtime's alone, and common to a batch.
static bool state_is_per_sample(const satu_slot *slot) {
  return slot->kind == SATU_SLOT_TENSOR || slot->kind == SATU_SLOT_VARIABLE || slot->kind == SATU_SLOT_CUSTOM;
}

// Records are numbered through the session's slots, then through those of each further sample.
static size_t state_record_count(const satu_session *session) {
  return satu_session_state_count(session) * (1 + session->samples.count);
}

static satu_tensor *state_tensor(const satu_session *session, size_t record) {
  const size_t slots = (size_t)session->model->module.slot_count;
  return record < slots ? &session->state[record] : (satu_tensor *)session->samples.table.data + (record - slots);
}

static const satu_slot *state_slot(const satu_session *session, size_t record) {
  return &session->model->module.slots[record % (size_t)session->model->module.slot_count];
}

// A cache that is mostly unused so costs only what it holds.
static size_t state_saved_bytes(const satu_session *session, size_t record) {
  const satu_tensor *tensor = state_tensor(session, record);
  const uint8_t *data = tensor->data;
  size_t bytes = satu_tensor_bytes(tensor);
  if (!state_may_be_short(state_slot(session, record), &tensor->operand)) return bytes;
  while (bytes >= 8 && satu_read_i64(data + bytes - 8, 0) == 0) bytes -= 8;
  while (bytes > 0 && data[bytes - 1] == 0) bytes--;
  return bytes;
}

size_t satu_session_state_count(const satu_session *session) {
  return session->model->runner->reads_file ? 0 : (size_t)session->model->module.slot_count;
}

static satu_status state_expect_reachable(const satu_session *session, satu_error *err) {
  if (!session->model->runner->reads_file || session->model->module.slot_count == 0) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "the %s backend neither saves nor restores state",
                   session->model->runner->name);
}

static bool state_advanced_by(const satu_node *node) {
  if (satu_keeps_history(node)) return true;
  const satu_op *op = node->op;
  if (!op || !(op->flags & SATU_SIDE_EFFECTS) || (op->flags & SATU_REPEATABLE)) return false;
  return op->updated_inputs || op->id == SATU_OP_ASSIGN_VARIABLE ||
         (op->id == SATU_OP_REGISTERED && node->slot != SATU_NONE);
}

// Whether runs advance the state, as opposed to reading what the initializers have set up.
static bool state_advances(const satu_module *module) {
  for (int g = 0; g < module->graph_count; g++) {
    bool initializer = false;
    for (int i = 0; i < module->initializer_count; i++) initializer |= module->initializers[i] == g;
    for (int i = 0; i < module->graphs[g].node_count && !initializer; i++)
      if (state_advanced_by(&module->graphs[g].nodes[i])) return true;
  }
  return false;
}

void satu_session_note_end(satu_session *session, satu_status status) {
  if (status == SATU_BAD_DATA || status == SATU_CANCELLED || status == SATU_TIMED_OUT || status == SATU_DEVICE_ERROR)
    session->torn |= state_advances(&session->model->module);
}

satu_status satu_session_expect_whole(const satu_session *session, satu_error *err) {
  if (!session->torn) return SATU_OK;
  return satu_fail(err, SATU_INVALID_ARGUMENT,
                   "the last run ended early and left the state partly updated: reset or restore it first");
}

satu_tensor *satu_session_state(satu_session *session, size_t index) {
  return index < satu_session_state_count(session) ? &session->state[index] : NULL;
}

static satu_status state_reset_slot(satu_tensor *tensor, const satu_slot *slot, satu_error *err) {
  const satu_operand *initial = &slot->initial;
  tensor->name = slot->name;
  tensor->role = state_is_per_sample(slot) ? SATU_ROLE_STATE : SATU_ROLE_READ_ONLY;
  if ((slot->kind == SATU_SLOT_OPERATOR || slot->kind == SATU_SLOT_CUSTOM) && tensor->shaped)
    return satu_tensor_clear(tensor, &tensor->operand, err);
  // A variable tensor keeps the shape that the caller gave it, to go with resized inputs.
  const satu_operand shape = slot->kind == SATU_SLOT_TENSOR && tensor->shaped && !initial->data ? tensor->operand
                             : slot->grows ? satu_first_cache_shape(slot)
                                           : *initial;
  tensor->operand = *initial;
  tensor->operand.data = NULL;
  tensor->shaped = false;
  if (slot->kind != SATU_SLOT_TENSOR) return SATU_OK;
  return initial->data ? satu_tensor_assign(tensor, &shape, initial->data, err)
                       : satu_tensor_clear(tensor, &shape, err);
}

satu_status satu_session_start_state(satu_session *session, satu_error *err) {
  const satu_module *module = &session->model->module;
  satu_free_sample_states(session, &session->samples);
  if (session->runner_context) session->model->runner->reset(session->runner_context);
  for (int i = 0; i < module->slot_count; i++) SATU_TRY(state_reset_slot(&session->state[i], &module->slots[i], err));
  for (int i = 0; i < module->initializer_count && !session->origin; i++) {
    satu_plan *plan;
    if (module->graphs[module->initializers[i]].input_count > 0)
      return satu_fail(err, SATU_INVALID_MODEL, "the subgraph of a CALL_ONCE has inputs");
    SATU_TRY(satu_session_callee(session, module->initializers[i], &plan, err));
    const satu_status status = satu_plan_run(plan, err);
    satu_pool_rest(session->pool);
    if (status != SATU_OK) return satu_wrap(err, status, "CALL_ONCE: ");
  }
  session->torn = false;
  return SATU_OK;
}

satu_status satu_session_reset(satu_session *session, satu_error *err) {
  SATU_TRY(satu_session_begin(session, err));
  return satu_session_start_state(session, err);
}

size_t satu_session_saved_size(const satu_session *session) {
  size_t size = sizeof(state_header);
  for (size_t i = 0; i < state_record_count(session); i++) size += sizeof(state_record) + state_saved_bytes(session, i);
  return size;
}

static uint8_t *state_put(uint8_t *at, const void *data, size_t bytes) {
  if (bytes > 0) memcpy(at, data, bytes);
  return at + bytes;
}

satu_status satu_session_save(const satu_session *session, void *buffer, size_t capacity, satu_error *err) {
  SATU_TRY(state_expect_reachable(session, err));
  SATU_TRY(satu_session_expect_whole(session, err));
  if (capacity < satu_session_saved_size(session))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the state needs %zu bytes, but the buffer has %zu",
                     satu_session_saved_size(session), capacity);
  state_header header = {.version = session->samples.count > 0 ? STATE_VERSION_WITH_SAMPLES : STATE_VERSION,
                         .slot_count = (uint32_t)satu_session_state_count(session),
                         .fingerprint = session->model->source->fingerprint,
                         .further_samples = (uint32_t)session->samples.count};
  memcpy(header.magic, state_magic, sizeof state_magic);
  uint8_t *at = state_put(buffer, &header, sizeof header);
  for (size_t index = 0; index < state_record_count(session); index++) {
    const satu_tensor *tensor = state_tensor(session, index);
    const bool shared = index >= header.slot_count && !satu_sample_owns(tensor);
    state_record record = {.type = (int32_t)tensor->operand.type,
                           .rank = shared ? STATE_RANK_SHARED : satu_tensor_rank(tensor),
                           .bytes = state_saved_bytes(session, index)};
    for (int i = 0; i < record.rank; i++) record.dim[i] = tensor->operand.dim[i];
    at = state_put(state_put(at, &record, sizeof record), tensor->data, (size_t)record.bytes);
  }
  return SATU_OK;
}

// Reads the next record into a new tensor. False if it does not suit the slot.
static bool state_parse_record(satu_vector *rest, const satu_slot *slot, bool further, state_parsed *parsed) {
  satu_tensor *tensor = &parsed->tensor;
  state_record record;
  if (rest->count < sizeof record) return false;
  memcpy(&record, rest->data, sizeof record);
  if (record.bytes > rest->count - sizeof record) return false;
  tensor->data = (void *)(rest->data + sizeof record);
  *rest =
      (satu_vector){(const uint8_t *)tensor->data + record.bytes, rest->count - sizeof record - (size_t)record.bytes};
  parsed->saved_bytes = (size_t)record.bytes;
  parsed->shared = further && record.rank == STATE_RANK_SHARED;
  if (parsed->shared) return record.bytes == 0;
  if (further && !state_is_per_sample(slot)) return false;
  tensor->shaped = record.rank >= 0;
  tensor->operand = slot->initial;
  tensor->operand.data = NULL;
  if (!tensor->shaped) return record.bytes == 0 && slot->kind != SATU_SLOT_TENSOR;
  satu_operand *x = &tensor->operand;
  if (slot->kind == SATU_SLOT_VARIABLE && record.type > 0 && record.type <= SATU_RESOURCE)
    x->type = (satu_type)record.type;
  x->string_bytes = x->type == SATU_STRING ? (size_t)record.bytes : 0;
  return satu_present(x) && (int32_t)x->type == record.type &&
         satu_set_shape(x, record.rank, record.dim, NULL) == SATU_OK &&
         (satu_bytes(x) == record.bytes || (satu_bytes(x) > record.bytes && state_may_be_short(slot, x))) &&
         (x->type != SATU_STRING || satu_strings_valid(tensor->data, x->string_bytes, satu_elements(x)));
}

static satu_status state_fail_corrupt(satu_error *err) {
  return satu_fail(err, SATU_INVALID_ARGUMENT, "the saved state is cut, corrupt or from another model");
}

static satu_status state_parse_header(const satu_session *session, satu_vector *rest, size_t *further_samples,
                                      satu_error *err) {
  state_header header;
  if (rest->count < sizeof header || memcmp(rest->data, state_magic, sizeof state_magic) != 0)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "these bytes are not a saved state");
  memcpy(&header, rest->data, sizeof header);
  if (header.version != STATE_VERSION && header.version != STATE_VERSION_WITH_SAMPLES)
    return satu_fail(err, SATU_UNSUPPORTED, "the saved state has version %u, from a later release", header.version);
  if (header.fingerprint != session->model->source->fingerprint)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the saved state is from another model");
  *rest = (satu_vector){rest->data + sizeof header, rest->count - sizeof header};
  *further_samples = header.version == STATE_VERSION_WITH_SAMPLES ? header.further_samples : 0;
  const uint64_t records = header.slot_count * (1 + (uint64_t)*further_samples);
  const bool fits =
      header.slot_count == (uint32_t)session->model->module.slot_count && records <= rest->count / sizeof(state_record);
  return fits ? SATU_OK : state_fail_corrupt(err);
}

// Checks everything, and finds memory for whatever grows, before anything is changed.
static satu_status state_parse(const satu_session *session, satu_vector rest, state_parsed *parsed, size_t count,
                               satu_error *err) {
  static const satu_tensor none = {0};
  for (size_t i = 0; i < count; i++) {
    const satu_slot *slot = state_slot(session, i);
    const bool further = i >= satu_session_state_count(session);
    const satu_tensor *now = further ? &none : &session->state[i];
    if (!state_parse_record(&rest, slot, further, &parsed[i])) return state_fail_corrupt(err);
    const size_t bytes = satu_tensor_bytes(&parsed[i].tensor);
    // Steps hold the address of an operator's state, so that can never move.
    if (slot->kind == SATU_SLOT_OPERATOR && now->shaped && parsed[i].tensor.shaped && bytes != satu_tensor_bytes(now))
      return state_fail_corrupt(err);
    if (!parsed[i].shared && (!now->own.data || bytes > now->own.capacity))
      SATU_TRY(satu_budget_reserve(session->budget, &parsed[i].tensor.own, bytes, err));
  }
  return rest.count == 0 ? SATU_OK : state_fail_corrupt(err);
}

static void state_adopt(satu_tensor *tensor, state_parsed *saved, satu_slot_kind kind) {
  satu_tensor *parsed = &saved->tensor;
  if (kind == SATU_SLOT_OPERATOR && tensor->shaped && !parsed->shaped) { // Saved before the operator first ran.
    memset(tensor->data, 0, satu_tensor_bytes(tensor));
    return;
  }
  if (parsed->own.data) {
    const satu_allocation old = tensor->own;
    tensor->own = parsed->own;
    parsed->own = old;
  }
  if (parsed->operand.type == tensor->operand.type) parsed->operand.quant = tensor->operand.quant;
  tensor->operand = parsed->operand;
  tensor->shaped = parsed->shaped;
  tensor->data = tensor->own.data;
  memset(state_put(tensor->data, parsed->data, saved->saved_bytes), 0, satu_tensor_bytes(tensor) - saved->saved_bytes);
}

// The session has a row of shared slots for each further sample that was saved.
static void state_adopt_all(satu_session *session, state_parsed *parsed) {
  for (size_t i = 0; i < state_record_count(session); i++) {
    if (parsed[i].shared) continue;
    const satu_slot *slot = state_slot(session, i);
    satu_tensor *tensor = state_tensor(session, i);
    if (i >= satu_session_state_count(session)) {
      const satu_tensor *first = &session->state[slot - session->model->module.slots];
      *tensor =
          (satu_tensor){.operand = first->operand, .role = first->role, .name = first->name, .budget = first->budget};
    }
    state_adopt(tensor, &parsed[i], slot->kind);
  }
  session->torn = false;
}

satu_status satu_session_restore(satu_session *session, const void *saved, size_t size, satu_error *err) {
  SATU_TRY(state_expect_reachable(session, err));
  satu_vector rest = {saved, size};
  size_t further_samples = 0;
  SATU_TRY(state_parse_header(session, &rest, &further_samples, err));
  const size_t count = satu_session_state_count(session) * (1 + further_samples);
  state_parsed *parsed = count < SIZE_MAX / sizeof *parsed ? satu_allocate_zeroed(count * sizeof *parsed) : NULL;
  if (!parsed) return satu_no_memory(err);
  satu_sample_states samples = {0};
  satu_status status = state_parse(session, rest, parsed, count, err);
  if (status == SATU_OK) status = satu_grow_sample_states(session, &samples, further_samples, err);
  if (status == SATU_OK) {
    satu_free_sample_states(session, &session->samples);
    session->samples = samples;
    state_adopt_all(session, parsed);
  }
  for (size_t i = 0; i < count; i++) satu_budget_free(session->budget, &parsed[i].tensor.own);
  satu_free(parsed);
  return status;
}
