// Unrolls loops, so that differentiation sees only plain nodes. The main graph is walked at the file's batch. Counters
// and whatever else is small and follows from constants are computed on the way, and so tell when a loop ends.
//
// What follows from shapes is computed too, but stays a node, since the batch is yet to change. Until the walk is over,
// such a value has both elements and a producer.
#include "graph/view.h"
#include "graph/work.h"
#include "ops/control/control.h"
#include "train/trainer.h"

typedef struct {
  satu_builder builder; // Of the main graph.
  const satu_training *training;
  int **maps;        // Per graph and value: its value in the main graph, in the present step, or SATU_NONE.
  bool *has_weights; // Per graph: it or one of its loops reads a weight.
  int visits_left;   // Of nodes in loops.
  bool unrolled_any;
  bool shapes_count; // A loop's length follows from shapes, which must therefore stay as they are.
} loop_unroller;

static const satu_call_options *loop_graphs(const satu_node *node) {
  return SATU_NODE_OPTIONS(node, satu_call_options);
}

static const satu_weight *loop_weight_in(const satu_training *training, int slot) {
  if (training->weight_count == 0 || slot < training->weights[0].slot) return NULL;
  const int index = (slot - training->weights[0].slot) / (1 + training->moment_count);
  return index < training->weight_count ? &training->weights[index] : NULL;
}

static int loop_copy_value(loop_unroller *u, const satu_value *source) {
  const int value = satu_build_value(&u->builder, source->operand);
  if (u->builder.status == SATU_OK) u->builder.graph->values[value] = *source;
  return value;
}

// Constants and state are copied when they are first read, and all steps share them.
static int loop_read(loop_unroller *u, int index, int value) {
  if (value == SATU_NONE) return SATU_NONE;
  int *place = &u->maps[index][value];
  if (*place != SATU_NONE) return *place;
  const satu_value *source = &u->builder.module->graphs[index].values[value];
  const satu_weight *weight = loop_weight_in(u->training, source->slot);
  return *place = weight ? weight->value : loop_copy_value(u, source);
}

// Computes the outputs of the newest node if they are small and known. It goes if they follow from constants alone.
static satu_status loop_evaluate(loop_unroller *u, const satu_node *node, satu_op_view *view) {
  enum { MOST_BYTES = 256 };
  satu_builder *b = &u->builder;
  satu_value *values = b->graph->values;
  bool known = satu_node_is_free(b->graph, node), from_shapes = node->op->flags & SATU_SHAPE_ONLY;
  double work = satu_run_work(view);
  for (int i = 0; i < node->in_count && !(node->op->flags & SATU_SHAPE_ONLY); i++) {
    if (node->in[i] == SATU_NONE) continue;
    known &= satu_value_constant(&values[node->in[i]]);
    from_shapes |= values[node->in[i]].producer != SATU_NONE;
    work += (double)satu_bytes(&view->in[i]);
  }
  for (int i = 0; i < node->out_count; i++)
    known &= (SATU_SET(view->out[i].type) & SATU_PLAIN) && satu_bytes(&view->out[i]) <= MOST_BYTES;
  if (!known || !satu_module_afford(b->module, work)) return SATU_OK;
  void **outputs = SATU_TAKE(&b->work, void *, (size_t)node->out_count);
  if (!outputs) return satu_no_memory(b->err);
  for (int i = 0; i < node->out_count; i++) outputs[i] = satu_build_take(b, satu_bytes(&view->out[i]), 1);
  SATU_TRY(b->status);
  SATU_TRY(satu_view_evaluate(view, outputs, b->err));
  for (int i = 0; i < node->out_count; i++) {
    values[node->out[i]].operand.data = outputs[i];
    if (!from_shapes) values[node->out[i]].producer = SATU_NONE;
  }
  if (!from_shapes) b->graph->node_count--;
  return SATU_OK;
}

// Where they depend on data, the outputs keep the file's shapes.
static satu_status loop_infer(loop_unroller *u, const satu_node *node) {
  satu_builder *b = &u->builder;
  if ((node->op->flags & SATU_HOSTED) || node->op->id == SATU_OP_REGISTERED) return SATU_OK;
  for (int i = 0; i < node->in_count; i++)
    if (satu_node_needs_value(b->graph, node, i) && !satu_value_constant(&b->graph->values[node->in[i]]))
      return SATU_OK;
  satu_op_view view;
  satu_region_reset(&b->work);
  SATU_TRY(satu_node_view(node, satu_graph_operand, b->graph, &b->work, &view, b->err));
  SATU_TRY(satu_op_infer(&view, b->err));
  for (int i = 0; i < node->out_count; i++) satu_copy_shape(&b->graph->values[node->out[i]].operand, &view.out[i]);
  return loop_evaluate(u, node, &view);
}

