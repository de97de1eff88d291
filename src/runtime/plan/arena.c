// Where the values of a segment's steps lie.
#include "runtime/plan/dataflow.h"
#include "runtime/run/session.h"

typedef struct {
  int value; // The lasting value or constant that holds the bytes, or SATU_NONE for the arena.
  size_t offset;
} value_place;

struct satu_step_places {
  satu_storage scratch;
  value_place *edges; // The reads, then the writes.
  void **addresses;
};

typedef struct {
  satu_plan *plan;
  satu_segment_plan *planned;
  int step_count; // With those that are dropped.
  satu_buffer *list;
} arena_job;

static satu_storage *arena_storage(const arena_job *p, int value) {
  return &satu_plan_value(p->plan, p->planned, value)->storage;
}

// Lists a buffer for every value that a step touches, with its lifetime.
static void arena_list_buffers(arena_job *p) {
  enum { UNSEEN = -2 };
  const satu_segment_plan *planned = p->planned;
  for (const satu_step *step = planned->steps; step; step = step->next)
    for (int i = 0; i < satu_step_edge_count(step); i++)
      if (satu_step_edge(step, i) != SATU_NONE) arena_storage(p, satu_step_edge(step, i))->buffer.first = UNSEEN;
  satu_buffer **tail = &p->list;
  for (const satu_step *step = planned->steps; step; step = step->next) {
    for (int i = 0; i < satu_step_edge_count(step); i++) {
      const int value = satu_step_edge(step, i);
      if (value == SATU_NONE) continue;
      satu_storage *storage = arena_storage(p, value);
      satu_buffer *buffer = &storage->buffer;
      if (buffer->first == UNSEEN) {
        *storage = (satu_storage){.pinned = value < p->plan->graph->value_count && p->plan->schedule->lasting[value]};
        buffer->bytes = satu_bytes(satu_plan_operand(p->plan, planned, value));
        buffer->first = buffer->last = step->time;
        *tail = buffer;
        tail = &buffer->next;
      }
      if (!storage->pinned) buffer->last = satu_dataflow_join(planned->dataflow, buffer->last, step->time);
      if (i < step->read_count) continue;
      if (!storage->pinned) buffer->first = satu_dataflow_fork(planned->dataflow, buffer->first, step->time);
      satu_plan_value(p->plan, planned, value)->last_writer = step->time;
    }
  }
}

// Puts each step's scratch into the list, after the values that start by then.
static void arena_list_scratch(arena_job *p) {
  satu_buffer **link = &p->list;
  struct satu_step_places *places = p->planned->places;
  for (const satu_step *step = p->planned->steps; step; step = step->next, places++) {
    if (step->scratch_bytes == 0) continue;
    while (*link && (*link)->first <= step->time) link = &(*link)->next;
    places->scratch.buffer =
        (satu_buffer){.next = *link, .bytes = step->scratch_bytes, .first = step->time, .last = step->time};
    *link = &places->scratch.buffer;
  }
}

// Either side may lie in a caller's buffer or at an offset, which is aligned only for its own type.
static bool arena_alias(const arena_job *p, const satu_step *step) {
  const int from = step->reads[step->main->view.view_of], to = step->writes[0];
  const satu_value *source = &p->plan->graph->values[from], *view = &p->plan->graph->values[to];
  size_t offset;
  satu_storage *root = satu_storage_root(arena_storage(p, from), &offset);
  const int last = satu_dataflow_join(p->planned->dataflow, root->buffer.last, arena_storage(p, to)->buffer.last);
  if (!satu_value_steady(source) || !satu_value_steady(view) ||
      satu_type_bits(source->operand.type) != satu_type_bits(view->operand.type) ||
      !satu_storage_alias(arena_storage(p, to), arena_storage(p, from), step->main->view.view_offset))
    return false;
  root->buffer.last = last;
  return true;
}

