// onert's custom operators, as satu's.
#include <stdio.h>

#include "session.h"

NNFW_STATUS nnfw_register_custom_op_info(nnfw_session *session, const char *id, custom_kernel_registration_info *info) {
  ONERT_ENTER(session, ONERT_ANY);
  ONERT_REQUIRE_POINTER(id, session);
  ONERT_REQUIRE_POINTER(info, session);
  ONERT_REQUIRE_POINTER(info->eval_function, session);
  // A prepared model points into the list, which must then stay where it is.
  if (!(session->state & (ONERT_NEW | ONERT_LOADED))) return NNFW_STATUS_NO_ERROR;
  onert_custom *customs = realloc(session->customs, (session->custom_count + 1) * sizeof *customs);
  ONERT_REQUIRE_MEMORY(customs, session);
  session->customs = customs;
  customs[session->custom_count] = (onert_custom){strdup(id), info->eval_function};
  ONERT_REQUIRE_MEMORY(customs[session->custom_count].name, session);
  session->custom_count++;
  return NNFW_STATUS_NO_ERROR;
}

static satu_status custom_describe(satu_tensor *tensor, nnfw_operand *operand, satu_error *error) {
  *operand = (nnfw_operand){0};
  if (!tensor) return SATU_OK;
  operand->type.rank = satu_tensor_rank(tensor);
  if (!onert_type_of(satu_tensor_type(tensor), &operand->type.dtype) || operand->type.rank > NNFW_MAX_RANK) {
    (void)snprintf(error->text, sizeof error->text, "nnfw_tensorinfo cannot describe a %s tensor of rank %d",
                   satu_type_name(satu_tensor_type(tensor)), operand->type.rank);
    return SATU_UNSUPPORTED;
  }
  for (int i = 0; i < operand->type.rank; i++) operand->type.dims[i] = (int32_t)satu_tensor_dims(tensor)[i];
  operand->allocation = satu_tensor_data(tensor);
  return SATU_OK;
}

static satu_status custom_run(void *context, const satu_custom_call *call, satu_error *error) {
  // The options follow the operands as a copy: the callback may write to them, and the model is shared.
  const size_t inputs = call->input_count, count = inputs + call->output_count;
  nnfw_operand *operands = calloc(1, count * sizeof *operands + call->options_size + 1);
  if (!operands) return (void)snprintf(error->text, sizeof error->text, "out of memory"), SATU_NO_MEMORY;
  char *options = (char *)(operands + count);
  if (call->options_size > 0) memcpy(options, call->options, call->options_size);

  satu_status status = SATU_OK;
  for (size_t i = 0; i < count && status == SATU_OK; i++)
    status = custom_describe(i < inputs ? call->inputs[i] : call->outputs[i - inputs], &operands[i], error);
  nnfw_custom_kernel_params params = {inputs, operands, call->output_count, operands + inputs};
  if (status == SATU_OK) ((const onert_custom *)context)->eval(&params, options, call->options_size);
  free(operands);
  return status;
}

const satu_custom_op **onert_list_custom_ops(const nnfw_session *session) {
  const size_t count = session->custom_count;
  const satu_custom_op **list = (const satu_custom_op **)calloc(count + 1, sizeof(void *) + sizeof(satu_custom_op));
  if (!list) return NULL;
  satu_custom_op *ops = (satu_custom_op *)(list + count + 1);
  for (size_t i = 0; i < count; i++) {
    ops[i] = (satu_custom_op){sizeof *ops, session->customs[i].name, &session->customs[i], .run = custom_run};
    list[i] = &ops[i];
  }
  return list;
}
