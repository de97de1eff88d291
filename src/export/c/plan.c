// Plans the arena of exported code, as the interpreter plans its own.
#include "export/c/program.h"
#include "memory/planner.h"
#include "micro/memory.h"

typedef struct {
  satu_c_program *program;
  satu_buffer *records; // Per buffer.
  satu_buffer *list, **tail;
  size_t count, bytes;
  uint16_t time;
} export_planner;

static satu_buffer *export_touch(export_planner *p, satu_c_place place) {
  if (place.buffer == SATU_NONE) return NULL;
  satu_c_buffer *buffer = &p->program->buffers[place.buffer];
  satu_buffer *record = &p->records[place.buffer];
  const bool first = !buffer->used;
  buffer->used = true;
  if (buffer->home != SATU_C_ARENA) return NULL;
  if (first) {
    *record = (satu_buffer){.bytes = buffer->bytes, .first = p->time};
    *p->tail = record;
    p->tail = &record->next;
    p->count++;
    p->bytes = satu_min_size(p->bytes + buffer->bytes, SATU_MICRO_MAX_BYTES);
  }
  record->last = buffer->lasting ? SATU_MICRO_END : (uint16_t)satu_max(record->last, p->time);
  return record;
}

static void export_offer_inputs(const export_planner *p, const satu_c_call *call, satu_buffer *output) {
  if (!output || output->first != p->time || call->in_place_bytes >= SATU_MICRO_MAX_BYTES) return;
  output->in_place_bytes = call->overwritable ? 0 : call->in_place_bytes;
  const uint64_t offered = call->overwritable ? call->overwritable : call->in_place_bytes > 0;
  for (int i = 0; i < 2 && i < call->in_count; i++) {
    const satu_c_place input = call->in[i];
    bool fits = (offered >> i & 1) && input.offset == 0 && p->program->buffers[input.buffer].home == SATU_C_ARENA;
    for (int j = 0; fits && j < call->in_count; j++)
      fits = j == i || call->in[j].buffer != input.buffer ||
             (j < 64 && (call->overwritable >> j & 1) && call->in[j].offset == 0);
    if (fits) output->over[i] = &p->records[input.buffer];
  }
}

static satu_status export_find_lifetimes(export_planner *p, satu_error *err) {
  const satu_c_program *program = p->program;
  uint16_t *label_times = SATU_TAKE(&program->module->region, uint16_t, (size_t)program->label_count);
  if (!label_times) return satu_no_memory(err);
  for (int i = 0; i < program->input_count; i++) export_touch(p, program->inputs[i].place);
  for (const satu_c_call *call = program->calls; call; call = call->next) {
    if (++p->time == SATU_MICRO_END) return satu_fail(err, SATU_UNSUPPORTED, "the steps pass the limit of 65534");
    for (int i = 0; i < call->in_count; i++) export_touch(p, call->in[i]);
    for (int i = 0; i < call->out_count; i++) export_touch(p, call->out[i]);
    if (call->out_count > 0) export_offer_inputs(p, call, export_touch(p, call->out[0]));
    export_touch(p, call->scratch);
    if (call->kind == SATU_C_LABEL) label_times[call->label] = p->time;
    if (call->kind == SATU_C_JUMP && label_times[call->label])
      satu_buffers_span_loop(p->list, label_times[call->label], p->time);
  }
  p->time = SATU_MICRO_END;
  for (int i = 0; i < program->output_count; i++) export_touch(p, program->outputs[i].place);
  if (p->count <= SATU_MICRO_MAX_BUFFERS && p->bytes < SATU_MICRO_MAX_BYTES) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "the tensors pass the limit of %d, or of 1 GiB in all",
                   SATU_MICRO_MAX_BUFFERS);
}

// Placing the largest buffers first can leave gaps. The interpreter lives with them, but here there is time to try
// again with those first that ended highest, and with one more in turn, since that alone goes round in circles. Leaves
// the best places in the records.
static satu_status export_place(const export_planner *p, size_t *best, satu_error *err) {
  enum { MOST_ROUNDS = UINT8_MAX, MOST_WORK = 1 << 24 }; // A round's work is the square of the buffers.
  const size_t count = (size_t)p->program->buffer_count, bytes = count * sizeof *p->records;
  satu_buffer *unplaced = satu_region_copy(&p->program->module->region, p->records, bytes);
  satu_buffer *placed = SATU_TAKE(&p->program->module->region, satu_buffer, count);
  if (!unplaced || !placed) return satu_no_memory(err);
  const size_t rounds = satu_min_size(1 + MOST_WORK / (1 + p->count * p->count), MOST_ROUNDS);
  for (size_t round = 1; round <= rounds; round++) {
    size_t used[2];
    memcpy(p->records, unplaced, bytes);
    satu_place_buffers(p->list, SIZE_MAX, NULL, used);
    if (round == 1 || satu_round_up(used[0], 16) < satu_round_up(*best, 16)) {
      *best = used[0];
      memcpy(placed, p->records, bytes);
    }
    size_t index = 0;
    for (const satu_buffer *chain = p->list; chain; chain = chain->next, index++)
      for (const satu_buffer *own = chain; own; own = own->overwriter)
        if (own->offset + own->bytes == used[0] || index == round % p->count)
          unplaced[chain - p->records].priority = (uint8_t)round;
  }
  memcpy(p->records, placed, bytes);
  return SATU_OK;
}

satu_status satu_c_plan(satu_c_program *program, satu_error *err) {
  export_planner p = {.program = program,
                      .records = SATU_TAKE(&program->module->region, satu_buffer, (size_t)program->buffer_count)};
  if (!p.records) return satu_no_memory(err);
  p.tail = &p.list;
  SATU_TRY(export_find_lifetimes(&p, err));
  size_t used = 0;
  SATU_TRY(export_place(&p, &used, err));
  program->arena_bytes = satu_round_up(satu_max_size(used, 1), 16);
  for (int i = 0; i < program->buffer_count; i++) {
    satu_c_buffer *buffer = &program->buffers[i];
    buffer->offset = buffer->home == SATU_C_STATE ? program->state_bytes : p.records[i].offset;
    if (buffer->home == SATU_C_STATE) program->state_bytes += satu_round_up(buffer->bytes, 16);
  }
  return SATU_OK;
}
