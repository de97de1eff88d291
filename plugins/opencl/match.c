#include "match.h"

#include <stdlib.h>

static bool match_holds(const opencl_match *m, const satu_part_operator *op) {
  for (int i = 0; i < m->count; i++)
    if (m->operators[i] == op) return true;
  return false;
}

static const satu_part_operator *match_free_producer(const opencl_match *m, tensor_ref tensor) {
  return tensor->type == SATU_FLOAT32 && m->count < MOST_MATCHED ? m->producers[tensor->id] : NULL;
}

static void match_add(opencl_match *m, const satu_part_operator *op) {
  if (!match_holds(m, op)) m->operators[m->count++] = op;
}

tensor_ref match_source(opencl_match *m, tensor_ref tensor) {
  for (const satu_part_operator *op; (op = match_free_producer(m, tensor)); tensor = op->inputs[0]) {
    if (opencl_find_operator(op)->lower != lower_rename) break;
    match_add(m, op);
  }
  return tensor;
}

const satu_part_operator *match_producer(opencl_match *m, tensor_ref tensor, const char *name) {
  const int count = m->count;
  const satu_part_operator *op = match_free_producer(m, match_source(m, tensor));
  if (op && strcmp(op->name, name) == 0 && low_of(op) == -INFINITY && high_of(op) == INFINITY) {
    match_add(m, op);
    return op;
  }
  m->count = count;
  return NULL;
}

tensor_ref match_constant_operand(opencl_match *m, tensor_ref *tensor, const char *name, int length) {
  const int count = m->count;
  const satu_part_operator *op = match_producer(m, *tensor, name);
  for (int side = 0; op && side < 2; side++) {
    tensor_ref constant = op->inputs[side], other = op->inputs[!side];
    const bool row = constant->elements == (size_t)length && size_from_end(constant, 0) == length;
    if (!constant->constant || other->elements != op->outputs[0]->elements || !(row || constant->elements == 1))
      continue;
    *tensor = other;
    return constant;
  }
  m->count = count;
  return NULL;
}

// Whether neither the kernel nor anything outside the match reads what is made inside it, other than the result.
static bool match_is_closed(const opencl_match *m, tensor_ref result) {
  for (int i = 0; i < m->count; i++) {
    tensor_ref made = m->operators[i]->outputs[0];
    int reads = 0;
    for (int j = 0; j < m->count; j++)
      for (size_t k = 0; k < m->operators[j]->input_count; k++) reads += m->operators[j]->inputs[k] == made;
    if (made != result && reads != made->readers) return false;
    for (int j = 0; j + 1 < m->call.buffer_count; j++)
      if (m->inputs[j] == made) return false;
  }
  return true;
}

static bool match_any(opencl_match *m, tensor_ref result) {
  if (match_norm(m, result) && match_is_closed(m, result)) return true;
  m->count = 0;
  return m->device->gpu && match_attention(m, result) && match_is_closed(m, result);
}

// From the end, so that the longest match wins. Its operators leave `producers`.
static void match_all(const opencl_plan *plan, const satu_part_operator **producers, opencl_match **found) {
  for (size_t i = plan->part->operator_count; i-- > 0;) {
    const satu_part_operator *op = plan->part->operators[i];
    opencl_match m = {.device = plan->device, .producers = producers};
    if (opencl_find_operator(op)->lower == lower_rename || !match_any(&m, op->outputs[0])) continue;
    found[i] = malloc(sizeof m);
    if (!found[i]) continue; // The operators then run one by one.
    *found[i] = m;
    for (int j = 0; j < m.count; j++) producers[m.operators[j]->outputs[0]->id] = NULL;
  }
}

static void match_lower(opencl_plan *plan, const opencl_match *m, tensor_ref result) {
  int values[MOST_BUFFERS];
  for (int i = 1; i < m->call.buffer_count; i++)
    values[i] = m->inputs[i - 1] ? plan_read(plan, m->inputs[i - 1]) : PLAN_ZEROS;
  values[0] = plan_write(plan, result);
  plan_add(plan, m->call, values);
}

void lower_part(opencl_plan *plan) {
  const satu_part *part = plan->part;
  const satu_part_operator **producers = (const satu_part_operator **)calloc(part->tensor_count, sizeof(void *));
  opencl_match **found = (opencl_match **)calloc(part->operator_count, sizeof(void *));
  if (plan_allocated(plan, (void *)producers) && plan_allocated(plan, (void *)found)) {
    for (size_t i = 0; i < part->operator_count; i++)
      producers[part->operators[i]->outputs[0]->id] = part->operators[i];
    match_all(plan, producers, found);
    plan->unmatched = producers;
    while (plan->next < part->operator_count && plan->status == SATU_OK) {
      const opencl_match *match = found[plan->next];
      const satu_part_operator *op = part->operators[plan->next++];
      const opencl_operator *kind = opencl_find_operator(op);
      if (match) match_lower(plan, match, op->outputs[0]);
      if (producers[op->outputs[0]->id]) kind->lower(plan, op, kind);
    }
    plan->unmatched = NULL;
    for (size_t i = 0; i < part->operator_count; i++) free(found[i]);
  }
  free((void *)producers);
  free((void *)found);
}
