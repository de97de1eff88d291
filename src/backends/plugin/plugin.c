#include "backends/plugin/plugin.h"

#include "backends/plugin/part.h"
#include "ops/nn/conv.h"

typedef struct {
  satu_part_run run; // First, so that a plug-in's pointer is one to this.
  const satu_plugin *plugin;
  satu_part part;
  void *bound;
  const satu_host *host;
  void *operator_scratch;
} plugin_step;

satu_status satu_plugin_result(const satu_plugin *plugin, satu_status status, satu_error *cause, satu_error *err) {
  if (status == SATU_OK) return SATU_OK;
  return satu_fail(err, status, "backend %s: %s", plugin->name, satu_callback_cause(cause, "it failed"));
}

const char *satu_plugin_claim(const satu_plugin *plugin, satu_string name) {
  for (const char *const *claim = plugin->claims; claim && *claim; claim++)
    if (satu_string_equal(name, satu_string_of(*claim))) return *claim;
  return NULL;
}

static bool plugin_stopped(const satu_part_run *run) {
  const satu_host *host = ((const plugin_step *)run)->host;
  return satu_control_check(host->control, host->thread == 0, NULL) != SATU_OK;
}

static void plugin_parallel_for(const satu_part_run *run, size_t count, satu_task_fn *task, const void *context) {
  satu_pool_run(((const plugin_step *)run)->host->pool, count, task, context);
}

static satu_status plugin_run_operator(const satu_part_run *run, const satu_part_operator *op,
                                       const void *const *inputs, void *const *outputs, satu_error *err) {
  const satu_op_view *view = &((const satu_shown_operator *)op)->bound->view;
  const satu_buffers io = {.in = inputs, .out = outputs, .scratch = ((const plugin_step *)run)->operator_scratch};
  return satu_op_run_for(view->op, view->family)(view->params, &io, err);
}

static satu_status plugin_call(const satu_step *step, const satu_host *host, bool wait, satu_error *err) {
  plugin_step *s = (plugin_step *)step->params;
  s->host = host;
  satu_error cause;
  cause.text[0] = 0;
  const satu_status status = (wait ? s->plugin->wait : s->plugin->run)(s->bound, &s->run, &cause);
  if (status == SATU_CANCELLED) SATU_TRY(satu_control_check(host->control, false, err)); // It may be the deadline.
  return satu_plugin_result(s->plugin, status, &cause, err);
}

static satu_status plugin_start(const satu_step *step, const satu_host *host, satu_error *err) {
  plugin_step *s = (plugin_step *)step->params;
  s->run = (satu_part_run){.inputs = step->io.in,
                           .outputs = step->io.out,
                           .scratch = step->io.scratch,
                           .stopped = plugin_stopped,
                           .parallel_for = plugin_parallel_for,
                           .run_operator = plugin_run_operator};
  s->operator_scratch = (uint8_t *)step->io.scratch + satu_round_up(s->part.scratch_bytes, SATU_ALIGNMENT);
  return plugin_call(step, host, false, err);
}

static satu_status plugin_wait(const satu_step *step, const satu_host *host, satu_error *err) {
  return plugin_call(step, host, true, err);
}

static satu_status plugin_start_and_wait(const satu_step *step, const satu_host *host, satu_error *err) {
  SATU_TRY(plugin_start(step, host, err));
  return plugin_wait(step, host, err);
}

static void plugin_unbind(const satu_step *step) {
  const plugin_step *s = step->params;
  s->plugin->unbind(s->bound);
}

