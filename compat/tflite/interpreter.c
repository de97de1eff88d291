// An interpreter is a session, seen through its main graph.
#include "lite.h"

static bool interpreter_set_up(TfLiteInterpreter *interpreter) {
  const TfLiteInterpreterOptions *given = &interpreter->options;
  const TfLiteModel *model = interpreter->model;
  if (given->foreign_kernel)
    return lite_fail(&given->reporter, "satu cannot call TensorFlow Lite kernels: use the custom operators of satu.h"),
           false;
  if (!model->compiled) return lite_fail(&given->reporter, "%s", model->refusal.text), false;
  if (given->foreign_delegate) lite_fail(&given->reporter, "satu does not run delegates: the model runs on the CPU");

  const int threads = given->threads > given->delegate_threads ? given->threads : given->delegate_threads;
  const satu_session_options options = {sizeof options, .threads = threads};
  satu_error error;
  const satu_status status = satu_session_create(model->compiled, &options, &interpreter->session, &error);
  if (lite_check(interpreter, status, &error) != kTfLiteOk) return false;

  size_t count = 1;
  while (satu_outline_get_graph(model->outline, count)) count++;
  interpreter->graphs = calloc(count, sizeof(lite_graph));
  if (!interpreter->graphs) return lite_fail(&given->reporter, "out of memory"), false;
  interpreter->graph_count = count;
  interpreter->main = lite_graph_open(interpreter, satu_outline_get_entry(model->outline, 0)->graph);
  return interpreter->main != NULL;
}

TfLiteInterpreter *TfLiteInterpreterCreate(const TfLiteModel *model, const TfLiteInterpreterOptions *options) {
  TfLiteInterpreter *interpreter = model ? calloc(1, sizeof *interpreter) : NULL;
  if (!interpreter) return NULL;
  interpreter->model = (TfLiteModel *)model;
  atomic_fetch_add(&interpreter->model->holders, 1);
  if (options) interpreter->options = *options;
  if (interpreter_set_up(interpreter)) return interpreter;
  TfLiteInterpreterDelete(interpreter);
  return NULL;
}

TfLiteInterpreter *TfLiteInterpreterCreateWithSelectedOps(const TfLiteModel *model,
                                                          const TfLiteInterpreterOptions *options) {
  return TfLiteInterpreterCreate(model, options);
}

void TfLiteInterpreterDelete(TfLiteInterpreter *interpreter) {
  if (!interpreter) return;
  for (size_t i = 0; i < interpreter->graph_count; i++) lite_graph_close(&interpreter->graphs[i]);
  free(interpreter->graphs);
  satu_session_destroy(interpreter->session);
  TfLiteModelDelete(interpreter->model);
  free(interpreter);
}

static int32_t interpreter_index_at(satu_outline_list list, int32_t position) {
  return (size_t)position < list.count ? list.indices[position] : -1;
}

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter *interpreter) {
  return (int32_t)interpreter->main->outline->inputs.count;
}

int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter *interpreter) {
  return (int32_t)interpreter->main->outline->outputs.count;
}

const int *TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter *interpreter) {
  return interpreter->main->outline->inputs.indices;
}

const int *TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter *interpreter) {
  return interpreter->main->outline->outputs.indices;
}

int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter *interpreter, int32_t position) {
  return interpreter_index_at(interpreter->main->outline->inputs, position);
}

int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter *interpreter, int32_t position) {
  return interpreter_index_at(interpreter->main->outline->outputs, position);
}

static lite_tensor *interpreter_tensor_at(const TfLiteInterpreter *interpreter, int index) {
  return (size_t)index < interpreter->main->outline->tensor_count ? &interpreter->main->tensors[index] : NULL;
}

TfLiteTensor *TfLiteInterpreterGetTensor(const TfLiteInterpreter *interpreter, int index) {
  lite_tensor *tensor = interpreter_tensor_at(interpreter, index);
  // Asking for the data of weights brings them back into memory, so that waits until a caller wants the tensor.
  if (tensor && tensor->stored->constant && !tensor->live)
    tensor->fields.data.data = satu_tensor_data(tensor->stored->tensor);
  return tensor ? &tensor->fields : NULL;
}

