#include "mock_plugin.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/arith.h"

typedef struct {
  mock_settings *settings;
  const satu_part *part;
  void **memory; // Per tensor, and then room for the addresses of one operator.
} mock_part;

static bool mock_lists(const char *list, const char *name) {
  for (const char *at = list; at && (at = strstr(at, name)); at++)
    if ((at == list || at[-1] == ' ') && at[strlen(name)] == ' ') return true;
  return false;
}

static satu_status mock_result(const mock_settings *settings, const char *stage, satu_error *error) {
  if (!settings->fails || strcmp(settings->fails, stage) != 0) return SATU_OK;
  (void)snprintf(error->text, sizeof error->text, "the device is lost in %s", stage);
  return SATU_DEVICE_ERROR;
}

static satu_status mock_open(void *user, const satu_plugin_options *options, void **context, satu_error *error) {
  mock_settings *settings = *context = user;
  const satu_status status = mock_result(settings, "open", error);
  settings->models += status == SATU_OK;
  return status;
}

static void mock_close(void *context) { ((mock_settings *)context)->models--; }
static const char *mock_device(void *context) { return "mock device"; }

static const char *mock_refuses(void *context, const satu_part_operator *op) {
  const mock_settings *settings = context;
  return !settings->takes || mock_lists(settings->takes, op->name) ? NULL : "it is not on the list";
}

static void mock_log_names(FILE *log, const char *kind, const satu_part_tensor *const *tensors, size_t count) {
  (void)fprintf(log, " %s", kind);
  for (size_t i = 0; i < count; i++) (void)fprintf(log, " %s", tensors[i]->name);
}

static void mock_log(const char *path, const satu_part *part) {
  FILE *log = path ? fopen(path, "a") : NULL;
  if (!log) return;
  (void)fprintf(log, "part %s", part->linear ? "linear" : "overlapping");
  mock_log_names(log, "from", part->inputs, part->input_count);
  mock_log_names(log, "to", part->outputs, part->output_count);
  for (const satu_custom_op *const *op = part->custom_ops; *op; op++) (void)fprintf(log, " knows %s", (*op)->name);
  for (size_t n = 0; n < part->operator_count; n++) {
    const satu_part_operator *op = part->operators[n];
    (void)fprintf(log, "\n%d %s", op->index, op->name);
    for (size_t i = 0; i < op->option_count; i++)
      (void)fprintf(log, " %s=%g", op->options[i].name, op->options[i].value);
  }
  (void)fputc('\n', log);
  (void)fclose(log);
}

static void mock_unbind(void *bound) {
  mock_part *self = bound;
  for (size_t i = 0; i < self->part->tensor_count; i++) free(self->memory[i]);
  self->settings->parts--;
  free((void *)self->memory);
  free(self);
}

static satu_status mock_bind(void *context, satu_part *part, void **bound, satu_error *error) {
  mock_settings *settings = context;
  if (mock_result(settings, "bind", error) != SATU_OK) return SATU_DEVICE_ERROR;
  mock_log(settings->log, part);
  size_t edges = 1;
  for (size_t i = 0; i < part->operator_count; i++)
    edges = satu_max_size(edges, part->operators[i]->input_count + part->operators[i]->output_count);
  mock_part *self = malloc(sizeof *self);
  if (!self) return SATU_NO_MEMORY;
  *self = (mock_part){settings, part, (void **)calloc(part->tensor_count + edges, sizeof(void *))};
  if (!self->memory) {
    free(self);
    return SATU_NO_MEMORY;
  }
  settings->parts++;
  bool complete = true;
  for (size_t i = 0; i < part->tensor_count && complete; i++) {
    if (!part->tensors[i]->constant) self->memory[i] = calloc(part->tensors[i]->bytes + 1, 1);
    complete = part->tensors[i]->constant || self->memory[i];
  }
  if (!complete) {
    mock_unbind(self);
    return SATU_NO_MEMORY;
  }
  for (size_t i = 0; i < part->input_count; i++) part->input_forms[i] = settings->forms;
  for (size_t i = 0; i < part->output_count; i++) part->output_forms[i] = settings->forms;
  *bound = self;
  return SATU_OK;
}

// The mock's own reading of the forms, for float32 and int8.
typedef struct {
  const satu_part_tensor *tensor;
  unsigned forms;
  void *plain, *formed;
  bool inward;
} mock_transfer;

