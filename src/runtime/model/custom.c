// The caller's custom operators, presented to the rest of the runtime as ordinary operators.
#include "ops/custom.h"
#include "base/options.h"
#include "runtime/model/model.h"
#include "runtime/tensor.h"

typedef struct {
  const satu_custom_op *op;
  const satu_vela_plan *vela;
  satu_custom_needs needs;
  satu_custom_call call;
} custom_params;

static satu_status custom_make_call(satu_op_view *op, satu_role output_role, satu_custom_call *call, satu_error *err) {
  const satu_registered_options *options = SATU_OPTIONS(op, satu_registered_options);
  const size_t inputs = (size_t)op->in_count, count = inputs + (size_t)op->out_count;
  satu_tensor *tensors = op->allocate(op->allocator, count * sizeof(satu_tensor));
  satu_tensor **handles = (satu_tensor **)op->allocate(op->allocator, count * sizeof(satu_tensor *));
  if (!tensors || !handles) return satu_no_memory(err);
  for (size_t i = 0; i < count; i++) {
    const satu_operand x = satu_vela_operand(options->vela, op, (int)i);
    if (i >= inputs && x.type == SATU_STRING)
      return satu_fail(err, SATU_UNSUPPORTED, "a custom operator cannot give strings");
    tensors[i] = (satu_tensor){
        .operand = x, .data = (void *)x.data, .shaped = true, .role = i < inputs ? SATU_ROLE_READ_ONLY : output_role};
    handles[i] = satu_present(&x) ? &tensors[i] : NULL;
  }
  *call = (satu_custom_call){.options = options->bytes.data,
                             .options_size = options->bytes.count,
                             .inputs = handles,
                             .input_count = inputs,
                             .outputs = handles + inputs,
                             .output_count = count - inputs};
  return SATU_OK;
}

static satu_status custom_call_back(const satu_custom_op *op, satu_custom_fn *callback, const satu_custom_call *call,
                                    satu_error *err) {
  satu_error cause;
  cause.text[0] = 0;
  const satu_status status = callback(op->context, call, &cause);
  return status == SATU_OK ? SATU_OK : satu_fail(err, status, "%s", satu_callback_cause(&cause, "it failed"));
}

// The parameters are made here already, to carry the needs to `prepare`.
static satu_status custom_infer(satu_op_view *op, satu_error *err) {
  const satu_registered_options *options = SATU_OPTIONS(op, satu_registered_options);
  custom_params *p = satu_op_params(op, sizeof *p); // With no record, since it never goes to a board.
  if (!p) return satu_no_memory(err);
  *p = (custom_params){.op = options->op, .vela = options->vela};
  satu_custom_call call;
  SATU_TRY(custom_make_call(op, SATU_ROLE_SHAPING, &call, err));
  call.needs = &p->needs;
  if (p->op->infer) SATU_TRY(custom_call_back(p->op, p->op->infer, &call, err));
  for (int i = 0; i < op->out_count; i++) satu_copy_shape(&op->out[i], &call.outputs[i]->operand);
  if (p->needs.state_bytes > 0 && !p->op->reset)
    return satu_fail(err, SATU_UNSUPPORTED, "it asks for state, but has no `reset`");
  SATU_TRY(satu_custom_check_needs(p->needs.table_bytes, p->needs.state_bytes, p->needs.scratch_bytes, err));
  return satu_vela_check_sizes(p->vela, op, err);
}

static size_t custom_scratch_at(const custom_params *p) { return p->vela ? p->vela->block_bytes : 0; }

static satu_status custom_prepare(satu_op_view *op, satu_error *err) {
  custom_params *p = op->params;
  op->state_bytes = satu_custom_kept_bytes(p->needs.state_bytes);
  op->scratch_bytes = custom_scratch_at(p) + p->needs.scratch_bytes;
  SATU_TRY(custom_make_call(op, SATU_ROLE_INTERNAL, &p->call, err));
  if (p->needs.table_bytes > 0) p->call.tables = op->allocate(op->allocator, p->needs.table_bytes);
  if (p->needs.table_bytes > 0 && !p->call.tables) return satu_no_memory(err);
  return p->op->set_up ? custom_call_back(p->op, p->op->set_up, &p->call, err) : SATU_OK;
}

