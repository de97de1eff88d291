// Gives the forward graph its batch. The graph is inferred for the file's batch and again for the new one, with the
// sizes that operators have baked in replaced. That stands only if it is shown to keep the samples apart (samples.h)
// and to leave each with the shapes that it had. Otherwise the samples run one at a time (unroll.c).
// A file for a batch of 1 first gets a second attempt, in which it is read as time-major (time_major.h).
#include "graph/samples.h"
#include "graph/view.h"
#include "train/time_major.h"
#include "train/trainer.h"

typedef struct {
  satu_module *module;
  satu_graph *graph;
  satu_region work;
  satu_operand *shapes;       // Per value, with data where it follows from shapes.
  const satu_operand *before; // The same for the file's batch, or NULL.
  size_t *strides;            // Per value: of its samples.
  int64_t old_batch, batch;
  int64_t traced_batch; // With which this run finds the strides, or 0. A batch of 1 shows nothing.
  bool open;            // The file says that any batch will do, and nothing so far belies it.
  bool guessed;         // Some shape so far depends on data, and was taken from the file.
  bool time_major;      // This is the second attempt.
  bool irregular;       // Something has changed with the batch that should not have.
} batch_pass;

static const satu_operand *batch_operand(const void *pass, int value) {
  return &((const batch_pass *)pass)->shapes[value];
}

static int batch_axis(const batch_pass *p, int value) {
  const satu_operand *now = &p->shapes[value], *then = &p->before[value];
  for (int i = 0; i < now->rank && now->rank == then->rank; i++)
    if (now->dim[i] != then->dim[i]) return i;
  return SATU_NONE;
}

// Gives the node a list of its own as that input. `shapes` has room for one such value per node.
static satu_status batch_set_list(batch_pass *p, satu_node *node, int input, const int64_t *list, int count,
                                  satu_error *err) {
  int32_t *data = SATU_TAKE(&p->module->region, int32_t, (size_t)count);
  if (!data) return satu_no_memory(err);
  for (int i = 0; i < count; i++) data[i] = (int32_t)satu_clamp(list[i], INT32_MIN, INT32_MAX);
  const satu_operand operand = {.type = SATU_INT32, .rank = 1, .dim = {count}, .data = data};
  node->in = satu_region_copy(&p->module->region, node->in, (size_t)node->in_count * sizeof *node->in); // For undoing.
  if (!node->in) return satu_no_memory(err);
  SATU_TRY(satu_graph_add_value(p->module, p->graph, &operand, &node->in[input], err));
  p->shapes[node->in[input]] = operand;
  return SATU_OK;
}

// Whether the shape is the value's old one, but for the number of samples.
static bool batch_keeps_shape(const batch_pass *p, int value, const satu_operand *now, size_t stride) {
  satu_operand expected = p->before[value];
  const int axis = p->batch > 1 ? satu_sample_axis(now, stride, (size_t)p->batch)
                                : satu_sample_axis(&expected, stride, (size_t)p->old_batch);
  if (axis != SATU_NONE) expected.dim[axis] = expected.dim[axis] / p->old_batch * p->batch;
  return satu_same_shape(&expected, now) && (axis != SATU_NONE || stride == SATU_SAMPLES_SHARED);
}

static satu_status batch_become_transpose(batch_pass *p, satu_node *node, satu_error *err) {
  int64_t order[SATU_MAX_RANK];
  for (int i = 0; i < SATU_MAX_RANK; i++) order[i] = i < 2 ? 1 - i : i;
  SATU_TRY(batch_set_list(p, node, 1, order, p->before[node->in[0]].rank, err));
  satu_node_become(node, SATU_OP_TRANSPOSE, node->in[0], node->in[1]);
  return SATU_OK;
}

