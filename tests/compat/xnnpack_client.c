// A program that uses all of the XNNPACK delegate's interface, and buffer handles: xnnpack_client MODEL.
#include <stdio.h>

#include "tensorflow/lite/c/c_api_experimental.h"
#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"

static int failures;
static void expect(bool holds, const char *text) {
  if (!holds) failures += printf("not so: %s\n", text) > 0;
}
#define EXPECT(condition) expect(condition, #condition)

static void run(const char *path, TfLiteDelegate *delegate, struct TfLiteXNNPackDelegateWeightsCache *cache) {
  TfLiteModel *model = TfLiteModelCreateFromFile(path);
  TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreterOptionsAddDelegate(options, delegate);
  TfLiteInterpreterOptionsSetTelemetryProfiler(options, NULL);
  TfLiteInterpreter *interpreter = TfLiteInterpreterCreateWithSelectedOps(model, options);
  EXPECT(TfLiteXNNPackDelegateWeightsCacheFinalizeSoft(cache));
  EXPECT(TfLiteXNNPackDelegateWeightsCacheFinalizeHard(cache));
  EXPECT(TfLiteInterpreterAllocateTensors(interpreter) == kTfLiteOk);
  EXPECT(TfLiteInterpreterInvoke(interpreter) == kTfLiteOk);

  const int output = TfLiteInterpreterGetOutputTensorIndex(interpreter, 0);
  TfLiteBufferHandle handle = 0;
  TfLiteDelegate *owner = delegate;
  EXPECT(TfLiteInterpreterEnsureTensorDataIsReadable(interpreter, output) == kTfLiteOk);
  EXPECT(TfLiteInterpreterEnsureTensorDataIsReadable(interpreter, -1) == kTfLiteError);
  EXPECT(TfLiteInterpreterGetBufferHandle(interpreter, output, &handle, &owner) == kTfLiteOk);
  EXPECT(handle == kTfLiteNullBufferHandle && !owner);
  TfLiteTensor *tensor = TfLiteInterpreterGetTensor(interpreter, output);
  EXPECT(TfLiteInterpreterSetBufferHandle(interpreter, tensor, 1, delegate) == kTfLiteError);
  TfLiteInterpreterDelete(interpreter);
  TfLiteInterpreterOptionsDelete(options);
  TfLiteModelDelete(model);
}

int main(int count, char **words) {
  if (count != 2) return 2;
  TfLiteXNNPackDelegateWeightsCacheDelete(TfLiteXNNPackDelegateWeightsCacheCreateWithSize(1 << 20));
  TfLiteXNNPackDelegateOptions options = TfLiteXNNPackDelegateOptionsDefault();
  options.num_threads = 2;
  options.flags |= TFLITE_XNNPACK_DELEGATE_FLAG_VARIABLE_OPERATORS;
  options.weights_cache = TfLiteXNNPackDelegateWeightsCacheCreate();
  if (TfLiteXNNPackDelegateCanUseInMemoryWeightCacheProvider())
    options.weight_cache_file_path = TfLiteXNNPackDelegateInMemoryFilePath();
  TfLiteDelegate *delegate = TfLiteXNNPackDelegateCreate(&options);
  EXPECT(TfLiteXNNPackDelegateGetOptions(delegate)->num_threads == 2);
  EXPECT(TfLiteXNNPackDelegateGetFlags(delegate) == TFLITE_XNNPACK_DELEGATE_FLAG_VARIABLE_OPERATORS);
  EXPECT(!TfLiteXNNPackDelegateGetThreadPool(delegate));
  run(words[1], delegate, options.weights_cache);
  TfLiteXNNPackDelegateDelete(delegate);
  TfLiteXNNPackDelegateWeightsCacheDelete(options.weights_cache);
  return failures;
}
