// Runs the samples of a batch one at a time, by giving each its own copy of the forward graph at the file's shapes. The
// copies share the weights, so differentiation sums their gradients. A file that was made for a batch of N gets a copy
// for every N samples. The ports stay those of a true batch, so nothing after this pass needs to know of it.
//
//   inputs -> frozen front of each copy -> features, stacked -> rest of each copy -> outputs, stacked -> last
//   activation
#include "train/backward.h"
#include "train/trainer.h"

typedef struct {
  satu_builder builder;
  satu_graph source; // As it was. Its values keep their numbers, and only the shared ones stay in use.
  satu_training *training;
  int batch, group, copies; // `group` is the file's batch.
  bool *depends;            // Per source value: on a weight.
  int *map;                 // Per copy and source value: its value there, or SATU_NONE.
  int *parts;               // Per copy.
} unroller;

static int *unroll_place(const unroller *u, int copy, int value) {
  return &u->map[(size_t)copy * (size_t)u->source.value_count + (size_t)value];
}

// A layout operator, whose output has the type and quantization of its first input.
static int unroll_move(unroller *u, satu_op_id id, const int *in, int count) {
  return satu_build_as(&u->builder, satu_build_shape(&u->builder, in[0]), id, NULL, 0, in, count);
}

static int unroll_reshape(unroller *u, int x, const satu_operand *shape) {
  if (satu_same_shape(&u->builder.graph->values[x].operand, shape)) return x;
  return unroll_move(u, SATU_OP_RESHAPE, (int[]){x, satu_build_list(&u->builder, shape->dim, shape->rank)}, 2);
}

// `count` rows from `first` on. The batch's last row stands in for any past its end.
static int unroll_take_rows(unroller *u, int x, int first, int count) {
  int32_t *rows = satu_build_take(&u->builder, (size_t)count, sizeof *rows);
  for (int i = 0; rows && i < count; i++) rows[i] = (int32_t)satu_min(first + i, u->batch - 1);
  const int indices =
      satu_build_value(&u->builder, (satu_operand){.type = SATU_INT32, .rank = 1, .dim = {count}, .data = rows});
  return unroll_move(u, SATU_OP_GATHER, (int[]){x, indices}, 2);
}

// Joins a value of all copies along the first axis of `shape`.
static int unroll_stack(unroller *u, int value, const satu_operand *shape) {
  for (int copy = 0; copy < u->copies; copy++) u->parts[copy] = unroll_reshape(u, *unroll_place(u, copy, value), shape);
  return unroll_move(u, SATU_OP_CONCATENATION, u->parts, u->copies);
}

// Constants, weights and variables that are only read are shared. A recurrent cell gets a slot for each copy.
static int unroll_value(unroller *u, int copy, int value) {
  if (value == SATU_NONE) return SATU_NONE;
  int *place = unroll_place(u, copy, value);
  if (*place != SATU_NONE) return *place;
  const satu_value source = u->source.values[value];
  if (source.producer == SATU_NONE && (!source.updated || source.slot == SATU_NONE)) return *place = value;
  satu_builder *t = &u->builder;
  *place = satu_build_value(t, source.operand);
  if (t->status != SATU_OK) return *place;
  t->graph->values[*place] = source;
  if (source.slot == SATU_NONE || copy == 0) return *place;
  t->graph->values[*place].slot = t->module->slot_count;
  satu_slot *slot = SATU_APPEND(t->module, t->module->slots, t->module->slot_count);
  if (slot)
    *slot = t->module->slots[source.slot];
  else
    t->status = satu_no_memory(t->err);
  return *place;
}

static bool unroll_node_depends(const unroller *u, const satu_node *node) {
  return node->out_count > 0 && u->depends[node->out[0]];
}

static satu_status unroll_copy_nodes(unroller *u, bool dependent) {
  satu_builder *t = &u->builder;
  for (int copy = 0; copy < u->copies; copy++)
    for (const satu_node *node = u->source.nodes; node < u->source.nodes + u->source.node_count; node++) {
      if (unroll_node_depends(u, node) != dependent) continue;
      satu_node *added;
      SATU_TRY(t->status);
      SATU_TRY(satu_graph_copy_node(t->module, t->graph, node, &added, t->err));
      for (int i = 0; i < node->in_count; i++) added->in[i] = unroll_value(u, copy, node->in[i]);
      for (int i = 0; i < node->out_count; i++) added->out[i] = unroll_value(u, copy, node->out[i]);
    }
  return t->status;
}

static void unroll_inputs(unroller *u) {
  for (int i = 0; i < u->source.input_count && u->builder.status == SATU_OK; i++) {
    const int value = u->source.inputs[i].value;
    satu_operand shape = u->source.values[value].operand;
    shape.dim[0] = u->batch;
    const int batch = u->builder.graph->inputs[i].value = satu_build_value(&u->builder, shape);
    u->builder.graph->values[batch].name = u->source.values[value].name;
    for (int copy = 0; copy < u->copies; copy++)
      *unroll_place(u, copy, value) = unroll_take_rows(u, batch, copy * u->group, u->group);
  }
}