// With a batch of 1 the samples' place can lie between two axes, and either could grow. An axis that is the batch and
// nothing else is the best. Next comes the inner of the two, as in [time, batch * heads, depth], unless it is the last.
static satu_status batch_refit_reshape(batch_pass *p, satu_node *node, satu_error *err) {
  satu_operand out = p->before[node->out[0]];
  const size_t stride = p->strides[node->in[0]], round = stride * (size_t)p->old_batch;
  int axis = SATU_NONE;
  for (int i = 0; i < out.rank && satu_samples_apart(stride); i++) {
    const size_t inner = satu_dims_product(&out, i + 1, out.rank);
    if (inner == 0 || stride % inner != 0 || inner * (size_t)out.dim[i] % round != 0) continue;
    const bool exact = out.dim[i] == p->old_batch;
    if (axis == SATU_NONE || exact || i < out.rank - 1) axis = i;
    if (exact) break;
  }
  if (p->time_major && batch_axis(p, node->in[0]) == 0 && satu_adds_time_axis(&p->before[node->in[0]], &out)) axis = 1;
  if (axis == SATU_NONE) return satu_fail(err, SATU_UNSUPPORTED, "it leaves no axis for the batch");
  out.dim[axis] = out.dim[axis] / p->old_batch * p->batch;
  return batch_set_list(p, node, 1, out.dim, out.rank, err);
}

// The input lists the sizes of a SLICE, the ends of a STRIDED_SLICE, or the shape of a BROADCAST_TO.
static satu_status batch_refit_list(batch_pass *p, satu_node *node, int input, int axis, satu_error *err) {
  const satu_operand *given = &p->shapes[node->in[input]], *x = &p->shapes[node->in[0]];
  const int count = (int)satu_min_size(satu_elements(given), SATU_MAX_RANK + 1);
  const int at = input == 1 ? axis + count - x->rank : axis;
  const int64_t old_size = p->before[node->in[0]].dim[axis];
  if (at < 0 || at >= count || count > SATU_MAX_RANK || satu_integer_at(given, (size_t)at) != old_size) return SATU_OK;
  int64_t list[SATU_MAX_RANK];
  for (int i = 0; i < count; i++) list[i] = i == at ? x->dim[axis] : satu_integer_at(given, (size_t)i);
  return batch_set_list(p, node, input, list, count, err);
}

static satu_status batch_infer(batch_pass *p, const satu_node *node, satu_op_view *view, satu_error *err) {
  SATU_TRY(satu_node_view(node, batch_operand, p, &p->work, view, err));
  return satu_op_infer(view, err);
}

static bool batch_was_constant(const batch_pass *p, int value) {
  return value == SATU_NONE ||
         (satu_value_constant(&p->graph->values[value]) && p->graph->values[value].producer == SATU_NONE);
}

static satu_status batch_refit_output_shape(batch_pass *p, satu_node *node, satu_error *err) {
  satu_operand out = p->before[node->out[0]];
  out.dim[0] = p->shapes[node->in[2]].dim[0];
  return batch_set_list(p, node, 0, out.dim, out.rank, err);
}

static satu_status batch_refit(batch_pass *p, satu_node *node, satu_error *err) {
  const satu_op_id id = node->op->id;
  if (id == SATU_OP_TRANSPOSE_CONV) return batch_refit_output_shape(p, node, err);
  const bool slices = id == SATU_OP_SLICE || id == SATU_OP_STRIDED_SLICE;
  const bool shapes = id == SATU_OP_RESHAPE || id == SATU_OP_BROADCAST_TO || id == SATU_OP_CUSTOM_BROADCAST_TO;
  const int input = slices ? 2 : 1;
  if ((!slices && !shapes) || !batch_was_constant(p, node->in[input])) return SATU_OK;
  const int axis = batch_axis(p, node->in[0]);
  satu_op_view view;
  if (axis == SATU_NONE) return SATU_OK;
  if (p->time_major && id == SATU_OP_RESHAPE &&
      satu_swaps_with_time(&p->before[node->in[0]], axis, &p->before[node->out[0]]))
    return batch_become_transpose(p, node, err);
  const size_t stride = p->strides[node->in[0]];
  const bool infers = batch_infer(p, node, &view, NULL) == SATU_OK;
  if (infers &&
      (id != SATU_OP_RESHAPE ? p->open
                             : !satu_samples_apart(stride) || batch_keeps_shape(p, node->out[0], &view.out[0], stride)))
    return SATU_OK;
  p->open = false;
  return id == SATU_OP_RESHAPE ? batch_refit_reshape(p, node, err) : batch_refit_list(p, node, input, axis, err);
}

