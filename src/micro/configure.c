#include "base/options.h"
#include "micro/builder.h"

static satu_status configure_input(satu_micro_builder *b, size_t index, satu_micro_value **result) {
  const satu_micro_host *host = satu_micro_host_of(b);
  const int32_t tensor = satu_read_i32(b->scope->source.inputs.data, index);
  *result = b->scope->values[tensor];
  if (*result) return SATU_OK;
  satu_operand x;
  SATU_TRY(satu_micro_read_stored(b, tensor, &x));
  if (host && host->inputs) satu_copy_shape(&x, &host->inputs[index]);
  if (x.type == SATU_STRING) // The caller fills it as far as it needs.
    x.string_bytes =
        satu_max_size(satu_max_size(x.string_bytes, b->least_capacity), satu_strings_header_size(satu_elements(&x)));
  satu_micro_value *value = *result = b->scope->values[tensor] = SATU_MICRO_BORROW(&b->memory, satu_micro_value, 1);
  SATU_TRY(satu_micro_plan(b, value, satu_bytes(&x)));
  value->dynamic = x.type == SATU_STRING;
  return value->dynamic || (host && host->inputs) ? satu_micro_give_shape(b, value, &x) : SATU_OK;
}

SATU_MICRO_OWN_FRAME static satu_status configure_port(satu_micro_builder *b, size_t index) {
  satu_micro_port *port = &b->micro->ports[index];
  satu_micro_value *value;
  if (index < b->micro->input_count) {
    SATU_TRY(configure_input(b, index, &value));
  } else {
    satu_operand x;
    const int32_t tensor = satu_read_i32(b->scope->source.outputs.data, index - b->micro->input_count);
    SATU_TRY(satu_micro_read_input(b, tensor, false, &x, &value));
    port->data = (void *)x.data;
    if (!value) return SATU_OK;
    if (satu_micro_is_handle(value)) return satu_fail(b->err, SATU_UNSUPPORTED, "an output is a resource");
  }
  *port = (satu_micro_port){satu_micro_use(b, value), value->shape};
  return SATU_OK;
}

static satu_status configure_steps(satu_micro_builder *b, const satu_micro_options *options) {
  satu_micro *micro = b->micro = SATU_MICRO_KEEP(&b->memory, satu_micro, 0);
  if (!micro) return satu_no_memory(b->err);
  *micro = (satu_micro){.model = options->model,
                        .model_size = options->model_size,
                        .subgraph = options->subgraph,
                        .ops = options->ops,
                        .custom_ops = options->custom_ops,
                        .error = options->error};
  b->tail = &micro->first;
  b->buffers_tail = &b->buffers;
  SATU_TRY(satu_schema_open(&b->schema, micro->model, micro->model_size, b->err));
  SATU_TRY(satu_micro_enter(b, micro->subgraph));
  micro->input_count = b->scope->source.inputs.count;
  micro->output_count = b->scope->source.outputs.count;
  const size_t count = micro->input_count + micro->output_count;
  micro->ports = SATU_MICRO_TAKE(&b->memory, kept, satu_micro_port, count * sizeof(satu_micro_port));
  if (!micro->ports) return satu_no_memory(b->err);
  size_t index = 0;
  for (; index < micro->input_count; index++) SATU_TRY(configure_port(b, index));
  SATU_TRY(satu_micro_build_operators(b));
  b->time = SATU_MICRO_END;
  for (; index < count; index++) SATU_TRY(configure_port(b, index));
  return SATU_OK;
}

// A port that holds the address of a value, which is a temporary, gets that of the value's place.
static void configure_resolve(const satu_micro_memory *memory, uint8_t *const regions[2], void **port) {
  const size_t from_top = (uintptr_t)memory->base + memory->size - (uintptr_t)*port;
  if (from_top == 0 || from_top > memory->temporary.bytes) return;
  const satu_micro_value *value = *port;
  const satu_buffer *home = &value->root->buffer;
  *port = regions[home->slow] + home->offset + (value->root == value ? 0 : value->buffer.offset);
}

static size_t configure_padding(const void *arena) { return -(uintptr_t)arena % SATU_MICRO_ALIGNMENT; }

// The buffers are in the order of the steps that make them, and each is the start of a value.
static satu_status configure_tell_open_sizes(const satu_micro_builder *b, const satu_micro_host *host) {
  const satu_micro_step_record *step = NULL;
  int time = 0;
  for (const satu_buffer *buffer = b->buffers; buffer; buffer = buffer->next) {
    for (; time < buffer->first; time++) step = step ? step->next : b->micro->first;
    const satu_micro_value *value = (const satu_micro_value *)buffer;
    if (!value->dynamic) continue;
    const int32_t subgraph = step ? step->subgraph : (int32_t)b->micro->subgraph;
    SATU_TRY(host->has_open_size(host->context, subgraph, step ? step->node : -1, value->shape->capacity));
  }
  return SATU_OK;
}

