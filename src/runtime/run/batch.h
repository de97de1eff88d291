// A batch on a file whose inputs have a first axis of 1. The entry's own plan takes it whole where that is known to be
// right. Otherwise a second plan runs the samples one by one, each with its own state, and the entry's plan only holds
// the caller's tensors. docs/c-api.md has the rules.
#ifndef SATU_RUNTIME_RUN_BATCH_H
#define SATU_RUNTIME_RUN_BATCH_H

#include "runtime/plan/plan.h"

// What a session knows of one entry's batches.
typedef struct {
  satu_plan *sample;     // NULL while the entry's own plan runs.
  bool chosen;           // That choice stands for `shapes`.
  satu_operand *shapes;  // Per input.
  satu_allocation *held; // Per output, for satu_stack_sample.
  bool *advanced;        // Per slot: the entry changes it.
  bool stateful;         // It changes any.
} satu_batch;

// The state of the samples after the first, which has the session's. They share the first's slots until a batch changes
// those.
typedef struct {
  satu_allocation table; // Of tensors: a row of slots for each sample. A shared one is all zero.
  size_t count;
} satu_sample_states;

// Whether the input has a first axis of 1 in the file, and another size there now.
static inline bool satu_input_is_batched(const satu_plan *plan, int index) {
  const int value = plan->graph->inputs[index].value;
  const satu_operand *stored = &plan->graph->values[value].operand, *now = &plan->tensors[value]->operand;
  return stored->rank > 0 && now->rank == stored->rank && stored->dim[0] == 1 && now->dim[0] != 1;
}

// Whether the node's own state is the past of a stream, as a Signal operator's is, and not a random generator.
static inline bool satu_keeps_history(const satu_node *node) {
  return node->slot != SATU_NONE && node->op->code == SATU_CODE_CUSTOM && node->op->id != SATU_OP_REGISTERED;
}

// batch.c: these prepare and run the selected entry, batch or not.
satu_status satu_prepare_entry(satu_session *session, satu_error *err);
satu_status satu_run_entry(satu_session *session, satu_error *err);

// apart.c: whether the plan is shown to be right for its batch of `count` as it stands.
satu_status satu_takes_batch_whole(const satu_plan *plan, size_t count, bool *whole, satu_error *err);

// stack.c. Lending gives `part` one sample of `all`, in place unless it is strings. Stacking takes `count` parts in
// turn, with `held` to keep strings until the last. Free that with satu_free_held.
satu_status satu_lend_sample(satu_tensor *part, const satu_tensor *all, size_t index, satu_error *err);
satu_status satu_shape_stack(satu_tensor *all, const satu_operand *part, size_t count, satu_error *err);
satu_status satu_stack_sample(satu_tensor *all, const satu_tensor *part, size_t index, size_t count,
                              satu_allocation *held, satu_error *err);
void satu_free_held(satu_budget *budget, satu_allocation *held);

// sample_state.c
satu_status satu_find_advanced_slots(const satu_plan *plan, satu_batch *batch, satu_error *err);
// Gives each of `count` samples its own of the `advanced` slots, as a new session has them, unless it has one already.
satu_status satu_add_sample_states(satu_session *session, const bool *advanced, size_t count, satu_error *err);
void satu_swap_sample_state(satu_session *session, size_t sample); // Into the session's slots, or back out.
// Adds rows of shared slots, up to `count`.
satu_status satu_grow_sample_states(const satu_session *session, satu_sample_states *states, size_t count,
                                    satu_error *err);
void satu_free_sample_states(const satu_session *session, satu_sample_states *states);

static inline bool satu_sample_owns(const satu_tensor *slot) { return slot->role == SATU_ROLE_STATE; }

#endif
