// Joins the models of a package: a new main graph calls each in turn, and inlining then makes them one graph.
// The models of a bundle stay apart.
#include <stdio.h>

#include "files/read.h"
#include "ops/check.h"
#include "ops/control/control.h"

typedef struct {
  satu_module *module;
  const satu_package *package;
  satu_graph *graph;   // The new main graph. Its first nodes are the calls, one per model.
  satu_entry *members; // Each model's own main entry.
} joiner;

static const satu_graph *join_callee(const joiner *join, size_t model) {
  return &join->module->graphs[join->members[model].graph];
}

static satu_status join_find_port(const joiner *join, satu_package_port at, bool output, const satu_port **port,
                                  satu_error *err) {
  const satu_graph *callee = join_callee(join, at.model);
  const int count = output ? callee->output_count : callee->input_count;
  SATU_REQUIRE(at.position < (size_t)count, err, "the manifest names %s %zu of model %zu, which has only %d",
               output ? "output" : "input", at.position, at.model, count);
  *port = &(output ? callee->outputs : callee->inputs)[at.position];
  return SATU_OK;
}

// A value of the main graph that stands for a port of one model.
static satu_status join_mirror(const joiner *join, size_t model, const satu_port *port, int *index, satu_error *err) {
  const satu_value *original = &join_callee(join, model)->values[port->value];
  satu_operand operand = original->operand;
  operand.data = NULL;
  SATU_TRY(satu_graph_add_value(join->module, join->graph, &operand, index, err));
  join->graph->values[*index].open_dims = original->open_dims;
  join->graph->values[*index].name = original->name;
  return SATU_OK;
}

static satu_status join_add_call(const joiner *join, size_t model, satu_error *err) {
  const satu_graph *callee = join_callee(join, model);
  satu_node *call;
  SATU_TRY(satu_graph_add_node(join->module, join->graph, NULL, callee->input_count, callee->output_count, &call, err));
  call->op = satu_op_get(SATU_OP_CALL);
  call->name = call->op->name;
  *SATU_NODE_OPTIONS(call, satu_call_options) =
      (satu_call_options){.graphs = {join->members[model].graph}, .graph_count = 1};
  for (int i = 0; i < callee->output_count; i++)
    SATU_TRY(join_mirror(join, model, &callee->outputs[i], &call->out[i], err));
  return SATU_OK;
}

// Gives an input of a model its own value, which the caller then feeds.
static satu_status join_claim_input(const joiner *join, satu_package_port at, const satu_port **port, int *value,
                                    satu_error *err) {
  SATU_TRY(join_find_port(join, at, false, port, err));
  int *edge = &join->graph->nodes[at.model].in[at.position];
  SATU_REQUIRE(*edge == SATU_NONE, err, "the manifest feeds input %zu of model %zu twice", at.position, at.model);
  SATU_TRY(join_mirror(join, at.model, *port, edge, err));
  *value = *edge;
  return SATU_OK;
}

static satu_status join_add_edge(const joiner *join, const satu_package_edge *edge, satu_error *err) {
  const satu_port *port;
  int target;
  SATU_TRY(join_find_port(join, edge->from, true, &port, err));
  SATU_TRY(join_claim_input(join, edge->to, &port, &target, err));
  const int source = join->graph->nodes[edge->from.model].out[edge->from.position];
  const satu_operand *from = &join->graph->values[source].operand, *to = &join->graph->values[target].operand;
  satu_op_id conversion = SATU_OP_IDENTITY;
  if (!satu_same_encoding(from, to) && to->quant.count > 0 && (from->quant.count > 0 || from->type == SATU_FLOAT32))
    conversion = SATU_OP_QUANTIZE;
  else if (to->type == SATU_FLOAT32 && (from->quant.count > 0 || from->type == SATU_FLOAT16))
    conversion = SATU_OP_DEQUANTIZE;
  else
    SATU_REQUIRE(from->type == to->type, err, "the manifest joins a %s output of model %zu to a %s input of model %zu",
                 satu_type_name(from->type), edge->from.model, satu_type_name(to->type), edge->to.model);
  return satu_graph_add_unary(join->module, join->graph, conversion, NULL, source, target, err);
}

static satu_status join_add_ports(const joiner *join, satu_entry *entry, satu_error *err) {
  const satu_package *package = join->package;
  satu_graph *graph = join->graph;
  const satu_port *port;
  for (size_t i = 0; i < package->input_count; i++) {
    const satu_package_port at = package->inputs[i];
    satu_port *input = SATU_APPEND(join->module, graph->inputs, graph->input_count);
    if (!input) return satu_no_memory(err);
    SATU_TRY(join_claim_input(join, at, &port, &input->value, err));
    input->name = port->name;
    entry->input_aliases[i] = join->members[at.model].input_aliases[at.position];
  }
  for (size_t i = 0; i < package->output_count; i++) {
    const satu_package_port at = package->outputs[i];
    SATU_TRY(join_find_port(join, at, true, &port, err));
    satu_port *output = SATU_APPEND(join->module, graph->outputs, graph->output_count);
    if (!output) return satu_no_memory(err);
    *output = (satu_port){graph->nodes[at.model].out[at.position], port->name};
    entry->output_aliases[i] = join->members[at.model].output_aliases[at.position];
  }
  return SATU_OK;
}

