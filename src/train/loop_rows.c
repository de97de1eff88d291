// The steps of a loop read their inputs, and store their results, one row at a time. Once it is unrolled, each such
// access would cost a whole tensor's gradient. So the reads become one UNPACK, and the stores one PACK or
// CONCATENATION, which also leaves out the tensor of zeros that they started from, with the file's batch baked in.
#include "graph/work.h"
#include "ops/layout/concatenation.h"
#include "ops/layout/gather.h"
#include "passes/passes.h"
#include "train/trainer.h"

// A tensor that is `base` with one row replaced.
typedef struct {
  int base; // SATU_NONE if the other rows are not those of one tensor.
  int item;
  int64_t row;
  satu_op_id join; // PACK, or CONCATENATION if the item has the first axis too.
} row_store;

static const satu_operand *rows_operand(const satu_graph *graph, int value) { return &graph->values[value].operand; }

// The first number of a constant list whose others are 0. Else -1.
static int64_t rows_index(const satu_graph *graph, int value) {
  const satu_operand *list = rows_operand(graph, value);
  if (!list->data || !(SATU_SET(list->type) & (SATU_I32 | SATU_I64)) || satu_elements(list) == 0) return -1;
  for (size_t i = 1; i < satu_elements(list); i++)
    if (satu_integer_at(list, i) != 0) return -1;
  return satu_integer_at(list, 0);
}

// The tensor, shaped like `whole`, of which `part` is the rows from `first` on. Else SATU_NONE.
static int rows_sliced_from(const satu_graph *graph, int part, int64_t first, const satu_operand *whole) {
  const satu_node *slice = satu_graph_producer(graph, part, SATU_OP_SLICE);
  const bool fits =
      slice && rows_index(graph, slice->in[1]) == first && satu_same_shape(rows_operand(graph, slice->in[0]), whole);
  return fits ? slice->in[0] : SATU_NONE;
}

// The converter's form for a list of fixed size: the rows before, the item, and the rows after.
static bool rows_match_splice(const satu_graph *graph, const satu_node *node, row_store *store) {
  const satu_concatenation_options *o = SATU_NODE_OPTIONS(node, satu_concatenation_options);
  if (node->in_count != 3 || o->axis != 0 || o->activation != SATU_ACTIVATION_NONE) return false;
  const satu_operand *whole = rows_operand(graph, node->out[0]);
  const int64_t row = rows_operand(graph, node->in[0])->dim[0];
  const int base = rows_sliced_from(graph, node->in[0], 0, whole);
  *store = (row_store){.base = base == rows_sliced_from(graph, node->in[2], row + 1, whole) ? base : SATU_NONE,
                       .item = node->in[1],
                       .row = row,
                       .join = SATU_OP_CONCATENATION};
  return true;
}

static bool rows_match_store(const satu_graph *graph, int value, row_store *store) {
  if (value == SATU_NONE || graph->values[value].producer == SATU_NONE) return false;
  const satu_node *node = &graph->nodes[graph->values[value].producer];
  const int *in = node->in;
  switch (node->op->id) {
    case SATU_OP_LIST_SET:
    case SATU_OP_LIST_GROW_AND_SET:
      *store = (row_store){.base = in[0], .item = in[2], .row = rows_index(graph, in[1]), .join = SATU_OP_PACK};
      break;
    case SATU_OP_LIST_PUSH:
      *store =
          (row_store){.base = in[0], .item = in[1], .row = rows_operand(graph, in[0])->dim[0], .join = SATU_OP_PACK};
      break;
    case SATU_OP_DYNAMIC_UPDATE_SLICE:
      *store =
          (row_store){.base = in[0], .item = in[1], .row = rows_index(graph, in[2]), .join = SATU_OP_CONCATENATION};
      break;
    case SATU_OP_CONCATENATION:
      if (!rows_match_splice(graph, node, store)) return false;
      break;
    default: return false;
  }
  satu_operand row = *rows_operand(graph, value);
  const satu_operand *item = rows_operand(graph, store->item);
  if (row.type != SATU_FLOAT32 || row.rank == 0 || store->row < 0 || store->row >= row.dim[0]) return false;
  row.dim[0] = 1;
  return store->join == SATU_OP_PACK || satu_same_shape(&row, item);
}

// A row of a list that no step has set.
static int rows_build_unset(satu_builder *b, int list, int64_t row, int like) {
  const satu_operand shape = satu_build_shape(b, list);
  if (satu_elements(&shape) == 0 || row >= shape.dim[0]) return satu_build_unary(b, SATU_OP_ZEROS_LIKE, like);
  int32_t *index = satu_build_take(b, 1, sizeof *index);
  if (index) *index = (int32_t)row;
  return satu_build_binary(b, SATU_OP_GATHER, list,
                           satu_build_value(b, (satu_operand){.type = SATU_INT32, .data = index}));
}

