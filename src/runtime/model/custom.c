// The caller's custom operators, presented to the rest of the runtime as ordinary operators.
#include "base/options.h"
#include "runtime/model/model.h"
#include "runtime/tensor.h"

typedef struct {
  const satu_custom_op *op;
  satu_custom_call call;
} custom_params;

static satu_status custom_make_call(satu_op_view *op, satu_role output_role, satu_custom_call *call, satu_error *err) {
  const satu_registered_options *options = SATU_OPTIONS(op, satu_registered_options);
  const size_t inputs = (size_t)op->in_count, count = inputs + (size_t)op->out_count;
  satu_tensor *tensors = op->allocate(op->allocator, count * sizeof(satu_tensor));
  satu_tensor **handles = (satu_tensor **)op->allocate(op->allocator, count * sizeof(satu_tensor *));
  if (!tensors || !handles) return satu_no_memory(err);
  for (size_t i = 0; i < count; i++) {
    const satu_operand *x = i < inputs ? &op->in[i] : &op->out[i - inputs];
    if (i >= inputs && x->type == SATU_STRING)
      return satu_fail(err, SATU_UNSUPPORTED, "a custom operator cannot give strings");
    tensors[i] = (satu_tensor){
        .operand = *x, .data = (void *)x->data, .shaped = true, .role = i < inputs ? SATU_ROLE_READ_ONLY : output_role};
    handles[i] = satu_present(x) ? &tensors[i] : NULL;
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
  cause.text[sizeof cause.text - 1] = 0;
  return status == SATU_OK ? SATU_OK : satu_fail(err, status, "%s", cause.text[0] ? cause.text : "it failed");
}

static satu_status custom_infer(satu_op_view *op, satu_error *err) {
  const satu_custom_op *custom = SATU_OPTIONS(op, satu_registered_options)->op;
  satu_custom_call call;
  SATU_TRY(custom_make_call(op, SATU_ROLE_SHAPING, &call, err));
  if (custom->infer) SATU_TRY(custom_call_back(custom, custom->infer, &call, err));
  for (int i = 0; i < op->out_count; i++) satu_copy_shape(&op->out[i], &call.outputs[i]->operand);
  return SATU_OK;
}

static satu_status custom_prepare(satu_op_view *op, satu_error *err) {
  custom_params *p = satu_op_params(op, sizeof *p); // With no record, since it never goes to a board.
  if (!p) return satu_no_memory(err);
  p->op = SATU_OPTIONS(op, satu_registered_options)->op;
  return custom_make_call(op, SATU_ROLE_INTERNAL, &p->call, err);
}

static satu_status custom_run(const void *params, const satu_buffers *io, satu_error *err) {
  const custom_params *p = params;
  for (size_t i = 0; i < p->call.input_count; i++)
    if (p->call.inputs[i]) p->call.inputs[i]->data = (void *)io->in[i];
  for (size_t i = 0; i < p->call.output_count; i++) p->call.outputs[i]->data = io->out[i];
  return custom_call_back(p->op, p->op->run, &p->call, err);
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
    *(satu_registered_options *)(void *)options = (satu_registered_options){op, source->custom_options};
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
