// Chooses the groups. The memory at a call or a group is taken to be that of the buffers alive there, which no other
// group changes. So one pass over the calls finds the lowest peak, and a second the fewest grouped calls that keep to
// it.
#include "export/c/bands.h"

#include "export/c/band_group.h"

#define BANDS_SLACK 16 // Bands cost a little time and flash, which a sixteenth of the peak is not worth.
#define BANDS_NEVER SIZE_MAX

typedef struct {
  int first, last; // Calls. The program's inputs start at -1, and its outputs last until the number of calls.
} bands_life;

typedef struct {
  satu_c_call *call;
  size_t before;                 // The bytes in the arena that are alive when it starts.
  size_t peak[SATU_MOST_STAGES]; // Of the group of 1, 2... calls from this one on, or BANDS_NEVER.
  size_t best;                   // A pass's score for the calls from this one on.
  int length;                    // Of the group with which that starts.
} bands_slot;

typedef struct {
  satu_c_program *program;
  bands_life *lives;
  bands_slot *slots; // One more than the calls.
  int count;
} bands_choice;

static void bands_touch(bands_choice *c, satu_c_place place, int call) {
  if (place.buffer == SATU_NONE) return;
  bands_life *life = &c->lives[place.buffer];
  *life = (bands_life){(int)satu_min(life->first, call), (int)satu_max(life->last, call)};
}

static size_t bands_bytes(const bands_choice *c, int buffer) {
  return buffer != SATU_NONE && c->program->buffers[buffer].home == SATU_C_ARENA ? c->program->buffers[buffer].bytes
                                                                                 : 0;
}

static void bands_find_lives(bands_choice *c) {
  const satu_c_program *program = c->program;
  for (int b = 0; b < program->buffer_count; b++) c->lives[b] = (bands_life){c->count, -1};
  for (int i = 0; i < program->input_count; i++) bands_touch(c, program->inputs[i].place, -1);
  for (int i = 0; i < program->output_count; i++) bands_touch(c, program->outputs[i].place, c->count);
  satu_c_call *call = program->calls;
  for (int i = 0; i < c->count; i++, call = call->next) {
    c->slots[i].call = call;
    for (int k = 0; k < call->in_count; k++) bands_touch(c, call->in[k], i);
    for (int k = 0; k < call->out_count; k++) bands_touch(c, call->out[k], i);
  }
  for (int b = 0; b < program->buffer_count; b++) { // Differences first, which may wrap.
    const bands_life life = c->lives[b];
    if (life.first >= life.last) continue;
    c->slots[life.first + 1].before += bands_bytes(c, b);
    if (life.last < c->count) c->slots[life.last + 1].before -= bands_bytes(c, b);
  }
  for (int i = 1; i < c->count; i++) c->slots[i].before += c->slots[i - 1].before;
}

// What an output adds to the memory, if it may lie over `input` in a buffer of `together` bytes (0: it may not).
static size_t bands_growth(const bands_choice *c, satu_c_place input, int last_call, size_t together, size_t apart) {
  const size_t bytes = bands_bytes(c, input.buffer);
  if (together == 0 || bytes == 0 || input.offset > 0 || c->lives[input.buffer].last > last_call) return apart;
  return satu_min_size(satu_max_size(together, bytes) - bytes, apart);
}

static size_t bands_peak_alone(const bands_choice *c, int index) {
  const satu_c_call *call = c->slots[index].call;
  size_t peak = c->slots[index].before + (call->kind == SATU_C_RUN ? bands_bytes(c, call->scratch.buffer) : 0);
  for (int k = 0; k < call->out_count; k++) {
    const int buffer = call->out[k].buffer;
    if (buffer == SATU_NONE || c->lives[buffer].first < index) continue;
    const size_t bytes = bands_bytes(c, buffer);
    size_t growth = bytes;
    for (int i = 0; k == 0 && i < call->in_count && i < 64; i++) {
      const size_t together = call->overwritable >> i & 1 ? bytes : i == 0 ? call->in_place_bytes : 0;
      growth = bands_growth(c, call->in[i], index, together, growth);
    }
    peak += growth;
  }
  return peak;
}

static void bands_find_peaks(bands_choice *c, int first) {
  bands_slot *slot = &c->slots[first];
  for (int i = 0; i < SATU_MOST_STAGES; i++) slot->peak[i] = i == 0 ? bands_peak_alone(c, first) : BANDS_NEVER;
  satu_band_group group = {0};
  int planes_last = -1; // The last call that needs a plane before the newest.
  for (int i = first; i < c->count && satu_band_group_add(&group, c->program, c->slots[i].call); i++) {
    const bands_life life = c->lives[c->slots[i].call->out[0].buffer];
    if (life.first < i) return;
    if (i > first && planes_last <= i) {
      satu_band_group_schedule(&group, c->program, NULL);
      slot->peak[i - first] =
          slot->before + group.scratch_bytes + bands_growth(c, group.input, i, group.in_place_bytes, group.out_bytes);
    }
    planes_last = (int)satu_max(planes_last, life.last);
  }
}

static size_t bands_lowest_peak(bands_choice *c) {
  for (int i = c->count - 1; i >= 0; i--) {
    bands_slot *slot = &c->slots[i];
    slot->best = BANDS_NEVER;
    for (int n = 1; n <= SATU_MOST_STAGES && i + n <= c->count; n++)
      slot->best = satu_min_size(slot->best, satu_max_size(slot->peak[n - 1], slot[n].best));
  }
  return c->slots[0].best;
}

static void bands_choose_fewest(bands_choice *c, size_t limit) {
  for (int i = c->count - 1; i >= 0; i--) {
    bands_slot *slot = &c->slots[i];
    slot->best = BANDS_NEVER;
    for (int n = 1; n <= SATU_MOST_STAGES && i + n <= c->count; n++) {
      if (slot->peak[n - 1] > limit || slot[n].best == BANDS_NEVER) continue;
      const size_t grouped = slot[n].best + (size_t)(n > 1 ? n : 0);
      if (grouped >= slot->best) continue;
      slot->best = grouped;
      slot->length = n;
    }
  }
}

satu_status satu_c_run_in_bands(satu_c_program *program, satu_error *err) {
  bands_choice c = {.program = program};
  for (const satu_c_call *call = program->calls; call; call = call->next) c.count++;
  c.lives = SATU_TAKE(&program->module->region, bands_life, (size_t)program->buffer_count + 1);
  c.slots = SATU_TAKE(&program->module->region, bands_slot, (size_t)c.count + 1);
  if (!c.lives || !c.slots) return satu_no_memory(err);
  bands_find_lives(&c);
  for (int i = 0; i < c.count; i++) bands_find_peaks(&c, i);
  const size_t lowest = bands_lowest_peak(&c);
  bands_choose_fewest(&c, lowest + lowest / BANDS_SLACK);

  for (int i = 0; i < c.count; i += c.slots[i].length) {
    if (c.slots[i].length == 1) continue;
    satu_band_group group = {0};
    for (int n = 0; n < c.slots[i].length; n++) satu_band_group_add(&group, program, c.slots[i + n].call);
    satu_band_group_schedule(&group, program, NULL);
    SATU_TRY(satu_band_group_call(&group, program, c.slots[i].call, err));
    c.slots[i].call->further_nodes = c.slots[i].length - 1;
  }
  return SATU_OK;
}
