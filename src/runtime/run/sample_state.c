// The cells, variables and custom operators' state of a batch's samples. Tables and random generators are common to
// them all.
#include "runtime/run/session.h"

// Returns true if the node assigns a variable that only a run can tell.
static bool sample_note_node(const satu_module *module, const satu_graph *graph, const satu_node *node,
                             bool *advanced) {
  for (int i = 0; i < node->in_count && i < 64; i++) {
    const int slot = node->in[i] == SATU_NONE ? SATU_NONE : graph->values[node->in[i]].slot;
    if (slot != SATU_NONE && (node->op->updated_inputs & SATU_IN(i))) advanced[slot] = true;
  }
  if (node->op->id == SATU_OP_REGISTERED && node->slot != SATU_NONE) advanced[node->slot] = true;
  if (node->op->id != SATU_OP_ASSIGN_VARIABLE) return false;
  const satu_operand *handle = &graph->values[node->in[0]].operand;
  if (!handle->data || satu_bytes(handle) != sizeof(int32_t)) return true;
  const int32_t slot = satu_read_i32(handle->data, 0);
  if (slot >= 0 && slot < module->slot_count && module->slots[slot].kind == SATU_SLOT_VARIABLE) advanced[slot] = true;
  return false;
}

// The same for a graph and all that it calls.
static bool sample_note_graph(const satu_module *module, int index, bool *seen, bool *advanced) {
  if (seen[index]) return false;
  seen[index] = true;
  const satu_graph *graph = &module->graphs[index];
  bool unknown = false;
  for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    unknown |= sample_note_node(module, graph, node, advanced);
    for (int i = 0, callee; (callee = satu_node_callee(node, i)) != SATU_NONE; i++)
      unknown |= sample_note_graph(module, callee, seen, advanced);
  }
  return unknown;
}

satu_status satu_find_advanced_slots(const satu_plan *plan, satu_batch *batch, satu_error *err) {
  const satu_module *module = &plan->session->model->module;
  bool *seen = SATU_TAKE(&plan->session->region, bool, (size_t)module->graph_count);
  bool *advanced = SATU_TAKE(&plan->session->region, bool, (size_t)module->slot_count);
  if (!seen || !advanced) return satu_no_memory(err);
  const bool any_variable = sample_note_graph(module, (int)(plan->graph - module->graphs), seen, advanced);
  for (int i = 0; i < module->slot_count; i++) {
    advanced[i] |= any_variable && module->slots[i].kind == SATU_SLOT_VARIABLE;
    batch->stateful |= advanced[i];
  }
  batch->advanced = advanced;
  return SATU_OK;
}

satu_status satu_grow_sample_states(const satu_session *session, satu_sample_states *states, size_t count,
                                    satu_error *err) {
  const size_t row = (size_t)session->model->module.slot_count * sizeof(satu_tensor), kept = states->count * row;
  if (count <= states->count || row == 0) return SATU_OK;
  if (count > SIZE_MAX / 2 / row) return satu_no_memory(err);
  satu_allocation table = {0};
  SATU_TRY(satu_budget_reserve(session->budget, &table, count * row, err));
  if (kept > 0) memcpy(table.data, states->table.data, kept);
  memset((uint8_t *)table.data + kept, 0, count * row - kept);
  satu_budget_free(session->budget, &states->table);
  *states = (satu_sample_states){.table = table, .count = count};
  return SATU_OK;
}

void satu_free_sample_states(const satu_session *session, satu_sample_states *states) {
  satu_tensor *slots = states->table.data;
  for (size_t i = 0; i < states->count * (size_t)session->model->module.slot_count; i++)
    satu_budget_free(session->budget, &slots[i].own);
  satu_budget_free(session->budget, &states->table);
  *states = (satu_sample_states){0};
}

// `fresh` is made when it is first needed.
static satu_status sample_start_slot(satu_session *session, satu_session **fresh, size_t slot, satu_tensor *own,
                                     satu_error *err) {
  SATU_TRY(satu_control_check(session->control, true, err));
  if (!*fresh) SATU_TRY(satu_session_create_fresh(session, fresh, err));
  const satu_tensor *start = &(*fresh)->state[slot];
  satu_tensor copy = {.operand = start->operand, .role = start->role, .name = start->name, .budget = start->budget};
  if (start->shaped) SATU_TRY(satu_tensor_assign(&copy, &start->operand, start->data, err));
  *own = copy;
  return SATU_OK;
}

satu_status satu_add_sample_states(satu_session *session, const bool *advanced, size_t count, satu_error *err) {
  const size_t slots = (size_t)session->model->module.slot_count;
  SATU_TRY(satu_grow_sample_states(session, &session->samples, count - 1, err));
  satu_tensor *table = session->samples.table.data;
  satu_session *fresh = NULL;
  satu_status status = SATU_OK;
  for (size_t i = 0; i < (count - 1) * slots && status == SATU_OK; i++)
    if (advanced[i % slots] && !satu_sample_owns(&table[i]))
      status = sample_start_slot(session, &fresh, i % slots, &table[i], err);
  satu_session_destroy(fresh);
  return status;
}

void satu_swap_sample_state(satu_session *session, size_t sample) {
  if (sample == 0 || sample > session->samples.count) return;
  const size_t slots = (size_t)session->model->module.slot_count;
  satu_tensor *row = (satu_tensor *)session->samples.table.data + (sample - 1) * slots;
  for (size_t i = 0; i < slots; i++) {
    if (!satu_sample_owns(&row[i])) continue;
    const satu_tensor other = session->state[i];
    session->state[i] = row[i];
    row[i] = other;
  }
}

satu_status satu_session_spread_state(satu_session *session, size_t index, satu_error *err) {
  const size_t slots = satu_session_state_count(session);
  SATU_TRY(satu_session_begin(session, err));
  if (index >= slots)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "there is no state %zu: the session has %zu", index, slots);
  const satu_tensor *first = &session->state[index];
  for (size_t sample = 0; sample < session->samples.count; sample++) {
    satu_tensor *own = (satu_tensor *)session->samples.table.data + sample * slots + index;
    if (!satu_sample_owns(own)) continue;
    own->shaped = false;
    own->operand = first->operand;
    if (first->shaped) SATU_TRY(satu_tensor_assign(own, &first->operand, first->data, err));
  }
  return SATU_OK;
}
