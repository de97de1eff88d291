#include "graph/blockers.h"

#include "graph/survey.h"

enum { BLOCKER_MAX_CAUSES = 256, BLOCKER_NODES_NAMED = 4 };
enum { BLOCKER_LOOKS_PER_BYTE = 32 }; // See satu_module_charge.

typedef struct {
  const char *name, *reason;
  const satu_node *nodes[BLOCKER_NODES_NAMED];
  int count;
} blocker_cause;

typedef struct {
  satu_module *module;
  const int *graphs; // Callees first.
  int count;
  satu_lack *const *lacks;
  bool *blocked, *needed; // Per graph: it or a callee lacks something; what is being listed needs it.
  blocker_cause *causes;
  int cause_count;
  uint64_t looks; // At graphs, nodes and causes, since the last charge.
} blocker_lister;

static void blocker_join(blocker_lister *b, const satu_lack *lack) {
  blocker_cause *cause = b->causes, *end = b->causes + b->cause_count;
  while (cause < end && (strcmp(cause->name, lack->name) != 0 || strcmp(cause->reason, lack->reason) != 0)) cause++;
  b->looks += 1 + (uint64_t)(cause - b->causes);
  if (cause == end) {
    if (b->cause_count == BLOCKER_MAX_CAUSES) return;
    *cause = (blocker_cause){.name = lack->name, .reason = lack->reason};
    b->cause_count++;
  }
  if (lack->node && lack->node->source_index != SATU_NONE && cause->count++ < BLOCKER_NODES_NAMED)
    cause->nodes[cause->count - 1] = lack->node;
}

// "GELU (operators 3, 9 and 2 in subgraph 1): not implemented for int16"
static satu_error blocker_line(const blocker_cause *cause) {
  satu_error line;
  satu_error_set(&line, "%.200s", cause->name);
  for (int i = 0; i < cause->count && i < BLOCKER_NODES_NAMED; i++) {
    const satu_node *node = cause->nodes[i];
    satu_error_append(&line, "%s%d",
                      i > 0              ? ", "
                      : cause->count > 1 ? " (operators "
                                         : " (operator ",
                      node->source_index);
    if (node->source_graph != 0) satu_error_append(&line, " of subgraph %d", node->source_graph);
  }
  if (cause->count > BLOCKER_NODES_NAMED) satu_error_append(&line, " and %d more", cause->count - BLOCKER_NODES_NAMED);
  satu_error_append(&line, "%s: %s", cause->count > 0 ? ")" : "", cause->reason);
  return line;
}

// Lists what the initializers and these entries lack, with all that they call.
static satu_status blocker_list(blocker_lister *b, const satu_entry *entries, int entry_count, const char ***list,
                                int *count, satu_error *err) {
  satu_module *module = b->module;
  memset(b->needed, 0, (size_t)module->graph_count * sizeof *b->needed);
  for (int i = 0; i < entry_count; i++) b->needed[entries[i].graph] = true;
  for (int i = 0; i < module->initializer_count; i++) b->needed[module->initializers[i]] = true;
  b->cause_count = 0;
  b->looks = (uint64_t)module->graph_count;
  for (int g = b->count - 1; g >= 0; g--) {
    const int index = b->graphs[g];
    if (!b->needed[index] || !b->blocked[index]) continue;
    const satu_graph *graph = &module->graphs[index];
    for (int n = 0; n < graph->node_count; n++)
      for (int i = 0, callee; (callee = satu_node_callee(&graph->nodes[n], i)) != SATU_NONE; i++)
        b->needed[callee] = true;
    b->looks += (uint64_t)graph->node_count;
    for (const satu_lack *lack = b->lacks[index]; lack; lack = lack->next) blocker_join(b, lack);
  }
  for (int i = 0; i < b->cause_count; i++) {
    const satu_error line = blocker_line(&b->causes[i]);
    b->looks += BLOCKER_LOOKS_PER_BYTE * strlen(line.text);
    const char *copy = satu_region_text(&module->region, line.text, strlen(line.text));
    const char **added = copy ? (const char **)SATU_APPEND(module, *list, *count) : NULL;
    if (!added) return satu_no_memory(err);
    *added = copy;
  }
  return SATU_OK;
}

// Each port gets a value of its own, so that a session can hand out tensors for it.
static satu_status blocker_stub_ports(satu_module *module, satu_graph *graph, satu_port *ports, int count,
                                      satu_error *err) {
  for (satu_port *port = ports; port < ports + count; port++) {
    const satu_value old = graph->values[port->value];
    satu_operand operand = old.unsupported ? (satu_operand){.type = SATU_UINT8, .rank = 1} : old.operand;
    operand.data = NULL;
    SATU_TRY(satu_graph_add_value(module, graph, &operand, &port->value, err));
    graph->values[port->value].name = old.name;
    graph->values[port->value].source_index = old.source_index;
    graph->values[port->value].open_dims = old.open_dims;
  }
  return SATU_OK;
}

