// The roles that a graph's last operators give its outputs.
#include "runtime/metadata/parts.h"
#include "wire/flexbuffer.h"

enum { ROLES_MAX_CONVERSIONS = 4 };

typedef struct {
  const satu_schema *schema;
  const satu_schema_subgraph *subgraph;
  struct roles_maker {
    size_t operator_after, position; // The operator's index plus one, or 0 for a tensor that none makes.
  } * makers;
} roles_graph;

static satu_status roles_find_makers(const roles_graph *graph, satu_error *err) {
  for (size_t i = 0; i < graph->subgraph->operators.offsets.count; i++) {
    satu_schema_operator op;
    SATU_TRY(satu_schema_read_operator(graph->schema, graph->subgraph, i, &op, err));
    for (size_t k = 0; k < op.outputs.count; k++)
      graph->makers[satu_read_i32(op.outputs.data, k)] = (struct roles_maker){i + 1, k};
  }
  return SATU_OK;
}

static satu_status roles_read_shape(const roles_graph *graph, int32_t index, satu_operand *shape, satu_error *err) {
  satu_schema_tensor tensor;
  SATU_TRY(satu_schema_read_tensor(graph->schema, graph->subgraph, (size_t)index, &tensor, err));
  *shape = tensor.operand;
  return SATU_OK;
}

static void roles_take_detection(const satu_schema_operator *op, size_t position, satu_port_metadata *port) {
  static const satu_port_role roles[] = {SATU_PORT_BOXES, SATU_PORT_BOX_CLASSES, SATU_PORT_BOX_SCORES,
                                         SATU_PORT_BOX_COUNT};
  if (position >= SATU_COUNT(roles)) return;
  port->role = roles[position];
  if (port->role == SATU_PORT_BOXES) memcpy(port->box_order, (int[]){1, 0, 3, 2}, sizeof port->box_order);
  satu_flex_map options;
  if (port->role == SATU_PORT_BOX_CLASSES && satu_flex_open(op->custom_options, &options, NULL) == SATU_OK)
    port->class_count = (size_t)satu_max(satu_flex_int(&options, "num_classes", 0), 0);
}

// The best class at each pixel of [1,H,W,C] or [1,C,H,W].
static satu_status roles_take_arg_max(const roles_graph *graph, const satu_schema_operator *op,
                                      satu_port_metadata *port, satu_error *err) {
  satu_operand scores, map;
  SATU_TRY(roles_read_shape(graph, satu_read_i32(op->inputs.data, 0), &scores, err));
  SATU_TRY(roles_read_shape(graph, satu_read_i32(op->outputs.data, 0), &map, err));
  if (scores.rank != 4 || map.rank != 3 || map.dim[1] < 2 || map.dim[2] < 2) return SATU_OK;
  const bool last = scores.dim[1] == map.dim[1] && scores.dim[2] == map.dim[2];
  if (!last && (scores.dim[2] != map.dim[1] || scores.dim[3] != map.dim[2])) return SATU_OK;
  port->role = SATU_PORT_CLASS_MAP;
  port->class_count = (size_t)scores.dim[last ? 3 : 1];
  return SATU_OK;
}

static bool roles_keeps_values(int32_t code) {
  return code == SATU_CODE_QUANTIZE || code == SATU_CODE_DEQUANTIZE || code == SATU_CODE_CAST ||
         code == SATU_CODE_RESHAPE || code == SATU_CODE_EXPAND_DIMS || code == SATU_CODE_SQUEEZE;
}

static satu_status roles_trace(const roles_graph *graph, int32_t tensor, satu_port_metadata *port, satu_error *err) {
  for (int step = 0; step <= ROLES_MAX_CONVERSIONS && graph->makers[tensor].operator_after > 0; step++) {
    satu_schema_operator op;
    SATU_TRY(
        satu_schema_read_operator(graph->schema, graph->subgraph, graph->makers[tensor].operator_after - 1, &op, err));
    if (op.inputs.count == 0 || satu_read_i32(op.inputs.data, 0) < 0) break;
    if (op.code == SATU_CODE_ARG_MAX) return roles_take_arg_max(graph, &op, port, err);
    if (op.code == SATU_CODE_CUSTOM &&
        satu_string_equal(op.custom_name, satu_string_of("TFLite_Detection_PostProcess")))
      roles_take_detection(&op, graph->makers[tensor].position, port);
    if (!roles_keeps_values(op.code)) break;
    tensor = satu_read_i32(op.inputs.data, 0);
  }
  return SATU_OK;
}

// Labels that were stated for one output of a shuffled detector belong to its classes.
static void roles_move_labels(satu_port_metadata *outputs, size_t count) {
  satu_port_metadata *classes = NULL, *labelled = NULL;
  for (satu_port_metadata *port = outputs; port < outputs + count; port++) {
    if (port->role == SATU_PORT_BOX_CLASSES) classes = port;
    if (port->role >= SATU_PORT_BOXES && port->role <= SATU_PORT_BOX_COUNT && port->label_file) labelled = port;
  }
  if (!classes || !labelled || classes->label_file) return;
  classes->label_file = labelled->label_file;
  labelled->label_file = NULL;
}

satu_status satu_read_output_roles(const satu_schema *schema, const satu_schema_subgraph *subgraph,
                                   satu_file_metadata *metadata, satu_error *err) {
  const roles_graph graph = {.schema = schema,
                             .subgraph = subgraph,
                             .makers =
                                 satu_allocate_zeroed(subgraph->tensors.offsets.count * sizeof(struct roles_maker))};
  satu_status status = graph.makers ? roles_find_makers(&graph, err) : satu_no_memory(err);
  for (size_t i = 0; status == SATU_OK && i < subgraph->outputs.count; i++)
    status = roles_trace(&graph, satu_read_i32(subgraph->outputs.data, i), &metadata->outputs[i], err);
  satu_free(graph.makers);
  roles_move_labels(metadata->outputs, subgraph->outputs.count);
  return status;
}
