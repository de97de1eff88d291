#include "runtime/run/session.h"

#include <stdlib.h>

#include "base/options.h"
#include "graph/survey.h"
#include "os/memory.h"
#include "runtime/run/in_place.h"

satu_status satu_session_callee(satu_session *session, int graph, satu_plan **plan, satu_error *err) {
  if (!session->callee_plans[graph]) SATU_TRY(satu_plan_create(session, graph, &session->callee_plans[graph], err));
  *plan = session->callee_plans[graph];
  return SATU_OK;
}

static void session_name_port(satu_tensor *tensor, const satu_port *port, const char *alias, satu_role role) {
  tensor->role = role;
  tensor->name = port->name;
  tensor->alias = alias;
}

// A caller who binds large ports never touches the session's own memory for them.
static satu_status session_clear_input(satu_tensor *tensor, const satu_operand *shape, satu_error *err) {
  if (shape->type == SATU_STRING) return satu_tensor_clear(tensor, shape, err);
  SATU_TRY(satu_tensor_reshape(tensor, shape, err));
  satu_zero_lazily(tensor->data, satu_tensor_bytes(tensor));
  return SATU_OK;
}

static satu_status session_set_up_entry(satu_plan *plan, const satu_entry *entry, satu_error *err) {
  const satu_graph *graph = plan->graph;
  bool placeholders = false;
  for (int i = 0; i < graph->input_count; i++) {
    const satu_value *value = &graph->values[graph->inputs[i].value];
    satu_tensor *tensor = plan->tensors[graph->inputs[i].value];
    session_name_port(tensor, &graph->inputs[i], entry->input_aliases[i], SATU_ROLE_INPUT);
    SATU_TRY(session_clear_input(tensor, &value->operand, err));
    placeholders |= value->open_dims != 0;
  }
  for (int i = 0; i < graph->output_count; i++)
    session_name_port(plan->tensors[graph->outputs[i].value], &graph->outputs[i], entry->output_aliases[i],
                      SATU_ROLE_OUTPUT);
  if (plan->session->origin || entry->blocker_count > 0) return SATU_OK; // A twin is planned once it has its inputs.
  // Placeholder sizes need not make sense: the caller will resize the inputs.
  const satu_status status = satu_plan_prepare(plan, placeholders ? NULL : err);
  for (int i = 0; i < graph->output_count; i++) {
    satu_tensor *output = plan->tensors[graph->outputs[i].value];
    if (output->shaped && output->operand.type != SATU_STRING)
      satu_zero_lazily(output->data, satu_tensor_bytes(output));
  }
  return placeholders ? SATU_OK : status;
}

satu_status satu_session_select_entry(satu_session *session, int index, satu_error *err) {
  if (!session->entry_plans[index]) {
    const satu_entry *entry = &session->model->module.entries[index];
    satu_plan *plan;
    SATU_TRY(satu_plan_create(session, entry->graph, &plan, err));
    const satu_status status = session_set_up_entry(plan, entry, err);
    if (status != SATU_OK) {
      satu_plan_destroy(plan);
      return status;
    }
    session->entry_plans[index] = plan;
  }
  session->selected = session->entry_plans[index];
  session->entry = index;
  return SATU_OK;
}

satu_status satu_session_select(satu_session *session, const char *signature, satu_error *err) {
  int entry;
  SATU_TRY(satu_session_begin(session, err));
  SATU_TRY(satu_model_find_entry(session->model, signature, &entry, err));
  return satu_session_select_entry(session, entry, err);
}

static satu_status session_choose_executor(satu_session *session, const char *name, satu_error *err) {
  static const char *const names[] = {"linear", "dataflow", "parallel"};
  size_t found = 0;
  while (name && found < SATU_COUNT(names) && strcmp(name, names[found]) != 0) found++;
  if (found == SATU_COUNT(names))
    return satu_fail(err, SATU_INVALID_ARGUMENT,
                     "unknown executor \"%.100s\": the choices are linear, dataflow and parallel", name);
  session->executor = (satu_executor)found;
  const int threads = satu_pool_threads(session->pool);
  if (session->executor != SATU_EXECUTOR_PARALLEL || threads == 1) return SATU_OK;
  session->subpools = SATU_TAKE(&session->region, satu_pool *, (size_t)threads);
  if (!session->subpools) return satu_no_memory(err);
  for (int i = 0; i < threads; i++) {
    session->subpools[i] = satu_subpool_create(threads);
    if (!session->subpools[i]) return satu_no_memory(err);
  }
  return SATU_OK;
}