// What follows from shapes alone becomes a constant.
static satu_status batch_evaluate(batch_pass *p, satu_node *node, satu_op_view *view, satu_error *err) {
  enum { MOST_BYTES = 64 << 10 };
  if (!satu_node_is_pure(node) || node->out_count != 1 || satu_bytes(&view->out[0]) > MOST_BYTES) return SATU_OK;
  for (int i = 0; i < view->in_count && !(node->op->flags & SATU_SHAPE_ONLY); i++)
    if (satu_present(&view->in[i]) && !view->in[i].data) return SATU_OK;
  if (p->graph->values[node->out[0]].updated) return SATU_OK;
  void *data = satu_region_take(&p->module->region, satu_bytes(&view->out[0]), 1);
  if (!data) return satu_no_memory(err);
  SATU_TRY(satu_view_evaluate(view, &data, err));
  p->shapes[node->out[0]].data = data;
  node->dead = !p->guessed;
  return SATU_OK;
}

static void batch_grow(const batch_pass *p, satu_operand *x) {
  if (p->before && x->rank > 0 && x->dim[0] == p->old_batch) x->dim[0] = p->batch;
}

// A value that follows from shapes may change with the batch, so long as it only decides other shapes.
static bool batch_reads_its_size(const batch_pass *p, const satu_node *node) {
  for (int i = 0; i < node->in_count; i++) {
    if (batch_was_constant(p, node->in[i]) || satu_node_needs_value(p->graph, node, i)) continue;
    const satu_operand *now = &p->shapes[node->in[i]], *then = &p->before[node->in[i]];
    if (now->data &&
        (!then->data || !satu_same_shape(now, then) || memcmp(now->data, then->data, satu_bytes(now)) != 0))
      return true;
  }
  return false;
}

static void batch_compare(batch_pass *p, const satu_node *node) {
  if (node->out_count == 1 && p->shapes[node->out[0]].data) return;
  p->irregular |= batch_reads_its_size(p, node);
  for (int i = 0; i < node->out_count; i++) {
    const int value = node->out[i];
    p->irregular |=
        p->graph->values[value].readers > 0 && !batch_keeps_shape(p, value, &p->shapes[value], p->strides[value]);
  }
}

// The shapes are the file's. A variable is the same for all samples, since none is ever assigned.
static void batch_guess(batch_pass *p, const satu_node *node) {
  const bool shared = node->op->id == SATU_OP_READ_VARIABLE;
  p->guessed = true;
  for (int i = 0; i < node->out_count && !shared; i++) {
    batch_grow(p, &p->shapes[node->out[i]]);
    p->strides[node->out[i]] = SATU_SAMPLES_MIXED;
  }
}

static satu_status batch_visit(batch_pass *p, satu_node *node, satu_error *err) {
  bool known = !(node->op->flags & SATU_HOSTED) && node->op->id != SATU_OP_REGISTERED;
  for (int i = 0; i < node->in_count && known; i++)
    known = !satu_node_needs_value(p->graph, node, i) || p->shapes[node->in[i]].data;
  node->dead = false;
  if (!known) {
    batch_guess(p, node);
    return SATU_OK;
  }
  if (p->before) SATU_TRY(batch_refit(p, node, err));
  satu_op_view view;
  SATU_TRY(batch_infer(p, node, &view, err));
  for (int i = 0; i < node->out_count; i++) satu_copy_shape(&p->shapes[node->out[i]], &view.out[i]);
  if (p->traced_batch) SATU_TRY(satu_trace_samples(node, &view, (size_t)p->traced_batch, p->strides, err));
  SATU_TRY(batch_evaluate(p, node, &view, err));
  if (p->before) batch_compare(p, node);
  return SATU_OK;
}

// A recurrent cell has a row for each sample.
static bool batch_is_cell(const batch_pass *p, const satu_value *value) {
  return value->variable && value->slot != SATU_NONE && !p->module->slots[value->slot].initial.data;
}

