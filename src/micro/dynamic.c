// Operators whose shapes depend on data. Each run reads such a node from the file again, and prepares it in its
// scratch.
#include "micro/builder.h"

enum { DYNAMIC_STATE_BYTES = 16, DYNAMIC_SPARE_BYTES = 1024, DYNAMIC_PORT_BYTES = 64 };

typedef struct {
  const satu_micro *micro;
  size_t work_bytes, state_bytes;
  uint16_t subgraph, node;
  satu_micro_shape *shapes[]; // Per input and output.
} micro_dynamic_params;
SATU_OPAQUE_RECORD(micro_dynamic_params, 16, SATU_ENDS_IN(satu_pointer, shapes));

// The caller writes the bytes of a string input, and operators trust its offsets.
static satu_status dynamic_measure_strings(satu_operand *x, satu_error *err) {
  if (!satu_strings_valid(x->data, x->string_bytes, satu_elements(x)))
    return satu_fail(err, SATU_BAD_DATA, "an input does not hold a list of %zu strings", satu_elements(x));
  x->string_bytes = satu_read_u32(x->data, satu_elements(x) + 1);
  return SATU_OK;
}

static satu_status dynamic_open(const micro_dynamic_params *p, const satu_buffers *io, satu_micro_node *node,
                                satu_error *err) {
  satu_schema schema;
  satu_schema_subgraph subgraph;
  SATU_TRY(satu_schema_open(&schema, p->micro->model, p->micro->model_size, err));
  SATU_TRY(satu_schema_read_subgraph(&schema, p->subgraph, &subgraph, err));
  SATU_TRY(satu_micro_open_node(node, &schema, &subgraph, p->node, err));
  for (int i = 0; i < satu_micro_port_count(node); i++) {
    const int32_t index = satu_micro_port_tensor(node, i);
    if (index < 0) continue;
    satu_schema_tensor tensor;
    SATU_TRY(satu_schema_read_tensor(&schema, &subgraph, (size_t)index, &tensor, err));
    satu_operand *x = &node->operands[i];
    *x = tensor.operand;
    if (i >= node->view.in_count) continue;
    satu_micro_load_shape(x, p->shapes[i]);
    x->data = io->in[i];
    if (x->type != SATU_STRING) continue;
    x->string_bytes = satu_max_size(x->string_bytes, satu_strings_header_size(0));
    SATU_TRY(dynamic_measure_strings(x, err));
  }
  return SATU_OK;
}

static satu_status dynamic_prepare_and_run(const micro_dynamic_params *p, const satu_buffers *io, satu_error *err) {
  satu_micro_memory memory = {.base = io->scratch, .size = p->work_bytes};
  satu_micro_node node = {.micro = p->micro, .memory = &memory};
  const satu_op_view *view = &node.view;
  SATU_TRY(dynamic_open(p, io, &node, err));
  node.dynamic = true;
  SATU_TRY(satu_micro_prepare_node(&node, err));
  for (int i = 0; i < view->out_count; i++) {
    satu_micro_shape *shape = p->shapes[view->in_count + i];
    if (satu_bytes(&view->out[i]) > shape->capacity)
      return satu_fail(err, SATU_BAD_DATA, "output %d has shape %s and %zu bytes, past its capacity of %u", i,
                       satu_shape_text(&view->out[i]).text, satu_bytes(&view->out[i]), (unsigned)shape->capacity);
    satu_micro_store_shape(shape, &view->out[i]);
  }
  if (!node.run) return SATU_OK;
  uint8_t *scratch = satu_micro_take(&memory, &memory.kept, satu_min_size(view->scratch_bytes, SIZE_MAX - 8) + 8, NULL);
  if (!scratch || view->state_bytes > p->state_bytes) return SATU_NO_MEMORY;
  return node.run(
      view->params,
      &(satu_buffers){.in = io->in, .out = io->out, .scratch = scratch + (uintptr_t)scratch % 16, .state = io->state},
      err);
}

static satu_status dynamic_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_status status = dynamic_prepare_and_run(params, io, err);
  if (status == SATU_NO_MEMORY)
    return satu_fail(err, SATU_BAD_DATA, "its shapes need more working memory than its tensors' capacities allow for");
  return status == SATU_INVALID_MODEL ? SATU_BAD_DATA : status; // It is the data that made the shapes.
}

bool satu_micro_guess_sizes(const satu_op_view *view, int input, int64_t values[SATU_MAX_RANK]) {
  int sizes = 0, first = 0, count = view->out[0].rank;
  switch (view->op->id) {
    case SATU_OP_TRANSPOSE_CONV:
    case SATU_OP_TRANSPOSE_CONV_HWOI:
    case SATU_OP_CONV_3D_TRANSPOSE:
    case SATU_OP_FILL: break;
    case SATU_OP_RESIZE_BILINEAR:
    case SATU_OP_RESIZE_NEAREST_NEIGHBOR: first = 1, count -= 2; // fallthrough
    case SATU_OP_RESHAPE:
    case SATU_OP_BROADCAST_TO: sizes = 1; break;
    default: return false;
  }
  const satu_operand *x = &view->in[input];
  if (input != sizes || !(SATU_SET(x->type) & (SATU_I32 | SATU_I64)) || x->rank != 1 || x->dim[0] != count)
    return false;
  const size_t size = satu_type_size(x->type);
  for (int i = 0; i < count; i++) memcpy((uint8_t *)values + (size_t)i * size, &view->out[0].dim[first + i], size);
  return true;
}

