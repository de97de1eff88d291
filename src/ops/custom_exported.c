// A custom operator in exported code, which has no stage before the run. The first step after a reset infers and sets
// up.
#include "ops/custom.h"

_Static_assert(sizeof(satu_micro_tensor) <= SATU_EXPORTED_TENSOR_BYTES, "the exporter leaves this much room for one");

static const satu_micro_custom_op *exported_find(const satu_micro_custom_op *const *ops, const char *name) {
  while (*ops && (!(*ops)->name || !(*ops)->run || strcmp((*ops)->name, name) != 0)) ops++;
  return *ops;
}

// Only constants get their data.
static void exported_describe(const satu_exported_custom *p, const satu_buffers *io, satu_micro_tensor *tensors) {
  for (size_t i = 0; i < p->input_count + p->output_count; i++) {
    const satu_exported_port *port = &p->ports[i];
    tensors[i] = (satu_micro_tensor){.data = port->constant ? (void *)io->in[i] : NULL,
                                     .bytes = port->bytes,
                                     .type = port->type,
                                     .rank = port->rank,
                                     .scale = port->scale,
                                     .zero_point = port->zero_point};
    memcpy(tensors[i].dims, port->dims, sizeof port->dims);
  }
}

static satu_status exported_infer(const satu_exported_custom *p, const satu_micro_custom_op *op, satu_micro_call call,
                                  satu_micro_needs *needs) {
  if (op->shapes_depend_on_data) return SATU_UNSUPPORTED;
  call.needs = needs;
  if (op->infer) SATU_TRY(op->infer(op->context, &call));
  for (size_t i = 0; i < p->output_count; i++) {
    const satu_exported_port *stored = &p->ports[p->input_count + i];
    if (call.outputs[i].rank != stored->rank ||
        memcmp(call.outputs[i].dims, stored->dims, (size_t)stored->rank * sizeof(int32_t)) != 0)
      return SATU_INVALID_MODEL;
  }
  SATU_TRY(satu_custom_check_needs(needs->table_bytes, needs->state_bytes, needs->scratch_bytes, NULL));
  const bool fits = satu_round_up(needs->table_bytes, 8) + needs->state_bytes <= p->kept_bytes &&
                    needs->scratch_bytes <= p->scratch_bytes;
  return fits ? SATU_OK : SATU_NO_MEMORY;
}

static void exported_lend_memory(const satu_exported_custom *p, const satu_buffers *io, satu_exported_header header,
                                 satu_micro_call *call) {
  uint8_t *kept = (uint8_t *)io->state + sizeof header;
  call->tables = header.table_bytes > 0 ? kept : NULL;
  call->state = header.state_bytes > 0 ? kept + header.table_bytes : NULL;
  call->state_size = header.state_bytes;
  call->scratch = header.scratch_bytes > 0 ? (uint8_t *)io->scratch + p->scratch_at : NULL;
}

static satu_status exported_start(const satu_exported_custom *p, const satu_buffers *io, const satu_micro_custom_op *op,
                                  satu_micro_call call) {
  satu_micro_needs needs = {0};
  SATU_TRY(exported_infer(p, op, call, &needs));
  satu_exported_header header = {.started = true, .table_bytes = (uint32_t)satu_round_up(needs.table_bytes, 8)};
  memset(io->state, 0, sizeof header + p->kept_bytes);
  exported_lend_memory(p, io, header, &call);
  if (needs.set_up) SATU_TRY(needs.set_up(op->context, &call));
  header.state_bytes = (uint32_t)needs.state_bytes;
  header.scratch_bytes = (uint32_t)needs.scratch_bytes;
  exported_lend_memory(p, io, header, &call);
  if (needs.reset && call.state) SATU_TRY(needs.reset(op->context, &call));
  *(satu_exported_header *)io->state = header;
  return SATU_OK;
}

satu_status satu_custom_run_exported(const void *params, const satu_buffers *io,
                                     const satu_micro_custom_op *const *ops) {
  const satu_exported_custom *p = params;
  const satu_micro_custom_op *op = exported_find(ops, (const char *)params + p->name_at);
  if (!op) return SATU_UNSUPPORTED;
  satu_micro_tensor *tensors = (satu_micro_tensor *)((uint8_t *)io->scratch + p->tensors_at);
  exported_describe(p, io, tensors);
  satu_micro_call call = {.options = (const uint8_t *)params + p->options_at,
                          .options_size = p->options_size,
                          .inputs = tensors,
                          .input_count = p->input_count,
                          .outputs = tensors + p->input_count,
                          .output_count = p->output_count};
  const satu_exported_header *header = io->state;
  if (!header->started) SATU_TRY(exported_start(p, io, op, call));
  exported_lend_memory(p, io, *header, &call);
  for (size_t i = 0; i < p->input_count + p->output_count; i++)
    tensors[i].data = satu_custom_connect(io, p->input_count, i, p->ports[i].offset, p->ports[i].bytes);
  SATU_TRY(op->run(op->context, &call));
  for (size_t i = 0; i < p->output_count; i++)
    satu_custom_collect(io, i, call.outputs[i].data, p->ports[p->input_count + i].bytes);
  return SATU_OK;
}
