// From the operators of a subgraph to steps.
#include "micro/builder.h"

enum { STEPS_MOST_FOLDED_BYTES = 64 }; // Enough for any shape.

satu_status satu_micro_add_step(satu_micro_builder *b, satu_run_fn *run, void *params, int in_count, int out_count,
                                satu_micro_step_record **step) {
  if (++b->time == SATU_MICRO_END) return satu_fail(b->err, SATU_UNSUPPORTED, "the steps pass the limit of 65534");
  *step = SATU_MICRO_KEEP(&b->memory, satu_micro_step_record, (size_t)(in_count + out_count + 2) * sizeof(void *));
  if (!*step) return satu_no_memory(b->err);
  **step = (satu_micro_step_record){.next = NULL,
                                    .run = run,
                                    .params = params,
                                    .subgraph = (uint16_t)b->subgraph,
                                    .node = (uint16_t)b->node,
                                    .in_count = (unsigned)in_count,
                                    .out_count = (unsigned)out_count,
                                    .code = b->code};
  *b->tail = *step;
  b->tail = &(*step)->next;
  return SATU_OK;
}

satu_micro_value *satu_micro_port_value(const satu_micro_builder *b, const satu_micro_node *node, int port) {
  const int32_t tensor = satu_micro_port_tensor(node, port);
  return tensor < 0 ? NULL : b->scope->values[tensor];
}

satu_status satu_micro_add_node_step(satu_micro_builder *b, const satu_micro_node *node, size_t scratch_bytes) {
  satu_micro_step_record *step;
  const satu_op_view *view = &node->view;
  const int count = view->in_count + view->out_count;
  SATU_TRY(satu_micro_add_step(b, node->run, view->params, view->in_count, view->out_count, &step));
  void **ports = step->ports;
  for (int i = 0; i < count; i++) {
    satu_micro_value *value = satu_micro_port_value(b, node, i);
    if (i >= view->in_count)
      SATU_TRY(satu_micro_plan(b, value, value->dynamic ? value->shape->capacity : satu_bytes(&view->in[i])));
    ports[i] = value ? satu_micro_use(b, value) : (void *)view->in[i].data;
  }
  const void *key = b->scope->source.operators.offsets.data + 4 * (size_t)b->node; // All calls of a subgraph share it.
  if (view->state_bytes > 0)
    SATU_TRY(satu_micro_add_state(b, (satu_micro_state){.bytes = view->state_bytes, .key = key}, &ports[count + 1]));
  if (scratch_bytes == 0) return SATU_OK;
  ports[count] = SATU_MICRO_BORROW(&b->memory, satu_micro_value, 1);
  return satu_micro_plan(b, ports[count], scratch_bytes);
}

// Tells the planner which inputs output 0 could overwrite.
static void steps_offer_inputs(satu_micro_builder *b, const satu_micro_node *node) {
  const satu_op_view *view = &node->view;
  const bool elementwise = view->op->flags & SATU_IN_PLACE;
  if (!elementwise && (node->in_place_bytes == 0 || node->in_place_bytes >= SATU_MICRO_MAX_BYTES)) return;
  satu_buffer *output = &satu_micro_port_value(b, node, view->in_count)->buffer;
  output->in_place_bytes = elementwise ? 0 : node->in_place_bytes;
  for (int i = 0; i <= elementwise && i < view->in_count; i++) {
    const satu_micro_value *input = satu_micro_port_value(b, node, i);
    bool fits = input && input->root && (input->root == input || input->buffer.offset == 0);
    if (elementwise) fits &= satu_same_shape(&view->in[i], view->out) && satu_bytes(&view->in[i]) == output->bytes;
    for (int j = 0; fits && j < view->in_count; j++) {
      const satu_micro_value *other = satu_micro_port_value(b, node, j);
      fits = j == i || !other || other->root != input->root || (elementwise && other == input);
    }
    if (fits) output->over[i] = &input->root->buffer;
  }
}

