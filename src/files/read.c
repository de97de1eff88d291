#include "files/read.h"

#include "files/foreign.h"

static const satu_file_format *const read_formats[] = {&satu_tflite_format, &satu_gguf_format, &satu_onnx_format};

satu_status satu_find_format(const void *head, size_t size, const satu_file_format **format, satu_error *err) {
  for (size_t i = 0; i < SATU_COUNT(read_formats); i++) {
    *format = read_formats[i];
    if ((*format)->recognises(head, size)) return SATU_OK;
  }
  SATU_TRY(satu_refuse_foreign_file(head, size, err));
  return satu_schema_open(&(satu_schema){0}, head, size, err); // It has the words for a file that is no model.
}

satu_status satu_format_of(const satu_package_model *file, const satu_file_format **format, satu_error *err) {
  *format = file->format;
  return *format ? SATU_OK : satu_find_format(file->data, file->size, format, err);
}

satu_status satu_import_file(satu_module *module, const satu_package_model *file, const satu_import_hooks *hooks,
                             satu_error *err) {
  const satu_file_format *format;
  bool imported = false;
  if (hooks->import_other && satu_format_of(file, &format, NULL) != SATU_OK)
    SATU_TRY(hooks->import_other(hooks->context, module, file, &imported, err));
  if (imported) return SATU_OK;
  const int first_graph = module->graph_count;
  SATU_TRY(satu_format_of(file, &format, err));
  SATU_TRY(format->read(module, file, hooks, err));
  return hooks->finish ? hooks->finish(module, first_graph, err) : SATU_OK;
}

satu_status satu_import_extras(satu_module *module, const satu_package_model *file, satu_error *err) {
  const satu_file_format *format;
  SATU_TRY(satu_format_of(file, &format, err));
  return format->read_extras ? format->read_extras(module, file, err) : SATU_OK;
}
