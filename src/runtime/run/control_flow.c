// IF, STABLEHLO_CASE and WHILE. A called graph reads its inputs where they lie; only its outputs are copied.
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

static satu_status flow_choose(const satu_node *node, const satu_tensor *choice, int count, int *index,
                               satu_error *err) {
  if (node->op->id == SATU_OP_IF) {
    bool holds;
    SATU_TRY(flow_test(choice, &holds, err));
    *index = !holds;
    return SATU_OK;
  }
  if (choice->operand.type != SATU_INT32 || satu_elements(&choice->operand) != 1)
    return satu_fail(err, SATU_BAD_DATA, "its index is %s %s, not one int32", satu_type_name(choice->operand.type),
                     satu_shape_text(&choice->operand).text);
  *index = satu_read_i32(choice->data, 0);
  if (*index < 0 || *index >= count) *index = count - 1;
  return SATU_OK;
}

static satu_status flow_branch(satu_plan *plan, const satu_node *node, const satu_call_options *call, satu_error *err) {
  int chosen;
  satu_plan *branch;
  SATU_TRY(satu_control_check(plan->session->control, true, err));
  SATU_TRY(flow_choose(node, plan->tensors[node->in[0]], call->graph_count, &chosen, err));
  SATU_TRY(satu_session_callee(plan->session, call->graphs[chosen], &branch, err));
  for (int i = 1; i < node->in_count; i++) SATU_TRY(flow_lend(branch, i - 1, plan->tensors[node->in[i]], err));
  SATU_TRY(satu_plan_run(branch, err));
  for (int i = 0; i < node->out_count; i++) {
    const satu_tensor *result = flow_output(branch, i);
    SATU_TRY(satu_tensor_assign(plan->tensors[node->out[i]], &result->operand, result->data, err));
  }
  return SATU_OK;
}

typedef struct {
  satu_plan *plan, *condition, *body;
  const satu_node *node;
  satu_tensor *spares;
  size_t turns;
  bool prefills; // Lists without elements start as zeros, in their first spare.
} flow_loop;

static bool flow_passes_through(const flow_loop *loop, int i) {
  const satu_graph *body = loop->body->graph;
  return body->inputs[i].value == body->outputs[i].value && !body->values[body->inputs[i].value].updated;
}

static bool flow_is_bare_list(const flow_loop *loop, int i) {
  return loop->plan->graph->values[loop->node->out[i]].list && !flow_passes_through(loop, i) &&
         satu_elements(&loop->plan->tensors[loop->node->in[i]]->operand) == 0;
}

// Whether the body does nothing with a variable but store a part into it. It then stays in the body's output, where
// each turn writes only that part. A condition that calls graphs might run the same body.
static bool flow_accumulates(const flow_loop *loop, int i) {
  const satu_graph *body = loop->body->graph;
  const int in = body->inputs[i].value, out = body->outputs[i].value;
  const satu_node *store = satu_graph_sole_reader(body, in, SATU_OP_LIST_SET);
  if (!store) store = satu_graph_sole_reader(body, in, SATU_OP_DYNAMIC_UPDATE_SLICE);
  if (!store || store->in[0] != in || store->out[0] != out || !satu_value_steady(&body->values[out])) return false;
  const satu_schedule *test = loop->condition->schedule;
  const size_t elements = satu_elements(&flow_output(loop->body, i)->operand);
  // No other input of the store may be as large, since that could be computed in the same place.
  return test->segment_count == 1 && !test->segments[0].hosted && elements > SATU_MAX_RANK &&
         !satu_same_shape(&loop->body->tensors[store->in[store->op->id == SATU_OP_LIST_SET ? 2 : 1]]->operand,
                          &flow_output(loop->body, i)->operand);
}

// Other variables alternate between two spares, since one output of the body may be another variable's old value.
static satu_tensor *flow_variable(const flow_loop *loop, int i, size_t turns) {
  if (turns == 0 && loop->prefills && flow_is_bare_list(loop, i)) return &loop->spares[2 * (size_t)i];
  if (turns == 0 || flow_passes_through(loop, i)) return loop->plan->tensors[loop->node->in[i]];
  return flow_accumulates(loop, i) ? flow_output(loop->body, i) : &loop->spares[2 * (size_t)i + turns % 2];
}

static satu_status flow_lend_variables(const flow_loop *loop, satu_plan *callee, satu_error *err) {
  for (int i = 0; i < loop->node->in_count; i++)
    SATU_TRY(flow_lend(callee, i, flow_variable(loop, i, loop->turns), err));
  return SATU_OK;
}

