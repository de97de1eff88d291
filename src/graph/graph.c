#include "graph/graph.h"

void *satu_module_append(satu_module *module, void *array_pointer, int *count, size_t size) {
  uint8_t *items;
  memcpy((void *)&items, array_pointer, sizeof items);
  items = satu_region_grow(&module->region, items, (size_t)*count, size);
  if (!items) return NULL;
  memcpy(array_pointer, (void *)&items, sizeof items);
  return memset(items + (size_t)(*count)++ * size, 0, size);
}

satu_status satu_module_add_setting(satu_module *module, const char *key, const char *value, satu_error *err) {
  const char *copy = satu_region_text(&module->region, value, strlen(value));
  satu_setting *added = copy ? SATU_APPEND(module, module->settings, module->setting_count) : NULL;
  if (!added) return satu_no_memory(err);
  *added = (satu_setting){.key = key, .value = copy};
  return SATU_OK;
}

satu_status satu_module_add_blocker(satu_module *module, const char *text, satu_error *err) {
  const char *copy = satu_region_text(&module->region, text, strlen(text));
  const char **added = copy ? (const char **)SATU_APPEND(module, module->blockers, module->blocker_count) : NULL;
  if (!added) return satu_no_memory(err);
  *added = copy;
  return SATU_OK;
}

satu_status satu_module_charge(satu_module *module, uint64_t bytes, satu_error *err) {
  module->charged_bytes += bytes;
  if (module->charged_bytes <= 4 * module->source_bytes + (4 << 20)) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED,
                   "the file repeats shared tables past the limit of 4 times its size plus 4 MiB");
}

satu_status satu_module_name(satu_module *module, satu_string name, const char **copy, satu_error *err) {
  const size_t length = satu_min_size(name.size, 4096);
  SATU_TRY(satu_module_charge(module, length, err));
  *copy = satu_region_text(&module->region, name.data, length);
  return *copy ? SATU_OK : satu_no_memory(err);
}

static satu_status graph_count_items(satu_module *module, int64_t count, satu_error *err) {
  const int64_t limit = satu_min((int64_t)module->source_bytes + (1 << 18), SATU_MAX_ITEMS);
  if (module->item_count + count > limit)
    return satu_fail(err, SATU_UNSUPPORTED,
                     "the model passes the limit of %lld operators, tensors and edges for a file of its size",
                     (long long)limit);
  module->item_count += (int)count;
  return SATU_OK;
}

satu_status satu_graph_add_value(satu_module *module, satu_graph *graph, const satu_operand *operand, int *index,
                                 satu_error *err) {
  SATU_TRY(graph_count_items(module, 1, err));
  satu_value *value = SATU_APPEND(module, graph->values, graph->value_count);
  if (!value) return satu_no_memory(err);
  *value = (satu_value){.operand = *operand,
                        .name = {.data = ""},
                        .source_index = SATU_NONE,
                        .slot = SATU_NONE,
                        .replacement = SATU_NONE,
                        .producer = SATU_NONE,
                        .last_reader = SATU_NONE};
  *index = graph->value_count - 1;
  return SATU_OK;
}

satu_status satu_graph_add_node(satu_module *module, satu_graph *graph, const satu_node *like, int in_count,
                                int out_count, satu_node **node, satu_error *err) {
  SATU_TRY(graph_count_items(module, 1 + (int64_t)in_count + out_count, err));
  int *edges = SATU_TAKE(&module->region, int, (size_t)in_count + (size_t)out_count);
  *node = edges ? SATU_APPEND(module, graph->nodes, graph->node_count) : NULL;
  if (!*node) return satu_no_memory(err);
  for (int i = 0; i < in_count + out_count; i++) edges[i] = SATU_NONE;
  **node = (satu_node){.in = edges,
                       .out = edges + in_count,
                       .in_count = in_count,
                       .out_count = out_count,
                       .source_graph = like ? like->source_graph : 0,
                       .source_index = like ? like->source_index : SATU_NONE,
                       .slot = SATU_NONE};
  return SATU_OK;
}

satu_status satu_graph_copy_node(satu_module *module, satu_graph *graph, const satu_node *node, satu_node **copy,
                                 satu_error *err) {
  SATU_TRY(satu_graph_add_node(module, graph, node, node->in_count, node->out_count, copy, err));
  int *in = memcpy((*copy)->in, node->in, (size_t)node->in_count * sizeof *in);
  int *out = memcpy((*copy)->out, node->out, (size_t)node->out_count * sizeof *out);
  **copy = *node;
  (*copy)->in = in;
  (*copy)->out = out;
  return SATU_OK;
}

void satu_node_become(satu_node *node, satu_op_id id, int first, int second) {
  node->op = satu_op_get(id);
  node->name = node->op->name;
  node->options = (satu_op_options){0};
  node->stored = (satu_stored_operator){0};
  node->in_count = second == SATU_NONE ? 1 : 2;
  node->in[0] = first;
  if (second != SATU_NONE) node->in[1] = second;
}

