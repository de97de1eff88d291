// Runs a graph: segment after segment, each planned again first if what enters it has changed.
#include "ops/control/control.h"
#include "runtime/plan/dataflow.h"
#include "runtime/run/session.h"

satu_status satu_plan_create(satu_session *session, int index, satu_plan **result, satu_error *err) {
  satu_plan *plan = satu_allocate_zeroed(sizeof *plan);
  if (!plan) return satu_no_memory(err);
  plan->session = session;
  plan->graph = &session->model->module.graphs[index];
  plan->schedule = &session->model->schedules[index];
  const size_t count = (size_t)plan->graph->value_count;
  plan->own = SATU_TAKE(&plan->region, satu_tensor, count);
  plan->tensors = SATU_TAKE(&plan->region, satu_tensor *, count);
  plan->values = SATU_TAKE(&plan->region, satu_planned_value, count);
  plan->marks = SATU_TAKE(&plan->region, int, count);
  const bool automatic = session->model->placement.automatic;
  if (automatic) plan->fastest = SATU_TAKE(&plan->region, int8_t, (size_t)plan->graph->node_count);
  plan->segments = SATU_TAKE(&plan->region, satu_segment_plan, (size_t)plan->schedule->segment_count);
  if (!plan->own || !plan->tensors || !plan->values || !plan->marks || !plan->segments ||
      (automatic && !plan->fastest)) {
    satu_plan_destroy(plan);
    return satu_no_memory(err);
  }
  for (int i = 0; session->budget->limit > 0 && i < plan->schedule->segment_count; i++)
    plan->segments[i].region.allowance = &session->plan_allowance;
  if (automatic) memset(plan->fastest, SATU_NONE, (size_t)plan->graph->node_count);
  for (size_t i = 0; i < count; i++) {
    plan->marks[i] = SATU_NONE;
    const satu_value *value = &plan->graph->values[i];
    plan->own[i] = (satu_tensor){.operand = value->operand,
                                 .data = (void *)value->operand.data,
                                 .shaped = satu_value_constant(value),
                                 .budget = session->budget};
    plan->tensors[i] = value->slot == SATU_NONE ? &plan->own[i] : &session->state[value->slot];
  }
  *result = plan;
  return SATU_OK;
}

void satu_segment_plan_clear(satu_segment_plan *planned) {
  for (const satu_step *step = planned->steps; step; step = step->next)
    if (step->release) step->release(step);
  satu_region_reset(&planned->region);
  *planned = (satu_segment_plan){.region = planned->region, .timed_work = planned->timed_work};
}

void satu_plan_release_steps(satu_plan *plan) {
  for (int i = 0; i < plan->schedule->segment_count; i++)
    if (!plan->schedule->segments[i].hosted) satu_segment_plan_clear(&plan->segments[i]);
  satu_budget_free(plan->session->budget, &plan->arena);
  satu_budget_free(plan->session->budget, &plan->thread_scratch);
}

void satu_plan_destroy(satu_plan *plan) {
  if (!plan) return;
  satu_budget *budget = plan->session->budget;
  for (int i = 0; plan->own && i < plan->graph->value_count; i++) satu_budget_free(budget, &plan->own[i].own);
  for (int i = 0; plan->segments && i < plan->schedule->segment_count; i++) {
    satu_segment_plan *segment = &plan->segments[i];
    const int variables = plan->graph->nodes[plan->schedule->segments[i].first].in_count;
    for (int spare = 0; segment->spares && spare < 2 * variables; spare++)
      satu_budget_free(budget, &segment->spares[spare].own);
    satu_segment_plan_clear(segment);
    satu_region_free(&segment->region);
  }
  satu_budget_free(budget, &plan->arena);
  satu_budget_free(budget, &plan->thread_scratch);
  satu_budget_free(budget, &plan->displaced);
  satu_region_free(&plan->region);
  satu_free(plan);
}

static bool plan_is_current(const satu_plan *plan, int index) {
  const satu_segment *segment = &plan->schedule->segments[index];
  const satu_segment_plan *planned = &plan->segments[index];
  for (int i = 0; planned->planned && i < segment->border_count; i++) {
    const satu_tensor *now = plan->tensors[segment->borders[i].value];
    const satu_operand *then = &planned->records[i].operand;
    if (!now->shaped || !satu_same_shape(&now->operand, then) || now->operand.string_bytes != then->string_bytes)
      return false;
    if (segment->borders[i].by_contents && memcmp(now->data, then->data, satu_bytes(then)) != 0) return false;
  }
  return planned->planned;
}

