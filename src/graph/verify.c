// The structural checks. Types and shapes inside an operator are the business of its `infer`: see survey.c.
#include "graph/graph.h"
#include "ops/check.h"
#include "ops/control/control.h"

static satu_status verify_has_source(const satu_graph *graph, int index, int reader, satu_error *err) {
  const satu_value *value = &graph->values[index];
  if (value->input || value->slot != SATU_NONE || satu_value_constant(value) || value->unsupported) return SATU_OK;
  SATU_REQUIRE(value->producer != SATU_NONE, err, "tensor %d (%.*s) is read, but nothing gives it a value",
               value->source_index, (int)satu_min_size(value->name.size, 200), value->name.data);
  SATU_REQUIRE(value->producer < reader, err, "tensor %d is read before it is made", value->source_index);
  return SATU_OK;
}

static satu_status verify_count(const char *what, int count, int least, int most, satu_error *err) {
  SATU_REQUIRE(count >= least, err, "it has %d %s, but needs at least %d", count, what, least);
  SATU_REQUIRE(count <= most, err, "it has %d %s, but takes at most %d", count, what, most);
  return SATU_OK;
}

static satu_status verify_arity(const satu_node *node, satu_error *err) {
  const satu_op *op = node->op;
  SATU_TRY(verify_count("inputs", node->in_count, op->min_inputs, op->max_inputs, err));
  SATU_TRY(verify_count("outputs", node->out_count, op->min_outputs, op->max_outputs, err));
  const int required = op->flags & SATU_SPARSE_INPUTS ? 0
                       : op->max_inputs == SATU_MANY  ? node->in_count
                                                      : op->min_inputs;
  for (int i = 0; i < required; i++) SATU_REQUIRE(node->in[i] != SATU_NONE, err, "its input %d is missing", i);
  return SATU_OK;
}

static satu_status verify_ports(const satu_graph *caller, const int *values, int count, const satu_graph *callee,
                                bool outputs, satu_error *err) {
  const char *what = outputs ? "output" : "input";
  const satu_port *ports = outputs ? callee->outputs : callee->inputs;
  const int port_count = outputs ? callee->output_count : callee->input_count;
  SATU_REQUIRE(count == port_count, err, "its subgraph has %d %ss, where %d are needed", port_count, what, count);
  for (int i = 0; i < count; i++) {
    const satu_type ours = caller->values[values[i]].operand.type, theirs = callee->values[ports[i].value].operand.type;
    SATU_REQUIRE(ours == theirs, err, "%s %d is %s here, but %s in its subgraph", what, i, satu_type_name(ours),
                 satu_type_name(theirs));
  }
  return SATU_OK;
}

static satu_status verify_call(const satu_module *module, const satu_graph *graph, const satu_node *node,
                               satu_error *err) {
  const satu_call_options *call = SATU_NODE_OPTIONS(node, satu_call_options);
  const bool loop = node->op->id == SATU_OP_WHILE;
  const int skipped = satu_op_branches(node->op); // The condition.
  for (int i = 0; i < call->graph_count; i++) {
    const satu_graph *callee = &module->graphs[call->graphs[i]];
    SATU_TRY(verify_ports(graph, node->in + skipped, node->in_count - skipped, callee, false, err));
    if (loop && i == 0) {
      SATU_REQUIRE(callee->output_count == 1, err, "its condition has %d outputs", callee->output_count);
      continue;
    }
    SATU_TRY(verify_ports(graph, node->out, node->out_count, callee, true, err));
    if (loop) SATU_TRY(verify_ports(graph, node->in, node->in_count, callee, true, err));
  }
  return SATU_OK;
}

static satu_status verify_node(const satu_module *module, const satu_graph *graph, int index, satu_error *err) {
  const satu_node *node = &graph->nodes[index];
  for (int i = 0; i < node->out_count; i++) {
    const satu_value *value = &graph->values[node->out[i]];
    SATU_REQUIRE(value->producer == index && !value->input && !satu_value_constant(value), err,
                 "it writes tensor %d, which already has a value from elsewhere", value->source_index);
  }
  if (!node->op || node->problem) return SATU_OK; // It will be listed as a blocker.
  SATU_TRY(verify_arity(node, err));
  for (int i = 0; i < node->in_count; i++)
    if (node->in[i] != SATU_NONE) SATU_TRY(verify_has_source(graph, node->in[i], index, err));
  return satu_op_calls_graphs(node->op) ? verify_call(module, graph, node, err) : SATU_OK;
}

satu_status satu_graph_verify(const satu_module *module, const satu_graph *graph, satu_error *err) {
  for (int i = 0; i < graph->node_count; i++) {
    const satu_status status = verify_node(module, graph, i, err);
    if (status != SATU_OK) return satu_node_wrap(&graph->nodes[i], status, err);
  }
  for (int i = 0; i < graph->output_count; i++) {
    const satu_status status = verify_has_source(graph, graph->outputs[i].value, graph->node_count, err);
    if (status != SATU_OK) return satu_wrap(err, status, "output %d: ", i);
  }
  return SATU_OK;
}
