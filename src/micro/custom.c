// The caller's custom operators, presented to the interpreter as ordinary ones.
#include "ops/custom.h"
#include "micro/interpreter.h"
#include "ops/vela.h"

typedef struct {
  const satu_micro_custom_op *op;
  satu_vector bytes;
  const satu_vela_plan *vela; // NULL for any other operator.
} micro_custom_options;

SATU_OPAQUE_RECORD(satu_micro_tensor, 56);

// Only an operator that has memory beside its tensors has this.
typedef struct {
  satu_micro_custom_fn *reset;
  void *tables;
  uint32_t state_bytes, scratch_bytes, scratch_at;
  bool has_offsets;
  int32_t offsets[]; // As in a satu_vela_plan.
} micro_custom_memory;
SATU_OPAQUE_RECORD(micro_custom_memory, 24, SATU_ENDS_IN(int32_t, offsets));

typedef struct {
  const satu_micro_custom_op *op;
  const micro_custom_memory *memory;
  const void *options;
  size_t options_size;
  uint16_t input_count, output_count;
  satu_micro_tensor tensors[];
} micro_custom_params;
SATU_OPAQUE_RECORD(micro_custom_params, 20, SATU_ENDS_IN(satu_micro_tensor, tensors));

static satu_micro_call micro_custom_call(micro_custom_params *p) {
  return (satu_micro_call){.options = p->options,
                           .options_size = p->options_size,
                           .inputs = p->tensors,
                           .input_count = p->input_count,
                           .outputs = p->tensors + p->input_count,
                           .output_count = p->output_count,
                           .tables = p->memory ? p->memory->tables : NULL};
}

static satu_status micro_custom_take_shapes(satu_op_view *op, satu_micro_tensor *outputs, satu_error *err) {
  for (int i = 0; i < op->out_count; i++) {
    satu_operand *x = &op->out[i];
    if (x->type == SATU_STRING) return satu_fail(err, SATU_UNSUPPORTED, "a custom operator cannot give strings");
    for (int axis = 0; axis < SATU_MAX_RANK; axis++) x->dim[axis] = outputs[i].dims[axis];
    SATU_TRY(satu_set_shape(x, outputs[i].rank, x->dim, err));
    outputs[i].bytes = satu_bytes(x);
  }
  return SATU_OK;
}

static satu_status micro_custom_take_memory(satu_op_view *op, const satu_micro_needs *needs, const satu_vela_plan *vela,
                                            micro_custom_params *p, satu_error *err) {
  if (!vela && (needs->table_bytes | needs->state_bytes | needs->scratch_bytes) == 0) return SATU_OK;
  SATU_TRY(satu_custom_check_needs(needs->table_bytes, needs->state_bytes, needs->scratch_bytes, err));
  SATU_TRY(satu_vela_check_sizes(vela, op, err));
  const size_t offsets_bytes = vela ? (size_t)(op->in_count + op->out_count) * sizeof(int32_t) : 0;
  SATU_NAME_PARAMS(op, micro_custom_memory);
  micro_custom_memory *memory = op->allocate(op->allocator, sizeof *memory + offsets_bytes);
  void *tables = needs->table_bytes > 0 ? op->allocate(op->allocator, needs->table_bytes) : NULL;
  if (!memory || (needs->table_bytes > 0 && !tables)) return satu_no_memory(err);
  *memory = (micro_custom_memory){.reset = needs->reset,
                                  .tables = tables,
                                  .state_bytes = (uint32_t)needs->state_bytes,
                                  .scratch_bytes = (uint32_t)needs->scratch_bytes,
                                  .scratch_at = vela ? vela->block_bytes : 0,
                                  .has_offsets = vela != NULL};
  if (vela) memcpy(memory->offsets, vela->offsets, offsets_bytes);
  op->state_bytes = satu_custom_kept_bytes(needs->state_bytes);
  op->scratch_bytes = memory->scratch_at + needs->scratch_bytes;
  p->memory = memory;
  return SATU_OK;
}

// This also prepares, since `infer` needs the same description as a run.
static satu_status micro_custom_infer(satu_op_view *op, satu_error *err) {
  const micro_custom_options *options = op->options;
  const int count = op->in_count + op->out_count;
  SATU_NEW_PARAMS(micro_custom_params, p, op, (size_t)count * sizeof(satu_micro_tensor), err);
  *p = (micro_custom_params){.op = options->op,
                             .options = options->bytes.data,
                             .options_size = options->bytes.count,
                             .input_count = (uint16_t)op->in_count,
                             .output_count = (uint16_t)op->out_count};
  for (int i = 0; i < count; i++) {
    const satu_operand x = satu_vela_operand(options->vela, op, i);
    satu_micro_describe(&p->tensors[i], &x);
  }
  satu_micro_needs needs = {0};
  satu_micro_call call = micro_custom_call(p);
  call.needs = &needs;
  satu_status status = p->op->infer ? p->op->infer(p->op->context, &call) : SATU_OK;
  if (status != SATU_OK) return satu_fail(err, status, "its `infer` failed");
  SATU_TRY(micro_custom_take_shapes(op, call.outputs, err));
  SATU_TRY(micro_custom_take_memory(op, &needs, options->vela, p, err));
  call = micro_custom_call(p);
  status = needs.set_up ? needs.set_up(p->op->context, &call) : SATU_OK;
  return status == SATU_OK ? SATU_OK : satu_fail(err, status, "its `set_up` failed");
}

