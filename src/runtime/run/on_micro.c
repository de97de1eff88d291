// The micro backend: a session hands the whole file to the microcontroller interpreter, with the arena that it asks
// for.
#include "micro/builder.h"
#include "runtime/run/session.h"

typedef struct micro_runner micro_runner;

// A custom operator of satu.h, as one of micro.h.
typedef struct {
  satu_micro_custom_op op;
  const satu_custom_op *source;
  micro_runner *runner;
} runner_custom;

struct micro_runner {
  satu_micro *micro; // NULL until it is configured for `subgraph` and `shapes`.
  size_t subgraph;
  satu_operand *shapes;
  bool has_run;
  satu_allocation file, arena;
  satu_region region, call_region;
  satu_error error, custom_error;
};

static satu_operand runner_operand(const satu_micro_tensor *tensor) {
  satu_operand x = {.type = (satu_type)tensor->type, .rank = tensor->rank};
  for (int i = 0; i < SATU_MAX_RANK; i++) x.dim[i] = tensor->dims[i];
  if (x.type == SATU_STRING) x.string_bytes = tensor->bytes;
  return x;
}

// Only `infer` has `needs`.
static satu_status runner_call(const runner_custom *custom, satu_custom_fn *callback, const satu_micro_call *call,
                               satu_custom_needs *needs) {
  const bool shaping = needs != NULL;
  micro_runner *runner = custom->runner;
  const size_t inputs = call->input_count, count = inputs + call->output_count;
  satu_region_reset(&runner->call_region);
  satu_tensor *tensors = SATU_TAKE(&runner->call_region, satu_tensor, count);
  satu_tensor **handles = SATU_TAKE(&runner->call_region, satu_tensor *, count);
  int64_t *zero_points = SATU_TAKE(&runner->call_region, int64_t, count);
  if (!tensors || !handles || !zero_points) return SATU_NO_MEMORY;
  for (size_t i = 0; i < count; i++) {
    const satu_micro_tensor *given = i < inputs ? &call->inputs[i] : &call->outputs[i - inputs];
    const satu_role role = i < inputs ? SATU_ROLE_READ_ONLY : shaping ? SATU_ROLE_SHAPING : SATU_ROLE_INTERNAL;
    tensors[i] = (satu_tensor){.operand = runner_operand(given), .data = given->data, .shaped = true, .role = role};
    zero_points[i] = given->zero_point;
    if (given->scale != 0)
      tensors[i].operand.quant =
          (satu_quant){.scales = &given->scale, .zero_points = &zero_points[i], .count = 1, .zero_point_count = 1};
    handles[i] = given->type == SATU_TYPE_NONE ? NULL : &tensors[i];
  }
  const satu_custom_call ours = {.options = call->options,
                                 .options_size = call->options_size,
                                 .inputs = handles,
                                 .input_count = inputs,
                                 .outputs = handles + inputs,
                                 .output_count = count - inputs,
                                 .needs = needs,
                                 .tables = call->tables,
                                 .state = call->state,
                                 .scratch = call->scratch,
                                 .state_size = call->state_size};
  if (callback) SATU_TRY(callback(custom->source->context, &ours, &runner->custom_error));
  for (size_t i = 0; shaping && i < call->output_count; i++) {
    const satu_operand *x = &tensors[inputs + i].operand;
    call->outputs[i].rank = x->rank;
    for (int axis = 0; axis < x->rank; axis++) call->outputs[i].dims[axis] = (int32_t)x->dim[axis];
  }
  return SATU_OK;
}

#define RUNNER_CALLBACK(name)                                                           \
  static satu_status runner_custom_##name(void *context, const satu_micro_call *call) { \
    const runner_custom *custom = context;                                              \
    return runner_call(custom, custom->source->name, call, NULL);                       \
  }
RUNNER_CALLBACK(set_up)
RUNNER_CALLBACK(reset)
RUNNER_CALLBACK(run)

static satu_status runner_custom_infer(void *context, const satu_micro_call *call) {
  const runner_custom *custom = context;
  satu_custom_needs needs = {0};
  SATU_TRY(runner_call(custom, custom->source->infer, call, &needs));
  *call->needs = (satu_micro_needs){.table_bytes = needs.table_bytes,
                                    .state_bytes = needs.state_bytes,
                                    .scratch_bytes = needs.scratch_bytes,
                                    .set_up = runner_custom_set_up,
                                    .reset = runner_custom_reset};
  return SATU_OK;
}

static const satu_micro_custom_op *const *runner_custom_table(micro_runner *runner, const satu_model *model) {
  const size_t count = (size_t)model->custom_op_count;
  const satu_micro_custom_op **table = SATU_TAKE(&runner->region, const satu_micro_custom_op *, count + 1);
  runner_custom *customs = SATU_TAKE(&runner->region, runner_custom, count);
  for (size_t i = 0; table && customs && i < count; i++) {
    const satu_custom_op *op = &model->custom_ops[i];
    customs[i] = (runner_custom){.op = {.name = op->name,
                                        .context = &customs[i],
                                        .run = runner_custom_run,
                                        .infer = runner_custom_infer,
                                        .shapes_depend_on_data = op->shapes_depend_on_data},
                                 .source = op,
                                 .runner = runner};
    table[i] = &customs[i].op;
  }
  return customs ? table : NULL;
}

