// IF and WHILE. A called graph reads its inputs where they lie; only its outputs are copied.
#include "ops/control/control.h"
#include "runtime/run/session.h"

static satu_tensor *flow_input(const satu_plan *callee, int i) {
  return callee->tensors[callee->graph->inputs[i].value];
}
static satu_tensor *flow_output(const satu_plan *callee, int i) {
  return callee->tensors[callee->graph->outputs[i].value];
}

// An input that the callee updates in place gets a copy, since the original may be a constant.
static satu_status flow_lend(const satu_plan *callee, int i, const satu_tensor *from, satu_error *err) {
  satu_tensor *input = flow_input(callee, i);
  if (callee->graph->values[callee->graph->inputs[i].value].updated)
    return satu_tensor_assign(input, &from->operand, from->data, err);
  satu_copy_shape(&input->operand, &from->operand);
  input->data = from->data;
  input->shaped = true;
  return SATU_OK;
}

static satu_status flow_test(const satu_tensor *condition, bool *holds, satu_error *err) {
  if (condition->operand.type != SATU_BOOL || satu_elements(&condition->operand) != 1)
    return satu_fail(err, SATU_BAD_DATA, "its condition is %s %s, not one bool",
                     satu_type_name(condition->operand.type), satu_shape_text(&condition->operand).text);
  *holds = *(const uint8_t *)condition->data != 0;
  return SATU_OK;
}

static satu_status flow_if(satu_plan *plan, const satu_node *node, const satu_call_options *call, satu_error *err) {
  bool holds;
  satu_plan *branch;
  SATU_TRY(satu_control_check(plan->session->control, true, err));
  SATU_TRY(flow_test(plan->tensors[node->in[0]], &holds, err));
  SATU_TRY(satu_session_callee(plan->session, call->graphs[holds ? 0 : 1], &branch, err));
  for (int i = 1; i < node->in_count; i++) SATU_TRY(flow_lend(branch, i - 1, plan->tensors[node->in[i]], err));
  SATU_TRY(satu_plan_run(branch, err));
  for (int i = 0; i < node->out_count; i++) {
    const satu_tensor *result = flow_output(branch, i);
    SATU_TRY(satu_tensor_assign(plan->tensors[node->out[i]], &result->operand, result->data, err));
  }
  return SATU_OK;
}

typedef struct {
  const satu_plan *plan, *body;
  const satu_node *node;
  satu_tensor *spares;
  size_t turns;
} flow_loop;

static bool flow_passes_through(const flow_loop *loop, int i) {
  const satu_graph *body = loop->body->graph;
  return body->inputs[i].value == body->outputs[i].value && !body->values[body->inputs[i].value].updated;
}

// Variables alternate between two spares, since one output of the body may be another variable's old value.
static satu_tensor *flow_variable(const flow_loop *loop, int i, size_t turns) {
  if (turns == 0 || flow_passes_through(loop, i)) return loop->plan->tensors[loop->node->in[i]];
  return &loop->spares[2 * (size_t)i + turns % 2];
}

static satu_status flow_call_with_variables(const flow_loop *loop, satu_plan *callee, satu_error *err) {
  for (int i = 0; i < loop->node->in_count; i++)
    SATU_TRY(flow_lend(callee, i, flow_variable(loop, i, loop->turns), err));
  return satu_plan_run(callee, err);
}

static satu_status flow_while(satu_plan *plan, const satu_node *node, const satu_call_options *call,
                              satu_tensor *spares, satu_error *err) {
  satu_plan *condition, *body;
  SATU_TRY(satu_session_callee(plan->session, call->graphs[0], &condition, err));
  SATU_TRY(satu_session_callee(plan->session, call->graphs[1], &body, err));
  flow_loop loop = {.plan = plan, .body = body, .node = node, .spares = spares, .turns = 0};
  for (;; loop.turns++) {
    bool holds;
    SATU_TRY(satu_control_check(plan->session->control, true, err));
    SATU_TRY(flow_call_with_variables(&loop, condition, err));
    SATU_TRY(flow_test(flow_output(condition, 0), &holds, err));
    if (!holds) break;
    SATU_TRY(flow_call_with_variables(&loop, body, err));
    for (int i = 0; i < node->in_count; i++) {
      if (flow_passes_through(&loop, i)) continue;
      const satu_tensor *result = flow_output(body, i);
      satu_tensor *next = flow_variable(&loop, i, loop.turns + 1);
      next->operand.type = result->operand.type;
      next->budget = plan->session->budget;
      SATU_TRY(satu_tensor_assign(next, &result->operand, result->data, err));
    }
  }
  for (int i = 0; i < node->out_count; i++) {
    const satu_tensor *result = flow_variable(&loop, i, loop.turns);
    if (plan->graph->values[node->out[i]].readers > 0)
      SATU_TRY(satu_tensor_assign(plan->tensors[node->out[i]], &result->operand, result->data, err));
  }
  return SATU_OK;
}

satu_status satu_run_control_flow(satu_plan *plan, const satu_node *node, satu_segment_plan *segment, satu_error *err) {
  const satu_call_options *call = SATU_NODE_OPTIONS(node, satu_call_options);
  if (node->op->id == SATU_OP_IF) return flow_if(plan, node, call, err);
  if (!segment->spares) segment->spares = SATU_TAKE(&segment->region, satu_tensor, 2 * (size_t)node->in_count);
  return segment->spares ? flow_while(plan, node, call, segment->spares, err) : satu_no_memory(err);
}

// Plans a called graph for the node's inputs from `first` on. NULL if that does not tell all its outputs' sizes.
static const satu_plan *flow_foresee(satu_plan *plan, const satu_node *node, int graph, int first) {
  satu_plan *callee;
  if (satu_session_callee(plan->session, graph, &callee, NULL) != SATU_OK) return NULL;
  for (int i = first; i < node->in_count; i++) {
    const satu_tensor *input = plan->tensors[node->in[i]];
    if (!input->shaped || flow_lend(callee, i - first, input, NULL) != SATU_OK) return NULL;
  }
  if (satu_plan_prepare(callee, NULL) != SATU_OK) return NULL;
  for (int i = 0; i < node->out_count; i++)
    if (!flow_output(callee, i)->shaped || flow_output(callee, i)->operand.type == SATU_STRING) return NULL;
  return callee;
}

bool satu_predict_control_flow(satu_plan *plan, const satu_node *node) {
  // One level only: nested branches that share their graphs would take exponential time.
  if (plan == plan->session->callee_plans[plan->graph - plan->session->model->module.graphs]) return false;
  const satu_call_options *call = SATU_NODE_OPTIONS(node, satu_call_options);
  const bool is_if = node->op->id == SATU_OP_IF;
  const satu_plan *last = flow_foresee(plan, node, call->graphs[1], is_if);
  const satu_plan *first = last && is_if ? flow_foresee(plan, node, call->graphs[0], 1) : last;
  if (!first) return false;
  for (int i = 0; i < node->out_count; i++) {
    const satu_operand *shape = &flow_output(last, i)->operand;
    const satu_tensor *other = is_if ? flow_output(first, i) : plan->tensors[node->in[i]];
    if (!satu_same_shape(shape, &other->operand)) return false;
    if (plan->graph->values[node->out[i]].readers > 0 &&
        satu_tensor_reshape(plan->tensors[node->out[i]], shape, NULL) != SATU_OK)
      return false;
  }
  return true;
}
