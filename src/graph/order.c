// Orders the nodes of a graph, and the graphs of a module.
#include "graph/graph.h"
#include "ops/control/control.h"

enum { ORDER_UNSEEN, ORDER_OPEN, ORDER_DONE };

typedef struct {
  int state, next_input, waiting_reader;
} order_mark;

static int order_next_producer(const satu_graph *graph, int node, order_mark *marks) {
  while (marks[node].next_input < graph->nodes[node].in_count) {
    const int value = graph->nodes[node].in[marks[node].next_input++];
    const int producer = value == SATU_NONE ? SATU_NONE : graph->values[value].producer;
    if (producer != SATU_NONE && marks[producer].state != ORDER_DONE) return producer;
  }
  return SATU_NONE;
}

// Depth first, with the stack threaded through the marks, since a chain can be a million nodes long.
static satu_status order_nodes(const satu_graph *graph, order_mark *marks, satu_node *sorted, satu_error *err) {
  for (int root = 0; root < graph->node_count; root++) {
    if (marks[root].state == ORDER_DONE) continue;
    marks[root] = (order_mark){.state = ORDER_OPEN, .next_input = 0, .waiting_reader = SATU_NONE};
    for (int node = root; node != SATU_NONE;) {
      const int producer = order_next_producer(graph, node, marks);
      if (producer == SATU_NONE) {
        *sorted++ = graph->nodes[node];
        marks[node].state = ORDER_DONE;
        node = marks[node].waiting_reader;
      } else if (marks[producer].state == ORDER_OPEN) {
        satu_error_set(err, "it depends on its own output: the graph has a cycle");
        return satu_node_wrap(&graph->nodes[producer], SATU_INVALID_MODEL, err);
      } else {
        marks[producer] = (order_mark){.state = ORDER_OPEN, .next_input = 0, .waiting_reader = node};
        node = producer;
      }
    }
  }
  return SATU_OK;
}

satu_status satu_graph_sort(satu_module *module, satu_graph *graph, satu_error *err) {
  satu_graph_tidy(graph);
  satu_region work = {0};
  order_mark *marks = SATU_TAKE(&work, order_mark, (size_t)graph->node_count);
  satu_node *sorted = SATU_TAKE(&work, satu_node, (size_t)graph->node_count);
  const satu_status status = marks && sorted ? order_nodes(graph, marks, sorted, err) : satu_no_memory(err);
  if (status == SATU_OK && graph->node_count > 0) {
    memcpy(graph->nodes, sorted, (size_t)graph->node_count * sizeof *sorted);
    satu_graph_tidy(graph);
  }
  satu_region_free(&work);
  return status;
}

int satu_node_callee(const satu_node *node, int index) {
  if (!node->op || node->problem || !satu_op_calls_graphs(node->op)) return SATU_NONE;
  const satu_call_options *call = SATU_NODE_OPTIONS(node, satu_call_options);
  return index < call->graph_count ? call->graphs[index] : SATU_NONE;
}

typedef struct {
  const satu_module *module;
  int *heights; // 0 unseen, -1 while its callees are visited, then 1 for a graph that calls none.
  int *order, count;
} order_walk;

static satu_status order_visit_graph(order_walk *walk, int index, int depth, satu_error *err) {
  if (walk->heights[index] < 0) return satu_fail(err, SATU_INVALID_MODEL, "subgraph %d calls itself", index);
  if (depth + walk->heights[index] > SATU_MAX_NESTING)
    return satu_fail(err, SATU_UNSUPPORTED, "subgraphs nest deeper than the limit of %d", SATU_MAX_NESTING);
  if (walk->heights[index] > 0) return SATU_OK;
  walk->heights[index] = -1;
  const satu_graph *graph = &walk->module->graphs[index];
  int height = 1;
  for (int n = 0; n < graph->node_count; n++) {
    int callee;
    for (int i = 0; (callee = satu_node_callee(&graph->nodes[n], i)) != SATU_NONE; i++) {
      SATU_TRY(order_visit_graph(walk, callee, depth + 1, err));
      height = (int)satu_max(height, walk->heights[callee] + 1);
    }
  }
  walk->heights[index] = height;
  walk->order[walk->count++] = index;
  return SATU_OK;
}

satu_status satu_module_order_graphs(satu_module *module, int *order, int *count, satu_error *err) {
  order_walk walk = {.module = module,
                     .heights = SATU_TAKE(&module->region, int, (size_t)module->graph_count),
                     .order = order,
                     .count = 0};
  if (!walk.heights) return satu_no_memory(err);
  for (int i = 0; i < module->entry_count; i++)
    if (module->entries[i].blocker_count == 0) SATU_TRY(order_visit_graph(&walk, module->entries[i].graph, 0, err));
  for (int i = 0; i < module->initializer_count; i++)
    SATU_TRY(order_visit_graph(&walk, module->initializers[i], 0, err));
  *count = walk.count;
  return SATU_OK;
}
