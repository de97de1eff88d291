#include "runtime/run/in_place.h"

#include "runtime/run/session.h"

// An output may grow in the run, so all of its buffer counts.
static bool displace_overlaps(const satu_tensor *input, const satu_tensor *output) {
  const uintptr_t in = (uintptr_t)input->data, out = (uintptr_t)output->data;
  const size_t capacity = output->bound ? output->bound_capacity : output->own.capacity;
  return in < out ? out - in < satu_tensor_bytes(input) && capacity > 0 : in - out < capacity;
}

// Whether one node, which copies nothing when the two are the same, is all that reads the one and writes the other.
static bool displace_only_stores(const satu_plan *plan, int input, int output) {
  const satu_graph *graph = plan->graph;
  const satu_node *store = satu_graph_producer(graph, output, SATU_OP_DYNAMIC_UPDATE_SLICE);
  return store && store->in[0] == input && plan->schedule->readers[input] == 1 &&
         satu_value_steady(&graph->values[input]) && satu_value_steady(&graph->values[output]) &&
         plan->tensors[input]->data == plan->tensors[output]->data;
}

// A plug-in makes no promise about shared buffers, and a watch or a timing of backends runs nodes twice.
static bool displace_trusts_steps(const satu_plan *plan) {
  const satu_model *model = plan->session->model;
  for (int i = 0; i < model->backend_count; i++)
    if (model->backends[i].plugin) return false;
  return !plan->session->observer.watch && !plan->fastest;
}

static bool displace_is_needed(const satu_plan *plan, int input, bool may_stay) {
  const satu_tensor *tensor = plan->tensors[input];
  for (int i = 0; i < plan->graph->output_count; i++) {
    const int output = plan->graph->outputs[i].value;
    if (displace_overlaps(tensor, plan->tensors[output]) && !(may_stay && displace_only_stores(plan, input, output)))
      return satu_tensor_bytes(tensor) > 0;
  }
  return false;
}

static bool displace_any_bound(const satu_plan *plan, const satu_port *ports, int count) {
  for (int i = 0; i < count; i++)
    if (plan->tensors[ports[i].value]->bound) return true;
  return false;
}

// plan->displaced has the caller's address of each input, or NULL, and then the copies.
satu_status satu_displace_inputs(satu_plan *plan, bool is_batch, bool *displaced, satu_error *err) {
  const satu_graph *graph = plan->graph;
  *displaced = false;
  if (!displace_any_bound(plan, graph->inputs, graph->input_count) &&
      !displace_any_bound(plan, graph->outputs, graph->output_count))
    return SATU_OK;
  const bool may_stay = !is_batch && displace_trusts_steps(plan);
  const size_t start = satu_round_up((size_t)graph->input_count * sizeof(void *), SATU_ALIGNMENT);
  size_t bytes = start;
  for (const satu_port *port = graph->inputs; port < graph->inputs + graph->input_count; port++)
    if (displace_is_needed(plan, port->value, may_stay) &&
        __builtin_add_overflow(bytes, satu_round_up(satu_tensor_bytes(plan->tensors[port->value]), SATU_ALIGNMENT),
                               &bytes))
      return satu_no_memory(err);
  if (bytes == start) return SATU_OK;
  SATU_TRY(satu_budget_reserve(plan->session->budget, &plan->displaced, bytes, err));
  void **addresses = (void **)plan->displaced.data;
  uint8_t *copy = (uint8_t *)plan->displaced.data + start;
  for (int i = 0; i < graph->input_count; i++) {
    satu_tensor *input = plan->tensors[graph->inputs[i].value];
    addresses[i] = displace_is_needed(plan, graph->inputs[i].value, may_stay) ? input->data : NULL;
    if (!addresses[i]) continue;
    input->data = memcpy(copy, input->data, satu_tensor_bytes(input));
    copy += satu_round_up(satu_tensor_bytes(input), SATU_ALIGNMENT);
  }
  *displaced = true;
  return SATU_OK;
}

void satu_return_inputs(const satu_plan *plan, bool with_contents) {
  void *const *addresses = (void *const *)plan->displaced.data;
  for (int i = 0; i < plan->graph->input_count; i++) {
    satu_tensor *input = plan->tensors[plan->graph->inputs[i].value];
    if (addresses[i] && with_contents) memcpy(addresses[i], input->data, satu_tensor_bytes(input));
    if (addresses[i]) input->data = addresses[i];
  }
}
