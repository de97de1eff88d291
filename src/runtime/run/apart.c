// Shows that a graph gives a whole batch what it would give each sample. It is inferred for one sample and for the
// batch side by side: the samples must stay apart, and each must keep the shapes that it has alone.
#include "graph/samples.h"
#include "graph/view.h"
#include "graph/work.h"
#include "ops/nn/norm.h"
#include "runtime/run/session.h"

typedef enum { APART_SO_FAR, APART_NOT_SHOWN, APART_IS_TIME } apart_verdict;

typedef struct {
  const satu_plan *plan;
  size_t count;
  satu_operand *one, *all; // Per value: its shape for a sample, and for the batch.
  size_t *strides;
  satu_region views;
  apart_verdict verdict;
} apart_walk;

static const satu_operand *apart_operand(const void *shapes, int value) {
  return &((const satu_operand *)shapes)[value];
}

// Whether the node can be inferred without a run, and learns nothing of the batch's size.
static bool apart_can_follow(const apart_walk *w, const satu_node *node) {
  const satu_graph *graph = w->plan->graph;
  if ((node->op->flags & SATU_HOSTED) || node->op->id == SATU_OP_REGISTERED) return false;
  if (node->op->id == SATU_OP_FUSED_BATCH_NORM_V3 && SATU_NODE_OPTIONS(node, satu_channel_norm_options)->training)
    return false;
  for (int i = 0; i < node->in_count; i++) {
    const int value = node->in[i];
    if (value == SATU_NONE || satu_value_constant(&graph->values[value])) continue;
    if (satu_node_needs_value(graph, node, i)) return false;
    if ((node->op->flags & SATU_SHAPE_ONLY) && w->strides[value] != SATU_SAMPLES_SHARED) return false;
  }
  return true;
}

static satu_status apart_infer(apart_walk *w, const satu_node *node, satu_operand *shapes, satu_op_view *view,
                               satu_error *err) {
  SATU_TRY(satu_node_view(node, apart_operand, shapes, &w->views, view, err));
  SATU_TRY(satu_admit_planning(w->plan->session, satu_inference_work(w->plan->graph, node, view), err));
  if (satu_op_infer(view, NULL) != SATU_OK) w->verdict = APART_NOT_SHOWN;
  for (int i = 0; i < node->out_count; i++) satu_copy_shape(&shapes[node->out[i]], &view->out[i]);
  return SATU_OK;
}

// A recurrent operator that takes more along its first axis with the same cells has been given more steps of time.
static bool apart_is_time(const apart_walk *w, const satu_node *node) {
  if (!node->op->updated_inputs || node->in_count == 0 || node->in[0] == SATU_NONE) return false;
  const satu_operand *x = &w->all[node->in[0]];
  bool cells = false;
  for (int i = 1; i < node->in_count; i++)
    cells |= node->in[i] != SATU_NONE && w->plan->graph->values[node->in[i]].slot != SATU_NONE;
  return cells && x->rank == 3 && satu_sample_axis(x, w->strides[node->in[0]], w->count) == 0;
}

static bool apart_keeps_shape(const apart_walk *w, int value) {
  satu_operand expected = w->all[value];
  const int axis = satu_sample_axis(&expected, w->strides[value], w->count);
  if (axis != SATU_NONE) expected.dim[axis] /= (int64_t)w->count;
  return (axis != SATU_NONE || w->strides[value] == SATU_SAMPLES_SHARED) && satu_same_shape(&expected, &w->one[value]);
}

static satu_status apart_visit(apart_walk *w, const satu_node *node, satu_error *err) {
  satu_op_view view;
  satu_region_reset(&w->views);
  if (!apart_can_follow(w, node)) w->verdict = APART_NOT_SHOWN;
  if (w->verdict == APART_SO_FAR) SATU_TRY(apart_infer(w, node, w->one, &view, err));
  if (w->verdict == APART_SO_FAR) SATU_TRY(apart_infer(w, node, w->all, &view, err));
  if (w->verdict != APART_SO_FAR) return SATU_OK;
  if (!satu_node_is_pure(node)) {
    w->verdict = apart_is_time(w, node) ? APART_IS_TIME : APART_NOT_SHOWN;
    return SATU_OK;
  }
  bool apart = satu_trace_samples(node, &view, w->count, w->strides, NULL) == SATU_OK;
  for (int i = 0; i < node->out_count && apart; i++) apart = apart_keeps_shape(w, node->out[i]);
  if (!apart) w->verdict = APART_NOT_SHOWN;
  return SATU_OK;
}

static satu_status apart_walk_graph(apart_walk *w, satu_error *err) {
  const satu_graph *graph = w->plan->graph;
  for (int i = 0; i < graph->value_count; i++) w->one[i] = w->all[i] = graph->values[i].operand;
  for (int i = 0; i < graph->input_count; i++) {
    const int value = graph->inputs[i].value;
    w->one[value] = w->all[value] = w->plan->tensors[value]->operand;
    if (!satu_input_is_batched(w->plan, i)) continue;
    w->one[value].dim[0] = 1;
    w->strides[value] = satu_elements(&w->one[value]);
  }
  for (int i = 0; i < graph->node_count && w->verdict == APART_SO_FAR; i++)
    SATU_TRY(apart_visit(w, &graph->nodes[i], err));
  for (int i = 0; i < graph->output_count && w->verdict == APART_SO_FAR; i++) {
    const int value = graph->outputs[i].value;
    const satu_operand *x = &w->all[value];
    if (x->rank == 0 || (size_t)x->dim[0] != w->count || w->strides[value] != satu_elements(&w->one[value]))
      w->verdict = APART_NOT_SHOWN;
  }
  return SATU_OK;
}

satu_status satu_takes_batch_whole(const satu_plan *plan, size_t count, bool *whole, satu_error *err) {
  *whole = false;
  if (plan->graph->strict) return SATU_OK;
  const size_t values = (size_t)plan->graph->value_count;
  satu_region work = {0};
  apart_walk w = {.plan = plan,
                  .count = count,
                  .one = SATU_TAKE(&work, satu_operand, values),
                  .all = SATU_TAKE(&work, satu_operand, values),
                  .strides = SATU_TAKE(&work, size_t, values)};
  const satu_status status = w.one && w.all && w.strides ? apart_walk_graph(&w, err) : satu_no_memory(err);
  *whole = w.verdict != APART_NOT_SHOWN;
  satu_region_free(&w.views);
  satu_region_free(&work);
  return status;
}