static satu_status blocker_make_stub(satu_module *module, satu_graph *graph, satu_error *err) {
  graph->node_count = 0;
  SATU_TRY(blocker_stub_ports(module, graph, graph->inputs, graph->input_count, err));
  SATU_TRY(blocker_stub_ports(module, graph, graph->outputs, graph->output_count, err));
  satu_graph_tidy(graph);
  return SATU_OK;
}

// Says whether any graph is blocked.
static bool blocker_spread_to_callers(const blocker_lister *b) {
  bool any = false;
  for (int g = 0; g < b->count; g++) {
    const satu_graph *graph = &b->module->graphs[b->graphs[g]];
    bool blocked = b->lacks[b->graphs[g]] != NULL;
    for (int n = 0; n < graph->node_count && any; n++)
      for (int i = 0, callee; (callee = satu_node_callee(&graph->nodes[n], i)) != SATU_NONE; i++)
        blocked |= b->blocked[callee];
    b->blocked[b->graphs[g]] = blocked;
    any |= blocked;
  }
  return any;
}

static satu_status blocker_list_all(blocker_lister *b, satu_error *err) {
  satu_module *module = b->module;
  if (!blocker_spread_to_callers(b)) return SATU_OK;
  bool runs = false;
  for (satu_entry *entry = module->entries; entry < module->entries + module->entry_count; entry++) {
    if (entry->blocker_count > 0) continue;
    SATU_TRY(blocker_list(b, entry, 1, &entry->blockers, &entry->blocker_count, err));
    // Any number of entries can share one graph.
    if (entry > module->entries) SATU_TRY(satu_module_charge(module, b->looks / BLOCKER_LOOKS_PER_BYTE, err));
    runs |= entry->blocker_count == 0;
  }
  if (!runs)
    return blocker_list(b, module->entries, module->entry_count, &module->blockers, &module->blocker_count, err);
  for (int g = 0; g < b->count; g++)
    if (b->blocked[b->graphs[g]] && module->graphs[b->graphs[g]].entry)
      SATU_TRY(blocker_make_stub(module, &module->graphs[b->graphs[g]], err));
  return SATU_OK;
}

satu_status satu_list_blockers(satu_module *module, const int *graphs, int count, satu_lack *const *lacks,
                               satu_error *err) {
  satu_region work = {0};
  blocker_lister b = {.module = module,
                      .graphs = graphs,
                      .count = count,
                      .lacks = lacks,
                      .blocked = SATU_TAKE(&work, bool, (size_t)module->graph_count),
                      .needed = SATU_TAKE(&work, bool, (size_t)module->graph_count),
                      .causes = SATU_TAKE(&work, blocker_cause, BLOCKER_MAX_CAUSES)};
  const satu_status status = b.blocked && b.needed && b.causes ? blocker_list_all(&b, err) : satu_no_memory(err);
  satu_region_free(&work);
  return status;
}

// Ends the message with the list.
static satu_status blocker_refuse(const char *const *blockers, int count, satu_error *err) {
  enum { ROOM_FOR_ENDING = 400 };
  for (int i = 0; err && i < count; i++) {
    if (strlen(err->text) + strlen(blockers[i]) + ROOM_FOR_ENDING > sizeof err->text) {
      satu_error_append(err, "\n  and %d more, which `satu inspect` lists", count - i);
      break;
    }
    satu_error_append(err, "\n  %s", blockers[i]);
  }
  return SATU_UNSUPPORTED;
}

satu_status satu_refuse_entry(const satu_entry *entry, satu_error *err) {
  if (entry->blocker_count == 0) return SATU_OK;
  if (entry->name)
    satu_error_set(err, "signature \"%.200s\" cannot run:", entry->name);
  else
    satu_error_set(err, "the main graph cannot run:");
  return blocker_refuse(entry->blockers, entry->blocker_count, err);
}

satu_status satu_refuse_blockers(const satu_module *module, satu_error *err) {
  if (module->blocker_count > 0) {
    satu_error_set(err, "the model cannot run:");
    return blocker_refuse(module->blockers, module->blocker_count, err);
  }
  for (int i = 0; i < module->entry_count; i++) SATU_TRY(satu_refuse_entry(&module->entries[i], err));
  return SATU_OK;
}
