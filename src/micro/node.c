// From an operator in the file to a prepared view of it.
#include "micro/interpreter.h"
#include "ops/check.h"

enum { NODE_MAX_PORTS = 1024 };

SATU_OPAQUE_RECORD(satu_operand, 104);
SATU_OPAQUE_RECORD(satu_op_options, 104);

static void *node_allocate(void *context, size_t bytes) {
  satu_micro_node *node = context;
  const satu_record *type = NULL;
#if SATU_ON_HOST
  type = node->view.params_record;
  node->view.params_record = NULL;
#endif
  return satu_micro_take(node->memory, &node->memory->kept, bytes, type);
}

const satu_micro_op *satu_micro_feature(const satu_micro *micro, int32_t code) {
  const satu_micro_op *const *row = micro->ops;
  while (*row && (*row)->op->code != code) row++;
  return *row;
}

static bool node_is_named(satu_string given, const char *name) {
  size_t i = 0;
  while (i < given.size && name[i] && given.data[i] == name[i]) i++;
  return i == given.size && !name[i];
}

// Of the two forms of a builtin, the number of inputs tells which is meant.
static const satu_micro_op *node_find_row(const satu_micro_node *node) {
  const satu_schema_operator *source = &node->source;
  const satu_micro_op *found = NULL;
  for (const satu_micro_op *const *row = node->micro->ops; *row; row++) {
    const satu_op *op = (*row)->op;
    if (op->code != source->code || op->code <= SATU_MICRO_SPARSE_CODE) continue;
    if (op->code == SATU_CODE_CUSTOM && !node_is_named(source->custom_name, op->name)) continue;
    if (source->inputs.count >= (size_t)op->min_inputs && source->inputs.count <= (size_t)op->max_inputs) return *row;
    found = *row;
  }
  return found;
}

satu_status satu_micro_open_node(satu_micro_node *node, const satu_schema *schema, const satu_schema_subgraph *subgraph,
                                 size_t index, satu_error *err) {
  const satu_schema_operator *source = &node->source;
  SATU_TRY(satu_schema_read_operator(schema, subgraph, index, &node->source, err));
  if ((source->inputs.count | source->outputs.count | source->intermediates.count) >= NODE_MAX_PORTS)
    return satu_fail(err, SATU_UNSUPPORTED, "it has more than %d inputs or outputs", NODE_MAX_PORTS - 1);
  if (!node->options) node->options = SATU_MICRO_BORROW(node->memory, satu_op_options, 1);
  if (!node->options) return satu_no_memory(err);
  void *options = memset(node->options, 0, sizeof *node->options);
  node->run = NULL;
  node->in_place_bytes = 0;
  node->dynamic = false;
  node->row = NULL;
  const satu_micro_op *customs = // A caller's operator comes first.
      source->code == SATU_CODE_CUSTOM ? satu_micro_feature(node->micro, SATU_MICRO_CUSTOM_CODE) : NULL;
  if (customs) SATU_TRY(customs->open_custom(node, subgraph, err));
  if (!node->row) node->row = node_find_row(node);
  node->aliases = node->row ? NULL : satu_micro_feature(node->micro, SATU_MICRO_ALIAS_CODE);
  if (node->aliases) SATU_TRY(node->aliases->open_alias(node, err));
  if (!node->row) return satu_fail(err, SATU_UNSUPPORTED, "the table has no row for it");

  const satu_op *op = node->row->op;
  const int given = (int)source->inputs.count, outputs = (int)source->outputs.count;
  SATU_REQUIRE(given >= op->min_inputs && given <= op->max_inputs && outputs >= op->min_outputs &&
                   outputs <= op->max_outputs,
               err, "it cannot have %d inputs and %d outputs", given, outputs);
  const bool variadic = op->max_inputs == SATU_MANY;
  for (int i = 0; i < (variadic ? given : op->min_inputs) && !(op->flags & SATU_SPARSE_INPUTS); i++)
    SATU_REQUIRE(satu_read_i32(source->inputs.data, (size_t)i) >= 0, err, "its input %d is missing", i);
  satu_op_view *view = &node->view;
  *view = (satu_op_view){.op = op,
                         .options = options,
                         .in_count = variadic ? given : op->max_inputs,
                         .out_count = outputs,
                         .intermediate_count = (int)source->intermediates.count,
                         .view_of = -1,
                         .allocate = node_allocate,
                         .allocator = node};
  const size_t count = node->row->build ? 1 : (size_t)satu_micro_port_count(node) + !outputs;
  if (count > node->operand_room) {
    node->operand_room = satu_max_size(count, 4);
    node->operands = SATU_MICRO_BORROW(node->memory, satu_operand, node->operand_room);
    if (!node->operands) return satu_no_memory(err);
  }
  view->in = memset(node->operands, 0, count * sizeof(satu_operand));
  view->out = node->operands + view->in_count;
  view->intermediates = view->out + outputs;
  if (!node->aliases) SATU_TRY(satu_read_options(op->methods->options, source, options, err));
  return satu_schema_check(schema, err);
}