// Far more than a real model's steps or packed weights take, and far less than a crafted one can ask for.
static uint64_t session_plan_allowance(const satu_module *module, uint64_t memory_limit) {
  const uint64_t model = 64 * module->source_bytes + 16 * module->sparse_bytes + 1024 * (uint64_t)module->item_count;
  return (memory_limit < UINT64_MAX / 2 ? memory_limit : UINT64_MAX / 2) + model + (16 << 20);
}

static satu_status session_set_up(satu_session *session, const satu_session_options *given, satu_error *err) {
  satu_session_options options;
  SATU_TRY(satu_copy_options(&options, sizeof options, given, err));
  session->pool = options.pool;
  if (options.pool)
    satu_pool_retain(options.pool);
  else
    SATU_TRY(satu_pool_create(&(satu_pool_options){.size = sizeof(satu_pool_options), .threads = options.threads},
                              &session->pool, err));
  SATU_TRY(session_choose_executor(session, options.executor, err));
  session->own_budget.limit = options.memory_limit;
  session->own_control.timeout = options.timeout;
  session->own_control.should_stop = options.should_stop;
  session->own_control.context = options.context;
  const satu_module *module = &session->model->module;
  session->plan_allowance.limit = session_plan_allowance(module, session->budget->limit);
  session->state = SATU_TAKE(&session->region, satu_tensor, (size_t)module->slot_count);
  session->state_touchers = SATU_TAKE(&session->region, struct satu_toucher *, (size_t)module->slot_count);
  session->entry_plans = SATU_TAKE(&session->region, satu_plan *, (size_t)module->entry_count);
  session->callee_plans = SATU_TAKE(&session->region, satu_plan *, (size_t)module->graph_count);
  session->batches = SATU_TAKE(&session->region, satu_batch, (size_t)module->entry_count);
  if (!session->state || !session->state_touchers || !session->entry_plans || !session->callee_plans ||
      !session->batches)
    return satu_no_memory(err);
  for (int i = 0; i < module->slot_count; i++) session->state[i].budget = session->budget;
  return SATU_OK;
}

// With a `parent` it shares that one's control and budget, selects no entry, and is its twin if the model is another.
static satu_status session_create(satu_model *model, satu_session *parent, const satu_session_options *options,
                                  satu_session **result, satu_error *err) {
  satu_session *session = satu_allocate_zeroed(sizeof *session);
  if (!session) return satu_no_memory(err);
  atomic_fetch_add(&model->holders, 1);
  session->model = model;
  session->origin = parent && parent->model != model ? parent : NULL;
  session->control = parent ? parent->control : &session->own_control;
  session->budget = parent ? parent->budget : &session->own_budget;
  satu_status status = session_set_up(session, options, err);
  if (status == SATU_OK) status = (parent ? satu_session_start_state : satu_session_reset)(session, err);
  if (status == SATU_OK && !parent) status = satu_session_select_entry(session, 0, err);
  if (status == SATU_OK)
    *result = session;
  else
    satu_session_destroy(session);
  return status;
}

satu_status satu_session_create(satu_model *model, const satu_session_options *options, satu_session **result,
                                satu_error *err) {
  *result = NULL;
  if (!model) return satu_fail(err, SATU_INVALID_ARGUMENT, "no model was given");
  return session_create(model, NULL, options, result, err);
}

satu_status satu_session_create_twin(satu_session *session, satu_session **twin, satu_error *err) {
  satu_model *plain;
  SATU_TRY(satu_model_plain(session->model, &plain, err));
  if (plain->module.slot_count != session->model->module.slot_count)
    return satu_fail(err, SATU_UNSUPPORTED, "not all tensors of this session can be watched");
  const satu_session_options options = {.size = sizeof options, .pool = session->pool};
  return session_create(plain, session, &options, twin, err);
}

