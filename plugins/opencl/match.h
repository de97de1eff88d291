// Finding several operators that one kernel does. A match walks back along the edges from the last of them, where the
// kernel is then called in place of them all.
#ifndef SATU_OPENCL_MATCH_H
#define SATU_OPENCL_MATCH_H

#include "lower.h"

enum { MOST_MATCHED = 48 };

typedef const satu_part_tensor *tensor_ref;

// To try another way after an attempt has failed, set `count` back.
typedef struct {
  const opencl_device *device;
  const satu_part_operator *const *producers; // By tensor. NULL also where another match has the operator.
  const satu_part_operator *operators[MOST_MATCHED];
  int count;
  opencl_call call;                    // These two are the result.
  tensor_ref inputs[MOST_BUFFERS - 1]; // NULL stands for zeros.
} opencl_match;

// What the part makes `tensor` from by reshapes alone, which join the match.
tensor_ref match_source(opencl_match *m, tensor_ref tensor);

// The operator that makes the tensor's source, if it has this name and no fused activation. It joins the match.
const satu_part_operator *match_producer(opencl_match *m, tensor_ref tensor, const char *name);

// If this commutative operator makes `*tensor` with a constant of one element, or of one row of `length`, gives that
// constant and moves `*tensor` to the other operand.
tensor_ref match_constant_operand(opencl_match *m, tensor_ref *tensor, const char *name, int length);

static inline float first_float(tensor_ref constant) { return *(const float *)constant->data; }

// Each tries whether `result` comes out of its pattern.
bool match_norm(opencl_match *m, tensor_ref result);
bool match_attention(opencl_match *m, tensor_ref result);

// Adds the calls of the whole part.
void lower_part(opencl_plan *plan);

#endif
