// GATHER, GATHER_ND and EMBEDDING_LOOKUP. The indices are checked once, and become offsets in the step's scratch.
#include "ops/layout/gather.h"

#include "backends/cpu/cpu.h"

typedef struct {
  satu_task_list tasks;
  satu_gather_params params;
  const satu_tuples *tuples; // Of GATHER_ND, whose input counts as one axis of slices. Otherwise NULL.
  size_t span_bytes, spans, spans_per_task;
} gather_step;

SATU_SPECIALISED void gather_copy(const uint8_t *from, const size_t *offsets, size_t count, size_t bytes, uint8_t *to) {
  for (size_t i = 0; i < count; i++) memcpy(to + i * bytes, from + offsets[i], bytes);
}

static void gather_task(const satu_task *task, size_t index) {
  const gather_step *s = task->params;
  const satu_gather_params *p = &s->params;
  const size_t end = satu_min_size((index + 1) * s->spans_per_task, s->spans), bytes = s->span_bytes;
  for (size_t at = index * s->spans_per_task, count; at < end; at += count) {
    const size_t row = at / p->picks, pick = at % p->picks;
    const uint8_t *from = (const uint8_t *)task->io->in[p->source] + row * p->size * bytes;
    const size_t *offsets = (const size_t *)task->io->scratch + row / p->outer * p->picks + pick;
    uint8_t *to = (uint8_t *)task->io->out[0] + at * bytes;
    count = satu_min_size(p->picks - pick, end - at);
    switch (bytes) { // With a constant size, a copy is one load and one store.
      case 1: gather_copy(from, offsets, count, 1, to); break;
      case 2: gather_copy(from, offsets, count, 2, to); break;
      case 4: gather_copy(from, offsets, count, 4, to); break;
      case 8: gather_copy(from, offsets, count, 8, to); break;
      case 16: gather_copy(from, offsets, count, 16, to); break;
      default: gather_copy(from, offsets, count, bytes, to); break;
    }
  }
}

// False if an index is out of range.
SATU_SPECIALISED bool gather_locate(const gather_step *s, const int32_t *indices, size_t depth,
                                    size_t *restrict offsets) {
  const satu_tuples tuples = *s->tuples;
  const size_t bytes = s->span_bytes;
  bool outside = false;
  for (size_t i = 0; i < tuples.count; i++, indices += depth) {
    size_t slice = 0;
#pragma GCC unroll 4
    for (size_t axis = 0; axis < depth; axis++) {
      outside |= (uint64_t)indices[axis] >= tuples.dim[axis];
      slice = slice * tuples.dim[axis] + (size_t)indices[axis];
    }
    offsets[i] = slice * bytes;
  }
  return !outside;
}

// The usual tuples get loops without branches. The operator's own code does the others, and words the error.
static satu_status gather_locate_tuples(const gather_step *s, const void *indices, size_t *offsets, satu_error *err) {
  const size_t depth = s->tuples->type == SATU_INT32 ? s->tuples->depth : 0;
  if ((depth == 1 && gather_locate(s, indices, 1, offsets)) || (depth == 2 && gather_locate(s, indices, 2, offsets)) ||
      (depth == 3 && gather_locate(s, indices, 3, offsets)) || (depth == 4 && gather_locate(s, indices, 4, offsets)))
    return SATU_OK;
  for (size_t i = 0, element = satu_type_size(s->params.type); i < s->tuples->count; i++) {
    SATU_TRY(satu_tuples_locate(s->tuples, indices, i, &offsets[i], err));
    offsets[i] *= element;
  }
  return SATU_OK;
}

static satu_status gather_run_step(const satu_step *step, const satu_host *host, satu_error *err) {
  const gather_step *s = step->params;
  const satu_gather_params *p = &s->params;
  size_t *offsets = step->io.scratch;
  if (s->tuples) SATU_TRY(gather_locate_tuples(s, step->io.in[1], offsets, err));
  for (size_t i = 0; !s->tuples && i < p->batches * p->picks; i++) {
    SATU_TRY(satu_read_index(p->index_type, step->io.in[1 - p->source], i, p->size, &offsets[i], err));
    offsets[i] *= s->span_bytes;
  }
  return satu_run_task_list(step, host, err);
}

satu_status satu_lower_gather(satu_lowering *l, satu_error *err) {
  enum { BYTES_PER_CYCLE = 8 };
  const satu_bound_node *node = l->node;
  SATU_NEW(l, gather_step, s, 1, err);
  if (node->view.op->id == SATU_OP_GATHER_ND) {
    const satu_gather_nd_params *nd = SATU_PARAMS(&node->view, satu_gather_nd_params);
    s->tuples = &nd->tuples;
    s->params = (satu_gather_params){
        .type = nd->type, .batches = 1, .outer = 1, .picks = nd->tuples.count, .span = nd->tuples.span};
  } else {
    s->params = *SATU_PARAMS(&node->view, satu_gather_params);
  }
  const satu_gather_params *p = &s->params;
  s->span_bytes = p->span * satu_type_size(p->type);
  s->spans = p->batches * p->outer * p->picks;
  s->spans_per_task = satu_items_per_task(l, s->spans, s->spans * (1 + s->span_bytes / BYTES_PER_CYCLE));
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = gather_task,
                              .count = satu_ceil_div(s->spans, s->spans_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(
      satu_add_lone_step(l, &(satu_reads){{node->node->in[0], node->node->in[1]}, 2}, node->node->out[0], &step, err));
  step->run = gather_run_step;
  step->params = s;
  step->scratch_bytes = p->batches * p->picks * sizeof(size_t);
  step->kernel = "gather";
  return SATU_OK;
}