satu_status satu_session_create_fresh(satu_session *session, satu_session **fresh, satu_error *err) {
  const satu_session_options options = {.size = sizeof options, .pool = session->pool};
  return session_create(session->model, session, &options, fresh, err);
}

void satu_session_destroy(satu_session *session) {
  if (!session || satu_worker_lost_job(session->worker)) return; // A fork may have caught its plans half changed.
  satu_session_cancel(session);
  satu_worker_destroy(session->worker);
  satu_observer_free(&session->observer);
  const satu_module *module = &session->model->module;
  for (int i = 0; session->entry_plans && i < module->entry_count; i++) satu_plan_destroy(session->entry_plans[i]);
  for (int i = 0; session->batches && i < module->entry_count; i++) satu_plan_destroy(session->batches[i].sample);
  satu_free_sample_states(session, &session->samples);
  for (int i = 0; session->callee_plans && i < module->graph_count; i++) satu_plan_destroy(session->callee_plans[i]);
  for (int i = 0; session->state && i < module->slot_count; i++)
    satu_budget_free(session->budget, &session->state[i].own);
  for (int i = 0; session->subpools && i < satu_pool_threads(session->pool); i++)
    satu_pool_destroy(session->subpools[i]);
  if (session->runner_context) session->model->runner->destroy(session->runner_context);
  free(session->dump);
  satu_region_free(&session->region);
  satu_pool_destroy(session->pool);
  satu_model_close(session->model);
  satu_free(session);
}

int satu_session_plan_count(const satu_session *session) {
  return session->model->module.entry_count + session->model->module.graph_count;
}

const satu_plan *satu_session_plan(const satu_session *session, int index) {
  const satu_module *module = &session->model->module;
  if (index >= module->entry_count) return session->callee_plans[index - module->entry_count];
  if (module->entries[index].blocker_count > 0) return NULL;
  return session->batches[index].sample ? session->batches[index].sample : session->entry_plans[index];
}

size_t satu_session_input_count(const satu_session *session) { return (size_t)session->selected->graph->input_count; }
size_t satu_session_output_count(const satu_session *session) { return (size_t)session->selected->graph->output_count; }

satu_tensor *satu_session_input(satu_session *session, size_t index) {
  const satu_plan *plan = session->selected;
  return index < satu_session_input_count(session) ? plan->tensors[plan->graph->inputs[index].value] : NULL;
}

satu_tensor *satu_session_output(satu_session *session, size_t index) {
  const satu_plan *plan = session->selected;
  return index < satu_session_output_count(session) ? plan->tensors[plan->graph->outputs[index].value] : NULL;
}

// The signature's names come first.
static satu_tensor *session_find(satu_session *session, satu_tensor *(*at)(satu_session *, size_t), const char *name) {
  satu_tensor *by_name = NULL, *tensor;
  for (size_t i = 0; name && (tensor = at(session, i)); i++) {
    if (tensor->alias && strcmp(tensor->alias, name) == 0) return tensor;
    if (!by_name && strcmp(tensor->name, name) == 0) by_name = tensor;
  }
  return by_name;
}

satu_tensor *satu_session_find_input(satu_session *session, const char *name) {
  return session_find(session, satu_session_input, name);
}

satu_tensor *satu_session_find_output(satu_session *session, const char *name) {
  return session_find(session, satu_session_output, name);
}

satu_status satu_session_prepare(satu_session *session, satu_error *err) {
  SATU_TRY(satu_session_begin(session, err));
  SATU_TRY(satu_refuse_entry(&session->model->module.entries[session->entry], err));
  bool displaced = false; // Timing the backends writes to the outputs.
  if (session->selected->fastest) SATU_TRY(satu_displace_inputs(session->selected, false, &displaced, err));
  const satu_status status = satu_prepare_entry(session, err);
  if (displaced) satu_return_inputs(session->selected, true);
  return status;
}
