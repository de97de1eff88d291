// With a batch of 1, converters write a transpose between [batch, time, ...] and [time, batch, ...] as a RESHAPE, and
// merge it with the reshapes around it. These guess where that has happened. A wrong guess changes nothing at a batch
// of 1, and at another it is caught when the samples are traced.
#ifndef SATU_TRAIN_TIME_MAJOR_H
#define SATU_TRAIN_TIME_MAJOR_H

#include "graph/graph.h"

// Whether a RESHAPE only exchanges the batch, which is that axis of `in`, with the other of the first two axes.
bool satu_swaps_with_time(const satu_operand *in, int batch_axis, const satu_operand *out);

// Whether it makes [1, 1, depth] of a step's [1, depth], to be joined with the other steps along the first axis.
bool satu_adds_time_axis(const satu_operand *in, const satu_operand *out);

// Cuts in two each RESHAPE of the main graph that does more than such an exchange. The shapes must be settled.
satu_status satu_isolate_time_swaps(satu_module *module, satu_error *err);

#endif
