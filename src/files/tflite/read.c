// Reads .tflite and .circle files. A value has the index of its tensor.
#include "files/read.h"

#include "ops/alias.h"
#include "ops/check.h"
#include "ops/control/body.h"
#include "ops/control/control.h"
#include "wire/compression.h"
#include "wire/slots.h"

// For satu_module_charge. A real tensor or operator takes more than a quarter of what it is charged.
enum { IMPORT_RECORD_BYTES = 64, IMPORT_LOOKS_PER_BYTE = 16 };

typedef struct {
  satu_module *module;
  satu_schema *schema;
  const satu_import_hooks *hooks;
  satu_pager *pager;
  int first_graph;
  const void **aligned_copies; // Per buffer, with the external ones.
  satu_quant *first_scales;    // Likewise.
} importer;

static size_t import_buffer_count(const importer *im) {
  return im->schema->buffers.offsets.count + im->schema->external_buffers.offsets.count;
}

static satu_status import_misaligned(importer *im, const satu_schema_tensor *tensor, satu_value *value,
                                     satu_error *err) {
  satu_region *region = &im->module->region;
  if (!im->aligned_copies) im->aligned_copies = SATU_TAKE(region, const void *, import_buffer_count(im));
  if (!im->aligned_copies) return satu_no_memory(err);
  const void **copy = &im->aligned_copies[tensor->buffer];
  if (!*copy) {
    SATU_TRY(satu_module_charge(im->module, tensor->stored.count, err));
    *copy = satu_region_copy(region, tensor->stored.data, tensor->stored.count);
  }
  value->operand.data = *copy;
  return *copy ? SATU_OK : satu_no_memory(err);
}

static bool import_same_list(const void *a, const void *b, int32_t count, size_t size) {
  return a == b || count == 0 || memcmp(a, b, (size_t)count * size) == 0;
}

// Signatures share the bytes of their weights, but each has its own copy of the scales. Backends know packed weights by
// the addresses of both, so equal copies become one.
static satu_status import_share_scales(importer *im, size_t buffer, satu_quant *quant, satu_error *err) {
  if (quant->count == 0) return SATU_OK;
  if (!im->first_scales) im->first_scales = SATU_TAKE(&im->module->region, satu_quant, import_buffer_count(im));
  if (!im->first_scales) return satu_no_memory(err);
  satu_quant *first = &im->first_scales[buffer];
  if (first->count == 0) *first = *quant;
  if (first->count != quant->count || first->zero_point_count != quant->zero_point_count || first->axis != quant->axis)
    return SATU_OK;
  if (import_same_list(first->scales, quant->scales, quant->count, sizeof(float)) &&
      import_same_list(first->zero_points, quant->zero_points, quant->zero_point_count, sizeof(int64_t)))
    *quant = *first;
  return satu_module_charge(im->module, (uint64_t)quant->count / IMPORT_LOOKS_PER_BYTE, err);
}

// The metadata refers to buffers by numbers that writing would change, so these are expanded at once.
static satu_status import_compressed(importer *im, const satu_schema_tensor *tensor, satu_value *value,
                                     satu_error *err) {
  enum { MOST_GROWTH = 32 }; // From one bit to a float.
  SATU_TRY(satu_module_charge(im->module, satu_bytes(&tensor->operand) / MOST_GROWTH, err));
  void *values = satu_region_take(&im->module->region, satu_bytes(&tensor->operand), 1);
  value->operand.data = values;
  return values ? satu_decompress(tensor, values, err) : satu_no_memory(err);
}

// Constants are used where they lie, unless the file compresses them or does not align them.
static satu_status import_constant(importer *im, const satu_schema_tensor *tensor, satu_value *value, satu_error *err) {
  im->module->weight_bytes += tensor->stored.count;
  if (tensor->stored.count > 0) SATU_TRY(import_share_scales(im, tensor->buffer, &value->operand.quant, err));
  if (satu_needs_densifying(tensor)) return SATU_OK;
  if (satu_table_present(tensor->compressed)) return import_compressed(im, tensor, value, err);
  if ((uintptr_t)tensor->stored.data % satu_min_size(satu_type_size(tensor->operand.type), 8) != 0)
    return import_misaligned(im, tensor, value, err);
  value->operand.data = tensor->stored.data;
  value->pager = im->pager;
  return SATU_OK;
}

// The zero points and string offsets that reading the tensor went through.
static uint64_t import_checked_items(const satu_schema_tensor *tensor) {
  const satu_operand *x = &tensor->operand;
  return (uint64_t)x->quant.zero_point_count + (x->type == SATU_STRING && tensor->constant ? satu_elements(x) : 0);
}

