// IF, STABLEHLO_CASE, WHILE and variables, whose values must keep their shapes. A subgraph is laid out where it is
// called.
#include "export/c/lower.h"
#include "micro/memory.h"
#include "ops/check.h"
#include "ops/control/control.h"

// Copies a value. A target without a place gets a new one in `home`, and the value's shape.
static satu_status branch_assign(const satu_c_scope *s, const satu_node *node, satu_c_value *from, satu_c_value *to,
                                 satu_c_home home, satu_error *err) {
  const size_t bytes = satu_bytes(&from->operand);
  if (to->place.buffer == SATU_NONE) {
    if (!satu_present(&to->operand)) to->operand = from->operand;
    satu_copy_shape(&to->operand, &from->operand);
    to->operand.data = NULL;
    SATU_TRY(satu_c_add_buffer(s->program, (satu_c_buffer){.home = home, .bytes = bytes}, &to->place, err));
  }
  SATU_TRY(satu_expect_types(&from->operand, "the value", SATU_SET(to->operand.type) & ~SATU_STR, err));
  if (!satu_same_shape(&from->operand, &to->operand))
    return satu_fail(err, SATU_UNSUPPORTED, "a value changes from shape %s to %s, which only the interpreter handles",
                     satu_shape_text(&to->operand).text, satu_shape_text(&from->operand).text);
  satu_c_call *call;
  SATU_TRY(satu_c_add_call(s, SATU_C_COPY, node, 1, 1, &call, err));
  call->copy_bytes = bytes;
  call->out[0] = to->place;
  return satu_c_place_of(s->program, from, call->in, err);
}

static satu_status branch_mark(const satu_c_scope *s, satu_c_kind kind, const satu_node *node, int label,
                               satu_c_value *condition, satu_error *err) {
  satu_c_call *call;
  SATU_TRY(satu_c_add_call(s, kind, node, condition != NULL, 0, &call, err));
  call->label = label;
  if (!condition) return SATU_OK;
  SATU_REQUIRE(condition->operand.type == SATU_BOOL && satu_elements(&condition->operand) == 1, err,
               "its condition is not one bool");
  return satu_c_place_of(s->program, condition, call->in, err);
}

static satu_status branch_skip_unless_chosen(const satu_c_scope *s, const satu_node *node, int index, int label,
                                             satu_error *err) {
  satu_c_value *choice = &s->values[node->in[0]];
  if (node->op->id == SATU_OP_IF) return branch_mark(s, SATU_C_JUMP_UNLESS, node, label, choice, err);
  SATU_REQUIRE(choice->operand.type == SATU_INT32 && satu_elements(&choice->operand) == 1, err,
               "its index is not one int32");
  satu_c_call *call;
  SATU_TRY(satu_c_add_call(s, SATU_C_JUMP_UNLESS_CASE, node, 1, 0, &call, err));
  call->label = label;
  call->case_index = index;
  return satu_c_place_of(s->program, choice, call->in, err);
}

// The arguments are values of `s`. One that the callee updates in place gets a copy.
static satu_status branch_call(const satu_c_scope *s, const satu_node *node, int graph, const int *arguments,
                               satu_c_scope *callee, satu_error *err) {
  SATU_TRY(satu_c_open_scope(s, graph, callee, err));
  for (int i = 0; i < callee->graph->input_count; i++) {
    const int input = callee->graph->inputs[i].value;
    satu_c_value *given = &s->values[arguments[i]], *own = &callee->values[input];
    if (callee->graph->values[input].updated) {
      SATU_TRY(branch_assign(s, node, given, own, SATU_C_ARENA, err));
      continue;
    }
    satu_copy_shape(&own->operand, &given->operand);
    own->operand.data = given->operand.data;
    own->place = given->place;
  }
  return satu_c_lower_nodes(callee, err);
}

static satu_c_value *branch_result(const satu_c_scope *callee, int index) {
  return &callee->values[callee->graph->outputs[index].value];
}

static satu_status branch_choose(const satu_c_scope *s, const satu_node *node, satu_error *err) {
  const satu_call_options *call = SATU_NODE_OPTIONS(node, satu_call_options);
  const int end = s->program->label_count++;
  for (int side = 0; side < call->graph_count; side++) {
    const bool last = side + 1 == call->graph_count;
    const int next = last ? end : s->program->label_count++;
    satu_c_scope callee;
    if (!last) SATU_TRY(branch_skip_unless_chosen(s, node, side, next, err));
    SATU_TRY(branch_call(s, node, call->graphs[side], node->in + 1, &callee, err));
    for (int i = 0; i < node->out_count; i++)
      SATU_TRY(branch_assign(s, node, branch_result(&callee, i), &s->values[node->out[i]], SATU_C_ARENA, err));
    if (!last) SATU_TRY(branch_mark(s, SATU_C_JUMP, node, end, NULL, err));
    SATU_TRY(branch_mark(s, SATU_C_LABEL, node, next, NULL, err));
  }
  return SATU_OK;
}

