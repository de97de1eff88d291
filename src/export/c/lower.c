#include "export/c/lower.h"

#include "export/c/custom.h"
#include "graph/view.h"
#include "memory/planner.h"
#include "micro/memory.h"
#include "micro/row.h"

enum { LOWER_MOST_FOLDED_BYTES = 4096 };

satu_status satu_c_add_buffer(satu_c_program *program, satu_c_buffer buffer, satu_c_place *place, satu_error *err) {
  if (program->buffer_count == 4 * SATU_MICRO_MAX_BUFFERS || buffer.bytes >= SATU_MICRO_MAX_BYTES)
    return satu_fail(err, SATU_UNSUPPORTED, "exported code has at most %d tensors, each below 1 GiB",
                     4 * SATU_MICRO_MAX_BUFFERS);
  satu_c_buffer *added = SATU_APPEND(program->module, program->buffers, program->buffer_count);
  if (!added) return satu_no_memory(err);
  *added = buffer;
  *place = (satu_c_place){program->buffer_count - 1};
  return SATU_OK;
}

satu_status satu_c_add_call(const satu_c_scope *s, satu_c_kind kind, const satu_node *node, int in_count, int out_count,
                            satu_c_call **result, satu_error *err) {
  satu_region *region = &s->program->module->region;
  satu_c_call *call = *result = SATU_TAKE(region, satu_c_call, 1);
  satu_c_place *places = SATU_TAKE(region, satu_c_place, (size_t)in_count + (size_t)out_count);
  if (!call || !places) return satu_no_memory(err);
  for (int i = 0; i < in_count + out_count; i++) places[i] = SATU_C_NOWHERE;
  *call = (satu_c_call){.kind = kind,
                        .in = places,
                        .out = places + in_count,
                        .scratch = SATU_C_NOWHERE,
                        .state = SATU_C_NOWHERE,
                        .in_count = in_count,
                        .out_count = out_count,
                        .node = node};
  **s->tail = call;
  *s->tail = &call->next;
  return SATU_OK;
}

satu_status satu_c_place_of(satu_c_program *program, satu_c_value *value, satu_c_place *place, satu_error *err) {
  const satu_c_buffer wanted = {
      .home = SATU_C_CONSTANT, .bytes = satu_bytes(&value->operand), .data = value->operand.data};
  for (int i = 0; value->place.buffer == SATU_NONE && i < program->buffer_count; i++) {
    const satu_c_buffer *other = &program->buffers[i];
    if (other->home == SATU_C_CONSTANT && other->data == wanted.data && other->bytes >= wanted.bytes)
      value->place.buffer = i;
  }
  if (value->place.buffer == SATU_NONE) SATU_TRY(satu_c_add_buffer(program, wanted, &value->place, err));
  *place = value->place;
  return SATU_OK;
}

static const satu_operand *lower_operand(const void *scope, int value) {
  return &((const satu_c_scope *)scope)->values[value].operand;
}

// Notes the size of the parameters, which are the last thing that a `prepare` allocates.
typedef struct {
  satu_region *region;
  size_t bytes;
} lower_allocator;

static void *lower_allocate(void *context, size_t bytes) {
  lower_allocator *allocator = context;
  allocator->bytes = bytes;
  return satu_region_take(allocator->region, bytes, 1);
}

static const char *lower_run_name(const satu_op_view *view) {
  static const struct {
    satu_run_fn *run;
    const char *name;
  } names[] = {
#define SATU_RUN(families, function) {function, #function},
#define SATU_ROW(id, name, code, methods, arity, fields, ...) __VA_ARGS__
#include "ops/rows.inc"
#undef SATU_RUN
  };
  for (size_t i = 0; i < SATU_COUNT(names); i++)
    if (names[i].run == satu_op_run_for(view->op, view->family)) return names[i].name;
  return NULL;
}

