// Turns element-wise operators on one quantized tensor into a table, by running their own definitions on every byte.
#include "backends/cpu/lower/epilogue.h"
#include "graph/view.h"

enum { TABLE_MOST_NODES = 8, TABLE_ENTRIES = 256 };

// The source, then the output of each node.
typedef struct {
  int values[TABLE_MOST_NODES + 1], uses[TABLE_MOST_NODES + 1], count;
  satu_operand operands[TABLE_MOST_NODES + 1];
  const satu_graph *graph;
} table_chain;

static int table_position(const table_chain *chain, int value) {
  for (int i = 0; i < chain->count; i++)
    if (chain->values[i] == value) return i;
  return SATU_NONE;
}

static bool table_add_node(table_chain *chain, const satu_bound_node *node) {
  const satu_op_view *view = &node->view;
  if (!(view->op->flags & SATU_ELEMENTWISE) || !satu_node_is_pure(node->node) || view->out[0].quant.count > 1)
    return false;
  bool linked = false;
  for (int i = 0; i < view->in_count; i++) {
    const int position = table_position(chain, node->node->in[i]);
    if (view->in[i].quant.count > 1) return false;
    if (position == SATU_NONE && (!view->in[i].data || satu_elements(&view->in[i]) != 1)) return false;
    if (position == SATU_NONE) continue;
    if (!satu_same_shape(&view->in[i], &view->out[0])) return false;
    chain->uses[position]++;
    linked = true;
  }
  chain->values[chain->count++] = node->node->out[0];
  return linked;
}

// Takes one more node into the chain. Readers of its latest values come first, so that a branch ends before the next.
static bool table_grow(satu_lowering *l, table_chain *chain) {
  for (int i = chain->count - 1; i >= 0; i--) {
    const satu_readers readers =
        l->taken_count == 0 ? (satu_readers){.nodes = {l->node}, .count = 1} : satu_ready_readers(l, chain->values[i]);
    for (int r = 0; r < readers.count; r++) {
      table_chain longer = *chain;
      if (!table_add_node(&longer, readers.nodes[r])) continue;
      *chain = longer;
      satu_take(l, readers.nodes[r]);
      return true;
    }
  }
  return false;
}

// A chain is closed if it ends in bytes, and nothing else reads what it makes on the way.
static void table_take_longest(satu_lowering *l, int source, bool swallow) {
  table_chain chain = {.values = {source}, .count = 1};
  int kept = l->taken_count;
  while (chain.count <= TABLE_MOST_NODES && table_grow(l, &chain)) {
    bool closed = satu_is_byte(satu_last_taken(l)->view.out[0].type);
    for (int i = swallow ? 0 : 1; i < chain.count - 1; i++)
      closed &= chain.uses[i] == l->partition->readers[chain.values[i]];
    if (closed) kept = l->taken_count;
  }
  satu_give_back(l, kept);
}

static const satu_operand *table_operand(const void *context, int value) {
  const table_chain *chain = context;
  const int position = table_position(chain, value);
  return position == SATU_NONE ? &chain->graph->values[value].operand : &chain->operands[position];
}

// Sets *table to NULL if an operator refuses some byte, as a square root does.
static satu_status table_evaluate(satu_lowering *l, int source, int count, const uint8_t **table, satu_error *err) {
  satu_region *region = l->partition->region;
  SATU_NEW(l, uint8_t, bytes, TABLE_ENTRIES, err);
  for (int i = 0; i < TABLE_ENTRIES; i++) bytes[i] = (uint8_t)i;
  table_chain chain = {.values = {source}, .count = 1, .graph = l->partition->graph};
  const satu_operand *stored = &chain.graph->values[source].operand;
  chain.operands[0] =
      (satu_operand){.type = stored->type, .rank = 1, .dim = {TABLE_ENTRIES}, .quant = stored->quant, .data = bytes};
  *table = NULL;
  for (int n = 0; n < count; n++) {
    const satu_node *node = l->partition->nodes[l->taken[l->taken_count - count + n]].node;
    satu_op_view view;
    SATU_TRY(satu_node_view(node, table_operand, &chain, region, &view, err));
    if (satu_op_infer(&view, NULL) != SATU_OK) return SATU_OK;
    void *out = satu_region_take(region, satu_bytes(&view.out[0]), 1);
    if (!out) return satu_no_memory(err);
    if (satu_view_evaluate(&view, &out, NULL) != SATU_OK) return SATU_OK;
    view.out[0].data = out;
    chain.values[chain.count] = node->out[0];
    chain.operands[chain.count++] = view.out[0];
  }
  *table = chain.operands[count].data;
  return SATU_OK;
}

satu_status satu_make_table(satu_lowering *l, int source, bool swallow, satu_map *map, bool *taken, satu_error *err) {
  const satu_value *value = &l->partition->graph->values[source];
  const int before = l->taken_count;
  if (satu_is_byte(value->operand.type) && !satu_value_constant(value)) table_take_longest(l, source, swallow);
  *taken = l->taken_count > before;
  if (!*taken) return SATU_OK;
  *map = (satu_map){.kind = SATU_MAP_TABLE};
  SATU_TRY(table_evaluate(l, source, l->taken_count - before, &map->table, err));
  *taken = map->table != NULL;
  if (!*taken) satu_give_back(l, before);
  return SATU_OK;
}
