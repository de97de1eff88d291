// Nodes and ports with stated shapes.
#include "files/language/network.h"

// An open size is stored as 1, with its bit in `open_dims`.
static void emit_mark_open(satu_builder *b, int index) {
  if (b->status != SATU_OK) return;
  satu_value *value = &b->graph->values[index];
  for (int axis = 0; axis < value->operand.rank; axis++) {
    if (value->operand.dim[axis] != SATU_OPEN_SIZE) continue;
    value->operand.dim[axis] = 1;
    value->open_dims |= 1U << axis;
  }
}

satu_operand satu_network_like(const satu_builder *b, int value) {
  if (b->status != SATU_OK) return (satu_operand){0};
  satu_operand shape = satu_build_shape(b, value);
  for (int axis = 0; axis < shape.rank; axis++)
    if (b->graph->values[value].open_dims >> axis & 1) shape.dim[axis] = SATU_OPEN_SIZE;
  return shape;
}

satu_operand satu_network_typed(const satu_builder *b, int value, satu_type type) {
  satu_operand shape = satu_network_like(b, value);
  shape.type = type;
  return shape;
}

int satu_network_nodes(satu_builder *b, const satu_new_node *node) {
  if (b->status != SATU_OK) return 0;
  satu_new_node shaped = *node;
  shaped.shaped = true;
  b->source.source_index = b->graph->node_count;
  const int first = satu_build_node(b, &shaped);
  for (int i = 0; i < node->out_count; i++) emit_mark_open(b, first + i);
  return first;
}

int satu_network_emit(satu_builder *b, satu_op_id id, const void *options, size_t options_bytes, satu_operand out,
                      const int *in, int count) {
  return satu_network_nodes(b, &(satu_new_node){.id = id,
                                                .options = options,
                                                .options_bytes = options_bytes,
                                                .in = in,
                                                .in_count = count,
                                                .out = &out,
                                                .out_count = satu_present(&out)});
}

int satu_network_integer(satu_builder *b, int64_t number) {
  int32_t *data = satu_build_take(b, 1, sizeof *data);
  if (data) *data = (int32_t)number;
  return satu_build_value(b, (satu_operand){.type = SATU_INT32, .data = data});
}

int satu_network_reshape(satu_builder *b, int x, satu_operand shape) {
  const int sizes = satu_build_list(b, shape.dim, shape.rank);
  return SATU_EMIT(b, RESHAPE, shape, x, sizes);
}

static void emit_add_port(satu_builder *b, satu_port **ports, int *count, const char *name, int value) {
  satu_port *port = b->status == SATU_OK ? SATU_APPEND(b->module, *ports, *count) : NULL;
  if (port) *port = (satu_port){.value = satu_build_name(b, value, name), .name = name};
  if (!port && b->status == SATU_OK) b->status = satu_no_memory(b->err);
}

int satu_network_input(satu_builder *b, const char *name, satu_operand shape) {
  const int value = satu_build_value(b, shape);
  emit_mark_open(b, value);
  emit_add_port(b, &b->graph->inputs, &b->graph->input_count, name, value);
  return value;
}

void satu_network_output(satu_builder *b, const char *name, int value) {
  emit_add_port(b, &b->graph->outputs, &b->graph->output_count, name, value);
}

int satu_network_start_graph(satu_builder *b, const char *name) {
  satu_graph *graph = b->status == SATU_OK ? SATU_APPEND(b->module, b->module->graphs, b->module->graph_count) : NULL;
  if (!graph && b->status == SATU_OK) b->status = satu_no_memory(b->err);
  if (!graph) return 0;
  graph->name = satu_string_of(name);
  b->graph = graph;
  return b->source.source_graph = b->module->graph_count - 1;
}

int satu_network_count(satu_builder *b, int x) {
  const int sizes = SATU_EMIT(b, SHAPE, SATU_SHAPED(SATU_INT32, satu_network_like(b, x).rank), x);
  const int axis = satu_network_integer(b, 0);
  return SATU_EMIT(b, GATHER, SATU_SCALAR(SATU_INT32), sizes, axis);
}

int satu_network_positions(satu_builder *b, int x, int first) {
  const satu_operand list = SATU_SHAPED(SATU_INT32, satu_network_like(b, x).dim[0]);
  const int zero = satu_network_integer(b, 0), count = satu_network_count(b, x), one = satu_network_integer(b, 1);
  const int offsets = SATU_EMIT(b, RANGE, list, zero, count, one);
  return SATU_EMIT(b, ADD, list, offsets, first);
}
