// The caller's custom operators, presented to the interpreter as ordinary ones.
#include "micro/interpreter.h"

typedef struct {
  const satu_micro_custom_op *op;
  satu_vector bytes;
} micro_custom_options;

SATU_OPAQUE_RECORD(satu_micro_tensor, 56);

typedef struct {
  const satu_micro_custom_op *op;
  satu_micro_call call;
  satu_micro_tensor tensors[];
} micro_custom_params;
SATU_OPAQUE_RECORD(micro_custom_params, 28, SATU_ENDS_IN(satu_micro_tensor, tensors));

// The parameters are made here already, since `infer` needs the same description.
static satu_status micro_custom_infer(satu_op_view *op, satu_error *err) {
  const micro_custom_options *options = op->options;
  const size_t inputs = (size_t)op->in_count, outputs = (size_t)op->out_count;
  SATU_NEW_PARAMS(micro_custom_params, p, op, (inputs + outputs) * sizeof(satu_micro_tensor), err);
  p->op = options->op;
  p->call = (satu_micro_call){.options = options->bytes.data,
                              .options_size = options->bytes.count,
                              .inputs = p->tensors,
                              .input_count = inputs,
                              .outputs = p->tensors + inputs,
                              .output_count = outputs};
  for (size_t i = 0; i < inputs + outputs; i++) satu_micro_describe(&p->tensors[i], &op->in[i]);
  const satu_status status = p->op->infer ? p->op->infer(p->op->context, &p->call) : SATU_OK;
  if (status != SATU_OK) return satu_fail(err, status, "its `infer` failed");
  for (size_t i = 0; i < outputs; i++) {
    satu_micro_tensor *tensor = &p->call.outputs[i];
    satu_operand *x = &op->out[i];
    if (x->type == SATU_STRING) return satu_fail(err, SATU_UNSUPPORTED, "a custom operator cannot give strings");
    for (int axis = 0; axis < SATU_MAX_RANK; axis++) x->dim[axis] = tensor->dims[axis];
    SATU_TRY(satu_set_shape(x, tensor->rank, x->dim, err));
    tensor->bytes = satu_bytes(x);
  }
  return SATU_OK;
}

static satu_status micro_custom_prepare(satu_op_view *op, satu_error *err) { return SATU_OK; }

static satu_status micro_custom_run(const void *params, const satu_buffers *io, satu_error *err) {
  micro_custom_params *p = (micro_custom_params *)params;
  for (size_t i = 0; i < p->call.input_count; i++) p->tensors[i].data = (void *)io->in[i];
  for (size_t i = 0; i < p->call.output_count; i++) p->call.outputs[i].data = io->out[i];
  const satu_status status = p->op->run(p->op->context, &p->call);
  return status == SATU_OK ? SATU_OK : satu_fail(err, status, "it failed");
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

const satu_micro_op *satu_micro_find_custom(const satu_micro_node *node, void *options) {
  for (const satu_micro_custom_op *const *op = node->micro->custom_ops; op && *op; op++) {
    if (!(*op)->name || !(*op)->run || !satu_string_equal(node->source.custom_name, satu_string_of((*op)->name)))
      continue;
    *(micro_custom_options *)options = (micro_custom_options){*op, node->source.custom_options};
    return &micro_custom_rows[(*op)->shapes_depend_on_data];
  }
  return NULL;
}