static satu_status plan_record_borders(satu_plan *plan, int index, satu_error *err) {
  const satu_segment *segment = &plan->schedule->segments[index];
  satu_segment_plan *planned = &plan->segments[index];
  planned->records = SATU_TAKE(&planned->region, satu_border_record, (size_t)segment->border_count);
  if (!planned->records) return satu_no_memory(err);
  for (int i = 0; i < segment->border_count; i++) {
    const satu_tensor *tensor = plan->tensors[segment->borders[i].value];
    satu_operand *record = &planned->records[i].operand;
    *record = tensor->operand;
    if (!segment->borders[i].by_contents) continue;
    record->data = satu_region_copy(&planned->region, tensor->data, satu_bytes(record));
    if (!record->data) return satu_no_memory(err);
  }
  return SATU_OK;
}

const char *satu_step_backend(const satu_plan *plan, const satu_step *step) {
  const int values = plan->graph->value_count;
  const bool converts = !step->forms && step->read_count == 1 && step->write_count == 1 &&
                        (step->reads[0] >= values || step->writes[0] >= values);
  return converts ? SATU_RUNTIME_NAME : plan->session->model->backends[step->main->backend].name;
}

// In the parallel executor a thread has a second place, for helping the threads whose numbers are higher.
size_t satu_plan_scratch_bytes(const satu_plan *plan, const satu_segment_plan *planned) {
  const size_t threads = (size_t)satu_pool_threads(plan->session->pool);
  return planned->thread_scratch_bytes * (planned->dataflow && plan->session->subpools ? 2 * threads - 1 : threads);
}

satu_host satu_plan_host(const satu_plan *plan, const satu_segment_plan *planned) {
  return (satu_host){.pool = plan->session->pool,
                     .thread_scratch = plan->thread_scratch.data,
                     .thread_scratch_bytes = planned->thread_scratch_bytes,
                     .control = plan->session->control};
}

static satu_status plan_segment(satu_plan *plan, int index, satu_error *err) {
  const satu_session *session = plan->session;
  satu_segment_plan *planned = &plan->segments[index];
  const uint64_t start = satu_trace_is_on(session->observer.trace) ? satu_now_ns() : 0;
  satu_segment_plan_clear(planned);
  SATU_TRY(satu_bind_segment(plan, index, err));
  if (plan->fastest) SATU_TRY(satu_time_backends(plan, planned, err));
  SATU_TRY(satu_choose_backends(plan, planned, err));
  SATU_TRY(satu_lower_segment(plan, planned, session->origin ? SATU_CUT_EVERYWHERE : SATU_CUT_BETWEEN_BACKENDS, err));
  SATU_TRY(plan_record_borders(plan, index, err));
  SATU_TRY(satu_budget_reserve(session->budget, &plan->arena, planned->arena_bytes, err));
  SATU_TRY(satu_budget_reserve(session->budget, &plan->thread_scratch, satu_plan_scratch_bytes(plan, planned), err));
  satu_find_slowest(plan, planned);
  planned->planned = true;
  if (start == 0) return SATU_OK;
  return satu_trace_add(session->observer.trace, 0,
                        &(satu_trace_span){.name = "plan",
                                           .backend = SATU_RUNTIME_NAME,
                                           .kernel = "",
                                           .node = NULL,
                                           .start_ns = start,
                                           .end_ns = satu_now_ns()},
                        err);
}

static satu_status plan_update_segment(satu_plan *plan, int index, satu_error *err) {
  if (plan_is_current(plan, index)) return SATU_OK;
  satu_allowance *allowance = &plan->session->plan_allowance;
  allowance->passed = false;
  const satu_status status = plan_segment(plan, index, err);
  if (status == SATU_OK || !allowance->passed) return status;
  return satu_fail(err, SATU_NO_MEMORY,
                   "the steps or their packed weights need more than the %llu bytes that the memory limit allows them",
                   (unsigned long long)allowance->limit);
}

static void plan_update_addresses(satu_plan *plan, int index) {
  const satu_segment *segment = &plan->schedule->segments[index];
  satu_segment_plan *planned = &plan->segments[index];
  bool moved = planned->arena_address != plan->arena.data;
  planned->arena_address = plan->arena.data;
  for (int i = 0; i < segment->border_count; i++) {
    const void *address = plan->tensors[segment->borders[i].value]->data;
    moved |= planned->records[i].address != address;
    planned->records[i].address = address;
  }
  if (moved) satu_resolve_segment(plan, planned, plan->arena.data);
}

static satu_status plan_run_observed(satu_plan *plan, int index, satu_error *err) {
  const satu_segment *segment = &plan->schedule->segments[index];
  const satu_segment_plan *planned = &plan->segments[index];
  if (planned->dataflow && !plan->session->observer.in_order) return satu_dataflow_run(plan, planned, err);
  for (int i = segment->first; plan->session->observer.watch && i < segment->end; i++)
    if (satu_node_is_derived(plan->schedule, &plan->graph->nodes[i]))
      SATU_TRY(satu_watch_node(plan, &plan->graph->nodes[i], err));
  const satu_host host = satu_plan_host(plan, planned);
  for (const satu_step *step = planned->steps; step; step = step->next) {
    if (step->checks) SATU_TRY(satu_control_check(host.control, true, err));
    const satu_status status = satu_observe_step(plan, planned, step, step->run, &host, err);
    if (status != SATU_OK) return satu_node_wrap(step->main->node, status, err);
  }
  return SATU_OK;
}

