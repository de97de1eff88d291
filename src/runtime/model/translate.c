#include "runtime/model/translate.h"

#include <string.h>

#include "files/read.h"
#include "files/tflite/write.h"
#include "graph/build.h"
#include "graph/constants.h"
#include "graph/survey.h"
#include "passes/passes.h"

bool satu_needs_translation(const satu_model_source *source) {
  const satu_file_format *format;
  return !source->package && satu_format_of(&source->file, &format, NULL) == SATU_OK && format == &satu_onnx_format;
}

// A transpose after each picture, which the one before the first layer cancels.
static satu_status translate_pictures(satu_module *module, satu_error *err) {
  satu_builder b = {.module = module, .graph = module->graphs, .source = {.source_index = SATU_NONE}, .err = err};
  bool any = false;
  for (satu_port *port = b.graph->inputs; port < b.graph->inputs + b.graph->input_count; port++) {
    const satu_value planes = b.graph->values[port->value];
    const int64_t *dim = planes.operand.dim;
    const bool open_channels = planes.open_dims >> 1 & 1;
    if (planes.operand.rank != 4 || open_channels || dim[1] > 4) continue;
    const int pixels = satu_build_value(
        &b, (satu_operand){.type = planes.operand.type, .rank = 4, .dim = {dim[0], dim[2], dim[3], dim[1]}});
    const int in[] = {pixels, satu_build_list(&b, (int64_t[]){0, 3, 1, 2}, 4)};
    satu_build_as(&b, planes.operand, SATU_OP_TRANSPOSE, NULL, 0, in, 2);
    satu_build_into(&b, port->value);
    if (b.status != SATU_OK) break;
    // The batch keeps its bit, and those of the height and the width each move down by one.
    b.graph->values[pixels].open_dims = (planes.open_dims & 1) | (planes.open_dims >> 2) << 1;
    b.graph->values[port->value].name = satu_string_of("");
    port->value = pixels;
    any = true;
  }
  satu_region_free(&b.work);
  SATU_TRY(b.status);
  if (any) return satu_graph_sort(module, b.graph, err);
  return satu_fail(err, SATU_INVALID_ARGUMENT,
                   "no input is a picture of shape [batch, channels, height, width] with up to 4 channels");
}

// LiteRT's dynamic-range kernels go wrong on a weight of -128, so a layer that has one gets its weights as floats.
static satu_status translate_full_range_weights(satu_module *module, satu_graph *graph, satu_error *err) {
  satu_builder b = {.module = module, .graph = graph, .err = err};
  for (int i = 0, count = graph->node_count; i < count && b.status == SATU_OK; i++) {
    b.source = graph->nodes[i];
    int *in = b.source.in;
    if (b.source.op->id != SATU_OP_FULLY_CONNECTED && b.source.op->id != SATU_OP_CONV_2D) continue;
    const satu_value *weights = &graph->values[in[1]];
    if (graph->values[in[0]].operand.type != SATU_FLOAT32 || weights->operand.type != SATU_INT8) continue;
    b.status = satu_keep_constant(weights, err);
    if (b.status == SATU_OK &&
        (!weights->operand.data || memchr(weights->operand.data, 0x80, satu_bytes(&weights->operand))))
      in[1] = satu_build_unary(&b, SATU_OP_DEQUANTIZE, in[1]);
  }
  satu_region_free(&b.work);
  return b.status == SATU_OK ? satu_graph_sort(module, graph, err) : b.status;
}