// Every read that lies in the same memory must allow it.
static bool arena_may_overwrite(const arena_job *p, const satu_step *step, int read) {
  size_t offset;
  const satu_storage *root = satu_storage_root(arena_storage(p, step->reads[read]), &offset);
  for (int i = 0; i < step->read_count; i++)
    if (step->reads[i] != SATU_NONE && satu_storage_root(arena_storage(p, step->reads[i]), &offset) == root &&
        (i >= 64 || !(step->overwritable & SATU_IN(i))))
      return false;
  return root->buffer.last == step->time;
}

// Returns how many steps are left. A twin keeps them all, to show their outputs.
static size_t arena_share_buffers(const arena_job *p) {
  size_t count = 0;
  satu_step **link = &p->planned->steps, **last_view = &p->planned->views;
  for (satu_step *step; (step = *link);) {
    if (step->is_view && !p->plan->session->origin && arena_alias(p, step)) {
      if (p->planned->dataflow) p->planned->dataflow->nodes[step->time].step = NULL;
      *link = step->next;
      step->next = NULL;
      *last_view = step;
      last_view = &step->next;
      continue;
    }
    for (int i = 0; i < step->read_count && i < 64; i++)
      if ((step->overwritable & SATU_IN(i)) && arena_may_overwrite(p, step, i) &&
          satu_storage_overwrite(arena_storage(p, step->writes[0]), arena_storage(p, step->reads[i])))
        break;
    link = &step->next;
    count++;
  }
  return count;
}

static satu_status arena_count_live_bytes(const arena_job *p, satu_error *err) {
  size_t *changes = SATU_TAKE(&p->planned->region, size_t, (size_t)p->step_count + 2);
  if (!changes) return satu_no_memory(err);
  for (const satu_buffer *buffer = p->list; buffer; buffer = buffer->next) {
    changes[satu_max(buffer->first, 0)] += buffer->bytes;
    changes[buffer->last + 1] -= buffer->bytes;
  }
  for (int time = 1; time < p->step_count; time++) changes[time] += changes[time - 1];
  for (satu_step *step = p->planned->steps; step; step = step->next) step->live_bytes = changes[step->time];
  return SATU_OK;
}

static satu_status arena_run_long_step(const satu_step *step, const satu_host *host, satu_error *err) {
  SATU_TRY(step->run_unchecked(step, host, err));
  return satu_control_check(host->control, false, err);
}

// Looking at the clock before each step would slow the smallest models. There is no telling what a caller's code costs.
static void arena_mark_checks(const arena_job *p) {
  enum { WORK_PER_CHECK = 1 << 17 };
  uint64_t work = 0;
  for (satu_step *step = p->planned->steps; step; step = step->next) {
    uint64_t own = step->ordered || step->forms ? WORK_PER_CHECK : step->multiply_adds;
    for (int i = 0; i < satu_step_edge_count(step); i++)
      if (satu_step_edge(step, i) != SATU_NONE) own += arena_storage(p, satu_step_edge(step, i))->buffer.bytes;
    step->checks = work + own >= WORK_PER_CHECK;
    work = own + (step->checks ? 0 : work);
    if (!step->is_long) continue;
    step->run_unchecked = step->run;
    step->run = arena_run_long_step;
  }
}

// Returns the size of the arena, or SIZE_MAX if it cannot be addressed.
static size_t arena_place(const arena_job *p, size_t count) {
  const size_t capacity = SIZE_MAX / 2;
  const satu_dataflow *flow = p->planned->dataflow;
  for (satu_buffer *buffer = p->list; buffer; buffer = buffer->next) {
    if (buffer->bytes > capacity - SATU_ALIGNMENT) return SIZE_MAX;
    buffer->bytes = satu_round_up(buffer->bytes, SATU_ALIGNMENT);
  }
  if (count <= SATU_MANY_BUFFERS) {
    size_t used[2];
    satu_place_buffers(p->list, capacity, flow ? &(satu_step_order){satu_dataflow_precedes, flow} : NULL, used);
    return used[1] > 0 ? SIZE_MAX : used[0];
  }
  // The quicker rule knows no partial order, so only buffers of different stretches share memory.
  for (satu_buffer *buffer = p->list; flow && buffer; buffer = buffer->next) {
    buffer->first /= SATU_DATAFLOW_STRETCH;
    buffer->last /= SATU_DATAFLOW_STRETCH;
  }
  return satu_place_many_buffers(p->list, capacity);
}