static satu_status micro_custom_prepare(satu_op_view *op, satu_error *err) { return SATU_OK; }

static satu_status micro_custom_lend_memory(const micro_custom_params *p, const satu_buffers *io,
                                            satu_micro_call *call) {
  const micro_custom_memory *memory = p->memory;
  if (memory->scratch_bytes > 0) call->scratch = (uint8_t *)io->scratch + memory->scratch_at;
  if (memory->state_bytes == 0) return SATU_OK;
  satu_custom_header *header = io->state;
  call->state = header + 1;
  call->state_size = memory->state_bytes;
  if (satu_custom_must_start(header, memory->state_bytes) && memory->reset)
    SATU_TRY(memory->reset(p->op->context, call));
  header->started = true;
  return SATU_OK;
}

static satu_status micro_custom_run(const void *params, const satu_buffers *io, satu_error *err) {
  micro_custom_params *p = (micro_custom_params *)params;
  satu_micro_call call = micro_custom_call(p);
  for (size_t i = 0; i < call.input_count + call.output_count; i++) {
    const int32_t offset = p->memory && p->memory->has_offsets ? p->memory->offsets[i] : -1;
    p->tensors[i].data = satu_custom_connect(io, call.input_count, i, offset, p->tensors[i].bytes);
  }
  satu_status status = p->memory ? micro_custom_lend_memory(p, io, &call) : SATU_OK;
  if (status == SATU_OK) status = p->op->run(p->op->context, &call);
  if (status != SATU_OK) return satu_fail(err, status, "it failed");
  for (size_t i = 0; i < call.output_count; i++)
    satu_custom_collect(io, i, call.outputs[i].data, call.outputs[i].bytes);
  return SATU_OK;
}

static const satu_op_methods micro_custom_methods = {.infer = micro_custom_infer, .prepare = micro_custom_prepare};

#define MICRO_CUSTOM_ROW(values_needed)                      \
  {                                                          \
    &(const satu_op){SATU_OP_REGISTERED,                     \
                     NULL,                                   \
                     SATU_CODE_CUSTOM,                       \
                     &micro_custom_methods,                  \
                     0,                                      \
                     SATU_MANY,                              \
                     0,                                      \
                     SATU_MANY,                              \
                     SATU_SIDE_EFFECTS | SATU_SPARSE_INPUTS, \
                     .shape_inputs = (values_needed)},       \
    {                                                        \
      UINT32_MAX, micro_custom_run                           \
    }                                                        \
  }
static const satu_micro_op micro_custom_rows[2] = {MICRO_CUSTOM_ROW(0), MICRO_CUSTOM_ROW(UINT64_MAX)};

// The node gets a list of inputs without the scratch tensors.
static satu_status micro_custom_open_vela(satu_micro_node *node, const satu_schema_subgraph *subgraph,
                                          const satu_vela_plan **result, satu_error *err) {
  satu_vector *inputs = &node->source.inputs;
  const size_t bytes = satu_vela_plan_bytes(&node->source), list_bytes = inputs->count * sizeof(int32_t);
  if (bytes == 0) return SATU_OK;
  satu_vela_plan *plan = satu_micro_take(node->memory, &node->memory->temporary, bytes + list_bytes, NULL);
  if (!plan) return satu_no_memory(err);
  SATU_TRY(satu_vela_read_plan(subgraph, &node->source, plan, err));
  int32_t *list = memcpy((uint8_t *)plan + bytes, inputs->data, list_bytes);
  for (int i = 0; i < SATU_VELA_SCRATCH_COUNT; i++) list[SATU_VELA_SCRATCH + i] = -1;
  inputs->data = (const uint8_t *)list;
  *result = plan;
  return SATU_OK;
}

satu_status satu_micro_open_custom(satu_micro_node *node, const satu_schema_subgraph *subgraph, satu_error *err) {
  for (const satu_micro_custom_op *const *op = node->micro->custom_ops; op && *op; op++) {
    if (!(*op)->name || !(*op)->run || !satu_string_equal(node->source.custom_name, satu_string_of((*op)->name)))
      continue;
    micro_custom_options *options = (void *)node->options;
    *options = (micro_custom_options){.op = *op, .bytes = node->source.custom_options};
    node->row = &micro_custom_rows[(*op)->shapes_depend_on_data];
    return micro_custom_open_vela(node, subgraph, &options->vela, err);
  }
  return SATU_OK;
}
