// The partial order of a segment's steps, for the executors that run whichever step is ready.
#ifndef SATU_RUNTIME_PLAN_DATAFLOW_H
#define SATU_RUNTIME_PLAN_DATAFLOW_H

#include "runtime/plan/plan.h"

// Steps are cut into stretches of this many, which run one after another. That keeps planning linear.
#define SATU_DATAFLOW_STRETCH 1024

typedef struct {
  const satu_step *step; // NULL once it is dropped.
  int *successors;       // Inside its stretch, and without those that follow from others.
  int successor_count, predecessor_count;
  atomic_int waiting; // During a run: predecessors that are not done.
  int next_started;   // During a run: a thread's queue of steps that it has yet to wait for.
} satu_dataflow_node;

typedef struct satu_dataflow {
  satu_dataflow_node *nodes; // By the steps' times.
  int count;
  uint64_t (*ancestors)[SATU_DATAFLOW_STRETCH / 64]; // Per node, as bits for its stretch.
  atomic_int *ready;                                 // During a run: a queue.
} satu_dataflow;

// Sets planned->dataflow, or leaves it NULL if the steps can run in only one order.
satu_status satu_dataflow_build(satu_plan *plan, satu_segment_plan *planned, int count, satu_error *err);

// For satu_step_order. Times -1 and `count` stand for before and after the run.
bool satu_dataflow_precedes(const void *flow, int a, int b);

// A time that is or follows both, and one that is or precedes both. A NULL flow is the linear order.
int satu_dataflow_join(const satu_dataflow *flow, int a, int b);
int satu_dataflow_fork(const satu_dataflow *flow, int a, int b);

// dataflow_run.c
satu_status satu_dataflow_run(satu_plan *plan, const satu_segment_plan *planned, satu_error *err);

#endif