static bool mock_changes_type(const mock_transfer *t) {
  return (t->forms & (SATU_FORM_FLOAT16 | SATU_FORM_FLOAT32)) &&
         (t->tensor->type == SATU_FLOAT32 || (t->tensor->type == SATU_INT8 && t->tensor->scale_count > 0));
}

static void mock_transfer_real(const mock_transfer *t, size_t plain, size_t formed) {
  const satu_part_tensor *x = t->tensor;
  const bool half = t->forms & SATU_FORM_FLOAT16, quantized = x->type == SATU_INT8;
  const float scale = quantized ? x->scales[0] : 1, zero = quantized ? (float)x->zero_points[0] : 0;
  if (t->inward) {
    const float real = half ? satu_f16_to_float(((uint16_t *)t->formed)[formed]) : ((float *)t->formed)[formed];
    if (quantized) ((int8_t *)t->plain)[plain] = (int8_t)(roundf(real / scale) + zero);
    if (!quantized) ((float *)t->plain)[plain] = real;
    return;
  }
  const float real = quantized ? ((float)((int8_t *)t->plain)[plain] - zero) * scale : ((float *)t->plain)[plain];
  if (half) ((uint16_t *)t->formed)[formed] = satu_float_to_f16(real);
  if (!half) ((float *)t->formed)[formed] = real;
}

enum { MOCK_TASKS = 2 };

static void mock_transfer_share(const void *context, size_t task, int thread) {
  const mock_transfer *t = context;
  const satu_part_tensor *x = t->tensor;
  const bool transposed = (t->forms & SATU_FORM_CHANNELS_FIRST) && x->rank == 4;
  const size_t channels = transposed ? (size_t)x->dims[3] : 1, size = x->bytes / x->elements;
  const size_t pixels = transposed ? (size_t)(x->dims[1] * x->dims[2]) : 1, item = pixels * channels;
  for (size_t i = x->elements * task / MOCK_TASKS; i < x->elements * (task + 1) / MOCK_TASKS; i++) {
    const size_t formed = i / item * item + i % channels * pixels + i % item / channels;
    char *a = (char *)t->plain + i * size, *b = (char *)t->formed + formed * size;
    if (mock_changes_type(t))
      mock_transfer_real(t, i, formed);
    else
      memcpy(t->inward ? a : b, t->inward ? b : a, size);
  }
}

static void mock_copy(const mock_part *self, const satu_part_run *run, const satu_part_tensor *tensor, void *formed,
                      bool inward) {
  const mock_transfer t = {tensor, self->settings->forms, self->memory[tensor->id], formed, inward};
  if (t.forms == 0)
    memcpy(inward ? t.plain : formed, inward ? formed : t.plain, tensor->bytes);
  else if (tensor->elements > 0)
    run->parallel_for(run, MOCK_TASKS, mock_transfer_share, &t);
}

// Quicker than the C library's, which gives automatic placement something to find. It holds down to -100.
static void mock_elu(const float *restrict in, float *restrict out, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const float below = (in[i] - __builtin_fabsf(in[i])) / 2, x = below / 64;
    float power = 1 + x * (1 + x * (0.5F + x * (1.0F / 6 + x / 24)));
#pragma GCC unroll 6
    for (int squaring = 0; squaring < 6; squaring++) power *= power;
    out[i] = (in[i] - below) + (power - 1);
  }
}

static const char *const mock_claims[] = {"BULK", "npu-op", "test.scale", NULL};

static satu_status mock_compute(const mock_part *self, const satu_part_run *run, const satu_part_operator *op,
                                satu_error *error) {
  void **in = self->memory + self->part->tensor_count, **out = in + op->input_count;
  for (size_t i = 0; i < op->input_count; i++) {
    const satu_part_tensor *x = op->inputs[i];
    in[i] = !x ? NULL : x->constant ? (void *)x->data : self->memory[x->id];
  }
  for (size_t i = 0; i < op->output_count; i++) out[i] = self->memory[op->outputs[i]->id];
  if (mock_lists(self->settings->slow, op->name)) nanosleep(&(struct timespec){0, 2000000}, NULL);
  const bool fed = op->input_count > 0 && op->inputs[0] && in[0];
  if (fed && mock_lists("BULK npu-op test.scale ", op->name)) {
    for (size_t i = 0; i < op->outputs[0]->bytes; i++)
      ((uint8_t *)out[0])[i] =
          (uint8_t)(((const uint8_t *)in[0])[i] + ((const uint8_t *)op->bytes)[op->byte_count - 1]);
    return SATU_OK;
  }
  if (!fed || strcmp(op->name, "ELU") != 0 || op->inputs[0]->type != SATU_FLOAT32)
    return run->run_operator(run, op, (const void *const *)in, out, error);
  mock_elu(in[0], out[0], op->outputs[0]->elements);
  return SATU_OK;
}