// A list gets its shape from its first item, but a loop's variables keep theirs. So the body is lowered once, into
// `trial`, with its calls thrown away. A list without elements then starts as `zeros` of the shape that this gives it.
static satu_status branch_shape_list(const satu_c_scope *s, const satu_node *node, int index, satu_c_scope *trial,
                                     satu_c_value *zeros, satu_error *err) {
  const satu_operand *list = &s->values[node->in[index]].operand;
  *zeros = (satu_c_value){.place = SATU_C_NOWHERE};
  if (!s->graph->values[node->out[index]].list || satu_elements(list) > 0) return SATU_OK;
  satu_c_call *unused = NULL, **tail = &unused;
  satu_c_scope aside = *s;
  aside.tail = &tail;
  if (!trial->graph)
    SATU_TRY(branch_call(&aside, node, SATU_NODE_OPTIONS(node, satu_call_options)->graphs[1], node->in, trial, err));
  trial->tail = NULL;
  const satu_operand *filled = &branch_result(trial, index)->operand;
  if (filled->dim[0] != list->dim[0] || satu_bytes(filled) >= SATU_MICRO_MAX_BYTES) return SATU_OK;
  zeros->operand = *filled;
  zeros->operand.data = satu_region_take(&s->program->module->region, satu_bytes(filled), 1);
  return zeros->operand.data ? SATU_OK : satu_no_memory(err);
}

static bool branch_passes_on(const satu_graph *body, int index) {
  return body->inputs[index].value == body->outputs[index].value && !body->values[body->inputs[index].value].updated;
}

// The node's outputs are the loop's variables.
static satu_status branch_while(const satu_c_scope *s, const satu_node *node, const int32_t *graphs, satu_error *err) {
  const satu_graph *body = &s->program->module->graphs[graphs[1]];
  const int top = s->program->label_count++, end = s->program->label_count++;
  satu_c_scope trial = {0};
  for (int i = 0; i < node->in_count; i++) {
    satu_c_value *first = &s->values[node->in[i]], *variable = &s->values[node->out[i]], zeros;
    SATU_TRY(branch_shape_list(s, node, i, &trial, &zeros, err));
    if (zeros.operand.data) first = &zeros;
    if (branch_passes_on(body, i) && satu_value_steady(&s->graph->values[node->in[i]]) &&
        !s->graph->values[node->out[i]].updated)
      *variable = *first;
    else
      SATU_TRY(branch_assign(s, node, first, variable, SATU_C_ARENA, err));
  }
  const int older_buffers = s->program->buffer_count;
  satu_c_scope callee;
  SATU_TRY(branch_mark(s, SATU_C_LABEL, node, top, NULL, err));
  SATU_TRY(branch_call(s, node, graphs[0], node->out, &callee, err));
  SATU_TRY(branch_mark(s, SATU_C_JUMP_UNLESS, node, end, branch_result(&callee, 0), err));
  SATU_TRY(branch_call(s, node, graphs[1], node->out, &callee, err));
  for (int i = 0; i < node->in_count; i++) { // One result may be the old value of another variable.
    satu_c_value *result = branch_result(&callee, i), copy = {.place = SATU_C_NOWHERE};
    if (branch_passes_on(body, i) || result->operand.data || result->place.buffer >= older_buffers) continue;
    SATU_TRY(branch_assign(s, node, result, &copy, SATU_C_ARENA, err));
    *result = copy;
  }
  for (int i = 0; i < node->in_count; i++)
    if (!branch_passes_on(body, i))
      SATU_TRY(branch_assign(s, node, branch_result(&callee, i), &s->values[node->out[i]], SATU_C_ARENA, err));
  SATU_TRY(branch_mark(s, SATU_C_JUMP, node, top, NULL, err));
  return branch_mark(s, SATU_C_LABEL, node, end, NULL, err);
}

static satu_status branch_variable(const satu_c_scope *s, const satu_node *node, satu_error *err) {
  const satu_module *module = s->program->module;
  const satu_operand *handle = &s->values[node->in[0]].operand;
  const int32_t slot = handle->data && satu_bytes(handle) == sizeof slot ? satu_read_i32(handle->data, 0) : -1;
  if (slot < 0 || slot >= module->slot_count || module->slots[slot].kind != SATU_SLOT_VARIABLE)
    return satu_fail(err, SATU_UNSUPPORTED, "its handle is not that of one variable");
  satu_c_port *state = &s->program->states[slot];
  satu_c_value variable = {state->operand, state->place};
  if (node->op->id == SATU_OP_READ_VARIABLE) {
    SATU_REQUIRE(state->place.buffer != SATU_NONE, err, "the variable \"%.200s\" is read before it is assigned",
                 state->name);
    return branch_assign(s, node, &variable, &s->values[node->out[0]], SATU_C_ARENA, err);
  }
  SATU_TRY(branch_assign(s, node, &s->values[node->in[1]], &variable, SATU_C_STATE, err));
  state->operand = variable.operand;
  state->place = variable.place;
  return SATU_OK;
}

satu_status satu_c_lower_hosted(const satu_c_scope *s, const satu_node *node, satu_error *err) {
  const int32_t *graphs = SATU_NODE_OPTIONS(node, satu_call_options)->graphs;
  switch (node->op->id) {
    case SATU_OP_IF:
    case SATU_OP_STABLEHLO_CASE: return branch_choose(s, node, err);
    case SATU_OP_WHILE: return branch_while(s, node, graphs, err);
    case SATU_OP_READ_VARIABLE:
    case SATU_OP_ASSIGN_VARIABLE: return branch_variable(s, node, err);
    default: return satu_fail(err, SATU_UNSUPPORTED, "hash tables cannot be exported");
  }
}