TfLiteTensor *TfLiteInterpreterGetInputTensor(const TfLiteInterpreter *interpreter, int32_t position) {
  return TfLiteInterpreterGetTensor(interpreter, TfLiteInterpreterGetInputTensorIndex(interpreter, position));
}

const TfLiteTensor *TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter *interpreter, int32_t position) {
  return TfLiteInterpreterGetTensor(interpreter, TfLiteInterpreterGetOutputTensorIndex(interpreter, position));
}

int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter *interpreter) {
  int32_t count = 0;
  for (size_t i = 0; i < interpreter->main->outline->tensor_count; i++)
    count += interpreter->main->tensors[i].fields.is_variable;
  return count;
}

TfLiteTensor *TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter *interpreter, int32_t position) {
  lite_tensor *tensor = NULL;
  for (int i = 0; position >= 0 && (tensor = interpreter_tensor_at(interpreter, i)); i++)
    position -= tensor->fields.is_variable;
  return tensor ? &tensor->fields : NULL;
}

TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter *interpreter, int32_t position, const int *dims,
                                                int32_t rank) {
  lite_tensor *tensor = (lite_tensor *)TfLiteInterpreterGetInputTensor(interpreter, position);
  if (!tensor) return lite_fail(&interpreter->options.reporter, "there is no input %d", position);
  return lite_graph_resize(interpreter, interpreter->main, tensor, dims, rank);
}

TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(TfLiteInterpreter *interpreter, int index,
                                                           const TfLiteCustomAllocation *allocation, int64_t flags) {
  lite_tensor *tensor = (lite_tensor *)TfLiteInterpreterGetTensor(interpreter, index);
  if (!tensor || !tensor->live || !allocation || !allocation->data)
    return lite_fail(&interpreter->options.reporter, "a custom allocation needs an input or output, and a buffer");
  satu_error error;
  const satu_status status = satu_tensor_bind(tensor->live, allocation->data, allocation->bytes, &error);
  if (status == SATU_OK) tensor->fields.allocation_type = kTfLiteCustom;
  lite_tensor_refresh(tensor);
  return lite_check(interpreter, status, &error);
}

TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter *interpreter) {
  return lite_graph_allocate(interpreter, interpreter->main);
}

TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter *interpreter) {
  return lite_graph_invoke(interpreter, interpreter->main);
}

TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter *interpreter) {
  return lite_graph_reset_variables(interpreter, interpreter->main);
}

TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter *interpreter) {
  if (!interpreter->options.cancellable) return kTfLiteError;
  satu_session_cancel(interpreter->session);
  return kTfLiteOk;
}

TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter *interpreter, TfLiteDelegate *delegate) {
  if (lite_delegate_threads(delegate) > 0) return kTfLiteOk;
  lite_fail(&interpreter->options.reporter, "satu does not run delegates");
  return kTfLiteDelegateError;
}

void TfLiteSetAllowBufferHandleOutput(const TfLiteInterpreter *interpreter, bool allow) {}

TfLiteStatus TfLiteInterpreterSetBufferHandle(TfLiteInterpreter *interpreter, TfLiteTensor *tensor,
                                              TfLiteBufferHandle handle, TfLiteOpaqueDelegate *delegate) {
  return lite_fail(&interpreter->options.reporter, "satu does not run delegates, so it cannot use their buffers");
}

TfLiteStatus TfLiteInterpreterEnsureTensorDataIsReadable(TfLiteInterpreter *interpreter, int index) {
  if (TfLiteInterpreterGetTensor(interpreter, index)) return kTfLiteOk;
  return lite_fail(&interpreter->options.reporter, "there is no tensor %d", index);
}

TfLiteStatus TfLiteInterpreterGetBufferHandle(TfLiteInterpreter *interpreter, int index, TfLiteBufferHandle *handle,
                                              TfLiteOpaqueDelegate **delegate) {
  *handle = kTfLiteNullBufferHandle;
  *delegate = NULL;
  return TfLiteInterpreterEnsureTensorDataIsReadable(interpreter, index);
}
