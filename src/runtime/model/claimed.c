// Operators that only a plug-in can run: BULK, which is a whole precompiled model, and others that it claims by name.

#include "files/package/members.h"
#include "ops/check.h"
#include "ops/control/control.h"
#include "os/path.h"
#include "runtime/model/model.h"

#define CLAIMED_BULK "BULK"

typedef struct {
  satu_registered_options shown;
  satu_string location; // Of a RUN_MODEL's file.
  bool runs_file;
} claimed_options;

// The outputs keep the shapes in the file.
static satu_status claimed_accept(satu_op_view *op, satu_error *err) { return SATU_OK; }

static satu_status claimed_run(const void *params, const satu_buffers *io, satu_error *err) {
  return satu_fail(err, SATU_UNSUPPORTED, "satu has no code for this operator");
}

static const satu_op_methods claimed_methods = {.infer = claimed_accept, .prepare = claimed_accept};

const satu_op satu_claimed_op = {.id = SATU_OP_REGISTERED,
                                 .name = "CUSTOM",
                                 .code = SATU_CODE_CUSTOM,
                                 .methods = &claimed_methods,
                                 .min_inputs = 0,
                                 .max_inputs = SATU_MANY,
                                 .min_outputs = 0,
                                 .max_outputs = SATU_MANY,
                                 .flags = SATU_SIDE_EFFECTS | SATU_SPARSE_INPUTS,
                                 .runs = {{UINT32_MAX, claimed_run}}};

const satu_op *satu_model_find_claimed(const satu_model *model, const satu_schema_operator *source,
                                       satu_op_options *options) {
  const bool runs_file = source->code == SATU_CODE_RUN_MODEL;
  if (satu_op_find(source) || !satu_model_claim(model, runs_file ? satu_string_of(CLAIMED_BULK) : source->custom_name))
    return NULL;
  claimed_options *o = (void *)options;
  *o = (claimed_options){.shown = {NULL, source->custom_options}, .runs_file = runs_file};
  if (runs_file) o->location = satu_field_string(source->options, 0);
  return &satu_claimed_op;
}

void satu_claim_composite(const satu_plugin *plugin, satu_node *node) {
  const satu_call_options call = *SATU_NODE_OPTIONS(node, satu_call_options);
  const char *claim = satu_plugin_claim(plugin, call.composite_name);
  if (!claim) return;
  node->op = &satu_claimed_op;
  node->name = claim;
  *(claimed_options *)(void *)&node->options = (claimed_options){.shown = {NULL, call.composite_attributes}};
}

static satu_status claimed_copy_operand(satu_module *module, const satu_part_tensor *given, satu_operand *x,
                                        satu_error *err) {
  *x = (satu_operand){.type = given->type};
  SATU_REQUIRE(given->type > SATU_TYPE_NONE && given->type < SATU_STRING, err, "its type is %d", (int)given->type);
  SATU_TRY(satu_set_shape(x, given->rank, given->dims, err));
  const size_t count = given->scale_count;
  SATU_REQUIRE(count <= 1 || (given->scale_axis >= 0 && given->scale_axis < x->rank &&
                              (size_t)x->dim[given->scale_axis] == count),
               err, "its %zu scales do not fit its shape", count);
  const size_t zero_points = given->zero_points ? count : 0;
  x->quant =
      (satu_quant){.scales = satu_region_copy(&module->region, given->scales, count * sizeof(float)),
                   .zero_points = satu_region_copy(&module->region, given->zero_points, zero_points * sizeof(int64_t)),
                   .count = (int32_t)count,
                   .zero_point_count = (int32_t)zero_points,
                   .axis = count > 1 ? given->scale_axis : 0};
  return x->quant.scales && x->quant.zero_points ? SATU_OK : satu_no_memory(err);
}

static satu_status claimed_add_port(satu_module *module, satu_graph *graph, const satu_part_tensor *given, bool output,
                                    int *edge, satu_error *err) {
  satu_operand operand;
  const satu_status status = claimed_copy_operand(module, given, &operand, err);
  if (status != SATU_OK) return satu_wrap(err, status, "tensor %d: ", graph->value_count);
  SATU_TRY(satu_graph_add_value(module, graph, &operand, edge, err));
  satu_port *port = output ? SATU_APPEND(module, graph->outputs, graph->output_count)
                           : SATU_APPEND(module, graph->inputs, graph->input_count);
  if (!port) return satu_no_memory(err);
  port->value = *edge;
  SATU_TRY(satu_module_name(module, satu_string_of(given->name ? given->name : ""), &port->name, err));
  graph->values[*edge].name = satu_string_of(port->name);
  graph->values[*edge].source_index = *edge;
  return SATU_OK;
}

static satu_status claimed_add_graph(satu_module *module, const satu_package_model *file, const satu_bulk_ports *ports,
                                     satu_error *err) {
  if (ports->input_count > SATU_MAX_PORTS || ports->output_count > SATU_MAX_PORTS)
    return satu_fail(err, SATU_UNSUPPORTED, "a graph may have at most %d inputs and outputs each", SATU_MAX_PORTS);
  module->format = "bulk";
  module->source_bytes += file->size;
  module->weight_bytes += file->size;
  satu_graph *graph = SATU_APPEND(module, module->graphs, module->graph_count);
  satu_entry *entry = SATU_APPEND(module, module->entries, module->entry_count);
  const char **aliases = SATU_TAKE(&module->region, const char *, ports->input_count + ports->output_count);
  const char **listed = (const char **)SATU_APPEND(module, module->stored_operators, module->stored_operator_count);
  if (!graph || !entry || !aliases || !listed) return satu_no_memory(err);
  *entry = (satu_entry){.name = NULL,
                        .graph = module->graph_count - 1,
                        .input_aliases = aliases,
                        .output_aliases = aliases + ports->input_count};
  satu_node *node;
  SATU_TRY(satu_graph_add_node(module, graph, &(satu_node){.source_graph = entry->graph}, (int)ports->input_count,
                               (int)ports->output_count, &node, err));
  node->op = &satu_claimed_op;
  node->name = *listed = CLAIMED_BULK;
  *(claimed_options *)(void *)&node->options = (claimed_options){.shown = {NULL, {file->data, file->size}}};
  for (int i = 0; i < node->in_count; i++)
    SATU_TRY(claimed_add_port(module, graph, ports->inputs[i], false, &node->in[i], err));
  for (int i = 0; i < node->out_count; i++)
    SATU_TRY(claimed_add_port(module, graph, ports->outputs[i], true, &node->out[i], err));
  satu_graph_tidy(graph);
  return SATU_OK;
}