// Infers every shape. The graph changes only in the nodes: their lists, and which are marked dead.
static satu_status batch_run(batch_pass *p, int64_t traced_batch, satu_error *err) {
  satu_graph *graph = p->graph;
  const size_t room = (size_t)graph->value_count + (size_t)graph->node_count;
  p->guessed = false;
  p->traced_batch = traced_batch > 1 ? traced_batch : 0;
  p->shapes = SATU_TAKE(&p->module->region, satu_operand, room);
  if (p->traced_batch || !p->strides) p->strides = SATU_TAKE(&p->module->region, size_t, room);
  if (!p->shapes || !p->strides) return satu_no_memory(err);
  for (int i = 0; i < graph->value_count; i++) {
    const satu_value *value = &graph->values[i];
    satu_operand *x = &p->shapes[i];
    *x = value->operand;
    if (!value->input && !batch_is_cell(p, value)) continue;
    batch_grow(p, x);
    if (p->traced_batch)
      p->strides[i] = x->rank > 0 && x->dim[0] == traced_batch ? satu_dims_product(x, 1, x->rank) : SATU_SAMPLES_MIXED;
  }
  for (satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    satu_region_reset(&p->work);
    const satu_status status = batch_visit(p, node, err);
    if (status != SATU_OK) return satu_node_wrap(node, status, err);
  }
  return SATU_OK;
}

static void batch_commit(const batch_pass *p) {
  satu_graph *graph = p->graph;
  for (int i = 0; i < graph->value_count; i++) {
    satu_value *value = &graph->values[i];
    satu_copy_shape(&value->operand, &p->shapes[i]);
    value->open_dims = 0;
    if (batch_is_cell(p, value)) satu_copy_shape(&p->module->slots[value->slot].initial, &p->shapes[i]);
  }
  for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
    if (node->dead) graph->values[node->out[0]].operand.data = p->shapes[node->out[0]].data;
  satu_graph_tidy(graph);
}

// Whether the value's first axis is the batch, and has the samples apart.
static bool batch_comes_first(const batch_pass *p, int value, bool shown) {
  const satu_operand *x = &p->shapes[value];
  return x->rank > 0 && x->dim[0] == p->batch && (!shown || p->strides[value] == satu_dims_product(x, 1, x->rank));
}

static satu_status batch_check_ports(batch_pass *p, satu_error *err) {
  const satu_graph *graph = p->graph;
  for (int i = 0; i < graph->input_count; i++) {
    const satu_value *value = &graph->values[graph->inputs[i].value];
    satu_operand grown = value->operand;
    if (i == 0) p->old_batch = grown.dim[0];
    if (grown.rank == 0 || grown.dim[0] != p->old_batch || satu_elements(&grown) == 0 ||
        !(SATU_SET(grown.type) & SATU_PLAIN))
      return satu_fail(err, SATU_UNSUPPORTED, "input %d is %s %s, but training needs numbers with the batch first", i,
                       satu_type_name(grown.type), satu_shape_text(&grown).text);
    grown.dim[0] = p->batch;
    SATU_TRY(satu_set_shape(&grown, grown.rank, grown.dim, err));
    p->open &= value->open_dims & 1;
  }
  for (int i = 0; i < graph->output_count; i++) {
    const satu_value *value = &graph->values[graph->outputs[i].value];
    if (value->operand.type == SATU_FLOAT32) continue;
    satu_error_set(err, "output %d is %s, but a loss needs float32", i, satu_type_name(value->operand.type));
    if (value->producer == SATU_NONE) return SATU_UNSUPPORTED; // An input or a constant.
    return satu_node_wrap(&graph->nodes[value->producer], SATU_UNSUPPORTED, err);
  }
  if (graph->input_count > 0 && graph->output_count > 0) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "the model has no %s", graph->input_count > 0 ? "outputs" : "inputs");
}

