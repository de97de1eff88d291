// IF, STABLEHLO_CASE, WHILE, CALL, CALL_ONCE and composites. Each subgraph is laid out where it is called, and reads
// its inputs where they lie.
#include "micro/builder.h"
#include "ops/check.h"
#include "ops/control/control.h"

typedef struct {
  satu_micro_value *value;
  satu_type type;
} micro_argument;
SATU_OPAQUE_RECORD(micro_argument, 8);

typedef struct {
  micro_argument *items;
  size_t count;
} micro_arguments;

static satu_status calls_read(satu_micro_builder *b, satu_vector tensors, micro_arguments *list) {
  SATU_TRY(satu_micro_charge(b, tensors.count));
  *list = (micro_arguments){SATU_MICRO_BORROW(&b->memory, micro_argument, tensors.count), tensors.count};
  if (!list->items) return satu_no_memory(b->err);
  for (size_t i = 0; i < tensors.count; i++)
    SATU_TRY(satu_micro_read_value(b, satu_read_i32(tensors.data, i), &list->items[i].type, &list->items[i].value));
  return SATU_OK;
}

// Gives the stored size of the tensor that an argument is meant for.
static satu_status calls_match(satu_micro_builder *b, satu_vector tensors, micro_arguments list, size_t index,
                               size_t *bytes) {
  satu_operand stored;
  SATU_TRY(satu_micro_read_stored(b, satu_read_i32(tensors.data, index), &stored));
  SATU_REQUIRE(stored.type == list.items[index].type, b->err,
               "value %zu is %s on one side of the call and %s on the other", index, satu_type_name(stored.type),
               satu_type_name(list.items[index].type));
  *bytes = satu_bytes(&stored);
  return SATU_OK;
}

static satu_status calls_expect_count(const satu_micro_builder *b, size_t count, size_t needed) {
  SATU_REQUIRE(count == needed, b->err, "its subgraph has %zu values where %zu are needed", count, needed);
  return SATU_OK;
}

static satu_status calls_define(satu_micro_builder *b, satu_vector tensors, micro_arguments list) {
  SATU_TRY(calls_expect_count(b, tensors.count, list.count));
  for (size_t i = 0, bytes; i < list.count; i++) {
    SATU_TRY(calls_match(b, tensors, list, i, &bytes));
    b->scope->values[satu_read_i32(tensors.data, i)] = list.items[i].value; // Of two for one tensor, the later counts.
    list.items[i].value->shared = true;
  }
  return SATU_OK;
}

static satu_status calls_lay_out(satu_micro_builder *b, int32_t subgraph, micro_arguments inputs,
                                 micro_arguments *outputs) {
  satu_micro_scope *caller = b->scope;
  if (b->depth++ == SATU_MICRO_MAX_NESTING)
    return satu_fail(b->err, SATU_UNSUPPORTED, "subgraphs nest past the limit of %d", SATU_MICRO_MAX_NESTING);
  SATU_TRY(satu_micro_enter(b, (size_t)subgraph));
  SATU_TRY(calls_define(b, b->scope->source.inputs, inputs));
  SATU_TRY(satu_micro_build_operators(b));
  SATU_TRY(calls_read(b, b->scope->source.outputs, outputs));
  b->scope = caller;
  b->depth--;
  return SATU_OK;
}

static satu_status calls_check_condition(const void *shape, const satu_buffers *io, satu_error *err) {
  if (((const satu_micro_shape *)shape)->bytes == 1) return SATU_OK;
  return satu_fail(err, SATU_BAD_DATA, "its condition is not one bool");
}

// The caller sets the jump's target.
static satu_status calls_jump_unless(satu_micro_builder *b, micro_argument condition, satu_micro_step_record **jump) {
  satu_micro_value *value = condition.value;
  SATU_REQUIRE(condition.type == SATU_BOOL && (value->dynamic || value->shape->bytes == 1), b->err,
               "its condition is not one bool");
  if (value->dynamic) SATU_TRY(satu_micro_add_step(b, calls_check_condition, value->shape, 0, 0, jump));
  SATU_TRY(satu_micro_add_step(b, NULL, NULL, 1, 0, jump));
  (*jump)->ports[0] = satu_micro_use(b, value);
  return SATU_OK;
}

