// The caches of attention start small, and grow before the run that needs more of them.
#include "ops/sequence/cached_attention.h"
#include "runtime/run/session.h"

enum { CACHE_ROWS_AT_ONCE = 256 };

// Whether what a run needs of each cache is known beforehand: its position is an input, and no shape depends on data.
static bool cache_needs_are_foreseen(const satu_graph *graph, const satu_schedule *schedule, bool called) {
  bool foreseen = !called;
  for (int i = 0; i < schedule->segment_count; i++) {
    const satu_segment *segment = &schedule->segments[i];
    foreseen &= !segment->data_dependent && !segment->hosted;
    for (const satu_node *node = graph->nodes + segment->first; node < graph->nodes + segment->end; node++)
      if (node->op->id == SATU_OP_CACHED_ATTENTION &&
          !(foreseen && graph->values[node->in[SATU_CACHED_POSITION]].input))
        return false;
  }
  return true;
}

void satu_let_caches_grow(satu_model *model, const int *graphs, int count) {
  satu_module *module = &model->module;
  bool calls = false;
  for (int g = 0; g < count; g++)
    for (int n = 0; n < module->graphs[graphs[g]].node_count; n++)
      calls |= satu_node_callee(&module->graphs[graphs[g]].nodes[n], 0) != SATU_NONE;
  for (int g = 0; g < count; g++)
    if (!cache_needs_are_foreseen(&module->graphs[graphs[g]], &model->schedules[graphs[g]], calls)) return;
  for (int g = 0; g < count && !model->runner->reads_file; g++) {
    const satu_graph *graph = &module->graphs[graphs[g]];
    for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
      for (int i = SATU_CACHED_KEY_CACHE; i <= SATU_CACHED_VALUE_CACHE && node->op->id == SATU_OP_CACHED_ATTENTION; i++)
        module->has_growing_slots = module->slots[graph->values[node->in[i]].slot].grows = true;
  }
}

satu_operand satu_first_cache_shape(const satu_slot *slot) {
  satu_operand shape = slot->initial;
  shape.dim[0] = satu_min(shape.dim[0], CACHE_ROWS_AT_ONCE);
  return shape;
}

bool satu_is_part_of_cache(const satu_slot *slot, const satu_operand *shape) {
  satu_operand whole = *shape;
  whole.dim[0] = slot->initial.dim[0];
  return slot->grows && satu_same_shape(&whole, &slot->initial) && shape->dim[0] <= whole.dim[0];
}

// A quarter more than is needed keeps the copying in proportion to the tokens.
static satu_status cache_grow(satu_tensor *cache, const satu_slot *slot, int64_t needed, satu_error *err) {
  if (!satu_is_part_of_cache(slot, &cache->operand) || satu_min(needed, slot->initial.dim[0]) <= cache->operand.dim[0])
    return SATU_OK;
  satu_operand shape = cache->operand;
  const int64_t roomy = satu_max(needed, shape.dim[0] + shape.dim[0] / 4) + CACHE_ROWS_AT_ONCE - 1;
  shape.dim[0] = satu_min(roomy - roomy % CACHE_ROWS_AT_ONCE, slot->initial.dim[0]);
  const size_t kept = satu_bytes(&cache->operand);
  satu_allocation larger = {0};
  SATU_TRY(satu_budget_reserve(cache->budget, &larger, satu_bytes(&shape), err));
  memcpy(larger.data, cache->data, kept);
  memset((uint8_t *)larger.data + kept, 0, satu_bytes(&shape) - kept);
  satu_budget_free(cache->budget, &cache->own);
  cache->own = larger;
  cache->data = larger.data;
  cache->operand = shape;
  return SATU_OK;
}

satu_status satu_grow_caches(satu_plan *plan, satu_error *err) {
  const satu_module *module = &plan->session->model->module;
  if (!module->has_growing_slots) return SATU_OK;
  SATU_TRY(satu_plan_prepare(plan, err));
  for (const satu_node *node = plan->graph->nodes; node < plan->graph->nodes + plan->graph->node_count; node++) {
    if (node->op->id != SATU_OP_CACHED_ATTENTION) continue;
    const satu_tensor *position = plan->tensors[node->in[SATU_CACHED_POSITION]];
    if (satu_tensor_bytes(position) != sizeof(int32_t)) continue; // The operator will say what is wrong.
    const int64_t needed =
        satu_read_i32(position->data, 0) + plan->tensors[node->in[SATU_CACHED_QUERIES]]->operand.dim[0];
    for (int i = SATU_CACHED_KEY_CACHE; i <= SATU_CACHED_VALUE_CACHE; i++) {
      const satu_slot *slot = &module->slots[plan->graph->values[node->in[i]].slot];
      satu_tensor *cache = plan->tensors[node->in[i]];
      if (needed > satu_max(slot->initial.dim[0], cache->operand.dim[0])) // A caller may have enlarged it.

        return satu_node_wrap(node, satu_refuse_full_context((size_t)slot->initial.dim[0], needed, err), err);
      SATU_TRY(cache_grow(cache, slot, needed, err));
    }
  }
  return SATU_OK;
}