static satu_status import_stored(importer *im, satu_table table, const satu_schema_tensor *tensor, satu_value *value,
                                 satu_error *err) {
  const satu_table quant = satu_field_table(table, TENSOR_QUANT);
  const satu_stored_tensor stored = {.tensor = *tensor,
                                     .minimum = satu_field_vector(quant, QUANT_MINIMUM, sizeof(float)),
                                     .maximum = satu_field_vector(quant, QUANT_MAXIMUM, sizeof(float)),
                                     .pager = im->pager};
  if (!satu_needs_densifying(tensor) && !satu_table_present(tensor->blockwise) && stored.minimum.count == 0)
    return SATU_OK;
  value->stored = satu_region_copy(&im->module->region, &stored, sizeof stored);
  return value->stored ? SATU_OK : satu_no_memory(err);
}

static satu_status import_tensor(importer *im, const satu_schema_subgraph *source, size_t index, satu_graph *graph,
                                 satu_error *err) {
  satu_schema_tensor tensor;
  SATU_TRY(satu_schema_read_tensor(im->schema, source, index, &tensor, err));
  SATU_TRY(satu_module_charge(im->module, import_checked_items(&tensor), err));
  if (tensor.buffer >= im->schema->buffers.offsets.count ||
      tensor.unsupported) // It may have been looked for among these.
    SATU_TRY(satu_module_charge(im->module, im->schema->external_buffers.offsets.count / IMPORT_LOOKS_PER_BYTE, err));
  int added;
  SATU_TRY(satu_graph_add_value(im->module, graph, &tensor.operand, &added, err));
  satu_value *value = &graph->values[added];
  value->name = tensor.name;
  value->source_index = added;
  value->open_dims = tensor.open_dims;
  value->unsupported = tensor.unsupported;
  value->variable = tensor.variable;
  value->list = tensor.list;
  SATU_TRY(import_stored(im, satu_tables_at(source->tensors, index), &tensor, value, err));
  return tensor.constant && !tensor.unsupported ? import_constant(im, &tensor, value, err) : SATU_OK;
}

static const char *import_why_missing(const satu_schema_operator *source, const char *name) {
  if (source->code == SATU_CODE_RUN_MODEL) return "it needs an NPU backend (a plug-in that claims BULK)";
  if (source->code != SATU_CODE_CUSTOM)
    return satu_code_name(source->code) ? "not implemented" : "its code comes from a later schema";
  if (strncmp(name, "Flex", 4) == 0)
    return "a TensorFlow operator that satu lacks; write the model without it, or register it as a custom operator";
  if (strcmp(name, SATU_VELA_NAME) == 0 || strcmp(name, "edgetpu-custom-op") == 0)
    return "a custom operator compiled for an accelerator, and not registered; use the model from before that "
           "compilation";
  return "a custom operator that is not registered";
}

static satu_status import_options(importer *im, const satu_schema_operator *source, const satu_alias *alias,
                                  satu_node *node, satu_error *err) {
  const satu_options_layout *layout = node->op->methods->options;
  satu_error cause;
  const satu_status status = alias ? satu_read_alias_options(alias, layout, source, &node->options, &cause)
                                   : satu_read_options(layout, source, &node->options, &cause);
  SATU_TRY(satu_schema_check(im->schema, err));
  if (status == SATU_UNSUPPORTED) return satu_module_name(im->module, satu_string_of(cause.text), &node->problem, err);
  if (status != SATU_OK) return satu_fail(err, status, "%s", cause.text);
  if (satu_layout_has_body(layout)) ((satu_body *)&node->options)->graph += im->first_graph;
  if (!satu_op_calls_graphs(node->op)) return SATU_OK;
  satu_call_options *call = SATU_NODE_OPTIONS(node, satu_call_options);
  for (int i = 0; i < call->graph_count; i++) {
    SATU_REQUIRE((size_t)call->graphs[i] < im->schema->subgraphs.offsets.count, err,
                 "it calls subgraph %d, but there are only %zu", call->graphs[i], im->schema->subgraphs.offsets.count);
    call->graphs[i] += im->first_graph;
  }
  return SATU_OK;
}