// Assigns the results to the joins, which go with the node's outputs, except where a result is its join already.
static satu_status calls_assign(satu_micro_builder *b, satu_vector outputs, micro_arguments results,
                                micro_arguments joins) {
  SATU_TRY(calls_expect_count(b, results.count, outputs.count));
  for (size_t i = 0, bytes; i < results.count; i++) {
    SATU_TRY(calls_match(b, outputs, results, i, &bytes));
    joins.items[i].type = results.items[i].type;
    if (results.items[i].value != joins.items[i].value)
      SATU_TRY(satu_micro_assign(b, results.items[i].value, bytes, &joins.items[i].value));
  }
  return SATU_OK;
}

typedef struct {
  int32_t index;
  uint8_t taken;
} micro_case;
SATU_OPAQUE_RECORD(micro_case, 8);

static satu_status calls_test_case(const void *params, const satu_buffers *io, satu_error *err) {
  micro_case *branch = (micro_case *)params;
  branch->taken = satu_read_i32(io->in[0], 0) == branch->index;
  return SATU_OK;
}

static satu_status calls_jump_unless_case(satu_micro_builder *b, micro_argument choice, int32_t index,
                                          satu_micro_step_record **jump) {
  SATU_REQUIRE(choice.type == SATU_INT32 && choice.value->shape->bytes == sizeof index, b->err,
               "its index is not one int32");
  micro_case *branch = SATU_MICRO_KEEP(&b->memory, micro_case, 0);
  if (!branch) return satu_no_memory(b->err);
  branch->index = index;
  SATU_TRY(satu_micro_add_step(b, calls_test_case, branch, 1, 0, jump));
  (*jump)->ports[0] = satu_micro_use(b, choice.value);
  SATU_TRY(satu_micro_add_step(b, NULL, NULL, 1, 0, jump));
  (*jump)->ports[0] = &branch->taken;
  return SATU_OK;
}

// Each branch but the last starts with a jump to the next, and ends with one past them all.
static satu_status calls_branch(satu_micro_builder *b, const satu_op_view *view, satu_vector outputs,
                                micro_arguments inputs, micro_arguments joins) {
  const satu_call_options *call = SATU_OPTIONS(view, satu_call_options);
  satu_micro_step_record *ends[SATU_MAX_BRANCHES], *skip = NULL;
  for (int i = 0; i < call->graph_count; i++) {
    const bool last = i + 1 == call->graph_count;
    micro_arguments results;
    if (!last)
      SATU_TRY(view->op->id == SATU_OP_IF ? calls_jump_unless(b, inputs.items[0], &skip)
                                          : calls_jump_unless_case(b, inputs.items[0], i, &skip));
    SATU_TRY(calls_lay_out(b, call->graphs[i], (micro_arguments){inputs.items + 1, inputs.count - 1}, &results));
    SATU_TRY(calls_assign(b, outputs, results, joins));
    if (last) break;
    SATU_TRY(satu_micro_add_step(b, NULL, NULL, 0, 0, &ends[i]));
    skip->params = (void *)b->tail;
  }
  for (int i = 0; i + 1 < call->graph_count; i++) ends[i]->params = (void *)b->tail;
  return SATU_OK;
}

// A variable that the body only passes on stays where it is.
static satu_status calls_find_steady(satu_micro_builder *b, int32_t body, micro_arguments inputs,
                                     micro_arguments joins) {
  satu_schema_subgraph source;
  SATU_TRY(satu_schema_read_subgraph(&b->schema, (size_t)body, &source, b->err));
  SATU_TRY(calls_expect_count(b, source.inputs.count, inputs.count));
  SATU_TRY(calls_expect_count(b, source.outputs.count, inputs.count));
  SATU_TRY(calls_expect_count(b, inputs.count, joins.count));
  for (size_t i = 0; i < inputs.count; i++)
    if (satu_read_i32(source.inputs.data, i) == satu_read_i32(source.outputs.data, i)) joins.items[i] = inputs.items[i];
  return SATU_OK;
}