int satu_micro_port_count(const satu_micro_node *node) {
  return node->view.in_count + node->view.out_count + node->view.intermediate_count;
}

int32_t satu_micro_port_tensor(const satu_micro_node *node, int port) {
  const satu_vector *list = &node->source.inputs;
  if (port >= node->view.in_count) {
    port -= node->view.in_count;
    list = port < node->view.out_count ? &node->source.outputs : &node->source.intermediates;
    if (port >= node->view.out_count) port -= node->view.out_count;
  }
  return (size_t)port < list->count ? satu_read_i32(list->data, (size_t)port) : -1;
}

static satu_run_fn *node_run_in(const satu_micro_op *row, satu_family family) {
  const satu_op_run *run = row->runs ? row->runs : &row->run;
  while (row->runs && run->families && !(run->families & SATU_SET(family))) run++;
  return run->families & SATU_SET(family) ? run->run : NULL;
}

satu_status satu_micro_prepare_node(satu_micro_node *node, satu_error *err) {
  satu_op_view *view = &node->view;
  const satu_op *op = view->op;
  if (!op->methods->infer) return satu_fail(err, SATU_UNSUPPORTED, "hash tables do not run on the micro backend");
  view->family = (satu_family)view->in[0].type;
  SATU_TRY(op->methods->infer(view, err));
  if (SATU_ON_HOST && view->family == SATU_HALF_WEIGHTS && satu_present(&view->in[0])) // A board widens them too.
    return satu_fail(err, SATU_UNSUPPORTED, "16-bit weights of a float32 layer need the interpreter's FLOAT16 row");
  const bool custom = op->id == SATU_OP_REGISTERED;
  bool idle = !custom;
  // Strings always have a header. Without one, the operator does not make strings, and no row takes it.
  for (int i = 0; i < view->out_count; i++) idle &= satu_bytes(&view->out[i]) == 0 && view->out[i].type != SATU_STRING;
  if (idle) return SATU_OK;
  for (const satu_micro_op *const *rows = custom ? &node->row : node->micro->ops; *rows; rows++) {
    const satu_micro_op *row = *rows;
    satu_run_fn *run = row->op == op ? node_run_in(row, view->family) : NULL;
    if (!run || (row->tuned && node->dynamic && view->family != SATU_INT8)) continue;
    const satu_status status =
        row->tuned ? row->tuned(view, &node->in_place_bytes, err) : op->methods->prepare(view, err);
    if (status == SATU_UNSUPPORTED && row->tuned) continue;
    node->row = row;
    node->run = run;
    return status;
  }
  return satu_fail(err, SATU_UNSUPPORTED, "no row of the table takes this form of it, on %s",
                   view->family == SATU_DYNAMIC_RANGE ? "quantized weights" : satu_type_name((satu_type)view->family));
}

void satu_micro_load_shape(satu_operand *x, const satu_micro_shape *shape) {
  if (!shape) return;
  x->rank = shape->rank;
  for (int i = 0; i < SATU_MAX_RANK; i++) x->dim[i] = shape->dim[i];
  x->string_bytes = x->type == SATU_STRING ? shape->bytes : 0;
}

void satu_micro_store_shape(satu_micro_shape *shape, const satu_operand *x) {
  shape->rank = x->rank;
  for (int i = 0; i < SATU_MAX_RANK; i++) shape->dim[i] = i < x->rank ? (int32_t)x->dim[i] : 0;
  shape->bytes = (uint32_t)satu_bytes(x);
}

void satu_micro_describe(satu_micro_tensor *tensor, const satu_operand *x) {
  tensor->data = (void *)x->data;
  tensor->bytes = satu_bytes(x);
  tensor->type = (int32_t)x->type;
  tensor->rank = x->rank;
  for (int i = 0; i < SATU_MAX_RANK; i++) tensor->dims[i] = (int32_t)x->dim[i];
  tensor->scale = satu_scale(x, 0);
  tensor->zero_point = satu_zero_point(x, 0);
}
