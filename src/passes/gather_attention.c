#include <math.h>

#include "ops/activation.h"
#include "ops/nn/softmax.h"
#include "passes/passes.h"

enum { ATTENTION_MOST_MAPS = 4, ATTENTION_MOST_MOVES = 3 };

// The nodes that are to come straight before the second product, last first.
typedef struct {
  satu_node *nodes[2 + ATTENTION_MOST_MAPS + 3 * ATTENTION_MOST_MOVES];
  int count;
} attention_group;

// The node that makes the value, if it can wait for the value's only reader.
static satu_node *attention_source(const satu_graph *graph, int value) {
  if (value == SATU_NONE) return NULL;
  const satu_value *x = &graph->values[value];
  if (x->producer == SATU_NONE || x->readers != 1 || !satu_value_steady(x)) return NULL;
  satu_node *node = &graph->nodes[x->producer];
  for (int i = 0; i < node->in_count; i++)
    if (node->in[i] != SATU_NONE && !satu_value_steady(&graph->values[node->in[i]])) return NULL;
  return satu_node_is_pure(node) && node->out_count == 1 ? node : NULL;
}

static void attention_add_moves(const satu_graph *graph, int value, attention_group *group) {
  for (int i = 0; i < ATTENTION_MOST_MOVES; i++) {
    satu_node *node = attention_source(graph, value);
    if (!node || (node->op->id != SATU_OP_RESHAPE && node->op->id != SATU_OP_TRANSPOSE)) return;
    group->nodes[group->count++] = node;
    value = node->in[0];
  }
}

// The group is empty unless `last` multiplies by the softmax of a float product.
static attention_group attention_match(const satu_graph *graph, const satu_node *last) {
  attention_group group = {0};
  satu_node *node = last->op->id == SATU_OP_BATCH_MATMUL ? attention_source(graph, last->in[0]) : NULL;
  if (!node || node->op->id != SATU_OP_SOFTMAX || graph->values[last->in[0]].operand.type != SATU_FLOAT32) return group;
  do {
    group.nodes[group.count++] = node;
    node = attention_source(graph, node->in[0]);
  } while (node && (node->op->flags & SATU_ELEMENTWISE) && group.count <= ATTENTION_MOST_MAPS);
  if (!node || node->op->id != SATU_OP_BATCH_MATMUL) return (attention_group){0};
  group.nodes[group.count++] = node;
  attention_add_moves(graph, last->in[1], &group);
  attention_add_moves(graph, node->in[1], &group);
  attention_add_moves(graph, node->in[0], &group);
  return group;
}

// A softmax multiplies by its beta anyway. Only a factor up to 1 is taken in, since that cannot have overflowed.
static void attention_fold_scale(const satu_graph *graph, satu_node *softmax, satu_node *scaling) {
  if (scaling->op->id != SATU_OP_MUL || satu_fused_activation(&scaling->options) != SATU_ACTIVATION_NONE) return;
  const satu_operand *factor = &graph->values[scaling->in[1]].operand;
  if (!factor->data || factor->type != SATU_FLOAT32 || factor->rank != 0) return;
  satu_softmax_options *options = SATU_NODE_OPTIONS(softmax, satu_softmax_options);
  const float scale = satu_read_f32(factor->data, 0), beta = options->beta * scale;
  if (!(scale > 0 && scale <= 1) || !isnormal(beta)) return;
  options->beta = beta;
  softmax->in[0] = scaling->in[0];
  scaling->dead = true;
}

// Goes backwards, so that a node is marked as moved before its own place comes up.
static void attention_reorder(satu_graph *graph, satu_node *ordered, bool *moved) {
  satu_node *next = ordered + graph->node_count;
  for (int n = graph->node_count - 1; n >= 0; n--) {
    if (moved[n]) continue;
    const attention_group group = attention_match(graph, &graph->nodes[n]);
    if (group.count > 0) attention_fold_scale(graph, group.nodes[0], group.nodes[1]);
    *--next = graph->nodes[n];
    for (int i = 0; i < group.count; i++) {
      *--next = *group.nodes[i];
      moved[group.nodes[i] - graph->nodes] = true;
    }
  }
  memcpy(graph->nodes, ordered, (size_t)graph->node_count * sizeof *ordered);
}

satu_status satu_gather_attention(satu_module *module, satu_graph *graph, satu_error *err) {
  int n = 0;
  while (n < graph->node_count && attention_match(graph, &graph->nodes[n]).count == 0) n++;
  if (n == graph->node_count) return SATU_OK;
  satu_region work = {0};
  satu_node *ordered = SATU_TAKE(&work, satu_node, (size_t)graph->node_count);
  bool *moved = SATU_TAKE(&work, bool, (size_t)graph->node_count);
  if (ordered && moved) attention_reorder(graph, ordered, moved);
  satu_region_free(&work);
  satu_graph_tidy(graph);
  return ordered && moved ? SATU_OK : satu_no_memory(err);
}
