// Builds the operators of ops/train/backward.h.
#ifndef SATU_TRAIN_BACKWARD_H
#define SATU_TRAIN_BACKWARD_H

#include "graph/build.h"

typedef struct {
  satu_op_id id;
  const void *params;
  size_t params_bytes;
  int in[5], in_count;
  satu_operand out[2]; // The second may be absent.
} satu_backward_node;

// The outputs are consecutive values, of which it yields the first.
int satu_build_backward(satu_builder *b, const satu_backward_node *backward);

#endif