// A node whose output is a part of an input needs no step.
static bool steps_alias(const satu_micro_builder *b, const satu_micro_node *node) {
  const satu_op_view *view = &node->view;
  satu_micro_value *source = view->view_of < 0 ? NULL : satu_micro_port_value(b, node, view->view_of);
  if (!source || !source->root || view->out_count != 1 || view->view_offset % SATU_MICRO_ALIGNMENT != 0) return false;
  satu_micro_value *value = satu_micro_port_value(b, node, view->in_count);
  value->root = source->root;
  value->buffer.offset = (source->root == source ? 0 : source->buffer.offset) + view->view_offset;
  value->shared = source->shared = true;
  return true;
}

static satu_status steps_keep(satu_micro_builder *b, const satu_micro_node *node, int output, const void *data) {
  satu_micro_value *value = satu_micro_port_value(b, node, node->view.in_count + output);
  const size_t bytes = satu_bytes(&node->view.out[output]);
  value->known = true;
  value->data = satu_micro_take(&b->memory, &b->memory.kept, bytes, NULL);
  if (!value->data) return satu_no_memory(b->err);
  memcpy(value->data, data, bytes);
  return SATU_OK;
}

// Runs a node now if its inputs are known and its output is small, so that shapes made from shapes stay static.
SATU_MICRO_OWN_FRAME static satu_status steps_fold(satu_micro_builder *b, const satu_micro_node *node,
                                                   satu_micro_stack before_params, bool *folded) {
  const satu_op_view *view = &node->view;
  const void *inputs[SATU_MAX_RANK];
  _Alignas(16) uint8_t scratch[STEPS_MOST_FOLDED_BYTES], result[STEPS_MOST_FOLDED_BYTES];
  if (node->run) {
    if (view->out_count != 1 || view->in_count > SATU_MAX_RANK || satu_bytes(view->out) > sizeof result ||
        view->scratch_bytes > sizeof scratch || (view->op->flags & SATU_SIDE_EFFECTS) || node->row->tuned)
      return SATU_OK;
    for (int i = 0; i < view->in_count; i++) {
      inputs[i] = view->in[i].data;
      if (!inputs[i] && satu_present(&view->in[i]) && !(view->op->flags & SATU_SHAPE_ONLY)) return SATU_OK;
    }
    if (node->run(view->params,
                  &(satu_buffers){.in = inputs, .out = (void *[]){result}, .scratch = scratch, .state = NULL},
                  NULL) != SATU_OK)
      return SATU_OK;
  }
  *folded = true;
  b->memory.kept = before_params;
  for (int i = 0; i < view->out_count; i++) SATU_TRY(steps_keep(b, node, i, result));
  return SATU_OK;
}

static satu_status steps_finish(satu_micro_builder *b, const satu_micro_node *node, satu_micro_stack before_params) {
  const satu_op_view *view = &node->view;
  bool stepless = false;
  SATU_TRY(steps_fold(b, node, before_params, &stepless));
  if (!stepless && steps_alias(b, node)) {
    stepless = true;
    b->memory.kept = before_params;
  }
  for (int i = 0; i < view->out_count; i++)
    SATU_TRY(satu_micro_note_shape(b, satu_micro_port_tensor(node, view->in_count + i), &view->out[i]));
  if (stepless) return SATU_OK;
  SATU_TRY(satu_micro_add_node_step(b, node, view->scratch_bytes));
  steps_offer_inputs(b, node);
  return SATU_OK;
}

// Fills the view's operands, and finds whether the node's shapes must wait for the run.
static satu_status steps_read_operands(satu_micro_builder *b, const satu_micro_node *node, bool *dynamic) {
  const satu_op_view *view = &node->view;
  satu_operand *operands = node->operands;
  uint64_t needed = view->op->shape_inputs, updated = view->op->updated_inputs;
  for (int i = view->in_count; i < satu_micro_port_count(node); i++) {
    SATU_TRY(satu_micro_read_stored(b, satu_micro_port_tensor(node, i), &operands[i]));
    if (operands[i].type == SATU_STRING) needed = UINT64_MAX;
    if (i < view->in_count + view->out_count)
      SATU_TRY(
          satu_micro_define(b, satu_micro_port_tensor(node, i), SATU_MICRO_BORROW(&b->memory, satu_micro_value, 1)));
  }
  for (int i = 0; i < view->in_count; i++, needed = (uint64_t)((int64_t)needed >> 1), updated >>= 1) {
    const int32_t tensor = satu_micro_port_tensor(node, i);
    satu_micro_value *value = NULL;
    if (tensor >= 0) SATU_TRY(satu_micro_read_input(b, tensor, updated & 1, &operands[i], &value));
    if (value && satu_micro_is_handle(value))
      return satu_fail(b->err, SATU_UNSUPPORTED, "its input %d is a resource", i);
    *dynamic |= value && (value->dynamic || ((needed & 1) && !value->known));
  }
  return SATU_OK;
}