// Planning has sized the tensor, unless a sample's or a restored one has taken its place since.
static satu_status custom_lend_state(const custom_params *p, satu_tensor *tensor, satu_custom_call *call,
                                     satu_error *err) {
  const size_t bytes = satu_custom_kept_bytes(p->needs.state_bytes);
  if (!tensor->shaped || satu_tensor_bytes(tensor) != bytes)
    SATU_TRY(satu_tensor_clear(tensor, &(satu_operand){.type = SATU_UINT8, .rank = 1, .dim = {(int64_t)bytes}}, err));
  satu_custom_header *header = tensor->data;
  call->state = header + 1;
  call->state_size = p->needs.state_bytes;
  if (!satu_custom_must_start(header, p->needs.state_bytes)) return SATU_OK;
  SATU_TRY(custom_call_back(p->op, p->op->reset, call, err));
  header->started = true;
  return SATU_OK;
}

static satu_status custom_run(const void *params, const satu_buffers *io, satu_error *err) {
  const custom_params *p = params;
  satu_custom_call call = p->call;
  for (size_t i = 0; i < call.input_count + call.output_count; i++) {
    satu_tensor *tensor = call.inputs[i]; // The outputs follow.
    if (tensor)
      tensor->data =
          satu_custom_connect(io, call.input_count, i, p->vela ? p->vela->offsets[i] : -1, satu_tensor_bytes(tensor));
  }
  if (p->needs.scratch_bytes > 0) call.scratch = (uint8_t *)io->scratch + custom_scratch_at(p);
  if (p->needs.state_bytes > 0) SATU_TRY(custom_lend_state(p, io->state, &call, err));
  SATU_TRY(custom_call_back(p->op, p->op->run, &call, err));
  for (size_t i = 0; i < call.output_count; i++)
    satu_custom_collect(io, i, call.outputs[i]->data, satu_tensor_bytes(call.outputs[i]));
  return SATU_OK;
}

static const satu_op_methods custom_methods = {.infer = custom_infer, .prepare = custom_prepare};

#define CUSTOM_ROW(values_needed)                                                                \
  {                                                                                              \
    SATU_OP_REGISTERED, "CUSTOM", SATU_CODE_CUSTOM, &custom_methods, 0, SATU_MANY, 0, SATU_MANY, \
        SATU_SIDE_EFFECTS | SATU_SPARSE_INPUTS, .shape_inputs = (values_needed), .runs = {       \
          {UINT32_MAX, custom_run}                                                               \
        }                                                                                        \
  }
static const satu_op custom_rows[2] = {CUSTOM_ROW(0), CUSTOM_ROW(UINT64_MAX)};

const satu_op *satu_model_find_custom_op(const void *context, const satu_schema_operator *source,
                                         satu_op_options *options) {
  const satu_model *model = context;
  for (int i = 0; i < model->custom_op_count && source->code == SATU_CODE_CUSTOM; i++) {
    const satu_custom_op *op = &model->custom_ops[i];
    if (!satu_string_equal(source->custom_name, satu_string_of(op->name))) continue;
    *(satu_registered_options *)(void *)options = (satu_registered_options){.op = op, .bytes = source->custom_options};
    return &custom_rows[op->shapes_depend_on_data];
  }
  return satu_model_find_claimed(model, source, options);
}

satu_status satu_model_add_custom_ops(satu_model *model, const satu_custom_op *const *ops, satu_error *err) {
  for (; ops && *ops; ops++) {
    satu_custom_op *op = SATU_APPEND(&model->module, model->custom_ops, model->custom_op_count);
    if (!op) return satu_no_memory(err);
    SATU_TRY(satu_copy_options(op, sizeof *op, *ops, err));
    if (!op->name || !op->run) return satu_fail(err, SATU_INVALID_ARGUMENT, "a custom operator needs a name and `run`");
    op->name = satu_region_text(&model->module.region, op->name, strlen(op->name));
    if (!op->name) return satu_no_memory(err);
  }
  return SATU_OK;
}

// Only an operator with a `reset` gets one, so that the saved state of other models has the slots that it always had.
satu_status satu_model_add_custom_slots(satu_model *model, satu_error *err) {
  satu_module *module = &model->module;
  for (const satu_graph *graph = module->graphs; graph < module->graphs + module->graph_count; graph++)
    for (int n = 0; n < graph->node_count; n++) {
      satu_node *node = &graph->nodes[n];
      if (!node->op || node->op->methods != &custom_methods ||
          !SATU_NODE_OPTIONS(node, satu_registered_options)->op->reset)
        continue;
      satu_slot *slot = SATU_APPEND(module, module->slots, module->slot_count);
      if (!slot) return satu_no_memory(err);
      *slot = (satu_slot){.kind = SATU_SLOT_CUSTOM, .name = node->name, .initial = {.type = SATU_UINT8}};
      node->slot = module->slot_count - 1;
    }
  return SATU_OK;
}
