// An ONNX model as a .tflite file would have it. That is what `satu convert` writes, and what the trainer and the
// interpreter for boards get, since both work on a file's own bytes.
#ifndef SATU_RUNTIME_MODEL_TRANSLATE_H
#define SATU_RUNTIME_MODEL_TRANSLATE_H

#include "files/read.h"
#include "runtime/model/model.h"

bool satu_needs_translation(const satu_model_source *source);

// Fills a zeroed module for satu_standardize and the writer, from a source of any format. With `channels_last`, an ONNX
// model's pictures come in so. The hooks are for the other formats.
satu_status satu_import_to_write(const satu_model_source *source, bool channels_last, const satu_import_hooks *hooks,
                                 satu_module *module, satu_error *err);

satu_status satu_translate_to_bytes(const satu_model_source *source, satu_allocation *bytes, size_t *size,
                                    satu_error *err);

// Replaces a model that has been read by its translation, if it needs one. Close *model even on failure.
satu_status satu_model_translate(satu_model **model, const satu_model_options *options, satu_error *err);

#endif