// A list gets its shape from its first item, so the body would be planned twice in every run. Bare lists start as
// zeros of the shape that the body last gave them instead, if it can still be planned so.
static void flow_prefill_lists(flow_loop *loop) {
  bool any = false;
  for (int i = 0; i < loop->node->in_count; i++) {
    if (!flow_is_bare_list(loop, i)) continue;
    const satu_tensor *filled = flow_output(loop->body, i), *bare = loop->plan->tensors[loop->node->in[i]];
    satu_tensor *zeros = &loop->spares[2 * (size_t)i];
    zeros->operand.type = bare->operand.type;
    zeros->budget = loop->plan->session->budget;
    any = filled->shaped && filled->operand.dim[0] == bare->operand.dim[0] &&
          satu_tensor_clear(zeros, &filled->operand, NULL) == SATU_OK;
    if (!any) return;
  }
  loop->prefills = any;
  if (any && (flow_lend_variables(loop, loop->body, NULL) != SATU_OK || satu_plan_prepare(loop->body, NULL) != SATU_OK))
    loop->prefills = false;
  for (int i = 0; i < loop->node->in_count && loop->prefills; i++)
    loop->prefills = !flow_is_bare_list(loop, i) || flow_output(loop->body, i)->shaped;
}

static satu_status flow_while(satu_plan *plan, const satu_node *node, const satu_call_options *call,
                              satu_tensor *spares, satu_error *err) {
  flow_loop loop = {.plan = plan, .node = node, .spares = spares};
  SATU_TRY(satu_session_callee(plan->session, call->graphs[0], &loop.condition, err));
  SATU_TRY(satu_session_callee(plan->session, call->graphs[1], &loop.body, err));
  flow_prefill_lists(&loop);
  for (;; loop.turns++) {
    bool holds;
    SATU_TRY(satu_control_check(plan->session->control, true, err));
    SATU_TRY(flow_lend_variables(&loop, loop.condition, err));
    SATU_TRY(satu_plan_run(loop.condition, err));
    SATU_TRY(flow_test(flow_output(loop.condition, 0), &holds, err));
    if (!holds) break;
    SATU_TRY(flow_lend_variables(&loop, loop.body, err));
    SATU_TRY(satu_plan_run(loop.body, err));
    for (int i = 0; i < node->in_count; i++) {
      if (flow_passes_through(&loop, i) || flow_accumulates(&loop, i)) continue;
      const satu_tensor *result = flow_output(loop.body, i);
      satu_tensor *next = flow_variable(&loop, i, loop.turns + 1);
      next->operand.type = result->operand.type;
      next->budget = plan->session->budget;
      SATU_TRY(satu_tensor_assign(next, &result->operand, result->data, err));
    }
  }
  loop.prefills = false; // After no turn at all, a list is as bare as it came.
  for (int i = 0; i < node->out_count; i++) {
    const satu_tensor *result = flow_variable(&loop, i, loop.turns);
    if (plan->graph->values[node->out[i]].readers > 0)
      SATU_TRY(satu_tensor_assign(plan->tensors[node->out[i]], &result->operand, result->data, err));
  }
  return SATU_OK;
}

satu_status satu_run_control_flow(satu_plan *plan, const satu_node *node, satu_segment_plan *segment, satu_error *err) {
  const satu_call_options *call = SATU_NODE_OPTIONS(node, satu_call_options);
  if (satu_op_branches(node->op)) return flow_branch(plan, node, call, err);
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
  const bool branches = satu_op_branches(node->op);
  const satu_plan *last = flow_foresee(plan, node, call->graphs[call->graph_count - 1], branches);
  for (int side = 0; last && side + 1 < call->graph_count; side++) {
    const satu_plan *other = branches ? flow_foresee(plan, node, call->graphs[side], 1) : last;
    for (int i = 0; other && i < node->out_count; i++) {
      const satu_tensor *alike = branches ? flow_output(other, i) : plan->tensors[node->in[i]];
      if (!satu_same_shape(&flow_output(last, i)->operand, &alike->operand)) return false;
    }
    if (!other) return false;
  }
  if (!last) return false;
  for (int i = 0; i < node->out_count; i++)
    if (plan->graph->values[node->out[i]].readers > 0 &&
        satu_tensor_reshape(plan->tensors[node->out[i]], &flow_output(last, i)->operand, NULL) != SATU_OK)
      return false;
  return true;
}
