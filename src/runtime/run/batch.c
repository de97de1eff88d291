// Chooses how an entry takes a batch, and runs the samples one by one.
#include "runtime/run/in_place.h"
#include "runtime/run/session.h"

static satu_tensor *batched_input(const satu_plan *plan, int i) { return plan->tensors[plan->graph->inputs[i].value]; }
static satu_tensor *batched_output(const satu_plan *plan, int i) {
  return plan->tensors[plan->graph->outputs[i].value];
}

// Elements of half a byte could not be cut between samples.
static bool batched_can_cut(const satu_operand *x) {
  return x->type == SATU_STRING || (SATU_SET(x->type) & SATU_PLAIN);
}

static bool batched_leads_with_one(const satu_operand *x) { return x->rank > 0 && x->dim[0] == 1; }

// A caller who has resized the cells has made the batch by hand.
static bool batched_cells_are_resized(const satu_session *session) {
  const satu_module *module = &session->model->module;
  for (int i = 0; i < module->slot_count; i++)
    if (module->slots[i].kind == SATU_SLOT_TENSOR &&
        !satu_same_shape(&session->state[i].operand, &module->slots[i].initial))
      return true;
  return false;
}

// The number of samples in the inputs, or 0 if they are no batch. An input whose first axis is the file's serves all.
static size_t batched_count(const satu_plan *plan) {
  const satu_graph *graph = plan->graph;
  int64_t count = 0;
  bool rows = false; // A longer vector alone is no batch.
  for (int i = 0; i < graph->input_count; i++) {
    const satu_value *stored = &graph->values[graph->inputs[i].value];
    const satu_operand *x = &batched_input(plan, i)->operand;
    if (!satu_input_is_batched(plan, i)) {
      const bool same = x->rank == stored->operand.rank && (x->rank == 0 || x->dim[0] == stored->operand.dim[0]);
      if (!same || stored->updated) return 0;
      continue;
    }
    if ((count > 0 && x->dim[0] != count) || satu_elements(x) == 0 || !batched_can_cut(x)) return 0;
    count = x->dim[0];
    rows |= x->rank > 1;
  }
  for (int i = 0; i < graph->output_count && rows; i++) {
    const satu_operand *hint = &graph->values[graph->outputs[i].value].operand; // Of rank 0, it may be no shape at all.
    if (!batched_can_cut(hint) || (hint->rank > 0 && hint->dim[0] != 1)) return 0;
  }
  return rows && graph->output_count > 0 && !batched_cells_are_resized(plan->session) ? (size_t)count : 0;
}

// Whether the file says that any batch will do.
static bool batched_is_open(const satu_plan *plan) {
  for (int i = 0; i < plan->graph->input_count; i++)
    if (satu_input_is_batched(plan, i) && !(plan->graph->values[plan->graph->inputs[i].value].open_dims & 1))
      return false;
  return true;
}

// Whether the failure is an operator's refusal of its shapes, as opposed to a limit or a fault of the machine.
static bool batched_is_misfit(satu_status status) {
  return status == SATU_INVALID_ARGUMENT || status == SATU_INVALID_MODEL || status == SATU_UNSUPPORTED ||
         status == SATU_BAD_DATA;
}

static void batched_leave(satu_batch *batch) {
  satu_plan_destroy(batch->sample);
  batch->sample = NULL;
  batch->chosen = false;
}

static satu_status batched_lend_inputs(const satu_plan *plan, const satu_plan *sample, size_t index, satu_error *err) {
  for (int i = 0; i < plan->graph->input_count; i++) {
    const satu_tensor *all = batched_input(plan, i);
    satu_tensor *part = batched_input(sample, i);
    part->name = all->name;
    if (satu_input_is_batched(plan, i)) {
      SATU_TRY(satu_lend_sample(part, all, index, err));
      continue;
    }
    part->operand = all->operand;
    part->data = all->data;
    part->shaped = true;
  }
  return SATU_OK;
}

static satu_status batched_prepare_sample(const satu_plan *plan, satu_plan *sample, satu_error *err) {
  SATU_TRY(batched_lend_inputs(plan, sample, 0, err));
  return satu_plan_prepare(sample, err);
}

// Where only a run tells a shape, the file's stands for it. A first axis that is open there while the batch is not
// counts something else. Some converters store no shape at all, and then a run has to show it.
static bool batched_outputs_stack(const satu_plan *plan, const satu_batch *batch) {
  for (int i = 0; i < plan->graph->output_count; i++) {
    const satu_tensor *part = batched_output(batch->sample, i);
    const satu_value *stored = &plan->graph->values[plan->graph->outputs[i].value];
    if (!part->shaped && stored->operand.rank == 0 && !batch->stateful) continue;
    if (!part->shaped && (stored->open_dims & 1) && !batched_is_open(plan)) return false;
    if (!batched_leads_with_one(part->shaped ? &part->operand : &stored->operand)) return false;
  }
  return true;
}