// Only the main graph's recurrent cells can start afresh for each sample.
static satu_status batch_check_state(satu_module *module, satu_error *err) {
  int *order = SATU_TAKE(&module->region, int, (size_t)module->graph_count), count;
  if (!order) return satu_no_memory(err);
  SATU_TRY(satu_module_order_graphs(module, order, &count, err));
  for (int i = 0; i == 0 || order[i - 1] != 0; i++) { // The main graph follows its callees, and then come initializers.
    const satu_graph *graph = &module->graphs[order[i]];
    for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
      bool carries = node->op->id == SATU_OP_ASSIGN_VARIABLE;
      for (int k = 0; k < node->in_count && k < 64 && order[i] != 0; k++)
        carries |= (node->op->updated_inputs & SATU_IN(k)) && node->in[k] != SATU_NONE &&
                   graph->values[node->in[k]].slot != SATU_NONE;
      if (carries)
        return satu_node_wrap(
            node, satu_fail(err, SATU_UNSUPPORTED, "its state would carry over from one sample to the next"), err);
    }
  }
  return SATU_OK;
}

// A file whose batch is open has said what a batch means, even if that mixes samples as a batch norm does.
static bool batch_can_stand(const batch_pass *p) {
  const bool shown = !p->open && (p->batch > 1 || p->old_batch > 1);
  bool stands = !(shown && p->irregular);
  for (int i = 0; i < p->graph->output_count; i++) stands &= batch_comes_first(p, p->graph->outputs[i].value, shown);
  return stands;
}

// Gives the graph the new batch if that can stand. Otherwise it has the file's.
static satu_status batch_attempt(batch_pass *p, bool *stands, satu_error *err) {
  satu_graph *graph = p->graph;
  const size_t node_bytes = (size_t)graph->node_count * sizeof *graph->nodes;
  const satu_node *old_nodes = satu_region_copy(&p->module->region, graph->nodes, node_bytes);
  if (!old_nodes) return satu_no_memory(err);
  SATU_TRY(batch_run(p, p->old_batch, err));
  p->before = p->shapes;
  const satu_status status = batch_run(p, p->batch, err);
  if (status == SATU_NO_MEMORY) return status;
  *stands = status == SATU_OK && batch_can_stand(p);
  if (!*stands) {
    memcpy(graph->nodes, old_nodes, node_bytes);
    *p = (batch_pass){
        .module = p->module, .graph = graph, .work = p->work, .old_batch = p->old_batch, .batch = p->batch};
    SATU_TRY(batch_run(p, 0, err));
    p->strides = NULL;
  }
  batch_commit(p);
  return SATU_OK;
}

static satu_status batch_change(batch_pass *p, satu_training *training, satu_error *err) {
  bool stands;
  SATU_TRY(batch_check_ports(p, err));
  SATU_TRY(batch_check_state(p->module, err));
  SATU_TRY(batch_attempt(p, &stands, err));
  if (!stands && p->old_batch == 1 && p->batch > 1) {
    p->time_major = true;
    SATU_TRY(satu_isolate_time_swaps(p->module, err));
    SATU_TRY(batch_attempt(p, &stands, err));
  }
  return stands ? SATU_OK : satu_unroll_batch(p->module, training, err);
}

satu_status satu_set_batch(satu_module *module, satu_training *training, satu_error *err) {
  batch_pass p = {.module = module, .graph = &module->graphs[0], .batch = training->options.batch_size, .open = true};
  const satu_status status = batch_change(&p, training, err);
  satu_region_free(&p.work);
  return status;
}

satu_status satu_settle_shapes(satu_module *module, satu_training *training, satu_error *err) {
  batch_pass p = {.module = module, .graph = &module->graphs[0], .batch = training->options.batch_size};
  const satu_status status = batch_run(&p, training->unrolled ? 0 : p.batch, err);
  satu_region_free(&p.work);
  SATU_TRY(status);
  batch_commit(&p);
  training->batch_first = SATU_TAKE(&module->region, bool, (size_t)p.graph->value_count);
  if (!training->batch_first) return satu_no_memory(err);
  for (int i = 0; i < p.graph->value_count && !training->unrolled; i++)
    training->batch_first[i] = batch_comes_first(&p, i, p.batch > 1);
  for (int i = 0; i < training->stacked_feature_count; i++) training->batch_first[training->stacked_features[i]] = true;
  return SATU_OK;
}