// Passes leave values behind that nothing uses, and a file should not hold them.
static satu_status translate_drop_values(satu_module *module, satu_graph *graph, satu_error *err) {
  int *moved = SATU_TAKE(&module->region, int, (size_t)graph->value_count + 1), count = 0;
  if (!moved) return satu_no_memory(err);
  for (int i = 0; i < graph->value_count; i++) {
    const satu_value *value = &graph->values[i];
    if (value->readers == 0 && value->producer == SATU_NONE && !value->input) continue;
    SATU_TRY(satu_keep_constant(value, err));
    graph->values[count] = *value;
    moved[i] = count++;
  }
  graph->value_count = count;
  for (satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
    for (int i = 0; i < node->in_count + node->out_count; i++) {
      int *edge = i < node->in_count ? &node->in[i] : &node->out[i - node->in_count];
      if (*edge != SATU_NONE) *edge = moved[*edge];
    }
  for (int i = 0; i < graph->input_count; i++) graph->inputs[i].value = moved[graph->inputs[i].value];
  for (int i = 0; i < graph->output_count; i++) graph->outputs[i].value = moved[graph->outputs[i].value];
  return SATU_OK;
}

// A file names a port by its tensor, and by a signature. The second holds even where two ports share a tensor.
static void translate_name_ports(satu_graph *graph, const satu_port *ports, int count, const char **aliases) {
  for (int i = 0; i < count; i++) graph->values[ports[i].value].name = satu_string_of(aliases[i] = ports[i].name);
}

static satu_status translate_import(const satu_model_source *source, bool channels_last, satu_module *module,
                                    satu_error *err) {
  SATU_TRY(satu_source_keep(source, err));
  SATU_TRY(satu_import_file(module, &source->file, &(satu_import_hooks){.finish = satu_resolve_file}, err));
  if (channels_last) SATU_TRY(translate_pictures(module, err));
  module->keeps_constants = true;
  SATU_TRY(satu_streamline(module, err));
  SATU_TRY(satu_refuse_blockers(module, err));
  SATU_TRY(satu_empty_unreached_graphs(module, err));
  for (satu_graph *graph = module->graphs; graph < module->graphs + module->graph_count; graph++) {
    SATU_TRY(translate_full_range_weights(module, graph, err));
    SATU_TRY(translate_drop_values(module, graph, err));
  }
  satu_graph *first = module->graphs;
  module->entries->name = "serving_default";
  translate_name_ports(first, first->outputs, first->output_count, module->entries->output_aliases);
  translate_name_ports(first, first->inputs, first->input_count, module->entries->input_aliases);
  return SATU_OK;
}

// The metadata of one model among several does not describe the package.
satu_status satu_import_to_write(const satu_model_source *source, bool channels_last, const satu_import_hooks *hooks,
                                 satu_module *module, satu_error *err) {
  if (satu_needs_translation(source)) return translate_import(source, channels_last, module, err);
  if (channels_last) return satu_fail(err, SATU_INVALID_ARGUMENT, "only an ONNX model can be turned to channels last");
  SATU_TRY(source->package ? satu_import_package(module, source->package, hooks, err)
                           : satu_import_file(module, &source->file, hooks, err));
  return source->model_count == 1 ? satu_import_extras(module, source->models, err) : SATU_OK;
}

satu_status satu_translate_to_bytes(const satu_model_source *source, satu_allocation *bytes, size_t *size,
                                    satu_error *err) {
  satu_module module = {0};
  satu_written_model written = {0};
  satu_status status = translate_import(source, false, &module, err);
  if (status == SATU_OK) status = satu_standardize(&module, false, err);
  if (status == SATU_OK) status = satu_write_model(&module, false, &(satu_attachment_edit){0}, &written, err);
  if (status == SATU_OK) status = satu_join_written_model(&written, bytes, size, err);
  satu_written_model_free(&written);
  satu_region_free(&module.region);
  return status;
}

satu_status satu_model_translate(satu_model **model, const satu_model_options *options, satu_error *err) {
  if (!satu_needs_translation((*model)->source)) return SATU_OK;
  satu_allocation bytes = {0};
  size_t size = 0;
  satu_status status = satu_translate_to_bytes((*model)->source, &bytes, &size, err);
  if (status == SATU_OK) {
    satu_model_close(*model);
    status = satu_model_read(NULL, bytes.data, size, options, model, err);
  }
  if (*model && (*model)->source && (*model)->source->file.data == bytes.data)
    (*model)->source->translation = bytes;
  else
    satu_allocation_free(&bytes);
  return status;
}