satu_status satu_graph_add_unary(satu_module *module, satu_graph *graph, satu_op_id id, const satu_node *like, int in,
                                 int out, satu_error *err) {
  satu_node *node;
  SATU_TRY(satu_graph_add_node(module, graph, like, 1, 1, &node, err));
  satu_node_become(node, id, in, SATU_NONE);
  node->out[0] = out;
  return SATU_OK;
}

static satu_value *graph_count_reader(satu_graph *graph, int *edge) {
  while (graph->values[*edge].replacement != SATU_NONE) *edge = graph->values[*edge].replacement;
  graph->values[*edge].readers++;
  return &graph->values[*edge];
}

// Loops compute the end of an array, which C does not allow for a null pointer.
static void graph_point_empty_arrays(satu_graph *graph) {
  if (!graph->values) graph->values = (void *)graph;
  if (!graph->nodes) graph->nodes = (void *)graph;
  if (!graph->inputs) graph->inputs = (void *)graph;
  if (!graph->outputs) graph->outputs = (void *)graph;
}

static bool graph_node_updates(const satu_node *node, int input) {
  return node->op && input < 64 && (node->op->updated_inputs >> input & 1);
}

void satu_graph_tidy(satu_graph *graph) {
  graph_point_empty_arrays(graph);
  for (satu_value *value = graph->values; value < graph->values + graph->value_count; value++) {
    value->producer = value->last_reader = SATU_NONE;
    value->readers = 0;
    value->input = value->updated = false;
  }
  int kept = 0;
  for (int n = 0; n < graph->node_count; n++) {
    const satu_node *node = &graph->nodes[n];
    if (node->dead) continue;
    for (int i = 0; i < node->in_count; i++) {
      if (node->in[i] == SATU_NONE) continue;
      satu_value *value = graph_count_reader(graph, &node->in[i]);
      value->updated |= graph_node_updates(node, i);
      value->last_reader = kept;
    }
    for (int i = 0; i < node->out_count; i++) graph->values[node->out[i]].producer = kept;
    if (kept != n) graph->nodes[kept] = *node;
    kept++;
  }
  graph->node_count = kept;
  for (int i = 0; i < graph->input_count; i++) graph->values[graph->inputs[i].value].input = true;
  for (int i = 0; i < graph->output_count; i++) graph_count_reader(graph, &graph->outputs[i].value);
}

void satu_graph_drop_unread(satu_graph *graph) {
  for (int n = graph->node_count - 1; n >= 0; n--) {
    satu_node *node = &graph->nodes[n];
    node->dead = satu_node_is_pure(node);
    for (int i = 0; i < node->out_count; i++) node->dead &= graph->values[node->out[i]].readers == 0;
    for (int i = 0; i < node->in_count && node->dead; i++)
      if (node->in[i] != SATU_NONE) graph->values[node->in[i]].readers--;
  }
  satu_graph_tidy(graph);
}

static satu_node *graph_node_if(const satu_graph *graph, int index, satu_op_id id) {
  satu_node *node = index == SATU_NONE ? NULL : &graph->nodes[index];
  return node && !node->dead && node->op && node->op->id == id ? node : NULL;
}

satu_node *satu_graph_producer(const satu_graph *graph, int value, satu_op_id id) {
  return value == SATU_NONE ? NULL : graph_node_if(graph, graph->values[value].producer, id);
}

satu_node *satu_graph_sole_reader(const satu_graph *graph, int value, satu_op_id id) {
  return graph->values[value].readers == 1 ? graph_node_if(graph, graph->values[value].last_reader, id) : NULL;
}

bool satu_node_needs_value(const satu_graph *graph, const satu_node *node, int input) {
  if (node->in[input] == SATU_NONE) return false;
  for (int i = 0; i < node->out_count && i < 2; i++)
    if (graph->values[node->out[i]].operand.type == SATU_STRING) return true;
  return node->op->shape_inputs & SATU_IN(satu_min(input, 63));
}

bool satu_node_is_pure(const satu_node *node) {
  return node->op && !node->problem && !(node->op->flags & (SATU_SIDE_EFFECTS | SATU_HOSTED)) &&
         !node->op->updated_inputs;
}

bool satu_node_is_free(const satu_graph *graph, const satu_node *node) {
  for (int i = 0; i < node->in_count + node->out_count; i++) {
    const int value = i < node->in_count ? node->in[i] : node->out[i - node->in_count];
    if (value != SATU_NONE && !satu_value_steady(&graph->values[value])) return false;
  }
  return satu_node_is_pure(node);
}

satu_status satu_node_wrap(const satu_node *node, satu_status status, satu_error *err) {
  if (node->source_index == SATU_NONE) return satu_wrap(err, status, "%s: ", node->name);
  if (node->source_graph == 0) return satu_wrap(err, status, "operator %d (%s): ", node->source_index, node->name);
  return satu_wrap(err, status, "operator %d (%s) of subgraph %d: ", node->source_index, node->name,
                   node->source_graph);
}