bool satu_is_for_npu(const satu_package_model *file) { return file->for_npu || satu_name_ends_in(file->path, ".tvn"); }

satu_status satu_model_import_bulk(const void *context, satu_module *module, const satu_package_model *file,
                                   bool *imported, satu_error *err) {
  const satu_model *model = context;
  satu_error cause;
  const satu_plugin *asked = NULL;
  for (int i = 0; i < model->backend_count; i++) {
    const satu_plugin *plugin = model->backends[i].plugin;
    if (!plugin || !plugin->describe || !satu_plugin_claim(plugin, satu_string_of(CLAIMED_BULK))) continue;
    asked = plugin;
    satu_bulk_ports ports = {0};
    cause.text[0] = 0;
    const satu_open_plugin *open = model->backends[i].context;
    const satu_status status = plugin->describe(open->context, file->data, file->size, &ports, &cause);
    if (status == SATU_UNSUPPORTED) continue;
    SATU_TRY(satu_plugin_result(plugin, status, &cause, err));
    *imported = true;
    return claimed_add_graph(module, file, &ports, err);
  }
  if (!satu_is_for_npu(file)) return SATU_OK;
  if (asked) return satu_plugin_result(asked, SATU_UNSUPPORTED, &cause, err);
  return satu_fail(err, SATU_UNSUPPORTED,
                   "a tvn model is compiled for the TRIX NPU, and no NPU backend (a plug-in that claims BULK) was "
                   "chosen; use the .circle model that it was made from");
}

#ifdef SATU_CORE_ONLY

static satu_status claimed_read_file(satu_model *model, claimed_options *options, satu_error *err) {
  return satu_fail(err, SATU_UNSUPPORTED, "reading another file was left out of this build (SATU_CORE_ONLY)");
}

void satu_model_close_bulk_files(satu_model *model) {}

#else

static const char *claimed_folder_of(satu_region *region, const char *path, const char *otherwise) {
  return satu_folder_length(path) > 0 ? satu_region_text(region, path, satu_folder_length(path)) : otherwise;
}

// The files that a model may name: those of its package, or else those in and below its folder.
static satu_status claimed_open_files(satu_model *model, satu_error *err) {
  const bool archive = model->source->package && model->source->file.data;
  if (!archive && !model->source->path)
    return satu_fail(err, SATU_UNSUPPORTED, "it names another file, so the model must be opened by its path");
  model->bulk_files = SATU_TAKE(&model->module.region, satu_package_files, 1);
  if (!model->bulk_files) return satu_no_memory(err);
  if (archive)
    return satu_package_files_open_zip(model->bulk_files, model->source->file.data, model->source->file.size, err);
  const char *folder =
      model->source->package ? model->source->path : claimed_folder_of(&model->module.region, model->source->path, ".");
  return folder ? satu_package_files_open_folder(model->bulk_files, folder, err) : satu_no_memory(err);
}

static satu_status claimed_read_file(satu_model *model, claimed_options *options, satu_error *err) {
  if (!model->bulk_files) SATU_TRY(claimed_open_files(model, err));
  const char *folder = "", *name;
  for (size_t i = 0; model->source->package && i < model->source->package->model_count; i++) {
    const satu_package_model *member = &model->source->package->models[i];
    if ((uintptr_t)options->location.data - (uintptr_t)member->data < member->size)
      folder = claimed_folder_of(&model->module.region, member->path, "");
  }
  if (!folder) return satu_no_memory(err);
  SATU_TRY(satu_module_name(&model->module, options->location, &name, err));
  const satu_package_file *file;
  SATU_TRY(satu_package_files_read(model->bulk_files, folder, name, UINT64_MAX, &file, err));
  if (!file) return satu_fail(err, SATU_IO_ERROR, "there is no file \"%.500s\" beside the model", name);
  options->shown.bytes = (satu_vector){file->bytes.data, file->bytes.size};
  return SATU_OK;
}

void satu_model_close_bulk_files(satu_model *model) {
  if (model->bulk_files) satu_package_files_close(model->bulk_files);
}

#endif

satu_status satu_model_read_bulk_files(satu_model *model, satu_error *err) {
  const satu_module *module = &model->module;
  for (const satu_graph *graph = module->graphs; graph < module->graphs + module->graph_count; graph++) {
    for (int i = 0; i < graph->node_count; i++) {
      satu_node *node = &graph->nodes[i];
      claimed_options *options = (void *)&node->options;
      if (node->op != &satu_claimed_op || !options->runs_file) continue;
      const satu_status status = claimed_read_file(model, options, err);
      if (status != SATU_OK) return satu_node_wrap(node, status, err);
      node->name = CLAIMED_BULK;
    }
  }
  return SATU_OK;
}
