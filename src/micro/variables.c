// Resource variables. Handles are followed while configuring, so a run only copies.
#include "micro/builder.h"
#include "ops/check.h"
#include "ops/control/control.h"

typedef struct satu_micro_variable satu_micro_variable;
struct satu_micro_variable {
  satu_micro_variable *next;
  satu_string container, name;
  satu_micro_value *join; // From its first use on.
  satu_type type;
};
SATU_OPAQUE_RECORD(satu_micro_variable, 28);

static satu_status variables_define_handle(satu_micro_builder *b, const satu_micro_node *node) {
  const satu_resource_options *options = SATU_OPTIONS(&node->view, satu_resource_options);
  satu_micro_variable *variable = b->variables;
  for (; variable; variable = variable->next) {
    SATU_TRY(satu_micro_charge(b, (options->name.size + options->container.size) / 256));
    if (satu_string_equal(variable->name, options->name) && satu_string_equal(variable->container, options->container))
      break;
  }
  if (!variable) {
    variable = SATU_MICRO_BORROW(&b->memory, satu_micro_variable, 1);
    if (!variable) return satu_no_memory(b->err);
    *variable = (satu_micro_variable){.next = b->variables, .container = options->container, .name = options->name};
    b->variables = variable;
  }
  satu_micro_value *handle = SATU_MICRO_BORROW(&b->memory, satu_micro_value, 1);
  SATU_TRY(satu_micro_define(b, satu_read_i32(node->source.outputs.data, 0), handle));
  *handle = (satu_micro_value){.data = variable, .shape = (satu_micro_shape *)&satu_micro_handle_shape};
  return SATU_OK;
}

// It lives through all steps, so it goes first in the planner's list.
static satu_status variables_place(satu_micro_builder *b, satu_micro_variable *variable,
                                   const satu_micro_shape *shape) {
  SATU_TRY(satu_micro_add_join(b, shape, &variable->join));
  satu_buffer *buffer = &variable->join->buffer, **tail = b->buffers_tail;
  SATU_TRY(satu_micro_plan(b, variable->join, shape->capacity));
  buffer->first = 0;
  buffer->last = SATU_MICRO_END;
  if (tail != &b->buffers) {
    *tail = NULL;
    b->buffers_tail = tail;
    buffer->next = b->buffers;
    b->buffers = buffer;
  }
  void *rank = &variable->join->shape->rank;
  return satu_micro_add_state(b, (satu_micro_state){.data = rank, .bytes = sizeof(int32_t), .fill = 0xff}, &rank);
}

satu_status satu_micro_build_variable(satu_micro_builder *b, satu_micro_node *node) {
  if (node->view.op->id == SATU_OP_VAR_HANDLE) return variables_define_handle(b, node);
  const satu_micro_value *handle = satu_micro_port_value(b, node, 0);
  SATU_REQUIRE(handle && satu_micro_is_handle(handle), b->err, "its handle is not that of a variable");
  satu_micro_variable *variable = handle->data;
  const int32_t tensor = satu_micro_port_tensor(node, 1);
  const bool assigns = node->view.op->id == SATU_OP_ASSIGN_VARIABLE;
  satu_micro_value *value = NULL;
  satu_operand *stored = node->operands;
  SATU_TRY(satu_micro_read_stored(b, tensor, stored));
  satu_micro_shape shape = {.capacity = (uint32_t)satu_min_size(satu_bytes(stored), SATU_MICRO_MAX_BYTES)};
  satu_micro_store_shape(&shape, stored);
  if (assigns) SATU_TRY(satu_micro_read_value(b, tensor, &stored->type, &value));
  if (!variable->join) {
    variable->type = stored->type;
    SATU_TRY(variables_place(b, variable, assigns ? value->shape : &shape));
  }
  SATU_REQUIRE(stored->type == variable->type, b->err, "the value is %s, but the resource holds %s",
               satu_type_name(stored->type), satu_type_name(variable->type));
  if (assigns) return satu_micro_assign(b, value, shape.capacity, &variable->join);
  SATU_TRY(satu_micro_assign(b, variable->join, shape.capacity, &value));
  return satu_micro_define(b, tensor, value);
}
