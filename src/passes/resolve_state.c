// Finds a graph's state and gives each piece a slot. A resource handle becomes a constant: the number of its slot.
#include "graph/constants.h"
#include "ops/check.h"
#include "ops/control/control.h"
#include "passes/passes.h"

struct satu_known_resource {
  satu_resource_options options;
  uint64_t hash;
  int slot;
};

enum { STATE_LOOKS_PER_BYTE = 32 }; // See satu_module_charge.

static satu_status state_add_slot(satu_module *module, satu_slot_kind kind, satu_string name,
                                  const satu_operand *initial, int *index, satu_error *err) {
  const char *text;
  SATU_TRY(satu_module_name(module, name, &text, err));
  satu_slot *slot = SATU_APPEND(module, module->slots, module->slot_count);
  if (!slot) return satu_no_memory(err);
  *slot = (satu_slot){.kind = kind, .name = text, .initial = *initial};
  *index = module->slot_count - 1;
  return SATU_OK;
}

static satu_status state_find_resource(satu_module *module, satu_resource_names *names,
                                       const satu_resource_options *options, int *slot, satu_error *err) {
  const uint64_t hash =
      satu_string_hash(satu_string_hash((uint32_t)options->table_id, options->container), options->name);
  const uint64_t length = (uint64_t)options->container.size + options->name.size;
  SATU_TRY(satu_module_charge(module, length + (uint64_t)names->count / STATE_LOOKS_PER_BYTE, err));
  for (int i = 0; i < names->count; i++) {
    if (names->known[i].hash != hash) continue;
    SATU_TRY(satu_module_charge(module, 1 + length / STATE_LOOKS_PER_BYTE, err));
    const satu_resource_options *known = &names->known[i].options;
    *slot = names->known[i].slot;
    if (known->key_type == options->key_type && known->value_type == options->value_type &&
        known->table_id == options->table_id && satu_string_equal(known->name, options->name) &&
        satu_string_equal(known->container, options->container))
      return SATU_OK;
  }
  if (names->count == SATU_MAX_PORTS)
    return satu_fail(err, SATU_UNSUPPORTED, "a model may have at most %d resources", SATU_MAX_PORTS);
  const satu_operand keys = {.type = options->key_type}, values = {.type = options->value_type};
  if (satu_present(&keys)) {
    int second;
    SATU_TRY(state_add_slot(module, SATU_SLOT_TABLE_KEYS, satu_string_of("table keys"), &keys, slot, err));
    SATU_TRY(state_add_slot(module, SATU_SLOT_TABLE_VALUES, satu_string_of("table values"), &values, &second, err));
  } else {
    SATU_TRY(state_add_slot(module, SATU_SLOT_VARIABLE, options->name, &values, slot, err));
  }
  struct satu_known_resource *added = SATU_APPEND(module, names->known, names->count);
  if (!added) return satu_no_memory(err);
  *added = (struct satu_known_resource){.options = *options, .hash = hash, .slot = *slot};
  return SATU_OK;
}

static satu_status state_resolve_handle(satu_module *module, satu_graph *graph, satu_node *node,
                                        satu_resource_names *names, satu_error *err) {
  satu_value *value = &graph->values[node->out[0]];
  satu_operand *handle = &value->operand;
  SATU_REQUIRE(!value->input && !value->updated && !handle->data, err,
               "it writes tensor %d, which also gets a value from elsewhere", value->source_index);
  SATU_REQUIRE(handle->type == SATU_RESOURCE || handle->type == SATU_INT32, err, "its output is %s, not a resource",
               satu_type_name(handle->type));
  int slot;
  SATU_TRY(state_find_resource(module, names, SATU_NODE_OPTIONS(node, satu_resource_options), &slot, err));
  *handle = (satu_operand){.type = handle->type, .data = satu_region_copy(&module->region, &slot, sizeof slot)};
  node->dead = true;
  return handle->data ? SATU_OK : satu_no_memory(err);
}

// An initializer runs when a session is created or reset, not in the middle of a run.
static satu_status state_note_initializer(satu_module *module, satu_node *node, satu_error *err) {
  const int graph = SATU_NODE_OPTIONS(node, satu_call_options)->graphs[0];
  node->dead = true;
  SATU_TRY(satu_module_charge(module, (uint64_t)module->initializer_count / STATE_LOOKS_PER_BYTE, err));
  for (int i = 0; i < module->initializer_count; i++)
    if (module->initializers[i] == graph) return SATU_OK;
  int *added = SATU_APPEND(module, module->initializers, module->initializer_count);
  if (!added) return satu_no_memory(err);
  *added = graph;
  return SATU_OK;
}

static satu_status state_resolve_node(satu_module *module, satu_graph *graph, satu_node *node,
                                      satu_resource_names *names, satu_error *err) {
  if (!node->op || node->problem) return SATU_OK;
  const satu_op_id id = node->op->id;
  if ((id == SATU_OP_VAR_HANDLE || id == SATU_OP_HASHTABLE) && node->out_count == 1)
    return state_resolve_handle(module, graph, node, names, err);
  if (id == SATU_OP_CALL_ONCE && node->out_count == 0) return state_note_initializer(module, node, err);
  if ((node->op->flags & (SATU_SIDE_EFFECTS | SATU_HOSTED)) != SATU_SIDE_EFFECTS || node->op->updated_inputs ||
      id == SATU_OP_REGISTERED)
    return SATU_OK;
  const satu_operand bytes = {.type = SATU_UINT8};
  return state_add_slot(module, SATU_SLOT_OPERATOR, satu_string_of(node->name), &bytes, &node->slot, err);
}

static satu_status state_resolve_value(satu_module *module, satu_value *value, satu_error *err) {
  static const int64_t nothing[2] = {INT64_C(8) << 32}; // As strings: a count of 0, and one offset.
  satu_operand *operand = &value->operand;
  if (value->producer != SATU_NONE || value->input || value->readers == 0 || value->unsupported) return SATU_OK;
  if (value->variable || value->updated) {
    SATU_TRY(satu_expect_types(operand, "a variable tensor", SATU_PLAIN, err));
    SATU_TRY(satu_keep_constant(value, err));
    SATU_TRY(state_add_slot(module, SATU_SLOT_TENSOR, value->name, operand, &value->slot, err));
    operand->data = NULL;
  } else if (!satu_value_constant(value) && satu_elements(operand) == 0) {
    operand->data = nothing; // An empty constant has no buffer to tell it from an activation.
    operand->string_bytes = satu_strings_header_size(0);
  }
  return SATU_OK;
}

satu_status satu_resolve_state(satu_module *module, satu_graph *graph, satu_resource_names *names, satu_error *err) {
  for (int i = 0; i < graph->value_count; i++) SATU_TRY(state_resolve_value(module, &graph->values[i], err));
  for (int i = 0; i < graph->node_count; i++) {
    const satu_status status = state_resolve_node(module, graph, &graph->nodes[i], names, err);
    if (status != SATU_OK) return satu_node_wrap(&graph->nodes[i], status, err);
  }
  satu_graph_tidy(graph);
  return SATU_OK;
}