static satu_status import_edges(importer *im, const satu_schema_operator *source, satu_graph *graph, satu_node *node,
                                satu_error *err) {
  node->intermediate_count = (int)source->intermediates.count;
  node->intermediates =
      satu_region_copy(&im->module->region, source->intermediates.data, 4 * source->intermediates.count);
  if (!node->intermediates) return satu_no_memory(err);
  for (size_t i = 0; i < source->inputs.count; i++) node->in[i] = satu_read_i32(source->inputs.data, i);
  for (size_t i = 0; i < source->outputs.count; i++) {
    node->out[i] = satu_read_i32(source->outputs.data, i);
    satu_value *value = &graph->values[node->out[i]];
    SATU_REQUIRE(value->producer == SATU_NONE, err, "it writes tensor %d, which is already written", node->out[i]);
    value->producer = graph->node_count - 1;
  }
  return SATU_OK;
}

static satu_status import_vela_plan(importer *im, const satu_schema_subgraph *subgraph,
                                    const satu_schema_operator *source, satu_node *node, satu_error *err) {
  const size_t bytes = satu_vela_plan_bytes(source);
  if (bytes == 0 || node->op->id != SATU_OP_REGISTERED || !SATU_NODE_OPTIONS(node, satu_registered_options)->op)
    return SATU_OK;
  satu_vela_plan *plan = satu_region_take(&im->module->region, bytes, 1);
  if (!plan) return satu_no_memory(err);
  SATU_NODE_OPTIONS(node, satu_registered_options)->vela = plan;
  for (int i = 0; i < SATU_VELA_SCRATCH_COUNT; i++) node->in[SATU_VELA_SCRATCH + i] = SATU_NONE;
  const size_t looks = im->schema->subgraphs.offsets.count + satu_schema_metadata(im->schema).offsets.count;
  SATU_TRY(satu_module_charge(im->module, bytes + looks, err));
  return satu_vela_read_plan(subgraph, source, plan, err);
}

// An operator's checks go through its options and through the scales of its tensors.
static satu_status import_charge_operator(importer *im, const satu_schema_operator *source, const satu_graph *graph,
                                          const satu_node *node, satu_error *err) {
  uint64_t scales = 0;
  for (int i = 0; i < node->in_count + node->out_count; i++) {
    const int value = i < node->in_count ? node->in[i] : node->out[i - node->in_count];
    if (value != SATU_NONE) scales += (uint64_t)graph->values[value].operand.quant.count;
  }
  const uint64_t lists = (uint64_t)source->custom_options.count + 4 * source->intermediates.count;
  return satu_module_charge(im->module, lists + scales / IMPORT_LOOKS_PER_BYTE, err);
}

static satu_status import_operator_name(importer *im, const satu_schema_operator *source, satu_node *node,
                                        satu_error *err) {
  satu_module *module = im->module;
  node->name = satu_code_name(source->code) ? satu_code_name(source->code) : "unknown";
  if (source->code == SATU_CODE_CUSTOM) {
    SATU_TRY(satu_module_name(module, source->custom_name, &node->name, err));
    if (strlen(node->name) != source->custom_name.size) // Cut short, it could be the name of another.
      return satu_fail(err, SATU_INVALID_MODEL, "the name of the custom operator %.100s has a zero byte or is too long",
                       node->name);
  }
  const char **listed = (const char **)SATU_APPEND(module, module->stored_operators, module->stored_operator_count);
  if (!listed) return satu_no_memory(err);
  *listed = node->name;
  return SATU_OK;
}

static satu_status import_operator(importer *im, const satu_schema_subgraph *subgraph, size_t index, satu_graph *graph,
                                   satu_error *err) {
  satu_schema_operator source;
  satu_status status = satu_schema_read_operator(im->schema, subgraph, index, &source, err);
  if (status != SATU_OK) return satu_wrap(err, status, "operator %zu: ", index);
  if (source.inputs.count > SATU_MAX_ITEMS || source.outputs.count > SATU_MAX_ITEMS || source.intermediates.count > 64)
    return satu_fail(err, SATU_UNSUPPORTED, "operator %zu has too many tensors", index);

  satu_op_options options = {0};
  const bool added = source.code == SATU_CODE_CUSTOM || source.code == SATU_CODE_RUN_MODEL;
  const satu_op *op = added && im->hooks->find ? im->hooks->find(im->hooks->context, &source, &options) : NULL;
  if (!op) op = satu_op_find(&source);
  const satu_alias *alias = op ? NULL : satu_alias_find(&source);
  if (alias) op = satu_op_get((satu_op_id)alias->id);
  const int in_count =
      (int)satu_max((int64_t)source.inputs.count, op && op->max_inputs != SATU_MANY ? op->max_inputs : 0);
  const satu_node origin = {.source_graph = (int)(graph - im->module->graphs), .source_index = (int)index};
  satu_node *node;
  SATU_TRY(satu_graph_add_node(im->module, graph, &origin, in_count, (int)source.outputs.count, &node, err));
  node->op = op;
  node->options = options;
  node->stored = (satu_stored_operator){.code = source.code,
                                        .version = source.version,
                                        .input_count = (int)source.inputs.count,
                                        .custom_options = source.custom_options,
                                        .aliased = alias != NULL};
  SATU_TRY(import_operator_name(im, &source, node, err));
  if (!op) node->problem = import_why_missing(&source, node->name);
  status = import_edges(im, &source, graph, node, err);
  if (status == SATU_OK) status = import_charge_operator(im, &source, graph, node, err);
  if (status == SATU_OK && op) status = import_options(im, &source, alias, node, err);
  if (status == SATU_OK && op) status = import_vela_plan(im, subgraph, &source, node, err);
  return status == SATU_OK ? SATU_OK : satu_node_wrap(node, status, err);
}