// Plans for one sample. If that does not suit the graph either, batch->sample is left NULL.
static satu_status batched_enter(satu_plan *plan, satu_batch *batch, satu_error *err) {
  satu_session *session = plan->session;
  satu_plan_release_steps(plan);
  if (!batch->sample)
    SATU_TRY(satu_plan_create(session, session->model->module.entries[session->entry].graph, &batch->sample, err));
  satu_error cause;
  const satu_status status = batched_prepare_sample(plan, batch->sample, &cause);
  if (status != SATU_OK || !batched_outputs_stack(plan, batch)) batched_leave(batch);
  return status == SATU_OK || batched_is_misfit(status) ? SATU_OK : satu_fail(err, status, "%s", cause.text);
}

static bool batched_choice_stands(const satu_plan *plan, const satu_batch *batch) {
  for (int i = 0; i < plan->graph->input_count && batch->chosen; i++)
    if (!satu_same_shape(&batch->shapes[i], &batched_input(plan, i)->operand)) return false;
  return batch->chosen;
}

static satu_status batched_choose(satu_plan *plan, satu_batch *batch, size_t count, satu_error *err) {
  if (count == 0 && (batch->chosen || batch->sample)) batched_leave(batch);
  if (count == 0 || batched_choice_stands(plan, batch)) return SATU_OK;
  batch->chosen = false;
  if (!batch->shapes) batch->shapes = SATU_TAKE(&plan->session->region, satu_operand, (size_t)plan->graph->input_count);
  if (!batch->held) batch->held = SATU_TAKE(&plan->session->region, satu_allocation, (size_t)plan->graph->output_count);
  if (!batch->shapes || !batch->held) return satu_no_memory(err);
  if (!batch->advanced) SATU_TRY(satu_find_advanced_slots(plan, batch, err));
  bool whole;
  if (batched_is_open(plan)) {
    satu_error cause;
    const satu_status status = satu_plan_prepare(plan, &cause);
    whole = status == SATU_OK;
    if (!whole && !batched_is_misfit(status)) return satu_fail(err, status, "%s", cause.text);
  } else {
    SATU_TRY(satu_takes_batch_whole(plan, count, &whole, err));
  }
  if (whole)
    batched_leave(batch);
  else
    SATU_TRY(batched_enter(plan, batch, err));
  for (int i = 0; i < plan->graph->input_count; i++) batch->shapes[i] = batched_input(plan, i)->operand;
  batch->chosen = true;
  return SATU_OK;
}

static satu_status batched_expect_reachable_state(const satu_session *session, const satu_batch *batch,
                                                  satu_error *err) {
  const satu_module *module = &session->model->module;
  for (const satu_graph *graph = module->graphs; graph < module->graphs + module->graph_count; graph++)
    for (int i = 0; i < graph->node_count && module->slot_count > 0; i++)
      if (satu_keeps_history(&graph->nodes[i]))
        return satu_fail(err, SATU_UNSUPPORTED, "%s keeps the past of one stream, so each sample needs a session",
                         graph->nodes[i].name);
  if (!batch->stateful || !session->model->runner->reads_file) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "the %s backend keeps the state of one sample, and not of a batch",
                   session->model->runner->name);
}

satu_status satu_prepare_entry(satu_session *session, satu_error *err) {
  satu_plan *plan = session->selected;
  satu_batch *batch = &session->batches[session->entry];
  const size_t count = batched_count(plan);
  if (count > 0) SATU_TRY(satu_check_input_strings(plan, err));
  SATU_TRY(batched_choose(plan, batch, count, err));
  if (!batch->sample) return satu_plan_prepare(plan, err);
  SATU_TRY(batched_expect_reachable_state(session, batch, err));
  SATU_TRY(batched_prepare_sample(plan, batch->sample, err));
  for (int i = 0; i < plan->graph->output_count; i++) {
    const satu_tensor *part = batched_output(batch->sample, i);
    if (part->shaped && part->operand.type != SATU_STRING && batched_leads_with_one(&part->operand))
      SATU_TRY(satu_shape_stack(batched_output(plan, i), &part->operand, count, err));
    else
      batched_output(plan, i)->shaped = false;
  }
  return SATU_OK;
}