// Appends a node of graph `index`. The main graph's values keep their numbers.
static satu_status loop_copy_node(loop_unroller *u, int index, const satu_node *source) {
  satu_builder *b = &u->builder;
  const satu_graph *graph = &b->module->graphs[index];
  satu_node *node;
  SATU_TRY(satu_graph_copy_node(b->module, b->graph, source, &node, b->err));
  node->intermediates = satu_build_take(b, (size_t)node->intermediate_count, sizeof(int));
  for (int i = 0; i < node->intermediate_count && b->status == SATU_OK; i++)
    node->intermediates[i] = loop_read(u, index, source->intermediates[i]);
  for (int i = 0; i < node->in_count; i++) node->in[i] = loop_read(u, index, source->in[i]);
  for (int i = 0; i < node->out_count && b->status == SATU_OK; i++) {
    if (index != 0) node->out[i] = u->maps[index][source->out[i]] = loop_copy_value(u, &graph->values[source->out[i]]);
    b->graph->values[node->out[i]].producer = b->graph->node_count - 1;
  }
  SATU_TRY(b->status);
  const satu_status status = loop_infer(u, node);
  return status == SATU_OK ? SATU_OK : satu_node_wrap(source, status, b->err);
}

// Each side of a border keeps its own quantization, and changes only its own copy.
static int loop_hand_over(loop_unroller *u, int from, const satu_value *to) {
  satu_builder *b = &u->builder;
  if (!to->updated && satu_same_encoding(&b->graph->values[from].operand, &to->operand)) return from;
  return satu_build_as(b, to->operand, SATU_OP_IDENTITY, NULL, 0, &from, 1);
}

static satu_status loop_unroll(loop_unroller *u, int index, const satu_node *node);

// Appends the nodes of a condition or a body. `results` may be `arguments`.
static satu_status loop_call(loop_unroller *u, int index, const int *arguments, int *results) {
  const satu_graph *graph = &u->builder.module->graphs[index];
  u->visits_left -= 1 + graph->node_count + graph->input_count / 8;
  if (u->visits_left < 0)
    return satu_fail(u->builder.err, SATU_UNSUPPORTED, "the steps of loops pass the limit of %d operators",
                     SATU_MOST_UNROLLED_NODES);
  satu_allow_nodes(u->builder.module, (uint64_t)graph->node_count);
  for (int i = 0; i < graph->input_count; i++) {
    const int input = graph->inputs[i].value;
    u->maps[index][input] = loop_hand_over(u, arguments[i], &graph->values[input]);
  }
  for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
    SATU_TRY(node->op->id == SATU_OP_WHILE ? loop_unroll(u, index, node) : loop_copy_node(u, index, node));
  for (int i = 0; i < graph->output_count; i++) results[i] = loop_read(u, index, graph->outputs[i].value);
  return u->builder.status;
}

// Appends all steps of a WHILE in graph `index`.
static satu_status loop_unroll(loop_unroller *u, int index, const satu_node *node) {
  satu_builder *b = &u->builder;
  int *carried = satu_build_take(b, (size_t)node->in_count, sizeof *carried);
  SATU_TRY(b->status);
  for (int i = 0; i < node->in_count; i++) carried[i] = loop_read(u, index, node->in[i]);
  for (;;) {
    int result = 0;
    SATU_TRY(loop_call(u, loop_graphs(node)->graphs[0], carried, &result));
    const satu_value *condition = &b->graph->values[result];
    if (!satu_value_constant(condition) || condition->operand.type != SATU_BOOL ||
        satu_elements(&condition->operand) != 1)
      return satu_fail(b->err, SATU_UNSUPPORTED, "its number of steps depends on data");
    u->shapes_count |= condition->producer != SATU_NONE;
    if (!*(const uint8_t *)condition->operand.data) break;
    SATU_TRY(loop_call(u, loop_graphs(node)->graphs[1], carried, carried));
  }
  for (int i = 0; i < node->out_count; i++) {
    const satu_value out = b->module->graphs[index].values[node->out[i]];
    u->maps[index][node->out[i]] = loop_hand_over(u, carried[i], &out);
  }
  return b->status;
}