static satu_status import_ports(importer *im, const satu_graph *graph, satu_vector indices, satu_port **ports,
                                int *count, satu_error *err) {
  if (indices.count > SATU_MAX_PORTS)
    return satu_fail(err, SATU_UNSUPPORTED, "a graph may have at most %d inputs and outputs each", SATU_MAX_PORTS);
  SATU_TRY(satu_module_charge(im->module, 4 * indices.count, err));
  for (size_t i = 0; i < indices.count; i++) {
    satu_port *port = SATU_APPEND(im->module, *ports, *count);
    if (!port) return satu_no_memory(err);
    port->value = satu_read_i32(indices.data, i);
    SATU_TRY(satu_module_name(im->module, graph->values[port->value].name, &port->name, err));
  }
  return SATU_OK;
}

static satu_status import_subgraph(importer *im, size_t index, satu_error *err) {
  satu_schema_subgraph source;
  SATU_TRY(satu_schema_read_subgraph(im->schema, index, &source, err));
  const uint64_t records = (uint64_t)source.tensors.offsets.count + source.operators.offsets.count;
  SATU_TRY(satu_module_charge(im->module, IMPORT_RECORD_BYTES * records, err));
  satu_graph *graph = SATU_APPEND(im->module, im->module->graphs, im->module->graph_count);
  if (!graph) return satu_no_memory(err);
  graph->name = source.name;
  for (size_t i = 0; i < source.tensors.offsets.count; i++) {
    const satu_status status = import_tensor(im, &source, i, graph, err);
    if (status != SATU_OK) return satu_wrap(err, status, "tensor %zu: ", i);
  }
  for (size_t i = 0; i < source.operators.offsets.count; i++) SATU_TRY(import_operator(im, &source, i, graph, err));
  SATU_TRY(import_ports(im, graph, source.inputs, &graph->inputs, &graph->input_count, err));
  SATU_TRY(import_ports(im, graph, source.outputs, &graph->outputs, &graph->output_count, err));
  for (int i = 0; i < graph->input_count; i++) graph->values[graph->inputs[i].value].operand.data = NULL;
  SATU_TRY(satu_schema_check(im->schema, err));
  return satu_graph_sort(im->module, graph, err);
}

static satu_status import_aliases(importer *im, satu_tables aliases, const satu_port *ports, int count,
                                  const char **names, satu_error *err) {
  SATU_REQUIRE(aliases.offsets.count <= SATU_MAX_PORTS, err, "it lists %zu tensors", aliases.offsets.count);
  for (size_t a = 0; a < aliases.offsets.count; a++) {
    satu_string name;
    int32_t tensor;
    SATU_TRY(satu_schema_read_alias(im->schema, aliases, a, &name, &tensor, err));
    int port = 0;
    while (port < count && (ports[port].value != tensor || names[port])) port++;
    SATU_TRY(satu_module_charge(im->module, 4 + (uint64_t)port / IMPORT_LOOKS_PER_BYTE, err));
    // A name for a tensor that the graph does not expose is ignored.
    if (port < count) SATU_TRY(satu_module_name(im->module, name, &names[port], err));
  }
  return SATU_OK;
}

