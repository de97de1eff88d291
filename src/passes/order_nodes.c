// Gives the nodes an order that follows from the edges, whatever the file's was.
//
// It goes depth first from the outputs, and makes a node's inputs from the shallowest to the deepest. So the longest
// path into a node comes straight before it, with its side inputs (residuals, masks, attention's values) ready, and
// one step can take it whole. Nodes that have effects or touch state keep their order among themselves.
#include "passes/passes.h"

typedef struct {
  int depth;                       // The longest path of nodes that ends here.
  int effect_before, effect_after; // Among the nodes that are not free.
  int waiting_reader, next_input;  // The walk's stack is threaded through the marks: a chain can be very long.
  bool placed;
} walk_mark;

typedef struct {
  const satu_graph *graph;
  walk_mark *marks;
  satu_node *ordered;
  int count;
  int next_effect; // The first that has not been placed.
} order_walker;

static int walk_producer(const satu_graph *graph, const satu_node *node, int input) {
  return node->in[input] == SATU_NONE ? SATU_NONE : graph->values[node->in[input]].producer;
}

static void walk_measure(order_walker *w) {
  int last_effect = w->next_effect = SATU_NONE;
  for (int n = 0; n < w->graph->node_count; n++) {
    const satu_node *node = &w->graph->nodes[n];
    walk_mark *mark = &w->marks[n];
    mark->effect_before = mark->effect_after = SATU_NONE;
    if (!satu_node_is_free(w->graph, node)) {
      mark->effect_before = last_effect;
      *(last_effect == SATU_NONE ? &w->next_effect : &w->marks[last_effect].effect_after) = n;
      last_effect = n;
    }
    if (mark->effect_before != SATU_NONE) mark->depth = w->marks[mark->effect_before].depth;
    for (int i = 0; i < node->in_count; i++) {
      const int producer = walk_producer(w->graph, node, i);
      if (producer != SATU_NONE) mark->depth = (int)satu_max(mark->depth, w->marks[producer].depth + 1);
    }
  }
}

static bool walk_waits_for(const order_walker *w, int node) { return node != SATU_NONE && !w->marks[node].placed; }

// What must be placed before the node, or SATU_NONE. A long list of inputs goes in its own order.
static int walk_next_need(const order_walker *w, int index) {
  enum { MOST_COMPARED = 8 };
  const satu_node *node = &w->graph->nodes[index];
  walk_mark *mark = &w->marks[index];
  if (walk_waits_for(w, mark->effect_before)) return mark->effect_before;
  while (mark->next_input < node->in_count && !walk_waits_for(w, walk_producer(w->graph, node, mark->next_input)))
    mark->next_input++;
  if (mark->next_input == node->in_count) return SATU_NONE;
  int best = walk_producer(w->graph, node, mark->next_input);
  for (int i = mark->next_input + 1; i < node->in_count && node->in_count <= MOST_COMPARED; i++) {
    const int producer = walk_producer(w->graph, node, i);
    if (walk_waits_for(w, producer) && w->marks[producer].depth < w->marks[best].depth) best = producer;
  }
  return best;
}

static void walk_place(order_walker *w, int index) {
  w->ordered[w->count++] = w->graph->nodes[index];
  w->marks[index].placed = true;
  if (index == w->next_effect) w->next_effect = w->marks[index].effect_after;
}

// Variables are read and assigned as early as they can be, with the one node (a slice, mostly) that an assignment may
// wait for. Reads then stand together, and cut no segment in two. An assignment frees what it stores.
static void walk_place_accesses(order_walker *w) {
  while (w->next_effect != SATU_NONE) {
    const satu_op_id id = w->graph->nodes[w->next_effect].op->id;
    if (id != SATU_OP_READ_VARIABLE && id != SATU_OP_ASSIGN_VARIABLE) return;
    const int need = walk_next_need(w, w->next_effect);
    if (need != SATU_NONE && walk_next_need(w, need) != SATU_NONE) return;
    walk_place(w, need == SATU_NONE ? w->next_effect : need);
  }
}

static void walk_from(order_walker *w, int root) {
  if (root != SATU_NONE) w->marks[root].waiting_reader = SATU_NONE;
  for (int node = root; node != SATU_NONE;) {
    const int need = w->marks[node].placed ? SATU_NONE : walk_next_need(w, node);
    if (need != SATU_NONE) {
      w->marks[need].waiting_reader = node;
      node = need;
      continue;
    }
    if (!w->marks[node].placed) walk_place(w, node);
    walk_place_accesses(w);
    node = w->marks[node].waiting_reader;
  }
}

satu_status satu_order_nodes(satu_module *module, satu_graph *graph, satu_error *err) {
  if (graph->ordered || graph->node_count == 0) return SATU_OK;
  satu_region work = {0};
  const size_t count = (size_t)graph->node_count;
  order_walker w = {
      .graph = graph, .marks = SATU_TAKE(&work, walk_mark, count), .ordered = SATU_TAKE(&work, satu_node, count)};
  if (w.marks && w.ordered) {
    walk_measure(&w);
    walk_place_accesses(&w);
    for (int i = 0; i < graph->output_count; i++) walk_from(&w, graph->values[graph->outputs[i].value].producer);
    for (int n = 0; n < graph->node_count; n++)
      if (!satu_node_is_free(graph, &graph->nodes[n])) walk_from(&w, n);
    for (int n = 0; n < graph->node_count; n++) walk_from(&w, n);
    memcpy(graph->nodes, w.ordered, count * sizeof *w.ordered);
    satu_graph_tidy(graph);
  }
  satu_region_free(&work);
  return w.marks && w.ordered ? SATU_OK : satu_no_memory(err);
}
