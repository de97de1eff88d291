// A segment's nodes for the current shapes: shape inference, parameters, and evaluation of derived values.
#include "graph/constants.h"
#include "graph/view.h"
#include "graph/work.h"
#include "runtime/run/session.h"

static const satu_operand *bind_operand(const void *plan, int value) {
  return &((const satu_plan *)plan)->tensors[value]->operand;
}

// Inference starts from the file's output shapes, and sees the elements only of inputs that the plan depends on.
static satu_status bind_view(satu_plan *plan, const satu_node *node, satu_region *region, satu_op_view *view,
                             satu_error *err) {
  SATU_TRY(satu_node_view(node, bind_operand, plan, region, view, err));
  const bool evaluated = satu_node_is_derived(plan->schedule, node) && !(node->op->flags & SATU_SHAPE_ONLY);
  satu_operand *in = (satu_operand *)view->in;
  for (int i = 0; i < node->in_count; i++) {
    if (node->in[i] == SATU_NONE || satu_value_constant(&plan->graph->values[node->in[i]])) continue;
    in[i].data = evaluated || satu_node_needs_value(plan->graph, node, i) ? plan->tensors[node->in[i]]->data : NULL;
  }
  for (int i = 0; i < node->out_count; i++) satu_copy_shape(&view->out[i], &plan->graph->values[node->out[i]].operand);
  return SATU_OK;
}

static satu_status bind_outputs(satu_plan *plan, const satu_node *node, const satu_op_view *view, satu_error *err) {
  for (int i = 0; i < node->out_count; i++) {
    satu_tensor *tensor = plan->tensors[node->out[i]];
    if (plan->schedule->lasting[node->out[i]])
      SATU_TRY(satu_tensor_reshape(tensor, &view->out[i], err));
    else
      satu_copy_shape(&tensor->operand, &view->out[i]);
  }
  return SATU_OK;
}

static satu_status bind_evaluate(satu_plan *plan, const satu_node *node, satu_op_view *view, satu_error *err) {
  for (int i = 0; i < node->in_count && !(node->op->flags & SATU_SHAPE_ONLY); i++)
    if (node->in[i] != SATU_NONE) SATU_TRY(satu_keep_constant(&plan->graph->values[node->in[i]], err));
  void **outputs = (void **)view->allocate(view->allocator, (size_t)node->out_count * sizeof(void *));
  if (!outputs) return satu_no_memory(err);
  for (int i = 0; i < node->out_count; i++) outputs[i] = plan->tensors[node->out[i]]->data;
  SATU_TRY(satu_admit_planning(plan->session, satu_run_work(view) + (double)satu_bytes(view->out), err));
  return satu_view_evaluate(view, outputs, err);
}

static satu_status bind_operator_state(satu_plan *plan, const satu_node *node, size_t bytes, satu_error *err) {
  if (bytes == 0) return SATU_OK;
  if (node->slot == SATU_NONE) return satu_fail(err, SATU_UNSUPPORTED, "it needs state, but has no side effects");
  satu_tensor *state = &plan->session->state[node->slot];
  if (satu_tensor_bytes(state) == bytes) return SATU_OK;
  if (satu_keeps_history(node) && satu_tensor_bytes(state) > 0) // Other steps may have its address.
    return satu_fail(err, SATU_INVALID_MODEL, "its state is for another number of rows, which cannot change");
  return satu_tensor_clear(state, &(satu_operand){.type = SATU_UINT8, .rank = 1, .dim = {(int64_t)bytes}}, err);
}

// A slice that takes all of an input in the file would drop the rest of a longer one, as of a long recording.
static satu_status bind_expect_whole_input(const satu_graph *graph, const satu_node *node, const satu_op_view *view,
                                           satu_error *err) {
  if (!graph->entry || (node->op->id != SATU_OP_SLICE && node->op->id != SATU_OP_STRIDED_SLICE)) return SATU_OK;
  const satu_value *input = &graph->values[node->in[0]];
  const satu_operand *stated = &input->operand;
  if (!input->input || input->readers > 1 || input->open_dims || satu_elements(stated) < 2 ||
      !satu_same_shape(stated, &graph->values[node->out[0]].operand) || !satu_same_shape(stated, view->out) ||
      satu_elements(view->in) == satu_elements(stated) || (stated->dim[0] == 1 && view->in->dim[0] > 1))
    return SATU_OK;
  return satu_fail(err, SATU_INVALID_ARGUMENT,
                   "it would keep only the first %s of an input of %s; give that in windows",
                   satu_shape_text(stated).text, satu_shape_text(view->in).text);
}

// Sets `needs_step` unless the node is done with already, or has nothing to do.
static satu_status bind_node(satu_plan *plan, satu_bound_node *bound, satu_region *region, bool *needs_step,
                             satu_error *err) {
  const satu_node *node = bound->node;
  satu_op_view *view = &bound->view;
  SATU_TRY(bind_view(plan, node, region, view, err));
  SATU_TRY(satu_admit_planning(plan->session, satu_inference_work(plan->graph, node, view), err));
  SATU_TRY(satu_op_infer(view, err));
  SATU_TRY(bind_expect_whole_input(plan->graph, node, view, err));
  if (view->out_count > 0) SATU_TRY(satu_admit_planning(plan->session, (double)view->out->string_bytes, err));
  SATU_TRY(bind_outputs(plan, node, view, err));
  if (satu_node_is_derived(plan->schedule, node)) return bind_evaluate(plan, node, view, err);
  if (satu_view_is_idle(view)) return SATU_OK;
  *needs_step = true;
  SATU_TRY(node->op->methods->prepare(view, err));
  return bind_operator_state(plan, node, view->state_bytes, err);
}

static bool bind_inputs_resized(const satu_plan *plan) {
  for (int i = 0; i < plan->graph->input_count; i++) {
    const int value = plan->graph->inputs[i].value;
    if (!satu_same_shape(&plan->tensors[value]->operand, &plan->graph->values[value].operand)) return true;
  }
  return false;
}

// Operators report every misfit as an invalid model. Here it is known where the shapes came from.
static satu_status bind_blame(const satu_plan *plan, int index, satu_status status) {
  if (status != SATU_INVALID_MODEL) return status;
  if (index > 0 || plan->schedule->segments[index].data_dependent) return SATU_BAD_DATA;
  if (!bind_inputs_resized(plan)) return status;
  return plan->graph->entry ? SATU_INVALID_ARGUMENT : SATU_BAD_DATA;
}

satu_status satu_bind_segment(satu_plan *plan, int index, satu_error *err) {
  const satu_segment *segment = &plan->schedule->segments[index];
  satu_segment_plan *planned = &plan->segments[index];
  satu_bound_node *nodes = SATU_TAKE(&planned->region, satu_bound_node, (size_t)(segment->end - segment->first));
  if (!nodes) return satu_no_memory(err);
  int count = 0;
  for (int i = segment->first; i < segment->end; i++) {
    bool needs_step = false;
    nodes[count].node = &plan->graph->nodes[i];
    const satu_status status = bind_node(plan, &nodes[count], &planned->region, &needs_step, err);
    if (status != SATU_OK) return satu_node_wrap(&plan->graph->nodes[i], bind_blame(plan, index, status), err);
    count += needs_step;
  }
  planned->nodes = nodes;
  planned->node_count = count;
  return SATU_OK;
}