// Fills the call's function and parameters: a tuned kernel's if one takes the node, or else the operator's own.
static satu_status lower_prepare(satu_op_view *view, satu_c_call *call, bool *packed, satu_error *err) {
  static const struct {
    satu_op_id id;
    satu_family family;
    satu_micro_prepare_fn *prepare;
    const char *run;
  } kernels[] = {
#define LOWER_KERNEL(op, form, family, prepare, run) {SATU_OP_##op, (satu_family)(family), prepare, #run},
      SATU_MICRO_KERNELS(LOWER_KERNEL)};
  for (size_t i = 0; i < SATU_COUNT(kernels); i++) {
    if (kernels[i].id != view->op->id || view->family != kernels[i].family) continue;
    const satu_status status = kernels[i].prepare(view, &call->in_place_bytes, err);
    if (status == SATU_UNSUPPORTED) continue;
    call->function = kernels[i].run;
    return status == SATU_OK ? satu_micro_pack(view, packed, err) : status;
  }
  const bool custom = view->op->id == SATU_OP_REGISTERED;
  call->function = custom ? "satu_custom_run_exported" : lower_run_name(view);
  return custom ? satu_c_prepare_custom(view, err) : view->op->methods->prepare(view, err);
}

// Shapes that are made from shapes are known here, as is all that follows from them and constants.
static bool lower_can_evaluate(const satu_c_scope *s, const satu_node *node, const satu_op_view *view) {
  if (satu_view_is_idle(view)) return true;
  bool known = satu_node_is_pure(node);
  for (int i = 0; i < node->out_count; i++)
    known &= satu_bytes(&view->out[i]) <= LOWER_MOST_FOLDED_BYTES && !s->graph->values[node->out[i]].updated;
  for (int i = 0; i < node->in_count && !(node->op->flags & SATU_SHAPE_ONLY); i++)
    known &= node->in[i] == SATU_NONE || view->in[i].data;
  return known;
}

static satu_status lower_evaluate(const satu_c_scope *s, const satu_node *node, satu_op_view *view, satu_error *err) {
  satu_region *region = &s->program->module->region;
  void **outputs = SATU_TAKE(region, void *, (size_t)node->out_count);
  for (int i = 0; outputs && i < node->out_count; i++) {
    outputs[i] = satu_region_take(region, satu_bytes(&view->out[i]), 1);
    if (!outputs[i]) return satu_no_memory(err);
    s->values[node->out[i]].operand.data = outputs[i];
  }
  return outputs ? satu_view_evaluate(view, outputs, err) : satu_no_memory(err);
}

static bool lower_alias(const satu_c_scope *s, const satu_node *node, const satu_op_view *view) {
  if (view->view_of < 0 || node->out_count != 1 || view->view_offset % SATU_MICRO_ALIGNMENT != 0) return false;
  const int source = node->in[view->view_of];
  const satu_c_place place = s->values[source].place;
  if (place.buffer == SATU_NONE || s->program->buffers[place.buffer].home != SATU_C_ARENA ||
      s->graph->values[source].updated || s->graph->values[node->out[0]].updated)
    return false;
  s->values[node->out[0]].place = (satu_c_place){place.buffer, place.offset + view->view_offset};
  return true;
}

static satu_status lower_connect(const satu_c_scope *s, const satu_op_view *view, bool packed, satu_c_call *call,
                                 satu_error *err) {
  satu_c_program *program = s->program;
  const satu_node *node = call->node;
  for (int i = 0; i < (packed ? 1 : node->in_count); i++) {
    if (node->in[i] == SATU_NONE) continue;
    SATU_TRY(satu_c_place_of(program, &s->values[node->in[i]], &call->in[i], err));
    if (i < 64 && (node->op->flags & SATU_IN_PLACE) && satu_same_shape(&view->in[i], view->out) &&
        satu_bytes(&view->in[i]) == satu_bytes(view->out))
      call->overwritable |= SATU_IN(i);
  }
  for (int i = 0; i < node->out_count; i++) {
    SATU_TRY(satu_c_add_buffer(program, (satu_c_buffer){.home = SATU_C_ARENA, .bytes = satu_bytes(&view->out[i])},
                               &call->out[i], err));
    s->values[node->out[i]].place = call->out[i];
  }
  if (view->scratch_bytes > 0)
    SATU_TRY(satu_c_add_buffer(program, (satu_c_buffer){.home = SATU_C_ARENA, .bytes = view->scratch_bytes},
                               &call->scratch, err));
  if (view->state_bytes == 0) return SATU_OK;
  satu_c_place *state = node->slot == SATU_NONE ? &call->state : &program->states[node->slot].place;
  if (state->buffer == SATU_NONE)
    SATU_TRY(satu_c_add_buffer(program, (satu_c_buffer){.home = SATU_C_STATE, .bytes = view->state_bytes}, state, err));
  if (program->buffers[state->buffer].bytes < view->state_bytes)
    return satu_fail(err, SATU_UNSUPPORTED, "its calls need state of different sizes");
  call->state = *state;
  return SATU_OK;
}

