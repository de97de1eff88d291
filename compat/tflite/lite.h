// What the parts of libtensorflowlite_c share.
#ifndef SATU_COMPAT_LITE_H
#define SATU_COMPAT_LITE_H

#include <stdatomic.h>

#include "satu/outline.h"
#include "tensorflow/lite/c/c_api_experimental.h"

typedef struct {
  TfLiteReporter *function; // NULL for standard error.
  void *user_data;
} lite_reporter;

struct TfLiteModel {
  atomic_int holders;
  satu_outline *outline;
  satu_model *compiled; // NULL for a valid file that satu cannot run.
  satu_error refusal;   // Why it cannot.
};

struct TfLiteInterpreterOptions {
  lite_reporter reporter;
  int threads, delegate_threads;
  bool cancellable, foreign_delegate, foreign_kernel;
};

typedef struct {
  TfLiteTensor fields; // First, so that the caller's pointer is one to this.
  const satu_outline_tensor *stored;
  satu_tensor *live; // The session's, for an input, an output or a variable.
  void *strings;     // What a string input holds until the next run, since its size is the caller's to change.
  bool input;
} lite_tensor;

typedef struct {
  const satu_outline_graph *outline; // NULL until the graph is first used.
  const char *signature;             // Of its first entry. Signatures of one graph share their tensors.
  lite_tensor *tensors;              // By the file's index.
  bool allocated, resized;
} lite_graph;

struct TfLiteInterpreter {
  TfLiteModel *model;
  TfLiteInterpreterOptions options;
  satu_session *session;
  lite_graph *graphs, *main, *selected;
  size_t graph_count;
};

// Reports, and returns kTfLiteError.
__attribute__((format(printf, 2, 3))) TfLiteStatus lite_fail(const lite_reporter *reporter, const char *format, ...);

// Reports the error if `status` is a failure.
TfLiteStatus lite_check(const TfLiteInterpreter *interpreter, satu_status status, const satu_error *error);

// The threads that an XNNPACK delegate asks for, at least 1. For any other delegate, 0.
int lite_delegate_threads(const TfLiteDelegate *delegate);

// graph.c: the same steps for the main graph and for a signature's.
lite_graph *lite_graph_open(TfLiteInterpreter *interpreter, size_t index); // NULL on failure.
void lite_graph_close(lite_graph *graph);
TfLiteStatus lite_graph_resize(TfLiteInterpreter *interpreter, lite_graph *graph, lite_tensor *tensor, const int *dims,
                               int32_t rank);
TfLiteStatus lite_graph_allocate(TfLiteInterpreter *interpreter, lite_graph *graph);
TfLiteStatus lite_graph_invoke(TfLiteInterpreter *interpreter, lite_graph *graph);
TfLiteStatus lite_graph_reset_variables(TfLiteInterpreter *interpreter, lite_graph *graph);

// tensor.c. Describing gives false when out of memory; release the tensor either way.
bool lite_tensor_describe(lite_tensor *tensor, const satu_outline_tensor *stored);
void lite_tensor_refresh(lite_tensor *tensor); // Copies the live tensor's shape and place into the fields.
void lite_tensor_release(lite_tensor *tensor);

#endif