static satu_status configure_memory(satu_micro_builder *b, const satu_micro_options *options,
                                    satu_micro_report *report) {
  const satu_micro_host *host = satu_micro_host_of(b);
  const bool planning = host && host->only_plans;
  const size_t padding = configure_padding(options->arena), slow_padding = configure_padding(options->slow_arena);
  const size_t start = padding + satu_round_up(b->memory.kept.counted, SATU_MICRO_ALIGNMENT);
  const size_t limit = planning ? host->board_arena_size : options->slow_arena ? options->arena_size : 0;
  size_t used[2];
  satu_place_buffers(b->buffers, limit == 0 ? SIZE_MAX : limit - satu_min_size(start, limit), NULL, used);
  report->arena_size = satu_max_size(report->arena_size, start + used[0]);
  report->slow_arena_size = used[1] ? slow_padding + used[1] : 0;
  report->at_least = false;
  if (planning) return host->has_open_size ? configure_tell_open_sizes(b, host) : SATU_OK;
  if (report->arena_size > options->arena_size || report->slow_arena_size > options->slow_arena_size)
    return SATU_NO_MEMORY;
  uint8_t *const regions[2] = {(uint8_t *)options->arena + start,
                               used[1] ? (uint8_t *)options->slow_arena + slow_padding : b->memory.base};
  for (satu_micro_step_record *step = b->micro->first; step; step = step->next)
    for (int i = 0; i <= step->in_count + step->out_count; i++) configure_resolve(&b->memory, regions, &step->ports[i]);
  for (size_t i = 0; i < b->micro->input_count + b->micro->output_count; i++)
    configure_resolve(&b->memory, regions, &b->micro->ports[i].data);
  satu_micro_reset(b->micro);
  return SATU_OK;
}

static satu_status configure_check(const satu_micro_options *options) {
  if (!options->model || !options->ops)
    return satu_fail(options->error, SATU_INVALID_ARGUMENT, "a model and a table are needed");
  if ((uintptr_t)options->model % 8 != 0)
    return satu_fail(options->error, SATU_INVALID_ARGUMENT, "the model must be aligned to 8 bytes");
  if (options->least_capacity >= SATU_MICRO_MAX_BYTES / 32)
    return satu_fail(options->error, SATU_INVALID_ARGUMENT, "the least capacity passes the limit of 32 MiB");
  return SATU_OK;
}

satu_status satu_micro_configure_on(const satu_micro_host *host, const satu_micro_options *given, satu_micro **micro,
                                    satu_micro_report *report) {
  satu_micro_report unwanted;
  if (!report) report = &unwanted;
  *report = (satu_micro_report){.node = -1};
  *micro = NULL;
  satu_micro_options options;
  SATU_TRY(satu_copy_options(&options, sizeof options, given, NULL));
  SATU_TRY(configure_check(&options));
  const size_t padding = configure_padding(options.arena);
  const size_t size = options.arena && options.arena_size > padding ? (options.arena_size - padding) / 8 * 8 : 0;
  satu_micro_builder b;
  b.dynamic_joins = 0;
  b.memory.peak = 0;
  satu_status status;
  uint64_t dynamic_joins;
  do {
    dynamic_joins = b.dynamic_joins;
    const size_t peak = b.memory.peak;
    b = (satu_micro_builder){
        .memory = {.base = size ? (uint8_t *)options.arena + padding : NULL, .size = size, .peak = peak},
        .err = options.error,
        .host = host,
        .least_capacity = options.least_capacity,
        .node = -1,
        .work_left = satu_min_size(options.model_size, 1 << 28) + (1 << 18),
        .dynamic_joins = dynamic_joins};
    if (SATU_ON_HOST && host) b.memory.board = host->board;
    status = configure_steps(&b, &options);
  } while (b.dynamic_joins != dynamic_joins);
  // Eight bytes more than planning takes, so that with one byte less it can still tell the size.
  report->arena_size = padding + b.memory.peak + 8;
  report->at_least = true;
  if (status == SATU_OK) status = configure_memory(&b, &options, report);
  if (status == SATU_OK) *micro = b.micro;
  if (status != SATU_NO_MEMORY) return satu_micro_blame(b.micro, b.subgraph, b.node, status, report);
  if (report->slow_arena_size > options.slow_arena_size)
    return satu_fail(b.err, status, "the slow arena has %zu bytes, but needs %zu", options.slow_arena_size,
                     report->slow_arena_size);
  return satu_fail(b.err, status, "the arena has %zu bytes, but needs %s%zu", options.arena_size,
                   report->at_least ? "at least " : "", report->arena_size);
}

satu_status satu_micro_configure(const satu_micro_options *options, satu_micro **micro, satu_micro_report *report) {
  return satu_micro_configure_on(NULL, options, micro, report);
}