static satu_status mock_run(void *bound, const satu_part_run *run, satu_error *error) {
  const mock_part *self = bound;
  const satu_part *part = self->part;
  if (self->settings->fails && strcmp(self->settings->fails, "hang") == 0) {
    while (!run->stopped(run)) nanosleep(&(struct timespec){0, 100000}, NULL);
    return SATU_CANCELLED;
  }
  for (size_t i = 0; i < part->input_count; i++) mock_copy(self, run, part->inputs[i], (void *)run->inputs[i], true);
  for (size_t i = 0; i < part->operator_count; i++) {
    const satu_status status = mock_compute(self, run, part->operators[i], error);
    if (status != SATU_OK) return status;
  }
  for (size_t i = 0; i < part->output_count; i++) mock_copy(self, run, part->outputs[i], run->outputs[i], false);
  return mock_result(self->settings, self->settings->deferred ? "wait" : "run", error);
}

static satu_status mock_start(void *bound, const satu_part_run *run, satu_error *error) {
  const mock_part *self = bound;
  if (mock_result(self->settings, "run", error) != SATU_OK) return SATU_DEVICE_ERROR;
  for (size_t i = 0; i < self->part->output_count; i++) memset(run->outputs[i], 0x55, self->part->outputs[i]->elements);
  const int started = ++self->settings->started;
  if (started > self->settings->most_started) self->settings->most_started = started;
  return SATU_OK;
}

static satu_status mock_wait(void *bound, const satu_part_run *run, satu_error *error) {
  ((mock_part *)bound)->settings->started--;
  return mock_run(bound, run, error);
}

static satu_status mock_describe(void *context, const void *data, size_t size, satu_bulk_ports *ports,
                                 satu_error *error) {
  static const float scale = 0.5F;
  static const int64_t zero_point = 3;
  static const satu_part_tensor tensors[] = {
      {0, "tvn_input0", SATU_UINT8, 1, {4}, .scales = &scale, .zero_points = &zero_point, .scale_count = 1},
      {1, "tvn_out0", SATU_UINT8, 1, {4}, .scales = &scale, .zero_points = &zero_point, .scale_count = 1}};
  static const satu_part_tensor *const list[] = {&tensors[0], &tensors[1]};
  *ports = (satu_bulk_ports){list, list + 1, 1, 1};
  if (size == 5 && memcmp(data, "MOCK", 4) == 0) return SATU_OK;
  (void)snprintf(error->text, sizeof error->text, "it does not start with MOCK");
  return SATU_UNSUPPORTED;
}

satu_plugin mock_plugin(const char *name, mock_settings *settings) {
  return (satu_plugin){sizeof(satu_plugin),
                       SATU_PLUGIN_VERSION,
                       name,
                       mock_claims,
                       settings,
                       mock_open,
                       mock_close,
                       mock_device,
                       mock_refuses,
                       mock_bind,
                       mock_unbind,
                       settings->deferred ? mock_start : mock_run,
                       settings->deferred ? mock_wait : NULL,
                       mock_describe};
}

static int mock_number(const char *name) { return getenv(name) ? (int)strtol(getenv(name), NULL, 10) : 0; }

// The environment may change while the model is open.
static const char *mock_text(const char *name, char copy[static 512]) {
  const char *text = getenv(name);
  if (text) (void)snprintf(copy, 512, "%s", text);
  return text ? copy : NULL;
}

const satu_plugin *satu_plugin_entry(void) {
  static char texts[4][512];
  static mock_settings settings;
  static satu_plugin plugin;
  settings = (mock_settings){mock_text("SATU_MOCK_TAKES", texts[0]),   mock_text("SATU_MOCK_SLOW", texts[1]),
                             mock_text("SATU_MOCK_FAILS", texts[2]),   mock_text("SATU_MOCK_LOG", texts[3]),
                             (unsigned)mock_number("SATU_MOCK_FORMS"), mock_number("SATU_MOCK_DEFERRED")};
  plugin = mock_plugin("mock", &settings);
  plugin.version += mock_number("SATU_MOCK_VERSIONS_AHEAD");
  return &plugin;
}