static satu_status steps_build_node(satu_micro_builder *b, satu_micro_node *node) {
  if (node->row->build) {
    satu_micro_note_row(b, node->row, -1);
    return node->row->build(b, node);
  }
  bool dynamic = false;
  SATU_TRY(steps_read_operands(b, node, &dynamic));
  if (dynamic) {
    const satu_micro_op *feature;
    SATU_TRY(satu_micro_find_feature(b, SATU_MICRO_DYNAMIC_CODE, &feature));
    return feature->build(b, node);
  }
  // The 16x8 kernels scan their weights.
  if (node->view.in_count > 1 && node->view.in[0].type == SATU_INT16 && node->view.in[1].data)
    SATU_TRY(satu_micro_charge(b, satu_elements(&node->view.in[1]) / 64));
  const satu_micro_stack before_params = b->memory.kept;
  const satu_status status = satu_micro_prepare_node(node, b->err);
  const satu_micro_op *halves = status == SATU_UNSUPPORTED ? satu_micro_feature(b->micro, SATU_MICRO_HALF_CODE) : NULL;
  SATU_TRY(halves ? halves->build(b, node) : status);
  satu_micro_note_row(b, node->row, node->view.family);
  return steps_finish(b, node, before_params);
}

satu_status satu_micro_enter(satu_micro_builder *b, size_t subgraph) {
  if (subgraph >= b->schema.subgraphs.offsets.count || subgraph > UINT16_MAX)
    return satu_fail(b->err, SATU_INVALID_MODEL, "there is no subgraph %zu", subgraph);
  satu_micro_scope *scope = b->scope = SATU_MICRO_BORROW(&b->memory, satu_micro_scope, 1);
  if (!scope) return satu_no_memory(b->err);
  scope->index = subgraph;
  const satu_schema_subgraph *source = &scope->source;
  SATU_TRY(satu_schema_read_subgraph(&b->schema, subgraph, &scope->source, b->err));
  if (source->operators.offsets.count > UINT16_MAX)
    return satu_fail(b->err, SATU_UNSUPPORTED, "subgraph %zu passes the limit of 65535 operators", subgraph);
  SATU_TRY(satu_micro_charge(b, source->tensors.offsets.count + source->inputs.count + source->outputs.count));
  scope->values = (satu_micro_value **)SATU_MICRO_BORROW(&b->memory, satu_pointer, source->tensors.offsets.count);
  if (!scope->values) return satu_no_memory(b->err);
  const satu_micro_op *sorter = satu_micro_feature(b->micro, SATU_MICRO_UNSORTED_CODE);
  return sorter ? sorter->build(b, NULL) : SATU_OK;
}

satu_status satu_micro_build_operators(satu_micro_builder *b) {
  const int32_t caller_subgraph = b->subgraph, caller = b->node, caller_code = b->code;
  const satu_schema_subgraph *source = &b->scope->source;
  b->subgraph = (int32_t)b->scope->index;
  satu_micro_node node = {.micro = b->micro, .memory = &b->memory};
  for (size_t i = 0; i < source->operators.offsets.count; i++) {
    b->node = b->scope->order ? b->scope->order[i] : (int32_t)i;
    SATU_TRY(satu_micro_charge(b, 0));
    SATU_TRY(satu_micro_open_node(&node, &b->schema, source, (size_t)b->node, b->err));
    b->code = node.source.code;
    if (node.aliases) satu_micro_note_row(b, node.aliases, -1);
    SATU_TRY(steps_build_node(b, &node));
  }
  b->subgraph = caller_subgraph;
  b->node = caller;
  b->code = caller_code;
  return SATU_OK;
}
