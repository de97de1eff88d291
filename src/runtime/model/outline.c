// An outline is a model that has been read and not compiled, so its graphs still number things as the file does.
#include "satu/outline.h"

#include "runtime/model/model.h"
#include "runtime/tensor.h"

typedef struct {
  satu_outline_graph summary;
  satu_outline_tensor *tensors;
  satu_outline_operator *operators;
} outline_graph;

// It lives in the model's region.
struct satu_outline {
  satu_model *model;
  outline_graph *graphs;
  satu_outline_entry *entries;
};

static satu_status outline_list_ports(satu_module *module, const satu_port *ports, int count, satu_outline_list *list,
                                      satu_error *err) {
  int *indices = SATU_TAKE(&module->region, int, (size_t)count);
  if (!indices) return satu_no_memory(err);
  for (int i = 0; i < count; i++) indices[i] = ports[i].value;
  *list = (satu_outline_list){indices, (size_t)count};
  return SATU_OK;
}

static satu_status outline_describe_graph(satu_module *module, const satu_graph *graph, outline_graph *result,
                                          satu_error *err) {
  const size_t values = (size_t)graph->value_count, nodes = (size_t)graph->node_count;
  satu_tensor *tensors = SATU_TAKE(&module->region, satu_tensor, values);
  *result = (outline_graph){.summary = {.tensor_count = values, .operator_count = nodes},
                            .tensors = SATU_TAKE(&module->region, satu_outline_tensor, values),
                            .operators = SATU_TAKE(&module->region, satu_outline_operator, nodes)};
  if (!tensors || !result->tensors || !result->operators) return satu_no_memory(err);
  for (size_t i = 0; i < values; i++) {
    const satu_value *value = &graph->values[i];
    tensors[i] = (satu_tensor){.operand = value->operand,
                               .data = (void *)value->operand.data,
                               .shaped = true,
                               .role = SATU_ROLE_READ_ONLY,
                               .pager = satu_value_constant(value) ? value->pager : NULL};
    SATU_TRY(satu_module_name(module, value->name, &tensors[i].name, err));
    const unsigned open_dims = value->open_dims & ((1U << value->operand.rank) - 1);
    result->tensors[i] = (satu_outline_tensor){
        .tensor = &tensors[i], .open_dims = open_dims, .state = value->slot, .constant = satu_value_constant(value)};
  }
  for (size_t i = 0; i < nodes; i++) {
    const satu_node *node = &graph->nodes[i];
    result->operators[i] = (satu_outline_operator){.name = node->name,
                                                   .index = node->source_index,
                                                   .inputs = {node->in, (size_t)node->in_count},
                                                   .outputs = {node->out, (size_t)node->out_count}};
    // The importer pads the inputs to the most that the operator takes.
    size_t *count = &result->operators[i].inputs.count;
    while (*count > 0 && node->in[*count - 1] == SATU_NONE) --*count;
  }
  SATU_TRY(outline_list_ports(module, graph->inputs, graph->input_count, &result->summary.inputs, err));
  return outline_list_ports(module, graph->outputs, graph->output_count, &result->summary.outputs, err);
}

static satu_status outline_describe(satu_model *model, satu_outline **result, satu_error *err) {
  satu_module *module = &model->module;
  satu_outline *outline = SATU_TAKE(&module->region, satu_outline, 1);
  if (!outline) return satu_no_memory(err);
  *outline = (satu_outline){.model = model,
                            .graphs = SATU_TAKE(&module->region, outline_graph, (size_t)module->graph_count),
                            .entries = SATU_TAKE(&module->region, satu_outline_entry, (size_t)module->entry_count)};
  if (!outline->graphs || !outline->entries) return satu_no_memory(err);
  for (int i = 0; i < module->graph_count; i++)
    SATU_TRY(outline_describe_graph(module, &module->graphs[i], &outline->graphs[i], err));
  for (int i = 0; i < module->entry_count; i++) {
    const satu_entry *entry = &module->entries[i];
    outline->entries[i] = (satu_outline_entry){.signature = entry->name,
                                               .graph = (size_t)entry->graph,
                                               .input_aliases = entry->input_aliases,
                                               .output_aliases = entry->output_aliases};
  }
  *result = outline;
  return SATU_OK;
}

static satu_status outline_open(const char *path, const void *data, size_t size, const satu_model_options *options,
                                satu_outline **outline, satu_error *err) {
  *outline = NULL;
  satu_model *model;
  satu_status status = satu_model_read(path, data, size, options, &model, err);
  if (status == SATU_OK) status = outline_describe(model, outline, err);
  if (status == SATU_OK)
    satu_model_return_files(model);
  else
    satu_model_close(model);
  return status;
}

static const satu_model_options outline_plain_options = {.size = sizeof outline_plain_options, .backends = "reference"};

satu_status satu_outline_open_with(const char *path, const satu_model_options *options, satu_outline **outline,
                                   satu_error *err) {
  return outline_open(path, NULL, 0, options, outline, err);
}

satu_status satu_outline_open(const char *path, satu_outline **outline, satu_error *err) {
  return outline_open(path, NULL, 0, &outline_plain_options, outline, err);
}

satu_status satu_outline_open_memory(const void *data, size_t size, satu_outline **outline, satu_error *err) {
  return outline_open(NULL, data, size, &outline_plain_options, outline, err);
}

const satu_model *satu_outline_model(const satu_outline *outline) { return outline->model; }

satu_status satu_model_read_outlined(const satu_outline *outline, const satu_model_options *given, satu_model **result,
                                     satu_error *err) {
  return satu_model_read_like(outline->model, given, result, err);
}

satu_status satu_outline_compile(const satu_outline *outline, const satu_model_options *options, satu_model **model,
                                 satu_error *err) {
  return satu_model_finish(satu_model_read_outlined(outline, options, model, err), model, err);
}

void satu_outline_close(satu_outline *outline) {
  if (outline) satu_model_close(outline->model);
}

const satu_outline_entry *satu_outline_get_entry(const satu_outline *outline, size_t index) {
  return index < (size_t)outline->model->module.entry_count ? &outline->entries[index] : NULL;
}

const satu_outline_graph *satu_outline_get_graph(const satu_outline *outline, size_t index) {
  return index < (size_t)outline->model->module.graph_count ? &outline->graphs[index].summary : NULL;
}

const satu_outline_tensor *satu_outline_get_tensor(const satu_outline *outline, size_t graph, size_t index) {
  const satu_outline_graph *summary = satu_outline_get_graph(outline, graph);
  return summary && index < summary->tensor_count ? &outline->graphs[graph].tensors[index] : NULL;
}

const satu_outline_operator *satu_outline_get_operator(const satu_outline *outline, size_t graph, size_t index) {
  const satu_outline_graph *summary = satu_outline_get_graph(outline, graph);
  return summary && index < summary->operator_count ? &outline->graphs[graph].operators[index] : NULL;
}

const char *satu_outline_config(const satu_outline *outline, const char *key) {
  return satu_model_config(outline->model, key);
}