// A frozen loop can stay as it is. But an open batch may lie on any axis of its results, which only its steps show.
static satu_status loop_visit(loop_unroller *u, const satu_node *node, bool depends, bool open) {
  satu_builder *b = &u->builder;
  if (!depends && !open) return loop_copy_node(u, 0, node);
  const bool shapes_counted = u->shapes_count;
  const int node_count = b->graph->node_count;
  const satu_status status = loop_unroll(u, 0, node);
  u->unrolled_any |= status == SATU_OK;
  if (status == SATU_OK || b->status != SATU_OK || status == SATU_NO_MEMORY) return status;
  if (depends) {
    if (status == SATU_UNSUPPORTED) satu_error_append(b->err, ", so only the layers after it can learn");
    return satu_node_wrap(node, status, b->err);
  }
  b->graph->node_count = node_count;
  u->shapes_count = shapes_counted;
  return loop_copy_node(u, 0, node);
}

// Sets up what is kept per graph, callees first.
static satu_status loop_survey(loop_unroller *u) {
  satu_builder *b = &u->builder;
  const size_t graphs = (size_t)b->module->graph_count;
  int *order = satu_build_take(b, graphs, sizeof *order), count;
  u->maps = (int **)satu_build_take(b, graphs, sizeof *u->maps);
  u->has_weights = satu_build_take(b, graphs, sizeof *u->has_weights);
  SATU_TRY(b->status);
  SATU_TRY(satu_module_order_graphs(b->module, order, &count, b->err));
  for (int i = 0; i < u->training->weight_count; i++) u->has_weights[u->training->weights[i].graph] = true;
  for (const int *index = order; index < order + count; index++) {
    const satu_graph *graph = &b->module->graphs[*index];
    u->maps[*index] = satu_build_take(b, (size_t)graph->value_count, sizeof(int));
    SATU_TRY(b->status);
    for (int i = 0; i < graph->value_count; i++) u->maps[*index][i] = *index == 0 ? i : SATU_NONE;
    for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
      if (node->op->id == SATU_OP_WHILE) u->has_weights[*index] |= u->has_weights[loop_graphs(node)->graphs[1]];
  }
  return SATU_OK;
}

// What follows from shapes goes back to being computed, unless the steps were counted by it. The graph then holds for
// the file's batch only, and satu_set_batch must show that another will do.
static void loop_settle_shapes(const loop_unroller *u) {
  satu_graph *graph = u->builder.graph;
  for (satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
    for (int i = 0; i < node->out_count; i++) {
      satu_operand *out = &graph->values[node->out[i]].operand;
      node->dead = u->shapes_count && out->data;
      if (!node->dead) out->data = NULL;
    }
  for (int i = 0; i < graph->input_count && u->shapes_count; i++) graph->values[graph->inputs[i].value].open_dims = 0;
}

static satu_status loop_walk(loop_unroller *u) {
  satu_builder *b = &u->builder;
  satu_graph *graph = b->graph;
  const satu_node *nodes = graph->nodes, *end = nodes + graph->node_count;
  bool *depends = satu_build_take(b, (size_t)graph->value_count, sizeof *depends), open = true;
  SATU_TRY(loop_survey(u));
  for (int i = 0; i < u->training->weight_count; i++) depends[u->training->weights[i].value] = true;
  for (int i = 0; i < graph->input_count; i++) open &= graph->values[graph->inputs[i].value].open_dims & 1;
  graph->nodes = NULL;
  graph->node_count = 0;
  for (const satu_node *node = nodes; node < end; node++) {
    const bool loop = node->op->id == SATU_OP_WHILE;
    const bool dependent = satu_node_depends(node, depends) || (loop && u->has_weights[loop_graphs(node)->graphs[1]]);
    for (int i = 0; i < node->out_count; i++) depends[node->out[i]] = dependent;
    b->source = *node;
    SATU_TRY(loop ? loop_visit(u, node, dependent, open) : loop_copy_node(u, 0, node));
  }
  for (int i = 0; i < graph->output_count; i++) graph->outputs[i].value = u->maps[0][graph->outputs[i].value];
  loop_settle_shapes(u);
  satu_graph_tidy(graph);
  return u->unrolled_any ? satu_gather_loop_rows(b) : SATU_OK;
}

satu_status satu_unroll_loops(satu_module *module, satu_training *training, satu_error *err) {
  satu_graph *graph = &module->graphs[0];
  bool any = false;
  for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
    any |= node->op->id == SATU_OP_WHILE || satu_recurrent_weight_inputs(node->op->id);
  if (!any) return SATU_OK;
  loop_unroller u = {.builder = {.module = module, .graph = graph, .err = err},
                     .training = training,
                     .visits_left = SATU_MOST_UNROLLED_NODES};
  const satu_status status = loop_walk(&u);
  satu_region_free(&u.builder.work);
  return status;
}