static satu_status plan_run_steps(satu_plan *plan, int index, satu_error *err) {
  SATU_TRY(plan_update_segment(plan, index, err));
  plan_update_addresses(plan, index);
  const satu_segment_plan *planned = &plan->segments[index];
  if (plan->session->control->timeout > 0) SATU_TRY(satu_admit_segment(plan, planned, err));
  if (plan->session->observer.active) return plan_run_observed(plan, index, err);
  if (planned->dataflow) return satu_dataflow_run(plan, planned, err);
  const satu_host host = satu_plan_host(plan, planned);
  for (const satu_step *step = planned->steps; step; step = step->next) { // The linear executor.
    if (step->checks) SATU_TRY(satu_control_check(host.control, true, err));
    const satu_status status = step->run(step, &host, err);
    if (status != SATU_OK) return satu_node_wrap(step->main->node, status, err);
  }
  return SATU_OK;
}

static satu_status plan_run_hosted(satu_plan *plan, int index, satu_error *err) {
  const satu_node *node = &plan->graph->nodes[plan->schedule->segments[index].first];
  const bool observed = plan->session->observer.active;
  const uint64_t start = observed ? satu_now_ns() : 0;
  satu_status status = satu_op_calls_graphs(node->op) ? satu_run_control_flow(plan, node, &plan->segments[index], err)
                                                      : satu_run_resource_access(plan, node, err);
  if (status == SATU_OK && observed) status = satu_observe_hosted(plan, node, start, err);
  return status == SATU_OK ? SATU_OK : satu_node_wrap(node, status, err);
}

static satu_status plan_expect_fixed_sizes(const satu_plan *plan, const satu_port *port, satu_error *err) {
  const satu_value *stated = &plan->graph->values[port->value];
  const satu_operand *given = &plan->tensors[port->value]->operand;
  if (given->rank != stated->operand.rank)
    return satu_fail(err, SATU_INVALID_ARGUMENT,
                     "input \"%.200s\" has the shape %s, but the model fixes its rank at %d", port->name,
                     satu_shape_text(given).text, stated->operand.rank);
  for (int i = 0; i < given->rank; i++)
    if (!(stated->open_dims >> i & 1) && given->dim[i] != stated->operand.dim[i])
      return satu_fail(err, SATU_INVALID_ARGUMENT,
                       "input \"%.200s\" has the shape %s, but the model fixes axis %d at %lld", port->name,
                       satu_shape_text(given).text, i, (long long)stated->operand.dim[i]);
  return SATU_OK;
}

static satu_status plan_check_inputs(const satu_plan *plan, satu_error *err) {
  for (int i = 0; i < plan->graph->input_count && plan->graph->strict; i++)
    SATU_TRY(plan_expect_fixed_sizes(plan, &plan->graph->inputs[i], err));
  return SATU_OK;
}

satu_status satu_plan_run(satu_plan *plan, satu_error *err) {
  SATU_TRY(plan_check_inputs(plan, err));
  for (int i = 0; i < plan->schedule->segment_count; i++)
    SATU_TRY(plan->schedule->segments[i].hosted ? plan_run_hosted(plan, i, err) : plan_run_steps(plan, i, err));
  return SATU_OK;
}

satu_status satu_plan_prepare(satu_plan *plan, satu_error *err) {
  SATU_TRY(plan_check_inputs(plan, err));
  const satu_schedule *schedule = plan->schedule;
  satu_status status = SATU_OK;
  bool predicted = false;
  int end = 0; // Of the nodes whose shapes are known.
  for (int i = 0; i < schedule->segment_count && !schedule->segments[i].data_dependent; i++) {
    const satu_segment *segment = &schedule->segments[i];
    if (segment->hosted) {
      predicted = true;
      const satu_node *node = &plan->graph->nodes[segment->first];
      if (!(satu_op_calls_graphs(node->op) ? satu_predict_control_flow : satu_predict_resource_access)(plan, node))
        break;
    } else {
      status = plan_update_segment(plan, i, predicted ? NULL : err);
      if (status != SATU_OK) break;
    }
    end = segment->end;
  }
  for (int i = 0; i < plan->graph->output_count; i++) {
    const int value = plan->graph->outputs[i].value;
    if (plan->graph->values[value].producer >= end) plan->tensors[value]->shaped = false;
  }
  return predicted ? SATU_OK : status; // A wrong guess is no failure; the run will tell.
}
