// Resizing, allocating and running one graph of an interpreter.
#include <string.h>

#include "lite.h"

static TfLiteStatus graph_select(TfLiteInterpreter *interpreter, lite_graph *graph) {
  satu_error error;
  if (interpreter->selected != graph &&
      lite_check(interpreter, satu_session_select(interpreter->session, graph->signature, &error), &error) != kTfLiteOk)
    return kTfLiteError;
  interpreter->selected = graph;
  return kTfLiteOk;
}

static void graph_refresh(lite_graph *graph, satu_outline_list ports) {
  for (size_t i = 0; i < ports.count; i++) lite_tensor_refresh(&graph->tensors[ports.indices[i]]);
}

// A tensor that is both an input and an output, or a variable and an output, is the former.
static void graph_connect(satu_session *session, lite_graph *graph) {
  const satu_outline_list inputs = graph->outline->inputs, outputs = graph->outline->outputs;
  for (size_t i = 0; i < outputs.count; i++) graph->tensors[outputs.indices[i]].live = satu_session_output(session, i);
  for (size_t i = 0; i < inputs.count; i++) {
    graph->tensors[inputs.indices[i]].live = satu_session_input(session, i);
    graph->tensors[inputs.indices[i]].input = true;
  }
  for (lite_tensor *tensor = graph->tensors; tensor < graph->tensors + graph->outline->tensor_count; tensor++) {
    if (tensor->fields.is_variable) tensor->live = satu_session_state(session, (size_t)tensor->stored->state);
    if (tensor->live) lite_tensor_refresh(tensor);
  }
}

lite_graph *lite_graph_open(TfLiteInterpreter *interpreter, size_t index) {
  const satu_outline *outline = interpreter->model->outline;
  lite_graph *graph = &interpreter->graphs[index];
  if (graph->outline) return graph;
  size_t entry = 0;
  while (satu_outline_get_entry(outline, entry)->graph != index) entry++;
  graph->signature = satu_outline_get_entry(outline, entry)->signature;
  if (graph_select(interpreter, graph) != kTfLiteOk) return NULL;

  graph->outline = satu_outline_get_graph(outline, index);
  graph->tensors = calloc(graph->outline->tensor_count + 1, sizeof(lite_tensor));
  bool described = graph->tensors != NULL;
  for (size_t i = 0; described && i < graph->outline->tensor_count; i++)
    described = lite_tensor_describe(&graph->tensors[i], satu_outline_get_tensor(outline, index, i));
  if (!described) {
    lite_graph_close(graph);
    return lite_fail(&interpreter->options.reporter, "out of memory"), NULL;
  }
  graph_connect(interpreter->session, graph);
  return graph;
}

void lite_graph_close(lite_graph *graph) {
  for (size_t i = 0; graph->tensors && i < graph->outline->tensor_count; i++) lite_tensor_release(&graph->tensors[i]);
  free(graph->tensors);
  *graph = (lite_graph){0};
}

TfLiteStatus lite_graph_resize(TfLiteInterpreter *interpreter, lite_graph *graph, lite_tensor *tensor, const int *dims,
                               int32_t rank) {
  if (rank < 0 || rank > SATU_MAX_RANK || (rank > 0 && !dims))
    return lite_fail(&interpreter->options.reporter, "a shape needs 0 to %d sizes, not %d", SATU_MAX_RANK, rank);
  int64_t wide[SATU_MAX_RANK] = {0};
  for (int i = 0; i < rank; i++) wide[i] = dims[i];
  if (rank == satu_tensor_rank(tensor->live) &&
      memcmp(wide, satu_tensor_dims(tensor->live), (size_t)rank * sizeof *wide) == 0)
    return kTfLiteOk;
  satu_error error;
  const satu_status status = satu_tensor_resize(tensor->live, rank, wide, &error);
  graph->resized |= status == SATU_OK;
  lite_tensor_refresh(tensor);
  return lite_check(interpreter, status, &error);
}

TfLiteStatus lite_graph_reset_variables(TfLiteInterpreter *interpreter, lite_graph *graph) {
  satu_error error;
  satu_status status = SATU_OK;
  for (size_t i = 0; i < graph->outline->tensor_count && status == SATU_OK; i++) {
    const TfLiteTensor *tensor = &graph->tensors[i].fields;
    if (!tensor->is_variable || !graph->tensors[i].live || tensor->bytes == 0) continue;
    memset(tensor->data.data, tensor->type == kTfLiteInt8 ? tensor->params.zero_point : 0, tensor->bytes);
    status = satu_session_spread_state(interpreter->session, (size_t)graph->tensors[i].stored->state, &error);
  }
  return lite_check(interpreter, status, &error);
}

TfLiteStatus lite_graph_allocate(TfLiteInterpreter *interpreter, lite_graph *graph) {
  if (graph->allocated && !graph->resized) return kTfLiteOk;
  if (graph_select(interpreter, graph) != kTfLiteOk) return kTfLiteError;
  satu_error error;
  const satu_status status = satu_session_prepare(interpreter->session, &error);
  graph_refresh(graph, graph->outline->outputs);
  if (status != SATU_OK) return lite_check(interpreter, status, &error);
  if (graph->allocated && lite_graph_reset_variables(interpreter, graph) != kTfLiteOk) return kTfLiteError;
  graph->allocated = true;
  graph->resized = false;
  return kTfLiteOk;
}

static satu_status graph_deliver_strings(lite_graph *graph, satu_error *error) {
  for (size_t i = 0; i < graph->outline->inputs.count; i++) {
    lite_tensor *tensor = &graph->tensors[graph->outline->inputs.indices[i]];
    if (tensor->fields.type != kTfLiteString || tensor->fields.data.data == satu_tensor_data(tensor->live)) continue;
    const satu_status status = satu_tensor_write(tensor->live, tensor->fields.data.data, tensor->fields.bytes, error);
    if (status != SATU_OK) return status;
  }
  return SATU_OK;
}

TfLiteStatus lite_graph_invoke(TfLiteInterpreter *interpreter, lite_graph *graph) {
  if (!graph->allocated || graph->resized)
    return lite_fail(&interpreter->options.reporter, "the model is not ready: allocate its tensors first");
  if (graph_select(interpreter, graph) != kTfLiteOk) return kTfLiteError;
  satu_error error;
  satu_status status = graph_deliver_strings(graph, &error);
  if (status == SATU_OK) status = satu_session_run(interpreter->session, &error);
  graph_refresh(graph, graph->outline->outputs);
  return lite_check(interpreter, status, &error);
}
