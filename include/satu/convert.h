// Writing a model as a .tflite or .circle file.
#ifndef SATU_CONVERT_H
#define SATU_CONVERT_H

#include "satu.h"

#ifdef __cplusplus
extern "C" {
#endif

// Reads a file or package, and writes it in the format that the extension of `output` names. The result computes the
// same, and has the same signatures, metadata and attached files. Whatever that format cannot hold is refused by name.
// `output` is replaced only once the new file is whole, and never if it is a file of another kind.
SATU_API satu_status satu_convert(const char *path, const char *output, satu_error *error);
SATU_API satu_status satu_convert_memory(const void *data, size_t size, const char *output, satu_error *error);

typedef struct {
  size_t size;        // sizeof(satu_convert_options)
  bool channels_last; // An ONNX model's pictures come in as [batch, height, width, channels]. Its outputs stay.
} satu_convert_options;

// The model is `path` or, if that is NULL, `data`. `options` may be NULL.
SATU_API satu_status satu_convert_with(const char *path, const void *data, size_t size, const char *output,
                                       const satu_convert_options *options, satu_error *error);

#ifdef __cplusplus
}
#endif

#endif