static bool runner_is_current(const micro_runner *runner, satu_session *session, size_t subgraph) {
  bool same = runner->micro && runner->subgraph == subgraph;
  for (size_t i = 0; same && i < satu_session_input_count(session); i++) {
    const satu_operand *x = &satu_session_input(session, i)->operand;
    same = satu_same_shape(x, &runner->shapes[i]) && x->string_bytes == runner->shapes[i].string_bytes;
  }
  return same;
}

static satu_status runner_configure(micro_runner *runner, satu_session *session, size_t subgraph) {
  const satu_model *model = session->model;
  satu_error *err = &runner->error;
  if (model->module.slot_count > 0 && subgraph > 0)
    return satu_fail(err, SATU_UNSUPPORTED, "the micro backend shares no state between signatures");
  if (runner->micro && runner->micro->states && runner->has_run)
    return satu_fail(err, SATU_UNSUPPORTED,
                     "the micro backend keeps no state across a resize: reset the session first");
  runner->micro = NULL;
  runner->subgraph = subgraph;
  satu_region_reset(&runner->region);
  runner->shapes = SATU_TAKE(&runner->region, satu_operand, satu_session_input_count(session));
  satu_vector file;
  SATU_TRY(satu_model_micro_file(model, &runner->file, &file, err));
  satu_micro_options options = {.size = sizeof options,
                                .model = file.data,
                                .model_size = file.count,
                                .ops = satu_micro_all_ops,
                                .custom_ops = runner_custom_table(runner, model),
                                .least_capacity = model->micro_capacity,
                                .subgraph = subgraph,
                                .error = err};
  if (!runner->shapes || !options.custom_ops) return satu_no_memory(err);
  for (size_t i = 0; i < satu_session_input_count(session); i++)
    runner->shapes[i] = satu_session_input(session, i)->operand;
  satu_micro_report report = {.arena_size = 1 << 14, .at_least = true};
  satu_status status = SATU_NO_MEMORY;
  for (bool exact = false; status == SATU_NO_MEMORY && !exact && report.arena_size < SATU_MICRO_MAX_BYTES;) {
    exact = !report.at_least;
    options.arena_size = exact ? report.arena_size : 2 * report.arena_size;
    SATU_TRY(satu_budget_reserve(session->budget, &runner->arena, options.arena_size, err));
    options.arena = runner->arena.data;
    status = satu_micro_configure_on(&(satu_micro_host){.inputs = runner->shapes}, &options, &runner->micro, &report);
  }
  return status;
}

static satu_status runner_run(micro_runner *runner, satu_session *session) {
  const size_t subgraph = (size_t)(session->selected->graph - session->model->module.graphs);
  const satu_plan *plan = session->selected;
  for (int i = 0; i < plan->schedule->segment_count; i++)
    SATU_TRY(satu_admit_segment(plan, &plan->segments[i], &runner->error));
  if (!runner_is_current(runner, session, subgraph)) SATU_TRY(runner_configure(runner, session, subgraph));
  for (size_t i = 0; i < satu_session_input_count(session); i++) {
    const satu_tensor *input = satu_session_input(session, i);
    if (satu_tensor_bytes(input) > 0) memcpy(satu_micro_input(runner->micro, i), input->data, satu_tensor_bytes(input));
  }
  runner->has_run = true;
  satu_micro_cancel(runner->micro);
  for (bool done = false; !done;) {
    SATU_TRY(satu_control_check(session->control, true, &runner->error));
    SATU_TRY(satu_micro_step(runner->micro, &done, NULL));
  }
  const satu_graph *graph = session->selected->graph;
  for (size_t i = 0; i < satu_session_input_count(session); i++) {
    satu_tensor *input = satu_session_input(session, i);
    if (graph->values[graph->inputs[i].value].updated && satu_tensor_bytes(input) > 0)
      memcpy(input->data, satu_micro_input(runner->micro, i), satu_tensor_bytes(input));
  }
  satu_micro_tensor output;
  for (size_t i = 0; satu_micro_describe_output(runner->micro, i, &output); i++) {
    satu_operand x = runner_operand(&output);
    if (x.type == SATU_STRING) x.string_bytes = satu_read_u32(output.data, satu_elements(&x) + 1);
    SATU_TRY(satu_tensor_assign(satu_session_output(session, i), &x, output.data, &runner->error));
  }
  return SATU_OK;
}

static satu_status runner_run_session(satu_session *session, void **context, satu_error *err) {
  if (session->observer.active)
    return satu_fail(err, SATU_UNSUPPORTED, "the micro backend cannot be profiled, watched or traced");
  if (!*context) *context = satu_allocate_zeroed(sizeof(micro_runner));
  micro_runner *runner = *context;
  if (!runner) return satu_no_memory(err);
  runner->custom_error.text[0] = 0;
  const satu_status status = runner_run(runner, session);
  if (status == SATU_OK) return SATU_OK;
  const char *cause = runner->custom_error.text;
  return satu_fail(err, status, "%s%s%.1000s", runner->error.text, *cause ? ": " : "", cause);
}

static void runner_reset(void *context) {
  micro_runner *runner = context;
  if (!runner->micro) return;
  satu_micro_reset(runner->micro);
  runner->has_run = false;
}

static void runner_destroy(void *context) {
  micro_runner *runner = context;
  satu_allocation_free(&runner->file);
  satu_allocation_free(&runner->arena);
  satu_region_free(&runner->region);
  satu_region_free(&runner->call_region);
  satu_free(runner);
}

const satu_runner satu_micro_runner = {
    .name = "micro", .reads_file = true, .run = runner_run_session, .reset = runner_reset, .destroy = runner_destroy};
