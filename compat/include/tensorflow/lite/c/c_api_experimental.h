// The experimental part of the TensorFlow Lite C API, on satu. The rules of c_api.h apply.
#ifndef SATU_TFLITE_C_API_EXPERIMENTAL_H
#define SATU_TFLITE_C_API_EXPERIMENTAL_H

#include "c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

// Variable tensors return to zero. Resource variables keep their values.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter *interpreter);
TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter *interpreter);
TFL_CAPI_EXPORT TfLiteTensor *TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter *interpreter,
                                                                 int32_t position);

// -1 for a position out of range.
TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter *interpreter, int32_t position);
TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter *interpreter, int32_t position);

// Puts an input or output in the caller's buffer, which must be aligned for its elements and outlive its use.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(TfLiteInterpreter *interpreter, int index,
                                                                           const TfLiteCustomAllocation *allocation,
                                                                           int64_t flags);

TFL_CAPI_EXPORT TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner *runner);

// Succeeds for an XNNPACK delegate. For another it gives kTfLiteDelegateError, and the interpreter stays usable.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter *interpreter,
                                                                      TfLiteDelegate *delegate);

// These choose among delegates, so they have no effect.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions *options, bool enable);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetEnableDelegateFallback(TfLiteInterpreterOptions *options, bool enable);
TFL_CAPI_EXPORT void TfLiteSetAllowBufferHandleOutput(const TfLiteInterpreter *interpreter, bool allow);

// A tensor's data always lies in host memory: its handle is kTfLiteNullBufferHandle, and setting one fails.
typedef int TfLiteBufferHandle;
enum { kTfLiteNullBufferHandle = -1 };
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterSetBufferHandle(TfLiteInterpreter *interpreter, TfLiteTensor *tensor,
                                                              TfLiteBufferHandle handle,
                                                              TfLiteOpaqueDelegate *delegate);
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterGetBufferHandle(TfLiteInterpreter *interpreter, int index,
                                                              TfLiteBufferHandle *handle,
                                                              TfLiteOpaqueDelegate **delegate);
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterEnsureTensorDataIsReadable(TfLiteInterpreter *interpreter, int index);

// The profiler is never called.
struct TfLiteTelemetryProfilerStruct;
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetTelemetryProfiler(TfLiteInterpreterOptions *options,
                                                                  struct TfLiteTelemetryProfilerStruct *profiler);

// As TfLiteInterpreterCreate, with all of satu's operators.
TFL_CAPI_EXPORT TfLiteInterpreter *TfLiteInterpreterCreateWithSelectedOps(const TfLiteModel *model,
                                                                          const TfLiteInterpreterOptions *options);

// satu cannot call TensorFlow Lite's kernels. These exist because bindings link to them, and make
// TfLiteInterpreterCreate fail with that reason. satu.h has custom operators of its own.
typedef struct TfLiteRegistration TfLiteRegistration;
typedef struct TfLiteOperator TfLiteOperator;
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions *options, int code,
                                                          const TfLiteRegistration *registration, int32_t min_version,
                                                          int32_t max_version);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions *options, const char *name,
                                                         const TfLiteRegistration *registration, int32_t min_version,
                                                         int32_t max_version);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsAddOperator(TfLiteInterpreterOptions *options, TfLiteOperator *op);

#ifdef __cplusplus
}
#endif
#endif