static satu_status calls_while(satu_micro_builder *b, const int32_t *graphs, satu_vector outputs,
                               micro_arguments inputs, micro_arguments joins) {
  SATU_TRY(calls_find_steady(b, graphs[1], inputs, joins));
  SATU_TRY(calls_assign(b, outputs, inputs, joins));
  satu_micro_step_record **top = b->tail, *leave, *repeat;
  const uint16_t start = b->time + 1;
  micro_arguments results;
  SATU_TRY(calls_lay_out(b, graphs[0], joins, &results));
  SATU_TRY(calls_expect_count(b, results.count, 1));
  SATU_TRY(calls_jump_unless(b, results.items[0], &leave));
  SATU_TRY(calls_lay_out(b, graphs[1], joins, &results));
  // One result may be the old value of another variable.
  for (size_t i = 0; i < results.count; i++) {
    satu_micro_value *result = results.items[i].value;
    if (result == joins.items[i].value || !result->root || result->root->buffer.first >= start) continue;
    results.items[i].value = NULL;
    SATU_TRY(satu_micro_assign(b, result, 0, &results.items[i].value));
  }
  SATU_TRY(calls_assign(b, outputs, results, joins));
  SATU_TRY(satu_micro_add_step(b, NULL, (void *)top, 0, 0, &repeat));
  leave->params = (void *)b->tail;
  satu_buffers_span_loop(b->buffers, start, b->time);
  return SATU_OK;
}

static satu_status calls_clear_flag(const void *flag, const satu_buffers *io, satu_error *err) {
  *(uint8_t *)flag = 0;
  return SATU_OK;
}

static satu_status calls_once(satu_micro_builder *b, int32_t subgraph) {
  satu_micro_step_record *skip, *clear;
  micro_arguments results;
  SATU_TRY(satu_micro_add_step(b, NULL, NULL, 1, 0, &skip));
  SATU_TRY(calls_lay_out(b, subgraph, (micro_arguments){0}, &results));
  const satu_micro_state pending = {
      .bytes = 1, .key = b->schema.subgraphs.offsets.data + 4 * (size_t)subgraph, .fill = 1};
  SATU_TRY(satu_micro_add_state(b, pending, &skip->ports[0]));
  SATU_TRY(satu_micro_add_step(b, calls_clear_flag, skip->ports[0], 0, 0, &clear));
  skip->params = (void *)b->tail;
  return SATU_OK;
}

satu_status satu_micro_build_call(satu_micro_builder *b, satu_micro_node *node) {
  const int32_t *graphs = SATU_OPTIONS(&node->view, satu_call_options)->graphs;
  const satu_op_id id = node->view.op->id;
  const satu_vector outputs = node->source.outputs;
  if (id == SATU_OP_CALL_ONCE) return calls_once(b, graphs[0]);
  micro_arguments inputs, results;
  SATU_TRY(calls_read(b, node->source.inputs, &inputs));
  for (size_t i = 0; i < outputs.count; i++)
    SATU_REQUIRE(!b->scope->values[satu_read_i32(outputs.data, i)], b->err, "its output %zu has a value already", i);
  if (satu_op_branches(node->view.op) || id == SATU_OP_WHILE) {
    results = (micro_arguments){SATU_MICRO_BORROW(&b->memory, micro_argument, outputs.count), outputs.count};
    if (!results.items) return satu_no_memory(b->err);
    SATU_TRY(id == SATU_OP_WHILE ? calls_while(b, graphs, outputs, inputs, results)
                                 : calls_branch(b, &node->view, outputs, inputs, results));
  } else {
    SATU_TRY(calls_lay_out(b, graphs[0], inputs, &results));
  }
  return calls_define(b, outputs, results);
}