static satu_status plugin_bind(void *context, satu_partition *partition, satu_error *err) {
  const satu_open_plugin *open = context;
  const satu_plugin *plugin = &open->plugin;
  plugin_step *s = SATU_TAKE(partition->region, plugin_step, 1);
  satu_step *step = s ? satu_add_step(partition, partition->nodes) : NULL;
  if (!step) return satu_no_memory(err);
  satu_part *part = &s->part;
  int *border;
  SATU_TRY(satu_describe_part(partition, part, &border, err));
  part->custom_ops = partition->custom_ops;
  part->threads = partition->threads;
  part->linear = partition->linear;
  s->plugin = plugin;
  step->params = s;
  satu_error cause;
  cause.text[0] = 0;
  const satu_status status =
      satu_plugin_result(plugin, plugin->bind(open->context, part, &s->bound, &cause), &cause, err);
  if (status != SATU_OK) return satu_node_wrap(partition->nodes->node, status, err);
  step->release = plugin->unbind ? plugin_unbind : NULL;
  if (part->scratch_bytes > SIZE_MAX / 4) return satu_no_memory(err);

  for (int i = 0; i < partition->count; i++) {
    if (i > 0) satu_step_absorb(step, &partition->nodes[i]);
    step->scratch_bytes = satu_max_size(step->scratch_bytes, partition->nodes[i].view.scratch_bytes);
  }
  step->scratch_bytes += satu_round_up(part->scratch_bytes, SATU_ALIGNMENT);
  step->reads = border;
  step->read_count = (int)part->input_count;
  step->writes = border + part->input_count;
  step->write_count = (int)part->output_count;
  step->forms = part->input_forms;
  step->run = plugin->wait ? plugin_start_and_wait : plugin_start;
  step->start = plugin->wait ? plugin_start : NULL;
  step->wait = plugin_wait;
  step->kernel = part->kernel ? part->kernel : plugin->name;
  step->tuned = true;
  return SATU_OK;
}

static const char *plugin_why_not_offered(const satu_op_view *view) {
  if (view->op->updated_inputs || view->state_bytes > 0) return "plug-ins take no operator with state";
  for (int i = 0; i < view->in_count + view->out_count; i++)
    if ((i < view->in_count ? view->in[i] : view->out[i - view->in_count]).type == SATU_STRING)
      return "plug-ins take no strings";
  if (view->op->id == SATU_OP_FULLY_CONNECTED &&
      SATU_OPTIONS(view, satu_fully_connected_options)->weights_format != SATU_WEIGHTS_PLAIN)
    return "plug-ins take no shuffled weights";
  // These have a builtin's name, but one more input, and scales that a satu_part_tensor cannot describe.
  if (view->op->id == SATU_OP_BLOCKWISE_FULLY_CONNECTED || view->op->id == SATU_OP_BLOCKWISE_EMBEDDING_LOOKUP)
    return "plug-ins take no blockwise weights";
  return NULL;
}

static const char *plugin_refuses(void *context, const satu_partition *one) {
  const satu_open_plugin *open = context;
  const char *reason = plugin_why_not_offered(&one->nodes->view);
  if (reason) return reason;
  satu_part part;
  int *border;
  if (satu_describe_part(one, &part, &border, NULL) != SATU_OK) return satu_refused_for_memory;
  return open->plugin.refuses(open->context, part.operators[0]);
}

static satu_status plugin_compile(const satu_backend_options *options, void **context, satu_error *err) {
  const satu_plugin *plugin = options->plugin;
  satu_open_plugin *open = satu_allocate(sizeof *open);
  if (!open) return satu_no_memory(err);
  *open = (satu_open_plugin){*plugin, plugin->user};
  satu_error cause;
  cause.text[0] = 0;
  const satu_status status =
      plugin->open ? plugin->open(plugin->user, &(satu_plugin_options){options->precision}, &open->context, &cause)
                   : SATU_OK;
  if (status == SATU_OK)
    *context = open;
  else
    satu_free(open);
  return satu_plugin_result(plugin, status, &cause, err);
}

static void plugin_release(void *context) {
  const satu_open_plugin *open = context;
  if (open->plugin.close) open->plugin.close(open->context);
  satu_free(context);
}

static const char *plugin_device(const void *context) {
  const satu_open_plugin *open = context;
  const char *device = open->plugin.device ? open->plugin.device(open->context) : NULL;
  return device ? device : open->plugin.name;
}

const satu_backend satu_plugin_backend = {.name = "plug-in",
                                          .compile = plugin_compile,
                                          .release = plugin_release,
                                          .refuses = plugin_refuses,
                                          .bind = plugin_bind,
                                          .kernel_set = plugin_device};