// What the trainable part reads of the frozen part passes through a tensor with a row for each sample, which
// satu_trainer_fit can cache.
static void unroll_feature(unroller *u, int value) {
  const satu_value *source = &u->source.values[value];
  const satu_operand *x = &source->operand;
  if (satu_value_constant(source) || !satu_value_steady(source) || !(SATU_SET(x->type) & SATU_PLAIN) ||
      x->quant.count > 1 || satu_elements(x) == 0 || (source->producer == SATU_NONE && !source->input))
    return;
  satu_training *training = u->training;
  const int stacked =
      unroll_stack(u, value, &(satu_operand){.type = x->type, .rank = 2, .dim = {1, (int64_t)satu_elements(x)}});
  int *listed = SATU_APPEND(u->builder.module, training->stacked_features, training->stacked_feature_count);
  if (listed)
    *listed = stacked;
  else
    u->builder.status = satu_no_memory(u->builder.err);
  for (int copy = 0; copy < u->copies; copy++)
    *unroll_place(u, copy, value) = unroll_reshape(u, unroll_take_rows(u, stacked, copy, 1), x);
}

static void unroll_features(unroller *u) {
  bool *seen = satu_build_take(&u->builder, (size_t)u->source.value_count, sizeof *seen);
  for (const satu_node *node = u->source.nodes; node < u->source.nodes + u->source.node_count; node++)
    for (int i = 0; i < node->in_count && unroll_node_depends(u, node) && u->builder.status == SATU_OK; i++) {
      const int value = node->in[i];
      if (value == SATU_NONE || u->depends[value] || seen[value]) continue;
      seen[value] = true;
      unroll_feature(u, value);
    }
}

// A last SOFTMAX, LOG_SOFTMAX or LOGISTIC runs on the stacked batch, where the loss looks for it.
static satu_status unroll_output(unroller *u, int index) {
  satu_builder *t = &u->builder;
  int value = u->source.outputs[index].value;
  const satu_value output = u->source.values[value];
  satu_operand shape = output.operand;
  if (shape.rank == 0 || shape.dim[0] != u->group) {
    if (u->group > 1 || shape.rank == SATU_MAX_RANK)
      return satu_fail(t->err, SATU_UNSUPPORTED, "output %d has the shape %s, but a loss needs the batch of %d first",
                       index, satu_shape_text(&shape).text, u->group);
    memmove(shape.dim + 1, shape.dim, (size_t)shape.rank++ * sizeof *shape.dim);
    shape.dim[0] = 1;
  }
  const satu_node *last = satu_find_last_activation(&u->source, value);
  if (last && shape.rank == 1 && last->op->id != SATU_OP_LOGISTIC) last = NULL; // It would work across the batch.
  if (last) value = last->in[0];
  for (int copy = 0; copy < u->copies; copy++) unroll_value(u, copy, value);
  int result = unroll_stack(u, value, &shape);
  if (u->batch % u->group != 0) result = unroll_take_rows(u, result, 0, u->batch);
  if (last) result = satu_build_float(t, last->op->id, &last->options, sizeof last->options, &result, 1);
  t->graph->outputs[index].value = result;
  t->graph->values[result].name = output.name;
  return t->status;
}

static satu_status unroll_graph(unroller *u) {
  satu_builder *t = &u->builder;
  const satu_graph *graph = t->graph;
  const size_t values = (size_t)graph->value_count;
  satu_region *region = &t->module->region;
  u->source.values = satu_region_copy(region, graph->values, values * sizeof *graph->values);
  u->source.inputs = satu_region_copy(region, graph->inputs, (size_t)graph->input_count * sizeof *graph->inputs);
  u->source.outputs = satu_region_copy(region, graph->outputs, (size_t)graph->output_count * sizeof *graph->outputs);
  u->depends = SATU_TAKE(region, bool, values);
  u->map = satu_region_take(region, (size_t)u->copies, values * sizeof *u->map);
  u->parts = SATU_TAKE(region, int, (size_t)u->copies);
  if (!u->source.values || !u->source.inputs || !u->source.outputs || !u->depends || !u->map || !u->parts)
    return satu_no_memory(t->err);
  for (size_t i = 0; i < (size_t)u->copies * values; i++) u->map[i] = SATU_NONE;
  satu_find_dependents(&u->source, u->training, u->depends);
  t->graph->nodes = NULL;
  t->graph->node_count = 0;
  unroll_inputs(u);
  SATU_TRY(unroll_copy_nodes(u, false));
  if (u->group == 1 && u->copies > 1) unroll_features(u);
  SATU_TRY(unroll_copy_nodes(u, true));
  for (int i = 0; i < u->source.output_count; i++) SATU_TRY(unroll_output(u, i));
  satu_graph_tidy(t->graph);
  return SATU_OK;
}

void satu_allow_nodes(satu_module *module, uint64_t count) {
  enum { BYTES_PER_NODE = 128 }; // The copies count as more of the file.
  module->source_bytes += count * BYTES_PER_NODE;
}

satu_status satu_unroll_batch(satu_module *module, satu_training *training, satu_error *err) {
  satu_graph *graph = &module->graphs[0];
  const int batch = training->options.batch_size, group = (int)graph->values[graph->inputs[0].value].operand.dim[0];
  unroller u = {.builder = {.module = module, .graph = graph, .source.source_index = SATU_NONE, .err = err},
                .source = *graph,
                .training = training,
                .batch = batch,
                .group = group,
                .copies = (batch - 1) / group + 1};
  const int most_copies = (int)satu_max(SATU_MOST_UNROLLED_NODES / (graph->node_count + 4), 1);
  if (u.copies > most_copies)
    return satu_fail(err, SATU_UNSUPPORTED, "this model runs its samples one at a time, in batches of at most %lld",
                     (long long)most_copies * group);
  satu_allow_nodes(module, (uint64_t)u.copies * (uint64_t)(graph->node_count + 4));
  training->unrolled = true;
  const satu_status status = unroll_graph(&u);
  satu_region_free(&u.builder.work);
  return status;
}
