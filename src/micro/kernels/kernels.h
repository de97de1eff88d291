// Tuned int8 kernels for microcontrollers. After an operator's `infer`, a kernel's `prepare` and `run` stand in for the
// operator's own, and give the same bytes.
//
// The instruction set (Helium, DSP or plain C) is chosen when `run` is compiled. Parameters and scratch do not depend
// on it, nor on the size of a pointer: what `prepare` yields on the host holds on every board. Parameters are a whole
// number of 32-bit words, and need no more alignment than those. Tensors need none.
#ifndef SATU_MICRO_KERNELS_KERNELS_H
#define SATU_MICRO_KERNELS_KERNELS_H

#include "ops/op.h"

// Keeps a function's locals off its caller's stack, and out of its registers.
#define SATU_MICRO_OWN_FRAME __attribute__((noinline))

// SATU_MICRO_KERNEL(operator, stem) names satu_micro_<stem>_prepare and satu_micro_<stem>_run, for the family
// SATU_INT8.
#define SATU_MICRO_KERNELS(SATU_MICRO_KERNEL)      \
  SATU_MICRO_KERNEL(CONV_2D, conv)                 \
  SATU_MICRO_KERNEL(DEPTHWISE_CONV_2D, depthwise)  \
  SATU_MICRO_KERNEL(FULLY_CONNECTED, dense)        \
  SATU_MICRO_KERNEL(ADD, add)                      \
  SATU_MICRO_KERNEL(AVERAGE_POOL_2D, average_pool) \
  SATU_MICRO_KERNEL(MAX_POOL_2D, max_pool)

// Sets the view's parameters and scratch. Returns SATU_UNSUPPORTED, with no message and nothing allocated, for a form
// that it leaves to the operator (groups, 4-bit weights, broadcasts and the like).
//
// If it sets `*in_place_bytes` (0 beforehand), output 0 may start where input 0 does, provided that nothing else needs
// that input and the buffer has this many bytes, which is at least the size of either. SATU_IN_PLACE still holds too.
typedef satu_status satu_micro_prepare_fn(satu_op_view *op, size_t *in_place_bytes, satu_error *err);

#define SATU_MICRO_DECLARE_KERNEL(op, stem)                        \
  SATU_DECLARED satu_micro_prepare_fn satu_micro_##stem##_prepare; \
  SATU_DECLARED satu_run_fn satu_micro_##stem##_run;
SATU_MICRO_KERNELS(SATU_MICRO_DECLARE_KERNEL)

// For exported code, after a kernel's `prepare`. If the node is a layer whose filter and bias are constants, this makes
// new parameters (by a second satu_op_params) that hold them, packed and folded, and sets `*packed`. `run` then reads
// only input 0. Scratch may shrink.
satu_status satu_micro_pack(satu_op_view *op, bool *packed, satu_error *err);

#endif
