#include "ops/control/body.h"

// A subgraph with at most one operator, which reads the first two inputs.
typedef struct {
  enum { BODY_OTHER, BODY_SECOND_INPUT, BODY_IN_ORDER, BODY_SWAPPED } form;
  size_t input_count;
  satu_type type;
  satu_schema_operator op;
} body_outline;

static satu_status body_read(const satu_options_layout *layout, const satu_schema_operator *source, satu_body *body,
                             body_outline *outline, satu_error *err) {
  const satu_schema *schema = source->schema;
  satu_schema_subgraph graph;
  satu_schema_tensor tensor;
  *outline = (body_outline){.form = BODY_OTHER};
  SATU_TRY(satu_read_table_options(layout, source, body, err));
  SATU_REQUIRE((size_t)body->graph < schema->subgraphs.offsets.count, err,
               "it calls subgraph %d, but there are only %zu", body->graph, schema->subgraphs.offsets.count);
  SATU_TRY(satu_schema_read_subgraph(schema, (size_t)body->graph, &graph, err));
  if (graph.inputs.count < 2 || graph.outputs.count != 1 || graph.operators.offsets.count > 1) return SATU_OK;
  const int32_t a = satu_read_i32(graph.inputs.data, 0), b = satu_read_i32(graph.inputs.data, 1);
  const int32_t result = satu_read_i32(graph.outputs.data, 0);
  SATU_TRY(satu_schema_read_tensor(schema, &graph, (size_t)a, &tensor, err));
  outline->type = tensor.operand.type;
  outline->input_count = graph.inputs.count;
  if (result == b) outline->form = BODY_SECOND_INPUT;
  if (result == b || graph.operators.offsets.count == 0) return SATU_OK;
  const satu_schema_operator *op = &outline->op;
  SATU_TRY(satu_schema_read_operator(schema, &graph, 0, &outline->op, err));
  if (op->inputs.count != 2 || op->outputs.count != 1 || satu_read_i32(op->outputs.data, 0) != result) return SATU_OK;
  const int32_t left = satu_read_i32(op->inputs.data, 0), right = satu_read_i32(op->inputs.data, 1);
  if (left == a && right == b) outline->form = BODY_IN_ORDER;
  if (left == b && right == a) outline->form = BODY_SWAPPED;
  return SATU_OK;
}

// 0 for any other operator.
static satu_combiner body_combiner(const body_outline *outline) {
  const bool activated = satu_field_i8(outline->op.options, 0, 0) != 0, bools = outline->type == SATU_BOOL;
  switch (activated ? SATU_NO_CODE : outline->op.code) {
    case SATU_CODE_ADD:
    case SATU_CODE_STABLEHLO_ADD: return SATU_COMBINE_ADD;
    case SATU_CODE_MUL:
    case SATU_CODE_STABLEHLO_MULTIPLY: return SATU_COMBINE_MUL;
    case SATU_CODE_MINIMUM:
    case SATU_CODE_STABLEHLO_MINIMUM: return SATU_COMBINE_MINIMUM;
    case SATU_CODE_MAXIMUM:
    case SATU_CODE_STABLEHLO_MAXIMUM: return SATU_COMBINE_MAXIMUM;
    case SATU_CODE_LOGICAL_AND:
    case SATU_CODE_STABLEHLO_AND: return bools ? SATU_COMBINE_ALL : 0;
    case SATU_CODE_LOGICAL_OR:
    case SATU_CODE_STABLEHLO_OR: return bools ? SATU_COMBINE_ANY : 0;
    case SATU_CODE_SUB:
    case SATU_CODE_STABLEHLO_SUBTRACT: return outline->form == BODY_IN_ORDER ? SATU_COMBINE_SUBTRACT : 0;
    default: return 0;
  }
}

satu_status satu_read_reducer_options(const satu_options_layout *layout, const satu_schema_operator *source,
                                      void *options, satu_error *err) {
  satu_body *body = options;
  body_outline outline;
  SATU_TRY(body_read(layout, source, body, &outline, err));
  if (outline.form != BODY_OTHER && outline.input_count == 2)
    body->combiner = outline.form == BODY_SECOND_INPUT ? SATU_COMBINE_REPLACE : body_combiner(&outline);
  if (body->combiner) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED,
                   "its subgraph is not one sum, difference, product, minimum, maximum, and, or or replacement");
}

satu_status satu_read_comparator_options(const satu_options_layout *layout, const satu_schema_operator *source,
                                         void *options, satu_error *err) {
  enum { STABLEHLO_GREATER = 3, STABLEHLO_LESS = 5 };
  satu_body *body = options;
  body_outline outline;
  SATU_TRY(body_read(layout, source, body, &outline, err));
  const int32_t code = outline.op.code;
  const int32_t direction = code == SATU_CODE_STABLEHLO_COMPARE ? satu_field_i32(outline.op.options, 0, 0) : 0;
  const bool less = code == SATU_CODE_LESS || direction == STABLEHLO_LESS;
  const bool greater = code == SATU_CODE_GREATER || direction == STABLEHLO_GREATER;
  body->descending = greater == (outline.form == BODY_IN_ORDER);
  if ((less || greater) && outline.form >= BODY_IN_ORDER) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "its subgraph is not one \"less\" or \"greater\" of the first operand");
}
