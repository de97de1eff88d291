// Follows the samples of a batch through operators, to show that no element comes to depend on two of them.
//
// Where the samples lie in a tensor is one number, their stride: element i belongs to sample (i / stride) % batch. So
// [batch, time, depth] has the stride time * depth, and [time, batch, depth] the stride depth. The batch is at least 2.
#ifndef SATU_GRAPH_SAMPLES_H
#define SATU_GRAPH_SAMPLES_H

#include "graph/graph.h"

#define SATU_SAMPLES_SHARED ((size_t)0) // The tensor depends on no sample.
#define SATU_SAMPLES_MIXED SIZE_MAX     // Its samples are not shown to be apart.

static inline bool satu_samples_apart(size_t stride) {
  return stride != SATU_SAMPLES_SHARED && stride != SATU_SAMPLES_MIXED;
}

// The axis along which the samples change, or SATU_NONE if no single axis has them all.
int satu_sample_axis(const satu_operand *x, size_t stride, size_t batch);

// Sets the strides of a node's outputs from those of its inputs. `strides` is per value, and the view is inferred.
// An operator without a rule here mixes.
satu_status satu_trace_samples(const satu_node *node, satu_op_view *view, size_t batch, size_t *strides,
                               satu_error *err);

#endif