static satu_status join_models(joiner *join, satu_error *err) {
  satu_module *module = join->module;
  const satu_package *package = join->package;
  const char **aliases = SATU_TAKE(&module->region, const char *, package->input_count + package->output_count);
  join->graph = aliases ? SATU_APPEND(module, module->graphs, module->graph_count) : NULL;
  if (!join->graph) return satu_no_memory(err);
  module->entries[0] = (satu_entry){.name = NULL,
                                    .graph = module->graph_count - 1,
                                    .input_aliases = aliases,
                                    .output_aliases = aliases + package->input_count};
  for (size_t i = 0; i < package->model_count; i++) SATU_TRY(join_add_call(join, i, err));
  SATU_TRY(join_add_ports(join, &module->entries[0], err));
  for (size_t i = 0; i < package->edge_count; i++) SATU_TRY(join_add_edge(join, &package->edges[i], err));
  for (size_t model = 0; model < package->model_count; model++)
    for (int i = 0; i < join->graph->nodes[model].in_count; i++)
      SATU_REQUIRE(join->graph->nodes[model].in[i] != SATU_NONE, err,
                   "the manifest feeds nothing to input %d of model %zu", i, model);
  SATU_TRY(satu_graph_sort(module, join->graph, err));
  return satu_graph_verify(module, join->graph, err);
}

// Keeps the signatures of a member, from entry `first` on, as "MODEL:NAME". In a bundle, MODEL is the member's path,
// and alone names its main graph. In a LiteRT-LM container it does so only if no signature names that.
static satu_status join_rename_entries(satu_module *module, int first, const satu_package *package, size_t model,
                                       satu_error *err) {
  char number[24];
  (void)snprintf(number, sizeof number, "%zu", model);
  const char *prefix = number;
  if (package->bundle) {
    SATU_TRY(satu_module_name(module, satu_string_of(package->models[model].path), &prefix, err));
    if (!package->litertlm || !module->entries[first].name) module->entries[first++].name = prefix;
  }
  int kept = first;
  for (int i = first; i < module->entry_count; i++) {
    satu_entry entry = module->entries[i];
    if (!entry.name) continue;
    const size_t size = strlen(prefix) + strlen(entry.name) + 2;
    SATU_TRY(satu_module_charge(module, size, err));
    char *name = SATU_TAKE(&module->region, char, size);
    if (!name) return satu_no_memory(err);
    (void)snprintf(name, size, "%s:%s", prefix, entry.name);
    entry.name = name;
    module->entries[kept++] = entry;
  }
  module->entry_count = kept;
  return SATU_OK;
}

// Each model's variables and tables are its own, so in one module they need names that no other model has.
static satu_status join_rename_resource(satu_module *module, satu_node *node, size_t model, size_t model_count,
                                        satu_error *err) {
  if (!node->op || (node->op->id != SATU_OP_VAR_HANDLE && node->op->id != SATU_OP_HASHTABLE)) return SATU_OK;
  satu_resource_options *resource = SATU_NODE_OPTIONS(node, satu_resource_options);
  const int64_t id = (int64_t)resource->table_id * (int64_t)model_count + (int64_t)model;
  if (id != (int32_t)id) return satu_fail(err, SATU_UNSUPPORTED, "the table id %d is too large", resource->table_id);
  resource->table_id = (int32_t)id;
  char *text = SATU_TAKE(&module->region, char, resource->container.size + 24);
  if (!text) return satu_no_memory(err);
  const size_t prefix = (size_t)snprintf(text, 24, "%zu:", model);
  if (resource->container.size > 0) memcpy(text + prefix, resource->container.data, resource->container.size);
  resource->container = (satu_string){.data = text, .size = prefix + resource->container.size};
  return SATU_OK;
}

static satu_status join_rename_resources(satu_module *module, int first_graph, size_t model, size_t model_count,
                                         satu_error *err) {
  for (const satu_graph *graph = module->graphs + first_graph; graph < module->graphs + module->graph_count; graph++)
    for (int i = 0; i < graph->node_count; i++)
      SATU_TRY(join_rename_resource(module, &graph->nodes[i], model, model_count, err));
  return SATU_OK;
}

satu_status satu_import_package(satu_module *module, const satu_package *package, const satu_import_hooks *hooks,
                                satu_error *err) {
  const bool several = package->model_count > 1, joined = several && !package->bundle;
  joiner join = {.module = module,
                 .package = package,
                 .graph = NULL,
                 .members = SATU_TAKE(&module->region, satu_entry, package->model_count)};
  if (!join.members || (joined && !SATU_APPEND(module, module->entries, module->entry_count)))
    return satu_no_memory(err);
  for (size_t i = 0; i < package->model_count; i++) {
    const int first_entry = module->entry_count, first_graph = module->graph_count;
    const satu_status status = satu_import_file(module, &package->models[i], hooks, err);
    if (status != SATU_OK) return satu_wrap(err, status, "%s: ", package->models[i].path);
    join.members[i] = module->entries[first_entry];
    if (several || package->bundle) SATU_TRY(join_rename_entries(module, first_entry, package, i, err));
    if (several) SATU_TRY(join_rename_resources(module, first_graph, i, package->model_count, err));
  }
  module->format = package->litertlm ? "litertlm" : package->bundle ? "bundle" : "nnpackage";
  if (several && package->bundle) module->description = ""; // No one model speaks for the rest.
  return joined ? join_models(&join, err) : SATU_OK;
}