// Sizes that come as data are taken to be those in the file, which each run then checks.
static satu_status lower_assume_sizes(const satu_c_scope *s, const satu_node *node, satu_op_view *view, int input,
                                      satu_error *err) {
  int64_t *sizes = SATU_TAKE(&s->program->module->region, int64_t, SATU_MAX_RANK);
  if (!sizes) return satu_no_memory(err);
  if (s->graph->values[node->out[0]].open_dims || !satu_micro_guess_sizes(view, input, sizes))
    return satu_fail(err, SATU_UNSUPPORTED, "its shapes depend on data, which only the interpreter handles");
  ((satu_operand *)view->in)[input].data = sizes;
  satu_c_call *call;
  SATU_TRY(satu_c_add_call(s, SATU_C_EXPECT, node, 2, 0, &call, err));
  call->copy_bytes = satu_bytes(&view->in[input]);
  call->in[0] = s->values[node->in[input]].place;
  return satu_c_place_of(s->program, &(satu_c_value){view->in[input], SATU_C_NOWHERE}, &call->in[1], err);
}

static satu_status lower_infer(const satu_c_scope *s, const satu_node *node, satu_op_view *view, satu_error *err) {
  SATU_TRY(satu_node_view(node, lower_operand, s, &s->program->module->region, view, err));
  for (int i = 0; i < node->in_count; i++)
    if (satu_node_needs_value(s->graph, node, i) && !view->in[i].data)
      SATU_TRY(lower_assume_sizes(s, node, view, i, err));
  SATU_TRY(satu_op_infer(view, err));
  for (int i = 0; i < node->out_count; i++) {
    s->values[node->out[i]].operand = view->out[i];
    if (satu_elements(&view->out[i]) > 1 << 27)
      return satu_fail(err, SATU_UNSUPPORTED, "an output passes a 32-bit target's limit of 2^27 elements");
  }
  return SATU_OK;
}

static satu_status lower_node(const satu_c_scope *s, const satu_node *node, satu_error *err) {
  satu_region *region = &s->program->module->region;
  satu_op_view *view = SATU_TAKE(region, satu_op_view, 1);
  lower_allocator *allocator = SATU_TAKE(region, lower_allocator, 1);
  if (!view || !allocator) return satu_no_memory(err);
  SATU_TRY(lower_infer(s, node, view, err));
  if (node->op->id == SATU_OP_IDENTITY && view->in[0].data) { // An output that is a constant stays in flash.
    s->values[node->out[0]].operand.data = view->in[0].data;
    return SATU_OK;
  }
  if (lower_can_evaluate(s, node, view)) return lower_evaluate(s, node, view, err);
  allocator->region = region;
  view->allocate = lower_allocate;
  view->allocator = allocator;
  satu_c_call prepared = {0}, *call;
  bool packed = false;
  SATU_TRY(lower_prepare(view, &prepared, &packed, err));
  if (lower_alias(s, node, view)) return SATU_OK;
  SATU_TRY(satu_c_add_call(s, SATU_C_RUN, node, node->in_count, node->out_count, &call, err));
  call->function = prepared.function;
  call->in_place_bytes = prepared.in_place_bytes;
  call->params = view->params;
  call->params_bytes = allocator->bytes;
  call->params_record = view->params_record;
  call->view = view;
  s->program->has_custom_ops |= node->op->id == SATU_OP_REGISTERED;
  return lower_connect(s, view, packed, call, err);
}

satu_status satu_c_lower_nodes(const satu_c_scope *s, satu_error *err) {
  for (const satu_node *node = s->graph->nodes; node < s->graph->nodes + s->graph->node_count; node++) {
    const satu_status status =
        node->op->flags & SATU_HOSTED ? satu_c_lower_hosted(s, node, err) : lower_node(s, node, err);
    if (status != SATU_OK) return satu_node_wrap(node, status, err);
  }
  return SATU_OK;
}