static satu_status import_add_entry(importer *im, int graph_index, satu_entry **entry, satu_error *err) {
  satu_module *module = im->module;
  const satu_graph *graph = &module->graphs[graph_index];
  const size_t ports = (size_t)graph->input_count + (size_t)graph->output_count;
  SATU_TRY(satu_module_charge(module, IMPORT_RECORD_BYTES * ports, err));
  const char **aliases = SATU_TAKE(&module->region, const char *, ports);
  *entry = aliases ? SATU_APPEND(module, module->entries, module->entry_count) : NULL;
  if (!*entry) return satu_no_memory(err);
  **entry = (satu_entry){
      .name = NULL, .graph = graph_index, .input_aliases = aliases, .output_aliases = aliases + graph->input_count};
  return SATU_OK;
}

// The first signature of the main graph names the main entry.
static satu_status import_signature(importer *im, size_t index, int main_entry, satu_error *err) {
  satu_schema_signature source;
  SATU_TRY(satu_schema_read_signature(im->schema, index, &source, err));
  satu_entry *entry = &im->module->entries[main_entry];
  if (source.subgraph != 0 || entry->name)
    SATU_TRY(import_add_entry(im, im->first_graph + (int)source.subgraph, &entry, err));
  SATU_TRY(satu_module_name(im->module, source.name, &entry->name, err));
  const satu_graph *graph = &im->module->graphs[entry->graph];
  SATU_TRY(import_aliases(im, source.inputs, graph->inputs, graph->input_count, entry->input_aliases, err));
  return import_aliases(im, source.outputs, graph->outputs, graph->output_count, entry->output_aliases, err);
}

static satu_status import_model(satu_module *module, const satu_package_model *file, const satu_import_hooks *hooks,
                                satu_error *err) {
  importer im = {.module = module, .hooks = hooks, .pager = file->pager, .first_graph = module->graph_count};
  im.schema = SATU_TAKE(&module->region, satu_schema, 1); // Stored tensors point at it.
  if (!im.schema) return satu_no_memory(err);
  SATU_TRY(satu_schema_open(im.schema, file->data, file->size, err));
  if (im.schema->subgraphs.offsets.count > SATU_MAX_PORTS || im.schema->signatures.offsets.count > SATU_MAX_PORTS)
    return satu_fail(err, SATU_UNSUPPORTED, "a model may have at most %d subgraphs and signatures each",
                     SATU_MAX_PORTS);
  module->format = im.schema->circle ? "circle" : "tflite";
  module->source_bytes += file->size + file->weights.size;
  if (file->weights.data) {
    im.schema->external = (satu_vector){.data = file->weights.data, .count = file->weights.size};
    im.schema->external_buffers = satu_field_tables(satu_root_table(&im.schema->reader), MODEL_EXTERNAL_BUFFERS);
  }
  SATU_TRY(satu_module_name(module, im.schema->description, &module->description, err));
  for (size_t i = 0; i < im.schema->subgraphs.offsets.count; i++) {
    const satu_status status = import_subgraph(&im, i, err);
    if (status != SATU_OK) return i == 0 ? status : satu_wrap(err, status, "subgraph %zu: ", i);
  }

  const int main_entry = module->entry_count;
  satu_entry *entry;
  SATU_TRY(import_add_entry(&im, im.first_graph, &entry, err));
  for (size_t i = 0; i < im.schema->signatures.offsets.count; i++) {
    const satu_status status = import_signature(&im, i, main_entry, err);
    if (status != SATU_OK) return satu_wrap(err, status, "signature %zu: ", i);
  }
  return SATU_OK;
}

static satu_status import_extras(satu_module *module, const satu_package_model *file, satu_error *err) {
  satu_schema schema;
  SATU_TRY(satu_schema_open(&schema, file->data, file->size, err));
  const satu_tables entries = satu_schema_metadata(&schema);
  for (size_t i = 0; i < entries.offsets.count; i++) {
    const satu_table table = satu_tables_at(entries, i);
    if (satu_string_equal(satu_field_string(table, METADATA_NAME), satu_string_of(SATU_COMPRESSION_ENTRY))) continue;
    satu_metadata_entry *entry = SATU_APPEND(module, module->metadata, module->metadata_count);
    if (!entry) return satu_no_memory(err);
    entry->name = satu_field_string(table, METADATA_NAME);
    SATU_TRY(satu_module_charge(module, IMPORT_RECORD_BYTES + (uint64_t)entry->name.size, err));
    const satu_status status = satu_schema_read_metadata(&schema, table, &entry->bytes, err);
    if (status != SATU_OK) return satu_wrap(err, status, "metadata entry %zu: ", i);
  }
  module->attached_to = (satu_vector){.data = file->data, .count = file->size};
  return satu_schema_check(&schema, err);
}

const satu_file_format satu_tflite_format = {
    .recognises = satu_schema_recognises, .read = import_model, .read_extras = import_extras};
