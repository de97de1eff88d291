// Everything that follows configuring.
#include "micro/interpreter.h"

SATU_MICRO_OWN_FRAME satu_status satu_micro_blame(const satu_micro *micro, int32_t subgraph, int32_t node,
                                                  satu_status status, satu_micro_report *report) {
  if (status == SATU_OK || node < 0) return status;
  satu_schema schema;
  satu_schema_subgraph graph;
  satu_schema_operator source = {.code = SATU_NO_CODE};
  if (satu_schema_open(&schema, micro->model, micro->model_size, NULL) == SATU_OK &&
      satu_schema_read_subgraph(&schema, (size_t)subgraph, &graph, NULL) == SATU_OK)
    (void)satu_schema_read_operator(&schema, &graph, (size_t)node, &source, NULL);
  if (report) {
    report->subgraph = subgraph;
    report->node = node;
    report->code = source.code;
  }
#if SATU_ON_HOST
  const char *builtin = satu_code_name(source.code);
  const satu_string name =
      source.code == SATU_CODE_CUSTOM ? source.custom_name : satu_string_of(builtin ? builtin : "unknown");
  satu_error_prefix(micro->error, "operator %d (%.*s): ", node, (int)satu_min_size(name.size, 200), name.data);
  if (subgraph > 0) satu_error_prefix(micro->error, "subgraph %d: ", subgraph);
#endif
  return status;
}

static const satu_micro_step_record *run_next_step(const satu_micro *micro) {
  return micro->next ? micro->next : micro->first;
}

static satu_status run_step(satu_micro *micro, satu_micro_report *report) {
  const satu_micro_step_record *step = run_next_step(micro);
  satu_status status = SATU_OK;
  micro->next = step ? step->next : NULL;
  if (step && step->run) {
    void *const *outputs = step->ports + step->in_count, *const *rest = outputs + step->out_count;
    // Even scratch of no bytes needs an address, to which an operator may add zero.
    const satu_buffers io = {.in = (const void *const *)step->ports,
                             .out = outputs,
                             .scratch = rest[0] ? rest[0] : (void *)step,
                             .state = rest[1]};
    status = step->run(step->params, &io, micro->error);
  } else if (step && (step->in_count == 0 || *(const uint8_t *)step->ports[0] == 0)) {
    micro->next = *(satu_micro_step_record **)step->params;
  }
  if (status != SATU_OK) micro->next = NULL;
  return status == SATU_OK ? SATU_OK : satu_micro_blame(micro, step->subgraph, step->node, status, report);
}

satu_status satu_micro_step(satu_micro *micro, bool *done, satu_micro_report *report) {
  const satu_micro_step_record *step = run_next_step(micro);
  if (report) report->node = step ? step->node : -1;
  if (report && step) {
    report->subgraph = step->subgraph;
    report->code = step->code;
  }
  const satu_status status = run_step(micro, report);
  *done = !micro->next;
  return status;
}

satu_status satu_micro_run(satu_micro *micro, satu_micro_report *report) {
  do SATU_TRY(run_step(micro, report));
  while (micro->next);
  return SATU_OK;
}

void satu_micro_cancel(satu_micro *micro) { micro->next = NULL; }

void satu_micro_reset(satu_micro *micro) {
  satu_micro_cancel(micro);
  for (const satu_micro_state *state = micro->states; state; state = state->next)
    if (state->initial)
      memcpy(state->data, state->initial, state->bytes);
    else
      memset(state->data, state->fill, state->bytes);
}

void *satu_micro_input(const satu_micro *micro, size_t index) {
  return index < micro->input_count ? micro->ports[index].data : NULL;
}

const void *satu_micro_output(const satu_micro *micro, size_t index) {
  return index < micro->output_count ? micro->ports[micro->input_count + index].data : NULL;
}

static bool run_describe_port(const satu_micro *micro, bool output, size_t index, satu_micro_tensor *result) {
  satu_schema schema;
  satu_schema_subgraph graph;
  satu_schema_tensor tensor;
  if (index >= (output ? micro->output_count : micro->input_count) ||
      satu_schema_open(&schema, micro->model, micro->model_size, NULL) != SATU_OK ||
      satu_schema_read_subgraph(&schema, micro->subgraph, &graph, NULL) != SATU_OK)
    return false;
  const size_t number = satu_read_u32(output ? graph.outputs.data : graph.inputs.data, index);
  if (satu_schema_read_tensor(&schema, &graph, number, &tensor, NULL) != SATU_OK) return false;
  const satu_micro_port *port = &micro->ports[output ? micro->input_count + index : index];
  satu_micro_load_shape(&tensor.operand, port->shape);
  tensor.operand.data = port->data;
  satu_micro_describe(result, &tensor.operand);
  return true;
}

bool satu_micro_describe_input(const satu_micro *micro, size_t index, satu_micro_tensor *tensor) {
  return run_describe_port(micro, false, index, tensor);
}

bool satu_micro_describe_output(const satu_micro *micro, size_t index, satu_micro_tensor *tensor) {
  return run_describe_port(micro, true, index, tensor);
}