static satu_status arena_record(satu_plan *plan, satu_segment_plan *planned, satu_error *err) {
  struct satu_step_places *places = planned->places;
  for (satu_step *step = planned->steps; step; step = step->next, places++) {
    places->edges = SATU_TAKE(&planned->region, value_place, (size_t)satu_step_edge_count(step));
    places->addresses = SATU_TAKE(&planned->region, void *, (size_t)satu_step_edge_count(step));
    if (!places->edges || !places->addresses) return satu_no_memory(err);
    step->io.in = (const void *const *)places->addresses;
    step->io.out = places->addresses + step->read_count;
    for (int i = 0; i < satu_step_edge_count(step); i++) {
      if (satu_step_edge(step, i) == SATU_NONE) continue;
      size_t offset;
      const satu_storage *root =
          satu_storage_root(&satu_plan_value(plan, planned, satu_step_edge(step, i))->storage, &offset);
      places->edges[i] = root->pinned ? (value_place){(int)((const satu_planned_value *)root - plan->values), offset}
                                      : (value_place){SATU_NONE, root->buffer.offset + offset};
    }
  }
  return SATU_OK;
}

satu_status satu_lay_out_arena(satu_plan *plan, satu_segment_plan *planned, satu_error *err) {
  arena_job p = {.plan = plan, .planned = planned};
  for (satu_step *step = planned->steps; step; step = step->next) step->time = p.step_count++;
  if (plan->session->executor != SATU_EXECUTOR_LINEAR) SATU_TRY(satu_dataflow_build(plan, planned, p.step_count, err));
  arena_list_buffers(&p);
  planned->places = SATU_TAKE(&planned->region, struct satu_step_places, arena_share_buffers(&p));
  if (!planned->places) return satu_no_memory(err);
  arena_mark_checks(&p);

  planned->thread_scratch_bytes = 0;
  for (const satu_step *step = planned->steps; step; step = step->next) {
    const size_t per_thread = satu_round_up(step->thread_scratch_bytes, SATU_ALIGNMENT);
    planned->thread_scratch_bytes = satu_max_size(planned->thread_scratch_bytes, per_thread);
  }
  arena_list_scratch(&p);
  size_t count;
  p.list = satu_storage_roots(p.list, &count);
  SATU_TRY(arena_count_live_bytes(&p, err));
  const size_t bytes = arena_place(&p, count);
  if (planned->thread_scratch_bytes > SIZE_MAX / 4096 || bytes == SIZE_MAX)
    return satu_fail(err, SATU_NO_MEMORY, "the tensors need more memory than can be addressed");
  planned->arena_bytes = bytes;
  return arena_record(plan, planned, err);
}

void satu_resolve_segment(const satu_plan *plan, const satu_segment_plan *planned, uint8_t *arena) {
  const struct satu_step_places *places = planned->places;
  for (satu_step *step = planned->steps; step; step = step->next, places++) {
    for (int i = 0; i < satu_step_edge_count(step); i++) {
      const value_place at = places->edges[i];
      if (satu_step_edge(step, i) != SATU_NONE)
        places->addresses[i] = (at.value == SATU_NONE ? arena : (uint8_t *)plan->tensors[at.value]->data) + at.offset;
    }
    step->io.scratch = arena + places->scratch.buffer.offset;
    const satu_node *node = step->main->node;
    satu_tensor *state = node->slot == SATU_NONE ? NULL : &plan->session->state[node->slot];
    step->io.state = !state || node->op->id == SATU_OP_REGISTERED ? state : state->data; // See SATU_SLOT_CUSTOM.
  }
}