static satu_status batched_run_selected(satu_session *session, satu_error *err) {
  SATU_TRY(satu_grow_caches(session->selected, err));
  return session->model->runner->run(session, &session->runner_context, err);
}

// One run of the samples.
typedef struct {
  satu_plan *plan, *sample;
  size_t count;
  satu_allocation *held; // Per output.
  bool stacks;           // Every output so far has had a first axis of 1.
} batched_turns;

// To runners and observers, a sample is an ordinary run of the selected plan.
static satu_status batched_run_sample(batched_turns *t, size_t index, satu_error *err) {
  satu_session *session = t->plan->session;
  SATU_TRY(satu_control_check(session->control, true, err));
  SATU_TRY(batched_lend_inputs(t->plan, t->sample, index, err));
  satu_swap_sample_state(session, index);
  session->selected = t->sample;
  const satu_status status = batched_run_selected(session, err);
  session->selected = t->plan;
  satu_swap_sample_state(session, index);
  SATU_TRY(status);
  for (int i = 0; i < t->plan->graph->output_count; i++) {
    const satu_tensor *part = batched_output(t->sample, i);
    t->stacks = batched_leads_with_one(&part->operand);
    SATU_TRY(satu_stack_sample(batched_output(t->plan, i), part, index, t->count, &t->held[i], err));
  }
  return SATU_OK;
}

static satu_status batched_run_samples(satu_plan *plan, const satu_batch *batch, size_t count, bool *stacks,
                                       satu_error *err) {
  satu_session *session = plan->session;
  SATU_TRY(batched_expect_reachable_state(session, batch, err));
  if (batch->stateful) SATU_TRY(satu_add_sample_states(session, batch->advanced, count, err));
  batched_turns t = {.plan = plan, .sample = batch->sample, .count = count, .held = batch->held, .stacks = true};
  satu_status status = SATU_OK;
  size_t done = 0;
  while (done < count && status == SATU_OK) status = batched_run_sample(&t, done++, err);
  for (int i = 0; i < plan->graph->output_count; i++) satu_free_held(session->budget, &t.held[i]);
  *stacks = t.stacks;
  if (status == SATU_OK) return SATU_OK;
  session->torn |= batch->stateful;
  return satu_wrap(err, status, "sample %zu of the batch: ", done - 1);
}

// An open batch has failed as a whole. That `status` and its message stand, unless the samples fit one by one.
static satu_status batched_retry_by_samples(satu_plan *plan, satu_batch *batch, size_t count, satu_status status,
                                            satu_error *err) {
  satu_error cause;
  bool stacks;
  satu_status again = batched_enter(plan, batch, &cause);
  if (again == SATU_OK) again = batch->sample ? batched_run_samples(plan, batch, count, &stacks, &cause) : status;
  if (again == SATU_OK) return SATU_OK;
  batched_leave(batch);
  return batched_is_misfit(again) ? status : satu_fail(err, again, "%s", cause.text);
}

// Behind control flow or a shape that depends on data, only a run shows that the choice was wrong. Without state to
// spoil, the other way is then tried.
static satu_status batched_run(satu_plan *plan, satu_batch *batch, size_t count, satu_error *err) {
  if (!batch->sample) {
    const satu_status status = batched_run_selected(plan->session, err);
    const bool retries = status == SATU_BAD_DATA && !batch->stateful && batched_is_open(plan);
    return retries ? batched_retry_by_samples(plan, batch, count, status, err) : status;
  }
  bool stacks = true;
  const satu_status status = batched_run_samples(plan, batch, count, &stacks, err);
  if (stacks || batch->stateful) return status;
  batched_leave(batch);
  batch->chosen = true;
  return batched_run_selected(plan->session, err);
}

static satu_status batched_choose_and_run(satu_session *session, size_t count, satu_error *err) {
  satu_plan *plan = session->selected;
  satu_batch *batch = &session->batches[session->entry];
  SATU_TRY(batched_choose(plan, batch, count, err));
  if (count == 0) return batched_run_selected(session, err);
  satu_error cause; // A first try must leave the caller's message alone.
  const satu_status status = batched_run(plan, batch, count, &cause);
  return status == SATU_OK ? SATU_OK : satu_fail(err, status, "%s", cause.text);
}

satu_status satu_run_entry(satu_session *session, satu_error *err) {
  const size_t count = batched_count(session->selected);
  bool displaced;
  SATU_TRY(satu_displace_inputs(session->selected, count > 0, &displaced, err));
  const satu_status status = batched_choose_and_run(session, count, err);
  if (displaced) satu_return_inputs(session->selected, false);
  return status;
}
