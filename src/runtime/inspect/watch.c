// Shows a run's tensors to the caller. For all of them, a twin session repeats the run on the model's plain form.
#include "runtime/run/session.h"

// What a custom operator gave in the real run. The twin takes that, since calling it again could have effects.
typedef struct watch_call {
  const satu_node *node;
  satu_vector *outputs;
  struct watch_call *next;
} watch_call;

struct satu_watch {
  satu_watch_fn *callback;
  void *context;
  satu_session *twin; // NULL unless all tensors are shown.
  satu_region calls;
  watch_call *next_call, **last_call;
};

void satu_watch_destroy(struct satu_watch *watch) {
  if (!watch) return;
  if (watch->twin) watch->twin->observer.watch = NULL;
  satu_session_destroy(watch->twin);
  satu_region_free(&watch->calls);
  satu_free(watch);
}

satu_status satu_session_watch(satu_session *session, satu_watch_fn *callback, void *context, bool all,
                               satu_error *err) {
  struct satu_watch *watch = callback ? satu_allocate(sizeof *watch) : NULL;
  if (callback && !watch) return satu_no_memory(err);
  if (watch) *watch = (struct satu_watch){.callback = callback, .context = context};
  if (watch && all) {
    const satu_status status = satu_session_create_twin(session, &watch->twin, err);
    if (status != SATU_OK) {
      satu_free(watch);
      return status;
    }
    watch->twin->observer.watch = watch;
    satu_observer_update(&watch->twin->observer);
  }
  satu_watch_destroy(session->observer.watch);
  session->observer.watch = watch;
  satu_observer_update(&session->observer);
  return SATU_OK;
}

static satu_status watch_show(const satu_plan *plan, int index, const void *data, const char *backend,
                              satu_error *err) {
  const satu_value *value = &plan->graph->values[index];
  if (value->source_index == SATU_NONE || value->producer == SATU_NONE) return SATU_OK;
  const satu_node *node = &plan->graph->nodes[value->producer];
  char name[4096 + 1];
  const size_t length = satu_min_size(value->name.size, sizeof name - 1);
  if (length > 0) memcpy(name, value->name.data, length);
  name[length] = 0;
  const satu_tensor tensor = {.operand = plan->tensors[index]->operand,
                              .data = (void *)data,
                              .shaped = true,
                              .role = SATU_ROLE_READ_ONLY,
                              .name = name};
  const satu_watched watched = {.tensor = &tensor,
                                .data = data,
                                .subgraph = node->source_graph,
                                .index = value->source_index,
                                .operator_index = node->source_index,
                                .operator_name = node->name,
                                .backend = backend};
  const struct satu_watch *watch = plan->session->observer.watch;
  satu_error cause;
  cause.text[0] = 0;
  const satu_status status = watch->callback(watch->context, &watched, &cause);
  return status == SATU_OK ? SATU_OK : satu_fail(err, status, "%s", satu_callback_cause(&cause, "its watcher failed"));
}

static bool watch_shows(const satu_session *session) { return session->origin || !session->observer.watch->twin; }

static bool watch_is_custom_call(const satu_step *step) {
  return step->main->node->op->id == SATU_OP_REGISTERED && !step->forms && step->ordered;
}

static satu_status watch_record(struct satu_watch *watch, const satu_step *step, satu_error *err) {
  watch_call *call = SATU_TAKE(&watch->calls, watch_call, 1);
  satu_vector *outputs = SATU_TAKE(&watch->calls, satu_vector, (size_t)step->write_count);
  if (!call || !outputs) return satu_no_memory(err);
  for (int i = 0; i < step->write_count; i++) {
    const size_t bytes = satu_bytes(&step->main->view.out[i]);
    outputs[i] = (satu_vector){satu_region_copy(&watch->calls, step->io.out[i], bytes), bytes};
    if (!outputs[i].data) return satu_no_memory(err);
  }
  *call = (watch_call){.node = step->main->node, .outputs = outputs};
  *watch->last_call = call;
  watch->last_call = &call->next;
  return SATU_OK;
}

bool satu_watch_replay(const satu_plan *plan, const satu_step *step) {
  struct satu_watch *watch = plan->session->observer.watch;
  const watch_call *call = watch->next_call;
  const satu_node *node = step->main->node;
  if (!call || !watch_is_custom_call(step) || call->node->source_graph != node->source_graph ||
      call->node->source_index != node->source_index)
    return false;
  watch->next_call = call->next;
  for (int i = 0; i < step->write_count; i++)
    if (call->outputs[i].count != satu_bytes(&step->main->view.out[i])) return false;
  for (int i = 0; i < step->write_count; i++) memcpy(step->io.out[i], call->outputs[i].data, call->outputs[i].count);
  return true;
}

satu_status satu_watch_step(const satu_plan *plan, const satu_step *step, satu_error *err) {
  const satu_session *session = plan->session;
  if (!watch_shows(session))
    return session->observer.watch->last_call && watch_is_custom_call(step)
               ? watch_record(session->observer.watch, step, err)
               : SATU_OK;
  for (int i = 0; i < step->write_count; i++) {
    const int value = step->writes[i];
    if (value < plan->graph->value_count && plan->values[value].last_writer == step->time)
      SATU_TRY(watch_show(plan, value, step->io.out[i], session->model->backends[step->main->backend].name, err));
  }
  return SATU_OK;
}

satu_status satu_watch_node(const satu_plan *plan, const satu_node *node, satu_error *err) {
  for (int i = 0; i < node->out_count && watch_shows(plan->session); i++) {
    const satu_tensor *tensor = plan->tensors[node->out[i]];
    if (tensor->shaped) SATU_TRY(watch_show(plan, node->out[i], tensor->data, SATU_RUNTIME_NAME, err));
  }
  return SATU_OK;
}

static satu_status watch_copy(satu_tensor *to, const satu_tensor *from, satu_error *err) {
  if (!from->shaped) {
    if (to->shaped && to->role == SATU_ROLE_READ_ONLY && to->operand.type == SATU_UINT8)
      memset(to->data, 0, satu_tensor_bytes(to)); // An operator's state, which steps may already refer to.
    else
      to->shaped = false;
    return SATU_OK;
  }
  to->operand.type = from->operand.type;
  to->operand.quant = from->operand.quant;
  return satu_tensor_assign(to, &from->operand, from->data, err);
}

satu_status satu_watch_run(satu_session *session, satu_error *err) {
  struct satu_watch *watch = session->observer.watch;
  satu_session *twin = watch->twin;
  if (!twin) return satu_plan_run(session->selected, err);
  for (int i = 0; i < session->model->module.slot_count; i++)
    SATU_TRY(watch_copy(&twin->state[i], &session->state[i], err));
  SATU_TRY(satu_session_select_entry(twin, session->entry, err));
  for (size_t i = 0; i < satu_session_input_count(session); i++)
    SATU_TRY(watch_copy(satu_session_input(twin, i), satu_session_input(session, i), err));
  satu_region_reset(&watch->calls);
  watch->next_call = NULL;
  watch->last_call = &watch->next_call;
  const satu_status status = satu_plan_run(session->selected, err);
  watch->last_call = NULL;
  return status == SATU_OK ? satu_plan_run(twin->selected, err) : status;
}