satu_status satu_c_open_scope(const satu_c_scope *outer, int index, satu_c_scope *s, satu_error *err) {
  satu_c_program *program = outer->program;
  const satu_graph *graph = &program->module->graphs[index];
  SATU_TRY(satu_module_charge(program->module, 16 * (uint64_t)(1 + graph->value_count + graph->node_count), err));
  *s = (satu_c_scope){.program = program,
                      .tail = outer->tail,
                      .graph = graph,
                      .values = SATU_TAKE(&program->module->region, satu_c_value, (size_t)graph->value_count)};
  if (!s->values) return satu_no_memory(err);
  for (int i = 0; i < graph->value_count; i++) {
    const satu_value *value = &graph->values[i];
    s->values[i] =
        (satu_c_value){value->operand, value->slot == SATU_NONE ? SATU_C_NOWHERE : program->states[value->slot].place};
  }
  return SATU_OK;
}

// All state gets its place first, so that the exports of a model's signatures lay it out alike.
static satu_status lower_states(satu_c_program *program, const satu_operand *slots, satu_error *err) {
  for (int i = 0; i < program->state_count; i++) {
    const satu_slot *slot = &program->module->slots[i];
    satu_c_port *state = &program->states[i];
    *state = (satu_c_port){.name = slot->name, .operand = slots[i], .place = SATU_C_NOWHERE};
    state->operand.data = NULL;
    if (!satu_present(&slots[i]) || (slot->kind != SATU_SLOT_TENSOR && slot->kind != SATU_SLOT_VARIABLE)) continue;
    SATU_TRY(satu_c_add_buffer(
        program, (satu_c_buffer){.home = SATU_C_STATE, .bytes = satu_bytes(&slots[i]), .data = slots[i].data},
        &state->place, err));
  }
  return satu_c_place_custom_states(program, err);
}

satu_status satu_c_lower(satu_c_program *program, const satu_entry *entry, const satu_operand *slots, satu_error *err) {
  satu_module *module = program->module;
  const satu_graph *graph = &module->graphs[entry->graph];
  program->input_count = graph->input_count;
  program->output_count = graph->output_count;
  program->state_count = module->slot_count;
  program->inputs = SATU_TAKE(&module->region, satu_c_port, (size_t)graph->input_count);
  program->outputs = SATU_TAKE(&module->region, satu_c_port, (size_t)graph->output_count);
  program->states = SATU_TAKE(&module->region, satu_c_port, (size_t)module->slot_count);
  if (!program->inputs || !program->outputs || !program->states) return satu_no_memory(err);
  SATU_TRY(lower_states(program, slots, err));
  satu_c_call **tail = &program->calls;
  satu_c_scope s;
  SATU_TRY(satu_c_open_scope(&(satu_c_scope){.program = program, .tail = &tail}, entry->graph, &s, err));
  for (int i = 0; i < graph->input_count; i++) {
    satu_c_value *value = &s.values[graph->inputs[i].value];
    if (value->operand.type == SATU_STRING)
      return satu_fail(err, SATU_UNSUPPORTED, "input %d holds strings, whose size is open", i);
    if (value->place.buffer == SATU_NONE)
      SATU_TRY(satu_c_add_buffer(program, (satu_c_buffer){.home = SATU_C_ARENA, .bytes = satu_bytes(&value->operand)},
                                 &value->place, err));
    const char *alias = entry->input_aliases[i];
    program->inputs[i] =
        (satu_c_port){.name = alias ? alias : graph->inputs[i].name, .operand = value->operand, .place = value->place};
    program->buffers[value->place.buffer].lasting |= graph->values[graph->inputs[i].value].updated;
  }
  SATU_TRY(satu_c_lower_nodes(&s, err));
  for (int i = 0; i < graph->output_count; i++) {
    satu_c_value *value = &s.values[graph->outputs[i].value];
    const char *alias = entry->output_aliases[i];
    program->outputs[i] = (satu_c_port){.name = alias ? alias : graph->outputs[i].name, .operand = value->operand};
    SATU_TRY(satu_c_place_of(program, value, &program->outputs[i].place, err));
  }
  return SATU_OK;
}