// What a chain of stores that ends in `value` amounts to, or SATU_NONE.
static int rows_join_stores(satu_builder *b, int value) {
  row_store last, store;
  if (!rows_match_store(b->graph, value, &last)) return SATU_NONE;
  const int64_t count = rows_operand(b->graph, value)->dim[0];
  if (count > SATU_MOST_UNROLLED_NODES || !satu_module_afford(b->module, 16 * (double)count)) return SATU_NONE;
  int *items = satu_build_take(b, (size_t)count, sizeof *items);
  if (!items) return SATU_NONE;
  for (int64_t i = 0; i < count; i++) items[i] = SATU_NONE;
  int64_t missing = count;
  for (; missing > 0 && rows_match_store(b->graph, value, &store) && store.join == last.join; value = store.base) {
    if (store.row >= count || items[store.row] != SATU_NONE) continue; // A later store has replaced it.
    items[store.row] = store.item;
    missing--;
  }
  if (missing > 0 && last.join != SATU_OP_PACK) return SATU_NONE; // These operators have gradients themselves.
  for (int64_t i = 0; i < count; i++)
    if (items[i] == SATU_NONE) items[i] = rows_build_unset(b, value, i, last.item);
  return satu_build_join(b, last.join, items, (int)count, 0);
}

// Goes backward, so that a store that only later stores read is seen to be dead.
static void rows_rewrite_stores(satu_builder *b) {
  satu_graph *graph = b->graph;
  for (int n = graph->node_count - 1; n >= 0 && b->status == SATU_OK; n--) {
    b->source = graph->nodes[n];
    const satu_node *node = &b->source;
    if (node->out_count != 1 || !satu_node_is_free(graph, node)) continue;
    if (graph->values[node->out[0]].readers > 0) {
      const int first_new = graph->node_count, joined = rows_join_stores(b, node->out[0]);
      if (joined == SATU_NONE || b->status != SATU_OK) continue;
      graph->values[node->out[0]].replacement = joined;
      for (const satu_node *added = graph->nodes + first_new; added < graph->nodes + graph->node_count; added++)
        for (int i = 0; i < added->in_count; i++) graph->values[added->in[i]].readers++;
    }
    graph->nodes[n].dead = true;
    for (int i = 0; i < node->in_count; i++)
      if (node->in[i] != SATU_NONE) graph->values[node->in[i]].readers--;
  }
}

// A list is a plain tensor already.
static void rows_drop_lists(satu_graph *graph) {
  for (satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    const satu_op_id id = node->op->id;
    if (id != SATU_OP_LIST_STACK && id != SATU_OP_LIST_FROM_TENSOR && id != SATU_OP_LIST_GET) continue;
    if (satu_elements(rows_operand(graph, node->in[0])) == 0) continue;
    satu_node_become(node, id == SATU_OP_LIST_GET ? SATU_OP_GATHER : SATU_OP_IDENTITY, node->in[0],
                     id == SATU_OP_LIST_GET ? node->in[1] : SATU_NONE);
  }
}

// The row that the node reads of a float tensor that has about a reader for each row. Else -1.
static int64_t rows_match_read(const satu_graph *graph, const satu_node *node) {
  if (node->op->id != SATU_OP_GATHER || !satu_node_is_free(graph, node)) return -1;
  const satu_gather_options *o = SATU_NODE_OPTIONS(node, satu_gather_options);
  const satu_value *x = &graph->values[node->in[0]];
  if (o->axis != 0 || o->batch_dims != 0 || x->operand.type != SATU_FLOAT32 || x->operand.rank < 2 ||
      rows_operand(graph, node->in[1])->rank != 0 || x->readers < 2 || x->operand.dim[0] > 2 * (int64_t)x->readers)
    return -1;
  const int64_t row = rows_index(graph, node->in[1]);
  return row < x->operand.dim[0] ? row : -1;
}

static void rows_rewrite_reads(satu_builder *b) {
  satu_graph *graph = b->graph;
  int *first_rows = satu_build_take(b, (size_t)graph->value_count, sizeof *first_rows); // 0 until it is unpacked.
  for (int n = 0, count = graph->node_count; n < count && b->status == SATU_OK; n++) {
    b->source = graph->nodes[n];
    const int64_t row = rows_match_read(graph, &b->source);
    if (row < 0) continue;
    const int x = b->source.in[0];
    if (!first_rows[x]) first_rows[x] = satu_build_split(b, SATU_OP_UNPACK, x, (int)rows_operand(graph, x)->dim[0], 0);
    graph->values[b->source.out[0]].replacement = first_rows[x] + (int)row;
    graph->nodes[n].dead = true;
  }
}

satu_status satu_gather_loop_rows(satu_builder *b) {
  rows_drop_lists(b->graph);
  SATU_TRY(satu_remove_identities(b->module, b->graph, b->err));
  rows_rewrite_stores(b);
  SATU_TRY(b->status);
  satu_graph_tidy(b->graph);
  rows_rewrite_reads(b);
  SATU_TRY(b->status);
  SATU_TRY(satu_graph_sort(b->module, b->graph, b->err));
  return satu_remove_dead_code(b->module, b->graph, b->err);
}