// Prepares the node for the shapes that its inputs were given, unless it needs their values. Adds what that takes.
static satu_status dynamic_try(satu_micro_builder *b, satu_micro_node *node, bool *worked, size_t *work) {
  satu_op_view *view = &node->view;
  int64_t sizes[SATU_MAX_RANK];
  satu_operand *guessed = NULL;
  for (int i = 0; i < satu_micro_port_count(node); i++) {
    satu_operand *x = &node->operands[i];
    const bool needed =
        i < view->in_count && (view->op->shape_inputs & SATU_IN(satu_min(i, 63))) && satu_present(x) && !x->data;
    if (x->type == SATU_STRING || (needed && !satu_micro_guess_sizes(view, i, sizes))) return SATU_OK;
    if (needed) guessed = x;
  }
  const satu_micro_stack before = b->memory.kept;
  if (guessed) guessed->data = sizes;
  const satu_status status = satu_micro_prepare_node(node, NULL);
  if (guessed) guessed->data = NULL;
  if (status == SATU_NO_MEMORY) return status;
  *worked = status == SATU_OK && node->run;
  if (*worked) {
    satu_micro_note_row(b, node->row, view->family);
    *work += b->memory.kept.counted - before.counted + satu_min_size(view->scratch_bytes, SATU_MICRO_MAX_BYTES);
  }
  b->memory.kept = before;
  return SATU_OK;
}

// Each output gets the larger of its stored shape and the one that the trial gave it.
static satu_status dynamic_give_capacities(satu_micro_builder *b, const satu_micro_node *node, bool tried) {
  for (int i = node->view.in_count; i < node->view.in_count + node->view.out_count; i++) {
    satu_micro_value *value = satu_micro_port_value(b, node, i);
    satu_operand stored;
    SATU_TRY(satu_micro_read_stored(b, satu_micro_port_tensor(node, i), &stored));
    const satu_operand *found = &node->operands[i];
    SATU_TRY(satu_micro_give_shape(b, value, tried && satu_bytes(found) >= satu_bytes(&stored) ? found : &stored));
    value->shape->capacity = (uint32_t)satu_max_size(value->shape->capacity, b->least_capacity);
    value->dynamic = true;
  }
  return SATU_OK;
}

satu_status satu_micro_build_dynamic(satu_micro_builder *b, satu_micro_node *node) {
  satu_op_view *view = &node->view;
  const satu_op *op = view->op;
  const int count = view->in_count + view->out_count;
  if (!op->methods->infer) return satu_micro_prepare_node(node, b->err);
  if (op->id == SATU_OP_REGISTERED) satu_micro_note_row(b, node->row, -1);
  for (const satu_micro_op *const *row = b->micro->ops; *row; row++)
    if ((*row)->op == op && !(*row)->tuned) satu_micro_note_row(b, *row, -1);
  size_t work = sizeof(satu_op_options) + DYNAMIC_SPARE_BYTES + b->least_capacity +
                (size_t)(satu_micro_port_count(node) + 4) * (128 + DYNAMIC_PORT_BYTES);
  _Static_assert(sizeof(satu_operand) <= 128, "an operand must fit in what is counted for it on any target");
  bool tried = false;
  node->dynamic = true;
  SATU_TRY(dynamic_try(b, node, &tried, &work));
  SATU_TRY(dynamic_give_capacities(b, node, tried));
  micro_dynamic_params *p = SATU_MICRO_KEEP(&b->memory, micro_dynamic_params, (size_t)count * sizeof(void *));
  if (!p) return satu_no_memory(b->err);
  size_t largest = 0;
  for (int i = 0; i < count; i++) {
    const satu_micro_value *value = satu_micro_port_value(b, node, i);
    p->shapes[i] = value ? value->shape : NULL;
    largest = satu_max_size(largest, p->shapes[i] ? p->shapes[i]->capacity : satu_bytes(&view->in[i]));
  }
  // Without a trial, allow for the most scratch that any operator takes. The rows up to UNIQUE only move elements.
  const bool scratchless =
      op->id <= SATU_OP_UNIQUE || (op->flags & SATU_ELEMENTWISE) || (tried && !view->scratch_bytes);
  if (!scratchless) work += 16 * satu_min_size(tried ? b->least_capacity : largest, SATU_MICRO_MAX_BYTES / 16);
  if (op->flags & SATU_SIDE_EFFECTS) view->state_bytes = satu_max_size(view->state_bytes, DYNAMIC_STATE_BYTES);
  *p = (micro_dynamic_params){.micro = b->micro,
                              .work_bytes = work / 8 * 8,
                              .state_bytes = view->state_bytes,
                              .subgraph = (uint16_t)b->subgraph,
                              .node = (uint16_t)b->node};
  node->run = dynamic_run;
  view->params = p;
  return satu_micro_add_node_step(b, node, p->work_bytes);
}
