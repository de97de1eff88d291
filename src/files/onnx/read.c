// Reads .onnx files. docs/onnx.md says what is covered.
#include "files/onnx/reader.h"
#include "graph/constants.h"

enum { MODEL_DOC = 6, MODEL_PROPERTY = 14, PROPERTY_KEY = 1, PROPERTY_VALUE = 2 };

// The format has no mark. A file starts with its version, from 3 on, and then has a text or the graph.
static bool onnx_recognises(const void *head, size_t size) {
  const uint8_t *bytes = head;
  return size >= 8 && bytes[0] == 0x08 && bytes[1] >= 3 && bytes[1] < 0x20 && bytes[2] &&
         strchr("\x12\x1a\x22\x28\x32\x3a\x42", bytes[2]);
}

static void onnx_add_entry(onnx_reader *r) {
  satu_module *module = r->b.module;
  satu_graph *graph = &module->graphs[r->main_graph];
  const char **aliases = (const char **)satu_build_take(
      &r->b, (size_t)graph->input_count + (size_t)graph->output_count + 1, sizeof *aliases);
  satu_entry *entry = aliases ? SATU_APPEND(module, module->entries, module->entry_count) : NULL;
  if (!entry) satu_onnx_check(r, satu_no_memory(r->b.err));
  if (!entry) return;
  *entry =
      (satu_entry){.graph = r->main_graph, .input_aliases = aliases, .output_aliases = aliases + graph->input_count};
  graph->strict = true;
}

static onnx_reader *onnx_begin(satu_module *module, const satu_package_model *file) {
  static const int64_t zeros[1];
  onnx_reader *r = satu_allocate_zeroed(sizeof *r);
  if (!r) return NULL;
  *r = (onnx_reader){.b = {.module = module, .err = &r->cause, .source = {.source_index = SATU_NONE}},
                     .file = file,
                     .main_graph = module->graph_count,
                     .nothing = {.type = SATU_FLOAT32, .data = zeros}};
  module->source_bytes += file->size;
  return r;
}

static satu_status onnx_end(onnx_reader *r, satu_error *err) {
  const satu_status status = r->b.status;
  if (status != SATU_OK) satu_error_set(err, "%s", r->cause.text);
  satu_region_free(&r->work);
  satu_region_free(&r->b.work);
  satu_free(r);
  return status;
}

static satu_status onnx_gather(const satu_package_model *file, satu_companions *companions, satu_error *err) {
  satu_module budget = {0};
  onnx_reader *r = onnx_begin(&budget, file);
  if (!r) return satu_no_memory(err);
  satu_onnx_gather_files(r, (satu_vector){.data = file->data, .count = file->size}, companions);
  return onnx_end(r, err);
}

static void onnx_read_properties(onnx_reader *r, satu_vector model) {
  satu_module *module = r->b.module;
  const satu_string description = satu_onnx_text(r, model, MODEL_DOC);
  if (satu_onnx_ok(r)) satu_onnx_check(r, satu_module_name(module, description, &module->description, r->b.err));
  satu_proto_field field;
  for (satu_proto rest = {.rest = model};
       module->metadata_count < SATU_MAX_PORTS && satu_onnx_next(r, &rest, MODEL_PROPERTY, &field);) {
    const satu_string key = satu_onnx_text(r, field.bytes, PROPERTY_KEY),
                      value = satu_onnx_text(r, field.bytes, PROPERTY_VALUE);
    satu_metadata_entry *entry = satu_onnx_ok(r) ? SATU_APPEND(module, module->metadata, module->metadata_count) : NULL;
    if (entry)
      *entry = (satu_metadata_entry){.name = key, .bytes = {.data = (const uint8_t *)value.data, .count = value.size}};
    if (!entry && satu_onnx_ok(r)) satu_onnx_check(r, satu_no_memory(r->b.err));
  }
}

static satu_status onnx_read(satu_module *module, const satu_package_model *file, const satu_import_hooks *hooks,
                             satu_error *err) {
  onnx_reader *r = onnx_begin(module, file);
  if (!r) return satu_no_memory(err);
  module->format = "onnx";
  for (size_t i = 0; file->companions && i < file->companions->count; i++)
    module->source_bytes += file->companions->files[i].size;
  const satu_vector model = {.data = file->data, .count = file->size};
  onnx_read_properties(r, model);
  satu_onnx_main_graph(r, model);
  for (int i = r->main_graph; i < module->graph_count && satu_onnx_ok(r); i++)
    satu_onnx_settle_graph(r, &module->graphs[i]);
  for (int i = r->main_graph; i < module->graph_count && satu_onnx_ok(r); i++)
    satu_onnx_check(r, satu_load_read_constants(&module->graphs[i], r->b.err));
  if (satu_onnx_ok(r)) onnx_add_entry(r);
  return onnx_end(r, err);
}

const satu_file_format satu_onnx_format = {.recognises = onnx_recognises, .gather = onnx_gather, .read = onnx_read};
